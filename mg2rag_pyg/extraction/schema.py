"""What extraction yields: one Arrow row a document, a pure function of the document and the models.

Fields such as `sentence` and `entity` index the same row's lists. Keys are those of `documents.words`.
A vector column holds its items' float16 unit vectors end to end. The text columns of the joint space are
null until an index needs them. `names` lists the entities that have a vector there, and `sentences_joint` is
empty unless `photo_text` is "all".
"""

import re
from enum import IntEnum
from typing import Any

import numpy as np
import pyarrow as pa
import torch


class Role(IntEnum):
    """What an entity is to a chunk. From ALIAS up it is a topic: the chunk's document is about it."""

    CONCEPT = 0  # a plain noun phrase
    NAME = 1  # mentioned by name
    ALIAS = 2  # another name of the document's subject
    LEAD = 3  # the subject of a defining first sentence
    TITLE = 4


class Naming(IntEnum):
    """The kinds of name that a document can state for an entity. Each is matched by its own rule."""

    TOPIC = 0  # a topic's name: with a capital, or at any case if it has three words or more
    EXACT = 1  # an identifier, a lower-case title, or what an acronym stands for: in any case
    RARE = 2  # a short title: also in lower case, unless many documents have it so
    PART = 3  # a first name or a surname, if all that have it share one `meaning`
    ACRONYM = 4  # likewise, if it has one meaning
    EXPANSION = 5  # an acronym's words, as a name of its `meaning`, the acronym, where that is a topic
    GUESS = 6  # a part of what only looks like a person's name: a PART, unless the name has an everyday word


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
        "literals": _items(chunk=_INT, place=_INT, term=_KEY),  # `place`: its sentence in the chunk, or -1
        "namings": _items(key=_KEY, entity=_INT, kind=pa.int8(), meaning=_KEY),
        "capitals": _items(key=_KEY),  # the words that the text writes as acronyms
        "images": _items(digest=_TEXT, name=_TEXT),
        "placements": _items(image=_INT, chunk=_INT),
        "regions": _items(image=_INT, left=_REAL, top=_REAL, right=_REAL, bottom=_REAL),
        "groundings": _items(region=_INT, entity=_INT, confidence=_REAL),
        "names": _items(entity=_INT),
        "chunks_text": _VECTORS,
        "sentences_text": _VECTORS,
        "images_joint": _VECTORS,
        "regions_joint": _VECTORS,
        "chunks_joint": _VECTORS,
        "sentences_joint": _VECTORS,
        "names_joint": _VECTORS,
    }
)

VECTOR_COLUMNS = tuple(field.name for field in SCHEMA if field.type == _VECTORS)

SPELLINGS = ("literals", "namings", "capitals")
"""The columns that `add_spellings` fills. In rows of format 1 they are null until the next commit."""

WHOLE_PAGE = re.compile(r"page (\d+)")
"""The name of a figure that is a whole rendered page, if it stands at the start of that page."""

JPEGS = pa.field("jpegs", pa.large_list(pa.large_binary()))
"""A further column on fresh rows: each image's copy for the index, which storage moves into files."""


def column_of(field: pa.Field, cells: list[Any]) -> pa.Array:
    """A column from a cell for each row. A vector column's cell is a list of tensors, to be joined."""
    if field.name not in VECTOR_COLUMNS or cells[0] is None:
        return pa.array(cells, field.type)
    flat = [torch.cat([torch.empty(0), *(part.flatten() for part in cell)]) for cell in cells]
    return pa.LargeListArray.from_arrays(np.cumsum([0, *map(len, flat)]), torch.cat(flat).half().numpy())
