"""Keep encoded queries in a folder, so that measuring again runs no encoder."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

from safetensors.torch import load_file, save_file

from mg2rag_pyg import Index, Query
from mg2rag_pyg.documents.images import image_digest
from mg2rag_pyg.retrieval.queries import VECTORS, QueryBatch


def keep_vectors(index: Index, folder: Path) -> None:
    """Make `index.encode` save each batch under a hash of its queries and the index's models and corpus."""
    encode, info = index.encode, index.info()
    folder.mkdir(parents=True, exist_ok=True)

    def kept(queries: Sequence[Query]) -> QueryBatch:
        asked = [(query.text, query.image and image_digest(query.image)) for query in queries]
        key = json.dumps([asked, VECTORS, info], sort_keys=True)
        path = folder / f"{hashlib.sha256(key.encode()).hexdigest()}.safetensors"
        if path.exists():
            return QueryBatch(queries, **load_file(path))
        batch = encode(queries)
        vectors = {name: getattr(batch, name) for name in VECTORS}
        draft = path.with_suffix(".part")
        save_file({name: v.cpu().contiguous().clone() for name, v in vectors.items() if v is not None}, draft)
        draft.replace(path)
        return batch

    index.encode = kept
