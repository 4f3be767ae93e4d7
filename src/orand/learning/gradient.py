"""The derivative of ln Z by each entry of a network."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from orand.batch.intake import Intake
from orand.batch.rows import take_table
from orand.learning.derivatives import Derivatives, peaks_of, tabulated
from orand.model.answers import Answer
from orand.model.errors import InputError
from orand.model.evidence import Evidence
from orand.model.networks import MarkovNetwork, Model
from orand.problem.potential import potentials
from orand.problem.problem import decompose
from orand.queries.question import Question
from orand.runtime.arrays import Floats
from orand.runtime.clock import off_the_clock
from orand.runtime.engine import Engine
from orand.solvers.inquiry import Inquiry
from orand.solvers.sums.hub import refusal, reserve_network

_LARGEST_LOGARITHM = 1e7  # of a sum; beside a larger one, a double keeps too few digits of a ratio


@dataclass(frozen=True, kw_only=True)
class _GradientAnswer(Answer):
    arrays: list[Floats] = field(default_factory=list, repr=False)


@dataclass(frozen=True)
class Gradient(Question[MarkovNetwork, _GradientAnswer]):
    name, models, needs = "gradient", (MarkovNetwork,), "a Bayesian or Markov network"

    rows: Intake | None

    def solve(self, model: MarkovNetwork, evidence: Evidence, inquiry: Inquiry) -> _GradientAnswer:
        found = _GradientAnswer(status="bounded")

        def engine() -> Engine[None]:
            nonlocal found
            arrays = yield from _gradient(model, evidence, self.rows, inquiry)
            found = _GradientAnswer(status="exact", arrays=arrays)

        return inquiry.run(engine(), lambda: (-math.inf, math.inf), lambda: found)


def _gradient(
    model: MarkovNetwork, evidence: Evidence, rows: Intake | None, inquiry: Inquiry
) -> Engine[list[Floats]]:
    network, budget = tabulated(model, lambda _: True), inquiry.budget
    reserve_network(network, inquiry, marginals=False)
    inquiry.reserve(4 * network.tables.values.nbytes)
    tables, allowed, _, stage = decompose(network, evidence)
    if not np.logical_or.reduceat(allowed, np.cumsum(tables.sizes) - tables.sizes).all():
        raise refusal(model, evidence, inquiry)
    # Each table gives up its greatest entry, so that huge logarithms cost no digits.
    peaks = peaks_of(tables.values, tables.start)
    tables = tables._replace(values=tables.values - peaks)
    if rows is None:
        derivatives = Derivatives(tables, allowed, stage)
        yield from derivatives.prepare(budget, 1)
        least, found = yield from derivatives.at(tables.values)
        if least == -math.inf:
            raise refusal(model, evidence, inquiry)
        found -= least
    else:
        with off_the_clock():
            from orand.learning.row_gradient import row_gradient
        least, found = yield from row_gradient(tables, allowed, rows, model.variables, budget)
    if model.logarithmic and least < -_LARGEST_LOGARITHM:
        raise InputError("these logarithms lie too far apart for a gradient in double precision")
    with np.errstate(over="ignore"):
        values = np.exp(found + (tables.values if model.logarithmic else -peaks))
    return [part.table for part in potentials(network.tables._replace(values=values))]


def gradient(model: Model, **options: Any) -> list[Floats]:
    """Compute the derivative of ln Z by every entry of a network, exactly.

    Z is the sum that `partition` gives: for a Bayesian network, the probability of the evidence.
    Each entry is varied alone, and the derivative by an entry of zero is right too. An entry times
    its derivative is the posterior of its cell. If the network holds logarithms, it is those that
    are varied, so the result is that posterior.

    Parameters
    ----------
    model
        A Bayesian or Markov network.
    **options
        `given`, `time` and the other keywords of `orand.Options`. It is an error if time runs out.
        A table of evidence gives the total of its rows' gradients.

    Returns
    -------
    list of arrays
        One for each of `model.factors`, in that order and of the same shape.

    Examples
    --------
    >>> pair = orand.MarkovNetwork({"a": 2}, [("a", [0, 1]), ("a", [3, 2])])
    >>> [table.round(6).tolist() for table in orand.gradient(pair)]
    [[1.5, 1.0], [0.0, 0.5]]
    """
    rows, shared = take_table(options)
    answer: Any = Gradient(rows).ask(model, shared)
    if answer.status != "exact":
        raise InputError("the time ran out before the gradient was known")
    return list(answer.arrays)
