"""Finding a spaCy pipeline: installed, in a folder, or fetched once from conda-forge.

spaCy's pipelines are not on PyPI, and `spacy download` needs pip and GitHub.
"""

import asyncio
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ...errors import ModelError, require


def load_pipeline(name: str, trusted: bool = True) -> Any:
    """A folder is loaded only if `trusted`, since its config can import and call Python packages."""
    import spacy

    if name.endswith("_trf"):
        require("spacy_curated_transformers", "trf")
    installed = name in spacy.util.get_installed_models()
    official = re.fullmatch(r"[a-z]{2,3}_[a-z]+_[a-z]+_(sm|md|lg|trf)", name)
    if not (installed or official or trusted):
        raise ModelError(
            f"this index names the spaCy pipeline {name!r}, and loading a pipeline's folder can run code: "
            "if it is yours, give the config again or allow it with --trust-remote-code"
        )
    try:
        if installed:
            return spacy.load(name)
        if official:
            return spacy.load(_cached(name, spacy.util.get_minor_version(spacy.__version__)))
        return spacy.load(Path(name))  # as a string, it could name any importable package
    except Exception as error:
        raise ModelError(
            f"cannot load the spaCy pipeline {name!r}: {' '.join(str(error).split())}"
        ) from error


def _cached(name: str, version: str) -> Path:
    from filelock import FileLock
    from platformdirs import user_cache_path

    folder = user_cache_path("mg2rag-pyg", ensure_exists=True) / f"{name}-{version}"
    if not folder.exists():
        with FileLock(f"{folder}.lock"), tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            if not folder.exists():
                with ThreadPoolExecutor(1) as thread:  # a notebook's own thread already runs an event loop
                    thread.submit(asyncio.run, _download(name, version, Path(scratch))).result()
                next(Path(scratch).glob(f"site-packages/{name}/*/config.cfg")).parent.rename(folder)
    return folder


async def _download(name: str, version: str, folder: Path) -> None:
    from rattler import Client, Gateway
    from rattler.package_streaming import download_and_extract

    found = await Gateway().query(
        ["conda-forge"], ["noarch"], [f"spacy-model-{name} {version}.*"], recursive=False
    )
    records = [record for source in found for record in source]
    if not records:
        raise LookupError(f"conda-forge has no version {version}; run `python -m spacy download {name}`")
    record = max(records, key=lambda record: (record.version, record.build_number))
    await download_and_extract(Client(), record.url, folder, record.sha256)
