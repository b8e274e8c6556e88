"""Encyclopedic-VQA (Mensink et al. 2023): `SPLIT.csv` and `encyclopedic_kb_wiki.json`."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import accumulate, count
from pathlib import Path

from ...documents import Document, Query
from ...documents.document import Figure, Section
from ...documents.records import Record
from ...documents.values import clean_text
from ..dataset import Dataset, Passage, Question
from .common import by_stem, find, load_json, need, parse, parse_members, split_file

_PAGES = "encyclopedic_kb_wiki.json"


def read(folder: Path, split: str) -> Dataset:
    """A row gives one question for each of its photos. A page's id is its URL.

    A question's passages are its evidence sections, which are looked up in the knowledge base.
    """

    @cache
    def inaturalist() -> dict[str, str]:
        maps = sorted((folder / "inaturalist").glob("*id2name.json"))
        return {id: name for path in maps for id, name in load_json(path).items()}

    def photo(source: str, id: str) -> Path:
        if source == "landmarks":
            return folder.joinpath(source, *id[:3], f"{id}.jpg")
        return folder / source / inaturalist().get(id, f"{id}.jpg")

    rows = count()
    evidence: dict[str, list[tuple[str, int]]] = {}  # question's id -> (page, section's number)

    def questions(record: Record) -> list[Question]:
        row = next(rows)
        asked = [
            Question(
                Query(record["question"], photo(record["dataset_name"], id), f"{split}-{row}-{id}"),
                dict.fromkeys(record["wikipedia_url"].split("|"), 1),
                tuple(record["answer"].split("|")),
                record["question_type"],
                extra={"multi_answer": record["question_type"] == "multi_answer"},
            )
            for id in dict.fromkeys(record["dataset_image_ids"].split("|"))
        ]
        evidence.update((question.query.id, _evidence(record)) for question in asked)
        return asked

    def documents() -> Iterator[Document]:
        path, image = need(folder, _PAGES), by_stem(folder / "kb_images")

        def page(url: str, record: Record) -> Document:
            texts, starts = _sections(record)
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

    found = [q for each in parse(split_file(folder, "", split, ".csv"), questions) for q in each]
    spans = _spans(folder, {url for places in evidence.values() for url, _ in places})
    marked = [
        replace(question, passages=tuple(spans[at] for at in evidence[question.query.id] if at in spans))
        for question in found
    ]
    return Dataset("evqa", marked, documents, "evqa")


def _evidence(record: Record) -> list[tuple[str, int]]:
    """A two-hop question names one section in each of its pages."""
    urls = record["wikipedia_url"].split("|")
    cells = str(record.get("evidence_section_id", "")).split("|")
    pairs = zip(urls * len(cells) if len(urls) == 1 else urls, cells, strict=False)
    return list(dict.fromkeys((url, int(float(n))) for url, n in pairs if re.fullmatch(r"\d+(\.0)?", n)))


def _sections(page: Record) -> tuple[list[str], list[int]]:
    """The sections' texts, and where each starts once those that are not empty are joined."""
    texts = [clean_text(text).strip() for text in page["section_texts"]]
    return texts, [0, *accumulate(len(text) + 2 if text else 0 for text in texts)]


def _spans(folder: Path, urls: set[str]) -> dict[tuple[str, int], Passage]:
    """(page, section's number) -> its span. The knowledge base is read as far as the last of `urls`."""
    spans: dict[tuple[str, int], Passage] = {}
    if not urls or (path := find(folder, _PAGES)) is None:
        return spans
    left = set(urls)
    for url, (texts, starts) in parse_members(
        path, lambda u, p: (u, _sections(p) if u in left else ([], []))
    ):
        for number, text in enumerate(texts):
            if text:
                spans[url, number] = Passage(url, starts[number], starts[number] + len(text))
        left.discard(url)
        if not left:
            break
    return spans
