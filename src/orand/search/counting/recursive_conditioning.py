"""Sums, marginals and samples by recursive conditioning: the engines around `ComponentSearch`."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

import numpy as np

from orand.propagation.weighted_clauses import WeightedClauses, units
from orand.records.sum_record import Draws, SumRecord
from orand.runtime.arrays import Ints, ints
from orand.runtime.budget import Budget
from orand.runtime.engine import SLICE, Engine, Task
from orand.runtime.randomness import stream
from orand.runtime.workers import together
from orand.search.counting.branching import BranchingOrder
from orand.search.counting.component_search import ComponentSearch
from orand.search.counting.tape import BYTES_AN_EDGE

_ORDER_SHARE = 0.2  # of each round's work
_MOST_EDGES = 1 << 27


class RecursiveConditioning:
    """Proves all that a record wants of a formula, whose variables are the record's.

    `near` has a literal for each variable, if a solution is known.
    """

    def __init__(
        self,
        formula: WeightedClauses,
        record: SumRecord,
        order: BranchingOrder,
        budget: Budget,
        near: Ints | None = None,
    ) -> None:
        self._formula, self._record, self._order = formula, record, order
        self._budget, self._near = budget, near
        self._search = partial(ComponentSearch, seed=budget.seed, threads=budget.threads)

    def run(self) -> Engine[None]:
        record, budget = self._record, self._budget
        if record.draws:
            yield from self._draw(record.draws)
        elif record.wants_marginals:
            yield from self._marginals()
        else:
            search = self._search(self._formula, budget.memory, exact=record.whole, near=self._near)
            yield from self._guided(search, is_all=True)
            if record.whole:
                record.prove_number(search.whole_number())
            else:
                record.prove(search.log_sum())

    def _guided(self, search: ComponentSearch, is_all: bool) -> Engine[None]:
        """Run a search until it stops, in rounds that double, each after a look for a better order
        or, on threads, beside it. If it `is_all` of the formula, its bounds go to the record."""
        order, stats = self._order, self._record.stats
        search.restart(order.priority)
        length, bounds = SLICE, search.bounds

        def improve(work: float) -> Engine[bool]:
            if changed := (yield from order.improve(work)):
                stats.setdefault("width", order.width)
                search.restart(order.priority)
            return changed

        with closing(Task(search.run(stats))) as running:
            while not running.done:
                threads = self._budget.threads if length > 2 * SLICE else 1
                # Orders soon stop getting better, so further threads all go to the search.
                work = _ORDER_SHARE * running.spent / threads
                parts = improve(work or 1), running.advance(length)
                with closing(together(parts, threads)) as both:
                    for step in both:
                        if is_all and bounds != (bounds := search.bounds):
                            self._record.bound(*bounds)
                        yield step
                        if running.done:
                            return
                length *= 2

    def _traced(
        self, take: Callable[[ComponentSearch, float, bool], Iterator[int]]
    ) -> Engine[float]:
        """Search with a tape, and return the logarithm of the sum.

        A search that outgrows its tape gives way to two, one for each state of its first variable.
        `take` runs on each that finds solutions. It is given their share of all those found so far,
        and whether they are all that there are."""
        memory = self._budget.memory // 2
        edges = max(min(memory // BYTES_AN_EDGE, _MOST_EDGES), 1)
        total, cases = -math.inf, [list[int]()]
        while cases:
            case = cases.pop()
            part, near = self._formula.requiring(units(ints(case))), None if case else self._near
            search = self._search(part, memory, edges=edges, near=near)
            yield from self._guided(search, is_all=not case)
            if not search.done:
                cases += [[*case, search.first_decision], [*case, search.first_decision ^ 1]]
            elif (log_sum := search.log_sum()) > -math.inf:
                odds, total = log_sum - total, float(np.logaddexp(total, log_sum))
                yield from take(search, odds, not case)
            del search
        return total

    def _marginals(self) -> Engine[None]:
        probabilities = np.zeros(len(self._formula.weight))

        def take(search: ComponentSearch, odds: float, _: bool) -> Iterator[int]:
            old, new = np.exp(-np.logaddexp(0.0, [odds, -odds]))
            probabilities[:] = old * probabilities + new * search.literal_probabilities()
            yield 10 * len(probabilities)

        total = yield from self._traced(take)
        self._record.prove(total, np.minimum(probabilities, 1) if total > -math.inf else None)

    def _draw(self, draws: Draws) -> Engine[None]:
        """One circuit gives its samples a batch at a time. Of several, each replaces every sample
        so far with a chance that is its share of the weight so far."""
        record, luck = self._record, stream(int(draws.random.integers(1 << 62)))
        mixed = np.zeros((len(self._formula.shown), draws.missing), np.uint8)

        def take(search: ComponentSearch, odds: float, is_all: bool) -> Iterator[int]:
            circuit = search.circuit()
            if is_all:
                record.prove(search.log_sum())
                while not record.exact:
                    record.add_worlds((yield from circuit.draw(draws.next_batch(), luck)))
            else:
                share = math.exp(-np.logaddexp(0.0, -odds))
                replaced = np.flatnonzero(draws.random.random(mixed.shape[1]) < share)
                for some in np.array_split(replaced, 1 + len(replaced) // draws.batch):
                    mixed[:, some] = yield from circuit.draw(len(some), luck)

        record.prove((yield from self._traced(take)))
        while not record.exact:
            batch, mixed = np.split(mixed, [draws.next_batch()], axis=1)
            record.add_worlds(batch)
            yield batch.size
