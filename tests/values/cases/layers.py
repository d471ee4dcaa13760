"""Products, normalisation, attention and dropout."""

import torch
from notation import BF16, BOOL, F16, F32, call, rand

X = rand(2, 6, 3, 5)
PRODUCTS = [
    ((5,), (5,)),
    ((3, 5), (5,)),
    ((5,), (2, 5, 4)),
    ((2, 3, 5), (5, 4)),
    ((3, 5), (2, 5, 4)),
    ((2, 1, 3, 5), (6, 5, 4)),
]
ATTENTION = "scaled_dot_product_attention"
FLASH = "_scaled_dot_product_flash_attention_for_cpu"
GRAD, ALL_GRADIENTS = rand(2, 6, 3, 5), [True] * 3


def channels():
    """Weight, bias, running mean and running variance."""
    return rand(6), rand(6), rand(6), rand(6, low=0.5)


def heads(dtype=F32, shared=4):
    return (rand(2, 4, 5, 8, dtype=dtype), rand(2, shared, 7, 8, dtype=dtype), rand(2, shared, 7, 3, dtype=dtype))


def flash_gradient():
    query, key, value = rand(2, 4, 5, 3), rand(2, 2, 7, 3), rand(2, 2, 7, 3)
    saved = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu(query, key, value, 0.0, True)
    return call(f"{FLASH}_backward", rand(2, 4, 5, 3), query, key, value, *saved, 0.0, True)


def encoder_layer():
    attention = rand(12, 4), rand(12), rand(4, 4), rand(4)
    norms, dense = ([rand(4) for _ in range(4)], (rand(5, 4), rand(5), rand(4, 5), rand(4)))
    return call(
        "_transformer_encoder_layer_fwd", rand(2, 3, 4), 4, 2, *attention, True, False, 0.1, *norms, *dense
    ).static()


CASES = [
    *(call("matmul", rand(*a), rand(*b)) for a, b in PRODUCTS),
    call("matmul", rand(3, 0), rand(0, 4)),
    *(call("linear", rand(*shape), rand(4, 5), bias) for shape in [(5,), (2, 3, 5)] for bias in (None, rand(4))),
    *(
        call("native_layer_norm", X.to(dtype), [3, 5], rand(3, 5, dtype=dtype), rand(3, 5, dtype=dtype), 1e-5)
        for dtype in (F32, F16)
    ),
    call("layer_norm", rand(4, 70, low=10, high=11), [70]),
    call("rms_norm", X, [5], rand(5)),
    call("group_norm", X, 3, rand(6), rand(6)),
    call("native_group_norm", X, None, None, 2, 6, 15, 2, 1e-5),
    *(call("native_batch_norm", X, *channels(), training, 0.1, 1e-5) for training in (False, True)),
    call("_native_batch_norm_legit_no_training", X, *channels(), 0.1, 1e-5),
    *(call("instance_norm", X, *channels(), own, 0.1, 1e-5, False) for own in (False, True)),
    *(call("_weight_norm", rand(4, 3, 5), rand(*shape), dim) for shape, dim in [((4, 1, 1), 0), ((1, 1, 5), 2)]),
    *(call(ATTENTION, *heads(dtype), is_causal=causal) for dtype in (F32, BF16) for causal in (False, True)),
    call(ATTENTION, *heads(), rand(5, 1, dtype=BOOL), scale=0.3),
    call(ATTENTION, *heads(), rand(4, 5, 7)),
    call(ATTENTION, *heads(shared=2), enable_gqa=True),
    call(FLASH, rand(2, 4, 5, 3), rand(2, 4, 7, 3), rand(2, 4, 7, 3), attn_mask=rand(5, 7)),
    flash_gradient(),
    encoder_layer(),
    call(
        "native_layer_norm_backward", GRAD, X, [5], rand(2, 6, 3, 1), rand(2, 6, 3, 1), rand(5), rand(5), ALL_GRADIENTS
    ),
    call("native_group_norm_backward", GRAD, X, rand(2, 3), rand(2, 3), rand(6), 2, 6, 15, 3, ALL_GRADIENTS),
    *(
        call("native_batch_norm_backward", GRAD, X, *channels()[1:], rand(6), rand(6), train, 0.1, [True, train, True])
        for train in (False, True)
    ),
    call("_native_batch_norm_legit_functional", X, *channels(), True, 0.1, 1e-5),
    call("_weight_norm_interface_backward", rand(4, 3), rand(4, 3), rand(4, 1), rand(4, 1, low=1), 0),
    call("dropout", X, 0.5, False),
    *(call("native_dropout", X, p, True) for p in (0.0, 1.0)),
]
