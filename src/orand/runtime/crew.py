"""The threads of one question. Kernels release the GIL, so engines can run side by side."""

import threading
from collections.abc import Callable
from typing import Any

from orand.runtime import clock
from orand.runtime.addresses import starting_threads
from orand.runtime.engine import SLICE
from orand.runtime.kernels import expect
from orand.runtime.stopping import orders

_LOOK = 0.01  # seconds between an idle thread's looks for work, and the caller's at its limits


class Crew:
    """Threads that work beside the caller's, on its clock and to its deadline.

    Each calls `serve` again and again, which does some work or else calls `wait`. The lock guards
    who works on what, and is never held while an engine runs.
    """

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._changed = threading.Condition(self.lock)
        self.threads: list[threading.Thread] = []
        self.is_dismissed = False
        self.idle = 0  # threads that wait
        self.has_changed = False  # since those were last woken
        self.awaited: list[Any] = []  # schedules whose owners wait for them in the middle of a step

    def hire(self, count: int, serve: Callable[[], None]) -> None:
        """Start threads until there are `count`, with the caller's own."""
        expect(SLICE)
        limits = clock.current.clock, orders.deadline

        def work() -> None:
            clock.current.clock, orders.deadline = limits
            while not self.is_dismissed:
                serve()

        with self.lock, starting_threads():
            while len(self.threads) + 1 < count and not self.is_dismissed:
                thread = threading.Thread(target=work, name="orand", daemon=True)
                thread.start()
                self.threads.append(thread)

    def wait(self) -> None:
        """Wait a little for a change. The lock must be held."""
        if self.has_changed:  # What this thread cannot take up, another may.
            self.wake()
        self.idle += 1
        try:
            self._changed.wait(_LOOK)
        finally:
            self.idle -= 1

    def wake(self) -> None:
        """Wake the idle threads. That costs the busy ones the GIL, so it needs a reason."""
        with self.lock:
            self.has_changed = False
            self._changed.notify_all()

    def dismiss(self) -> None:
        """End the threads, and wait for them."""
        self.is_dismissed = True
        if self.threads:
            self.wake()
            for thread in self.threads:
                thread.join()
