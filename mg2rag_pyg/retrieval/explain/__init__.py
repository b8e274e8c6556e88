"""Why a chunk was found: its best sentence, its chain, and the graph around it."""
