"""Assembly on a case small enough to work out on paper, and the graph under stock PyG."""

import copy

import pytest
import torch
from corpus import DOCUMENTS, build
from fakes import picture
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GraphConv, HeteroConv, SAGEConv, to_hetero

from mg2rag_pyg import Document
from mg2rag_pyg.documents.words import name_key


def test_a_worked_case(tmp_path):
    documents = [
        Document("b", "Bob met Ada. Bob left.", "Bob"),
        Document("a", "Ada met Bob. Ada wore red.", "Ada", [picture("red", "blue")]),
        Document("c", "nothing here."),
    ]
    index = build(documents, tmp_path)
    data, names = index.graph, sorted(["Ada", "Bob", "red"], key=name_key)
    labels = {"chunk": "abc", "image": ["photo"], "multimodal": names}

    def edges(source, kind, target, field="edge_weight"):
        store = data[source, kind, target]
        pairs = zip(*store.edge_index.tolist(), store[field].tolist(), strict=True)
        return {f"{labels[source][a]} {labels[target][b]}": value for a, b, value in pairs}

    def incidence(matrix):
        return [{names[n] for n in row.nonzero()[:, 0]} for row in matrix.to_dense()]

    about = {"a Ada": True, "a Bob": False, "a red": False, "b Ada": False, "b Bob": True}
    assert edges("chunk", "contextual", "multimodal") == dict.fromkeys(about, 1)
    assert edges("chunk", "contextual", "multimodal", "about") == about
    assert edges("chunk", "contextual", "image") == {"a photo": 1}
    semantic = {"Ada Bob": 4, "Bob Ada": 4, "Ada red": 2, "red Ada": 2}
    assert edges("multimodal", "semantic", "multimodal") == semantic
    assert edges("multimodal", "grounding", "image") == {"red photo": 0.75}
    both = {"Ada", "Bob"}
    assert incidence(data.sentence_incidence) == [both, {"Ada", "red"}, both, {"Bob"}, set()]
    assert incidence(data.region_incidence) == [{"red"}]
    assert [index.ids[d] for d in data["chunk"].document] == ["a", "b", "c"]


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = SAGEConv((-1, -1), 8), SAGEConv((-1, -1), 4)

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).relu(), edge_index)


@pytest.mark.parametrize(
    "documents",
    [DOCUMENTS, DOCUMENTS[:2], [Document("a", "nothing.")]],
    ids=["full", "no images", "no edges"],
)
def test_stock_pyg_takes_the_graph(tmp_path, documents):
    index = build(documents, tmp_path)
    data = copy.deepcopy(index.graph).to(index.models.device)
    assert data.validate()
    assert set(data.node_types) == {"chunk", "image", "multimodal"}
    out = to_hetero(Net(), data.metadata()).to(index.models.device)(data.x_dict, data.edge_index_dict)
    assert out["chunk"].shape == (len(documents), 4)
    conv = HeteroConv({kind: GraphConv((-1, -1), 4) for kind in data.edge_types}).to(index.models.device)
    out = conv(data.x_dict, data.edge_index_dict, edge_weight_dict=data.edge_weight_dict)
    assert all(x.isfinite().all() for x in out.values())
    flat = data.to_homogeneous()
    assert flat.validate() and flat.is_undirected()
    assert (len(flat.x), len(flat.edge_weight)) == (data.num_nodes, data.num_edges)
    assert next(iter(DataLoader([data, data], batch_size=2))).num_nodes == 2 * data.num_nodes
