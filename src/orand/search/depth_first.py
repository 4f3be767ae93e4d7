"""Running the kernel of a depth-first branch and bound to its end, on one thread or several."""

from collections.abc import Callable, Iterator
from typing import Protocol, TypeVar

from orand.records.incumbent import Incumbent
from orand.runtime.arrays import Ints
from orand.runtime.engine import Engine
from orand.runtime.workers import stealing

DEPTH, NODES, WORK = range(3)  # the first registers of every such kernel
PAUSED, LEAF, EXHAUSTED = range(3)  # what it returns


class _State(Protocol):
    @property
    def registers(self) -> Ints: ...


S = TypeVar("S", bound=_State)


def exhaust(
    incumbent: Incumbent,
    first: S,
    advance: Callable[[S, int], int],
    world_of: Callable[[S], Ints],
    split: Callable[[S], S | None],
    threads: int,
    price: float = 0,
) -> Engine[None]:
    """Prove the incumbent's list, by offering it the world of every leaf under its cutoff.

    `advance` searches on for an allowance of work. `split` and `price` are as for `stealing`.
    """

    def explore(state: S, allowances: Iterator[int]) -> Engine[None]:
        for allowance in allowances:
            state.registers[[NODES, WORK]] = 0
            outcome = advance(state, allowance)
            incumbent.stats["nodes"] += int(state.registers[NODES])
            if outcome == LEAF:
                incumbent.offer(world_of(state))
            yield int(state.registers[WORK]) + (100_000 if outcome == LEAF else 10_000)
            if outcome == EXHAUSTED:
                return

    yield from stealing(first, explore, split, threads, price)
    incumbent.raise_lower(incumbent.cutoff)
