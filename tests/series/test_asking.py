"""Every question about a series agrees with the unrolled network."""

import math
import tracemalloc
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

import orand
from orand.inference.series import sweeper
from orand.inference.series.settings import settings
from orand.runtime.settings import settings as runtime
from tests.cli.running import EXAMPLES, run
from tests.series.models import (
    coupled_chains,
    hidden_markov,
    random_network,
    random_series,
    unrolled,
)

PUMP = orand.load(EXAMPLES / "pump.xdsl")


def posteriors(model, given, steps):
    exact = orand.marginals(model.unroll(steps), given=unrolled(given))
    return {
        f"{name}={state}": [exact[f"{name}[{t}]"][state] for t in range(steps)]
        for name, states in model.variables
        for state in states
    }


@pytest.mark.parametrize("seed", range(45))
def test_every_question_agrees_with_the_unrolled_network(seed, override, request):
    if seed < 3:
        request.getfixturevalue("interpreted")
    rng = np.random.default_rng(seed)
    model, steps = random_network(rng, extreme=seed % 3 == 0), int(rng.integers(1, 9))
    (series, given), ahead = random_series(rng, model, steps), int(rng.integers(3))
    if seed % 2:  # two stretches of two steps, each cut again
        override(settings, most_held=0, most_kept=2)
        override(runtime, slice=300)
    override(settings, least_lanes=2 + seed % 4, most_folded=100 * (seed % 5), part_work=1)
    smoothed = orand.marginals(model, series=series, ahead=ahead)
    for label, truth in posteriors(model, given, steps + ahead).items():
        assert smoothed.columns[label][:] == approx(truth, abs=1e-9)
    name = str(rng.choice(model.variables.names))
    filtered, tracker = (
        orand.marginals(model, name, series=series, filter=True),
        orand.Tracker(model),
    )
    for t in range(steps):
        truth, now = posteriors(model, given[: t + 1], t + 1), tracker.update(given[t])
        assert [now[label[0]][label[2:]] for label in truth] == approx(
            [p[t] for p in truth.values()], abs=1e-9
        )
        assert filtered.columns[f"{name}=0"][t] == approx(truth[f"{name}=0"][t], abs=1e-9)
    network, evidence = model.unroll(steps), unrolled(given)
    likelihood = orand.partition(network, given=evidence).log10
    assert [orand.partition(model, series=series).log10, tracker.log10] == approx(
        [likelihood] * 2, abs=1e-9
    )
    assert orand.partition(model, series=[series, series]).log10 == approx(2 * likelihood, abs=1e-9)
    best = orand.mpe(model, series=[series, series])
    assert best.log10 == approx(2 * orand.mpe(network, given=evidence).log10, abs=1e-8)
    assert best.log10_lower == best.log10 == best.log10_upper
    drawn = orand.sample(model, 1000, series=series, seed=seed).columns
    shares = (np.array(drawn[name]) == "0").reshape(steps, -1).mean(axis=1)
    assert shares == approx(smoothed.columns[f"{name}=0"][:steps], abs=0.07)


@pytest.mark.parametrize("states", [1, 2, 3, 4, 5, 9])
@pytest.mark.parametrize("extreme", [False, True])
def test_a_hidden_markov_model_agrees_over_many_normalisations(states, extreme, override):
    override(runtime, slice=2000 * states)
    model, steps = hidden_markov(np.random.default_rng(states), states, extreme), 70
    network, seen = model.unroll(steps), orand.sample(model, series={"y": [None] * steps})
    series, given = {"y": seen.columns["y"][:]}, [{"y": cell} for cell in seen.columns["y"]]
    twice = orand.marginals(model, series=[series, series])
    for label, truth in posteriors(model, given, steps).items():
        assert twice.columns[label][:] == approx(truth * 2, abs=1e-9)
    for question in (orand.partition, orand.mpe):
        truth = question(network, given=unrolled(given)).log10
        assert question(model, series=[series, series]).log10 == approx(2 * truth)
    drawn = np.array(orand.sample(model, 1000, series=series).columns["x"]) == "0"
    assert drawn.reshape(steps, -1).mean(axis=1) == approx(twice.columns["x=0"][:steps], abs=0.07)


