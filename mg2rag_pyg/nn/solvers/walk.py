"""The transition matrix by source: where a random walk may go from each node."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch_geometric.index import index2ptr, ptr2index
from torch_geometric.utils import scatter

from .transition import Edges, transition


class Walk(NamedTuple):
    """W in CSR form. Node i has the edges from `ptr[i]` to `ptr[i + 1]`, the heaviest first.

    A *leaf* has one neighbour, and only hands mass back to it. Nothing here depends on the damping.
    """

    ptr: Tensor  # [nodes + 1]
    target: Tensor  # [edges] int32
    share: Tensor  # [edges] of the weight that leaves the source
    echo: Tensor  # [nodes] the share that comes back from the node's leaves, two steps later
    fan: Tensor  # [nodes] the number of its edges, as a float; infinite for a leaf

    @classmethod
    def of(cls, edges: Edges, num_nodes: int) -> "Walk":
        """From (source, target, weight), with no weight negative."""
        source, target, weight = edges
        share = transition(source, weight.detach().double(), num_nodes).float().abs_()  # -0.0 has a sign bit
        order = (source * 2**32).sub_(share.view(torch.int32)).argsort(stable=True)
        source, target, share = source[order], target[order], share[order]
        ptr = index2ptr(source, num_nodes)

        single = (ptr.diff() == 1) & (target.bincount(minlength=num_nodes) == 1)
        down = (single[target] & ~single[source]).nonzero()[:, 0]
        down = down[target[ptr[target[down]]] == source[down]]
        leaf = target[down]
        echo = scatter(share[down].double() * share[ptr[leaf]], source[down], dim_size=num_nodes).float()
        return cls(ptr, target.int(), share, echo, ptr.diff().float().index_fill_(0, leaf, torch.inf))

    def edges(self) -> Edges:
        return ptr2index(self.ptr, len(self.target)), self.target.long(), self.share
