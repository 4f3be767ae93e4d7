"""One estimate from independent, identically made, unbiased estimates of a sum."""

import math

import numpy as np

from orand.records.sum_record import CONFIDENCE, Interval, SumRecord
from orand.runtime.arrays import Floats
from orand.runtime.clock import off_the_clock
from orand.sampling.means import Mean


def student(freedom: float) -> float:
    """Return how many standard errors an interval at CONFIDENCE reaches to each side."""
    with off_the_clock():
        from scipy.special import stdtrit
    return float(stdtrit(freedom, (1 + CONFIDENCE) / 2))


def interval_around(log_sum: float, reach: float) -> Interval:
    """Return the interval of a logarithm whose sum has this relative error.

    Once a few runs hold nearly all the weight, they say nothing of what heavier ones were missed.
    Only Markov's inequality is then left, and the interval has no upper end."""
    if reach < 1:
        return log_sum - reach, log_sum - math.log1p(-reach)
    return log_sum + math.log(1 - CONFIDENCE), math.inf


class Replicates:
    """Running sums of the estimates z, scaled by the largest, and of their marginals m."""

    def __init__(self, states: int) -> None:
        self.count = 0
        self._scale = -math.inf
        self._weights = np.zeros(2)  # z, z^2
        self._moments = np.zeros((3, states))  # z m, z^2 m, z^2 m^2

    def add(self, mean: Mean) -> None:
        self.count += 1
        if mean.log_sum == -math.inf:
            return
        if mean.log_sum > self._scale:
            shrink = math.exp(self._scale - mean.log_sum)
            self._weights *= [shrink, shrink**2]
            self._moments *= [[shrink], [shrink**2], [shrink**2]]
            self._scale = mean.log_sum
        weight = math.exp(mean.log_sum - self._scale)
        self._weights += [weight, weight**2]
        if mean.marginals is not None:
            mass = weight * mean.marginals
            self._moments += [mass, weight * mass, mass**2]

    def marginals(self) -> tuple[Floats, Floats]:
        """Ratios of sums, and their standard errors by the delta method."""
        (total, squares), (mass, cross, mass_squares) = self._weights, self._moments
        marginals = mass / total
        spread = np.maximum(mass_squares - 2 * marginals * cross + marginals**2 * squares, 0)
        return marginals, np.sqrt(spread * self.count / max(self.count - 1, 1)) / total

    @property
    def log_sum(self) -> float:
        return (
            self._scale + math.log(self._weights[0] / self.count) if self._weights[0] else -math.inf
        )

    @property
    def effective(self) -> float:
        """How many estimates of equal weight would be as good."""
        total, squares = self._weights.tolist()
        return float(total**2 / squares) if total else 0.0

    def _reach(self, freedom: float) -> float:
        if freedom <= 0 or not self.effective:
            return math.inf
        error = math.sqrt(max(self.count / self.effective - 1, 0) / (self.count - 1))
        return student(freedom) * error

    def interval(self, freedom: float, widening: float = 1) -> Interval:
        """Return Student's interval with so many degrees of freedom."""
        return interval_around(self.log_sum, widening * self._reach(freedom))

    def report(self, record: SumRecord, apart: "Replicates | None" = None) -> None:
        """Write the estimates and Student's intervals, and a lower bound on the sum that holds at
        the same confidence whatever the weights are like (Markov's inequality).

        If these estimates share their samples, the errors are those of independent ones from the
        same samples taken `apart`, which are no smaller.
        """
        if self._scale == -math.inf:
            return
        apart, (marginals, errors) = apart or self, self.marginals()
        errors = apart.marginals()[1] if apart.effective else errors
        reach = apart._reach(self.count - 1)
        interval = interval_around(self.log_sum, reach) if self.count > 1 else None
        record.guess(self.log_sum, interval)
        record.guess_marginals(marginals)
        record.stats["markov_lower"] = self.log_sum + math.log(1 - CONFIDENCE)
        if interval and record.wants_marginals:
            quantile, errors = student(self.count - 1), errors + (interval[1] == math.inf)
            lower, upper = record.marginals + np.outer([-quantile, quantile], errors)
            record.marginal_interval = (np.maximum(lower, 0), np.minimum(upper, 1))
