"""Steps that are large matrix products, through BLAS, a bounded piece at a time."""

import itertools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from orand.inference.exact.layout import FIRST, RESULT, SECOND, SIZE
from orand.inference.exact.pairwise import FIRST_GRADIENT, SECOND_GRADIENT, Workspace
from orand.runtime.arrays import Floats, Floats2D, Ints, zeros
from orand.runtime.clock import off_the_clock
from orand.runtime.engine import Engine
from orand.runtime.forks import fork_guard
from orand.runtime.kernels import kernel
from orand.runtime.lazy import cached_property

_SIDE = 512  # of a piece
MATRIX_ROOM = 4 * _SIDE**2  # entries: three pieces, and what BLAS packs of them


class _BlasThreads:
    """BLAS has one setting for the whole process: the first to enter sets it, and the last to
    leave puts back the user's own."""

    def __init__(self) -> None:
        self._lock, self._inside = threading.Lock(), 0

    @cached_property
    def _libraries(self) -> Any:
        with off_the_clock():
            import threadpoolctl

            return threadpoolctl.ThreadpoolController().select(user_api="blas")

    @contextmanager
    def limited(self, threads: int) -> Iterator[None]:
        with fork_guard(), self._lock:
            if not self._inside:
                self._limit = self._libraries.limit(limits=threads)
            self._inside += 1
        try:
            yield
        finally:
            with fork_guard(), self._lock:
                self._inside -= 1
                if not self._inside:
                    self._limit.restore_original_limits()


_blas = _BlasThreads()


@kernel
def _move(table: Floats, rows: Ints, columns: Ints, piece: Floats2D, into_table: bool) -> None:
    """Copy a piece out of a table, or add it in."""
    for i in range(len(rows)):
        source, row = table[rows[i] :], piece[i]
        if into_table:
            for j in range(len(columns)):
                source[np.uint64(columns[j])] += row[j]
        else:
            for j in range(len(columns)):
                row[j] = source[np.uint64(columns[j])]


def _offsets(axes: Ints, role: int) -> Ints:
    offsets = zeros(1)
    for size, stride in axes[:, [SIZE, role]].tolist():
        offsets = (stride * np.arange(size)[:, None] + offsets).ravel()
    return offsets


def _pieces(axes: Ints, one: int, other: int) -> list[tuple[Ints, Ints]]:
    """Offsets in two tables, in runs of about equal length."""
    offsets = _offsets(axes, one), _offsets(axes, other)
    count = -(-len(offsets[0]) // _SIDE)
    return list(zip(np.array_split(offsets[0], count), np.array_split(offsets[1], count)))


def _multiply(
    axes: Ints, tables: list[Floats], roles: tuple[int, int, int], threads: int
) -> Engine[None]:
    """Add to the first of the tables the product of the other two."""
    (out, x, y), (in_out, in_x, in_y) = roles, (axes[:, list(roles)] > 0).T
    batches = zip(*(_offsets(axes[in_out & in_x & in_y], role).tolist() for role in roles))
    rows, columns = _pieces(axes[~in_y], out, x), _pieces(axes[in_x < in_y], out, y)
    depths = _pieces(axes[~in_out & in_x & in_y], x, y)
    room = np.empty((3, _SIDE**2))
    for bases in batches:
        target, left, right = (table[base:] for table, base in zip(tables, bases))
        for (row_out, row_x), (depth_x, depth_y) in itertools.product(rows, depths):
            one = room[0, : len(row_x) * len(depth_x)].reshape(len(row_x), -1)
            _move(left, row_x, depth_x, one, False)
            for column_out, column_y in columns if one.any() else ():
                other = room[1, : len(depth_y) * len(column_y)].reshape(len(depth_y), -1)
                product = room[2, : len(row_x) * len(column_y)].reshape(len(row_x), -1)
                _move(right, depth_y, column_y, other, False)
                # Only a derivative by a zero can overflow, and the caller clears those.
                with _blas.limited(threads), np.errstate(all="ignore"):
                    np.matmul(one, other, out=product)
                _move(target, row_out, column_out, product, True)
                yield 30_000 + product.size * len(depth_x) // 25


def matrix_step(axes: Ints, space: Workspace, back: bool, threads: int) -> Engine[None]:
    """Run a step as matrix products. Every variable must be in at least two of its three tables,
    and the outputs must start at zero."""
    tables = [space.values[origin:] for origin in space.origin]
    products = [(FIRST_GRADIENT, FIRST, SECOND, RESULT), (SECOND_GRADIENT, SECOND, RESULT, FIRST)]
    for table, out, x, y in products if back else [(RESULT, RESULT, SECOND, FIRST)]:
        if space.origin[table] >= 0:
            yield from _multiply(axes, [tables[table], tables[x], tables[y]], (out, x, y), threads)
