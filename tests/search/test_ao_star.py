"""AO* against a plain one that revises every node after each expansion."""

import functools

import numpy as np
import pytest

from orand.inference.costs.cost_shifting import JoinGraph
from orand.model.tables import pack
from orand.records.incumbent import Incumbent
from orand.runtime.arrays import TOP, zeros
from orand.runtime.engine import finish
from orand.runtime.memory import settings as memory_settings
from orand.search.costs.ao_star_driver import BestFirstSearch
from orand.search.costs.dynamic_order import dynamic_search
from orand.search.costs.static_order import Style
from orand.structure.buckets import bucket_scheme
from orand.structure.tree_choice import chosen_pseudo_tree
from tests import naive


def band(seed, reach=5, count=16):
    """Costs without ties, on a graph whose subproblems recur and fall apart."""
    rng = np.random.default_rng(seed)
    pairs = [(v, u) for v in range(count) for u in range(v + 1, min(v + reach, count))]
    factors = [(pair, rng.integers(0, 2**40, 4)) for pair in pairs if rng.random() < 0.7]
    factors += [([v], rng.integers(0, 2**40, 2)) for v in range(count)]
    return pack(np.full(count, 2), factors, np.int64)


def search_of(tables, memory):
    tree, incumbent = finish(chosen_pseudo_tree(tables, "hypergraph")), Incumbent(tables)
    graph = JoinGraph(tables, bucket_scheme(tables, tree.order, max_variables=2), shifts=False)
    finish(graph.build(TOP))
    return BestFirstSearch(graph, tree, incumbent, memory), incumbent


def plain_ao_star(search):
    """Return the optimum, and how many AND nodes were expanded."""
    clusters, space, expanded = search.graph.clusters, search.space, set()

    @functools.cache
    def branch(node, state):
        """Return an AND node's arc and children. An OR node is a variable and its context."""
        v, world = node[0], dict(node[1]) | {node[0]: state}
        own = np.flatnonzero(search.graph.variable == v)
        arc = sum(clusters.array(c)[tuple(world[u] for u in clusters.scope_of(c))] for c in own)
        children = space.child[space.child_start[v] : space.child_start[v + 1]]
        return arc, [(c, tuple((u, world[u]) for u in search.tree.context_of(c))) for c in children]

    @functools.cache
    def best(node):
        """Return a node's bound, and the first tip of its best tree, or None if it is solved."""
        options = []
        for state in range(1 if node[0] == search.root else 2):
            arc, children = branch(node, state)
            below = list(map(best, children)) if (node, state) in expanded else [(0, (node, state))]
            tip = next((tip for _, tip in below if tip), None)
            options.append((arc + sum(bound for bound, _ in below), tip))
        return min(options, key=lambda option: option[0])

    while (found := best((search.root, ())))[1]:
        expanded.add(found[1])
        best.cache_clear()
    return found[0], len(expanded)


@pytest.mark.parametrize("seed", range(3))
def test_it_expands_just_the_nodes_of_the_plain_algorithm(seed):
    search, incumbent = search_of(tables := band(seed), 2**24)
    optimum = finish(search.replace(zeros(search.root), search.root, zeros(1), TOP))
    assert (optimum, incumbent.stats["and_nodes"]) == plain_ao_star(search)
    assert search.graph.constant + optimum == naive.joint(tables, np.int64).min()
    assert incumbent.stats["cache_hits"] > 0


@memory_settings.override(floor=0)
def test_best_first_search_turns_depth_first_when_the_memory_is_full():
    search, static = search_of(tables := band(0, 16), 8000)
    finish(search.below(TOP))
    dynamic = Incumbent(tables, 2**50)
    finish(dynamic_search(dynamic, Style(propagate="none", best_first=True), 10_000, np.arange(16)))
    for incumbent in (static, dynamic):
        assert 0 < incumbent.stats["depth_first_after"] < incumbent.stats["nodes"]
        assert incumbent.proved
        assert incumbent.best[0].cost == naive.joint(tables, np.int64).min()
