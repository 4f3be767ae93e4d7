"""The schedule for a policy: solve in doubles, and again in decimals if rounding leaves a doubt."""

import math
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction

import numpy as np

from orand.inference.decisions.choices import Policy
from orand.inference.decisions.expectation import Expectations
from orand.inference.decisions.rounding import Rounding, exact_extremes
from orand.model.evidence import Evidence
from orand.model.influence import InfluenceDiagram, Stage
from orand.problem.potential import Potential
from orand.problem.situation import Situation, situation_of
from orand.runtime.engine import Engine, Task
from orand.runtime.memory import DoesNotFit
from orand.runtime.turns import Turns
from orand.search.max_sum.decision_search import DecisionSearch
from orand.search.max_sum.limited_recall import LimitedSearch
from orand.search.max_sum.settings import settings
from orand.search.max_sum.simple_policies import SimplePolicies
from orand.solvers.inquiry import Inquiry, impossible

_CONFIRMING = 2e9  # the least work allowed for decimals when only a close call is in doubt
_MORE_DIGITS = 60  # than the orders of magnitude that the utilities span


class PolicySchedule:
    """One diagram under its evidence, for an inquiry that may have several."""

    def __init__(self, model: InfluenceDiagram, evidence: Evidence, inquiry: Inquiry) -> None:
        self.model, self._evidence, self._inquiry = model, evidence, inquiry
        self._extremes = exact_extremes(model.utilities)
        # Until the course of time is known, there are only constant rules.
        self.stages: tuple[Stage, ...] = (Stage((), tuple(model.decisions)),)
        self._search: DecisionSearch | LimitedSearch | None = None
        self._spent = 0
        self._exact: tuple[Fraction, Policy] | None = None

    @property
    def is_exact(self) -> bool:
        return self._exact is not None

    def bounds(self) -> tuple[Fraction, Fraction]:
        """Bounds on the maximum expected utility, which allow for rounding until it is exact."""
        if self._exact:
            return self._exact[0], self._exact[0]
        least, most = self._extremes
        if not self._search:
            return least, most
        (lower, upper), rounding = self._search.bounds(), self._rounding
        return (
            max(rounding.offset + Fraction(lower) - Fraction(rounding.error(lower)), least),
            min(rounding.offset + Fraction(upper) + Fraction(rounding.error(upper)), most),
        )

    def policy(self) -> Policy:
        """The best policy so far, which earns at least the lower bound."""
        if self._exact:
            return self._exact[1]
        return self._search.best()[2] if self._search else {}

    def estimate(self) -> Fraction:
        """The lower bound as doubles give it, without the allowance for rounding."""
        if self._exact or not self._search:
            return self.bounds()[0]
        return self._rounding.offset + Fraction(self._search.bounds()[0])

    def solve(self, rules: Sequence[Potential] | None = None) -> Engine[None]:
        """Work in doubles. With `rules`, conditionals of the decisions, there is no choice."""
        inquiry, model = self._inquiry, self.model
        self.stages = model.stages if rules is None else ()
        self._situation = situation_of(model, self._evidence, self.stages, rules or ())
        self._rounding = Rounding(self._situation)
        situation = self._rounding.centred
        expectations = Expectations(inquiry.budget, inquiry.stats, self._rounding)
        search = DecisionSearch(situation, expectations, inquiry.stats, inquiry.settings.i_bound)
        if rules is None and model.forgets:
            self._search = LimitedSearch(situation, model.decisions, expectations, search)
            task = Task(self._search.search(branching=inquiry.method == "aobb"))
        else:
            simple = SimplePolicies(situation, expectations, search.offer)
            self._search, task = search, Task(_with_perfect_recall(search, simple, inquiry.method))
        try:
            if not (yield from expectations.is_possible(situation)):
                raise impossible(self._evidence)
            yield from task.advance(math.inf)
        except DoesNotFit as fault:
            if inquiry.method == "elimination":
                raise DoesNotFit(f"{fault}, or leave the method to be chosen") from None
            # Otherwise a sum is out of reach even with every decision taken: the bounds stand.
        self._spent = task.spent

    def confirm(self, difference: float = math.inf) -> Engine[None]:
        """Make a solved diagram exact, unless rounding is in doubt and decimals do not fit.

        `difference` is a number that will be worked out from the value, and must be precise too.
        """
        if not (self._search and self._search.solved):
            return
        value, _, policy = self._search.best()
        reported = min(abs(float(self.estimate())), abs(difference))
        precise = self._rounding.settles_value(value, reported)
        if precise and self._rounding.settles_policy(value):
            self._exact = self.estimate(), policy
            return
        task = Task(self._in_decimals(self._search, self._situation))
        with suppress(DoesNotFit):
            yield from task.advance(_CONFIRMING + 4 * self._spent if precise else math.inf)

    def _in_decimals(
        self, search: DecisionSearch | LimitedSearch, situation: Situation
    ) -> Engine[None]:
        from orand.inference.decisions.long_decimals import DecimalExpectations

        largest = float(np.abs(situation.utilities.values).max())
        span = math.log10(largest) - math.log10(self._rounding.least_utility())
        budget, stats = self._inquiry.budget, self._inquiry.stats
        stats["digits"] = digits = _MORE_DIGITS + math.ceil(span)
        decimals = DecimalExpectations(budget, stats, self._rounding, digits)
        situation = yield from decimals.driving(decimals.converted(situation))
        if solution := (yield from decimals.driving(search.again(situation, decimals))):
            self._exact = Fraction(solution[0]), solution[1]


def _with_perfect_recall(
    search: DecisionSearch, simple: SimplePolicies, method: str
) -> Engine[None]:
    """Eliminate or, where that does not fit, search. Simple policies join either if it is slow."""
    share = 0.015  # of the simple policies, while elimination may yet end

    def solve() -> Engine[None]:
        nonlocal share
        try:
            if method != "aobb":
                yield from search.eliminate()
        except DoesNotFit:
            if method == "elimination":
                raise
        share = 1
        if not search.solved:
            with suppress(DoesNotFit):  # a sum is out of reach even with every decision taken
                yield from search.search(eliminating=method == "auto")

    turns = Turns(lambda: search.solved)
    turns.enter(solve)
    if method == "auto" and simple.fits:
        turns.enter(
            simple.run,
            lambda: 0.25 if share < 1 and search.is_late and simple.is_known else share,
            after=settings.quick + simple.first_step,
        )
    return turns.run()
