"""Run the real W&B client offline, and read back what it wrote."""

import json
import os
import struct
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace


@contextmanager
def offline_wandb(folder, monkeypatch):
    """No network, none of the user's keys or settings, and every file under `folder`."""
    import wandb

    folder.mkdir()
    for name in [name for name in os.environ if name.startswith("WANDB_")]:
        monkeypatch.delenv(name)
    for name in ("DIR", "CACHE_DIR", "CONFIG_DIR", "DATA_DIR"):
        monkeypatch.setenv(f"WANDB_{name}", str(folder))
    monkeypatch.setenv("NETRC", str(folder / "netrc"))
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    try:
        yield folder
    finally:
        wandb.teardown()


def records(path):
    """A run file is a LevelDB log: 32 KiB blocks of (checksum, length, kind, data), after a 7-byte header."""
    from wandb.proto.wandb_internal_pb2 import Record

    data, at, pending = path.read_bytes(), 7, b""
    while at < len(data):
        if (left := -at % 32768) and left < 7:
            at += left
            continue
        _, length, kind = struct.unpack_from("<IHB", data, at)
        pending, at = pending + data[at + 7 : at + 7 + length], at + 7 + length
        if kind in (1, 4):  # a whole record, or its last part
            yield Record.FromString(pending)
            pending = b""


def read_run(folder):
    """The one run under `folder`. `artifacts` maps the name of each file in any artifact to its copy."""

    def values(items):
        return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}

    [path] = folder.glob("wandb/offline-run-*/*.wandb")
    run = SimpleNamespace(config={}, history=[], summary={}, artifacts={})
    for record in records(path):
        match record.WhichOneof("record_type"):
            case "run":
                run.project, run.name = record.run.project, record.run.display_name
                run.group, run.tags = record.run.run_group, list(record.run.tags)
                run.config |= values(record.run.config.update)
            case "config":
                run.config |= values(record.config.update)
            case "history":
                run.history.append(values(record.history.item))
            case "summary":
                run.summary |= values(record.summary.update)
            case "artifact":
                run.artifacts |= {e.path: Path(e.local_path) for e in record.artifact.manifest.contents}
            case "exit":
                run.exit_code = record.exit.exit_code
    return run
