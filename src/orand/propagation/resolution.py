"""Variables that a count does not need, eliminated by resolution (Eén and Biere, 2005).

Resolving a variable away leaves the solutions of the others as they were. That keeps a count if
the variable is hidden by a projection, or if it is defined, which means that the other shown
variables decide its state, and both states weigh the same (Lagniez, Lonca and Marquis, 2016). It
is defined if no solution satisfies all those of its clauses that name no hidden variable without
its help. So it is with the output of a gate. A variable that equals another hands over its weights.
"""

from typing import NamedTuple

import numpy as np

from orand.model.cnf import Clauses
from orand.propagation.learning import (
    LEVEL,
    NO_CLAUSE,
    WORK,
    Learner,
    backtrack,
    decide,
    new_learner,
    propagate,
    take_work,
)
from orand.runtime.arrays import Flags, Floats, Ints, Ints2D, full, padded, zeros
from orand.runtime.engine import Engine, slices
from orand.runtime.kernels import helper, inline, kernel

# What may become of a variable.
REMOVABLE, REPLACEABLE, PINNED = range(3)  # the second only by a literal that equals it

_CLAUSES, _LINKED, _HEAD, _WAITING, _SAVED = range(5)  # counters
_ALL_HOLD, _ONE_FAILS = -1, -2
_MOST_PAIRS = 600  # of clauses to resolve for one variable
_LONGEST = 100  # literals of a resolvent
_HIDDEN_GROWTH = 12  # clauses that it is worth adding to lose a hidden variable
_MOST_STEPS = 100  # of the search that shows a variable to be defined
_LONGEST_SCAN = 100  # clauses that are read to find those that a new one subsumes


class Roles(NamedTuple):
    """What each variable counts for. An eliminated one becomes hidden, and is in no clause."""

    weight: Floats  # of each literal
    shown: Flags
    kept: Ints  # REMOVABLE, REPLACEABLE or PINNED
    equal: Ints  # the literal that has replaced the variable's true one, or that one itself
    constant: Floats  # one cell: the logarithm of the weight of the eliminated variables


class _Database(NamedTuple):
    """Clauses are only ever appended. Each literal has a linked list of the places that hold it,
    from which those of dead clauses are dropped as they are met."""

    counters: Ints
    start: Ints
    literals: Ints
    live: Flags
    in_gate: Flags
    owner: Ints  # the clause of each place
    following: Ints  # the next place in the same list
    first: Ints  # of each literal's list
    uses: Ints  # of each literal, by live clauses
    marks: Ints  # for each literal; zero between uses
    gathered: Ints  # the clauses of the variable at hand, those with its true literal first
    queue: Ints  # a ring of the variables whose clauses have changed
    queued: Flags
    flipped: Flags  # whether each level of the search for a definition has no other branch left
    saved: Ints2D  # rows of a clause, and of the true literal of its eliminated variable


@inline
def _span(d: _Database, clause: int) -> slice:
    return slice(d.start[clause], d.start[clause + 1])


@inline
def _mark(d: _Database, clause: int, mark: int) -> None:
    for literal in d.literals[_span(d, clause)]:
        d.marks[literal] = mark


@helper
def _remove(d: _Database, clause: int) -> None:
    d.live[clause] = False
    for literal in d.literals[_span(d, clause)]:
        d.uses[literal] -= 1
    _revisit(d, clause)


@helper
def _revisit(d: _Database, clause: int) -> None:
    """Queue the variables of a clause."""
    for literal in d.literals[_span(d, clause)]:
        if not d.queued[literal >> 1]:
            d.queued[literal >> 1] = True
            d.queue[(d.counters[_HEAD] + d.counters[_WAITING]) % len(d.queue)] = literal >> 1
            d.counters[_WAITING] += 1


