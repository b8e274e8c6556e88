"""Later versions must open the stored index. To store a new format's: python tests/test_index_format.py"""

import shutil
from pathlib import Path

from corpus import DOCUMENTS, build, contents, rankings, reopen

from mg2rag_pyg import Document
from mg2rag_pyg.storage.manifest import FORMAT

STORED = Path(__file__).parent / "fixtures" / f"index-{FORMAT}"


def test_the_stored_index_ranks_as_a_fresh_one(tmp_path):
    assert sum(map(len, contents(STORED).values())) < 150_000
    assert rankings(reopen(STORED)) == rankings(build(DOCUMENTS, tmp_path))


def test_the_stored_index_can_be_updated(tmp_path):
    index = build([DOCUMENTS[0], Document("new", "Ada rode.")], shutil.copytree(STORED, tmp_path / "index"))
    assert (index.changes.unchanged, index.changes.added, len(index)) == (1, 1, 5)


if __name__ == "__main__":
    shutil.rmtree(STORED, ignore_errors=True)
    build(DOCUMENTS, STORED)
    (STORED / ".mg2rag-lock").unlink(missing_ok=True)
