"""Exported programs with branches, loops and sizes that depend on data."""

import torch
from notation import I64, Program, rand
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops import scan, while_loop
from torch.export import Dim

ROWS = [{0: Dim("rows")}]


def branch_on_data(x):
    def positive(x):
        y = x.sin()
        y[:, 0].add_(1)
        return y

    return torch.cond(x.sum() > 0, positive, lambda x: x * x.mean(), [x])


def halve_until_small(x):
    return while_loop(lambda n, x: x.abs().amax() > 0.1, lambda n, x: (n + 1, x / 2), [torch.zeros((), dtype=I64), x])


def running_state(x):
    def step(state, row):
        state = (state * 0.5 + row).tanh()
        return state, state.sum()

    return scan(step, x.new_zeros(4), x)


def positives(x):
    chosen = x[x > 0]
    return chosen * 2, chosen.sum()


def only_even(x):
    return x.view(-1, 8) if x.size(0) % 2 == 0 else x


def mutation_in_a_loop(x, steps):
    total = x.clone()
    first = total[0]
    for step in range(int(steps)):
        if step % 2 == 0:
            first.add_(total[1])
        else:
            x.mul_(2)
        total.add_(x)
    return first


def swapping_loop(x, y, steps):
    for _ in range(int(steps)):
        x, y = y, x + y
    return x


CASES = [
    Program("mutation_in_a_loop", mutation_in_a_loop, [[rand(2, 3), torch.tensor(steps)] for steps in (2, 5)]),
    Program("swapping_loop", swapping_loop, [[rand(3), rand(3), torch.tensor(steps)] for steps in (0, 1, 6)]),
    Program("branch_on_data", branch_on_data, [[rand(3, 4, low=0)], [rand(5, 4, high=0)], [rand(1, 4, low=0)]], ROWS),
    Program("halve_until_small", halve_until_small, [[rand(3, 4)], [rand(2, 4, low=0, high=0.05)]], ROWS),
    Program("running_state", running_state, [[rand(5, 4)], [rand(1, 4)]], ROWS),
    Program("each_row", lambda x: map_rows(lambda row: row.softmax(0), x), [[rand(3, 4)], [rand(6, 4)]], ROWS),
    Program("positives", positives, [[rand(3, 4)], [rand(9, 4)], [rand(2, 4, high=0)]], ROWS),
    Program("only_even", only_even, [[rand(4, 4)], [rand(6, 4)], [rand(5, 4)]], [{0: Dim.AUTO}], errors={2: "% 2"}),
]
