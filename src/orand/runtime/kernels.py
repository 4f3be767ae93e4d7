"""The one way into Numba.

A kernel is a plain function over numbers, arrays and NamedTuples of arrays. A process starts by
interpreting its kernels, so that a tiny model needs no compiler, and turns to compiled code for
good once interpreting has cost, or is expected to cost, more than loading it would
(or, for a kernel that is not yet on disk, a good part of what compiling would).

Kernels release the GIL and allocate nothing: the caller owns every array, which makes memory
predictable and lets Numba drop reference counting from inner loops.
"""

import functools
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

from orand.runtime import addresses, kernel_cache, signatures
from orand.runtime.clock import off_the_clock
from orand.runtime.lazy import cached_property
from orand.runtime.loader import on_loader_thread
from orand.runtime.stopping import heed

P = ParamSpec("P")
R = TypeVar("R")

SLOWDOWN = 200  # interpreted against compiled, roughly
WARM_PATIENCE = 0.01  # seconds of interpreting, before kernels that are on disk are loaded
COLD_PATIENCE = 0.25  # and before the others are compiled

_NEVER_COMPILE = os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0")


class _Tier:
    spent = 0.0
    worst = 0.0  # the most that interpreting has cost, or has been expected to
    pinned: bool | None = None


_tier = _Tier()


def expect(work: float) -> None:
    """Announce that kernels are about to do this many units of work (see `engine`).

    If interpreting them would take too long, the process turns to compiled code.
    """
    if _tier.worst <= COLD_PATIENCE and _tier.pinned is None:
        _tier.worst = max(_tier.worst, _tier.spent + work * SLOWDOWN * 1e-9)


@contextmanager
def pinned(*, compiled: bool) -> Iterator[None]:
    """Run every kernel compiled, or every kernel interpreted, whatever the work."""
    before, _tier.pinned = _tier.pinned, compiled
    try:
        yield
    finally:
        _tier.pinned = before


class _Nesting(threading.local):
    interpreting = False


_nesting = _Nesting()


class Kernel(Generic[P, R]):
    """A function that Python and other kernels can call, compiled on first need."""

    def __init__(
        self,
        function: Callable[P, R],
        *,
        entry: bool,
        numbers: tuple[type, ...] = (float,),
        **options: Any,
    ) -> None:
        functools.update_wrapper(self, function)
        self._function, self._numbers = function, numbers
        self._entry, self.jit_options = entry, options
        self._dispatchers: tuple[Any, Any] | None = None  # for Python, and for other kernels

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if _nesting.interpreting:
            return self._function(*args, **kwargs)
        heed()
        if self._runs_compiled():
            result: R = (self._dispatchers or self._build())[0](*args, **kwargs)
            return result
        started = time.thread_time()
        _nesting.interpreting = True
        try:
            with np.errstate(all="ignore"):  # compiled code wraps and overflows in silence too
                return self._function(*args, **kwargs)
        finally:
            _nesting.interpreting = False
            if _tier.pinned is None:
                _tier.spent += time.thread_time() - started
                expect(0)

    @cached_property
    def examples(self) -> list[tuple[Any, ...]]:
        """Arguments for each of the signatures that the annotations declare."""
        return signatures.examples(self._function, self._numbers)

    def _runs_compiled(self) -> bool:
        if not self._entry or _NEVER_COMPILE:
            return False
        if _tier.pinned is not None:
            return _tier.pinned
        return _tier.worst > COLD_PATIENCE or (_tier.worst > WARM_PATIENCE and self._can_be_loaded)

    @cached_property
    def _can_be_loaded(self) -> bool:
        with off_the_clock():
            return kernel_cache.holds(self) and addresses.left(*addresses.COMPILER) >= 0

    @on_loader_thread
    def _build(self) -> tuple[Any, Any]:
        if self._dispatchers is None:
            self._dispatchers = _import_numba()(self, entry=self._entry)
        return self._dispatchers


@functools.cache
def _import_numba() -> Callable[..., tuple[Any, Any]]:
    """Return the function that makes dispatchers, once Numba knows how to call a `Kernel`."""
    addresses.require(*addresses.COMPILER)
    from orand.runtime.dispatch import dispatchers, type_as

    type_as(Kernel, lambda callee: callee._build()[1])
    return dispatchers


def kernel(function: Callable[P, R]) -> Kernel[P, R]:
    """Mark a function as an entry point from Python, whose code is kept in the disk cache."""
    return Kernel(function, entry=True)


def kernel_of(*numbers: type) -> Callable[[Callable[P, R]], Kernel[P, R]]:
    """Mark a kernel whose `Numbers` have these types, where those of any other are floats."""
    return lambda function: Kernel(function, entry=True, numbers=numbers)


def vector_kernel(function: Callable[P, R]) -> Kernel[P, R]:
    """Mark a kernel whose floating-point sums may be reordered and fused, to vectorise them."""
    return Kernel(function, entry=True, fastmath={"reassoc", "contract", "nsz"})


def helper(function: Callable[P, R]) -> Kernel[P, R]:
    """Mark a part of a kernel, which only kernels call."""
    return Kernel(function, entry=False)


def inline(function: Callable[P, R]) -> Kernel[P, R]:
    """Mark a short helper, which is compiled into each of its callers."""
    return Kernel(function, entry=False, forceinline=True)
