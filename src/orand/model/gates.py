"""Nodes of a Bayesian network that a formula of their parents decides, as in a fault tree."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from orand.model.conditionals import CompactConditional, Conditional, ScopedArray, off_state
from orand.model.errors import InputError
from orand.model.formulas import Atom, Formula, Junction, Node, negation, scope_of, truth_table
from orand.model.grammar import parse_formula
from orand.model.states import State
from orand.model.variables import Variables
from orand.runtime.arrays import Ints

_MOST_TABULATED = 64  # combinations of the parents' states; a gate of more stays a formula


class Gate(Conditional):
    """In place of a table of a `BayesianNetwork`: the node is on exactly when a formula holds.

    The node has two states, and its parents are the variables of the formula. "Off" is the state
    called no, false, off, absent, none, negative or 0, wherever it stands.

    Parameters
    ----------
    formula
        Such as `"a=yes and not b=yes"` or `"atleast(2, a=yes, b=yes, c=yes)"`.
    off
        The state that is off, if it has another name; alone, or in a dict as for `NoisyOr`.

    Examples
    --------
    >>> plant = orand.BayesianNetwork(
    ...     dict.fromkeys(["pump", "spare", "flood"], ["no", "yes"]),
    ...     {
    ...         "pump": ([], [0.9, 0.1]),
    ...         "spare": ([], [0.8, 0.2]),
    ...         "flood": Gate("pump=yes and spare=yes"),
    ...     },
    ... )
    >>> round(orand.probability(plant, "flood=yes").value, 4)
    0.02
    """

    def __init__(self, formula: str, *, off: State | Mapping[Any, State] = None) -> None:
        self._formula, self._off = formula, off

    def bind(self, variables: Variables, child: int) -> CompactConditional | ScopedArray:
        name, given = variables.name(child), self._off
        try:
            condition = parse_formula(variables, self._formula).root
        except InputError as error:
            raise InputError(f"the gate of {name!r}: {error}") from None
        if child in (parents := scope_of(condition)):
            raise InputError(f"the gate of {name!r} depends on itself")
        off = given if isinstance(given, Mapping) else {} if given is None else {name: given}
        off = {str(key): state for key, state in off.items()}
        is_on = np.arange(2) != off_state(variables, child, off, "a gate")
        if math.prod(variables.sizes[list(parents)].tolist()) > _MOST_TABULATED:
            return GateFactor(condition, Atom(child, is_on), f"the gate of {name!r}")
        table = truth_table(condition, parents, variables.sizes)[..., None] == is_on
        return [*parents, child], table.astype(np.float64)


class GateFactor(CompactConditional, Formula):
    """The formula that says that a child is `on` exactly where a `condition` holds."""

    def __init__(self, condition: Node, on: Atom, text: str) -> None:
        self.condition, self.on = condition, on
        self.parents, self.child = scope_of(condition), on.variable
        self.scope = (*self.parents, self.child)
        both_ways = ((negation(on), condition), (on, negation(condition)))
        super().__init__(Junction(True, tuple(Junction(False, way) for way in both_ways)), text)

    def renumbered(self, number: Ints) -> Self:
        on = Atom(int(number[self.child]), self.on.holds)
        return type(self)(_renumbered(self.condition, number), on, str(self))


def _renumbered(node: Node, number: Ints) -> Node:
    if isinstance(node, Atom):
        return Atom(int(number[node.variable]), node.holds)
    return dataclasses.replace(node, parts=tuple(_renumbered(part, number) for part in node.parts))
