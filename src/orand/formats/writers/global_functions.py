"""Constraints as toulbar2's global cost functions, for WCSP and CFN files."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from orand.formats.nodes import tabulated
from orand.model.compact import CompactFactor
from orand.model.formulas import Atom, Formula, Junction, Threshold, as_inequality, parts_of
from orand.model.global_factors import Regular, Totals
from orand.model.inequalities import Inequalities
from orand.model.networks import CostNetwork, check_size
from orand.model.tables import Tables, pack
from orand.runtime.arrays import TOP, Ints, ints, owners

_SMALL = 64  # entries of a table that is written out


class Typed(NamedTuple):
    """A function with a type. A parameter is a word, a number, or a list of numbers or tuples."""

    scope: list[int]
    kind: str
    parameters: list[tuple[str, Any]]


class Contents(NamedTuple):
    typed: list[Typed]
    others: list[CompactFactor]  # which the file must list tuple by tuple
    added: int  # variables of two states, after the model's, that are functions of those


def global_functions(model: CostNetwork, *, may_add: bool) -> Contents:
    """Sort a network's compact factors into those that have a type, and the others."""
    typed: list[Typed] = []
    others: list[CompactFactor] = []
    sizes, added = model.variables.sizes, 0
    for factor in (piece for whole in model.compact for piece in _pieces(whole, sizes)):
        scope = list(factor.scope)
        is_small = len(scope) < 3 or math.prod(sizes[scope].tolist()) <= _SMALL
        if is_small or not isinstance(factor, Regular | Totals):
            others.append(factor)
        elif isinstance(factor, Regular):
            typed.append(_regular(factor, model))
        elif factor.is_hard:
            typed += _hard(factor, model)
        elif factor.as_read:
            typed.append(Typed(scope, *factor.as_read))
        elif may_add:
            typed += _outside(factor.inequalities, sizes, len(sizes) + added)
            added += 1
        else:
            others.append(factor)
    return Contents(typed, others, added)


def _pieces(factor: CompactFactor, sizes: Ints) -> Iterator[CompactFactor]:
    """Yield the conjuncts of a formula, as inequalities where they count atoms; or the factor."""
    if not isinstance(factor, Formula):
        yield factor
        return
    for node in parts_of(factor.root, conjunctive=True):
        piece = Formula(node, str(factor))
        atoms = [part for part in getattr(node, "parts", ()) if isinstance(part, Atom)]
        if isinstance(node, Junction | Threshold) and len(atoms) == len(node.parts) > 0:
            least = node.least if isinstance(node, Threshold) else 1
            yield Totals(piece.scope, as_inequality(least, atoms), str(factor))
        else:
            yield piece


def _hard(factor: Totals, model: CostNetwork) -> Iterator[Typed]:
    inequalities, scope = factor.inequalities, list(factor.scope)
    size = int(model.variables.sizes[scope[0]])
    # Equal states make it the same whether a value is known by its name or by its index.
    if (
        len(set(model.variables.each_states(scope))) == 1
        and len(inequalities.weight) == size * len(scope)
        and (inequalities.weight == 1).all()
        and (inequalities.state == owners(inequalities.start)).all()
        and (inequalities.lower <= 0).all()
        and (inequalities.upper == 1).all()
        and size >= len(scope)
    ):
        yield Typed(scope, "alldiff", [])
        return
    least, most = inequalities.reach(model.variables.sizes)
    for index, (lower, upper) in enumerate(zip(inequalities.lower, inequalities.upper)):
        one = inequalities.select(ints([index]))
        if lower > least[index]:
            yield _knapsack(one, 1, min(lower, most[index] + 1), [], scope[0])
        if upper < most[index]:
            yield _knapsack(one, -1, max(upper, least[index] - 1), [], scope[0])


def _knapsack(
    one: Inequalities, sign: int, limit: int, more: list[tuple[int, int, int]], anyone: int
) -> Typed:
    """The total is at least the limit or, with the sign -1, at most. toulbar2 needs some term."""
    terms = [*zip(one.variable.tolist(), one.state.tolist(), one.weight.tolist()), *more]
    signed = [(v, state, sign * weight) for v, state, weight in terms or [(anyone, 0, 0)]]
    scope = list(dict.fromkeys(variable for variable, _, _ in signed))
    return Typed(scope, "knapsackv", [("capacity", sign * int(limit)), ("weightedvalues", signed)])


def _outside(one: Inequalities, sizes: Ints, side: int) -> Iterator[Typed]:
    """The total lies below its bounds if a new variable is 0, and above them if it is 1."""
    least, most = (int(end[0]) for end in one.reach(sizes))
    lower = min(max(int(one.lower[0]), least), most + 1)
    upper = max(min(int(one.upper[0]), most), lower - 1)
    yield _knapsack(one, -1, lower - 1, [(side, 1, lower - 1 - most)], side)
    yield _knapsack(one, 1, upper + 1, [(side, 0, upper + 1 - least)], side)


def _regular(factor: Regular, model: CostNetwork) -> Typed:
    """toulbar2 reads the index of a state, so variables whose states differ get their own nodes."""
    given = [None if price is None else price * model.unit for price in factor.prices]
    prices, starting, ending = factor.price_parts(np.array(given, object))
    is_layered = len({symbols.tobytes() for symbols in factor.symbols}) > 1
    step = factor.nodes * is_layered
    moves: dict[tuple[int, int, int], Any] = {}
    for layer, symbols in enumerate(factor.symbols if is_layered else factor.symbols[:1]):
        states = dict(zip(symbols.tolist(), range(len(symbols))))
        arcs = zip(*(column.tolist() for column in factor.arcs), prices)
        for tail, symbol, head, price in arcs:
            if price is not None and symbol in states:
                arc = tail + layer * step, states[symbol], head + (layer + 1) * step
                moves[arc] = min(price, moves.get(arc, price), key=abs)
    last = step * len(factor.scope)
    # toulbar2 takes an empty list of ends for all, so it gets one that no arc reaches.
    ends = [(last + node, price) for node, price in enumerate(ending) if price is not None]
    parameters = {
        "nb_states": last + factor.nodes + (not ends),
        "starts": [(node, price) for node, price in enumerate(starting) if price is not None],
        "ends": ends or [(last + factor.nodes, 0)],
        "transitions": [(*arc, price) for arc, price in moves.items()],
    }
    return Typed(list(factor.scope), "wregular", list(parameters.items()))


def cost_tables(model: CostNetwork, factors: Sequence[CompactFactor]) -> Tables:
    """The factors as tables of costs, with TOP where they forbid."""
    sizes = model.variables.sizes

    def table(factor: CompactFactor) -> Ints:
        if not factor.is_soft:
            return np.where(tabulated(model.variables, factor), 0, TOP)
        check_size(model.variables, factor)
        return ints(factor.cost_table(sizes).ravel().clip(0, TOP))

    return pack(sizes, ((factor.scope, table(factor)) for factor in factors), np.int64)
