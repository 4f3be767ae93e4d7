"""Bucket elimination over conditioned tables, and the way back from it to a world for each row."""

from typing import NamedTuple

import numpy as np

from orand.batch.conditioning import Conditioned
from orand.inference.arcs import add_arcs, draw_arc
from orand.inference.arena import arena_shape, reversed_scopes
from orand.inference.table_kernel import LOG_SUM, MAX_SUM, MIN_SUM, Steps, run_steps
from orand.model.tables import Tables
from orand.runtime.arrays import Ints, Ints2D, Numbers, zeros
from orand.runtime.engine import Engine
from orand.runtime.kernels import expect, kernel_of
from orand.runtime.randomness import Stream
from orand.structure.buckets import bucket_scheme
from orand.structure.graph import primal_graph
from orand.structure.min_fill import Order, OrderSearch

_MOST_ATTEMPTS = 30  # at an order


def order_for(
    model: Conditioned, rows: int, most: float, seed: int, stage: Ints | None = None
) -> Engine[Order | None]:
    """Return an order whose clusters have at most `most` entries in all, if one is found."""
    graph = primal_graph(model.scopes())
    if not len(graph.sizes):
        return Order(zeros(0), 0.0, 0)
    work = _MOST_ATTEMPTS * (2e5 + 2000 * len(graph.neighbour))
    best = yield from OrderSearch(graph, seed, stage).below(4 * most, work, rows / 10)
    return best if best and best.cost <= most else None


class _Descent(NamedTuple):
    variable: Ints  # of each bucket on the way, from the last eliminated
    first_input: Ints
    last_input: Ints
    inputs: Ints
    sense: int  # -1 if the least entry is best
    random: Stream  # empty, unless the states are drawn


@kernel_of(int, float)
def _descend(tables: Tables, d: _Descent, rows: Ints, worlds: Ints2D, scratch: Numbers) -> None:
    """Choose, or draw, the states of a world for each of the rows."""
    for k in range(len(rows)):
        world = worlds[k]
        world[len(world) - 1] = rows[k]
        for bucket in range(len(d.variable)):
            v = d.variable[bucket]
            totals = scratch[: tables.sizes[v]]
            for state in range(len(totals)):
                totals[state] = 0
            for place in range(d.first_input[bucket], d.last_input[bucket]):
                add_arcs(tables, d.inputs[place], v, world, totals)
            if len(d.random):
                world[v] = draw_arc(totals, d.random)[0]
                continue
            best = 0
            for state in range(1, len(totals)):
                best = state if d.sense * totals[state] > d.sense * totals[best] else best
            world[v] = best


class Elimination:
    """Holds the tables and the messages of `count` rows. The first `summed` variables of the order
    are summed out, and the others are optimised."""

    def __init__(self, model: Conditioned, count: int, order: Ints, summed: int = 0) -> None:
        tables = model.shaped(count)
        b = bucket_scheme(tables, order)
        # The kernel runs along the last variable of a scope, which is to be the row. A last step
        # gathers what no bucket took.
        scope = np.append(reversed_scopes(b.scope_start, b.scope), len(order))
        scope_start = np.append(b.scope_start, len(scope))
        tables = arena_shape(tables, scope_start, scope, np.append(b.entries, count))
        self._tables = tables._replace(values=model.room(tables.start[-1]))
        self._inputs = np.append(b.inputs, np.delete(np.arange(tables.number - 1), b.inputs))
        self._input_start = np.append(b.input_start, len(self._inputs))
        self._model, self._order, self._given, self._summed = model, order, b.given, summed

    def run(self, states: Ints) -> Engine[Numbers]:
        """Eliminate under these observations, and return each row's best total or its sum."""
        tables, buckets = self._tables, len(self._order) + 1
        self._model.fill(tables.values, states)
        best = MAX_SUM if tables.values.dtype.kind == "f" else MIN_SUM
        for operator, first, last in ((LOG_SUM, 0, self._summed), (best, self._summed, buckets)):
            outputs = self._given + np.arange(first, last)
            steps = Steps(outputs, self._input_start[first : last + 1], self._inputs)
            yield from run_steps(operator, tables, steps)
        return tables.array(tables.number - 1).copy()

    def log_sums(self) -> Engine[Numbers]:
        """Return each row's sum over all variables, once `run` has ended. `worlds` must come first,
        since this overwrites the messages of the optimised variables."""
        tables, outputs = self._tables, self._given + np.arange(self._summed, len(self._order) + 1)
        steps = Steps(outputs, self._input_start[self._summed :], self._inputs)
        yield from run_steps(LOG_SUM, tables, steps)
        return tables.array(tables.number - 1).copy()

    def worlds(self, rows: Ints, random: Stream | None = None) -> Ints:
        """Return each variable's state in each of these rows, once `run` has ended.

        The optimised variables take their best states or, with `random`, all are drawn.
        """
        tables, lowest = self._tables, self._summed if random is None else 0
        way = np.arange(len(self._order) - 1, lowest - 1, -1)
        descent = _Descent(
            self._order[way],
            self._input_start[way],
            self._input_start[way + 1],
            self._inputs,
            1 if tables.values.dtype.kind == "f" else -1,
            np.zeros(0, np.uint64) if random is None else random,
        )
        worlds = np.zeros((len(rows), len(tables.sizes)), np.int64)
        scratch = np.empty(tables.sizes[:-1].max(initial=0), tables.values.dtype)
        expect(20 * len(rows) * len(self._inputs))
        _descend(tables, descent, rows, worlds, scratch)
        return worlds[:, :-1].T
