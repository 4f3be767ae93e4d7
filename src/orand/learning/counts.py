"""The expected counts of rows with gaps: the beliefs of every table, added up over the rows.

A table that a row observes whole is counted once, when the rows are first seen. Only the rest is
summed in each round, in one of the layouts of `blocks.py`.
"""

import functools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from orand.batch.repeats import kinds_of
from orand.learning.blocks import (
    FIRST_PARAMETER,
    Batches,
    Block,
    ground_block,
    ground_groups,
    grounded,
    has_gap,
    ranks_of,
)
from orand.learning.derivatives import TOO_WIDE
from orand.learning.em import Expect, Expected, total_of
from orand.learning.settings import settings
from orand.learning.tallies import observed_counts
from orand.model.errors import InputError
from orand.model.tables import Tables
from orand.runtime.arrays import Floats, Ints, Numbers, distinct, ints
from orand.runtime.budget import Budget
from orand.runtime.engine import Engine
from orand.runtime.workers import together
from orand.solvers.options import Options, budget_of


class RowCounts:
    """Some rows, of which each has a gap. It plans on first use, and is run by one thread."""

    def __init__(self, places: Tables, states: Numbers, weights: Floats) -> None:
        """The tables hold the places of their entries, as `blocks.py` numbers them."""
        self._places, self._states, self._weights = places, states, weights
        self._blocks: list[Block | Ints] = []  # a ground network that is not kept leaves its rows
        self._counted: Floats | None = None  # of a ground network: what it leaves out
        self._held = 0.0

    def __call__(self, logs: Floats, budget: Budget) -> Engine[Expected]:
        """Return the likelihood and the counts, by place. The logarithms are by place too."""
        if not self._blocks:
            yield from self._lay_out(budget)
        likelihood, counts = 0.0, np.zeros(len(logs))
        if self._counted is not None:
            counts[self._places.values] = self._counted
            likelihood = total_of(counts, logs)
        for number, kept in enumerate(self._blocks):
            block = kept if isinstance(kept, Block) else (yield from self._ground(number, budget))
            if not block.plan.fits:
                raise InputError(TOO_WIDE)
            places, weights = block.places(), block.weights
            largest, is_batch = weights.max(), self._counted is None
            sums = yield from block.plan.run(logs[places], weights / largest if is_batch else None)
            likelihood += total_of(weights, sums.log_joint.ravel())
            counts += largest * np.bincount(places, sums.beliefs, len(logs))
            if self._held > budget.memory / 4:
                block.plan.release()
        return Expected(likelihood, counts)

    def _lay_out(self, budget: Budget) -> Engine[None]:
        """Choose batches, unless ground networks are cheaper."""
        places, states, weights = self._places, self._states, self._weights
        touched = has_gap(places, states < 0).sum(axis=0)
        groups = ground_groups(places, weights, touched, budget.memory / 4)
        batches, own = Batches(places, states, weights), budget.share(0.5)
        calls = settings.block_work * len(groups)
        least = settings.ground_table_work * touched.sum() + calls
        if not (blocks := (yield from batches.blocks(own, least))):
            self._blocks, self._ranks = [*groups], (yield from ranks_of(places, own))
            first = yield from self._ground(0, budget)
            ground = calls + first.work * touched.sum() / touched[groups[0]].sum()
            if ground > 2 * least or not first.plan.fits:
                blocks = yield from batches.blocks(own, ground if first.plan.fits else math.inf)
        if blocks:
            self._blocks, self._held = [*blocks], 0.0
        else:
            self._counted = observed_counts(places, states, weights)

    def _ground(self, number: int, budget: Budget) -> Engine[Block]:
        """Return a new ground network, which is kept for the next rounds if there is room."""
        rows = self._blocks[number]
        assert not isinstance(rows, Block)
        states, weight = self._states[:, rows], float(self._weights[rows[0]])
        tables = grounded(self._places, states, self._ranks)
        block = yield from ground_block(tables, weight, budget.share(0.25))
        if self._held + block.memory < budget.memory / 2:
            self._blocks[number] = block
            self._held += block.memory + block.plan.memory * (self._held < budget.memory / 4)
        return block


