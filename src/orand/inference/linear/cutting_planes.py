"""Rounds of cuts at the root of a 0-1 program. Each holds for every solution below the root."""

import numpy as np

from orand.inference.linear.clique_cuts import clique_cuts
from orand.inference.linear.cover_cuts import cover_cuts
from orand.inference.linear.relaxation import Relaxation
from orand.inference.linear.rounding_cuts import Sums, rounding_cuts
from orand.problem.knapsacks import Knapsacks
from orand.propagation.linear_propagation import State, work_done
from orand.runtime.arrays import Floats, owners, starts
from orand.runtime.engine import SLICE, Engine

_MOST_CUTS = 200  # in a round
_MOST_TABLEAU_ROWS = 200
_LEAST_DEPTH = 1e-3  # how far beyond a cut the solution must lie


def _overfill(inequalities: Knapsacks, level: Floats) -> Floats:
    """The distance from each inequality's plane to the solution, positive if that is cut off."""
    inequality, weight = owners(inequalities.start), inequalities.weight * 1.0
    load = np.bincount(inequality, weight * level[inequalities.literal], inequalities.number)
    norm = np.sqrt(np.bincount(inequality, weight * weight, inequalities.number))
    return np.asarray((load - inequalities.capacity) / np.maximum(norm, 1))


def _levels(solution: Floats) -> Floats:
    return np.stack([1 - solution, solution], 1).ravel()


class Separator:
    """Adds cuts to a relaxation, whose inequalities are those of the state so far."""

    def __init__(self, relaxation: Relaxation, s: State, dense: bool) -> None:
        """Unless `dense`, no cut joins variables that lie far apart in the program's graph."""
        self._relaxation, self._state, self._dense = relaxation, s, dense
        self._own = relaxation.inequalities.number
        inequalities = relaxation.inequalities.both_ways()
        heaviest = np.append(inequalities.weight, 0)[inequalities.start[:-1]]
        self._knapsacks = inequalities.select(np.flatnonzero(heaviest > 1))
        self._longest = 15 + len(s.value) // 20  # longer cuts cost each node more than they save

    def add_cuts(self) -> Engine[bool]:
        """Add cuts that the relaxation's solution breaks, and return whether there were any."""
        level = _levels(self._relaxation.solution)
        if not len(self._relaxation.inequalities.literal) or (np.abs(level - 0.5) > 0.499).all():
            return False
        cuts = clique_cuts(self._state, level, min(100 * len(self._state.literal), SLICE))
        yield work_done(self._state) + 200_000
        for greed in (0.0, 1.0) if self._knapsacks.number else ():
            cuts = cuts.joined(cover_cuts(self._knapsacks, level, greed))
            yield 150_000 + 200 * len(self._knapsacks.literal)
        inequalities, solution = self._relaxation.inequalities, self._relaxation.solution
        batches = [_divided(inequalities, level), *([self._tableau_sums()] if self._dense else [])]
        for sums in batches:
            cuts = cuts.joined(rounding_cuts(inequalities, solution, sums, self._longest))
            terms = int(inequalities.lengths()[sums.inequality].sum())
            yield 200_000 + 20 * len(inequalities.literal) + 10 * terms
        # Equal depths nearly always mean the same cut, found twice.
        depth, first = np.unique(-_overfill(cuts, level).round(9), return_index=True)
        chosen = first[depth < -_LEAST_DEPTH][:_MOST_CUTS]
        if len(chosen):
            self.drop_slack_cuts()
            self._relaxation.add(cuts.select(chosen).tightened())
        return len(chosen) > 0

    def drop_slack_cuts(self) -> None:
        relaxation = self._relaxation
        overfill = _overfill(relaxation.inequalities, _levels(relaxation.solution))
        relaxation.drop(self._own + np.flatnonzero(overfill[self._own :] < -1e-6))

    def drop_cuts(self) -> None:
        self._relaxation.drop(np.arange(self._own, self._relaxation.inequalities.number))

    def _tableau_sums(self) -> Sums:
        """The rows of the tableau that isolate the most fractional variables."""
        relaxation = self._relaxation
        most = min(_MOST_TABLEAU_ROWS, SLICE // (20 * len(relaxation.inequalities.literal)))
        nearness = np.abs(relaxation.solution - 0.5)
        chosen = np.argsort(nearness, kind="stable")[:most]
        tableau = relaxation.tableau_rows(chosen[nearness[chosen] < 0.48])
        which, inequality = np.nonzero(np.abs(tableau) > 1e-12)
        start = starts(np.bincount(which, minlength=len(tableau)))
        return Sums(start, inequality.copy(), tableau[which, inequality])


def _divided(inequalities: Knapsacks, level: Floats) -> Sums:
    """Each nearly full knapsack, divided by the weight of each of its fractional literals."""
    inequality = owners(inequalities.start)
    divides = (np.abs(level[inequalities.literal] - 0.5) < 0.49) & (inequalities.weight > 1)
    terms = np.flatnonzero(divides & (_overfill(inequalities, level) > -0.05)[inequality])
    return Sums(np.arange(len(terms) + 1), inequality[terms], 1 / inequalities.weight[terms])
