"""What the pretrained models computed, kept on disk under a hash of the model and its input."""

import hashlib
import json
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from safetensors.torch import load, save
from torch import Tensor
from tqdm import tqdm

from ..errors import StorageError

Record = dict[str, Tensor]
_COMMIT = 64  # records, which is all that a kill can lose


def cached(
    folder: Path, inputs: Sequence[Any], compute: Callable[[list[int]], Sequence[Record]], label: str
) -> list[Record]:
    """A record for each of `inputs`, which are JSON values. `compute` gets the positions of the new ones."""
    keys = [hashlib.sha256(json.dumps(value, sort_keys=True).encode()).digest() for value in inputs]
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "training.sqlite"
    try:
        with closing(sqlite3.connect(path, timeout=60)) as db:
            db.execute("CREATE TABLE IF NOT EXISTS records (key BLOB PRIMARY KEY, record BLOB)")
            found = dict(
                row for key in keys for row in db.execute("SELECT * FROM records WHERE key = ?", [key])
            )
            new = list({key: row for row, key in enumerate(keys) if key not in found}.values())
            for start in tqdm(range(0, len(new), _COMMIT), label, disable=None if new else True, leave=False):
                rows = new[start : start + _COMMIT]
                fresh = {keys[row]: save(record) for row, record in zip(rows, compute(rows), strict=True)}
                with db:
                    db.executemany("INSERT OR REPLACE INTO records VALUES (?, ?)", fresh.items())
                found |= fresh
    except sqlite3.Error as error:
        raise StorageError(f"cannot use the cache {path} ({error}); it is safe to delete") from error
    return [load(found[key]) for key in keys]
