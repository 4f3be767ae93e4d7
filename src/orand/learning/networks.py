"""Fitting a Bayesian network to rows; and the cases and the prior, which other fits share."""

from typing import NamedTuple, Self

import numpy as np

from orand.learning.em import EM, FitRecord, normalised, total_of
from orand.learning.experts import conditionals_like
from orand.learning.fitting import Fitting
from orand.learning.sensitivity import row_starts
from orand.learning.tallies import observed_counts
from orand.model.compact import logarithm
from orand.model.dynamic import DynamicNetwork
from orand.model.errors import InputError
from orand.model.fit import FitAnswer
from orand.model.networks import BayesianNetwork
from orand.model.tables import Tables
from orand.model.variables import Variables
from orand.runtime.arrays import Floats, Numbers
from orand.runtime.clock import off_the_clock
from orand.runtime.engine import Engine

_EXPERT_CASES = 10.0  # that each row of an expert's tables counts as
_COPIES = 20  # of the entries, that a climb holds
_BYTES_A_TABLE = 6000  # of the plans that fill the gaps


class Cases(NamedTuple):
    variables: Variables
    shape: Tables  # without entries
    states: Numbers  # a line for each variable, with -1 for a gap
    weights: Floats

    def reserve(self, fitting: Fitting) -> None:
        entries, rows = 8 * int(self.shape.start[-1]), self.states.nbytes + self.weights.nbytes
        has_gaps = bool(self.states.min(initial=0) < 0)
        climbing = _COPIES * entries + _BYTES_A_TABLE * self.shape.number + 5 * rows
        fitting.inquiry.reserve(climbing if has_gaps else 6 * entries + rows)


class Prior(NamedTuple):
    weight: float
    is_spread: bool  # whether the weight is that of a table, and not of an entry
    expert: BayesianNetwork | DynamicNetwork | None

    @classmethod
    def of(cls, prior: object, sample_size: float | None) -> Self:
        expert = prior if isinstance(prior, BayesianNetwork | DynamicNetwork) else None
        if prior is not None and sample_size is not None and not expert:
            raise InputError("give prior or sample_size, not both")
        given = sample_size if expert or prior is None else prior
        weight = given if given is not None else _EXPERT_CASES if expert else 1
        if not isinstance(weight, int | float | np.number) or not 0 <= weight < 1e300:
            fault = "a prior must be a Bayesian network, or a finite number from 0"
            raise InputError(f"{fault}, not {weight!r}")
        return cls(float(weight), sample_size is not None, expert)

    def counts(self, shape: Tables) -> Floats:
        """Return the pseudo-count of each entry, if there is no expert."""
        lengths = np.diff(shape.start)
        return np.repeat(self.weight / np.where(self.is_spread, lengths, 1), lengths)


def _pseudo_counts(
    variables: Variables, shape: Tables, prior: Prior, start: object
) -> tuple[Floats, Floats]:
    """Return the pseudo-count of each conditional entry, and its start or else NaN."""
    counts, first = prior.counts(shape), np.full(shape.start[-1], np.nan)
    if prior.expert:
        first = conditionals_like(prior.expert, "prior", variables, shape)
        counts = np.where(np.isnan(first), 1, prior.weight * first)
    if start is not None:
        given = conditionals_like(start, "start", variables, shape)
        first = np.where(np.isnan(given), first, given)
    return counts, first


def fit_bayesian(cases: Cases, prior: Prior, start: object, fitting: Fitting) -> FitAnswer:
    variables, shape, states, weights = cases
    cases.reserve(fitting)
    row_start = row_starts(shape)

    def build(entries: Floats) -> BayesianNetwork:
        return BayesianNetwork.from_conditionals(variables, shape._replace(values=entries.copy()))

    even = normalised(np.zeros(shape.start[-1]), row_start)
    build(even)  # This refuses a cycle.
    pseudo, given = _pseudo_counts(variables, shape, prior, start)
    counts, is_given = observed_counts(shape, states, weights), ~np.isnan(given)
    record = FitRecord(normalised(counts + pseudo, row_start, np.where(is_given, given, even)))
    if states.min(initial=0) >= 0:
        likelihood = total_of(counts, logs := logarithm(record.entries))
        record.offer(record.entries, likelihood, likelihood + total_of(pseudo, logs))
        record.converged = True
        return fitting.run((0 for _ in ()), record, build, exact=True)
    with off_the_clock():
        from orand.learning.counts import expectation
        from orand.problem.relevance import barren_tables

    # The tables of variables that have no observed descendant do not bear on the data.
    is_hidden = states.max(axis=1) < 0
    uniform, allowed = shape._replace(values=logarithm(even)), np.ones(shape.sizes.sum(), np.bool_)
    barren = barren_tables(uniform, allowed, np.flatnonzero(~is_hidden))
    chosen = np.delete(np.arange(shape.number), barren)
    touches_hidden = np.logical_or.reduceat(is_hidden[shape.scope], shape.scope_start[:-1])
    touches_hidden[barren] = False
    is_blind = np.repeat(touches_hidden, np.diff(shape.start))
    first = np.where(is_given, given, normalised(counts + 1, row_start))
    noises = fitting.noises(len(first), is_symmetric=bool((is_blind & ~is_given).any()))
    varied = is_blind if is_blind.any() else np.ones(len(first), np.bool_)
    starts = [
        normalised(first * np.where(varied & ~(is_given & (not k)), noise, 1), row_start)
        for k, noise in enumerate(noises)
    ]
    record.entries = starts[0]

    def engine() -> Engine[None]:
        budget, mass = fitting.budget, max(float(weights.sum()), 1e-300)
        with expectation(shape, states, weights, budget, fitting.executor, chosen) as expect:
            yield from EM(expect, row_start, pseudo, record).run(starts, fitting.tolerance, mass)

    return fitting.run(engine(), record, build, exact=False)
