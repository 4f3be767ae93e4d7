"""How far rounding can have moved an expected utility, and whether it can have changed a choice.

Probabilities are never subtracted, so what is computed for a policy differs from the truth by a
small fraction of its expected gains plus its expected losses. Their difference is the value, and
each is at most the sum of the tables' extremes. So their sum is at most the value's size plus twice
the lesser extreme, and a huge penalty that a policy can avoid costs no precision. Each table is
first shifted until it touches zero, which takes out any large constant.
"""

import dataclasses
import math
import sys
from fractions import Fraction

import numpy as np

from orand.model import batches
from orand.model.tables import Tables
from orand.problem.situation import Situation
from orand.runtime.arrays import Floats, Numbers, owners, zeros
from orand.runtime.stopping import heed

TIE = 2.0**-45  # relative; rounding must not make an observation look as if it mattered

_EPSILON = sys.float_info.epsilon
MOST_CANCELLED = 2.0**20  # how much larger than a value its terms may be
_FINEST_STAKE = 2.0**-36  # the least difference of utilities, beside those terms, that is safe


class Rounding:
    """The precision of doubles for one situation. Its values are those of `centred`."""

    def __init__(self, situation: Situation) -> None:
        self._given = given = situation.utilities
        shifts = np.clip(0.0, *extremes_of_each(given))
        self.centred, self.offset = situation, _exact_sum(shifts)
        if shifts.any():
            values = np.repeat(-shifts, np.diff(given.start))
            values += given.values
            self.centred = dataclasses.replace(situation, utilities=given._replace(values=values))
        least, most = extremes(self.centred.utilities)
        # A product that underflows is off by a part of the least normal double.
        self._slack = 2 * min(most, -least) + sys.float_info.min * (1 + most - least)
        decisions = sum(len(stage.decisions) for stage in situation.stages)
        self._arithmetic = 4 * _EPSILON * (_steps(situation.tables) + given.number)
        self._arithmetic += TIE * decisions
        self._passes, self._logarithms = 4 * (decisions + 1), 0.0
        self.close_call = False  # whether some choice may have won by less than the error

    @property
    def relative(self) -> float:
        """The greatest error so far, as a fraction of the expected gains plus losses."""
        return self._arithmetic + self._passes * self._logarithms

    def error(self, value: float) -> float:
        """The most by which a computed value, or a computed bound, can be wrong."""
        return self.relative * (abs(value) + self._slack)

    def note_sum(self, factors: Tables, logs: Floats) -> None:
        """Allow for a sum that came as logarithms, whose error grows with their size."""
        if logs.size <= len(factors.values):
            size = float(np.max(np.abs(logs), where=logs > -np.inf, initial=0))
        else:  # a bound on that, which is quicker to find
            finite = np.where(factors.values > -np.inf, np.abs(factors.values), 0)
            size = float(np.maximum.reduceat(finite, factors.start[:-1]).sum()) + _steps(factors)
        self._logarithms = max(self._logarithms, _EPSILON * _steps(factors) * (size + 8))

    def note_choices(self, totals: Numbers, best: Numbers, slack: float) -> None:
        """Set `close_call` if, in some row, a second choice is within the error of the best."""
        if not self.close_call:
            within = totals >= best - 2 * self.relative * (np.abs(best) + slack)
            self.close_call = bool(np.count_nonzero(within) > np.size(best))

    def settles_value(self, value: float, reported: float) -> bool:
        """Whether few digits cancel in a reported number that is worked out from this value."""
        floor = (abs(value) + self._slack) / MOST_CANCELLED
        return floor <= abs(reported) or floor <= self.least_utility()

    def settles_policy(self, value: float) -> bool:
        """Whether every choice was clear, or else no difference of utilities can have been lost."""
        if not self.close_call:
            return True
        floor = (abs(value) + self._slack) * _FINEST_STAKE
        return all(_least_difference(part) >= floor for _, part in batches.parts(self._given))

    def least_utility(self) -> float:
        """The smallest size, other than zero, of a utility before or after the shift."""
        both = self._given.values, self.centred.utilities.values
        return min(float(np.min(np.abs(u), where=u != 0, initial=math.inf)) for u in both)


def slack_by_stage(situation: Situation) -> Floats:
    """Twice the lesser of the gains and the losses that can still be changed at each stage."""
    utilities, stage = situation.utilities, zeros(situation.utilities.number)
    moved_by = situation.timeline.moved_by[utilities.scope]
    np.maximum.at(stage, owners(utilities.scope_start), moved_by)
    least, most = extremes_of_each(utilities)
    losses, gains = (
        np.bincount(stage, np.maximum(each, 0).astype(float), len(situation.stages) + 1)
        for each in (-least, most)
    )
    return 2 * np.minimum(np.cumsum(losses[::-1]), np.cumsum(gains[::-1]))[::-1]


def extremes_of_each(utilities: Tables) -> tuple[Floats, Floats]:
    """The least and the greatest entry of each table."""
    values, first = utilities.values, utilities.start[:-1]
    return np.minimum.reduceat(values, first), np.maximum.reduceat(values, first)


def extremes(utilities: Tables) -> tuple[float, float]:
    """Bounds on what any policy earns, which cost nothing."""
    least, most = extremes_of_each(utilities)
    return float(least.sum()), float(most.sum())


def outwards(lower: Fraction, upper: Fraction) -> tuple[float, float]:
    """The nearest doubles that hold an interval."""
    low, high = float(lower), float(upper)
    return (
        low if low <= lower else math.nextafter(low, -math.inf),
        high if high >= upper else math.nextafter(high, math.inf),
    )


def exact_extremes(utilities: Tables) -> tuple[Fraction, Fraction]:
    """`extremes` without rounding."""
    least, most = extremes_of_each(utilities)
    return _exact_sum(least), _exact_sum(most)


def _exact_sum(terms: Floats) -> Fraction:
    left, total = terms[terms != 0].tolist(), Fraction(0)
    while part := math.fsum(left):
        total += Fraction(part)
        left.append(-part)
    return total


def _steps(tables: Tables) -> int:
    """The most sums and products that any one term goes through."""
    return int(tables.sizes.sum()) + tables.number


def _least_difference(tables: Tables) -> float:
    """Return the least gap within a table. 0.1 + 0.2 and 0.3, and their like, count as equal."""
    heed()
    values, table = tables.values, owners(tables.start)
    values = np.sort(values) if tables.number == 1 else values[np.lexsort((values, table))]
    steps, broken = np.diff(values), values % 1 != 0
    noise = 4 * _EPSILON * np.abs(values[1:]) * (broken[1:] | broken[:-1])
    return float(np.min(steps, where=(steps > noise) & (np.diff(table) == 0), initial=math.inf))
