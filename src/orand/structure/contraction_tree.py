"""Contraction trees: the order in which tables are multiplied, two at a time.

These are the dtrees of Darwiche (2001), and the contraction trees of tensor networks. The leaves
are the tables. An inner node is a step: the product of its two children, summed over each variable
that no table outside the node mentions. Every elimination order gives such a tree.
"""

from typing import NamedTuple

import numpy as np

from orand.model.tables import Tables
from orand.runtime.arrays import Floats, Ints, Ints2D, full, owners, starts, zeros
from orand.runtime.kernels import expect, helper, inline, kernel

# Units of work, measured on the kernels of `inference.exact.pairwise`.
PER_STEP = 150.0
_PER_PRODUCT, _PER_SCATTERED_PRODUCT = 0.04, 0.7
_PER_COEFFICIENT, _PER_READ, _PER_WRITE = 1.6, 0.35, 0.25

_MOST_ENTRIES = 1e250  # where sizes stop growing, so that their sums stay finite


class Leaves(NamedTuple):
    """The scopes to be contracted, without the variables that have a single state."""

    sizes: Ints
    scope_start: Ints
    scope: Ints
    uses: Ints  # of each variable: the leaves that mention it, and 1 more if it is never summed

    @property
    def number(self) -> int:
        return len(self.scope_start) - 1

    def as_tables(self) -> Tables:
        """Return tables with these scopes and no entries, for code that reads only scopes."""
        return Tables(self.sizes, self.scope_start, self.scope, self.scope_start, np.empty(0))

    def fixing(self, variables: list[int]) -> "Leaves":
        """Return the same leaves without these variables, which are left a single state."""
        sizes = self.sizes.copy()
        sizes[variables] = 1
        stays = sizes[self.scope] > 1
        return Leaves(sizes, starts(stays)[self.scope_start], self.scope[stays], self.uses)


class Tree(NamedTuple):
    """Nodes are numbered leaves first, then steps: children before parents, the root last."""

    children: Ints2D  # a row of two for each step
    scope_start: Ints  # of each node
    scope: Ints  # each rising
    entries: Floats  # of each node
    products: Floats  # of each step: the assignments of all the variables that it meets
    span: Ints  # of each step: the number of those variables
    height: Ints  # of each node: the most variables that are summed on a path down from it
    cost: Floats  # of each step

    @property
    def leaves(self) -> int:
        return len(self.children) + 1

    @property
    def work(self) -> float:
        return float(self.cost.sum())

    @property
    def width(self) -> int:
        return max(int(self.span.max()) - 1, 0)

    def summed_at(self, variables: int) -> Ints:
        """Return the last step that meets each variable.

        As the stages of min-fill, these give an order that is no wider than the tree.
        """
        step_of, last = zeros(len(self.entries)), zeros(variables)
        step_of[self.children] = np.arange(len(self.children))[:, None]
        np.maximum.at(last, self.scope, step_of[owners(self.scope_start)])
        return last


@inline
def step_cost(products: float, first: float, second: float, result: float) -> float:
    """Return the work of a step, from its products and the entries of its three tables."""
    larger, smaller = max(first, second), min(first, second)
    tiled = _PER_PRODUCT * products + _PER_COEFFICIENT * smaller + _PER_READ * larger
    return PER_STEP + min(tiled, _PER_SCATTERED_PRODUCT * products) + _PER_WRITE * result


@helper
def _measure_leaves(leaves: Leaves, tree: Tree) -> None:
    for leaf in range(len(leaves.scope_start) - 1):
        entries = 1.0
        for place in range(leaves.scope_start[leaf], leaves.scope_start[leaf + 1]):
            entries *= leaves.sizes[leaves.scope[place]]
        tree.entries[leaf] = min(entries, _MOST_ENTRIES)


@helper
def _join(leaves: Leaves, tree: Tree, inside: Ints, step: int) -> bool:
    """Work out a step's scope and cost from its children; return False if the scope has no room.

    `inside` goes with `tree.scope`: how many leaves under the node mention the variable.
    """
    left, right = tree.children[step, 0], tree.children[step, 1]
    node = len(tree.children) + 1 + step
    i, left_end = tree.scope_start[left], tree.scope_start[left + 1]
    k, right_end = tree.scope_start[right], tree.scope_start[right + 1]
    end = tree.scope_start[node]
    if end + (left_end - i) + (right_end - k) > len(tree.scope):
        return False
    products, entries, span = 1.0, 1.0, 0
    while i < left_end or k < right_end:
        from_left = k == right_end or (i < left_end and tree.scope[i] <= tree.scope[k])
        variable, count = tree.scope[i if from_left else k], 0
        if from_left:
            count, i = inside[i], i + 1
        if k < right_end and tree.scope[k] == variable:
            count, k = count + inside[k], k + 1
        products, span = products * leaves.sizes[variable], span + 1
        if count < leaves.uses[variable]:
            tree.scope[end], inside[end] = variable, count
            entries, end = entries * leaves.sizes[variable], end + 1
    products, entries = min(products, _MOST_ENTRIES), min(entries, _MOST_ENTRIES)
    tree.scope_start[node + 1], tree.entries[node] = end, entries
    tree.products[step], tree.span[step] = products, span
    summed = span - (end - tree.scope_start[node])
    tree.height[node] = summed + max(tree.height[left], tree.height[right])
    tree.cost[step] = step_cost(products, tree.entries[left], tree.entries[right], entries)
    return True


