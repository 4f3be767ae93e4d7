"""The expectation of a utility, as a table over the known variables that it depends on.

What cannot be averaged out is a ratio of two sums over one component of the hidden variables, whose
boundary is the observations that the utility is not d-separated from. Gains and losses are summed
apart, as logarithms, so that an unlikely history cannot underflow and a huge penalty cannot swamp
the rest.
"""

import math
import threading
from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np

from orand.inference.decisions.averaging import STEP, averaged_back
from orand.inference.decisions.choices import nearly_best
from orand.inference.decisions.posteriors import (
    WORK_A_TABLE,
    entries_in,
    from_beliefs,
    logarithms,
    variables_of,
)
from orand.inference.decisions.rounding import Rounding
from orand.inference.decisions.settings import settings
from orand.inference.exact.elimination import Plan, plan_sum
from orand.model.tables import Tables, pack
from orand.problem.potential import Piece, Potential, added, entries_of, pieces, side_by_side
from orand.problem.situation import Situation
from orand.runtime.arrays import Flags, Floats, Ints, Numbers, distinct, ints, runs
from orand.runtime.budget import Budget
from orand.runtime.engine import Engine, measured
from orand.runtime.memory import DoesNotFit, require
from orand.runtime.stopping import heed
from orand.runtime.workers import for_each, together

_PLAN_BYTES = 1 << 14  # that a plan holds besides its tables
_MOST_PLANS = 64
_BYTES_AN_ENTRY = 80  # of the tables kept: they are copied a few times, beside a plan's own


