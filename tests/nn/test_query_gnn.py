import torch
from random_graphs import on_every_device

from mg2rag_pyg.nn import QueryConv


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
