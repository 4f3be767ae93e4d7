"""Sweeps along a series of any length, in slices of work and in the memory given.

A backward sweep needs the messages of the forward one. If those of all steps do not fit, the series
is cut into stretches, and only the message before each is kept; a stretch is then swept again when
its turn comes, and cut in the same way if need be (Binder, Murphy and Russell, 1997).
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from orand.inference.exact.small_steps import DEPTH, END
from orand.inference.series.plan import Plan, Program
from orand.inference.series.series import Series
from orand.inference.series.settings import settings
from orand.inference.series.sweeps import BACKWARD, FILTER, FORWARD, Paths, descend, new_room, sweep
from orand.inference.table_kernel import LOG_SUM, SUM_PRODUCT
from orand.model.networks import logarithm
from orand.runtime.arrays import Floats, Ints, zeros
from orand.runtime.engine import Engine
from orand.runtime.kernels import expect
from orand.runtime.randomness import Stream
from orand.runtime.settings import settings as runtime

_CACHED = 1 << 16  # numbers of a stretch, so that it stays in the processor's cache
_FORESEEN = 16  # numbers of a line, up to which the processor fetches ahead going backwards
_IN_LOGARITHMS = 30  # times the work

_Visit: TypeAlias = Callable[[int, int, int], None]  # of a stretch, and the place of its messages


class Underflow(Exception):
    """Weights will not do."""


@dataclass
class Part:
    """Whole series that one thread sweeps, and how far that has got."""

    first: int
    last: int
    reached: int = 0  # steps that `log_sum` covers
    log_sum: float = 0.0
    settled: range = range(0)  # the steps that have their final posteriors or paths


class Pass:
    """One part of the series under one program, with an array of numbers of its own."""

    def __init__(
        self, plan: Plan, program: Program, series: Series, part: Part, memory: float
    ) -> None:
        self._plan, self._program, self._series, self._part = plan, program, series, part
        part.reached, part.log_sum, part.settled = 0, 0.0, range(0)
        self._in_weights, length = program.operator == SUM_PRODUCT, part.last - part.first
        self._work = plan.work * (_IN_LOGARITHMS if program.operator == LOG_SUM else 1)
        lines = int(min(memory / 4, settings.most_held) / 8 / program.width)
        kept = int(min(memory / 512 / (program.interface + 20), settings.most_kept))
        self._lines, self._kept = min(max(lines, 2), length), max(kept, 2)
        cached = _CACHED // (program.sheet_width + program.width)
        self._stretch = max(min(runtime.slice // (3 * self._work), cached, self._lines), 1)
        made = new_room(program, series.states, series.fresh, self._stretch, self._lines)
        self._room, self._sheet, self._line = made
        self._whole = part.first, part.last, np.zeros(program.interface)

    def sum(self, posteriors: Floats, filtering: bool) -> Engine[Floats]:
        """Write the plan's posteriors, as [state, step], and return its counts."""
        roles, tables = self._plan.roles, self._program.tables
        derivatives = self._room.values[len(tables) :][: len(tables) * roles.counts]
        derivatives[:] = 0 if self._in_weights else -math.inf

        def visit(first: int, last: int, line: int) -> None:
            sweep(self._program, self._room, first, last, line, FILTER if filtering else BACKWARD)
            self._copy_out(first, last, posteriors[:, first:last])

        if filtering or not (roles.posteriors or roles.counts):
            yield from self._forwards(*self._whole, visit if filtering else None)
        else:
            yield from self._backwards(*self._whole, visit, 2 * self._work)
        if not roles.counts:
            return np.empty(0)
        expected = tables * derivatives if self._in_weights else np.exp(tables + derivatives)
        return self._plan.factors.counts(expected)

    def paths(self, states: Ints, random: Stream) -> Engine[None]:
        """Write the best path, or with a stream draws, into `states[path, variable, step]`."""
        steps = self._program.small.steps[self._program.run_start[2] :]
        depths = steps[:, END] - steps[:, DEPTH]
        paths = Paths(states, np.zeros(len(states), np.uint64), np.empty(depths.max()), random)
        work = len(states) * int(depths.sum()) * (20 if len(random) else 2)
        self._stretch = max(min(self._stretch, runtime.slice // work), 1)

        def visit(first: int, last: int, line: int) -> None:
            descend(self._program, self._room, first, last, line, paths)

        yield from self._backwards(*self._whole, visit, work)

    def _copy_in(self, first: int, last: int) -> None:
        if (own := self._series.likelihoods[first:last]).size:
            own = own if self._in_weights else logarithm(own)
            self._sheet[: len(own), : own.shape[1]] = own

    def _copy_out(self, first: int, last: int, posteriors: Floats) -> None:
        """An observed state gets exactly 1."""
        roles, skipped = self._plan.roles, self._series.likelihoods.shape[1]
        for variable, place in roles.posteriors.items():
            size = self._plan.factors.sizes[variable]
            out, column = posteriors[place - skipped :][:size], roles.columns.get(variable)
            seen = zeros(0) if column is None else self._series.states[column, first:last]
            steps = np.flatnonzero(seen >= 0)
            if len(steps) < last - first:
                shares = self._sheet[: last - first, place : place + size]
                shares[steps] = 0 if self._in_weights else -math.inf
                out[...] = shares.T if self._in_weights else np.exp(shares.T)
            out[seen[steps], steps] = 1

    def _message(self, line: int) -> Floats:
        return self._room.values[line : line + self._program.interface]

    def _forward(self, first: int, last: int, line: int) -> int:
        """Write the messages of a stretch, and return the work."""
        part, stretch = self._part, (self._room, first, last, line, FORWARD)
        self._copy_in(first, last)
        expect(self._series.length * self._work)
        step, log_sum = sweep(self._program, *stretch)
        if log_sum == -math.inf:  # Only a step that is normalised shows that it is impossible.
            step, log_sum = sweep(self._program._replace(mask=0), *stretch)
        if math.isnan(log_sum):
            raise Underflow
        if log_sum == -math.inf:
            part.log_sum = log_sum
            raise self._series.refusal(step)
        if first == part.first + part.reached:
            part.log_sum, part.reached = part.log_sum + log_sum, last - part.first
        return (last - first) * self._work

    def _forwards(
        self, first: int, last: int, message: Floats, visit: _Visit | None
    ) -> Engine[Floats]:
        """Return the message after these steps, keeping none on the way."""
        for begin in range(first, last, self._stretch):
            end, self._message(self._line)[:] = min(begin + self._stretch, last), message
            work = self._forward(begin, end, self._line)
            if visit:
                visit(begin, end, self._line)
                self._part.settled = range(first, end)
            yield work
            message = self._message(self._line + (end - begin) * self._program.width).copy()
        return message

    def _backwards(
        self, first: int, last: int, message: Floats, visit: _Visit, work: int
    ) -> Engine[None]:
        """Visit the steps from the last to the first, given the message before them."""
        if last - first > self._lines:
            parts = min(-(-(last - first) // self._lines), self._kept)
            cuts = [first + (last - first) * part // parts for part in range(parts + 1)]
            kept = [message]
            for begin, end in itertools.pairwise(cuts[:-1]):
                kept.append((yield from self._forwards(begin, end, kept[-1], None)))
            for begin, end in reversed(list(itertools.pairwise(cuts))):
                yield from self._backwards(begin, end, kept.pop(), visit, work)
            return
        self._message(self._line)[:] = message
        width, stretches = self._program.width, []
        for begin in range(first, last, self._stretch):
            line = self._line + (begin - first) * width
            stretches.append((begin, min(begin + self._stretch, last), line))
            yield self._forward(*stretches[-1])
        for begin, end, line in reversed(stretches):
            self._copy_in(begin, end)
            if width > _FORESEEN:  # To read the lines forwards brings them into the cache.
                self._room.values[line : line + (end - begin) * width : 8].copy()
            expect(self._series.length * work)
            visit(begin, end, line)
            self._part.settled = range(begin, self._part.last)
            yield (end - begin) * work
