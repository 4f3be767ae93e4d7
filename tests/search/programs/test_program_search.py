import itertools

import numpy as np
import pytest
from hypothesis import given, settings

import orand
from orand.inference.linear.relaxation import Relaxation
from orand.model.batches import chunks
from orand.model.program import ZeroOneProgram
from orand.model.tables import NO_TABLES
from orand.propagation.settings import settings as oracles
from orand.records.incumbent import Incumbent
from orand.runtime.engine import finish
from orand.search.programs.program_root import search_program
from orand.search.programs.program_search import Strategy
from orand.search.programs.settings import settings as thresholds
from tests import programs
from tests.models import generators
from tests.programs import in_whole_numbers


def _run(program, costs=None, top=1, memory=1 << 28, **strategy):
    incumbent = Incumbent(NO_TABLES, int(program.costs.sum()) + 1, count=top, score=program.cost)
    costs = (programs.solutions_of(program) @ program.costs).tolist() if costs is None else costs
    engine = search_program(program, incumbent, Strategy(memory, **strategy))
    programs.check_engine(engine, incumbent, costs)
    assert all(
        programs.satisfied(program.inequalities, world[None]).all() for _, world in incumbent.best
    )
    return incumbent.stats


def _strategy(rng):
    return {
        "nodes": str(rng.choice(["auto", "depth", "best"])),
        "order": str(rng.choice(["auto", "partial", "static", "dynamic"])),
        "cache": [None, None, 0, 2][rng.integers(4)],
        "simplify": bool(rng.integers(2)),
        "memory": int(rng.choice([1 << 12, 1 << 28])),
        "top": int(rng.choice([1, 1, 1, 4])),
    }


@given(generators)
def test_finds_the_least_costs(rng):
    _run(programs.whole(rng, most=14, least=6), **_strategy(rng))


@settings(max_examples=15)
@given(generators)
def test_restarts_and_neighbourhoods_keep_the_optimum(rng):
    """With no patience, small programs take the paths that otherwise only large ones do."""
    rounds = int(rng.integers(2))
    with thresholds.override(
        first_stretch=0, root_enumeration=0, node_enumeration=0, cut_rounds=rounds
    ):
        weights = rng.integers(20, 60, (2, 15))
        costs, room = weights.sum(0) + rng.integers(0, 9, 15), weights.sum(1) // 2
        model = ZeroOneProgram.from_matrix(costs, weights, upper=room, maximise=True)
        _run(in_whole_numbers(model), top=int(rng.choice([1, 3])))


@thresholds.override(root_enumeration=0, node_enumeration=0, cut_rounds=1)
def test_threads_share_the_frontier(splits):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        weights = rng.integers(20, 60, (2, 14))
        costs, room = weights.sum(0) + rng.integers(0, 9, 14), weights.sum(1) // 2
        model = ZeroOneProgram.from_matrix(costs, weights, upper=room, maximise=True)
        memory = 1 << (12 if seed % 4 == 3 else 28)
        _run(in_whole_numbers(model), top=1 + seed % 2 * 2, memory=memory, threads=3)
        _run(_pentagons(3, rng.integers(8, 12, 15).tolist()), simplify=False, threads=2)
    assert len(splits) > 5


@pytest.mark.filterwarnings("error")
@given(generators)
def test_presolve_may_leave_no_rows_or_no_variables(rng):
    with thresholds.override(root_enumeration=0):
        _run(programs.whole(rng, most=4), **_strategy(rng))
        model = ZeroOneProgram.from_matrix([43, 0, 0, 0, 0], [[0, 4, 0, 0, -5]], 0, 0)
        _run(in_whole_numbers(model), **_strategy(rng) | {"top": 5})


def _pentagons(count, weights=None):
    """Vertex cover of a chain of pentagons, each joined to the next by one edge."""
    edges = [(5 * k + i, 5 * k + (i + 1) % 5) for k in range(count) for i in range(5)]
    edges += [(5 * k + 2, 5 * k + 5) for k in range(count - 1)]
    costs = dict(enumerate(weights or [1] * (5 * count)))
    return in_whole_numbers(ZeroOneProgram(costs, [({a: 1, b: 1}, ">=", 1) for a, b in edges]))


@given(generators)
def test_and_nodes_and_the_cache_keep_the_optimum(rng):
    _run(_pentagons(3, rng.integers(8, 12, 15).tolist()), **_strategy(rng) | {"simplify": False})


