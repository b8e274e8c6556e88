"""PageRank by power iteration, as message passing."""

import torch
from torch import Tensor
from torch_geometric.nn import MessagePassing


class PowerIteration(MessagePassing):
    """A fixed number of steps of

        r ← α W r + (1 − α) r₀

    from r = (1 − α) r₀. After t steps, at most αᵗ⁺¹ of the mass is missing. Nothing waits for the device.

    Shapes:
        restart: r₀ [nodes, queries]. adj_t: W [targets, sources], a torch CSR matrix.

    >>> adj_t = torch.tensor([[0.0, 1.0], [1.0, 0.0]]).to_sparse_csr()
    >>> PowerIteration(damping=0.5, steps=30)(torch.tensor([[1.0], [0.0]]), adj_t).T
    tensor([[0.6667, 0.3333]])
    """

    def __init__(self, damping: float, steps: int) -> None:
        super().__init__(aggr="add", node_dim=0)
        self.damping, self.steps = damping, steps

    def forward(self, restart: Tensor, adj_t: Tensor) -> Tensor:
        r = teleport = (1 - self.damping) * restart
        for _ in range(self.steps):
            # propagate_type: (r: Tensor, teleport: Tensor)
            r = self.propagate(adj_t, r=r, teleport=teleport)
        return r

    def message_and_aggregate(self, adj_t: Tensor, r: Tensor, teleport: Tensor) -> Tensor:
        if r.is_cpu and r.size(1) == 1:  # a matrix of one column takes several times as long
            return torch.addmv(teleport[:, 0], adj_t, r[:, 0], alpha=self.damping)[:, None]
        return torch.addmm(teleport, adj_t, r, alpha=self.damping)
