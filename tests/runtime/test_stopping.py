import threading

import pytest

from orand.runtime.clock import now
from orand.runtime.stopping import Stopped, deadline_at, heed
from orand.runtime.workers import together


def test_a_deadline_is_raised_once_and_ends_with_its_block():
    with deadline_at(now() - 1):
        with pytest.raises(Stopped):
            heed()
        heed()
    heed()


def test_an_earlier_deadline_outlives_an_inner_block():
    with deadline_at(now() - 1):
        with pytest.raises(Stopped), deadline_at(now() + 100):
            heed()
        with pytest.raises(Stopped):
            heed()


def _without_yields(begun):
    begun.set()
    while True:
        heed()
    yield 0


def test_workers_keep_the_deadline():
    engines = [_without_yields(threading.Event()) for _ in range(2)]
    with pytest.raises(Stopped), deadline_at(now() - 1):
        list(together(engines, 2))


def test_closing_stops_workers_between_their_yields():
    begun = threading.Event()
    engine = together([_without_yields(begun), _without_yields(begun)], 2)
    next(engine)  # which leaves the work to the other thread
    assert begun.wait(30)
    engine.close()
    assert not any(thread.name == "orand" for thread in threading.enumerate())
