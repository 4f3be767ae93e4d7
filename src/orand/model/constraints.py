"""Constraints written in code, and the networks that hold them."""

import functools
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from orand.model.compact import CompactFactor, Constraint, Scope
from orand.model.errors import InputError
from orand.model.formulas import Atom, Formula, junction
from orand.model.functions import results
from orand.model.grammar import bound
from orand.model.networks import CostNetwork, Network
from orand.model.variables import Domains, Name, Variables, as_list, in_order
from orand.runtime.arrays import Flags, Floats, Ints

N = TypeVar("N", bound=Network)


class Relation(CompactFactor):
    """A list of distinct tuples of states: all those that are allowed, or all that are not."""

    def __init__(self, scope: Sequence[int], tuples: Ints, allowed: bool, text: str) -> None:
        self.scope, self.text = tuple(scope), text
        self.tuples, self.allowed = tuples, allowed

    def weight(self, world: Ints) -> float:
        return float((self.tuples == world[list(self.scope)]).all(axis=1).any() == self.allowed)

    def tabulate(self, sizes: Ints) -> Floats:
        return self.flags(sizes).astype(np.float64)

    def flags(self, sizes: Ints) -> Flags:
        table = np.full(sizes[list(self.scope)], not self.allowed)
        table[tuple(self.tuples.T)] = self.allowed
        return table


def _described(variables: Variables, names: Scope) -> tuple[list[int], str]:
    """Return a relation's scope, and how messages call it."""
    if not (scope := variables.indices(in_order(names, "a scope"))):
        raise InputError("a relation needs at least one variable")
    return scope, f"the relation over ({', '.join(variables.each_name(scope))})"


class _Listed(Constraint):
    _allowed: bool

    def __init__(self, scope: Scope, tuples: Iterable[Sequence[Name] | Name]) -> None:
        self._scope = scope
        self._tuples = [
            (one,) if isinstance(one, str | int | np.generic) else tuple(one) for one in tuples
        ]

    def bind(self, variables: Variables) -> Relation:
        scope, text = _described(variables, self._scope)
        for one in self._tuples:
            if len(one) != len(scope):
                raise InputError(f"{text} needs {len(scope)} states in each tuple, not {one!r}")
        tuples = np.empty((len(self._tuples), len(scope)), np.int64)
        for place, variable in enumerate(scope):
            state = functools.cache(functools.partial(variables.state_index, variable))
            names = map(str, map(operator.itemgetter(place), self._tuples))
            tuples[:, place] = np.fromiter(map(state, names), np.int64)
        tuples = tuples[np.lexsort(tuples.T[::-1])]
        distinct = np.diff(tuples, axis=0, prepend=-1).any(axis=1)
        return Relation(scope, tuples[distinct], self._allowed, text)


class Allowed(_Listed):
    """Only these tuples of states are possible.

    Parameters
    ----------
    scope : list of str
    tuples : list of tuples
        Each has a state for each variable of the scope.

    Examples
    --------
    >>> swap = orand.Allowed(["a", "b"], [("x", "y"), ("y", "x")])
    >>> int(orand.count(orand.ConstraintNetwork({"a": ["x", "y"], "b": ["x", "y"]}, swap)).count)
    2
    """

    _allowed = True


class Forbidden(_Listed):
    """Any tuple of states is possible but these.

    Parameters
    ----------
    scope : list of str
    tuples : list of tuples
        Each has a state for each variable of the scope.

    Examples
    --------
    >>> apart = orand.Forbidden(["a", "b"], [("x", "x")])
    >>> int(orand.count(orand.ConstraintNetwork({"a": ["x", "y"], "b": ["x", "y"]}, apart)).count)
    3
    """

    _allowed = False


class Predicate(Constraint):
    """Only the tuples of states for which a function is true are possible.

    Parameters
    ----------
    scope : list of str
    holds : callable
        It is called once for each tuple. States come as they were declared, and text that spells
        whole numbers for all the states of its variable comes as `int`.

    Examples
    --------
    >>> rising = orand.Predicate(["a", "b"], lambda a, b: a < b)
    >>> int(orand.count(orand.ConstraintNetwork({"a": 3, "b": 3}, rising)).count)
    3
    """

    def __init__(self, scope: Scope, holds: Callable[..., object]) -> None:
        self._scope, self._holds = scope, holds

    def bind(self, variables: Variables) -> Relation:
        scope, text = _described(variables, self._scope)
        holds = np.fromiter(map(bool, results(self._holds, variables, scope, text)), np.bool_)
        holds = holds.reshape(variables.sizes[scope])
        allowed = bool(2 * holds.sum() <= holds.size)
        return Relation(scope, np.argwhere(holds == allowed), allowed, text)


class Clause(Constraint):
    """At least one of some variables is in a given state.

    Parameters
    ----------
    literals : dict
        A state, or a set of states, for each of the variables.

    Examples
    --------
    >>> either = orand.Clause({"a": 0, "b": {1, 2}})
    >>> int(orand.count(orand.ConstraintNetwork({"a": 3, "b": 3}, either)).count)
    7
    """

    def __init__(self, literals: Mapping[Any, Any]) -> None:
        self._literals = dict(literals)

    def bind(self, variables: Variables) -> Formula:
        literals, texts = [], []
        for name, value in self._literals.items():
            variable = variables.index(name)
            states = value if isinstance(value, set | frozenset | list | tuple) else [value]
            places = [variables.state_index(variable, state) for state in states]
            literals.append(Atom.among(variables, variable, places))
            texts.append(f"{name} in {{{','.join(sorted(map(str, states)))}}}")
        return Formula(junction(False, literals), " or ".join(texts) or "the empty clause")


def constrain(network: N, constraints: Iterable[Constraint | str] | Constraint) -> N:
    """Make a network in which only the worlds that meet some constraints are possible.

    From a Bayesian network this makes a mixed network (Mateescu and Dechter, 2008).

    Parameters
    ----------
    network : BayesianNetwork, MarkovNetwork or CostNetwork
    constraints : list
        Formulas as text, and constraints such as `Allowed` or `AllDifferent`; or just one.

    Returns
    -------
    A new network of the same kind. The first is not changed.

    Examples
    --------
    >>> dice = orand.MarkovNetwork({"a": 6, "b": 6}, [])
    >>> round(orand.marginals(orand.constrain(dice, "a=0 or b=0"))["a"]["0"], 3)
    0.545
    """
    if not isinstance(network, Network):
        raise InputError(f"only a network can be constrained, not a {type(network).__name__}")
    return network.with_compact(bound(network.variables, each) for each in as_list(constraints))


class ConstraintNetwork(CostNetwork):
    """A constraint satisfaction problem, for `solve` and `count`.

    Parameters
    ----------
    variables : dict
        The states of each variable, or their number.
    constraints : list
        Formulas as text, and constraints such as `Allowed` or `AllDifferent`; or just one.

    Examples
    --------
    >>> rules = ["a=0 or b=0", orand.Forbidden(["a", "b"], [(0, 0)])]
    >>> orand.ConstraintNetwork({"a": 3, "b": 3}, rules)
    <ConstraintNetwork of 2 variables>
    """

    def __init__(
        self, variables: Domains, constraints: Iterable[Constraint | str] | Constraint
    ) -> None:
        listed = as_list(constraints)
        for each in listed:
            if not isinstance(each, Constraint | str):
                raise InputError(f"a constraint network has no costs, and no {type(each).__name__}")
        super().__init__(variables, listed)
