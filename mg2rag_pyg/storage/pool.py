"""The extractions that an update can use in place of running the models."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..documents import Document
from ..documents.images import image_digest
from ..errors import ModelError
from ..extraction.digest import document_digest
from ..extraction.models import Models
from ..extraction.schema import SCHEMA
from ..graph.columns import Items
from .snapshot import Snapshot
from .writer import Writer


@dataclass(frozen=True)
class _Row:
    number: int
    images: list[str]
    joint: bool


class Pool:
    """Every extraction at hand, by digest: the committed ones, the journal's, and this run's."""

    def __init__(self, writer: Writer, old: Snapshot | None, models: Models) -> None:
        self.tables, self.size = [SCHEMA.empty_table()], 0
        self.row: dict[str, _Row] = {}
        self.widths: dict[str, int] = {}
        if old:
            self.add(pa.table(old.rows))
        self._committed = self.size
        self._journal: list[tuple[Path, pa.Table]] = []
        for entry, manifest, table in writer.journal():
            try:
                models.continue_from(manifest.config, manifest.models)
            except ModelError:  # the work of other models is of no use
                continue
            self.add(table)
            self._journal.append((entry, table))

    def check_widths(self, table: pa.Table) -> None:
        """Vectors are stored end to end, so a user's encoder that changed under its name would garble all."""
        for column in ("chunks_text", "chunks_joint", "images_joint"):
            level, space = column.split("_")
            sizes = pc.list_value_length(table[column])
            if total := pc.sum(sizes).as_py():
                width = total // pc.sum(pc.list_value_length(table[level]).filter(sizes.is_valid())).as_py()
                if self.widths.setdefault(space, width) != width:
                    raise ModelError(
                        f"the {space} model gives vectors of width {width}, but this index's have "
                        f"{self.widths[space]}: build a new index"
                    )

    def add(self, table: pa.Table) -> None:
        self.check_widths(table)
        images = [[image["digest"] for image in own] for own in table["images"].to_pylist()]
        joint = table["chunks_joint"].is_valid().to_pylist()
        for number, digest in enumerate(table["digest"].to_pylist()):
            if digest not in self.row or (joint[number] and not self.row[digest].joint):
                self.row[digest] = _Row(self.size + number, images[number], joint[number])
        self.tables.append(table.replace_schema_metadata())
        self.size += len(table)

    def take(self, digests: Collection[str]) -> pa.Table:
        return pa.concat_tables(self.tables).take(pa.array([self.row[d].number for d in digests], pa.int64()))

    def rows_naming(self, table: pa.Table) -> pa.Table:
        """A few rows that hold all the vectors at hand for the names of `table`'s entities."""
        wanted, found = pc.struct_field(pc.list_flatten(table["entities"]), "name").unique(), []
        at_hand = pa.concat_tables(self.tables).select(["entities", "names", "names_joint"])
        for rows in at_hand.to_batches():
            entities, names = Items.of(rows, "entities"), Items.of(rows, "names")
            if len(names):
                spelled = entities.values.field("name").take(names.refers("entity", entities))
                first = pc.index_in(wanted, spelled).drop_null().to_numpy()
                found.append(rows.take(np.unique(names.document[first])))
        return pa.Table.from_batches(found, at_hand.schema)

    def reuse(self, documents: Sequence[Document]) -> list[Document]:
        """Those that need the models. One whose id alone is new takes the row that it had under its old id.

        That is the case for a table's row that moved, and for a file that was renamed.
        """
        movable = [document for document in documents if document.origin and document.named_after_file]
        if not movable:
            return list(documents)
        texts = pa.array([document.text for document in movable], pa.large_string())
        table = pa.concat_tables(self.tables).select(["id", "digest", "title", "text"])
        twins = {
            (row["title"], row["text"], *self.row[row["digest"]].images): (row["id"], row["digest"])
            for row in table.filter(pc.is_in(table["text"], texts)).to_pylist()
        }
        reused = set()
        for document in movable if twins else ():
            images = [image_digest(figure.image) for figure in document.figures]
            id, digest = twins.get((document.title, document.text, *images), (None, None))
            if id and digest == document_digest(replace(document, id=id)):
                self.row[document_digest(document)] = self.row[digest]
                reused.add(document.id)
        return [document for document in documents if document.id not in reused]

    def unfinished(self, changed: set[str]) -> Iterator[tuple[Path, list[str]]]:
        """The journal's entries that a later run may still need, each with the digests of its images.

        They hold work that the last commit lacked, on none of the documents that this run `changed`.
        """
        for entry, table in self._journal:
            digests = table["digest"].to_pylist()
            useful = any(self.row[digest].number >= self._committed for digest in digests)
            if useful and changed.isdisjoint(table["id"].to_pylist()):
                yield entry, [image for digest in digests for image in self.row[digest].images]
