"""Starting a Weights & Biases run, for evaluation and training alike."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from ..errors import InputError, require

# Left on, these record the command line, the git remote, the source and the terminal: any may hold a key.
_PRIVATE = {
    "console": "off",
    "disable_code": True,
    "disable_git": True,
    "save_code": False,
    "x_disable_machine_info": True,
    "x_disable_meta": True,
    "x_disable_stats": True,
}


@contextmanager
def start_run(
    project: str,
    *,
    job_type: str,
    name: str | None = None,
    group: str | None = None,
    tags: Sequence[str] = (),
    config: Mapping[str, Any] | None = None,
) -> Iterator[Any]:
    """A `wandb.Run` in `project` or `entity/project`, finished on exit, and marked failed by an exception.

    If the caller has a run active, that is the run: it gains the `tags` and `config`, and stays open.

    It never prompts: with no key it logs offline. WANDB_MODE, WANDB_DIR and a sweep agent's variables apply.
    """
    wandb = require("wandb", "wandb")
    tags = [tags] if isinstance(tags, str) else list(tags)
    if (active := wandb.run) is not None:
        if tags:
            active.tags = tuple(dict.fromkeys([*(active.tags or ()), *tags]))
        active.config.update(dict(config or {}), allow_val_change=True)
        yield active
        return
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    entity, _, project = project.rpartition("/")
    try:
        mode = wandb.setup().settings.mode
        if mode not in ("offline", "dryrun", "disabled") and not wandb.login(prompt=False, verify=False):
            print("W&B has no key, so this run is logged offline; `wandb sync` uploads it.", file=sys.stderr)
            mode = "offline"
        run = wandb.init(
            project=project,
            entity=entity or None,
            name=name,
            group=group,
            tags=tags or None,
            job_type=job_type,
            config=dict(config or {}),
            mode=mode,
            settings=wandb.Settings(**_PRIVATE),
        )
    except (wandb.errors.Error, ValueError) as error:
        raise InputError(f"cannot start a W&B run: {' '.join(str(error).split())}") from error
    with run:
        yield run
