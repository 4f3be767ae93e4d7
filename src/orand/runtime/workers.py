"""The ways to share a job among threads: independent engines or pieces, or a search that is split.

With one thread everything here runs in the caller's, in order, and no thread is made.
"""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any, Generic, TypeVar

import numpy as np

from orand.runtime.engine import SLICE, Engine, finish, slices
from orand.runtime.stopping import heed
from orand.runtime.turns import Team, settings

T = TypeVar("T")

_MARGIN = 128  # bytes; processors fetch pairs of cache lines


def together(engines: Sequence[Engine[T]], threads: int) -> Engine[list[T | None]]:
    """Run engines, up to `threads` at a time, and return their results.

    Closing this engine, like an error in any of them, stops them all at their next yield or kernel.
    What they share, they must lock.
    """
    results: list[T | None] = [None] * len(engines)
    waiting = enumerate(engines)

    def run_waiting() -> Engine[None]:
        for number, engine in waiting:
            with closing(engine):
                results[number] = yield from engine

    if (threads := min(threads, len(engines))) <= 1:
        yield from run_waiting()
        return results
    team = Team(threads, at_once=True)
    for _ in range(threads):
        team.spawn(run_waiting())
    yield from team.run()
    return results


def for_each(items: Iterable[T], function: Callable[[T], object], threads: int) -> None:
    """Call a function on each item, from a plain function. It gains if the calls are few and long,
    and release the GIL, as NumPy does on large arrays."""
    if threads <= 1 or len(items := list(items)) < settings.threaded_pieces:
        for item in items:
            heed()
            function(item)
        return

    def call(item: T) -> Engine[None]:
        heed()
        function(item)
        yield SLICE // 100

    finish(together(list(map(call, items)), threads))


def stealing(
    first: T,
    explore: Callable[[T, Iterator[int]], Engine[None]],
    split: Callable[[T], T | None],
    threads: int,
    price: float = 0,
    *,
    wary: bool = False,
) -> Engine[None]:
    """Run a search until every part of it has ended, and split it whenever a thread is free.

    `explore` searches all that is open in a state, with the allowances that it is given. At any of
    its yields `split` may be called, to move some of that to a new state, or return None. There are
    never more states than threads, and a state does `price` units of work between two splits.
    `wary` is as for `Turns`.
    """
    if threads <= 1:
        return explore(first, slices())
    team, splitting = Team(threads, wary=wary), threading.Lock()

    def part(state: T) -> Engine[None]:
        owed = 0.0
        with closing(explore(state, team.paced(slices()))) as exploring:
            for work in exploring:
                if (owed := owed - work) <= 0 and team.wants_help:
                    with splitting:
                        if team.wants_help and (other := split(state)) is not None:
                            team.spawn(part(other))
                            owed = price
                yield work

    team.spawn(part(first))
    return team.run()


class Fork(Generic[T]):
    """Where the two parts of a split sum meet.

    Each part keeps all that is above the fork. The first to finish leaves its value and ends; the
    other adds that to its own, and goes on upwards. So no thread ever waits for another.
    """

    def __init__(self) -> None:
        self.first: T | None = None
        self._lock = threading.Lock()

    def meet(self, value: T) -> T | None:
        """Return the other part's value if it is there; or else leave this one, and return None."""
        with self._lock:
            if (first := self.first) is None:
                self.first = value
        return first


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
