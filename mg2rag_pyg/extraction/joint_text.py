"""Text in the joint space, where photos can find it.

A text costs that space's model more than a whole passage costs the text encoder and the parser together. So,
unless `photo_text` is "all", only this much of a document is embedded:

- the opening of the document, of each chunk in which a figure stands, and of each heading's text unless the
  picture of its page speaks for it. Other chunks take the vector of the last opening before them;
- the two names likeliest to be in each picture. If one is the document's topic, it is added to each chunk.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import pyarrow as pa
import torch
from torch import Tensor
from torch.nn.functional import normalize

from ..documents.chunking import fit
from .models import Models
from .regions import visible_entities
from .roles import JointEncoder
from .schema import SCHEMA, VECTOR_COLUMNS, WHOLE_PAGE, column_of

_NAME_PROMPT = "a photo of a {}."
_NAMES_A_PICTURE = 2
_OPENING = 400  # characters, of which the model reads as many as it can
_PRESENT = 0.5  # the `JointEncoder.presence` from which a name is grounded in a window

Row = Mapping[str, Any]


class _Plan(NamedTuple):
    """What to embed of one document."""

    names: list[int]
    """Its entities that get a vector, ascending."""
    chunks: list[Sequence[Sequence[str]]]
    """Each chunk is the sum of the mean directions of some groups of texts."""
    sentences: Sequence[str] = ()
    sought: Mapping[int, list[int]] = {}
    """For each image, the `names` to look for in its windows."""


def embed_joint(table: pa.Table, models: Models) -> pa.Table:
    """The rows with their chunks and some names in the joint space, and those names grounded in windows."""
    rows, joint = table.drop_columns([*VECTOR_COLUMNS, "words"]).to_pylist(), models.joint
    plans = [_plan(row, joint, every_level=models.config.photo_text == "all") for row in rows]
    names = [[_prompt(row, entity) for entity in plan.names] for row, plan in zip(rows, plans, strict=True)]
    passages = (text for plan in plans for groups in plan.chunks for text in chain(*groups))
    vector = _embed(chain(*names, passages), set(chain(*names)), models)

    def stack(texts: Iterable[str]) -> Tensor:
        return torch.stack([vector[text] for text in texts]).float()

    cells: dict[str, list[Any]] = defaultdict(list)
    for row, plan, own, regions in zip(rows, plans, names, table["regions_joint"], strict=True):
        sums = [sum(normalize(stack(group).sum(0), dim=0) for group in groups) for groups in plan.chunks]
        cells["chunks_joint"].append([normalize(torch.stack(sums), dim=1)])  # type: ignore[arg-type]
        cells["sentences_joint"].append([vector[text] for text in plan.sentences])
        cells["names"].append([(entity,) for entity in plan.names])
        cells["names_joint"].append([vector[text] for text in own])
        named = dict(zip(plan.names, cells["names_joint"][-1], strict=True))
        cells["groundings"].append([*row["groundings"], *_ground(row, plan, named, regions, joint)])
    for name, own in cells.items():
        field = SCHEMA.field(name)
        table = table.set_column(SCHEMA.get_field_index(name), field, column_of(field, own))
    return table


def name_vectors(table: pa.Table) -> dict[str, Tensor]:
    """The vectors that these rows hold for names, as `Models.known_names` keeps them."""
    known: dict[str, Tensor] = {}
    for entities, names, vectors in zip(table["entities"], table["names"], table["names_joint"], strict=True):
        if len(names):
            spelled = entities.values.field("name").take(names.values.field("entity")).to_pylist()
            own = torch.tensor(vectors.values.to_numpy()).view(len(names), -1)
            known.update(zip(map(_NAME_PROMPT.format, spelled), own, strict=True))
    return known


def _prompt(row: Row, entity: int) -> str:
    return _NAME_PROMPT.format(row["entities"][entity]["name"])


def _embed(texts: Iterable[str], names: set[str], models: Models) -> dict[str, Tensor]:
    """Each text's vector in float16, as stored, so that it makes no difference whether it was known."""
    wanted, known = dict.fromkeys(texts), models.known_names
    vector = {text: known[text] for text in wanted if text in known}
    if new := [text for text in wanted if text not in vector]:
        vector |= zip(new, models.joint.embed(new).half(), strict=True)
    known.update({name: vector[name].clone() for name in names - known.keys()})
    return vector


