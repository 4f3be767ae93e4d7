"""Mini-buckets with moment matching, and cost shifting over their join graph.

After Ihler, Flerova, Dechter and Otten (2012), "Join-graph based cost-shifting schemes". Each
mini-bucket keeps a cluster: a table over its message's scope and, last, its own variable. Costs
only ever move between clusters, so a world that matters always costs `constant` plus its entry
in every cluster, and no entry is negative.

A sweep up the order matches the min-marginals of each bucket's clusters and then moves every
cluster's message into its parent. That leaves the residual form: `constant` is the mini-bucket
bound, and the least cost of a cluster's own variable is zero in every context. A sweep down hands
the parents' costs back, so that the next sweep up can match them too.
"""

from typing import NamedTuple

import numpy as np

from orand.inference.table_kernel import add_axis
from orand.model.tables import Tables
from orand.runtime.arrays import TOP, Flags, Ints, Offsets, full, grouped, owners, starts, zeros
from orand.runtime.engine import Engine, slices
from orand.runtime.kernels import expect, helper, inline, kernel_of
from orand.structure.buckets import BucketScheme
from orand.structure.pseudo_tree import subtree_sums

_BLOCK = 64  # the least run of a cluster's entries that is handled as one


class _Graph(NamedTuple):
    clusters: Tables
    bucket_start: Ints  # the clusters of a bucket are consecutive
    parent: Ints
    child_start: Ints
    child: Ints  # only those with a split bucket at or below them: no other can use costs
    loose: Flags  # whether a cluster is such a one, and so changes after the first sweep
    input_start: Ints
    inputs: Ints
    stride: Ints  # of each variable in the small table at hand; 0 if it is not in it
    inner: Offsets  # where the entries of a block are in the small table
    here: Offsets  # where blocks begin in the cluster, for each state of the shared variables
    there: Offsets  # and in the small table
    beside: Offsets  # the further blocks that go to the same entries
    block: Ints
    small: Ints
    members: Ints
    counters: Ints


CONSTANT, CUTOFF, CURSOR, WORK = range(4)
FILL, PLAIN_UP, FIRST_UP, UP, DOWN = range(5)


@helper
def _align(g: _Graph, cluster: int) -> tuple[int, int, int]:
    """Fill the offsets for a cluster; return the lengths of `inner`, `here` and `beside`."""
    c = g.clusters
    length, shared, others, step = 1, 1, 1, 1
    for place in range(c.scope_start[cluster + 1] - 1, c.scope_start[cluster] - 1, -1):
        size, stride = c.sizes[c.scope[place]], g.stride[c.scope[place]]
        if length < _BLOCK:
            length = add_axis(g.inner, length, size, stride)
        elif stride:
            add_axis(g.there, shared, size, stride)
            shared = add_axis(g.here, shared, size, step)
        else:
            others = add_axis(g.beside, others, size, step)
        step *= size
    g.counters[WORK] += 60 + length + step // 4 + shared * length // 2
    return length, shared, others


@helper
def _add(g: _Graph, cluster: int, small: Ints) -> None:
    """Add a table over part of a cluster's scope, whose strides are set, to the cluster."""
    length, shared, others = _align(g, cluster)
    values, block = g.clusters.values[g.clusters.start[cluster] :], g.block[:length]
    for i in range(shared):
        source = small[g.there[i] :]
        for j in range(length):
            block[j] = source[g.inner[j]]
        for k in range(others):
            row = values[g.here[i] + g.beside[k] :]
            for j in range(length):
                row[j] = min(row[j] + block[j], TOP)


@helper
def _min_marginal(g: _Graph, cluster: int, small: Ints) -> None:
    """Write a cluster's least cost for each assignment of the variables whose strides are set."""
    length, shared, others = _align(g, cluster)
    values, block = g.clusters.values[g.clusters.start[cluster] :], g.block[:length]
    for j in range(len(small)):
        small[j] = TOP
    for i in range(shared):
        least = values[g.here[i] :]
        for k in range(1, others):
            row = values[g.here[i] + g.beside[k] :]
            for j in range(length):
                block[j] = min(least[j], row[j])
            least = block
        target = small[g.there[i] :]
        for j in range(length):
            target[g.inner[j]] = min(target[g.inner[j]], least[j])


@helper
def _set_strides(g: _Graph, scope: Ints, wanted: bool) -> int:
    """Set or clear the strides of a small table over this scope; return its number of entries."""
    entries = 1
    for place in range(len(scope) - 1, -1, -1):
        g.stride[scope[place]] = entries if wanted else 0
        entries *= g.clusters.sizes[scope[place]]
    return entries


@inline
def _places(tables: Tables, table: int) -> slice:
    return slice(tables.scope_start[table], tables.scope_start[table + 1])


