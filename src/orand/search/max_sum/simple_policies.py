"""Good policies for a diagram that is too wide to solve: simple ones, improved a rule at a time.

A rule here sees only a few variables, so what the policy earns is far easier to sum than the
optimum is. Constant rules are tried first, since they seldom break a constraint that is written as
a penalty, and then those that look best when large tables are replaced by their means.
"""

import itertools
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from orand.inference.decisions.backward_induction import first_choices
from orand.inference.decisions.choices import Policy, constant_rule
from orand.inference.decisions.expectation import Expectations
from orand.inference.decisions.policy_values import best_rule, bytes_under_policy, worth_at_least
from orand.inference.decisions.utility_bounds import Limit, greedy_policy
from orand.model.tables import Tables
from orand.problem.situation import Situation
from orand.runtime.arrays import Ints, ints, runs
from orand.runtime.engine import Engine
from orand.runtime.lazy import cached_property
from orand.runtime.memory import DoesNotFit
from orand.search.max_sum.settings import settings

_ROUNDS, _GROWTH = 4, 6  # of the work of a sum, and of the entries of a table
_WORK_A_TABLE = 2000
_FIRST_ENTRIES = 1 << 14
_RULE_ENTRIES = 1 << 9  # the rows of a rule, times its choices


class SimplePolicies:
    """`offer` takes each policy that is better than the last, with what it earns at least."""

    def __init__(
        self,
        situation: Situation,
        expectations: Expectations,
        offer: Callable[[float, Policy], None],
    ) -> None:
        self._situation, self._expectations, self._offer = situation, expectations, offer
        self._value, self._policy = -np.inf, first_choices(situation)
        self.is_known = False  # whether the policy earns just that value

    @property
    def fits(self) -> bool:
        """Whether there is room, beside the exact search, for the diagram under a policy."""
        needed = bytes_under_policy(self._situation.tables, self._situation.utilities)
        return needed <= self._expectations.budget.memory / 4

    @property
    def first_step(self) -> int:
        """The work of trying one policy on a long diagram, much of which cannot pause."""
        return _WORK_A_TABLE * self._situation.tables.number

    def run(self) -> Engine[None]:
        """Work in rounds that allow ever larger sums, and then end."""
        situation, sizes = self._situation, self._situation.tables.sizes
        for number in range(_ROUNDS):
            expectations = self._expectations.within(settings.first_sum * _GROWTH**number)
            limit = Limit(min(_FIRST_ENTRIES * _GROWTH**number, expectations.most_entries))
            if not self.is_known:
                yield from self._try(self._policy, expectations, limit)
            if not number:
                last: Policy = {d: constant_rule(int(sizes[d]) - 1) for d in self._policy}
                yield from self._try(last, expectations, limit)
                with suppress(DoesNotFit):
                    rules = Limit(_RULE_ENTRIES)
                    greedy = yield from greedy_policy(situation, expectations, limit, rules)
                    yield from self._try(greedy, expectations, limit)
            if self.is_known:
                yield from self._improve(expectations)

    def _try(self, policy: Policy, expectations: Expectations, limit: Limit) -> Engine[None]:
        value, is_known = yield from worth_at_least(self._situation, expectations, policy, limit)
        if value >= self._value:
            self._value, self._policy, self.is_known = value, policy, is_known
            self._offer(value, policy)

    def _improve(self, expectations: Expectations) -> Engine[None]:
        """Give each decision its best rule in turn, until a whole pass gains nothing."""
        idle = 0
        for decision in itertools.cycle(reversed(self._policy)):
            idle += 1
            with suppress(DoesNotFit):
                value, rule = yield from best_rule(
                    self._situation, expectations, self._policy, decision, self._context(decision)
                )
                if value - self._value > expectations.rounding.error(value):
                    self._value, self._policy, idle = value, self._policy | {decision: rule}, 1
                    self._offer(value, self._policy)
            if idle >= len(self._policy):
                return

    def _context(self, decision: int) -> tuple[int, ...]:
        """Return the variables that a decision's next rule may see, as many as keep it small.

        First come those that it sees now, then the known ones that share the most tables with it,
        and then those that were observed last.
        """
        scopes, timeline = self._scopes, self._situation.timeline
        start, table, _ = self._incidence
        around = scopes.scope[
            runs(scopes.scope_start, table[start[decision] : start[decision + 1]])[1]
        ]
        known, counts = np.unique(
            around[timeline.turn[around] < timeline.turn[decision]], return_counts=True
        )
        rule = self._policy[decision]
        nearest = known[np.argsort(-counts, kind="stable")].tolist()
        latest = self._situation.stages[timeline.known_from[decision] - 1].observed
        seen = ints(list(dict.fromkeys([*(rule.scope if rule else ()), *nearest, *latest])))
        bits = np.cumsum(np.log2(scopes.sizes[seen])) + np.log2(scopes.sizes[decision])
        return tuple(seen[bits <= np.log2(_RULE_ENTRIES)].tolist())

    @cached_property
    def _scopes(self) -> Tables:
        """The conditionals and the utilities, without their values."""
        both = self._situation.tables, self._situation.utilities
        first, second = (tables._replace(values=np.empty(0)) for tables in both)
        return first.joined(second)

    @cached_property
    def _incidence(self) -> tuple[Ints, Ints, Ints]:
        return self._scopes.incidence()
