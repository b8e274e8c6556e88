# The recipe of models/dualg. Each dataset is a folder under `data`, with its index under `indexes`.
# `answers` caps the questions whose answer the generator scores, which is the costly step on a CPU.
datasets:
  - {name: 2wiki, answers: 80}
  - {name: hotpotqa, answers: 120}
  - {name: musique, answers: 80}
  - {name: multihop-train, answers: 200}
  - scifact
  - {name: birds, answers: 0}
  - {name: things, answers: 0}
data: datasets
indexes: indexes
out: runs/dualg
