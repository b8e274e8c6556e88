"""The sets of the results pages: where each lies, and the one measure that it is judged by."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from birds_questions import lay_out

from mg2rag_pyg.documents.records import read_records
from mg2rag_pyg.evaluation import Dataset, load_dataset

Figures = dict[str, Any]  # a set's `Report.to_json()`, with its "notes" and the paired "gains" and "trained"


class Set(NamedTuple):
    """`folder` is the dataset that it is, or derives from. `type` keeps only the questions of that type."""

    folder: str
    measure: str
    asks: str
    origin: str
    type: str | None = None
    config: dict[str, Any] | None = None


_SCENES = (
    "Cluttered COCO val2017 photos with one caption each (Lin et al. 2014; labels CC BY 4.0), split by "
    "object class. Gold is every photo in which COCO's annotators boxed the object."
)
SETS = {
    "2wiki": Set(
        "2wiki",
        "recall@5",
        "two-hop questions",
        "HippoRAG's 1,000 questions and corpus from 2WikiMultiHopQA (Ho et al. 2020; Apache-2.0), split 250 "
        "/ 750 into train and test. The gold ids of 432 questions were model-transcribed from a public copy "
        "and cross-checked.",
    ),
    "hotpotqa": Set(
        "hotpotqa",
        "recall@5",
        "two-hop questions",
        "A sample of HotpotQA dev (Yang et al. 2018; CC BY-SA 4.0), pooled with its distractors.",
    ),
    "hotpotqa-untitled": Set(
        "hotpotqa", "recall@5", "the same, with no titles", "hotpotqa with every title removed."
    ),
    "musique": Set(
        "musique",
        "recall@5",
        "two to four hops",
        "A sample of MuSiQue dev (Trivedi et al. 2022; CC BY 4.0), 2 to 4 hops, pooled. Titles repeat.",
    ),
    "scifact": Set(
        "scifact",
        "recall@5",
        "scientific claims, one hop",
        "SciFact's training claims (Wadden et al. 2020; CC BY 4.0, abstracts ODC-By), split in two.",
    ),
    "pages": Set(
        "pages",
        "page@3",
        "the page of a PDF",
        "MMLongBench-Doc's answerable questions (Ma et al. 2024; CC BY-NC 4.0) on 45 mostly shorter PDFs, "
        "split by document. 12 are slide decks with no text layer.",
    ),
    "birds": Set(
        "birds",
        "recall@1",
        "a photo's species",
        "CUB-200-2011 photos (Wah et al.; research use), cropped to the bird, joined to lower-cased "
        "Wikipedia articles (Elhoseiny et al.; Paz-Argaman et al.; CC BY-SA), three photos an article. All "
        "queries have the same text.",
    ),
    "things": Set(
        "things",
        "recall@1",
        "a photo's object",
        "ImageNet photos (Deng et al.; research use) joined to WordNet 3.0 glosses, one photo a gloss. All "
        "queries have the same text.",
    ),
    "birds-questions": Set(
        "birds",
        "passage@1",
        "a passage, by photo and question",
        "A birds photo with a model-written question; the answering sentences are model-labelled "
        "([details](evaluation.md#the-photo-and-question-benchmark)).",
    ),
    "facts": Set(
        "facts",
        "recall@5",
        "a fact, by photo and question",
        "FVQA's questions about COCO photos (Wang et al. 2016), each with its supporting fact, split by "
        "photo. The corpus has no photos, and is indexed with `photo_search: always`.",
        config={"photo_search": "always"},
    ),
    "photo-hops": Set(
        "photo-hops",
        "recall@5",
        "one hop past a photo",
        "Composed by a script: a 2wiki question whose subject is shown and not named. Its page has an "
        "arbitrary COCO photo, and the query a cropped, mirrored copy, so it tests the hop, not recognition.",
    ),
    "scenes-name": Set("scenes", "ndcg@10", "photos, by an object's name", _SCENES, "name"),
    "scenes-crop": Set("scenes", "ndcg@10", "photos, by a crop of an object", _SCENES, "crop"),
}
FULL = "2wiki-full"
"""All of 2wiki's questions, for setting beside published figures."""


def set_of(name: str) -> Set:
    return SETS["2wiki" if name == FULL else name]


def index_name(name: str) -> str:
    return name if name == "hotpotqa-untitled" else set_of(name).folder


def load_set(name: str, datasets: Path, work: Path, split: str, limit: int | None) -> Dataset:
    """The two sets that derive from others are laid out afresh in `work`."""
    kind = set_of(name)
    folder = datasets / kind.folder
    if derive := {"hotpotqa-untitled": _remove_titles, "birds-questions": lay_out}.get(name):
        source, folder = folder, work / "datasets" / name
        if folder.exists():
            shutil.rmtree(folder)
        derive(source, folder)
    dataset = load_dataset(folder, "full" if name == FULL else split, limit=limit)
    return replace(dataset, questions=[q for q in dataset.questions if kind.type in (None, q.type)])


def _remove_titles(source: Path, out: Path) -> None:
    (out / "qrels").mkdir(parents=True)
    for path in [source / "queries.jsonl", *(source / "qrels").glob("*.tsv")]:
        shutil.copyfile(path, out / path.relative_to(source))
    lines = [json.dumps(record | {"title": ""}) + "\n" for _, record in read_records(source / "corpus.jsonl")]
    (out / "corpus.jsonl").write_text("".join(lines), "utf-8")
