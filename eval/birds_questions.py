"""Lay out the photo-and-question benchmark as a BEIR folder: python eval/birds_questions.py BIRDS OUT

The photo must pick the article and the question must pick the passage. `birds_questions.jsonl` holds the
model-written questions and their model-labelled character spans. The articles and photos come from the
`birds` set, so the two sets share one index.
"""

import argparse
import json
from pathlib import Path

from mg2rag_pyg.documents.records import read_records


def lay_out(birds: Path, out: Path) -> None:
    """Write queries and qrels into `out`, a new folder, and link to the corpus and photos in `birds`."""
    photos = {query["_id"]: query["image"] for _, query in read_records(birds / "queries.jsonl")}
    questions = [question for _, question in read_records(Path(__file__).with_suffix(".jsonl"))]
    (out / "qrels").mkdir(parents=True)
    for name in ("corpus.jsonl", "images"):
        (out / name).symlink_to((birds / name).resolve())
    with (out / "queries.jsonl").open("w", encoding="utf-8") as file:
        for question in questions:
            query = {name: question[name] for name in ("_id", "text", "type")}
            query["image"] = photos[question["photo"]]
            query["passages"] = [[question["document"], *span] for span in question["spans"]]
            print(json.dumps(query), file=file)
    for split in ("train", "test"):
        rows = [f"{q['_id']}\t{q['document']}\t1\n" for q in questions if q["split"] == split]
        (out / "qrels" / f"{split}.tsv").write_text("query-id\tcorpus-id\tscore\n" + "".join(rows), "utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("birds", type=Path, help="the folder of the birds set")
    parser.add_argument("out", type=Path, help="a new folder")
    args = parser.parse_args()
    lay_out(args.birds, args.out)
