import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given

import orand
from orand.inference.settings import settings
from orand.model import batches
from orand.model.cnf import CNF, Clauses
from orand.model.constraints import ConstraintNetwork, Predicate
from orand.model.evidence import Evidence
from orand.problem.clause_tables import as_network
from orand.problem.settings import settings as problems
from orand.propagation import learning, weighted_clauses
from orand.propagation.settings import settings as oracles
from orand.propagation.weighted_clauses import of_cnf, tabulated
from orand.queries.count import count
from orand.runtime.arrays import TOP
from orand.runtime.engine import finish
from orand.runtime.settings import settings as runtime_settings
from orand.search.counting.component_search import ComponentSearch
from orand.solvers.sums import auto
from orand.solvers.sums.clause_view import ClauseGoal
from orand.structure.graph import primal_graph
from orand.structure.min_fill import min_fill
from tests import logic, models, naive
from tests.logic import random_clauses, solutions


def never(*_, **__):
    while True:
        yield 10**7


def check_cnf(rng):
    variables = int(rng.integers(1, 13))
    clauses = random_clauses(rng, variables)
    show = np.flatnonzero(rng.random(variables) < 0.5) + 1 if rng.random() < 0.4 else None
    weights = rng.choice([0, 1e-200, 0.3, 0.3, 1, 1, 1, 7, 7, 1e200], (variables, 2))
    weighted, literals = rng.random() < 0.4, np.arange(1, variables + 1)[:, None] * [-1, 1]
    given_weights = dict(zip(literals.ravel().tolist(), weights.ravel())) if weighted else None
    model = CNF(clauses, variables=variables, literal_weights=given_weights, show=show)
    text, truth = logic.random_formula(rng, model.variables) if rng.random() < 0.3 else (None, len)
    shown = np.arange(variables) if show is None else show - 1
    worlds = {tuple(world[shown]) for world in solutions(clauses, variables) if truth(world)}
    answer = count(model, given=text, memory="16MB")
    with np.errstate(divide="ignore"):
        logs = [np.log(weights[shown, list(world)]).sum() if weighted else 0 for world in worlds]
    assert answer.status == "exact"
    assert answer.log10 == pytest.approx(naive.log_sum([-np.inf, *logs]) / math.log(10), abs=1e-9)
    assert weighted or answer.count == str(len(worlds))


@given(models.generators)
def test_plain_weighted_and_projected_counts(rng):
    for _ in range(3):
        check_cnf(rng)


def test_counts_by_elimination(monkeypatch, interpreted):
    monkeypatch.setattr(ClauseGoal, "search", never)
    rng = np.random.default_rng(0)
    for _ in range(5):
        clauses, weights = random_clauses(rng, 9), rng.random(9)
        model = CNF(clauses, literal_weights=dict(enumerate(weights.tolist(), 1)))
        want = np.where(solutions(clauses, 9), weights, 1 - weights).prod(axis=1).sum()
        assert 10 ** count(model).log10 == pytest.approx(want)
        assert count(CNF(clauses, variables=9)).count == str(len(solutions(clauses, 9)))


def test_interpreted(interpreted):
    for seed in range(25):
        check_cnf(np.random.default_rng(seed))


@given(rng=models.generators)
def test_the_search_alone_while_it_learns_and_forgets(monkeypatch, rng):
    monkeypatch.setattr(learning, "_memory_span", lambda conflicts: 2)
    clauses = [((rng.permutation(16)[:3] + 1) * rng.choice([-1, 1], 3)).tolist() for _ in range(55)]
    show = np.flatnonzero(rng.random(16) < rng.choice([0.6, 1]))
    model = CNF(clauses, variables=16, show=show + 1)
    search = ComponentSearch(of_cnf(model, Evidence(model.variables)), 1 << 12, exact=True)
    finish(search.run({}))
    assert search.whole_number() == len(np.unique(solutions(clauses, 16)[:, show], axis=0))


def test_counts_of_many_digits():
    fibonacci = [1, 2]
    while len(fibonacci) <= 300:
        fibonacci.append(fibonacci[-1] + fibonacci[-2])
    paths = [[v, v + 1] for v in range(1, 900) if v % 300]
    assert count(CNF(paths, variables=1000)).count == str(fibonacci[300] ** 3 << 100)
    digits = count(CNF([[1, 2]], variables=20_002)).count
    assert (len(digits), int(digits[-9:])) == (6022, 3 * pow(2, 20_000, 10**9) % 10**9)


def test_queens():
    def apart(distance):
        return lambda a, b: abs(a - b) not in (0, distance)

    rules = [Predicate([a, b], apart(b - a)) for a, b in itertools.combinations(range(9), 2)]
    board = ConstraintNetwork(dict.fromkeys("012345678", 9), rules)
    assert count(board).count == "352"
    assert count(board, given="0=0 or 0=8").count == "56"


