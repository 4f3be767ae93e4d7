"""What the questions return. Each key of the JSON form is an attribute."""

import dataclasses
import itertools
import math
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np

from orand.model.report import Shown
from orand.model.states import ByState, State
from orand.model.variables import Name, Variables
from orand.runtime.arrays import Floats, Ints, ints
from orand.runtime.lazy import cached_property

Status: TypeAlias = Literal["exact", "bounded", "estimated", "infeasible"]
Assignment: TypeAlias = dict[str, State]
Distributions: TypeAlias = dict[str, ByState[float]]

LOG_TEN = math.log(10)

_SHOWN = 20  # variables in a repr


def optional() -> Any:
    """Return a dataclass field that the JSON form leaves out while it is None."""
    return field(default=None, metadata={"optional": True})


class World:
    """The states of all variables, or of some, as indices. Their dict is made on first use."""

    def __init__(self, variables: Variables, states: Ints, chosen: Ints | None = None) -> None:
        """Keep the `chosen` entries of `states`, or else one for each of the model's variables."""
        self.variables, self._chosen = variables, chosen
        self.states = states[: len(variables)].copy() if chosen is None else states[chosen]

    @property
    def chosen(self) -> Ints:
        return np.arange(len(self.variables)) if self._chosen is None else self._chosen

    @property
    def is_partial(self) -> bool:
        """Whether its variables were chosen, as those of `mmap` are."""
        return self._chosen is not None

    @cached_property
    def named(self) -> Assignment:
        return dict(zip(self._names(), self.variables.values_at(self.chosen, self.states)))

    def as_text(self) -> dict[str, str]:
        """Return the assignment as JSON holds it, with the names of the states."""
        return dict(zip(self._names(), self.variables.labels(self.chosen, self.states)))

    def _names(self) -> Iterable[str]:
        variables = self.variables
        return variables.names if self._chosen is None else variables.each_name(self._chosen.data)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, World) and self.as_text() == other.as_text()

    def __repr__(self) -> str:
        names = self.variables.each_name(first := self.chosen[:_SHOWN].tolist())
        states = self.variables.values_at(ints(first), self.states[:_SHOWN])
        return _brief(dict(zip(names, states)), len(self.states))


def _brief(first: dict[str, Any], count: int) -> str:
    return repr(first) if count == len(first) else f"{repr(first)[:-1]}, ...}}"


def members(value: Any) -> dict[str, Any]:
    """Return a dataclass's keys in JSON, with their values as they are held."""
    return {
        "assignment" if key.name == "world" else key.name: item
        for key in dataclasses.fields(value)
        if key.repr
        and ((item := getattr(value, key.name)) is not None or "optional" not in key.metadata)
    }