def _plan(row: Row, joint: JointEncoder, every_level: bool) -> _Plan:
    sentences: list[list[str]] = [[] for _ in row["chunks"]]
    for sentence in row["sentences"]:
        sentences[sentence["chunk"]].append(row["text"][sentence["start"] : sentence["end"]] or row["title"])
    placed: dict[int, set[int]] = defaultdict(set)
    on_pictured_page = set()
    for placement in row["placements"]:
        if WHOLE_PAGE.fullmatch(row["images"][placement["image"]]["name"]):
            on_pictured_page.add(placement["chunk"])
        else:
            placed[placement["image"]].add(placement["chunk"])
    sought = _sought_names(row, placed)
    if every_level:
        title = [[_NAME_PROMPT.format(row["title"])]] if row["title"] else []
        chunks: list[Any] = [[own, *title] for own in sentences]
        return _Plan(list(range(len(row["entities"]))), chunks, list(chain(*sentences)), sought)

    names = sorted(set(chain(*sought.values())))
    if names and not row["title"] and len(row["sentences"]) == 1:  # a caption, which its names stand for
        return _Plan(names, [[[_prompt(row, entity) for entity in names]]], (), sought)
    beside_figure = set(chain(*(own for own in placed.values() if len(own) == 1)))
    topic = [[_prompt(row, own["entity"])] for own in row["topics"][:1] if own["entity"] in names]
    chunks, heading = [], None
    for number, chunk in enumerate(row["chunks"]):
        if number == 0 or (chunk["heading"] != heading and number not in on_pictured_page):
            heading, section = chunk["heading"], _opening(row, chunk, joint)
        chunks.append([[_opening(row, chunk, joint) if number in beside_figure else section], *topic])
    return _Plan(names, chunks, (), sought)


def _sought_names(row: Row, placed: Mapping[int, set[int]]) -> dict[int, list[int]]:
    """For each image, the entities that are likeliest to be in it, given the chunks where it is `placed`."""
    if not placed:
        return {}
    columns = ("mentions", "sentences", "topics", "entities")
    plain = {name: [tuple(item.values()) for item in row[name]] for name in columns}
    return {image: visible_entities(plain, chunks)[:_NAMES_A_PICTURE] for image, chunks in placed.items()}


def _opening(row: Row, chunk: Row, joint: JointEncoder) -> str:
    """As much of a chunk's start as the model reads at once, after what it stands under."""
    text = row["text"][chunk["start"] : chunk["end"]][:_OPENING]
    for label in (chunk["heading"], row["title"]):
        if not text.casefold().startswith(label.casefold()):
            text = f"{label}. {text}".strip()
    (start, end), _ = next(iter(fit(text, [(0, len(text))], joint.count_tokens, joint.max_tokens)))
    return text[start:end]


def _ground(
    row: Row, plan: _Plan, named: Mapping[int, Tensor], regions: pa.Scalar, joint: JointEncoder
) -> list[dict[str, Any]]:
    """Groundings of each image's sought names, each in the window that is most like it."""
    if not (plan.sought and row["regions"]):
        return []
    vectors = torch.tensor(regions.values.to_numpy()).view(len(row["regions"]), -1).float()
    detected = {grounding["region"] for grounding in row["groundings"]}
    windows = defaultdict(list)
    for number, region in enumerate(row["regions"]):
        if number not in detected:
            windows[region["image"]].append(number)
    found = []
    for image, own in windows.items():
        for entity in plan.sought.get(image, ()):
            cosine, slot = (vectors[own] @ named[entity].float()).max(0)
            if (confidence := joint.presence(float(cosine))) >= _PRESENT:
                found.append({"region": own[int(slot)], "entity": entity, "confidence": confidence})
    return found
