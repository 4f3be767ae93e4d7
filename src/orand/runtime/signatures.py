"""The types that a kernel is compiled for, read from its annotations without Numba.

A signature is given as an example: arguments of those types, which hold nothing. An array has one
dimension and is contiguous, unless `Annotated` adds a number of dimensions, `STRIDED` or
`READ_ONLY`. A union stands for each of its members. `Numbers` stands for the kernel's own types of
number, the same one throughout a signature, unless `Annotated` adds a type.
"""

import itertools
import typing
from collections.abc import Callable, Iterable
from types import NoneType, UnionType
from typing import Annotated, Any

import numpy as np

STRIDED, READ_ONLY = "strided", "read-only"

_SCALARS: dict[type, type] = {np.int64: int, np.float64: float, np.bool_: bool}
# NumPy's flags. An array that is contiguous in both orders is a C array to Numba.
_C_ORDER, _F_ORDER, _ALIGNED, _WRITEABLE = 0x1, 0x2, 0x100, 0x400


def examples(function: Callable[..., Any], numbers: Iterable[type]) -> list[tuple[Any, ...]]:
    """Return arguments for each signature of a function, the usual one first."""
    hints = typing.get_type_hints(function, include_extras=True)
    del hints["return"]
    return [found for number in numbers for found in _combined(hints.values(), number)]


def _combined(hints: Iterable[Any], number: type) -> list[tuple[Any, ...]]:
    return list(itertools.product(*(_values(hint, number) for hint in hints)))


def _values(hint: Any, number: type, marks: tuple[Any, ...] = ()) -> list[Any]:
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        return _values(parts[0], number, marks + parts[1:])
    if origin in (typing.Union, UnionType):
        return [value for part in parts for value in _values(part, number, marks)]
    if origin is tuple:
        return _combined(parts, number)
    if hint in (int, float, bool, NoneType):
        return [hint()]
    if origin is None:  # a NamedTuple
        fields = typing.get_type_hints(hint, include_extras=True)
        return [hint(*values) for values in _combined(fields.values(), number)]
    # Some releases of NumPy keep `NDArray` as an alias, whose one parameter is the scalar type.
    (scalar,) = typing.get_args(parts[1]) if origin is np.ndarray else parts
    dimensions = next((mark for mark in marks if isinstance(mark, int)), 1)
    number = next((mark for mark in marks if isinstance(mark, type)), number)
    array = np.zeros((4,) * dimensions, number if scalar is Any else scalar)
    array.flags.writeable = READ_ONLY not in marks
    return [array[..., ::2] if STRIDED in marks else array]


def kind_of(value: Any) -> object:
    """Return a key that tells apart what `numba.typeof` does, in a fraction of its time."""
    if isinstance(value, np.ndarray):
        flags = value.flags.num
        order = flags & _C_ORDER or flags & _F_ORDER
        return value.dtype, value.ndim, order | flags & (_ALIGNED | _WRITEABLE)
    if isinstance(value, tuple):
        return type(value), *map(kind_of, value)
    if type(value) is int and value >= 1 << 63:
        return np.uint64
    return _SCALARS.get(type(value), type(value))
