"""Shorter and fewer clauses with the same solutions (Piette, Hamadi and Saïs, 2008).

With one clause left out, its literals are made false in turn. If unit resolution then meets a
conflict, or makes one of them true, the other clauses imply it. A literal that it makes false adds
nothing to the clause. Either way the formula's graph loses edges, which is what a count needs.
Binary clauses all stay, since they cost little and steer the search.

While most clauses go, another thread may take the later ones. It does without the earlier ones that
are still to be tried, so that no two clauses are dropped on the strength of each other.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from orand.model.cnf import Clauses
from orand.propagation.learning import (
    LITERALS,
    NO_CLAUSE,
    WORK,
    Learner,
    backtrack,
    clause_places,
    decide,
    new_learner,
    propagate,
    take_work,
)
from orand.runtime.arrays import Flags, Ints, ints, owners, starts
from orand.runtime.engine import Engine
from orand.runtime.kernels import kernel
from orand.runtime.workers import copied, stealing

_WORTH = 200_000  # work that the loss of one clause repays


class _Trials(NamedTuple):
    start: Ints
    literals: Ints  # of each clause, in the order in which they are made false
    place: Ints  # of each clause in the learner's arena
    waiting: Ints  # clauses, in the order in which they are tried
    needed: Flags  # for each clause
    stays: Flags  # for each literal of each clause


@dataclass
class _Part:
    """The clauses that one thread tries."""

    learner: Learner
    waiting: Ints
    is_fruitful: bool = False  # whether most of the last ones went


@kernel
def _vivify(s: Learner, t: _Trials, allowance: int) -> int:
    """Try some of the waiting clauses, and return their number."""
    true, tried = len(s.value) - 1, 0
    while tried < len(t.waiting) and s.counters[WORK] < allowance:
        clause = t.waiting[tried]
        watched = s.arena[t.place[clause] + LITERALS :]
        one, other = watched[0], watched[1]
        watched[0] = watched[1] = true  # the clause has no effect while both watches see that
        for k in range(t.start[clause], t.start[clause + 1]):
            value = s.value[t.literals[k]]
            t.stays[k] = value >= 0
            if value == 0:
                decide(s, t.literals[k] ^ 1)
            if value > 0 or propagate(s) != NO_CLAUSE:
                t.needed[clause] = False
                break
        backtrack(s, 0)
        if t.needed[clause]:
            watched[0], watched[1] = one, other
        s.counters[WORK] += 50
        tried += 1
    return tried


def vivified(
    count: int, clauses: Clauses, effort: float, rarest_first: bool, threads: int = 1
) -> Engine[Clauses]:
    """Return equivalent clauses, after trying the longest while that pays and for `effort` more.

    Each clause must have at least two literals, of which the rarest or the commonest go first.
    """
    lengths, owner = clauses.lengths(), owners(clauses.start)
    uses = np.bincount(clauses.literals)[clauses.literals]
    span = len(clauses.literals) + 1
    order = np.argsort(owner * span + (uses if rarest_first else span - uses), kind="stable")
    always = Clauses(ints([0, 1]), ints([2 * count + 1]))
    learner = new_learner(count + 1, clauses.joined(always))
    assert learner is not None
    trials = _Trials(
        clauses.start,
        clauses.literals[order],
        clause_places(count + 1, lengths),
        np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths > 2)],
        np.ones(clauses.number, np.bool_),
        np.ones(len(owner), np.bool_),
    )

    def explore(part: _Part, allowances: Iterator[int]) -> Engine[None]:
        nonlocal effort
        while len(waiting := part.waiting) and effort > 0:
            allowance = int(min(next(allowances), max(effort, 0) + 1))
            tried = _vivify(part.learner, trials._replace(waiting=waiting), allowance)
            gone, work = np.count_nonzero(~trials.needed[waiting[:tried]]), take_work(part.learner)
            part.waiting, part.is_fruitful = waiting[tried:], bool(2 * gone > tried)
            effort += _WORTH * int(gone) - work
            yield work

    def split(part: _Part) -> _Part | None:
        if not part.is_fruitful or len(part.waiting) < 2:
            return None
        other = copied(part.learner, ("implied_start", "implied"))
        part.waiting, later = np.array_split(part.waiting, 2)
        watched = trials.place[part.waiting] + LITERALS
        other.arena[watched] = other.arena[watched + 1] = 2 * count + 1
        return _Part(other, later)

    yield 50_000 + 100 * len(owner)
    whole = _Part(learner, trials.waiting)
    yield from stealing(whole, explore, split, threads, price=learner.arena.nbytes)
    shorter = Clauses(starts(trials.stays)[clauses.start], trials.literals[trials.stays])
    return _without_repeated_pairs(shorter.where(trials.needed), count)


def _without_repeated_pairs(clauses: Clauses, count: int) -> Clauses:
    kept = clauses.lengths() != 2
    pairs = np.sort(clauses.where(~kept).literals.reshape(-1, 2), axis=1)
    kept[np.flatnonzero(~kept)[np.unique(pairs @ [2 * count, 1], return_index=True)[1]]] = True
    return clauses.where(kept)
