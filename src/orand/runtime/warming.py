"""Compiling every kernel ahead of any question, and clearing out those of other versions."""

import contextlib
import importlib
import re
import shutil
import time
from pathlib import Path
from typing import Any

from orand.runtime import compile_queue, kernel_cache
from orand.runtime.errors import InputError
from orand.runtime.kernels import NEVER_COMPILE, Kernel

_UNUSED = 14 * 24 * 3600  # seconds, after which another version's code is deleted
_ENTRY = re.compile(r"^@(?:vector_)?kernel.*\ndef (\w+)", re.MULTILINE)


def warm(*, progress: bool = True) -> int:
    """Compile every kernel now, on all cores, so that no question has to.

    The code is kept in `ORAND_CACHE_DIR`, or else in the user's cache directory. Code that other
    versions of Orand left there, and have not used for two weeks, is deleted.

    Parameters
    ----------
    progress
        Whether to show a progress bar on standard error.

    Returns
    -------
    int
        The number of kernels that were not yet compiled.

    Raises
    ------
    OSError
        If the code cannot be stored.

    Examples
    --------
    >>> orand.warm(progress=False)  # doctest: +SKIP
    """
    from rich.console import Console
    from rich.progress import Progress

    if NEVER_COMPILE:
        raise InputError("nothing can be compiled while NUMBA_DISABLE_JIT is set")
    left = [job for kernel in all_kernels() for job in kernel.jobs if not _is_stored(job)]
    total = len(left)
    if left:
        kernel_cache.check_writable()
        with Progress(console=Console(stderr=True), disable=not progress) as bar:
            task = bar.add_task("compiling kernels", total=total)
            compile_queue.put(left)
            compile_queue.start_compilers()
            while left:
                # The last jobs are those that another process has, or has dropped.
                job = compile_queue.claim() or left[0]
                compile_job(job)
                if not _is_stored(job):
                    raise OSError(0, "the compiled code cannot be stored", str(kernel_cache.root()))
                left = [job for job in left if not _is_stored(job)]
                bar.update(task, completed=total - len(left))
    shed()
    return total


def all_kernels() -> list[Kernel[..., Any]]:
    """Return the package's entry kernels. A module that has none may need an extra to import."""
    package = Path(__file__).parents[1]
    return [
        _kernel(".".join(path.relative_to(package.parent).with_suffix("").parts), name)
        for path in sorted(package.rglob("*.py"))
        for name in _ENTRY.findall(path.read_text("utf-8"))
    ]


def _kernel(module: str, name: str) -> Kernel[..., Any]:
    found: Kernel[..., Any] = getattr(importlib.import_module(module), name)
    return found


def find(job: str) -> tuple[Kernel[..., Any], tuple[Any, ...]] | None:
    """Return a job's kernel and arguments of its types; None if this version has no such job."""
    with contextlib.suppress(ImportError, AttributeError, ValueError, IndexError):
        module, name, number = job.rsplit(".", 2)
        kernel = _kernel(f"orand.{module}", name)
        return kernel, kernel.examples[int(number)]
    return None


def _is_stored(job: str) -> bool:
    found = find(job)
    return found is None or found[0].is_stored(found[1])


def compile_job(job: str) -> None:
    if (found := find(job)) and not found[0].is_stored(found[1]):
        found[0].compile(found[1])


def prepare_compiler() -> None:
    """Import all that Numba needs to compile."""
    import numba

    numba.njit(lambda: None)()


def shed() -> None:
    """Delete the folders that this version has no use for, if no other has used them lately."""
    own = {kernel_cache.folder_of(kernel) for kernel in all_kernels()} | {compile_queue.folder()}
    root = kernel_cache.root()
    for folder in {*root.glob("kernels/orand.*-*"), *root.glob("queues/orand.*-*")} - own:
        with contextlib.suppress(OSError):
            if max(p.stat().st_mtime for p in [folder, *folder.rglob("*")]) < time.time() - _UNUSED:
                shutil.rmtree(folder)
