"""The extraction jobs on Ray Data, with one replica of the models for each GPU or group of CPU cores.

Only the machine that runs the command needs the documents and the index. Workers there read each window from
the disk and send it to a replica, and write the rows that come back as a segment. The command's own process
sees only the segments' paths. A window whose worker dies is run again.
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
from ..config import ModelConfig
from ..models import Models
from ..pictures import with_images
from ..runtime import resolve_device
from .work import Job, Record, Window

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
    job: Job, windows: Sequence[Window], models: Models, record: Record, device: str
) -> Iterator[tuple[int, Path]]:
    if not windows:
        return
    try:
        recipe = dumps((job, models.recipe))
    except Exception as error:  # pickling fails in many ways
        raise InputError(f"your model objects cannot be sent to Ray's workers: {error}") from error
    connect()
    here: dict[str, Any] = {
        "compute": ray.data.TaskPoolStrategy(size=min(2, len(windows))),
        "num_cpus": 0,
        "label_selector": {"ray.io/node-id": ray.get_runtime_context().get_node_id()},
    }
    replicas, resources = _replicas(str(device))
    replicas = min(replicas, len(windows))
    with _quiet():
        items = [{"number": number, "window": dumps(window)} for number, window in enumerate(windows)]
        dataset = ray.data.from_items(items, override_num_blocks=len(items))
        dataset.context.enable_progress_bars = False
        dataset.context.issue_detectors_config.detectors = []  # some call the API server
        dataset = dataset.map(_load, fn_args=(str(Path.cwd()),), **here).map(
            _Replica,
            fn_constructor_args=(recipe, "cuda" if "num_gpus" in resources else "cpu"),
            compute=ray.data.ActorPoolStrategy(min_size=1, initial_size=replicas, max_size=replicas),
            max_task_retries=_RETRIES,
            **resources,
        )
        dataset = dataset.map(_store, fn_args=(record, models.config), **here)
        try:
            for row in dataset.iter_rows():
                if isinstance(result := loads(row["result"]), MG2RAGError):
                    raise result
                segment, identities = result
                models.continue_from(models.config, identities)
                yield row["number"], segment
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


def _load(row: dict[str, Any], directory: str) -> dict[str, Any]:
    """A window's documents or rows, with the bytes of its images. Relative paths start at `directory`."""
    window = loads(row["window"]).read()
    if not isinstance(window, pa.Table):
        window = [with_images(own, str, lambda path: Path(directory, path).read_bytes()) for own in window]
    return {"number": row["number"], "window": dumps(window)}


def _store(row: dict[str, Any], record: Record, config: ModelConfig) -> dict[str, Any]:
    """A replica's result, with the path of a segment in place of its rows. An error passes through."""
    result = loads(row["result"])
    if not isinstance(result, MG2RAGError):
        table, identities = result
        try:
            result = record(table, config, identities), identities
        except MG2RAGError as error:
            result = error
    return {"number": row["number"], "result": dumps(result)}


class _Replica:
    def __init__(self, recipe: bytes, device: str) -> None:
        self.job, make_models = loads(recipe)
        self.models = make_models(resolve_device(device))

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        try:
            result = dumps((self.job(loads(row["window"]), self.models), self.models.identities))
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
