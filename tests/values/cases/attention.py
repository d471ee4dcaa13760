"""CUDA's attention kernels, against the CPU's attention and autograd."""

import torch
from notation import I64, INF, call, rand
from torch.nn import functional

QUERY, KEY, VALUE, GRAD, BIAS = rand(2, 4, 3, 8), rand(2, 4, 5, 8), rand(2, 4, 5, 8), rand(2, 4, 3, 8), rand(2, 4, 3, 5)
STATE = torch.zeros([], dtype=I64)


def reference(bias):
    """The output, each row's logsumexp, and the four gradients."""
    inputs = [tensor.clone().requires_grad_() for tensor in (QUERY, KEY, VALUE, bias)]
    output = functional.scaled_dot_product_attention(*inputs, scale=0.25)
    return output.detach(), (QUERY @ KEY.mT / 4 + bias).logsumexp(-1), torch.autograd.grad(output, inputs, GRAD)


def kernel(name, *args):
    return call(f"_scaled_dot_product_{name}", *args, scale=0.25).static()


def efficient():
    output, rows, gradients = reference(BIAS)
    saved = output, functional.pad(rows, [0, 29], value=INF), STATE, STATE
    yield kernel("efficient_attention", QUERY, KEY, VALUE, BIAS, True).giving(saved)
    yield kernel("efficient_attention_backward", GRAD, QUERY, KEY, VALUE, BIAS, *saved, 0.0, [True] * 4).giving(
        gradients
    )


def flash():
    """Its causal mask lines the last query up with the last key."""
    output, rows, gradients = reference(torch.full((3, 5), -INF).triu(3))
    saved = output, rows, STATE, STATE, 3, 5
    yield kernel("flash_attention_backward", GRAD, QUERY, KEY, VALUE, *saved, 0.0, True, STATE, STATE).giving(
        gradients[:3]
    )


CASES = [*efficient(), *flash()]
