"""The linear relaxation of a 0-1 program, solved by the dual simplex method of HiGHS.

Each solve starts from an earlier one's basis. HiGHS is never told that a variable is an integer,
and nothing it says is believed: it only proposes multipliers, from which `set_prices` makes a
sound bound, and a fractional solution, which guides the search.
"""

import math
import threading
from typing import Any, TypeAlias

import numpy as np

from orand.problem.knapsacks import FREE, Knapsacks, Program
from orand.propagation.linear_propagation import State, set_prices
from orand.propagation.settings import settings
from orand.runtime.arrays import Floats, Ints, full, ints
from orand.runtime.clock import off_the_clock
from orand.runtime.engine import SLICE, Engine
from orand.runtime.loader import awaited

Basis: TypeAlias = Any  # It is HiGHS's own, and has a byte for each variable and inequality.

_OPTIONS = {
    "output_flag": False,
    "presolve": "off",
    "solver": "simplex",
    "simplex_scale_strategy": 0,  # each inequality is divided by its heaviest weight here
    "simplex_dual_edge_weight_strategy": 1,  # Devex, whose weights a new basis need not recompute
    "threads": 1,
}
_LARGEST_COST = 1e6  # HiGHS's tolerances are absolute, so larger costs are scaled down to this


def bytes_of_search(columns: int, lengths: Ints) -> int:
    """The bytes that HiGHS and the state hold for such a program, without nodes and caches."""
    inside = lengths.max(initial=0) > settings.long_inequality
    return (650 if inside else 400) * columns + 700 * len(lengths) + 130 * int(lengths.sum())


