"""The torchvision ops of detection models. Recording them needs torchvision."""

import torch
from notation import Program, rand
from torch.export import Dim
from torchvision import ops


def boxes(count):
    corners = rand(count, 2, low=-3, high=9)
    return torch.cat([corners, corners + rand(count, 2, low=0, high=12)], 1)


def best_regions(features, proposals, scores):
    kept = ops.nms(proposals, scores, 0.3)
    regions = torch.cat([(kept % 2)[:, None], proposals[kept]], 1)
    return kept, ops.roi_align(features, regions, (2, 3), 0.5, 2), ops.roi_align(features, regions, 2, aligned=True)


def deformed(x, offset, weight, bias, mask):
    return ops.deform_conv2d(x, offset, weight, bias, (2, 1), (1, 0), (1, 2), mask)


COUNT = {0: Dim("count")}

CASES = [
    Program(
        "best_regions", best_regions, [[rand(2, 3, 9, 8), boxes(n), rand(n)] for n in (9, 40)], [None, COUNT, COUNT]
    ),
    Program(
        "deformed", deformed, [[rand(2, 4, 5, 6), rand(2, 24, 3, 4), rand(6, 2, 3, 2), rand(6), rand(2, 12, 3, 4)]]
    ),
]
