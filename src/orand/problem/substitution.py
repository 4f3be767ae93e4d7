"""Variables that determine each other, as one.

A table that pairs each state of one variable with exactly one of another lets the first stand for
both. Every possible world keeps its cost, and search no longer has to reason through that table.
The duplex links of a frequency assignment are such pairs.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from orand.model.tables import Tables, filled
from orand.runtime.arrays import TOP, Ints, distinct, kept_runs, owners, pieces, starts, zeros
from orand.runtime.kernels import expect, kernel_of
from orand.runtime.stopping import heed


class Substitution(NamedTuple):
    """In place of each variable v stands the kept variable `leader[v]`."""

    kept: Ints  # the original number of each variable that is left
    leader: Ints  # its place in `kept`
    state_start: Ints
    state: Ints  # for each variable and each state of its leader, its own state

    def lift(self, world: Ints) -> Ints:
        """Return a world of the kept variables as one of all."""
        return self.state.take(self.state_start[:-1] + world[self.leader])

    def nearest(self, world: Ints) -> Ints:
        return world[self.kept]

    def apply(self, tables: Tables) -> Tables:
        """Return the same tables over the kept variables."""
        sizes, table = tables.sizes[self.kept], owners(tables.scope_start)
        keys = distinct(table * len(sizes) + self.leader[tables.scope])
        table, scope = np.divmod(keys, len(sizes))
        new = filled(sizes, starts(np.bincount(table, minlength=tables.number)), scope, 0)
        expect(3 * len(new.values) + 50 * len(scope))
        strides, steps = tables.strides(), zeros(int(sizes.max()))
        for piece in pieces(tables.number):
            _copy_entries(self, tables, strides, new, steps, piece.start, piece.stop)
        return new


@kernel_of(int)
def _copy_entries(
    s: Substitution, old: Tables, strides: Ints, new: Tables, steps: Ints, first: int, last: int
) -> None:
    """Fill a range of the new tables. Each first holds the places of its entries in the old one."""
    for t in range(first, last):
        out, length = new.values[new.start[t] : new.start[t + 1]], 1
        out[0] = old.start[t]
        for v in new.scope[new.scope_start[t] : new.scope_start[t + 1]]:
            size = new.sizes[v]
            for state in range(size):
                steps[state] = 0
            for place in range(old.scope_start[t], old.scope_start[t + 1]):
                if s.leader[old.scope[place]] == v:
                    own = s.state[s.state_start[old.scope[place]] :]
                    for state in range(size):
                        steps[state] += strides[place] * own[state]
            for k in range(length - 1, -1, -1):
                base = out[k]
                for state in range(size):
                    out[k * size + state] = base + steps[state]
            length *= size
        for k in range(length):
            out[k] = old.values[out[k]]


def substitution(tables: Tables) -> Substitution | None:
    """Return the substitution of all one-to-one tables of costs, or None if there is none."""
    if tables.values.max(initial=0) < TOP:
        return None
    neighbours: dict[int, list[tuple[int, list[int]]]] = defaultdict(list)
    for one, other, forwards, backwards in _pairings(tables):
        neighbours[one].append((other, forwards))
        neighbours[other].append((one, backwards))
    if not neighbours:
        return None
    start, leader = starts(tables.sizes), np.arange(len(tables.sizes))
    state = np.arange(start[-1]) - start[owners(start)]
    seen: set[int] = set()
    for root in sorted(neighbours):
        reached = [] if root in seen else [(root, list(range(tables.sizes[root])))]
        seen.add(root)
        for v, own in reached:
            heed()
            leader[v], state[start[v] : start[v + 1]] = root, own
            for other, paired in neighbours[v]:
                if other not in seen:
                    seen.add(other)
                    reached.append((other, [paired[each] for each in own]))
    kept, leader = np.unique(leader, return_inverse=True)
    return Substitution(kept, leader, start, state)


def _pairings(tables: Tables) -> Iterator[tuple[int, int, list[int], list[int]]]:
    """Yield the scope of each one-to-one table, and the partners of the states of either side."""
    pairs = np.flatnonzero(np.diff(tables.scope_start) == 2)
    scopes = tables.scope[tables.scope_start[pairs, None] + np.arange(2)]
    sizes = tables.sizes[scopes]
    counts = np.add.reduceat(tables.values < TOP, tables.start[:-1], dtype=np.int32)[pairs]
    is_sparse = (sizes == counts[:, None]).all(axis=1)
    for size in distinct(counts[is_sparse]).tolist():
        heed()
        chosen = np.flatnonzero(is_sparse & (counts == size))
        values = kept_runs(tables.start, tables.values, pairs[chosen])[1]
        possible = (values < TOP).reshape(-1, size, size)
        is_paired = np.all(possible.any(axis=1) & possible.any(axis=2), axis=1)
        partners = (possible[is_paired].argmax(axis=axis).tolist() for axis in (2, 1))
        yield from zip(*scopes[chosen[is_paired]].T.tolist(), *partners)
