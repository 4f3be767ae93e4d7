"""Independent engines side by side, and the copies of a search's arrays that a thread needs."""

from collections.abc import Collection, Sequence
from contextlib import closing
from typing import Any, TypeVar

import numpy as np

from orand.runtime.engine import Engine
from orand.runtime.turns import Team

T = TypeVar("T")

_MARGIN = 128  # bytes; processors fetch pairs of cache lines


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


def copied(arrays: T, shared: Collection[str] = ()) -> T:
    """Return a named tuple with copies of its arrays, but for the `shared` ones.

    No copy has a cache line in common with anything else, for which threads would contend.
    """
    fields: dict[str, Any] = arrays._asdict()  # type: ignore[attr-defined]
    for name, array in fields.items():
        if isinstance(array, np.ndarray) and name not in shared:
            padded = np.empty(array.nbytes + 2 * _MARGIN, np.uint8)
            fields[name] = padded[_MARGIN:-_MARGIN].view(array.dtype).reshape(array.shape)
            fields[name][...] = array
    return type(arrays)(**fields)