@helper
def _remove_subsumed(d: _Database, clause: int) -> None:
    """Remove the linked clauses that hold every literal of this one."""
    own = d.literals[_span(d, clause)]
    rarest = own[0]
    for literal in own:
        rarest = literal if d.uses[literal] < d.uses[rarest] else rarest
    _mark(d, clause, 1)
    place = d.first[rarest]
    for _ in range(_LONGEST_SCAN):
        if place < 0:
            break
        if d.live[d.owner[place]]:
            shared = 0
            for literal in d.literals[_span(d, d.owner[place])][:_LONGEST]:
                shared += d.marks[literal]
            if shared == len(own):
                _remove(d, d.owner[place])
        place = d.following[place]
    _mark(d, clause, 0)


@helper
def _link(d: _Database, clause: int) -> None:
    d.live[clause], d.in_gate[clause] = True, False
    for place in range(d.start[clause], d.start[clause + 1]):
        literal = d.literals[place]
        d.owner[place], d.following[place], d.first[literal] = clause, d.first[literal], place
        d.uses[literal] += 1


@helper
def _gather(d: _Database, literal: int, end: int) -> int:
    """List the literal's live clauses in `gathered` from `end` on, and return the new end."""
    before, place = -1, d.first[literal]
    while place >= 0:
        if d.live[d.owner[place]]:
            d.gathered[end], d.in_gate[d.owner[place]] = d.owner[place], False
            before, end = place, end + 1
        elif before < 0:
            d.first[literal] = d.following[place]
        else:
            d.following[before] = d.following[place]
        place = d.following[place]
    return end


@helper
def _find_gate(d: _Database, output: int, holding: Ints, opposed: Ints, most: int) -> int:
    """Look for clauses that make a literal the conjunction of at most so many others.

    `holding` are the literal's clauses and `opposed` those of its negation. The clauses found are
    flagged `in_gate`. Return the one that holds the literal, or NO_CLAUSE.
    """
    for clause in opposed:
        pair = d.literals[_span(d, clause)]
        if len(pair) == 2:
            d.marks[pair[0] ^ pair[1] ^ output] = clause + 1  # the negation of an input
    found = NO_CLAUSE
    for clause in holding:
        own, inputs = d.literals[_span(d, clause)], 0
        if 1 < len(own) <= most + 1:
            for literal in own:
                inputs += d.marks[literal] > 0
            if inputs == len(own) - 1:
                found, most = clause, inputs - 1
    if found != NO_CLAUSE:
        for literal in d.literals[_span(d, found)]:
            d.in_gate[found if literal == output else d.marks[literal] - 1] = True
    for clause in opposed:
        pair = d.literals[_span(d, clause)]
        if len(pair) == 2:
            d.marks[pair[0] ^ pair[1] ^ output] = 0
    return found


@helper
def _write_resolvents(
    d: _Database, variable: int, positive: Ints, negative: Ints, gated: bool, most: int, room: int
) -> int:
    """Write the resolvents after the last clause, and return their end; -1 if they are more than
    `most`, or have more literals than `room`. Given a gate, those that pair one of its clauses
    with another clause imply the rest."""
    first = end = d.counters[_CLAUSES]
    most = min(most, len(d.live) - first - 1)
    last_place = min(d.start[first] + room, len(d.literals))
    for one in positive:
        _mark(d, one, 1)
        for other in negative:
            if end < 0 or (gated and d.in_gate[one] == d.in_gate[other]):
                continue
            place, clash = d.start[end], False
            for literal in d.literals[_span(d, other)]:
                clash |= literal >> 1 != variable and d.marks[literal ^ 1] > 0
            if clash:
                continue
            size = d.start[one + 1] - d.start[one] + d.start[other + 1] - d.start[other] - 2
            if end - first >= most or place + size > last_place:
                end = -1
                continue
            for clause in (one, other):
                for literal in d.literals[_span(d, clause)]:
                    if literal >> 1 != variable and not (clause == other and d.marks[literal]):
                        d.literals[place] = literal
                        place += 1
            end += 1
            d.start[end] = place
        _mark(d, one, 0)
    return int(end)


