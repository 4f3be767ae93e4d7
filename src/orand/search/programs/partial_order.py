"""A pseudo tree of the inequalities' graph as ranks for branching (Marinescu and Dechter, 2006).

The variables of one chain of the tree may be taken in any order. So long as a chain comes before
all that hangs from it, the subtrees still come apart.
"""

import numpy as np

from orand.model.errors import InputError
from orand.model.tables import Tables
from orand.problem.knapsacks import Knapsacks, Program
from orand.runtime.arrays import Ints, full, zeros
from orand.runtime.engine import Engine
from orand.structure.graph import primal_graph
from orand.structure.min_fill import min_fill
from orand.structure.pseudo_tree import PseudoTree, path_sums, pseudo_tree
from orand.structure.tree_choice import chosen_pseudo_tree

_MOST_PAIRS = 2_000_000  # of variables that share an inequality, besides a few for each term
_MOST_BITS = 60  # of the contexts of a tree that is worth following unasked
_DENSE = 60  # neighbours of a variable, past which no such tree is looked for
_TALL = 0.25  # the most of the variables that one of its paths may hold


def scopes_of(count: int, inequalities: Knapsacks) -> Tables | None:
    """Tables without entries that have the inequalities' graph; None if that is too dense."""
    if (inequalities.lengths() ** 2).sum() > _MOST_PAIRS + 8 * len(inequalities.literal):
        return None
    start = inequalities.start
    return Tables(full(count, 2), start, inequalities.literal >> 1, 0 * start, zeros(0))


def _forks_above(tree: PseudoTree) -> Ints:
    return path_sums(tree.order, tree.parent, np.diff(tree.child_start)[tree.parent] > 1)


def branching_ranks(program: Program, order: str, kind: str | None, seed: int) -> Engine[Ints]:
    """A rank for each variable; the search branches on lower ranks first.

    A "static" order follows the tree, a "partial" one its chains, and a "dynamic" one has no ranks.
    "auto" is partial where the tree is short, and otherwise dynamic.
    """
    count = len(program.costs)
    is_dense = (program.inequalities.lengths() ** 2).sum() > _DENSE * count
    if order == "dynamic" or (order == "auto" and is_dense):
        return zeros(count)
    scopes = scopes_of(count, program.inequalities)
    if scopes is None and kind is not None:
        raise InputError("this program's inequalities are too long for a pseudo tree of any kind")
    if scopes is None:
        return np.arange(count) if order == "static" else zeros(count)
    if order != "auto":
        tree = yield from chosen_pseudo_tree(scopes, kind, seed)
        return tree.depth if order == "static" else _forks_above(tree)
    graph = primal_graph(scopes)
    if found := (yield from min_fill(graph, limit=2.0**_MOST_BITS)):
        tree = pseudo_tree(graph, found.variables)
        if tree.height <= _TALL * count:
            return _forks_above(tree)
    return zeros(count)
