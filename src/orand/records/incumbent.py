"""What the engines of an optimisation share: the best solutions, and a bound on all others."""

import functools
import threading
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from orand.model.tables import Tables
from orand.problem.problem import Problem
from orand.records.best_list import BestList
from orand.runtime.arrays import TOP, Ints, exact_sum


class Solution(NamedTuple):
    cost: int
    world: Ints


def _sum_of(tables: Tables) -> Callable[[Ints], int]:
    strides = functools.cache(tables.strides)
    return lambda world: exact_sum(tables.entries_at(world, strides()))


class Incumbent(BestList[Solution]):
    """The `count` cheapest worlds found so far, of tables of costs.

    A world is feasible if it costs less than `top`, and improves on another if it costs at least
    `granule` less. Engines look only below `cutoff`, and no such world that is missing from `best`
    costs less than `lower`; so the list is proved once the two meet.
    """

    held = 0  # bytes that the way back to the first problem takes

    def __init__(
        self,
        tables: Tables,
        top: int = TOP,
        granule: int = 1,
        count: int = 1,
        stats: dict[str, Any] | None = None,
        *,
        score: Callable[[Ints], int] | None = None,
    ) -> None:
        """`score` gives a world's cost where that is not the sum of the tables."""
        self._score = score or _sum_of(tables)
        super().__init__(count, lambda solution: solution.cost)
        self.tables, self.top, self.granule = tables, top, granule
        self.stats = {"nodes": 0} if stats is None else stats
        self.lower = 0
        self.finds = Counter[int]()  # how many worlds each thread has added to the first list
        self._lock = threading.Lock()

    def adopt(self, tables: Tables) -> None:
        """Take the tables, if they were not ready at first."""
        self.tables, self._score = tables, _sum_of(tables)

    @property
    def cutoff(self) -> int:
        """The cost below which a world would enter the list."""
        full = len(self.best) == self.count
        return self.best[-1].cost - self.granule + 1 if full else self.top

    @property
    def proved(self) -> bool:
        return self.lower >= self.cutoff

    @property
    def least(self) -> int:
        """A lower bound on the optimum itself, to within a granule."""
        lower, best = self.lower, self.best  # in this order, since other threads may change both
        return min(lower, best[0].cost) if best else lower

    def raise_lower(self, bound: int) -> None:
        """Note that no world which is missing from the list costs less than this."""
        with self._lock:
            self.lower = max(self.lower, min(int(bound), self.cutoff))

    def offer(self, world: Ints) -> bool:
        """Score a world, keep it if it is among the best, and return whether it was kept."""
        cost = self._score(world)
        with self._lock:
            is_kept = cost < self.cutoff and self.insert(Solution(cost, world.copy()))
            self.finds[threading.get_ident()] += is_kept
        return is_kept

    def release(self) -> None:
        """Free the tables, because only problems made from this one will still be searched."""

    def nearest(self, world: Ints, ancestor: "Incumbent") -> Ints:
        """Return a world of this problem that is like one of a problem that it was made from."""
        return world

    def lifted(self, world: Ints, ancestor: "Incumbent") -> Ints:
        """Return a world of this problem as one of a problem that it was made from."""
        return world


class View(Incumbent):
    """A shared incumbent as one engine sees it, with the lower bound that this engine has reached.

    Every world that it is offered also goes to `hint`, since a poor one may be good in parts.
    """

    def __init__(self, shared: Incumbent, hint: Callable[[Ints], None] = lambda _: None) -> None:
        self._shared, self._hint, self._lock = shared, hint, threading.Lock()
        self.tables, self.top, self.granule = shared.tables, shared.top, shared.granule
        self.count, self.stats, self.lower = shared.count, shared.stats, shared.lower
        self.held, self.finds = shared.held, shared.finds

    @property
    def best(self) -> list[Solution]:  # type: ignore[override]
        return self._shared.best

    @property
    def cutoff(self) -> int:
        return self._shared.cutoff

    def raise_lower(self, bound: int) -> None:
        super().raise_lower(bound)
        self._shared.raise_lower(bound)

    def offer(self, world: Ints) -> bool:
        self._hint(world.copy())
        return self._shared.offer(world)


class Reduced(Incumbent):
    """The incumbent of a problem made from another, to which it passes on all that it learns.

    A world of cost c here lifts to one of cost (c + shift) / scale there.
    """

    def __init__(
        self,
        parent: Incumbent,
        tables: Tables,
        lift: Callable[[Ints], Ints],
        shift: int = 0,
        scale: int = 1,
        *,
        score: Callable[[Ints], int] | None = None,
        nearest: Callable[[Ints], Ints] = np.asarray,
    ) -> None:
        self.held, self._is_released, self._nearest = parent.held, False, nearest
        self._parent, self._lift, self._shift, self._scale = parent, lift, shift, scale
        # The cutoff is read often, so it is worked out straight from that of the first problem.
        source, times, plus = parent._chain if isinstance(parent, Reduced) else (parent, 1, 0)
        times, plus = times * scale, (plus - 1) * scale + 1 - shift
        self._chain: tuple[Incumbent, int, int] = source, times, plus
        granule = parent.granule * scale
        super().__init__(tables, self.cutoff, granule, parent.count, parent.stats, score=score)
        self.finds = parent.finds
        self.raise_lower(0)

    @classmethod
    def by(
        cls, parent: Incumbent, problem: Problem, then: Callable[[Ints], Ints] = np.asarray
    ) -> "Reduced":
        """Return the incumbent of a simplified problem. `then` completes each world once lifted."""
        origin, shift = problem.origin, TOP if problem.impossible else int(problem.constant)
        reduced = cls(
            parent, problem.tables, lambda w: then(origin.lift(w)), shift, nearest=origin.nearest
        )
        reduced.held += origin.nbytes
        return reduced

    def nearest(self, world: Ints, ancestor: Incumbent) -> Ints:
        return world if self is ancestor else self._nearest(self._parent.nearest(world, ancestor))

    def lifted(self, world: Ints, ancestor: Incumbent) -> Ints:
        return world if self is ancestor else self._parent.lifted(self._lift(world), ancestor)

    @property
    def cutoff(self) -> int:
        source, times, plus = self._chain
        return times * source.cutoff + plus

    def raise_lower(self, bound: int) -> None:
        super().raise_lower(bound)
        self._parent.raise_lower(-(-(self.lower + self._shift) // self._scale))

    def offer(self, world: Ints) -> bool:
        if self._is_released:
            return self._parent.offer(self._lift(world))
        cost = self._score(world)
        if cost >= self.cutoff or world.tobytes() in self._listed:
            return False
        # The parent first: lifting may be stopped, and a listed world is never passed on again.
        self._parent.offer(self._lift(world))
        with self._lock:
            return self.insert(Solution(cost, world.copy()))

    def release(self) -> None:
        self._is_released = True
        del self.tables, self._score
