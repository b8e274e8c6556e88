"""Run every row on a dataset's questions."""

from collections.abc import Mapping, Sequence

from ..index import Index
from ..retrieval.hits import Results
from .batches import Batch
from .dataset import Dataset
from .report import Run
from .rows import Row, timed

_ALONE = 20


def run_rows(
    index: Index, dataset: Dataset, batches: Sequence[Batch], rows: Mapping[str, Row], k: int
) -> tuple[dict[str, Run], dict[str, float]]:
    """Each row's top k, with no hits for questions that are not in `batches`, and the latency of encoding."""
    asked = [question for batch in batches for question in batch.questions]
    singles = [Batch([question]) for question in asked[:: max(len(asked) // _ALONE, 1)][:_ALONE]]
    _, encoding = timed("encoding", lambda batch: batch.encoded(index), batches, singles, Batch(asked[:1]))

    def aligned(found: list[Results]) -> list[Results]:
        by_id = {results.query.id: results for results in found}
        return [by_id.get(q.query.id, Results(q.query)) for q in dataset.questions] if found else []

    runs = {label: row.run(label, batches, singles, k) for label, row in rows.items()}
    for label, run in runs.items():
        run.baseline = rows[label].baseline
        run.results, run.chunks = aligned(run.results), aligned(run.chunks)
        run.pages, run.pages_within = aligned(run.pages), aligned(run.pages_within)
    return runs, encoding
