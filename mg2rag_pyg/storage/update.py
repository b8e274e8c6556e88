"""Bringing an index up to date: work out what is new, extract only that, and commit."""

from collections.abc import Callable, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from tqdm.auto import tqdm

from ..errors import InputError, ModelError
from ..extraction.engines import Engine, Job, Window, split_by_cost, window_size
from ..extraction.extract import extract
from ..extraction.joint_text import embed_joint
from ..extraction.models import Models
from .manifest import FORMAT, MANIFEST, Manifest, read_manifest
from .plan import Changes, Plan, Request, make_plan
from .pool import Pool
from .segments import without_joint
from .snapshot import Snapshot, read_snapshot
from .writer import Writer

RECENT = 2000
"""Up to this many added documents wait in a file of their own, if the index has at least as many others."""

_JOINT_TEXT = 2000  # a text in the joint space costs about as much as this many characters

Run = Callable[[Job, Sequence[Window], str], None]


def update(writer: Writer, request: Request, models: Models, engine: Engine, progress: bool) -> Changes:
    """Commit the `request`. The caller then lets go of the last commit, and calls `writer.sweep`."""
    old = None
    if (writer.folder / MANIFEST).exists() and read_manifest(writer.folder).documents:
        old = read_snapshot(writer.folder)  # not the caller's: another process may have committed since
        models.continue_from(old.manifest.config, old.manifest.models)
    pool, origins = Pool(writer, old, models), old.manifest.origins if old else {}
    plan = make_plan(request, origins, pool, writer, window_size(models.device), progress)
    if not (old or len(plan.changed)):
        raise InputError("there are no documents to index")
    if not (writer.folder / MANIFEST).exists():
        writer.write_manifest(Manifest(config=models.config))

    run = partial(_run, engine, models, pool, writer, progress)
    run(extract, plan.windows, f"indexing {plan.extracted:,} documents")
    writer.drop_scratch()
    listing = pa.concat_tables([plan.kept, pool.locate(plan.changed)])
    joint = models.config.joint is not None and (
        models.config.photo_search == "always" or bool(pc.max(listing["images"]).as_py())
    )
    if joint:
        listing = _with_joint_text(listing, pool, models, run)

    manifest = Manifest(config=models.config, models=models.identities, joint=joint, origins=plan.origins)
    _commit(writer, old, plan, pool, listing, manifest)
    if not plan.changes.removed:  # else the journal goes too, as it may hold what is to be forgotten
        for entry in pool.unfinished(plan.changed["id"]):
            writer.keep(entry)
    return plan.changes


def _run(
    engine: Engine,
    models: Models,
    pool: Pool,
    writer: Writer,
    progress: bool,
    job: Job,
    windows: Sequence[Window],
    name: str,
) -> None:
    """Do a job on each window. Its rows go to the journal, and so to the pool."""
    layout, total = "{l_bar}{bar}| {elapsed}, {remaining} left", sum(window.cost for window in windows)
    with tqdm(desc=name, total=total, bar_format=layout, disable=not (progress and windows)) as bar:
        for number, entry in engine(job, windows, models, writer.record):
            try:
                pool.add(entry)
            except ModelError:
                writer.discard(entry)
                raise
            bar.update(windows[number].cost)


def _with_joint_text(listing: pa.Table, pool: Pool, models: Models, run: Run) -> pa.Table:
    """The listing of the same documents, each with its text in the joint space."""
    if not len(others := without_joint(listing)):
        return listing
    lacking = pool.select(without_joint(pool.locate(others)))
    if models.config.photo_text == "all":
        costs = 4 * lacking.listing["bytes"].to_numpy() + 100
    else:
        costs = _JOINT_TEXT * (1 + 2 * lacking.listing["images"].to_numpy())
    spans = split_by_cost(costs.tolist(), window_size(models.device))
    windows = [Window(lacking[span].read, int(costs[span].sum())) for span in spans]
    models.known_names = pool.known_names(lacking) if windows else {}
    try:
        run(embed_joint, windows, "embedding text for photo search")
    finally:
        models.known_names = {}
    return pa.concat_tables([listing.filter(listing["joint"]), pool.locate(others)])


def _commit(
    writer: Writer, old: Snapshot | None, plan: Plan, pool: Pool, listing: pa.Table, manifest: Manifest
) -> None:
    """Write as little as will do: nothing, the manifest, the recent documents, or all."""
    if old and old.manifest.format == FORMAT and old.manifest.joint == manifest.joint:
        only_adds = not (plan.changes.replaced or plan.changes.removed)
        beside = manifest.model_copy(update=old.manifest.model_dump(include={"documents", "graph", "recent"}))
        if only_adds and not plan.changes.added:
            if beside != old.manifest:
                writer.write_manifest(beside)
            return
        if only_adds and len(listing) - len(old.rows) <= RECENT <= len(old.rows):
            writer.commit_recent(pool.select(listing.slice(len(old.rows))), beside)
            return
    if old:
        old.verify()
    writer.commit(pool.select(listing), manifest)
