"""One tour of the search tree of a formula, thinned at random so that its weight stays unbiased.

A branch is entered with some chance, and then weighs as much more (Knuth, 1975). Branches that
leave the same number of variables open form a stratum (Chen, 1992). A branch's chance is its weight
against the mean weight that has reached its stratum in a tour, so that heavy branches multiply and
light ones die out (Grassberger, 1997). A chance depends only on what came before it is drawn, so
learned clauses and the running means leave the estimate unbiased.
"""

import math
from typing import NamedTuple

import numpy as np

from orand.inference.table_kernel import log_add
from orand.model.cnf import Clauses
from orand.propagation.learning import (
    NO_CLAUSE,
    PAUSED,
    REFUTED,
    SATISFIED,
    WORK,
    Learner,
    backtrack,
    decide,
    extend,
    needs_tidying,
    propagate,
    set_agenda,
)
from orand.runtime.arrays import Flags, Floats, Floats2D, Ints, Ints2D
from orand.runtime.kernels import helper, inline, kernel
from orand.runtime.randomness import Stream, uniform

# Counters. The solver may try nodes that are not leaves while it has CREDIT, of which each unit of
# other work earns it TRIAL_SHARE.
STEP, DEPTH, PATIENCE, CREDIT, TRIAL_SHARE = range(5)
ENTER, SOLVE, BRANCH = range(3)  # steps
TOTAL, EFFORT = range(2)  # levels
UNKNOWN, KNOWN, GIVEN_UP = range(3)  # whether the learner's model lies below a node
CALLS, REFUTATIONS = range(2)
NONE = -1

_NEIGHBOURS = 8  # open binary clauses of a variable that are counted
_REDUCED = 5.0  # how much more a clause counts once it has lost a literal
_TRIAL = 300_000  # work that the solver gets for a node that is not a leaf
_CHOICES = 0.5  # the power of the number of open choices by which a branch is taken to be heavier


class Formula(NamedTuple):
    longer: Clauses  # all but the hard binary clauses, which are read from the learner
    penalty: Floats
    is_choice: Flags  # whether each of those clauses takes just one of its literals
    weight: Floats
    free_weight: Floats
    shown: Flags
    priority: Floats  # of each variable, by its binary clauses; 0 to have the open ones counted
    holding: Floats  # by its open literals: the logarithm of a guess that a hard clause will hold


class Tour(NamedTuple):
    """A node's depth is the learner's level."""

    counters: Ints
    # The logarithm of the tour's estimate so far; and the number of tours, this one included,
    # times the number of branches that each should enter in a stratum.
    levels: Floats
    known: Ints  # at each depth
    boost: Floats  # the logarithm of one over the chance of the node at each depth
    waiting: Ints2D  # the literals of its two children, while they are still to be entered
    waiting_boost: Floats2D
    mass: Floats  # the logarithm of the weight that has reached each stratum in all tours
    solving: Floats2D  # CALLS and REFUTATIONS at each depth
    score: Floats
    world: Ints  # one leaf of the tour, drawn by its weight; NONE where a variable is free
    random: Stream


@inline
def _binary_score(s: Learner, variable: int) -> float:
    found = 0
    for k in range(s.implied_start[2 * variable], s.implied_start[2 * variable + 2], 2):
        found += s.value[s.implied[k]] == 0
        s.counters[WORK] += 1
        if found == _NEIGHBOURS:
            break
    return 0.25 * found


@helper
def _survey(f: Formula, s: Learner, score: Floats) -> tuple[int, int, float, float]:
    """Return the variable to branch on or NONE, how many shown ones are open, the log weight of
    what is settled, and a guess at the log weight of all, good only within a stratum."""
    settled, ahead, value = 0.0, 0.0, s.value
    for variable in range(len(score)):
        score[variable] = 0.0
    for clause in range(len(f.penalty)):
        literals, left = f.longer.literals[f.longer.start[clause] : f.longer.start[clause + 1]], 0
        for literal in literals:
            left += value[literal] == 0
            if value[literal] > 0:
                left = -1
                break
        if left == 0:
            settled += f.penalty[clause]
        elif left > 0:
            if f.is_choice[clause]:
                ahead += _CHOICES * math.log(left)
            elif f.penalty[clause] == -math.inf:
                ahead += f.holding[min(left, len(f.holding) - 1)]
            urgency = (_REDUCED if left < len(literals) else 1.0) / (left * left)
            for literal in literals:
                score[literal >> 1] += urgency
    chosen, best, count = NONE, -np.inf, 0
    for variable in range(len(score)):
        if value[2 * variable]:
            settled += f.weight[s.phase[variable]]
        elif f.shown[variable]:
            score[variable] += (
                f.priority[variable]
                if score[variable] * f.priority[variable]
                else _binary_score(s, variable)
            )
            if score[variable] == 0:
                settled += f.free_weight[variable]
                continue
            count, ahead = count + 1, ahead + f.free_weight[variable]
            if score[variable] > best:
                chosen, best = variable, score[variable]
    s.counters[WORK] += 100 + 2 * len(score) + len(f.longer.literals)
    return chosen, count, settled, settled + ahead


