"""Numba's dispatchers for kernels, made in one of two ways. Importing this module imports Numba.

On the releases in `TESTED`, private parts of Numba are overridden: kernels do without reference
counts, compile sooner (see `compilers`), and are called with no step between. On any other
release, or with `ORAND_PLAIN_NUMBA=1`, only its public interface is used. Both ways compile on the
loader's thread, off the clock, and through the checks of `kernel_cache`.
"""

import contextlib
import functools
import gc
import inspect
import logging
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

import llvmlite.binding
import numba
import numba.extending
import numpy as np
import numpy.ma  # Numba would import it on the clock, in the first call

from orand.runtime import addresses, kernel_cache
from orand.runtime.clock import off_the_clock
from orand.runtime.fingerprint import fingerprint
from orand.runtime.loader import on_loader_thread
from orand.runtime.signatures import kind_of

TESTED = tuple(f"0.{minor}" for minor in range(62, 69))  # each with its bug-fix releases

Signature: TypeAlias = tuple[Any, ...]  # Numba's types of the arguments

log = logging.getLogger("orand.kernels")

_PUBLIC_OPTIONS = {"nogil": True, "error_model": "numpy"}
_PRIVATE_OPTIONS = {"_nrt": False, "no_cfunc_wrapper": True}


def is_tested(version: str) -> bool:
    release = re.fullmatch(r"(\d+\.\d+)\.\d+", version)
    return release is not None and release[1] in TESTED


OVERRIDES = is_tested(numba.__version__) and os.environ.get("ORAND_PLAIN_NUMBA", "") in ("", "0")

_PROCESSOR = numba.config.CPU_NAME or llvmlite.binding.get_host_cpu_name()
if (_FEATURES := numba.config.CPU_FEATURES) is None:
    _FEATURES = llvmlite.binding.get_host_cpu_features().flatten()
_COMPILER = [numba.__version__, np.__version__, _PUBLIC_OPTIONS, _PROCESSOR, _FEATURES]
if OVERRIDES:
    from orand.runtime import compilers

    _COMPILER += [_PRIVATE_OPTIONS, compilers.REVISION]


def dispatchers(kernel: Any, *, entry: bool) -> tuple[Any, Any]:
    """Return what Python calls to run a `Kernel` compiled, and what other kernels call."""
    if OVERRIDES:
        jitted = _overridden(kernel, entry)
        return jitted, jitted
    # Numba would load a callee's files unchecked, so callers get a dispatcher that has none.
    uncached = _jit(kernel)
    return _Plain(kernel, uncached), uncached


def is_stored(folder: Path, args: tuple[Any, ...]) -> bool:
    """Return whether a kernel's folder holds its code for such arguments."""
    return kernel_cache.is_intact(_variant(folder, tuple(map(numba.typeof, args))))


def compile_for(dispatcher: Any, args: tuple[Any, ...]) -> None:
    """Do what a first call with these arguments would, short of running the kernel."""
    if OVERRIDES:
        dispatcher.compile(tuple(map(numba.typeof, args)))
    else:
        dispatcher.dispatcher_for(args)


def type_as(kind: type, dispatcher_of: Callable[[Any], Any]) -> None:
    """Make Numba take each object of this kind for its dispatcher."""
    numba.extending.typeof_impl.register(kind)(lambda found, _: numba.typeof(dispatcher_of(found)))


def _jit(kernel: Any, **options: Any) -> Any:
    return numba.njit(kernel.__wrapped__, **_PUBLIC_OPTIONS, **kernel.jit_options, **options)


class _Plain:
    """Calls a kernel through a dispatcher for each signature, which is loaded on first need."""

    def __init__(self, kernel: Any, uncached: Any) -> None:
        self._kernel, self._uncached = kernel, uncached
        self._parameters = inspect.signature(kernel.__wrapped__)
        self._by_kind: dict[object, Any] = {}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if kwargs or len(args) != len(self._parameters.parameters):
            bound = self._parameters.bind(*args, **kwargs)
            bound.apply_defaults()
            args = bound.args
        return (self._by_kind.get(kind_of(args)) or self.dispatcher_for(args))(*args)

    @on_loader_thread
    def dispatcher_for(self, args: tuple[Any, ...]) -> Any:
        if (kind := kind_of(args)) not in self._by_kind:
            signature = tuple(map(numba.typeof, args))
            cached = _load(self._kernel, signature, lambda: _jit(self._kernel, cache=True))
            (jitted := cached or self._uncached).compile(signature)
            self._by_kind[kind] = jitted
        return self._by_kind[kind]


