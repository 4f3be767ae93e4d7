"""A chance variable on which nothing known depends is averaged out at once (Shachter, 1986)."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from orand.inference.arena import arena
from orand.inference.table_kernel import SUM_PRODUCT, Steps, run_steps
from orand.model.tables import pack
from orand.problem.potential import BucketQueue, Potential, absorbed, axes_of, entries_of
from orand.problem.situation import Situation
from orand.runtime.arrays import ints
from orand.runtime.engine import Engine, finish

STEP = 20_000  # the work of a few calls to NumPy
_COMPILED = 1 << 15  # entries of a product, from which the table kernel is quicker than NumPy


def averaged(utility: Potential, conditional: Potential, over: list[int]) -> Potential:
    """Return a utility times a conditional, summed over some variables."""
    axes = axes_of([utility, conditional])
    label = {v: k for k, v in enumerate(axes)}
    scope = tuple(v for v in label if v not in over)
    first, second, out = ([label[v] for v in s] for s in (utility.scope, conditional.scope, scope))
    if math.prod(axes.values()) < _COMPILED or utility.table.dtype != np.float64:
        table = np.einsum(utility.table, first, conditional.table, second, out)
        return Potential(scope, np.asarray(table))
    # The utility's own variables come last, so that the kernel reads it in long runs.
    scope = tuple(sorted(scope, key=utility.scope.__contains__))
    out, sizes = [label[v] for v in scope], ints(list(axes.values()))
    inputs = pack(sizes, [(first, utility.table), (second, conditional.table)], np.float64)
    tables = arena(inputs, ints([0, len(out)]), ints(out), np.prod(sizes[out], keepdims=True))
    finish(run_steps(SUM_PRODUCT, tables, Steps(ints([2]), ints([0, 2]), ints([0, 1]))))
    return Potential(scope, tables.array(2).copy())


def averaged_back(
    situation: Situation,
    utilities: Iterable[Potential],
    stage: int,
    fitted: Callable[[Potential, Potential], Potential | None],
    work: int = 5,
) -> Engine[list[Potential]]:
    """Average out the chance variables outside the past of a stage, children first.

    `fitted` sees a utility and the conditional that it is about to meet. It gives the table to go
    on with, or None to leave the utility as it is. `work` is that of an entry.
    """
    timeline, count = situation.timeline, len(situation.table_of)
    past_from, depth = timeline.past_from.item, timeline.depth.item

    def rank(variable: int) -> int:
        return (depth(variable) + 1) * count + variable if past_from(variable) > stage else 0

    buckets, left = BucketQueue(rank, utilities), []
    for place, bucket in buckets:
        conditional = situation.conditional(place % count)
        for utility in absorbed(bucket):
            if (ready := fitted(utility, conditional)) is None:
                left.append(utility)
            else:
                buckets.add([averaged(ready, conditional, [place % count])])
                yield STEP + work * entries_of([ready, conditional])
    return absorbed(left + buckets.rest())
