"""Branch and bound that maintains hard arc consistency, with each domain in one machine word.

It takes tables of two variables, and tables of three that only allow and forbid: puzzles, rulers
and layouts. A node costs microseconds, where soft arc consistency reads every entry of a table. A
revision joins words of supports (Lecoutre and Vion, 2008). The costs of a pair move to the states
of one variable once the other has a state. The bound adds up each variable's cheapest state, or for
an all-different solves an assignment problem. The search branches on the variable with the fewest
states for its weight of failures (Boussemart and others, 2004).

Invariant: every world below the cutoff that has not been offered lies within the domains of some
level of the stack, and outside the state that this level chose unless the level is the deepest.
"""

from typing import NamedTuple

import numpy as np

from orand.model.tables import Tables
from orand.problem.primitives import Primitives
from orand.records.incumbent import Incumbent
from orand.runtime.arrays import (
    TOP,
    Flags,
    Flags2D,
    Floats,
    Ints,
    Ints2D,
    Ints3D,
    grouped,
    ints,
    starts,
    zeros,
)
from orand.runtime.bits import count_bits, first_bit
from orand.runtime.engine import Engine
from orand.runtime.kernels import helper, inline, kernel
from orand.runtime.stopping import heed
from orand.runtime.workers import copied
from orand.search.costs.assignment_bound import WORD, Matching, assign, new_matching
from orand.search.depth_first import DEPTH, EXHAUSTED, LEAF, NODES, PAUSED, WORK, exhaust

_SOFT_WEIGHT = 1e6  # failures that the variable with the costliest pairs begins with

_CHANGED, _WAITING, _NEXT, _FINISHED = range(3, 7)  # registers, after those of every search
_OTHER, _SUPPORTS, _WAKING = range(3)  # the columns of an arc


class _Network(NamedTuple):
    """A word has a bit for each state of a variable."""

    sizes: Ints
    # The arcs of each variable's tables of two. An arc can prune its other variable only once this
    # one has so few states that it is woken, and those that wake soonest come first.
    arc_start: Ints
    arcs: Ints2D
    # Each table of three: its variables, and where the supports in each of those begin.
    triples: Ints2D
    triple_start: Ints
    triple: Ints  # the tables of three that each variable is in
    supports: Ints  # words, for each state of one variable or each pair of states of two
    # The arcs of each variable's tables of two that have costs: the other variable, and where the
    # entries begin, with the other's state changing fastest.
    soft_start: Ints
    soft_arcs: Ints2D
    entries: Ints
    priced: Ints  # the variables whose states have costs, or may get some
    distinct: Ints  # priced variables of which no two may have states of the same number


class _Search(NamedTuple):
    domains: Ints2D  # a word for each variable, at each depth
    costs: Ints3D  # of each state of each variable, at each depth if there are soft arcs
    has_paid: Flags2D  # at each depth, whether a variable's state has moved the costs of its pairs
    chosen: Ints2D  # at each depth, the variable and the word of the state that it was given
    changed: Ints  # a stack of the variables whose arcs are still to be revised
    is_changed: Flags
    waiting: Ints  # a ring of the tables of three that are still to be revised
    is_waiting: Flags
    least: Ints  # each variable's part of the bound
    matching: Matching
    weights: Floats  # of each variable's failures
    registers: Ints


def suits(tables: Tables, cutoff: int, primitives: Primitives | None = None) -> bool:
    """Return whether the search can take these tables, and most likely those of the primitives."""
    for part in primitives.inequalities if primitives else ():
        least, most = part.reach(tables.sizes)
        variables = np.diff(np.searchsorted(part.groups(), part.start))
        if ((variables > 3) & (np.minimum(part.upper - least, most - part.lower) >= WORD)).any():
            return False
    arities = np.diff(tables.scope_start)
    if tables.sizes.max(initial=0) > WORD or arities.max(initial=0) > 3:
        return False
    return not (priced_tables(tables, cutoff) & (arities > 2)).any()


