"""What any search for an optimum can add: a start, a listener, and solutions that differ.

Each is a phase: a run of the ordinary solver under more evidence. A start is the question with
its states observed. The next diverse solution is the question with a formula that keeps it far from
each earlier one.
"""

import functools
import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import numpy as np

from orand.model.answers import ExplanationAnswer, Ranked, SolutionAnswer, World
from orand.model.errors import ImpossibleEvidence
from orand.model.evidence import Evidence
from orand.model.formulas import Atom, Formula, at_least
from orand.records.incumbent import Incumbent
from orand.runtime.arrays import Floats, Ints
from orand.runtime.engine import Engine
from orand.solvers.inquiry import Inquiry, Interrupted

A = TypeVar("A", bound=SolutionAnswer | ExplanationAnswer)

# The work on a partial start: once it has been completed, and before.
_IMPROVING, _COMPLETING = 2e8, 3e9
_START_SHARE = 1 / 4  # of the time


@dataclass(frozen=True)
class Request(Generic[A]):
    """A solver for the `count` best, and what the user asks of it besides."""

    solve: Callable[[Evidence, int, Inquiry], A]
    count: int
    maximise: bool
    start: dict[int, int]  # a state for some variables
    listener: Callable[[A], object] | None
    distance: int


class _Phase(Inquiry):
    """One run of a solver, within the limits of the whole question."""

    def __init__(
        self,
        whole: Inquiry,
        shown: Callable[[Any], Any],
        goes_on: Callable[[int, tuple[float, float], Callable[[], Any]], bool],
        known: list[Ints],
    ) -> None:
        """`shown` makes the solver's answer one to the whole question, for listeners and Ctrl-C.

        `goes_on` is asked after each slice, with the work so far, the bounds and the answer.
        """
        self.follow(whole)
        self.shown, self._goes_on, self._known = shown, goes_on, known
        self.incumbent: Incumbent | None = None

    def begin(self, incumbent: Incumbent) -> None:
        if self.incumbent is None:
            self.incumbent = incumbent
            # A checkpoint must not keep bounds that rest on a world which it does not hold.
            for world in () if self.division else self._known:
                incumbent.offer(world)

    def run(
        self,
        engine: Engine[Any],
        bounds: Callable[[], tuple[float, float]],
        answer: Callable[[], Any],
    ) -> Any:
        def shown() -> Any:
            return self.shown(answer())

        def watched() -> Engine[None]:
            spent = 0
            with closing(engine):
                for work in engine:
                    if not self._goes_on(spent := spent + work, bounds(), shown):
                        return
                    yield work

        try:
            return super().run(watched(), bounds, answer)
        except Interrupted as stop:
            is_optimum = isinstance(stop.answer, SolutionAnswer | ExplanationAnswer)
            raise Interrupted(self.shown(stop.answer) if is_optimum else stop.answer) from None


