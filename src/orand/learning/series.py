"""Fitting a dynamic network to time series: the Baum-Welch algorithm, for any factored state.

A table that every step shares gathers its expected counts from all of them.
"""

import copy
import math
from typing import Any

import numpy as np

from orand.batch.series.reading import read_series
from orand.inference.series.plan import Plan
from orand.inference.series.sweeper import Sweeper
from orand.learning.em import EM, Expected, FitRecord, normalised
from orand.learning.fitting import Fitting
from orand.learning.networks import Prior
from orand.learning.sensitivity import row_starts
from orand.model.dynamic import DynamicNetwork
from orand.model.errors import ImpossibleEvidence, InputError
from orand.runtime.arrays import Floats, zeros
from orand.runtime.engine import Engine


def fit_dynamic(
    structure: DynamicNetwork,
    data: Any,
    hidden: list[Any],
    missing: list[Any],
    start: object,
    prior: Prior,
    fitting: Fitting,
) -> DynamicNetwork:
    """Return the structure with tables that are fitted to one series, or to a list of them."""
    if fitting.executor is not None:
        raise InputError("a fit to time series takes no executor")
    variables, shape = structure.variables, structure.tables
    usable = set(range(len(variables))).difference(variables.indices(hidden))
    series = read_series(data, variables, missing=missing, only=usable).series
    seen = series.columns[series.states.max(axis=1) >= 0]
    if not len(seen) + len(series.weighed):
        raise InputError("the series has no column that observes a variable of the network")
    fitting.inquiry.reserve(2 * series.states.nbytes + 32 * shape.values.nbytes)
    fitting.inquiry.stats.update(rows=series.length)
    pseudo, row_start = prior.counts(shape), row_starts(shape)
    if prior.expert:
        pseudo = prior.weight * _entries_of(prior.expert, "prior", structure)
    given = start if start is not None else prior.expert
    first = np.ones(len(pseudo)) if given is None else _entries_of(given, "start", structure)
    noises = fitting.noises(len(first), is_symmetric=given is None and len(seen) < len(variables))
    starts = [normalised(first * noise, row_start) for noise in noises]
    record = FitRecord(starts[0])

    def engine() -> Engine[None]:
        roles = series.roles(variables.sizes, zeros(0))._replace(counts=True)
        sweeper = Sweeper(Plan(structure, roles, fitting.budget), series, fitting.budget)

        def expect(logs: Floats) -> Engine[Expected]:
            try:
                counts = yield from sweeper.sum(np.exp(logs), np.zeros((0, 0)))
            except ImpossibleEvidence:
                return Expected(-math.inf, np.zeros(len(logs)))
            return Expected(sweeper.log_sum, counts)

        em = EM(expect, row_start, pseudo, record)
        yield from em.run(starts, fitting.tolerance, series.length)

    def build(entries: Floats) -> DynamicNetwork:
        model = copy.copy(structure)
        model.tables = shape._replace(values=entries.copy())
        return model

    fit = fitting.run(engine(), record, build, exact=False)
    fitted: DynamicNetwork = fit.model
    fitted.fit = fit
    return fitted


def _entries_of(other: object, role: str, structure: DynamicNetwork) -> Floats:
    """Return the entries of a network like the structure, in the layout of the structure's own."""
    if not isinstance(other, DynamicNetwork) or other.variables != structure.variables:
        raise InputError(f"the {role} must be a dynamic network with the structure's variables")
    tables = structure.tables._replace(values=np.empty(len(structure.tables.values)))
    for variable, name in enumerate(structure.variables.names):
        for initial, place in ((True, structure.initial_of[variable]), (False, variable)):
            own, theirs = (model.table(name, initial=initial) for model in (structure, other))
            if set(own.scope) != set(theirs.scope):
                raise InputError(f"{name!r} has other parents in the {role} than in the structure")
            axes = [*map(theirs.scope.index, own.scope)]
            tables.array(place)[...] = theirs.values.transpose(axes)
    return tables.values