@helper
def _open_literal(d: _Database, s: Learner, shown: Flags, variable: int, end: int) -> int:
    """Return a literal of the gathered clause that is nearest to failing without the variable, and
    note whether that clause has no other. Clauses that name a hidden variable are passed over."""
    chosen, fewest = _ALL_HOLD, len(d.literals)
    for clause in d.gathered[:end]:
        count, last = 0, _ONE_FAILS
        for literal in d.literals[_span(d, clause)]:
            if literal >> 1 == variable:
                continue
            if s.value[literal] > 0 or not shown[literal >> 1]:
                count = fewest
                break
            if s.value[literal] == 0:
                count, last = count + 1, literal
        if count < fewest:
            chosen, fewest = last, count
    s.counters[WORK] += 10 * end
    d.flipped[s.counters[LEVEL] + 1] = fewest == 1
    return chosen


@helper
def _is_defined(d: _Database, s: Learner, shown: Flags, variable: int, end: int) -> bool:
    """Return True only if no solution satisfies the gathered clauses without the variable.

    The learner holds the clauses as they first were, which every present solution extends to."""
    for _ in range(_MOST_STEPS):
        literal = _ONE_FAILS
        if propagate(s) == NO_CLAUSE:
            literal = _open_literal(d, s, shown, variable, end)
        if literal == _ALL_HOLD:
            break
        if literal == _ONE_FAILS:
            level = s.counters[LEVEL]
            while level and d.flipped[level]:
                level -= 1
            if level == 0:
                backtrack(s, 0)
                return True
            literal, d.flipped[level] = s.trail[s.level_start[level]] ^ 1, True
            backtrack(s, level - 1)
        decide(s, literal)
    backtrack(s, 0)
    return False


@helper
def _hand_over(r: Roles, variable: int, pair: Ints) -> None:
    """Give a variable's roles to the literal that this clause of their gate makes it equal."""
    equal = pair[0] ^ pair[1] ^ 2 * variable  # the negation of its other literal
    r.weight[equal] += r.weight[2 * variable + 1]
    r.weight[equal ^ 1] += r.weight[2 * variable]
    r.weight[2 * variable] = 0.0
    r.shown[equal >> 1] |= r.shown[variable]
    r.kept[equal >> 1] = max(r.kept[equal >> 1], r.kept[variable])
    r.equal[variable] = equal


@helper
def _eliminate(d: _Database, s: Learner, r: Roles, variable: int) -> None:
    """Replace the variable's clauses by their resolvents, if that keeps the count and pays."""
    true = 2 * variable + 1
    middle = _gather(d, true, 0)
    end, literals, longest = _gather(d, true ^ 1, middle), 0, 0
    positive, negative = d.gathered[:middle], d.gathered[middle:end]
    for clause in d.gathered[:end]:
        length = d.start[clause + 1] - d.start[clause]
        literals, longest = literals + length, max(longest, length)
    s.counters[WORK] += 100 + 10 * literals
    if end == 0 or r.kept[variable] == PINNED:
        return
    gate = _find_gate(d, true, positive, negative, 1)
    is_copy, most, room = gate != NO_CLAUSE, end, literals
    if not is_copy:
        if r.kept[variable] != REMOVABLE or r.weight[true] != r.weight[true ^ 1]:
            return
        if middle * (end - middle) > _MOST_PAIRS or longest > _LONGEST:
            return
        gate = _find_gate(d, true, positive, negative, _LONGEST)
        if gate == NO_CLAUSE:
            gate = _find_gate(d, true ^ 1, negative, positive, _LONGEST)
        most += 0 if r.shown[variable] else _HIDDEN_GROWTH
        room = 2 * literals + 4 * most
        s.counters[WORK] += 10 * middle * (end - middle)
    last = _write_resolvents(d, variable, positive, negative, gate != NO_CLAUSE, most, room)
    if last < 0:
        return
    if is_copy:
        _hand_over(r, variable, d.literals[_span(d, gate)])
    elif r.shown[variable] and not _is_defined(d, s, r.shown, variable, end):
        return
    r.constant[0] += r.weight[true ^ 1]
    r.weight[true], r.weight[true ^ 1], r.shown[variable] = 0.0, 0.0, False
    for clause in positive:
        d.saved[d.counters[_SAVED], 0], d.saved[d.counters[_SAVED], 1] = clause, true
        d.counters[_SAVED] += 1
    for clause in d.gathered[:end]:
        _remove(d, clause)
    for clause in range(d.counters[_CLAUSES], last):
        if d.start[clause + 1] > d.start[clause]:
            _remove_subsumed(d, clause)
        _link(d, clause)
        s.counters[WORK] += 300
    d.counters[_CLAUSES] = d.counters[_LINKED] = last


