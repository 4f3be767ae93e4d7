"""Compiled kernels on disk.

Numba writes and reads the files, and this module makes up for what its cache does not do.

- It misses edits to a callee in another file. So a kernel's folder is named by its `fingerprint`,
  and holds a folder for each variant: the arguments' types, the compiler and the processor.
- It runs whatever bytes it finds. So a variant's files are sealed with a checksum, and deleted if
  they no longer match it.
- Two processes that write at once can mix up the entries of an index. A variant's has only one.
  Its lock merely saves them from compiling the same code side by side.
"""

import contextlib
import hashlib
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from orand.runtime.fingerprint import fingerprint

_CHANGE_THE_CODE = ("NUMBA_BOUNDSCHECK", "NUMBA_OPT", "ORAND_PLAIN_NUMBA")
_SEAL = "seal"
_PATIENCE = 30.0  # seconds for another process's compilation, which Ctrl-Z may have suspended
_LOOK = 0.005


def root() -> Path:
    if chosen := os.environ.get("ORAND_CACHE_DIR"):
        return Path(chosen)
    import platformdirs

    return platformdirs.user_cache_path("orand")


def switches() -> list[str | None]:
    """Return what, besides a kernel's own code and the compiler, decides its machine code."""
    return [*map(os.environ.get, _CHANGE_THE_CODE), sys.implementation.cache_tag]


def folder_of(kernel: Any) -> Path:
    """Return the folder of a kernel's variants, which need not exist."""
    name = f"{kernel.__module__}.{kernel.__name__}-{fingerprint(kernel, switches())}"
    return root() / "kernels" / name


def holds(folder: Path) -> bool:
    """Return whether a kernel's folder has any variant, which can be told without Numba."""
    return any(folder.glob(f"*/{_SEAL}"))


def check_writable() -> None:
    """Raise OSError unless code can be stored."""
    root().mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=root()).close()


def _checksum(variant: Path) -> bytes:
    digest = hashlib.sha256()
    for path in sorted(variant.glob("*.nb[ic]")):
        digest.update(path.name.encode())
        digest.update(path.read_bytes())
    return digest.hexdigest().encode()


def is_intact(variant: Path) -> bool:
    """Return whether a variant's folder holds code that matches its seal."""
    try:
        return (variant / _SEAL).read_bytes() == _checksum(variant)
    except OSError:
        return False


@contextlib.contextmanager
def locked(path: Path, patience: float = 0) -> Iterator[bool]:
    """Hold a file's lock during the block, which is told False if another process has kept it for
    `patience` seconds."""
    give_up = time.monotonic() + patience
    with path.open("wb") as file:
        while not (is_free := _lock(file)) and time.monotonic() < give_up:
            time.sleep(_LOOK)
        yield is_free


def _lock(file: IO[bytes]) -> bool:
    # The filelock package would deadlock with `forks`, since its own hook holds up releases.
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:  # some network file systems have no locks
        return not isinstance(error, BlockingIOError | PermissionError)
    return True


@contextlib.contextmanager
def checked(variant: Path) -> Iterator[bool]:
    """Tell the block whether a variant's folder holds code, and else lock and empty the folder.

    Intact code is only read, so a cache need not be writable. OSError means that it cannot be used.
    """
    if is_intact(variant):
        with contextlib.suppress(OSError):
            os.utime(variant)  # so that no other version sheds it
        yield True
        return
    variant.mkdir(parents=True, exist_ok=True)
    with locked(variant / "lock", _PATIENCE):
        if not (intact := is_intact(variant)):
            for path in [variant / _SEAL, *variant.glob("*.nb[ic]*")]:
                path.unlink(missing_ok=True)
        yield intact


def seal(variant: Path) -> None:
    """Vouch for the files that Numba has just written, inside `checked`."""
    (variant / _SEAL).write_bytes(_checksum(variant))
