"""Simulated annealing of a contraction tree by rotations (Kalachev, Panteleev and Yung, 2021).

A rotation turns (a b) c into (a c) b. Only the inner node's scope changes, and it follows from the
four scopes around it. A move is judged by the ratio of the two steps' new cost to their old, not
by the whole tree's, so that cheap parts are put in order while the costly ones still change.
"""

from typing import NamedTuple

import numpy as np

from orand.runtime.arrays import Floats, Ints2D
from orand.runtime.engine import SLICE, Engine
from orand.runtime.kernels import expect, helper, inline, kernel
from orand.runtime.randomness import Stream, below
from orand.structure.contraction_tree import step_cost
from orand.structure.tree_core import Core, count_bits, entries_of

_QUANTILES = 1024  # of the exponential distribution, from which the Metropolis test draws
_EXPONENTIAL = -np.log((np.arange(_QUANTILES) + 0.5) / _QUANTILES)
_STAGES = 24
_COLD = 0.02


class _Annealing(NamedTuple):
    entries: Floats  # of each node
    cost: Floats  # of each step
    tolerance: Floats  # the ratios by which a move may worsen its steps, all equally likely
    best: Ints2D  # children
    least: Floats  # one cell: their cost
    random: Stream


@inline
def _price(products: float, first: float, second: float, result: float, cap: float) -> float:
    """Return a step's cost, plus a penalty for a result past the cap, which forces slicing."""
    return step_cost(products, first, second, result) + result * min(result / cap, 8.0)


@kernel
def _measure(core: Core, a: _Annealing, cap: float) -> None:
    """Work out the entries of each node and the price of each step."""
    leaves, scopes = len(core.node), core.scopes
    for node in range(len(scopes)):
        weight = 0
        for word in range(len(core.weight)):
            weight += core.weight[word] * count_bits(scopes[node, word])
        a.entries[node] = entries_of(core, weight)
    for step in range(leaves - 1):
        left, right, weight = core.children[step, 0], core.children[step, 1], 0
        for word in range(len(core.weight)):
            weight += core.weight[word] * count_bits(scopes[left, word] | scopes[right, word])
        products, result = entries_of(core, weight), a.entries[leaves + step]
        a.cost[step] = _price(products, a.entries[left], a.entries[right], result, cap)


@inline
def _try_rotation(core: Core, a: _Annealing, step: int, cap: float) -> None:
    """Draw one of the rotations at a step, and make it if it passes the Metropolis test."""
    leaves, children, scopes = len(core.node), core.children, core.scopes
    draw = below(a.random, 4 * _QUANTILES)
    side, turn = draw & 1, (draw >> 1) & 1
    if children[step, side] < leaves:
        side = 1 - side
    inner, uncle = children[step, side], children[step, 1 - side]
    if inner < leaves:
        return
    stays, rises = children[inner - leaves, turn], children[inner - leaves, 1 - turn]
    lower_weight, upper_weight, inner_weight = 0, 0, 0
    for word in range(len(core.weight)):
        lower = scopes[stays, word] | scopes[uncle, word]
        upper = scopes[rises, word] | scopes[leaves + step, word]
        lower_weight += core.weight[word] * count_bits(lower)
        upper_weight += core.weight[word] * count_bits(upper)
        inner_weight += core.weight[word] * count_bits(lower & upper)
    entries, size = a.entries, entries_of(core, inner_weight)
    lower_cost = _price(entries_of(core, lower_weight), entries[stays], entries[uncle], size, cap)
    products = entries_of(core, upper_weight)
    upper_cost = _price(products, size, entries[rises], entries[leaves + step], cap)
    if lower_cost + upper_cost < (a.cost[step] + a.cost[inner - leaves]) * a.tolerance[draw >> 2]:
        children[step, 1 - side], children[inner - leaves, 1 - turn] = rises, uncle
        entries[inner], a.cost[inner - leaves], a.cost[step] = size, lower_cost, upper_cost
        for word in range(len(core.weight)):
            lower = scopes[stays, word] | scopes[uncle, word]
            scopes[inner, word] = lower & (scopes[rises, word] | scopes[leaves + step, word])


@helper
def _keep_if_best(core: Core, a: _Annealing) -> None:
    total = 0.0
    for cost in a.cost:
        total += cost
    if total < a.least[0]:
        a.least[0] = total
        for step in range(len(a.best)):
            a.best[step, 0], a.best[step, 1] = core.children[step, 0], core.children[step, 1]


@kernel
def _sweep(core: Core, a: _Annealing, cap: float, sweeps: int) -> None:
    for _ in range(sweeps):
        for step in range(len(core.children)):
            _try_rotation(core, a, step, cap)
        _keep_if_best(core, a)


def anneal(core: Core, work: float, cap: float, random: Stream, hot: float) -> Engine[Core]:
    """Return the cheapest tree that is met while cooling from `hot`. The given core is spoiled.

    `cap` is the number of entries that a table should stay under.
    """
    steps = len(core.children)
    scratch = np.empty(2 * steps + 1), np.empty(steps), np.empty(_QUANTILES)
    a = _Annealing(*scratch, core.children.copy(), np.full(1, np.inf), random)
    per_sweep = steps * (16 + len(core.weight))
    expect(per_sweep)
    _measure(core, a, cap)
    stages = max(_STAGES, int(work / SLICE))
    sweeps = int(work / stages / per_sweep) + 1
    expect(stages * sweeps * per_sweep)
    for heat in np.linspace(hot, _COLD, stages).tolist():
        np.exp(_EXPONENTIAL * heat, out=a.tolerance)
        _sweep(core, a, cap, sweeps)
        yield sweeps * per_sweep + 10_000
    return core._replace(children=a.best)
