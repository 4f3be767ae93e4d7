"""Kernels that wait to be compiled, and the processes that compile them.

Compiling holds the GIL, so only processes do it side by side. The queue is a folder in the cache,
with an empty file for each job, which is claimed by deleting it. So all processes of one
installation share a queue and its compilers, and what one has ordered outlives it. Nobody depends
on the compilers: a process that cannot go on without a kernel compiles it itself.
"""

import contextlib
import functools
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterable
from pathlib import Path

from orand.runtime import addresses, kernel_cache
from orand.runtime.budget import available_memory, usable_cores
from orand.runtime.fingerprint import fingerprint
from orand.runtime.forks import fork_guard
from orand.runtime.tiers import ordered

_MOST_COMPILERS = 8
_BYTES_EACH = 500 << 20
_OVERDUE = 60.0  # seconds, after which a job's compilers are taken to have failed
_BETWEEN_LOOKS = 1.0  # seconds, between two looks at whether the compilers are running
_LATER = 999  # the rank of a job that nobody is expected to wait for

_next_look = [0.0]


def folder() -> Path:
    """Return the queue of this installation, which no other could compile for."""
    installation = fingerprint(sys.prefix, __file__, kernel_cache.switches())
    return kernel_cache.root() / "queues" / f"orand.queue-{installation}"


def order(job: str) -> bool:
    """Have a job done when nothing is more urgent, and return whether it can be counted on."""
    if job not in ordered and not put([job], _LATER):
        return False
    start_compilers()
    return time.monotonic() < ordered[job] + _OVERDUE


def put(jobs: Iterable[str], rank: int = 0) -> bool:
    """Queue jobs with rising ranks, or move them there. Return False if they cannot be queued."""
    if not compilers():
        return False
    try:
        (queue := folder()).mkdir(parents=True, exist_ok=True)
        for place, job in enumerate(jobs, rank):
            # One that was queued and has gone is being compiled.
            if withdraw(job) or job not in ordered:
                (queue / f"{min(place, _LATER):03} {job}").touch()
                ordered.setdefault(job, time.monotonic())
    except OSError:
        return False
    return True


def withdraw(job: str) -> bool:
    """Take a job out of the queue, and return whether it was still there."""
    return sum(_taken(path) for path in waiting() if path.name.endswith(f" {job}")) > 0


def forget(job: str) -> None:
    """Withdraw a job that may be queued again later."""
    if withdraw(job):
        ordered.pop(job, None)


def claim() -> str | None:
    """Take the most urgent job out of the queue."""
    return next((path.name.partition(" ")[2] for path in waiting() if _taken(path)), None)


def waiting() -> list[Path]:
    """Return the files of the queued jobs, the most urgent first."""
    return sorted(folder().glob("* *"))


def _taken(path: Path) -> bool:
    with contextlib.suppress(OSError):
        path.unlink()
        return True
    return False


@functools.cache
def compilers() -> int:
    """Return how many compilers may run: one on each further core, or `ORAND_COMPILERS`."""
    is_python = Path(sys.executable or "").name.lower().startswith("python")
    if not is_python or addresses.left(*addresses.COMPILER) < 0:  # as in a frozen application
        return 0
    if (chosen := os.environ.get("ORAND_COMPILERS", "")).isdecimal():
        return int(chosen)
    return min(max(usable_cores() - 1, 1), _MOST_COMPILERS, available_memory() // _BYTES_EACH)


def start_compilers() -> None:
    """Start a compiler in each free seat, if jobs wait. One holds its seat's lock while it runs."""
    if time.monotonic() < _next_look[0]:
        return
    _next_look[0] = time.monotonic() + _BETWEEN_LOOKS
    with contextlib.suppress(OSError, RuntimeError):  # the system may allow no process or thread
        for number in range(compilers() if waiting() else 0):
            if compiler := _start(folder().absolute() / f"seat-{number}"):
                threading.Thread(target=compiler.wait, name="orand-compiler", daemon=True).start()


def _start(seat: Path) -> subprocess.Popen[bytes] | None:
    """Start a compiler, unless the seat is taken. It must hold none of this process's pipes or
    folders, and must not get its Ctrl-C."""
    paths = os.pathsep.join(map(os.path.abspath, sys.path))
    settings = {"PYTHONPATH": paths, "ORAND_CACHE_DIR": str(seat.parents[2])}
    # A child forked meanwhile would keep the seat, or the pipe whose end `Popen` waits for.
    with fork_guard():
        with kernel_cache.locked(seat) as is_free:
            if not is_free:
                return None
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "orand.runtime.compile_worker", seat],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=seat.anchor,
            env=os.environ | settings | {"OPENBLAS_NUM_THREADS": "1"},
            process_group=0 if os.name == "posix" else None,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
