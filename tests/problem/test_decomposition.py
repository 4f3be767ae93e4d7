import numpy as np
import pytest
from hypothesis import given

import orand
from orand.model.constraints import Clause, constrain
from orand.model.evidence import event_of, evidence_of
from orand.model.noisy_max import NoisyMax, NoisyOr
from orand.model.variables import Variables
from orand.problem import decomposition
from orand.problem.problem import costs, decompose
from orand.problem.settings import settings
from orand.runtime.arrays import TOP
from orand.runtime.engine import finish
from orand.structure.graph import primal_graph
from orand.structure.min_fill import min_fill
from tests import logic, models, naive


@pytest.fixture
def eager():
    with settings.override(small=1):
        yield


def possible_worlds(tables, allowed):
    """Every possible world of the tables, as rows, and its total. Zeros keep the list short."""
    worlds, total = np.zeros((1, 0), int), np.zeros(1, tables.values.dtype)
    last = [max(tables.scope_of(t), default=0) for t in range(tables.number)]
    for variable, states in enumerate(np.split(allowed, np.cumsum(tables.sizes)[:-1])):
        states = np.flatnonzero(states)
        worlds = np.column_stack([worlds.repeat(len(states), 0), np.tile(states, len(worlds))])
        total = total.repeat(len(states))
        for t in np.flatnonzero(np.equal(last, variable)):
            total = np.minimum(total + tables.array(t)[tuple(worlds.T[tables.scope_of(t)])], TOP)
        possible = (total > -np.inf) & (total < TOP)
        worlds, total = worlds[possible], total[possible]
    return worlds, total


def check_worlds(tables, allowed, want, possible):
    worlds, total = possible_worlds(tables, allowed)
    assert worlds[:, : want.ndim].tolist() == np.argwhere(possible).tolist()
    np.testing.assert_allclose(total, want[possible], atol=1e-9)


@given(rng=models.generators)
def test_constraints_extend_each_world_in_one_way(eager, rng):
    variables = Variables(rng.choice([1, 2, 2, 2, 2, 2, 3], 8))
    (own, first), (given, second) = (logic.random_constraint(rng, variables) for _ in range(2))
    holds = logic.truth_everywhere(variables.sizes, first, second)
    factors = [([v, v + 1], rng.integers(1, 9, variables.sizes[v : v + 2])) for v in (0, 3, 4)]
    evidence = evidence_of(variables, given)
    weighted, costed = (
        orand.MarkovNetwork(variables, factors),
        orand.CostNetwork(variables, factors),
    )
    parts = decompose(constrain(weighted, own), evidence)
    assert not len(parts.summed)
    check_worlds(parts.tables, parts.allowed, naive.log_joint(weighted), holds)
    check_worlds(*costs(constrain(costed, [own]), evidence), naive.costs(costed), holds)


@given(rng=models.generators)
def test_an_indicator_is_the_truth_of_its_event(eager, rng):
    model = orand.MarkovNetwork(Variables(rng.integers(1, 4, 7)), [])
    text, truth = logic.random_formula(rng, model.variables)
    parts = decompose(model, evidence_of(model.variables, None))
    event = event_of(model.variables, text)
    tables, allowed, indicator = decomposition.with_indicator(parts.tables, parts.allowed, event)
    want = logic.truth_everywhere(model.variables.sizes, truth)
    assert possible_worlds(tables, allowed)[0][:, indicator].tolist() == want.ravel().tolist()


@given(rng=models.generators)
def test_noisy_max_sums_to_its_table(eager, rng):
    sizes = rng.integers(2, 4, rng.integers(1, 5))
    variables, child = Variables(sizes), len(sizes) - 1
    effects = [rng.dirichlet(np.ones(sizes[child]), size) for size in sizes[:-1]]
    leak, levels = rng.dirichlet(np.ones(sizes[child])), rng.permutation(sizes[child]).tolist()
    factor = NoisyMax(dict(enumerate(effects)), leak, levels=levels).bind(variables, child)
    want = logic.noisy_max_table(effects, leak, levels)
    np.testing.assert_allclose(factor.tabulate(sizes), want)
    assert factor.weight(sizes - 1) == pytest.approx(want.flat[-1])
    model = orand.MarkovNetwork(variables, []).with_compact([factor])
    seen = set(rng.choice(levels, 2).tolist())
    want[..., [state for state in levels if state not in seen]] = 0
    for maximise in (False, True):
        parts = decompose(model, evidence_of(variables, {child: seen}), maximise=maximise)
        assert not (maximise and len(parts.summed))
        worlds, total = possible_worlds(parts.tables, parts.allowed)
        got = np.zeros(sizes)
        np.add.at(got, tuple(worlds.T[: len(sizes)]), np.exp(total))
        np.testing.assert_allclose(got, want)


def test_noisy_or_finds_the_off_state_and_keeps_tiny_chances():
    variables = Variables.of({"a": ["yes", "no"], "b": ["well", "ill"], "c": ["True", "False"]})
    factor = NoisyOr({"a": 1e-30, "b": 0.25}, off={"b": "well"}).bind(variables, 2)
    want = [[[1e-30, 1], [0.25, 0.75]], [[0, 1], [0.25, 0.75]]]
    np.testing.assert_allclose(factor.tabulate(variables.sizes), want, rtol=1e-12)
    with pytest.raises(orand.InputError, match="which state of 'b' is off"):
        NoisyOr({"b": 0.5}).bind(variables, 2)


def test_a_long_clause_adds_a_constant_to_the_width():
    rng = np.random.default_rng(0)
    tree = [([v, int(rng.integers(v))], np.ones((2, 2))) for v in range(1, 300)]
    model = orand.MarkovNetwork(Variables([2] * 300), tree)
    clause = Clause(dict.fromkeys(rng.permutation(300).tolist(), 1))
    parts = decompose(model, evidence_of(model.variables, clause))
    assert np.diff(parts.tables.start).max() == 8
    assert finish(min_fill(primal_graph(parts.tables))).width <= 5


@given(rng=models.generators)
def test_long_lists_of_tuples_get_one_hidden_variable(eager, rng):
    variables = Variables(rng.choice([2, 4, 5], 7))
    listed = np.zeros(variables.sizes, bool)
    tuples = rng.integers(rng.choice([2, 20]), size=(12, 7)) % variables.sizes
    listed[tuple(tuples.T)] = True
    network = orand.CostNetwork(variables, [])
    for kind, holds in (orand.Allowed, listed), (orand.Forbidden, ~listed):
        mixed = constrain(network, kind(range(7), tuples.tolist()))
        assert orand.count(mixed).count == str(holds.sum())
        world = tuple(map(int, orand.solve(mixed).assignment.values()))
        assert holds[world]


def test_a_relation_too_large_for_any_tables_is_refused(monkeypatch):
    monkeypatch.setattr(decomposition, "_MOST_ENTRIES", 100)
    rule = orand.Allowed(["a", "b", "c"], [(1, 2, 3), (4, 5, 6)])
    with pytest.raises(orand.InputError, match="needs tables of more than 100 entries"):
        orand.count(orand.ConstraintNetwork(dict.fromkeys("abc", 50), rule))


def test_variables_of_many_states_are_not_tabulated_together():
    network = constrain(orand.CostNetwork({"a": 1000, "b": 1000}, []), "a=0 or b in {1,2}")
    assert len(costs(network, evidence_of(network.variables, None))[0].values) < 5000
    assert orand.count(network).count == "2998"
