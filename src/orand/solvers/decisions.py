"""Decisions: the best policy, the worth of a given one, and the value of an observation."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from orand.inference.decisions.choices import Policy, constant_rule, on_its_own_path
from orand.inference.decisions.outcomes import outcomes
from orand.inference.decisions.policy_values import bytes_under_policy
from orand.inference.decisions.rounding import MOST_CANCELLED, exact_extremes, outwards
from orand.model.evidence import Evidence
from orand.model.influence import InfluenceDiagram, Stage
from orand.model.outcomes import UtilityAnswer
from orand.model.policy import MAX_LISTED, DecisionAnswer, Rule
from orand.model.variables import Name, Variable
from orand.problem.policies import conditionals
from orand.problem.potential import Potential
from orand.problem.situation import fixed_states, open_choices, situation_of
from orand.runtime.engine import Engine
from orand.solvers.inquiry import Inquiry, impossible
from orand.solvers.policy_schedule import PolicySchedule

METHODS = ("elimination", "aobb")

_BYTES_A_VARIABLE, _BYTES_A_UTILITY, _BYTES_A_DECISION = 250, 700, 2000  # besides their tables


def _reserve(diagram: InfluenceDiagram, evidence: Evidence, inquiry: Inquiry) -> None:
    copies = 3 + bool(evidence)  # the model, two for each sum, and one under evidence
    inquiry.reserve(
        copies * (diagram.chance.nbytes + diagram.utilities.nbytes)
        + diagram.utilities.values.nbytes  # centred
        + (diagram.recall == "limited") * bytes_under_policy(diagram.chance, diagram.utilities)
        + _BYTES_A_VARIABLE * len(diagram.variables)
        + _BYTES_A_UTILITY * diagram.utilities.number
        + _BYTES_A_DECISION * len(diagram.decisions)
    )


def _named(
    model: InfluenceDiagram, stages: tuple[Stage, ...], evidence: Evidence, policy: Policy
) -> dict[str, Rule | None]:
    """Return a policy as the user's rules.

    They are in the order of time, as are the observations of each.
    """
    variables, choices = model.variables, open_choices(model, evidence)
    turn = {v: k for k, v in enumerate(v for stage in stages for block in stage for v in block)}
    decisions = [v for v in turn if v in model.decisions]
    fixed = {v: constant_rule(s) for v, s in fixed_states(evidence).items() if v in model.decisions}
    policy = dict.fromkeys(decisions, constant_rule(0)) | fixed | policy
    policy = on_its_own_path(policy, decisions, MAX_LISTED)

    def named(decision: int, rule: Potential) -> Rule:
        scope = sorted(rule.scope, key=turn.__getitem__)
        table = rule.along(scope)
        for earlier in filter(choices.__contains__, scope):
            # A state that is ruled out takes a neighbour's row.
            rows = choices[earlier].searchsorted(np.arange(variables.sizes[earlier]))
            table = table.take(rows, scope.index(earlier), mode="clip")
        if decision in choices:
            narrow = np.min_scalar_type(choices[decision][-1])
            table = np.asarray(choices[decision].astype(narrow)[table])
        own, *seen = (Variable(variables.name(v), variables.values(v)) for v in (decision, *scope))
        return Rule(own, tuple(seen), table)

    return {
        variables.name(v): None if (rule := policy[v]) is None else named(v, rule)
        for v in decisions
    }


def best_policy(
    diagram: InfluenceDiagram,
    evidence: Evidence,
    inquiry: Inquiry,
    rules: Iterable[Potential] | None = None,
) -> DecisionAnswer:
    """Return the maximum expected utility, with a policy that earns it. With `rules`, conditionals
    of the decisions, there is no choice, and it is what those earn."""
    _reserve(diagram, evidence, inquiry)
    schedule = PolicySchedule(diagram, evidence, inquiry)

    def engine() -> Engine[None]:
        yield from schedule.solve(None if rules is None else list(rules))
        yield from schedule.confirm()

    def bounds() -> tuple[float, float]:
        return _in_doubles(schedule.is_exact, *schedule.bounds())

    def answer() -> DecisionAnswer:
        policy = _rules(schedule, evidence) if rules is None else None
        return _answer(schedule.is_exact, *bounds(), policy=policy, recall=diagram.recall)

    return inquiry.run(engine(), bounds, answer)


def utility_of(
    diagram: InfluenceDiagram, evidence: Evidence, policy: Mapping[str, Any], inquiry: Inquiry
) -> DecisionAnswer:
    """Return what a policy earns."""
    return best_policy(diagram, evidence, inquiry, conditionals(diagram, policy, evidence))


def _rules(schedule: PolicySchedule, evidence: Evidence) -> dict[str, Rule | None]:
    return _named(schedule.model, schedule.stages, evidence, schedule.policy())


def _in_doubles(exact: bool, lower: Fraction, upper: Fraction) -> tuple[float, float]:
    return (float(lower), float(upper)) if exact else outwards(lower, upper)


def _answer(exact: bool, lower: float, upper: float, **more: Any) -> DecisionAnswer:
    return DecisionAnswer(
        status="exact" if exact else "bounded", value=lower, lower=lower, upper=upper, **more
    )


def distribution_of(
    diagram: InfluenceDiagram, evidence: Evidence, policy: Mapping[str, Any], inquiry: Inquiry
) -> UtilityAnswer:
    """Return the probability of each total utility under a policy."""
    _reserve(diagram, evidence, inquiry)
    least, most = outwards(*exact_extremes(diagram.utilities))
    found = UtilityAnswer.of("bounded", [], np.zeros(0), diagram.recall)

    def engine() -> Engine[None]:
        nonlocal found
        rules = list(conditionals(diagram, policy, evidence))
        situation = situation_of(diagram, evidence, (), rules)
        totals, chances, is_exact = yield from outcomes(situation, inquiry.budget)
        if not totals:
            if is_exact:
                raise impossible(evidence)
            return
        found = UtilityAnswer.of("estimated", totals, chances, diagram.recall)
        if is_exact and abs(found.value or 0) < (found.deviation or 0) / MOST_CANCELLED:
            # Gains and losses cancel in the mean, so it needs the care of `expected_utility`.
            schedule = PolicySchedule(diagram, evidence, inquiry)
            yield from schedule.solve(rules)
            yield from schedule.confirm()
            if is_exact := schedule.is_exact:
                found = replace(found, value=float(schedule.estimate()))
        if is_exact:
            found = replace(found, status="exact")

    return inquiry.run(engine(), lambda: (least, most), lambda: found)


def worth_of_observing(
    diagram: InfluenceDiagram,
    evidence: Evidence,
    variable: Name,
    before: Name | None,
    inquiry: Inquiry,
) -> DecisionAnswer:
    """Return the gain from seeing a variable, and a policy that makes use of it."""
    _reserve(diagram, evidence, inquiry)
    blind, seeing = (PolicySchedule(diagram, evidence, inquiry) for _ in range(2))

    def engine() -> Engine[None]:
        seeing.model = diagram.observing(variable, before)
        for schedule in (blind, seeing):
            yield from schedule.solve()
        for schedule in (blind, seeing):
            yield from schedule.confirm(float(seeing.estimate() - blind.estimate()))

    def bounds() -> tuple[float, float]:
        without, with_it, none = blind.bounds(), seeing.bounds(), Fraction(0)
        gain = max(with_it[0] - without[1], none), max(with_it[1] - without[0], none)
        return _in_doubles(blind.is_exact and seeing.is_exact, *gain)

    def answer() -> DecisionAnswer:
        return _answer(
            blind.is_exact and seeing.is_exact,
            *bounds(),
            policy=_rules(seeing, evidence),
            recall=diagram.recall,
            baseline=_in_doubles(blind.is_exact, *blind.bounds())[0],
        )

    return inquiry.run(engine(), bounds, answer)