def test_threads_share_the_series_and_change_no_digit(override, monkeypatch):
    override(settings, part_work=100)
    rng, together, shared = np.random.default_rng(0), sweeper.together, set()
    logs = [{"noise": rng.choice(["quiet", "loud", None], 5 + k)} for k in range(12)]

    def answers(threads):
        options = {"series": logs, "threads": threads}
        fitted = orand.estimate(PUMP, logs, start=PUMP, tolerance=1, threads=threads)
        questions = orand.marginals, orand.mpe, orand.sample
        return [each(PUMP, **options).columns for each in questions], fitted.tables.values.tolist()

    alone = answers(1)
    monkeypatch.setattr(sweeper, "together", lambda *own: shared.add(own[1]) or together(*own))
    assert answers(3) == alone
    assert shared == {3}
    last = orand.marginals(PUMP, "wear", series=logs[-1]).columns["wear=worn"][:]
    assert alone[0][0]["wear=worn"][-len(last) :] == approx(last)


def test_paths_are_drawn_from_their_joint_posterior():
    seen = ["quiet", None, "loud"]
    drawn = orand.sample(PUMP, 20_000, series={"noise": seen}).columns["wear"][:]
    paths = Counter(zip(*np.reshape(drawn, (3, -1)).tolist()))
    given = unrolled([{"noise": cell} for cell in seen])
    joint = orand.marginals(
        PUMP.unroll(3), [f"wear[{t}]" for t in range(3)], True, given=given
    ).joint
    for entry in joint:
        assert paths[tuple(entry["assignment"].values())] / 20_000 == approx(
            entry["value"], abs=0.015
        )


def test_a_state_that_falls_below_the_least_double_can_come_back():
    coin = orand.DynamicNetwork(
        {"coin": 2, "toss": 2},
        initial={"coin": ([], [0.5, 0.5])},
        transition={
            "coin": (["coin[t-1]"], np.eye(2)),
            "toss": (["coin"], [[0.9, 0.1], [0.1, 0.9]]),
        },
    )
    series = {"toss": [0] * 1000 + [1] * 1001}
    assert orand.marginals(coin, "coin", series=series).columns["coin=1"][:] == approx([0.9] * 2001)
    assert orand.partition(coin, series=series).log10 == approx(
        math.log10(0.5) + 1000 * math.log10(0.09)
    )


def test_an_impossible_series_names_its_step_and_leaves_a_tracker_as_it_was():
    series = {"wear": ["worn", "good"], "service": ["no", "no"]}
    assert orand.partition(PUMP, series=series).log10 == -math.inf
    for question in (orand.marginals, orand.mpe, orand.sample):
        with pytest.raises(orand.ImpossibleEvidence, match="step 1 of series 1"):
            question(PUMP, series=[{"noise": ["loud"] * 3}, series])
    late = {"wear": ["good"] * 36 + ["worn"] + ["good"] * 40, "service": ["no"] * 77}
    for question in (orand.marginals, orand.mpe):
        with pytest.raises(orand.ImpossibleEvidence, match="step 37 have"):
            question(PUMP, series=late)
    tracker = orand.Tracker(PUMP)
    tracker.update({"wear": "worn"})
    with pytest.raises(orand.ImpossibleEvidence):
        tracker.update({"wear": "good", "service": "no"})
    assert (tracker.update({"service": "no"})["wear"]["worn"], tracker.steps) == (approx(1), 2)


def test_frames_come_back_as_they_came():
    days = pd.DataFrame({"noise": ["quiet", None, "loud"], "day": [3, 4, 5]}, index=list("abc"))
    path = orand.mpe(PUMP, series=days, keep="day")
    assert (path.index.tolist(), path["day"].tolist()) == (list("abc"), [3, 4, 5])
    assert path["log10"].iloc[0] == orand.mpe(PUMP, series={"noise": days["noise"]}).log10
    both = orand.marginals(PUMP, "wear", series=[pl.from_pandas(days[["noise"]])] * 2, ahead=1)
    assert both["series"].to_list() == [0] * 4 + [1] * 4
    assert both[:4, "wear=worn"].to_list() == approx(both[4:, "wear=worn"].to_list())


