"""A column reads like a list, to other libraries too."""

import dataclasses

import polars as pl
import pytest

import orand
from orand.formats.rows import rows_of_columns

COIN = orand.BayesianNetwork({"a": 2}, {"a": ([], [0.25, 0.75])})


def test_a_column_is_not_taken_for_a_record():
    answer = orand.mpe(COIN, given=rows_of_columns({"a": [0, 1, None]}))
    status = answer.columns["status"]
    assert pl.DataFrame([status, status]).shape == (3, 2)
    assert dataclasses.asdict(answer)["columns"]["status"] == ["exact"] * 3


@pytest.mark.parametrize("cells", [[1, None, 0], [1, 1, 0]])
def test_whole_numbers_of_128_bits_are_states(cells):
    frame = pl.DataFrame({"a": pl.Series(cells, dtype=pl.Int128)})
    chances = [0.75 if cell is None else cell for cell in cells]
    assert list(orand.marginals(COIN, "a", given=frame)["a=1"]) == pytest.approx(chances)
