"""Propagation of the zeros of tables during a search, undone along a trail.

- `forward`: forward checking (Haralick and Elliott, 1980) revises a table of the assigned
  variable once only one of its variables is undecided.
- `arc`: maintained arc consistency (Sabin and Freuder, 1994) revises tables until nothing changes.
- `unit`: unit resolution on no-goods drawn from the zeros, with two watched literals each
  (Moskewicz and others, 2001).

Caching by context stays sound. Nothing is learned, and propagation cannot pass an assigned
variable. So in a search that assigns a variable only after its ancestors in a pseudo tree, an
assignment removes states, and fails, only inside that variable's own subproblem; and a state
removed earlier has no solution there under the context's present values either.
"""

from typing import NamedTuple

import numpy as np

from orand.model.tables import Tables
from orand.problem.problem import is_possible
from orand.propagation.cubes import cubes_of
from orand.runtime.arrays import Flags, Ints, full, owners, starts, zeros
from orand.runtime.kernels import expect, helper, inline, kernel

MODES = ("none", "forward", "arc", "unit")
NONE, FORWARD, ARC, UNIT = range(4)
MODE, TRAIL_END, WAITING, WORK = range(4)  # counters


class Propagator(NamedTuple):
    """States are numbered end to end, as in `state_start`."""

    counters: Ints
    state_start: Ints
    owner: Ints  # the variable of each state
    allowed: Flags
    left: Ints  # how many states of each variable are allowed
    trail: Ints  # removed states
    mark: Ints  # the length of the trail before each variable was assigned
    waiting: Ints  # a stack of variables that have changed
    queued: Flags
    # Constraints: tables with zeros, whose members are variables; or no-goods, of states.
    member_start: Ints
    members: Ints
    # Linked lists, by variable or by watched state, of places in `members`.
    first_place: Ints
    next_place: Ints
    constraint: Ints  # of each place
    # Of tables alone.
    entry_start: Ints
    possible: Flags
    strides: Ints
    digits: Ints  # the state at each place
    supported: Flags


@inline
def _enqueue(p: Propagator, variable: int) -> None:
    if not p.queued[variable]:
        p.queued[variable] = True
        p.waiting[p.counters[WAITING]] = variable
        p.counters[WAITING] += 1


@helper
def _remove(p: Propagator, state: int) -> bool:
    """Remove a state, and return whether its variable has any left."""
    variable = p.owner[state]
    p.allowed[state] = False
    p.left[variable] -= 1
    p.trail[p.counters[TRAIL_END]] = state
    p.counters[TRAIL_END] += 1
    if p.counters[MODE] == ARC or (p.counters[MODE] == UNIT and p.left[variable] == 1):
        _enqueue(p, variable)
    return bool(p.left[variable])


@helper
def _allowed_from(p: Propagator, state: int, variable: int) -> int:
    """The variable's first allowed state from this one on, or -1."""
    for candidate in range(state, p.state_start[variable + 1]):
        if p.allowed[candidate]:
            return candidate
    return -1


@helper
def _revise(p: Propagator, table: int) -> bool:
    """Walk the allowed tuples until every allowed state has a support; remove those with none."""
    first, last = p.member_start[table], p.member_start[table + 1]
    entry, unsupported, undecided = p.entry_start[table], 0, 0
    for place in range(first, last):
        variable = p.members[place]
        p.digits[place] = _allowed_from(p, p.state_start[variable], variable)
        entry += (p.digits[place] - p.state_start[variable]) * p.strides[place]
        unsupported += p.left[variable]
        undecided += p.left[variable] > 1
    if undecided > 1 and p.counters[MODE] == FORWARD:
        return True
    more = True
    while more and unsupported:
        p.counters[WORK] += 10
        if p.possible[entry]:
            for state in p.digits[first:last]:
                unsupported -= not p.supported[state]
                p.supported[state] = True
        for place in range(last - 1, first - 1, -1):
            variable = p.members[place]
            state = _allowed_from(p, p.digits[place] + 1, variable)
            more = state >= 0
            if not more:
                state = _allowed_from(p, p.state_start[variable], variable)
            entry += (state - p.digits[place]) * p.strides[place]
            p.digits[place] = state
            if more:
                break
    alive = True
    for variable in p.members[first:last]:
        for state in range(p.state_start[variable], p.state_start[variable + 1]):
            if alive and p.allowed[state] and not p.supported[state]:
                alive = _remove(p, state)
            p.supported[state] = False
    return alive


@inline
def _holds(p: Propagator, state: int) -> bool:
    return bool(p.allowed[state] and p.left[p.owner[state]] == 1)


