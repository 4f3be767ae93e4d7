"""Long calls into libraries on a thread of their own, so that whoever waits can be stopped.

LLVM runs for long stretches in which Python handles no signal, and a KeyboardInterrupt inside
Numba is lost in a callback or leaves its tables half filled. So Ctrl-C ends only the waiting: the
load runs to its end, and serves the next question.
"""

import contextlib
import functools
import threading
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from orand.runtime.addresses import starting_threads
from orand.runtime.clock import off_the_clock
from orand.runtime.forks import fork_guard
from orand.runtime.stopping import heed

P = ParamSpec("P")
R = TypeVar("R")

_LOOK = 0.02  # seconds between a waiting worker's looks at its stops

_one_at_a_time = threading.RLock()


class _Loader(threading.Thread):
    pass


def is_loading() -> bool:
    """Return whether a load is still running, for which Python would wait before it exits."""
    return any(isinstance(thread, _Loader) for thread in threading.enumerate())


def on_loader_thread(load: Callable[P, R]) -> Callable[P, R]:
    """Return the same function, run off the clock and on another thread.

    Loads take turns, and a fork waits for them, since they hold Numba's locks and file locks.
    """

    @functools.wraps(load)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> R:
        with fork_guard(), _one_at_a_time:
            return load(*args, **kwargs)

    return off_the_clock()(awaited(guarded))


def in_background(load: Callable[[], object]) -> None:
    """Begin a load that nobody waits for, unless one is running. Whoever needs it repeats it."""

    def run() -> None:
        with contextlib.suppress(Exception), fork_guard(), _one_at_a_time:
            load()

    if not is_loading():
        with contextlib.suppress(RuntimeError):  # the system may allow no further thread
            _Loader(target=run, name="orand-loader").start()


def awaited(load: Callable[P, R]) -> Callable[P, R]:
    """Return the same function, run on another thread while this one heeds its limits."""

    @functools.wraps(load)
    def waited_for(*args: P.args, **kwargs: P.kwargs) -> R:
        if isinstance(threading.current_thread(), _Loader):
            return load(*args, **kwargs)
        from concurrent.futures import Future, wait

        future: Future[R] = Future()

        def run() -> None:
            try:
                future.set_result(load(*args, **kwargs))
            except BaseException as error:
                future.set_exception(error)

        loader = _Loader(target=run, name="orand-loader")
        with starting_threads():
            loader.start()
        while not wait([future], _LOOK).done:
            heed()
        loader.join()
        return future.result()

    return waited_for
