"""Expectation maximisation of conditional tables.

It knows nothing of where the expected counts come from. The objective is the logarithm of the
likelihood plus, for each entry, its pseudo-count times its logarithm; normalised counts and
pseudo-counts never lower it. Two such steps give a direction and a length for a longer one
(SQUAREM), which is kept only if it is no worse. That step is taken in the square roots of the
entries, so that none turns negative and those that are dying away weigh little.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from orand.model.compact import logarithm
from orand.runtime.arrays import Floats, Ints
from orand.runtime.engine import Engine

_GROWTH = 4.0  # of the limit on a step's length, whenever a step of that length succeeds
_FIRST_LOOK = 1e-4  # the tolerance to which each of several starts is run, before the best goes on
_SMOOTHING = 1e-3  # of a start under which the data is impossible


class Expected(NamedTuple):
    likelihood: float  # its natural logarithm
    counts: Floats


# The E step, from the logarithms of all entries, laid out as `Tables.values` is.
Expect: TypeAlias = Callable[[Floats], Engine[Expected]]


def total_of(counts: Floats, logs: Floats) -> float:
    """Return the sum of counts times logarithms, to which a count of zero adds nothing."""
    return float((counts * np.where(counts > 0, logs, 0)).sum())


@dataclass
class FitRecord:
    """The best entries so far. Their likelihood is None until the first round has ended."""

    entries: Floats
    likelihood: float | None = None
    objectives: list[float] = field(default_factory=list)  # after each round that found better
    rounds: int = 0
    converged: bool = False

    @property
    def objective(self) -> float:
        return self.objectives[-1] if self.objectives else -math.inf

    def offer(self, entries: Floats, likelihood: float, objective: float) -> None:
        """Count a round, and keep its entries if they are the best."""
        self.rounds += 1
        if objective >= self.objective:
            self.entries, self.likelihood = entries, likelihood
            self.objectives.append(objective)


class _Point(NamedTuple):
    entries: Floats
    objective: float
    following: Floats  # the entries after one more M step
    is_possible: bool


@dataclass
class EM:
    expect: Expect
    row_start: Ints  # of each row of each table, and then their end
    pseudo_counts: Floats
    record: FitRecord

    def run(self, starts: list[Floats], tolerance: float, cases: float) -> Engine[None]:
        """Climb from each start, and from the best of them until the objective has converged.

        It has once two long steps in a row gain less than the tolerance for each of the `cases`.
        """
        best = None
        for start in starts:
            point = yield from self._at(start)
            if not point.is_possible:
                point = yield from self._at(normalised(start + _SMOOTHING, self.row_start))
            if len(starts) > 1:
                point = yield from self._climb(point, max(tolerance, _FIRST_LOOK) * cases)
            best = point if best is None or point.objective > best.objective else best
        assert best is not None
        yield from self._climb(best, tolerance * cases)
        self.record.converged = True

    def _at(self, entries: Floats) -> Engine[_Point]:
        logs = logarithm(entries)
        likelihood, counts = yield from self.expect(logs)
        objective = likelihood + total_of(self.pseudo_counts, logs)
        self.record.offer(entries, likelihood, objective)
        yield 1_000_000
        following = normalised(counts + self.pseudo_counts, self.row_start, entries)
        return _Point(entries, objective, following, likelihood > -math.inf)

    def _climb(self, point: _Point, tolerance: float) -> Engine[_Point]:
        longest, calm = _GROWTH, 0
        while calm < 2:
            before, point = point, (yield from self._at(point.following))
            first, second, third = np.sqrt([before.entries, point.entries, point.following])
            step, bend = second - first, third - 2 * second + first
            curvature = float(np.square(bend).sum())
            length = math.sqrt(np.square(step).sum() / curvature) if curvature else 0.0
            if (length := min(length, longest)) > 1:
                roots = np.where(third > 0, first + 2 * length * step + length**2 * bend, 0)
                leap = yield from self._at(normalised(roots**2, self.row_start, point.following))
                if leap.objective >= point.objective:
                    point, longest = leap, longest * _GROWTH if length == longest else longest
                else:
                    longest = max(length / _GROWTH, 2.0)
            calm = 0 if point.objective - before.objective > tolerance else calm + 1
        return point


def normalised(counts: Floats, row_start: Ints, otherwise: Floats | None = None) -> Floats:
    """Return each row divided by its sum. A row of zeros is as in `otherwise`, or else uniform."""
    widths = np.diff(row_start)
    sums = np.repeat(np.add.reduceat(counts, row_start[:-1]), widths)
    result = np.repeat(1 / widths, widths) if otherwise is None else otherwise.copy()
    np.divide(counts, sums, out=result, where=sums > 0)
    return result
