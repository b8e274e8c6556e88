# The recipe of models/dualg. Each dataset is a folder under `data`, with its index under `indexes`.
datasets:
  - 2wiki
  - hotpotqa
  - musique
  - multihop-train
  - scifact
  - pages
  - scenes
  - facts
  - photo-hops
  - {name: birds, limit: 250}
  - {name: things, limit: 500}
  - {name: birds-questions, index: birds}
data: datasets
indexes: indexes
photo_alone: 0.15
epochs: 20
out: runs/dualg
