"""The extraction jobs on Ray Data, with one replica of the models for each GPU or group of CPU cores.

Only the machine that runs the command needs the documents and the index: it streams each window's image files
to a replica, and journals the rows that come back. A window whose worker dies is run again.
"""

import logging
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pyarrow as pa
import ray
import ray.data
from ray.cloudpickle import dumps, loads

from ...errors import InputError, MG2RAGError, ModelError
from ..models import Models
from ..pictures import with_images
from ..runtime import resolve_device
from . import Job

_RETRIES = 3  # a window that kills this many more workers is given up


def connect(**options: Any) -> None:
    """Use this process's cluster, or the one at `RAY_ADDRESS`, or else start one that only uses loopback."""
    if ray.is_initialized():
        return
    options = {"logging_level": logging.ERROR, "log_to_driver": False, **options}
    if address := os.environ.get("RAY_ADDRESS"):
        try:
            ray.init(address, **options)
        except (ConnectionError, ValueError) as error:
            raise InputError(f"cannot reach a Ray cluster at RAY_ADDRESS={address}: {error}") from error
        return
    from ray._private import node, ray_constants

    # Ray learns its address from a socket aimed at a public DNS server, unless it is told to stay on one
    # machine. Its API server asks cloud metadata hosts where it runs, even with the dashboard and usage
    # reports off, and no setting stops that. Ray Data does not need that server, so it is not started.
    private = {ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0", "RAY_USAGE_STATS_ENABLED": "0"}
    with (
        patch.dict(os.environ, private),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        patch.object(node.Node, "start_api_server"),
    ):
        ray.init("local", include_dashboard=False, _node_ip_address="127.0.0.1", **options)


def run_on_ray(
    job: Job, windows: Sequence[Any], models: Models, device: str
) -> Iterator[tuple[int, pa.Table]]:
    if not windows:
        return
    try:
        recipe = dumps((job, models.recipe))
    except Exception as error:  # pickling fails in many ways
        raise InputError(f"your model objects cannot be sent to Ray's workers: {error}") from error
    connect()

    def read_files(
        row: dict[str, Any],
    ) -> dict[str, Any]:  # nested, so that its workers need not import torch
        paths = loads(row["files"])
        return {**row, "files": dumps({path: Path(path).read_bytes() for path in paths})}

    replicas, resources = _replicas(str(device))
    replicas = min(replicas, len(windows))
    with _quiet():
        items = [_pack(number, window) for number, window in enumerate(windows)]
        dataset = ray.data.from_items(items, override_num_blocks=len(items))
        dataset.context.enable_progress_bars = False
        dataset.context.issue_detectors_config.detectors = []  # some call the API server
        dataset = dataset.map(
            read_files,
            compute=ray.data.TaskPoolStrategy(size=min(2, len(items))),
            num_cpus=0,
            label_selector={"ray.io/node-id": ray.get_runtime_context().get_node_id()},
        ).map(
            _Replica,
            fn_constructor_args=(recipe, "cuda" if "num_gpus" in resources else "cpu"),
            compute=ray.data.ActorPoolStrategy(min_size=1, initial_size=replicas, max_size=replicas),
            max_task_retries=_RETRIES,
            **resources,
        )
        try:
            for row in dataset.iter_rows():
                if isinstance(result := loads(row["result"]), MG2RAGError):
                    raise result
                table, identities = result
                models.continue_from(models.config, identities)
                yield row["number"], table
        except ray.exceptions.RayError as error:
            raise ModelError(f"a Ray worker failed: {str(error).strip().splitlines()[-1]}") from error


def _replicas(device: str) -> tuple[int, dict[str, int]]:
    """How many replicas the cluster holds, and what each one takes."""
    total = ray.cluster_resources()
    if device != "cpu" and total.get("GPU"):
        return int(total["GPU"]), {"num_gpus": 1}
    if device.startswith("cuda"):
        raise InputError(f"device {device!r} is not available: the Ray cluster has no GPU; use auto or cpu")
    cores = min(4, max(1, int(max(node["Resources"].get("CPU", 0) for node in ray.nodes())) // 2))
    return max(1, int(total.get("CPU", 0)) // cores), {"num_cpus": cores}


def _pack(number: int, window: Any) -> dict[str, Any]:
    """A window of documents or rows, with the absolute paths of the files that it needs."""
    paths: set[str] = set()

    def note(path: Any) -> str:
        paths.add(absolute := str(Path(path).absolute()))
        return absolute

    if not isinstance(window, pa.Table):
        window = [with_images(document, (str, os.PathLike), note) for document in window]
    else:  # a slice would take the whole table with it
        window = window.take(list(range(len(window))))
    return {"number": number, "window": dumps(window), "files": dumps(paths)}


class _Replica:
    def __init__(self, recipe: bytes, device: str) -> None:
        self.job, make_models = loads(recipe)
        self.models = make_models(resolve_device(device))

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        window, files = loads(row["window"]), loads(row["files"])
        if files:
            window = [with_images(document, str, files.__getitem__) for document in window]
        try:
            result = dumps((self.job(window, self.models), self.models.identities))
        except MG2RAGError as error:
            result = dumps(error)
        return {"number": row["number"], "result": result}


@contextmanager
def _quiet() -> Iterator[None]:
    """No log lines, and none of the usage figures for which Ray Data polls a Prometheus port."""
    logger = logging.getLogger("ray.data")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with patch.dict(os.environ, RAY_DATA_USAGE_DISABLED="1"), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "`ray_remote_args`")  # the only way to bound retries
            yield
    finally:
        logger.setLevel(level)
