"""Long, narrow models: bucket elimination (Dechter, 1999) with hardly any bookkeeping.

Where every cluster is tiny, as in a hidden Markov model or a tree, a contraction tree costs far
more to plan and to hold than its arithmetic does. Here a bucket is a list of tables and one small
message, in logarithms whose largest is zero. Going back, a bucket gets the posterior of its
message's scope in place of the message, and shares it among the states of its variable.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from orand.inference.arcs import lower_to_zero, to_weights
from orand.inference.exact.plan import Plan, Sums
from orand.inference.settings import settings
from orand.model.tables import Tables
from orand.runtime.arrays import Floats, Ints, Numbers, Worlds, full, ints, zeros
from orand.runtime.engine import SLICE, Engine
from orand.runtime.kernels import expect, inline, kernel
from orand.runtime.randomness import Stream, categorical, stream
from orand.structure.graph import primal_graph
from orand.structure.sweep import sweep_stages

_MOST_BITS = 8
_MOST_ENTRIES = 1 << _MOST_BITS  # of a cluster
_PER_INPUT, _PER_ENTRY = 25, 8  # work, besides one unit for each entry of each input
_MOST_WORK = 5 * SLICE  # of one bucket, which cannot pause
_TREE_SETUP, _TREE_RUN = 1200, 500  # work for each table, of a contraction tree


class _BucketLists(NamedTuple):
    """Bucket b sums out `order[b]`. One more, the last, has the kept variables and sums nothing.

    Its inputs are numbered with the given tables first; bucket b's message is `given + b`.
    """

    order: Ints
    first_in: Ints  # each bucket is a linked list of inputs
    next_in: Ints
    scope_start: Ints  # of the messages
    scope: Ints
    start: Ints
    work: Ints  # of all the buckets before each


class _Scratch(NamedTuple):
    """What the bucket at hand works with. Its own variable changes fastest."""

    messages: Floats
    logs: Floats  # of each entry of the cluster
    place: Ints  # of each of those in one input
    stride: Ints  # of each variable in that input; zero between uses


@inline
def _span(tables: Tables, b: _BucketLists, table: int) -> slice:
    """Return where an input's scope lies, among those of the given tables or of the messages."""
    message = table - (len(tables.start) - 1)
    if message < 0:
        return slice(tables.scope_start[table], tables.scope_start[table + 1])
    return slice(b.scope_start[message], b.scope_start[message + 1])


@inline
def _states(tables: Tables, b: _BucketLists, bucket: int) -> int:
    return int(tables.sizes[b.order[bucket]]) if bucket < len(b.order) else 1


@inline
def _put(tables: Tables, b: _BucketLists, position: Ints, table: int) -> int:
    bucket, scopes = len(b.order), tables.scope if table < len(tables.start) - 1 else b.scope
    for variable in scopes[_span(tables, b, table)]:
        bucket = min(bucket, position[variable])
    b.next_in[table], b.first_in[bucket] = b.first_in[bucket], table
    return bucket


@kernel
def _arrange(tables: Tables, b: _BucketLists, position: Ints, keep: Ints, height: Ints) -> bool:
    """Put every table and message in its bucket. Return False as soon as a bucket is too large."""
    given, end = len(tables.start) - 1, 0
    for table in range(given):
        _put(tables, b, position, table)
    for bucket in range(len(b.order) + 1):
        begin, last, inputs = end, bucket == len(b.order), 0
        entries = states = _states(tables, b, bucket)
        for variable in keep[: len(keep) * last]:
            b.scope[end], end, entries = variable, end + 1, entries * tables.sizes[variable]
        table = b.first_in[bucket]
        while table >= 0 and entries <= _MOST_ENTRIES:
            for variable in (tables.scope if table < given else b.scope)[_span(tables, b, table)]:
                fresh = position[variable] > bucket and tables.sizes[variable] > 1
                for place in range(begin, end):
                    fresh = fresh and b.scope[place] != variable
                if fresh and entries <= _MOST_ENTRIES:
                    b.scope[end], end, entries = variable, end + 1, entries * tables.sizes[variable]
            table, inputs = b.next_in[table], inputs + 1
        work = inputs * (_PER_INPUT + entries) + _PER_INPUT + _PER_ENTRY * entries
        if entries > _MOST_ENTRIES:
            return False
        b.scope_start[bucket + 1], b.start[bucket + 1] = end, b.start[bucket] + entries // states
        b.work[bucket + 1] = b.work[bucket] + work
        if not last:
            above = _put(tables, b, position, given + bucket)
            height[above] = max(height[above], height[bucket] + 1)
    return True


