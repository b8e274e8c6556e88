"""The extractions that an update can use in place of running the models."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from torch import Tensor

from ..documents import Document
from ..documents.images import image_digest
from ..errors import InputError, ModelError
from ..extraction.digest import document_digest
from ..extraction.joint_text import name_vectors
from ..extraction.models import Models
from ..graph.columns import Items
from .labels import Labels, strings_of
from .rows_file import read_rows
from .segments import LABELS, Selection, among, listing_of
from .snapshot import Snapshot
from .writer import Writer


class Pool:
    """Every extraction at hand, by digest: the committed ones, the journal's, and this run's.

    It holds their listings, and leaves the rows on the disk.

    Attributes:
        committed: The labels of the last commit.
    """

    def __init__(self, writer: Writer, old: Snapshot | None, models: Models) -> None:
        self._rows = old.segments if old else []
        self.committed = Labels(self._rows)
        self._files = dict(enumerate(old.segment_files if old else []))
        self._listings = [self.committed.listing]
        self._widths: dict[str, int] = {}
        for rows in self._rows:
            self._check_widths(rows)
        self._journal: list[pa.Table] = []
        self._journalled: set[str] = set()  # their digests
        for entry, manifest in writer.journal():
            with suppress(ModelError):  # the work of other models is of no use
                models.continue_from(manifest.config, manifest.models)
                self._journal.append(listing := self.add(entry))
                self._journalled.update(listing["digest"].to_pylist())

    def _check_widths(self, rows: pa.RecordBatch) -> None:
        """Vectors are stored end to end, so a user's encoder that changed under its name would garble all."""
        for column in ("chunks_text", "chunks_joint", "images_joint"):
            level, space = column.split("_")
            sizes = np.diff(Items.of(rows, column).first)
            if sizes.any():
                row = sizes.argmax()
                width = int(sizes[row]) // len(rows[level][row])
                if self._widths.setdefault(space, width) != width:
                    raise ModelError(
                        f"the {space} model gives vectors of width {width}, but this index's have "
                        f"{self._widths[space]}: build a new index"
                    )

    def add(self, entry: Path) -> pa.Table:
        """Take in an entry of the journal, and return its listing."""
        self._check_widths(rows := read_rows(entry))
        listing = listing_of(rows, len(self._files)).take(np.arange(len(rows)))  # a copy frees the file
        self._files[len(self._files)] = entry
        self._listings.append(listing)
        return listing

    def has(self, id: str, digest: str) -> bool:
        """Whether an earlier run extracted this document."""
        label = self.committed.get(id)
        return digest in self._journalled or (label is not None and label.digest == digest)

    def locate(self, labels: pa.Table) -> pa.Table:
        """The listing of the documents with these labels. Of two rows, it names one with joint text."""
        at_hand = self._with_digests(labels["digest"]).sort_by([("joint", "descending")])
        found = pc.index_in(labels["digest"], at_hand["digest"].combine_chunks())
        if found.null_count:
            id = labels["id"].filter(found.is_null())[0].as_py()
            raise InputError(
                f"an image of document {id!r} changed while it was being indexed: index it again"
            )
        places = at_hand.drop_columns(LABELS).take(found)
        return pa.table([*labels.select(LABELS), *places], schema=at_hand.schema)

    def _with_digests(self, digests: pa.ChunkedArray) -> pa.Table:
        everything = pa.concat_tables(self._listings)
        return everything.filter(among(everything["digest"], digests))

    def select(self, listing: pa.Table) -> Selection:
        """The rows of a listing, by ascending id."""
        return Selection(listing.sort_by("id"), self._files)

    def known_names(self, selection: Selection) -> dict[str, Tensor]:
        """The joint vectors at hand for the names of these rows' entities."""
        everything = pa.concat_tables(self._listings)
        holders = everything["segment"].filter(everything["joint"]).unique().to_pylist()
        if not holders:
            return {}
        at_hand = pa.concat_tables(map(self._embedded_names, holders))
        blocks = (block.read(["entities"])["entities"] for block in selection.blocks())
        wanted = pa.chunked_array([pc.struct_field(pc.list_flatten(own), "name").unique() for own in blocks])
        found = at_hand.take(pc.index_in(wanted, at_hand["name"]).drop_null().unique())
        known: dict[str, Tensor] = {}
        for block in Selection(found, self._files).blocks():
            known |= name_vectors(block.read(["entities", "names", "names_joint"]))
        return known

    def _embedded_names(self, segment: int) -> pa.Table:
        """Each `name` that has a joint vector in a segment, with its `segment` and `row`."""
        rows = read_rows(self._files[segment])
        entities, names = Items.of(rows, "entities"), Items.of(rows, "names")
        spelled = entities.values.field("name").take(names.refers("entity", entities))
        return pa.table({"name": spelled, "segment": np.full(len(names), segment), "row": names.document})

    def adopt_moved(self, blocks: Iterable[list[Document]]) -> set[str]:
        """The documents of which only the id is new. Each takes the row that it had under its old id.

        That is the case for a table's row that moved, and for a file that was renamed.
        """
        moved: set[str] = set()
        for documents in blocks if self.committed else ():
            movable = [document for document in documents if document.origin and document.named_after_file]
            twins, adopted = self._with_text([document.text for document in movable]), []
            for document in movable:
                twin = twins.get(_content(document))
                if twin and twin["digest"] == document_digest(replace(document, id=twin["id"])):
                    adopted.append(twin | {"digest": document_digest(document)})
                    moved.add(document.id)
            self._listings.append(pa.Table.from_pylist(adopted, self.committed.listing.schema))
        return moved

    def _with_text(self, texts: list[str]) -> dict[tuple[str, ...], dict]:
        """The listing's entries for the committed documents that have one of these texts, by `_content`."""
        wanted, twins = strings_of(texts), {}
        for segment, rows in enumerate(self._rows):
            listing = listing_of(rows, segment)
            alike = np.flatnonzero(among(listing["bytes"], pc.binary_length(wanted)))
            same = alike[among(rows["text"].take(alike), wanted)]
            contents = rows.select(["title", "text", "images"]).take(same).to_pylist()
            for row, entry in zip(contents, listing.take(same).to_pylist(), strict=True):
                twins[row["title"], row["text"], *(image["digest"] for image in row["images"])] = entry
        return twins

    def unfinished(self, changed: pa.ChunkedArray) -> Iterator[Path]:
        """The journal's entries that a later run may still need.

        They hold work that the last commit lacked, on none of the documents whose ids this run `changed`.
        """
        if not self._journal:
            return
        entries, stored = pa.concat_tables(self._journal), self.committed.listing
        done = np.where(
            entries["joint"],
            among(entries["digest"], stored["digest"].filter(stored["joint"])),
            among(entries["digest"], stored["digest"]),
        )
        segment = entries["segment"].to_numpy()
        for useful in np.setdiff1d(segment[~done], segment[among(entries["id"], changed)]):
            yield self._files[useful]


def _content(document: Document) -> tuple[str, ...]:
    return document.title, document.text, *(image_digest(figure.image) for figure in document.figures)
