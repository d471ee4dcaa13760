"""Losses, distances, and their gradients."""

import torch
from notation import INF, call, index, rand

X, Y, P = rand(3, 4), rand(3, 4), rand(3, 4, low=0, high=1)
CLASSES, WEIGHT, ONE = torch.tensor([2, 1, 3]), rand(4, low=0.1), torch.tensor(1.5)
LABELS = torch.tensor([[3, 0, -1, 1], [-1, 2, 2, 2], [1, 1, 2, -1]])
NONE, MEAN, SUM = range(3)
ELEMENTWISE = [("mse_loss", MEAN), ("smooth_l1_loss", SUM, 0.5), ("huber_loss", MEAN, 0.7), ("soft_margin_loss", SUM)]

CASES = [
    *(call(name, X, Y, *rest) for name, *rest in ELEMENTWISE),
    *(call(f"{name}_backward", ONE, X, Y, *rest) for name, *rest in ELEMENTWISE),
    call("l1_loss", X, Y, NONE),
    call("kl_div", X, P.round(), NONE),
    call("poisson_nll_loss", X, Y, True, True, 1e-8, NONE),
    call("hinge_embedding_loss", X, Y.sign(), 0.5, NONE),
    call("margin_ranking_loss", X, Y, (P - 0.5).sign(), 0.5),
    call("binary_cross_entropy", P.round(), P, WEIGHT, NONE),
    call("binary_cross_entropy", X, P).refused("between 0 and 1"),
    call("binary_cross_entropy_backward", ONE, P, P.round(), WEIGHT),
    call("binary_cross_entropy_with_logits", X * 50, P, None, WEIGHT, NONE),
    call("cosine_embedding_loss", X, Y, torch.tensor([1, -1, -1]), -0.5, NONE),
    call("triplet_margin_loss", X, Y, P, 1.0, 3.0, 1e-6, True),
    call("nll_loss_forward", X, CLASSES, WEIGHT, MEAN, 1),
    call("nll_loss", X, CLASSES + 1).refused("out of bounds"),
    call("nll_loss2d_backward", ONE, rand(2, 4, 2, 3), index(2, 2, 3, below=4), WEIGHT, MEAN, 1, ONE),
    *(call("cross_entropy_loss", X, target, WEIGHT, MEAN, -100, 0.2) for target in (CLASSES, P)),
    call("multi_margin_loss", X, CLASSES, 2, 0.8, WEIGHT),
    call("multi_margin_loss_backward", rand(3), X, CLASSES, 1, 1.0, None, NONE),
    call("multilabel_margin_loss_forward", X, LABELS, NONE),
    call(
        "ctc_loss.IntList", rand(6, 3, 4).log_softmax(2), torch.tensor([1, 1, 3, 2]), [6, 2, 4], [3, 0, 1], 0, NONE
    ).static(),
    call("cosine_similarity", X, WEIGHT, -1),
    *(call("cdist", rand(2, 5, 4), X, p) for p in (2.0, INF)),
    call("_cdist_backward", rand(3, 3), X, Y, 1.5, torch.cdist(X, Y, 1.5)),
    call("pdist", rand(6, 3), 1.0),
    call("_pdist_backward", rand(3), X, 2.0, torch.pdist(X)),
]
