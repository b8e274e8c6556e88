"""Encyclopedic-VQA (Mensink et al. 2023): `SPLIT.csv` and `encyclopedic_kb_wiki.json`."""

import hashlib
from collections.abc import Iterator
from functools import cache
from itertools import accumulate, count
from pathlib import Path

from ...documents import Document, Query
from ...documents.document import Figure, Section
from ...documents.records import Record
from ..dataset import Dataset, Question
from .common import by_stem, load_json, need, parse, parse_members, split_file


def read(folder: Path, split: str) -> Dataset:
    """A row gives one question for each of its photos. A page's id is its URL."""

    @cache
    def inaturalist() -> dict[str, str]:
        maps = sorted((folder / "inaturalist").glob("*id2name.json"))
        return {id: name for path in maps for id, name in load_json(path).items()}

    def photo(source: str, id: str) -> Path:
        if source == "landmarks":
            return folder.joinpath(source, *id[:3], f"{id}.jpg")
        return folder / source / inaturalist().get(id, f"{id}.jpg")

    rows = count()

    def questions(record: Record) -> list[Question]:
        row = next(rows)
        return [
            Question(
                Query(record["question"], photo(record["dataset_name"], id), f"{split}-{row}-{id}"),
                dict.fromkeys(record["wikipedia_url"].split("|"), 1),
                tuple(record["answer"].split("|")),
                record["question_type"],
                extra={"multi_answer": record["question_type"] == "multi_answer"},
            )
            for id in dict.fromkeys(record["dataset_image_ids"].split("|"))
        ]

    def documents() -> Iterator[Document]:
        path, image = need(folder, "encyclopedic_kb_wiki.json"), by_stem(folder / "kb_images")

        def page(url: str, record: Record) -> Document:
            texts = [text.strip() for text in record["section_texts"]]
            starts = [0, *accumulate(len(text) + 2 if text else 0 for text in texts)]
            whole = "\n\n".join(filter(None, texts))
            titled = zip(starts[:-1], record["section_titles"], texts, strict=True)
            last = max(len(whole) - 1, 0)
            figures = [
                Figure(image(hashlib.sha256(link.encode()).hexdigest()), min(starts[section], last), link)
                for link, section in zip(record["image_urls"], record["image_section_indices"], strict=True)
            ]
            sections = [Section(start, title) for start, title, text in titled if text]
            return Document(url, whole, record["title"], figures, sections=sections, source=path.name)

        return parse_members(path, page)

    found = parse(split_file(folder, "", split, ".csv"), questions)
    return Dataset("evqa", [question for each in found for question in each], documents, "evqa")
