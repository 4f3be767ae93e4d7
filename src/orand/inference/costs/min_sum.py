"""Bucket elimination for least costs (Bertele and Brioschi, 1972; Dechter, 1999)."""

from typing import NamedTuple

import numpy as np

from orand.inference.arcs import add_arcs
from orand.inference.arena import arena
from orand.inference.table_kernel import MIN_SUM, Steps, run_steps
from orand.model.tables import Tables
from orand.runtime.arrays import Flags, Ints, full, grouped, kept_runs, pieces, starts, zeros
from orand.runtime.engine import Engine
from orand.runtime.kernels import expect, kernel_of
from orand.structure.buckets import BucketScheme

_INPUTS_AT_ONCE = 100_000
_BITS = 61  # of a signature
_CANDIDATES = 128  # hosts tried for a table, so that a dense graph takes linear time


@kernel_of(int)
def _assign(
    tables: Tables, variable: Ints, input_start: Ints, inputs: Ints, world: Ints, scratch: Ints
) -> int:
    """Give variables their best states from the last bucket back; return how many are left."""
    for bucket in range(len(variable) - 1, -1, -1):
        if input_start[len(variable)] - input_start[bucket + 1] > _INPUTS_AT_ONCE:
            return bucket + 1
        v = variable[bucket]
        costs = scratch[: tables.sizes[v]]
        for state in range(len(costs)):
            costs[state] = 0
        for k in range(input_start[bucket], input_start[bucket + 1]):
            add_arcs(tables, inputs[k], v, world, costs)
        for state in range(len(costs)):  # a tie leaves the state that the world had
            if costs[state] < costs[world[v]]:
                world[v] = state
    return 0


class Eliminated(NamedTuple):
    """The tables that some buckets took, followed by their messages: the way back to a world."""

    tables: Tables
    variable: Ints
    input_start: Ints
    inputs: Ints

    def left_over(self) -> Tables:
        """Return the messages that no bucket took: constants, and those over the variables left."""
        return self.tables.select(np.delete(np.arange(self.tables.number), self.inputs))

    def complete(self, world: Ints) -> Ints:
        """Give the eliminated variables their best states, in place."""
        expect(20 * len(self.inputs))
        tables, variable, input_start, inputs = self
        scratch, done = zeros(int(tables.sizes.max(initial=0))), len(variable)
        while done:
            done = _assign(tables, variable[:done], input_start, inputs, world, scratch)
        return world


def descend(tables: Tables) -> Ints:
    """Return a fair world, for the price of reading the scopes a few times.

    Each variable in turn takes its best state given the others (iterated conditional modes; Besag,
    1986).
    """
    count = len(tables.sizes)
    sweep = Eliminated(tables, np.arange(count), *tables.incidence()[:2])
    return sweep.complete(sweep.complete(zeros(count)))


def bytes_to_eliminate(tables: Tables, buckets: BucketScheme) -> float:
    return 8 * (len(tables.values) + float(buckets.entries.sum()))


def work_to_eliminate(tables: Tables, buckets: BucketScheme) -> float:
    """Return the work of eliminating, which reads each input once for each entry of its cluster."""
    reads = tables.sizes[buckets.variable] * (np.diff(buckets.input_start) + 1)
    return float(buckets.entries @ (reads / 3 + 2))


def taken_by(buckets: BucketScheme) -> Flags:
    """Return for each of the given tables whether it is in a bucket."""
    taken = np.zeros(buckets.given + len(buckets.variable), np.bool_)
    taken[buckets.inputs] = True
    return taken[: buckets.given]


def eliminate(tables: Tables, buckets: BucketScheme, threads: int = 1) -> Engine[Eliminated]:
    """Compute the message of every bucket."""
    taken = taken_by(buckets)
    chosen, count = np.flatnonzero(taken), len(buckets.variable)
    both = arena(tables, buckets.scope_start, buckets.scope, buckets.entries, chosen=chosen)
    outputs = len(chosen) + np.arange(count)
    inputs = np.concatenate([starts(taken)[:-1], outputs])[buckets.inputs]
    yield from run_steps(MIN_SUM, both, Steps(outputs, buckets.input_start, inputs), threads)
    return Eliminated(both, buckets.variable, buckets.input_start, inputs)


class _Hosting(NamedTuple):
    table_start: Ints  # of each variable's run in `table`
    table: Ints
    signature: Ints  # beside `table`: a bit for each variable of its scope, to rule most out
    mark: Ints
    host: Ints


@kernel_of(int)
def _find_hosts(tables: Tables, h: _Hosting, first: int, last: int) -> None:
    """Give each of a range of tables the table of the largest scope that includes its own."""
    table_start, table, signature, mark, host = h
    for guest in range(first, last):
        scope = tables.scope[tables.scope_start[guest] : tables.scope_start[guest + 1]]
        rarest, own = scope[0], 0
        for v in scope:
            mark[v], own = guest, own | 1 << v % _BITS
            if table_start[v + 1] - table_start[v] < table_start[rarest + 1] - table_start[rarest]:
                rarest = v
        most = len(scope)
        begin = table_start[rarest]
        for k in range(begin, min(table_start[rarest + 1], begin + _CANDIDATES)):
            if signature[k] & own != own:
                continue
            other = table[k]
            around = tables.scope[tables.scope_start[other] : tables.scope_start[other + 1]]
            if len(around) > most or (len(around) == most and other < host[guest]):
                shared = 0
                for v in around:
                    shared += mark[v] == guest
                if shared == len(scope):
                    host[guest], most = other, len(around)


def absorb(tables: Tables, in_place: bool = False) -> Engine[Tables]:
    """Add each table into one whose scope includes its own. No scope may be empty."""
    expect(30 * len(tables.scope))
    table_start, table, _ = tables.incidence()
    numbers = np.arange(tables.number)
    host = numbers.copy()
    signature = np.bitwise_or.reduceat(1 << tables.scope % _BITS, tables.scope_start[:-1])[table]
    hosting = _Hosting(table_start, table, signature, full(len(tables.sizes), -1), host)
    for piece in pieces(tables.number):
        _find_hosts(tables, hosting, piece.start, piece.stop)
    del hosting, signature, table
    while (host[host] != host).any():
        host = host[host]
    hosts = np.flatnonzero(host == numbers)
    if len(hosts) == tables.number:
        return tables
    values = tables.values if in_place else tables.values.copy()
    members = np.flatnonzero(np.bincount(host)[host] > 1)
    member_start, places = grouped(host[members], tables.number)
    outputs = np.flatnonzero(np.diff(member_start))
    steps = Steps(outputs, np.append(member_start[outputs], len(members)), members[places])
    yield from run_steps(MIN_SUM, tables._replace(values=values), steps)
    start = kept_runs(tables.start, values, hosts, values)[0]
    if not in_place:
        values.resize(start[-1], refcheck=False)  # no view of the copy is left
    scopes = kept_runs(tables.scope_start, tables.scope, hosts)
    return Tables(tables.sizes, *scopes, start, values[: start[-1]])
