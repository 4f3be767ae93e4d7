"""Which variables a counting search should take first, from a tree decomposition.

After Korhonen and Järvisalo (2021): those of the central bag come first, and the others by their
distance from it, so that the formula falls apart early. The narrower the decomposition is for its
size, the more this counts against the search's own scores.

A node of the search reads its whole component, which along a long thin decomposition would take
quadratic time. There the variables follow separators that halve the component.
"""

import math

import numpy as np

from orand.inference.settings import settings
from orand.model.tables import Tables
from orand.propagation.weighted_clauses import WeightedClauses
from orand.runtime.arrays import Flags, Floats, Ints, full, ints, owners, zeros
from orand.runtime.engine import Engine
from orand.runtime.kernels import kernel
from orand.structure.graph import primal_graph
from orand.structure.halving import halving_stages
from orand.structure.min_fill import Order, OrderSearch
from orand.structure.pseudo_tree import PseudoTree, path_sums, positions, pseudo_tree

_GUIDANCE, _STRICT = 5.0, 1e7  # what a bag's step counts for, beside one more clause
# A width past this promises little, and a variable in many more clauses may then go out of turn.
_SURE_WIDTH, _FIRM = 20, 30.0
_USELESS = 2.0**150  # the cost of an order past which it says nothing about the search
_WORTH_A_RESTART = 8  # how many times cheaper a new order must be
_NARROW = 64  # the cost, for each variable, of an order that is not worth bettering
_PER_ENTRY = 100  # the most work of one search for orders, for each entry of the best
_LONG_AND_THIN = 400  # bags from the centre
_BYTES_AN_EDGE = 16
_SMALLEST_PART = 32  # variables that halving leaves together


def clause_scopes(formula: WeightedClauses) -> Tables:
    """Tables with no values, over the variables of the clauses."""
    clauses = formula.clauses
    start, literals = clauses.where(clauses.lengths() <= settings.longest_clique)
    return Tables(full(len(formula.shown), 2), start, literals >> 1, start, start)


@kernel
def _spread_from_centre(tree: PseudoTree, is_heavy: Flags, step: Ints, distance: Ints) -> None:
    count, parent = len(tree.order), tree.parent
    for variable in tree.order:  # from the centre, the deepest with over half below it, to the root
        if is_heavy[variable]:
            distance[variable] = max(distance[variable], 0)
            distance[parent[variable]] = distance[variable] + step[variable]
    for place in range(count - 1, -1, -1):
        variable = tree.order[place]
        if distance[variable] < 0:
            distance[variable] = distance[parent[variable]] + step[variable]


def _bag_distances(tree: PseudoTree, size: Ints) -> Ints:
    """Return, for each variable's bag, how many maximal bags lie between it and its tree's
    centre."""
    count, width = len(size), np.append(np.diff(tree.context_start), -2)
    step, distance = ints(width[:-1] != width[tree.parent] + 1), full(count + 1, -1)
    whole = path_sums(tree.order, tree.parent, size * (tree.parent == count))  # its root's size
    _spread_from_centre(tree, 2 * size > whole, step, distance)
    return distance[:count]


class BranchingOrder:
    """Priorities for the variables of some scopes, or for the Booleans that `owner` gives them."""

    def __init__(self, scopes: Tables, seed: int, memory: float, owner: Ints | None = None) -> None:
        arities = np.diff(scopes.scope_start)
        if _BYTES_AN_EDGE * min(int(arities @ arities), len(scopes.sizes) ** 2) > memory:
            scopes = scopes._replace(scope_start=zeros(1), scope=zeros(0), start=zeros(1))
        self._graph = primal_graph(scopes)
        self._owner = np.arange(len(scopes.sizes)) if owner is None else owner
        self._orders, self._tried = OrderSearch(self._graph, seed, memory=memory), False
        self._best: Order | None = None
        self._used_cost = math.inf
        self.priority: Floats = np.zeros(len(self._owner))

    @property
    def width(self) -> int | None:
        return self._best and self._best.width

    def improve(self, work: float) -> Engine[bool]:
        """Try orders for about this much work, and return whether `priority` has changed."""
        if not self._tried or self._may_gain():
            self._tried = True
            self._best = yield from self._orders.below(_USELESS, work, _PER_ENTRY)
        if not self._best or self._best.cost * _WORTH_A_RESTART > self._used_cost:
            return False
        self._used_cost = self._best.cost
        self.priority = self._priorities(self._best)[self._owner]
        yield 1500 * len(self._graph.sizes)
        return True

    def _may_gain(self) -> bool:
        return bool(self._best and self._best.cost > _NARROW * len(self._graph.sizes))

    def _priorities(self, order: Order) -> Floats:
        count, tree = len(order.variables), pseudo_tree(self._graph, order.variables)
        size = tree.subtree_sizes()
        bags = _bag_distances(tree, size)
        distance = bags.copy()
        np.minimum.at(distance, tree.context, bags[owners(tree.context_start)])
        if distance.max(initial=0) > _LONG_AND_THIN:
            parts = np.append(size, 0) // _SMALLEST_PART
            stage = halving_stages(
                parts[:-1], parts[tree.parent], tree.context_start, tree.context, count
            )
            return _STRICT * (stage + positions(order.variables) / count)
        narrowness = math.exp(min(count / max(order.width, 1), 30)) / max(count, 1)
        steps: Floats = positions(order.variables) / max(count, 1) - distance
        most = _STRICT if order.width <= _SURE_WIDTH else _FIRM
        return min(_GUIDANCE * narrowness, most) * steps
