"""One question being answered: its limits, and the loop that drives its engine."""

import dataclasses
import math
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from orand.model.answers import LOG_TEN, Answer, ProbabilityAnswer, Status
from orand.model.errors import ImpossibleEvidence, InputError, bridge_from
from orand.model.evidence import Evidence
from orand.runtime.arrays import Ints
from orand.runtime.budget import peak_memory
from orand.runtime.engine import Engine
from orand.runtime.memory import Ledger
from orand.runtime.stopping import Stopped, deadline_at
from orand.runtime.tiers import Accounting
from orand.solvers.options import Options, Progress, amount, budget_of, settings_of
from orand.solvers.settings import settings

if TYPE_CHECKING:
    from orand.records.incumbent import Incumbent
    from orand.solvers.division import Divider

A = TypeVar("A", bound=Answer)
M = TypeVar("M")

# On a worker: whether the client has given up the question.
abandoned: ContextVar[Callable[[], bool]] = ContextVar("abandoned", default=lambda: False)
# On a worker whose cap is a share of the default, which no user asked to be kept.
lenient: ContextVar[bool] = ContextVar("lenient", default=False)

_QUESTIONS_OF = {
    "MarkovNetwork": "ask marginals, partition or mpe",
    "DecisionDiagram": "ask marginals, partition, count or mpe",
    "CostNetwork": "ask solve or count",
    "CNF": "ask solve or count",
    "ZeroOneProgram": "ask solve or count",
    "InfluenceDiagram": "ask decide, or add a policy with --policy or orand.under_policy",
}


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with the best answer so far."""

    def __init__(self, answer: Answer) -> None:
        super().__init__()
        self.answer = answer


class Inquiry:
    """The limits, the method and the statistics of one call of a question."""

    def __init__(
        self,
        question: str,
        options: Options,
        methods: Collection[str] = (),
        divisible: bool = False,
    ) -> None:
        """Check the options. Only a `divisible` question takes an executor or a checkpoint."""
        self._question, self.budget = question, budget_of(options)
        self.cap = self.budget.memory_cap
        self._ledger = None if self.cap is None else Ledger(self.cap, lenient=lenient.get())
        self.settings = settings_of(question, options, methods, divisible=divisible)
        self.method = options.get("method", "auto")
        self.gap = amount("gap", options.get("gap", 0))
        self.stats: dict[str, Any] = {"nodes": 0}
        self.progress = options.get("progress")
        self._history: list[tuple[float, float, float]] = []
        # If the dispatcher sets this, the solver must run its engine in place of its own.
        self.division: Divider | None = None

    def follow(self, whole: "Inquiry") -> None:
        """Become one of several runs that answer another inquiry, within its limits."""
        vars(self).update(vars(whole))
        self.budget, self._history = dataclasses.replace(whole.budget), []
        self._ledger = None if self.cap is None else Ledger(self.cap, lenient=lenient.get())

    def begin(self, incumbent: "Incumbent") -> None:
        """Offer a solver's first incumbent any worlds that are known already."""

    def reserve(self, held: float, passing: float = 0) -> None:
        """Take bytes that the question cannot do without from those that its engines may use.

        `held` stay to the end, as the model does; `passing` are needed besides, for a while, before
        any engine holds memory. A cap that has no room for them is refused. The default cap leaves
        as much again free, so nothing is taken from it.
        """
        if self._ledger:
            self.budget.memory_cap = self._ledger.reserve(held, passing)

    def run(
        self,
        engine: Engine[Any],
        bounds: Callable[[], tuple[float, float]],
        answer: Callable[[], A],
    ) -> A:
        """Drive the engine until it ends, time is up or the bounds are within the gap.

        `bounds` and `answer` read the engine's record, in the answer's own units, and must work
        at any moment, before the first slice too. The engine is closed before the answer is read,
        since until then its threads may still write to that record.
        """
        try:
            with closing(engine):
                if self.division:
                    self.division.open()
                with (
                    Accounting(self._question, self.budget.time),
                    suppress(Stopped),
                    deadline_at(self.budget.started + self.budget.time + settings.grace),
                ):
                    self._drive(engine, bounds)
            return self.stamped(answer(), bounds())
        except KeyboardInterrupt:
            raise Interrupted(self.stamped(answer(), bounds())) from None

    def _drive(self, engine: Engine[Any], bounds: Callable[[], tuple[float, float]]) -> None:
        unseen, is_abandoned = 0, abandoned.get()
        for work in engine:
            unseen += work
            if self.budget.left() <= 0 or is_abandoned():
                break
            if unseen >= settings.work_between_looks:
                unseen = 0
                if self._close_enough(*bounds()):
                    break

    def _close_enough(self, lower: float, upper: float) -> bool:
        seconds = self.budget.elapsed()
        if not self._history or self._history[-1][1:] != (lower, upper):
            self._history.append((seconds, lower, upper))
        if self.progress:
            self.progress(Progress(seconds, lower, upper, self.stats["nodes"]))
        return self.gap > 0 and upper - lower <= self.gap

    def stamped(self, answer: A, bounds: tuple[float, float]) -> A:
        """Return the answer with its method, its time, its statistics and its history."""
        seconds = self.budget.elapsed()
        return dataclasses.replace(
            answer,
            method=self.method,
            seconds=seconds,
            stats={**self.stats, **answer.stats, "peak_memory": peak_memory()},
            history=[*self._history, (seconds, *bounds)],
        )


def probability_answer(
    status: Status, value: float, lower: float, upper: float, **more: Any
) -> ProbabilityAnswer:
    """Return the answer that has these natural logarithms as its value and its bounds."""
    return ProbabilityAnswer(
        status=status,
        value=math.exp(value),
        lower=math.exp(lower),
        upper=math.exp(upper),
        log10=value / LOG_TEN + 0.0,
        log10_lower=lower / LOG_TEN + 0.0,
        log10_upper=upper / LOG_TEN + 0.0,
        **more,
    )


def most_listed(count: int, sizes: Ints) -> float:
    """How long a list of the `count` best assignments of variables of these sizes can be."""
    return min(count, 2 ** min(float(np.log2(sizes).sum()), 64))


def expect_model(
    question: str, model: object, kind: type[M] | tuple[type[M], ...], described: str
) -> M:
    if not isinstance(model, kind):
        found = type(model).__name__
        raise InputError(f"{question} needs {described}, not this {found}; {_way_on(model)}")
    return model


def _way_on(model: object) -> str:
    if bridge := bridge_from(model):
        return bridge
    kinds = (kind.__name__ for kind in type(model).__mro__)
    return next(filter(None, map(_QUESTIONS_OF.get, kinds)), "read a file with orand.load")


def impossible(evidence: Evidence) -> ImpossibleEvidence:
    if not evidence:
        return ImpossibleEvidence("every assignment of this model has weight zero")
    return ImpossibleEvidence(f"the evidence has probability zero: {evidence}")
