"""The probability of an event: the sum of the worlds in it, against that of the worlds outside.

Two sums keep a tiny probability to full relative precision, and bounds on them bound the ratio.
"""

import copy
import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from orand.inference.exact.elimination import bookkeeping
from orand.model.answers import ProbabilityAnswer
from orand.model.evidence import Evidence
from orand.model.formulas import Formula
from orand.model.networks import MarkovNetwork, logarithm
from orand.problem.decomposition import with_indicator
from orand.problem.penalties import is_extreme
from orand.problem.problem import decompose
from orand.records.sum_record import CONFIDENCE, Ratio, SumRecord, ratio
from orand.runtime.arrays import ints, zeros
from orand.runtime.clock import off_the_clock
from orand.runtime.engine import Engine
from orand.runtime.turns import Turns
from orand.solvers.inquiry import Inquiry, probability_answer
from orand.solvers.sums.auto import brief_joint, least_to_bound
from orand.solvers.sums.hub import (
    ELIMINATING,
    SumQuestion,
    SumView,
    refusal,
    require_room,
    reserve_network,
    status_of,
)

_BEFORE_LOCAL = 5e7  # work, within which most sums end


def probability_of(
    network: MarkovNetwork, evidence: Evidence, event: Formula, inquiry: Inquiry
) -> ProbabilityAnswer:
    sides = _Sides(network, evidence, event, inquiry)
    return inquiry.run(sides.engine(), sides.bounds, sides.answer)


def _local_bounds(whole: SumQuestion, inquiry: Inquiry) -> Engine[None]:
    with off_the_clock():
        from orand.inference.approximate.local_bounds import local_bounds

    goal = whole.goal()
    yield from local_bounds(goal.tables, goal.record, goal.wanted, inquiry.budget.share(0.05))


class _Sides:
    """The two sums whose ratio is an event's probability."""

    def __init__(
        self, network: MarkovNetwork, evidence: Evidence, event: Formula, inquiry: Inquiry
    ) -> None:
        reserve_network(network, inquiry, marginals=False)
        inquiry.reserve(0, 2.6 * network.tables.nbytes)  # joining the event takes one more copy
        self._network, self._evidence, self._event = network, evidence, event
        self._inquiry = inquiry
        # Of the worlds outside the event, and of those inside.
        self._sides: Sequence[SumView] = [SumView(zeros(0), inquiry, None)] * 2
        self._nearby: SumRecord | None = None  # whose last marginal is the probability

    def engine(self) -> Engine[None]:
        whole, inquiry = self._whole(), self._inquiry
        yield from whole.check_unrelated()
        tables, origin = whole.problem.tables, whole.problem.origin
        if whole.impossible:
            return self._prove([-math.inf, -math.inf])
        if not len(tables.sizes):
            inquiry.stats.update(width=0, height=0)
            return self._prove([-math.inf, 0.0] if origin.kept[-1] else [0.0, -math.inf])
        require_room(tables, inquiry, back=False)
        has_masks = is_extreme(tables)  # which only the sum of one side can be rid of
        if inquiry.method in ELIMINATING and not has_masks:
            logs = yield from brief_joint(whole.goal(), inquiry.budget, len(tables.sizes) - 1)
            if logs is not None:
                return self._prove(logs.tolist())
        eliminates = inquiry.method == "elimination"
        least = bookkeeping(tables, False) if eliminates else least_to_bound(tables)
        inquiry.reserve(2 * tables.nbytes, 2 * least)
        self._sides = sides = [self._side(whole, holds) for holds in (False, True)]
        turns = Turns(self._is_exact)
        for side in sides:
            turns.enter(side.engine())
        if inquiry.method == "auto" and not has_masks:
            self._nearby = whole.record
            turns.enter(_local_bounds(whole, inquiry), 0.5, after=_BEFORE_LOCAL)
        return (yield from turns.run())

    def _whole(self) -> SumQuestion:
        """What bears on the event. Its last variable, unless that is certain, says if it holds."""
        tables, allowed, _, stage = decompose(self._network, self._evidence)
        tables, allowed, indicator = with_indicator(tables, allowed, self._event)
        inquiry, names = self._inquiry, self._network.variables
        return SumQuestion(
            tables,
            allowed,
            inquiry,
            ints([indicator]),
            sum_too=False,
            masks_stay=True,
            stage=stage,
            names=names,
        )

    def _side(self, whole: SumQuestion, holds: bool) -> SumQuestion:
        own, budget = copy.copy(self._inquiry), self._inquiry.budget
        own.cap = None  # which reserves nothing more
        own.budget = dataclasses.replace(budget.share(0.5), seed=2 * budget.seed + holds)
        allowed = np.ones(whole.problem.tables.sizes.sum(), np.bool_)
        allowed[-2:] = not holds, holds
        return whole.part(allowed, own)

    def _prove(self, logs: list[float]) -> None:
        sides = [SumView(zeros(0), self._inquiry, None) for _ in logs]
        for side, log_sum in zip(sides, logs):
            side.record.prove(log_sum)
        self._sides = sides

    def _is_exact(self) -> bool:
        """Return whether the ratio is proved, as it is when just one side has any world."""
        sides = self._sides
        settled = any(s.impossible for s in sides) and any(
            s.record.lower > -math.inf for s in sides
        )
        return settled or all(side.record.exact for side in sides)

    def _ratio(self) -> Ratio:
        outside, inside = self._sides
        offset = (
            0.0 if inside.impossible or outside.impossible else inside.constant - outside.constant
        )
        found = ratio(inside.record, outside.record, offset)
        if self._is_exact():
            return Ratio(found.lower, found.lower, found.lower, None)
        if self._nearby:
            ends = logarithm([self._nearby.marginal_lower[-1], self._nearby.marginal_upper[-1]])
            lower, upper = max(found.lower, float(ends[0])), min(found.upper, float(ends[1]))
            estimate = None if found.estimate is None else min(max(found.estimate, lower), upper)
            found = Ratio(estimate, lower, upper, None)
        if found.estimate is None:
            middle = float(np.logaddexp(found.lower, found.upper)) - math.log(2)
            return found._replace(estimate=min(max(middle, found.lower), found.upper))
        return found

    def bounds(self) -> tuple[float, float]:
        found = self._ratio()
        return math.exp(found.lower), math.exp(found.upper)

    def answer(self) -> ProbabilityAnswer:
        if all(side.impossible for side in self._sides):
            raise refusal(self._network, self._evidence, self._inquiry)
        self._inquiry.stats.pop("markov_lower", None)
        estimate, lower, upper, interval = self._ratio()
        assert estimate is not None
        ends = interval and (math.exp(interval[0]), math.exp(interval[1]))
        status, confidence = status_of(self._inquiry, self._is_exact()), ends and CONFIDENCE
        return probability_answer(
            status, estimate, lower, upper, interval=ends, confidence=confidence
        )
