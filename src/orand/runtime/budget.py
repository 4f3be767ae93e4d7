"""What one question may spend: time, memory and threads."""

import dataclasses
import math
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

from orand.runtime import addresses
from orand.runtime.clock import now, off_the_clock
from orand.runtime.lazy import cached_property

_A_LITTLE = 1 << 24  # bytes
_CONTAINER_FILES = (
    ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory.current"),
    ("/sys/fs/cgroup/memory/memory.limit_in_bytes", "/sys/fs/cgroup/memory/memory.usage_in_bytes"),
)


@dataclass
class Budget:
    """The limits that engines are handed. Without a cap, the memory is half of what is free."""

    time: float = math.inf
    memory_cap: int | None = None
    threads: int = 1
    seed: int = 0
    started: float = field(default_factory=now)

    @property
    def memory(self) -> int:
        """The bytes that all engines together may hold."""
        return self._default_memory if self.memory_cap is None else self.memory_cap

    @cached_property
    def _default_memory(self) -> int:
        return available_memory() // 2

    def up_to(self, wanted: float) -> float:
        """Return the memory, or only what is wanted of it. To ask the system takes as long as a
        small question does, so it is not asked for a little."""
        is_little = self.memory_cap is None and wanted <= _A_LITTLE
        return wanted if is_little else min(wanted, self.memory)

    def share(self, part: float) -> "Budget":
        """Return the same budget with this part of the memory."""
        return dataclasses.replace(self, memory_cap=int(part * self.memory))

    def elapsed(self) -> float:
        return now() - self.started

    def left(self) -> float:
        return self.time - self.elapsed()

    def work_left(self, part: float = 1) -> float:
        """Return the work that one thread can do in this part of the time that is left."""
        return work_in(part * self.left())


def work_in(seconds: float) -> float:
    """Return the units of work that one thread does in so many seconds."""
    return 1e9 * seconds


def available_memory() -> int:
    """Return the bytes that this process could still take, in its container and `ulimit -v`."""
    with off_the_clock():
        import psutil

    available = int(psutil.virtual_memory().available)
    for limit, used in _CONTAINER_FILES:
        try:
            cap, taken = int(Path(limit).read_text()), int(Path(used).read_text())
        except (OSError, ValueError):  # no such controller, or "max"
            continue
        # What is taken includes the page cache, which the system gives back on demand.
        available = min(available, max(cap - taken, cap // 2))
    # Where the compiler has no room, a model that is small enough to interpret still has.
    return int(min(available, max(addresses.left(*addresses.COMPILER), addresses.left() / 8, 0)))


def usable_cores() -> int:
    """Return the cores that this process may run on, as far as `ulimit -v` has room for threads."""
    if sys.platform == "linux":
        return addresses.affordable(len(os.sched_getaffinity(0)))
    return os.cpu_count() or 1


def peak_memory() -> int:
    """Return the most bytes that this process has held, its interpreter included."""
    if sys.platform == "win32":
        import psutil

        return int(psutil.Process().memory_info().peak_wset)
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else 1024 * peak
