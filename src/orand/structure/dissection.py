"""Elimination orders by recursive hypergraph partitioning (Darwiche and Hopkins, 2001).

The tables are the vertices, and each variable is a net over the tables that mention it. The
variables that a bisection cuts separate the two halves, so they are eliminated after both. The
level of a variable is the depth, from 1, of the bisection that cuts it, or 0 if none does.
"""

import itertools
import math

import numpy as np

from orand.model.tables import Tables
from orand.runtime.arrays import (
    Flags,
    Floats,
    Ints,
    distinct,
    full,
    grouped,
    ints,
    owners,
    runs,
    starts,
    zeros,
)
from orand.runtime.engine import Engine, measured
from orand.runtime.randomness import Stream, stream
from orand.structure.bisection import Hypergraph, bisect, hypergraph
from orand.structure.components import components
from orand.structure.graph import Graph
from orand.structure.min_fill import Order, any_order, min_fill
from orand.structure.pseudo_tree import PseudoTree, pseudo_tree

_SHARES = (0.3, 0.15, 0.4, 0.22)  # of a part's tables, that its smaller half must have
_REVISED_LEVELS = 8
_MOST_TRIES = 12  # for each of them
_LEAST_WORK, _MOST_WORK = 2e7, 2e9  # of all tries


def _with_variables(tables: Tables) -> Tables:
    """Return the scopes that are not empty, as tables whose entries cannot be read."""
    start = distinct(tables.scope_start)
    return tables._replace(scope_start=start, start=start)


def _parts(tables: Tables, uncut: Flags, cost: Ints, smallest: int) -> Hypergraph:
    """Return the hypergraph of the connected parts that have more than `smallest` variables."""
    label, part = components(tables, uncut)
    joins = np.diff(starts(uncut[tables.scope])[tables.scope_start]) > 1
    is_open = np.bincount(label[uncut], minlength=len(label)) > smallest
    is_open &= np.bincount(part[joins], minlength=len(label)) > 1
    chosen = np.flatnonzero(joins & is_open[part])
    chosen = chosen[grouped(part[chosen], len(label))[1]]
    start, places = runs(tables.scope_start, chosen)
    pin, net = owners(start), tables.scope[places]
    return hypergraph(part[chosen], np.ones_like(chosen), cost, pin[uncut[net]], net[uncut[net]])


def _dissect(
    tables: Tables, level: Ints, cost: Ints, share: float, smallest: int, random: Stream
) -> Engine[Ints]:
    """Return the levels once the parts that the given levels leave have been dissected too."""
    level, tables = level.copy(), _with_variables(tables)
    while len(tables.scope) and len((parts := _parts(tables, level == 0, cost, smallest)).pin):
        yield 200_000 + 100 * len(tables.scope)
        side = yield from bisect(parts, share, random)
        across = np.diff(starts(side[parts.pin])[parts.pin_start])
        level[(across > 0) & (across < np.diff(parts.pin_start))] = level.max() + 1
    return level


def _stages(level: Ints) -> Ints:
    return np.where(level, level.max(initial=0) + 1 - level, 0)


def _bits(sizes: Ints) -> Ints:
    return ints(np.ceil(2 * np.log2(sizes + 0.01)))


def dissection_order(
    tables: Tables,
    graph: Graph,
    attempt: int = 0,
    seed: int = 0,
    *,
    smallest: int,
    limit: float = math.inf,
    memory: float = math.inf,
) -> Engine[Order | None]:
    """Return an order by nested dissection, or None if it would cost more than `limit`.

    Min-fill orders each separator, and each part of up to `smallest` variables.
    """
    sizes, share, random = tables.sizes, _SHARES[attempt % len(_SHARES)], stream(seed, attempt)
    level = yield from _dissect(tables, 0 * sizes, _bits(sizes), share, smallest, random)
    stage = _stages(level)
    return (yield from min_fill(graph, attempt, seed, stage=stage, limit=limit, memory=memory))


def _tree_of(graph: Graph, level: Ints, memory: float) -> Engine[PseudoTree]:
    order = yield from any_order(graph, 0, 0, memory, _stages(level))
    return pseudo_tree(graph, order, memory=memory)


def _badness(tree: PseudoTree, sizes: Ints, part: Ints) -> Floats:
    """Return for each part a blend of its height, width and AND nodes. Part -1 comes last."""
    top, bottom = full(len(sizes) + 1, len(sizes)), zeros(len(sizes) + 1)
    np.minimum.at(top, part, tree.depth)
    np.maximum.at(bottom, part, tree.depth)
    nodes = np.ones(len(sizes) + 1)
    np.add.at(nodes, part, tree.and_nodes(sizes))
    width = zeros(len(sizes) + 1)
    np.maximum.at(width, part, np.diff(tree.context_start))
    badness: Floats = bottom - top + 0.5 * width + 0.4 * np.log2(nodes)
    return badness


def dissection_tree(
    tables: Tables, graph: Graph, seed: int, memory: float = math.inf
) -> Engine[PseudoTree]:
    """Return a pseudo tree that is both low and narrow.

    A small cut may leave halves that are hard to cut, so a bisection is judged by the whole subtree
    that it leads to. From the top level down, each part is dissected several more times, and keeps
    the best. How often depends on the work that a search of the tree may take.
    """
    sizes, random = tables.sizes, stream(seed)
    ways = itertools.cycle(itertools.product((_bits(sizes), np.ones_like(sizes)), _SHARES))
    level, spent = yield from measured(_dissect(tables, 0 * sizes, *next(ways), 1, random))
    tree = yield from _tree_of(graph, level, memory)
    work = min(_LEAST_WORK + tree.and_nodes(sizes).sum(), _MOST_WORK)
    depths = min(int(level.max(initial=0)), _REVISED_LEVELS)
    tries = min(int(work / (1 + spent * depths / 2)), _MOST_TRIES)
    for depth in range(depths if tries else 0):
        settled = np.where(level <= depth, level, 0)
        part = components(_with_variables(tables), settled == 0)[0]
        least = _badness(tree, sizes, part)
        for cost, share in itertools.islice(ways, tries):
            other = yield from _dissect(tables, settled, cost, share, 1, random)
            badness = _badness((yield from _tree_of(graph, other, memory)), sizes, part)
            level = np.where((badness < least)[part], other, level)
            least = np.minimum(least, badness)
        tree = yield from _tree_of(graph, level, memory)
    return tree
