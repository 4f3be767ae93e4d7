"""The questions that give assignments or count them, for a batch of rows."""

import functools
import math
from abc import abstractmethod
from collections.abc import Iterable
from typing import ClassVar

import numpy as np

from orand.batch.batches import Batched, BatchPlan, Worker, Write, rows_at_once, statuses
from orand.batch.buckets import Elimination, order_for
from orand.batch.conditioning import Conditioned, Subject
from orand.batch.lines import label_of
from orand.batch.settings import settings
from orand.batch.sums import Totals
from orand.inference.exact.whole_elimination import whole_sums
from orand.model.answers import LOG_TEN
from orand.model.columns import NO_NUMBER, Cells
from orand.model.evidence import Evidence
from orand.model.networks import CostNetwork, MarkovNetwork
from orand.model.scoring import Scorer
from orand.model.tables import Tables
from orand.model.variables import Variables
from orand.problem.cost_limit import feasibility
from orand.problem.problem import costs, decompose, log_weights
from orand.runtime.arrays import TOP, Flags, Floats, Ints, Numbers, ints
from orand.runtime.budget import Budget
from orand.runtime.engine import Engine
from orand.runtime.randomness import stream
from orand.runtime.whole_numbers import as_decimal, log_of
from orand.structure.buckets import bucket_scheme


class _InBuckets(Batched):
    work_an_entry: ClassVar[float] = 2
    summed: Flags | None = None  # for each variable, whether it goes before the others

    @abstractmethod
    def worker(self, model: Conditioned, count: int, order: Ints) -> Worker: ...

    def bytes_an_entry(self, model: Conditioned) -> float:
        return 8

    def plan_batches(
        self, model: Conditioned, rows: int, budget: Budget
    ) -> Engine[BatchPlan | None]:
        stage = None if self.summed is None else ints(~self.summed[model.free])
        most = self.most_work / self.work_an_entry
        if (order := (yield from order_for(model, rows, most, budget.seed, stage))) is None:
            return None
        tables = self.subject.tables
        # A message has at most half the entries of its cluster. Scoring reads every scope.
        each = self.bytes_an_entry(model) * (model.entries + order.cost / 2 + 1)
        each += 8 * (3 * model.width + 2 * len(tables.scope))
        count = rows_at_once(each, rows, budget)
        work = count * (self.work_an_entry * order.cost + 30 * len(tables.scope))
        worker = functools.partial(self.worker, model, count, order.variables)
        return BatchPlan(count, work, each * count, worker)

    def elimination(self, model: Conditioned, count: int, order: Ints) -> Elimination:
        summed = 0 if self.summed is None else int(self.summed[model.free].sum())
        return Elimination(model, count, order, summed)


class _Naming:
    """States of some variables as columns, which are empty in an impossible row."""

    def __init__(self, variables: Variables, chosen: Iterable[int]) -> None:
        self._chosen = ints(list(chosen))
        named = ((variables.name(v), variables.states(v)) for v in self._chosen.tolist())
        self._columns = [(label_of(name), (None, *states)) for name, states in named]

    def cells(self, worlds: Ints, possible: Flags) -> dict[str, Cells]:
        codes = (worlds[self._chosen] + 1) * possible
        return {label: Cells(own, states) for (label, states), own in zip(self._columns, codes)}


class _Best(_InBuckets):
    gives_posteriors = False  # which it does where most of the sum has been done anyway

    @abstractmethod
    def cells(self, totals: Numbers, worlds: Ints) -> dict[str, Cells]: ...

    def worker(self, model: Conditioned, count: int, order: Ints) -> Worker:
        elimination = self.elimination(model, count, order)

        def work(lines: Ints, states: Ints, write: Write) -> Engine[None]:
            totals = (yield from elimination.run(states))[: len(lines)]
            states = states[:, : len(lines)]
            worlds = model.lifted(states, elimination.worlds(np.arange(len(lines))))
            cells = self.cells(totals, worlds)
            if self.summed is None:
                agrees = ((states < 0) | (states == worlds[model.columns])).all(axis=0)
                _confirm(agrees | (cells["status"].values == 0))
            if self.gives_posteriors:
                sums = (yield from elimination.log_sums())[: len(lines)]
                logs = totals - np.where(sums > -np.inf, sums, np.nan)
                cells.setdefault("posterior", Cells(np.exp(np.minimum(logs, 0))))
            write(lines, cells)

        return work


def _confirm(right: Flags) -> None:
    if not right.all():
        raise AssertionError("a world does not have the value that elimination gave it")


class MarginalMap(_Best):
    work_an_entry, gives_posteriors = 15, True

    def __init__(self, network: MarkovNetwork, shared: Evidence, wanted: Ints) -> None:
        self.subject = Subject(*log_weights(network, shared), -np.inf, wanted)
        self.summed = ~np.isin(np.arange(len(self.subject.tables.sizes)), wanted)
        self._naming = _Naming(network.variables, wanted)

    def cells(self, totals: Floats, worlds: Ints) -> dict[str, Cells]:
        possible = totals > -np.inf
        weights = Cells(np.where(possible, totals / LOG_TEN, np.nan))
        assignments = self._naming.cells(worlds, possible)
        return {"status": statuses(possible), "log10": weights, **assignments}


