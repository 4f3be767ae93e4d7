"""Good assignments for marginal MAP: from the most probable world, by annealing, and from nearby.

All three work on the model less the summed variables that are cheap to eliminate. Its most probable
world already counts their sums, so it is a far better start than that of the whole model (which
Park and Darwiche, 2004, advise). It also gives a bound, since no sum passes its largest term times
the number of its terms.
"""

import itertools
import math
from collections import deque
from collections.abc import Callable

import numpy as np

from orand.inference.exact.constrained_elimination import peeled
from orand.model.tables import Tables
from orand.runtime.arrays import Ints, zeros
from orand.runtime.engine import SLICE, Engine, Task, measured
from orand.runtime.turns import Turns
from orand.search.costs import prices
from orand.search.max_sum.map_annealing import Annealing
from orand.search.max_sum.map_neighbourhoods import Neighbourhoods
from orand.search.max_sum.map_record import MARGIN, TIE, MapRecord, maximise
from orand.search.max_sum.settings import settings

_HEATS = (0.3, 1, 0.15, 3, 0.5, 8)  # in units of what a variable's best move typically loses
_MOST_SWEEPS = 1000
_MANY_ZEROS = 0.2  # of the entries


def bytes_of_candidates(tables: Tables) -> int:
    """Return the bytes of the optimiser's least search, and of two walks."""
    walk = 32 * int(tables.sizes.sum()) + 32 * len(tables.scope) + 64 * tables.number
    return prices.of_least_search(tables) + 2 * walk


class Candidates:
    """The engines that offer assignments to a record. `report` takes bounds on all assignments."""

    def __init__(self, record: MapRecord, report: Callable[[float], None]) -> None:
        self._record, self._report, self._context = record, report, record.context
        self._best: tuple[float, Ints] | None = None  # the best end of a walk, with its value

    def enter(self, turns: Turns, share: Callable[[], float]) -> Engine[None]:
        """Prepare the engines, and add them to a schedule, in which they have `share` in all."""
        record, memory = self._record, self._context.budget.memory / 4
        self._problem = problem = yield from peeled(
            record.tables, record.maximised, memory, settings.relaxed_bits
        )
        self._maximised = record.maximised[problem.origin.variables]
        yield 1_000_000 + 5 * len(problem.tables.values)
        if problem.impossible:
            self._report(-math.inf)
        elif not self._maximised.any():
            yield from record.score(problem.origin.lift(zeros(len(self._maximised))))
        else:
            # Among many zeros, a change of one variable is seldom possible.
            walking = 0.03 if np.isinf(problem.tables.values).mean() > _MANY_ZEROS else 0.3
            turns.enter(self._most_probable(), lambda: 0.55 * share())
            turns.enter(self._neighbourhoods(), lambda: (0.45 - walking) * share())
            turns.enter(self._anneal(), lambda: walking * share())

    def _most_probable(self) -> Engine[None]:
        """Run the optimiser, and spend up to a quarter of the work on the worlds that it finds."""
        tables, budget = self._problem.tables, self._context.budget
        terms = float(np.log(tables.sizes[~self._maximised]).sum()) * (1 + 1e-12) + MARGIN

        def report(bound: float) -> None:
            self._report(bound + terms + self._problem.constant)

        latest: deque[Ints] = deque(maxlen=1)
        optimiser = Task(maximise(tables, budget.share(0.2), 1, latest.append, report))
        annealing, spent = Annealing(tables, self._maximised, budget.seed), 0
        while not optimiser.done:
            yield from optimiser.advance(max(3 * spent, SLICE))
            if latest:
                _, spent = yield from measured(self._polish(annealing, latest.pop()))

    def _polish(self, annealing: Annealing, world: Ints) -> Engine[None]:
        value, world = yield from annealing.run(world, 0.0, 1)
        self._keep(value, world)
        yield from self._record.score(self._problem.origin.lift(world))

    def _anneal(self) -> Engine[None]:
        """Reheat the best world so far, for ever longer runs."""
        tables = self._problem.tables
        annealing = Annealing(tables, self._maximised, self._context.budget.seed + 1)
        for number in itertools.count():
            best, world = self._best or (-math.inf, zeros(len(tables.sizes)))
            sweeps = min(number * number // 4 + 1, _MOST_SWEEPS)
            heat = _HEATS[number % len(_HEATS)] * annealing.typical_loss
            value, world = yield from annealing.run(world, heat, sweeps)
            if self._keep(value, world) and value > best + MARGIN:
                yield from self._record.score(self._problem.origin.lift(world))

    def _keep(self, value: float, world: Ints) -> bool:
        """Make a world the next start if it is no worse than the last, and say whether it is."""
        if is_kept := not self._best or value >= self._best[0] - MARGIN:
            self._best = value, world
        return is_kept

    def _neighbourhoods(self) -> Engine[None]:
        record, origin = self._record, self._problem.origin
        steps = Neighbourhoods(self._problem.tables, self._maximised, self._context)
        weight, world = -math.inf, zeros(0)
        while True:
            if not record.best:
                yield 1_000_000
                continue
            if record.best[0].log_weight > weight + MARGIN:
                weight, world = record.best[0].log_weight, origin.nearest(record.best[0].world)
            found = yield from steps.step(world)
            for gain, near in found:
                record.offer(weight + gain, origin.lift(near))
            if found:  # it is no worse, and a tie lets the search cross a plateau
                gain, near = max(found, key=lambda offer: offer[0])
                weight, world = (weight + gain, near) if gain > -TIE else (weight, world)
