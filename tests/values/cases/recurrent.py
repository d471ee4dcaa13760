"""Recurrent cells and layers, packed sequences among them."""

import torch
from notation import call, rand

FEATURES, HIDDEN = 5, 3
BATCH_SIZES = torch.tensor([3, 2, 2, 1])


def weights(gates, features=FEATURES, state=HIDDEN):
    rows = gates * HIDDEN
    return [rand(*shape, low=-1, high=1) for shape in [(rows, features), (rows, state), (rows,), (rows,)]]


def projected(features):
    return [*weights(4, features, 2), rand(2, HIDDEN)]


STACKED = [*projected(FEATURES), *projected(FEATURES), *projected(4), *projected(4)]

CASES = [
    call("rnn_relu_cell", rand(2, FEATURES), rand(2, HIDDEN), *weights(1)),
    call("gru_cell", rand(2, FEATURES), rand(2, HIDDEN), *weights(3)),
    call("lstm_cell", rand(2, FEATURES), [rand(2, HIDDEN), rand(2, HIDDEN)], *weights(4)),
    call(
        "rnn_tanh.input", rand(6, 2, FEATURES), rand(1, 2, HIDDEN), weights(1)[:2], False, 1, 0.0, False, False, False
    ),
    call(
        "lstm.input",
        rand(7, 6, FEATURES),
        [rand(4, 7, 2), rand(4, 7, HIDDEN)],
        STACKED,
        True,
        2,
        0.0,
        False,
        True,
        True,
    ),
    call(
        "gru.data",
        rand(8, FEATURES),
        BATCH_SIZES,
        rand(2, 3, HIDDEN),
        weights(3) + weights(3),
        True,
        1,
        0.0,
        False,
        True,
    ),
    call("_pack_padded_sequence", rand(3, 5, 2), torch.tensor([4, 3, 1]), True),
    call("_pad_packed_sequence", rand(8, 2), BATCH_SIZES, True, -1.0, 5),
]
