"""Policies whose decisions know only their parents (Lauritzen and Nilsson, 2001).

Single policy updating gives one decision its best rule while the others keep theirs. A decision is
extremal if no open decision's rule can change which of its own rules is best; it is then settled
for good. A diagram is soluble if that settles them all, and the policy is then optimal. Otherwise
the rest are updated until nothing improves, from several starts. Perfect recall bounds the optimum
from above, since more knowledge never hurts.
"""

import dataclasses
from collections.abc import Collection, Mapping
from contextlib import suppress

import numpy as np

from orand.inference.decisions.averaging import STEP
from orand.inference.decisions.backward_induction import backward_induction, first_choices
from orand.inference.decisions.choices import Policy, Solution
from orand.inference.decisions.expectation import Expectations
from orand.inference.decisions.policy_values import best_rule, worth
from orand.inference.decisions.rounding import extremes
from orand.model.influence import Stage
from orand.problem.potential import Potential
from orand.problem.situation import Situation
from orand.runtime.arrays import owners
from orand.runtime.engine import Engine, Task
from orand.runtime.lazy import cached_property
from orand.runtime.memory import DoesNotFit
from orand.runtime.turns import Turns
from orand.search.max_sum.decision_search import DecisionSearch
from orand.search.max_sum.settings import settings

_RANDOM_ROWS = 256  # of a rule to start from


