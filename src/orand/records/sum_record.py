"""What the engines of a sum share: bounds that only tighten, estimates, and at last the answer."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from orand.runtime.arrays import Floats, Ints, Numbers, owners, starts
from orand.runtime.engine import Engine
from orand.runtime.lazy import cached_property
from orand.runtime.whole_numbers import as_decimal, log_of

CONFIDENCE = 0.95  # of every statistical interval
TOLERANCE = math.log(1.8)  # an estimate this near to the truth is good enough
_ROUNDING = 1e-12  # covers the arithmetic that turns bounds on sums into bounds on a ratio
_SUM_ROUNDING = 1e-11  # relative to its logarithm, of a sum in floating point

Interval: TypeAlias = tuple[float, float]


@dataclass
class Draws:
    """The samples that a question still wants. `keep` takes worlds, a column each, with their log
    weights if they are not exact draws."""

    missing: int
    batch: int  # how many to draw at once
    most: int  # that the memory allows at once
    random: np.random.Generator
    keep: Callable[[Numbers, Floats | None], None]

    def next_batch(self, worth: float = 0) -> int:
        """Return how many to draw now, for an engine whose batches are `worth` making larger."""
        return int(min(max(self.batch, worth), self.most, self.missing))


class Estimate(NamedTuple):
    value: float
    interval: Interval | None  # at CONFIDENCE, if it comes from independent runs

    @property
    def width(self) -> float:
        return math.inf if self.interval is None else self.interval[1] - self.interval[0]


class SumRecord:
    """What is known of the sum of the weights of all worlds, and of what else is wanted with it.

    Bounds and estimates of the sum are natural logarithms. Marginals have an entry for each state
    of each variable, end to end. A `whole` sum is exact only with its `number`, and one with
    `draws` only when none is missing.
    """

    def __init__(
        self,
        sizes: Ints,
        wants_marginals: bool,
        stats: dict[str, Any],
        *,
        whole: bool = False,
        draws: Draws | None = None,
    ) -> None:
        self.wants_marginals, self.whole, self.draws = wants_marginals, whole, draws
        self.stats = stats
        self.exact = False  # everything that was wanted is proved
        self.lower, self.upper = -math.inf, math.inf
        self.number: Decimal | None = None
        self.estimates: dict[Hashable, Estimate] = {}  # by their source
        # The value of a bounding method that was asked for by name, which makes no estimate.
        self.stand_in: Literal["upper", "middle"] | None = None
        wanted = sizes if wants_marginals else sizes[:0]
        self.marginals: Floats = np.repeat(1 / wanted, wanted)
        self.marginal_lower: Floats = np.broadcast_to(0.0, len(self.marginals))
        self.marginal_upper: Floats = np.broadcast_to(1.0, len(self.marginals))
        self.bounds_marginals = False  # whether those two have ever moved
        # Statistical, at CONFIDENCE, and only from a sampler that was asked for by name.
        self.marginal_interval: tuple[Floats, Floats] | None = None
        self._sizes, self._rough_marginals = wanted, True

    @cached_property
    def _owner(self) -> Ints:
        return owners(starts(self._sizes))

    @property
    def estimate(self) -> float | None:
        """The best estimate, within the bounds; None if nothing supports one."""
        if self.lower == self.upper:
            return self.lower
        if best := self._best():
            return min(max(best.value, self.lower), self.upper)
        if self.upper - self.lower <= 2 * TOLERANCE and not self.stand_in:
            return (self.lower + self.upper) / 2
        if self.stand_in is None or self.upper == math.inf:
            return None
        middle = float(np.logaddexp(self.lower, self.upper)) - math.log(2)
        return self.upper if self.stand_in == "upper" else min(max(middle, self.lower), self.upper)

    @property
    def interval(self) -> Interval | None:
        """The statistical interval of the best estimate, within the bounds, if it has one."""
        best = self._best() if self.lower < self.upper else None
        if best is None or best.interval is None:
            return None
        return max(best.interval[0], self.lower), min(best.interval[1], self.upper)

    def is_within(self, error: float) -> bool:
        """Return whether the estimate's interval reaches no further than this to either side."""
        estimate, interval = self.estimate, self.interval
        if estimate is None or interval is None:
            return False
        return max(estimate - interval[0], interval[1] - estimate) <= error

    def _best(self) -> Estimate | None:
        """Return the narrowest estimate that neither the bounds nor another estimate refute.

        An unbiased estimate is seldom far too high (Markov's inequality), but one that has missed
        rare heavy worlds is too low, and does not know it."""
        sampled = [each.value for each in self.estimates.values() if each.interval]
        least = max(self.lower, max(sampled, default=-math.inf) + math.log(1 - CONFIDENCE))
        standing = [
            each
            for each in self.estimates.values()
            if (ends := each.interval or (each.value, each.value))[0] <= self.upper
            and ends[1] >= least
        ]
        return min(standing, key=lambda each: (each.width, -each.value), default=None)

    def bound(self, lower: float = -math.inf, upper: float = math.inf) -> None:
        """Add certain bounds on the sum."""
        if self.lower == self.upper:  # proved, to a rounding error that other bounds may cut into
            return
        self.lower, self.upper = max(self.lower, lower), min(self.upper, upper)
        if self.upper == -math.inf:
            self.prove(-math.inf)

    def bound_nearly(self, lower: float, upper: float, factor: float = 0.0) -> None:
        """Add bounds that hold but for rounding, on the logarithm less `factor`."""
        if upper > -math.inf:
            lower -= _SUM_ROUNDING * (1 + abs(lower) + abs(factor))
            upper += _SUM_ROUNDING * (1 + abs(upper) + abs(factor))
        self.bound(lower + factor, upper + factor)

    def bound_marginals(self, lower: Floats, upper: Floats) -> None:
        """Add certain bounds on the probability of each state."""
        if self.exact or not self.wants_marginals:
            return
        self.bounds_marginals = True
        self.marginal_lower = np.maximum(self.marginal_lower, lower)
        self.marginal_upper = np.minimum(self.marginal_upper, upper)
        self.marginals = self._fitted(self.marginals)

    def bound_states(self, lower: Floats, upper: Floats) -> None:
        """Add certain bounds on the logarithm of the weight of the worlds with each state."""
        with np.errstate(invalid="ignore", over="ignore"):
            least = 1 / (1 + np.exp(self._of_other_states(upper) - lower))
            most = 1 / (1 + np.exp(self._of_other_states(lower) - upper))
            least = np.fmax(least, 1 - np.exp(self._of_other_states(upper) - self.lower))
            most = np.fmin(most, np.exp(upper - self.lower))
        self.bound_marginals(np.fmax(least - _ROUNDING, 0), np.fmin(most + _ROUNDING, 1))

    def guess(
        self, estimate: float | None, interval: Interval | None = None, source: Hashable = None
    ) -> None:
        """Offer an estimate of the sum in place of its source's last. None withdraws that."""
        if estimate is None:
            self.estimates.pop(source, None)
        else:
            self.estimates[source] = Estimate(estimate, interval)

    def guess_marginals(self, marginals: Floats, *, rough: bool = False) -> None:
        """Offer estimates of the marginals. Rough ones never replace others that were not."""
        if self.wants_marginals and not self.exact and (self._rough_marginals or not rough):
            self.marginals, self._rough_marginals = self._fitted(marginals), rough

    def prove(self, log_sum: float, marginals: Floats | None = None) -> None:
        """Give the sum, exact but for rounding, and the exact marginals if they are known."""
        if self.whole and self.number is None:
            if log_sum == -math.inf:
                return self.prove_number(0)
            return self.bound_nearly(log_sum, log_sum)
        self.lower = self.upper = log_sum
        if marginals is not None:
            self.marginals = self.marginal_lower = self.marginal_upper = marginals
        is_all = (marginals is not None or not self.wants_marginals) and not self.draws
        self.exact, self.marginal_interval = self.exact or is_all or log_sum == -math.inf, None
        return None

    def prove_number(self, number: int | Decimal) -> None:
        """Give the sum as a whole number."""
        self.number = as_decimal(number)
        self.prove(log_of(self.number))

    def prove_empty(self) -> Engine[None]:
        """Prove all that is wanted of a sum over no variables, which is 1."""
        if self.whole:
            self.prove_number(1)
        else:
            self.prove(0.0, np.zeros(0))
        while self.draws and not self.exact:
            self.add_worlds(np.zeros((0, batch := self.draws.next_batch()), np.uint8))
            yield 1000 * batch

    def add_worlds(self, worlds: Numbers, log_weights: Floats | None = None) -> None:
        """Give independent worlds, a column each: exact draws, unless they have weights. Even none
        says that there are some."""
        assert self.draws
        wanted = slice(self.draws.missing)
        self.draws.keep(worlds[:, wanted], None if log_weights is None else log_weights[wanted])
        self.draws.missing -= worlds[:, wanted].shape[1]
        self.exact = not self.draws.missing

    def _of_other_states(self, logs: Floats) -> Floats:
        """For each state, the log of the sum over its variable's other states; no subtraction."""
        others = np.full(len(logs), -np.inf)
        size_of = self._sizes[self._owner]
        for size in np.unique(self._sizes):
            rows = logs[size_of == size].reshape(-1, size)
            sums = np.full_like(rows, -np.inf)
            sums[:, 1:] = np.logaddexp.accumulate(rows[:, :-1], axis=1)
            later = np.logaddexp.accumulate(rows[:, :0:-1], axis=1)[:, ::-1]
            sums[:, :-1] = np.logaddexp(sums[:, :-1], later)
            others[size_of == size] = sums.ravel()
        return others

    def _fitted(self, marginals: Floats) -> Floats:
        """Distributions inside the bounds: clip, then share what is missing by the room left."""
        fitted = np.clip(marginals, self.marginal_lower, self.marginal_upper)
        missing = (1 - np.bincount(self._owner, fitted))[self._owner]
        room = np.where(missing > 0, self.marginal_upper - fitted, fitted - self.marginal_lower)
        share = room / np.maximum(np.bincount(self._owner, room), 1e-300)[self._owner]
        return np.clip(fitted + missing * share, self.marginal_lower, self.marginal_upper)


