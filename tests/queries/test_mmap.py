import json

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import orand
from orand.cli.main import orand as command
from orand.inference.exact import constrained_elimination
from orand.inference.settings import settings as of_sums
from orand.model.evidence import evidence_of
from orand.runtime.engine import finish
from orand.search.max_sum.map_bounds import promoted
from orand.search.max_sum.settings import settings
from orand.solvers import marginal_map as question
from orand.solvers.inquiry import Inquiry
from orand.structure.graph import primal_graph
from orand.structure.pseudo_tree import pseudo_tree
from tests import models, naive

TOPS = st.sampled_from([1, 1, 3, 20])


def case(rng):
    model = models.weighted_network(rng, most_variables=11)
    evidence = models.evidence(rng, model)
    wanted = np.flatnonzero(rng.random(len(model.variables)) < rng.choice([0.4, 0.7]))
    logs = naive.log_joint(model, evidence)
    for variable in sorted(set(range(logs.ndim)) - set(wanted), reverse=True):
        logs = np.logaddexp.reduce(logs, axis=variable)
    return model, wanted, evidence, np.asarray(logs / np.log(10))


def check(answer, sums, top):
    """Whatever the status: every weight is its assignment's sum, and the bounds hold the truth."""
    ranked = answer.top or ([answer] if answer.log10 is not None else [])
    worlds = [tuple(map(int, each.assignment.values())) for each in ranked]
    weights = [each.log10 for each in ranked]
    assert len(set(worlds)) == len(worlds)
    np.testing.assert_allclose([sums[world] for world in worlds], weights, atol=1e-8)
    assert answer.log10_lower - 1e-8 <= sums.max() <= answer.log10_upper + 1e-8
    if answer.status == "exact":
        np.testing.assert_allclose(weights, np.sort(sums[sums > -np.inf])[::-1][:top], atol=1e-8)


@given(models.generators, TOPS, st.sampled_from(["auto", *question.METHODS[:4]]))
def test_against_the_joint_table(rng, top, method):
    model, wanted, evidence, sums = case(rng)
    try:
        answer = orand.mmap(model, wanted, top, given=evidence, method=method)
    except orand.ImpossibleEvidence:
        assert sums.max() == -np.inf
    else:
        assert answer.status == "exact" or method == "mini-bucket"
        check(answer, sums, top)


@given(models.generators, TOPS, st.sampled_from(["auto", "auto", "aobb", "aobf", "local-search"]))
def test_search_at_every_moment(rng, top, method):
    """With thresholds so low that a small model is split, bounded, pruned and branched on."""
    model, wanted, evidence, sums = case(rng)
    if sums.max() == -np.inf:
        return
    lowered = settings.override(
        nodes_of_a_sum=rng.choice([0, 1000]),
        fair_share=rng.choice([0, 7]),
        enumerated=rng.choice([0, 1000]),
        head_start=rng.choice([0, 1e9]),
        many_summed=rng.choice([0, 99]),
        peeled_bits=rng.choice([3, 8]),
        relaxed_bits=rng.choice([0, 3]),
        first_bound=rng.choice([1e3, 1e5]),
        patience_alone=1e7,
    )
    small = of_sums.override(small_component=rng.choice([0, 14]))
    with pytest.MonkeyPatch.context() as patch, lowered, small:
        patch.setattr(constrained_elimination, "_WORK_AN_ENTRY", 1e4 if method[0] == "l" else 1e9)
        options = {"i_bound": int(rng.integers(1, 4))} if method[:2] == "ao" else {}
        inquiry = Inquiry("mmap", {"method": method, **options}, question.METHODS)
        evidence = evidence_of(model.variables, evidence)
        problem = finish(question._prepared(model, evidence, wanted, inquiry))
        asking = question._Question(model, evidence, wanted, top, inquiry, problem)
        for moment, _ in enumerate(asking.schedule.run()):
            if moment % 5 == 0:
                check(asking.answer(), sums, top)
    assert asking.answer().status == "exact" or method == "local-search"
    assert asking.answer().log10 is not None
    check(asking.answer(), sums, top)


def test_it_is_not_the_most_probable_world_cut_down():
    model = orand.MarkovNetwork({"a": 2, "b": 3}, [(["a", "b"], [[4, 0, 0], [3, 3, 3]])])
    answer = orand.mmap(model, "a")
    assert answer.assignment == {"a": "1"} and answer.log10 == pytest.approx(np.log10(9))


def test_no_time_still_gives_true_bounds():
    model = orand.load("examples/clinic.bif")
    truth, hurried = orand.mmap(model, ["flu"]).log10, orand.mmap(model, ["flu"], time=0)
    assert hurried.log10_lower <= truth <= hurried.log10_upper


def test_the_command_reads_a_query_file(tmp_path):
    (tmp_path / "x.query").write_text("2 3 1")
    words = ["mmap", "examples/clinic.bif", "--format", "json"]
    result = CliRunner().invoke(command, [*words, "--query", str(tmp_path / "x.query")])
    names = orand.load("examples/clinic.bif").variables.names
    assert list(json.loads(result.stdout)["assignment"]) == [names[1], names[3]]
    assert CliRunner().invoke(command, words).exit_code == 2


@given(models.generators, st.sampled_from([1, 8, 1e9]))
def test_promotion_keeps_every_variable_and_ends_in_a_constrained_order(rng, entries):
    tables = models.weighted_network(rng).tables
    count = len(tables.sizes)
    maximised, narrow = rng.random(count) < 0.5, rng.permutation(count)
    order = promoted(pseudo_tree(primal_graph(tables), narrow), tables.sizes, maximised, entries)
    assert sorted(order) == list(range(count))
    assert order[~maximised[order]].tolist() == narrow[~maximised[narrow]].tolist()
    assert entries < 1e9 or (np.diff(maximised[order].astype(int)) >= 0).all()


@settings.override(enumerated=0)
def test_a_maximisation_that_gives_up_proves_nothing(monkeypatch):
    monkeypatch.setattr("orand.search.schedule.minimise", lambda *_: iter([1]))
    model = orand.MarkovNetwork(dict.fromkeys(range(6), 2), [([v], [1, 2]) for v in range(6)])
    assert orand.mmap(model, range(6), method="elimination").status == "bounded"
    assert orand.mmap(model, range(6)).log10 == pytest.approx(6 * np.log10(2))
