"""The view of inequalities and automata as tables.

An automaton is a chain already: a variable for each layer holds its node. An inequality is an
automaton whose nodes are the totals so far. Where those are too many it becomes an adder, which
holds the total digit by digit. Every auxiliary variable is a function of the variables before it.
"""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from orand.model.inequalities import REACH, Inequalities
from orand.problem.extension import Extension
from orand.problem.primitives import Layer, Primitives, minimised
from orand.problem.settings import settings
from orand.runtime.arrays import TOP, Flags, Ints, distinct, full, ints, owners, zeros
from orand.runtime.stopping import heed

_DIGIT_BITS = 3
_BASE = 1 << _DIGIT_BITS
_MOST_PAIRED = 48  # variables, of which each two get a table
_MOST_PAIR_ENTRIES = 1 << 23
_MOST_ENTRIES = 1 << 27
_BYTES_AN_ENTRY = 32  # with the copies that are made as the tables are packed and joined
_ABSENT = -1  # in the place of an auxiliary variable that would have one state


def add_chains(
    primitives: Primitives, extension: Extension, *, pairwise: bool, memory: float = math.inf
) -> None:
    """Add tables that allow exactly what the primitives do.

    With `pairwise`, states of which at most one may hold forbid each other in pairs. Search
    propagates those best, while a sum is far narrower over chains.
    """
    sizes, extension.room = ints(extension.sizes), min(memory / _BYTES_AN_ENTRY, _MOST_ENTRIES)
    for inequalities in primitives.inequalities:
        if pairwise and _add_pairs(inequalities, extension):
            inequalities = inequalities._replace(upper=full(inequalities.number, REACH))
        else:
            inequalities = inequalities.with_implied_bounds(sizes)
        for addends, lower, upper in _binding(inequalities, sizes):
            _add_inequality(addends, lower, upper, extension)
    for layers in primitives.automata:
        _add_layers(layers, extension)


def as_automata(primitives: Primitives, sizes: Ints, most_arcs: float) -> list[list[Layer]] | None:
    """All the primitives as automata that read their variables in the order of their numbers.

    None if they have too many arcs, or if an automaton reads in another order.
    """
    automata = list(primitives.automata)
    if any((np.diff([layer.variable for layer in layers]) < 0).any() for layers in automata):
        return None
    for inequalities in primitives.inequalities:
        for addends, lower, upper in _binding(inequalities.with_implied_bounds(sizes), sizes):
            layers = _layers_of_totals(addends, lower, upper, most_arcs, dense=False)
            if layers is None:
                return None
            automata.append(layers)
            most_arcs -= sum(layer.following.size for layer in layers)
    return automata


def _binding(inequalities: Inequalities, sizes: Ints) -> Iterator[tuple[dict[int, Ints], int, int]]:
    """Yield the addends and the bounds of each inequality that some world breaks."""
    least, most = inequalities.reach(sizes)
    lower, upper = np.maximum(inequalities.lower, least), np.minimum(inequalities.upper, most)
    for index in np.flatnonzero((lower > least) | (upper < most)).tolist():
        yield inequalities.addends(index, sizes), int(lower[index]), int(upper[index])


def _add_pairs(inequalities: Inequalities, extension: Extension) -> bool:
    """Add a table for each two variables if all upper bounds say "at most one"; else do nothing."""
    scope = distinct(inequalities.variable).tolist()
    states = sum(extension.sizes[variable] for variable in scope)
    is_small = len(scope) <= _MOST_PAIRED and states**2 <= 2 * _MOST_PAIR_ENTRIES
    if not is_small or (inequalities.upper != 1).any() or (inequalities.weight != 1).any():
        return False
    owner, groups = owners(inequalities.start), {}
    for variable in scope:
        own = inequalities.variable == variable
        groups[variable] = full(extension.sizes[variable], -1)
        groups[variable][inequalities.state[own]] = owner[own]
        if (groups[variable] >= 0).sum() < own.sum():  # a state is in several of them
            return False
    for one, other in itertools.combinations(scope, 2):
        clash = (groups[one][:, None] == groups[other]) & (groups[other] >= 0)
        if clash.any():
            extension.require((one, other), ~clash)
    return True


def _add_inequality(addends: dict[int, Ints], lower: int, upper: int, extension: Extension) -> None:
    scope = list(addends)
    least, most = map(sum, _extremes(addends))
    digits = ((most - least).bit_length() + 2) // _DIGIT_BITS
    as_adder = 4 * _BASE**2 * digits * sum(map(len, addends.values()))
    most_entries = settings.chain_excess * max(as_adder, 1 << 14)
    if lower <= upper and extension.fits(scope, most_entries * (len(scope) < 4)):
        totals = sum(np.ix_(*addends.values()), zeros(1))
        extension.require(scope, (totals >= lower) & (totals <= upper))
    else:
        addends = {v: addends[v] for v in sorted(scope, key=extension.rank)}
        if (layers := _layers_of_totals(addends, lower, upper, most_entries)) is not None:
            _add_layers(layers, extension)
        elif upper < most:
            _add_adder(addends, lower, upper, extension)
        else:
            _add_adder({v: -own for v, own in addends.items()}, -upper, -lower, extension)


