import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from numpy.testing import assert_allclose

import orand
from orand.batch import asking, batches, buckets, repeats
from orand.batch.settings import settings as batch
from orand.formats.rows import read_rows, rows_of_columns
from tests import models, naive

GATE = orand.BayesianNetwork(
    {"fuse": ["blown", "intact"], "dark": ["TRUE", "FALSE"], "floor": [0, 1]},
    {"fuse": ([], [0.1, 0.9]), "dark": ("fuse", [[1, 0], [0.2, 0.8]]), "floor": ([], [0.5, 0.5])},
)


@pytest.mark.parametrize("method", ["auto", "and-or"])
@given(rng=models.generators)
def test_each_row_agrees_with_enumeration(method, override, rng):
    override(batch, most_rows=3)
    override(batch, worth_threads=1)
    model, count = models.weighted_network(rng, most_variables=7), 5
    shared = {
        name: value for name, value in models.evidence(rng, model).items() if rng.random() < 0.5
    }
    columns = {
        name: np.where(rng.random(count) < rng.choice([0, 0.5]), None, rng.choice(states, count))
        for name, states in model.variables
        if name == "0" or rng.random() < 0.5
    }
    options = {
        "given": [rows_of_columns(columns), shared],
        "method": method,
        "threads": int(rng.choice([1, 3])),
    }
    asked = rng.permutation(len(model.variables))[: rng.integers(1, 4)].tolist()
    posteriors = orand.marginals(model, asked, **options).columns
    joints = orand.marginals(model, asked, joint=True, **options).columns
    sums, events = (
        orand.partition(model, **options).columns,
        orand.probability(model, {0: 0}, **options).columns,
    )
    for row in range(count):
        observed = {name: cells[row] for name, cells in columns.items() if cells[row] is not None}
        logs = np.where(
            naive.log_joint(model, observed) > -np.inf, naive.log_joint(model, shared), -np.inf
        )
        possible = logs.max() > -np.inf
        for table in (posteriors, joints, sums, events):
            assert table["status"][row] == ("exact" if possible else "impossible")
        assert sums["log10"][row] == pytest.approx(naive.log_sum(logs) / np.log(10), abs=1e-9)
        if possible:
            expected = naive.marginals(logs)
            for v in asked:
                assert_allclose(
                    [posteriors[f"{v}={s}"][row] for s in range(len(expected[v]))],
                    expected[v],
                    atol=1e-9,
                )
            corner = naive.log_sum(np.moveaxis(logs, asked, range(len(asked)))[(0,) * len(asked)])
            label = ",".join(f"{v}=0" for v in asked)
            assert joints[label][row] == pytest.approx(
                np.exp(corner - naive.log_sum(logs)), abs=1e-9
            )
            assert events["value"][row] == pytest.approx(expected[0][0], abs=1e-9)


