"""Unit resolution with learned no-goods, under assignments that a caller has made.

`extend` looks for values of the variables on its agenda, by conflict-driven search (Marques-Silva
and Sakallah, 1999), and never undoes the caller's own levels. It moves the variables of each
conflict to the front of the agenda (Ryan, 2004). Every learned clause follows from the given
clauses alone, so it stays true whatever the caller assigns next.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orand.model.cnf import Clauses
from orand.runtime.arrays import Flags, Floats, Ints, distinct, full, grouped, owners, starts, zeros
from orand.runtime.kernels import expect, helper, inline, kernel

# A clause in the arena begins at an even place, with these words and then its literals. Its first
# two literals are watched; a watch is known by the place of its link, two words before it.
SIZE, LIFE, LINKS, LITERALS = 0, 1, 2, 4
NO_CLAUSE = -1

LEVEL, TRAIL_END, HEAD, ARENA_END, GIVEN_END, AGENDA_END, CURSOR = range(7)  # counters
WORK, CONFLICTS, NEXT_FORGETTING, RESTART_IN = range(7, 11)
SATISFIED, REFUTED, PAUSED = range(3)

_RESTART = 100  # conflicts
_DECAY = 256


class Learner(NamedTuple):
    counters: Ints
    value: NDArray[np.int8]  # of each literal: 1 if true, -1 if false
    level: Ints
    reason: Ints
    trail: Ints
    level_start: Ints  # the length of the trail as each level began
    phase: Ints  # each variable's last literal
    model: Ints  # its literal in the last solution for an agenda that held it
    activity: Floats  # how often it has been in recent conflicts
    implied_start: Ints  # for each false literal, pairs: a binary clause's other literal, and it
    implied: Ints
    arena: Ints  # the first watch of each literal, and then the clauses
    agenda: Ints
    seen: Flags
    learned: Ints  # the clause being learned
    touched: Ints  # the variables that are `seen`


@inline
def imply(s: Learner, literal: int, reason: int) -> None:
    variable = literal >> 1
    s.value[literal], s.value[literal ^ 1] = 1, -1
    s.level[variable], s.reason[variable], s.phase[variable] = s.counters[LEVEL], reason, literal
    s.trail[s.counters[TRAIL_END]] = literal
    s.counters[TRAIL_END] += 1


@inline
def decide(s: Learner, literal: int) -> None:
    """Begin a new level with a literal that has no value yet."""
    s.counters[LEVEL] += 1
    s.level_start[s.counters[LEVEL]] = s.counters[TRAIL_END]
    imply(s, literal, NO_CLAUSE)


@helper
def backtrack(s: Learner, level: int) -> None:
    if s.counters[LEVEL] > level:
        end = s.level_start[level + 1]
        for literal in s.trail[end : s.counters[TRAIL_END]]:
            s.value[literal] = s.value[literal ^ 1] = 0
        s.counters[LEVEL], s.counters[TRAIL_END], s.counters[HEAD] = level, end, end


@helper
def propagate(s: Learner) -> int:
    """A clause that has become false, or NO_CLAUSE."""
    arena, value = s.arena, s.value
    while s.counters[HEAD] < s.counters[TRAIL_END]:
        false = s.trail[s.counters[HEAD]] ^ 1
        s.counters[HEAD] += 1
        first, last = s.implied_start[false], s.implied_start[false + 1]
        s.counters[WORK] += 20 + last - first
        for k in range(first, last, 2):
            if value[s.implied[k]] < 0:
                return int(s.implied[k + 1])
            if value[s.implied[k]] == 0:
                imply(s, s.implied[k], s.implied[k + 1])
        link = false
        while arena[link] >= 0:
            watch = arena[link]
            s.counters[WORK] += 20
            other = arena[(watch ^ 1) + 2]
            if value[other] <= 0:
                clause = (watch & -2) - LINKS
                spare, end = clause + LITERALS + 2, _end(arena, clause)
                while spare < end and value[arena[spare]] < 0:
                    spare += 1
                if spare < end:
                    literal = arena[spare]
                    arena[watch + 2], arena[spare] = literal, false
                    arena[link], arena[watch], arena[literal] = arena[watch], arena[literal], watch
                    continue
                if value[other] < 0:
                    return int(clause)
                imply(s, other, clause)
            link = watch
    return NO_CLAUSE


@inline
def _watch(arena: Ints, clause: int) -> None:
    for watch in range(clause + LINKS, clause + LINKS + 2):
        literal = arena[watch + 2]
        arena[watch], arena[literal] = arena[literal], watch


@inline
def _end(arena: Ints, clause: int) -> int:
    return int(clause + LITERALS + arena[clause + SIZE])


@inline
def _after(arena: Ints, clause: int) -> int:
    return (_end(arena, clause) + 1) & -2


@inline
def _renew(arena: Ints, clause: int) -> None:
    """A clause lives through some rounds of forgetting after each use; a short one through more."""
    arena[clause + LIFE] = 1 + 24 // arena[clause + SIZE]


@helper
def _resolve(s: Learner, clause: int) -> tuple[int, int]:
    """Resolve to the first unique implication point; the lengths of `learned` and `touched`."""
    size, touched, open_, at = 1, 0, 0, s.counters[TRAIL_END]
    while True:
        _renew(s.arena, clause)
        for literal in s.arena[clause + LITERALS : _end(s.arena, clause)]:
            variable = literal >> 1
            if not s.seen[variable] and s.level[variable] > 0:
                s.seen[variable], s.touched[touched] = True, variable
                touched += 1
                if s.level[variable] == s.counters[LEVEL]:
                    open_ += 1
                else:
                    s.learned[size] = literal
                    size += 1
        at -= 1
        while not s.seen[s.trail[at] >> 1]:
            at -= 1
        clause, open_ = s.reason[s.trail[at] >> 1], open_ - 1
        if open_ == 0:
            s.learned[0] = s.trail[at] ^ 1
            return size, touched


@inline
def _is_redundant(s: Learner, literal: int) -> bool:
    """Whether the clause's other literals force this one, through its reason."""
    reason = s.reason[literal >> 1]
    if reason == NO_CLAUSE:
        return False
    for other in s.arena[reason + LITERALS : _end(s.arena, reason)]:
        if not s.seen[other >> 1] and s.level[other >> 1] > 0:
            return False
    return True


