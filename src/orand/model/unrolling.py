"""A model of two slices of time, repeated over a horizon."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from orand.model.errors import InputError, suggestion
from orand.model.influence import InfluenceDiagram
from orand.model.networks import BayesianNetwork, Scope, shaped
from orand.model.variables import Domains, Variables, as_list

_Tables: TypeAlias = Mapping[str, tuple[Scope, ArrayLike]]

BEFORE = "[t-1]"


def unroll(
    variables: Domains,
    horizon: int,
    *,
    initial: _Tables,
    transition: _Tables,
    decisions: Mapping[str, Scope] | None = None,
    utilities: _Tables | None = None,
    discount: float = 1.0,
) -> BayesianNetwork | InfluenceDiagram:
    """Repeat a model of two slices of time over a horizon.

    In a scope, `x` is of the same slice and `x[t-1]` of the one before. In the result, slice t has
    the variables `x[t]`, from 0.

    Parameters
    ----------
    variables
        Those of one slice: a dict from each name to its states, or to their number.
    horizon
        The number of slices.
    initial
        The first slice's tables, as `(parents, probabilities)`, where they differ from the others'.
    transition
        The tables of every later slice.
    decisions
        What each decision sees.
    utilities
        Each one's `(scope, table)`. One that looks back begins in the second slice.
    discount
        The utilities of slice t are multiplied by `discount ** t`.

    Returns
    -------
    BayesianNetwork or InfluenceDiagram
        A diagram if there are decisions or utilities.

    Examples
    --------
    >>> unroll(
    ...     {"rain": 2},
    ...     3,
    ...     initial={"rain": ([], [0.5, 0.5])},
    ...     transition={"rain": (["rain[t-1]"], [[0.7, 0.3], [0.3, 0.7]])},
    ... ).parents("rain[2]")
    ('rain[1]',)
    """
    if isinstance(horizon, bool) or not isinstance(horizon, int | np.integer) or horizon < 1:
        raise InputError(f"the horizon must be a whole number of at least 1, not {horizon!r}")
    one = Variables.of(variables)
    first = {**transition, **initial}
    for name, (scope, _) in first.items():
        if _looks_back(scope):
            raise InputError(f"{name!r} depends on the slice before, so it needs an initial table")
    every = Variables.of({f"{name}[{t}]": states for t in range(horizon) for name, states in one})
    chance = {
        _at(one, name, t)[0]: (_at(one, scope, t), table)
        for t in range(horizon)
        for name, (scope, table) in (transition if t else first).items()
    }
    if decisions is None and utilities is None:
        return BayesianNetwork(every, chance)
    rewards = {}
    for t in range(horizon):
        for name, (scope, table) in (utilities or {}).items():
            if t or not _looks_back(scope):
                _, values = shaped(every, names := _at(one, scope, t), table, np.float64)
                rewards[f"{name}[{t}]"] = (names, discount**t * values)
    return InfluenceDiagram(every, chance, _information(one, decisions or {}, horizon), rewards)


def _information(
    one: Variables, decisions: Mapping[str, Scope], horizon: int
) -> dict[str, list[str]]:
    """Return what each decision sees, which includes the decisions of the slice before."""
    parents = {}
    for t in range(horizon):
        for name, scope in decisions.items():
            seen = [*map(str, as_list(scope)), *(f"{earlier}{BEFORE}" for earlier in decisions)]
            present = [each for each in dict.fromkeys(seen) if t or not each.endswith(BEFORE)]
            parents[_at(one, name, t)[0]] = _at(one, present, t)
    return parents


def _looks_back(scope: Scope) -> bool:
    return any(str(name).endswith(BEFORE) for name in as_list(scope))


def _at(one: Variables, scope: Scope, t: int) -> list[str]:
    """Return the names that a scope stands for in slice t."""
    names = []
    for written in map(str, as_list(scope)):
        if (name := written.removesuffix(BEFORE)) not in one:
            raise InputError(f"a slice has no variable {name!r}{suggestion(name, one.names)}")
        names.append(f"{name}[{t - (name != written)}]")
    return names
