"""What comes before the tree of a 0-1 program: presolve, cuts, a first solution and restarts."""

import dataclasses
import math
from functools import partial

import numpy as np

from orand.inference.linear.cutting_planes import Separator
from orand.inference.linear.relaxation import Relaxation
from orand.model.tables import NO_TABLES
from orand.problem.knapsacks import FREE, Program
from orand.propagation.linear_propagation import (
    BOUND,
    State,
    begin,
    fix_variables,
    initial_state,
    probe,
    room_above,
    set_prices,
    work_done,
)
from orand.records.incumbent import Incumbent, Reduced
from orand.runtime.arrays import Floats, Ints, zeros
from orand.runtime.engine import SLICE, Engine, Task
from orand.search.programs.graph_search import GraphSearch
from orand.search.programs.implicit_enumeration import enumerate_below
from orand.search.programs.partial_order import branching_ranks
from orand.search.programs.program_search import Search, Strategy
from orand.search.programs.settings import settings

_YOUNG = 1_000_000_000  # a tree that has taken less is given up more readily


def _completed(values: Ints, rest: Ints) -> Ints:
    world = values.copy()
    world[values == FREE] = rest
    return world


def search_program(program: Program, incumbent: Incumbent, strategy: Strategy) -> Engine[None]:
    """Prove the incumbent's list."""
    root = _Root(program, incumbent, strategy)
    while (values := (yield from root.run())) is not None:
        root = root.given(values)
    root.incumbent.raise_lower(root.incumbent.cutoff)


def search_part(
    program: Program, values: Ints, incumbent: Incumbent, strategy: Strategy, work: float
) -> Engine[bool]:
    """Look for a better solution that has these values. Returns whether the work was enough."""
    part = program.given(values)
    found = _apart(part, incumbent.cutoff - program.cost(values), incumbent)
    strategy = dataclasses.replace(strategy, order="dynamic", heuristic=True, threads=1)
    ended = yield from Task(search_program(part, found, strategy)).advance(work)
    if found.best:
        incumbent.offer(_completed(values, found.best[0].world))
    return ended


def _apart(program: Program, cutoff: int, whole: Incumbent) -> Incumbent:
    """The incumbent of a part, whose bounds say nothing about the whole."""
    return Incumbent(NO_TABLES, cutoff, stats=whole.stats, score=program.cost)


