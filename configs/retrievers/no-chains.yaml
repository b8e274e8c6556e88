# Questions are ranked by PageRank alone.
chain_length: 0