def _overridden(kernel: Any, entry: bool) -> Any:
    pipeline = compilers.KernelCompiler if entry else compilers.HelperCompiler
    jitted = _jit(kernel, pipeline_class=pipeline, no_cpython_wrapper=not entry, **_PRIVATE_OPTIONS)
    numbas_compile = jitted.compile

    def with_cache() -> Any:
        jitted.enable_caching()
        # Numba would first import all that compiling needs, which takes as long as Numba itself.
        jitted._cache.load_overload = jitted._cache._load_overload
        return jitted

    def compile_once(signature: Signature) -> Any:
        # A constant argument would otherwise get a specialisation of its own.
        signature = tuple(map(numba.types.unliteral, signature))
        if entry and signature not in jitted.overloads and not _load(kernel, signature, with_cache):
            jitted._cache.disable()
        return numbas_compile(signature)

    jitted.compile = compile_once
    jitted._compile_for_args = on_loader_thread(jitted._compile_for_args)
    jitted.typeof_pyval = off_the_clock()(jitted.typeof_pyval)
    return jitted


def _load(kernel: Any, signature: Signature, with_cache: Callable[[], Any]) -> Any | None:
    """Load a kernel's code for a signature, or compile and store it.

    `with_cache` returns a dispatcher whose cache it has just turned on. The result is that
    dispatcher, or None if the disk failed, which costs the cache and not the answer.
    """
    addresses.require(*addresses.COMPILER)
    variant = _variant(kernel_cache.folder_of(kernel), signature)
    with contextlib.suppress(OSError), kernel_cache.checked(variant) as holds_code:
        if not holds_code:
            _warn_if_untested()
        with Locator.pointing(kernel.__wrapped__, variant):
            jitted = with_cache()
        with _collecting_rarely():
            type(jitted).compile(jitted, signature)  # Numba's own, and not `compile_once`
        if jitted.stats.cache_misses[signature]:
            kernel_cache.seal(variant)
        return jitted
    _warn_if_untested()
    return None


def _variant(folder: Path, signature: Signature) -> Path:
    return folder / fingerprint(_COMPILER, list(map(_layout, signature)))


def _layout(kind: Any) -> object:
    """Describe a type with the names of its fields, which Numba's own index leaves out."""
    if isinstance(kind, numba.types.BaseTuple):
        return getattr(kind, "instance_class", None), list(map(_layout, kind.types))
    return str(kind)


class Locator:
    """Tells Numba where a kernel's files are, as `NUMBA_CACHE_LOCATOR_CLASSES` provides for."""

    _folders: ClassVar[dict[object, Path]] = {}
    # A function of the user's, decorated on another thread meanwhile, falls through to these.
    _NUMBAS = "UserProvidedCacheLocator,InTreeCacheLocator,UserWideCacheLocator"

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @classmethod
    @contextlib.contextmanager
    def pointing(cls, function: object, folder: Path) -> Iterator[None]:
        """Send a function's files to this folder, if its cache is turned on during the block."""
        users, cls._folders[function] = numba.config.CACHE_LOCATOR_CLASSES, folder
        numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}.Locator,{users or cls._NUMBAS}"
        try:
            yield
        finally:
            numba.config.CACHE_LOCATOR_CLASSES = users

    @classmethod
    def from_function(cls, function: object, file: str) -> "Locator | None":
        return cls(cls._folders[function]) if function in cls._folders else None

    def ensure_cache_path(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)

    def get_cache_path(self) -> str:
        return str(self._folder)

    def get_source_stamp(self) -> str:
        return self._folder.name

    def get_disambiguator(self) -> str:
        return "0"


@functools.cache
def _warn_if_untested() -> None:
    if not is_tested(numba.__version__):
        log.warning(
            "orand: under Numba %s searches are several times slower than under %s",
            numba.__version__,
            TESTED[-1],
        )


@contextlib.contextmanager
def _collecting_rarely() -> Iterator[None]:
    """Python would spend a tenth of the compile time looking for garbage among Numba's objects."""
    before = gc.get_threshold()
    gc.set_threshold(before[0] and max(before[0], 100_000))
    try:
        yield
    finally:
        gc.set_threshold(*before)
