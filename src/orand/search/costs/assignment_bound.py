"""The least cost of giving variables distinct states, by shortest augmenting paths (Kuhn, 1955).

The variables are added one at a time. The potentials always leave every reduced cost at least zero,
so their sum is a bound at any moment, and a world that uses a state costs at least that bound plus
the state's reduced cost.
"""

from typing import NamedTuple

import numpy as np

from orand.model.tables import Tables
from orand.problem.primitives import Primitives
from orand.runtime.arrays import TOP, Ints, distinct, ints, owners, starts, zeros
from orand.runtime.bits import first_bit
from orand.runtime.kernels import helper

WORD = 63  # states that one word of bits can hold


def widest_all_different(tables: Tables, cutoff: int, primitives: Primitives | None) -> Ints:
    """Return many variables, in order, of which no two may have states of the same number."""
    widest = _clique_of_diagonals(tables, cutoff)
    for part in primitives.inequalities if primitives else ():
        scope = distinct(part.variable)
        if len(part.state) == tables.sizes[scope].sum() and (part.upper <= 1).all():
            is_plain = (part.state == owners(part.start)).all() and (part.weight == 1).all()
            widest = scope if is_plain and len(scope) > len(widest) else widest
    return widest


def _clique_of_diagonals(tables: Tables, cutoff: int) -> Ints:
    """Return a clique, found greedily, among the tables of two that forbid their diagonals."""
    forbids_first = tables.values[tables.start[:-1]] >= cutoff
    pairs = np.flatnonzero((np.diff(tables.scope_start) == 2) & forbids_first)
    ends = tables.scope[tables.scope_start[pairs, None] + np.arange(2)]
    start = starts(tables.sizes[ends].min(axis=1))
    pair = owners(start)
    steps = (np.arange(len(pair)) - start[pair]) * (tables.sizes[ends[pair, 1]] + 1)
    ends = ends[
        np.logical_and.reduceat(
            tables.values[tables.start[pairs[pair]] + steps] >= cutoff, start[:-1]
        )
    ]
    clique: list[int] = []
    while len(ends):
        clique.append(best := int(np.bincount(ends.ravel()).argmax()))
        near = distinct(ends[(ends == best).any(axis=1)])
        near = near[near != best]
        ends = ends[np.isin(ends, near).all(axis=1)]
        clique += near[: not len(ends)].tolist()
    return ints(sorted(clique))


class Matching(NamedTuple):
    """An entry for each state, and a last one from which each path sets out."""

    potential: Ints  # at most 0
    holder: Ints  # the variable that has the state, or -1
    distance: Ints
    before: Ints  # the state before it on its shortest path


def new_matching() -> Matching:
    return Matching(*(zeros(WORD + 1) for _ in range(4)))


@helper
def assign(m: Matching, variables: Ints, domains: Ints, costs: Ints, least: Ints, room: int) -> int:
    """Return what is left of the room once those of the variables that are free differ; or 0.

    `least` holds each variable's least cost, and is raised to its potential.
    """
    states = 0
    for variable in variables:
        states |= domains[variable]
    while states:
        m.potential[first_bit(states)], m.holder[first_bit(states)] = 0, -1
        states &= states - 1
    for variable in variables:
        if room > 0 and domains[variable] & (domains[variable] - 1):
            room = _augment(m, variable, domains, costs, least, room)
    return room


@helper
def _augment(m: Matching, new: int, domains: Ints, costs: Ints, least: Ints, room: int) -> int:
    m.holder[WORD], state, reached, settled = new, WORD, 0, 0
    while m.holder[state] >= 0:
        variable = m.holder[state]
        rest = domains[variable] & ~settled
        while rest:
            each = first_bit(rest)
            reduced = costs[variable, each] - least[variable] - m.potential[each]
            if not reached >> each & 1 or reduced < m.distance[each]:
                m.distance[each], m.before[each] = reduced, state
            rest &= rest - 1
        reached |= domains[variable]
        rest, step = reached & ~settled, TOP
        while rest:
            if m.distance[first_bit(rest)] < step:
                state, step = first_bit(rest), m.distance[first_bit(rest)]
            rest &= rest - 1
        if step >= room:
            return 0
        room, rest = room - step, reached if step else 0
        least[new] += step
        while rest:
            each = first_bit(rest)
            if settled >> each & 1:
                least[m.holder[each]] += step
                m.potential[each] -= step
            else:
                m.distance[each] -= step
            rest &= rest - 1
        settled |= 1 << state
    while state != WORD:
        m.holder[state], state = m.holder[m.before[state]], m.before[state]
    return room
