"""Recursive conditioning on weighted clauses, with components found as the search goes.

    value(component) = for each state of one of its variables, summed:
        weight of what that assigns * product of value(part) over the parts that remain

This is the search of Darwiche (2001), Sang and others (2004) and Thurley (2006), without
recursion. As in Lagniez and Marquis (2017), a branch is entered only once it is known to have a
solution: the first follows the solution of its parent, and the second asks for one. That keeps
learned clauses from spoiling the cache. They follow from the whole formula, so they say nothing
false of one component as long as all the others can be satisfied; and here they always can.

A search ends once the branch at its FLOOR has a value. That is the root, unless another search has
the other branch of a frame.
"""

from typing import NamedTuple

import numpy as np

from orand.propagation.learning import (
    PAUSED,
    REFUTED,
    TRAIL_END,
    WORK,
    Learner,
    backtrack,
    decide,
    extend,
    set_agenda,
)
from orand.runtime.arrays import Floats, Ints, Ints2D
from orand.runtime.kernels import helper, inline, kernel
from orand.search.counting import tally as tallies
from orand.search.counting.component_cache import Cache, is_due, recall, remember
from orand.search.counting.components import (
    BROKEN,
    CHECK,
    CLAUSE_END,
    CLAUSE_START,
    COLUMNS,
    KEY,
    VARIABLE_END,
    VARIABLE_START,
    Components,
    split,
)
from orand.search.counting.tally import LENGTH, NODE, Tally, add, drop, multiply, push, top
from orand.search.counting.tape import note_choice, note_factor

# Columns of a frame. The one at depth d is level d of the learner; the root has no decision.
WHOLE, FIRST_PART, NEXT_PART, END_PART, DECISION, SECOND, NODES_BEFORE = range(7)
STEP, DEPTH, FLOOR, NODES, OR_NODES, STORED, TRAIL_SEEN = range(7)  # counters
PROPAGATE, SPLIT, SOLVE, DESCEND, FAIL, TURN, DONE, EMPTY = range(8)  # steps

_ACTIVITY = 3.0  # what a recent conflict counts for, beside one more clause


class Search(NamedTuple):
    counters: Ints
    frames: Ints2D
    priority: Floats


@helper
def _push_settled(c: Components, s: Learner, t: Tally, settled: Ints, paid: float) -> None:
    """Begin a branch's product with the weight of the variables that it assigns or frees."""
    doublings = 0
    for variable in settled:
        if s.value[2 * variable]:
            paid += c.weight[s.phase[variable]]
        else:
            paid += c.free_weight[variable]
            doublings += c.shown[variable]
    push(t, paid, doublings)
    if len(t.tape.share):
        node = t.words[top(t) + NODE]
        for variable in settled:
            false = 2 * variable
            if s.value[false]:
                note_factor(t.tape, node, s.phase[variable], 1.0)
            else:
                note_choice(t.tape, node, false, false + 1, c.weight[false] - c.weight[false + 1])


@inline
def _split(search: Search, c: Components, s: Learner, t: Tally, cache: Cache) -> int:
    """Push the branch's product so far. Its parts that the cache lacks are left to search, and
    those with no known solution go on the agenda."""
    frame = search.frames[search.counters[DEPTH]]
    whole = c.parts[frame[WHOLE]]
    end, settled, paid = split(c, s.value, s.model, frame[WHOLE], frame[FIRST_PART])
    _push_settled(c, s, t, c.variables[settled : whole[VARIABLE_END]], paid)
    s.counters[WORK] += 300 + 20 * (whole[VARIABLE_END] - whole[VARIABLE_START])
    s.counters[WORK] += 15 * (whole[CLAUSE_END] - whole[CLAUSE_START])
    kept, length = frame[FIRST_PART], 0
    for part in range(kept, end):
        if recall(cache, c.parts[part, KEY], c.parts[part, CHECK], t):
            multiply(t)
            continue
        for column in range(COLUMNS):
            c.parts[kept, column] = c.parts[part, column]
        kept += 1
        if c.parts[part, BROKEN]:
            for place in range(c.parts[part, VARIABLE_START], c.parts[part, VARIABLE_END]):
                s.agenda[length] = c.variables[place]
                length += 1
    frame[NEXT_PART], frame[END_PART] = frame[FIRST_PART], kept
    set_agenda(s, length)
    search.counters[TRAIL_SEEN] = s.counters[TRAIL_END]
    return SOLVE if length else DESCEND


