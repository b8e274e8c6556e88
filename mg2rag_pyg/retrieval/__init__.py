"""From query vectors to hits: seeds, propagation, ranking and evidence; and the baselines.

A default search reads top to bottom as `queries` → `seeds` → `edges` → `candidates` → `chains` (or `photos`)
→ `evidence`. `mg2rag.py` strings the middle steps together and `search.py` the rest.
"""
