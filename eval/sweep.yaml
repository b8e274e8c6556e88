# A W&B sweep over the default retriever's settings. Put in your dataset and index, and tune on train only.
command: [mg2rag, eval, data/musique, --index, musique.index, --split, train, --wandb, mg2rag, --set, "${args_no_hyphens}"]
method: bayes
metric: {name: mg2rag/recall@5, goal: maximize}
run_cap: 100
parameters:
  damping: {min: 0.3, max: 0.95}
  seed_temperature: {min: 0.5, max: 2.0}
  about_edges: {distribution: log_uniform_values, min: 1, max: 30}
  chain_length: {values: [2, 3, 4]}
  chain_link: {min: 0.0, max: 6.0}