@given(rng=models.generators)
def test_the_solutions_of_a_cost_network_cost_less_than_its_top(rng):
    sizes, scopes = models.random_scopes(rng, most_worlds=500)
    factors = [(scope, rng.choice([0, 0, 1, 2, 5, np.inf], sizes[scope])) for scope in scopes]
    top = rng.choice([None, rng.integers(0, 2 * len(scopes) + 2)])
    model = orand.CostNetwork({str(v): size for v, size in enumerate(sizes)}, factors, top=top)
    with (
        settings.override(most_partial_worlds=rng.choice([3, 1000])),
        problems.override(total_entries=rng.choice([0, 1 << 17])),
    ):
        assert count(model).count == str((naive.costs(model) < TOP).sum())


def test_a_network_of_weights():
    def network(table):
        return orand.MarkovNetwork({"a": 2, "b": 2, "c": 3}, [(["a", "b"], table)])

    assert count(network([[1, 0], [1, 1]])).count == "9"
    weighted = count(network([[1, 0], [1, 0.5]]))
    assert (weighted.count, weighted.log10) == (None, pytest.approx(math.log10(7.5)))


def test_no_time_gives_certain_bounds():
    answer = count(CNF([[v, v + 1, -v - 2] for v in range(1, 60)]), time=0)
    assert (answer.status, answer.count) == ("bounded", None)
    assert answer.log10_lower < 10 < answer.log10_upper < 18.4


@given(models.generators)
def test_a_cnf_as_a_network(rng):
    clauses = [*random_clauses(rng, 9), list(range(1, 10))]
    network = as_network(CNF(clauses, literal_weights={1: 0.5, -1: 0.5}))
    assert 10 ** orand.partition(network).log10 == pytest.approx(len(solutions(clauses, 9)) / 2)


def test_a_long_chain_is_halved():
    length = 3000
    model = CNF([[v, v + 1] for v in range(1, length)])
    answer = count(model, method="recursive-conditioning")
    before, ways = 1, 2
    for _ in range(length - 1):
        before, ways = ways, before + ways
    assert answer.count == count(model).count == str(ways)
    assert answer.stats["nodes"] < 20 * length


@given(rng=models.generators)
def test_long_clauses_and_early_elimination(monkeypatch, override, rng):
    monkeypatch.setattr(weighted_clauses, "_GATE", 2)
    override(batches.chunks, entries=3)
    low = {"longest_searched": int(rng.choice([3, 200])), "large_model": rng.choice([0, 1000])}
    with settings.override(**low), oracles.override(longest_tabulated=3):
        check_cnf(rng)


def test_one_long_clause():
    model = CNF([range(1, 3001), [-1, -2]], show=range(2, 3001))
    assert count(model).count == str(2**2999)
    assert count(CNF([range(1, 2001)])).count == str(2**2000 - 1)


def test_many_totals_below_the_top():
    costs = np.random.default_rng(0).integers(1, 10**12, 18)
    factors = [([v], [0, cost]) for v, cost in enumerate(costs.tolist())]
    totals = (np.arange(1 << 18)[:, None] >> np.arange(18) & 1) @ costs
    model = orand.CostNetwork(dict.fromkeys(map(str, range(18)), 2), factors, top=3 * 10**12)
    assert count(model, memory="1MB").count == str((totals < 3 * 10**12).sum())


def test_totals_merge_along_a_chain_past_a_machine_word():
    model = orand.CostNetwork(
        dict.fromkeys(map(str, range(300)), 2), [([v], [0, 1]) for v in range(300)], top=140
    )
    assert count(model).count == str(sum(math.comb(300, taken) for taken in range(140)))


@pytest.mark.parametrize("weights", [None, {1: 0.25, -1: 0.25}])
@settings.override(before_estimates=0)
def test_an_unfinished_count_is_bounded_and_estimated(monkeypatch, weights):
    rng = np.random.default_rng(1)
    clauses = [((rng.permutation(16)[:3] + 1) * rng.choice([-1, 1], 3)).tolist() for _ in range(25)]
    truth = math.log10(len(solutions(clauses, 16)) * (0.25 if weights else 1))
    monkeypatch.setattr(ClauseGoal, "search", never)
    monkeypatch.setattr(auto._Schedule, "_eliminate", never)
    answer = count(CNF(clauses, variables=16, literal_weights=weights), gap=0.01)
    assert answer.count is None
    assert answer.log10_lower - 1e-12 <= truth <= answer.log10_upper + 1e-12
    assert answer.log10 == pytest.approx(truth, abs=0.01)