class Relaxation:
    solution: Floats
    optimal = False  # whether `solution` is
    paused = False  # between two slices, when `bound` already gives a weaker bound

    def __init__(self, program: Program) -> None:
        with off_the_clock():
            import highspy

        self._program, self._status = program, highspy.HighsModelStatus
        self._highs: Any = highspy.Highs()
        for name, setting in _OPTIONS.items():
            self._highs.setOptionValue(name, setting)
        count = len(program.costs)
        self._unit = max(int(program.costs.max(initial=0)) / _LARGEST_COST, 1.0)
        self._highs.addVars(count, np.zeros(count), np.ones(count))
        self._highs.changeColsCost(count, _indices(np.arange(count)), program.costs / self._unit)
        self._values, self.solution = full(count, FREE), np.zeros(count)
        self.inequalities, self._scale = program.inequalities.select(ints([])), np.zeros(0)
        # The simplex method's first step takes time that is quadratic in an inequality's length.
        longest = program.inequalities.lengths().max(initial=0)
        self._starts_inside = longest > settings.long_inequality
        self.add(program.inequalities)

    def twin(self) -> "Relaxation":
        """Return another with the same inequalities, which is to `resume` from a basis of this."""
        other = Relaxation(self._program._replace(inequalities=self.inequalities))
        other._starts_inside = False
        return other

    def add(self, inequalities: Knapsacks) -> None:
        scales = [self._scale]
        for part in inequalities.parts():
            column, coefficient, upper = part.signed()
            scales.append(scale := 1.0 / np.append(part.weight, 1)[part.start[:-1]])
            self._highs.addRows(
                part.number,
                np.where(part.exact, upper * scale, -math.inf),
                upper * scale,
                len(column),
                _indices(part.start[:-1]),
                _indices(column),
                coefficient * np.repeat(scale, part.lengths()),
            )
        self._hold(self.inequalities.joined(inequalities), np.concatenate(scales))

    def drop(self, dropped: Ints) -> None:
        self._highs.deleteRows(len(dropped), _indices(dropped))
        kept = np.delete(np.arange(self.inequalities.number), dropped)
        self._hold(self.inequalities.select(kept), self._scale[kept])

    def solve(self, values: Ints, cutoff: float = math.inf, pivots: int = 0) -> Engine[None]:
        """Relax the variables that are FREE, and hold the others at their values.

        It stops early once the bound shows that no whole cost is below the cutoff, and after so
        many `pivots` if that is not 0.
        """
        self._highs.setOptionValue("objective_bound", (cutoff - 0.99) / self._unit + 1e-6)
        self._highs.setOptionValue("simplex_iteration_limit", pivots or self._slice)
        changed = np.flatnonzero(values != self._values)
        lower, upper = values[changed] == 1, values[changed] != 0
        self._highs.changeColsBounds(len(changed), _indices(changed), lower * 1.0, upper * 1.0)
        self._values = values.copy()
        for _ in range(1 if pivots else self._most_slices):
            yield self._call_work + self._run() * self._pivot_work
            if not self.paused:
                break

    def basis(self) -> Basis:
        """The basis of the last solve, from which `resume` can start another."""
        return self._highs.getBasis()

    def resume(self, basis: Basis) -> None:
        if basis.valid:
            self._highs.setBasis(basis)

    def _call(self) -> None:
        """Run HiGHS without fixing the number of threads of later runs, the user's among them."""
        if self._highs.run().value >= 0:
            self._highs.resetGlobalScheduler(False)
        else:  # the user's own runs have fixed another number
            self._highs.setOptionValue("threads", 0)
            self._highs.run()
            self._highs.setOptionValue("threads", 1)

    def _start_inside(self) -> None:
        """Solve by the interior-point method, which has no slices and so must be told to stop."""
        given_up = threading.Event()
        self._highs.cbIpmInterrupt.subscribe(lambda event: event.interrupt(given_up.is_set()))
        self._highs.setOptionValue("solver", "ipx")
        try:
            awaited(self._call)()
        finally:
            given_up.set()
        self._highs.setOptionValue("solver", "simplex")

    def _run(self) -> int:
        """Run one slice of the simplex method, and return the number of pivots."""
        if self._starts_inside:  # the simplex method must follow, or asking for a tableau crashes
            self._starts_inside = False
            self._start_inside()
        if len(self.inequalities.literal) > settings.large_relaxation:
            awaited(self._call)()  # a slice may take seconds, and ends by itself
        else:
            self._call()
        status = self._highs.getModelStatus()
        self.optimal = status == self._status.kOptimal
        self.paused = status == self._status.kIterationLimit
        self._infeasible = status == self._status.kInfeasible
        self._duals = np.zeros(self.inequalities.number)
        has_duals = self.optimal or self.paused or status == self._status.kObjectiveBound
        if has_duals and (found := self._highs.getSolution()).dual_valid:
            self.solution, self._duals = np.array(found.col_value), np.array(found.row_dual)
        outcome, pivots = self._highs.getInfoValue("simplex_iteration_count")
        return int(pivots) if outcome.value == 0 else 0  # after a failure the count is garbage

    def bound(self, s: State, among: Ints | None = None) -> float:
        """A lower bound on the cost under the values of the last solve.

        It also sets the regrets of the state, which must have these inequalities and those values.
        Given `among`, the bound rests on those inequalities of the state alone.
        """
        if self._infeasible:
            _, found, ray = self._highs.getDualRay()
            if found and self._priced(s, -ray * self._scale, 0.0, among) > 0:
                return math.inf
        return self._priced(s, -self._duals * self._scale * self._unit, 1.0, among)

    def tableau_rows(self, variables: Ints) -> Floats:
        """For each basic one of these variables, the multipliers whose sum isolates it."""
        basic = self._highs.getBasicVariables()[1]
        places = np.flatnonzero(np.isin(basic, variables)).tolist()
        inverse = [self._highs.getBasisInverseRow(place)[1] for place in places]
        return np.reshape(inverse, (len(places), len(self._scale))) * self._scale

    def _priced(
        self, s: State, multipliers: Floats, cost_share: float, among: Ints | None
    ) -> float:
        """Return the bound of these multipliers. Only that of an equation is rightly negative."""
        s.multiplier[: len(multipliers)] = multipliers
        s.multiplier[len(multipliers) :] = -multipliers[self.inequalities.exact]
        s.multiplier[~((s.multiplier > 0) & (s.multiplier < 1e100))] = 0
        if among is not None:
            kept = s.multiplier[among]
            s.multiplier[:], s.multiplier[among] = 0, kept
        return set_prices(s, cost_share)

    def _hold(self, inequalities: Knapsacks, scale: Floats) -> None:
        self.inequalities, self._scale = inequalities, scale
        self._call_work = 80_000 + 400 * inequalities.number + 200 * len(self._values)
        self._pivot_work = 10_000 + 3 * len(inequalities.literal) // 2 + 6 * inequalities.number
        # A slice costs HiGHS a fresh factorisation and a fresh perturbation of the costs.
        self._slice = max(3 * SLICE // self._pivot_work, 1000)
        self._most_slices = 2 + 100 * (inequalities.number + len(self._values)) // self._slice


def _indices(indices: Ints) -> Any:
    return indices.astype(np.int32)
