# Photos are ranked by PageRank alone, in effect.
photo_pagerank: 1000
