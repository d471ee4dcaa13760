"""Random ops. Tenon's numbers are not PyTorch's, so the moments of large samples are compared."""

import torch
from notation import BF16, F64, Program, call, rand

COUNT = 20_000


def moments(*samples):
    return torch.stack([torch.stack([x.float().mean(), x.float().std()]) for x in samples])


def continuous(one):
    x = one.expand(COUNT)
    return moments(
        torch.rand_like(x),
        torch.rand_like(x, dtype=BF16) == 1,
        torch.randn_like(x, dtype=F64),
        torch.randn_like(x) * torch.randn_like(x),
        x.clone().uniform_(2, 5),
        torch.normal(x * 3, x / 2),
        x.clone().exponential_(2),
        x.clone().log_normal_(0, 0.3),
        x.clone().cauchy_(1, 2).atan(),
        torch._standard_gamma(x * 0.4),
        torch._standard_gamma(x * 7),
    )


def discrete(one):
    x, weights = one.expand(COUNT), torch.arange(4) * one
    return moments(
        torch.randint_like(x, 3, 9),
        torch.bernoulli(x * 0.3),
        x.clone().geometric_(0.6),
        (torch.randperm(COUNT) - torch.arange(COUNT)).abs() / COUNT,
        torch.multinomial(weights, COUNT, True),
        torch.multinomial(weights.expand(COUNT, 4), 2)[:, 1],
        *(torch.poisson(x * rate) for rate in (3, 40)),
        *(torch.binomial(x * count, x * p) for count, p in [(9, 0.8), (200, 0.3)]),
        torch.dropout(x, 0.25, True),
        torch.rrelu(-x, training=True),
    )


CASES = [
    Program("distributions_continuous", continuous, [[torch.ones(1)]]),
    Program("distributions_discrete", discrete, [[torch.ones(1)]]),
    call("bernoulli", torch.tensor([0.0, 1.0])),
    call("bernoulli", torch.tensor([1.5])).refused("between 0 and 1"),
    call("multinomial", rand(3, high=-1), 1).refused("negative"),
]