@dataclass
class _Job:
    """The counts of one share of the rows, on a worker that holds them all."""

    share: int
    logs: Floats

    def __call__(self, shares: list[RowCounts], options: Options, _: Any) -> Engine[Expected]:
        return shares[self.share](self.logs, budget_of(options))


def _on_threads(shares: list[RowCounts], budget: Budget, logs: Floats) -> Engine[list[Any]]:
    own = replace(budget.share(1 / len(shares)), threads=budget.threads // len(shares))
    return together([share(logs, own) for share in shares], len(shares))


def _on_pool(pool: Any, count: int, logs: Floats) -> Engine[list[Any]]:
    found: list[Expected | None] = [None] * count
    while waiting := [share for share, own in enumerate(found) if own is None]:
        for share in waiting:
            pool.start(_Job(share, logs), functools.partial(found.__setitem__, share))
        while pool.running:
            yield from pool.step()
    return found


@contextmanager
def expectation(
    tables: Tables,
    states: Numbers,
    weights: Floats,
    budget: Budget,
    executor: Any = None,
    chosen: Ints | None = None,
) -> Iterator[Expect]:
    """Give the E step of these rows, which runs on all threads or on the executor.

    `states` has a line for each variable, with -1 for a gap. Only the scopes of the tables are
    read; if some are `chosen`, the others get no counts.
    """
    places = tables._replace(values=FIRST_PARAMETER + np.arange(tables.start[-1]))
    places = places if chosen is None else places.select(chosen)
    gaps = (states < 0) & (np.bincount(places.scope, minlength=len(states)) > 0)[:, None]
    is_open, counted = gaps.any(axis=0) & (weights > 0), np.zeros(tables.start[-1])
    closed = states[:, ~is_open], weights[~is_open]
    counted[places.values - FIRST_PARAMETER] = observed_counts(places, *closed)
    is_touched = has_gap(places, np.asarray(gaps[:, is_open].any(axis=1, keepdims=True)))
    whole, places = (places.select(np.flatnonzero(f)) for f in (~is_touched, is_touched))
    states, weights = states[:, is_open], weights[is_open]
    counted[whole.values - FIRST_PARAMETER] += observed_counts(whole, states, weights)
    states, weights = _distinct(states, weights, distinct(places.scope))

    def divided(count: int) -> list[RowCounts]:
        parts = [slice(k, None, count) for k in range(min(count, len(weights)))]
        return [RowCounts(places, states[:, own], weights[own]) for own in parts]

    def expect(run: Callable[[Floats], Engine[list[Any]]], logs: Floats) -> Engine[Expected]:
        parts = (yield from run(np.append([0, -np.inf], logs))) if len(weights) else []
        return Expected(
            total_of(counted, logs) + sum(own.likelihood for own in parts),
            counted + sum(own.counts[FIRST_PARAMETER:] for own in parts),
        )

    if executor is None or not len(weights):
        threads = min(budget.threads, len(weights) * places.number // settings.threaded_tables + 1)
        yield functools.partial(expect, functools.partial(_on_threads, divided(threads), budget))
        return
    from orand.parallel.executors import open_pool

    shares = divided(min(settings.most_shares, len(weights) // settings.rows_a_share + 1))
    with open_pool(executor, shares, budget) as pool:
        yield functools.partial(expect, functools.partial(_on_pool, pool, len(shares)))


def _distinct(states: Numbers, weights: Floats, read: Ints) -> tuple[Numbers, Floats]:
    """Merge the rows that agree on the variables that are `read`, if that leaves far fewer.

    Rows of equal weight can share a ground network, so a few repeats are better left alone.
    """
    kinds = kinds_of(len(weights), len(read), lambda rows: ints(states[read[:, None], rows]))
    if len(kinds.first) > 0.9 * len(weights) or not len(weights):
        return states, weights
    return states[:, kinds.first], np.bincount(kinds.of_row, weights).astype(np.float64)
