"""`estimate`: the tables of a network of known structure, from data that may have gaps.

Each row of a conditional table is its counts and pseudo-counts, normalised: for complete data, the
mean of its Dirichlet posterior (Heckerman, Geiger and Chickering, "Learning Bayesian networks",
1995). With gaps the counts are expected ones.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeVar, overload

import numpy as np

from orand.formats.source import MAX_ENTRIES
from orand.formats.writers.contents import is_bayesian
from orand.learning.data import cases_of, rows_of, weights_of
from orand.learning.fitting import Fitting
from orand.learning.networks import Cases, Prior, fit_bayesian
from orand.model.dynamic import DynamicNetwork
from orand.model.errors import InputError
from orand.model.networks import BayesianNetwork, MarkovNetwork, Model
from orand.model.states import State
from orand.model.tables import Tables
from orand.model.variables import Name, Variables, as_list
from orand.runtime.arrays import ints, starts
from orand.runtime.clock import off_the_clock

N = TypeVar("N", bound=MarkovNetwork | DynamicNetwork)


@overload
def estimate(structure: N, data: Any, **options: Any) -> N: ...
@overload
def estimate(structure: object, data: Any, **options: Any) -> BayesianNetwork: ...
def estimate(
    structure: Any,
    data: Any,
    *,
    hidden: Mapping[Any, Iterable[State] | int] | Iterable[Name] | Name = (),
    weights: str | Iterable[float] | None = None,
    start: Model | None = None,
    prior: float | Model | None = None,
    sample_size: float | None = None,
    states: Mapping[Any, Iterable[State]] | None = None,
    missing: Iterable[object] | str | float = (),
    restarts: int | None = None,
    tolerance: float = 1e-7,
    **options: Any,
) -> MarkovNetwork | DynamicNetwork:
    """Estimate the tables of a network from data, by EM where that has gaps.

    Parameters
    ----------
    structure
        A dict from each variable to its parents, a directed graph of NetworkX or pgmpy, or a
        Bayesian, Markov or dynamic network, which lends its scopes and states but not its tables.
    data
        A CSV file, a data frame or a dict of columns. Other columns are passed over. For a dynamic
        network it is a time series, or a list of them.
    hidden
        Variables that are never observed: their names, or a dict of their states or of how many.
    weights
        How many cases each row stands for: the heading of a column, or the numbers.
    start
        A network from whose tables the climb begins.
    prior
        A number that is added to every count: 1 by default, and 0 for maximum likelihood. Or an
        expert's network, each row of which counts as `sample_size` cases, 10 by default.
    sample_size
        Without a `prior`: so many cases are spread evenly over each table, which is the BDeu prior.
    states
        A dict of states by variable. Others come from the networks given, or else from the data.
    missing
        Cells that stand for a gap, beside empty ones and the usual NA, N/A and ?.
    restarts
        How many starts to try. The default is 5 if hidden variables have no start, and otherwise 1.
    tolerance
        The climb ends when it gains less than this in log-likelihood for each case.
    **options
        `time`, `memory`, `threads`, `seed`, `progress` and `executor`, as in `orand.Options`.

    Returns
    -------
    BayesianNetwork, MarkovNetwork or DynamicNetwork
        Its `fit` is a `FitAnswer`, with `log_likelihood` and `converged`.

    Examples
    --------
    >>> days = {"rain": ["yes", "no", None, "no"], "wet": ["yes", "no", "yes", "no"]}
    >>> lawn = orand.estimate({"wet": ["rain"]}, days, prior=0)
    >>> round(lawn.table("rain")[{"rain": "yes"}], 3), lawn.fit.converged
    (0.5, True)
    """
    fitting, belief = Fitting(restarts, tolerance, options), Prior.of(prior, sample_size)
    unobserved, marks = ([] if given is None else as_list(given) for given in (hidden, missing))
    if isinstance(structure, DynamicNetwork):
        if weights is not None or states is not None:
            raise InputError(
                "a fit to time series takes no weights, and its states are the network's"
            )
        with off_the_clock():
            from orand.learning.series import fit_dynamic
        return fit_dynamic(structure, data, unobserved, marks, start, belief, fitting)
    is_markov = isinstance(structure, MarkovNetwork) and not isinstance(structure, BayesianNetwork)
    if is_markov and not structure.compact:
        names, own = list(structure.variables.names), structure.tables
        scopes = [[names[v] for v in own.scope_of(table)] for table in range(own.number)]
    else:
        names = list(parents := _parents(structure))
        scopes = [[*parents[child], child] for child in names]
    known: dict[str, Any] = {}
    for lender in (prior, start, structure):
        if isinstance(lender, Model):
            lent = lender.variables
            known |= {name: lent[name].states for name in names if name in lent}
    for given in (states or {}, hidden if isinstance(hidden, Mapping) else {}):
        known |= {str(name): own for name, own in given.items()}
    rows, unseen = rows_of(data), {*map(str, unobserved)}
    variables, observed = cases_of(rows.blanked(marks), names, known, unseen)
    cases = Cases(variables, _shape(variables, scopes), observed, weights_of(rows, weights))
    gaps = int(np.count_nonzero(observed < 0)) - len(unseen) * rows.count
    fitting.inquiry.stats.update(rows=rows.count, gaps=gaps)
    if is_markov:
        with off_the_clock():
            from orand.learning.markov import fit_markov
        fit = fit_markov(cases, belief, start, fitting)
    else:
        fit = fit_bayesian(cases, belief, start, fitting)
    model: MarkovNetwork = fit.model
    if isinstance(structure, Model):
        model = model.with_notes(structure.notes)
    model.fit = replace(fit, model=model)
    return model


def _shape(variables: Variables, named: list[list[str]]) -> Tables:
    """Return tables with these scopes and no entries."""
    scopes = [[*variables.indices(scope[:-1]), *variables.indices(scope[-1:])] for scope in named]
    lengths = [math.prod(variables.sizes[scope].tolist()) for scope in scopes]
    if sum(lengths) > MAX_ENTRIES:
        raise InputError(f"the tables would have more than {MAX_ENTRIES:,} entries, the limit")
    scope = ints([variable for scope in scopes for variable in scope])
    return Tables(variables.sizes, starts([*map(len, scopes)]), scope, starts(lengths), np.empty(0))


def _parents(structure: Any) -> dict[str, list[str]]:
    """Return the parents of every variable, also of those that are named only as parents."""
    if isinstance(structure, BayesianNetwork) and is_bayesian(structure):
        return {name: list(structure.parents(name)) for name in structure.variables.names}
    arcs = getattr(structure, "pred", structure)
    if not isinstance(arcs, Mapping) or not arcs:
        raise InputError(
            "the structure must be a network without constraints, a directed graph,"
            " or a dict from variables to their parents"
        )
    parents = {str(child): list(map(str, as_list(own))) for child, own in arcs.items()}
    return parents | {name: [] for own in parents.values() for name in own if name not in parents}
