"""A cap on memory is kept or refused, and time may run out before any engine starts."""

import itertools
import re
import threading
import tracemalloc

import numpy as np
import pytest

import orand
from orand.model.answers import Answer
from orand.runtime.memory import settings
from orand.runtime.workers import together
from orand.solvers.inquiry import Inquiry, Interrupted
from orand.solvers.settings import settings as inquiries


def clique(count, states):
    rng, pairs = np.random.default_rng(0), itertools.combinations(range(count), 2)
    factors = [(pair, rng.uniform(0.1, 1, (states, states))) for pair in pairs]
    return orand.MarkovNetwork({str(v): states for v in range(count)}, factors)


def test_what_is_reserved_is_taken_from_the_engines():
    asked = Inquiry("mpe", {"memory": "1GB"})
    asked.reserve(300 << 20)
    asked.reserve(200 << 20, passing=500 << 20)
    assert 450 << 20 < asked.budget.memory <= 524 << 20
    with pytest.raises(orand.InputError, match=r"needs about 1,100 MB .* the cap is 1,024 MB"):
        asked.reserve(0, passing=600 << 20)


def test_a_tiny_cap_refuses_only_what_passes_the_finest():
    asked = Inquiry("mpe", {"memory": "1MB"})
    asked.reserve(settings.floor / 2)
    assert asked.budget.memory == 1 << 18
    with pytest.raises(orand.InputError, match="needs about"):
        asked.reserve(settings.floor / 2)


def test_the_default_cap_refuses_nothing():
    asked = Inquiry("mpe", {})
    asked.reserve(1e18)
    assert asked.budget.memory > 0


def test_the_cap_that_a_refusal_names_is_kept():
    model, megabytes = clique(7, 300), 32

    def ask():
        return orand.mpe(model, memory=f"{megabytes}MB", threads=1, gap=6)

    for _ in range(3):
        try:
            ask()  # which also loads the kernels
        except orand.InputError as refusal:
            megabytes = int(re.search(r"about (\d+) MB", str(refusal))[1])
    tracemalloc.start()
    try:
        answer, peak = ask(), tracemalloc.get_traced_memory()[1] + model.tables.nbytes
    finally:
        tracemalloc.stop()
    assert answer.log10_upper - answer.log10_lower <= 6
    assert megabytes > 32
    assert peak <= megabytes << 20 <= 2 * peak


def test_time_that_runs_out_before_the_tables_are_ready_leaves_trivial_bounds(override):
    override(inquiries, grace=-1)
    answer = orand.mpe(clique(3, 2), time=0)
    assert (answer.status, answer.log10, answer.assignment) == ("bounded", None, None)
    assert (answer.log10_lower, answer.log10_upper) == (-np.inf, np.inf)


@pytest.mark.parametrize("interrupted", [False, True])
def test_no_thread_is_left_to_write_once_the_answer_is_read(interrupted):
    """A batch of rows that ended after that would leave a status without its values."""

    def progress(_):
        if interrupted:
            raise KeyboardInterrupt

    def answer():
        names = [thread.name for thread in set(threading.enumerate()) - before]
        return Answer(status="bounded", stats={"writers": names.count("orand")})

    before, asked = set(threading.enumerate()), Inquiry("mpe", {"gap": 1, "progress": progress})
    endless = together([(10**6 for _ in itertools.count()) for _ in range(2)], 2)
    try:
        found = asked.run(endless, lambda: (0, 0), answer)
    except Interrupted as stop:
        found = stop.answer
    assert found.stats["writers"] == 0
