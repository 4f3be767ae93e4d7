"""Estimates for a dynamic network whose interface is too wide to be exact.

Filtering projects the belief on to a product of marginals after every step (Boyen and Koller,
1998). Any other question goes to the unrolled network. Both use the engines of ordinary networks.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from orand.inference.series.series import Series
from orand.model.dynamic import DynamicNetwork
from orand.model.evidence import Evidence
from orand.model.networks import MarkovNetwork
from orand.model.variables import Variables
from orand.runtime.arrays import Floats, Numbers, starts
from orand.runtime.budget import Budget
from orand.solvers.inquiry import Inquiry
from orand.solvers.optima.mpe import most_probable
from orand.solvers.options import METHODS, Options
from orand.solvers.sums.marginals import posteriors
from orand.solvers.sums.network_sum import sum_of
from orand.solvers.sums.sample import draw_samples


def _inquiry(budget: Budget, method: str, share: float = 1) -> Inquiry:
    """Return the limits of one part of a question, which has this share of the time left."""
    time = None if budget.time == math.inf else max(budget.left(), 0) * share
    limits = Options(time=time, memory=budget.memory_cap, threads=budget.threads, seed=budget.seed)
    return Inquiry("a series", limits | {"method": method}, METHODS)


def _marginals(network: MarkovNetwork, evidence: Evidence, inquiry: Inquiry) -> Floats:
    everything = np.arange(len(network.variables))
    return posteriors(network, evidence, everything, False, inquiry).numbers[0]


class Projection:
    """A filter whose belief is a marginal for each variable; that before a first step is None."""

    def __init__(self, model: DynamicNetwork, budget: Budget) -> None:
        tables, variables = model.tables, model.variables
        self._start, self._budget = variables.state_start, budget
        first = tables.select(model.initial_of)._replace(sizes=variables.sizes)
        self._first = MarkovNetwork.from_tables(variables, first)
        later = tables.select(np.arange(len(variables)))
        self._later = MarkovNetwork.from_tables(Variables(tables.sizes), later)

    def step(self, belief: Floats | None, found: dict[int, Floats]) -> Floats:
        """Return the next belief, given the likelihoods of the observed variables."""
        inquiry = _inquiry(self._budget, "ijgp")
        return _marginals(*self._posed(belief, found), inquiry)[: self._start[-1]]

    def log10_chance(self, belief: Floats | None, found: dict[int, Floats]) -> float:
        """Return the logarithm of the probability of the findings, or NaN if time ran out."""
        estimate = sum_of(*self._posed(belief, found), _inquiry(self._budget, "ijgp")).log10
        return math.nan if estimate is None else estimate

    def _posed(
        self, belief: Floats | None, found: dict[int, Floats]
    ) -> tuple[MarkovNetwork, Evidence]:
        if belief is None:
            return self._first, Evidence(self._first.variables, found)
        priors = dict(enumerate(np.split(belief, self._start[1:-1]), len(self._start) - 1))
        return self._later, Evidence(self._later.variables, found | priors)


class Estimates:
    """Each method yields the steps that it has settled, with what it has found for them."""

    def __init__(self, model: DynamicNetwork, series: Series, budget: Budget) -> None:
        self._model, self._series, self._budget = model, series, budget

    def filtered(self, chances: list[float] | None = None) -> Iterator[tuple[int, Floats]]:
        """Yield each step's belief, and add the log10 of its findings to any `chances`."""
        projection, belief = Projection(self._model, self._budget), None
        for step in range(self._series.length):
            belief, found = None if self._series.fresh[step] else belief, self._findings(step)
            if chances is not None:
                chances.append(projection.log10_chance(belief, found))
            yield step, (belief := projection.step(belief, found))

    def smoothed(self) -> Iterator[tuple[slice, Floats]]:
        """Yield the marginals of each series, as [step, state]."""
        for steps, network, evidence, inquiry in self._unrolled("ijgp"):
            marginals = _marginals(network, evidence, inquiry)
            yield steps, marginals.reshape(steps.stop - steps.start, -1)

    def best_paths(self) -> Iterator[tuple[slice, Numbers]]:
        """Yield a good path of each series, as [variable, step]."""
        method = "local-search" if self._budget.time == math.inf else "auto"
        for steps, network, evidence, inquiry in self._unrolled(method):
            if world := most_probable(network, evidence, 1, inquiry).world:
                yield steps, world.states.reshape(steps.stop - steps.start, -1).T

    def draws(self, count: int) -> Iterator[tuple[slice, Numbers, Floats | float]]:
        """Yield paths of each series, as [path, variable, step], and their weights."""
        for steps, network, evidence, inquiry in self._unrolled("importance"):
            if len(drawn := draw_samples(network, evidence, count, inquiry)) == count > 0:
                paths = drawn.states.reshape(count, steps.stop - steps.start, -1).swapaxes(1, 2)
                yield steps, paths, 1 / count if drawn.weights is None else drawn.weights

    def _findings(self, step: int) -> dict[int, Floats]:
        series, sizes = self._series, self._model.variables.sizes
        seen = zip(series.columns.tolist(), series.states[:, step].tolist())
        found = {v: (np.arange(sizes[v]) == state).astype(float) for v, state in seen if state >= 0}
        each = np.split(series.likelihoods[step], starts(sizes[series.weighed])[1:-1])
        return found | dict(zip(series.weighed.tolist(), each))

    def _unrolled(self, method: str) -> Iterator[tuple[slice, MarkovNetwork, Evidence, Inquiry]]:
        count = len(self._model.variables)
        for first, last in itertools.pairwise(np.flatnonzero(self._series.fresh).tolist()):
            network = self._model.unroll(last - first)
            likelihoods = {
                (step - first) * count + variable: weights
                for step in range(first, last)
                for variable, weights in self._findings(step).items()
            }
            share = 0.9 * (last - first) / (self._series.length - first)
            inquiry = _inquiry(self._budget, method, share)
            yield slice(first, last), network, Evidence(network.variables, likelihoods), inquiry
