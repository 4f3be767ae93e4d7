"""Sums as clauses with weights: the one form that recursive conditioning and counting search.

Literal `2 * v + s` says that Boolean variable v is in state s, so `literal ^ 1` is its negation.
Tables are encoded after Chavira and Darwiche (2005), but with no variables for their parameters:
the cube of a weight is a soft clause, and a cube of zeros a hard one.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from orand.model.cnf import CNF, Clauses
from orand.model.evidence import Evidence
from orand.model.tables import Tables, pack
from orand.problem.clause_tables import clause_tables
from orand.problem.decomposition import with_compact_factors
from orand.propagation.cubes import cubes_of
from orand.propagation.settings import settings
from orand.runtime.arrays import Flags, Floats, Ints, ints, owners, starts

_PAIRWISE = 24  # the most states whose exclusions are all written out
_GATE = 4  # literals of a long clause that one new variable stands for


class WeightedClauses(NamedTuple):
    """The sum, over the assignments of the `shown` variables that extend to a solution, of the
    product of their literals' weights and of the penalties of the clauses that they falsify.

    Weights are natural logarithms. No clause names a variable twice.
    """

    clauses: Clauses  # of literals as above
    penalty: Floats  # of each clause: at most 0, and -inf if it is hard
    weight: Floats  # of each literal: finite, and 0 if its variable is not shown
    shown: Flags

    @classmethod
    def of_hard(cls, clauses: Clauses, weight: Floats, shown: Flags) -> "WeightedClauses":
        return cls(clauses, np.full(clauses.number, -np.inf), weight, shown)

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self)

    def hard(self) -> Clauses:
        return self.clauses.where(self.penalty == -np.inf)

    def soft(self) -> "WeightedClauses":
        """Return the formula without its hard clauses."""
        soft = self.penalty > -np.inf
        return self._replace(clauses=self.clauses.where(soft), penalty=self.penalty[soft])

    def requiring(self, clauses: Clauses) -> "WeightedClauses":
        if not clauses.number:
            return self
        penalty = np.concatenate([self.penalty, np.full(clauses.number, -np.inf)])
        return self._replace(clauses=self.clauses.joined(clauses), penalty=penalty)

    def free_weight(self) -> Floats:
        """What each variable contributes when it is in no clause."""
        return np.where(self.shown, np.logaddexp(self.weight[::2], self.weight[1::2]), 0.0)


def units(literals: Ints) -> Clauses:
    return Clauses(np.arange(len(literals) + 1), literals)


def from_dimacs(literals: Ints) -> Ints:
    return np.asarray(2 * np.abs(literals) - 2 + (literals > 0))


def to_dimacs(literals: Ints) -> Ints:
    return np.asarray(((literals >> 1) + 1) * (2 * (literals & 1) - 1))


class Encoding(NamedTuple):
    formula: WeightedClauses
    constant: float  # the tables' sum is the formula's times e to this power
    literal: Ints  # for each state of each variable, the literal that says that it is taken
    owner: Ints  # of each Boolean, the variable that it helps to encode


def _exactly_one(size: int) -> Clauses:
    """Return clauses by which exactly one of the first `size` Booleans holds.

    A large domain has as many again, less one, of which number i holds when one of the states up to
    i is taken.
    """
    taken = [2 * state + 1 for state in range(size)]
    if size <= _PAIRWISE:
        return Clauses.of([taken, *([a ^ 1, b ^ 1] for a, b in itertools.combinations(taken, 2))])
    reached = [2 * (size + state) + 1 for state in range(size - 1)]
    clauses = [[taken[0] ^ 1, reached[0]], [taken[0], reached[0] ^ 1]]
    for before, here, after in zip(reached, taken[1:], reached[1:]):
        clauses += [[before ^ 1, after], [here ^ 1, after], [before, here, after ^ 1]]
        clauses.append([before ^ 1, here ^ 1])
    return Clauses.of([*clauses, [reached[-1], taken[-1]], [reached[-1] ^ 1, taken[-1] ^ 1]])


def _copies(pattern: Clauses, shifts: Ints) -> Clauses:
    lengths = np.tile(pattern.lengths(), len(shifts))
    return Clauses(starts(lengths), (shifts[:, None] + pattern.literals).ravel())


def bytes_to_encode(tables: Tables) -> int:
    """Return the bytes needed if every entry below its table's largest became a clause."""
    lower = tables.values < np.repeat(_largest(tables), np.diff(tables.start))
    clauses = np.add.reduceat(lower, tables.start[:-1], dtype=np.int64)
    literals = int(clauses @ np.diff(tables.scope_start))
    return 30 * len(tables.values) + 70 * literals + 800 * int(tables.sizes[tables.sizes > 2].sum())


def _largest(tables: Tables) -> Floats:
    return np.nan_to_num(np.maximum.reduceat(tables.values, tables.start[:-1]), neginf=0.0)