@pytest.mark.parametrize("frame_of", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_gives_a_frame_of_its_kind(frame_of):
    frame = frame_of(
        {"dark": [True, None, False], "fuse": [None, None, "blown"], "floor": [1, None, 0]}
    )
    table = orand.marginals(GATE, "fuse", given=frame)
    assert type(table) is type(frame)
    columns = pl.DataFrame(table).to_dict(as_series=False)
    assert columns["status"] == ["exact", "exact", "impossible"]
    assert columns["fuse=blown"] == [pytest.approx(0.1 / 0.28), pytest.approx(0.1), None]


def test_no_rows_give_the_headings_alone():
    table = orand.marginals(GATE, "fuse", given=pd.DataFrame({"dark": []}))
    assert (list(table), len(table)) == (["status", "fuse=blown", "fuse=intact"], 0)


def test_a_pandas_index_is_kept():
    frame = pd.DataFrame({"dark": pd.array(["TRUE", pd.NA], "string")}, index=["x", "y"])
    assert orand.partition(GATE, given=frame).loc["x", "log10"] == pytest.approx(np.log10(0.28))


@pytest.mark.parametrize(
    "text",
    [
        "dark,fuse\nTRUE,\n,intact\n",
        "\ufeffDark;FUSE\r\ntrue;\r\n\r\n;Intact\r\n\r\n",
        "dark\tfuse\nTRUE\t\n\tintact",
        'Readings\n"dark", "fuse"\nTRUE ,\n, "intact"\n',
        "Readings,\nof Monday,\ndark,fuse\nTRUE,\n,intact\n",
        ",dark,fuse\n0,TRUE,\n1,,intact\n",
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    (tmp_path / "rows.csv").write_bytes(text.encode())
    states = read_rows(tmp_path / "rows.csv").states(GATE.variables, GATE.variables.sizes)
    assert states.tolist() == [[-1, 1], [0, -1], [-1, -1]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dark,fuze\nTRUE,\n", "line 1: the column 'fuze'.*did you mean 'fuse'"),
        ("dark,fuse\nTRUE\n", "line 2: the row has 1 cells"),
        ("dark,DARK\nTRUE,TRUE\n", "two columns"),
        ('dark,fuse\n"TRUE,\n', "not CSV"),
        (",,\n", "no headings"),
    ],
)
def test_a_bad_file_is_refused_by_line(tmp_path, text, message):
    (tmp_path / "rows.csv").write_text(text)
    with pytest.raises(orand.InputError, match=message):
        orand.partition(GATE, given=read_rows(tmp_path / "rows.csv"))


def test_rows_are_alike_only_if_their_cells_are(monkeypatch):
    monkeypatch.setattr(repeats, "_CELLS_AT_ONCE", 1)
    cells = np.random.default_rng(0).integers(4, size=(3, 1000))
    cells[:, ::3] <<= 62  # their hashes collide
    first, of_row = repeats.kinds_of(1000, 3, lambda rows: cells[:, rows])
    assert (cells[:, first[of_row]] == cells).all()
    assert len(first) < 400


def test_equal_rows_are_asked_once(monkeypatch):
    asked = []
    monkeypatch.setattr(
        asking, "line_of", lambda answer: asked.append(answer) or {"status": "exact"}
    )
    rows = rows_of_columns({"dark": ["TRUE", "FALSE", "true"] * 100})
    assert orand.mpe(GATE, given=rows, method="aobb").columns["status"] == ["exact"] * 300
    assert len(asked) == 2


def test_rows_in_batches_and_rows_alone_share_their_columns(monkeypatch, override):
    override(batch, worth_a_plan=2)
    monkeypatch.setattr(batches.Batched, "most_work", 10)
    costs = orand.CostNetwork(
        {"a": 3, "b": 3, "value": 2}, [(["a", "b"], 1 - np.eye(3, dtype=int))]
    )
    rows = rows_of_columns({"a": [0, 1, None], "b": [1, 1, None], "value": [0, 0, 1]})
    solved, counted = orand.solve(costs, given=rows).columns, orand.count(costs, given=rows).columns
    assert (solved["value"], solved["value (variable)"]) == ([1, 0, 0], ["0", "0", "1"])
    assert counted["count"] == ["1", "1", "9"]


def test_counts_past_a_machine_word_are_exact():
    formula = orand.CNF([[v, v + 1] for v in range(1, 200)])
    counts = orand.count(formula, given=rows_of_columns({"1": [0, 1, None]})).columns["count"]
    assert counts == [orand.count(formula, given=g).count for g in ({"1": 0}, {"1": 1}, None)]


def test_a_world_that_scores_otherwise_is_never_given(monkeypatch):
    monkeypatch.setattr(buckets, "_descend", lambda *_: None)
    with pytest.raises(AssertionError, match="does not have the value"):
        orand.mpe(GATE, given=rows_of_columns({"floor": [0, 1]}))


def test_equal_rows_get_samples_of_their_own():
    frame = pd.DataFrame({"dark": ["TRUE"] * 500}, index=range(7, 507))
    drawn = orand.sample(GATE, 4, given=frame)
    assert drawn.index[:5].tolist() == [7, 7, 7, 7, 8]
    assert (drawn["fuse"] == "blown").mean() == pytest.approx(0.1 / 0.28, abs=0.04)
    assert drawn["fuse"].groupby(level=0).agg(tuple).nunique() > 8


def test_an_answer_that_cannot_fit_is_refused():
    model = orand.MarkovNetwork({"a": 2, "b": 5000}, [])
    rows = rows_of_columns({"b": range(5000)})
    with pytest.raises(orand.InputError, match="MB of memory"):
        orand.marginals(model, given=rows, memory="64MB")


def test_a_column_of_many_states(tmp_path):
    (tmp_path / "rows.csv").write_text("b\n" + "".join(f"{k}\n" for k in range(700)) + "\n\n")
    model = orand.MarkovNetwork({"b": 700}, [])
    assert orand.mpe(model, given=read_rows(tmp_path / "rows.csv")).columns["b"] == [
        *map(str, range(700))
    ]
