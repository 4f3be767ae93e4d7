"""The worlds of a diagram in order of weight (Lawler, 1972).

One pass finds what each arc loses against the best of its node. A world that agrees with a listed
one up to some variable in preorder, differs there, and is best from then on, is lighter by just
that loss. So after the pass each further world costs one walk down the tree.
"""

import heapq
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from orand.diagrams.passes import activate, fold_logs
from orand.model.compact import logarithm
from orand.model.diagram import DecisionDiagram, Nodes
from orand.runtime.arrays import Floats, Ints, full, owners, zeros
from orand.runtime.kernels import expect, kernel


class _Losses(NamedTuple):
    arc: Floats
    skipped: Floats  # of each state, where a path skips its variable
    state_start: Ints
    order: Ints
    active: Ints


@kernel
def _complete(nodes: Nodes, losses: _Losses, world: Ints, fixed: int, offered: Floats) -> None:
    """Keep the first `fixed` variables, and give the rest their best states. What any other
    state of the rest would lose goes in `offered`."""
    activate(nodes, nodes.arc_start[-1], losses.active)
    for rank in range(len(losses.order)):
        v = losses.order[rank]
        node, losses.active[v] = losses.active[v], -1
        first, size = losses.state_start[v], losses.state_start[v + 1] - losses.state_start[v]
        if rank >= fixed:
            world[v] = 0
            for state in range(size):
                if node < 0:
                    offered[first + state] = losses.skipped[first + state]
                else:
                    offered[first + state] = losses.arc[nodes.arc_start[node] + state]
                if offered[first + state] > offered[first + world[v]]:
                    world[v] = state
            offered[first + world[v]] = -math.inf
        if node >= 0:
            activate(nodes, nodes.arc_start[node] + world[v], losses.active)


def best_worlds(diagram: DecisionDiagram, likelihood: Floats, most: int) -> Iterator[Ints]:
    """Up to this many possible worlds, the heaviest first."""
    sizes, state_start = diagram.variables.sizes, diagram.variables.state_start
    peaks = np.maximum.reduceat(likelihood, state_start[:-1])
    if not peaks.all():
        return
    logs = logarithm(likelihood) - np.repeat(np.log(peaks), sizes)
    best, arc_losses = fold_logs(diagram, logs, maximise=True)
    forest, owner = diagram.forest, owners(state_start)
    losses = _Losses(arc_losses, logs, state_start, forest.order, full(len(sizes), -1))
    serial = itertools.count()
    heap = [(0.0, next(serial), zeros(len(sizes)), -1)] if best > -math.inf else []
    for left in reversed(range(most)):
        if not heap:
            return
        lost, _, world, change = heapq.heappop(heap)
        world, fixed = world.copy(), 0
        if change >= 0:
            variable = owner[change]
            world[variable], fixed = change - state_start[variable], forest.rank[variable] + 1
        offered = np.full(len(logs), -np.inf)
        expect(10 * len(logs))
        _complete(diagram.graph, losses, world, int(fixed), offered)
        yield world
        if not left:
            return
        changes = np.flatnonzero(offered > -np.inf)
        if len(changes) > left:
            changes = changes[np.argpartition(-offered[changes], left)[:left]]
        for change in changes.tolist():
            heapq.heappush(heap, (lost - offered[change], next(serial), world, change))
        if len(heap) > 2 * left + 1000:
            heap = heapq.nsmallest(left, heap)
