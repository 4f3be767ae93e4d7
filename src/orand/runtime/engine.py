"""The engine protocol.

An engine is a generator. It does a slice of work, writes what it has learned to a record that it
shares with the other engines, and yields the units of work that the slice took; what it returns
is its result. A unit is about a nanosecond of compiled code, but is counted from nodes and table
entries, never read from the clock, so that runs repeat. Whoever drives an engine may stop at any
yield: the record is valid at all times.
"""

from collections.abc import Generator, Iterator
from typing import Generic, TypeAlias, TypeVar

from orand.runtime.kernels import expect
from orand.runtime.settings import RuntimeSettings, settings

T = TypeVar("T")

Engine: TypeAlias = Generator[int, None, T]

SLICE = RuntimeSettings.slice


def slices() -> Iterator[int]:
    """Yield allowances of work for a kernel that cannot know how much it has to do.

    They start small enough to be interpreted, and grow to a full slice. To take one is to expect
    that much work, so take none that will not be used.
    """
    allowance = min(20_000, settings.slice)
    while True:
        expect(allowance)
        yield allowance
        allowance = min(4 * allowance, settings.slice)


def finish(engine: Engine[T]) -> T:
    """Run an engine to its end, without limits."""
    while True:
        try:
            next(engine)
        except StopIteration as stop:
            result: T = stop.value
            return result


class Task(Generic[T]):
    """An engine that a schedule runs a share at a time."""

    result: T

    def __init__(self, engine: Engine[T]) -> None:
        self._engine = engine
        self.done = False
        self.spent = 0

    def advance(self, work: float) -> Engine[bool]:
        """Run the engine for about this much work, and return whether it has ended."""
        target = self.spent + work
        while not self.done and self.spent < target:
            try:
                step = max(next(self._engine), 1)
            except StopIteration as stop:
                self.done, self.result = True, stop.value
            else:
                self.spent += step
                yield step
        return self.done

    def close(self) -> None:
        """Give up the engine, and the memory that it holds."""
        self._engine.close()


def measured(engine: Engine[T]) -> Engine[tuple[T, int]]:
    """Run an engine to its end, and return its result and the work that it took."""
    task = Task(engine)
    yield from task.advance(float("inf"))
    return task.result, task.spent
