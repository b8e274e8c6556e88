"""The retriever, and optionally its generator, as a Lightning module."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from lightning import LightningModule
from torch import Tensor
from torch_geometric.data import HeteroData

from ..errors import InputError
from ..nn.dualg import DualGNN
from ..nn.losses import contrastive_loss, qa_loss
from ..retrieval.padded import repeats
from .config import TrainConfig
from .reader import Reader

KS = (1, 5)
_WARM_UP = 0.05  # of the steps


class DualGModule(LightningModule):
    """loss = `contrastive` × contrastive loss + `qa` × QA loss, each a mean over its own questions.

    `best` holds the weights and the validation figures of the epoch with the least validation loss.
    """

    def __init__(self, network: DualGNN, config: TrainConfig, corpora: Sequence[str] = ()) -> None:
        super().__init__()
        self.network, self.config, self.corpora = network, config, corpora
        self.reader = Reader(config.generator).train() if config.train_generator else None
        self.best: dict[str, Any] = {}
        self._validated: list[dict[str, Tensor]] = []

    def forward(self, data: HeteroData) -> Tensor:
        """[B, K] the candidates' scores."""
        return data["query"].prior + self.network(data).correction

    def losses(self, data: HeteroData, score: Tensor) -> dict[str, Tensor]:
        """The losses in use, each [the questions that have its label]."""
        query, losses = data["query"], {}
        if self.config.contrastive:
            found = (query.gold >= 0).any(1)
            losses["contrastive"] = contrastive_loss(score, query.gold, query.chunk >= 0)[found]
        if self.config.qa:
            likelihood = query.log_likelihood
            if self.reader is not None and query.read.any():
                fresh = self.reader([pair for pairs in query.pairs for pair in pairs])
                likelihood = likelihood.masked_scatter(query.read, fresh)
            losses["qa"] = qa_loss(score, likelihood, query.read)[query.read.any(1)]
        return losses

    def total(self, losses: dict[str, Tensor]) -> Tensor:
        weighted = [getattr(self.config, name) * own.sum() / max(len(own), 1) for name, own in losses.items()]
        return torch.stack(weighted).sum()

    def on_train_epoch_start(self) -> None:
        torch.manual_seed(
            hash((self.config.seed, self.current_epoch, self.global_rank))
        )  # a resumed run repeats it

    def training_step(self, data: HeteroData) -> Tensor:
        losses = self.losses(data, self(data))
        for name, own in losses.items():
            # Logged in every step, as DDP requires, but with no weight where no question has the label.
            mean, weight = own.sum() / max(len(own), 1), len(own) or 1e-9
            self.log(f"train/{name}", mean, on_step=False, on_epoch=True, batch_size=weight, sync_dist=True)  # type: ignore[arg-type]
        return self.total(losses)

    def validation_step(self, data: HeteroData) -> None:
        query, score = data["query"], self(data)
        judged = query.golds > 0
        row = self.losses(data, score) | {"corpus": query.corpus[judged]}
        for k in KS:
            row[f"recall@{k}"] = recall(query, score, k)[judged]
            row[f"training_free_recall@{k}"] = recall(query, query.prior, k)[judged]
        self._validated.append(row)

    def on_validation_epoch_end(self) -> None:
        rows, self._validated = self._validated, []
        values = {name: torch.cat([row[name] for row in rows]) for name in rows[0]}
        corpus = values.pop("corpus")
        figures = {name: own.mean().item() for name, own in values.items() if len(own)}
        figures["loss"] = self.total({n: own for n, own in values.items() if "recall" not in n}).item()
        for number in corpus.unique().tolist():
            for name in (name for name in values if "recall" in name):
                figures[f"{self.corpora[number]}/{name}"] = values[name][corpus == number].mean().item()
        self.log_dict({f"val/{name}": value for name, value in figures.items()}, sync_dist=True)
        if figures["loss"] < self.best.get("figures", {}).get("loss", math.inf):
            weights = {name: value.detach().cpu().clone() for name, value in self.state_dict().items()}
            self.best = {"epochs": self.current_epoch + 1, "figures": figures, "weights": weights}

    def configure_optimizers(self) -> Any:
        config, steps = self.config, max(1, self.trainer.estimated_stepping_batches)
        groups: list[dict[str, Any]] = [{"params": self.network.parameters()}]
        if self.reader is not None:
            groups.append({"params": self.reader.parameters(), "lr": config.generator_lr})
        optimizer = torch.optim.AdamW(groups, config.lr, weight_decay=config.weight_decay)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min((step + 1) / (1 + _WARM_UP * steps), 1 - step / steps)
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint |= {"best": self.best, "recipe": self.config.recipe()}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if changed := [
            n for n, value in self.config.recipe().items() if checkpoint["recipe"].get(n) != value
        ]:
            raise InputError(
                f"{self.config.out} holds an unfinished run with another {', '.join(changed)}: "
                "repeat its settings to resume it, or name another `out`"
            )
        self.best = checkpoint["best"]


def recall(query: Any, score: Tensor, k: int) -> Tensor:
    """[B] the share of each question's gold documents among the best k documents of its candidates."""
    order = score.masked_fill(query.chunk < 0, -torch.inf).argsort(dim=1, descending=True, stable=True)
    first = ~repeats(query.document.gather(1, order))
    return ((query.gold.gather(1, order) >= 0) & first & (first.cumsum(1) <= k)).sum(1) / query.golds