def _extremes(addends: dict[int, Ints]) -> tuple[list[int], list[int]]:
    """The least and the most that each variable adds."""
    listed = [own.tolist() for own in addends.values()]
    return list(map(min, listed)), list(map(max, listed))


def _layers_of_totals(
    addends: dict[int, Ints], lower: int, upper: int, most_entries: float, dense: bool = True
) -> list[Layer] | None:
    """The smallest automaton that keeps the sum between the bounds; None if it is too large.

    Its entries are those of its tables if `dense`, and else its arcs.
    """
    if lower > upper:
        return []
    lows, highs = _extremes(addends)
    least, most, totals, steps = sum(lows), sum(highs), zeros(1), []
    for own, low, high in zip(addends.values(), lows, highs):
        heed()
        least, most = least - low, most - high  # of what is still to come
        after = np.add.outer(totals, own)
        possible = (after + least <= upper) & (after + most >= lower)
        # The totals that are sure to end between the bounds are one node.
        after[(after + most <= upper) & (after + least >= lower)] = upper - most
        totals = distinct(after[possible])
        if (most_entries := most_entries - after.size * (len(totals) if dense else 1)) < 0:
            return None
        steps.append((np.where(possible, np.searchsorted(totals, after), -1), 0 * after))
    return [Layer(v, following) for v, (following, _) in zip(addends, minimised(steps))]


def _require(scope: Sequence[int], possible: Flags, extension: Extension) -> None:
    if not possible.all():
        extension.require([variable for variable in scope if variable != _ABSENT], possible)


def _auxiliary(size: int, after: int, extension: Extension) -> int:
    return extension.auxiliary(size, extension.rank(after)) if size > 1 else _ABSENT


def _add_layers(layers: list[Layer], extension: Extension) -> None:
    """Add a table for each step. Without layers, the automaton accepts nothing."""
    if not layers:
        extension.require((), np.zeros(1, np.bool_))
    node = _ABSENT
    for layer, ahead in zip(layers, [*layers[1:], *layers[-1:]]):
        heads = np.arange(layer.following.max() + 1)
        head = _auxiliary(len(heads), ahead.variable, extension)
        _require((node, layer.variable, head), layer.following[..., None] == heads, extension)
        if layer.output >= 0:
            written = layer.written[..., None] == np.arange(extension.sizes[layer.output])
            _require((node, layer.variable, layer.output), written, extension)
        node = head


def _add_adder(addends: dict[int, Ints], lower: int, upper: int, extension: Extension) -> None:
    """Keep the sum between the bounds. A register starts so high that more than `upper` overflows
    it, and what it holds at the end is compared with `lower`."""
    least = sum(_extremes(addends)[0])
    lower, upper = lower - least, upper - least
    places = range(0, max(upper.bit_length(), 1), _DIGIT_BITS)
    register = [(_ABSENT, ints([~upper >> place & _BASE - 1])) for place in places]
    scope = list(addends)
    for (variable, own), ahead in zip(addends.items(), [*scope[1:], *scope[-1:]]):
        own = own - own.min()
        _require((variable,), own <= upper, extension)
        carry, carries = _ABSENT, zeros(1)
        for position, (place, (digit, digits)) in enumerate(zip(places, register)):
            sums = digits[:, None, None] + (own >> place & _BASE - 1)[:, None] + carries
            inputs = [digit, variable, carry]
            digits = distinct(sums % _BASE)
            carries = zeros(1) if place == places[-1] else distinct(sums // _BASE)
            carry, digit = (_auxiliary(len(each), ahead, extension) for each in (carries, digits))
            possible = sums[..., None, None] == _BASE * carries[:, None] + digits
            _require([*inputs, carry, digit], possible, extension)
            register[position] = digit, digits
    if lower > 0:
        ending = (1 << _DIGIT_BITS * len(places)) - 1 - (upper - lower)
        held = {}
        for place, (digit, digits) in zip(places[::-1], register[::-1]):
            if digit == _ABSENT:
                ending -= int(digits[0]) << place
            else:
                held[digit] = digits << place
        if held or ending > 0:  # From the highest digit down, at most two totals are undecided.
            layers = _layers_of_totals(held, ending, 2 * TOP, math.inf) if held else None
            _add_layers(layers or [], extension)
