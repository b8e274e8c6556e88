"""Benchmarks, or an index with no labels, as one Lightning data module."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from functools import partial
from typing import Any, Self

import torch
from lightning import LightningDataModule
from torch.nn.functional import pad
from torch.utils.data import DistributedSampler
from torch_geometric.loader import DataLoader

from ..errors import InputError
from ..evaluation import Dataset
from ..extraction.models import check_same
from ..extraction.runtime import resolve_device
from ..index import Index
from ..nn.dual_graphs import DualGraphs
from ..nn.dualg import DualGNN
from ..retrieval.dualg.checkpoint import FORMAT, Checkpoint, find_checkpoint, load_checkpoint
from ..retrieval.dualg.query_graphs import GraphSettings
from ..retrieval.dualg.retriever import DualG, network_of
from .config import ConfigSource, TrainConfig, load_training
from .corpus import Corpus
from .examples import make_examples
from .reader import frozen_likelihoods


class QuestionData(LightningDataModule):
    """Opens or builds the indexes, and makes every question's graphs once.

    Training questions are routed by the network of `config.init`, or else by the first ranking. Test
    questions are routed by the network that is tested, as in a search. Runs that differ only in seed,
    network, optimiser or loss weights can share one: assign its `config`.

    Args:
        config: As for `train`.
        corpora: In place of those that `config` names.
        network: Your own, if it reads other features or `config.init` holds its weights. It routes too.
        models: As for `Index.open`.

    Attributes:
        training, validation: The examples. Their `query` has the `labels`, the name of its `corpus`, and
            `trained_on` as JSON.
        trained_on: The encoders and the graphs' settings, as `DualGNN` keeps them.
    """

    def __init__(
        self,
        config: ConfigSource,
        corpora: Sequence[Corpus] = (),
        network: DualGNN | None = None,
        **models: Any,
    ) -> None:
        super().__init__()
        self.config = config = load_training(config)
        local = config.model_copy(update={"device": str(_own_device(config))})
        self.corpora = [*corpora, *(Corpus.load(s, s.split, local, **models) for s in config.datasets)]
        if config.index is not None:
            index = Index.open(config.index, device=local.device, **models)
            self.corpora.append(Corpus.unlabelled(index, config.questions))
        if not self.corpora:
            raise InputError("training needs `datasets`, or an `index` to make questions from")
        self._tests: list[Callable[[], Corpus]] = [
            partial(Corpus.load, source, source.test, local, **models) for source in config.datasets
        ]
        self.encoders: dict[str, Any] = {}
        for corpus in self.corpora:
            for role, found in corpus.encoders.items():
                wanted = self.encoders.setdefault(role, found)
                check_same(role, wanted, found, f"{corpus.name}'s index cannot join a run that")

        self.training: list[DualGraphs] = []
        self.validation: list[DualGraphs] = []
        with torch.random.fork_rng([]):
            router = self.network(deepcopy(network))
        self.trained_on = router.trained_on
        examples = iter(self._examples(self.corpora, router, config.photo_alone))
        for corpus in self.corpora:
            for held in corpus.held_out(config.validation):
                (self.validation if held else self.training).append(next(examples))

    @classmethod
    def of(
        cls, index: Index, train: Dataset | None = None, test: Dataset | None = None, **settings: Any
    ) -> Self:
        """For an open index. With no `train` set, the questions are made from the index."""
        config = load_training(settings)
        data = cls(config, [Corpus.of(index, train) if train else Corpus.unlabelled(index, config.questions)])
        data._tests += [partial(Corpus.of, index, test)] if test else []
        return data

    def network(self, own: DualGNN | None = None) -> DualGNN:
        """The network that `config` asks for, as `first_network` gives it."""
        return first_network(self.config, self.encoders, own)

    def labelled(self, examples: Sequence[DualGraphs], use: str) -> list[DualGraphs]:
        """Those that one of the losses in use can learn from."""
        config = self.config
        found = [
            example
            for example in examples
            if (config.contrastive and (example.query.gold >= 0).any())
            or (config.qa and example.query.read.any())
        ]
        if not found:
            raise InputError(
                f"none of the {len(examples)} {use} questions has a label for the losses in use: "
                "`contrastive` needs a gold document among the candidates, and `qa` an answer"
            )
        return found

    def train_dataloader(self) -> DataLoader:
        examples, trainer = self.labelled(self.training, "training"), self.trainer
        processes, rank = (trainer.world_size, trainer.global_rank) if trainer else (1, 0)
        seed = self.config.seed * 1000
        sampler = DistributedSampler[int](examples, processes, rank, seed=seed)  # type: ignore[arg-type]
        sampler.set_epoch(trainer.current_epoch if trainer else 0)
        # With a generator of its own, the loader leaves dropout's random numbers alone.
        return DataLoader(examples, self.config.batch_size, sampler=sampler, generator=torch.Generator())

    def val_dataloader(self) -> DataLoader:
        """Every process validates on all of it, so that they agree on when to stop."""
        return DataLoader(self.validation, batch_size=self.config.batch_size)

    def test_dataloader(self) -> DataLoader:
        if not self._tests:
            raise InputError(
                "there are no test questions: name `datasets`, or pass `test` to `QuestionData.of`"
            )
        network = network_of(self.trainer and self.trainer.lightning_module) or self.network()
        return DataLoader(
            self._examples([load() for load in self._tests], network, 0), batch_size=self.config.batch_size
        )

    def predict_dataloader(self) -> DataLoader:
        return self.test_dataloader()

    def _examples(self, corpora: Sequence[Corpus], router: DualGNN, photo_alone: float) -> list[DualGraphs]:
        config, examples, trained_on = self.config, [], json.dumps(router.trained_on)
        for corpus in corpora:
            retriever = DualG(corpus.graph, router).to(corpus.index.device)
            for example in make_examples(corpus, retriever, config, photo_alone):
                example.query.corpus, example.query.trained_on = corpus.name, trained_on
                examples.append(example)
        for name in ("text", "photo"):  # so that any can be batched
            width = max((example.query[name].size(1) for example in examples), default=0)
            for example in examples:
                example.query[name] = pad(example.query[name], (0, width - example.query[name].size(1)))
        pairs = [pair for example in examples for pair in example.query.pairs]
        if pairs and config.reader and not config.train_generator:
            values = frozen_likelihoods(config.reader, pairs, config.cache, _own_device(config))
            sizes = [len(example.query.pairs) for example in examples]
            for example, own in zip(examples, values.split(sizes), strict=True):
                example.query.log_likelihood[0, : len(own)] = own
        return examples


def first_network(config: TrainConfig, encoders: Mapping[str, Any], own: DualGNN | None = None) -> DualGNN:
    """What training starts from: your `own` network or that of `config`, with the weights of its `init`."""
    if config.init is None:
        settings = config.model_dump(include={*GraphSettings.model_fields, "network"})
        checkpoint = Checkpoint(**settings, encoders=encoders)  # type: ignore[arg-type]
        network = own or checkpoint.build()
        network.trained_on = checkpoint.trained_on()
        return network.train()
    checkpoint, network = load_checkpoint(find_checkpoint(os.path.expandvars(config.init)), own)
    if checkpoint.format != FORMAT:
        raise InputError(
            f"init: {config.init} is of format {checkpoint.format}, which can only be searched with"
        )
    if given := sorted(config.model_fields_set & {*GraphSettings.model_fields, "network"}):
        raise InputError(f"`{given[0]}` cannot be set with `init`, which has its own")
    for role, found in encoders.items():
        wanted = network.trained_on["encoders"].setdefault(role, found)
        check_same(role, wanted, found, f"the checkpoint {config.init}")
    return network.train()


def _own_device(config: TrainConfig) -> torch.device:
    """Under DDP, each process takes the GPU that it will train on. Its launcher tells it its rank."""
    device = resolve_device(config.device)
    if device.type != "cuda" or config.devices == 1:
        return device
    rank = int(os.environ.get("LOCAL_RANK") or os.environ.get("SLURM_LOCALID") or 0)
    return resolve_device(f"cuda:{(device.index or 0) + rank}")