@helper
def _common(g: _Graph, members: Ints, scope: Ints) -> int:
    """Write the variables that all these clusters have to `scope`, and return their number."""
    for cluster in members:
        for variable in g.clusters.scope[_places(g.clusters, cluster)]:
            g.stride[variable] += 1
    count = 0
    for variable in g.clusters.scope[_places(g.clusters, members[0])]:
        if g.stride[variable] == len(members):
            scope[count] = variable
            count += 1
    for cluster in members:
        for variable in g.clusters.scope[_places(g.clusters, cluster)]:
            g.stride[variable] = 0
    return count


@helper
def _match(g: _Graph, members: Ints, scope: Ints) -> None:
    """Give each of these clusters an equal share of the sum of their min-marginals."""
    count, slack = len(members), g.counters[CUTOFF] - g.counters[CONSTANT]
    size = _set_strides(g, scope, True)
    total = g.small[:size]
    for j in range(size):
        total[j] = 0
    for k in range(count):
        own = g.small[(k + 1) * size : (k + 2) * size]
        _min_marginal(g, members[k], own)
        for j in range(size):
            total[j] = min(total[j] + own[j], TOP)
    for k in range(count):
        own = g.small[(k + 1) * size : (k + 2) * size]
        later = 1.0 - 1.0 / (count - k)
        for j in range(size):
            if total[j] >= slack:
                own[j] = TOP
            else:
                share = total[j] - int(total[j] * later)
                own[j], total[j] = share - own[j], total[j] - share
        _add(g, members[k], own)
    _set_strides(g, scope, False)


@helper
def _match_bucket(g: _Graph, first: int, last: int) -> None:
    """Match all clusters on what they all share, then pairs that share more."""
    everyone = g.members[: last - first]
    pair, scope = g.members[last - first : last - first + 2], g.members[last - first + 2 :]
    for k in range(last - first):
        everyone[k] = first + k
    common = _common(g, everyone, scope)
    for later in range(first + 1, last if last - first > 2 else 0):
        pair[1], partner, most = later, -1, common
        for earlier in range(max(first, later - 8), later):
            pair[0] = earlier
            shared = _common(g, pair, scope)
            if shared > most:
                partner, most = earlier, shared
        if partner >= 0:
            pair[0] = partner
            _match(g, pair, scope[: _common(g, pair, scope)])
    _match(g, everyone, scope[: _common(g, everyone, scope)])


@helper
def _send_up(g: _Graph, cluster: int) -> None:
    """Move a cluster's message to its parent, and the least of it to the constant."""
    c = g.clusters
    scope, values = c.scope[_places(c, cluster)], c.values[c.start[cluster] : c.start[cluster + 1]]
    states = c.sizes[scope[-1]]
    message = g.small[: _set_strides(g, scope[:-1], True)]
    if states == 2:  # spelt out, because a loop of two does not vectorise
        for j in range(len(message)):
            message[j] = min(values[2 * j], values[2 * j + 1])
            values[2 * j] -= message[j]
            values[2 * j + 1] -= message[j]
    else:
        for j in range(len(message)):
            row, least = values[j * states :], TOP
            for state in range(states):
                least = min(least, row[state])
            for state in range(states):
                row[state] -= least
            message[j] = least
    least, slack = TOP, g.counters[CUTOFF] - g.counters[CONSTANT]
    for j in range(len(message)):
        least = min(least, message[j])
    for j in range(len(message)):
        message[j] = message[j] - least if message[j] < slack else TOP
    g.counters[CONSTANT] = min(g.counters[CONSTANT] + least, TOP)
    g.counters[WORK] += 30 + len(values) // (2 if states == 2 else 1)
    if g.parent[cluster] >= 0:
        _add(g, g.parent[cluster], message)
    _set_strides(g, scope[:-1], False)


@helper
def _send_down(g: _Graph, cluster: int) -> None:
    """Share a cluster's min-marginals out among its children."""
    slack = g.counters[CUTOFF] - g.counters[CONSTANT]
    for k in range(g.child_start[cluster], g.child_start[cluster + 1]):
        scope = g.clusters.scope[_places(g.clusters, g.child[k])][:-1]
        share = g.small[: _set_strides(g, scope, True)]
        _min_marginal(g, cluster, share)
        later = 1.0 - 1.0 / (g.child_start[cluster + 1] - k)
        for j in range(len(share)):
            share[j] = share[j] - int(share[j] * later) if share[j] < slack else TOP
        _add(g, g.child[k], share)
        for j in range(len(share)):
            share[j] = -share[j] if share[j] < TOP else TOP
        _add(g, cluster, share)
        _set_strides(g, scope, False)


