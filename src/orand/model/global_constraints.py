"""Global constraints written in code: over any number of variables, and never tabulated whole."""

import functools
import itertools
import math
import numbers
from collections.abc import Hashable, Iterable, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any, Literal, TypeAlias

import numpy as np

from orand.model.compact import Constraint
from orand.model.errors import InputError, suggestion
from orand.model.global_factors import Arcs, Price, Regular, Totals, cardinality
from orand.model.inequalities import REACH, Inequalities
from orand.model.variables import Name, Variables, as_list, in_order
from orand.model.written import as_written, in_common_unit, leeway
from orand.runtime.arrays import Ints, full, ints

Comparison: TypeAlias = Literal["<=", ">=", "=", "==", "<", ">", "!="]
Transition: TypeAlias = tuple[Hashable, Any, Hashable] | tuple[Hashable, Any, Hashable, float]

_NAMED = 4  # variables that the description of a constraint names


class AllDifferent(Constraint):
    """No two of the variables take states of the same name.

    Parameters
    ----------
    variables : list of str
        They need not have the same states.
    besides : state or list of states, optional
        States that any number of the variables may share, such as "off".

    Examples
    --------
    >>> seats = {guest: ["left", "middle", "right"] for guest in ["ann", "bob", "cy"]}
    >>> int(orand.count(orand.ConstraintNetwork(seats, orand.AllDifferent(seats))).count)
    6
    """

    def __init__(self, variables: Iterable[Name], *, besides: Any = ()) -> None:
        self._variables, self._besides = as_list(variables), as_list(besides)

    def bind(self, variables: Variables) -> Totals:
        scope, text = _described("AllDifferent", variables, self._variables)
        shared = _symbols(variables, scope, self._besides, text)
        symbols, count = symbols_by_name(variables, scope)
        symbols = [np.where(free < 0, own, -1) for own, free in zip(symbols, shared)]
        return Totals(scope, cardinality(scope, symbols, [0] * count, [1] * count), text)


class Count(Constraint):
    """The number of the variables that take one of some states lies between two limits.

    Parameters
    ----------
    variables : list of str
    states : state or list of states
        Each must be a state of at least one of the variables.
    least, most : int, optional
        The limits, which are included. Without `most` there is no upper one.

    Examples
    --------
    >>> week = {day: ["day", "night", "off"] for day in ["mon", "tue", "wed"]}
    >>> one_night = orand.Count(week, "night", least=1, most=1)
    >>> int(orand.count(orand.ConstraintNetwork(week, one_night)).count)
    12
    """

    def __init__(
        self, variables: Iterable[Name], states: Any, least: int = 0, most: int | None = None
    ) -> None:
        self._variables, self._states = as_list(variables), as_list(states)
        self._least = math.ceil(exact_number(least, "the least count"))
        is_absent = most is None or most == math.inf
        self._most = REACH if is_absent else math.floor(exact_number(most, "the greatest count"))

    def bind(self, variables: Variables) -> Totals:
        scope, text = _described("Count", variables, self._variables)
        symbols = [own.clip(None, 0) for own in _symbols(variables, scope, self._states, text)]
        return Totals(scope, cardinality(scope, symbols, [self._least], [self._most]), text)