def encoded(tables: Tables) -> Encoding:
    """Tables of logarithms as clauses. A variable of two states is one Boolean."""
    sizes, state_start = tables.sizes, starts(tables.sizes)
    first = starts(np.select([sizes == 2, sizes <= _PAIRWISE], [1, sizes], 2 * sizes - 1))
    owner = owners(state_start)
    state = np.arange(len(owner)) - state_start[owner]
    literal = 2 * first[owner] + np.where(sizes[owner] == 2, state, 2 * state + 1)

    largest = _largest(tables)
    cubes = cubes_of(tables._replace(values=tables.values - largest[owners(tables.start)]))
    clauses = Clauses(cubes.start, literal[cubes.states] ^ 1)
    single = (clauses.lengths() == 1) & (cubes.log_weight > -np.inf)
    weight = np.zeros(2 * first[-1])
    np.add.at(weight, clauses.literals[cubes.start[:-1][single]] ^ 1, cubes.log_weight[single])
    others = np.flatnonzero(~single)
    shown = np.ones(first[-1], np.bool_)
    formula = WeightedClauses(clauses.select(others), cubes.log_weight[others], weight, shown)
    for size in sorted(set(sizes.tolist()) - {2}):
        formula = formula.requiring(_copies(_exactly_one(size), 2 * first[:-1][sizes == size]))
    return Encoding(formula, math.fsum(largest.tolist()), ints(literal), owners(first))


def of_cnf(model: CNF, evidence: Evidence) -> WeightedClauses:
    """The hard clauses under the evidence, which gives likelihoods only to shown variables."""
    count, sizes = len(model.variables), model.variables.sizes
    shown = np.ones(count, np.bool_)
    if model.shown is not None:
        shown = np.isin(np.arange(count), model.shown)
    weight = np.zeros((count, 2))
    with np.errstate(divide="ignore"):
        if model.literal_weights is not None:
            weight[shown] = np.log(model.literal_weights[shown])
        for variable, likelihood in evidence.likelihoods.items():
            weight[variable] += np.log(likelihood)
    clauses = model.hard.tidied()[0].mapped(from_dimacs)
    clauses = clauses.joined(units(np.flatnonzero(weight == -np.inf) ^ 1))
    if evidence.formulas:
        nothing = pack(sizes, [], np.float64)
        parts = with_compact_factors(nothing, evidence.allowed(), evidence.formulas, False)
        given = encoded(parts.tables).formula
        clauses = clauses.joined(given.clauses)
        # Auxiliary variables are functions of the others, so hiding them changes no count.
        shown = np.append(shown, np.full(len(given.shown) - count, model.shown is None))
    weights = np.append(np.nan_to_num(weight, neginf=0.0), np.zeros(2 * (len(shown) - count)))
    return WeightedClauses.of_hard(clauses, weights, shown)


def shortened(formula: WeightedClauses, longest: int) -> WeightedClauses:
    """Return a formula of hard clauses with the same count. In a clause that is longer than this, a
    few literals at a time give way to a new variable that is their disjunction, round after round.

    Literals are grouped by number, since variables that are numbered together often lie together.
    """
    is_long, shown = formula.clauses.lengths() > longest, formula.shown
    if not is_long.any() or formula.penalty.max() > -np.inf:
        return formula
    clauses, long = formula.clauses.where(~is_long), formula.clauses.where(is_long)
    long = long._replace(literals=long.literals[np.lexsort((long.literals, owners(long.start)))])
    while long.number:
        opens = (np.arange(len(long.literals)) - long.start[owners(long.start)]) % _GATE == 0
        inputs = Clauses(np.append(np.flatnonzero(opens), len(opens)), long.literals)
        gates = 2 * (len(shown) + np.arange(inputs.number)) + 1
        implied = Clauses.alike(np.column_stack([long.literals ^ 1, gates[owners(inputs.start)]]))
        are_shown = np.logical_and.reduceat(shown[long.literals >> 1], inputs.start[:-1])
        shown = np.append(shown, are_shown)
        long = Clauses(starts(opens)[long.start], gates)
        is_long = long.lengths() > _GATE + 1
        made = inputs.extended(gates ^ 1).joined(implied)
        clauses, long = clauses.joined(made.joined(long.where(~is_long))), long.where(is_long)
    weight = np.append(formula.weight, np.zeros(2 * len(shown) - len(formula.weight)))
    return WeightedClauses.of_hard(clauses, weight, shown)


def tabulated(formula: WeightedClauses, memory: int) -> Tables | None:
    """Hard clauses as tables of logarithms with the same sum, if nothing is hidden and they fit."""
    if not formula.shown.all():
        return None
    formula = shortened(formula, settings.longest_tabulated)
    clauses = formula.clauses
    if 8 * int((1 << clauses.lengths()).sum()) + 3 * formula.nbytes > memory:
        return None
    return clause_tables(clauses.mapped(to_dimacs), formula.weight.reshape(-1, 2))
