"""GeNIe's multi-attribute utilities, as plain utilities that add.

Every node's value is held as a weighted sum of tables. Sums and constant factors keep the tables
apart, which keeps the diagram narrow; any other operation makes one table over all their parents.
"""

import ast
import functools
import graphlib
import math
import re
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np

from orand.formats.nodes import Node, check_node, find
from orand.formats.room import claim
from orand.formats.source import MAX_ENTRIES, quoted
from orand.runtime.arrays import Floats

# The weight of each utility node's table, by its name. The key None stands for the number 1.
_Sum: TypeAlias = dict[str | None, float]

_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*")
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
# Each with its number of arguments, or 0 for any.
_FUNCTIONS: dict[str, tuple[Callable[..., Any], int]] = {
    "abs": (np.abs, 1),
    "exp": (np.exp, 1),
    "ln": (np.log, 1),
    "log10": (np.log10, 1),
    "sqrt": (np.sqrt, 1),
    "pow": (np.power, 2),
    "if": (np.where, 3),
    "min": (lambda *tables: functools.reduce(np.minimum, tables), 0),
    "max": (lambda *tables: functools.reduce(np.maximum, tables), 0),
}


def flatten_utilities(named: dict[str, Node], combining: dict[str, str | None]) -> None:
    """Replace the nodes that combine utilities by the terms of their total.

    `combining` holds each one's expression, or None where its table lists weights. The total is
    the sum of the nodes that feed no other.
    """
    try:
        arcs = {name: named[name].parents for name in combining}
        order = [name for name in graphlib.TopologicalSorter(arcs).static_order() if name in arcs]
    except graphlib.CycleError as error:
        raise named[min(error.args[1])].error("is a sum of itself") from None
    plain = {name for name, node in named.items() if node.kind == "utility"} - combining.keys()
    values: dict[str, _Sum] = {name: {name: 1} for name in plain}
    for name in order:
        values[name] = _Evaluation(named, named[name], values).of(combining[name])
    inner = {parent for parents in arcs.values() for parent in parents}
    total = _added([(1, values[name]) for name in named if name in values and name not in inner])
    if constant := total.pop(None, 0):
        total[_new_utility(named, named[order[-1]], (), np.ones(1))] = constant
    for name, node in list(named.items()):
        if node.kind == "utility" and name not in total:
            del named[name]
        elif node.kind == "utility" and node.table is not None:
            with np.errstate(all="ignore"):
                node.table = node.table * total[name]


def _added(terms: Iterable[tuple[float, _Sum]]) -> _Sum:
    total: _Sum = {}
    for factor, weights in terms:
        for name, weight in weights.items():
            total[name] = total.get(name, 0) + factor * weight
    return total


def _new_utility(named: dict[str, Node], of: Node, parents: tuple[str, ...], table: Floats) -> str:
    """Add a term of a node that combines utilities, and return its name."""
    number = 1
    while (name := f"{of.name}_{number}") in named:
        number += 1
    named[name] = Node(name, "utility", (), parents, table.ravel(), of.blame)
    return name


class _Evaluation:
    """Works out one node from the values of its parents. Python only parses the expression."""

    def __init__(self, named: dict[str, Node], node: Node, values: dict[str, _Sum]) -> None:
        self._named, self._node = named, node
        for name in node.parents:
            if find(named, name, node.blame).kind != "utility":
                raise node.error(f"weighs {quoted(name)}, which is not a utility")
        self._parents = {name: values[name] for name in node.parents}

    def of(self, expression: str | None) -> _Sum:
        node = self._node
        if expression is None:
            if node.table is None or len(node.table) != len(node.parents):
                raise node.error("needs a weight for each parent")
            return _added(zip(node.table.tolist(), map(self._parents.__getitem__, node.parents)))
        # A leading underscore keeps a name such as "if" from being one of Python's keywords.
        text = _NAME.sub(r"_\g<0>", " ".join(expression.split())).replace("^", "**")
        text = re.sub(r"(?<![<>=!])=(?!=)", "==", text).replace("<>", "!=")
        try:
            with np.errstate(all="ignore"):
                return self._value(ast.parse(text, mode="eval").body)
        except (SyntaxError, RecursionError, OverflowError):
            fault = f"has an expression that cannot be read: {quoted(expression)}"
            raise node.error(fault) from None

    def _value(self, part: ast.expr) -> _Sum:
        match part:
            case ast.Constant(int() | float() as number):
                return {None: float(number)}
            case ast.Name(name) if name[1:] in self._parents:
                return self._parents[name[1:]]
            case ast.Name(name):
                raise self._node.error(f"uses {quoted(name[1:])}, which is not one of its parents")
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return _added([(-1 if isinstance(sign, ast.USub) else 1, self._value(operand))])
            case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
                factor = -1 if isinstance(sign, ast.Sub) else 1
                return _added([(1, self._value(left)), (factor, self._value(right))])
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
                return self._operated(type(sign), self._value(left), self._value(right))
            case ast.Call(ast.Name(name), [_, *_] as arguments, []):
                return self._called(name[1:], [self._value(each) for each in arguments])
        raise SyntaxError

    def _operated(self, operator: type, left: _Sum, right: _Sum) -> _Sum:
        if operator is ast.Mult and left.keys() == {None}:
            left, right = right, left
        if operator in (ast.Mult, ast.Div) and right.keys() == {None}:
            apply = _OPERATORS[operator]
            return {name: float(apply(weight, right[None])) for name, weight in left.items()}
        if operator not in _OPERATORS:
            raise SyntaxError
        return self._applied(_OPERATORS[operator], [left, right])

    def _called(self, name: str, arguments: list[_Sum]) -> _Sum:
        if name.lower() == "sum":
            return _added([(1, each) for each in arguments])
        function, arity = _FUNCTIONS.get(name.lower(), (None, 0))
        if function is None or arity not in (0, len(arguments)):
            fault = f"calls {quoted(name)} with {len(arguments)} arguments, which cannot be read"
            raise self._node.error(f"{fault}; the functions are sum, {', '.join(_FUNCTIONS)}")
        return self._applied(function, arguments)

    def _applied(self, function: Callable[..., Any], arguments: list[_Sum]) -> _Sum:
        """A function of the arguments, entry by entry, as one new table."""
        named = self._named
        terms = [named[name] for each in arguments for name in each if name is not None]
        for term in terms:
            check_node(term, named)
        scope = tuple(dict.fromkeys(parent for term in terms for parent in term.parents))
        shape = [len(named[parent].states) for parent in scope]
        if math.prod(shape) > MAX_ENTRIES or len(scope) > 32:
            raise self._node.error(f"needs a table of more than {MAX_ENTRIES:,} entries, the limit")
        claim(8 * math.prod(shape), passing=8 * len(arguments) * math.prod(shape))
        tables = [
            sum(weight * self._spread(name, scope) for name, weight in each.items())
            for each in arguments
        ]
        table = np.asarray(function(*tables), np.float64)
        if not terms:
            return {None: float(table)}
        return {_new_utility(named, self._node, scope, np.broadcast_to(table, shape)): 1}

    def _spread(self, name: str | None, scope: tuple[str, ...]) -> Any:
        """A utility's table with an axis for each variable of the scope, to be broadcast."""
        if name is None:
            return 1.0
        term = self._named[name]
        assert term.table is not None
        sizes = {parent: len(self._named[parent].states) for parent in term.parents}
        axes = [term.parents.index(parent) for parent in scope if parent in sizes]
        table = term.table.reshape(list(sizes.values())).transpose(axes)
        return table.reshape([sizes.get(parent, 1) for parent in scope])