@helper
def _choose_children(f: Formula, s: Learner, t: Tour, variable: int) -> None:
    """Decide which children of a node are entered. One random number serves both, from opposite
    ends, so that they seldom die or survive together."""
    depth, luck = t.counters[DEPTH], uniform(t.random)
    for side in range(2):
        literal = s.model[variable] ^ side
        decide(s, literal)
        if propagate(s) == NO_CLAUSE:
            _, stratum, _, likely = _survey(f, s, t.score)
            likely += t.boost[depth]
            t.mass[stratum] = log_add(t.mass[stratum], likely)
            chance = min(math.exp(likely - t.mass[stratum]) * t.levels[EFFORT], 1.0)
            if abs(side - luck) < chance:
                t.waiting[depth, side] = literal
                t.waiting_boost[depth, side] = t.boost[depth] - math.log(chance)
        backtrack(s, depth)


@helper
def _count_leaf(s: Learner, t: Tour, weight: float) -> None:
    t.levels[TOTAL] = log_add(t.levels[TOTAL], weight)
    if uniform(t.random) < math.exp(weight - t.levels[TOTAL]):
        for variable in range(len(t.world)):
            t.world[variable] = s.phase[variable] & 1 if s.value[2 * variable] else NONE


@helper
def _expand(f: Formula, s: Learner, t: Tour) -> int:
    """Take up a node that unit resolution has not refuted, and return the next step.

    A leaf must be shown to have a solution. Any other node is tried by the solver the more often,
    the more nodes of its depth have had none."""
    depth = t.counters[DEPTH]
    variable, _, settled, _ = _survey(f, s, t.score)
    rate = (t.solving[depth, REFUTATIONS] + 0.3) / (t.solving[depth, CALLS] + 1)
    is_tried = t.known[depth] == UNKNOWN and t.counters[CREDIT] > 0 and uniform(t.random) < 3 * rate
    if is_tried or (variable == NONE and t.known[depth] != KNOWN):
        t.counters[PATIENCE] = NONE if variable == NONE else _TRIAL
        set_agenda(s, len(t.score))
        return SOLVE
    if variable == NONE:
        _count_leaf(s, t, t.boost[depth] + settled)
    else:
        _choose_children(f, s, t, variable)
    return BRANCH


@helper
def _after_solving(s: Learner, t: Tour, outcome: int, work: int) -> int:
    """Note what some work of the solver has come to, and return the next step."""
    depth, left = t.counters[DEPTH], t.counters[PATIENCE]
    if left != NONE:
        t.counters[PATIENCE] = left = max(left - work, 0)
        t.counters[CREDIT] -= (1 + t.counters[TRIAL_SHARE]) * work
    if outcome == PAUSED and left:
        return SOLVE
    t.known[depth] = KNOWN if outcome == SATISFIED else GIVEN_UP
    t.solving[depth, CALLS] += 1
    t.solving[depth, REFUTATIONS] += outcome == REFUTED
    s.counters[WORK] += 3 * len(t.score)
    backtrack(s, depth)
    set_agenda(s, 0)
    return BRANCH if outcome == REFUTED else ENTER


@inline
def _branch(s: Learner, t: Tour) -> int:
    """Enter the node's next child, or with none left go back to its parent."""
    depth = t.counters[DEPTH]
    side = int(t.waiting[depth, 0] == NONE)
    literal, t.waiting[depth, side] = t.waiting[depth, side], NONE
    if literal == NONE:
        backtrack(s, max(depth - 1, 0))
        t.counters[DEPTH] -= 1
        return BRANCH
    decide(s, literal)
    t.known[depth + 1] = KNOWN if t.known[depth] == KNOWN and side == 0 else UNKNOWN
    t.boost[depth + 1] = t.waiting_boost[depth, side]
    t.counters[DEPTH] += 1
    return ENTER


@kernel
def advance(f: Formula, s: Learner, t: Tour, allowance: int) -> None:
    """Go on with the tour. It is over when the depth is -1."""
    counters = t.counters
    while counters[DEPTH] >= 0 and s.counters[WORK] <= allowance and not needs_tidying(s):
        step, before = counters[STEP], s.counters[WORK]
        if step == BRANCH:
            counters[STEP] = _branch(s, t)
            continue
        limit = (
            before + counters[PATIENCE] if step == SOLVE and counters[PATIENCE] > 0 else allowance
        )
        outcome = extend(s, counters[DEPTH], min(limit, allowance))
        if step == SOLVE:
            counters[STEP] = _after_solving(s, t, outcome, s.counters[WORK] - before)
        elif outcome != PAUSED:
            counters[STEP] = BRANCH if outcome == REFUTED else _expand(f, s, t)
        counters[CREDIT] += counters[TRIAL_SHARE] * (s.counters[WORK] - before)
