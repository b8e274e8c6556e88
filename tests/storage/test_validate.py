"""Files whose checksums match, but whose contents would send a kernel out of bounds."""

import json
import shutil

import pyarrow as pa
import pytest
import torch
from corpus import DOCUMENTS, build
from safetensors.torch import load, save

from mg2rag_pyg.errors import StorageError
from mg2rag_pyg.extraction.schema import SCHEMA
from mg2rag_pyg.storage.rows_file import checksum
from mg2rag_pyg.storage.snapshot import read_snapshot


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return read_snapshot(build(DOCUMENTS, tmp_path_factory.mktemp("sound")).path)


@pytest.fixture
def refused(sound, tmp_path):
    folder = shutil.copytree(sound.folder, tmp_path / "index")

    def refused(part, data):
        (scratch := folder / "scratch").write_bytes(data)
        manifest = sound.manifest.model_copy(update={part: checksum(scratch)})
        scratch.rename(folder / manifest.files[part])
        (folder / "mg2rag.json").write_text(json.dumps(manifest.model_dump()))
        with pytest.raises(StorageError, match="corrupt"):
            read_snapshot(folder)

    return refused


def test_every_tensor_is_checked(sound, refused):
    stored = load((sound.folder / sound.manifest.files["graph"]).read_bytes())
    for name, tensor in stored.items():
        others, attribute = {other: own for other, own in stored.items() if other != name}, name.split("/")[1]
        changes = [tensor[None]]
        if tensor.is_floating_point():
            changes += [tensor * torch.nan, tensor[1:].clone()]
        else:
            changes += [tensor.double(), tensor[1:].clone()]
            any_bits = attribute in ("key", "term_key", "naming_key", "sentences", "posting_sentences")
            if not any_bits and tensor.dtype != torch.bool:
                for value in (-2, torch.iinfo(tensor.dtype).max):
                    changes.append(tensor.clone())
                    changes[-1].view(-1)[:1] = value
        if attribute != "edge_weight":  # edges may do without
            refused("graph", save(others))
        for changed in changes if tensor.numel() else ():
            refused("graph", save({**others, name: changed}))


def arrow(rows, schema=SCHEMA):
    with pa.ipc.new_file(sink := pa.BufferOutputStream(), schema) as file:
        file.write(pa.RecordBatch.from_pylist(rows, schema))
    return sink.getvalue().to_pybytes()


@pytest.mark.parametrize(
    ("column", "field"),
    [("words", "sentence"), ("mentions", "entity"), ("relations", "tail"), ("placements", "chunk")],
)
def test_items_refer_only_to_their_own_row(sound, refused, column, field):
    for value in (-1, 5, None):
        rows = sound.rows.to_pylist()
        rows[2][column][0][field] = value
        refused("documents", arrow(rows))


def test_other_columns_and_other_files(sound, refused):
    rows = sound.rows.to_pylist()
    refused("documents", arrow(rows, SCHEMA.remove(3)))
    refused("documents", arrow([{**row, "chunks_text": row["chunks_text"][1:]} for row in rows]))
    refused("documents", arrow([{**row, "chunks_joint": None} for row in rows]))
    refused("documents", arrow([{**row, "id": None} for row in rows]))
    refused("documents", b"not Arrow")
    refused("graph", b"not safetensors")