@inline
def _choose(search: Search, c: Components, s: Learner, part: int) -> int:
    """The shown variable to branch on, or -1."""
    best, best_score = -1, -np.inf
    for variable in c.variables[c.parts[part, VARIABLE_START] : c.parts[part, VARIABLE_END]]:
        score = search.priority[variable] + c.frequency[variable] + _ACTIVITY * s.activity[variable]
        if c.shown[variable] and (score > best_score or (score == best_score and variable < best)):
            best, best_score = variable, score
    return best


@helper
def _branch(search: Search, s: Learner, second: bool) -> int:
    frame = search.frames[search.counters[DEPTH]]
    frame[SECOND] = second
    search.counters[NODES] += 1
    decide(s, frame[DECISION] ^ second)
    set_agenda(s, 0)
    return PROPAGATE


@helper
def _leave(search: Search, parts: Ints, t: Tally, cache: Cache) -> int:
    """The top number is the value of the deepest frame's component."""
    frame = search.frames[search.counters[DEPTH]]
    effort = search.counters[NODES] - frame[NODES_BEFORE]
    remember(cache, parts[frame[WHOLE], KEY], parts[frame[WHOLE], CHECK], effort, t)
    search.counters[STORED] += 1
    multiply(t)
    search.counters[DEPTH] -= 1
    return DESCEND


@inline
def _descend(search: Search, c: Components, s: Learner, t: Tally, cache: Cache) -> int:
    """Enter the branch's next part; with none left, go on to the next branch, or back."""
    depth = search.counters[DEPTH]
    frame = search.frames[depth]
    if frame[NEXT_PART] < frame[END_PART]:
        below = search.frames[depth + 1]
        below[WHOLE], below[FIRST_PART] = frame[NEXT_PART], frame[END_PART]
        below[NODES_BEFORE] = search.counters[NODES]
        frame[NEXT_PART] += 1
        search.counters[DEPTH] += 1
        variable = _choose(search, c, s, below[WHOLE])
        if variable < 0:  # nothing of it is shown, and it has a solution
            push(t, 0.0, 0)
            return _leave(search, c.parts, t, cache)
        below[DECISION] = s.model[variable]
        search.counters[OR_NODES] += 1
        return _branch(search, s, False)
    if depth == search.counters[FLOOR]:
        return DONE
    backtrack(s, depth - 1)
    if not frame[SECOND]:
        return _branch(search, s, True)
    add(t)
    return _leave(search, c.parts, t, cache)


@inline
def _after_solving(search: Search, s: Learner, t: Tally, refuted: bool) -> int:
    if search.counters[STEP] == PROPAGATE:
        return FAIL if refuted else SPLIT
    if not refuted and s.counters[TRAIL_END] == search.counters[TRAIL_SEEN]:
        return DESCEND
    drop(t)  # more is implied than when the parts were found
    return FAIL if refuted else SPLIT


@kernel
def advance(
    search: Search, c: Components, s: Learner, t: Tally, cache: Cache, allowance: int
) -> None:
    counters = search.counters
    while counters[STEP] < DONE and s.counters[WORK] <= allowance:
        if tallies.needs_room(t) or tallies.tape_is_full(t) or is_due(cache):
            return
        if counters[STEP] == PROPAGATE or counters[STEP] == SOLVE:
            outcome = extend(s, counters[DEPTH], allowance)
            if outcome == PAUSED:
                return
            counters[STEP] = _after_solving(search, s, t, outcome == REFUTED)
        elif counters[STEP] == SPLIT:
            counters[STEP] = _split(search, c, s, t, cache)
        elif counters[STEP] == DESCEND:
            s.counters[WORK] += 50 + 4 * t.words[top(t) + LENGTH]
            counters[STEP] = _descend(search, c, s, t, cache)
        elif counters[STEP] == TURN:  # to the branch that it has taken from another search
            backtrack(s, counters[DEPTH] - 1)
            counters[STEP] = _branch(search, s, False)
        elif counters[DEPTH] == counters[FLOOR]:
            counters[STEP] = EMPTY
        else:  # only a second branch can fail, which leaves the value of the first
            backtrack(s, counters[DEPTH] - 1)
            counters[STEP] = _leave(search, c.parts, t, cache)
