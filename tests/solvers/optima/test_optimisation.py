"""`mpe` and `solve`, by every method, against the whole joint table."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given

import orand
from orand.runtime.arrays import TOP
from tests import models, naive

METHODS = [
    {},
    {"memory": "64KB"},
    {"method": "elimination"},
    {"method": "aobb"},
    {"method": "aobb", "i_bound": 1, "simplify": False},
    {"method": "aobb", "i_bound": 2, "cache": 0},
    {"method": "aobb", "i_bound": 1, "cache": 1, "tree": "dfs"},
    {"method": "aobb", "i_bound": 2, "tree": "chain"},
    {"method": "aobb", "i_bound": 1, "propagate": "unit", "simplify": False},
    {"method": "aobb", "order": "dynamic"},
    {"method": "aobb", "i_bound": 1, "heuristic": "plain", "first_bound": "local-search"},
    {"method": "cutset", "width": 1},
    {"method": "aobf", "order": "dynamic", "propagate": "none"},
    {"method": "aobf", "i_bound": 1},
    {"method": "aobf", "i_bound": 2, "tree": "hypergraph", "propagate": "arc"},
]


def world_of(model, assignment):
    return tuple(states.index(assignment[name]) for name, states in model.variables)


def check_mpe(rng, options, **limits):
    model = models.weighted_network(rng, **limits)
    evidence, top = models.evidence(rng, model), int(rng.choice([1, 1, 3, 20]))
    logs = naive.log_joint(model, evidence) / math.log(10)
    want = np.sort(logs[logs > -np.inf])[::-1][:top]
    if not len(want):
        with pytest.raises(orand.ImpossibleEvidence):
            orand.mpe(model, top, given=evidence, **options)
        return
    answer = orand.mpe(model, top, given=evidence, **options)
    assert answer.status == "exact"
    assert answer.log10_lower == answer.log10 == answer.log10_upper
    listed = answer.top or [answer]
    worlds = [world_of(model, item.assignment) for item in listed]
    assert len(set(worlds)) == len(want)
    np.testing.assert_allclose([item.log10 for item in listed], want, atol=1e-9)
    np.testing.assert_allclose([logs[world] for world in worlds], want, atol=1e-9)


@pytest.mark.parametrize("options", METHODS, ids=str)
@given(models.generators)
def test_mpe(options, rng):
    check_mpe(rng, options)


@pytest.mark.parametrize("options", METHODS, ids=str)
def test_mpe_interpreted(options, interpreted):
    for seed in range(6):
        check_mpe(np.random.default_rng(seed), options, most_worlds=200)


@pytest.mark.parametrize("options", METHODS, ids=str)
@given(models.generators)
def test_solve(options, rng):
    model, top = models.cost_network(rng), int(rng.choice([1, 1, 3, 20]))
    costs = naive.costs(model)
    want = np.sort(costs[costs < TOP])[:top].tolist()
    answer = orand.solve(model, top, **options)
    assert answer.status == ("exact" if want else "infeasible")
    listed = answer.top or [answer] * len(want)
    worlds = [world_of(model, item.assignment) for item in listed]
    assert len(set(worlds)) == len(want)
    assert [item.value for item in listed] == [costs[world] for world in worlds] == want


def test_costs_above_2_53_stay_exact():
    big = 2**56
    model = orand.CostNetwork({"a": 2, "b": 2}, [("a", [big + 1, big]), ("b", [big + 3, big + 4])])
    answer = orand.solve(model)
    assert (answer.value, answer.assignment) == (2 * big + 3, {"a": "1", "b": "0"})


def test_decimal_costs_are_maximised_in_their_own_units():
    table = [[0.1, -math.inf], [0.2, -0.35]]
    model = orand.CostNetwork(
        {"a": 2, "b": 2}, [(["a", "b"], table), ("b", [0.1, 1])], maximise=True
    )
    assert [item.value for item in orand.solve(model, top=5).top] == [0.65, 0.3, 0.2]
    assert orand.solve(model, given="b=0").value == 0.3
    assert orand.solve(model, given="a=0 and b=1").status == "infeasible"


def test_a_setting_of_another_method_is_refused():
    with pytest.raises(orand.InputError, match="setting of aobb, aobf"):
        orand.mpe(orand.MarkovNetwork({"a": 2}, []), i_bound=3)


@pytest.mark.parametrize("heuristic", ["plain", "shifted"])
@given(models.generators)
def test_mini_buckets_bound_the_optimum_and_prove_it_when_whole(heuristic, rng):
    model = models.cost_network(rng)
    costs = naive.costs(model)
    least = costs.min() if costs.min() < TOP else math.inf
    rough = orand.solve(model, method="mini-bucket", i_bound=1, heuristic=heuristic)
    assert rough.status == "infeasible" or rough.lower <= least <= rough.upper
    assert rough.status != "infeasible" or least == math.inf
    whole = orand.solve(model, 3, method="mini-bucket", width=20, heuristic=heuristic)
    assert [item.value for item in whole.top or ()] == np.sort(costs[costs < TOP])[:3].tolist()


def glass():
    rng, names = np.random.default_rng(0), list("abcdefghijklmn")
    pairs = [pair for pair in itertools.combinations(names, 2) if rng.random() < 0.4]
    factors = [(list(pair), rng.integers(0, 99, (3, 3))) for pair in pairs]
    return orand.CostNetwork(dict.fromkeys(names, 3), factors)


def test_each_setting_of_a_search_changes_its_nodes_and_not_its_answer():
    def nodes(method, **settings):
        answer = orand.solve(model, method=method, threads=1, **settings)
        assert (answer.status, answer.value) == ("exact", optimum)
        assert answer.stats["or_nodes"] <= answer.stats["and_nodes"] == answer.stats["nodes"]
        return answer.stats["nodes"]

    optimum = orand.solve(model := glass()).value
    plain = {"i_bound": 2, "heuristic": "plain"}
    assert nodes("aobb", i_bound=2) < nodes("aobb", **plain)
    assert nodes("aobf", **plain) < nodes("aobb", **plain)
    assert nodes("aobb", **plain, first_bound="local-search") < nodes("aobb", **plain)
    assert nodes("aobf", **plain) < nodes("aobf", **plain, cache=0)
    ways = [("aobb", "none"), ("aobb", "forward"), ("aobb", "arc"), ("aobf", "forward")]
    counts = [nodes(method, order="dynamic", propagate=how) for method, how in ways]
    assert counts[0] > counts[1] > counts[2]
    assert counts[3] != counts[1]
