"""Independent engines, side by side."""

from collections.abc import Sequence
from contextlib import closing
from typing import TypeVar

from orand.runtime.engine import Engine
from orand.runtime.turns import Team

T = TypeVar("T")


def together(engines: Sequence[Engine[T]], threads: int) -> Engine[list[T | None]]:
    """Run engines, up to `threads` at a time, and return their results.

    Closing this engine, like an error in any of them, stops them all at their next yield or kernel.
    What they share, they must lock. With one thread they run in the caller's, in order.
    """
    results: list[T | None] = [None] * len(engines)
    waiting = enumerate(engines)

    def run_waiting() -> Engine[None]:
        for number, engine in waiting:
            with closing(engine):
                results[number] = yield from engine

    threads = max(min(threads, len(engines)), 1)
    team = Team(threads, at_once=True)
    for _ in range(threads - 1):
        team.spawn(run_waiting())
    yield from team.work(run_waiting())
    return results
