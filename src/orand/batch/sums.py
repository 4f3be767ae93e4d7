"""The questions that sum, for a batch of rows: the row is a variable that the plan keeps."""

import functools
import itertools
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from orand.batch.batches import Batched, BatchPlan, Worker, Write, rows_at_once, statuses
from orand.batch.conditioning import Conditioned, Subject
from orand.batch.lines import heading
from orand.inference.exact.elimination import plan_sum
from orand.inference.exact.plan import Plan, Sums
from orand.model.answers import LOG_TEN
from orand.model.columns import Cells
from orand.model.evidence import Evidence, event_of
from orand.model.networks import MarkovNetwork
from orand.problem.decomposition import with_indicator
from orand.problem.problem import log_weights
from orand.runtime.arrays import Floats, Ints, ints, owners, starts, zeros
from orand.runtime.budget import Budget
from orand.runtime.engine import Engine

_Columns: TypeAlias = dict[str, Floats]

_TRIAL = 8  # rows of the plan that shows what a row costs


class _Summed(Batched):
    @abstractmethod
    def cells(self, model: Conditioned, states: Ints, logs: Floats, sums: Sums) -> _Columns:
        """Return the answer's columns, given each row's joint over the kept variables."""

    def plan_batches(
        self, model: Conditioned, rows: int, budget: Budget
    ) -> Engine[BatchPlan | None]:
        plan = yield from self._plan(model, _TRIAL, 1, budget)
        if not plan.fits or plan.work > self.most_work * _TRIAL:
            return None
        each = 8 * (model.entries + model.width) * (4 if self.subject.weighed else 2)
        count = rows_at_once(each + plan.memory / _TRIAL, rows, budget)
        plan = yield from self._plan(model, count, rows / count, budget)
        worker = functools.partial(self._worker, model, plan, count)
        memory = plan.memory + each * count
        return BatchPlan(count, plan.work, memory, worker) if plan.fits else None

    def _plan(self, model: Conditioned, count: int, runs: float, budget: Budget) -> Engine[Plan]:
        tables, subject = model.shaped(count), self.subject
        assert subject.wanted is not None
        keep = [len(model.free), *(model.free.searchsorted(subject.wanted) if subject.kept else ())]
        weighed = np.arange(tables.number - len(model.weighed), tables.number)
        asked = np.isin(model.free[model.weighed], subject.wanted) & subject.weighed
        most = self.most_work * count * runs / 10
        return (yield from plan_sum(tables, budget, keep, weighed[asked], runs, most=most))

    def _worker(self, model: Conditioned, plan: Plan, count: int) -> Worker:
        plan, values = plan.twin(), model.room(model.shaped(count).start[-1])

        def work(lines: Ints, states: Ints, write: Write) -> Engine[None]:
            model.fill(values, states)
            sums = yield from plan.run(values)
            logs = sums.log_joint.reshape(count, -1)
            with np.errstate(invalid="ignore", divide="ignore"):
                cells = self.cells(model, states, logs, sums)
            possible = logs[: len(lines)].max(axis=1) > -np.inf
            columns = {label: Cells(column[: len(lines)]) for label, column in cells.items()}
            write(lines, {"status": statuses(possible), **columns})

        return work


def _posteriors(logs: Floats) -> Floats:
    """Return the logarithm of the posterior of each assignment in each row."""
    logs = np.ascontiguousarray(logs.T)
    logs = logs - logs.max(axis=0)
    result: Floats = logs - np.log(np.exp(logs).sum(axis=0))
    return result


class Totals(_Summed):
    def __init__(self, network: MarkovNetwork, shared: Evidence) -> None:
        self.subject = Subject(*log_weights(network, shared), -np.inf, zeros(0))

    def cells(self, model: Conditioned, states: Ints, logs: Floats, sums: Sums) -> _Columns:
        return {"log10": logs[:, 0] / LOG_TEN}


class Chances(_Summed):
    def __init__(
        self, network: MarkovNetwork, shared: Evidence, event: str | Mapping[Any, Any]
    ) -> None:
        formula = event_of(network.variables, event)
        tables, allowed, indicator = with_indicator(*log_weights(network, shared), formula)
        self.subject = Subject(tables, allowed, -np.inf, ints([indicator]), kept=True)

    def cells(self, model: Conditioned, states: Ints, logs: Floats, sums: Sums) -> _Columns:
        inside = _posteriors(logs)[1]
        return {"value": np.exp(inside), "log10": inside / LOG_TEN}


class Posteriors(_Summed):
    """Marginals for each row. A joint, or a single marginal, needs no pass backwards."""

    def __init__(self, network: MarkovNetwork, shared: Evidence, wanted: Ints, joint: bool) -> None:
        named = network.variables
        names = named.each_name(wanted.tolist())
        self._wanted, kept = wanted, joint or len(wanted) == 1
        self.subject = Subject(*log_weights(network, shared), -np.inf, self._wanted, kept, not kept)
        pairs = [[(name, state) for state in named[name].states] for name in names]
        chosen = itertools.product(*pairs) if joint else zip(itertools.chain.from_iterable(pairs))
        self._headings = list(map(heading, chosen))

    def cells(self, model: Conditioned, states: Ints, logs: Floats, sums: Sums) -> _Columns:
        if self.subject.kept:
            return dict(zip(self._headings, np.exp(_posteriors(logs))))
        sizes, count = self.subject.tables.sizes, len(logs)
        start, weighed = starts(sizes[self._wanted]), model.free[model.weighed]
        place = owners(start)
        variable, state = self._wanted[place], np.arange(start[-1]) - start[place]
        known = model.lifted(states)[variable]
        shares = (known == state[:, None]).astype(np.float64)
        free, weighed_start = known[:, 0] < 0, starts(sizes[weighed])
        if free.any():
            beliefs = sums.beliefs[-count * weighed_start[-1] :].reshape(-1, count)
            shares[free] = beliefs[(weighed_start[weighed.searchsorted(variable)] + state)[free]]
        shares /= np.add.reduceat(shares, start[:-1])[place]
        shares[:, logs[:, 0] == -np.inf] = np.nan
        return dict(zip(self._headings, shares))
