import threading
import time
from collections import Counter
from contextlib import closing

import pytest

from orand.runtime.engine import Task, finish
from orand.runtime.turns import Turns, holding_gil, settings
from orand.runtime.workers import for_each, stealing, together


def working(name, done, each=lambda: None):
    while True:
        done[name] += 1
        each()
        yield 1_000_000


def test_work_is_shared_in_proportion_and_a_late_engine_is_never_made():
    done = Counter()
    turns = Turns(lambda: done.total() >= 400)
    turns.enter(working("large", done), 3)
    turns.enter(lambda: working("small", done))
    turns.enter(lambda: pytest.fail("it started too soon"), after=1e12)
    finish(turns.run())
    assert done["large"] == pytest.approx(300, abs=10)


def test_the_engine_that_moves_a_bound_is_favoured():
    done, lower = Counter(), Counter()
    turns = Turns(lambda: done.total() >= 400, bounds=lambda: (lower.total(), 0))
    turns.enter(working("idle", done))
    turns.enter(working("moving", done, lambda: lower.update("+")))
    finish(turns.run())
    assert done["moving"] == pytest.approx(300, abs=10)


class Overlaps:
    """Engines whose slices release the GIL, and which note who runs beside whom."""

    def __init__(self):
        self.done, self.threads, self.seen = Counter(), {}, set()
        self._running, self._lock = [], threading.Lock()

    def engine(self, name, slices=10**9, each=lambda: None):
        for _ in range(slices):
            with self._lock:
                self._running.append(name)
                self.seen.add(tuple(sorted(self._running)))
                self.threads.setdefault(name, set()).add(threading.get_ident())
            each()
            time.sleep(0.0002)
            with self._lock:
                self._running.remove(name)
                self.done[name] += 1
            yield 10_000_000

    def pair(self, name, slices=10**9):
        return together([self.engine(name, slices), self.engine(name, slices)], 2)


@pytest.fixture
def overlaps():
    before = threading.active_count()
    with settings.override(alone=0, wary=0):
        yield Overlaps()
    assert threading.active_count() == before


def test_nested_schedules_share_the_threads_and_keep_their_shares(overlaps):
    done = overlaps.done
    inner = Turns(lambda: False, 2)
    inner.enter(overlaps.pair("a"), 3)
    inner.enter(overlaps.pair("b"))
    outer = Turns(lambda: done.total() >= 500, 2)
    outer.enter(inner.run(), 4)
    outer.enter(overlaps.pair("c"))
    reported = sum(outer.run())
    assert max(map(len, overlaps.seen)) == 2
    assert [done[name] for name in "abc"] == pytest.approx([300, 100, 100], abs=30)
    assert reported == pytest.approx(500 * 10_000_000, rel=0.05)


def test_engines_without_locks_stay_apart_and_on_the_callers_thread(overlaps):
    inner = Turns(lambda: False)
    inner.enter(overlaps.engine("plain"))
    inner.enter(overlaps.pair("split"))
    outer = Turns(lambda: overlaps.done.total() >= 300)
    outer.enter(inner.run())
    outer.enter(overlaps.engine("plain"))
    finish(outer.run())
    assert overlaps.threads["plain"] == {threading.get_ident()}
    assert ("plain", "split") in overlaps.seen


def test_a_schedule_of_one_thread_never_runs_beside_its_owner(overlaps):
    def owner():
        inner = Turns(lambda: False)
        inner.enter(overlaps.engine("own"))
        inner.enter(overlaps.engine("own"))
        with closing(inner.run()) as running:
            for work in running:
                next(overlaps.engine("own"))
                yield work

    outer = Turns(lambda: overlaps.done["own"] >= 200, 3)
    outer.enter(owner())
    outer.enter(overlaps.engine("other"))
    finish(outer.run())
    assert overlaps.seen - {("own",), ("other",)} == {("other", "own")}


@pytest.mark.parametrize(("each", "most"), [(holding_gil, 1.5), (lambda: None, 4)])
def test_a_free_thread_adds_little_to_a_small_share_and_nothing_under_the_gil(overlaps, each, most):
    turns = Turns(lambda: overlaps.done["leading"] >= 300, 2)
    turns.enter(overlaps.engine("leading"))
    turns.enter(overlaps.engine("trailing", each=each), 0.05)
    finish(turns.run())
    assert 10 < overlaps.done["trailing"] < 15 * most


def test_the_owner_of_a_part_that_moves_a_bound_is_favoured(overlaps):
    moves = Counter()

    def moving():
        return overlaps.engine("moving", each=lambda: moves.update([threading.get_ident()]))

    turns = Turns(
        lambda: overlaps.done.total() >= 400, 2, lambda: (moves[threading.get_ident()], 0)
    )
    turns.enter(overlaps.pair("idle"))
    turns.enter(together([moving(), moving()], 2))
    finish(turns.run())
    assert overlaps.done["moving"] == pytest.approx(300, abs=30)


def test_an_error_on_any_thread_reaches_the_owner_of_its_schedule(overlaps):
    caught = []

    def owner():
        failing = overlaps.engine("failing", each=lambda: 1 / (5 - overlaps.done["failing"]))
        try:
            yield from together([failing, overlaps.engine("endless")], 2)
        except ZeroDivisionError as error:
            caught.append(error)

    turns = Turns(lambda: False, 2)
    turns.enter(owner())
    turns.enter(overlaps.engine("other", 30))
    finish(turns.run())
    assert (len(caught), overlaps.done["other"]) == (1, 30)


def test_an_interrupted_search_is_never_taken_for_finished(overlaps, monkeypatch):
    caller, close, proofs = threading.get_ident(), Turns._close, []
    monkeypatch.setattr(Turns, "_close", lambda self: time.sleep(0.05) or close(self))
    interrupted = threading.Event()

    def part():
        while not interrupted.is_set():
            if threading.get_ident() == caller:
                interrupted.set()
                raise KeyboardInterrupt
            yield from overlaps.engine("part", 1)

    def search():
        yield from together([part(), part()], 2)
        proofs.append("all parts have ended")

    turns = Turns(lambda: False, 2)
    turns.enter(search())
    with pytest.raises(KeyboardInterrupt):
        finish(turns.run())
    assert not proofs


def test_a_paused_job_outlives_the_schedules_that_advance_it(overlaps):
    task = Task(overlaps.pair("part", 40))
    while not task.done:
        finish(together([task.advance(5e7), overlaps.engine("other", 2)], 2))
    assert overlaps.done["part"] == 80


def test_a_search_is_split_only_for_free_threads(overlaps):
    parts, sizes = [], []

    def explore(steps, _):
        parts.append(steps)
        while steps:
            steps.pop()
            sizes.append(len(parts))
            yield from overlaps.engine("part", 1)
        parts.remove(steps)

    def split(steps):
        return [steps.pop() for _ in steps[::2]] if len(steps) > 1 else None

    finish(stealing([None] * 200, explore, split, 3))
    assert (overlaps.done["part"], max(sizes)) == (200, 3)


def test_a_team_ends_inside_one_step_of_an_engine(overlaps):
    def owner():
        finish(overlaps.pair("part", 5))
        yield 1

    finish(together([owner(), owner()], 2))
    assert overlaps.done["part"] == 20


def test_a_plain_function_inside_an_engine_gets_the_free_threads(overlaps):
    meeting = threading.Barrier(2)

    def owner():
        for_each(range(40), lambda item: item < 2 and meeting.wait(30), 2)
        yield 1

    turns = Turns(lambda: False)
    turns.enter(owner())
    assert sum(turns.run()) == 1
