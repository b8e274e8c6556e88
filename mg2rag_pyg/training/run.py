"""One training run, from its settings to a checkpoint."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from lightning import Trainer
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger, Logger, WandbLogger
from lightning.pytorch.utilities import rank_zero_only

from ..errors import InputError, ModelError, StorageError, require
from ..evaluation.tracking import start_run
from ..extraction.runtime import resolve_device
from ..retrieval.dualg.checkpoint import CONFIG, WEIGHTS, Checkpoint, save_checkpoint
from .config import TrainConfig, load_training
from .data import QuestionData
from .module import DualGModule

_RESUME = "resume"
_EXAMPLES = 4  # validation questions of each dataset whose chains go to W&B


def train(
    config: TrainConfig | str | os.PathLike[str] | Mapping[str, Any],
    data: QuestionData | None = None,
    **models: Any,
) -> Checkpoint:
    """Train, or go on with the run that was cut short in `config.out`, and leave the best epoch there.

    Args:
        data: Examples that are already prepared.
        models: Your own model objects, if the indexes were built with such.
    """
    config = config if isinstance(config, TrainConfig) else load_training(config)
    out, resume = config.out, config.out / f"{_RESUME}.ckpt"
    if (out / CONFIG).exists():
        raise InputError(f"{out} already holds a {CONFIG}: name another `out`, or delete it")
    hardware = _hardware(config)
    if config.wandb:
        require("wandb", "wandb")
    data = data or QuestionData(config, **models)
    data.config = config
    counts = {use: len(data.labelled(getattr(data, use), use)) for use in ("training", "validation")}
    torch.manual_seed(config.seed)
    checkpoint = data.checkpoint()
    module = DualGModule(checkpoint.build(), config, [corpus.name for corpus in data.corpora])
    with ExitStack() as stack:
        loggers: list[Logger] = [CSVLogger(out, "logs")]
        run = None
        if config.wandb and is_main_process():
            settings = {"training": config.recipe(), "encoders": data.encoders}
            run = stack.enter_context(
                start_run(config.wandb, job_type="train", name=out.name, config=settings)
            )
            loggers.append(WandbLogger(experiment=run))
        trainer = Trainer(
            **hardware,
            max_epochs=config.epochs,
            gradient_clip_val=1,
            logger=loggers,
            callbacks=[
                EarlyStopping("val/loss", patience=config.patience),
                ModelCheckpoint(out, _RESUME, enable_version_counter=False, save_on_train_epoch_end=True),
            ],
            log_every_n_steps=1,
            num_sanity_val_steps=0,
            use_distributed_sampler=False,
            enable_model_summary=False,
            enable_progress_bar=os.isatty(2),
        )
        trainer.fit(module, datamodule=data, ckpt_path=_readable(resume), weights_only=True)
        if config.epochs and not module.best:
            raise ModelError("training diverged: the validation loss is not finite; lower `lr`")
        if module.best:
            module.load_state_dict(module.best.pop("weights"))
        record = {"recipe": config.recipe(), "questions": counts, "best": module.best}
        del record["recipe"]["network"], record["recipe"]["retriever"]  # the checkpoint has its own
        checkpoint = checkpoint.model_copy(update={"training": record})
        if trainer.is_global_zero:
            if module.reader is not None:
                module.reader.model.save_pretrained(out / "generator")
                module.reader.tokenizer.save_pretrained(out / "generator")
            save_checkpoint(out, checkpoint, module.network.state_dict())
            resume.unlink(missing_ok=True)
        if run is not None:
            _log_result(run, data, out)
    return checkpoint


def is_main_process() -> bool:
    return bool(rank_zero_only(lambda: True)())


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


def _readable(resume: Path) -> Path | None:
    if not resume.exists():
        return None
    try:
        torch.load(resume, "cpu", weights_only=True, mmap=True)
    except (RuntimeError, UnpicklingError, EOFError) as error:
        raise StorageError(f"{resume} is damaged: delete it to start again") from error
    return resume


def _log_result(run: Any, data: QuestionData, out: Path) -> None:
    """Example chains, and the checkpoint as an artifact."""
    wandb = require("wandb", "wandb")
    table = wandb.Table(columns=["dataset", "question", "rank", "gold", "chain"])
    for corpus in data.corpora:
        questions = [q for q, held in zip(corpus.questions, corpus.held_out, strict=True) if held][:_EXAMPLES]
        if not questions:
            continue
        batch = corpus.encode([question.query for question in questions], data.config.cache)
        for question, hits in zip(questions, corpus.index.search(batch, 3, retriever=out), strict=True):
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
