"""A small grid that takes many subproblems, and a way to stop a question half-way."""

import itertools
import math

import numpy as np
from pytest import approx

import orand
from orand.parallel.attempts import Attempt
from tests import naive


def grid(seed=0, side=3):
    rng, cells = np.random.default_rng(seed), np.arange(side * side).reshape(side, side)
    edges = [*zip(cells[1:].flat, cells[:-1].flat), *zip(cells[:, 1:].flat, cells[:, :-1].flat)]
    factors = [(edge, rng.random((2, 2)) + 0.1) for edge in edges]
    return orand.MarkovNetwork({str(cell): 2 for cell in cells.flat}, factors)


def clique(count):
    rng, pairs = np.random.default_rng(0), zip(*np.triu_indices(count, 1))
    factors = [(pair, rng.random((2, 2))) for pair in pairs]
    return orand.MarkovNetwork(dict.fromkeys(map(str, range(count)), 2), factors)


def check(question, model, answer):
    """The answer is exact and right, and so was every bound on the way."""
    logs = naive.log_joint(model)
    assert answer.status == "exact"
    if question == "marginals":
        found = [list(answer[name].values()) for name in answer]
        assert np.concatenate(found) == approx(np.concatenate(naive.marginals(logs)), abs=1e-9)
        return
    truth = (logs.max() if question == "mpe" else naive.log_sum(logs)) / math.log(10)
    assert answer.log10 == approx(truth, abs=1e-9)
    assert all(lower - 1e-9 <= truth <= upper + 1e-9 for _, lower, upper in answer.history)


def at_look(number, action):
    """A `progress` function that acts once, when it is called for this time."""
    looks = itertools.count(1)
    return lambda _: next(looks) == number and action()


def interrupt():
    raise KeyboardInterrupt


def straggling(cube, cutoff, allowance, *rest):
    """Stands in for `Attempt`: no subproblem with under three variables fixed has time to end.
    With no first allowance and no share, only one that cannot be split comes with an allowance."""
    allowance = math.inf if allowance or len(cube) > 2 else (1, 1, 50_000)[len(cube)]
    return Attempt(cube, cutoff, allowance, *rest)