def test_smoothing_keeps_a_small_cap_on_a_long_series_of_a_factored_state():
    model, steps = coupled_chains(8), 3000
    series = {f"y{k}": np.random.default_rng(k).integers(2, size=steps) for k in range(8)}
    free = orand.marginals(model, "x0", series=series)
    tracemalloc.start()
    capped = orand.marginals(model, "x0", series=series, memory="8MB")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 << 20  # All messages together take over 100 MB.
    assert capped.columns["x0=0"][:] == approx(free.columns["x0=0"][:])


def test_when_time_runs_out_nothing_false_is_said():
    model, series = coupled_chains(8), {"y0": [0, 1] * 20_000}
    late = orand.marginals(model, "x0", series=series, time=0)
    assert (late.status, set(late.columns["status"]), late.columns["x0=0"][0]) == (
        "bounded",
        {"skipped"},
        None,
    )
    assert orand.mpe(model, series=series, time=0).log10 is None
    bounded = orand.partition(model, series=series, time=0)
    assert (bounded.status, bounded.log10, bounded.log10_lower) == ("bounded", None, -math.inf)


def test_a_wide_interface_gets_estimates_that_say_so(override, caplog):
    model = coupled_chains(4)
    series = pd.DataFrame({f"y{k}": np.random.default_rng(k).integers(2, size=4) for k in range(4)})
    questions = [{}, {"filter": True}]
    exact = [orand.marginals(model, "x0", series=series, **each) for each in questions]
    likelihood, best = orand.partition(model, series=series), orand.mpe(model, series=series)
    override(settings, most_entries=0)
    for options, truth in zip(questions, exact):
        found = orand.marginals(model, "x0", series=series, **options)
        assert set(found["status"]) == {"estimated"}
        assert found["x0=0"].tolist() == approx(truth["x0=0"].tolist(), abs=0.02)
    guess, tracker = orand.partition(model, series=series), orand.Tracker(model)
    last = [tracker.update(row) for _, row in series.iterrows()][-1]
    assert (guess.status, tracker.status) == ("estimated", "estimated")
    assert [guess.log10, tracker.log10] == approx([likelihood.log10] * 2, abs=0.02)
    assert last["x0"]["0"] == approx(exact[1]["x0=0"].iloc[-1], abs=0.02)
    assert orand.mpe(model, series=series)["log10"][0] == approx(best["log10"][0])
    assert orand.sample(model, 3, series=series)["weight"][:3].sum() == approx(1)
    assert "too wide to be exact" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"series": {"nois": ["loud"]}}, "did you mean 'noise'"),
        ({"series": {"noise": ["lowd"]}}, "did you mean 'loud'"),
        ({"series": {"noise=loud": [1]}}, "one column for each state"),
        ({"series": {"wear=good": [1], "wear=worn": [-1]}}, "not negative"),
        ({"series": {"wear=good": [1], "wear=worn": [1], "wear": ["good"]}}, "both states and"),
        ({"series": []}, "at least one step"),
        ({"series": 3}, "a series is a data frame"),
        ({"series": {"noise": ["loud"]}, "given": "wear=good"}, "in its columns"),
        ({"series": {"noise": ["loud"]}, "ahead": 10**15}, "memory"),
        ({"filter": True}, "is for a time series"),
    ],
)
def test_what_cannot_be_meant_is_refused(options, message):
    with pytest.raises(orand.InputError, match=message):
        orand.marginals(PUMP, **options)


def test_the_command_unrolls_a_file_that_has_no_series():
    printed = run(
        "probability", EXAMPLES / "pump.xdsl", "wear[1]=worn", "--given", "wear[0]=good"
    ).stdout
    assert "0.091" in printed