@helper
def _reveal(d: _Database, s: Learner, r: Roles, variable: int) -> None:
    """Show a hidden variable if the shown ones define it."""
    end = 0 if r.shown[variable] else _gather(d, 2 * variable, _gather(d, 2 * variable + 1, 0))
    s.counters[WORK] += 20 + 10 * end
    if end and _is_defined(d, s, r.shown, variable, end):
        r.shown[variable] = True
        for clause in d.gathered[:end]:
            _revisit(d, clause)


@kernel
def _run(d: _Database, s: Learner, r: Roles, reveals: bool, allowance: int) -> None:
    counters = d.counters
    while counters[_LINKED] < counters[_CLAUSES] and s.counters[WORK] < allowance:
        _link(d, counters[_LINKED])
        counters[_LINKED] += 1
        s.counters[WORK] += 30
    while counters[_WAITING] and s.counters[WORK] < allowance:
        variable = d.queue[counters[_HEAD]]
        counters[_HEAD] = (counters[_HEAD] + 1) % len(d.queue)
        counters[_WAITING] -= 1
        d.queued[variable] = False
        if reveals:
            _reveal(d, s, r, variable)
        else:
            _eliminate(d, s, r, variable)


def _visit_all(clauses: Clauses, roles: Roles, reveals: bool, effort: float) -> Engine[_Database]:
    count, room = len(roles.shown), 3 * clauses.number + 100
    places, uses = 4 * len(clauses.literals) + 400, np.bincount(clauses.literals, None, 2 * count)
    learner = new_learner(count, clauses)
    assert learner is not None
    d = _Database(
        counters=np.array([clauses.number, 0, 0, count, 0], np.int64),
        start=padded(clauses.start, room + 1),
        literals=padded(clauses.literals, places),
        live=np.zeros(room, np.bool_),
        in_gate=np.zeros(room, np.bool_),
        owner=zeros(places),
        following=zeros(places),
        first=full(2 * count, -1),
        uses=zeros(2 * count),
        marks=zeros(2 * count),
        gathered=zeros(room),
        queue=np.argsort(uses[::2] * uses[1::2], kind="stable"),
        queued=np.ones(count, np.bool_),
        flipped=np.zeros(count + 2, np.bool_),
        saved=np.zeros((room, 2), np.int64),
    )
    allowances = slices()
    while d.counters[_LINKED] < d.counters[_CLAUSES] or (d.counters[_WAITING] and effort > 0):
        _run(d, learner, roles, reveals, next(allowances))
        effort -= (work := take_work(learner))
        yield work + 30_000
    return d


def resolved(clauses: Clauses, roles: Roles, effort: float) -> Engine[tuple[Clauses, Clauses]]:
    """Eliminate variables for about this much work, and note it in their roles.

    Each clause must have at least two literals. Return the clauses that are left, and the
    definitions: clauses in the order of elimination that end in the literal which they call for.
    """
    d = yield from _visit_all(clauses, roles, False, effort)
    written = Clauses(d.start[: d.counters[_CLAUSES] + 1], d.literals)
    clause, literal = d.saved[: d.counters[_SAVED]].T
    return written.select(np.flatnonzero(d.live)), written.select(clause).extended(literal)


def revealed(clauses: Clauses, shown: Flags, effort: float) -> Engine[Flags]:
    """Return the shown variables and those hidden ones that they are found to define. Showing
    these changes no count, and lets search branch on them and elimination sum them."""
    roles = Roles(np.zeros(0), shown.copy(), zeros(0), zeros(0), np.zeros(1))
    yield from _visit_all(clauses, roles, True, effort)
    return roles.shown
