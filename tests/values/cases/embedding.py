"""Embeddings, bags of them, and quantisation."""

import torch
from notation import I32, call, edges, rand

TABLE, INDICES, OFFSETS = (rand(5, 3), torch.tensor([4, 2, 2, 0, 1, 4, 3]), torch.tensor([0, 3, 3, 6]))
SUM, MEAN, MAX = range(3)


def bag_gradient(mode):
    _, *saved = torch.ops.aten._embedding_bag(TABLE, INDICES, OFFSETS, False, mode, False, None, False, 2)
    return call("_embedding_bag_backward", rand(4, 3), INDICES, OFFSETS, *saved, 5, False, mode, False, None, 2)


CASES = [
    *(call("embedding_dense_backward", rand(7, 3), INDICES, 5, 0, scales) for scales in (False, True)),
    call("embedding_renorm", TABLE, INDICES[:3], 1.0, 2.0),
    call("_embedding_bag", TABLE, INDICES, OFFSETS, False, SUM, False, rand(7)),
    *(
        call("embedding_bag.padding_idx", TABLE, INDICES, OFFSETS, False, mode, False, None, False, -1)
        for mode in (MEAN, MAX)
    ),
    call("_embedding_bag", TABLE, INDICES + 1, OFFSETS).refused("out of bounds"),
    *map(bag_gradient, (MEAN, MAX)),
    *(call("one_hot", INDICES, classes) for classes in (-1, 6)),
    call("one_hot", INDICES, 4).refused("smaller than num_classes"),
    call("fake_quantize_per_tensor_affine_cachemask", edges(), 0.2, 1, -8, 7),
    call("fake_quantize_per_channel_affine", TABLE, rand(3, low=0.1, high=0.5), rand(3, dtype=I32), 1, -8, 7),
]
