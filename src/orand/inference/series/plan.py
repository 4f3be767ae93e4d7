"""The plan of one step of a series: its stages as small steps, forwards and backwards.

Every step of the series is alike, so all offsets are worked out here, once. The *future* of a
message is the derivative of the likelihood by each of its entries, so that their products sum to 1.
"""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from orand.inference.exact.small_steps import SmallSteps, small_steps
from orand.inference.series.factors import (
    FUTURES,
    FUTURES_BEFORE,
    LINE,
    LINE_BEFORE,
    SHEET,
    Factors,
    Operand,
)
from orand.inference.series.frontier import Roles, Stage, stages_of
from orand.inference.series.settings import settings
from orand.inference.table_kernel import SUM_PRODUCT
from orand.model.dynamic import DynamicNetwork
from orand.runtime.arrays import Floats, Ints2D, Offsets, Offsets2D, ints, starts
from orand.runtime.budget import Budget
from orand.runtime.memory import DoesNotFit, floored
from orand.runtime.stopping import heed

# The columns of `Program.links`, after the origins of a small step's three tables.
MOVES = 3  # where its run in `Program.moves` begins; a stride of 0 ends it
GUARD = 4  # as in `Operand`
SCALED = 5  # the entries of its stage's message if that is normalised; its scale follows them
CHILD, STATES = 6, 7  # the variable whose state a path takes from it, unless STATES is 0
STAGE = 8

FLOOR = 1e-140  # the least entry of a message, and the least product of tables, that doubles trust
_BYTES_AN_ENTRY = 128  # of a message, for the offsets of its steps
_LONGEST_PERIOD = 128  # steps between normalisations


class Program(NamedTuple):
    """Four runs of small steps: forwards through a first step and through a later one, and back
    through each. For paths, one more step sums up the interface."""

    small: SmallSteps
    run_start: Offsets
    links: Offsets2D  # a line for each small step
    moves: Ints2D  # of the observed axes of tables: column, lag and stride
    interface: int  # entries of the message between steps, which comes first in its line
    width: int  # entries of a line: all the messages of a step
    sheet_width: int
    side: int  # if a later step is only one vector times a square matrix; or else 0
    operator: int = SUM_PRODUCT
    tables: Floats = np.empty(0)  # the array of `Factors`, as the operator takes it
    mask: int = 0  # messages are normalised in the steps whose numbers have none of these bits


class _Step(NamedTuple):
    first: Operand
    second: Operand
    result: Operand
    stage: int = 0
    scaled: int = 0
    child: int = -1  # if a path takes its state from the second table
    adds: bool = False


