"""Decisions: the best policy, the worth of a given one, and the value of an observation."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self, Unpack, overload

from orand.batch.rows import ByRows, F, RowsAnswer
from orand.formats.rows import Rows
from orand.model.evidence import Evidence
from orand.model.influence import InfluenceDiagram, Recall
from orand.model.networks import BayesianNetwork, Model
from orand.model.outcomes import UtilityAnswer
from orand.model.policy import DecisionAnswer
from orand.model.variables import Name
from orand.problem.policies import network_under
from orand.queries.question import Question
from orand.solvers.decisions import (
    METHODS,
    best_policy,
    distribution_of,
    utility_of,
    worth_of_observing,
)
from orand.solvers.inquiry import Inquiry, expect_model
from orand.solvers.options import Options, RowOptions


@dataclass(frozen=True)
class Decide(Question[InfluenceDiagram, DecisionAnswer]):
    name, methods = "decide", METHODS
    models, needs = (InfluenceDiagram,), "an influence diagram"

    recall: Recall | None

    def _diagram(self, model: InfluenceDiagram) -> InfluenceDiagram:
        return model if self.recall is None else model.with_recall(self.recall)

    def solve(
        self, model: InfluenceDiagram, evidence: Evidence, inquiry: Inquiry
    ) -> DecisionAnswer:
        return best_policy(self._diagram(model), evidence, inquiry)


@dataclass(frozen=True)
class ExpectedUtility(Decide):
    name = "expected_utility"

    policy: Mapping[str, Any]

    def solve(
        self, model: InfluenceDiagram, evidence: Evidence, inquiry: Inquiry
    ) -> DecisionAnswer:
        return utility_of(self._diagram(model), evidence, self.policy, inquiry)


@dataclass(frozen=True)
class UtilityDistribution(Question[InfluenceDiagram, UtilityAnswer]):
    name, models, needs = "utility_distribution", (InfluenceDiagram,), "an influence diagram"
    takes_rows = False

    recall: Recall | None
    policy: Mapping[str, Any]

    def solve(self, model: InfluenceDiagram, evidence: Evidence, inquiry: Inquiry) -> UtilityAnswer:
        diagram = model.with_recall(self.recall or model.recall)
        return distribution_of(diagram, evidence, self.policy, inquiry)


@dataclass(frozen=True)
class ValueOfInformation(Decide):
    name = "value_of_information"

    variable: Name
    before: Name | None

    def checked(self, model: Model, evidence: Evidence) -> Self:
        model.variables.index(self.variable)
        if self.before is not None:
            model.variables.index(self.before)
        return self

    def solve(
        self, model: InfluenceDiagram, evidence: Evidence, inquiry: Inquiry
    ) -> DecisionAnswer:
        diagram = self._diagram(model)
        return worth_of_observing(diagram, evidence, self.variable, self.before, inquiry)


@overload
def decide(
    model: Model, *, recall: Recall | None = None, **options: Unpack[Options]
) -> DecisionAnswer: ...
@overload
def decide(
    model: Model, *, recall: Recall | None = None, **options: Unpack[RowOptions[Rows]]
) -> RowsAnswer: ...
@overload
def decide(
    model: Model, *, recall: Recall | None = None, **options: Unpack[RowOptions[F]]
) -> F: ...
def decide(
    model: Model, *, recall: Recall | None = None, **options: Any
) -> DecisionAnswer | ByRows:
    """Find the policy of greatest expected utility.

    Parameters
    ----------
    model
        An influence diagram.
    recall
        "perfect" if a decision remembers all that came before, or "limited" if it knows only its
        parents. The default is the model's own `recall`.
    **options
        `given`, `time` and the other keywords of `orand.Options`.

    Returns
    -------
    DecisionAnswer
        `policy` has a `Rule` for each decision, and earns at least `value`. No policy earns more
        than `upper`. A table of evidence gives a table.

    Examples
    --------
    >>> orchard = orand.load("examples/orchard.xml")
    >>> list(orand.decide(orchard).policy)
    ['buy_forecast', 'heaters']
    """
    return Decide(recall).ask(model, options)


@overload
def expected_utility(
    model: Model,
    policy: Mapping[str, Any],
    *,
    recall: Recall | None = None,
    **options: Unpack[Options],
) -> DecisionAnswer: ...
@overload
def expected_utility(
    model: Model,
    policy: Mapping[str, Any],
    *,
    recall: Recall | None = None,
    **options: Unpack[RowOptions[Rows]],
) -> RowsAnswer: ...
@overload
def expected_utility(
    model: Model,
    policy: Mapping[str, Any],
    *,
    recall: Recall | None = None,
    **options: Unpack[RowOptions[F]],
) -> F: ...
def expected_utility(
    model: Model, policy: Mapping[str, Any], *, recall: Recall | None = None, **options: Any
) -> DecisionAnswer | ByRows:
    """Compute what a policy earns.

    Parameters
    ----------
    model
        An influence diagram.
    policy
        For each decision, a `Rule`, a state, or a pair of observations and a table of states.
    recall
        "perfect" if a decision remembers all that came before, or "limited" if it knows only its
        parents. The default is the model's own `recall`.
    **options
        `given`, `time` and the other keywords of `orand.Options`.

    Returns
    -------
    DecisionAnswer
        `value` is the expected utility. A table of evidence gives a table.

    Examples
    --------
    >>> orchard = orand.load("examples/orchard.xml")
    >>> best = orand.decide(orchard)
    >>> round(orand.expected_utility(orchard, best.policy).value - best.value, 9) == 0
    True
    """
    return ExpectedUtility(recall, policy).ask(model, options)


@overload
def value_of_information(
    model: Model,
    variable: Name,
    before: Name | None = None,
    *,
    recall: Recall | None = None,
    **options: Unpack[Options],
) -> DecisionAnswer: ...
@overload
def value_of_information(
    model: Model,
    variable: Name,
    before: Name | None = None,
    *,
    recall: Recall | None = None,
    **options: Unpack[RowOptions[Rows]],
) -> RowsAnswer: ...
@overload
def value_of_information(
    model: Model,
    variable: Name,
    before: Name | None = None,
    *,
    recall: Recall | None = None,
    **options: Unpack[RowOptions[F]],
) -> F: ...
def value_of_information(
    model: Model,
    variable: Name,
    before: Name | None = None,
    *,
    recall: Recall | None = None,
    **options: Any,
) -> DecisionAnswer | ByRows:
    """Compute what it is worth to see a chance variable before a decision.

    Parameters
    ----------
    model
        An influence diagram.
    variable
        The chance variable that would be seen.
    before
        The first decision that would see it. The default is the earliest that can.
    recall
        "perfect" if a decision remembers all that came before, or "limited" if it knows only its
        parents. The default is the model's own `recall`.
    **options
        `given`, `time` and the other keywords of `orand.Options`.

    Returns
    -------
    DecisionAnswer
        `value` is the gain over `baseline`, the expected utility without the observation, and
        `policy` makes use of it. A table of evidence gives a table.

    Examples
    --------
    >>> orchard = orand.load("examples/orchard.xml")
    >>> orand.value_of_information(orchard, "frost", before="heaters").value > 0
    True
    """
    return ValueOfInformation(recall, variable, before).ask(model, options)


def utility_distribution(
    model: Model,
    policy: Mapping[str, Any],
    *,
    recall: Recall | None = None,
    **options: Unpack[Options],
) -> UtilityAnswer:
    """Compute how likely each total utility is under a policy.

    Parameters
    ----------
    model
        An influence diagram.
    policy, recall
        As for `expected_utility`.
    **options
        `given`, `time` and the other keywords of `orand.Options`.

    Returns
    -------
    UtilityAnswer
        `utilities` and `probabilities`, with `below(utility)` and `quantile(share)`. It is
        `estimated`, from a large sample, if there are too many totals or states to list.

    Examples
    --------
    >>> orchard = orand.load("examples/orchard.xml")
    >>> risk = orand.utility_distribution(orchard, orand.decide(orchard).policy)
    >>> round(risk.value, 2), risk.quantile(0.5)
    (85.75, 97.0)
    """
    answer = UtilityDistribution(recall, policy).ask(model, options)
    assert isinstance(answer, UtilityAnswer)
    return answer


def under_policy(
    model: Model, policy: Mapping[str, Any], *, utilities: bool = True
) -> BayesianNetwork:
    """Return the Bayesian network of a diagram whose decisions follow a policy.

    Parameters
    ----------
    model
        An influence diagram.
    policy
        As for `expected_utility`.
    utilities
        Whether each utility becomes a node too, whose states are its values.

    Returns
    -------
    BayesianNetwork
        It takes every question of a network, such as `marginals` and `sample`.

    Examples
    --------
    >>> orchard = orand.load("examples/orchard.xml")
    >>> managed = orand.under_policy(orchard, orand.decide(orchard).policy)
    >>> round(orand.probability(managed, "heaters=on").value, 4)
    0.3375
    """
    diagram = expect_model("under_policy", model, InfluenceDiagram, "an influence diagram")
    return network_under(diagram, policy, utilities)