def test_a_cap_too_small_for_the_formula_is_refused():
    model = CNF.from_clauses(10**6, Clauses(np.arange(0, 10**6 + 1, 2), np.arange(1, 10**6 + 1)))
    for question in (count, orand.solve):
        with pytest.raises(orand.InputError, match="needs about"):
            question(model, memory="32MB")


@runtime_settings.override(slice=5000)
def test_many_components_are_multiplied_outside_the_search():
    model = CNF([[v, v + 1, v + 2] for v in range(1, 6000, 3)])
    search = ComponentSearch(of_cnf(model, Evidence(model.variables)), 1 << 20, exact=True)
    steps = search.run({})
    list(itertools.islice(steps, 300))
    search.restart(np.arange(6000.0))
    finish(steps)
    assert search.whole_number() == 7**2000
    assert search.log_sum() == pytest.approx(2000 * math.log(7))


def test_a_long_clause_in_any_order_keeps_a_chain_narrow():
    chain = [[v, v + 1] for v in range(1, 900)]
    scattered = (3 * np.random.default_rng(0).permutation(300) + 1).tolist()
    tables = tabulated(
        of_cnf(model := CNF([*chain, scattered]), Evidence(model.variables)), 1 << 30
    )
    assert finish(min_fill(primal_graph(tables))).width < 14
    assert count(model).count == count(model, method="recursive-conditioning").count


@pytest.mark.parametrize("entries", [0, 1 << 17])
@pytest.mark.parametrize("scales", [(300, 1 / 7), (-1e25, 1e-9)])
@pytest.mark.parametrize("seed", range(4))
def test_a_total_at_the_top_is_judged_by_the_true_costs(seed, scales, entries, override):
    override(problems, total_entries=entries)
    names, costs = list("abcdef"), np.random.default_rng(seed).random((6, 2)) * scales
    totals = {
        world: sum(Fraction(str(own[state])) for own, state in zip(costs, world))
        for world in itertools.product((0, 1), repeat=6)
        if world[0] == 1 and sum(world) != 3
    }
    rule = orand.Linear(dict.fromkeys(names, 1), "!=", 3)
    tie = sorted(totals.values())[10]
    for top in (tie, tie + Fraction(1, 10**40)):
        model = orand.CostNetwork(dict.fromkeys(names, 2), [*zip(names, costs), rule], top=top)
        below = sorted(world for world, total in totals.items() if total < top)
        assert model.true_costs
        assert int(count(model, given="a=1").count) == len(below)
        listed = orand.solutions(model, given="a=1")
        assert sorted(tuple(map(int, each.values())) for each in listed) == below


@pytest.mark.parametrize("method", ["elimination", "and-or", "cutset"])
def test_methods_of_tables_count_past_any_word(method):
    """Strings without two ones in a row are counted by Fibonacci's numbers, here of 280 bits."""
    length, before, expected = 400, 1, 2
    for _ in range(length - 1):
        before, expected = expected, before + expected
    pairs = list(itertools.pairwise(range(1, length + 1)))
    program = orand.ZeroOneProgram({1: 5}, [({a: 3, b: 4}, "<=", 5) for a, b in pairs])
    formula = CNF([[-a, -b] for a, b in pairs])
    formula.multiplier = Fraction(3)
    assert count(program, method=method).count == str(expected)
    assert count(formula, method=method).count == str(3 * expected)


def test_a_search_counts_its_nodes_and_its_cache():
    """Below each of the 5 variables in the middle of a chain lie 2 subproblems, met 3 times."""
    chain, tree = CNF([[-k, -k - 1] for k in range(1, 7)]), {k + 1: k for k in range(1, 7)}
    graph = count(chain, method="and-or", tree=tree).stats
    keys = "or_nodes", "and_nodes", "cache_size", "cache_hits"
    assert [graph[key] for key in keys] == [13, 20, 10, 5]
    plain = count(chain, method="and-or", tree=tree, cache=0).stats
    assert [plain[key] for key in keys] == [53, 86, 0, 0]


def test_a_program_with_long_and_huge_inequalities_is_counted():
    weights = np.random.default_rng(0).integers(1, 10**6, 10).astype(object) * 10**20 + 1
    rows = [(dict(enumerate(weights)), "<=", sum(weights) // 2), ({0: 1, 9: 1}, "=", 1)]
    worlds = np.array(list(itertools.product((0, 1), repeat=10)))
    kept = (worlds @ weights <= sum(weights) // 2) & (worlds[:, 0] != worlds[:, 9])
    assert count(orand.ZeroOneProgram({0: 1}, rows)).count == str(kept.sum())
