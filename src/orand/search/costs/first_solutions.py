"""Good solutions without proof: local and large-neighbourhood search by turns."""

import functools
import itertools
import math
from collections import deque
from collections.abc import Callable

from orand.propagation.table_oracle import possible_world
from orand.records.incumbent import Incumbent
from orand.runtime.arrays import Ints
from orand.runtime.engine import Engine, Task, measured
from orand.search.costs.local_search import LocalSearch, softened
from orand.search.costs.neighbourhoods import Neighbourhoods

_STRENGTHS = (0.3, 1.0, 0.1, 10.0)  # of penalties
_HEATS = (1.0, 3.0, 1.0, 20.0)
_LONGEST_RUN = 2e8
_LONG_RUN = 3e7  # from here on, it pays to search dense parts and to ask the SAT oracle


def first_solutions(
    incumbent: Incumbent, memory: float, seed: int, hints: deque[Ints] | None = None
) -> Engine[None]:
    """Offer ever better worlds, and end only on a proof that nothing is feasible.

    Runs get longer. Each one's result is fused with the best so far, as are the `hints` that other
    engines leave.
    """
    work = max(1e6, 10.0 * len(incumbent.tables.values))
    tables = softened(incumbent.tables)
    walk = LocalSearch(incumbent, tables, seed)
    best = yield from walk.guided(work, _STRENGTHS[0])
    parts = Neighbourhoods(incumbent, tables, seed, memory)
    oracle = Task(_satisfy(incumbent))
    rebuilding = 1.0  # its share, which follows its luck
    for number in itertools.count(1):
        bits = min(max(math.log2(work / len(best)) - 3, 8), 17)
        improve = functools.partial(parts.improve, bits=bits)
        for run in (
            walk.anneal(work, _HEATS[number % len(_HEATS)]),
            walk.guided(work, _STRENGTHS[number % len(_STRENGTHS)]),
        ):
            known = [best, (yield from _repeat(improve, (yield from run), work / 4))]
            known += [solution.world for solution in incumbent.best[:1]]
            while hints:
                known.append(hints.pop())
            best, *others = sorted(known, key=parts.cost)
            for other in others:
                best = yield from parts.fuse(best, other, bits + 2)
        best = yield from _repeat(improve, best, work / 2)
        if work >= _LONG_RUN:
            before, rebuild = parts.cost(best), functools.partial(parts.rebuild, work=work / 8)
            best = yield from _repeat(rebuild, best, rebuilding * work)
            rebuilding = 6.0 if parts.cost(best) < before else max(rebuilding / 2, 1.0)
            if not incumbent.best:
                yield from oracle.advance(4 * work)
        if incumbent.proved:
            return
        work = min(2 * work, _LONGEST_RUN)


def _repeat(step: Callable[[Ints], Engine[Ints]], world: Ints, work: float) -> Engine[Ints]:
    """Apply a step to its own result until this much work is done."""
    while work > 0:
        world, spent = yield from measured(step(world))
        work -= spent
    return world


def _satisfy(incumbent: Incumbent) -> Engine[None]:
    """Ask the SAT oracle for a possible world, and offer it or prove that there is none."""
    world = yield from possible_world(incumbent.tables)
    if world is None:
        incumbent.raise_lower(incumbent.cutoff)
    else:
        incumbent.offer(world)
