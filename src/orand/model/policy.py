"""What `decide` returns: a rule for each decision, and the expected utility."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from orand.model.answers import Answer, Assignment, members, optional
from orand.model.columns import Cells
from orand.model.errors import InputError
from orand.model.influence import Recall
from orand.model.listing import first_worlds
from orand.model.networks import shaped
from orand.model.report import Report, Shown, Table, by_column
from orand.model.states import State
from orand.model.variables import Variable, Variables
from orand.runtime.arrays import Numbers, ints

MAX_LISTED = 1024  # rows of a rule that JSON and CSV spell out
MAX_SHOWN = 64  # and that an answer prints


@dataclass(frozen=True, eq=False)
class Rule(Shown):
    """What to do at one decision, for each combination of the observations that matter.

    Attributes
    ----------
    decision, observations
        Each is a name with its states.
    table
        Indices into the decision's states, with an axis for each observation.

    Examples
    --------
    >>> rule = orand.decide(orand.load("examples/orchard.xml")).policy["heaters"]
    >>> rule({"forecast": "mild"})
    'off'
    """

    decision: Variable
    observations: tuple[Variable, ...]
    table: Numbers

    def __call__(self, seen: Mapping[Any, State] | None = None) -> State:
        """The choice, given a state for each observation; other keys are passed over."""
        states = {str(name): state for name, state in (seen or {}).items()}
        place = []
        for each in self.observations:
            if each.name not in states or (index := each.find(states[each.name])) is None:
                raise InputError(
                    f"the rule for {self.decision.name!r} needs {each.name!r} as one of"
                    f" {list(each.states)}"
                )
            place.append(index)
        return self.decision.states[int(self.table[tuple(place)])]

    def __len__(self) -> int:
        return self.table.size

    def rows(self) -> Iterator[tuple[Assignment, State]]:
        """Each combination of observations with its choice; the last changes fastest."""
        names = [name for name, _ in self.observations]
        combinations = itertools.product(*(labels for _, labels in self.observations))
        for states, choice in zip(combinations, self.table.flat):
            yield dict(zip(names, states)), self.decision.states[choice]

    def report(self) -> Report:
        return Report(tables=[self.listing(len(self))])

    def listing(self, most: int) -> Table:
        """Its first rows, with a column for each observation and one for the choice."""
        choices = self.table.flat[:most]
        codes = [*first_worlds(self.table.shape, len(choices)).T, choices]
        columns = {
            each.name: Cells(own, each.state_names, states=each.states)
            for each, own in zip((*self.observations, self.decision), codes)
        }
        extent = f" (the first {most} of {len(self):,} rows)" if most < len(self) else ""
        return Table(columns, title=f"Rule for {self.decision.name}{extent}")

    def described(self, choices: object) -> dict[str, Any]:
        """Return the rule's JSON form, with its choices as given."""
        return {
            "states": list(self.decision.state_names),
            "observations": {each.name: list(each.state_names) for each in self.observations},
            "choices": choices,
        }

    def to_dict(self) -> dict[str, Any]:
        result = self.described(self.table.ravel().tolist())
        if len(self) <= MAX_LISTED:
            result["rows"] = [
                {"given": {name: str(state) for name, state in seen.items()}, "choose": str(choice)}
                for seen, choice in self.rows()
            ]
        return result


def rule_of(variables: Variables, decision: str, written: object) -> Rule:
    """Return a rule from a rule, its JSON form, a state, or observations with a table of states."""
    if isinstance(written, Rule):
        written = written.described(written.table)
    if isinstance(written, Mapping):
        return _from_dict(variables, decision, written)
    pair = written if isinstance(written, tuple | list) else ((), written)
    if len(pair) != 2:
        raise InputError(f"the rule for {decision!r} must be a state, or (observations, table)")
    scope, names = shaped(variables, pair[0], pair[1], object)
    index = variables.index(decision)
    table = ints([variables.state_index(index, name) for name in names.flat])
    observations = tuple(variables[variables.name(v)] for v in scope)
    return Rule(variables[decision], observations, table.reshape(variables.sizes[scope]))


def _from_dict(variables: Variables, decision: str, written: Mapping[str, Any]) -> Rule:
    try:
        observations = tuple(variables[name] for name in written["observations"])
        listed = [written["states"], *written["observations"].values()]
        table = np.reshape(written["choices"], [len(states) for _, states in observations])
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError):
        raise InputError(
            f"the rule for {decision!r} needs its states, its observations, and a choice for each"
            " of their combinations"
        ) from None
    own = variables[decision]
    for (name, states), labels in zip((own, *observations), listed):
        if labels != list(map(str, states)):
            raise InputError(f"the rule for {decision!r} has other states of {name!r}: {labels}")
    if table.dtype.kind not in "iu" or table.min() < 0 or table.max() >= len(own.states):
        raise InputError(f"the choices of {decision!r} must be indices of its states")
    return Rule(own, observations, table)


@dataclass(frozen=True, kw_only=True)
class DecisionAnswer(Answer):
    """The answer of `decide`, `expected_utility` and `value_of_information`.

    Attributes
    ----------
    value, lower, upper
        The expected utility or the gain, and bounds on the best. The policy earns at least `value`.
    policy
        A `Rule` for each decision, in the order of time, or None for one too large to keep.
    recall
        "perfect" if each decision knew all the past, or "limited" if it knew only its parents.
    baseline
        Of a value of information: the expected utility without the observation.
    """

    value: float
    lower: float
    upper: float
    policy: dict[str, Rule | None] | None
    recall: Recall
    baseline: float | None = optional()

    def json_members(self) -> dict[str, Any]:
        rules = {name: rule and rule.to_dict() for name, rule in (self.policy or {}).items()}
        return members(self) | ({"policy": rules} if rules else {})

    def report(self) -> Report:
        label = "expected utility" if self.baseline is None else "value of information"
        facts: dict[str, Any] = {label: self.value}
        if self.status != "exact":
            facts |= {"lower": self.lower, "upper": self.upper}
        if self.baseline is not None:
            facts["expected utility without it"] = self.baseline
        policy = self.policy or {}
        for name, rule in policy.items():
            if rule is None:
                facts[name] = "its rule does not fit the memory; ask again, given what is seen"
            elif not rule.observations:
                facts[name] = str(rule())
        facts["assumed recall"] = self.recall
        tables = [rule.listing(MAX_SHOWN) for rule in policy.values() if rule and rule.observations]
        return Report(facts, tables, self._frame())

    def _frame(self) -> Table:
        if not self.policy:
            return Table({"value": [self.value], "lower": [self.lower], "upper": [self.upper]})
        lines = (
            (name, " and ".join(f"{key}={state!s}" for key, state in seen.items()), choice)
            for name, rule in self.policy.items()
            for seen, choice in (rule.rows() if rule and len(rule) <= MAX_LISTED else [({}, None)])
        )
        return Table(by_column(("decision", "given", "choose"), lines))
