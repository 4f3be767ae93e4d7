"""One join graph for weighted mini-buckets, belief propagation, search and proposals.

Its clusters are mini-buckets. Messages make them a forest, and the clusters of one bucket are
joined by edges that carry only its variable (Mateescu, Kask, Gogate and Dechter, 2010). Whatever
the weights and shifts, after a forward pass the log weight of every world is exactly

    log_total + the residuals of all clusters - the shifts of all clusters.
"""

import math
from dataclasses import dataclass

import numpy as np

from orand.inference.approximate import join_graph_kernels as passes
from orand.inference.approximate.join_graph_kernels import MESSAGE, RETURN, Clusters
from orand.inference.arena import arena, reversed_scopes
from orand.inference.table_kernel import new_walk
from orand.model.tables import Tables
from orand.runtime.arrays import Flags, Floats, Ints, runs, starts, zeros
from orand.runtime.engine import SLICE, Engine
from orand.runtime.kernels import expect
from orand.runtime.lazy import cached_property
from orand.structure.buckets import BucketScheme, bucket_scheme

MOST_ENTRIES = 2**24  # of all the clusters of a bucket, whose work cannot be interrupted
_UNPRICED = 1 << 17  # numbers, which is finer than any cap is kept


@dataclass(frozen=True)
class Layout:
    """A join graph before any of its tables exists, with its price."""

    tables: Tables
    order: Ints
    buckets: BucketScheme
    conditionals: Ints | None = None  # tables whose clusters start with all the weight

    @cached_property
    def split(self) -> Flags:
        counts = np.bincount(self.buckets.variable, minlength=len(self.order))
        return np.asarray(counts[self.buckets.variable] > 1)

    @cached_property
    def entries(self) -> Floats:
        return self.buckets.entries * self.tables.sizes[self.buckets.variable]

    @property
    def i_bound(self) -> int:
        return int(np.diff(self.buckets.scope_start).max(initial=-1)) + 1

    @property
    def work(self) -> float:
        """The work of one forward and one backward pass."""
        prices = passes.CLUSTER_WORK + passes.ENTRY_WORK * self.entries
        return float(prices @ (2 + self.split))

    @property
    def memory(self) -> float:
        numbers = self.entries.sum() + self.entries.max(initial=0) + len(self.tables.values)
        numbers += self.buckets.entries @ (1 + self.split)
        # The model's graph, its orders and its guide.
        numbers += max(16 * len(self.tables.scope) - _UNPRICED, 0)
        return 8 * float(numbers + 8 * len(self.buckets.scope) + 30 * len(self.entries))


def lay_out(
    tables: Tables,
    order: Ints,
    memory: float,
    work: float = math.inf,
    i_bound: int | None = None,
    conditionals: Ints | None = None,
) -> Engine[Layout]:
    """Return the layout with the largest clusters within the limits, or else one whose clusters are
    no larger than the tables."""
    low, high = -1, int(math.log2(max(min(MOST_ENTRIES, work / 4, memory / 16), 1)))
    best, bits = None, high
    while low < high:
        buckets = bucket_scheme(tables, order, 2.0**bits, i_bound or 1 << 30)
        layout = Layout(tables, order, buckets, conditionals)
        yield 200_000 + 100 * len(tables.scope)
        largest = np.bincount(buckets.variable, layout.entries).max()
        if layout.memory > memory or layout.work > work or largest > MOST_ENTRIES:
            high = bits - 1
        elif layout.buckets.exact:
            return layout
        else:
            best, low = layout, bits
        bits = (low + high + 1) // 2
    return best or layout


def _all_tables(layout: Layout) -> Tables:
    """Return the given tables, followed by room for each cluster's message, residual, return and
    belief. A cluster's variable changes slowest."""
    tables, buckets = layout.tables, layout.buckets
    count = len(buckets.variable)
    message_start = buckets.scope_start
    message_scope = reversed_scopes(message_start, buckets.scope)
    cluster_scope = np.insert(message_scope, message_start[:-1], buckets.variable)
    arities, belief_room = np.diff(message_start), np.zeros(count)
    belief_room[-1] = layout.entries.max()
    whole = arena(
        tables,
        starts(np.concatenate([arities, arities + 1] * 2)),
        np.concatenate([message_scope, cluster_scope] * 2),
        np.concatenate(
            [buckets.entries, layout.entries, buckets.entries * layout.split, belief_room]
        ),
    )
    # Beliefs share one room, and only a split bucket needs its messages after the forward pass.
    messages, _, returns, _ = whole.start[tables.number : -1].reshape(4, count)
    np.copyto(returns, messages, where=~layout.split)
    return whole


