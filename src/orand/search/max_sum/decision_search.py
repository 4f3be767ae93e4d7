"""Depth-first branch and bound over the AND/OR tree of an influence diagram's histories.

Variables are taken in the order of time: an observation weighs its branches by their probability,
and a decision takes the best (Marinescu, 2010; Yuan, Wu and Hansen, 2010). A node whose remaining
problem fits the memory is solved by elimination. Every node keeps bounds and a policy that earns
the lower one, so the root has both at any moment.
"""

import dataclasses
import itertools
import math
from dataclasses import dataclass, field
from typing import Any

from orand.inference.decisions.averaging import STEP
from orand.inference.decisions.backward_induction import backward_induction, first_choices
from orand.inference.decisions.choices import Policy, Solution, constant_rule, stacked
from orand.inference.decisions.expectation import Expectations
from orand.inference.decisions.rounding import extremes
from orand.inference.decisions.utility_bounds import Limit, lower_bound, upper_bound
from orand.problem.situation import Situation
from orand.runtime.engine import Engine
from orand.runtime.memory import DoesNotFit
from orand.runtime.turns import Turns
from orand.search.max_sum.settings import settings

_MOST_AT_ROOT = 1 << 23  # entries of a table in a bound


@dataclass
class _Node:
    lower: float
    upper: float
    policy: Policy
    solved: bool = False
    state: int = -1  # of its parent's variable
    variable: int = -1  # that its branches assign
    branches: dict[int, "_Node"] = field(default_factory=dict)
    chances: list[float] | None = None  # of the variable's states; None under a decision

    @classmethod
    def of(cls, situation: Situation, state: int = -1) -> "_Node":
        return cls(*extremes(situation.utilities), first_choices(situation), state=state)

    def bounds(self) -> tuple[float, float]:
        """Return the tighter of the node's own bounds and those that its branches now give."""
        if not self.branches:
            return self.lower, self.upper
        return max(self.lower, self._joined("lower")), min(self.upper, self._joined("upper"))

    def _joined(self, side: str) -> float:
        values: dict[int, float] = {s: getattr(node, side) for s, node in self.branches.items()}
        if self.chances is None:
            return max(values.values())
        return math.fsum(self.chances[state] * value for state, value in values.items())

    def next_branch(self) -> "_Node | None":
        """Return the most promising choice that could be best, or the most telling observation."""
        open_ = {state: node for state, node in self.branches.items() if not node.solved}
        if (chances := self.chances) is not None:
            doubt = {s: chances[s] * (node.upper - node.lower) for s, node in open_.items()}
            return open_[max(doubt, key=doubt.__getitem__)] if open_ else None
        best = max(open_.values(), key=lambda node: node.upper, default=None)
        return best if best and best.upper > self._joined("lower") else None

    def gathered(self, most: int) -> "_Node":
        """Return a node without branches that has their bounds and their policy.

        A rule of over `most` rows becomes None; with 0, no policy is worked out.
        """
        lower, upper = self.bounds()
        policy = self.policy
        if most and self.branches and self._joined("lower") > self.lower:
            policy = self._joined_policy(most)
        return _Node(lower, upper, policy, self.solved)

    def _joined_policy(self, most: int) -> Policy:
        branches = self.branches
        if self.chances is None:
            state = max(branches, key=lambda state: branches[state].lower)
            return branches[state].policy | {self.variable: constant_rule(state)}
        usual = next(iter(branches.values()))  # stands in for the states that cannot happen
        policies = [branches.get(state, usual).policy for state in range(len(self.chances))]
        return {d: stacked(self.variable, [p[d] for p in policies], most) for d in self.policy}


