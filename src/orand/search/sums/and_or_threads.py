"""AND/OR search for sums, on one thread or several.

A search is split at the shallowest OR node of its path that has states still to come. A copy, with
caches of its own, takes every other one of those, and each of the two gives the other's states a
weight of zero. They meet at that node as `Fork` describes.

Each copy fills its caches for itself. So a search is split only once it has filled them more than
once, as tree search and cutset conditioning do, and search of the context-minimal graph does not.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from orand.inference.settings import settings
from orand.propagation.propagator import Propagator
from orand.records.statistics import count_nodes
from orand.runtime.arrays import Ints
from orand.runtime.engine import Engine
from orand.runtime.workers import Fork, copied, stealing
from orand.search.sums.and_or_sum import AND_NODES, HERE, START, Space, begin_search, search

_READ_ONLY = (
    *Space._fields[: Space._fields.index("value")],
    *("owner", "member_start", "constraint", "entry_start", "possible", "strides"),
)


@dataclass
class _Part:
    space: Space
    propagator: Propagator
    forks: list[tuple[int, Fork[tuple[float, Ints]]]]  # with the variable at which each began


def count_search(s: Space, stats: dict[str, Any]) -> None:
    """Move the tallies of a space to the statistics."""
    count_nodes(stats, *s.tallies.tolist())
    s.tallies[:] = 0


def search_all(
    s: Space, p: Propagator, propagate: bool, stats: dict[str, Any], threads: int
) -> Engine[tuple[Space, Propagator]]:
    """Search from the root, and return the space and the propagator that have finished."""
    last, nodes, filling = _Part(s, p, []), 0, int(np.diff(s.cache_start) @ s.tables.sizes)

    def explore(part: _Part, allowances: Iterator[int]) -> Engine[None]:
        nonlocal last, nodes
        while part.space.counters[HERE] >= 0 or (part.forks and _pass_fork(part)):
            work = search(part.space, part.propagator, propagate, next(allowances))
            nodes += int(part.space.tallies[AND_NODES])
            count_search(part.space, stats)
            if part.space.counters[HERE] < 0 and not part.forks:
                last = part
            yield work

    def split(part: _Part) -> _Part | None:
        return _split(part) if nodes > settings.cache_refills * filling else None

    begin_search(s, len(s.parent))
    yield from stealing(last, explore, split, threads, settings.split_work * 2 * s.value.nbytes)
    return last.space, last.propagator


def _split(part: _Part) -> _Part | None:
    s, variable, chosen = part.space, int(part.space.counters[HERE]), None
    while variable >= 0:
        rest = slice(s.state_start[variable] + s.state[variable] + 1, s.state_start[variable + 1])
        if s.state[variable] >= 0 and s.arc[rest].max(initial=-math.inf) > -math.inf:
            chosen = variable, rest
        variable = -1 if variable == s.counters[START] else int(s.parent[variable])
    if chosen is None:
        return None
    variable, rest = chosen
    part.forks.append((int(s.counters[START]), Fork()))
    s.counters[START] = variable
    other = copied(s, _READ_ONLY)
    other.counters[HERE], other.whole_total[variable] = variable, 0
    other.total[variable] = other.product[variable] = -math.inf
    states = rest.start + np.flatnonzero(s.arc[rest] > -math.inf)
    s.arc[states[::2]] = other.arc[states[1::2]] = -math.inf
    return _Part(other, copied(part.propagator, _READ_ONLY), list(part.forks))


def _pass_fork(part: _Part) -> bool:
    """Leave the sum of its states at the fork; or add the other's, and close the node again."""
    s, (start, fork) = part.space, part.forks.pop()
    variable = s.counters[START]
    if (first := fork.meet((float(s.total[variable]), s.whole_total[variable]))) is None:
        return False
    s.total[variable], s.product[variable] = np.logaddexp(s.total[variable], first[0]), -math.inf
    s.whole_total[variable] += first[1]
    s.counters[[HERE, START]] = variable, start
    return True
