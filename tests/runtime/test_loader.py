import threading

import pytest

from orand.runtime.clock import now
from orand.runtime.loader import is_loading, on_loader_thread
from orand.runtime.workers import together


def test_a_load_runs_on_another_thread_and_off_the_clock():
    outer, inner = on_loader_thread(
        lambda: (threading.get_ident(), on_loader_thread(threading.get_ident)())
    )()
    assert outer == inner != threading.get_ident()
    assert not is_loading()
    before = now()
    on_loader_thread(threading.Event().wait)(0.3)
    assert now() - before < 0.3


def test_an_error_in_a_load_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        on_loader_thread(divmod)(1, 0)


def test_workers_stop_without_waiting_for_a_load():
    begun, may_end, ended = threading.Event(), threading.Event(), threading.Event()

    @on_loader_thread
    def load():
        begun.set()
        may_end.wait(60)
        ended.set()

    def loading():
        load()
        yield 1

    engine = together([loading(), loading()], 2)
    next(engine)  # which leaves the work to the other thread
    assert begun.wait(30)
    engine.close()
    assert is_loading()
    assert not ended.is_set()
    may_end.set()
    assert ended.wait(60)
