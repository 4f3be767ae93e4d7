"""What the cache loads, and what it compiles again. A fresh import stands for a new process."""

import importlib
import shutil
import sys

import numpy as np
import pytest
from numba.core import event

from orand.runtime import dispatch, kernel_cache

PARTS = '''
from typing import NamedTuple
import numpy as np
from orand.runtime.kernels import helper

FACTOR = 2
TABLE = np.array([100, 200])

class Pair(NamedTuple):
    first: int
    second: int

@helper
def scaled(x, extra=0):
    """A docstring."""
    return FACTOR * x + extra
'''
WHOLE = """
from orand.runtime.kernels import kernel
from toy import parts
from toy.parts import scaled

@kernel
def total(pair):
    return scaled(pair.first) + parts.TABLE[0]
"""


class Toy:
    """A package whose kernel has its callee, its constants and its argument's class elsewhere."""

    def __init__(self, folder):
        self.folder = folder / "toy"
        self.folder.mkdir()
        (self.folder / "parts.py").write_text(PARTS)
        (self.folder / "whole.py").write_text(WHOLE)

    def edit(self, old, new):
        assert PARTS.count(old) == 1
        (self.folder / "parts.py").write_text(PARTS.replace(old, new))

    def imported(self):
        for name in ("toy", "toy.parts", "toy.whole"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        return importlib.import_module("toy.whole")

    def run(self, whole=None):
        """The kernel's result, and whether any code was stored for it."""
        whole, before = whole or self.imported(), self.stored()
        return whole.total(whole.parts.Pair(first=3, second=4)), self.stored() != before

    def stored(self):
        return {path: path.stat().st_mtime_ns for path in kernel_cache.root().rglob("*.nbc")}


@pytest.fixture
def toy(tmp_path, monkeypatch):
    monkeypatch.setenv("ORAND_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)
    return Toy(tmp_path)


def test_an_edit_in_another_file_recompiles_the_caller(toy):
    assert toy.run() == (106, True)
    for old, new, result in [
        ("x + extra", "x * x + extra", 118),
        ("FACTOR = 2", "FACTOR = 5", 115),
        ("[100, 200]", "[300, 200]", 306),
        ("extra=0", "extra=1", 107),
        ("first: int\n    second: int", "second: int\n    first: int", 106),
    ]:
        toy.edit(old, new)
        assert toy.run() == (result, True)


def test_neither_a_move_nor_an_edit_to_other_code_recompiles(toy, tmp_path, monkeypatch):
    assert not kernel_cache.holds(kernel_cache.folder_of(toy.imported().total))
    assert toy.run() == (106, True)
    toy.edit('"""A docstring."""', '"""Another."""\n    # A comment.\n')
    assert toy.run() == (106, False)
    toy.edit("FACTOR = 2", "OTHER = np.zeros(3)\nFACTOR = 2")
    (tmp_path / "elsewhere").mkdir()
    shutil.move(toy.folder, tmp_path / "elsewhere" / "toy")
    monkeypatch.syspath_prepend(tmp_path / "elsewhere")
    assert kernel_cache.holds(kernel_cache.folder_of(toy.imported().total))
    assert toy.run() == (106, False)


def test_an_upgrade_under_a_running_process_does_not_spoil_the_cache(toy):
    running = toy.imported()
    toy.edit("FACTOR = 2", "FACTOR = 5")
    assert toy.run(running) == (106, True)
    assert toy.run() == (115, True)


def _with_one_bit_flipped(data):
    return data[: len(data) // 2] + bytes([data[len(data) // 2] ^ 1]) + data[len(data) // 2 + 1 :]


@pytest.mark.parametrize("pattern", ["*.nbc", "*.nbi", "seal"])
def test_a_damaged_file_is_compiled_again(toy, pattern):
    assert toy.run() == (106, True)
    for damage in (lambda data: data[:40], lambda data: bytes(len(data)), _with_one_bit_flipped):
        (path,) = kernel_cache.root().rglob(pattern)
        path.write_bytes(damage(path.read_bytes()))
        assert toy.run() == (106, True)
    assert toy.run() == (106, False)


def test_a_disk_that_fills_costs_only_the_cache(toy, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("os.replace", full)
        assert toy.run() == (106, False)
    assert toy.run() == (106, True)


def test_a_cache_that_can_only_be_read_is_used(toy, monkeypatch):
    def refuse(*_, **__):
        raise OSError(30, "Read-only file system")

    assert toy.run() == (106, True)
    for writer in ("os.utime", "os.mkdir", "os.replace", "orand.runtime.kernel_cache.locked"):
        monkeypatch.setattr(writer, refuse)
    with event.install_recorder("numba:compile") as compiled:
        assert toy.run() == (106, False)
    assert not compiled.buffer


def test_a_lock_that_is_never_released_costs_only_time(toy, monkeypatch):
    assert toy.run() == (106, True)
    [seal] = kernel_cache.root().rglob("seal")
    seal.unlink()
    monkeypatch.setattr(kernel_cache, "_PATIENCE", 0.05)
    with kernel_cache.locked(seal.with_name("lock")) as is_free:
        assert is_free and toy.run() == (106, True)
    assert toy.run() == (106, False)


def test_each_type_of_argument_gets_its_own_code(toy):
    for stores in (True, False):
        whole, before = toy.imported(), toy.stored()
        firsts = (3, 0.25, np.int32(4))
        assert [whole.total(whole.parts.Pair(first, 0)) for first in firsts] == [106, 100.5, 108]
        assert (toy.stored() != before) == stores


def test_only_the_releases_that_were_tested_are_overridden():
    tested = dispatch.TESTED[0]
    assert dispatch.is_tested(f"{tested}.7")
    assert not any(map(dispatch.is_tested, [f"{tested}0.0", f"{tested}.0rc1", "1.0.0", "0.61.2"]))
