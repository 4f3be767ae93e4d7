"""--time where there is no engine to stop and no answer to give, as while files are read."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from orand.model.errors import OutOfTime
from orand.runtime.clock import now
from orand.runtime.stopping import Stopped, deadline_at, heed

_GRACE = 0.15  # seconds past the limit; an answer without bounds can still follow in time
_LEAST = 0.5  # seconds, so that a usual file gets its answer under any limit
_LOOK = 0.02


@contextmanager
def within(limit: float | None) -> Iterator[None]:
    """Raise OutOfTime once the limit has passed."""
    if limit is None:
        yield
        return
    try:
        with _timer(), deadline_at(now() + max(limit + _GRACE, _LEAST)):
            yield
    except Stopped:
        raise OutOfTime(f"--time {limit:g} ran out while reading, so there is no answer") from None


@contextmanager
def _timer() -> Iterator[None]:
    """Look at the clock fifty times a second, by a signal.

    Windows has no such timer, and looks only between the pieces of a file and in kernels.
    """
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGALRM, lambda *_: heed())
    signal.setitimer(signal.ITIMER_REAL, _LOOK, _LOOK)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
