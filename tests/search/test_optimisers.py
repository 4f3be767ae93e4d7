"""Each optimisation engine alone, on models large enough to make it search."""

import itertools

import numpy as np
import pytest
from hypothesis import given

from orand.inference.costs.cost_shifting import JoinGraph
from orand.inference.costs.settings import settings
from orand.model.tables import pack
from orand.problem.dead_ends import undominated
from orand.propagation import soft_consistency
from orand.records.incumbent import Incumbent, Reduced
from orand.runtime import turns
from orand.runtime.arrays import TOP, starts
from orand.runtime.budget import Budget
from orand.runtime.engine import Task, finish
from orand.runtime.memory import settings as memory_settings
from orand.runtime.settings import settings as runtime_settings
from orand.runtime.stopping import Stopped
from orand.search.costs import dynamic_order, portfolio
from orand.search.costs.dynamic_order import dynamic_search
from orand.search.costs.first_solutions import first_solutions
from orand.search.costs.reduction import is_settled, restricted, scaled
from orand.search.costs.static_order import StaticSearch, Style
from orand.structure.buckets import bucket_scheme
from tests import models, naive


def random_costs(rng, most_worlds=40_000):
    sizes = rng.choice([2, 2, 2, 3, 4, 11], 15)
    sizes = sizes[np.cumprod(sizes) <= most_worlds]
    count = len(sizes)
    largest, forbidden = rng.choice([2, 20, 2**30, 2**54]), rng.choice([0, 0.05, 0.25])
    reach = rng.choice([3, 5, count])  # a short one makes subproblems that recur
    scopes = [
        np.unique((rng.integers(count) + rng.integers(0, reach, rng.integers(2, 5))) % count)
        for _ in range(rng.integers(count, 3 * count))
    ]
    scopes = [rng.permutation(scope) for scope in scopes] + [[v] for v in range(count)]
    factors = [(scope, rng.integers(0, largest, sizes[scope])) for scope in scopes]
    for scope, table in factors:
        table[rng.random(table.shape) < forbidden * (len(scope) > 1)] = TOP
    return pack(sizes, factors, np.int64)


def totals(tables):
    """Every world's cost, or TOP."""
    banned = naive.joint(tables._replace(values=tables.values == TOP), bool)
    finite = naive.joint(tables._replace(values=tables.values % TOP), np.int64)
    return np.where(banned, TOP, finite)


def static(memory=2**24, **style):
    return lambda incumbent: StaticSearch(incumbent, Style(**style), memory, 0).run(1e4)


def dynamic(**style):
    return lambda incumbent: dynamic_search(
        incumbent, Style(**style), 2**24, np.arange(len(incumbent.tables.sizes))
    )


def within(memory, large=10**9, trail=8):
    """The portfolio with room for only some of its engines."""

    def minimise(incumbent):
        with (
            settings.override(trial=1e4, large=large),
            pytest.MonkeyPatch.context() as patch,
            memory_settings.override(floor=0),
        ):
            patch.setattr(soft_consistency, "_TRAIL_ROOM", trail)
            for module in ("search.costs.static_order", "structure.min_fill"):
                patch.setattr(f"orand.{module}.floored", lambda *_: 1 << 20)
            if trail >= 8:  # only the trails have room
                patch.setattr(dynamic_order, "floored", lambda *_: 1 << 20)
            yield from portfolio.minimise_tables(incumbent, Budget(memory_cap=memory))

    return minimise


ENGINES = {
    "depth-first": static(i_bound=2, rising=False, eliminate=False),
    "rising": static(i_bound=1, eliminate=False),
    "growing": static(eliminate=False),
    "best-first": static(i_bound=2, best_first=True, shifts=False, rising=False, eliminate=False),
    "full graph": static(30_000, i_bound=1, best_first=True, rising=False, eliminate=False),
    "adaptive cache": static(i_bound=1, cache=2, eliminate=False),
    "no room": static(memory=2000, best_first=True),
    "unit": static(i_bound=1, propagate="unit", eliminate=False),
    "dynamic": dynamic(),
    "dynamic best-first": dynamic(best_first=True, propagate="forward"),
    "portfolio": lambda incumbent: portfolio.minimise_tables(incumbent, Budget(memory_cap=2**24)),
    "threads": lambda incumbent: portfolio.minimise_tables(
        incumbent, Budget(memory_cap=2**24, threads=3)
    ),
    "dynamic search alone": within(1000, large=0),
    "no trail": within(8000, trail=2),
    "some engines": within(50_000),
    "shared branches": dynamic(threads=3),
}


@pytest.fixture(scope="module", autouse=True)
def _small_steps():
    """Short slices pause and resume every engine, and nothing is too easy for the portfolio."""
    with (
        turns.settings.override(alone=0),
        runtime_settings.override(slice=3000),
        settings.override(easy=-1e9, few_bits=0, many_bits=3),
    ):
        yield


@pytest.mark.parametrize("name", ENGINES)
@given(models.generators)
def test_bounds_hold_at_every_slice_and_the_best_are_proved(name, rng):
    tables, count = random_costs(rng), int(rng.choice([1, 1, 6]))
    costs = totals(tables)
    want = np.sort(costs[costs < TOP])[:count].tolist()
    incumbent = Incumbent(tables, int(costs[costs < TOP].max(initial=0)) + 1, count=count)
    inner, bound = restricted(scaled(incumbent)), 0
    for _ in () if is_settled(inner) else ENGINES[name](inner):
        assert bound <= incumbent.least <= min(want, default=TOP)
        bound = incumbent.least
    assert incumbent.proved
    assert [solution.cost for solution in incumbent.best] == want
    assert [costs[tuple(solution.world)] for solution in incumbent.best] == want