class Ratio(NamedTuple):
    """Natural logarithms of a probability."""

    estimate: float | None
    lower: float
    upper: float
    interval: tuple[float, float] | None


def _share(part: float, rest: float, undefined: float) -> float:
    """log(part / (part + rest)), from logarithms."""
    odds = rest - part
    return undefined if math.isnan(odds) else -float(np.logaddexp(0.0, odds))


def ratio(event: SumRecord, negation: SumRecord, offset: float = 0.0) -> Ratio:
    """The event's share of two sums. `offset` is the event's constant less the negation's.

    With W the worlds found and Q the mass left, these are Poole's (1996) bounds,
    W(event) / (W + Q) and (W(event) + Q) / (W + Q), with only the part of Q on each side.
    """
    lower = _share(event.lower + offset, negation.upper, -math.inf)
    upper = _share(event.upper + offset, negation.lower, 0.0)
    part, rest = event.estimate, negation.estimate
    if part is None or rest is None or (part := part + offset) == rest == -math.inf:
        return Ratio(None, lower, upper, None)
    estimate = min(max(_share(part, rest, lower), lower), upper)
    if event.interval is None and negation.interval is None:
        return Ratio(estimate, lower, upper, None)
    (part_down, part_up), (rest_down, rest_up) = _reach(event), _reach(negation)
    least = _share(part - math.hypot(part_down, rest_up), rest, -math.inf)
    most = _share(part, rest - math.hypot(part_up, rest_down), 0.0)
    return Ratio(estimate, lower, upper, (least, most))


def _reach(record: SumRecord) -> tuple[float, float]:
    """How far the interval reaches below and above the estimate. Independent errors add in
    squares."""
    if record.lower == record.upper:
        return 0.0, 0.0
    if record.interval is None or record.estimate is None or record.estimate == -math.inf:
        return math.inf, math.inf
    return record.estimate - record.interval[0], record.interval[1] - record.estimate
