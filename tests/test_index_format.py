"""Later versions must open the stored index. To store a new format's: python tests/test_index_format.py"""

import shutil
from pathlib import Path

import pytest
from corpus import DOCUMENTS, build, contents, rankings, reopen

from mg2rag_pyg import Document
from mg2rag_pyg.storage.manifest import FORMAT

STORED = Path(__file__).parent / "fixtures" / f"index-{FORMAT}"


every_format = pytest.mark.parametrize("stored", [STORED.with_name(f"index-{n + 1}") for n in range(FORMAT)])


def assert_alike(index, fresh):
    """Format 1 added up a chunk's joint vector before rounding to float16, so scores differ a little."""
    expected = rankings(fresh)
    for name, found in rankings(index).items():
        for hits, wanted in zip(found, expected[name], strict=True):
            assert [hit[:3] + hit[4:] for hit in hits] == [hit[:3] + hit[4:] for hit in wanted]
            assert [hit[3] for hit in hits] == pytest.approx([hit[3] for hit in wanted], rel=0.01, abs=1e-3)


@every_format
def test_a_stored_index_finds_what_a_fresh_one_does_and_is_not_written_to(stored, tmp_path):
    before = contents(stored)
    assert sum(map(len, before.values())) < 150_000
    index = reopen(stored)
    found, fresh = rankings(index), rankings(build(DOCUMENTS, tmp_path, config=index.models.config))
    if stored != STORED:  # until its next commit it lacks some links, which move the scores
        found, fresh = (
            {name: [[hit[:3] for hit in hits[:1]] for hits in own] for name, own in ranked.items()}
            for ranked in (found, fresh)
        )
    assert found == fresh
    assert contents(stored) == before


@every_format
def test_a_stored_index_can_be_updated(stored, tmp_path):
    new = Document("new", "Ada rode.")
    index = build([DOCUMENTS[0], new], shutil.copytree(stored, tmp_path / "index"), config={})
    assert (index.changes.unchanged, index.changes.added, len(index)) == (1, 1, 5)
    assert index.info()["format"] == FORMAT
    assert_alike(index, build([*DOCUMENTS, new], tmp_path / "fresh", config=index.models.config))


if __name__ == "__main__":
    shutil.rmtree(STORED, ignore_errors=True)
    build(DOCUMENTS, STORED)
    (STORED / ".mg2rag-lock").unlink(missing_ok=True)