class Expectations:
    """Works out expectations within a budget, and keeps the small plans that stages repeat."""

    one: Any = 1.0  # in the type of number that it works in

    def __init__(self, budget: Budget, stats: dict[str, Any], rounding: Rounding) -> None:
        self.rounding = rounding
        self.budget, self.is_capped = budget.share(1 / 2), budget.memory_cap is not None
        self.most_entries = budget.memory // _BYTES_AN_ENTRY
        self._stats, self._most_work = stats, math.inf
        self._plans: dict[object, Plan] = {}
        self._room_for_plans, self._lock = budget.memory // 16, threading.Lock()

    def within(self, work: float) -> "Expectations":
        """Return a copy with an eighth of the memory, which refuses any sum of more work."""
        lesser = Expectations(self.budget.share(1 / 4), {}, self.rounding)
        lesser._most_work = work
        return lesser

    def reserve(self, entries: float) -> None:
        """Raise DoesNotFit unless tables of this many entries can be kept."""
        require(entries * _BYTES_AN_ENTRY, self.most_entries * _BYTES_AN_ENTRY, "elimination")

    def note_width(self, width: int) -> None:
        self._stats["width"] = max(self._stats.get("width", 0), width)

    def ties(self, totals: Numbers, best: Numbers, slack: float) -> Flags:
        """Which choices are as good as the best. A close call is noted in `rounding`."""
        self.rounding.note_choices(totals, best, slack)
        return nearly_best(totals, best)

    def given(
        self, situation: Situation, utilities: list[Potential], stage: int
    ) -> Engine[list[Potential]]:
        """Tables over what is known at a stage, which add up to the expected sum of the utilities.

        No utility may depend on a later decision. A row that cannot happen holds a finite number.
        """
        timeline = situation.timeline
        at_once = partial(from_beliefs, situation, stage, self.budget, self.rounding)
        if situation.tables.number > settings.many:
            chosen = timeline.relevant(variables_of(utilities), stage)
            if (steps := int(np.count_nonzero(timeline.since[chosen] > stage))) > settings.many:
                parts = yield from at_once(utilities, settings.work_a_variable * steps)
                if parts is not None:
                    return parts
        # Each utility that is left needs a plan over its ancestors; averaging is shared by all.
        planning = min(len(utilities) * situation.tables.number, settings.largest_step)
        small = min(max(settings.small, planning), self.most_entries)

        def if_small(utility: Potential, conditional: Potential) -> Potential | None:
            most = max(small, conditional.table.size)
            return utility if entries_of([utility, conditional]) <= most else None

        left = yield from averaged_back(situation, utilities, stage, if_small)
        return (yield from self._by_sums(situation, left, stage))

    def total(self, situation: Situation, utilities: list[Potential]) -> Engine[float]:
        """Return the expected sum of utilities that depend on no decision."""
        parts = yield from self.given(situation, utilities, 0)
        return math.fsum(float(part.table) for part in parts)

    def posterior(self, situation: Situation, variable: int) -> Engine[Floats]:
        """Return the distribution of a variable given the findings."""
        factors = situation.tables.select(situation.timeline.relevant(ints([variable]), 0))
        logs = yield from self._log_sum(factors, (variable,))
        weights: Floats = np.exp(logs - logs.max())
        weights /= weights.sum()
        return weights

    def is_possible(self, situation: Situation) -> Engine[bool]:
        """Whether the findings can all hold."""
        factors = situation.tables.select(np.flatnonzero(situation.timeline.since == 0))
        return bool(factors.values.all() or (yield from self._log_sum(factors, ())) > -math.inf)

    def _by_sums(
        self, situation: Situation, utilities: list[Potential], stage: int
    ) -> Engine[list[Potential]]:
        """Return the expectations of utilities that could not be averaged out.

        They are worked out one by one, unless the first in a component of hidden variables shows
        that the rest would be quicker together.
        """
        known_from = situation.timeline.known_from.item
        at_once = partial(from_beliefs, situation, stage, self.budget, self.rounding)
        result: list[Potential] = []
        held = 0
        waiting: dict[int, list[Potential]] = defaultdict(list)  # under a hidden variable
        for utility in utilities:
            heed()
            hidden = next((v for v in utility.scope if known_from(v) > stage), None)
            (result if hidden is None else waiting[hidden]).append(utility)
        while waiting:
            first, *others = waiting.popitem()[1]
            chosen = situation.timeline.relevant(ints(first.scope), stage)
            if waiting:
                around = situation.tables.scope[runs(situation.tables.scope_start, chosen)[1]]
                others += (u for v in waiting.keys() & around.tolist() for u in waiting.pop(v))
            alone, spent = yield from measured(self._ratio(situation, first, stage, held))
            done, most = [alone], len(others) * (spent + WORK_A_TABLE * len(chosen))
            if len(others) > settings.few and (parts := (yield from at_once(others, most))):
                done, others = done + parts, []
            held += sum(part.table.size for part in done)
            for utility in others:
                done.append((yield from self._ratio(situation, utility, stage, held)))
                held += done[-1].table.size
            result += done
        return result

    def _ratio(
        self, situation: Situation, utility: Potential, stage: int, held: int
    ) -> Engine[Potential]:
        """Return one utility's expectation, as its weighted sum over the sum of the weights.

        Tables of `held` entries are in memory already.
        """
        tables, timeline = situation.tables, situation.timeline

        def known(variables: Ints) -> tuple[int, ...]:
            return tuple(distinct(variables[timeline.known_from[variables] <= stage]).tolist())

        chosen = timeline.relevant(ints(utility.scope), stage)
        factors = tables.select(chosen)
        scope = known(np.append(factors.scope, utility.scope))
        self.reserve(held + (entries := entries_in(tables.sizes[list(scope)])))
        # The other conditionals sum to one.
        evidence = tables.select(chosen[timeline.since[chosen] <= stage])
        seen = known(evidence.scope)

        def weigh() -> Engine[Potential]:
            mass = Potential(seen, (yield from self._log_sum(evidence, seen))).in_memory_order()
            for piece in pieces(mass.table.shape):
                np.copyto(mass.table[piece], 0.0, where=mass.table[piece] == -np.inf)
            return mass

        def sum_up(sign: float) -> Engine[Potential]:
            part = utility.scope, np.maximum(sign * utility.table, 0)
            weighed = factors.joined(pack(tables.sizes, [part], np.float64))
            return Potential(scope, (yield from self._log_sum(weighed, scope))).in_memory_order()

        signs = [sign for sign in (1.0, -1.0) if (sign * utility.table > 0).any()]
        threads = self.budget.threads if entries > settings.threaded else 1
        # The default memory leaves as much again free, which is room for a second plan.
        sums = together([*map(sum_up, signs), weigh()], 1 if self.is_capped else min(threads, 2))
        *parts, mass = filter(None, (yield from sums))
        for sign, ratio in zip(signs, parts):
            cuts = side_by_side([mass], ratio.axes)
            for_each(cuts, partial(_divide, ratio.table, sign), threads)
            yield STEP + 15 * ratio.table.size
        return added(parts, threads) if parts else Potential((), np.zeros(()))

    def _log_sum(self, factors: Tables, keep: tuple[int, ...]) -> Engine[Floats]:
        """Return the logarithm of the product, summed down to the kept variables.

        The values of `factors` are overwritten.
        """
        if not factors.number:
            return np.zeros(())
        tables, variables = logarithms(factors)
        kept = variables.searchsorted(keep)
        key = tuple(array.tobytes() for array in (*tables[:3], kept))
        # A plan is out of the cache while it runs, since another engine may have a turn meanwhile.
        with self._lock:
            plan = self._plans.pop(key, None)
        if plan is None:
            most = min(self.budget.work_left(0.1), self._most_work / 8)
            plan = yield from plan_sum(tables, self.budget, kept, most=most)
            if not plan.fits or plan.work > self._most_work:
                raise DoesNotFit("elimination needs more memory for one of its sums; allow more")
            self.note_width(plan.width)
        logs = (yield from plan.run(tables.values)).log_joint
        with self._lock:
            self.rounding.note_sum(tables, logs)
            if tables.number <= settings.many:
                self._plans[key] = plan
                self._trim_cache()
        return logs

    def _trim_cache(self) -> None:
        held = sum(plan.memory + _PLAN_BYTES for plan in self._plans.values())
        while held > self._room_for_plans or len(self._plans) > _MOST_PLANS:
            held -= self._plans.pop(next(iter(self._plans))).memory + _PLAN_BYTES


def _divide(logs: Floats, sign: float, cut: tuple[Piece, list[Numbers]]) -> None:
    """Replace a piece of some logarithms by the signed ratio of their sums to another's."""
    piece, (below,) = cut
    logs[piece] = sign * np.exp(logs[piece] - below)
