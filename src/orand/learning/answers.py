"""What `explain` returns."""

from dataclasses import dataclass
from typing import Any

from orand.model.answers import Answer
from orand.model.report import Report, Table, by_column


@dataclass(frozen=True, kw_only=True)
class SensitivityAnswer(Answer):
    """What the probability of an event leans on, from `explain`. Each dict has its strongest first.

    Attributes
    ----------
    event
        The event, as text.
    value
        Its probability given the evidence; None if time ran out before there was an estimate.
    lower, upper
        Certain bounds on that.
    findings
        By observed variable: the probability without this one finding.
    tests
        By unobserved variable: its mutual information with the event, in bits.
    parameters
        By entry of a table, such as "P(x=a | p=b)": the derivative of `value` by that entry, with
        the rest of its row changing in proportion.

    The status is "exact" once all three are known. Before that, those that are not are empty.

    Examples
    --------
    >>> clinic = orand.load("examples/clinic.bif")
    >>> why = orand.explain(clinic, "flu=yes", top=1, given="cough=yes and wheeze=no")
    >>> list(why.findings), why.value > why.findings["cough"]
    (['cough'], True)
    """

    event: str
    value: float | None
    lower: float
    upper: float
    findings: dict[str, float]
    tests: dict[str, float]
    parameters: dict[str, float]

    def report(self) -> Report:
        facts: dict[str, Any] = {"event": self.event}
        facts["probability"] = "none found yet" if self.value is None else self.value
        if self.status != "exact":
            facts |= {"lower": self.lower, "upper": self.upper, "explanation": "unfinished"}
        without = list(self.findings.values())
        effects = [(self.value or 0.0) - each for each in without]
        tables = [
            Table({"finding": [*self.findings], "without it": without, "effect": effects}),
            Table({"test": [*self.tests], "bits": [*self.tests.values()]}),
            Table({"parameter": [*self.parameters], "derivative": [*self.parameters.values()]}),
        ]
        parts: dict[str, dict[str, Any]] = {
            "event": {self.event: self.value},
            "finding": self.findings,
            "test": self.tests,
            "parameter": self.parameters,
        }
        lines = [(kind, *pair) for kind, part in parts.items() for pair in part.items()]
        frame = Table(by_column(("kind", "name", "value"), lines))
        return Report(facts, [t for t in tables if len(next(iter(t.columns.values())))], frame)
