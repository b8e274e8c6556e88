# wandb sweep train/sweep.yaml, then wandb agent ID, in a folder with datasets/ and indexes/.
program: mg2rag
command:
  - ${program}
  - train
  - --config=dualg
  - --wandb=mg2rag
  - --out=runs/$WANDB_RUN_ID
  - --set
  - ${args_no_hyphens}
method: bayes
metric: {name: val/contrastive, goal: minimize}
parameters:
  lr: {distribution: log_uniform_values, min: 0.001, max: 0.02}
  qa: {values: [0, 0.2, 1]}
  network.width: {values: [16, 32, 64]}
  network.layers: {values: [2, 3, 4]}
  network.rank: {values: [0, 4, 8]}
  network.dropout: {values: [0, 0.1, 0.3]}
