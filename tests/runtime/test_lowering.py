"""Compiled code must mean what the interpreter does, wherever Orand lowers it in its own way."""

from typing import NamedTuple

import numpy as np

from orand.runtime.kernels import helper, kernel


class Inner(NamedTuple):
    grid: np.ndarray
    flag: bool


class Outer(NamedTuple):
    inner: Inner
    small: np.ndarray


# Only the package's own tuples are passed by address.
Inner.__module__ = Outer.__module__ = "orand.runtime"


@helper
def _corner(inner, row):
    return inner.grid[row, -1] + inner.flag


@kernel
def _mix(outer, other, out):
    inner, carried = outer.inner, 0
    for k in range(-2, 2):
        if k:
            late = k
        carried += late
        chosen = inner if k < 0 else other
        out[k, 0] = _corner(chosen, k) + _corner(Inner(other.grid, k > 0), np.uint64(1))
        outer.small[k] = 2.75 * (k + 2)
        out[k, 1] = int(outer.small[np.int8(k)]) - carried**2
        inner.grid[k, -1] += _corner(outer.inner, k)


def test_indexing_and_tuples_agree_with_the_interpreter(monkeypatch, tmp_path):
    monkeypatch.setenv("ORAND_CACHE_DIR", str(tmp_path / "file"))
    (tmp_path / "file").touch()
    results = []
    for run in (_mix, _mix.__wrapped__):
        grid = np.arange(12).reshape(4, 3)
        outer, out = Outer(Inner(grid, True), np.zeros(4, np.uint8)), np.zeros((4, 2))
        run(outer, Inner(100 + grid, False), out)
        results.append([grid.tolist(), outer.small.tolist(), out.tolist()])
    assert results[0] == results[1]