@helper
def _learn(s: Learner, conflict: int) -> int:
    """Store a clause whose first literal alone is of this level, and whose second is of the next
    highest. A unit clause holds its literal twice."""
    size, touched = _resolve(s, conflict)
    arena, clause = s.arena, s.counters[ARENA_END]
    first = clause + LITERALS
    arena[first] = arena[first + 1] = s.learned[0]
    end = first + 1
    for literal in s.learned[1:size]:
        if not _is_redundant(s, literal):
            arena[end] = literal
            if s.level[literal >> 1] > s.level[arena[first + 1] >> 1]:
                arena[end], arena[first + 1] = arena[first + 1], literal
            end += 1
    arena[clause + SIZE] = max(end - first, 2)
    _renew(arena, clause)
    _watch(arena, clause)
    s.counters[ARENA_END] = _after(arena, clause)
    _promote(s, touched)
    return int(clause)


@helper
def _promote(s: Learner, touched: int) -> None:
    """Move the variables of a conflict to the front of the agenda, and clear their marks."""
    moved = 0
    for k in range(s.counters[AGENDA_END] - 1, -1, -1):
        if s.seen[s.agenda[k]]:
            s.learned[moved] = s.agenda[k]
            moved += 1
        else:
            s.agenda[k + moved] = s.agenda[k]
    for k in range(moved):
        s.agenda[k] = s.learned[moved - 1 - k]
    for variable in s.touched[:touched]:
        s.seen[variable] = False
        s.activity[variable] += 1
    s.counters[CURSOR] = 0
    s.counters[WORK] += 200 + 30 * touched + 2 * s.counters[AGENDA_END]
    s.counters[CONFLICTS] += 1
    if s.counters[CONFLICTS] % _DECAY == 0:
        for variable in range(len(s.activity)):
            s.activity[variable] *= 0.5


@inline
def needs_tidying(s: Learner) -> bool:
    room = len(s.arena) - s.counters[ARENA_END]
    return bool(room < len(s.level) + 8 or s.counters[CONFLICTS] >= s.counters[NEXT_FORGETTING])


@inline
def set_agenda(s: Learner, length: int) -> None:
    s.counters[AGENDA_END], s.counters[CURSOR], s.counters[RESTART_IN] = length, 0, _RESTART


@helper
def _jump_back(s: Learner, clause: int, floor: int) -> None:
    asserted, second = s.arena[clause + LITERALS], s.arena[clause + LITERALS + 1]
    level = floor if second == asserted else max(s.level[second >> 1], floor)
    s.counters[RESTART_IN] -= 1
    if s.counters[RESTART_IN] <= 0 and level > floor:
        s.counters[RESTART_IN] = _RESTART
        backtrack(s, floor)
    else:
        backtrack(s, level)
        imply(s, asserted, clause)


