import itertools
import threading
from contextlib import closing

import pytest

from orand.runtime.engine import finish
from orand.runtime.workers import together


def count_to(limit):
    for _ in range(limit):
        yield 1
    return limit


def endless(closed):
    try:
        yield from (10_000 for _ in itertools.count())
    finally:
        closed.append(True)


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_results_keep_their_order(threads):
    assert finish(together([count_to(n) for n in (900, 3, 40)], threads)) == [900, 3, 40]


def test_engines_run_at_the_same_time():
    meeting = threading.Barrier(2)

    def meet():
        yield 1
        return meeting.wait(30)

    assert sorted(finish(together([meet(), meet()], 2))) == [0, 1]


def test_closing_stops_every_thread():
    closed, before = [], threading.active_count()
    engine = together([endless(closed), endless(closed)], 2)
    while not next(engine):
        pass
    engine.close()
    assert closed
    assert threading.active_count() == before


def test_an_error_in_one_engine_stops_the_others_and_is_raised():
    def failing():
        yield 1
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        finish(together([endless([]), failing()], 2))


def test_the_callers_thread_is_one_of_those_that_it_asks_for():
    steps, before = [], threading.active_count()

    def counting():
        while True:
            steps.append(threading.get_ident())
            yield 1_000_000

    with closing(together([counting(), counting(), counting()], 2)) as all_three:
        while len(set(steps)) < 2:
            next(all_three)
        assert threading.active_count() == before + 1
        assert threading.get_ident() in steps
