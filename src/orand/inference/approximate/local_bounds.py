"""Bounds on a marginal from its neighbourhood alone (Leisink and Kappen, 2003).

A marginal is an average, over the states of the variables around a region, of the marginal given
them. So it lies between the least and the most of those, however wide the rest of the model is.
Where influence fades with distance, a larger region gives closer bounds.
"""

import math
from collections import deque

import numpy as np

from orand.inference.exact.elimination import plan_sum
from orand.inference.settings import settings
from orand.model.tables import Tables
from orand.records.sum_record import SumRecord
from orand.runtime.arrays import Floats, Ints, distinct, ints, runs, starts
from orand.runtime.budget import Budget
from orand.runtime.engine import Engine
from orand.structure.components import extracted
from orand.structure.graph import primal_graph

_INSIDE_PER_BIT = 4
_WORK_PER_ENTRY = 1000  # that an elimination may take
_PYTHON_WORK = 1_500_000  # of a region
_TRIAL, _GAIN = 10, 0.05  # a round ends if so many regions in a row narrow no gap by this share
_ROUNDING = 1e-9


class _Regions:
    def __init__(self, tables: Tables, budget: Budget) -> None:
        self._tables, self._budget = tables, budget
        self._graph, self._bits = primal_graph(tables), np.log2(tables.sizes)
        self._table_start, self._table, _ = tables.incidence()

    def _around(self, centre: int, room: float) -> tuple[list[int], list[int]]:
        """Return a region and its boundary, grown breadth first while that has room."""
        inside, stuck, waiting, met = list[int](), [], deque([centre]), {centre}
        bits = 2 * self._bits[centre]  # the centre is kept, though it is inside
        while waiting and len(inside) < _INSIDE_PER_BIT * room:
            neighbours = self._graph.neighbours(variable := waiting.popleft())
            fresh = [v for v in neighbours[: len(met) + int(room)].tolist() if v not in met]
            grown = bits - self._bits[variable] + self._bits[fresh].sum()
            if grown > room or len(neighbours) > len(met) + int(room):
                stuck.append(variable)
            else:
                bits = grown
                inside.append(variable)
                waiting += fresh
                met.update(fresh)
        return inside, [*stuck, *waiting]

    def bounds(self, centre: int, room: float) -> Engine[tuple[Floats, Floats] | None]:
        """Return bounds on the centre's marginal, if its region is affordable and has a world."""
        inside, boundary = self._around(centre, room)
        yield _PYTHON_WORK
        if not inside:
            return None
        touched = distinct(self._table[runs(self._table_start, ints(inside))[1]])
        own, variables = extracted(self._tables, touched)
        keep = np.searchsorted(variables, [centre, *boundary])
        plan = yield from plan_sum(own, self._budget, keep, most=0)
        if not plan.fits or plan.work > _WORK_PER_ENTRY * 2**room:
            return None
        logs = (yield from plan.run(own.values)).log_joint.reshape(own.sizes[keep[0]], -1)
        yield 20 * logs.size
        top = logs.max(axis=0)
        weights = np.exp(logs[:, top > -math.inf] - top[top > -math.inf])
        weights /= weights.sum(axis=0)
        return (weights.min(axis=1), weights.max(axis=1)) if weights.size else None


def local_bounds(
    tables: Tables, record: SumRecord, wanted: Ints | None, budget: Budget
) -> Engine[None]:
    """Bound the wanted marginals, the least certain first, by regions of growing size."""
    regions, start = _Regions(tables, budget), starts(tables.sizes)
    wanted = np.arange(len(tables.sizes)) if wanted is None else wanted
    lower, upper = np.zeros(start[-1]), np.ones(start[-1])
    for room in settings.region_bits:
        gaps = np.maximum.reduceat(record.marginal_upper - record.marginal_lower, start[:-1])
        vain = 0
        for done, centre in enumerate(wanted[np.argsort(-gaps[wanted], kind="stable")].tolist(), 1):
            vain += 1
            found = yield from regions.bounds(centre, min(room, math.log2(budget.memory / 64)))
            if found:
                own = slice(start[centre], start[centre + 1])
                lower[own], upper[own] = found[0] - _ROUNDING, found[1] + _ROUNDING
                vain *= (found[1] - found[0]).max() > (1 - _GAIN) * gaps[centre]
            # Telling the record costs a pass over all the states.
            if done % (1 + len(lower) // 5000) == 0 or done == len(wanted) or vain == _TRIAL:
                record.bound_marginals(lower, upper)
            if vain == _TRIAL:
                break
