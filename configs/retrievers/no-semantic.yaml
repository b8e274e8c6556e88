# No semantic edges between entities.
semantic_edges: 0
