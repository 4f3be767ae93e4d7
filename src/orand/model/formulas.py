"""Propositional formulas over the states of variables, kept in negation normal form."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from orand.model.compact import CompactFactor
from orand.model.global_factors import Totals
from orand.model.inequalities import REACH, Inequalities
from orand.model.variables import Variables
from orand.runtime.arrays import Flags, Floats, Ints
from orand.runtime.lazy import cached_property


@dataclass(frozen=True, eq=False, slots=True)
class Atom:
    """A variable is in one of some states."""

    variable: int
    holds: Flags  # for each of its states

    @classmethod
    def among(cls, variables: Variables, variable: int, states: list[int]) -> "Atom":
        holds = np.zeros(variables.sizes[variable], np.bool_)
        holds[states] = True
        return cls(variable, holds)


@dataclass(frozen=True, eq=False, slots=True)
class Junction:
    """All of the parts hold, or at least one does. With no parts it is true, or false."""

    conjunctive: bool
    parts: tuple["Node", ...]


@dataclass(frozen=True, eq=False, slots=True)
class Threshold:
    """At least some number of the parts hold: more than one, and fewer than all."""

    least: int
    parts: tuple["Node", ...]


Node: TypeAlias = Atom | Junction | Threshold


def negation(node: Node) -> Node:
    """The node that holds exactly where this one does not, by De Morgan's laws."""
    if isinstance(node, Atom):
        return Atom(node.variable, ~node.holds)
    if isinstance(node, Threshold):
        return Threshold(len(node.parts) - node.least + 1, tuple(map(negation, node.parts)))
    return Junction(not node.conjunctive, tuple(map(negation, node.parts)))


def parts_of(node: Node, conjunctive: bool) -> tuple[Node, ...]:
    """The conjuncts of a node, or its disjuncts."""
    return node.parts if isinstance(node, Junction) and node.conjunctive == conjunctive else (node,)


def junction(conjunctive: bool, nodes: Iterable[Node]) -> Node:
    """The conjunction or disjunction of the nodes, flattened, with one atom for each variable."""
    join = np.logical_and if conjunctive else np.logical_or
    single: dict[int, Atom] = {}
    others: list[Node] = []
    for node in nodes:
        for part in parts_of(node, conjunctive):
            if not isinstance(part, Atom):
                others.append(part)
            elif earlier := single.get(part.variable):
                single[part.variable] = Atom(part.variable, join(earlier.holds, part.holds))
            else:
                single[part.variable] = part
    parts = (*single.values(), *others)
    return parts[0] if len(parts) == 1 else Junction(conjunctive, parts)


def at_least(least: int, nodes: Sequence[Node]) -> Node:
    """The node that holds where at least so many of these do."""
    if 1 < least < len(nodes):
        return Threshold(least, tuple(nodes))
    return junction(least != 1, nodes) if 0 < least <= len(nodes) else Junction(least <= 0, ())


def as_inequality(least: int, counted: Sequence[Atom]) -> Inequalities:
    """The inequality that says that at least so many of some atoms hold."""
    states = [np.flatnonzero(atom.holds) for atom in counted]
    variables = np.repeat([atom.variable for atom in counted], list(map(len, states)))
    return Inequalities.of(0, variables, np.concatenate(states), 1, [least], [REACH])


def as_formula(factor: Totals, sizes: Ints) -> Node | None:
    """The node that holds where a constraint does, if that is hard and only counts states."""
    inequalities, bounds = factor.inequalities, []
    if not factor.is_hard or (inequalities.weight != 1).any():
        return None
    lowers, uppers = inequalities.lower.tolist(), inequalities.upper.tolist()
    for index, (lower, upper) in enumerate(zip(lowers, uppers)):
        counted = [Atom(v, own > 0) for v, own in inequalities.addends(index, sizes).items()]
        bounds += [at_least(lower, counted), negation(at_least(upper + 1, counted))]
    return junction(True, bounds)


def atoms(node: Node) -> Iterator[Atom]:
    if isinstance(node, Atom):
        yield node
    else:
        for part in node.parts:
            yield from atoms(part)


def scope_of(node: Node) -> tuple[int, ...]:
    return tuple(dict.fromkeys(atom.variable for atom in atoms(node)))


def _truth(node: Node, states: Mapping[int, Any] | Ints) -> Any:
    """Whether the node holds at one state of each variable, or at arrays that broadcast."""
    if isinstance(node, Atom):
        return node.holds[states[node.variable]]
    if isinstance(node, Threshold):
        return sum(_truth(part, states) for part in node.parts) >= node.least
    join = np.logical_and if node.conjunctive else np.logical_or
    return functools.reduce(join, (_truth(part, states) for part in node.parts), node.conjunctive)


@functools.lru_cache(64)
def _grid(shape: tuple[int, ...]) -> tuple[Ints, ...]:
    return np.indices(shape, np.int64, sparse=True)


def truth_table(node: Node, scope: Sequence[int], sizes: Sequence[int] | Ints) -> Flags:
    """Where the node holds, with an axis for each variable of a scope that includes its own."""
    grid = _grid(tuple(sizes[variable] for variable in scope))
    return np.array(_truth(node, dict(zip(scope, grid))), np.bool_)


class Formula(CompactFactor):
    """A factor that is 1 where a formula holds and 0 elsewhere."""

    def __init__(self, root: Node, text: str) -> None:
        self.root = root
        self.text = text

    @cached_property
    def scope(self) -> tuple[int, ...]:
        return scope_of(self.root)

    def weight(self, world: Ints) -> float:
        return float(_truth(self.root, world))

    def tabulate(self, sizes: Ints) -> Floats:
        return truth_table(self.root, self.scope, sizes).astype(np.float64)
