"""One table with its scope, for passes that handle few tables and keep them apart."""

import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from types import EllipsisType
from typing import NamedTuple, TypeAlias

import numpy as np

from orand.model import batches
from orand.model.tables import Tables, pack
from orand.problem.settings import settings
from orand.runtime.arrays import Ints, Numbers
from orand.runtime.stopping import heed
from orand.runtime.workers import for_each

Piece: TypeAlias = tuple[int | slice | EllipsisType, ...]  # it indexes an array's last axes

_ALL = slice(None)


class Potential(NamedTuple):
    scope: tuple[int, ...]
    table: Numbers  # with an axis for each variable of the scope

    @property
    def axes(self) -> dict[int, int]:
        """The number of states of each variable."""
        return dict(zip(self.scope, self.table.shape))

    def along(self, scope: Sequence[int]) -> Numbers:
        """Return a view that broadcasts against a table over a wider scope."""
        own, table = self
        table = table.transpose([own.index(v) for v in scope if v in own])
        return table[(*[_ALL if v in own else None for v in scope], ...)]

    def reduced(self, variable: int, operator: np.ufunc) -> "Potential":
        """Return the potential without a variable, whose axis the operator folds."""
        table = operator.reduce(self.table, axis=self.scope.index(variable))
        return Potential(tuple(v for v in self.scope if v != variable), np.asarray(table))

    def following(self, rules: Mapping[int, "Potential"]) -> "Potential":
        """Return the potential with some variables set to the states that their rules choose."""
        if rules.keys().isdisjoint(self.scope):
            return self
        index = [rules.get(v) or Potential((v,), np.arange(n)) for v, n in self.axes.items()]
        axes = axes_of(index)
        table = np.empty(tuple(axes.values()), self.table.dtype)
        for piece, views in side_by_side(index, axes):
            table[piece] = self.table[tuple(views)]
        return Potential(tuple(axes), table)

    def in_memory_order(self) -> "Potential":
        """Return a view with its slowest axis first, which NumPy walks several times faster."""
        strides = dict(zip(self.scope, self.table.strides))
        scope = tuple(sorted(self.scope, key=lambda v: -strides[v]))
        return Potential(scope, self.along(scope))


def potentials(tables: Tables) -> Iterator[Potential]:
    """Yield a view of each table."""
    for _, part in batches.parts(tables):
        scope, shape = tuple(part.scope.tolist()), part.sizes[part.scope].tolist()
        places, entries = (itertools.pairwise(at.tolist()) for at in (part.scope_start, part.start))
        for (low, high), (first, last) in zip(places, entries):
            yield Potential(scope[low:high], part.values[first:last].reshape(shape[low:high]))


def packed(sizes: Ints, parts: Sequence[Potential]) -> Tables:
    """Return potentials as flat tables."""
    if len(parts) <= settings.tables_at_once:
        heed()
        return pack(sizes, parts, np.float64)
    return packed(sizes, parts[: len(parts) // 2]).joined(packed(sizes, parts[len(parts) // 2 :]))


def pieces(shape: Sequence[int], weight: int = 1) -> Iterator[Piece]:
    """Yield indices that cut an array into parts which stay in the processor's cache.

    Work can stop between them. Each entry stands for `weight` others.
    """
    axis = len(shape)
    while axis and weight * shape[axis - 1] <= settings.piece:
        axis -= 1
        weight *= shape[axis]
    if not axis:
        yield (...,)
        return
    step = max(settings.piece // weight, 1)
    for leading in itertools.product(*map(range, shape[: axis - 1])):
        for first in range(0, shape[axis - 1], step):
            heed()
            yield (..., *leading, slice(first, first + step), *[slice(None)] * (len(shape) - axis))


def side_by_side(
    parts: Sequence[Potential], axes: Mapping[int, int], whole: int = 0
) -> Iterator[tuple[Piece, list[Numbers]]]:
    """Yield each piece of a table with these axes, with views of the parts that fit it.

    The first `whole` axes are not cut.
    """
    scope, shape = tuple(axes), tuple(axes.values())
    views = [part.along(scope) for part in parts]
    if math.prod(shape) <= settings.piece:
        yield (...,), views
        return
    views = [np.broadcast_to(view, shape) for view in views]
    for piece in pieces(shape[whole:], math.prod(shape[:whole])):
        yield piece, [view[piece] for view in views]


def axes_of(parts: Iterable[Potential]) -> dict[int, int]:
    return {v: size for part in parts for v, size in zip(part.scope, part.table.shape)}


def entries_of(parts: Iterable[Potential]) -> int:
    """Return the number of entries of a table over all the variables of the parts."""
    return math.prod(axes_of(parts).values())


def layout_of(parts: Iterable[Potential]) -> dict[int, int]:
    """Return the axes of the parts, with those of the largest last and as they lie in memory."""
    largest, *others = sorted(parts, key=lambda part: -part.table.size)
    own = largest.in_memory_order().axes
    return {v: size for v, size in axes_of(others).items() if v not in own} | own


def added(parts: Sequence[Potential], threads: int = 1) -> Potential:
    """Return the sum of the parts, over all their variables."""
    if len(parts) == 1:
        return parts[0]
    axes = layout_of(parts)
    total = np.zeros(tuple(axes.values()), parts[0].table.dtype)

    def add(cut: tuple[Piece, list[Numbers]]) -> None:
        for view in cut[1]:
            total[cut[0]] += view

    for_each(side_by_side(parts, axes), add, threads)
    return Potential(tuple(axes), total)


def absorbed(parts: Sequence[Potential], threads: int = 1) -> list[Potential]:
    """Return potentials with the same sum, in which no scope lies within another."""
    if len(parts) < 2:
        return list(parts)
    groups: dict[frozenset[int], list[Potential]] = {}
    holding: dict[int, list[frozenset[int]]] = defaultdict(list)
    for part in sorted(parts, key=lambda part: -len(part.scope)):
        heed()
        own = frozenset(part.scope)
        hosts = min((holding[v] for v in own), key=len, default=groups)
        if (host := next(filter(own.issubset, hosts), own)) not in groups:
            groups[host] = []
            for variable in host:
                holding[variable].append(host)
        groups[host].append(part)
        if len(groups[host]) > settings.tables_at_once:
            groups[host] = [added(groups[host], threads)]
    return [added(group, threads) for group in groups.values()]


class BucketQueue:
    """Each potential waits under the highest rank of its variables; ranks count from 1."""

    def __init__(self, rank: Callable[[int], int], parts: Iterable[Potential] = ()) -> None:
        self._rank = rank
        self._waiting: dict[int, list[Potential]] = {}
        self._heap: list[int] = []
        self.add(parts)

    def add(self, parts: Iterable[Potential]) -> None:
        for part in parts:
            heed()
            rank = max(map(self._rank, part.scope), default=0)
            if rank not in self._waiting:
                self._waiting[rank] = []
                heapq.heappush(self._heap, -rank)
            self._waiting[rank].append(part)

    def __iter__(self) -> Iterator[tuple[int, list[Potential]]]:
        """Take them out from the highest rank down to 1, with any that are added meanwhile."""
        while self._heap and (rank := -self._heap[0]):
            heapq.heappop(self._heap)
            yield rank, self._waiting.pop(rank)

    def rest(self) -> list[Potential]:
        """Return the potentials of rank 0, which no bucket takes."""
        return self._waiting.get(0, [])
