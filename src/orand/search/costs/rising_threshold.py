"""A lower bound that rises while depth-first search runs.

Search is repeated under a rising threshold, as in IDA* with controlled re-expansion (Sarkar et al.,
1991). Each step is sized from the last so that a round takes a few times the work of the one
before: all the early rounds then cost less than the last, and a poor incumbent costs nothing.
"""

import math
from collections.abc import Callable

from orand.records.incumbent import Incumbent
from orand.runtime.engine import Engine, measured

_GROWTH = 5.0
_TRIVIAL = 100_000  # work that says nothing about how the search grows


def _first_step(incumbent: Incumbent) -> float:
    """Return a small part of the gap, and of what the entries of one table differ by."""
    values = incumbent.tables.values[:: len(incumbent.tables.values) // 2000 + 1]
    finite = values[(values > 0) & (values < incumbent.cutoff)]
    spread = float(finite.mean()) if len(finite) else math.inf
    return max(min(spread / 20, (incumbent.cutoff - incumbent.lower) / 8), incumbent.granule)


def rising_threshold(below: Callable[[int], Engine[int]], incumbent: Incumbent) -> Engine[None]:
    """Prove the incumbent's list by calls of `below` with ever higher thresholds.

    `below(t)` offers the best worlds under t, and returns a lower bound on the others.
    """
    before, step = 0, _first_step(incumbent)
    while not incumbent.proved:
        threshold = incumbent.lower + max(int(step), incumbent.granule)
        if threshold + step / 2 >= incumbent.cutoff:
            threshold = incumbent.cutoff
        bound, spent = yield from measured(below(threshold))
        incumbent.raise_lower(bound)
        if before:
            grown = (spent + _TRIVIAL) / (before + _TRIVIAL)
            step *= min(max(math.log(_GROWTH) / math.log(max(grown, 1.01)), 0.5), 2.5)
        before = spent
