"""When to end a search that can prove nothing, and so would never end by itself."""

import math

from orand.records.incumbent import Incumbent
from orand.runtime.budget import Budget
from orand.runtime.engine import SLICE, Engine, Task

_WORK_A_PLACE, _MOST_WORK = 50_000, 10 * SLICE


def first_bound(search: Engine[None], places: int) -> Engine[None]:
    """Run a search briefly before a proof begins, on a problem with so many places in scopes."""
    task = Task(search)
    yield from task.advance(min(_WORK_A_PLACE * places, _MOST_WORK))
    task.close()


def while_improving(search: Engine[None], incumbent: Incumbent, budget: Budget) -> Engine[None]:
    """Run a search; with no time limit, until three quarters of its work have gained nothing."""
    spent, improved, cutoff = 0, 10 * SLICE, incumbent.cutoff
    for work in search:
        yield work
        spent += work
        if incumbent.cutoff < cutoff:
            improved, cutoff = max(improved, spent), incumbent.cutoff
        if budget.time == math.inf and spent > 4 * improved:
            return
