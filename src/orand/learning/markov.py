"""The tables of a Markov network, by L-BFGS on their logarithms.

The gradient of the likelihood is the counts that the data expects, less those that the model does.
Pseudo-counts stand for rows spread evenly over all worlds, which keeps every entry above zero.
"""

import math
from collections.abc import Iterable

import numpy as np

from orand.learning.counts import expectation
from orand.learning.derivatives import peaks_of
from orand.learning.em import Expect, FitRecord, total_of
from orand.learning.experts import factors_like
from orand.learning.fitting import Fitting
from orand.learning.networks import Cases, Prior
from orand.model.errors import InputError
from orand.model.fit import FitAnswer
from orand.model.networks import MarkovNetwork
from orand.runtime.arrays import Floats
from orand.runtime.clock import off_the_clock
from orand.runtime.engine import Engine

_LOWEST_START = -30.0  # the logarithm of an entry, below its table's greatest
_RARE = 1e-3  # the least share of the counts by which a step is scaled


def fit_markov(cases: Cases, prior: Prior, start: object, fitting: Fitting) -> FitAnswer:
    variables, shape, states, weights = cases
    if prior.expert:
        raise InputError("the prior of a Markov network must be a number")
    cases.reserve(fitting)

    def build(logs: Floats) -> MarkovNetwork:
        entries = np.exp(logs - peaks_of(logs, shape.start))
        return MarkovNetwork.from_tables(variables, shape._replace(values=entries))

    first = np.zeros(shape.start[-1]) if start is None else factors_like(start, variables, shape)
    first = (first - peaks_of(first, shape.start)).clip(_LOWEST_START)
    has_hidden = bool((states.max(axis=1, initial=-1) < 0).any())
    noises = fitting.noises(len(first), is_symmetric=has_hidden and start is None)
    starts = (first + np.log(noise) for noise in noises)
    record, budget = FitRecord(first), fitting.budget.share(0.5)

    def engine() -> Engine[None]:
        yield 0
        with (
            expectation(shape, states, weights, budget, fitting.executor) as data,
            expectation(shape, np.full((len(variables), 1), -1), np.ones(1), budget) as model,
        ):
            _ascend(data, model, cases, prior, starts, fitting, record)

    return fitting.run(engine(), record, build, exact=False)


def _ascend(
    data: Expect,
    model: Expect,
    cases: Cases,
    prior: Prior,
    starts: Iterable[Floats],
    fitting: Fitting,
    record: FitRecord,
) -> None:
    """Climb from each start, which holds logarithms, as the record's entries do.

    `model` is the E step of one row that observes nothing. SciPy owns the loop, so each round is
    handed to `Fitting.drive`.
    """
    with off_the_clock():
        from scipy.optimize import minimize

    variables, shape, states, weights = cases
    rows, pseudo_counts = float(weights.sum()), prior._replace(is_spread=True).counts(shape)
    mass, tolerance = max(rows + prior.weight, 1e-300), fitting.tolerance
    # A variable of no table is uniform, which the sums leave out.
    unused = np.bincount(shape.scope, minlength=len(variables)) == 0
    uniform = -float(np.log(shape.sizes[unused]) @ ((states[unused] >= 0) @ weights))

    def evaluate(logs: Floats) -> Engine[tuple[float, Floats]]:
        (seen, counts), (log_sum, beliefs) = (yield from data(logs)), (yield from model(logs))
        objective = seen + total_of(pseudo_counts, logs) - mass * log_sum
        record.offer(logs, seen - rows * log_sum + uniform, objective + uniform)
        yield 1_000_000
        return -objective / mass, beliefs - (counts + pseudo_counts) / mass

    def loss(scaled: Floats, scale: Floats) -> tuple[float, Floats]:
        value, gradient = fitting.drive(evaluate(scaled * scale), record)
        return value, gradient * scale

    converged = False
    for start in starts:
        before = record.objective
        # An entry's curvature is about its share of the counts, so rare entries get longer steps.
        scale = ((fitting.drive(data(start), record).counts + pseudo_counts) / mass + _RARE) ** -0.5
        limits = {"ftol": tolerance / 100, "gtol": math.sqrt(tolerance) / 100, "maxcor": 20}
        result = minimize(loss, start / scale, (scale,), "L-BFGS-B", jac=True, options=limits)
        if record.objective > before:
            converged = bool(result.success or np.square(result.jac).sum() < tolerance)
    record.converged = converged