@kernel_of(int)
def _sweep(g: _Graph, given: Tables, kind: int, allowance: int) -> None:
    buckets = len(g.bucket_start) - 1
    while g.counters[CURSOR] < buckets and g.counters[WORK] < allowance:
        bucket = buckets - 1 - g.counters[CURSOR] if kind == DOWN else g.counters[CURSOR]
        first, last = g.bucket_start[bucket], g.bucket_start[bucket + 1]
        g.counters[CURSOR] += 1
        if kind > PLAIN_UP and last - first > 1:
            _match_bucket(g, first, last)
        for cluster in range(first, last):
            if kind == DOWN:
                _send_down(g, cluster)
            elif kind in (PLAIN_UP, FIRST_UP) or (kind == UP and g.loose[cluster]):
                _send_up(g, cluster)
            elif kind == FILL:
                g.counters[WORK] += g.clusters.start[cluster + 1] - g.clusters.start[cluster]
                for table in g.inputs[g.input_start[cluster] : g.input_start[cluster + 1]]:
                    if table < len(given.start) - 1:
                        _set_strides(g, given.scope[_places(given, table)], True)
                        _add(g, cluster, given.values[given.start[table] :])
                        _set_strides(g, given.scope[_places(given, table)], False)


def cluster_entries(buckets: BucketScheme, sizes: Ints) -> float:
    """Return the number of entries that the clusters and their scratch space hold."""
    entries = buckets.entries * sizes[buckets.variable]
    return float(entries.sum() + 1.5 * np.bincount(buckets.variable, entries).max(initial=0))


class JoinGraph:
    """The clusters of some mini-buckets, over tables without constants.

    Unless it `shifts`, they are built without matching, as by Dechter and Rish (2003).
    """

    def __init__(
        self, tables: Tables, buckets: BucketScheme, constant: int = 0, shifts: bool = True
    ) -> None:
        self.shifts = shifts
        count, sizes = len(buckets.variable), tables.sizes
        entries = buckets.entries.astype(np.int64) * sizes[buckets.variable]
        start = starts(entries)
        expect(20 * start[-1] + 200 * count)
        self.clusters = Tables(
            sizes,
            buckets.scope_start + np.arange(count + 1),
            np.insert(buckets.scope, buckets.scope_start[1:], buckets.variable),
            start,
            zeros(start[-1]),
        )
        self.variable = buckets.variable
        self.split: Flags = np.bincount(buckets.variable, minlength=len(sizes)) > 1
        parent = full(buckets.given + count, -1)
        parent[buckets.inputs] = owners(buckets.input_start)
        parent = parent[buckets.given :]
        loose = subtree_sums(np.arange(count), parent, self.split[buckets.variable]) > 0
        senders = np.flatnonzero(loose & (parent >= 0))
        child_start, child = grouped(parent[senders], count)
        bucket_start = np.flatnonzero(np.diff(buckets.variable, prepend=-1, append=-1))
        largest = int(entries.max(initial=1))
        block = min(_BLOCK * int(sizes.max(initial=1)), largest)
        self._given = tables
        self._graph = _Graph(
            self.clusters,
            bucket_start,
            parent,
            child_start,
            senders[child],
            loose,
            buckets.input_start,
            buckets.inputs,
            zeros(len(sizes)),
            inner=np.zeros(block, np.uint64),
            here=np.zeros(largest // _BLOCK + 1, np.uint64),
            there=np.zeros(largest // _BLOCK + 1, np.uint64),
            beside=np.zeros(largest // _BLOCK + 1, np.uint64),
            block=zeros(block),
            small=np.empty(largest + int(np.diff(start[bucket_start]).max(initial=0)), np.int64),
            members=zeros(count + len(sizes) + 2),
            counters=np.array([constant, TOP, 0, 0]),
        )

    @property
    def constant(self) -> int:
        """A lower bound on every world below the cutoff."""
        return int(self._graph.counters[CONSTANT])

    def build(self, cutoff: int) -> Engine[None]:
        """Fill the clusters and reach the residual form.

        Tuples that cannot be in a world cheaper than `cutoff` may be forbidden on the way.
        """
        yield from self._sweep(FILL, cutoff)
        self._given = self.clusters  # lets go of the tables, which may be large
        yield from self._sweep(FIRST_UP if self.shifts else PLAIN_UP, cutoff)

    def tighten(self, cutoff: int) -> Engine[None]:
        """Sweep down and up again, from one residual form to a better one."""
        yield from self._sweep(DOWN, cutoff)
        yield from self._sweep(UP, cutoff)

    def _sweep(self, kind: int, cutoff: int) -> Engine[None]:
        counters = self._graph.counters
        counters[CURSOR], counters[CUTOFF] = 0, cutoff
        allowances = slices()
        while counters[CURSOR] < len(self._graph.bucket_start) - 1:
            counters[WORK] = 0
            _sweep(self._graph, self._given, kind, next(allowances))
            yield int(counters[WORK]) + 5000