@inline
def _list_places(tables: Tables, b: _BucketLists, w: _Scratch, bucket: int, table: int) -> None:
    given, stride = len(tables.start) - 1, 1
    scope = (tables.scope if table < given else b.scope)[_span(tables, b, table)]
    for k in range(len(scope) - 1, -1, -1):
        w.stride[scope[k]] = stride
        stride *= tables.sizes[scope[k]]
    w.place[0] = tables.start[table] if table < given else b.start[table - given]
    length = _states(tables, b, bucket)
    for state in range(1, length):
        w.place[state] = w.place[state - 1] + w.stride[b.order[bucket]]
    for k in range(b.scope_start[bucket + 1] - 1, b.scope_start[bucket] - 1, -1):
        stride, size = w.stride[b.scope[k]], tables.sizes[b.scope[k]]
        for j in range(length * (size - 1)):
            w.place[length + j] = w.place[j] + stride
        length *= size
    for variable in scope:
        w.stride[variable] = 0


@inline
def _gather(tables: Tables, b: _BucketLists, w: _Scratch, bucket: int, scale: Floats) -> slice:
    """Add up a bucket's inputs, and return the part of `logs` that holds the sum. Its largest entry
    is moved into `scale` after each input, so that even a hub's many inputs lose no digits."""
    logs = w.logs[: (b.start[bucket + 1] - b.start[bucket]) * _states(tables, b, bucket)]
    for j in range(len(logs)):
        logs[j] = 0.0
    table, scale[bucket] = b.first_in[bucket], 0.0
    while table >= 0:
        _list_places(tables, b, w, bucket, table)
        values = tables.values if table < len(tables.start) - 1 else w.messages
        for j in range(len(logs)):
            logs[j] += values[w.place[j]]
        scale[bucket] += lower_to_zero(logs)
        table = b.next_in[table]
    return slice(0, len(logs))


@kernel
def _send(
    tables: Tables, b: _BucketLists, w: _Scratch, scale: Floats, first: int, end: int
) -> None:
    for bucket in range(first, end):
        logs, states = w.logs[_gather(tables, b, w, bucket, scale)], _states(tables, b, bucket)
        message = w.messages[b.start[bucket] : b.start[bucket + 1]]
        for row in range(len(message)):
            top, total = to_weights(logs[row * states : (row + 1) * states])
            message[row] = top + math.log(total) if total else top


