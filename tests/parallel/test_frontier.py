"""Questions cut into many pieces, against enumeration."""

import math
from concurrent.futures import Executor, Future

import numpy as np
import pytest
from hypothesis import given, settings
from pytest import approx

import orand
from orand.parallel import optima
from orand.parallel.pools import ExecutorPool
from orand.parallel.races import Races
from orand.parallel.settings import settings as thresholds
from orand.runtime.arrays import TOP
from orand.solvers.inquiry import Interrupted
from tests import grids, models, naive, programs

pytestmark = pytest.mark.usefixtures("impatient")
few = settings(max_examples=settings().max_examples // 4)

SMALL = {"most_variables": 7, "most_worlds": 100}


class AtOnce(Executor):
    """Several workers without threads: all that it is given runs before any result is read."""

    _max_workers = 3

    def submit(self, function, *arguments):
        future = Future()
        future.set_result(function(*arguments))
        return future


@few
@given(models.generators)
def test_sums_and_their_bounds(rng):
    model = models.weighted_network(rng, **SMALL)
    evidence = models.evidence(rng, model)
    truth = naive.log_sum(naive.log_joint(model, evidence)) / math.log(10)
    answer = orand.partition(model, given=evidence, executor=AtOnce())
    assert (answer.status, answer.log10) == ("exact", approx(truth, abs=1e-9))
    assert all(lower - 1e-9 <= truth <= upper + 1e-9 for _, lower, upper in answer.history)


@few
@given(models.generators)
def test_marginals_are_bounded_whenever_they_are_stopped(rng):
    model = models.weighted_network(rng, **SMALL)
    evidence = models.evidence(rng, model)
    logs = naive.log_joint(model, evidence)
    stop = grids.at_look(rng.integers(1, 40), grids.interrupt)
    try:
        answer = orand.marginals(model, given=evidence, executor=AtOnce(), progress=stop)
    except Interrupted as interrupted:
        answer = interrupted.answer
    except orand.ImpossibleEvidence:
        assert logs.max() == -np.inf
        return
    for name, truth in zip(answer, naive.marginals(logs) if logs.max() > -np.inf else []):
        lower, upper = (np.array([*end[name].values()]) for end in (answer.lower, answer.upper))
        assert (lower - 1e-9 <= truth).all() and (truth <= upper + 1e-9).all()


@few
@given(models.generators)
def test_the_best_worlds(rng):
    model, top = models.weighted_network(rng, **SMALL), int(rng.choice([1, 4]))
    logs = np.sort(naive.log_joint(model).ravel())[::-1][:top] / math.log(10)
    if logs[0] == -np.inf:
        with pytest.raises(orand.ImpossibleEvidence):
            orand.mpe(model, top, executor=AtOnce())
        return
    answer = orand.mpe(model, top, executor=AtOnce())
    assert answer.status == "exact"
    assert [each.log10 for each in answer.top or [answer]] == approx(logs[logs > -np.inf], abs=1e-8)


@few
@given(models.generators)
def test_cost_networks_are_solved_and_counted(rng):
    model, top = models.cost_network(rng, **SMALL), int(rng.choice([1, 4]))
    values = {world: int(cost) for world, cost in np.ndenumerate(naive.costs(model)) if cost < TOP}
    programs.check_answer(orand.solve(model, top, executor=AtOnce()), values, top)
    if model.top < 12:
        assert orand.count(model, executor=AtOnce()).count == str(len(values))


@few
@given(models.generators)
def test_clauses_and_programs(rng):
    top, formula, program = (
        int(rng.choice([1, 3])),
        programs.formula(rng, 6),
        programs.program(rng, 6),
    )
    for model, values in (
        (formula, programs.formula_values(formula)),
        (program, programs.program_values(program)),
    ):
        evidence, agrees = programs.given(rng, model)
        values = {world: value for world, value in values.items() if agrees(world)}
        answer = orand.solve(model, top, given=evidence, executor=AtOnce())
        programs.check_answer(answer, values, top, getattr(model, "maximise", False))


@few
@given(models.generators)
def test_counts_with_weights_and_hidden_variables(rng):
    clauses = [(rng.permutation(7)[:3] + 1) * rng.choice([-1, 1], 3) for _ in range(9)]
    shown, weight = rng.permutation(7)[: rng.integers(1, 8)], rng.choice([1, 0.3])
    model = orand.CNF(clauses, variables=7, show=shown + 1, literal_weights={shown[0] + 1: weight})
    seen = {tuple(np.array(world)[shown]) for world in programs.formula_values(model)}
    answer = orand.count(model, executor=AtOnce())
    weights = model.literal_weights
    truth = len(seen) if weights is None else sum(weights[shown[0], world[0]] for world in seen)
    assert (answer.status, 10**answer.log10) == ("exact", approx(truth))


def test_a_count_is_exact_past_the_precision_of_floats():
    ring = [[v, v % 7 + 1, -((v + 2) % 7 + 1)] for v in range(1, 8)]
    answer = orand.count(orand.CNF(ring, variables=77), executor=AtOnce())
    assert int(answer.count) == len(programs.formula_values(orand.CNF(ring))) << 70
    assert answer.stats["subproblems"] > 3


@pytest.mark.parametrize("question", ["mpe", "partition", "marginals"])
def test_a_grid_is_split_many_times(question):
    answer = getattr(orand, question)(grids.grid(), executor=AtOnce())
    grids.check(question, grids.grid(), answer)
    assert answer.stats["subproblems"] > 8


def test_a_gap_and_a_time_limit_stop_it():
    whole = orand.mpe(grids.grid(), executor=AtOnce())
    for limit in ({"gap": 3}, {"time": 0}):
        answer = orand.mpe(grids.grid(), executor=AtOnce(), **limit)
        assert answer.status == "bounded"
        assert answer.log10_lower <= whole.log10 <= answer.log10_upper
        assert answer.stats["subproblems"] < whole.stats["subproblems"]


@pytest.mark.parametrize(
    "ask",
    [
        lambda model, **options: orand.mpe(model, method="aobb", **options),
        lambda model, **options: orand.mmap(model, ["0"], **options),
        lambda model, **options: orand.probability(model, "0=1", **options),
        lambda model, **options: orand.partition(orand.compile(model), **options),
        orand.sample,
        orand.info,
    ],
)
def test_what_cannot_be_divided_says_so(ask, tmp_path):
    for options in ({"executor": AtOnce()}, {"checkpoint": tmp_path / "run"}):
        with pytest.raises(orand.InputError, match="takes no cluster, executor or checkpoint"):
            ask(grids.grid(side=2), **options)
    assert not any(tmp_path.iterdir())


@pytest.fixture
def attempts(monkeypatch):
    """The attempts that are sent out."""
    sent, start = [], ExecutorPool.start

    def noting(pool, job, receive, with_problem=False):
        sent.extend([job] * (not with_problem))
        start(pool, job, receive, with_problem)

    monkeypatch.setattr(ExecutorPool, "start", noting)
    return sent


def test_idle_workers_try_other_cuts_and_the_pieces_follow_the_best(monkeypatch, attempts):
    monkeypatch.setattr(AtOnce, "_max_workers", 6)
    grids.check("partition", grids.grid(), orand.partition(grids.grid(), executor=AtOnce()))
    assert [each.variant for each in attempts if not each.cube] == [0, 1, 2]
    assert all(each.tree is not None for each in attempts if each.cube)


def test_a_long_sum_is_cut_again_with_more_effort(attempts):
    with thresholds.override(planning=3e6):
        answer = orand.partition(grids.grid(), executor=AtOnce())
    grids.check("partition", grids.grid(), answer)
    first, second, *_ = (each for each in attempts if not each.cube)
    assert (first.tree is None, second.tree is None) == (True, False)
    assert second.effort > first.effort


def test_the_way_that_wins_the_races_runs_alone(monkeypatch, attempts):
    def idle(*_):
        yield from [10**9] * 50

    monkeypatch.setattr(optima, "_WAYS", (optima._by_default, idle, idle))
    monkeypatch.setattr(Races, "note", lambda own, _, work, note=Races.note: note(own, 1, work))
    grids.check("mpe", grids.clique(9), orand.mpe(grids.clique(9), executor=AtOnce()))
    # Though it proves nothing, the default schedule takes over from it.
    assert {each.ways for each in attempts} == {(0,), (0, 1, 2), (1,)}