class Plan:
    """The program for a model and the roles of its variables. `work` is that of a step forwards."""

    def __init__(self, model: DynamicNetwork, roles: Roles, budget: Budget) -> None:
        """Raise DoesNotFit if the interface is too wide for the memory."""
        self.roles, self._table_start = roles, model.tables.start[:-1]
        self.factors = factors = Factors(model.tables, roles)
        self._stages = stages_of(model, roles)
        entries = [[factors.entries(stage.after) for stage in own] for own in self._stages]
        total, last, interface = sum(map(sum, entries)), self._stages[1][-1], entries[1][-1]
        self.memory, copies = _BYTES_AN_ENTRY * total, 16 * model.tables.values.nbytes
        room = floored(budget.up_to(2 * self.memory) / 2)
        if total > settings.most_entries or self.memory > room:
            wide = len(last.after)
            raise DoesNotFit(f"the interface of {wide} variables is too wide to be exact")
        self._may_copy, runs = copies <= budget.up_to(copies), list[list[_Step]]([[], [], [], []])
        for kind, own in enumerate(entries):
            places = [*itertools.accumulate((size + 1 for size in own[:-1]), initial=interface + 1)]
            for forwards, backwards in self._steps(kind, [*places[:-1], 0]):
                runs[kind] += forwards
                runs[2 + kind][:0] = backwards
        scopes = [(*step.first.strides | step.second.strides,) for step in runs[1]]
        self.work = sum(10 + factors.entries(scope) // 2 for scope in scopes)
        closing = _Step(Operand(LINE, 0, factors.strides(last.after)), factors.one, factors.one)
        square = {len(model.variables) + last.child: interface, last.child: 1}
        self.program = Program(
            *self._linked([*itertools.chain(*runs), *[closing] * roles.paths], [*map(len, runs)]),
            interface,
            width=max(sum(own) + len(own) for own in entries),
            sheet_width=sum(factors.sizes[v] for v in (*roles.likelihoods, *roles.posteriors)),
            side=interface * (len(runs[1]) == 1 and runs[1][0].second.strides == square),
        )

    def in_logarithms(self, operator: int, entries: Floats) -> Program:
        """Return the program for logarithms, which are normalised only to keep their digits."""
        flags = [k == len(own) - 1 for own in self._stages for k in range(len(own))]
        return self._loaded(operator, entries, flags, _LONGEST_PERIOD)

    def in_weights(self, entries: Floats, least: dict[int, float]) -> Program | None:
        """Return the program that normalises so often that no product can underflow, or None if
        one stage alone could. `least` has each variable's least positive likelihood."""
        floors = np.minimum.reduceat(np.where(entries > 0, entries, 1), self._table_start)
        room = -math.log(FLOOR)
        flags, most = list[bool](), room / _LONGEST_PERIOD
        for stages in self._stages:
            spent = whole = 0.0
            for child, factor, _, _ in stages:
                lows = floors[[*factor.tables]].tolist() if factor else [least.get(child, 1)]
                if (drop := -sum(map(math.log, lows))) > room:
                    return None
                if spent + drop > room:
                    flags[-1], spent = True, 0.0
                flags.append(False)
                spent, whole = spent + drop, whole + drop
            flags[-1], most = True, max(most, whole)
        return self._loaded(SUM_PRODUCT, entries, flags, max(int(room / most), 1))

    def _loaded(self, operator: int, entries: Floats, flags: list[bool], period: int) -> Program:
        """Return the program in which the flagged stages are normalised, once in the period."""
        links = self.program.links.copy()
        tables = self.factors.values(entries, in_logarithms=operator != SUM_PRODUCT)
        links[:, SCALED] *= np.take(flags, links[:, STAGE].view(np.int64))
        mask = 2 ** (period.bit_length() - 1) - 1
        return self.program._replace(links=links, operator=operator, tables=tables, mask=mask)

    def _steps(self, kind: int, places: list[int]) -> Iterator[tuple[list[_Step], list[_Step]]]:
        """Yield the small steps of each stage of a first or a later step, in both directions."""
        factors, roles, stages = self.factors, self.roles, self._stages[kind]
        strides = factors.strides(stages[0].before)
        source = Operand(LINE_BEFORE, 0, strides) if kind else factors.one
        earlier = Operand(FUTURES_BEFORE, 0, strides)
        for number, (stage, place) in enumerate(zip(stages, places), kind * len(self._stages[0])):
            heed()
            message = Operand(LINE, place, factors.strides(stage.after))
            future, size = message._replace(origin=FUTURES), factors.entries(stage.after)
            tables, back = factors.of_stage(stage), []
            child = stage.child if stage.factor and stage.child not in roles.always else -1
            if roles.paths and (child >= 0 or stage.before != stage.after):
                back += [_Step(source, table, message, child=child) for table in tables]
            shares = Operand(SHEET, roles.posteriors.get(child, -1), {child: 1})
            if shares.place >= 0 and child in stage.after:
                back.append(_Step(message, future, shares))
            for table in self._turned(stage) or tables if roles.posteriors or roles.counts else ():
                if shares.place < 0 or child in stage.after or child not in table.strides:
                    back.append(_Step(future, table, earlier, number, size))
                    continue
                # The child is in no message, so its posterior comes by way of its parents' weights.
                parents = factors.strides(tuple(v for v in table.strides if v != child))
                weights = earlier._replace(strides=parents, guard=table.guard)
                back.append(_Step(future, source, weights, number, size))
                back += [_Step(weights, table, shares), _Step(future, table, earlier)]
            if roles.counts and stage.factor:
                back += [_Step(source, future, table, adds=True) for table in tables]
            yield [_Step(source, table, message, number, size) for table in tables], back
            source, earlier = message, future

    def _turned(self, stage: Stage) -> list[Operand]:
        """Return the stage's table with the last variable of the message before as its own last,
        if the way back can then run that variable in vectors."""
        factor, after = stage.factor, stage.after
        if not (self._may_copy and factor and stage.before and stage.child in after):
            return []
        if (last := stage.before[-1]) in after or self.factors.sizes[last] < settings.least_lanes:
            return []
        scope = (*(v for v in factor.scope if v != last), last)
        return self.factors.of_stage(stage._replace(factor=factor._replace(scope=scope)))

    def _linked(
        self, steps: list[_Step], runs: list[int]
    ) -> tuple[SmallSteps, Offsets, Offsets2D, Ints2D]:
        """Return the arrays of a program. The tables' derivatives lie right after the tables."""
        sizes, axes, lengths, places = self.factors.sizes, [], [], []
        links, moves = [], list[tuple[int, int, int]]()
        for first, second, result, stage, scaled, child, adds in steps:
            a, b, out = first.strides, second.strides, result.strides
            order = [*reversed(out), *(v for v in reversed(a | b) if v not in out)]
            axes += [(a.get(v, 0), b.get(v, 0), out.get(v, 0), sizes[v]) for v in order]
            lengths.append(len(order))
            places.append((first.place, second.place, result.place + adds * self.factors.size))
            table, begin = result if adds else second, len(moves)
            moves += [*table.moves, (0, 0, 0)]
            recorded = max(child, 0), sizes[child] * (child >= 0)
            origins = first.origin, second.origin, result.origin
            links.append((*origins, begin, table.guard | result.guard, scaled, *recorded, stage))
        lanes, run_start = np.full(len(steps), settings.least_lanes), starts(runs)
        lanes[run_start[2] if self.roles.paths else len(steps) :] = max(sizes) + 1
        adding = np.array([step.adds for step in steps])
        small = small_steps(ints(axes).reshape(-1, 4), starts(lengths), ints(places), adding, lanes)
        return small, run_start.view(np.uint64), np.array(links, np.uint64), ints(moves)