class DecisionSearch:
    """The search for the best policy of one situation, under perfect recall."""

    def __init__(
        self,
        situation: Situation,
        expectations: Expectations,
        stats: dict[str, Any],
        i_bound: int | None = None,
    ) -> None:
        self._expectations, self._stats = expectations, stats
        self._situation, self._root = situation, _Node.of(situation)
        self._path = [self._root]
        # A pass holds about one table for each utility, and a path one rule for each decision.
        self._room = 4 * expectations.most_entries // max(situation.utilities.number, 8)
        self._limit = Limit(min(self._room, settings.bound_entries), i_bound or math.inf)
        self._root_limit = self._limit  # of the next round of the root's bounds
        self._most_rows = 8 * expectations.most_entries // max(len(self._root.policy), 1) + 1

    @property
    def solved(self) -> bool:
        return self._root.solved

    @property
    def is_late(self) -> bool:
        """Whether a third of the time is gone. Bounds may then be all that the user gets."""
        budget = self._expectations.budget
        return budget.elapsed() > budget.time / 3

    def bounds(self) -> tuple[float, float]:
        lower, upper, _ = self.best(with_policy=False)
        return lower, upper

    def best(self, *, with_policy: bool = True) -> tuple[float, float, Policy]:
        """Bounds, and a policy that earns at least the lower."""
        most = self._most_rows if with_policy else 0
        present = self._path[-1].gathered(most)
        for node, below in reversed(list(itertools.pairwise(self._path))):
            branches = {s: present if b is below else b for s, b in node.branches.items()}
            present = dataclasses.replace(node, branches=branches).gathered(most)
        return present.lower, max(present.upper, present.lower), present.policy

    def offer(self, value: float, policy: Policy) -> None:
        """Keep a policy that earns at least this value, if none is known to earn as much."""
        if value > self._root.lower and not self._root.solved:
            self._root.lower, self._root.policy = value, policy

    def eliminate(self) -> Engine[None]:
        """Solve the root by elimination alone, or raise `DoesNotFit`."""
        root, turns = self._root, Turns(lambda: self._root.solved)

        def solve() -> Engine[None]:
            _settle(root, *(yield from backward_induction(self._situation, self._expectations)))

        turns.enter(solve, lambda: 0.0005 if self.is_late else 1)
        # The default memory leaves as much again free; under a cap, elimination may need most.
        room = self._room // 8 if self._expectations.is_capped else self._room
        turns.enter(self.bound_root(room), 0.015, after=settings.quick)
        yield from turns.run()

    def again(self, situation: Situation, expectations: Expectations) -> Engine[Solution | None]:
        """The optimum once more, in other numbers."""
        return (yield from backward_induction(situation, expectations))

    def search(self, *, eliminating: bool) -> Engine[None]:
        """Solve the root by branch and bound.

        If `eliminating`, a node whose tables fit is solved by elimination.
        """
        path = self._path
        fits_from = 1 if eliminating else math.inf  # nodes of one depth have the same tables
        self._expectations.rounding.close_call = True  # bounds, too, are compared in doubles
        yield from self.bound_root()
        while not self._root.solved:
            node = path[-1]
            if node.solved:
                path.pop()
            elif node.branches and (branch := node.next_branch()):
                path.append(branch)
            elif node.branches:
                whole = node.gathered(self._most_rows)
                _settle(node, whole.lower, whole.policy)
            else:
                states = {above.variable: below.state for above, below in itertools.pairwise(path)}
                situation = self._situation.at(states) if states else self._situation
                if len(path) <= fits_from and situation.stages:
                    yield from self._expand(node, situation)
                    continue
                try:
                    _settle(node, *(yield from backward_induction(situation, self._expectations)))
                except DoesNotFit:
                    if not situation.stages:
                        raise
                    fits_from = len(path)

    def _expand(self, node: _Node, situation: Situation) -> Engine[None]:
        observed, decisions = situation.stages[0]
        variable, chances = (*observed, *decisions)[0], None
        states = list(range(situation.tables.sizes[variable]))
        if observed:
            chances = (yield from self._expectations.posterior(situation, variable)).tolist()
            states = [state for state in states if chances[state] > 0]
        elif variable not in situation.tables.scope and variable not in situation.utilities.scope:
            states = states[:1]
        branches = {}
        for state in states:
            own = situation.at({variable: state})
            branches[state] = _Node.of(own, state)
            yield 10 * STEP + 10 * len(own.tables.values)
            yield from self._bound(branches[state], own, self._limit)
        self._stats["nodes"] += len(branches)
        self._stats["height"] = max(self._stats.get("height", 0), len(self._path))
        node.variable, node.chances, node.branches = variable, chances, branches

    def bound_root(self, most: float = math.inf) -> Engine[None]:
        """Bound the root with ever larger tables, up to `most` entries or until they stall."""
        root, most = self._root, min(most, self._room, _MOST_AT_ROOT)
        most = max(most, self._limit.entries)
        while not root.solved and (limit := self._root_limit).entries <= most:
            before = root.lower, root.upper
            yield from self._bound(root, self._situation, limit)
            if before == (root.lower, root.upper) or limit.entries >= self._room:
                return
            self._root_limit = limit._replace(entries=min(8 * limit.entries, self._room))

    def _bound(self, node: _Node, situation: Situation, limit: Limit) -> Engine[None]:
        arguments = situation, self._expectations, limit
        upper = yield from upper_bound(*arguments)
        node.upper = min(node.upper, upper)
        lower, policy = yield from lower_bound(*arguments)
        if lower > node.lower:
            node.lower, node.policy = lower, policy
        if node.upper <= node.lower:
            self._expectations.rounding.close_call = True
            _settle(node, node.lower, node.policy)


def _settle(node: _Node, value: float, policy: Policy) -> None:
    node.branches, node.policy, node.lower, node.upper, node.solved = {}, policy, value, value, True
