"""The solutions of a cost network, as tables that only allow and forbid.

A total that reaches `top` forbids a world though no single table does. Where that can happen, a
chain of auxiliary variables carries the total so far.
"""

import numpy as np

from orand.model.networks import CostNetwork
from orand.model.tables import Tables
from orand.problem.extension import Extension
from orand.problem.problem import true_costs
from orand.problem.settings import settings
from orand.runtime.arrays import TOP, Flags, Ints, distinct, ints


def exact_costs(network: CostNetwork, tables: Tables) -> tuple[Tables, int]:
    """Return the tables that `costs` gave, and the total below which a world is a solution.

    A rounded copy cannot say on which side of the top a total lies, so it gives way to the true
    costs, as Python's integers from 0.
    """
    if not (true := network.true_costs) or true.top is None:
        return tables, network.top
    values = true_costs(network, tables).values
    floors = np.minimum(np.minimum.reduceat(values, tables.start[:-1]), 0)
    top, floors = max(true.top - floors.sum(), 0), np.repeat(floors, np.diff(tables.start))
    return tables._replace(values=np.minimum(values, top + floors) - floors), top


def worst_costs(costs: Tables, top: int = TOP) -> Ints:
    """Return each table's highest entry below the top."""
    return np.maximum.reduceat(costs.values * (costs.values < top), costs.start[:-1])


def feasibility(
    network: CostNetwork, tables: Tables, allowed: Flags
) -> tuple[Tables, Flags] | None:
    """Return tables of logarithms that allow just the network's solutions, and the allowed states.

    New variables are functions of the old. The result is None if the totals are too many.
    """
    costs, top = exact_costs(network, tables)
    worst = worst_costs(costs, top)
    to_come = sum(worst.tolist())
    if to_come < top:
        return _forbidding(costs, top), allowed
    extension, totals, entries = Extension(_forbidding(costs, top), allowed), ints([0]), 0
    so_far = extension.auxiliary(1, 0)
    extension.require([so_far], np.array([top > 0]))
    for table in map(int, np.flatnonzero(worst)):
        to_come -= int(worst[table])
        if entries + len(totals) * costs.array(table).size > settings.total_entries:
            return None
        # All totals that can no longer reach the top are one state.
        after = np.maximum(np.add.outer(totals, costs.array(table)), max(top - 1 - to_come, 0))
        totals = distinct(np.minimum(after, top - 1))
        if (entries := entries + after.size * len(totals) + 32) > settings.total_entries:
            return None
        before, so_far = so_far, extension.auxiliary(len(totals), 0)
        scope = [before, *costs.scope_of(table).tolist(), so_far]
        extension.require(scope, after[..., None] == totals)
    return extension.result()[:2]


def _forbidding(costs: Tables, top: int) -> Tables:
    forbids = np.logical_or.reduceat(costs.values >= top, costs.start[:-1])
    hard = costs.select(np.flatnonzero(forbids))
    return hard._replace(values=np.where(hard.values < top, 0.0, -np.inf))
