"""A start, a listener, diverse solutions and the iterator over all, against brute force."""

import itertools
import json
import math

import numpy as np
import pytest

import orand
from orand.search import enumeration
from orand.solvers import map_schedule
from tests.cli.running import run
from tests.differential import building, recipes
from tests.differential.truth import Worlds

MAKERS = [recipes.costs, recipes.constraints, recipes.markov, recipes.maxsat, recipes.program]


def small(maker, seed):
    """A model, its question, and the score of each solution, to be made least."""
    rng = np.random.default_rng(seed)
    while math.prod((recipe := maker(rng))["sizes"]) > 2000:
        pass
    worlds = Worlds.of(recipe)
    is_weighted = recipe["kind"] in ("markov", "log")
    scores = -worlds.logs if is_weighted else worlds.costs
    possible = map(tuple, np.argwhere(worlds.logs > -np.inf).tolist())
    return (
        building.build(recipe),
        orand.mpe if is_weighted else orand.solve,
        {w: scores[w] for w in possible},
    )


def solvable(maker, count=4):
    drawn = (small(maker, seed) for seed in itertools.count())
    return itertools.islice((each for each in drawn if len(each[2]) > 1), count)


def states(answer):
    return tuple(answer.world.states.tolist())


def as_dict(model, world):
    return model.variables.named(np.array(world))


def apart(one, other):
    return sum(a != b for a, b in zip(one, other))


@pytest.mark.parametrize("maker", MAKERS)
def test_each_diverse_solution_is_the_best_that_keeps_its_distance(maker):
    for distance, (model, question, scores) in enumerate(solvable(maker), 2):
        answer, left = question(model, top=3, distance=distance), scores
        assert answer.status == "exact"
        for world in map(states, answer.top):
            assert left[world] == pytest.approx(min(left.values()), rel=1e-12, abs=1e-9)
            left = {
                other: score for other, score in left.items() if apart(other, world) >= distance
            }
        assert len(answer.top) == 3 or not left


@pytest.mark.parametrize("maker", MAKERS)
def test_a_start_changes_no_optimum_and_is_heard_first(maker):
    for model, question, scores in solvable(maker):
        worst, heard = max(scores, key=scores.get), []
        answer = question(model, top=2, start=as_dict(model, worst), on_solution=heard.append)
        assert (answer.status, answer.stats["start"], states(heard[0])) == ("exact", "used", worst)
        assert [scores[states(each)] for each in answer.top] == pytest.approx(
            sorted(scores.values())[:2]
        )
        told = [scores[states(each)] for each in heard]
        assert told == sorted(told, reverse=True)
        assert told[-1] == pytest.approx(min(scores.values()))


@pytest.mark.parametrize("maker", MAKERS)
def test_a_listener_stops_the_search_with_true_bounds(maker):
    for model, question, scores in solvable(maker):
        worst, best = max(scores, key=scores.get), question(model)
        answer = question(model, start=as_dict(model, worst), on_solution=lambda _: True)
        assert (answer.status, states(answer)) == ("bounded", worst)
        if question is orand.mpe:
            assert answer.log10_lower == answer.log10 <= best.log10 <= answer.log10_upper
        else:
            assert answer.lower <= best.value <= answer.upper


@pytest.mark.parametrize("sense", [1, -1])
def test_a_listener_hears_better_solutions_while_the_search_goes_on(sense):
    rng, names = np.random.default_rng(0), list("abcdefghij")
    pairs = [(pair, sense * rng.integers(99, size=(10, 10))) for pair in itertools.pairwise(names)]
    rules = [*pairs, orand.AllDifferent(names)]
    model, heard = orand.CostNetwork(dict.fromkeys(names, 10), rules, maximise=sense < 0), []
    answer = orand.solve(model, on_solution=lambda each: heard.append(each) or len(heard) == 2)
    assert (answer.status, len(heard)) == ("bounded", 2)
    assert sense * heard[0].value > sense * heard[1].value == sense * answer.value


def test_a_partial_start_is_completed_and_evidence_overrules_it():
    model = orand.CostNetwork({"a": 3, "b": 3, "c": 3}, [(v, [0, 1, 5]) for v in "abc"])
    first = orand.solve(model, start={"a": 2, "b": 2}, given="b=1", on_solution=lambda _: True)
    assert (first.assignment, first.value) == ({"a": "2", "b": "1", "c": "0"}, 6)


def test_an_infeasible_start_is_passed_over():
    model = orand.CostNetwork({"a": 2, "b": 2}, [orand.AllDifferent(["a", "b"]), ("a", [0, 1])])
    answer = orand.solve(model, start={"a": 1, "b": 1})
    assert (answer.status, answer.value, answer.stats["start"]) == ("exact", 0, "infeasible")


