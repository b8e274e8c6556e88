import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from mg2rag_pyg.graph.ragged import Ragged
from mg2rag_pyg.retrieval.mg2rag.candidates import shared_entities
from mg2rag_pyg.retrieval.padded import best, repeats, totals

seeded = settings(derandomize=True, deadline=None, max_examples=60)
rows = st.lists(st.tuples(st.integers(-1, 6), st.integers(0, 3)), min_size=1, max_size=20)


@seeded
@given(rows)
def test_row_operations_equal_their_plain_definitions(row):
    items = [item for item, _ in row]
    item, value = torch.tensor([items]), torch.tensor([[float(value) for _, value in row]])
    assert repeats(item)[0].tolist() == [one in items[:n] for n, one in enumerate(items)]
    assert totals(item, value)[0].tolist() == [sum(v for i, v in row if i == one) for one in items]
    first = {i: v for i, v in reversed(row) if i >= 0}
    found = best(value, item, 4)[1][0].tolist()
    assert [i for i in found if i >= 0] == sorted(first, key=lambda i: (-first[i], i))[:4]


def test_padding():
    ragged = Ragged(torch.tensor([0, 0, 2]), 4)
    assert ragged.padded(torch.tensor([0, 1, 2, 3, -1])).tolist() == [
        [0, 1],
        [-1, -1],
        [2, -1],
        [-1, -1],
        [-1, -1],
    ]


def test_only_recurring_entities_get_a_slot():
    shared, slot = shared_entities(torch.tensor([[[7, 5, -1], [5, 9, -1], [3, 7, 5]]]))
    assert shared[0, :3].tolist() == [7, 5, -1]
    assert slot.tolist() == [[[1, 2, 0], [2, 0, 0], [0, 1, 2]]]