def bytes_of_search(tables: Tables, cutoff: int) -> int:
    """Return the bytes of a thread's stack, and of the supports while they are made."""
    count = len(tables.sizes)
    states = int(tables.sizes.max(initial=0)) * has_soft_pairs(tables, cutoff)
    return 9 * (count + 1) * (count * (1 + states) + WORD) + 30 * len(tables.values)


def has_soft_pairs(tables: Tables, cutoff: int) -> bool:
    return bool((priced_tables(tables, cutoff) & (np.diff(tables.scope_start) == 2)).any())


def priced_tables(tables: Tables, cutoff: int) -> Flags:
    """Return whether each table has an entry that costs something, and does not forbid."""
    return np.asarray(
        np.logical_or.reduceat((tables.values > 0) & (tables.values < cutoff), tables.start[:-1])
    )


def maintain_arc_consistency(
    incumbent: Incumbent, allowed: Flags | None, distinct: Ints, threads: int = 1
) -> Engine[None]:
    """Prove the incumbent's list, whose tables must suit the search.

    The tables must forbid any two of the `distinct` variables to have states of the same number.
    """
    tables, count = incumbent.tables, len(incumbent.tables.sizes)
    network, costs, weights, constant = _network(tables, allowed, distinct, incumbent.cutoff)
    domains = _words(costs < incumbent.cutoff)
    yield 20_000 * tables.number + 3 * len(tables.values)
    search = _Search(
        np.zeros((count + 1, count), np.int64),
        np.repeat(costs[None], count + 1 if len(network.soft_arcs) else 1, axis=0),
        np.zeros((count + 1, count), np.bool_),
        np.zeros((count + 1, 2), np.int64),
        np.arange(count),
        np.ones(count, np.bool_),
        zeros(len(network.triples) + 1),
        np.zeros(len(network.triples), np.bool_),
        zeros(count),
        new_matching(),
        weights,
        ints([0, 0, 0, count, 0, 0, 0]),
    )
    search.domains[0] = domains

    def advance(s: _Search, allowance: int) -> int:
        return _advance(network, s, incumbent.cutoff - constant, allowance)

    if domains.all():
        price = 2 * search.costs.nbytes
        yield from exhaust(incumbent, search, advance, _world_of, _split, threads, price)
    incumbent.raise_lower(incumbent.cutoff)


def _world_of(s: _Search) -> Ints:
    """Return the place of the one bit that each domain has at a leaf."""
    return ints(np.frexp(s.domains[s.registers[DEPTH]])[1] - 1)


def _split(s: _Search) -> _Search | None:
    """Move the stack's first level to a copy, which goes on without the state that it chose."""
    if not (depth := s.registers[DEPTH]):
        return None
    other = copied(s)._replace(matching=copied(s.matching))
    other.registers[[DEPTH, _CHANGED, _WAITING, _FINISHED]] = 1, 0, 0, True
    other.is_changed[:] = other.is_waiting[:] = False
    for levels in (s.domains, s.has_paid, s.chosen, s.costs)[: 3 + (len(s.costs) > 1)]:
        levels[:depth] = levels[1 : depth + 1]
    s.registers[DEPTH] -= 1
    return other