class _Root:
    _state: State
    _bound: float
    _has_looked = False

    def __init__(self, program: Program, incumbent: Incumbent, strategy: Strategy) -> None:
        self.incumbent = incumbent
        self._program, self._strategy, self._count = program, strategy, len(program.costs)
        one_dive = 20 * (len(program.inequalities.literal) + 5 * len(program.costs))
        self._dive_work = one_dive + settings.root_enumeration

    def given(self, values: Ints) -> "_Root":
        program, shift = self._program.given(values), self._program.cost(values)
        incumbent = Reduced(
            self.incumbent, NO_TABLES, partial(_completed, values), shift, score=program.cost
        )
        return _Root(program, incumbent, self._strategy)

    def run(self) -> Engine[Ints | None]:
        """Search. Returns None at the end, or fixed values with which it is better begun again."""
        if not (yield from self._presolve()):
            return None
        if FREE not in self._state.value:
            self.incumbent.offer(self._state.value)
            return None
        if self._fixes_over(0.05, self._state.value):
            return self._state.value
        if self._strategy.nodes == "auto" and not (yield from self._dive(np.zeros(self._count))):
            return None
        relaxation = Relaxation(self._program)
        yield 300_000 + 100 * len(self._program.inequalities.literal)
        if (yield from self._relax(relaxation)) and (yield from self._dive(relaxation.solution)):
            if self._fixes_over(0.5, self._state.value):
                return self._state.value
            return (yield from self._cut_and_branch(relaxation))
        return None

    def _cut_and_branch(self, relaxation: Relaxation) -> Engine[Ints | None]:
        how = self._strategy
        rank = yield from branching_ranks(self._program, how.order, how.tree, how.seed)
        if how.simplify and not (yield from self._strengthen(relaxation, not rank.any())):
            return None
        if self._fixes_over(0.2, self._state.value):
            return self._state.value
        return (yield from self._grow_tree(relaxation, rank))

    def _grow_tree(self, relaxation: Relaxation, rank: Ints) -> Engine[Ints | None]:
        """Run the tree search, and return as `run` does.

        Between ever longer stretches it searches a neighbourhood, and sees what the root's regrets
        now fix.
        """
        s, incumbent = self._state, self.incumbent
        root, regret = s.value.copy(), s.regret.reshape(-1, 2).copy()
        bound = s.totals[BOUND]
        if self._strategy.nodes != "auto" and incumbent.count == 1:
            tree = Task(GraphSearch(s, relaxation, rank, incumbent, self._strategy).run())
        else:
            tree = Task(Search(s, relaxation, rank, incumbent, self._strategy, self._solve).run())
        stretch = settings.first_stretch + 20 * self._dive_work
        while not (yield from tree.advance(stretch + tree.spent / 3)):
            yield from self._search_around(relaxation.solution, tree.spent / 20)
            ruled_out = (regret > room_above(bound, incumbent.cutoff)) & (root == FREE)[:, None]
            values = np.where(ruled_out.any(axis=1), ruled_out[:, 0], root)
            if self._fixes_over(0.3 if tree.spent < _YOUNG else 0.6, values):
                return values
        return None

    def _fixes_over(self, share: float, values: Ints) -> bool:
        return self._strategy.simplify and int((values != FREE).sum()) > share * self._count

    def _fix(self) -> bool:
        dominance = self.incumbent.count == 1 and self._strategy.simplify
        return fix_variables(self._state, self.incumbent.cutoff, dominance)

    def _presolve(self) -> Engine[bool]:
        s = self._state = initial_state(self._program)
        allowance = min(10 * self._dive_work, SLICE) * self._strategy.simplify
        feasible = begin(s, zeros(0)) and probe(s, allowance)
        yield work_done(s) + 2 * self._dive_work
        return feasible and set_prices(s, 1.0) < math.inf and self._fix()

    def _dive(self, guide: Floats) -> Engine[bool]:
        """Enumerate a little, and fix what a solution allows; False if that closes the root.

        A named search takes only its first solution from here, so that the proof is its own.
        """
        s, incumbent, is_named = self._state, self.incumbent, self._strategy.nodes != "auto"
        if is_named and incumbent.best:
            return True
        work = self._dive_work
        finished = yield from enumerate_below(s, guide, incumbent, work, only_one=is_named)
        return not finished and self._fix()

    def _relax(self, relaxation: Relaxation) -> Engine[bool]:
        """Bound the root, and fix what the bound allows; False if that closes it."""
        for work in relaxation.solve(self._state.value):
            self._bound = relaxation.bound(self._state)
            self.incumbent.raise_lower(math.ceil(min(self._bound, self.incumbent.cutoff)))
            yield work
        return not self.incumbent.proved and self._fix()

    def _strengthen(self, relaxation: Relaxation, dense: bool) -> Engine[bool]:
        separator = Separator(relaxation, self._state, dense)
        bounds = [self._bound]
        rounds = 3 if self._strategy.heuristic else settings.cut_rounds
        while len(bounds) <= rounds and relaxation.optimal:
            if _has_stalled(bounds, self.incumbent.cutoff) or not (yield from separator.add_cuts()):
                break
            if not (yield from self._adopt_cuts(relaxation)):
                return False
            bounds.append(self._bound)
        if bounds[-1] - bounds[0] < 1e-6 * abs(bounds[0]):
            separator.drop_cuts()
        else:
            separator.drop_slack_cuts()
        if not (yield from self._adopt_cuts(relaxation)):
            return False
        work = settings.first_stretch / 2 + 10 * self._dive_work
        yield from self._search_around(relaxation.solution, work)
        return self._fix() and (yield from self._dive(relaxation.solution))

    def _adopt_cuts(self, relaxation: Relaxation) -> Engine[bool]:
        """Make the relaxation's inequalities, cuts and all, those of the program."""
        known = self._state.assigned
        self._program = self._program._replace(inequalities=relaxation.inequalities)
        self._state = initial_state(self._program)
        yield self._dive_work
        return begin(self._state, known) and (yield from self._relax(relaxation))

    def _search_around(self, solution: Floats, work: float) -> Engine[None]:
        """Fix what the relaxation leaves whole, and search the rest a little (Berthold, 2014).

        After the first time it fixes only what the best solution shares (Danna and others, 2005).
        """
        kept = np.abs(solution - 0.5) > 0.5 - 1e-6
        if self._has_looked and self.incumbent.best:
            kept &= self.incumbent.best[0].world == (solution > 0.5)
        self._has_looked, values = True, np.where(kept, solution > 0.5, FREE)
        if self._strategy.heuristic or self._strategy.nodes != "auto" or kept.mean() < 0.4:
            return
        yield from search_part(self._program, values, self.incumbent, self._strategy, work)

    def _solve(self, program: Program, cutoff: int) -> Engine[Ints | None]:
        found = _apart(program, cutoff, self.incumbent)
        strategy = dataclasses.replace(self._strategy, memory=self._strategy.memory // 2, threads=1)
        yield from search_program(program, found, strategy)
        return found.best[0].world if found.best else None


def _has_stalled(bounds: list[float], cutoff: int) -> bool:
    """Whether the last two rounds of cuts gained little, beside all of them or what is left."""
    scale = min(bounds[-1] - bounds[0], cutoff - bounds[-1])
    return len(bounds) > 2 and bounds[-1] - bounds[-3] <= 0.02 * scale + 1e-6
