import math

import numpy as np
import pytest
from hypothesis import given, settings

import orand
from tests import logic, models, naive

LOG_TEN = math.log(10)


def _mass(logs, model, assignment):
    index = [slice(None)] * logs.ndim
    for name, state in assignment.items():
        variable = model.variables.index(name)
        index[variable] = model.variables.values(variable).index(state)
    return naive.log_sum(logs[tuple(index)]) / LOG_TEN


@settings(max_examples=40)
@given(models.generators)
def test_the_list_holds_the_most_probable_worlds_and_the_bounds_are_pooles(rng):
    model, count = models.weighted_network(rng, most_worlds=300), int(rng.integers(1, 12))
    logs = naive.log_joint(model, seen := models.evidence(rng, model))
    heaviest = np.sort(logs[logs > -np.inf])[::-1] / LOG_TEN
    if not len(heaviest):
        return
    answer = orand.marginals(model, given=seen, method="worlds", worlds=count)
    masses = [each.log10 for each in answer.worlds]
    assert masses == pytest.approx(heaviest[:count], abs=1e-9)
    assert masses == pytest.approx([_mass(logs, model, each.assignment) for each in answer.worlds])
    assert (
        answer.log10_queued
        >= naive.log_sum([-np.inf, *heaviest[count:] * LOG_TEN]) / LOG_TEN - 1e-9
    )
    total = np.logaddexp(answer.log10_found * LOG_TEN, answer.log10_queued * LOG_TEN) / LOG_TEN
    for name in set(answer) - set(seen) if answer.status == "bounded" else ():
        for state in answer[name] if len(answer[name]) > 1 else ():
            own = (each for each in answer.worlds if each.assignment[name] == state)
            found = sum(10 ** (each.log10 - total) for each in own)
            assert answer.lower[name][state] == pytest.approx(found, abs=1e-8)
            queued = 10 ** (answer.log10_queued - total)
            assert answer.upper[name][state] == pytest.approx(found + queued, abs=1e-8)


@settings(max_examples=40)
@given(models.generators)
def test_without_observations_the_queue_is_what_the_worlds_leave_of_one(rng):
    model = models.bayesian_network(rng, most_worlds=300)
    text, truth = logic.random_formula(rng, model.variables)
    answer = orand.probability(model, text, method="worlds", worlds=int(rng.integers(1, 6)))
    logs, queued = naive.log_joint(model), 10**answer.log10_queued
    inside = np.where(logic.truth_everywhere(model.variables.sizes, truth), logs, -np.inf)
    assert 10**answer.log10_found + queued == pytest.approx(1)
    for each in answer.worlds:
        assert each.log10 == pytest.approx(_mass(logs, model, each.assignment), abs=1e-9)
        expected = each.log10 if each.holds else -np.inf
        assert _mass(inside, model, each.assignment) == pytest.approx(expected, abs=1e-9)
    found = sum(10**each.log10 for each in answer.worlds if each.holds)
    ends = answer.lower, answer.value, answer.upper
    assert ends == pytest.approx((found, found + queued / 2, found + queued), abs=1e-9)


def test_a_description_ends_once_it_decides_the_event_and_has_only_ancestors():
    tables = {"a": ([], [0.1, 0.9]), "b": (["a"], [[0.5, 0.5]] * 2), "c": (["b"], [[0.2, 0.8]] * 2)}
    model = orand.BayesianNetwork(dict.fromkeys("abc", 2), tables)
    answer = orand.probability(model, "a=1 or b=1", method="worlds", worlds=1)
    assert [(each.assignment, each.holds) for each in answer.worlds] == [({"a": "1"}, True)]
    assert "0.9 in 1 world" in str(answer) and answer.to_dict()["worlds"][0]["holds"]
    assert orand.probability(model, "a=1 or b=1", method="worlds").stats["worlds"] == 3


def test_a_round_that_is_cut_short_has_bounds_too():
    """All 2^22 worlds weigh the same, so the last round would find them all."""
    model = orand.MarkovNetwork(dict.fromkeys(range(22), 2), [([0], [1, 1])])
    answer = orand.partition(model, method="worlds", gap=4)
    assert answer.status == "bounded"
    assert answer.stats["worlds"] == pytest.approx(10**answer.log10_lower)
    assert answer.log10_upper == pytest.approx(22 * math.log10(2))
