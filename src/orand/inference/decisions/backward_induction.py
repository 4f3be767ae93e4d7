"""Maximum expected utility by elimination, from the last stage of decisions to the first.

A stage takes only the utilities that its decisions can change, and their expectation only over
what is relevant to them (Lauritzen and Nilsson, 2001; Lee, Marinescu and Dechter, 2021). Its
decisions are then maximised out, and what is left is a utility for the stages before it. The
order is constrained, hidden variables before decisions, within each stage and no further.
"""

import functools
from collections.abc import Sequence

import numpy as np

from orand.inference.decisions.averaging import STEP
from orand.inference.decisions.choices import Policy, constant_rule, maximised, rule_from
from orand.inference.decisions.expectation import Expectations
from orand.inference.decisions.rounding import slack_by_stage
from orand.model.tables import pack
from orand.problem.potential import (
    BucketQueue,
    Potential,
    absorbed,
    axes_of,
    entries_of,
    potentials,
)
from orand.problem.situation import Situation
from orand.runtime.arrays import ints
from orand.runtime.engine import Engine
from orand.structure.graph import primal_graph
from orand.structure.min_fill import OrderSearch


def backward_induction(
    situation: Situation, expectations: Expectations
) -> Engine[tuple[float, Policy]]:
    """Return the maximum expected utility and a policy that earns it, or raise DoesNotFit."""
    policy, rows = first_choices(situation), 0
    buckets, slack = by_stage(situation), slack_by_stage(situation)
    for stage, utilities in buckets:
        decisions = situation.stages[stage - 1].decisions
        utilities = yield from expectations.given(situation, utilities, stage)
        utilities, rules = yield from _decide_together(
            utilities, decisions, expectations, slack[stage]
        )
        buckets.add(utilities)
        policy |= rules
        rows += sum(rule.table.size for rule in rules.values())
        expectations.reserve(rows // 8)
    return (yield from expectations.total(situation, buckets.rest())), policy


def by_stage(situation: Situation) -> BucketQueue:
    """Return a queue of the utilities, each under the last stage that can change it."""
    return BucketQueue(situation.timeline.moved_by.item, potentials(situation.utilities))


def by_variable(parts: list[Potential], order: Sequence[int]) -> BucketQueue:
    """Return a queue of tables, each under the last variable of the order that it mentions."""
    rank = {variable: k for k, variable in enumerate(order, 1)}
    return BucketQueue(lambda variable: rank.get(variable, 0), parts)


def first_choices(situation: Situation) -> Policy:
    """Return the policy in which every decision takes its first state."""
    return dict.fromkeys((v for s in situation.stages for v in s.decisions), constant_rule(0))


def _decide_together(
    utilities: list[Potential], decisions: tuple[int, ...], expectations: Expectations, slack: float
) -> Engine[tuple[list[Potential], dict[int, Potential]]]:
    """Maximise out a stage's decisions; return what is left, and a rule for each decision.

    The rules see only what was known before the stage. The list is emptied, to free its tables.
    """
    optimal: dict[int, Potential] = {}
    ties = functools.partial(expectations.ties, slack=slack)
    order = yield from elimination_order(utilities, decisions)
    buckets, flags_held = by_variable(utilities, order), 0
    utilities.clear()
    for rank, bucket in buckets:
        expectations.reserve(flags_held // 8 + (entries := entries_of(bucket)))
        parts = absorbed(bucket, expectations.budget.threads)
        best, optimal[order[rank - 1]] = maximised(parts, order[rank - 1], ties)
        del parts
        expectations.note_width(len(best.scope))
        buckets.add([best])
        flags_held += entries
        yield STEP + (5 + len(bucket)) * entries
    rules: dict[int, Potential] = {}
    for decision, flags in reversed(optimal.items()):
        rules[decision] = yield from rule_from(flags.following(rules))
        yield STEP
    return buckets.rest(), rules


def elimination_order(parts: list[Potential], eliminated: Sequence[int]) -> Engine[list[int]]:
    """A min-fill order of those variables that the parts mention; the last is eliminated first."""
    axes = axes_of(parts)
    present = [variable for variable in eliminated if variable in axes]
    if len(present) < 3:
        return present
    local = {variable: k for k, variable in enumerate(axes)}
    scopes = (([local[v] for v in part.scope], np.empty(0)) for part in parts)
    graph = primal_graph(pack(ints(list(axes.values())), scopes, np.float64))
    variables = ints(list(axes))
    stage = ints(~np.isin(variables, present))
    order = yield from OrderSearch(graph, stage=stage).improve()
    return [int(v) for v in variables[order.variables[len(present) - 1 :: -1]]]
