import os
import subprocess
import sys
import time

import pytest

import orand
from orand.runtime import compile_queue, forecast, kernel_cache, warming


def test_no_question_compiles_once_all_is_warm():
    orand.warm(progress=False)
    assert orand.warm(progress=False) == 0
    program = """
import runpy, sys
from numba.core import event
sys.argv[1:] = ["--cases", "200", "--seed", "5000"]
with event.install_recorder("numba:compile") as compiled:
    try:
        runpy.run_module("tests.differential", run_name="__main__")
    finally:
        print(len(compiled.buffer), "compiled")
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (run.returncode, run.stdout.splitlines()[-1]) == (0, "0 compiled"), run.stdout


@pytest.mark.parametrize(
    ("disable", "status", "cause"), [("0", 1, "Not a directory"), ("1", 2, "NUMBA_DISABLE_JIT")]
)
def test_warming_says_so_if_nothing_can_be_stored(disable, status, cause, tmp_path):
    (tmp_path / "file").touch()
    variables = {"ORAND_CACHE_DIR": str(tmp_path / "file" / "cache"), "NUMBA_DISABLE_JIT": disable}
    run = subprocess.run(
        [sys.executable, "-m", "orand", "warm"],
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert run.returncode == status
    assert cause in run.stderr
    assert "Traceback" not in run.stderr


@pytest.mark.parametrize("is_queue", [False, True])
def test_only_the_unused_folders_of_other_versions_are_shed(is_queue, tmp_path, monkeypatch):
    monkeypatch.setenv("ORAND_CACHE_DIR", str(tmp_path))
    own = compile_queue.folder() if is_queue else kernel_cache.folder_of(warming.all_kernels()[0])
    old, used, foreign = (own.with_name(name) for name in ("orand.a-1", "orand.a-2", "notes"))
    for folder in (own, old, used, foreign):
        (folder / "variant").mkdir(parents=True)
        for path in (folder / "variant", folder):
            os.utime(path, (time.time() - 20 * 86400,) * 2)
    os.utime(used / "variant")
    warming.shed()
    assert set(own.parent.iterdir()) == {own, used, foreign}


def test_the_forecast_follows_the_routes_that_fit(monkeypatch):
    routes = [["mpe", "a", "b", "c"], ["mpe", "a", "d", "e"], ["count", "f"]]
    monkeypatch.setattr(forecast, "routes", lambda: routes)
    assert set(forecast.likely("mpe", ["a"])) == {"b", "c", "d", "e"}
    assert forecast.likely("mpe", ["a", "b"]) == ["c"]
    assert forecast.likely("count", ["z"]) == ["f"]


def test_most_routes_are_up_to_date():
    jobs = {job for route in forecast.routes() for job in route[1:]}
    assert sum(warming.find(job) is not None for job in jobs) > 0.8 * len(jobs)


@pytest.mark.parametrize("job", ["nowhere.f.0", "runtime.arrays.f.0", "runtime.arrays._deal.9", ""])
def test_a_job_of_another_version_is_passed_over(job):
    assert warming.find(job) is None
