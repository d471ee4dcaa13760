"""Products, normalisation, attention and dropout."""

from notation import BF16, BOOL, F16, F32, call, rand

X = rand(2, 6, 3, 5)
PRODUCTS = [((5,), (5,)), ((3, 5), (5,)), ((5,), (2, 5, 4)), ((2, 3, 5), (5, 4)), ((3, 5), (2, 5, 4)), ((2, 1, 3, 5), (6, 5, 4))]
ATTENTION = "scaled_dot_product_attention"


def channels():
    """Weight, bias, running mean and running variance."""
    return rand(6), rand(6), rand(6), rand(6, low=0.5)


def heads(dtype=F32, shared=4):
    return rand(2, 4, 5, 8, dtype=dtype), rand(2, shared, 7, 8, dtype=dtype), rand(2, shared, 7, 3, dtype=dtype)


CASES = [
    *(call("matmul", rand(*a), rand(*b)) for a, b in PRODUCTS),
    call("matmul", rand(3, 0), rand(0, 4)),
    *(call("linear", rand(*shape), rand(4, 5), bias) for shape in [(5,), (2, 3, 5)] for bias in (None, rand(4))),
    *(call("native_layer_norm", X.to(dtype), [3, 5], rand(3, 5, dtype=dtype), rand(3, 5, dtype=dtype), 1e-5) for dtype in (F32, F16)),
    call("layer_norm", rand(4, 70, low=100, high=101), [70]),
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
    call("dropout", X, 0.5, False),
    *(call("native_dropout", X, p, True) for p in (0.0, 1.0)),
]
