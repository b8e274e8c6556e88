"""What the built-in stages have in common, and what passes between stages."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import torch
from torch import Tensor, nn

from ...errors import InputError
from ...graph.schema import CHUNK, IMAGE
from ...settings import Settings
from ..lookup.space import SearchSpace


class Stage(nn.Module):
    """A stage whose keyword arguments are the fields of its `Settings`."""

    accepts: ClassVar[type[Settings]] = Settings
    settings: Any

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        self.settings = self.accepts.parse(settings, type(self).__name__)

    def extra_repr(self) -> str:
        return ", ".join(
            f"{name}={value!r}" for name, value in self.settings.model_dump(exclude_defaults=True).items()
        )


class ByNodeType(Mapping[str, Tensor]):
    """A value for each node and query. `[node type]` gives that type's as a tensor [nodes, queries]."""

    nodes: Mapping[str, range]

    def __iter__(self) -> Iterator[str]:
        return iter(self.nodes)

    def __len__(self) -> int:
        return len(self.nodes)


class LevelSeeds(NamedTuple):
    """[B, S] each: `mass` on `node`, because the query matched `row` of `level`. A mass of 0 is padding."""

    level: str
    row: Tensor
    node: Tensor
    mass: Tensor


class Seeds(ByNodeType):
    """Where each query's PageRank restarts, as the few nodes that each level's matches give."""

    def __init__(self, space: SearchSpace, levels: Sequence[LevelSeeds], batch_size: int) -> None:
        self.nodes, self.num_nodes, self.levels = space.nodes, space.num_nodes, list(levels)
        if not self.levels:
            none = torch.zeros(batch_size, 1, dtype=torch.long, device=space.device)
            self.levels = [LevelSeeds("chunks", none, none, none.float())]
        self.node = torch.cat([level.node for level in self.levels], dim=1)
        self.mass = torch.cat([level.mass for level in self.levels], dim=1)

    @classmethod
    def of(cls, found: Mapping[str, Tensor], space: SearchSpace, batch_size: int) -> Self:
        """What a seed stage returned, checked. Barred chunks and images get no mass."""
        if isinstance(found, cls):
            return found
        if not isinstance(found, Mapping):
            raise InputError(
                f"a seed stage must return a tensor for each node type, not {type(found).__name__}"
            )
        levels = []
        for kind, mass in found.items():
            if kind not in space.nodes or getattr(mass, "shape", None) != (
                len(space.nodes[kind]),
                batch_size,
            ):
                shapes = {name: [len(nodes), batch_size] for name, nodes in space.nodes.items()}
                raise InputError(
                    f"the seeds of {kind!r} have no such shape as the graph's types take: {shapes}"
                )
            mass = mass.to(space.device, torch.float32).T
            if kind in (CHUNK, IMAGE) and (allowed := space.allowed_rows(f"{kind}s")) is not None:
                mass = mass * allowed
            row = torch.arange(mass.size(1), device=space.device).expand_as(mass)
            levels.append(LevelSeeds(kind, row, row + space.nodes[kind].start, mass))
        return cls(space, levels, batch_size)

    @cached_property
    def _dense(self) -> Tensor:
        node = self.node.clamp(0, self.num_nodes - 1)
        return self.mass.new_zeros(self.num_nodes, len(node)).scatter_add(0, node.T, self.mass.T)

    def __getitem__(self, kind: str) -> Tensor:
        return self._dense[self.nodes[kind].start : self.nodes[kind].stop]
