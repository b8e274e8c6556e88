"""One training run, from its settings to a checkpoint."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from itertools import compress
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger, Logger, WandbLogger
from lightning.pytorch.utilities import rank_zero_only
from pydantic import Field

from ..errors import InputError, ModelError, StorageError, require
from ..evaluation.tracking import start_run
from ..extraction.runtime import resolve_device
from ..nn.dualg import DualGNN
from ..retrieval.dualg.checkpoint import CONFIG, WEIGHTS, Checkpoint, save_checkpoint
from ..retrieval.dualg.query_graphs import GraphSettings
from ..storage.manifest import MANIFEST
from .config import ConfigSource, TrainConfig, load_training
from .data import QuestionData
from .losses import Loss
from .module import DualGModule

_RESUME = "resume"
_IN_EXAMPLES = tuple(GraphSettings.model_fields)  # settings that prepared examples already embody
_EXAMPLES = 4  # validation questions of each dataset whose chains go to W&B


class Trained(Checkpoint):
    """A checkpoint's settings, which also stand for its `folder` wherever a retriever is named."""

    folder: Path = Field(exclude=True)

    def __fspath__(self) -> str:
        return os.fspath(self.folder)


def train(
    config: ConfigSource,
    data: QuestionData | None = None,
    *,
    network: DualGNN | None = None,
    losses: Mapping[str, Loss] | None = None,
    callbacks: Sequence[Callback] = (),
    **models: Any,
) -> Trained:
    """Train, or go on with the run that was cut short in `config.out`, and leave the best epoch there.

    Args:
        config: A preset's name, a YAML file or a mapping of settings.
        data: Examples that are already prepared.
        network: In place of the one that `config` asks for. It starts from the weights of any `init`, and is
            left with the best epoch's.
        losses: As for `DualGModule`.
        callbacks: For the `Trainer`, beside those that stop early and resume.
        models: Your own model objects, if the indexes were built with such.
    """
    config = load_training(config)
    out, resume = config.out, config.out / f"{_RESUME}.ckpt"
    if (out / CONFIG).exists():
        raise InputError(f"{out} already holds a {CONFIG}: name another `out`, or delete it")
    if out.is_file():
        raise InputError(f"{out} is a file, and `out` must be a folder")
    if (out / MANIFEST).exists():
        raise InputError(f"{out} is an index, and a checkpoint needs a folder of its own: name another `out`")
    hardware, resumed = _hardware(config), _resumable(resume, config)
    if config.wandb:
        require("wandb", "wandb")
    data = data or QuestionData(config, network=network, **models)
    if other := [name for name in _IN_EXAMPLES if getattr(config, name) != getattr(data.config, name)]:
        raise InputError(f"`data` was prepared with another `{other[0]}`: make a new `QuestionData`")
    data.config = config
    counts = {use: len(data.labelled(getattr(data, use), use)) for use in ("training", "validation")}
    torch.manual_seed(config.seed)
    module = DualGModule(data.network(network), config, losses)
    module.network.trained_on = data.trained_on  # also with no epoch
    with ExitStack() as stack:
        loggers: list[Logger] = [CSVLogger(out, "logs")]
        run = None
        if config.wandb and is_main_process():
            settings = {"training": _without_paths(config.recipe()), "encoders": data.encoders}
            options: dict[str, Any] = {"name": out.name} | dict[Any, Any](config.wandb_options)
            run = stack.enter_context(start_run(config.wandb, job_type="train", config=settings, **options))
            loggers.append(WandbLogger(experiment=run))
        trainer = Trainer(
            **hardware,
            max_epochs=config.epochs,
            gradient_clip_val=1,
            logger=loggers,
            callbacks=[
                EarlyStopping("val/loss", patience=config.patience),
                ModelCheckpoint(out, _RESUME, enable_version_counter=False, save_on_train_epoch_end=True),
                *callbacks,
            ],
            log_every_n_steps=1,
            num_sanity_val_steps=0,
            use_distributed_sampler=False,
            enable_model_summary=False,
            enable_progress_bar=os.isatty(2),
        )
        trainer.fit(module, datamodule=data, ckpt_path=resumed, weights_only=True)
        if config.epochs and not module.best:
            raise ModelError("training diverged: the validation loss is not finite; lower `lr`")
        if module.best:
            module.load_state_dict(module.best.pop("weights"))
        recipe = {name: own for name, own in config.recipe().items() if name not in Checkpoint.model_fields}
        record = {"recipe": _without_paths(recipe), "questions": counts, "best": module.best}
        checkpoint = Checkpoint.of(module.network).model_copy(update={"training": record})
        if trainer.is_global_zero:
            if module.reader is not None:
                module.reader.model.save_pretrained(out / "generator")
                module.reader.tokenizer.save_pretrained(out / "generator")
            save_checkpoint(out, checkpoint, module.network.state_dict())
            resume.unlink(missing_ok=True)
        if run is not None:
            _log_result(run, data, module, out)
    return Trained(**dict(checkpoint), folder=out.absolute())


