"""Engines that share work in given proportions, on one thread or several.

This is stride scheduling: each engine's clock runs at the inverse of its share, and the engine
whose clock is earliest goes next.

An engine may itself run a schedule, so the schedules of a question form a tree. Once one of them
wants threads, all share one crew. A free thread goes down from the root, by the earliest clocks, to
an engine that nobody is running. The engine that owns an inner schedule is advanced only to pass on
the work done there, or its end. So shares hold at every level, however the threads are spread.
"""

import math
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from orand.runtime.crew import Crew
from orand.runtime.engine import SLICE, Engine
from orand.runtime.settings import Settings
from orand.runtime.stopping import Stopped, orders

_FAVOUR = 3  # times its share, for the last engine to have moved a bound
# An engine that runs only because a thread is free still competes for the GIL and the processor's
# cache, so it gets at most this many times its share; or the second, while the question is
# young, or beside an engine that holds the GIL.
_AHEAD, _WARILY_AHEAD = 3, 1.1


@dataclass(frozen=True)
class TurnSettings(Settings):
    least_turn: float = 300_000  # work
    alone: float = 3e7  # work before any thread starts, so that small models pay nothing for them
    wary: float = 1.5e8  # the same for a wary schedule, and before any engine passes its share
    threaded_pieces: int = 16  # of a long array, from which they are worth threads


settings = TurnSettings()


class _Step(threading.local):
    """What the engine that this thread has just advanced has to say, besides its work."""

    awaits: "Turns | None" = None
    held_gil = False


_step = _Step()


def holding_gil() -> None:
    """Say that the running engine keeps the GIL, so that it gets no more than its share."""
    _step.held_gil = True


@dataclass(eq=False)
class _Entry:
    engine: Engine[object]
    share: Callable[[], float]
    clock: float
    rate: float = 0.0  # the share at its last turn
    runner: int | None = None  # the thread that is advancing it
    inner: "Turns | None" = None  # the schedule that it waits for
    holds_gil: bool = False

    @property
    def is_busy(self) -> bool:
        """Whether a thread is in the engine, or in one that it takes to run in its own thread."""
        inner = self.inner
        return bool(self.runner or (inner and inner._threads == 1 and inner._busy()))


_Path: TypeAlias = "list[tuple[Turns, _Entry]]"  # from an engine up, through those that own it


