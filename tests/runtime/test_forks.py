"""A child that is forked while other threads are at work can ask questions of its own."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

# In each scene a thread stops at a bad moment for half a second, and the main thread forks then.
# The child must do what the thread was doing; the alarm ends it if it hangs.
PROGRAM = """
import os, signal, sys, threading, time
import orand

parent, reached = os.getpid(), threading.Event()

def linger():
    if os.getpid() == parent and not reached.is_set():
        reached.set()
        time.sleep(0.5)

def lingering(function):
    return lambda *arguments: linger() or function(*arguments)

def scene(action):
    reached.clear()
    (thread := threading.Thread(target=action)).start()
    assert reached.wait(100)
    if (child := os.fork()) == 0:
        signal.alarm(60)
        action()
        os._exit(0)
    print(action.__name__, os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    thread.join()

def ask():
    assert orand.marginals(orand.load("examples/clinic.bif")).status == "exact"

def importing():
    ask()

sys.addaudithook(lambda event, about: event == "import" and about[0] == "numpy" and linger())
scene(importing)

from orand.runtime import budget
budget.available_memory = lingering(budget.available_memory)
scene(ask)

from orand.runtime import kernel_cache, kernels

@kernels.kernel
def double(x):
    return 2 * x

def compiling():
    with kernels.pinned(compiled=True):
        assert double(4) == 8

kernel_cache.seal = lingering(kernel_cache.seal)
scene(compiling)
"""


def test_a_fork_during_an_import_a_question_or_a_compilation(tmp_path):
    environment = os.environ | {"ORAND_CACHE_DIR": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM],
        env=environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.stdout.splitlines() == ["importing 0", "ask 0", "compiling 0"], done.stderr


STARTING = """
import os, subprocess, threading, time
from orand.runtime import compile_queue

reached, events = threading.Event(), []

def slow_start(*_, **__):
    reached.set()
    time.sleep(0.3)
    events.append("started")

subprocess.Popen = slow_start
threading.Thread(target=compile_queue.order, args=["nowhere.f.0"]).start()
assert reached.wait(100)
if os.fork() == 0:
    os._exit(0)
print(events)
"""


def test_a_fork_waits_while_a_compiler_is_being_started(tmp_path):
    """The child would inherit a pipe, and the start would last for as long as the child lives."""
    environment = os.environ | {"ORAND_CACHE_DIR": str(tmp_path), "ORAND_COMPILERS": "1"}
    output = subprocess.check_output([sys.executable, "-c", STARTING], env=environment, text=True)
    assert output == "['started']\n"
