"""Many rows in one elimination: which rows go together, how many at once, and on which threads."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from orand.batch.conditioning import Conditioned, Subject
from orand.batch.repeats import kinds_of, stretches
from orand.batch.settings import settings
from orand.formats.rows import Observations
from orand.model.columns import Cells
from orand.runtime.arrays import Flags, Ints, Numbers
from orand.runtime.budget import Budget
from orand.runtime.engine import Engine
from orand.runtime.workers import together

_ROOM = 1 << 24  # bytes of a batch, unless two rows need more
_MOST_PLANS = 32

Write: TypeAlias = Callable[[Ints, Mapping[str, Cells]], None]
# Takes the lines of some rows and, for each column, their states, filled up to a whole batch.
Worker: TypeAlias = Callable[[Ints, Ints, Write], Engine[None]]


class BatchPlan(NamedTuple):
    rows: int  # of a batch
    work: float  # of a batch
    memory: float  # bytes of a worker
    worker: Callable[[], Worker]


class Batched(ABC):
    """The form of a question that answers many rows in one elimination."""

    subject: Subject

    @abstractmethod
    def plan_batches(
        self, model: Conditioned, rows: int, budget: Budget
    ) -> Engine[BatchPlan | None]:
        """Return a plan for so many rows, or None if they are better asked one at a time."""

    @property
    def most_work(self) -> float:
        """The work that one row may take before it is better asked by itself."""
        return settings.row_work + settings.table_work * self.subject.tables.number


def rows_at_once(bytes_each: float, rows: int, budget: Budget) -> int:
    return max(int(min(settings.most_rows, rows, min(_ROOM, budget.memory / 4) / bytes_each)), 2)


def statuses(possible: Flags, otherwise: str = "impossible") -> Cells:
    return Cells(possible.view(np.uint8), (otherwise, "exact"))


def groups(table: Observations, rows: Numbers) -> list[Numbers]:
    """Return the places in `rows` of each group that is to share a plan.

    An empty cell makes the model wider for all the rows of its group, so each common pattern of
    empty cells has a group of its own.
    """
    gaps = [k for k, meaning in enumerate(table.meanings) if (meaning < 0).any()]
    if not gaps or len(rows) < settings.worth_a_plan:
        return [np.arange(len(rows), dtype=np.uint32)]
    part = Observations(table.variables[gaps], *([own[k] for k in gaps] for own in table[1:]))
    patterns = kinds_of(len(rows), len(gaps), lambda some: part.states(rows[some]) >> 63).of_row
    counts = np.bincount(patterns)
    common = counts >= max(settings.worth_a_plan, len(rows) / _MOST_PLANS)
    group = np.where(common, common.cumsum(), 0).astype(np.uint8)[patterns]
    members = (np.flatnonzero(group == k).astype(np.uint32) for k in range(common.sum(), -1, -1))
    return [lines for lines in members if len(lines)]


def in_batches(
    question: Batched,
    table: Observations,
    rows: Numbers,
    lines: Numbers,
    budget: Budget,
    write: Write,
) -> Engine[bool]:
    """Answer `rows[lines]`, perhaps on several threads; or return False if no plan suits them."""
    width = len(table.variables)
    some, every = np.zeros(width, np.bool_), np.ones(width, np.bool_)
    for stretch in stretches(lines, width):
        observed = table.states(rows[stretch]) >= 0
        some, every = some | observed.any(axis=1), every & observed.all(axis=1)
    model = Conditioned(question.subject, table.variables, some, every)
    plan = yield from question.plan_batches(model, len(lines), replace(budget, threads=1))
    if plan is None or plan.memory > budget.memory:
        return False
    firsts = range(0, len(lines), plan.rows)
    worthwhile = plan.work * min(len(firsts) / 20, 1) > settings.worth_threads
    spare = budget.memory / 2 / plan.memory
    workers = max(int(min(budget.threads, spare, len(firsts))), 1) if worthwhile else 1

    def share(number: int) -> Engine[None]:
        worker = plan.worker()
        for first in firsts[number::workers]:
            own = lines[first : first + plan.rows].astype(np.int64)
            yield from worker(own, table.states(rows[np.resize(own, plan.rows)]), write)

    yield from together([share(number) for number in range(workers)], workers)
    return True
