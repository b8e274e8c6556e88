"""Put another system's TREC run, a function and a reranker in one table with the default retriever.

python examples/compare_runs.py
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from mg2rag_pyg import Document, Index, Query
from mg2rag_pyg.evaluation import Dataset, Question, evaluate
from mg2rag_pyg.retrieval import Hybrid, Reranker

TEXTS = {
    "tides": "The Moon's pull raises the sea twice a day.",
    "bread": "A loaf needs forty minutes in a hot oven.",
    "otters": "Sea otters eat urchins, and so protect kelp.",
    "frost": "Seedlings die if the night is cold.",
}
ASKED = {
    "tides": "What causes high water?",
    "bread": "How long do I bake it?",
    "otters": "What do otters eat?",
}

documents = [Document(id, text) for id, text in TEXTS.items()]
questions = [Question(Query(text, id=f"q-{id}"), gold={id: 1}) for id, text in ASKED.items()]
dataset = Dataset("toy", questions, lambda: iter(documents))


def overlap(query: str, k: int) -> list[str]:
    """Document ids, by the number of words that they share with the question."""
    words = set(query.lower().split())
    return sorted(TEXTS, key=lambda id: -len(words & set(TEXTS[id].lower().split())))[:k]


with TemporaryDirectory() as folder, Index.build(documents, Path(folder, "index"), progress=False) as index:
    run = Path(folder, "theirs.trec")
    run.write_text(
        "q-tides Q0 tides 1 2.0 theirs\nq-bread Q0 frost 1 2.0 theirs\nq-otters Q0 otters 1 2.0 theirs\n"
    )
    rows = {"mg2rag": "mg2rag", "reranked": Reranker(Hybrid(index.graph)), "theirs": run, "overlap": overlap}
    print(evaluate(index, dataset, rows, ks=[1, 2]))
