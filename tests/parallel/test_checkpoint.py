import json

import numpy as np
import pandas as pd
import pytest

import orand
from orand.parallel.identity import digest
from orand.solvers.inquiry import Interrupted
from tests import grids
from tests.cli.running import CLINIC, EXAMPLES, run

pytestmark = pytest.mark.usefixtures("impatient")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.checkpoint"


@pytest.mark.parametrize("question", ["mpe", "partition", "marginals"])
def test_a_run_that_is_stopped_again_and_again_ends(question, path):
    ask, stops = getattr(orand, question), 0
    while True:
        try:
            answer = ask(grids.grid(), checkpoint=path, progress=grids.at_look(7, grids.interrupt))
            break
        except Interrupted:
            assert (stops := stops + 1) < 100
    grids.check(question, grids.grid(), answer)
    again = ask(grids.grid(), checkpoint=path)
    grids.check(question, grids.grid(), again)
    assert (stops > 0, again.stats["resumed"], again.stats["subproblems"]) == (True, True, 0)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("ask", "reason"),
    [
        (lambda **o: orand.partition(grids.grid(side=2), **o), "another question, 'marginals'"),
        (lambda **o: orand.marginals(grids.grid(1, side=2), **o), "another model"),
        (lambda **o: orand.marginals(grids.grid(side=2), ["0"], **o), "another query"),
        (lambda **o: orand.marginals(grids.grid(side=2), given="0=1 or 1=1", **o), "evidence"),
        (lambda **o: orand.marginals(grids.grid(side=2), given={0: [1, 2]}, **o), "evidence"),
        (
            lambda **o: orand.marginals(grids.grid(side=2), given=dict.fromkeys("0123", 0), **o),
            "ev",
        ),
    ],
)
def test_the_work_of_another_question_is_refused_and_kept(ask, reason, path):
    orand.marginals(grids.grid(side=2), checkpoint=path)
    before = path.read_bytes()
    with pytest.raises(orand.InputError, match=reason):
        ask(checkpoint=path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda data: data[:-9], "damaged"),
        (lambda data: data.replace(b'"worlds": [[', b'"worlds": [[1, '), "damaged"),
        (lambda data: data.replace(b'"version": 2', b'"version": 3'), "later version"),
        (lambda data: b"\xff my notes", "not a checkpoint"),
    ],
)
def test_a_file_that_cannot_be_believed_is_refused_and_kept(change, reason, path):
    orand.mpe(grids.grid(side=2), checkpoint=path)
    path.write_bytes(changed := change(path.read_bytes()))
    with pytest.raises(orand.InputError, match=reason):
        orand.mpe(grids.grid(side=2), checkpoint=path)
    assert path.read_bytes() == changed


def test_a_path_that_cannot_be_written_is_refused_at_once(tmp_path):
    for path in (tmp_path, tmp_path / "no" / "folder", "", 3):
        with pytest.raises(orand.InputError):
            orand.mpe(grids.grid(side=2), checkpoint=path, time=0)


@pytest.mark.parametrize("question", [orand.mpe, orand.marginals, orand.partition])
def test_rows_resume(question, path):
    model, frame = grids.grid(side=2), pd.DataFrame({"0": list("011") * 4, "3": list("01") * 6})
    with pytest.raises(Interrupted) as stop:
        question(model, given=frame, checkpoint=path, progress=grids.at_look(1, grids.interrupt))
    assert set(stop.value.answer.columns["status"]) == {"exact", "skipped"}
    assert json.loads(path.read_text().splitlines()[1])["rows"]
    resumed = question(model, given=frame, checkpoint=path)
    pd.testing.assert_frame_equal(resumed, question(model, given=frame))
    with pytest.raises(orand.InputError, match="other evidence"):
        question(model, given=frame[1:], checkpoint=path)


def test_the_command(path):
    arguments = ("solve", EXAMPLES / "knapsack.lp", "--format", "json")
    plain = json.loads(run(*arguments).stdout)
    path.touch()
    for resumed in (None, True):
        kept = json.loads(run(*arguments, "--checkpoint", path).stdout)
        assert (kept["value"], kept["stats"].get("resumed")) == (plain["value"], resumed)
    assert "another question" in run("mpe", CLINIC, "--checkpoint", path, status=2).stderr


def test_rows_with_a_tiny_share_of_the_time_are_not_skipped(path):
    frame = pd.DataFrame({"0": list("01") * 10_000})
    answer = orand.partition(grids.grid(side=2), given=frame, checkpoint=path, time=60)
    assert set(answer["status"]) == {"exact"}


def test_a_digest_tells_long_arrays_apart_wherever_they_lie():
    one, other = np.zeros(5000), np.zeros(5000)
    other[2500] = 1e-30
    assert digest(one) != digest(other) and digest([one]) != digest([other])
    assert digest(np.array([10**30], object)) == digest(np.array([int("1" + "0" * 30)], object))