@pytest.mark.parametrize("style", [{"rising": False}, {"cache": 2}, {}])
def test_static_search_on_threads(splits, style):
    for seed in range(15):
        tables = random_costs(np.random.default_rng(seed), most_worlds=10_000)
        least, incumbent = totals(tables).min(), Incumbent(tables)
        engine = static(i_bound=1, eliminate=False, threads=3, **style)
        inner = restricted(scaled(incumbent))
        for _ in () if is_settled(inner) else engine(inner):
            assert incumbent.least <= least
        assert incumbent.proved
        assert [solution.cost for solution in incumbent.best] == [least][: int(least < TOP)]
    assert len(splits) > 5


def check_search_among_many_zeros(rng):
    """Implications, along which propagation reaches far, and every setting of static search."""
    count = int(rng.integers(8, 14))
    factors = [([v], rng.integers(0, 3, 2)) for v in range(count)]
    for _ in range(rng.integers(count, 2 * count)):
        scope = np.unique((rng.integers(count) + rng.integers(0, 6, rng.integers(2, 5))) % count)
        table = np.zeros(2 ** len(scope), np.int64)
        table[rng.integers(0, len(table), len(table) // 4)] = TOP
        factors.append((scope, table))
    tables, top = pack(np.full(count, 2), factors, np.int64), int(rng.choice([1, 5, 20]))
    costs, incumbent = totals(tables), Incumbent(tables, 100, count=top)
    best_first = bool(rng.integers(2))
    search = static(
        i_bound=int(rng.integers(1, 4)),
        cache=[None, None, 1, 2][rng.integers(4)],
        propagate=rng.choice(["forward", "arc", "unit"]),
        best_first=best_first,
        rising=False,
        eliminate=False,
    )
    finish(search(incumbent))
    assert [cost for cost, _ in incumbent.best] == np.sort(costs[costs < TOP])[:top].tolist()


def test_propagation_loses_none_of_the_best_worlds():
    for seed in range(600, 700):  # in 635 it could pass the ancestors of a subtree
        check_search_among_many_zeros(np.random.default_rng(seed))


@given(models.generators)
def test_shifting_costs_keeps_every_total_and_never_lowers_the_bound(rng):
    tables = random_costs(rng, 3000)
    costs = totals(tables)
    order = rng.permutation(len(tables.sizes))
    graph = JoinGraph(tables, bucket_scheme(tables, order, max_variables=3))
    finish(graph.build(TOP))
    for _ in range(3):
        shifted = naive.joint(graph.clusters, object) + graph.constant
        assert (np.minimum(shifted, TOP) == costs).all()
        assert graph.clusters.values.min() >= 0
        before = graph.constant
        finish(graph.tighten(TOP))
        assert graph.constant >= before


@given(models.generators)
def test_dead_end_elimination_keeps_an_optimum(rng):
    tables = random_costs(rng, 3000)
    kept = np.split(undominated(tables), starts(tables.sizes)[1:-1])
    costs = totals(tables)
    assert costs[np.ix_(*kept)].min() == costs.min()


def test_a_dominated_state_is_removed():
    tables = pack(np.array([3, 2]), [([0, 1], np.array([[1, 5], [2, 6], [4, 0]]))], np.int64)
    assert undominated(tables).tolist() == [True, False, True, True, True]


@pytest.mark.parametrize("seed", range(8))
def test_local_search_finds_the_optimum_of_a_small_model(seed):
    tables = random_costs(np.random.default_rng(seed))
    incumbent = Incumbent(tables)
    finish(Task(first_solutions(incumbent, 2**24, seed)).advance(2e7))
    assert incumbent.cutoff == totals(tables).min()


@memory_settings.override(floor=0)
def test_without_room_for_a_pseudo_tree_static_search_still_bounds():
    tables = random_costs(np.random.default_rng(5))
    incumbent = Incumbent(tables)
    finish(static(memory=500)(incumbent))
    assert not incumbent.best
    assert 0 < incumbent.lower <= totals(tables).min()


def test_a_world_whose_lifting_was_stopped_can_be_offered_again():
    tables = pack(np.array([2]), [([0], np.array([3, 5]))], np.int64)
    whole, stops = Incumbent(tables), [Stopped()]

    def lift(world):
        if stops:
            raise stops.pop()
        return world

    part = Reduced(whole, tables, lift)
    with pytest.raises(Stopped):
        part.offer(np.array([0]))
    assert part.offer(np.array([0]))
    assert whole.best[0].cost == 3


def test_caching_cuts_the_search_of_a_ladder():
    rng = np.random.default_rng(0)
    pairs = [pair for pair in itertools.combinations(range(40), 2) if pair[1] - pair[0] <= 3]
    tables = pack(np.full(40, 2), [(pair, rng.integers(0, 9, 4)) for pair in pairs], np.int64)

    def nodes(cache):
        incumbent = Incumbent(tables, 2000)
        finish(static(i_bound=1, cache=cache, rising=False, eliminate=False)(incumbent))
        return incumbent.stats["nodes"]

    assert 2 * nodes(None) < nodes(0)


def test_dynamic_search_adds_the_work_of_independent_parts():
    rng = np.random.default_rng(0)
    clique = [(pair, rng.integers(0, 9, 9)) for pair in itertools.combinations(range(9), 2)]

    def solved(copies):
        parts = [(np.add(pair, 9 * k), table) for k in range(copies) for pair, table in clique]
        incumbent = Incumbent(pack(np.full(9 * copies, 3), parts, np.int64), 10_000)
        finish(ENGINES["dynamic"](scaled(incumbent)))
        return incumbent

    one, six = solved(1), solved(6)
    assert six.best[0].cost == 6 * one.best[0].cost
    assert six.stats["nodes"] < 6**3 * one.stats["nodes"]
