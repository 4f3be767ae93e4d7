"""A search by recursive conditioning: its memory, its threads and what it has found.

Its descents share the cache and the tape. Once there are several, each claims a block of both at a
time. Blocks are handed out in order, and a descent uses no value from a later block than its own,
so every edge into a node still comes after those out of it.
"""

import math
import threading
from collections.abc import Iterator
from decimal import Decimal
from functools import partial

import numpy as np

from orand.inference.settings import settings
from orand.propagation.learning import new_learner
from orand.propagation.weighted_clauses import WeightedClauses
from orand.records.statistics import count_nodes
from orand.runtime.arrays import Floats, Ints
from orand.runtime.engine import Engine
from orand.runtime.whole_numbers import product
from orand.runtime.workers import stealing
from orand.search.counting import tally as tallies
from orand.search.counting.component_cache import BLOCK_END, WRITTEN, Slots, new_cache
from orand.search.counting.descent import Descent
from orand.search.counting.tape import EDGES, NODES, Circuit, Tape, literal_probabilities

_LEAST_BLOCKS = 64  # of a tape that threads share, since each leaves some unused


def bytes_to_search(formula: WeightedClauses) -> int:
    """For each thread, besides the cache, the tape and the fill of the branching's order."""
    clauses = formula.clauses
    return 650 * len(formula.shown) + 130 * clauses.number + 40 * len(clauses.literals)


