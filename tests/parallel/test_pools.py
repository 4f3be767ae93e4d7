"""Real executors and a real Dask cluster, all on this machine."""

import functools
import json
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import distributed
import pandas as pd
import pytest

import orand
from orand.parallel import frontier
from orand.parallel.attempts import Attempt
from orand.solvers.inquiry import Interrupted
from tests import grids
from tests.cli.running import CLINIC, ROOT, run

pytestmark = pytest.mark.usefixtures("impatient")

INTERPRETED = {"NUMBA_DISABLE_JIT": "1"}  # so that no other process stops to compile

# A client that is killed as soon as its checkpoint holds finished work.
DOOMED = """
import os, signal, sys, orand
from pathlib import Path
from orand.parallel import frontier
from orand.parallel.settings import settings
from tests.grids import straggling
vars(settings).update(first_alone=0, share=0, seconds_between_saves=0, sparing=0)
frontier.Attempt = straggling
model, address, path = sys.argv[1:]
def look(progress):
    if progress.lower > -1e300 and b"0x0" in Path(path).read_bytes():
        os.kill(os.getpid(), signal.SIGKILL)
orand.partition(orand.load(model), executor=address, checkpoint=path, progress=look)
"""


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            env=INTERPRETED,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def endless(*arguments):
    """Stands in for `Attempt`. The class is local, so that it is sent to the workers whole."""

    class Endless(Attempt):
        def __call__(self, *_):
            return (time.sleep(0.01) for _ in iter(int, 1))

    return Endless(*arguments)


def is_busy(client):
    return any(client.run(lambda dask_worker: len(dask_worker.active_threads)).values())


def test_killing_a_worker_changes_no_answer(client):
    pids, killed = client.run(os.getpid), []

    def kill_a_busy_worker(progress):
        busy = [address for address, tasks in client.processing().items() if tasks]
        if not killed and busy and progress.lower > -1e300:
            os.kill(pids[busy[0]], signal.SIGKILL)
            killed.append(busy[0])

    answer = orand.partition(grids.grid(), executor=client, progress=kill_a_busy_worker)
    grids.check("partition", grids.grid(), answer)
    assert killed and killed[0] not in client.nthreads()
    client.wait_for_workers(2)


def test_killing_the_client_and_resuming_changes_no_answer(client, tmp_path):
    model, path = tmp_path / "grid.uai", tmp_path / "run"
    orand.save(grids.grid(), model)
    arguments = [model, client.scheduler.address, path]
    doomed = subprocess.run(
        [sys.executable, "-c", DOOMED, *arguments],
        cwd=ROOT,
        env=os.environ | INTERPRETED,
        timeout=120,
    )
    assert doomed.returncode == -signal.SIGKILL
    answer = orand.partition(orand.load(model), executor=client, checkpoint=path)
    grids.check("partition", grids.grid(), answer)
    assert answer.stats["resumed"] and answer.stats["subproblems"] > 0


@pytest.mark.parametrize("question", ["mpe", "marginals"])
def test_questions_on_dask(client, question):
    answer = getattr(orand, question)(grids.grid(), executor=client)
    grids.check(question, grids.grid(), answer)
    assert answer.stats["workers"] == 2


def test_rows_on_dask(client):
    frame = pd.DataFrame({"0": list("011") * 4, "3": list("01") * 6})
    ask = functools.partial(orand.marginals, grids.grid(side=2), given=[frame, "1=0 or 2=0"])
    pd.testing.assert_frame_equal(ask(executor=client), ask())


def test_ctrl_c_stops_the_tasks_that_are_running(client, monkeypatch):
    monkeypatch.setattr(frontier, "Attempt", endless)
    with pytest.raises(Interrupted):
        orand.mpe(
            grids.grid(), executor=client, progress=lambda _: is_busy(client) and grids.interrupt()
        )
    wait_for(lambda: not is_busy(client))


def test_the_command_on_a_cluster(client):
    arguments = ("partition", CLINIC, "--given", "cough=yes", "--format", "json")
    there = json.loads(run(*arguments, "--cluster", client.scheduler.address).stdout)
    assert there["log10"] == pytest.approx(json.loads(run(*arguments).stdout)["log10"])


def test_an_address_where_nothing_answers():
    with socket.socket() as ours:  # bound, so that the port is no one else's, but not listening
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(orand.InputError, match="no Dask scheduler answers"):
            orand.mpe(grids.grid(), executor=address, time=0.1)


def test_threads_stop_with_the_question(monkeypatch):
    monkeypatch.setattr(frontier, "Attempt", endless)
    before = threading.active_count()
    with ThreadPoolExecutor(2) as threads:
        assert orand.mpe(grids.grid(), executor=threads, time=0.1).status == "bounded"
    assert threading.active_count() <= before
    with pytest.raises(orand.InputError, match="takes no work"):
        orand.mpe(grids.grid(), executor=threads)


def test_a_broken_pool_of_processes_changes_no_answer(caplog):
    context, killed = multiprocessing.get_context("spawn"), []
    with ProcessPoolExecutor(
        1, context, exec, (f"import os; os.environ |= {INTERPRETED}", {})
    ) as pool:
        pid = pool.submit(os.getpid).result()

        def kill(progress):
            if not killed and progress.lower > -1e300:
                killed.append(os.kill(pid, signal.SIGKILL))

        answer = orand.partition(grids.grid(), executor=pool, progress=kill)
    grids.check("partition", grids.grid(), answer)
    assert "going on without it" in caplog.text


def test_an_executor_of_the_wrong_kind():
    with pytest.raises(orand.InputError, match="executor must be a Dask client"):
        orand.mpe(grids.grid(), executor=4)


def test_a_plain_question_loads_none_of_this():
    script = f"import orand, sys; orand.mpe(orand.load({str(CLINIC)!r})); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "orand.solvers.optima.mpe" in loaded
    assert "cluster." not in loaded and "distributed" not in loaded