class Turns:
    """A schedule that runs engines in turn, until a condition holds or all have ended.

    Up to `threads` of its engines run at once, and they must lock what they share. With one, they
    overlap neither each other nor the schedule's owner, and need no locks; only the engines of an
    inner schedule that has more threads run beside them.

    If it is given the lower and upper `bounds` that the engines move, the last engine to have moved
    either gets more than its share, until the work of all has doubled. On several threads they must
    show only what the calling thread has done.

    Engines that need the GIL for much of their time lose by threads while their steps are short, so
    a `wary` schedule starts them later.
    """

    def __init__(
        self,
        until: Callable[[], bool],
        threads: int = 1,
        bounds: Callable[[], tuple[float, float]] = lambda: (0, 0),
        *,
        wary: bool = False,
    ) -> None:
        self._until, self._threads, self._bounds = until, threads, bounds
        self._alone = settings.wary if wary else settings.alone
        self._entries: list[_Entry] = []
        self._now = 0.0  # the clock of the engine that went last
        self._movers: dict[int, tuple[_Entry, int]] = {}  # of each bound, and the total by then
        self.total = 0  # the work of all
        self._root: Turns | None = None  # unless it is the root itself
        self._crew: Crew | None = None
        self._is_open = False  # to the crew
        self._stop = threading.Event()
        self._stops: tuple[threading.Event, ...] = ()  # those of the outer schedules too
        self._unreported = 0
        self._error: BaseException | None = None

    def enter(
        self,
        engine: Engine[object] | Callable[[], Engine[object]],
        share: float | Callable[[], float] = 1,
        *,
        after: float = 0,
    ) -> None:
        """Add an engine, whose first turn comes when a share of 1 has done `after` units.

        A function in place of the engine is called at its first turn, and one in place of the
        share after every turn.
        """
        entry = _Entry(
            _started(engine) if callable(engine) else engine,
            share if callable(share) else lambda: share,
            max(after, self._now),
        )
        self._entries.insert(0, entry)  # of equals, the last to enter goes first

    def run(self) -> Engine[None]:
        """Run the engines, once, and close those that have not ended."""
        try:
            while self._unreported or self._error or not self._is_over():
                crew, root = self._find_crew(), self._root or self
                if len(crew.threads) + 1 < self._threads and root.total + self.total >= self._alone:
                    crew.hire(self._threads, partial(root._serve, crew))
                if crew.threads:
                    yield from self._on_threads(crew)
                    continue
                entry = min(self._entries, key=lambda each: each.clock)
                self._now = entry.clock
                yield from self._turn(entry, settings.least_turn + self.total / 50)
        finally:
            self._is_open = False
            self._close()

    def _find_crew(self) -> Crew:
        """Join the tree of the schedule whose engine is running this one, or else begin a tree."""
        outer: Turns | None = orders.schedule
        crew = self._crew
        if not crew or crew.is_dismissed or (outer and not crew.threads):
            self._root = outer and (outer._root or outer)
            self._crew = crew = (outer and outer._crew) or Crew()
        self._stops = (*(outer._stops if outer else orders.stops), self._stop)
        return crew

    def _is_over(self) -> bool:
        return self._until() or not self._entries

    def _turn(self, entry: _Entry, length: float) -> Engine[None]:
        """Advance an engine until it has done so much work, ends, or waits for a schedule."""
        spent, before, inner, held_gil = 0, self._bounds(), None, False
        step: int | None = 0
        while spent < length and not inner and not self._until():
            outer, orders.schedule = orders.schedule, self
            held_before, _step.held_gil, _step.awaits = _step.held_gil, False, None
            try:
                step = next(entry.engine, None)
            finally:
                orders.schedule, inner, _step.awaits = outer, _step.awaits, None
                held_gil |= _step.held_gil
                _step.held_gil |= held_before
            if step is None:
                self._entries.remove(entry)
                break
            spent += max(step, 1)
            yield step
        self.total += spent
        entry.inner, entry.holds_gil = inner, held_gil
        self._note_moves(entry, before)
        rate = entry.share() * self._favour(entry)
        if self._is_open and 0 < entry.rate < rate:  # What it did on a free thread is no debt.
            ahead = max(entry.clock - self._earliest(), 0)
            entry.clock -= ahead * (1 - entry.rate / rate)
        entry.clock, entry.rate = entry.clock + spent / rate, rate

    def _earliest(self) -> float:
        return min((each.clock for each in self._entries[:]), default=0.0)

    def _note_moves(self, entry: _Entry, before: tuple[float, float]) -> None:
        for side, (old, new) in enumerate(zip(before, self._bounds())):
            if new != old:
                self._movers[side] = entry, self.total

    def _favour(self, entry: _Entry) -> float:
        """Return the factor on an engine's share."""
        movers = list(self._movers.values())
        return _FAVOUR if any(by is entry and self.total < 2 * at for by, at in movers) else 1

    # On threads.

    def _on_threads(self, crew: Crew) -> Engine[None]:
        """Yield what the crew has done. If it is advanced though there is no news, as the root is,
        it takes a turn itself."""
        with crew.lock:
            self._is_open, work, self._unreported = True, self._unreported, 0
        if self._error:
            try:
                raise self._error
            finally:
                self._error = None  # whose traceback holds this schedule
        if orders.schedule and orders.schedule._crew is crew:
            _step.awaits = self
        yield work
        _step.awaits = None  # in case no schedule has seen the yield
        if self._has_news() or crew.is_dismissed:
            return
        if not self._root:
            return self._serve(crew, is_owner=True)
        # Its owner has kept the yield to itself, so no way leads here from the root.
        crew.awaited.append(self)
        try:
            crew.wake()
            self._serve(crew, is_owner=True)
        finally:
            crew.awaited.remove(self)

    def _has_news(self) -> bool:
        return not self._is_open or bool(self._unreported or self._error) or self._is_over()

    def _serve(self, crew: Crew, is_owner: bool = False) -> None:
        """Give one turn to an engine of this schedule or of one inside it, or wait for a change."""
        with crew.lock:
            is_wary = self.total < settings.wary or self._holds_gil()
            ahead = _WARILY_AHEAD if is_wary else _AHEAD
            roots = [self] if is_owner else [*crew.awaited, self]
            paths = (root._choose(is_owner, True, ahead) for root in roots)
            if not (path := next(filter(None, paths), [])):
                crew.wait()
                return
            (turns, entry), *owners = path
            entry.runner = threading.get_ident()
            if crew.idle and (self._root or self)._choose(True, True, ahead):
                crew.wake()
        before = [outer._bounds() for outer, _ in owners]
        turns._shared_turn(entry, crew)
        for (outer, owner), bounds in zip(owners, before):
            outer._note_moves(owner, bounds)

    def _holds_gil(self) -> bool:
        return any(
            each.holds_gil or (each.inner and each.inner._holds_gil()) for each in self._entries[:]
        )

    def _busy(self) -> int:
        return sum(each.is_busy for each in self._entries[:])

    def _choose(self, may_own: bool, is_due: bool, ahead: float) -> _Path:
        """Return an engine that this thread may advance, or nothing.

        It `may_own` the schedule if it could advance its owner. A schedule `is_due` if it would be
        next on one thread too.
        """
        # The condition of a schedule of one thread may read what its engine is changing.
        if not self._is_open or self._stop.is_set() or (self._threads > 1 and self._until()):
            return []
        entries = sorted(self._entries[:], key=lambda each: each.clock)
        has_room = (may_own or self._threads > 1) and self._busy() < self._threads
        for entry in entries:
            if entry.clock > ahead * entries[0].clock + min(self.total / 10, 2 * SLICE):
                break
            due, inner = is_due and entry.clock == entries[0].clock, entry.inner
            is_free = has_room and not entry.is_busy
            goes = is_free and (inner._has_news() if inner else due or not entry.holds_gil)
            below = inner._choose(is_free, due, ahead) if inner and not goes else []
            if goes or below:
                self._now = entries[0].clock
                return [*below, (self, entry)]
        return []

    def _shared_turn(self, entry: _Entry, crew: Crew) -> None:
        """An error is kept for the schedule's owner, unless it only ends a turn that is late.

        After any exception, Ctrl-C too, the schedule stops at once. Another thread would take the
        dead engine for one that has ended, and the owner its search for a proof.
        """
        spent, stops, orders.stops = None, orders.stops, self._stops
        try:
            spent = sum(self._turn(entry, min(settings.least_turn + self.total / 50, SLICE / 2)))
        except (Exception, Stopped) as error:
            if not self._stop.is_set():
                self._error = self._error or error
        finally:
            orders.stops = stops
            with crew.lock:
                if spent is None or (self._threads > 1 and self._until()):
                    self._stop.set()
                entry.runner = None
                self._unreported, crew.has_changed = self._unreported + (spent or 0), True
                if self._stop.is_set() or not self._entries:
                    crew.wake()

    def _close(self) -> None:
        """Stop the turns that are under way, and close the engines, which frees what they hold."""
        crew, own = self._crew, threading.get_ident()
        try:
            if crew and crew.threads and self._entries:
                self._stop.set()
                with crew.lock:
                    while any(each.runner not in (None, own) for each in self._entries):
                        crew.wait()
            while self._entries:
                self._entries.pop().engine.close()
        finally:
            if crew and not self._root:
                crew.dismiss()


class Team(Turns):
    """The parts of one job, which all have to end, and of which there is one for each thread."""

    def __init__(self, threads: int, *, at_once: bool = False, wary: bool = False) -> None:
        """Threads start once the question has proved long, or `at_once` if that is known."""
        super().__init__(lambda: False, threads, wary=wary)
        self._alone *= not at_once
        self._spawned_at = 0

    @property
    def wants_help(self) -> bool:
        """Whether a thread is free for another part."""
        return self._is_open and len(self._entries) < self._threads

    def spawn(self, part: Engine[object]) -> None:
        self._entries.append(_Entry(part, lambda: math.inf, 0.0))
        self._spawned_at = self.total
        if self._crew:
            self._crew.wake()

    def paced(self, allowances: Iterator[int]) -> Iterator[int]:
        """Shorten a kernel's slices after a spawn. A young part may end at any moment, and its
        thread is idle until another part comes to the end of a slice."""
        for allowance in allowances:
            age = self.total - self._spawned_at
            most = int(settings.least_turn) + age // 8 if self._is_open else allowance
            yield min(allowance, most)


def _started(start: Callable[[], Engine[object]]) -> Engine[None]:
    yield from start()
