"""What `solve`, `mpe` and `mmap` share: the K best, a start, a listener, and diversity."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias, TypeVar, cast

from orand.batch.rows import ByRows, take_table
from orand.model.answers import ExplanationAnswer, SolutionAnswer
from orand.model.errors import InputError
from orand.model.evidence import Evidence
from orand.model.networks import MarkovNetwork, Model
from orand.queries.question import M, Question
from orand.runtime.clock import off_the_clock
from orand.solvers.inquiry import Inquiry
from orand.solvers.options import indivisible, is_divided, whole_number

A = TypeVar("A", bound=SolutionAnswer | ExplanationAnswer)

Start: TypeAlias = Mapping[Any, Any] | SolutionAnswer | ExplanationAnswer | None


@dataclass(frozen=True, kw_only=True)
class Optimum(Question[M, A]):
    """A question for the `top` best assignments."""

    top: int = 1
    start: Start = None
    on_solution: Callable[[A], object] | None = field(default=None, compare=False)
    distance: int = 1

    def __post_init__(self) -> None:
        for name in ("top", "distance"):
            object.__setattr__(self, name, whole_number(name, getattr(self, name), 1))
        if not (self.on_solution is None or callable(self.on_solution)):
            raise InputError(f"on_solution must be a function, not {self.on_solution!r}")
        if self.distance > 1 and self.top == 1:
            raise InputError("distance keeps several solutions apart; say how many with top")

    def chosen(self, model: Model) -> list[int] | None:
        """Return the variables that an answer assigns, or None for all."""
        return None

    def arguments(self, model: Model) -> dict[str, Any]:
        return super().arguments(model) | {"start": None, "on_solution": None, "distance": None}

    def ask(self, model: Model, options: Mapping[str, Any]) -> A | ByRows:
        if self._has_phases and take_table(options)[0] is not None:
            raise InputError(
                "start, on_solution and distance need one question, not a table of rows"
            )
        if self.distance > 1 and is_divided(options):  # type: ignore[arg-type]
            raise indivisible("a list with a distance")
        return super().ask(model, options)

    def answer(self, model: Model, evidence: Evidence, inquiry: Inquiry) -> A:
        answer = self._best(model, evidence, inquiry)
        if isinstance(answer, ExplanationAnswer) and isinstance(model, MarkovNetwork):
            with off_the_clock():
                from orand.solvers.sums.posterior import with_posterior
            return cast(A, with_posterior(answer, model, evidence, inquiry))
        return answer

    def _best(self, model: Model, evidence: Evidence, inquiry: Inquiry) -> A:
        if not self._has_phases:
            return super().answer(model, evidence, inquiry)
        with off_the_clock():
            from orand.solvers.optima.phases import Phases, Request

        def solve(given: Evidence, count: int, phase: Inquiry) -> A:
            plain = replace(self, top=count, start=None, on_solution=None, distance=1)
            return plain._best(model, given, phase)

        maximise = self.name != "solve" or getattr(model, "maximise", False)
        start = self._states(model)
        request = Request(solve, self.top, maximise, start, self.on_solution, self.distance)
        return Phases(request, inquiry).answer(evidence)

    @property
    def _has_phases(self) -> bool:
        return self.start is not None or self.on_solution is not None or self.distance > 1

    def _states(self, model: Model) -> dict[int, int]:
        start, variables, chosen = self.start, model.variables, self.chosen(model)
        if isinstance(start, SolutionAnswer | ExplanationAnswer):
            start = start.assignment
        if start is None:
            return {}
        if not hasattr(start, "items"):
            raise InputError(f"start must be a dict of states, or an answer, not {start!r}")
        named = ((variables.index(name), own) for name, own in start.items() if own is not None)
        states = {variable: variables.state_index(variable, state) for variable, state in named}
        return states if chosen is None else {v: states[v] for v in chosen if v in states}
