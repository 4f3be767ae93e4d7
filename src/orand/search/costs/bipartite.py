"""Branch and bound for quadratic costs whose graph is dense but has a large independent set.

Restricted Boltzmann machines are such. Only the other spins, the cutset, are branched on. An
independent spin then costs minus the absolute value of its field, which is concave in what the free
spins of the cutset can still add. Its chord lies below it and is linear, so under the chords each
free spin is best by itself. A node takes one product of a matrix and a vector.

The bound is in doubles, and prunes only by more than they could have lost. A leaf is completed
and scored in whole numbers.
"""

from typing import NamedTuple

import numpy as np

from orand.inference.costs.min_sum import Eliminated
from orand.model.tables import Tables
from orand.records.incumbent import Incumbent
from orand.runtime.arrays import Floats, Floats2D, Ints, ints, kept_runs, zeros
from orand.runtime.engine import Engine
from orand.runtime.kernels import vector_kernel
from orand.runtime.workers import copied
from orand.search.costs.annealing import glass_of, is_quadratic
from orand.search.depth_first import DEPTH, EXHAUSTED, LEAF, NODES, PAUSED, WORK, exhaust

_MOST_SPINS, _MOST_BRANCHED = 400, 64
_LEAST_DEGREE = 8  # A sparser graph is better left to elimination.


class _Search(NamedTuple):
    """The spins of the cutset come first, in the order of branching. Lines are by depth."""

    coupling: Floats2D  # of each spin of the cutset with every later spin
    reach: Floats2D  # the most that the free spins can add to each field
    inner: Floats  # the most that their couplings with each other can gain
    field: Floats2D
    energy: Floats  # of the spins that are set
    spin: Floats
    tried: Ints  # how many signs each spin has had
    gradient: Floats  # of each chord
    registers: Ints


@vector_kernel
def _search(s: _Search, threshold: float, allowance: int) -> int:
    """Search for an allowance of work, and return at a leaf under the threshold or at the end."""
    count, depth, work, nodes = len(s.coupling), s.registers[DEPTH], 0, 0
    outcome, gradient = PAUSED, s.gradient
    while outcome == PAUSED and work < allowance:
        if s.tried[depth] == 2:
            depth -= 1
            outcome = EXHAUSTED if depth < 0 else PAUSED
            continue
        s.tried[depth] += 1
        s.spin[depth] = sign = -s.spin[depth]
        before, field, coupling = s.field[depth], s.field[depth + 1], s.coupling[depth]
        for j in range(len(field)):
            field[j] = before[j] + sign * coupling[j]
        s.energy[depth + 1] = s.energy[depth] + sign * before[depth]
        bound = s.energy[depth + 1] - s.inner[depth + 1]
        own, reach = field[count:], s.reach[depth + 1]
        for j in range(len(gradient)):
            height = max(abs(own[j]), reach[j])
            bound, gradient[j] = bound - height, own[j] / height
        free, pull = count - 1, 0.0
        while free > depth:
            pull, links = field[free], s.coupling[free, count:]
            for j in range(len(gradient)):
                pull -= gradient[j] * links[j]
            bound, free = bound - abs(pull), free - 1
        nodes, work = nodes + 1, work + 20 + (count - depth + 3) * (len(gradient) // 8 + 2)
        if bound < threshold and depth + 1 == count:
            outcome = LEAF
        elif bound < threshold:
            depth += 1
            s.tried[depth], s.spin[depth] = 0, 1.0 if pull > 0 else -1.0
    s.registers[DEPTH], s.registers[NODES], s.registers[WORK] = depth, nodes, work
    return outcome


def _split(s: _Search) -> _Search | None:
    """Move the other sign of the first spin that has had only one to a copy."""
    open_ = np.flatnonzero(s.tried[: max(s.registers[DEPTH], 0)] == 1)
    if not len(open_):
        return None
    other = copied(s, ("coupling", "reach", "inner"))
    other.registers[DEPTH], s.tried[open_[0]] = open_[0], 2
    return other


def independent_set(tables: Tables) -> Ints | None:
    """Return spins of which no two are coupled, if they leave a cutset that search could finish."""
    count = len(tables.sizes)
    if count > _MOST_SPINS or not is_quadratic(tables):
        return None
    glass, adjacent = glass_of(tables), np.eye(count, dtype=np.bool_)
    adjacent[glass.one, glass.other] = adjacent[glass.other, glass.one] = True
    is_open, chosen = np.ones(count, np.bool_), []
    while is_open.any():
        degree = np.where(is_open, adjacent[is_open].sum(axis=0), count + 1)
        chosen.append(v := int(degree.argmin()))
        is_open &= ~adjacent[v]
    links = adjacent[chosen].sum() - len(chosen)
    suits = links > max(0.8 * len(glass.one), _LEAST_DEGREE * len(chosen))
    return ints(chosen) if suits and count - len(chosen) <= _MOST_BRANCHED else None


def bipartite_search(
    tables: Tables, independent: Ints, incumbent: Incumbent, threads: int = 1
) -> Engine[None]:
    """Prove one optimum of quadratic tables, which give the incumbent's worlds their costs."""
    glass, size = glass_of(tables), len(tables.sizes)
    coupling = np.zeros((size, size))
    np.add.at(coupling, (glass.one, glass.other), glass.coupling)
    coupling += coupling.T
    cutset = np.delete(np.arange(size), independent)
    cutset = cutset[np.argsort(-np.abs(coupling[cutset]).sum(axis=1), kind="stable")]
    order, count = np.append(cutset, independent), len(cutset)
    coupling = np.triu(coupling[np.ix_(cutset, order)])
    ahead = np.abs(np.vstack([coupling, np.zeros(size)]))[::-1].cumsum(axis=0)[::-1]
    s = _Search(
        coupling,
        np.maximum(ahead[:, count:], 1e-9),
        ahead[:, :count].sum(axis=1),
        np.tile(glass.field[order], (count + 1, 1)),
        np.zeros(count + 1),
        np.ones(count),
        zeros(count),
        np.zeros(len(independent)),
        zeros(3),
    )
    totals = np.add.reduceat(tables.values, tables.start[:-1], dtype=float)
    highest = np.maximum.reduceat(tables.values, tables.start[:-1])
    mean = float((totals / np.diff(tables.start)).sum())
    rounding = 2.0**-48 * size * float(highest.sum(dtype=float))
    table_start, table, _ = tables.incidence()
    rest = Eliminated(tables, independent, *kept_runs(table_start, table, independent))
    yield 300_000 + 10 * size**2

    def advance(s: _Search, allowance: int) -> int:
        return _search(s, incumbent.cutoff - 0.5 - mean + rounding, allowance)

    def world_of(s: _Search) -> Ints:
        world = zeros(size)
        world[cutset] = s.spin < 0
        return rest.complete(world)

    yield from exhaust(incumbent, s, advance, world_of, _split, threads)
