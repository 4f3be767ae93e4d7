"""Stopping work between an engine's yields.

Preparing a large model takes many steps in plain functions, which cannot yield. Every call of a
kernel, and every long loop in Python, calls `heed`, which ends the work by an exception. Records
are valid at any such point, since Ctrl-C can arrive anywhere too.
"""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from orand.runtime.clock import now


class Stopped(BaseException):
    """Time is up, or this worker is wanted no more. No engine may take it for its own error."""


class _Orders(threading.local):
    deadline = math.inf
    stops: tuple[threading.Event, ...] = ()  # of the schedules that this thread works for
    schedule: Any = None  # the `Turns` whose engine it is advancing


orders = _Orders()


def heed() -> None:
    """Raise Stopped if the time is up, or if this worker has been told to stop.

    It raises only once, so that clean-up can call kernels.
    """
    if orders.deadline < math.inf and now() > orders.deadline:
        orders.deadline = math.inf
        raise Stopped
    if orders.stops and any(stop.is_set() for stop in orders.stops):
        orders.stops = ()
        raise Stopped


@contextmanager
def deadline_at(moment: float) -> Iterator[None]:
    """Make `heed` raise after this reading of the clock, or an earlier deadline, in the block.

    The threads of an outer schedule have another deadline, so none of them works in the block.
    """
    outer = orders.deadline, orders.schedule
    orders.deadline, orders.schedule = min(orders.deadline, moment), None
    try:
        yield
    finally:
        orders.deadline, orders.schedule = outer
