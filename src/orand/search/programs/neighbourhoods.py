"""Large-neighbourhood search of a 0-1 program (Shaw, 1998).

A region grows from one inequality along shared variables. The best solution is kept outside it, and
the rest is searched with linear bounds for a short while. The region widens while those searches
end, and narrows when they do not. It finds solutions, and proves nothing.
"""

import itertools

import numpy as np

from orand.problem.knapsacks import FREE, Program
from orand.records.incumbent import Incumbent
from orand.runtime.arrays import Flags, distinct, grouped, owners, runs
from orand.runtime.engine import Engine
from orand.search.programs.program_root import search_part
from orand.search.programs.program_search import Strategy

_FIRST_SIZE = 100  # A region has so many variables at first.
_WORK = 1.5e7  # One search may take this much, besides a little for each term.
_WAIT = 2_000_000  # It is the turn that is passed while there is no solution.
_GROWTH = 1.15


def neighbourhood_search(
    program: Program, incumbent: Incumbent, strategy: Strategy
) -> Engine[None]:
    """Offer ever better solutions, once there is one. It never ends."""
    regions, count = _Regions(program, strategy.seed), len(program.costs)
    sizes, work = [_FIRST_SIZE * 1.0] * 2, _WORK + 300 * program.terms
    for attempt in itertools.count():
        while not incumbent.best:
            yield _WAIT
        yield 1_000_000 + 50 * program.terms
        world, kind = incumbent.best[0].world, attempt % 2
        is_free = regions.grown(sizes[kind])
        if kind:  # Where most variables have one value, the others are the decisions that matter.
            is_free |= world == (world.mean() > 0.5)
        values = np.where(is_free, FREE, world)
        ended = yield from search_part(
            program, values, incumbent, strategy, work * (1 + attempt / 100)
        )
        sizes[kind] = min(sizes[kind] * _GROWTH, count) if ended else max(sizes[kind] / _GROWTH, 5)


class _Regions:
    def __init__(self, program: Program, seed: int) -> None:
        self._start, self._variable = program.inequalities.start, program.inequalities.literal >> 1
        self._use_start, terms = grouped(self._variable, len(program.costs))
        self._use, self._luck = owners(self._start)[terms], np.random.default_rng(seed)

    def grown(self, size: float) -> Flags:
        """Flags for about so many variables, which are taken an inequality at a time."""
        luck, inside = self._luck, np.zeros(len(self._use_start) - 1, np.bool_)
        members = self._variable[:0]
        for _ in range(int(size)):
            if len(members) >= size:
                break
            near = self._use[runs(self._use_start, luck.permutation(members)[:8])[1]]
            pool = near if len(near) and luck.random() < 0.95 else self._use
            chosen = luck.choice(pool, 1 + len(members) // 30)
            new = distinct(self._variable[runs(self._start, chosen)[1]])
            new = luck.permutation(new[~inside[new]])[: int(size / 4) + 1]
            inside[new], members = True, np.append(members, new)
        return inside
