# The seeding, edge weights and settings of the MG²-RAG authors' code.
method: paper
