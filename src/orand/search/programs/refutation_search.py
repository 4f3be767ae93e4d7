"""Branch and bound for small dense MaxSAT, after Li, Manya and Planes (2005, 2006).

At each node the soft clauses that have one literal left are supposed to hold. A set of clauses that
unit resolution then refutes, perhaps under both states of some variable, must lose one of them. So
its least weight goes from each of its clauses into the bound, and the rest may be refuted again.

Invariant: any completion costs at least the bound, plus what is left of the weights of the clauses
that it falsifies. So a unit clause with too much left must hold.
"""

from typing import NamedTuple

import numpy as np

from orand.problem.maxsat import MaxSat
from orand.propagation.weighted_clauses import from_dimacs
from orand.records.incumbent import Incumbent
from orand.runtime.arrays import TOP, Floats, Ints, full, grouped, owners, zeros
from orand.runtime.engine import Engine
from orand.runtime.kernels import helper, inline, kernel
from orand.runtime.workers import copied
from orand.search.depth_first import DEPTH, EXHAUSTED, LEAF, NODES, PAUSED, WORK, exhaust

_SIZE, _FAILED, _UNITS, _STAMP = range(3, 7)  # registers, after those of every search
_NONE = -1


class _State(NamedTuple):
    start: Ints
    literals: Ints
    weight: Ints  # TOP for a hard clause
    use_start: Ints
    use: Ints
    left: Ints  # of each weight; 0 for a clause that is settled
    unfalsified: Ints  # literals of each clause
    value: Ints  # of each literal: 1 if true, -1 if false
    trail: Ints
    place: Ints  # of each variable on the trail
    reason: Ints
    supposed: Ints  # for a place on the trail, how many units came before it
    queue: Ints
    units: Ints
    core: Ints
    stamp: Ints
    score: Floats  # of each literal
    pairs: Ints  # how many clauses of two free literals have it
    decisions: Ints  # places on the trail whose other branch is still to come
    registers: Ints


@inline
def _free_literal(s: _State, clause: int) -> int:
    for literal in s.literals[s.start[clause] : s.start[clause + 1]]:
        if s.value[literal] == 0:
            return int(literal)
    return _NONE


@helper
def _propagate(s: _State, literal: int, reason: int, least: int) -> int:
    """Assign, and resolve on the clauses with this much left; one that is false, or _NONE."""
    head, tail, conflict = 0, 0, _NONE
    while literal != _NONE and conflict == _NONE:
        false, size = literal ^ 1, s.registers[_SIZE]
        s.value[literal], s.value[false], s.trail[size] = 1, -1, literal
        s.place[literal >> 1], s.reason[literal >> 1], s.registers[_SIZE] = size, reason, size + 1
        s.registers[WORK] += 20 + 5 * (s.use_start[false + 1] - s.use_start[false])
        for clause in s.use[s.use_start[false] : s.use_start[false + 1]]:
            s.unfalsified[clause] -= 1
            s.queue[tail] = clause
            tail += (s.unfalsified[clause] == 1) & (s.left[clause] >= least)
            if s.unfalsified[clause] == 0 and s.left[clause] >= least:
                conflict = clause
        literal = _NONE
        while literal == _NONE and head < tail:
            reason, head = s.queue[head], head + 1
            literal = _free_literal(s, reason)
    return conflict


@helper
def _undo(s: _State, size: int) -> None:
    for literal in s.trail[size : s.registers[_SIZE]]:
        s.value[literal] = s.value[literal ^ 1] = 0
        for clause in s.use[s.use_start[literal ^ 1] : s.use_start[(literal ^ 1) + 1]]:
            s.unfalsified[clause] += 1
    s.registers[_SIZE] = size


@helper
def _survey(s: _State, hard_weight: float) -> int:
    """Restore the weights, list the units and score the literals; the weight that is lost."""
    lost = units = 0
    for literal in range(len(s.value)):
        s.score[literal], s.pairs[literal] = 0.0, 0
    for clause in range(len(s.weight)):
        literals, length = s.literals[s.start[clause] : s.start[clause + 1]], s.unfalsified[clause]
        weight = s.weight[clause]
        for literal in literals:
            weight *= s.value[literal] <= 0
        s.left[clause] = TOP if s.weight[clause] == TOP else weight * (length > 0)
        if length == 0:
            lost = min(lost + weight, TOP)
        elif weight:
            s.units[units] = clause
            units += length == 1
            worth = (hard_weight if weight == TOP else weight) * (4.0 if length == 2 else 1.0)
            for literal in literals:
                s.score[literal] += worth
                s.pairs[literal] += length == 2
    s.registers[_UNITS] = units
    s.registers[WORK] += 5 * len(s.literals)
    return lost


@helper
def _trace(s: _State, conflict: int, base: int, count: int) -> tuple[int, int]:
    """Append to the core the clauses that led to a conflict, from the trail's place `base` on.
    Returns the core's length, and the first place that they rest on."""
    s.registers[_STAMP] += 1
    s.core[count], end, first = conflict, count + 1, s.registers[_SIZE]
    while count < end:
        for literal in s.literals[s.start[s.core[count]] : s.start[s.core[count] + 1]]:
            reason = s.reason[literal >> 1]
            if s.place[literal >> 1] >= base:
                first = min(first, s.place[literal >> 1])
                if reason != _NONE and s.stamp[reason] != s.registers[_STAMP]:
                    s.stamp[reason], s.core[end] = s.registers[_STAMP], reason
                    end += 1
        count += 1
    s.registers[WORK] += 30 * end
    return end, first


