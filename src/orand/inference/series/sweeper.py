"""One plan run over many series: which go together, in which arithmetic, and on how many threads.

The parts depend on the series alone, so an answer does not change with the number of threads.
"""

import itertools
import math
from contextlib import suppress

import numpy as np

from orand.inference.series.passes import Part, Pass, Underflow
from orand.inference.series.plan import Plan, Program
from orand.inference.series.series import Series
from orand.inference.series.settings import settings
from orand.inference.table_kernel import LOG_SUM, MAX_SUM
from orand.runtime.arrays import Floats, Ints
from orand.runtime.budget import Budget
from orand.runtime.engine import Engine
from orand.runtime.randomness import stream
from orand.runtime.workers import together

_MOST_PARTS = 64


class Sweeper:
    """One plan and some series, under tables whose entries may change from sweep to sweep."""

    def __init__(self, plan: Plan, series: Series, budget: Budget) -> None:
        self._plan, self._series, self._seed = plan, series, budget.seed
        self._least = series.least_likelihoods(plan.factors.sizes)
        count = min(plan.work * series.length / settings.part_work, _MOST_PARTS)
        # A part has its own tables, derivatives and counts, and a few lines of messages at least.
        each = 32 * plan.factors.size + 40 * plan.program.width
        lines = 8 * plan.program.width * series.length * min(budget.threads, max(count, 1))
        memory, cuts = budget.up_to(4 * max(count * each, lines)), [0, series.length]
        if (count := int(min(count, memory / 4 / each))) > 1:
            firsts = np.flatnonzero(series.fresh)
            cuts = firsts[firsts.searchsorted(np.linspace(0, series.length, count + 1))].tolist()
        self.parts = [Part(*ends) for ends in itertools.pairwise(dict.fromkeys(cuts))]
        self._threads = min(budget.threads, len(self.parts))
        self._memory = memory / self._threads

    @property
    def log_sum(self) -> float:
        """The logarithm of the sum, or of the maximum, over the steps that have been reached."""
        return self._series.log_scale + math.fsum(part.log_sum for part in self.parts)

    @property
    def reached(self) -> int:
        return sum(part.reached for part in self.parts)

    def sum(self, entries: Floats, posteriors: Floats, filtering: bool = False) -> Engine[Floats]:
        """Work out the likelihood, write the posteriors as [state, step], and return the expected
        counts of the entries, as far as the roles ask for those."""
        plan, weights = self._plan, self._plan.in_weights(entries, self._least)

        def under(program: Program, part: Part) -> Engine[Floats]:
            program = program._replace(mask=0) if filtering else program
            return Pass(plan, program, self._series, part, self._memory).sum(posteriors, filtering)

        def summed(part: Part) -> Engine[Floats]:
            with suppress(Underflow):
                if weights:
                    return (yield from under(weights, part))
            return (yield from under(plan.in_logarithms(LOG_SUM, entries), part))

        counts = yield from together([*map(summed, self.parts)], self._threads)
        return np.asarray(np.array(counts).sum(axis=0))

    def paths(self, entries: Floats, states: Ints, drawn: bool) -> Engine[None]:
        """Write the best path, or `drawn` ones, into `states[path, variable, step]`."""
        plan, series = self._plan, self._series
        program = plan.in_logarithms(LOG_SUM if drawn else MAX_SUM, entries)
        for variable in plan.roles.always:
            states[:, variable] = series.states[plan.roles.columns[variable]]

        def descended(part: Part) -> Engine[None]:
            random = stream(self._seed, part.first)[: int(drawn)]
            yield from Pass(plan, program, series, part, self._memory).paths(states, random)

        yield from together([*map(descended, self.parts)], self._threads)