class Explanation(MarginalMap):
    work_an_entry, gives_posteriors = 2, False

    def __init__(self, network: MarkovNetwork, shared: Evidence) -> None:
        tables, allowed, summed, _ = decompose(network, shared, maximise=True)
        self.subject = Subject(tables, allowed, -np.inf)
        if len(summed):  # a large noisy-MAX, whose auxiliary variables add up
            self.summed = np.isin(np.arange(len(tables.sizes)), summed)
        self._naming = _Naming(network.variables, range(len(network.variables)))
        self._scorer = Scorer(network, shared)

    def cells(self, totals: Floats, worlds: Ints) -> dict[str, Cells]:
        possible = np.flatnonzero(totals > -np.inf)
        logs, rounding = self._scorer.log_weights(worlds[:, possible])
        _confirm((np.abs(logs - totals[possible]) <= rounding) & (logs > -np.inf))
        totals[possible] = logs
        return super().cells(totals, worlds)


class Solution(_Best):
    def __init__(self, network: CostNetwork, shared: Evidence) -> None:
        self.subject, self._network = Subject(*costs(network, shared), TOP), network
        self._naming = _Naming(network.variables, range(len(network.variables)))
        self._scorer = Scorer(network, shared)

    def cells(self, totals: Ints, worlds: Ints) -> dict[str, Cells]:
        feasible = totals < self._network.top
        _confirm(self._scorer.costs(worlds[:, feasible]) == totals[feasible])
        if self._network.true_costs:
            true_value = self._scorer.value
            exact = (true_value(world) if ok else None for world, ok in zip(worlds.T, feasible))
            values = Cells.of([None if value is None else float(value) for value in exact])
        else:
            values = self._values(totals, feasible)
        assignments = self._naming.cells(worlds, feasible)
        return {"status": statuses(feasible, "infeasible"), "value": values, **assignments}

    def _values(self, totals: Ints, feasible: Flags) -> Cells:
        """As `value_of` gives them: a quotient of floats that are whole numbers rounds rightly."""
        unit, offset = self._network.unit, self._network.offset
        below = math.lcm(unit.denominator, offset.denominator)
        if (abs(unit) * (self._network.top + 1) + abs(offset) + 1) * below >= 2**53:
            value_of, pairs = self._network.value_of, zip(totals.tolist(), feasible.tolist())
            return Cells.of([value_of(total) if known else None for total, known in pairs])
        above = int(offset * below) + int(unit * below) * totals * feasible
        if below == 1:
            return Cells(np.where(feasible, above, NO_NUMBER))
        return Cells(np.where(feasible, above / below, np.nan))


class Draws(_InBuckets):
    """`n` samples for each row; those of row k are the lines from `n * k` on."""

    work_an_entry = 15

    def __init__(self, network: MarkovNetwork, shared: Evidence, n: int, seed: int) -> None:
        self.subject, self._n, self._seed = Subject(*log_weights(network, shared), -np.inf), n, seed
        self.summed = np.ones(len(self.subject.tables.sizes), np.bool_)
        self._naming = _Naming(network.variables, range(len(network.variables)))

    def worker(self, model: Conditioned, count: int, order: Ints) -> Worker:
        elimination, n = self.elimination(model, count, order), self._n
        step = settings.drawn_at_once // (model.width + len(self.subject.tables.scope) // 8) + 1

        def work(lines: Ints, states: Ints, write: Write) -> Engine[None]:
            possible = (yield from elimination.run(states)) > -np.inf
            random = stream(self._seed, int(lines[0]))
            for first in range(0, n * len(lines), step):
                rows, draws = np.divmod(np.arange(first, min(first + step, n * len(lines))), n)
                worlds = model.lifted(states[:, rows], elimination.worlds(rows, random))
                cells = self._naming.cells(worlds, possible[rows])
                write(n * lines[rows] + draws, {"status": statuses(possible[rows]), **cells})
                yield 30 * worlds.size

        return work


class Counts(_InBuckets):
    """For each row, the number of worlds that no table of logarithms forbids."""

    work_an_entry = 10

    def __init__(self, tables: Tables, allowed: Flags) -> None:
        self.subject = Subject(tables, allowed, -np.inf)

    def bytes_an_entry(self, model: Conditioned) -> float:
        bits = float(np.log2(self.subject.tables.sizes[model.free]).sum())
        return 24 if bits < 62 else 3 * (40 + bits / 8)

    def worker(self, model: Conditioned, count: int, order: Ints) -> Worker:
        tables = model.shaped(count)
        buckets = bucket_scheme(tables, order)
        tables = tables._replace(values=model.room(tables.start[-1]))

        def work(lines: Ints, states: Ints, write: Write) -> Engine[None]:
            model.fill(tables.values, states)
            numbers = (yield from whole_sums(tables, buckets))[: len(lines)]
            if numbers.dtype == object and numbers.max() >= 2**63:
                decimals = list(map(as_decimal, numbers))
                digits = Cells(np.array(list(map(str, decimals)), object))
                logs = np.array(list(map(log_of, decimals)))
            else:
                digits = Cells(numbers.astype(np.int64), digits=True)
                with np.errstate(divide="ignore"):
                    logs = np.log(digits.values)
            status = statuses(logs > -np.inf)
            write(lines, {"status": status, "log10": Cells(logs / LOG_TEN), "count": digits})

        return work


def counts_of(network: MarkovNetwork | CostNetwork, shared: Evidence) -> Batched | None:
    """Return the batched count, or None for a cost network whose totals can reach its top."""
    if isinstance(network, CostNetwork):
        hard = feasibility(network, *costs(network, shared))
        return Counts(*hard) if hard else None
    tables, allowed = log_weights(network, shared)
    unweighted = np.isin(tables.values, (0, -np.inf)).all()
    return Counts(tables, allowed) if unweighted else Totals(network, shared)
