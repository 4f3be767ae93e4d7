"""The few array types that kernels take.

Every index is an int64: one type means one compilation, and an interpreted kernel then does
the same arithmetic as a compiled one.
"""

from collections.abc import Iterator
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orand.runtime.kernels import expect, kernel
from orand.runtime.settings import settings
from orand.runtime.signatures import STRIDED
from orand.runtime.stopping import heed

Ints: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Offsets: TypeAlias = NDArray[np.uint64]  # so that Numba does not test for negative indices
Numbers: TypeAlias = NDArray[Any]

# A kernel is compiled for the types that it names, so it must name their dimensions too.
Ints2D: TypeAlias = Annotated[Ints, 2]
Ints3D: TypeAlias = Annotated[Ints, 3]
Floats2D: TypeAlias = Annotated[Floats, 2]
Floats3D: TypeAlias = Annotated[Floats, 3]
Flags2D: TypeAlias = Annotated[Flags, 2]
Offsets2D: TypeAlias = Annotated[Offsets, 2]
Bytes2D: TypeAlias = Annotated[NDArray[np.uint8], 2]
_States: TypeAlias = NDArray[np.uint8] | NDArray[np.uint16] | NDArray[np.uint32]
# Samples, in the least type that holds their states; or some of the columns of such an array.
Worlds: TypeAlias = Annotated[_States | Annotated[_States, STRIDED], 2]

unsigned: Any = np.uint64  # makes one such offset, which annotations may call an int

# The cost of what is forbidden. Two costs of at most TOP add without overflow.
TOP = 1 << 61


def ints(values: ArrayLike) -> Ints:
    return np.array(values, dtype=np.int64)


def zeros(count: int) -> Ints:
    return np.zeros(count, np.int64)


def full(count: int, value: int) -> Ints:
    return np.full(count, value, np.int64)


def padded(values: Numbers, length: int) -> Numbers:
    """Return a longer copy, whose end is not written and so takes no memory until it is used."""
    result = np.empty(length, values.dtype)
    result[: len(values)] = values
    return result


def starts(lengths: ArrayLike) -> Ints:
    """Return where runs of these lengths begin when laid end to end, and then their total."""
    lengths = np.asarray(lengths, np.int64)
    result = zeros(len(lengths) + 1)
    np.cumsum(lengths, out=result[1:])
    return result


def owners(start: Ints) -> Ints:
    """Return the run that each element lies in, for runs that begin at `start`."""
    return np.repeat(np.arange(len(start) - 1), start[1:] - start[:-1])


def distinct(keys: Numbers) -> Numbers:
    """Return each key once, in order. `np.unique` hashes, which is far slower on many."""
    keys, is_new = np.sort(keys, axis=None), np.ones(keys.size, np.bool_)
    is_new[1:] = keys[1:] != keys[:-1]
    return keys[is_new]


def distinct_lines(lines: Ints) -> tuple[Ints, Ints]:
    """Return the place of each distinct line of a matrix, and which of those each line is."""
    packed = np.ascontiguousarray(lines).view(f"V{8 * lines.shape[1]}").ravel()
    return np.unique(packed, return_index=True, return_inverse=True)[1:]


def exact_sum(numbers: Numbers) -> int:
    """Return the sum of whole numbers, even if it passes 64 bits."""
    return (int((numbers >> 31).sum()) << 31) + int((numbers & (1 << 31) - 1).sum())


def runs(start: Ints, chosen: Ints) -> tuple[Ints, Ints]:
    """Return the new starts, and the old positions of the elements, of the `chosen` runs."""
    lengths = start[chosen + 1] - start[chosen]
    packed = starts(lengths)
    return packed, np.repeat(start[chosen] - packed[:-1], lengths) + np.arange(packed[-1])


def pieces(count: int) -> Iterator[slice]:
    """Yield slices of a long array, so that no step takes long and no temporary is large."""
    for begin in range(0, count, settings.piece):
        heed()
        yield slice(begin, min(begin + settings.piece, count))


def spread(start: Ints, of_runs: Numbers, piece: slice) -> Numbers:
    """Return the value of its run for each element in a piece of runs that begin at `start`."""
    if start[-1] <= settings.piece:
        return np.repeat(of_runs, start[1:] - start[:-1])
    first, last = np.searchsorted(start, [piece.start + 1, piece.stop]) - (1, 0)
    lengths = np.diff(start[first : last + 1].clip(piece.start, piece.stop))
    return np.repeat(of_runs[first:last], lengths)


def kept_runs(
    start: Ints, values: Numbers, chosen: Ints, out: Numbers | None = None
) -> tuple[Ints, Numbers]:
    """Return the new starts and the values of the `chosen` runs, with no temporary as large.

    If `chosen` rises, `out` may be the values themselves.
    """
    packed = starts(start[chosen + 1] - start[chosen])
    shift, total = start[chosen] - packed[:-1], int(packed[-1])
    out = np.empty(total, values.dtype) if out is None else out[:total]
    for piece in pieces(total):
        out[piece] = values[spread(packed, shift, piece) + np.arange(piece.start, piece.stop)]
    return packed, out


@kernel
def _deal(keys: Ints, first: int, free: Ints, places: Ints) -> None:
    for k in range(len(keys)):
        places[free[keys[k]]] = first + k
        free[keys[k]] += 1


def grouped(keys: Ints, count: int) -> tuple[Ints, Ints]:
    """Return the start of each key's run, and the positions of `keys` sorted stably by key.

    Keys lie in range(count).
    """
    start = starts(np.bincount(keys, minlength=count))
    if count <= 1 << 16:  # NumPy sorts 16-bit keys by radix, but merges wider ones
        return start, np.argsort(keys.astype(np.uint16), kind="stable")
    if len(keys) <= 4 * settings.piece:
        return start, np.argsort(keys, kind="stable")
    expect(10 * len(keys))
    free, places = start.copy(), np.empty(len(keys), np.int64)
    for piece in pieces(len(keys)):
        _deal(ints(keys[piece]), piece.start, free, places)
    return start, places