class LimitedSearch:
    """The best policy in which each decision sees only its `parents`."""

    def __init__(
        self,
        situation: Situation,
        parents: Mapping[int, Collection[int]],
        expectations: Expectations,
        relaxation: DecisionSearch,
    ) -> None:
        """`relaxation` is the search of the same situation with perfect recall."""
        self._situation, self._expectations, self._relaxation = situation, expectations, relaxation
        self._policy, sizes = first_choices(situation), situation.tables.sizes
        self._sees = {d: tuple(v for v in {*parents[d]} if sizes[v] > 1) for d in self._policy}
        self._lower = extremes(situation.utilities)[0]
        self._extremal: list[int] = []  # in the order in which they can be settled
        self.solved = False

    def bounds(self) -> tuple[float, float]:
        upper = self._lower if self.solved else self._relaxation.bounds()[1]
        return self._lower, max(upper, self._lower)

    def best(self) -> tuple[float, float, Policy]:
        """Bounds, and a policy that earns at least the lower."""
        return *self.bounds(), self._policy

    def search(self, *, branching: bool = False) -> Engine[None]:
        """Search until the optimum is proved, or neither bound can be moved.

        With `branching`, perfect recall is solved by branch and bound in place of elimination.
        """
        turns = Turns(lambda: self.solved)
        turns.enter(self._relax(branching))
        turns.enter(self._update(), after=settings.relaxation_head_start)
        yield from turns.run()

    def again(self, situation: Situation, expectations: Expectations) -> Engine[Solution | None]:
        """The optimum once more, in other numbers; None if they do not prove it."""
        if len(self._extremal) < len(self._sees):
            upper, ideal = yield from backward_induction(situation, expectations)
            if self._is_legal(ideal):
                return upper, ideal
            yield from self._find_extremal()
        policy = self._policy | (yield from self._settled(situation, expectations))
        value = yield from worth(situation, expectations, policy)
        proved = len(self._extremal) == len(self._sees)
        if proved or expectations.ties(np.array(value), np.array(upper), 0):
            return value, policy
        return None

    def _is_legal(self, policy: Policy) -> bool:
        return all(r is not None and {*r.scope} <= {*self._sees[d]} for d, r in policy.items())

    def _offer(self, value: float, policy: Policy, *, optimal: bool = False) -> None:
        if optimal or value > self._lower:
            self._lower, self._policy = value, dict(policy)
        rounding = self._expectations.rounding
        if not optimal and self._relaxation.bounds()[1] - self._lower <= rounding.error(value):
            optimal = rounding.close_call = True
        self.solved = optimal

    def _relax(self, branching: bool) -> Engine[None]:
        relaxation = self._relaxation
        with suppress(DoesNotFit):
            try:
                yield from (
                    relaxation.search(eliminating=False) if branching else relaxation.eliminate()
                )
            except DoesNotFit:
                yield from relaxation.bound_root()
        value, _, policy = relaxation.best()
        if self._is_legal(policy):
            self._offer(value, policy, optimal=relaxation.solved)
        else:
            self._offer(self._lower, self._policy)

    def _update(self) -> Engine[None]:
        situation, expectations = self._situation, self._expectations
        with suppress(DoesNotFit):
            self._offer((yield from worth(situation, expectations, self._policy)), self._policy)
        yield from self._find_extremal()
        try:
            settled = yield from self._settled(situation, expectations)
        except DoesNotFit:
            settled = {}
        if len(settled) == len(self._sees):
            with suppress(DoesNotFit):
                self._offer(
                    (yield from worth(situation, expectations, settled)), settled, optimal=True
                )
            return
        random = np.random.default_rng(expectations.budget.seed)
        start: Policy = {d: None for d in reversed(self._sees) if d not in settled}
        spent = useful = 0
        while spent < settings.patience + 3 * useful:
            before, climb = self._lower, Task(self._climb(settled, start))
            with suppress(DoesNotFit):
                yield from climb.advance(np.inf)
            spent += climb.spent + STEP
            if self._lower - before > expectations.rounding.error(before):
                useful = spent
            start = {d: self._random_rule(d, random) for d in random.permutation([*start]).tolist()}

    def _climb(self, settled: Policy, start: Policy) -> Engine[None]:
        """Update the rules of `start` in turn, until a whole round gains nothing."""
        policy, value, before = settled | start, -np.inf, None
        while before is None or value - before > self._expectations.rounding.error(value):
            before = value
            for decision in start:
                value, policy[decision] = yield from best_rule(
                    self._situation, self._expectations, policy, decision, self._sees[decision]
                )
                if None not in policy.values():
                    self._offer(value, policy)

    def _random_rule(self, decision: int, random: np.random.Generator) -> Potential:
        sizes = self._situation.tables.sizes
        seen = random.permutation(self._sees[decision]).astype(int)
        seen = seen[np.cumsum(np.log2(sizes[seen])) <= np.log2(_RANDOM_ROWS)]
        choices = random.integers(sizes[decision], size=tuple(sizes[seen]))
        return Potential(tuple(seen.tolist()), np.asarray(choices))

    def _settled(self, situation: Situation, expectations: Expectations) -> Engine[Policy]:
        """The optimal rules of the extremal decisions.

        The others choose at random meanwhile, so that every row that can happen does.
        """
        policy: Policy = dict.fromkeys(self._sees)
        for decision in self._extremal:
            _, policy[decision] = yield from best_rule(
                situation, expectations, policy, decision, self._sees[decision]
            )
        return {decision: policy[decision] for decision in self._extremal}

    def _find_extremal(self) -> Engine[None]:
        order: list[int] = []
        open_ = list(reversed(self._sees))
        while before := len(open_):
            for decision in list(open_):
                yield 20 * STEP + 50 * len(self._skeleton.tables.scope)
                if self._relies_on(decision).isdisjoint(open_):
                    order.append(decision)
                    open_.remove(decision)
            if len(open_) == before:
                break
        self._extremal = order

    @cached_property
    def _skeleton(self) -> Situation:
        """The situation with every decision as a child of its parents. Only its scopes are real."""
        rules = [Potential((*seen, d), np.empty(0)) for d, seen in self._sees.items()]
        emptied = self._situation.tables._replace(values=np.empty(0))
        return dataclasses.replace(self._situation, tables=emptied).following(rules)

    def _relies_on(self, decision: int) -> set[int]:
        """The variables whose tables matter to the utilities that a decision can change."""
        table_of = self._skeleton.table_of.copy()
        table_of[decision] = -1
        stages = (Stage(self._sees[decision], (decision,)),)
        timeline = dataclasses.replace(self._skeleton, table_of=table_of, stages=stages).timeline
        utilities = self._situation.utilities
        owner = owners(utilities.scope_start)
        changed = np.isin(owner, owner[timeline.moved_by[utilities.scope] > 0])
        relevant = timeline.relevant(utilities.scope[changed], 1)
        return set(np.flatnonzero(np.isin(table_of, relevant)).tolist())
