"""A small benchmark for the training examples."""

import json
from itertools import product
from pathlib import Path


def write_toy_set(folder: Path) -> Path:
    """Two-hop questions on invented films, in BEIR's layout."""
    files = {name: [] for name in ("corpus.jsonl", "queries.jsonl", "qrels/train.tsv", "qrels/test.tsv")}
    for n, name in enumerate(
        map("".join, product(("Bar", "Dol", "Fen", "Gal", "Kor"), ("ic", "ow", "et", "an")))
    ):
        film, director = f"{name} Road", f"Anna {name}son"
        texts = {film: f"{film} is a film by {director}.", director: f"{director} was born in {name}ville."}
        files["corpus.jsonl"] += [json.dumps({"_id": t, "title": t, "text": texts[t]}) for t in texts]
        query = {"_id": name, "text": f"Where was the director of {film} born?"}
        files["queries.jsonl"].append(json.dumps(query))
        files["qrels/train.tsv" if n % 4 else "qrels/test.tsv"] += [f"{name}\t{title}\t1" for title in texts]
    (folder / "qrels").mkdir(parents=True, exist_ok=True)
    for name, lines in files.items():
        (folder / name).write_text("\n".join(lines) + "\n")
    return folder