class Phases(Generic[A]):
    """Answers a question from its start, and with its diverse solutions."""

    def __init__(self, request: Request[A], inquiry: Inquiry) -> None:
        self._request: Request[A] = request
        self._inquiry, self._budget = inquiry, inquiry.budget
        self._sign = -1 if request.maximise else 1
        self._seen = self._heard = math.inf  # the best found bound and value, times the sign
        self._is_stopped = False
        self._known: list[Ints] = []  # the worlds of the start, with their auxiliary variables

    def answer(self, evidence: Evidence) -> A:
        request = self._request
        is_diverse = request.distance > 1 and request.count > 1
        started = self._started(evidence) if request.start else None
        if started and self._is_stopped:
            return started
        count, until = (1, self._share(request.count)) if is_diverse else (request.count, math.inf)

        def shown(answer: A) -> A:
            answer = self._with_start(answer, started, count)
            if is_diverse and answer.status == "exact":  # The list is still to grow.
                answer = _changed(answer, status="bounded")
            return _changed(answer, top=_ranked(answer)) if is_diverse else answer

        def goes_on(work: int, bounds: tuple[float, float], answer: Callable[[], A]) -> bool:
            is_due = self._budget.elapsed() > until and self._seen < math.inf
            return self._listen(bounds, answer) and not is_due

        phase = _Phase(self._inquiry, shown, goes_on, self._known)
        own = request.solve(evidence, count, phase)
        first = self._told(shown(own))
        return self._diverse(first, own.status == "exact", evidence) if is_diverse else first

    def _share(self, parts: float) -> float:
        """The time at which an equal part of what is left will have passed."""
        return self._budget.elapsed() + self._budget.left() / parts

    def _found(self, bounds: tuple[float, float]) -> float:
        """Return the bound that the best solution so far gives, times the sign."""
        lower, upper = bounds
        return -lower if self._request.maximise else upper

    def _listen(self, bounds: tuple[float, float], answer: Callable[[], A]) -> bool:
        """Tell the listener of a better solution, and return whether the search may go on."""
        if self._found(bounds) < self._seen:
            self._seen = self._found(bounds)
            if self._request.listener:
                self._told(_changed(answer(), seconds=self._budget.elapsed()))
        return not self._is_stopped

    def _told(self, answer: A) -> A:
        listener, best = self._request.listener, _ranked(answer)[:1]
        if listener and best and self._key(best[0]) < self._heard and not self._is_stopped:
            self._heard = self._key(best[0])
            try:
                reply = listener(answer)
            except KeyboardInterrupt:
                raise Interrupted(answer) from None
            self._is_stopped = isinstance(reply, bool | np.bool_) and bool(reply)
        return answer

    def _key(self, ranked: Ranked) -> float:
        score = ranked.value if ranked.log10 is None else ranked.log10
        assert score is not None
        return self._sign * score

    def _started(self, evidence: Evidence) -> A | None:
        """The best completion of the start that a little work finds. Evidence overrules it."""
        given = replace(evidence, likelihoods=dict(evidence.likelihoods))
        until, sizes = self._share(1 / _START_SHARE), evidence.variables.sizes
        is_whole = len(self._request.start) == len(sizes)
        for variable, state in self._request.start.items():
            only = _only(sizes.item(variable), state)
            if (own := given.likelihoods.get(variable)) is None:
                given.likelihoods[variable] = only
            elif own[state]:
                given.likelihoods[variable] = own * only

        def shown(answer: A) -> A:
            top = _ranked(answer) if self._request.count > 1 else None
            loose = self._with_best(answer, _ranked(answer), -self._sign * math.inf)
            # The bounds of this phase, and so its history, hold only under the start.
            return _changed(loose, top=top, status="bounded", history=[])

        def goes_on(work: int, bounds: tuple[float, float], answer: Callable[[], A]) -> bool:
            most = _IMPROVING if self._found(bounds) < math.inf else _COMPLETING
            has_room = work < most and self._budget.elapsed() < until
            return self._listen(bounds, answer) and (has_room or is_whole)

        phase = _Phase(self._inquiry, shown, goes_on, [])
        phase.division, phase.progress = None, None
        self._inquiry.stats["start"] = "infeasible"
        try:
            answer = self._request.solve(given, 1, phase)
        except ImpossibleEvidence:
            return None
        if answer.status != "infeasible":
            self._inquiry.stats["start"] = "used" if _ranked(answer) else "unfinished"
        self._known = [world for _, world in phase.incumbent.best] if phase.incumbent else []
        answer = _changed(shown(answer), stats=answer.stats | self._inquiry.stats)
        return self._told(answer) if answer.world else None

    def _with_best(self, answer: A, listed: list[Ranked], proved: float) -> A:
        """The answer with the first of these solutions, if any, and with this bound on all."""
        found = self._sign * (self._key(listed[0]) if listed else math.inf)
        lower, upper = sorted([found, proved])
        world, score = (listed[0].world, found) if listed else (None, None)
        if isinstance(answer, ExplanationAnswer):
            return _changed(answer, world=world, log10=score, log10_lower=lower, log10_upper=upper)
        return _changed(answer, world=world, value=score, lower=lower, upper=upper)

    def _with_start(self, answer: A, started: A | None, count: int) -> A:
        """The answer, with the start among its solutions if it has not found better ones."""
        if started is None or answer.status == "exact":
            return answer
        listed = _ranked(answer)
        listed += [new for new in _ranked(started) if all(new.world != own.world for own in listed)]
        listed = sorted(listed, key=self._key)[:count]
        if isinstance(answer, SolutionAnswer):
            proved = answer.upper if self._request.maximise else answer.lower
        else:
            proved = answer.log10_upper
        return _changed(self._with_best(answer, listed, proved), top=listed if count > 1 else None)

    def _diverse(self, first: A, is_proved: bool, evidence: Evidence) -> A:
        """Extend the list of one solution by those that differ from all before them."""
        request, listed, is_whole = self._request, _ranked(first), False
        if not listed:
            return first
        last, until = first, math.inf

        def shown(answer: A) -> A:
            return _changed(first, top=listed + _ranked(answer))

        def goes_on(work: int, bounds: tuple[float, float], answer: Callable[[], A]) -> bool:
            return self._budget.elapsed() < until or self._found(bounds) == math.inf

        while not (is_whole or self._is_stopped) and self._budget.left() > 0:
            apart = _apart(listed[-1].world, request.distance)
            evidence = replace(evidence, formulas=[*evidence.formulas, apart])
            until = self._share(request.count - len(listed))
            try:
                last = request.solve(evidence, 1, _Phase(self._inquiry, shown, goes_on, []))
                is_whole = last.status == "infeasible"
            except ImpossibleEvidence:
                is_whole = True
            if is_whole or not last.world:
                break
            listed += _ranked(last)
            is_proved, is_whole = is_proved and last.status == "exact", len(listed) == request.count
        status = "exact" if is_proved and is_whole else first.status
        seconds = self._budget.elapsed()
        return _changed(first, top=listed, status=status, stats=last.stats, seconds=seconds)


@functools.lru_cache(1024)
def _only(size: int, state: int) -> Floats:
    """Return the likelihoods of an observation, which the variables of a large model share."""
    return np.where(np.arange(size) == state, 1.0, 0.0)


def _changed(answer: A, **fields: Any) -> A:
    return replace(answer, **fields)


def _ranked(answer: SolutionAnswer | ExplanationAnswer) -> list[Ranked]:
    """Return the solutions whose values are known. `mmap` may have one whose sum is unfinished."""
    if answer.top is not None or answer.world is None:
        return list(answer.top or [])
    if isinstance(answer, ExplanationAnswer):
        return [] if answer.log10 is None else [Ranked(answer.world, log10=answer.log10)]
    return [Ranked(answer.world, value=answer.value)]


def _apart(world: World, distance: int) -> Formula:
    sizes = world.variables.sizes.tolist()
    differs = [Atom(v, np.arange(sizes[v]) != own) for v, own in enumerate(world.states.tolist())]
    text = f"a distance of {distance} from an earlier solution"
    return Formula(at_least(distance, differs), text)