class Linear(Constraint):
    """A weighted sum compares with a limit. Decimals are exact, as they print.

    A float of over 15 digits, such as 1 / 3, was rounded already, and is trusted to about 14.

    Parameters
    ----------
    terms : dict
        For each variable, either a coefficient that multiplies its state, which must then be a
        number; or a dict from its states to their weights, where a missing state weighs 0.
    comparison : {"<=", ">=", "=", "<", ">", "!="}
    limit : number

    Examples
    --------
    >>> order = {"pens": 4, "ink": ["none", "blue", "gold"]}
    >>> budget = orand.Linear({"pens": 2.5, "ink": {"blue": 3, "gold": 7}}, "<=", 6)
    >>> int(orand.count(orand.ConstraintNetwork(order, budget)).count)
    5
    """

    def __init__(
        self, terms: Mapping[Any, float | Mapping[Any, float]], comparison: Comparison, limit: float
    ) -> None:
        if not hasattr(terms, "items"):
            raise InputError(f"terms are a dict such as {{'x': 2, 'y': -1}}, not {terms!r}")
        if comparison not in ("<=", ">=", "=", "==", "<", ">", "!="):
            raise InputError(f"a comparison is <=, >=, =, <, > or !=, not {comparison!r}")
        self._terms, self._comparison = dict(terms.items()), comparison
        self._limit = exact_number(limit, "the limit of a linear constraint")
        self._limit_leeway = leeway(limit)

    def bind(self, variables: Variables) -> Totals:
        scope, text = _described("Linear", variables, list(self._terms))
        addends = [_addends(variables, v, term) for v, term in zip(scope, self._terms.values())]
        weights = [Fraction(weight) for own in addends for weight in own.values()]
        (whole, unit), give = in_common_unit(weights), self._leeway(variables, scope, addends)
        coarser = Fraction(sum(map(abs, weights)), REACH // 2)
        if unit < coarser <= 100 * give / max(len(scope), 1):
            whole, unit = [round(weight / coarser) for weight in weights], coarser
            give += len(scope) * unit / 2
        inequality = Inequalities.of(
            0,
            np.repeat(ints(scope), list(map(len, addends))),
            ints([state for own in addends for state in own]),
            np.array(whole, object),
            *zip(bounds_of(self._comparison, self._limit / unit, give / unit)),
        )
        return Totals(scope, inequality, text, "inside" if self._comparison == "!=" else "flat")

    def _leeway(
        self, variables: Variables, scope: list[int], addends: list[dict[int, Fraction | int]]
    ) -> Fraction:
        """How far the sum that was meant may lie from that of the numbers as they print."""
        give = self._limit_leeway
        for variable, term, own in zip(scope, self._terms.values(), addends):
            given = [term, *variables.values(variable)]
            if hasattr(term, "items"):
                given = [weight for _, weight in term.items()]
            floats = (each for each in given if isinstance(each, float) and each)
            share = max((leeway(each) / abs(each) for each in floats), default=0)
            give += share * max(abs(float(weight)) for weight in own.values()) if share else 0
        return Fraction(give)


class Automaton(Constraint):
    """The states of the variables, in their order, are a sequence that an automaton accepts.

    Parameters
    ----------
    variables : list of str
    transitions : list of tuples, or dict
        Each `(node, state, next_node)`, or `(node, state, next_node, cost)` in a `CostNetwork`; or
        a dict, `{(node, state): next_node}` or `{node: {state: next_node}}`. A node is any hashable
        value. A state with no transition from a node is forbidden there. If several paths accept,
        the best one counts.
    start : node
    accept : list of nodes
        Those at which the sequence may end.

    Examples
    --------
    >>> week = {day: ["on", "off"] for day in ["mon", "tue", "wed"]}
    >>> steps = [("fresh", "off", "fresh"), ("fresh", "on", "tired"), ("tired", "off", "fresh")]
    >>> rest = orand.Automaton(week, steps, start="fresh", accept=["fresh", "tired"])
    >>> int(orand.count(orand.ConstraintNetwork(week, rest)).count)
    5
    """

    def __init__(
        self,
        variables: Iterable[Name],
        transitions: Iterable[Transition] | Mapping[tuple[Hashable, Any], Hashable],
        start: Hashable,
        accept: Iterable[Hashable] | Hashable,
    ) -> None:
        self._variables = as_list(in_order(variables, "the variables of an automaton"))
        self._transitions = _transitions(transitions)
        ends = (node for tail, _, head, _ in self._transitions for node in (tail, head))
        self._nodes = dict(zip(dict.fromkeys(ends), itertools.count()))
        self._start = self._node(start)
        is_one = isinstance(accept, Hashable) and accept in self._nodes
        self._accept = set(map(self._node, [accept] if is_one else as_list(accept)))

    def bind(self, variables: Variables) -> Regular:
        scope, text = _described("Automaton", variables, self._variables)
        tails, states, heads, costs = zip(*self._transitions)
        alphabet = dict(zip(dict.fromkeys(states), itertools.count()))
        symbols = _symbols(variables, scope, list(alphabet), text, distinct=True)
        tail, head = (ints([self._nodes[node] for node in ends]) for ends in (tails, heads))
        arcs = Arcs(tail, ints([alphabet[state] for state in states]), head)
        prices: list[Price] = [
            None if cost in (math.inf, -math.inf) else exact_number(cost, f"a cost of {text}")
            for cost in costs
        ]
        for chosen in ({self._start}, self._accept):
            prices += [0 if node in chosen else None for node in range(len(self._nodes))]
        return Regular(scope, symbols, arcs, prices, text)

    def _node(self, node: object) -> int:
        if not isinstance(node, Hashable) or node not in self._nodes:
            hint = suggestion(str(node), map(str, self._nodes))
            raise InputError(f"no transition of the automaton has the node {node!r}{hint}")
        return self._nodes[node]


def bounds_of(comparison: str, limit: Fraction | int, give: Fraction | int = 0) -> tuple[int, int]:
    """The least and greatest whole totals that compare so with the limit; as `=` for `!=`.

    A total within `give` of the limit counts as equal to it.
    """
    least, most = math.ceil(limit - give), math.floor(limit + give)
    lower = {"<=": -REACH, "<": -REACH, ">": most + 1}.get(comparison, least)
    return lower, {">=": REACH, ">": REACH, "<": least - 1}.get(comparison, most)


def symbols_by_name(variables: Variables, scope: Sequence[int]) -> tuple[list[Ints], int]:
    """For each variable a number for each of its states, equal where names are; and how many."""
    numbered: dict[str, int] = {}

    @functools.cache
    def symbols(names: tuple[str, ...]) -> Ints:
        return ints([numbered.setdefault(name, len(numbered)) for name in names])

    return list(map(symbols, variables.each_states(scope))), len(numbered)


def exact_number(number: object, what: str) -> Fraction | int:
    """A user's finite number, as it prints."""
    if isinstance(number, numbers.Integral | np.bool_):
        return int(number)
    if isinstance(number, numbers.Real | Decimal) and math.isfinite(number):
        return as_written(number if isinstance(number, Fraction | Decimal) else float(str(number)))
    raise InputError(f"{what} must be a finite number, not {number!r}")


def _described(kind: str, variables: Variables, names: list[Name]) -> tuple[list[int], str]:
    """Return a constraint's scope, and how messages call it."""
    scope = variables.indices(names)
    rest = f" and {len(scope) - _NAMED} more" * (len(scope) > _NAMED)
    return scope, f"{kind}({', '.join(variables.each_name(scope[:_NAMED]))}{rest})"


def _symbols(
    variables: Variables, scope: list[int], states: list[Any], text: str, distinct: bool = False
) -> list[Ints]:
    """For each variable, where each of its states stands in `states`, or -1."""
    known: dict[tuple[str, ...], Ints] = {}
    unknown = dict(enumerate(states))
    for variable, names in zip(scope, variables.each_states(scope)):
        if names not in known:
            known[names] = full(len(names), -1)
            for symbol, state in enumerate(states):
                if (index := variables.find_state(variable, state, within=False)) is not None:
                    if distinct and known[names][index] >= 0:
                        raise InputError(f"{text} spells the state {names[index]!r} in two ways")
                    known[names][index] = symbol
                    unknown.pop(symbol, None)
    for state in list(unknown.values())[: bool(scope)]:
        hint = suggestion(str(state), itertools.chain.from_iterable(known))
        raise InputError(f"no variable of {text} has the state {str(state)!r}{hint}")
    return [known[names] for names in variables.each_states(scope)]


def _addends(variables: Variables, variable: int, term: Any) -> dict[int, Fraction | int]:
    """What each state of a variable adds to a linear sum."""
    what = f"the weight of {variables.name(variable)!r}"
    if hasattr(term, "items"):
        pairs = list(term.items())
        states = [variables.state_index(variable, state, within=False) for state, _ in pairs]
        if len(set(states)) < len(states):
            raise InputError(f"a state of {variables.name(variable)!r} has two weights")
        return {state: exact_number(weight, what) for state, (_, weight) in zip(states, pairs)}
    coefficient = exact_number(term, what)
    try:
        return {s: coefficient * n for s, n in enumerate(_numbers(variables.states(variable)))}
    except (ValueError, ZeroDivisionError):
        raise InputError(
            f"the states of {variables.name(variable)!r} are not all numbers;"
            " give it a dict from its states to their weights"
        ) from None


@functools.lru_cache(256)
def _numbers(names: tuple[str, ...]) -> list[Fraction | int]:
    truth = {"false": "0", "true": "1"}
    fractions = (Fraction(truth.get(name.casefold(), name)) for name in names)
    return [int(number) if number.denominator == 1 else number for number in fractions]


def _transitions(given: Any) -> list[tuple[Hashable, Any, Hashable, Any]]:
    """Return each transition as a node, a state, the next node and a cost."""
    if isinstance(given, Mapping):
        if all(isinstance(own, Mapping) for own in given.values()):
            given = {(k, state): head for k, own in given.items() for state, head in own.items()}
        given = [(*key, head) if isinstance(key, tuple) else key for key, head in given.items()]
    listed = as_list(given)
    for step in listed or [None]:
        is_whole = isinstance(step, tuple | list) and len(step) in (3, 4)
        if not is_whole or not all(isinstance(part, Hashable) for part in step):
            raise InputError(
                "a transition is (node, state, next_node) or (node, state, next_node, cost),"
                f" not {step!r}"
            )
    return [(step[0], step[1], step[2], step[3] if len(step) == 4 else 0) for step in listed]
