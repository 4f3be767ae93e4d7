"""The schedule for a maximum of sums, and the named methods of marginal MAP."""

import itertools
import math

from orand.inference.exact.constrained_elimination import ConstrainedElimination
from orand.inference.exact.elimination import bookkeeping
from orand.model.tables import Tables
from orand.problem.problem import simplify
from orand.runtime.arrays import Flags
from orand.runtime.budget import Budget
from orand.runtime.clock import off_the_clock
from orand.runtime.engine import Engine, Task
from orand.runtime.memory import DoesNotFit, floored
from orand.runtime.turns import Turns
from orand.search.max_sum.map_bounds import likeliest, mini_buckets
from orand.search.max_sum.map_candidates import Candidates
from orand.search.max_sum.map_pruning import Pruning
from orand.search.max_sum.map_record import MapContext, MapRecord
from orand.search.max_sum.settings import settings
from orand.solvers.inquiry import Inquiry
from orand.solvers.sums.auto import auto, least_to_bound
from orand.solvers.sums.exact import Goal

_MOST_PLANNING, _HOPELESS = 2e9, 1e12  # work of an elimination of the whole
_CLOSE = 6.0  # the logarithm of a ratio of bounds that the search of a wide model may yet close


class MapSchedule:
    """The engines of one problem of simplified tables. They all write to its `record`."""

    def __init__(self, tables: Tables, maximised: Flags, count: int, inquiry: Inquiry) -> None:
        self._inquiry, budget = inquiry, inquiry.budget
        self._context = MapContext(
            budget,
            count,
            inquiry.stats,
            lambda tables, record: auto(Goal(tables, record), budget.share(0.3), 0),
            inquiry.settings.i_bound,
        )
        self.record = MapRecord(tables, maximised, self._context)
        self._pruning = Pruning(self.record)
        self._is_wide = False  # whether exact marginals have proved too dear
        self._bound = math.inf  # on what is not listed, from engines other than the pruning
        self._standing, self._moved = (-math.inf, math.inf), 0  # the last gain, and its moment
        self._share_of_bounds = 0.5  # beside the search for assignments; less once they stall

    @property
    def open_bound(self) -> float:
        """A bound on every assignment that is not listed and could be; -inf once there is none."""
        bound = min(self._bound, self._pruning.open_bound)
        return bound if bound > self.record.cutoff else -math.inf

    def tighten(self, bound: float) -> None:
        self._bound = min(self._bound, bound)

    def run(self) -> Engine[None]:
        """Run the inquiry's method."""
        if self.open_bound == -math.inf:
            return
        engine = {
            "auto": self._auto,
            "aobb": self._search,
            "aobf": self._search,
            "elimination": self._only_eliminate,
            "mini-bucket": lambda: self._bound_whole(settings.mini_bucket_work, constrained=True),
            "local-search": self._search_locally,
        }[self._inquiry.method]
        for work in engine() if self.record.maximised.any() else self._pruning.run():
            self._context.spent += work
            yield work

    def _turns(self) -> Turns:
        return Turns(lambda: self.open_bound == -math.inf, bounds=lambda: (self.record.cutoff, 0))

    def _auto(self) -> Engine[None]:
        """Pruning starts alone. If it is slow to end, or finds the model too wide for its exact
        means, it is joined by search, elimination of the whole, bounds and better assignments."""
        budget, record, pruning = self._inquiry.budget, self.record, Task(self._prune())
        if bookkeeping(record.tables, False) > floored(budget.memory, 1 / 2) / 2:
            yield from pruning.advance(math.inf)  # there is no room for company
            if self.open_bound > -math.inf:
                yield from self._search()
            return
        head_start = min(settings.head_start * self._pruning.scale, budget.work_left(0.2))
        while not (pruning.done or self._is_diffuse() or pruning.spent >= head_start):
            yield from pruning.advance(1)
        if self.open_bound == -math.inf:
            return
        turns, others = self._turns(), self._share_of_others
        turns.enter(self._eliminate(budget.share(0.3), min(budget.work_left(), _HOPELESS)), 3)
        if least_to_bound(record.tables) < floored(budget.memory) / 5:
            turns.enter(self._bound_in_rounds(), lambda: self._share_of_bounds * others())
        turns.enter(Candidates(record, self.tighten).enter(turns, others), others)
        turns.enter(self._search, lambda: 1 if self._is_diffuse() else 0.5)
        turns.enter(pruning.advance(math.inf), lambda: 0.2 if self._is_diffuse() else 1)
        yield from turns.run()

    def _prune(self) -> Engine[None]:
        yield from self._pruning.run()
        self._is_wide = True

    def _is_diffuse(self) -> bool:
        """Return whether exact marginals are out of reach, or too far above any assignment."""
        excess = self._pruning.log_sum - self.record.cutoff
        return self._is_wide or (self._pruning.is_split and excess > settings.fair_share)

    def _search(self) -> Engine[None]:
        with off_the_clock():
            from orand.search.max_sum.map_search import search_in_rounds

        return search_in_rounds(
            self.record,
            lambda: self._pruning.allowed,
            self.tighten,
            best_first=self._inquiry.method != "aobb",
        )

    def _share_of_others(self) -> float:
        """Return their share beside the search's: large while a proof is far off and they gain."""
        cutoff, spent = self.record.cutoff, self._context.spent
        if cutoff > self._standing[0] or self._bound < self._standing[1] - _CLOSE / 10:
            self._standing, self._moved = (cutoff, self._bound), spent
        if not self._is_diffuse():
            return 0.1
        is_gaining = spent < settings.head_start + 5 * self._moved
        if self.open_bound - cutoff > _CLOSE:
            return 12 if is_gaining else 1
        return 0.5 if is_gaining else 0.1

    def _bound_whole(self, work: float, *, constrained: bool) -> Engine[None]:
        """Bound the whole by mini-buckets, and offer the assignment that their beliefs suggest."""
        record, context = self.record, self._context
        work = min(work, context.budget.work_left(0.3))
        graph, _ = yield from mini_buckets(
            record.tables, record.maximised, context, work, self.tighten, constrained=constrained
        )
        if graph:
            yield from graph.backward()
            yield from record.score(likeliest(graph.marginals(), record.tables.sizes))

    def _bound_in_rounds(self) -> Engine[None]:
        """Bound the whole with ever more work, until two rounds in a row gain nothing."""
        work, gained = max(settings.first_bound, 100 * len(self.record.tables.values)), True
        for constrained in itertools.cycle([True, False]):
            before = self._bound
            yield from self._bound_whole(work, constrained=constrained)
            if not gained and self._bound >= before:
                return
            is_brisk = before - self._bound > 0.1 * (self._bound - self.record.cutoff)
            self._share_of_bounds = 0.5 if is_brisk else 0.15
            work, gained = 2.5 * work, self._bound < before

    def _eliminate(self, budget: Budget, most: float) -> Engine[bool]:
        """Sum first and then maximise; return False if that does not fit or passes this work."""
        record = self.record
        elimination = ConstrainedElimination(record.tables, record.maximised, budget)
        if not (yield from elimination.plan(min(most / 8, _MOST_PLANNING))) < most:
            return False
        self._inquiry.stats["width"] = elimination.width
        if (yield from record.finish(simplify(record.tables), elimination, self.tighten)):
            self.tighten(-math.inf)
        return True

    def _only_eliminate(self) -> Engine[None]:
        if not (yield from self._eliminate(self._inquiry.budget, math.inf)):
            raise DoesNotFit(
                "constrained elimination does not fit the memory;"
                " the method auto searches in what memory there is"
            )

    def _search_locally(self) -> Engine[None]:
        """Without a time limit, it ends once three quarters of its work have found nothing."""
        record, improved, cutoff = self.record, settings.patience_alone, -math.inf
        turns = self._turns()
        turns.enter(Candidates(record, self.tighten).enter(turns, lambda: 1))
        for work in turns.run():
            yield work
            if record.cutoff > cutoff or not record.best:
                improved, cutoff = max(improved, self._context.spent), record.cutoff
            if self._inquiry.budget.time == math.inf and self._context.spent > 4 * improved:
                return
