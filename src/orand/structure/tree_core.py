"""The costly top of a contraction tree, with scopes as bit sets, for quick local search.

A subtree that only ever shrinks, or that is cheap beside the rest, becomes one leaf of the core.
Variables of about one size share words, so that the size of a scope is a weighted count of bits.
"""

from typing import Annotated, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from orand.runtime.arrays import Flags, Floats, Ints, Ints2D, full, owners, runs, starts, zeros
from orand.runtime.kernels import expect, inline, kernel
from orand.structure.contraction_tree import Leaves, Tree, grow_tree

Words: TypeAlias = NDArray[np.uint64]

MOST_LEAVES = 1500
_RESOLUTION = 32  # parts of a bit, in which sizes are counted
_MOST_BITS = 400
_MOST_CLASSES = 8
_POWERS = np.exp2(np.arange(_MOST_BITS * _RESOLUTION + 1) / _RESOLUTION)
_PAIRS, _NIBBLES, _BYTES, _ONES = (np.uint64(0x0101010101010101 * k) for k in (0x55, 0x33, 0x0F, 1))


class Core(NamedTuple):
    """The top of a tree. Nodes are numbered leaves first and the root last, in any other order."""

    node: Ints  # of each leaf, in the whole tree
    children: Ints2D
    scopes: Annotated[Words, 2]  # a row for each node
    weight: Ints  # of a bit, in each word
    powers: Floats  # entries, by total weight


@inline
def count_bits(word: np.uint64) -> int:
    """Return the number of ones. The compiler knows this pattern, and emits one instruction."""
    word -= (word >> np.uint64(1)) & _PAIRS
    word = (word & _NIBBLES) + ((word >> np.uint64(2)) & _NIBBLES)
    return int(np.int64((((word + (word >> np.uint64(4))) & _BYTES) * _ONES) >> np.uint64(56)))


@inline
def entries_of(core: Core, weight: int) -> float:
    entries: float = core.powers[min(weight, len(core.powers) - 1)]
    return entries


@kernel
def _settle(tree: Tree, cheap: float, settled: Flags, below: Floats) -> None:
    leaves = len(tree.children) + 1
    for step in range(leaves - 1):
        node, left, right = leaves + step, tree.children[step, 0], tree.children[step, 1]
        below[node] = below[left] + below[right] + tree.cost[step]
        shrinks = tree.entries[node] <= max(tree.entries[left], tree.entries[right])
        settled[node] = settled[left] and settled[right] and (shrinks or below[node] <= cheap)


def _settled_nodes(tree: Tree) -> Flags:
    """Return which nodes stay as they are: those whose whole subtree shrinks or is cheap."""
    settled, below = np.ones(len(tree.entries), np.bool_), np.zeros(len(tree.entries))
    _settle(tree, 0.0, settled, below)
    if np.count_nonzero(~settled) >= MOST_LEAVES:
        _settle(tree, np.sort(below[~settled])[-MOST_LEAVES], settled, below)
    return settled


def _bit_places(sizes: Ints) -> tuple[Ints, Ints]:
    """Return a bit for each of these variables, and the weight of a bit in each word."""
    exact = np.log2(sizes) * _RESOLUTION
    grain = 1
    while len((grouping := np.unique(exact // grain, return_inverse=True))[0]) > _MOST_CLASSES:
        grain *= 2
    kind = grouping[1]
    members = np.bincount(kind)
    words = -(-members // 64)
    bit = zeros(len(sizes))
    first = 64 * starts(words)[:-1] - starts(members)[:-1]
    bit[np.argsort(kind, kind="stable")] = np.repeat(first, members) + np.arange(len(sizes))
    return bit, np.repeat(np.rint(np.bincount(kind, exact) / members).astype(np.int64), words)


def core_of(leaves: Leaves, tree: Tree) -> Core:
    """Return the core of a tree, which has at most about MOST_LEAVES leaves."""
    expect(10 * len(tree.children))
    settled = _settled_nodes(tree)
    steps = np.flatnonzero(~settled)
    children = tree.children[steps - tree.leaves]
    bottom = children[settled[children]]
    nodes = np.concatenate([bottom, steps])
    number = full(len(settled), -1)
    number[nodes] = np.arange(len(nodes))
    start, places = runs(tree.scope_start, nodes)
    variables, variable = np.unique(tree.scope[places], return_inverse=True)
    bit, weight = _bit_places(leaves.sizes[variables])
    scopes = np.zeros((len(nodes), len(weight)), np.uint64)
    at = bit[variable]
    np.bitwise_or.at(scopes, (owners(start), at >> 6), np.uint64(1) << (at & 63).astype(np.uint64))
    return Core(bottom, number[children], scopes, weight, _POWERS)


@kernel
def _list_steps(children: Ints2D, root: int, order: Ints) -> None:
    """Write every step under the root to `order`, parents first."""
    leaves, count = len(children) + 1, 1
    order[0] = root
    for done in range(len(order)):
        for child in children[order[done] - leaves]:
            if child >= leaves:
                order[count] = child
                count += 1


def with_core(leaves: Leaves, tree: Tree, core: Core) -> Tree:
    """Return the tree that the core came from, with the core's steps as they are now."""
    moved = np.flatnonzero(~_settled_nodes(tree))
    children = tree.children.copy()
    children[moved - tree.leaves] = np.concatenate([core.node, moved])[core.children]
    order = zeros(len(children))
    _list_steps(children, len(tree.entries) - 1, order)
    number = np.arange(len(tree.entries))
    number[order[::-1]] = number[tree.leaves :].copy()
    return grow_tree(leaves, number[children[order[::-1] - tree.leaves]])
