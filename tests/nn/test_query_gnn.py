import torch
from random_graphs import on_every_device
from torch_geometric.data import Data

from mg2rag_pyg.nn import QueryConv
from mg2rag_pyg.nn.dualg import Trust


@on_every_device
def test_the_layer_follows_its_equation(device):
    torch.manual_seed(0)
    conv = QueryConv(8).to(device)
    x, bias, e = (torch.randn(n, 8, device=device) for n in (3, 3, 2))
    out, activation = conv(x, torch.tensor([[0, 1], [2, 2]], device=device), e, bias)

    h = conv.norm(x)
    offer = (conv.edge_logit(e) + conv.node_logit(h[:2])[:, :4] + conv.node_logit(h[2])[4:]).exp()
    total = 1 + offer.sum(0)
    heard = ((offer / total).repeat_interleave(2, dim=1) * conv.lin(h[:2]) * e).sum(0)
    torch.testing.assert_close(activation, (offer / total).mean(1))
    torch.testing.assert_close(
        out[2], x[2] + conv.out(conv.mix(torch.cat([h[2], heard, total.log()])) + bias[2])
    )
    alone = torch.cat([h[0], torch.zeros(12, device=device)])
    torch.testing.assert_close(out[0], x[0] + conv.out(conv.mix(alone) + bias[0]))


def test_trust_starts_at_one_and_reads_neither_padding_nor_the_order_of_candidates():
    torch.manual_seed(0)
    trust, results, prior = Trust(8), torch.randn(3, 48, 8), -5 * torch.rand(3, 48)
    chunk = torch.arange(48).where(torch.arange(48) < 10, -1).expand(3, -1)

    def of(results, prior, slots=slice(None)):
        query = Data(prior=prior[:, slots], chunk=chunk[:, slots], by_photo=torch.zeros(3, 1, dtype=bool))
        return trust(results[:, slots], query)

    assert of(results, prior).equal(torch.ones(3, 1))
    torch.nn.init.normal_(trust.out.weight)
    found = of(results, prior)
    assert (found > 0).all() and found.unique().numel() == 3
    torch.testing.assert_close(of(results, prior, torch.randperm(48)), found)
    results[:, 10:], prior[:, 10:] = 1, 0
    torch.testing.assert_close(of(results, prior), found, rtol=1e-4, atol=1e-4)