@kernel
def extend(s: Learner, floor: int, allowance: int) -> int:
    """Give every variable of the agenda a value, keeping the levels up to `floor`.

    SATISFIED: the values are in `model`; the floor's level may have gained implied literals.
    REFUTED: the levels up to the floor have no solution; backtrack below it.
    PAUSED: WORK has passed the allowance, or `tidied` is due; call again to go on.
    """
    while s.counters[WORK] <= allowance and not needs_tidying(s):
        conflict = propagate(s)
        if conflict != NO_CLAUSE:
            clause = _learn(s, conflict) if s.counters[LEVEL] > 0 else conflict
            if s.counters[LEVEL] == floor:
                return REFUTED
            _jump_back(s, clause, floor)
            continue
        at = s.counters[CURSOR]
        while at < s.counters[AGENDA_END] and s.value[2 * s.agenda[at]] != 0:
            at += 1
        s.counters[CURSOR] = at
        if at == s.counters[AGENDA_END]:
            for variable in s.agenda[:at]:
                s.model[variable] = s.phase[variable]
            backtrack(s, floor)
            return SATISFIED
        decide(s, s.phase[s.agenda[at]])
    return PAUSED


@kernel
def _rewatch(s: Learner) -> None:
    """Drop the learned clauses whose life is over, but no reason, and link all watches anew."""
    arena = s.arena
    for literal in range(len(s.value)):
        arena[literal] = NO_CLAUSE
    clause = end = len(s.value)
    while clause < s.counters[ARENA_END]:
        following, given = _after(arena, clause), clause < s.counters[GIVEN_END]
        arena[clause + LIFE] -= 1
        kept = given or arena[clause + LIFE] >= 0
        for literal in arena[clause + LITERALS : clause + LITERALS + 2]:
            if s.value[literal] > 0 and s.reason[literal >> 1] == clause:
                s.reason[literal >> 1], kept = end, True
        if kept:
            for k in range(following - clause):
                arena[end + k] = arena[clause + k]
            if not given or arena[end + SIZE] > 2:
                _watch(arena, end)
            end += following - clause
        clause = following
    s.counters[ARENA_END] = end


def _memory_span(conflicts: int) -> int:
    """The conflicts until the next round of forgetting."""
    return 1500 + 8 * int(conflicts**0.5)


def tidied(s: Learner) -> Learner:
    """Return the same learner with room to go on, after its kernel has paused."""
    counters = s.counters
    if needs_tidying(s):
        _rewatch(s)
        counters[NEXT_FORGETTING] = counters[CONFLICTS] + _memory_span(counters[CONFLICTS])
        if 2 * (counters[ARENA_END] + len(s.level) + 8) > len(s.arena) + counters[GIVEN_END]:
            return s._replace(arena=np.concatenate([s.arena, np.empty_like(s.arena)]))
    return s


def take_work(s: Learner) -> int:
    work, s.counters[WORK] = int(s.counters[WORK]), 0
    return work


def clause_places(count: int, lengths: Ints) -> Ints:
    """Return where a new learner's arena holds clauses of these lengths, and then their end."""
    return 2 * count + starts(LITERALS + (lengths + 1 & -2))


def new_learner(count: int, clauses: Clauses) -> Learner | None:
    """Over this many variables, with the unit clauses assigned but not propagated.

    None if a clause is empty or two unit clauses clash.
    """
    expect(20 * len(clauses.literals))
    lengths = clauses.lengths()
    forced = distinct(clauses.literals[clauses.start[:-1][lengths == 1]])
    if not lengths.all() or (np.diff(forced >> 1) == 0).any():
        return None
    clauses = clauses.select(np.flatnonzero(lengths > 1))
    lengths, owner = clauses.lengths(), owners(clauses.start)
    place = clause_places(count, lengths)
    arena = zeros(place[-1] + 4 * count + 20_000)
    arena[place[:-1] + SIZE] = lengths
    arena[(place - clauses.start)[owner] + LITERALS + np.arange(len(owner))] = clauses.literals
    binary = np.flatnonzero(lengths[owner] == 2)
    implied_start, order = grouped(clauses.literals[binary], 2 * count)
    implied = np.column_stack([clauses.literals[binary[order ^ 1]], place[owner[binary[order]]]])
    s = Learner(
        counters=zeros(11),
        value=np.zeros(2 * count, np.int8),
        level=zeros(count),
        reason=full(count, NO_CLAUSE),
        trail=np.concatenate([forced, zeros(count - len(forced))]),
        level_start=zeros(count + 2),
        phase=2 * np.arange(count),
        model=2 * np.arange(count),
        activity=np.zeros(count),
        implied_start=2 * implied_start,
        implied=implied.ravel(),
        arena=arena,
        agenda=np.arange(count),
        seen=np.zeros(count, np.bool_),
        learned=zeros(count + 1),
        touched=zeros(count),
    )
    s.value[forced], s.value[forced ^ 1], s.phase[forced >> 1] = 1, -1, forced
    s.counters[[TRAIL_END, ARENA_END, GIVEN_END]] = len(forced), place[-1], place[-1]
    s.counters[NEXT_FORGETTING] = _memory_span(0)
    _rewatch(s)
    return s