def is_main_process() -> bool:
    return bool(rank_zero_only(lambda: True)())


def _without_paths(value: Any) -> Any:
    """Settings for others to read. A dataset or a generator that is named by its full path keeps its name."""
    if isinstance(value, dict):
        return {name: _without_paths(own) for name, own in value.items()}
    if isinstance(value, list):
        return [_without_paths(own) for own in value]
    return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value


def _hardware(config: TrainConfig) -> dict[str, Any]:
    device = resolve_device(config.device)
    devices: Any = config.devices
    if device.type == "cuda":
        devices = [(device.index or 0) + number for number in range(config.devices)]
        resolve_device(f"cuda:{devices[-1]}")
    strategy = "ddp_find_unused_parameters_true" if config.devices > 1 else "auto"
    return {
        "accelerator": device.type,
        "devices": devices,
        "strategy": strategy,
        "precision": config.precision,
    }


def _resumable(resume: Path, config: TrainConfig) -> Path | None:
    """The file, if a run with these settings left it."""
    if not resume.exists():
        return None
    try:
        recipe = torch.load(resume, "cpu", weights_only=True, mmap=True)["hyper_parameters"]["config"]
    except (RuntimeError, UnpicklingError, EOFError, KeyError) as error:
        raise StorageError(f"{resume} is damaged, or of another version: delete it to start again") from error
    if changed := [name for name, value in config.recipe().items() if recipe.get(name) != value]:
        raise InputError(
            f"{config.out} holds an unfinished run with another {', '.join(changed)}: "
            "repeat its settings to resume it, or name another `out`"
        )
    return resume


def _log_result(run: Any, data: QuestionData, module: DualGModule, out: Path) -> None:
    """Example chains, the checkpoint as an artifact, and the kept epoch's figures as the summary."""
    wandb = require("wandb", "wandb")
    table = wandb.Table(columns=["dataset", "question", "rank", "gold", "chain"])
    for corpus in data.corpora:
        questions = list(compress(corpus.questions, corpus.held_out(data.config.validation)))[:_EXAMPLES]
        if not questions:
            continue
        batch = corpus.encode([question.query for question in questions], data.config.cache)
        for question, hits in zip(questions, corpus.index.search(batch, 3, retriever=module), strict=True):
            for rank, hit in enumerate(hits, 1):
                chain = " → ".join(f"[{step.kind}] {step.label}" for step in hit.chain)
                table.add_data(
                    corpus.name, question.query.text, rank, hit.document_id in question.gold, chain
                )
    run.log({"chains": table})
    artifact = wandb.Artifact(f"dualg-{run.id}", type="model")
    for name in (CONFIG, WEIGHTS):
        artifact.add_file(str(out / name))
    run.log_artifact(artifact)
    if best := module.best:
        summary = {f"val/{name}": value for name, value in best["figures"].items()}
        summary |= {f"train/{name}": value for name, value in best["train"].items()}
        run.summary.update(summary | {"epoch": best["epochs"] - 1})
