"""The one way into Numba.

A kernel is a plain function over numbers, arrays and NamedTuples of arrays, whose annotations are
its signatures. A process starts by interpreting its kernels, so that a tiny model needs no
compiler. Once `tiers` finds it worth while, each is loaded from disk, or is queued for other
processes to compile. A call waits for that only if interpreting would take longer.

Kernels release the GIL and allocate nothing: the caller owns every array, which makes memory
predictable and lets Numba drop reference counting from inner loops.
"""

import functools
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

from orand.runtime import addresses, kernel_cache, signatures, tiers
from orand.runtime.clock import off_the_clock
from orand.runtime.lazy import cached_property
from orand.runtime.loader import in_background, on_loader_thread
from orand.runtime.stopping import heed
from orand.runtime.tiers import expect as expect
from orand.runtime.tiers import pinned as pinned

P = ParamSpec("P")
R = TypeVar("R")

_BETWEEN_LOOKS = 0.1  # seconds, between two looks for a kernel's code on disk
_VECTORISED = {"reassoc", "contract", "nsz"}
NEVER_COMPILE = os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0")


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
        self._compiled: set[object] = set()  # the kinds of arguments that are not interpreted
        self._is_complete, self._next_look = False, 0.0

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if _nesting.interpreting:
            return self._function(*args, **kwargs)
        heed()
        if self._runs_compiled(args):
            result: R = (self._dispatchers or self._build())[0](*args, **kwargs)
            return result
        started = time.thread_time()
        _nesting.interpreting = True
        try:
            with np.errstate(all="ignore"):  # compiled code wraps and overflows in silence too
                return self._function(*args, **kwargs)
        finally:
            _nesting.interpreting = False
            tiers.charge(self, time.thread_time() - started)

    @cached_property
    def examples(self) -> list[tuple[Any, ...]]:
        """Arguments for each of the signatures that the annotations declare."""
        return signatures.examples(self._function, self._numbers)

    @cached_property
    def jobs(self) -> dict[str, object]:
        """The name of each signature in the queue of the compilers, and its kind of arguments."""
        package, _, module = self._function.__module__.partition(".")
        kinds = map(signatures.kind_of, self.examples if package == "orand" else ())
        return {f"{module}.{self._function.__name__}.{n}": kind for n, kind in enumerate(kinds)}

    def is_stored(self, args: tuple[Any, ...]) -> bool:
        """Return whether the disk has code for such arguments. If it may, Numba is imported."""
        if not kernel_cache.holds(self._folder):
            return False
        self._build()
        return bool(_dispatch().is_stored(self._folder, args))

    def compile(self, args: tuple[Any, ...]) -> None:
        """Compile and store the code for such arguments."""
        on_loader_thread(_dispatch().compile_for)(self._build()[0], args)

    @cached_property
    def _folder(self) -> Path:
        return kernel_cache.folder_of(self)

    def is_at_hand(self) -> bool:
        """Return whether the code is on disk, and else order it. For a caller with another way."""
        expect(tiers.WORTH_COMPILING / tiers.SLOWDOWN * 2e9)
        return self._runs_compiled(self.examples[0], may_wait=False)

    def foresee(self, work: float) -> None:
        """Wait now if a later call of so much work would, while other cores compile the rest."""
        expect(work)
        is_new = tiers.state.pinned is None and not self._compiled
        if is_new and self._runs_compiled(self.examples[0]):
            self.compile(self.examples[0])

    def _runs_compiled(self, args: tuple[Any, ...], *, may_wait: bool = True) -> bool:
        if not self._entry or NEVER_COMPILE:
            return False
        if tiers.state.pinned is not None:
            return tiers.state.pinned
        if self._is_complete:
            return True
        if tiers.state.process.worst <= tiers.WORTH_LOADING:
            return False
        if (kind := signatures.kind_of(args)) in self._compiled:
            return True
        with off_the_clock():
            if not self._can_be_loaded(args) and self._goes_without(kind, may_wait):
                return False
            self._compiled.add(kind)
            self._is_complete = self._compiled.issuperset(self.jobs.values())
        return True

    def _can_be_loaded(self, args: tuple[Any, ...]) -> bool:
        if time.monotonic() < self._next_look:
            return False
        if kernel_cache.holds(self._folder) and addresses.left(*addresses.COMPILER) >= 0:
            if not _dispatch.cache_info().currsize and tiers.ordered and tiers.is_small():
                in_background(_dispatch)  # the code has only just come, in a run of small questions
            elif self.is_stored(args):
                return True
        self._next_look = time.monotonic() + _BETWEEN_LOOKS
        return False

    def _goes_without(self, kind: object, may_wait: bool) -> bool:
        """Queue the code, which is not on disk, and return whether to interpret meanwhile."""
        if tiers.state.process.worst <= tiers.WORTH_COMPILING:
            return True
        from orand.runtime import compile_queue, forecast

        job = next((job for job, own in self.jobs.items() if own == kind), None)
        if job and (not may_wait or tiers.can_interpret(self)) and compile_queue.order(job):
            return True
        addresses.require(*addresses.COMPILER)
        if job:
            forecast.wait_for(job)
        return False

    @on_loader_thread
    def _build(self) -> tuple[Any, Any]:
        if self._dispatchers is None:
            self._dispatchers = _dispatch().dispatchers(self, entry=self._entry)
        return self._dispatchers


@functools.cache
def _dispatch() -> Any:
    """Return the module `dispatch`, once Numba knows how to call a `Kernel`."""
    addresses.require(*addresses.COMPILER)
    from orand.runtime import dispatch

    dispatch.type_as(Kernel, lambda callee: callee._build()[1])
    return dispatch


def kernel(function: Callable[P, R]) -> Kernel[P, R]:
    """Mark a function as an entry point from Python, whose code is kept in the disk cache."""
    return Kernel(function, entry=True)


def kernel_of(*numbers: type) -> Callable[[Callable[P, R]], Kernel[P, R]]:
    """Mark a kernel whose `Numbers` have these types, where those of any other are floats."""
    return lambda function: Kernel(function, entry=True, numbers=numbers)


def vector_kernel(function: Callable[P, R]) -> Kernel[P, R]:
    """Mark a kernel whose floating-point sums may be reordered and fused, to vectorise them."""
    return Kernel(function, entry=True, fastmath=_VECTORISED)


def helper(function: Callable[P, R]) -> Kernel[P, R]:
    """Mark a part of a kernel, which only kernels call."""
    return Kernel(function, entry=False)


def vector_helper(function: Callable[P, R]) -> Kernel[P, R]:
    """Mark a helper whose sums may be reordered and fused, as those of a `vector_kernel`."""
    return Kernel(function, entry=False, fastmath=_VECTORISED)


def inline(function: Callable[P, R]) -> Kernel[P, R]:
    """Mark a short helper, which is compiled into each of its callers."""
    return Kernel(function, entry=False, forceinline=True)
