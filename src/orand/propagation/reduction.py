"""A smaller formula with the same count, up to a known factor, and the way back from it.

The SAT solver shows that the formula has a solution, and finds literals that hold in every one.
Rounds of resolution and vivification then alternate while they shrink it.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orand.model.cnf import NO_CLAUSES, Clauses
from orand.propagation.backbone import backbone, solution
from orand.propagation.learning import REFUTED, extend, new_learner
from orand.propagation.resolution import PINNED, REMOVABLE, REPLACEABLE, Roles, resolved, revealed
from orand.propagation.sat_oracle import Oracle, oracle_bytes
from orand.propagation.settings import settings
from orand.propagation.vivification import vivified
from orand.propagation.weighted_clauses import WeightedClauses, to_dimacs, units
from orand.runtime.arrays import Bytes2D, Flags, Floats, Ints, Numbers, ints, starts
from orand.runtime.engine import Engine, Task, measured
from orand.runtime.kernels import expect, kernel
from orand.runtime.memory import floored

_BYTES_A_LITERAL = 220  # of resolution's clauses, its learner and the formula that it leaves
_MOST_ROUNDS, _STRETCHES = 6, 3
_MOST_VIVIFYING = 1e8  # work of one round
_GAIN = 0.98  # a round that leaves more than this share of the literals is the last


class Reduction(NamedTuple):
    """The sum of a first formula is that of `formula` times 2^doublings times e^constant.

    The last four fields lead back to the first formula, and use its numbers for variables.
    """

    formula: WeightedClauses
    needed: Flags  # the variables of `formula` whose own marginals are wanted
    doublings: int
    constant: float
    solution: Ints | None  # a literal for each variable of `formula`
    origin: Ints  # the first number of each variable of `formula`
    odds: Floats  # the logarithm of the odds of state 1, for each variable that has gone
    equal: Ints  # the literal that has replaced each variable's true one, or that one itself
    definitions: Clauses  # as `resolved` gives them

    @classmethod
    def of(cls, formula: WeightedClauses, needed: Flags | None = None) -> "Reduction":
        """Return the formula as it is. Later steps keep the marginals of `needed` variables."""
        count = len(formula.shown)
        needed = np.zeros(count, np.bool_) if needed is None else needed
        own = np.arange(count)
        return cls(formula, needed, 0, 0.0, None, own, np.zeros(count), 2 * own + 1, NO_CLAUSES)

    def bounds(self) -> tuple[float, float]:
        """Bound the logarithm of the formula's own sum, by one solution and by all assignments."""
        formula, lower = self.formula, -math.inf
        if self.solution is not None:
            failed = ~formula.clauses.mapped(to_dimacs).holds(self.solution & 1)
            lower = float(formula.weight[self.solution].sum() + formula.penalty[failed].sum())
        return lower, float(formula.free_weight().sum())

    def lift_marginals(self, probabilities: Floats) -> Floats:
        """Turn a probability for each literal of `formula` into one for each of the first."""
        lifted = np.exp(-np.logaddexp(0.0, self.odds[:, None] * [1, -1]))
        lifted[self.origin] = probabilities.reshape(-1, 2)
        equal = self.equal
        while (further := equal[equal >> 1] ^ 1 ^ (equal & 1)).tobytes() != equal.tobytes():
            equal = further
        result: Floats = lifted.ravel()[np.column_stack([equal ^ 1, equal]).ravel()]
        return result

    def lift_worlds(self, worlds: Numbers, random: np.random.Generator) -> Numbers:
        """Complete solutions of `formula`, a column each, to ones of the first formula.

        Free variables are drawn by their weights. A hidden variable's state means nothing."""
        lifted = np.empty((len(self.odds), worlds.shape[1]), np.uint8)
        lifted[:] = self.odds[:, None] > 0
        free = np.setdiff1d(np.flatnonzero(np.isfinite(self.odds)), self.origin, assume_unique=True)
        for some in np.array_split(free, 1 + len(free) * worlds.shape[1] // 2**16):
            chance = np.exp(-np.logaddexp(0.0, -self.odds[some, None]))
            lifted[some] = random.random((len(some), worlds.shape[1])) < chance
        lifted[self.origin] = worlds
        expect(len(self.definitions.literals) * worlds.shape[1])
        _define(*self.definitions, lifted, np.empty(worlds.shape[1], np.bool_))
        return lifted


@kernel
def _define(start: Ints, literals: Ints, worlds: Bytes2D, fails: Flags) -> None:
    """From the last definition back, make its last variable true wherever the clause fails."""
    for clause in range(len(start) - 2, -1, -1):
        for sample in range(len(fails)):
            fails[sample] = True
        for literal in literals[start[clause] : start[clause + 1] - 1]:
            states = worlds[literal >> 1]
            for sample in range(len(fails)):
                fails[sample] &= states[sample] != literal & 1
        for sample in range(len(fails)):
            worlds[literals[start[clause + 1] - 1] >> 1, sample] |= fails[sample]


def propagated(before: Reduction) -> Reduction | None:
    """Drop the variables that unit clauses decide or that are in no clause, and number the rest
    anew. Return None if unit resolution refutes the formula."""
    formula, hard = before.formula, before.formula.hard()
    count, clauses, penalty = len(formula.shown), formula.clauses, formula.penalty
    value, paid = np.zeros(2 * count, np.int8), np.zeros(0)
    if (hard.lengths() < 2).any():
        expect(10 * len(hard.literals))
        learner = new_learner(count, hard)
        if learner is None or extend(learner, 0, 1 << 62) == REFUTED:
            return None
        value = learner.value
        del learner
        clauses, penalty, paid = _left_open(clauses, penalty, value)
    named = np.zeros(count, np.bool_)
    named[clauses.literals >> 1] = True
    if named.all():
        return before
    number = 2 * starts(named)
    clauses = clauses.mapped(lambda literals: number[literals >> 1] + (literals & 1))
    free = formula.shown & ~named & (value[::2] == 0)
    weighted = formula.weight.reshape(-1, 2).any(axis=1)
    settled = np.r_[formula.weight[value > 0], formula.free_weight()[free & weighted], paid]
    odds, solved = before.odds.copy(), before.solution
    odds[before.origin[~named]] = np.where(value[1::2] > 0, np.inf, -np.inf)[~named]
    odds[before.origin[free]] = (formula.weight[1::2] - formula.weight[::2])[free]
    weight = formula.weight[np.repeat(named, 2)]
    return before._replace(
        formula=WeightedClauses(clauses, penalty, weight, formula.shown[named]),
        needed=before.needed[named],
        doublings=before.doublings + int((free & ~weighted).sum()),
        constant=before.constant + math.fsum(settled[settled != 0].tolist()),
        solution=None if solved is None else 2 * np.arange(named.sum()) + (solved[named] & 1),
        origin=before.origin[named],
        odds=odds,
    )


def _left_open(
    clauses: Clauses, penalty: Floats, value: NDArray[np.int8]
) -> tuple[Clauses, Floats, Floats]:
    """Return the undecided clauses without their false literals, their penalties, and the
    penalties of the clauses that are false."""
    values = value[clauses.literals]
    truth = np.maximum.reduceat(values, clauses.start[:-1])
    stays = (values == 0) & np.repeat(truth == 0, clauses.lengths())
    lengths = np.add.reduceat(stays, clauses.start[:-1])[truth == 0]
    left = Clauses(starts(lengths), clauses.literals[stays])
    return left, penalty[truth == 0], penalty[truth < 0]


def bytes_to_reduce(formula: WeightedClauses) -> int:
    """CaDiCaL, its solutions, and the candidates for the backbone."""
    count, clauses = len(formula.shown), formula.clauses
    return oracle_bytes(count, clauses) + 150 * count + 30 * len(clauses.literals)


def _with_backbone(before: Reduction, memory: int, seed: int) -> Engine[Reduction | None]:
    formula, count, hard = before.formula, len(before.formula.shown), before.formula.hard()
    if not hard.number:
        return before._replace(solution=2 * np.arange(count))
    oracle = Oracle(count, seed, max(memory - bytes_to_reduce(formula), 0) / 2)
    yield from oracle.load(hard.mapped(to_dimacs))
    is_satisfiable, spent = yield from measured(oracle.solve())
    if not is_satisfiable:
        return None
    first = solution(oracle, count)
    found: list[int] = []
    # The search goes on while each stretch of it finds a literal.
    searching, known = Task(backbone(oracle, hard, first, found)), -1
    stretch = settings.backbone_effort + spent / 2
    while len(found) > known and searching.spent < _STRETCHES * stretch:
        known = len(found)
        yield from searching.advance(stretch)
    del oracle, searching
    formula = formula.requiring(units(ints(found)))
    return propagated(before._replace(formula=formula, solution=first))


def _resolved(before: Reduction) -> Engine[Reduction | None]:
    formula, origin = before.formula, before.origin
    kept = np.where(before.needed, REPLACEABLE, REMOVABLE)
    kept[formula.soft().clauses.literals >> 1] = PINNED
    true = 2 * np.arange(len(origin)) + 1
    roles = Roles(formula.weight.copy(), formula.shown.copy(), kept, true.copy(), np.zeros(1))
    left, definitions = yield from resolved(formula.hard(), roles, settings.resolution_effort)

    def at_first(literals: Ints) -> Ints:
        return np.asarray(2 * origin[literals >> 1] + (literals & 1))

    equal = before.equal.copy()
    equal[origin] = at_first(roles.equal)
    formula = formula.soft()._replace(weight=roles.weight, shown=roles.shown).requiring(left)
    after = before._replace(
        formula=formula,
        needed=kept != REMOVABLE,
        constant=before.constant + float(roles.constant[0]),
        equal=equal,
        definitions=before.definitions.joined(definitions.mapped(at_first)),
    )
    return propagated(after)


def _shrunk(reduction: Reduction | None, memory: int, threads: int) -> Engine[Reduction | None]:
    """Resolve and vivify in turn, for as long as that pays and fits the memory."""
    size = math.inf
    for turn in range(_MOST_ROUNDS):
        if reduction is None or not 0 < len(reduction.formula.hard().literals) < _GAIN * size:
            break
        size = len(reduction.formula.hard().literals)
        if _BYTES_A_LITERAL * size > floored(memory):
            break
        reduction = yield from _resolved(reduction)
        if reduction and (hard := reduction.formula.hard()).number:
            formula = reduction.formula
            effort = min(settings.vivifying_effort * len(hard.literals), _MOST_VIVIFYING)
            sharers = int(min(threads, floored(memory) // (_BYTES_A_LITERAL * size)))
            hard = yield from vivified(len(formula.shown), hard, effort, turn % 2 == 0, sharers)
            reduction = propagated(reduction._replace(formula=formula.soft().requiring(hard)))
    return reduction


def with_defined_shown(formula: WeightedClauses, memory: int) -> Engine[WeightedClauses]:
    """Return a propagated formula in which the variables that the shown ones define are shown."""
    hard = formula.hard()
    if formula.shown.all() or _BYTES_A_LITERAL * len(hard.literals) > floored(memory):
        return formula
    shown = yield from revealed(hard, formula.shown, settings.resolution_effort / 4)
    return formula._replace(shown=shown)


def _unprojected(reduction: Reduction, memory: int) -> Engine[Reduction]:
    """Drop a projection that hides only defined variables. While any other is left, all go more
    readily if they stay hidden."""
    formula = yield from with_defined_shown(reduction.formula, memory)
    return reduction._replace(formula=formula) if formula.shown.all() else reduction


def reduced(
    start: Reduction, memory: int, seed: int, keep_graph: bool = False, threads: int = 1
) -> Engine[Reduction | None]:
    """Reduce a formula that has been `propagated`, and find a solution. Return None if it has
    none. To `keep_graph` there is no resolution, which joins the neighbours of what it removes."""
    fixed = yield from _with_backbone(start, memory, seed)
    if fixed and not keep_graph:
        fixed = yield from _shrunk((yield from _unprojected(fixed, memory)), memory, threads)
    return fixed and (yield from _unprojected(fixed, memory))
