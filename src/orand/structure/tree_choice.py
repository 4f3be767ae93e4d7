"""The kinds of pseudo tree that can be asked for by name, and a user's own."""

import math

import numpy as np

from orand.model.tables import Tables
from orand.runtime.arrays import Floats, Ints, full, grouped, owners
from orand.runtime.engine import Engine
from orand.structure.dissection import dissection_tree
from orand.structure.graph import Graph, depth_first, primal_graph
from orand.structure.min_fill import OrderSearch, min_fill
from orand.structure.pseudo_tree import PseudoTree, positions, pseudo_tree, subtree_sums

_ATTEMPTS = 8
_FEW = 30  # variables
_MOST_ORDERING = 1e8  # work
_SMALL_GRAPH = 1e6  # AND nodes


def preorder(parent: Ints) -> Ints:
    """Return a forest's variables in preorder. Those on a cycle of parents are left out."""
    count = len(parent)
    start, child = grouped(parent, count + 1)
    return depth_first(start[:-1], child, child[start[count] :])[0]


def _smallest(trees: list[PseudoTree], sizes: Ints) -> PseudoTree:
    if len(trees) == 1:
        return trees[0]
    return min(trees, key=lambda tree: (round(tree.and_nodes(sizes).sum()), tree.height))


def _depth_first_tree(graph: Graph, priority: Floats, memory: float) -> PseudoTree:
    by_priority = np.lexsort((priority[graph.neighbour], owners(graph.start)))
    seen, parent = depth_first(graph.start, graph.neighbour[by_priority], np.argsort(priority))
    return pseudo_tree(graph, seen[::-1].copy(), parent, memory)


def chain(graph: Graph, variables: Ints, memory: float = math.inf) -> PseudoTree:
    """Return the pseudo tree of OR search along these variables."""
    parent = full(len(variables), len(variables))
    parent[variables[1:]] = variables[:-1]
    return pseudo_tree(graph, variables[::-1].copy(), parent, memory)


def own_tree(graph: Graph, parent: Ints, memory: float = math.inf) -> PseudoTree:
    """Return the pseudo tree with these parents, which must have no `crossing_edge`."""
    return pseudo_tree(graph, preorder(parent)[::-1].copy(), parent, memory)


def crossing_edge(graph: Graph, parent: Ints) -> tuple[int, int] | None:
    """Return two neighbours of which neither is an ancestor of the other, or None."""
    order = preorder(parent)
    first = positions(order)
    end = first + subtree_sums(order[::-1].copy(), parent, np.ones_like(order))
    tails, heads = owners(graph.start), graph.neighbour
    crossing = np.flatnonzero(end[tails] <= first[heads])
    return (int(tails[crossing[0]]), int(heads[crossing[0]])) if len(crossing) else None


def _min_fill_tree(graph: Graph, seed: int, memory: float) -> Engine[PseudoTree]:
    count = len(graph.sizes)
    order = yield from OrderSearch(graph, seed, memory=memory).improve(_MOST_ORDERING, 3)
    trees = [pseudo_tree(graph, order.variables, memory=memory)]
    # Orders of one cost can give trees of any height, which shows most in a small model.
    for attempt in range(1, min(2 * _ATTEMPTS, count) if count <= _FEW else 0):
        other = yield from min_fill(graph, attempt, seed, limit=order.cost)
        trees += [pseudo_tree(graph, other.variables)] if other else []
    return _smallest(trees, graph.sizes)


def chosen_pseudo_tree(
    tables: Tables, kind: str | None, seed: int = 0, memory: float = math.inf
) -> Engine[PseudoTree]:
    """Return the best of several pseudo trees of the named kind, which by default is min-fill.

    A chain follows the variables' own order, unless that makes a large graph and a depth-first
    order of the min-fill tree a smaller one.
    """
    graph, sizes = primal_graph(tables), tables.sizes
    trees: list[PseudoTree] = []
    if kind == "hypergraph":
        trees.append((yield from dissection_tree(tables, graph, seed, memory)))
    elif kind == "dfs":
        degree, rng = np.diff(graph.start), np.random.default_rng(seed)
        for attempt in range(_ATTEMPTS):
            priority = attempt * rng.random(len(sizes)) + (degree if attempt % 2 else -degree)
            trees = [_smallest([*trees, _depth_first_tree(graph, priority, memory)], sizes)]
            yield 100_000 + 50 * len(trees[0].context)
    elif kind == "chain":
        trees.append(chain(graph, np.arange(len(sizes)), memory))
        if trees[0].and_nodes(sizes).sum() > _SMALL_GRAPH:
            narrow = yield from _min_fill_tree(graph, seed, memory)
            # To take small subtrees first keeps a chain's contexts short.
            smallest_first = narrow.postorder(narrow.subtree_sizes())[::-1].copy()
            for variables in (preorder(narrow.parent), smallest_first):
                trees = [_smallest([*trees, chain(graph, variables, memory)], sizes)]
    else:
        trees.append((yield from _min_fill_tree(graph, seed, memory)))
    return _smallest(trees, sizes)
