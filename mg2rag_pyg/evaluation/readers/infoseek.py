"""InfoSeek (Chen et al. 2023): `infoseek_SPLIT.jsonl`, its `_withkb` and `_qtype` files, and Wiki6M."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...documents import Document, Query
from ...documents.records import Record
from ..dataset import Dataset, Question
from .common import as_list, by_stem, find, need, parse, split_file


def read(folder: Path, split: str) -> Dataset:
    """A page's id is its Wikidata id. Without the `_withkb` file no question has a gold page."""
    path, photo = split_file(folder, "infoseek_", split, ".jsonl"), by_stem(folder / "images")

    def column(kind: str, name: str) -> dict[str, str]:
        file = find(folder, f"infoseek_{split}_{kind}.jsonl")
        return dict(parse(file, lambda record: (record["data_id"], record[name]))) if file else {}

    entities, types = column("withkb", "entity_id"), column("qtype", "question_type")

    def question(record: Record) -> Question:
        id, answers = record["data_id"], as_list(record.get("answer_eval"))
        extra = {"data_split": record.get("data_split", split)}
        if bounds := _range(answers, types.get(id)):
            extra["range"], answers = bounds, as_list(record["answer"])
        return Question(
            Query(record["question"], photo(record["image_id"]), id),
            {entities[id]: 1} if id in entities else {},
            tuple(map(str, answers)),
            types.get(id, ""),
            extra=extra,
        )

    def documents() -> Iterator[Document]:
        path, image = need(folder, "[Ww]iki*.jsonl"), by_stem(folder / "kb_images")

        def page(record: Record) -> Document:
            id = record["wikidata_id"]
            text = record.get("wikipedia_content") or record.get("wikipedia_summary") or ""
            images = [image(id)] if record.get("wikipedia_image_url") else []
            return Document(id, text, record["wikipedia_title"], images, source=path.name)

        return parse(path, page)

    return Dataset("infoseek", list(parse(path, question)), documents, "infoseek")


def _range(answers: list[Any], type: str | None) -> list[float] | None:
    """The bounds of a numerical answer, which releases write as {"range": [a, b]} or as ["a", "b"]."""
    if answers and isinstance(answers[0], dict):
        answers = answers[0]["range"]
    elif type is None:
        if len(answers) != 2 or not all(re.fullmatch(r"-?\d+\.\d+", str(answer)) for answer in answers):
            return None
    elif type.lower() != "numerical" or not answers:
        return None
    low, high = sorted(map(float, answers))
    return [low, high]
