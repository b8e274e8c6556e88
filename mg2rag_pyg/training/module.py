"""The retriever, and optionally its generator, as a Lightning module."""

import json
import math
import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import torch
from lightning import LightningModule
from torch import Tensor
from torch_geometric.data import Data

from ..errors import InputError
from ..nn.dual_graphs import DualGraphs
from ..nn.dualg import DualGNN
from ..retrieval.dualg.checkpoint import Checkpoint, save_checkpoint
from ..retrieval.padded import repeats
from .config import ConfigSource, load_training
from .data import first_network
from .losses import Loss, anchor, contrastive, qa
from .reader import Reader

KS = (1, 5)
_WARM_UP = 0.05  # of the steps, but at most one epoch
_ROUTING = 0.3  # the weight of the losses on the macro network's own scores, from which it routes


class DualGModule(LightningModule):
    """The loss is a weighted sum of `losses`, each a mean over its own questions.

    Args:
        network: By default that of `config`. `load_from_checkpoint` passes its settings.
        config: As for `train`. Its losses' weights, generator and optimiser apply.
        losses: Name -> function, in place of the built-in ones. Each has weight 1.

    Attributes:
        best: The `weights` and the `figures` of the epoch with the least validation loss.
    """

    def __init__(
        self,
        network: DualGNN | Mapping[str, Any] | None = None,
        config: ConfigSource | None = None,
        losses: Mapping[str, Loss] | None = None,
    ) -> None:
        super().__init__()
        self.config = config = load_training(config or {})
        if isinstance(network, Mapping):
            network = Checkpoint.parse(network).build()
        self.network = network or first_network(config, {})
        Checkpoint.of(self.network)  # refuses now what could not be saved
        built_in: dict[str, tuple[float, Loss]] = {
            "contrastive": (config.contrastive, contrastive),
            "qa": (config.qa, partial(qa, beside_gold=config.contrastive > 0)),
            "anchor": (config.anchor, anchor),
        }
        weighted = built_in if losses is None else {name: (1.0, loss) for name, loss in losses.items()}
        self._losses = {name: own for name, own in weighted.items() if own[0]}
        if not self._losses:
            raise InputError("`losses` is empty")
        self.learned_losses = torch.nn.ModuleList(
            own for _, own in weighted.values() if isinstance(own, torch.nn.Module)
        )
        self.reader = Reader(config.reader).train() if config.reader and config.train_generator else None
        self.best: dict[str, Any] = {}
        self._judged: list[tuple[list[str], dict[str, Tensor]]] = []

    def forward(self, data: DualGraphs) -> Tensor:
        """[B, K] the candidates' scores."""
        return data.query.prior + self.network(data).correction

    def losses(self, data: DualGraphs, score: Tensor) -> dict[str, Tensor]:
        """The losses in use, each [the questions that have its label]."""
        return {name: loss(data, score).reshape(-1) for name, (_, loss) in self._losses.items()}

    def total(self, losses: Mapping[str, Tensor]) -> Tensor:
        return torch.stack([self._losses[name][0] * _mean(own) for name, own in losses.items()]).sum()

    def on_train_batch_start(self, batch: DualGraphs, batch_idx: int) -> None:
        """The network keeps how its graphs were made, so that a search makes them the same."""
        if "trained_on" in batch.query:
            self.network.trained_on = json.loads(batch.query.trained_on[0])

    def on_train_epoch_start(self) -> None:
        torch.manual_seed(hash((self.config.seed, self.current_epoch, self.global_rank)))  # to resume exactly

    def training_step(self, data: DualGraphs) -> Tensor:
        self.read(data.query)
        output, prior = self.network(data), data.query.prior
        losses = self.losses(data, prior + output.correction)
        for name, own in losses.items():
            # Logged in every step, as DDP requires, but with no weight where no question has the label.
            weight: Any = len(own) or 1e-9
            self.log(
                f"train/{name}", _mean(own), on_step=False, on_epoch=True, batch_size=weight, sync_dist=True
            )
        return self.total(losses) + _ROUTING * self.total(self.losses(data, prior + output.routing))

    def validation_step(self, data: DualGraphs) -> None:
        self.read(data.query)
        query, score = data.query, self(data)
        judged, row = query.golds > 0, self.losses(data, score)
        for k in KS:
            row[f"recall@{k}"] = recall(query, score, k)[judged]
            row[f"training_free_recall@{k}"] = recall(query, query.prior, k)[judged]
        corpora = [name for name, own in zip(query.corpus, judged.tolist(), strict=True) if own]
        self._judged.append((corpora, row))

    test_step = validation_step

    def predict_step(self, data: DualGraphs) -> dict[str, Tensor]:
        """The candidates' `chunk` [B, K], or -1, and their `score`."""
        return {"chunk": data.query.chunk, "score": self(data).masked_fill(data.query.chunk < 0, -torch.inf)}

    def on_validation_epoch_end(self) -> None:
        figures = self._log_figures("val")
        if self.trainer.sanity_checking or self.trainer.state.fn != "fit":
            return
        if figures["loss"] < self.best.get("figures", {}).get("loss", math.inf):
            weights = {name: value.detach().cpu().clone() for name, value in self.state_dict().items()}
            self.best = {"epochs": self.current_epoch + 1, "figures": figures, "weights": weights}

    def on_train_epoch_end(self) -> None:
        if self.best.get("epochs") == self.current_epoch + 1:
            logged = self.trainer.callback_metrics
            self.best["train"] = {name: float(logged[f"train/{name}"]) for name in self._losses}

    def on_test_epoch_end(self) -> None:
        self._log_figures("test")

    def read(self, query: Data) -> None:
        """A generator that is being trained scores the answers anew."""
        if self.reader is not None and query.read.any():
            fresh = self.reader([pair for pairs in query.pairs for pair in pairs])
            query.log_likelihood = query.log_likelihood.masked_scatter(query.read, fresh)

    def _log_figures(self, prefix: str) -> dict[str, float]:
        """The losses and recalls of the batches since the last call, and each corpus's recalls."""
        batches, self._judged = self._judged, []
        corpora = [name for own, _ in batches for name in own]
        values = {name: torch.cat([row[name] for _, row in batches]) for name in batches[0][1]}
        figures = {name: own.mean().item() for name, own in values.items() if len(own)}
        figures["loss"] = self.total({name: values.pop(name) for name in self._losses}).item()
        for corpus in dict.fromkeys(corpora):
            rows = [row for row, name in enumerate(corpora) if name == corpus]
            figures |= {f"{corpus}/{name}": own[rows].mean().item() for name, own in values.items()}
        self.log_dict({f"{prefix}/{name}": value for name, value in figures.items()}, sync_dist=True)
        return figures

    def configure_optimizers(self) -> Any:
        config, steps = self.config, max(1, self.trainer.estimated_stepping_batches)
        groups: list[dict[str, Any]] = [
            {"params": [*self.network.parameters(), *self.learned_losses.parameters()]}
        ]
        if self.reader is not None:
            groups.append({"params": self.reader.parameters(), "lr": config.generator_lr})
        optimizer = torch.optim.AdamW(groups, config.lr, weight_decay=config.weight_decay)
        if math.isinf(steps):  # only a time limit or a callback ends the run
            return optimizer
        warm_up = steps * min(_WARM_UP, 1 / max(self.trainer.max_epochs or 1, 1))
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min((step + 1) / (1 + warm_up), 1 - step / steps)
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the network as a checkpoint folder, which `--retriever` and `init` take."""
        if self.global_rank == 0:
            save_checkpoint(Path(folder).expanduser(), Checkpoint.of(self.network), self.network.state_dict())

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """The arguments are stored as plain values, so that the file loads with `weights_only`."""
        arguments = {
            "network": Checkpoint.of(self.network).model_dump(mode="json"),
            "config": self.config.recipe(),
        }
        checkpoint |= {
            "best": self.best,
            "trained_on": self.network.trained_on,
            "hyper_parameters": arguments,
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.best, self.network.trained_on = checkpoint["best"], checkpoint["trained_on"]


def _mean(values: Tensor) -> Tensor:
    return values.sum() / max(len(values), 1)


def recall(query: Data, score: Tensor, k: int) -> Tensor:
    """[B] the share of each question's gold results among the best k results of its candidates."""
    order = score.masked_fill(query.chunk < 0, -torch.inf).argsort(dim=1, descending=True, stable=True)
    gold, first = query.gold.gather(1, order), ~repeats(query.unit.gather(1, order))
    gold = gold.where(first.cumsum(1) <= k, -1)
    return ((gold >= 0) & ~repeats(gold)).sum(1) / query.golds
