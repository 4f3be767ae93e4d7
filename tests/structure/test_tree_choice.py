from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given

import orand
from orand.model.tables import pack
from orand.runtime.arrays import full
from orand.runtime.engine import finish
from orand.runtime.randomness import stream
from orand.solvers.trees import tree_over
from orand.structure.bisection import bisect, hypergraph
from orand.structure.tree_choice import chosen_pseudo_tree
from tests import models


def path_to(tree, variable):
    return [variable, *path_to(tree, tree.parent[variable])] if variable < len(tree.order) else []


@pytest.mark.parametrize("kind", ["min-fill", "hypergraph", "dfs", "chain"])
@given(rng=models.generators)
def test_every_scope_lies_on_a_path(kind, rng):
    tables = models.markov_network(rng, most_variables=25, most_worlds=10**9).tables
    tree = finish(chosen_pseudo_tree(tables, kind))
    for table in range(tables.number):
        scope = tables.scope_of(table).tolist()
        assert not scope or any(set(scope) <= set(path_to(tree, v)) for v in scope)
    assert kind != "chain" or tree.height == len(tables.sizes)


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        ({"b": "a", "c": "a"}, "'b' and 'c' share a factor"),
        ({"b": "a", "a": "c", "c": "b"}, "cycle"),
        ({"b": "d"}, "no variable 'd'"),
    ],
)
def test_a_map_that_is_no_pseudo_tree_is_refused(tree, message):
    ones = [[1, 1], [1, 1]]
    model = orand.MarkovNetwork(dict.fromkeys("abc", 2), [(["a", "b"], ones), (["b", "c"], ones)])
    with pytest.raises(orand.InputError, match=message):
        finish(tree_over(model.tables, np.arange(3), model.variables, tree, 0))


def scopes(count, pairs):
    return pack(np.full(count, 2), [(pair, np.zeros(4)) for pair in pairs], np.float64)


def test_a_hypergraph_tree_halves_a_chain():
    tree = finish(chosen_pseudo_tree(scopes(255, pairwise(range(255))), "hypergraph"))
    assert tree.height <= 9  # none is lower than 8


def test_bisection_finds_the_bridge_of_each_component():
    rng = np.random.default_rng(0)
    nets = [40 * block + rng.choice(40, 3, replace=False) for block in range(4) for _ in range(150)]
    nets += [[0, 40], [80, 120]]
    pin, net = np.concatenate(nets), np.repeat(np.arange(len(nets)), list(map(len, nets)))
    h = hypergraph(np.arange(160) // 80, full(160, 1), full(len(nets), 1), pin, net)
    side = finish(bisect(h, 0.3, stream(0))).reshape(2, 2, 40)
    assert (side[:, 0] == side[:, 0, :1]).all()
    assert (side[:, 1] != side[:, 0, :1]).all()