@kernel
def _send_back(
    tables: Tables,
    b: _BucketLists,
    w: _Scratch,
    scale: Floats,
    beliefs: Floats,
    first: int,
    end: int,
) -> None:
    given = len(tables.start) - 1
    for bucket in range(end - 1, first - 1, -1):
        masses, states = w.logs[_gather(tables, b, w, bucket, scale)], _states(tables, b, bucket)
        for row in range(len(masses) // states):
            own = masses[row * states : (row + 1) * states]
            total = to_weights(own)[1]
            share = w.messages[b.start[bucket] + row] / total if total else 0.0
            for state in range(states):
                own[state] *= share
        table = b.first_in[bucket]
        while table >= 0:
            _list_places(tables, b, w, bucket, table)
            out = beliefs if table < given else w.messages
            for j in range(len(masses)):
                out[w.place[j]] = 0.0
            for j in range(len(masses)):
                out[w.place[j]] += masses[j]
            table = b.next_in[table]


@kernel
def _draw(
    tables: Tables,
    b: _BucketLists,
    w: _Scratch,
    scale: Floats,
    worlds: Worlds,
    random: Stream,
    first: int,
    end: int,
) -> None:
    for bucket in range(min(end, len(b.order)) - 1, first - 1, -1):
        masses, states = w.logs[_gather(tables, b, w, bucket, scale)], _states(tables, b, bucket)
        for entry in range(0, len(masses), states):
            total = to_weights(masses[entry : entry + states])[1]
            for j in range(entry, entry + states * (total > 0)):
                masses[j] /= total
        for sample in range(worlds.shape[1]):
            entry = 0
            for variable in b.scope[b.scope_start[bucket] : b.scope_start[bucket + 1]]:
                entry = entry * tables.sizes[variable] + int(worlds[variable, sample])
            own = masses[entry * states : (entry + 1) * states]
            worlds[b.order[bucket], sample] = categorical(own, 1.0, random)


class NarrowPlan(Plan):
    """Bucket elimination along a simple order. It holds no table between runs."""

    def __init__(
        self, tables: Tables, buckets: _BucketLists, keep: list[int], back: bool, height: int
    ) -> None:
        self._tables, self._buckets, self._back = tables._replace(values=np.empty(0)), buckets, back
        self._shape = tables.sizes[keep].tolist()
        self.cutset, self.fits, self.height = [], True, height + len(keep)
        self.order = np.concatenate([buckets.order, np.flatnonzero(tables.sizes == 1), ints(keep)])
        self.width = int(np.diff(buckets.scope_start[:-1]).max(initial=len(keep) - 1).clip(0))
        self.work = float(buckets.work[-1]) * (2.5 if back else 1)
        numbers = buckets.start[-1] + 3 * len(tables.sizes) + tables.start[-1] * back
        self.memory = 8 * int(numbers) + sum(array.nbytes for array in buckets)

    def run(self, values: Floats, weights: Floats | None = None) -> Engine[Sums]:
        tables, b = self._tables._replace(values=values), self._buckets
        scratch, scale = yield from self._forward(tables)
        root, beliefs = scratch.messages[b.start[-2] :], np.zeros(len(values) * self._back)
        sums = Sums((root + scale.sum()).reshape(self._shape), beliefs)
        if self._back and sums.log_sum > -math.inf:
            root[:] = 1.0 if weights is None else weights
            for first, end, work in reversed(self._stretches(0)):
                _send_back(tables, b, scratch, scale, beliefs, first, end)
                yield work
        return sums

    def draw(self, values: Floats, worlds: Numbers, random: np.random.Generator) -> Engine[bool]:
        tables, luck = self._tables._replace(values=values), stream(int(random.integers(1 << 62)))
        scratch, scale = yield from self._forward(tables)
        if scratch.messages[-1] + scale.sum() == -math.inf:
            return False
        worlds[tables.sizes == 1] = 0
        for first, end, work in reversed(self._stretches(15 * worlds.shape[1])):
            _draw(tables, self._buckets, scratch, scale, worlds, luck, first, end)
            yield work
        return True

    def _forward(self, tables: Tables) -> Engine[tuple[_Scratch, Floats]]:
        b, room, count = self._buckets, _MOST_ENTRIES, len(tables.sizes)
        scratch = _Scratch(np.empty(b.start[-1]), np.empty(room), zeros(room), zeros(count))
        scale = np.zeros(len(b.first_in))
        for first, end, work in self._stretches(0):
            _send(tables, b, scratch, scale, first, end)
            yield work
        return scratch, scale

    def _stretches(self, extra: int) -> list[tuple[int, int, int]]:
        """Runs of buckets, with their work, of about a slice if each takes `extra` besides."""
        before = self._buckets.work + extra * np.arange(len(self._buckets.work))
        expect(before[-1])
        ends = np.searchsorted(before, np.arange(0, before[-1] + SLICE, SLICE))
        ends = np.unique(np.minimum(ends, len(before) - 1))
        return list(zip(ends[:-1].tolist(), ends[1:].tolist(), np.diff(before[ends]).tolist()))


def _orders(tables: Tables) -> Iterator[Ints]:
    """Yield the orders worth trying. Time series are mostly written in order, and a sweep takes any
    tree from its leaves."""
    yield np.arange(len(tables.sizes))[::-1]
    yield np.arange(len(tables.sizes))
    yield np.argsort(sweep_stages(primal_graph(tables)), kind="stable")


def narrow_plan(tables: Tables, keep: list[int], back: bool, runs: float = 1) -> Plan | None:
    """Return a plan by buckets if some simple order makes it cheaper than a contraction tree."""
    count, shape = len(tables.sizes), tables._replace(values=np.empty(0))
    largest = np.diff(tables.start).max(initial=0)
    if tables.number < settings.narrow_tables or largest > _MOST_ENTRIES:
        return None
    if len(keep) > _MOST_BITS or math.prod(tables.sizes[keep].tolist()) > _MOST_ENTRIES:
        return None
    expect(100 * tables.number)
    summed = tables.sizes > 1
    summed[keep] = False
    for order in _orders(shape):
        order = order[summed[order]]
        position, number = full(count, len(order)), len(order) + 1
        position[order] = np.arange(len(order))
        b = _BucketLists(
            order,
            first_in=full(number, -1),
            next_in=zeros(tables.number + number),
            scope_start=zeros(number + 1),
            scope=np.empty((_MOST_BITS + 1) * number, np.int64),
            start=zeros(number + 1),
            work=zeros(number + 1),
        )
        if not _arrange(shape, b, position, ints(keep), height := zeros(number)):
            continue
        is_cheap = b.work[-1] < (_TREE_SETUP / runs + _TREE_RUN) * max(tables.number, count)
        if is_cheap and np.diff(b.work).max() < _MOST_WORK:
            b = b._replace(scope=b.scope[: b.scope_start[-1]])
            return NarrowPlan(tables, b, keep, back, int(height[-1]))
    return None
