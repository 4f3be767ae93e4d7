"""When interpreting a kernel costs less than waiting for its compiled code.

Two accounts are kept, in seconds of interpreting. The process's says whether compiled code is worth
having at all. The question's says whether a call can go ahead without it, and starts afresh with
each question, so that a loop of small ones never waits.
"""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

SLOWDOWN = 200  # interpreted against compiled, roughly

WORTH_LOADING = 0.01
WORTH_COMPILING = 0.25
PATIENCE = 1.5  # of one question, which is about the time to compile one kernel
BRIEF = 0.1  # a kernel with no more to do is not waited for, even once the patience is used up
HUGE = 20.0  # once so much is expected, even a call that announces nothing may be long


@dataclass
class Account:
    """What interpreting has cost, and what it is expected to."""

    name: str = ""
    patience: float = PATIENCE
    spent: float = 0.0
    worst: float = 0.0  # the most that it has cost, or has been expected to
    by_kernel: dict[object, float] = field(default_factory=dict)
    needed: list[str] = field(default_factory=list)  # the jobs that it has waited for
    guessed: list[str] = field(default_factory=list)  # and those that it is expected to


class State:
    def __init__(self) -> None:
        self.process = Account()
        self.question = self.between = Account()
        self.open: set[Accounting] = set()
        self.pinned: bool | None = None


class _Latest(threading.local):
    seconds = math.inf  # a thread that has announced nothing may be doing anything


state, _latest = State(), _Latest()
ordered: dict[str, float] = {}  # when this process first queued each job for the compilers


def expect(work: float) -> None:
    """Announce that the next kernels will do about this many units of work (see `engine`)."""
    if state.pinned is None:
        seconds = _latest.seconds = work * SLOWDOWN * 1e-9
        if state.process.spent + seconds > state.process.worst:
            state.process.worst = state.process.spent + seconds
        if seconds > state.question.worst:
            state.question.worst = seconds


def charge(kernel: object, seconds: float) -> None:
    """Enter the time that a kernel has just taken, interpreted."""
    if state.pinned is None:
        state.process.spent += seconds
        state.process.worst = max(state.process.worst, state.process.spent)
        if (question := state.question) is not state.between:
            question.spent += seconds
            question.by_kernel[kernel] = question.by_kernel.get(kernel, 0.0) + seconds


def is_small() -> bool:
    """Return whether the question, with its next call, takes less time than importing Numba."""
    return state.question.spent + next_call() < WORTH_COMPILING


def can_interpret(kernel: object) -> bool:
    """Return whether a call should go ahead interpreted, and not wait for the compiler."""
    question, seconds = state.question, next_call()
    return question.worst < HUGE and (
        question.spent + seconds < question.patience
        or question.by_kernel.get(kernel, 0.0) + seconds < BRIEF
    )


def next_call() -> float:
    """Return the seconds that this thread's next call is expected to take, interpreted."""
    return min(_latest.seconds, state.question.worst)


class Accounting:
    """Keeps a question's account during a block. Interpreting may take a quarter of its time.

    Questions that nest or overlap share an account. A race can only misjudge a call.
    """

    def __init__(self, name: str, time: float = math.inf) -> None:
        self._name, self._patience = name, max(time / 4, WORTH_COMPILING)

    def __enter__(self) -> None:
        if not state.open:
            state.question = Account(self._name)
        state.open.add(self)
        state.question.patience = min(state.question.patience, self._patience)

    def __exit__(self, *_: object) -> None:
        state.open.discard(self)
        if not state.open:
            state.question = state.between


@contextmanager
def pinned(*, compiled: bool) -> Iterator[None]:
    """Run every kernel compiled, or every kernel interpreted, whatever the work."""
    before, state.pinned = state.pinned, compiled
    try:
        yield
    finally:
        state.pinned = before
