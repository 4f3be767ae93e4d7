"""The ledger, and the needs that questions state in it against the peaks that they reach."""

import gc
import re
import tracemalloc

import pytest

import orand
from benchmarks.shapes import SHAPES, Files
from benchmarks.wide import CALLS, VERBS, inputs_of
from orand.runtime.memory import DoesNotFit, Ledger, floored, require, settings
from tests.differential.conditions import conditions

MB = 1 << 20


def test_a_ledger_refuses_what_passes_both_its_cap_and_the_floor():
    ledger = Ledger(MB)
    ledger.claim(20 * MB, 12 * MB, "it needs")
    with pytest.raises(DoesNotFit, match=r"^it needs 33 MB of memory, and the cap is 1 MB$"):
        ledger.claim(13 * MB, 0, "it needs")
    ledger.claim(-1, 0, "it needs")


def test_a_lenient_ledger_refuses_nothing_and_leaves_engines_a_quarter():
    assert Ledger(100 * MB, lenient=True).reserve(500 * MB) == 25 * MB


def test_a_fixed_need_may_take_half_the_floor():
    require(16 * MB, floored(MB), "a plan")
    with pytest.raises(orand.InputError, match="a plan needs at least 17 MB of memory, and has 16"):
        require(17 * MB, floored(MB), "a plan")


@pytest.fixture(scope="module", params=[("usual", 1), ("states", 0.05)], ids=lambda given: given[0])
def files(request, tmp_path_factory):
    """Many small tables, and a few large ones."""
    shape, scale = request.param
    return Files(SHAPES[shape](scale), tmp_path_factory.mktemp(shape))


@settings.override(floor=MB)
@pytest.mark.parametrize(
    "name", [name for name in VERBS if not {name, name.split()[0]} & set(CALLS)]
)
def test_a_question_keeps_within_the_needs_that_it_states(files, name):
    """Refusals lead to the least cap, where every need on the way counts and little else runs."""
    verb, megabytes = VERBS[name], 1
    arguments, keywords = inputs_of(verb, files)

    def ask():
        model = orand.load(files.path(verb.model))
        options = {"memory": megabytes * MB, "time": 0.2, "threads": 1, **keywords}
        if verb.evidence and not name.startswith("estimate"):
            options["given"] = orand.load_evidence(files.path("evidence.evid"), model)
        gc.collect(0)
        tracemalloc.reset_peak()  # readers are held to their claims in tests/formats
        with conditions({}):  # whose clock counts work
            try:
                getattr(orand, name.split()[0])(model, *arguments, **options)
            except orand.InputError as refusal:
                if stated := re.search(r"this question needs about (\d+) MB", str(refusal)):
                    return int(stated[1])
                if name != "compile":  # whose diagram grows until a limit stops it
                    assert "memory" in str(refusal)  # of an engine, which cannot foresee its need
                    return 2 * megabytes
        return None

    while stated := ask():
        megabytes = stated
    tracemalloc.start()
    try:
        ask()
        peak = tracemalloc.get_traced_memory()[1] / MB
    finally:
        tracemalloc.stop()
    assert peak <= megabytes + 0.5
    assert megabytes <= 4 * peak + 1
