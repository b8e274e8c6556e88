"""Train a stock PyG model on `index.graph`: GraphSAGE learns which chunk mentions which entity.

    python examples/pyg_model.py [INDEX]

Without an index, it builds a small one.
"""

import sys
from tempfile import TemporaryDirectory

import torch
from torch.nn.functional import binary_cross_entropy_with_logits, normalize
from torch_geometric.nn import GraphSAGE, to_hetero

from mg2rag_pyg import Document, Index

TEXTS = [
    "Ernest Shackleton left Plymouth for Antarctica.",
    "Ernest Shackleton was born in Ireland and died in South Georgia.",
    "Roald Amundsen left Norway for Antarctica.",
    "Roald Amundsen admired Fridtjof Nansen.",
    "Fridtjof Nansen crossed Greenland and returned to Norway.",
]

with TemporaryDirectory() as folder:
    documents = [Document(str(number), text) for number, text in enumerate(TEXTS)]
    data = (Index.open(sys.argv[1]) if sys.argv[1:] else Index.build(documents, folder)).graph
print(data)

x = {kind: normalize(x - x.mean(0)) for kind, x in data.x_dict.items()}  # text vectors share a large mean
torch.manual_seed(0)
model = to_hetero(GraphSAGE(-1, hidden_channels=32, num_layers=2), data.metadata())
model(x, data.edge_index_dict)  # sets the input widths
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
chunk, entity = data["chunk", "contextual", "multimodal"].edge_index

for step in range(31):
    h = model(x, data.edge_index_dict)
    candidates = torch.stack([entity, torch.randint_like(entity, data["multimodal"].num_nodes)])
    logits = (h["chunk"][chunk] * h["multimodal"][candidates]).sum(-1)  # [true and random, edges]
    loss = binary_cross_entropy_with_logits(logits, torch.tensor([[1.0], [0.0]]).expand_as(logits))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 10 == 0:
        print(f"step {step}: loss {loss.item():.3f}")
