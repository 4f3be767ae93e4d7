"""W-cutsets: variables whose conditioning leaves a graph of width w (Bidyuk and Dechter, 2004).

With w = 1 this is a cycle cutset. The cutset goes on top of a pseudo tree, so that its own
independent parts are searched apart (Mateescu and Dechter, 2005).
"""

import math

import numpy as np

from orand.runtime.arrays import Flags, Ints, full, owners, starts
from orand.runtime.engine import Engine
from orand.structure.graph import Graph
from orand.structure.min_fill import any_order
from orand.structure.pseudo_tree import PseudoTree, positions, pseudo_tree


def _without(graph: Graph, cut: Flags) -> Graph:
    stays = ~(cut[graph.neighbour] | cut[owners(graph.start)])
    return Graph(graph.sizes, starts(stays)[graph.start], graph.neighbour[stays])


def w_cutset(
    graph: Graph, width: int, attempt: int, seed: int, memory: float = math.inf
) -> Engine[tuple[Flags, Ints]]:
    """Return a cutset, and an order of all variables that has this width once it is gone.

    It takes, again and again, the variables that lie in the most contexts that are too wide.
    """
    count = len(graph.sizes)
    cut, earlier = np.zeros(count, np.bool_), list[Ints]()
    while True:
        rest = _without(graph, cut)
        orders = [(yield from any_order(rest, attempt, seed, memory)), *earlier]
        trees = (pseudo_tree(rest, order, memory=memory) for order in orders)
        tree = min(trees, key=lambda each: _excess(each, width).sum())
        earlier, excess = [tree.order], _excess(tree, width)
        if not excess.any():
            return cut, tree.order
        blame = excess + np.bincount(tree.context, excess[owners(tree.context_start)], count)
        blame = (blame + np.diff(rest.start) * (blame > 0) / count) / np.log2(graph.sizes + 0.1)
        taken = min(1 + np.count_nonzero(cut) // 20, np.count_nonzero(blame))
        cut[np.argsort(-blame)[:taken]] = True
        yield 100_000 + 50 * len(tree.context)


def _excess(tree: PseudoTree, width: int) -> Ints:
    """Return how many variables each context has beyond this width."""
    excess: Ints = np.maximum(np.diff(tree.context_start) - width, 0)
    return excess


def cutset_tree(
    graph: Graph,
    cut: Flags,
    order: Ints,
    above: PseudoTree | None,
    seed: int,
    memory: float = math.inf,
) -> Engine[PseudoTree]:
    """Return a pseudo tree with the cutset on top, and the other variables in `order` below.

    The cutset is ordered by min-fill, or as in the tree `above`. If that is a chain, so is the
    cutset.
    """
    rest = order[~cut[order]]
    if above is None:
        stage = np.where(cut, len(order), positions(order))
        order = yield from any_order(graph, 0, seed, memory, stage)
        return pseudo_tree(graph, order, memory=memory)
    top = above.order[cut[above.order]]
    parent = full(len(order), -1)
    if above.height == len(order):
        parent[top] = np.append(top[1:], len(order))[: len(top)]
    return pseudo_tree(graph, np.concatenate([rest, top]), parent, memory)


def keys_below(tree: PseudoTree, cut: Flags) -> Ints:
    """Return the lengths of keys that leave out the cutset, so that nothing is cached from one case
    to the next."""
    return np.bincount(owners(tree.context_start)[~cut[tree.context]], minlength=len(cut))
