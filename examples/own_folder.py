"""Index a folder of your own files, search it, and write a page that shows the evidence.

    python examples/own_folder.py FOLDER "A question about its files?"

It writes `my.index` and `evidence.html` in the working directory. A second run indexes only what changed.
"""

import sys
from pathlib import Path

from mg2rag_pyg import Index
from mg2rag_pyg.display.page import render
from mg2rag_pyg.documents.files import read_documents

if len(sys.argv) != 3:
    sys.exit(__doc__)
folder, question = sys.argv[1:]

index = Index.build(read_documents(folder), "my.index")
print(index.changes)

results = index.search(question, k=3)
for hit in results:
    at = hit.position
    print(f"{hit.score:.2f}  {at.source}  {f'page {at.page}' if at.page else at.heading}")
    print(f"      {hit.text[slice(*hit.sentence)]}")
Path("evidence.html").write_text(render(results), "utf-8")
