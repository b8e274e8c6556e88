"""Several benchmarks as one Lightning data module."""

import os
from collections.abc import Sequence
from typing import Any

import torch
from lightning import LightningDataModule
from torch.nn.functional import pad
from torch.utils.data import DistributedSampler
from torch_geometric.data import HeteroData
from torch_geometric.loader import DataLoader

from ..errors import InputError
from ..extraction.models import check_same
from ..extraction.runtime import resolve_device
from ..retrieval.dualg.checkpoint import Checkpoint
from ..retrieval.dualg.query_graphs import CANDIDATES
from .config import TrainConfig
from .examples import Corpus
from .reader import frozen_likelihoods


class QuestionData(LightningDataModule):
    """Opens or builds the indexes, and makes every question's graphs. `models` are as for `Index.open`.

    Each example's "query" store gains `corpus` [1], `read` [1, K], and a frozen generator's `log_likelihood`.
    Runs that differ only in seed, network, optimiser or loss weights can share one: assign its `config`.
    """

    def __init__(self, config: TrainConfig, **models: Any) -> None:
        super().__init__()
        self.config = config
        local = config.model_copy(update={"device": str(_own_device(config))})
        self.corpora = [Corpus.load(source, local, **models) for source in config.datasets]
        self.encoders: dict[str, Any] = {}
        for corpus in self.corpora:
            for role, found in corpus.encoders.items():
                wanted = self.encoders.setdefault(role, found)
                check_same(role, wanted, found, f"{corpus.name}'s index cannot join a run that")
        chunks = [corpus.graph["chunk"] for corpus in self.corpora]
        self.query_dim = (
            chunks[0].x.size(1),
            max(own.joint.size(1) if "joint" in own else 0 for own in chunks),
        )

        self.training: list[HeteroData] = []
        self.validation: list[HeteroData] = []
        for number, corpus in enumerate(self.corpora):
            for example, held in zip(corpus.examples(config, self.query_dim), corpus.held_out, strict=True):
                example["query"].corpus = torch.tensor([number])
                (self.validation if held else self.training).append(example)
        self._read([example["query"] for example in self.training + self.validation])

    def checkpoint(self) -> Checkpoint:
        config = self.config
        return Checkpoint(
            encoders=self.encoders,  # type: ignore[arg-type]
            query_dim=self.query_dim,
            network=config.network,
            retriever=config.retriever,
        )

    def labelled(self, examples: Sequence[HeteroData], use: str) -> list[HeteroData]:
        """Those that one of the losses in use can learn from."""
        config = self.config
        found = [
            example
            for example in examples
            if (config.contrastive and (example["query"].gold >= 0).any())
            or (config.qa and example["query"].pairs)
        ]
        if not found:
            raise InputError(
                f"none of the {len(examples)} {use} questions has a label for the losses in use: "
                "`contrastive` needs a gold document among the candidates, and `qa` an answer"
            )
        return found

    def train_dataloader(self) -> DataLoader:
        assert self.trainer is not None
        examples = self.labelled(self.training, "training")
        sampler: DistributedSampler = DistributedSampler(
            examples,  # type: ignore[arg-type]
            self.trainer.world_size,
            self.trainer.global_rank,
            seed=self.config.seed * 1000,
        )
        sampler.set_epoch(self.trainer.current_epoch)
        # With a generator of its own, the loader leaves dropout's random numbers alone.
        return DataLoader(examples, self.config.batch_size, sampler=sampler, generator=torch.Generator())

    def val_dataloader(self) -> DataLoader:
        """Every process validates on all of it, so that they agree on when to stop."""
        return DataLoader(self.validation, self.config.batch_size)

    def _read(self, stores: Sequence[Any]) -> None:
        config, pairs = self.config, [pair for store in stores for pair in store.pairs]
        values = torch.zeros(len(pairs))
        if pairs and not config.train_generator:
            values = frozen_likelihoods(config.generator, pairs, config.cache, _own_device(config))
        for store, own in zip(stores, values.split([len(store.pairs) for store in stores]), strict=True):
            store.read = torch.arange(CANDIDATES)[None] < len(own)
            store.log_likelihood = pad(own, (0, CANDIDATES - len(own)))[None]


def _own_device(config: TrainConfig) -> torch.device:
    """Under DDP, each process takes the GPU that it will train on. Its launcher tells it its rank."""
    device = resolve_device(config.device)
    if device.type != "cuda" or config.devices == 1:
        return device
    rank = int(os.environ.get("LOCAL_RANK") or os.environ.get("SLURM_LOCALID") or 0)
    return resolve_device(f"cuda:{(device.index or 0) + rank}")
