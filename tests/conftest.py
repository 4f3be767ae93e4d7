import contextlib
import os

import numba
import pytest
from hypothesis import HealthCheck, settings

from orand.inference.costs.settings import settings as costs
from orand.inference.settings import settings as sums
from orand.runtime import dispatch, turns
from orand.runtime.kernels import pinned
from orand.runtime.settings import settings as runtime

_COMMON = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=60, derandomize=True, **_COMMON)
settings.register_profile("long", max_examples=3000, **_COMMON)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(autouse=True)
def _compiled_by_default():
    """Tests run the code that large models run, unless they ask for `interpreted`."""
    with pinned(compiled=True):
        yield


@pytest.fixture(autouse=True)
def _only_declared_signatures(monkeypatch):
    """`orand warm` compiles what the annotations declare, so a kernel may get nothing else."""
    undeclared, load = [], dispatch._load

    def checking(kernel, signature, with_cache):
        if kernel.jobs and signature not in [tuple(map(numba.typeof, e)) for e in kernel.examples]:
            undeclared.append((kernel.__module__, kernel.__name__, signature))
        return load(kernel, signature, with_cache)

    monkeypatch.setattr(dispatch, "_load", checking)
    yield
    assert not undeclared


@pytest.fixture
def interpreted():
    """Interpreted kernels raise on an index out of range, and need no compiler."""
    with pinned(compiled=False):
        yield


@pytest.fixture
def override():
    """Gives some fields of a solver's settings other values until the test ends."""
    with contextlib.ExitStack() as stack:
        yield lambda settings, **fields: stack.enter_context(settings.override(**fields))


@pytest.fixture
def splits(monkeypatch):
    """Has even the smallest search split among its threads, and lists the parts split off."""
    made, spawn = [], turns.Team.spawn

    def counting(team, part):
        if team.wants_help:
            made.append(part)
        spawn(team, part)

    monkeypatch.setattr(turns.Team, "spawn", counting)
    with (
        runtime.override(slice=300),
        costs.override(split_work=0),
        turns.settings.override(alone=0, wary=0, least_turn=300),
        sums.override(first_slots=16, cache_block=1, cache_refills=0, report_work=0),
        sums.override(split_work=0, thread_bytes=0, threaded_entries=4),
    ):
        yield made