class _BucketLists(NamedTuple):
    position: Ints  # of each variable in the order; the last bucket for those never summed
    first_in: Ints  # each bucket is a linked list of nodes; the last takes what has no variable
    next_in: Ints
    waiting: Ints  # the bucket at hand, largest node first


@helper
def _put_in_bucket(tree: Tree, b: _BucketLists, node: int) -> None:
    bucket = len(b.position)
    for place in range(tree.scope_start[node], tree.scope_start[node + 1]):
        bucket = min(bucket, b.position[tree.scope[place]])
    b.next_in[node], b.first_in[bucket] = b.first_in[bucket], node


@helper
def _queue(tree: Tree, waiting: Ints, count: int, node: int) -> None:
    """Insert by size, looking only so far that a bucket of thousands stays linear."""
    at = count
    while at > max(count - 64, 0) and tree.entries[waiting[at - 1]] <= tree.entries[node]:
        waiting[at] = waiting[at - 1]
        at -= 1
    waiting[at] = node


@kernel
def _grow(leaves: Leaves, tree: Tree, inside: Ints, given: int, b: _BucketLists) -> bool:
    """Complete a tree whose first `given` steps have their children; return False if out of room.

    The other steps are those of bucket elimination, where each bucket multiplies its two smallest
    tables until one is left.
    """
    _measure_leaves(leaves, tree)
    count = len(tree.children) + 1
    for step in range(given):
        if not _join(leaves, tree, inside, step):
            return False
        b.next_in[tree.children[step, 0]] = b.next_in[tree.children[step, 1]] = -1
    if given == count - 1:
        return True
    for node in range(count + given):
        if b.next_in[node] == 0:
            _put_in_bucket(tree, b, node)
    step = given
    for bucket in range(len(b.first_in)):
        waiting, node = 0, b.first_in[bucket]
        while node >= 0:
            _queue(tree, b.waiting, waiting, node)
            waiting, node = waiting + 1, b.next_in[node]
        while waiting > 1:
            waiting -= 1
            tree.children[step, 0] = b.waiting[waiting - 1]
            tree.children[step, 1] = b.waiting[waiting]
            if not _join(leaves, tree, inside, step):
                return False
            _queue(tree, b.waiting, waiting - 1, count + step)
            step += 1
        if waiting and bucket < len(b.position):
            _put_in_bucket(tree, b, b.waiting[0])
    return True


def grow_tree(leaves: Leaves, steps: Ints, order: Ints | None = None) -> Tree:
    """Return the tree that begins with these steps, and takes any further ones along `order`.

    A variable that is summed and has only one leaf must be met by one of the steps.
    """
    count, variables, places = leaves.number, len(leaves.sizes), len(leaves.scope)
    expect(100 * count + 20 * places)
    position = full(variables, variables)
    if order is not None:
        position[order] = np.arange(variables)
        position[leaves.uses > np.bincount(leaves.scope, minlength=variables)] = variables
    rising = np.sort(owners(leaves.scope_start) * variables + leaves.scope) % max(variables, 1)
    room = 6 * places
    while True:
        tree = Tree(
            children=np.concatenate([steps, zeros(2 * (count - 1 - len(steps))).reshape(-1, 2)]),
            scope_start=np.concatenate([leaves.scope_start, zeros(count - 1)]),
            scope=np.concatenate([rising, np.empty(room, np.int64)]),
            entries=np.empty(2 * count - 1),
            products=np.empty(count - 1),
            span=zeros(count - 1),
            height=zeros(2 * count - 1),
            cost=np.empty(count - 1),
        )
        inside = np.empty_like(tree.scope)
        inside[:places] = 1
        buckets = _BucketLists(position, full(variables + 1, -1), zeros(2 * count), zeros(count))
        if _grow(leaves, tree, inside, len(steps), buckets):
            return tree._replace(scope=tree.scope[: tree.scope_start[-1]])
        room *= 4


def leaves_of(tables: Tables, keep: list[int]) -> tuple[Leaves, Ints]:
    """Return the leaves, which are the tables and then some of ones, and the first steps.

    A variable in no table gets a table of ones. A table that alone mentions a summed variable is
    first multiplied by a constant 1, so that later steps sum only what both children share.
    """
    count, proper = len(tables.sizes), tables.sizes[tables.scope] > 1
    mentions = np.bincount(tables.scope, minlength=count)
    unused = np.flatnonzero((mentions == 0) & (tables.sizes > 1))
    scope = np.concatenate([tables.scope[proper], unused])
    lengths = np.diff(starts(proper)[tables.scope_start])
    scope_start = starts(np.concatenate([lengths, full(len(unused), 1)]))
    uses = np.maximum(mentions, 1)
    uses[keep] += 1
    number = len(scope_start) - 1
    lonely = np.flatnonzero(np.bincount(owners(scope_start)[uses[scope] == 1], minlength=number))
    ones = max(len(lonely), 2 - number)
    scope_start = np.concatenate([scope_start, full(ones, len(scope))])
    steps = np.column_stack([lonely, number + np.arange(len(lonely))])
    return Leaves(tables.sizes, scope_start, scope, uses), steps