def test_mmap_starts_from_the_variables_that_it_maximises():
    clinic, wanted = orand.load("examples/clinic.bif"), ["flu", "bronchitis"]
    start = {"flu": "yes", "bronchitis": "yes", "cough": "no"}
    first = orand.mmap(clinic, wanted, start=start, on_solution=lambda _: True)
    assert first.log10 == pytest.approx(
        orand.probability(clinic, "flu=yes and bronchitis=yes").log10
    )
    assert orand.mmap(clinic, wanted, start=first).world == orand.mmap(clinic, wanted).world


@pytest.mark.parametrize("start", [None, {"a": 1}])
def test_mmap_tells_of_no_assignment_whose_sum_is_unfinished(start, monkeypatch):
    def unfinished(goal, *_):
        goal.record.bound(lower=0.0)
        yield 10**6
        raise KeyboardInterrupt

    monkeypatch.setattr(map_schedule, "auto", unfinished)
    pairs = [(pair, [[1, 2], [3, 4]]) for pair in itertools.combinations("abcdefghijklmnopqrst", 2)]
    model, heard = orand.MarkovNetwork(dict.fromkeys("abcdefghijklmnopqrst", 2), pairs), []
    with pytest.raises(orand.Interrupted) as stop:
        orand.mmap(model, "a", method="mini-bucket", start=start, on_solution=heard.append)
    assert (stop.value.answer.status, stop.value.answer.log10, heard) == ("bounded", None, [])


def test_a_compiled_diagram_lists_diverse_worlds():
    clinic = orand.load("examples/clinic.bif")
    lists = [orand.mpe(model, top=3, distance=3).top for model in (clinic, orand.compile(clinic))]
    assert [each.log10 for each in lists[1]] == pytest.approx([each.log10 for each in lists[0]])


def test_ctrl_c_during_a_start_claims_nothing_of_the_whole_question():
    def interrupt(_):
        raise KeyboardInterrupt

    model = orand.CostNetwork({"a": 2, "b": 2}, [("a", [0, 1]), ("b", [1, 0])])
    with pytest.raises(orand.Interrupted) as stop:
        orand.solve(model, start={"a": 1}, on_solution=interrupt)
    assert (stop.value.answer.status, stop.value.answer.lower) == ("bounded", -math.inf)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"start": {"z": 0}}, "no variable 'z'"),
        ({"start": [0]}, "a dict of states"),
        ({"on_solution": 1}, "must be a function"),
        ({"distance": 2}, "say how many with top"),
        ({"top": 2, "distance": 2, "checkpoint": "unused"}, "a list with a distance"),
    ],
)
def test_a_mistaken_argument_is_refused(arguments, words):
    with pytest.raises(orand.InputError, match=words):
        orand.solve(orand.ConstraintNetwork({"a": 2}, []), **arguments)


@pytest.mark.parametrize("form", ["json", "csv"])
def test_the_command_starts_from_its_own_output(form, tmp_path):
    earlier = run("solve", "examples/timetable.wcsp", "--given", "0=2", "--format", form)
    (path := tmp_path / f"earlier.{form}").write_text(earlier.stdout)
    later = run("solve", "examples/timetable.wcsp", "--start", str(path), "--format", "json")
    assert json.loads(later.stdout)["stats"]["start"] == "used"


@pytest.mark.parametrize("maker", [*MAKERS, recipes.bayesian])
def test_the_iterator_gives_every_solution_once(maker, monkeypatch):
    monkeypatch.setattr(enumeration, "_A_CUBE", 4)
    for seed in range(5):
        model, _, scores = small(maker, seed)
        listed = [tuple(map(int, each.values())) for each in orand.solutions(model)]
        assert sorted(listed) == sorted(scores)


def test_the_iterator_is_lazy_and_keeps_to_what_is_shown():
    names = [f"x{k}" for k in range(40)]
    huge = orand.ConstraintNetwork(dict.fromkeys(names, 40), orand.AllDifferent(names))
    assert len(set(next(orand.solutions(huge, given={"x3": 7})).values())) == 40
    shown = orand.solutions(orand.CNF([[1, 2], [-1, 3]], show=[1]))
    assert sorted(shown, key=str) == [{"1": "0"}, {"1": "1"}]


def test_solutions_keep_below_the_top_where_every_cost_is_different():
    ab, bc = np.random.default_rng(0).integers(1 << 50, size=(2, 9, 9))
    totals = ab[:, :, None] + bc
    top = int(np.median(totals))
    model = orand.CostNetwork(
        dict.fromkeys("abc", 9), [(["a", "b"], ab), (["b", "c"], bc)], top=top
    )
    found = sorted([int(each[name]) for name in "abc"] for each in orand.solutions(model))
    assert found == np.argwhere(totals < top).tolist()


def test_solutions_keep_below_a_top_of_a_thousand_bits():
    huge, names = 3**600, "abc"
    costs = [(name, np.array([k, huge + k], object)) for k, name in enumerate(names)]
    model = orand.CostNetwork(dict.fromkeys(names, 2), costs, top=huge + 4)
    found = {"".join(each[name] for name in names) for each in orand.solutions(model)}
    assert found == {"000", "100", "010", "001"}
