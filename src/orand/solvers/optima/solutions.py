"""What `solve` shares among the kinds of model: an incumbent as a checked answer."""

import math
from collections.abc import Callable
from typing import NamedTuple

from orand.model.answers import Ranked, SolutionAnswer, World
from orand.model.variables import Variables
from orand.records.incumbent import Incumbent, Solution
from orand.runtime.arrays import Ints
from orand.runtime.engine import Engine
from orand.solvers.inquiry import Inquiry
from orand.solvers.optima.optimisation import status_of


class Reading(NamedTuple):
    """How an incumbent's costs and worlds are put in the user's terms."""

    variables: Variables
    value_of: Callable[[int], float]
    checked: Callable[[Solution], Ints | None]  # the world, if the model as read agrees on its cost
    maximise: bool = False


def solutions(
    engine: Engine[None], incumbent: Incumbent, inquiry: Inquiry, reading: Reading
) -> SolutionAnswer:
    worst = -math.inf if reading.maximise else math.inf

    # Other threads may go on searching while the incumbent is read. So the proof is read before
    # the list, which is read once: a proof that came later would be that of a better list.

    def bounds_of(is_proved: bool, best: list[Solution]) -> tuple[float, float]:
        found = reading.value_of(best[0].cost) if best else worst
        bound = found if is_proved else reading.value_of(incumbent.least)
        return min(found, bound), max(found, bound)

    def rank(solution: Solution) -> Ranked:
        if (world := reading.checked(solution)) is None:
            raise AssertionError("a solution does not have the cost that search gave it")
        return Ranked(World(reading.variables, world), value=reading.value_of(solution.cost))

    def answer() -> SolutionAnswer:
        status, best = status_of(incumbent, inquiry), incumbent.best
        lower, upper = bounds_of(status in ("exact", "infeasible"), best)
        ranked = list(map(rank, best))
        return SolutionAnswer(
            status=status,
            value=ranked[0].value if ranked else None,
            lower=lower,
            upper=upper,
            world=ranked[0].world if ranked else None,
            top=ranked if incumbent.count > 1 else None,
        )

    inquiry.begin(incumbent)
    return inquiry.run(engine, lambda: bounds_of(incumbent.proved, incumbent.best), answer)