class ComponentSearch:
    """A search for the sum of a formula.

    With `exact` it counts in whole numbers, and the formula must have no weights. With room for
    some `edges` on a tape it gives marginals or samples, unless it stops because they are used up.
    """

    def __init__(
        self,
        formula: WeightedClauses,
        cache_memory: int,
        *,
        exact: bool = False,
        edges: int = 0,
        seed: int = 0,
        near: Ints | None = None,
        threads: int = 1,
    ) -> None:
        """`near` has a literal for each variable, where a solution is known. The memory of all
        threads but the first is taken from the cache's."""
        self._count = count = len(formula.shown)
        tally = tallies.new_tally(count, exact, edges and max(edges, 8 * count + 32))
        self._tape, self._least_block = tally.tape, 4 * len(tally.start)
        each = bytes_to_search(formula) + settings.thread_bytes
        helpers = min(threads - 1, cache_memory // 4 // each)
        if 0 < edges < _LEAST_BLOCKS * self._least_block:
            helpers = 0
        self._threads, self._lock = 1 + helpers, threading.Lock()
        self._price = settings.split_work * bytes_to_search(formula)
        self._claimed = 0  # the end of the last block, once there are blocks
        self.bounds = -math.inf, math.inf  # certain, on the log sum, and renewed every few slices
        self._spent, self._report_at = 0, settings.report_work
        self._last: Descent | None = None  # the one that has finished, or has run out of tape
        self._first: Descent | None = None
        self.stopped = (learner := new_learner(count, formula.hard())) is None
        if learner is not None:
            if near is not None:
                np.copyto(learner.phase, near, where=learner.value[::2] == 0)
                learner.model[:] = near
            cache = new_cache(cache_memory - helpers * each)
            self._first, self._slots = Descent(formula, learner, tally, cache, seed), Slots(cache)
            self._priority = self._taken_up = self._first.priority

    @property
    def done(self) -> bool:
        """Whether it has `stopped` with the sum, and not for lack of tape."""
        last = self._last
        return self.stopped and (last is None or (last.has_ended and not last.forks))

    @property
    def first_decision(self) -> int:
        assert self._last
        return self._last.first_decision

    def restart(self, priority: Floats) -> None:
        """Begin again, with all that is cached and learned, branching first by this priority.

        The first descent to see that does it, and the others end. Any thread may call this.
        """
        self._priority = priority.copy()

    def run(self, stats: dict[str, int]) -> Engine[None]:
        """Search until it has `stopped`, and add to the counts in `stats`."""
        if self._first:
            descend = partial(self._descend, stats)
            running = stealing(self._first, descend, self._split, self._threads, self._price)
            self._first = None  # which may end long before the others
            yield from running
            assert self.stopped, "a search that has lost a part would pass for a sum of zero"

    def _descend(
        self, stats: dict[str, int], descent: Descent, allowances: Iterator[int]
    ) -> Engine[None]:
        block = self._least_block
        while not self.stopped:
            if descent.priority is not self._priority:
                if not self._takes_up(descent):
                    return
            elif descent.has_ended and descent.forks:
                if not descent.reach_fork():
                    return
                if self._claim(descent, block := self._least_block):
                    descent.pass_fork()
            elif descent.has_ended:
                self._stop(descent)
            elif self._needs_block(descent):
                self._claim(descent, block := max(min(2 * block, settings.cache_block), block))
            else:
                descent.cache = self._slots.renewed(descent.cache, self._threads)
                yield self._advance(descent, next(allowances), stats)

    def _advance(self, descent: Descent, allowance: int, stats: dict[str, int]) -> int:
        before = descent.counts()
        work = descent.advance(allowance) + 30_000
        self._spent += work
        reports = self._spent >= self._report_at and not descent.has_ended
        if reports:
            self._report_at = self._spent + min(self._spent, 8 * settings.report_work)
        lower, upper = descent.bounds() if reports else self.bounds
        with self._lock:
            self.bounds = max(self.bounds[0], lower), min(self.bounds[1], upper)
            conflicts, *nodes = (descent.counts() - before).tolist()
            count_nodes(stats, *nodes)
            stats["conflicts"] = stats.get("conflicts", 0) + conflicts
        return work

    def _split(self, descent: Descent) -> Descent | None:
        if descent.has_ended or (other := descent.split()) is None:
            return None
        if not self._claimed:
            tape = descent.tally.tape
            used = descent.cache.counters[WRITTEN], *tape.counters[: 2 * bool(len(tape.share))]
            self._claimed = int(max(*used, 1))
            self._blank(int(tape.counters[EDGES]), self._claimed)
            self._claim(descent, self._least_block)
        return other if self._claim(other, self._least_block) else None

    def _takes_up(self, descent: Descent) -> bool:
        """Restart a descent under the latest priority, unless another has done that."""
        with self._lock:
            if (priority := self._priority) is self._taken_up:
                return False
            self._taken_up = priority
        descent.restart(priority)
        return True

    def _stop(self, descent: Descent) -> None:
        with self._lock:
            if not self.stopped:
                self._last, self.stopped = descent, True

    def _needs_block(self, descent: Descent) -> bool:
        counters = descent.cache.counters
        return counters[WRITTEN] >= counters[BLOCK_END] or tallies.tape_is_full(descent.tally)

    def _claim(self, descent: Descent, size: int) -> bool:
        """Give a descent the next block. If the tape has none, stop the search and return False."""
        with self._lock:
            start, end = self._claimed, self._claimed + size
            self._claimed = start and end
        tape = self._tape
        if not start or 0 < len(tape.share) < end:
            self._stop(descent)
            return False
        descent.cache.counters[[WRITTEN, BLOCK_END]] = start, end
        if len(tape.share):  # No step makes more nodes than edges, so nodes share the numbers.
            self._blank(start, end)
            counters = descent.tally.tape.counters
            counters[[NODES, EDGES]] = start
            own = Tape(counters, tape.source[:end], tape.target[:end], tape.share[:end])
            descent.tally = descent.tally._replace(tape=own)
        return True

    def _blank(self, start: int, end: int) -> None:
        """Write edges that carry nothing, since a block may be left before it is full."""
        tape = self._tape
        tape.source[start:end] = tape.target[start:end] = tape.share[start:end] = 0

    def log_sum(self) -> float:
        last = self._last
        return -math.inf if last is None or last.is_empty else float(last.tally.logs[tallies.LOG])

    def whole_number(self) -> Decimal:
        if self._last is None or self._last.is_empty:
            return Decimal(0)
        return product([*self._last.factors, tallies.first_number(self._last.tally)])

    def literal_probabilities(self) -> Floats:
        return literal_probabilities(*self._traced())

    def circuit(self) -> Circuit:
        return Circuit(*self._traced())

    def _traced(self) -> tuple[Tape, int, int]:
        """Return the tape, its root and the number of variables."""
        assert self._last
        return self._last.tally.tape, int(self._last.tally.words[tallies.NODE]), self._count
