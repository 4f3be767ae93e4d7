import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import orand
from orand.formats.rows import read_rows
from orand.model.batches import chunks
from orand.queries.compile import compile
from orand.runtime.stopping import Stopped
from orand.solvers.settings import settings as inquiries
from tests import models, naive


def case(rng, tree=None):
    model = models.weighted_network(rng)
    evidence = models.evidence(rng, model)
    return compile(model, tree=tree), evidence, naive.log_joint(model, evidence)


@given(models.generators, st.sampled_from([None, "chain"]), st.sampled_from([3, 1 << 16]))
def test_sums_and_marginals(rng, tree, batch):
    diagram, evidence, logs = case(rng, tree)
    truth = naive.log_sum(logs) / np.log(10)
    with chunks.override(entries=batch):
        for _ in ("in logarithms", "laid out"):
            assert orand.partition(diagram, given=evidence).log10 == pytest.approx(truth, abs=1e-9)
    if truth == -np.inf:
        with pytest.raises(orand.ImpossibleEvidence):
            orand.marginals(diagram, given=evidence)
        return
    answer = orand.marginals(diagram, given=evidence)
    for found, expected in zip(answer.values(), naive.marginals(logs), strict=True):
        np.testing.assert_allclose(list(found.values()), expected, rtol=1e-8, atol=1e-50)


@given(models.generators, st.sampled_from([1, 2, 30]))
def test_best_worlds(rng, top):
    diagram, evidence, logs = case(rng)
    best = np.sort(logs[logs > -np.inf])[::-1][:top] / np.log(10)
    if not len(best):
        with pytest.raises(orand.ImpossibleEvidence):
            orand.mpe(diagram, top, given=evidence)
        return
    answer = orand.mpe(diagram, top, given=evidence)
    ranked = answer.top or [answer]
    worlds = [tuple(map(int, each.assignment.values())) for each in ranked]
    assert len(set(worlds)) == len(best)
    np.testing.assert_allclose([each.log10 for each in ranked], best, atol=1e-9)
    np.testing.assert_allclose([logs[world] / np.log(10) for world in worlds], best, atol=1e-9)


@given(models.generators)
def test_samples_follow_the_posterior(rng):
    diagram, evidence, logs = case(rng)
    if naive.log_sum(logs) > -np.inf:
        states = orand.sample(diagram, 4000, given=evidence).states
        assert (logs[tuple(states.T)] > -np.inf).all()
        counts = np.zeros(logs.shape)
        np.add.at(counts, tuple(states.T), 1 / 4000)
        assert np.abs(counts - np.exp(logs - naive.log_sum(logs))).max() < 0.05


def test_formulas_joints_and_rows_agree_with_the_network():
    network = orand.load("examples/clinic.bif")
    diagram, formula = compile(network), "(fever=high or wheeze=yes) and not season=summer"
    found = orand.marginals(diagram, ["smoker", "flu"], True, given=formula)
    expected = orand.marginals(network, ["smoker", "flu"], True, given=formula)
    for entry, other in zip(found.joint, expected.joint, strict=True):
        assert entry["assignment"] == other["assignment"]
        assert entry["value"] == pytest.approx(other["value"])
    value = orand.probability(network, formula, given="cough=yes").value
    assert orand.probability(diagram, formula, given="cough=yes").value == pytest.approx(value)
    rows = read_rows("examples/patients.csv")
    logs = orand.partition(network, given=rows).columns["log10"]
    assert orand.partition(diagram, given=rows).columns["log10"] == pytest.approx(logs)


def test_evidence_too_unlikely_for_floats():
    count = 2000
    factors = [([v, v + 1], [[0.9, 0.1], [0.1, 0.9]]) for v in range(count - 1)]
    diagram = compile(orand.MarkovNetwork(dict.fromkeys(range(count), 2), factors))
    alternating = {v: v % 2 for v in range(1, count)}
    assert orand.partition(diagram, given=alternating).log10 == pytest.approx(2 - count)
    assert orand.marginals(diagram, [0], given=alternating)[0]["1"] == pytest.approx(0.9)
    same = dict.fromkeys(range(count), 0)
    assert orand.partition(diagram, given=same).log10 == pytest.approx(1999 * np.log10(0.9))


@pytest.fixture(scope="module")
def ladder():
    """A chain in which every table has one more parent, the same for all; of several batches."""
    rng, count = np.random.default_rng(0), 4000
    factors = [([0, v, v + 1], rng.random((3, 3, 3))) for v in range(1, count - 1)]
    model = orand.MarkovNetwork(dict.fromkeys(range(count), 3), factors)
    return model, compile(model, tree={v + 1: v for v in range(count - 1)}, memory="32MB")


def test_nodes_that_wait_along_a_long_path_take_no_room_at_each_step(ladder, tmp_path):
    model, diagram = ladder
    orand.save(diagram, tmp_path / "x.aomdd")
    diagram, given = orand.load(tmp_path / "x.aomdd"), {7: 1, 3000: 2}
    for question in (orand.partition, orand.mpe):
        assert question(diagram, given=given).log10 == pytest.approx(
            question(model, given=given).log10
        )
    found, expected = (orand.marginals(m, [0, 8, 3999], given=given) for m in (diagram, model))
    np.testing.assert_allclose(
        found.numbers[0][[0, 24, -1]], expected.numbers[0][[0, 24, -1]], atol=1e-9
    )
    for event in ("8=1 and 9 in {0,2}", "8=1 or 3999=0"):
        found, expected = (orand.probability(m, event, given=given) for m in (diagram, model))
        assert found.value == pytest.approx(expected.value)


def test_limits_end_a_question(ladder, override):
    listed = orand.mpe(ladder[1], 10**6, memory="2MB")
    assert listed.status == "bounded" and listed.log10 == pytest.approx(orand.mpe(ladder[1]).log10)
    override(inquiries, grace=-1)
    with pytest.raises(orand.InputError, match="time ran out before the answer"):
        orand.marginals(ladder[1], time=0.001)


@pytest.mark.parametrize("form", ["network", "formula", "diagram"])
def test_samples_that_are_cut_short_are_not_exact(form, monkeypatch):
    def stop(*_):
        raise Stopped

    model = orand.MarkovNetwork({"a": 2, "b": 2}, [(["a", "b"], [[1, 2], [3, 4]])])
    if form == "diagram":
        model = compile(model)
        monkeypatch.setattr("orand.solvers.compiled.samples", stop)
    elif form == "formula":
        model = orand.CNF([[1, 2], [-1, 3]])
    samples = orand.sample(model, 5, time=None if form == "diagram" else 0)
    assert len(samples) == 0 and samples.status == "bounded"