@inline
def _charge(s: _State, count: int) -> int:
    """Take the core's least weight from each of its soft clauses, once."""
    least = TOP
    for clause in s.core[:count]:
        least = min(least, s.left[clause])
    s.registers[_STAMP] += 1
    for clause in s.core[:count]:
        if s.left[clause] < TOP and s.stamp[clause] != s.registers[_STAMP]:
            s.left[clause], s.stamp[clause] = s.left[clause] - least, s.registers[_STAMP]
    return least


@helper
def _refute(s: _State, variable: int, base: int) -> tuple[int, int]:
    """As `_trace`, for both states of a variable; a length of 0 unless both fail."""
    size = first = s.registers[_SIZE]
    count, likelier = 0, 2 * variable + (s.pairs[2 * variable] < s.pairs[2 * variable + 1])
    for side in range(2):
        conflict = _propagate(s, likelier ^ side, _NONE, 1)
        if conflict != _NONE:
            count, rests_on = _trace(s, conflict, base, count)
            first = min(first, rests_on)
        _undo(s, size)
        if conflict == _NONE:
            return 0, size
    return count, first


@helper
def _raised(s: _State, bound: int, cutoff: int) -> int:
    """The bound, with the weight of the refutations that can be found."""
    base, unit, variable = s.registers[_SIZE], 0, 0
    while bound < cutoff and variable < len(s.place):
        count, first = 0, s.registers[_SIZE]
        if unit < s.registers[_UNITS]:
            clause, s.supposed[first] = s.units[unit], unit
            literal = _free_literal(s, clause) if s.left[clause] else _NONE
            conflict = _propagate(s, literal, clause, 1)
            if conflict != _NONE:
                count, first = _trace(s, conflict, base, 0)
            unit += 1
        else:
            s.supposed[first] = unit
            if s.value[2 * variable] == 0 and min(s.pairs[2 * variable], s.pairs[2 * variable + 1]):
                count, first = _refute(s, variable, base)
            variable += 1
        if count:
            bound, unit = bound + _charge(s, count), s.supposed[first]
            _undo(s, first)
    _undo(s, base)
    return bound


@inline
def _most_torn(s: _State) -> int:
    """The better literal of the free variable that has the most weight on both sides, or _NONE."""
    chosen, most = _NONE, 0.0
    for false in range(0, len(s.value), 2):
        one, other = s.score[false], s.score[false + 1]
        if s.value[false] == 0 and 1024 * one * other + one + other > most:
            chosen, most = false + (other > one), 1024 * one * other + one + other
    return chosen


@kernel
def _advance(s: _State, hard_weight: float, cutoff: int, allowance: int) -> int:
    registers = s.registers
    while registers[WORK] < allowance:
        if registers[_FAILED]:
            if registers[DEPTH] == 0:
                return EXHAUSTED
            registers[DEPTH] -= 1
            literal = s.trail[s.decisions[registers[DEPTH]]] ^ 1
            _undo(s, s.decisions[registers[DEPTH]])
            registers[_FAILED] = _propagate(s, literal, _NONE, TOP) != _NONE
            continue
        registers[NODES] += 1
        room = cutoff - _raised(s, _survey(s, hard_weight), cutoff)
        size, failed = registers[_SIZE], room <= 0
        for clause in s.units[: registers[_UNITS]]:
            if not failed and s.left[clause] >= room:
                failed = _propagate(s, _free_literal(s, clause), _NONE, TOP) != _NONE
        if not failed and size == registers[_SIZE]:
            literal = _most_torn(s)
            if literal == _NONE:
                registers[_FAILED] = True
                return LEAF
            if s.score[literal ^ 1]:
                s.decisions[registers[DEPTH]] = size
                registers[DEPTH] += 1
            failed = _propagate(s, literal, _NONE, TOP) != _NONE
        registers[_FAILED] = failed
    return PAUSED


def _split(s: _State) -> _State | None:
    """Move the other branch of the first decision to a copy."""
    if not (depth := s.registers[DEPTH]):
        return None
    other = copied(s, ("start", "literals", "weight", "use_start", "use"))
    other.registers[[DEPTH, _FAILED]] = 1, True
    s.decisions[: depth - 1], s.registers[DEPTH] = other.decisions[1:depth], depth - 1
    return other


def refutation_search(problem: MaxSat, incumbent: Incumbent, threads: int = 1) -> Engine[None]:
    """Prove one optimum. There must be soft clauses, whose weights add up to less than TOP."""
    clauses, count = problem.hard.joined(problem.soft).mapped(from_dimacs), problem.variables
    weight, number = np.append(full(problem.hard.number, TOP), problem.weights), clauses.number
    use_start, places = grouped(clauses.literals, 2 * count)
    s = _State(
        *(clauses.start, clauses.literals, weight, use_start, owners(clauses.start)[places]),
        left=weight.copy(),
        unfalsified=clauses.lengths(),
        value=zeros(2 * count),
        trail=zeros(count),
        place=zeros(count),
        reason=zeros(count),
        supposed=zeros(count + 1),
        queue=zeros(number + 1),
        units=zeros(number),
        core=zeros(2 * number + 2),
        stamp=zeros(number),
        score=np.zeros(2 * count),
        pairs=zeros(2 * count),
        decisions=zeros(count),
        registers=zeros(7),
    )
    hard_weight = 2 * float(problem.weights.mean())

    def advance(s: _State, allowance: int) -> int:
        return _advance(s, hard_weight, incumbent.cutoff, allowance)

    yield from exhaust(incumbent, s, advance, lambda s: s.value[1::2].clip(0), _split, threads)