def _words(possible: Flags) -> Ints:
    """Return the flags of the last axis as the bits of a word."""
    packed = np.zeros((*possible.shape[:-1], 8), np.uint8)
    packed[..., : (possible.shape[-1] + 7) // 8] = np.packbits(possible, -1, "little")
    return packed.view("<i8").astype(np.int64).ravel()


def _summed(tables: Tables) -> dict[tuple[int, ...], Ints]:
    """Return the sum of the tables of each scope, with its variables in rising order."""
    summed: dict[tuple[int, ...], Ints] = {}
    for table in range(tables.number):
        heed()
        order = np.argsort(scope := tables.scope_of(table))
        key, array = tuple(scope[order].tolist()), tables.array(table).transpose(order)
        summed[key] = np.minimum(summed[key] + array, TOP) if key in summed else array
    return summed


def _by_variable(arcs: list[list[int]], width: int, count: int) -> tuple[Ints, Ints]:
    """Return starts, and the arcs without their first column, grouped by that and falling in the
    last."""
    listed = ints(arcs).reshape(-1, width)
    listed = listed[np.lexsort((-listed[:, -1], listed[:, 0]))]
    return starts(np.bincount(listed[:, 0], minlength=count)), listed[:, 1:].copy()


def _network(
    tables: Tables, allowed: Flags | None, distinct: Ints, cutoff: int
) -> tuple[_Network, Ints, Floats, int]:
    """Return the network, the states' costs, the first weights, and the cost of every world."""
    sizes, count, summed = tables.sizes, len(tables.sizes), _summed(tables)
    costs = np.where(np.arange(sizes.max(initial=1)) < sizes[:, None], 0, TOP)
    if allowed is not None:
        costs[costs == 0] = np.where(allowed, 0, TOP)
    supports, entries, arcs, soft_arcs, triples = [zeros(0)], [zeros(0)], [], [], []
    tightness, spread, words, cells = np.zeros(count), np.zeros(count), 0, 0
    for scope, array in summed.items():
        heed()
        possible = array < cutoff
        if len(scope) == 1 or (len(scope) == 2 and array.any(where=possible)):
            for axis, variable in enumerate(scope):  # What a state costs at least is its own.
                least = array.min(axis=(1 - axis,) * (len(scope) - 1), keepdims=True)
                own = costs[variable, : sizes[variable]]
                own[:] = np.minimum(own + least.ravel(), TOP)
                array = np.where(possible, array - least, TOP)
            for axis in range(2 * bool(array.any(where=possible))):
                soft_arcs.append([scope[axis], scope[1 - axis], cells])
                entries.append(np.moveaxis(array, axis, 0).ravel())
                spread[scope[axis]] += array.mean(where=possible)
                cells += array.size
        if len(scope) > 1 and not possible.all():
            tightness[list(scope)] -= np.log(max(possible.mean(), 1 / possible.size))
            begins = []
            for axis in range(len(scope)):
                supports.append(_words(np.moveaxis(possible, axis, -1)))
                begins.append(words)
                words += len(supports[-1])
            triples += [[*scope, *begins]] * (len(scope) == 3)
            for axis in range(2 * (len(scope) == 2)):
                waking = int((~possible).sum(axis=1 - axis).max())
                arcs.append([scope[1 - axis], scope[axis], begins[axis], waking])
    triple = ints(triples).reshape(-1, 6)
    triple_start, places = grouped(triple[:, :3].ravel(), count)
    is_priced = ((costs > 0) & (costs < cutoff)).any(axis=1) | (spread > 0)
    network = _Network(
        sizes,
        *_by_variable(arcs, 4, count),
        triple,
        triple_start,
        places // 3,
        np.concatenate(supports),
        *_by_variable(soft_arcs, 3, count),
        np.concatenate(entries),
        np.flatnonzero(is_priced),
        distinct[is_priced[distinct]],
    )
    weights = tightness + _SOFT_WEIGHT * spread / spread.max(initial=1) + 0.01
    return network, costs, weights, int(summed.get((), 0))


@helper
def _narrow(s: _Search, domains: Ints, variable: int, word: int) -> None:
    """Give a variable this domain, which is not empty, and note it if that is a change."""
    if domains[variable] != word:
        domains[variable] = word
        if not s.is_changed[variable]:
            s.is_changed[variable] = True
            s.changed[s.registers[_CHANGED]] = variable
            s.registers[_CHANGED] += 1


@helper
def _revise_arcs(n: _Network, s: _Search, domains: Ints, variable: int) -> bool:
    """Prune the neighbours of a variable, and return False if one loses all its states."""
    states = count_bits(domains[variable])
    for arc in range(n.arc_start[variable], n.arc_start[variable + 1]):
        if n.arcs[arc, _WAKING] < states:
            break
        other, rest, supported = n.arcs[arc, _OTHER], domains[variable], 0
        while rest and domains[other] & ~supported:
            supported |= n.supports[n.arcs[arc, _SUPPORTS] + first_bit(rest)]
            rest &= rest - 1
            s.registers[WORK] += 4
        if not domains[other] & supported:
            s.weights[variable] += 1
            s.weights[other] += 1
            return False
        _narrow(s, domains, other, domains[other] & supported)
    return True


@helper
def _revise_triple(n: _Network, s: _Search, domains: Ints, table: int) -> bool:
    """Prune a table's variables, going through the pairs of states of the two smallest domains."""
    own, widest = n.triples[table], 2
    for place in range(2):
        if count_bits(domains[own[place]]) > count_bits(domains[own[widest]]):
            widest = place
    outer, inner, last = own[int(widest == 0)], own[2 - (widest == 2)], own[widest]
    kept_outer = kept_inner = kept_last = 0
    outers, inners, lasts = domains[outer], domains[inner], domains[last]
    s.registers[WORK] += 25 + 2 * count_bits(outers) * count_bits(inners)
    while outers:
        line, rest, found = own[3 + widest] + first_bit(outers) * n.sizes[inner], inners, 0
        while rest:
            supported = n.supports[line + first_bit(rest)] & lasts
            kept_inner |= rest & -rest if supported else 0
            found |= supported
            rest &= rest - 1
        kept_outer |= outers & -outers if found else 0
        kept_last |= found
        outers &= outers - 1
    if not kept_last:
        for place in range(3):
            s.weights[own[place]] += 1
        return False
    _narrow(s, domains, outer, kept_outer)
    _narrow(s, domains, inner, kept_inner)
    _narrow(s, domains, last, kept_last)
    return True


@inline
def _level(s: _Search) -> int:
    """Return where the costs of the present depth are."""
    return min(int(s.registers[DEPTH]), len(s.costs) - 1)


@helper
def _pay(n: _Network, s: _Search, variable: int, state: int) -> None:
    """Move the costs of a variable's pairs to the others' states, where they have not moved yet."""
    costs, has_paid = s.costs[_level(s)], s.has_paid[s.registers[DEPTH]]
    for arc in range(n.soft_start[variable], n.soft_start[variable + 1]):
        other = n.soft_arcs[arc, 0]
        if not has_paid[variable] and not has_paid[other]:
            line = n.soft_arcs[arc, 1] + state * n.sizes[other]
            for each in range(n.sizes[other]):
                costs[other, each] = min(costs[other, each] + n.entries[line + each], TOP)
            s.registers[WORK] += 5 + n.sizes[other]
    has_paid[variable] = True


@helper
def _revise_costs(n: _Network, s: _Search, domains: Ints, cutoff: int) -> bool:
    """Prune the states that would bring the bound to the cutoff; return False if it is there."""
    room, costs = cutoff, s.costs[_level(s)]
    for variable in n.priced:
        rest, least = domains[variable], TOP
        s.registers[WORK] += (3 + len(n.distinct)) * count_bits(rest)
        while rest:
            least = min(least, costs[variable, first_bit(rest)])
            rest &= rest - 1
        s.least[variable], room = least, max(room - least, 0)
    room = assign(s.matching, n.distinct, domains, costs, s.least, room)
    place = 0
    for variable in n.priced[: len(n.priced) * (room > 0)]:
        is_distinct = place < len(n.distinct) and n.distinct[place] == variable
        place += is_distinct
        rest = kept = domains[variable] if domains[variable] & (domains[variable] - 1) else 0
        while rest:
            reduced = costs[variable, first_bit(rest)] - s.least[variable]
            reduced -= s.matching.potential[first_bit(rest)] if is_distinct else 0
            kept ^= rest & -rest if reduced >= room else 0
            rest &= rest - 1
        if kept:
            _narrow(s, domains, variable, kept)
    return room > 0


@helper
def _propagate(n: _Network, s: _Search, domains: Ints, cutoff: int) -> bool:
    """Revise until nothing changes, the cheapest things first; return False at a failure."""
    registers, holds, is_bounded = s.registers, True, False
    while holds and (registers[_CHANGED] or registers[_WAITING] or not is_bounded):
        is_bounded = not registers[_CHANGED] and not registers[_WAITING]
        if is_bounded:
            holds = _revise_costs(n, s, domains, cutoff)
        elif registers[_CHANGED]:
            registers[_CHANGED] -= 1
            variable = s.changed[registers[_CHANGED]]
            s.is_changed[variable] = False
            for table in n.triple[n.triple_start[variable] : n.triple_start[variable + 1]]:
                if not s.is_waiting[table]:
                    s.is_waiting[table] = True
                    end = registers[_NEXT] + registers[_WAITING]
                    s.waiting[end - len(s.waiting) if end >= len(s.waiting) else end] = table
                    registers[_WAITING] += 1
            registers[WORK] += 15
            holds = _revise_arcs(n, s, domains, variable)
            if holds and count_bits(domains[variable]) == 1:
                _pay(n, s, variable, first_bit(domains[variable]))
        else:
            revised = s.waiting[registers[_NEXT]]
            s.is_waiting[revised] = False
            registers[_NEXT] = 0 if registers[_NEXT] + 1 == len(s.waiting) else registers[_NEXT] + 1
            registers[_WAITING] -= 1
            holds = _revise_triple(n, s, domains, revised)
    if not holds:
        for variable in s.changed[: registers[_CHANGED]]:
            s.is_changed[variable] = False
        for place in range(registers[_NEXT], registers[_NEXT] + registers[_WAITING]):
            s.is_waiting[s.waiting[place % len(s.waiting)]] = False
        registers[_CHANGED] = registers[_WAITING] = 0
    return holds


@helper
def _choose(s: _Search, domains: Ints, costs: Ints) -> tuple[int, int]:
    """Return the variable to branch on and the word of its cheapest state; -1 if none is free."""
    chosen, highest = -1, 0.0
    for variable in range(len(domains)):
        states = count_bits(domains[variable])
        if states > 1 and s.weights[variable] > highest * states:
            chosen, highest = variable, s.weights[variable] / states
    if chosen < 0:
        return chosen, 0
    rest, best = domains[chosen], first_bit(domains[chosen])
    while rest:
        if costs[chosen, first_bit(rest)] < costs[chosen, best]:
            best = first_bit(rest)
        rest &= rest - 1
    return chosen, 1 << best


@kernel
def _advance(n: _Network, s: _Search, cutoff: int, allowance: int) -> int:
    """Search for an allowance of work, and return at a leaf or at the end.

    `_FINISHED` tells the next call that nothing is left at the deepest level.
    """
    registers = s.registers
    failed, registers[_FINISHED] = registers[_FINISHED] > 0, False
    while registers[WORK] < allowance or failed:
        depth = registers[DEPTH]
        if failed:
            if not depth:
                return EXHAUSTED
            registers[DEPTH], failed = depth - 1, False
            variable, word = s.chosen[depth - 1, 0], s.chosen[depth - 1, 1]
            _narrow(s, s.domains[depth - 1], variable, s.domains[depth - 1, variable] & ~word)
        elif not _propagate(n, s, s.domains[depth], cutoff):
            failed = True
        else:
            variable, word = _choose(s, s.domains[depth], s.costs[_level(s)])
            if variable < 0:
                registers[_FINISHED] = True
                return LEAF
            for each in range(len(n.sizes)):
                s.domains[depth + 1, each] = s.domains[depth, each]
                s.has_paid[depth + 1, each] = s.has_paid[depth, each]
            for each in n.priced[: len(n.priced) * (len(s.costs) > 1)]:
                for state in range(n.sizes[each]):
                    s.costs[depth + 1, each, state] = s.costs[depth, each, state]
            s.chosen[depth, 0], s.chosen[depth, 1], registers[DEPTH] = variable, word, depth + 1
            _narrow(s, s.domains[depth + 1], variable, word)
            registers[NODES] += 1
            registers[WORK] += 30 + 3 * len(n.sizes)
    return PAUSED
