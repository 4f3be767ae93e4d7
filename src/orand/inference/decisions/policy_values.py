"""What a given policy earns, and the best change to one of its rules.

A decision that follows a rule is a chance variable with a table of zeros and ones. With all of them
so, nothing is left to maximise, and each utility needs only a sum over its own ancestors.
"""

import math
from contextlib import suppress
from functools import partial

import numpy as np

from orand.inference.decisions.averaging import STEP, averaged_back
from orand.inference.decisions.backward_induction import backward_induction
from orand.inference.decisions.choices import Policy
from orand.inference.decisions.expectation import Expectations
from orand.inference.decisions.utility_bounds import Limit, rounded_to
from orand.model.influence import Stage
from orand.model.tables import Tables
from orand.problem.potential import Potential, absorbed, potentials
from orand.problem.situation import Situation
from orand.runtime.engine import Engine
from orand.runtime.memory import DoesNotFit


def bytes_under_policy(conditionals: Tables, utilities: Tables) -> int:
    """Return the bytes of a diagram's copy under a policy, with the tables of one pass over it."""
    parts = len(conditionals.sizes) + utilities.number
    return 2 * (conditionals.nbytes + utilities.nbytes) + 700 * parts


def best_rule(
    situation: Situation,
    expectations: Expectations,
    policy: Policy,
    decision: int,
    seen: tuple[int, ...],
) -> Engine[tuple[float, Potential | None]]:
    """Return what a policy earns with the best rule over what is `seen`, and that rule.

    The other decisions keep their rules; one whose rule is None chooses at random.
    """
    others = {d: rule for d, rule in policy.items() if d != decision}
    alone = _following(situation, expectations, others, Stage(seen, (decision,)))
    yield 20 * STEP + 10 * len(alone.tables.values)
    value, rules = yield from backward_induction(alone, expectations)
    return value, rules[decision]


def worth(situation: Situation, expectations: Expectations, policy: Policy) -> Engine[float]:
    """Return what a policy earns."""
    followed = _following(situation, expectations, policy)
    return (yield from backward_induction(followed, expectations))[0]


def worth_at_least(
    situation: Situation, expectations: Expectations, policy: Policy, limit: Limit
) -> Engine[tuple[float, bool]]:
    """Return a lower bound on what a policy earns, and whether it is just what it earns.

    A utility whose sum is out of reach is carried back through its latest variables, and rounded
    down to the limit on the way, until the sum that is left can be done.
    """
    with suppress(DoesNotFit):
        return (yield from worth(situation, expectations, policy)), True
    followed = _following(situation, expectations, policy)
    depth, terms = followed.timeline.depth, []
    pending = absorbed(list(potentials(followed.utilities)))

    def rounded_if_late(least: float, own: Potential, conditional: Potential) -> Potential | None:
        is_late = depth[conditional.scope[-1]] >= least
        return rounded_to(limit, np.minimum, own, conditional) if is_late else None

    while pending:
        utility = pending.pop()
        with suppress(DoesNotFit):
            terms.append((yield from expectations.total(followed, [utility])))
            continue
        fitted = partial(rounded_if_late, float(np.median(depth[list(utility.scope)])))
        [earlier] = yield from averaged_back(followed, [utility], 0, fitted)
        if earlier.scope == utility.scope:  # the findings depend on all of its latest variables
            terms.append(float(utility.table.min()))
        else:
            pending.append(earlier)
    return math.fsum(terms), False


def _following(
    situation: Situation, expectations: Expectations, policy: Policy, *stages: Stage
) -> Situation:
    result, one = [], expectations.one
    for decision, rule in policy.items():
        size = int(situation.tables.sizes[decision])
        if rule is None:
            result.append(Potential((decision,), np.full(size, one / size)))
        else:
            chosen = rule.table[..., None] == np.arange(size)
            result.append(Potential((*rule.scope, decision), np.where(chosen, one, 0 * one)))
    return situation.following(result, stages)
