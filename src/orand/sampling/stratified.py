"""Estimates of a formula's sum, and weighted solutions, from tours of its search tree.

The solver stands behind every leaf, so projection and tight constraints cost no bias. The interval
takes its degrees of freedom from the tours that hold the weight, and there is no estimate until it
has an upper end.
"""

import math
from collections.abc import Hashable

import numpy as np

from orand.model.cnf import Clauses
from orand.propagation import learning
from orand.propagation.weighted_clauses import WeightedClauses
from orand.records.sum_record import SumRecord
from orand.runtime.arrays import Flags, Floats, Ints, full, zeros
from orand.runtime.engine import Engine, slices
from orand.runtime.randomness import stream
from orand.sampling import stratified_kernel as kernel
from orand.sampling.means import Mean
from orand.sampling.replicates import Replicates
from orand.sampling.stratified_kernel import DEPTH, EFFORT, ENTER, NONE, STEP, TOTAL

_BRANCHES = 4  # that a tour should enter in each stratum
_FEWEST_TOURS = 12  # for an estimate; the first ones run before the strata's means have settled
_TRIAL_SHARE = 2  # the most work of the solver on inner nodes, for each unit of other work
_SKEW = 1.25  # how much wider than Student's the intervals are, since tours have a long tail
_TRUST = 0.7  # the power of a chance that takes the clauses to be independent
_WORK_A_REPORT = 3e6


def _choices(clauses: Clauses, pairs: Ints, count: int) -> Flags:
    """Return whether in each clause these binary clauses make each literal exclude the next."""
    if not clauses.number:
        return np.zeros(0, np.bool_)
    keys = np.concatenate([pairs @ [2 * count, 1], pairs @ [1, 2 * count]])
    negated = clauses.literals ^ 1
    excludes = np.isin(negated * 2 * count + np.roll(negated, -1), keys)
    excludes[clauses.start[1:] - 1] = True
    return np.logical_and.reduceat(excludes, clauses.start[:-1])


class Tours:
    """The tours of a formula, given one `solution` with a literal for each variable."""

    def __init__(self, formula: WeightedClauses, solution: Ints, seed: int) -> None:
        count, clauses = len(formula.shown), formula.clauses
        learner = learning.new_learner(count, formula.hard())
        assert learner is not None
        np.copyto(learner.phase, solution, where=learner.value[::2] == 0)
        learner.model[:] = solution
        longer = (clauses.lengths() != 2) | (formula.penalty > -np.inf)
        self._learner, self._allowances = learner, slices()
        pairs = clauses.where(~longer).literals
        # Under a projection, neither of these says much about the shown variables.
        is_plain = bool(formula.shown.all())
        degree = np.bincount(pairs >> 1, minlength=count)
        # Random states satisfy k open literals with the chance 1 - 2^-k. That leaves out the
        # binary clauses, so it counts for less the more there are of those.
        trust = _TRUST * (longer.sum() / max(len(longer), 1)) ** 2 * is_plain
        self._formula = kernel.Formula(
            clauses.where(longer),
            formula.penalty[longer],
            _choices(clauses.where(longer), pairs.reshape(-1, 2), count) & is_plain,
            formula.weight,
            formula.free_weight(),
            formula.shown,
            2 * degree / (degree + 8) * is_plain,
            trust * np.log1p(-(0.5 ** np.arange(16).clip(1))),
        )
        self._tour = kernel.Tour(
            counters=zeros(5),
            levels=np.zeros(2),
            known=zeros(count + 1),
            boost=np.zeros(count + 1),
            waiting=full(2 * count + 2, NONE).reshape(-1, 2),
            waiting_boost=np.zeros((count + 1, 2)),
            mass=np.full(count + 1, -np.inf),
            solving=np.zeros((count + 1, 2)),
            score=np.zeros(count),
            world=zeros(count),
            random=stream(seed, 1),
        )
        self._true = np.exp(formula.weight[1::2] - np.logaddexp(*formula.weight.reshape(-1, 2).T))
        self._work = self._made = self._fruitless = 0

    def _next(self) -> Engine[float]:
        """Make a tour, and return the logarithm of its estimate."""
        tour = self._tour
        tour.counters[STEP], tour.counters[DEPTH], tour.known[0] = ENTER, 0, kernel.KNOWN
        tour.levels[TOTAL] = -math.inf
        tour.levels[EFFORT] += _BRANCHES
        # Trying inner nodes pays only where unit resolution misses most dead ends.
        is_blind = not self._formula.shown.all() or self._fruitless > 8 + 0.9 * self._made
        tour.counters[kernel.TRIAL_SHARE] = _TRIAL_SHARE * is_blind
        learning.set_agenda(self._learner, 0)
        while tour.counters[DEPTH] >= 0:
            kernel.advance(self._formula, self._learner, tour, next(self._allowances))
            self._learner = learning.tidied(self._learner)
            self._work += (work := learning.take_work(self._learner) + 30_000)
            yield work
        self._made += 1
        self._fruitless += tour.levels[TOTAL] == -math.inf
        return float(tour.levels[TOTAL])

    def _chances(self) -> Floats:
        """Return each variable's chance of state 1 at the last tour's leaf."""
        return np.where(self._tour.world == NONE, self._true, self._tour.world)

    def estimate(
        self, record: SumRecord, source: Hashable = None, tours: int | None = None
    ) -> Engine[None]:
        """Improve the record's estimates, by so many tours or without end."""
        replicates, reported = Replicates(len(record.marginals)), 0
        while replicates.count != tours:
            log_sum, marginals = (yield from self._next()), None
            if record.wants_marginals:
                marginals = np.column_stack([1 - (true := self._chances()), true]).ravel()
            replicates.add(Mean(log_sum, marginals))
            record.stats.update(tours=replicates.count, effective_tours=replicates.effective)
            is_due = self._work > reported + _WORK_A_REPORT or replicates.count == tours
            if not is_due or replicates.count < _FEWEST_TOURS:
                continue
            interval, reported = replicates.interval(replicates.effective - 1, _SKEW), self._work
            record.guess(replicates.log_sum if interval[1] < math.inf else None, interval, source)
            if record.wants_marginals and interval[1] < math.inf:
                record.guess_marginals(replicates.marginals()[0], rough=True)

    def draw(self, record: SumRecord) -> Engine[None]:
        """Give the record the worlds that it lacks, one from each tour that reaches a leaf.
        Weighted means over them converge to the posterior's."""
        assert record.draws
        while not record.exact:
            if (log_sum := (yield from self._next())) > -math.inf:
                world = record.draws.random.random(len(self._true)) < self._chances()
                record.add_worlds(world[:, None].astype(np.uint8), np.array([log_sum]))
