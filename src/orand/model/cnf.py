"""Formulas in conjunctive normal form: for satisfiability, MaxSAT and model counting."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple, Self

import numpy as np

from orand.model.batches import batches
from orand.model.errors import InputError
from orand.model.networks import Model
from orand.model.variables import MAX_STATES, Variables
from orand.model.written import LARGEST, Number, as_written, in_common_unit, whole_array
from orand.runtime.arrays import (
    Flags,
    Floats,
    Ints,
    Numbers,
    distinct,
    full,
    ints,
    kept_runs,
    owners,
    starts,
    zeros,
)
from orand.runtime.stopping import heed

MAX_VARIABLES = MAX_STATES // 2


class Clauses(NamedTuple):
    """Clause c is `literals[start[c]:start[c + 1]]`.

    Literals are those of DIMACS: `v + 1` says that variable v is in state 1, `-(v + 1)` in state 0.
    """

    start: Ints
    literals: Ints

    @classmethod
    def of(cls, clauses: Sequence[Sequence[int]]) -> "Clauses":
        literals = ints(list(itertools.chain.from_iterable(clauses)))
        return cls(starts(list(map(len, clauses))), literals)

    @classmethod
    def alike(cls, literals: Ints) -> "Clauses":
        """A clause for each line of a matrix."""
        return cls(np.arange(len(literals) + 1) * literals.shape[1], literals.ravel())

    @property
    def number(self) -> int:
        return len(self.start) - 1

    def lengths(self) -> Ints:
        return self.start[1:] - self.start[:-1]

    @property
    def nbytes(self) -> int:
        return self.start.nbytes + self.literals.nbytes

    def parts(self) -> Iterator[tuple[int, "Clauses"]]:
        """Yield the clauses a batch at a time, as views, each after the number of its first."""
        for first, last in batches(self.start):
            heed()
            start = self.start[first : last + 1]
            yield first, Clauses(start - start[0], self.literals[start[0] : start[-1]])

    def each(self) -> Iterator[list[int]]:
        """Yield each clause as a list; many alive at once would set off the garbage collector."""
        for _, part in self.parts():
            literals = part.literals.tolist()
            yield from (literals[one:end] for one, end in itertools.pairwise(part.start.tolist()))

    def lists(self) -> list[list[int]]:
        return list(self.each())

    def select(self, chosen: Ints) -> "Clauses":
        return Clauses(*kept_runs(self.start, self.literals, chosen))

    def where(self, kept: Flags) -> "Clauses":
        return self if kept.all() else self.select(np.flatnonzero(kept))

    def joined(self, other: "Clauses") -> "Clauses":
        if not (self.number and other.number):
            return self if self.number else other
        start = np.concatenate([self.start[:-1], other.start + len(self.literals)])
        return Clauses(start, np.concatenate([self.literals, other.literals]))

    def mapped(self, change: Callable[[Ints], Ints]) -> "Clauses":
        """The clauses with their literals changed, a batch at a time."""
        literals = np.empty_like(self.literals)
        for first, part in self.parts():
            literals[self.start[first] :][: len(part.literals)] = change(part.literals)
        return Clauses(self.start, literals)

    def extended(self, literals: Ints) -> "Clauses":
        """The clauses with one more literal at the end of each."""
        start = self.start + np.arange(len(self.start))
        return Clauses(start, np.insert(self.literals, self.start[1:], literals))

    def holds(self, world: Ints) -> Flags:
        """For each clause, whether a full assignment satisfies it."""
        holds = np.empty(self.number, np.bool_)
        for first, (start, literals) in self.parts():
            so_far = starts(world[np.abs(literals) - 1] == (literals > 0))[start]
            holds[first : first + len(start) - 1] = so_far[1:] > so_far[:-1]
        return holds

    def tidied(self) -> tuple["Clauses", Flags]:
        """The clauses that are not tautologies, without repeated literals; and which they are."""
        needed, lengths = np.ones(self.number, np.bool_), self.lengths()
        stays = np.ones(len(self.literals), np.bool_)
        for first, (start, literals) in self.parts():
            clause = owners(start)
            keys = 2 * (clause * (MAX_VARIABLES + 1) + np.abs(literals)) + (literals < 0)
            if np.diff(np.sort(keys >> 1)).all():
                continue
            order = np.argsort(keys, kind="stable")
            changes, later = keys[order[1:]] ^ keys[order[:-1]], order[1:]
            needed[first + clause[later[changes == 1]]] = False
            kept = needed[first + clause]
            kept[later[changes == 0]] = False
            stays[self.start[first] :][: len(kept)] = kept
            lengths[first : first + len(start) - 1] = np.diff(starts(kept)[start])
        if stays.all():
            return self, needed
        return Clauses(starts(lengths[needed]), self.literals[stays]), needed


NO_CLAUSES = Clauses(zeros(1), zeros(0))


class CNF(Model):
    """Clauses over variables numbered from 1, whose states are "0" and "1".

    Clauses are kept as they were written: they may be empty, repeat a literal or be tautologies.

    Parameters
    ----------
    clauses
        The hard clauses, each a list of literals: 3 says that variable 3 is 1, and -3 that it is 0.
    soft
        Pairs of a clause and its weight. `solve` falsifies the least weight of these.
    variables
        Their number, where some are in no clause, or their names in order.
    literal_weights
        `count` sums the product of these over the solutions.
    show
        `count` sums over the assignments of these variables that extend to a solution.

    Examples
    --------
    >>> formula = orand.CNF([[1, 2], [-1, -2]], soft=[([1], 3), ([2], 5)])
    >>> orand.solve(formula).value, orand.count(formula).count
    (3, '2')
    """

    hard: Clauses
    soft: Clauses
    weights: Numbers  # of the soft clauses: whole multiples of `unit`, of any size and sign
    unit: Fraction
    multiplier = Fraction(1)  # of every count, for what a preprocessor has taken out
    is_maxsat: bool  # whether the clauses were told apart as hard and soft, even if none is soft
    literal_weights: Floats | None  # [variable, state]: finite and not negative
    shown: Ints | None  # the sorted indices of the variables that a count is projected on

    def __init__(
        self,
        clauses: Iterable[Iterable[int]] = (),
        *,
        soft: Iterable[tuple[Iterable[int], Number]] | None = None,
        variables: int | Sequence[str] | None = None,
        literal_weights: Mapping[int, float] | None = None,
        show: Iterable[int] | None = None,
    ) -> None:
        hard = Clauses.of([_literals(clause) for clause in clauses])
        pairs = [_weighted(pair) for pair in soft or ()]
        self.hard, self.soft = hard, Clauses.of([clause for clause, _ in pairs])
        self.weights, self.unit = whole_weights([weight for _, weight in pairs])
        self.is_maxsat = soft is not None
        shown = _literals(() if show is None else show)
        if min(shown, default=1) < 0:
            raise InputError(f"show takes variables, not the negative literal {min(shown)}")
        others = ints([*shown, *_literals(literal_weights or ())])
        used = np.abs(np.concatenate([hard.literals, self.soft.literals, others])).max(initial=0)
        self.variables = _variables(int(used), variables)
        self.shown = None if show is None else distinct(ints(shown)) - 1
        given = literal_weights or {}
        if fault := next(filter(None, (weight_fault(literal, given) for literal in given)), None):
            raise InputError(fault)
        self.literal_weights = weight_table(len(self.variables), given)

    @property
    def nbytes(self) -> int:
        arrays = self.hard, self.soft, self.weights, self.literal_weights, self.shown
        return 16 * len(self.variables) + sum(each.nbytes for each in arrays if each is not None)

    @classmethod
    def from_clauses(
        cls,
        count: int,
        hard: Clauses,
        soft: tuple[Clauses, Numbers, Fraction] | None = None,
        literal_weights: Floats | None = None,
        shown: Ints | None = None,
    ) -> Self:
        """The model of a reader, which has checked that literals name variables up to `count`."""
        model = cls.__new__(cls)
        model.variables = Variables(full(count, 2), first=1)
        model.hard, model.is_maxsat = hard, soft is not None
        model.soft, model.weights, model.unit = soft or (NO_CLAUSES, zeros(0), Fraction(1))
        model.literal_weights, model.shown = literal_weights, shown
        return model


def _literals(clause: Iterable[int]) -> list[int]:
    if not isinstance(clause, Iterable):
        raise InputError(f"a clause is a list of literals, such as [1, -2], not {clause!r}")
    literals = list(clause)
    for literal in literals:
        is_whole = isinstance(literal, int | np.integer) and not isinstance(literal, bool)
        if not (is_whole and 0 < abs(literal) <= MAX_VARIABLES):
            raise InputError(
                f"a literal is a variable's number, from 1 to {MAX_VARIABLES:,}, or its negative,"
                f" not {literal!r}"
            )
    return literals


def _weighted(pair: tuple[Iterable[int], Number]) -> tuple[list[int], int | Fraction]:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InputError(f"a soft clause is a pair such as ([1, -2], 3), not {pair!r}")
    weight = pair[1].item() if isinstance(pair[1], np.generic) else pair[1]
    if isinstance(weight, bool) or not (isinstance(weight, Number) and -LARGEST < weight < LARGEST):
        raise InputError(f"a weight is a number within 1e300 of 0, not {weight!r}")
    return _literals(pair[0]), weight if isinstance(weight, int) else as_written(weight)


def whole_weights(weights: Sequence[int | Fraction]) -> tuple[Numbers, Fraction]:
    """Weights as whole multiples of a unit, which is 1 if they are whole already."""
    if all(weight.denominator == 1 for weight in weights):
        return whole_array(list(map(int, weights))), Fraction(1)
    whole, unit = in_common_unit(map(Fraction, weights))
    return whole_array(whole), unit


def _variables(used: int, declared: int | Sequence[str] | None) -> Variables:
    names = None
    if declared is None or isinstance(declared, int | np.integer):
        count = used if declared is None else int(declared)
    else:
        names = [str(name) for name in declared]
        count = len(names)
    if not used <= count <= MAX_VARIABLES:
        raise InputError(f"there must be from {used} to {MAX_VARIABLES:,} variables, not {count}")
    return Variables(full(count, 2), names, first=1)


def weight_fault(literal: int, given: Mapping[int, float]) -> str | None:
    """What is wrong with the weight given to a literal, if anything."""
    weight = given[literal]
    if not isinstance(weight, int | float | np.number) or not 0 <= weight < math.inf:
        return f"the weight of literal {literal} must be finite and not negative, not {weight!r}"
    if weight > 1 and -literal not in given:
        return f"literal {literal} weighs more than 1, so {-literal} needs a weight of its own"
    return None


def weight_table(count: int, given: Mapping[int, float]) -> Floats | None:
    """The weight of each state of each variable, from weights of literals that have no fault.

    A literal without one has 1 less that of its negation, or 1 if that has none either.
    """
    if not given:
        return None
    literals, weights = ints(list(given)), np.array(list(given.values()), np.float64)
    table = np.ones((count, 2))
    table[np.abs(literals) - 1, ints(literals < 0)] = 1 - weights
    table[np.abs(literals) - 1, ints(literals > 0)] = weights
    return table