@pytest.mark.parametrize("nodes", ["depth", "best"])
def test_components_and_the_cache_each_cut_the_search(nodes):
    program, plain = _pentagons(12), {"nodes": nodes, "order": "partial", "simplify": False}
    cached = _run(program, [36], **plain)
    uncached = _run(program, [36], cache=0, **plain)
    unsplit = _run(_pentagons(4), [12, 12], top=2, **plain)
    assert cached["cache_size"] and cached["cache_hits"]
    assert uncached["cache_size"] == uncached["cache_hits"] == 0
    assert cached["nodes"] < uncached["nodes"]
    assert _run(_pentagons(4), [12], cache=0, **plain)["nodes"] < unsplit["nodes"]


def _parities(count):
    """Urquhart's formula on a ladder that is closed to a ring, with a slack for each clause.

    Each edge is a variable, and each vertex asks for the parity of its three. With one odd vertex
    no assignment satisfies all.
    """
    rows = []
    for side, k in itertools.product((0, 1), range(count)):
        edges = [f"rung {k}", f"rail {side} {k}", f"rail {side} {(k + 1) % count}"]
        for signs in itertools.product((0, 1), repeat=3):
            if sum(signs) % 2 != (side == k == 0):
                terms = {edge: 1 - 2 * sign for edge, sign in zip(edges, signs)}
                rows.append((terms | {len(rows): 1}, ">=", 1 - sum(signs)))
    return in_whole_numbers(ZeroOneProgram(dict.fromkeys(range(len(rows)), 1), rows))


@pytest.mark.parametrize("nodes", ["depth", "best"])
def test_whole_variables_complete_a_separator(nodes):
    """The relaxation is 0 until the last parity is fixed, so only contexts can keep this linear."""
    short, long = (_run(_parities(n), [1], nodes=nodes, order="partial") for n in (8, 16))
    assert short["and_nodes"] < long["and_nodes"] < 3 * short["and_nodes"]
    assert long["or_nodes"] < long["and_nodes"] <= 2 * long["or_nodes"]


def _graph_search_of_a_band(rng):
    """Too large for brute force, so that contexts are met again by cheaper and dearer paths."""
    count, scale, rows = int(rng.integers(20, 32)), int(rng.choice([1, 1, 10**12])), []
    for first in rng.integers(count - 3, size=2 * count):
        scope = first + rng.choice(4, rng.integers(2, 4), replace=False)
        weights = rng.integers(1, 3, len(scope)) * rng.choice([1, 1, 1, 1, -1], len(scope))
        rows.append((dict(zip(scope.tolist(), weights.tolist())), ">=", weights.min(initial=0) + 1))
    costs = rng.integers(3, 7, count) * scale + rng.integers(2, size=count)
    model = ZeroOneProgram(dict(enumerate(costs.tolist())), rows)
    least = orand.solve(model, method="elimination").value
    how = {"nodes": str(rng.choice(["depth", "best"])), "top": 1, "simplify": False}
    memory = int(rng.choice([rng.integers(4000, 60_000), 1 << 28]))
    how = _strategy(rng) | how | {"memory": memory}
    return _run(in_whole_numbers(model), [] if least is None else [least], **how)


@settings(max_examples=30)
@given(generators)
def test_graph_search_agrees_with_elimination_in_any_memory(rng):
    _graph_search_of_a_band(rng)


@given(generators)
def test_a_relaxation_that_lies_cannot_spoil_the_answer(rng):
    solve = Relaxation.solve

    def sloppy(relaxation, values, *limits):
        finish(solve(relaxation, values, *limits))
        relaxation._duals = relaxation._duals * rng.uniform(-1, 3, len(relaxation._duals))
        relaxation._infeasible |= rng.random() < 0.2
        relaxation.solution = np.where(rng.random(len(values)) < 0.2, 0.4, relaxation.solution)
        yield 1

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Relaxation, "solve", sloppy)
        _run(programs.whole(rng, most=11, least=6), **_strategy(rng))


@settings(max_examples=15)
@given(generators)
def test_large_relaxations_start_inside_and_run_aside(rng):
    with (
        chunks.override(entries=5),
        oracles.override(long_inequality=0, large_relaxation=0),
        thresholds.override(root_enumeration=0),
    ):
        weights = rng.integers(20, 60, (rng.integers(1, 4), 14))
        costs, room = weights.sum(0) + rng.integers(0, 9, 14), weights.sum(1) // 2
        _run(in_whole_numbers(ZeroOneProgram.from_matrix(-costs, weights, upper=room)))