def plain(value: Any) -> Any:
    """Return a value as JSON holds it: infinities become text, and NaN becomes None."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else str(value)
    if isinstance(value, ByState):
        return {str(state): plain(item) for state, item in value.items()}
    if dataclasses.is_dataclass(value):
        return plain(members(value))
    if isinstance(value, Mapping):
        return {key: item if type(item) is str else plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [item if type(item) in (int, str) else plain(item) for item in value]
    if isinstance(value, Iterator):  # a long list, as `json_members` gives it
        parts = ([part.as_text()] if isinstance(part, World) else part for part in value)
        return list(itertools.chain.from_iterable(parts))
    return value.as_text() if isinstance(value, World) else value


@dataclass(frozen=True, kw_only=True)
class Answer(Shown):
    """What every question returns. It prints as the command's text, and as a table in a notebook.

    Attributes
    ----------
    status
        "exact" is proved. "bounded" is not, but the truth lies within the bounds for certain.
        "estimated" proves nothing. "infeasible" proves that there is no solution.
    method
        The method that was asked for.
    seconds
        The time that the question took.
    stats
        Counts that describe the work, such as the width and the nodes.
    history
        `(seconds, lower, upper)` whenever a bound moved, which `orand.draw` plots.

    Examples
    --------
    >>> answer = orand.partition(orand.load("examples/clinic.bif"), given="cough=yes")
    >>> answer.status, answer.to_dict()["method"]
    ('exact', 'auto')
    """

    status: Status
    method: str = "auto"
    seconds: float = 0.0
    stats: dict[str, Any] = field(default_factory=dict)
    # (seconds, lower, upper) whenever a bound moved; for pictures, and not in the JSON form.
    history: list[tuple[float, float, float]] = field(default_factory=list, repr=False)

    def json_members(self) -> dict[str, Any]:
        return members(self)

    def to_dict(self) -> dict[str, Any]:
        return dict(plain(self.json_members()))


@dataclass(frozen=True)
class Enumerated:
    """A world that the method `worlds` found, over the variables that bear on the question."""

    world: World
    log10: float
    holds: bool | None = optional()  # the event, if one was asked about

    @property
    def assignment(self) -> Assignment:
        """The state of each of those variables."""
        return self.world.named


@dataclass(frozen=True, kw_only=True)
class SumAnswer(Answer):
    """What the method `worlds` adds to a sum, a probability or posteriors.

    Attributes
    ----------
    log10_found, log10_queued
        The mass of the worlds that it has found, and a bound on that of all the others.
    worlds
        With `worlds=K`: the K most probable, each with its `assignment` and its `log10`.
    """

    log10_found: float | None = optional()
    log10_queued: float | None = optional()
    worlds: list[Enumerated] | None = optional()


@dataclass(frozen=True, kw_only=True)
class PartitionAnswer(SumAnswer):
    """The sum that `partition` or `count` finds, in logarithms to base 10.

    Attributes
    ----------
    log10
        The sum, or the best estimate of it; None if nothing yet supports one.
    log10_lower, log10_upper
        Certain bounds on it.
    count
        All the digits of an exact count without weights, as text.
    value, lower, upper
        A weighted count and its bounds as plain numbers, where a float can hold the count.
    interval, confidence
        A sampler's interval for `log10`, which holds only with this probability.

    Examples
    --------
    >>> orand.count(orand.ConstraintNetwork({"a": 3, "b": 3}, "a=0 or b=0")).count
    '5'
    """

    log10: float | None
    log10_lower: float
    log10_upper: float
    count: str | None = optional()
    value: float | None = optional()
    lower: float | None = optional()
    upper: float | None = optional()
    interval: tuple[float, float] | None = optional()  # of log10; statistical, not certain
    confidence: float | None = optional()


@dataclass(frozen=True, kw_only=True)
class ProbabilityAnswer(SumAnswer):
    """The probability of an event given the evidence, from `probability`.

    Attributes
    ----------
    value
        The probability, or the best estimate of it; None if time ran out before there was one.
    lower, upper
        Certain bounds on it.
    log10, log10_lower, log10_upper
        The same in logarithms, which also hold a probability too small for a float.
    interval, confidence
        A sampler's interval for `value`, which holds only with this probability.

    Examples
    --------
    >>> clinic = orand.load("examples/clinic.bif")
    >>> round(orand.probability(clinic, "flu=yes", given="cough=yes").value, 4)
    0.2858
    """

    value: float | None
    lower: float
    upper: float
    log10: float | None
    log10_lower: float
    log10_upper: float
    interval: tuple[float, float] | None = optional()  # of value
    confidence: float | None = optional()


@dataclass(frozen=True, kw_only=True, eq=False)
class MarginalsAnswer(SumAnswer, Mapping[str, ByState[float]]):
    """The posteriors that `marginals` finds, as a mapping: `answer[variable][state]`.

    It holds arrays and makes the dicts on first use, so on a large model `answer[variable]` is
    quicker than `answer.marginals`.

    Attributes
    ----------
    marginals
        A dict by variable of dicts by state. A state is found by its value or by its name.
    lower, upper
        Certain bounds, in the same shape.
    joint
        With `joint=True`: the `assignment`, `value`, `lower` and `upper` of each combination of
        states.
    interval, confidence
        A sampler's interval for each probability, which holds only with this probability.

    Examples
    --------
    >>> answer = orand.marginals(orand.load("examples/clinic.bif"), "flu", given="cough=yes")
    >>> list(answer), round(answer["flu"]["yes"], 4)
    (['flu'], 0.2858)
    """

    variables: Variables = field(repr=False)
    wanted: Ints = field(repr=False)
    # Values, lower and upper bounds; each with an entry for every state of every variable.
    numbers: tuple[Floats, Floats, Floats] = field(repr=False)
    # The same for the assignments of the wanted variables, the last changing fastest.
    joint_numbers: tuple[Floats, Floats, Floats] | None = field(default=None, repr=False)
    interval_ends: tuple[Floats, Floats] | None = field(default=None, repr=False)
    confidence: float | None = optional()

    @cached_property
    def marginals(self) -> Distributions:
        return self._by_name(self.numbers[0].tolist())

    @cached_property
    def lower(self) -> Distributions:
        return self._bound(self.numbers[1])

    @cached_property
    def upper(self) -> Distributions:
        return self._bound(self.numbers[2])

    @cached_property
    def interval(self) -> dict[str, ByState[tuple[float, float]]] | None:
        ends = self.interval_ends
        return ends and self._by_name(list(zip(ends[0].tolist(), ends[1].tolist())))

    @cached_property
    def joint(self) -> list[dict[str, Any]] | None:
        return None if self.joint_numbers is None else list(self.each_joint(as_text=False))

    def each_joint(self, as_text: bool = True) -> Iterator[dict[str, Any]]:
        """Yield the entries of `joint`, with the states as their names or as their values."""
        domains = self.variables.each_states if as_text else self.variables.each_values
        assignments = itertools.product(*domains(self.wanted.tolist()))
        names, numbers = list(self), (map(float, each) for each in self.joint_numbers or ())
        for states, value, least, most in zip(assignments, *numbers):
            assignment = dict(zip(names, states))
            yield {"assignment": assignment, "value": value, "lower": least, "upper": most}

    def json_members(self) -> dict[str, Any]:
        parts = {
            "marginals": self.marginals,
            "lower": self.lower,
            "upper": self.upper,
            "joint": None if self.joint_numbers is None else list(self.each_joint()),
            "interval": self.interval,
        }
        return members(self) | {key: part for key, part in parts.items() if part is not None}

    def __repr__(self) -> str:
        first = {name: self[name] for name in itertools.islice(self, _SHOWN)}
        return f"MarginalsAnswer(status={self.status!r}, marginals={_brief(first, len(self))})"

    def __getitem__(self, name: Name) -> ByState[float]:
        if name not in self.variables or (index := self.variables.index(name)) not in self._asked:
            raise KeyError(name)
        first, states = self.variables.state_start[index], self.variables.values(index)
        return ByState(zip(states, self.numbers[0][first : first + len(states)].tolist()))

    def __iter__(self) -> Iterator[str]:
        return self.variables.each_name(self.wanted.data)

    def __len__(self) -> int:
        return len(self.wanted)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, MarginalsAnswer) and self.to_dict() == other.to_dict()

    @cached_property
    def _asked(self) -> Container[int]:
        everything = len(self.wanted) == len(self.variables)
        return range(len(self.wanted)) if everything else set(self.wanted.tolist())

    def _bound(self, ends: Floats) -> Distributions:
        return self.marginals if ends is self.numbers[0] else self._by_name(ends.tolist())

    def _by_name(self, cells: list[Any]) -> dict[str, ByState[Any]]:
        variables, start = self.variables, self.variables.state_start.tolist()
        return {
            name: ByState(zip(variables.values(v), cells[start[v] : start[v + 1]]))
            for name, v in zip(self, self.wanted.tolist())
        }


class _Assigned:
    """An answer that holds a best world, or None where none is known."""

    world: World | None

    @property
    def assignment(self) -> Assignment | None:
        """The state of each variable in the best world that was found."""
        return None if self.world is None else self.world.named


@dataclass(frozen=True)
class Ranked:
    """One of the K best assignments. It has `log10` or `value`, as its answer does."""

    world: World
    log10: float | None = optional()
    value: float | None = optional()

    @property
    def assignment(self) -> Assignment:
        """The state of each variable."""
        return self.world.named


@dataclass(frozen=True, kw_only=True)
class ExplanationAnswer(Answer, _Assigned):
    """The most probable assignment, from `mpe` or `mmap`.

    Attributes
    ----------
    assignment
        The best one found, as a dict; None if time ran out before there was one.
    log10
        The logarithm of its joint weight with the evidence.
    log10_lower, log10_upper
        Certain bounds on that of the best assignment.
    posterior
        Its probability given the evidence; None unless that costs little beside the search.
    top
        With `top=K`: the K best, each with its `assignment` and `log10`.

    Examples
    --------
    >>> best = orand.mpe(orand.load("examples/clinic.bif"), top=2, given="fever=high")
    >>> best.assignment["fever"], best.top[0].log10 >= best.top[1].log10
    ('high', True)
    """

    log10: float | None
    log10_lower: float
    log10_upper: float
    posterior: float | None = optional()
    world: World | None
    top: list[Ranked] | None = optional()


@dataclass(frozen=True, kw_only=True)
class SolutionAnswer(Answer, _Assigned):
    """The best solution that `solve` finds, in the model's own units and sense.

    Attributes
    ----------
    assignment
        The solution, as a dict; None if there is none, or if time ran out before there was one.
    value
        Its cost, or its objective.
    lower, upper
        Certain bounds on the optimum.
    top
        With `top=K`: the K best, each with its `assignment` and `value`.

    Examples
    --------
    >>> best = orand.solve(orand.CostNetwork({"day": ["mon", "tue"]}, [("day", [3, 2])]))
    >>> best.value, best.assignment
    (2, {'day': 'tue'})
    """

    value: float | None
    lower: float
    upper: float
    world: World | None
    top: list[Ranked] | None = optional()
