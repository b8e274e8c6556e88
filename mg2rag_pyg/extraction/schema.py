"""What extraction yields: one Arrow row a document, a pure function of the document and the models.

Fields such as `sentence` and `entity` index the same row's lists. Keys are those of `documents.words`.
A vector column holds its items' float16 unit vectors end to end. The text columns of the joint space are
null until an index needs them.
"""

from enum import IntEnum

import pyarrow as pa


class Role(IntEnum):
    """What an entity is to a chunk. From ALIAS up it is a topic: the chunk's document is about it."""

    CONCEPT = 0  # a plain noun phrase
    NAME = 1  # mentioned by name
    ALIAS = 2  # another name of the document's subject
    LEAD = 3  # the subject of a defining first sentence
    TITLE = 4


_INT, _KEY, _TEXT, _REAL = pa.int32(), pa.int64(), pa.large_string(), pa.float32()
_VECTORS = pa.large_list(pa.float16())


def _items(**fields: pa.DataType) -> pa.DataType:
    return pa.large_list(pa.struct(fields))


SCHEMA = pa.schema(
    {
        "id": _TEXT,
        "digest": _TEXT,
        "title": _TEXT,
        "text": _TEXT,
        "source": _TEXT,
        "metadata": _TEXT,
        "chunks": _items(start=_INT, end=_INT, page=_INT, heading=_TEXT),
        "sentences": _items(chunk=_INT, start=_INT, end=_INT),
        "words": _items(sentence=_INT, key=_KEY, term=_KEY, capital=pa.bool_()),
        "context": _items(chunk=_INT, term=_KEY),
        "entities": _items(key=_KEY, name=_TEXT, label=_TEXT),
        "topics": _items(entity=_INT, role=pa.int8()),
        "mentions": _items(sentence=_INT, entity=_INT),
        "relations": _items(head=_INT, predicate=_TEXT, tail=_INT),
        "links": _items(chunk=_INT, target=_TEXT),
        "images": _items(digest=_TEXT, name=_TEXT),
        "placements": _items(image=_INT, chunk=_INT),
        "regions": _items(image=_INT, left=_REAL, top=_REAL, right=_REAL, bottom=_REAL),
        "groundings": _items(region=_INT, entity=_INT, confidence=_REAL),
        "chunks_text": _VECTORS,
        "sentences_text": _VECTORS,
        "images_joint": _VECTORS,
        "regions_joint": _VECTORS,
        "chunks_joint": _VECTORS,
        "sentences_joint": _VECTORS,
        "entities_joint": _VECTORS,
    }
)

JPEGS = pa.field("jpegs", pa.large_list(pa.large_binary()))
"""A further column on fresh rows: each image's copy for the index, which storage moves into files."""