def _magnitude(tables: Tables) -> float:
    """A bound on the size of any sum of finite entries and logarithms of domain sizes."""
    finite = np.abs(np.where(tables.values > -np.inf, tables.values, 0.0))
    largest = np.maximum.reduceat(finite, tables.start[:-1])
    return float(largest.sum() + np.log(tables.sizes[tables.scope]).sum())


class JoinGraph:
    """The tables, weights and shifts of a layout, and the passes over them. Every variable must be
    in some table, and no scope may be empty."""

    log_total: float  # the sum of the messages that have no scope

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        buckets, sizes = layout.buckets, layout.tables.sizes
        count = len(buckets.variable)
        copy_start = starts(sizes[buckets.variable])
        self.clusters = Clusters(
            tables=_all_tables(layout),
            given=buckets.given,
            bucket_start=np.flatnonzero(np.diff(buckets.variable, prepend=-1, append=-2)),
            variable=buckets.variable,
            input_start=buckets.input_start,
            inputs=buckets.inputs,
            split=layout.split,
            weight=np.ones(count),
            entropy=np.zeros(count),
            copy_start=copy_start,
            shift=np.zeros(copy_start[-1]),
            move=np.zeros(copy_start[-1]),
            belief=np.zeros(copy_start[-1]),
            top=np.zeros(passes.CHUNK),
            total=np.zeros(passes.CHUNK),
            one_input=zeros(1),
        )
        self.state = runs(starts(sizes), buckets.variable)[1]  # that each copy stands for
        self.roots = np.flatnonzero(np.diff(buckets.scope_start) == 0)
        self._walk = new_walk(self.clusters.tables, int(np.diff(buckets.input_start).max()))
        self._magnitude = _magnitude(layout.tables)

    def table(self, kind: int, clusters: Ints) -> Ints:
        """Where in `clusters.tables` these clusters have their tables of one kind."""
        return self.clusters.given + kind * len(self.clusters.variable) + clusters

    def _root_entries(self, kind: int) -> Ints:
        return self.clusters.tables.start[self.table(kind, self.roots)]

    def forward(
        self, step: float = 0.0, *, propagating: bool = False, buckets: int | None = None
    ) -> Engine[float]:
        """Move the shifts by this share of the way, and send all messages, or only those of the
        first few buckets."""
        expect(self.layout.work)
        c, bucket = self.clusters, 0
        if buckets is not None:
            c = c._replace(bucket_start=c.bucket_start[: buckets + 1])
        while bucket + 1 < len(c.bucket_start):
            work, bucket = passes.forward(c, self._walk, propagating, float(step), bucket, SLICE)
            yield work
        self.log_total = math.fsum(c.tables.values[self._root_entries(MESSAGE)].tolist())
        return self.log_total

    def backward(self) -> Engine[None]:
        """Find every cluster's belief and entropy. This spends the messages."""
        self.clusters.tables.values[self._root_entries(RETURN)] = 1.0
        yield from self.spread(np.arange(len(self.clusters.variable)))

    def spread(self, chosen: Ints) -> Engine[None]:
        """The backward pass over some clusters, with all those below them."""
        falling, done = chosen[::-1].copy(), 0
        while done < len(falling):
            work, done = passes.backward(self.clusters, self._walk, falling, done, SLICE)
            yield work

    def per_bucket(self, values: Floats) -> Floats:
        """For each cluster, the sum of these values over the clusters of its bucket."""
        variable = self.clusters.variable
        return np.asarray(np.bincount(variable, values)[variable], np.float64)

    def per_state(self, values: Floats) -> Floats:
        """For each state of each variable, the sum of these values over its copies."""
        return np.asarray(np.bincount(self.state, values), np.float64)

    def marginals(self) -> Floats:
        """The weighted mean of the clusters' beliefs, after a backward pass."""
        c = self.clusters
        sizes = c.tables.sizes
        mean = self.per_state(c.belief * np.repeat(np.abs(c.weight), sizes[c.variable])) + 1e-300
        totals: Floats = np.add.reduceat(mean, starts(sizes)[:-1])
        return mean / np.repeat(totals, sizes)

    def rounding(self) -> float:
        """A bound on the error of `log_total`, and of any sum of residuals along a world.

        Each operation errs by a few units in the last place of a value that is no larger than the
        magnitude, and a power sum passes errors on without enlarging them. Shifts that fail to
        cancel count too, so this is of no use after belief propagation.
        """
        c = self.clusters
        magnitude = self._magnitude + np.abs(c.shift).sum() + np.abs(c.move).sum() + 1
        operations = c.given + 8 * len(c.variable)
        leftover = np.abs(self.per_state(c.shift)).sum()
        return float(2.0**-51 * (operations * magnitude + 16 * len(c.shift)) + leftover)
