"""WebQA (Chang et al. 2022): `WebQA_train_val.json`, `imgs.tsv` and `imgs.lineidx`."""

import base64
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from ...documents import Document, Query
from ...documents.records import Record
from ...errors import InputError
from ..dataset import Dataset, Question
from .common import fields, need, no_split, parse_members, passage_id


def read(folder: Path, split: str) -> Dataset:
    """The corpus is every source, right or wrong, that comes with a question of the split."""
    path, pictures = need(folder, "WebQA_train_val.json"), folder / "imgs.tsv"
    if split not in ("train", "val"):
        raise no_split(folder, split, ("train", "val"))

    def question(id: str, record: Record) -> Question | None:
        if record["split"] != split:
            return None
        gold = {_id(fact): 1 for fact in record["img_posFacts"] + record["txt_posFacts"]}
        answers = tuple(map(_unquoted, record["A"]))
        return Question(Query(_unquoted(record["Q"]), id=id), gold, answers, record["Qcate"])

    @cache
    def offsets() -> list[int]:
        with fields(index := need(folder, "imgs.lineidx")):
            return [int(offset) for offset in index.read_bytes().split()]

    def picture(id: int) -> bytes | Path:
        if not pictures.exists() or id % 10_000_000 >= len(offsets()):
            return Path(f"{pictures}#{id}")  # counted as a missing image
        with pictures.open("rb") as file:
            file.seek(offsets()[id % 10_000_000])
            found, _, data = file.readline().partition(b"\t")
        if found != str(id).encode():
            raise InputError(f"imgs.lineidx does not lead to image {id} in {pictures}")
        return base64.b64decode(data)

    def documents() -> Iterator[Document]:
        seen: set[str] = set()

        def new_sources(_: str, record: Record) -> list[Document]:
            found = []
            for kind in ("img_posFacts", "img_negFacts", "txt_posFacts", "txt_negFacts"):
                for fact in record[kind] if record["split"] == split else ():
                    if (id := _id(fact)) not in seen:
                        seen.add(id)
                        images = [picture(int(id))] if "image_id" in fact else []
                        text = fact["caption" if images else "fact"]
                        found.append(Document(id, text, fact["title"], images, source=path.name))
            return found

        return (document for found in parse_members(path, new_sources) for document in found)

    return Dataset("webqa", [question for question in parse_members(path, question) if question], documents)


def _id(fact: Record) -> str:
    """A snippet has a different id under each question that lists it, so its words identify it."""
    return str(fact["image_id"]) if "image_id" in fact else passage_id(fact["title"], fact["fact"])


def _unquoted(text: str) -> str:
    return text[1:-1] if text.startswith('"') and text.endswith('"') else text
