"""Bounds on the maximum expected utility, from tables of limited size.

Both passes carry the utilities backwards through time, and round a table that grows too large up
or down over some of its variables. The upper pass lets each decision see the hidden state as well,
and lets mini-buckets of utilities choose for themselves: neither can lower the value (Yuan, Wu and
Hansen, 2010; Dechter, 2000). The lower pass follows one policy, which so earns at least its bound.
"""

import functools
import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from orand.inference.decisions.averaging import STEP, averaged_back
from orand.inference.decisions.backward_induction import by_stage, by_variable, first_choices
from orand.inference.decisions.choices import Policy, maximised, rule_from
from orand.inference.decisions.expectation import Expectations
from orand.problem.potential import Potential, absorbed, axes_of, entries_of
from orand.problem.situation import Situation
from orand.runtime.arrays import Ints, ints
from orand.runtime.engine import Engine
from orand.runtime.stopping import heed

_OPEN_GROUPS = 16  # the mini-buckets that a utility may still join
_SPREAD = np.arange(1024) * (math.sqrt(5) - 1) / 2 % 1  # fractions that fall evenly at any scale


class Limit(NamedTuple):
    """The most entries and variables of a table in a bound."""

    entries: int
    variables: float = math.inf

    def admits(self, parts: list[Potential]) -> bool:
        return entries_of(parts) <= self.entries and len(axes_of(parts)) <= self.variables


def upper_bound(situation: Situation, expectations: Expectations, limit: Limit) -> Engine[float]:
    """Return a bound that no policy passes."""

    def choose(bucket: list[Potential], decision: int) -> Engine[list[Potential]]:
        groups = _mini_buckets(bucket, limit)
        yield STEP * len(groups) + 5 * sum(map(entries_of, groups))
        return [maximised(group, decision)[0] for group in groups]

    rounded = functools.partial(rounded_to, limit, np.maximum)
    return _backwards(situation, expectations, rounded, choose)


def lower_bound(
    situation: Situation, expectations: Expectations, limit: Limit
) -> Engine[tuple[float, Policy]]:
    """Return a bound, and a policy that earns at least as much."""
    return _following(situation, expectations, limit, limit, np.minimum)


def greedy_policy(
    situation: Situation, expectations: Expectations, limit: Limit, rules: Limit
) -> Engine[Policy]:
    """Return a policy of small rules that looks best when tables are rounded to their means."""
    return (yield from _following(situation, expectations, limit, rules, None))[1]


def _following(
    situation: Situation,
    expectations: Expectations,
    limit: Limit,
    rules: Limit,
    rounding: np.ufunc | None,
) -> Engine[tuple[float, Policy]]:
    """Choose each rule from the last to the first, and carry back what the policy earns."""
    policy, turn = first_choices(situation), situation.timeline.turn
    rounded = functools.partial(rounded_to, limit, rounding)

    def choose(bucket: list[Potential], decision: int) -> Engine[list[Potential]]:
        guess = _guess(bucket, decision, turn, rules)
        policy[decision] = rule = yield from rule_from(maximised(guess, decision)[1])
        for number, utility in enumerate(bucket):
            bucket[number] = rounded(utility, rule, decision).following({decision: rule})
            yield STEP + 10 * (utility.table.size + bucket[number].table.size)
        return bucket

    return (yield from _backwards(situation, expectations, rounded, choose)), policy


def _backwards(
    situation: Situation,
    expectations: Expectations,
    rounded: Callable[[Potential, Potential], Potential],
    choose: Callable[[list[Potential], int], Engine[list[Potential]]],
) -> Engine[float]:
    """Carry the utilities back through every stage, and return their expected total.

    `rounded` shrinks a table that would grow too large, and `choose` takes a decision out of its
    bucket.
    """
    staged = by_stage(situation)
    for stage, utilities in staged:
        decisions = situation.stages[stage - 1].decisions
        buckets = by_variable(
            (yield from averaged_back(situation, utilities, stage, rounded)), decisions
        )
        for rank, bucket in buckets:
            buckets.add((yield from choose(bucket, decisions[rank - 1])))
        staged.add(buckets.rest())
    utilities = yield from averaged_back(situation, staged.rest(), 0, rounded)
    return (yield from expectations.total(situation, utilities))


def rounded_to(
    limit: Limit, rounding: np.ufunc | None, utility: Potential, other: Potential, spared: int = -1
) -> Potential:
    """Return a utility without its flattest variables, so that it can be joined with another table.

    A variable goes by `rounding`, a maximum or a minimum, or else by its mean.
    """
    if limit.admits([utility, other]):
        return utility
    spare = [v for v in utility.scope if v not in other.scope and v != spared]
    for variable in sorted(spare, key=_variations(utility).__getitem__):
        utility = _without(utility, variable, rounding)
        if limit.admits([utility, other]):
            break
    return utility


def _without(utility: Potential, variable: int, rounding: np.ufunc | None) -> Potential:
    """Return the maximum, the minimum or else the mean of a utility over a variable."""
    heed()
    axis, shape = utility.scope.index(variable), utility.table.shape
    slices = np.moveaxis(utility.table.reshape(math.prod(shape[:axis]), shape[axis], -1), 1, 0)
    table = functools.reduce(rounding or np.add, slices) / (1 if rounding else shape[axis])
    scope = utility.scope[:axis] + utility.scope[axis + 1 :]
    return Potential(scope, table.reshape(shape[:axis] + shape[axis + 1 :]))


def _variations(utility: Potential) -> dict[int, float]:
    """Return the mean change of a utility with each variable, at some of its entries."""
    heed()
    values, sizes = utility.table.ravel(), ints(utility.table.shape)[:, None]
    strides = values.size // np.cumprod(sizes)[:, None]
    is_large = values.size > len(_SPREAD)
    here = (_SPREAD * values.size).astype(int) if is_large else np.arange(values.size)
    there = here + strides * np.where(here // strides % sizes, -1, sizes - 1)
    return dict(zip(utility.scope, np.abs(values[there] - values[here]).mean(axis=1).tolist()))


def _mini_buckets(bucket: Iterable[Potential], limit: Limit) -> list[list[Potential]]:
    groups: list[list[Potential]] = []
    for utility in sorted(bucket, key=lambda utility: -utility.table.size):
        heed()
        for group in groups[-_OPEN_GROUPS:]:
            joined = [*group, utility]
            if entries_of(joined) == entries_of(group) or limit.admits(joined):
                group.append(utility)
                break
        else:
            groups.append([utility])
    return groups


def _guess(bucket: list[Potential], decision: int, turn: Ints, limit: Limit) -> list[Potential]:
    """Return small tables that say how good each choice looks.

    A variable that the decision cannot know, or that would pass the limit, is averaged plainly.
    """
    kept: list[Potential] = []
    widening: list[Potential] = []  # those of them that brought a new variable
    for utility in sorted(bucket, key=lambda utility: -_variations(utility)[decision]):
        present = axes_of(widening)
        for variable in utility.scope:
            fits = variable in present or limit.admits([*widening, utility])
            if variable != decision and not (turn[variable] < turn[decision] and fits):
                utility = _without(utility, variable, None)
        kept.append(utility)
        if not present.keys() >= set(utility.scope):
            widening.append(utility)
    return absorbed(kept)
