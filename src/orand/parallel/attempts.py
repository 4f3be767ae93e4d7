"""What a worker does with one subproblem: the default schedule for a while, and then a split."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, Self

from orand.parallel.labels import splittable
from orand.parallel.splitting import ROOM, Cube, Cut, Grain, Route, Space, Splitter, within
from orand.runtime.arrays import Flags, Ints
from orand.runtime.engine import SLICE, Engine, Task
from orand.solvers.inquiry import Inquiry
from orand.solvers.options import Options


class Known(Protocol):
    """What is certain about the worlds of one subproblem."""

    def plus(self, other: Self) -> Self:
        """Return what is known of these worlds and those of a disjoint subproblem together."""

    def meet(self, newer: Self) -> Self:
        """Return the best of this and a newer account of the same worlds."""

    def to_json(self) -> Any: ...


class Found(NamedTuple):
    known: Any
    worlds: Sequence[Ints] = ()
    winner: int | None = None  # the way that has solved it, if several raced


class Problem(Protocol):
    """What is shipped to the workers: arrays and numbers only."""

    grain: Grain
    ways: int  # of solving a subproblem (`races.py`)
    sizes: Ints
    allowed: Flags
    labels: Ints  # for each state, what it is in the model's terms (`labels.py`)

    def space(self) -> Space: ...

    def begin(
        self, allowed: Flags, attempt: "Attempt", inquiry: Inquiry
    ) -> tuple[Engine[None], Callable[[], Found]]:
        """Return an engine that solves the allowed worlds, and a reader of its record."""


@dataclass
class Outcome:
    found: Found
    spent: int
    stats: dict[str, Any] = field(default_factory=dict)
    cut: Cut | None = None  # of a straggler
    ended: bool = True


@dataclass
class Attempt:
    cube: Cube
    cutoff: int  # no solution that costs this much is wanted
    allowance: float  # units of work
    workers: float = 1.0  # that a straggler is cut for
    effort: float = 0.0  # work, that the cut may take
    tree: Route | None = None  # from the cut that made it
    ways: tuple[int, ...] = (0,)
    variant: int = 0  # of several attempts at one subproblem

    def __call__(
        self, problem: Problem, options: Options, tell: Callable[[Outcome], None] | None
    ) -> Engine[Outcome]:
        """Work on the subproblem for the allowance, and split it if that is not enough.

        `tell` is given what is known so far, if the caller runs in the same thread.
        """
        inquiry = Inquiry("a subproblem", options | {"seed": options["seed"] + self.variant})
        allowed = within(problem.sizes, problem.allowed, self.cube)
        engine, read = problem.begin(allowed, self, inquiry)
        task, told = Task(engine), 0
        try:
            for work in task.advance(self.allowance):
                if tell and task.spent > told + min(told / 20, 10 * SLICE):
                    tell(Outcome(read(), told := task.spent, ended=False))
                yield work
                if inquiry.budget.left() <= 0:
                    return Outcome(read(), task.spent, inquiry.stats)
        finally:
            task.close()
        outcome = Outcome(read(), task.spent, inquiry.stats)
        if not task.done:
            space, is_own = problem.space(), splittable(problem.labels, problem.sizes)
            space = space._replace(splittable=space.splittable & is_own)
            seed, room = inquiry.budget.seed, ROOM * inquiry.budget.memory / 8
            splitter = Splitter(space, problem.grain, self.workers, self.effort, seed, room)
            outcome.cut = yield from splitter.split(allowed, self.tree)
        return outcome
