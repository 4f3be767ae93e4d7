"""The independent parts of what remains of some clauses (Bayardo and Pehoushek, 2000).

A component is a run of `variables` and a run of `clauses`. Splitting it reorders those two runs in
place, so that its parts are runs inside them and the whole search needs linear space.

Its key is a sum of hashes: of its variables, and of what remains of each clause that has lost a
literal or is soft. A hard clause that is whole follows from the variables. So two components that
arose in different ways share a key whenever the same factors remain.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orand.propagation.weighted_clauses import WeightedClauses
from orand.runtime.arrays import Flags, Floats, Ints, Ints2D, zeros
from orand.runtime.kernels import helper, inline
from orand.runtime.randomness import scramble
from orand.structure.components import leader_of

# Columns of `parts`; `sums` has the first four. BROKEN counts the hard clauses that a model fails.
KEY, CHECK, BROKEN, CLAUSE_END, VARIABLE_END, CLAUSE_START, VARIABLE_START = range(7)
COLUMNS = 7

_SHIFT = 31
_LOW = (1 << _SHIFT) - 1


class Components(NamedTuple):
    start: Ints
    literals: Ints
    penalty: Floats
    weight: Floats
    free_weight: Floats
    shown: Flags
    codes: Ints2D  # two random words for each literal
    salts: Ints2D  # two for each clause, equal where the penalties are
    variables: Ints
    clauses: Ints  # indices; but a hard binary clause is the complement of its two literals' bits
    parts: Ints2D  # a stack of components, a row each
    leader: Ints  # of a variable's set, in a union-find forest
    part_of: Ints
    frequency: Ints  # how many remaining clauses name the variable
    sums: Ints2D  # over the remaining clauses whose first open variable this is
    anchor: Ints  # that variable, for each place in `clauses`
    spare: Ints


def new_components(formula: WeightedClauses, seed: int) -> Components:
    """The first of the `parts` is the whole formula."""
    count, number = len(formula.shown), formula.clauses.number
    random = np.random.default_rng(seed)
    penalties, kind = np.unique(formula.penalty, return_inverse=True)
    clauses, (start, literals) = np.arange(number), formula.clauses
    binary = (formula.clauses.lengths() == 2) & (formula.penalty == -np.inf)
    one, other = literals[start[:-1][binary]], literals[start[:-1][binary] + 1]
    clauses[binary] = ~(one << _SHIFT | other)
    parts = np.zeros((2 * count + 2, COLUMNS), np.int64)
    parts[0, [VARIABLE_END, CLAUSE_END]] = count, number
    return Components(
        *formula.clauses,
        penalty=formula.penalty,
        weight=formula.weight,
        free_weight=formula.free_weight(),
        shown=formula.shown,
        codes=random.integers(1 << 63, size=(2 * count, 2)),
        salts=random.integers(1 << 63, size=(len(penalties), 2))[kind],
        variables=np.arange(count),
        clauses=clauses,
        parts=parts,
        leader=zeros(count),
        part_of=zeros(count),
        frequency=zeros(count),
        sums=np.zeros((count, 4), np.int64),
        anchor=zeros(number),
        spare=zeros(max(count, number)),
    )


@inline
def _open_count(literals: Ints, value: NDArray[np.int8]) -> int:
    """How many literals have no value; -1 if one is true."""
    count = 0
    for literal in literals:
        if value[literal] > 0:
            return -1
        count += value[literal] == 0
    return count


@inline
def _join(c: Components, anchor: int, variable: int) -> int:
    """Put a variable of a clause in the set that `anchor` leads, if any; the leader of both."""
    c.frequency[variable] += 1
    if c.leader[variable] == anchor:
        return anchor
    leader = leader_of(c.leader, variable)
    if anchor < 0:
        return leader
    c.leader[max(anchor, leader)] = min(anchor, leader)
    return min(anchor, leader)


@inline
def _hash(c: Components, clause: int, anchor: int, value: NDArray[np.int8]) -> None:
    key, check = c.salts[clause, 0], c.salts[clause, 1]
    for literal in c.literals[c.start[clause] : c.start[clause + 1]]:
        if value[literal] == 0:
            key, check = key ^ c.codes[literal, 0], check ^ c.codes[literal, 1]
    c.sums[anchor, KEY] += scramble(key)
    c.sums[anchor, CHECK] += scramble(check)


@helper
def _connect(c: Components, value: NDArray[np.int8], model: Ints, first: int, end: int) -> float:
    """Move the clauses that remain to the front of a run; the penalties that are paid."""
    paid, kept = 0.0, first
    for place in range(first, end):
        clause = c.clauses[place]
        if clause < 0:
            one, other = ~clause >> _SHIFT, ~clause & _LOW
            if value[one] | value[other]:
                continue
            c.frequency[one >> 1] += 1
            anchor = _join(c, leader_of(c.leader, one >> 1), other >> 1)
            broken = (model[one >> 1] != one) & (model[other >> 1] != other)
        else:
            literals = c.literals[c.start[clause] : c.start[clause + 1]]
            count = _open_count(literals, value)
            if count <= 0:
                paid += c.penalty[clause] if count == 0 else 0.0
                continue
            anchor, broken = -1, c.penalty[clause] == -np.inf
            for literal in literals:
                if value[literal] == 0:
                    anchor = _join(c, anchor, literal >> 1)
                    broken &= model[literal >> 1] != literal
            if count < len(literals) or c.penalty[clause] > -np.inf:
                _hash(c, clause, anchor, value)
        c.clauses[place], c.clauses[kept], c.anchor[kept] = c.clauses[kept], clause, anchor
        c.sums[anchor, CLAUSE_END] += 1
        c.sums[anchor, BROKEN] += broken
        kept += 1
    return paid


@helper
def _gather(c: Components, first: int, end: int, base: int) -> tuple[int, int]:
    """Move the variables that clauses still name to the front of a run, and make a part, from row
    `base` on, for each set of them; the end of those variables, and of the parts."""
    kept, top = first, base
    for place in range(first, end):
        variable = c.variables[place]
        if c.frequency[variable]:
            c.variables[place], c.variables[kept] = c.variables[kept], variable
            kept += 1
            leader = leader_of(c.leader, variable)
            if c.part_of[leader] < 0:
                c.part_of[leader] = top
                for column in range(COLUMNS):
                    c.parts[top, column] = 0
                top += 1
            part = c.part_of[variable] = c.part_of[leader]
            c.parts[part, KEY] += c.sums[variable, KEY] + c.codes[2 * variable, 0]
            c.parts[part, CHECK] += c.sums[variable, CHECK] + c.codes[2 * variable, 1]
            c.parts[part, BROKEN] += c.sums[variable, BROKEN]
            c.parts[part, VARIABLE_END] += 1
            c.parts[part, CLAUSE_END] += c.sums[variable, CLAUSE_END]
    return kept, top


@helper
def _sort(
    c: Components, items: Ints, keys: Ints, base: int, top: int, first: int, end_column: int
) -> None:
    """Give each part a run of the items from `first` on, whose length it holds in `end_column`.

    An item belongs to the part of the variable that `keys` has at its place.
    """
    end = first
    for part in range(base, top):
        c.parts[part, end_column + 2] = end
        end += c.parts[part, end_column]
        c.parts[part, end_column] = c.parts[part, end_column + 2] if top > base + 1 else end
    if top > base + 1:
        for place in range(first, end):
            part = c.part_of[keys[place]]
            c.spare[c.parts[part, end_column]] = items[place]
            c.parts[part, end_column] += 1
        for place in range(first, end):
            items[place] = c.spare[place]


@helper
def split(
    c: Components, value: NDArray[np.int8], model: Ints, whole: int, base: int
) -> tuple[int, int, float]:
    """Split a component, once unit resolution has found no conflict, into parts from row
    `base` on. Returns their end; where its variables that are in no part begin, since they are
    assigned or free; and the penalties that the assignment pays. A part that is not BROKEN has a
    solution in `model`, which holds a literal for each variable."""
    first, end = c.parts[whole, VARIABLE_START], c.parts[whole, VARIABLE_END]
    for variable in c.variables[first:end]:
        c.leader[variable], c.part_of[variable], c.frequency[variable] = variable, -1, 0
        for column in range(CLAUSE_END + 1):
            c.sums[variable, column] = 0
    first_clause = c.parts[whole, CLAUSE_START]
    paid = _connect(c, value, model, first_clause, c.parts[whole, CLAUSE_END])
    settled, top = _gather(c, first, end, base)
    _sort(c, c.clauses, c.anchor, base, top, first_clause, CLAUSE_END)
    _sort(c, c.variables, c.variables, base, top, first, VARIABLE_END)
    return top, settled, paid


def extremes(c: Components, count: int) -> tuple[Floats, Floats]:
    """Bounds on the logarithms of the values of the first parts, given that each has a solution."""
    parts = c.parts[:count]

    def totals(values: Floats, first: int, end: int) -> Floats:
        so_far: Floats = np.concatenate([[0.0], np.cumsum(values)])
        return so_far[parts[:, end]] - so_far[parts[:, first]]

    lightest = np.minimum(c.weight[::2], c.weight[1::2])[c.variables]
    penalties = np.nan_to_num(c.penalty[c.clauses.clip(0)], neginf=0.0) * (c.clauses >= 0)
    least = totals(lightest, VARIABLE_START, VARIABLE_END)
    least += totals(penalties, CLAUSE_START, CLAUSE_END)
    return least, totals(c.free_weight[c.variables], VARIABLE_START, VARIABLE_END)
