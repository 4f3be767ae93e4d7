"""Passes over a diagram in logarithms, which are safe at any scale, and samples drawn from them.

Evidence is a likelihood for every state. Each variable's is scaled so that a path that skips the
variable gains a factor of 1.
"""

import math
from typing import NamedTuple

import numpy as np

from orand.model.batches import batches
from orand.model.compact import logarithm
from orand.model.diagram import DecisionDiagram, Nodes
from orand.runtime.arrays import Floats, Ints, Ints2D, full
from orand.runtime.kernels import expect, helper, kernel
from orand.runtime.randomness import Stream, categorical


@kernel
def _fold_logs(
    nodes: Nodes,
    span: tuple[int, int],
    state_start: Ints,
    logs: Floats,
    maximise: bool,
    value: Floats,
    worth: Floats,
) -> None:
    for node in range(span[0], span[1]):
        first, last = nodes.arc_start[node], nodes.arc_start[node + 1]
        shift, best = state_start[nodes.variable[node]] - first, -math.inf
        for arc in range(first, last):
            weight = nodes.log_weight[arc] + logs[arc + shift]
            for place in range(nodes.child_start[arc], nodes.child_start[arc + 1]):
                weight += value[nodes.child[place]]
            worth[arc], best = weight, max(best, weight)
        value[node] = best
        if best > -math.inf:
            total = 0.0
            for arc in range(first, last):
                worth[arc] -= best
                if not maximise:
                    worth[arc] = math.exp(worth[arc])
                    total += worth[arc]
            if not maximise:
                value[node] += math.log(total)
                for arc in range(first, last):
                    worth[arc] /= total
        elif not maximise:
            for arc in range(first, last):
                worth[arc] = 0.0


def fold_logs(diagram: DecisionDiagram, logs: Floats, *, maximise: bool) -> tuple[float, Floats]:
    """The logarithm of the sum, and each arc's share of its node; or the logarithm of the
    maximum, and what each arc loses against the best of its node."""
    nodes = diagram.graph
    value, worth = np.empty(diagram.nodes), np.empty(nodes.arc_start[-1])
    expect(20 * len(worth))
    for span in batches(nodes.arc_start):
        _fold_logs(nodes, span, diagram.variables.state_start, logs, maximise, value, worth)
    return math.fsum([nodes.log_weight[-1], *value[nodes.roots].tolist()]), worth


class Posterior(NamedTuple):
    log_sum: float
    share: Floats  # of each arc in its node
    skipped: Floats  # each variable's distribution where a path skips it


def posterior(diagram: DecisionDiagram, likelihood: Floats) -> Posterior:
    """Return the sum under a likelihood, and each arc's share.

    If the sum is zero, the shares mean nothing.
    """
    sizes, first = diagram.variables.sizes, diagram.variables.state_start[:-1]
    logs = logarithm(likelihood)
    totals = np.logaddexp.reduceat(logs, first)
    if (totals == -np.inf).any():
        return Posterior(-math.inf, likelihood, likelihood)
    logs -= np.repeat(totals, sizes)
    log_mean, share = fold_logs(diagram, logs, maximise=False)
    return Posterior(log_mean + math.fsum(totals.tolist()), share, np.exp(logs))


@helper
def activate(nodes: Nodes, arc: int, active: Ints) -> None:
    """Record the arc's children as the nodes at which their variables are met."""
    for child in nodes.child[nodes.child_start[arc] : nodes.child_start[arc + 1]]:
        active[nodes.variable[child]] = child


@kernel
def _sample(
    nodes: Nodes,
    order: Ints,
    state_start: Ints,
    p: Posterior,
    active: Ints,
    random: Stream,
    out: Ints2D,
) -> None:
    for world in out:
        activate(nodes, nodes.arc_start[-1], active)
        for v in order:
            node, active[v] = active[v], -1
            if node < 0:
                world[v] = categorical(p.skipped[state_start[v] : state_start[v + 1]], 1.0, random)
            else:
                first = nodes.arc_start[node]
                world[v] = categorical(p.share[first : nodes.arc_start[node + 1]], 1.0, random)
                activate(nodes, first + world[v], active)


def samples(diagram: DecisionDiagram, given: Posterior, count: int, random: Stream) -> Ints:
    """Return independent worlds from a posterior, one in each row."""
    variables = diagram.variables
    worlds, active = np.empty((count, len(variables)), np.int64), full(len(variables), -1)
    expect(20 * worlds.size)
    order, state_start = diagram.forest.order, variables.state_start
    _sample(diagram.graph, order, state_start, given, active, random, worlds)
    return worlds
