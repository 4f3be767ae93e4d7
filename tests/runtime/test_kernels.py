"""When kernels are compiled, and where they are kept. Each case is a process of its own."""

import os
import subprocess
import sys
import time

TINY = """
import sys, orand
assert "numpy" not in sys.modules
answer = orand.marginals(orand.load("examples/clinic.bif"), given="cough=yes")
print(answer.status, "numba" in sys.modules)
"""
LARGE = """
import numpy as np
from orand.model.tables import pack
from orand.structure.graph import primal_graph
wide = pack(np.full(2000, 1), [(np.arange(v, v + 30), np.zeros(1)) for v in range(1971)] * 9, float)
print(primal_graph(wide).neighbours(0)[[5, 7]].tolist())
"""
MANY_SMALL = """
import sys
import numpy as np
from orand.model.tables import pack
from orand.runtime import tiers
from orand.structure.graph import primal_graph
chain = pack(np.full(1000, 2), [([v, v + 1], np.zeros(4)) for v in range(999)], float)
while not tiers.ordered:
    neighbours = primal_graph(chain).neighbours(7).tolist()
print(neighbours, "numba" in sys.modules)
"""


def start(program, cache, **variables):
    environment = os.environ | {"ORAND_CACHE_DIR": str(cache)} | variables
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", program], env=environment, text=True, **pipes)


def test_a_tiny_model_needs_no_compiler(tmp_path):
    assert start(TINY, tmp_path).communicate() == ("exact False\n", "")


def test_first_runs_at_once_compile_a_kernel_once(tmp_path):
    outputs = [run.communicate() for run in [start(LARGE, tmp_path) for _ in range(3)]]
    assert [out for out, _ in outputs] == ["[6, 8]\n"] * 3
    assert any("compiling" in err for _, err in outputs)
    assert len(list(tmp_path.rglob("*.nbc"))) == 1


def test_small_calls_never_wait_and_what_they_order_outlives_them(tmp_path):
    assert start(MANY_SMALL, tmp_path).communicate() == ("[6, 8] False\n", "")
    give_up = time.monotonic() + 120
    while not any(tmp_path.rglob("seal")):
        assert time.monotonic() < give_up
        time.sleep(0.1)
    assert start(LARGE, tmp_path).communicate() == ("[6, 8]\n", "")


def test_a_process_may_be_left_to_compile_for_itself(tmp_path):
    out, err = start(LARGE, tmp_path, ORAND_COMPILERS="0").communicate()
    assert out == "[6, 8]\n" and "compiling" in err
    assert not (tmp_path / "queues").exists()


def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path):
    (tmp_path / "file").touch()
    assert start(LARGE, tmp_path / "file" / "cache").communicate()[0] == "[6, 8]\n"


def test_numba_can_be_switched_off(tmp_path):
    program = TINY.replace("answer =", "import orand.runtime.tiers as t; t.expect(1e12); answer =")
    assert start(program, tmp_path, NUMBA_DISABLE_JIT="1").communicate() == ("exact False\n", "")