@helper
def _visit_watches(p: Propagator, state: int) -> bool:
    """Visit the no-goods that watch a state that now holds; False if one is violated.

    A no-good watches the states in its first two places.
    """
    place, alive = p.first_place[state], True
    p.first_place[state] = -1
    while place >= 0:
        p.counters[WORK] += 10
        first, last = p.member_start[p.constraint[place]], p.member_start[p.constraint[place] + 1]
        other = p.members[2 * first + 1 - place]
        if alive and p.allowed[other]:
            spare = first + 2
            while spare < last and _holds(p, p.members[spare]):
                spare += 1
            if spare < last:
                p.members[place], p.members[spare] = p.members[spare], state
            else:
                alive = _remove(p, other)
        following, watched = p.next_place[place], p.members[place]
        p.next_place[place], p.first_place[watched] = p.first_place[watched], place
        place = following
    return alive


@kernel
def _propagate(p: Propagator) -> bool:
    alive = True
    while p.counters[WAITING]:
        p.counters[WAITING] -= 1
        variable = p.waiting[p.counters[WAITING]]
        p.queued[variable] = False
        if p.counters[MODE] != UNIT:
            place = p.first_place[variable]
            while alive and place >= 0:
                p.counters[WORK] += 30
                alive, place = _revise(p, p.constraint[place]), p.next_place[place]
        elif alive and p.left[variable] == 1:
            alive = _visit_watches(p, _allowed_from(p, p.state_start[variable], variable))
    return alive


@kernel
def assign(p: Propagator, variable: int, state: int) -> bool:
    """Assign a state and propagate; False if that fails. Either way, `retract` it afterwards."""
    if p.counters[MODE] == NONE:
        return True
    p.mark[variable] = p.counters[TRAIL_END]
    if not p.allowed[p.state_start[variable] + state]:
        return False
    p.counters[WORK] += 2 * (p.state_start[variable + 1] - p.state_start[variable])
    for other in range(p.state_start[variable], p.state_start[variable + 1]):
        if p.allowed[other] and other != p.state_start[variable] + state:
            _remove(p, other)
    if p.counters[MODE] == FORWARD:
        _enqueue(p, variable)
    return _propagate(p)


@kernel
def retract(p: Propagator, variable: int) -> None:
    """Undo the variable's assignment, and every one made since."""
    while p.counters[TRAIL_END] > p.mark[variable]:
        p.counters[TRAIL_END] -= 1
        state = p.trail[p.counters[TRAIL_END]]
        p.allowed[state] = True
        p.left[p.owner[state]] += 1


@inline
def take_work(p: Propagator) -> int:
    """The units of work done since the last call."""
    work: int = p.counters[WORK]
    p.counters[WORK] = 0
    return work


def _linked(keys: Ints, places: Ints, key_count: int, place_count: int) -> tuple[Ints, Ints]:
    """A list of the places for each key: its first place, and the one after each place."""
    first, following = full(key_count, -1), full(place_count, -1)
    order = np.argsort(keys, kind="stable")
    keys, places = keys[order], places[order]
    same = keys[1:] == keys[:-1]
    following[places[:-1][same]] = places[1:][same]
    heads = np.diff(keys, prepend=-1) != 0
    first[keys[heads]] = places[heads]
    return first, following


def _with_zeros(tables: Tables) -> Tables:
    """The tables that forbid something, holding flags for what is possible."""
    possible = is_possible(tables.values)
    restrictive = np.flatnonzero(np.diff(starts(~possible)[tables.start]))
    return tables._replace(values=possible).select(restrictive)


def new_propagator(tables: Tables, mode: str | None) -> Propagator:
    """A propagator for tables of log weights or costs. With no solution it may allow nothing."""
    tables = _with_zeros(tables.select(zeros(0)) if mode in (None, "none") else tables)
    kind = MODES.index(mode) if tables.number else NONE
    state_start, count = starts(tables.sizes), len(tables.sizes)
    allowed = np.ones(state_start[-1], np.bool_)
    if kind == UNIT:
        logs = np.where(tables.values, 0.0, -np.inf)
        start, members, _ = cubes_of(tables._replace(values=logs))
        lengths = np.diff(start)
        allowed[members[start[:-1][lengths == 1]]] = False
        places = (start[:-1][lengths > 1, None] + np.arange(2)).ravel()
    else:
        start, members, places = tables.scope_start, tables.scope, np.arange(len(tables.scope))
    left = np.diff(starts(allowed)[state_start])
    first_place, next_place = _linked(members[places], places, len(allowed), len(members))
    p = Propagator(
        counters=np.array([kind, 0, count if kind else 0, 0]),
        state_start=state_start,
        owner=owners(state_start),
        allowed=allowed,
        left=left,
        trail=zeros(len(allowed)),
        mark=zeros(count),
        waiting=np.arange(count),
        queued=np.ones(count, np.bool_),
        member_start=start,
        members=members,
        first_place=first_place,
        next_place=next_place,
        constraint=owners(start),
        entry_start=tables.start,
        possible=tables.values,
        strides=tables.strides(),
        digits=zeros(len(tables.scope)),
        supported=np.zeros_like(allowed),
    )
    if kind:
        expect(20 * len(tables.values))
        if not (np.diff(start).all() and left.all() and _propagate(p)):
            allowed[:] = False
    return p
