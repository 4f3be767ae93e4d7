"""The plan of one step of a dynamic network, by the frontier algorithm (Zweig, 1996; Murphy, 2002).

A message starts over the interface: the variables of the step before that have children in this
one. Each stage multiplies it by one conditional table, and eliminates the variables whose last
child that was, so a factored state never becomes a matrix. The last message is over the interface
again. Since every step is alike, the place of each entry is worked out here, once.

A variable that every step observes is in no message: its state moves the place in its children's
tables instead.
"""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from orand.inference.series.settings import settings
from orand.model.dynamic import DynamicNetwork
from orand.runtime.arrays import Floats, Ints, Ints2D, Offsets, ints, starts, zeros
from orand.runtime.memory import DoesNotFit, floored
from orand.runtime.stopping import heed

# The columns of `Plan.stages`. A stage's message has ROWS rows, each the total of GROUP products of
# an entry of the message before and a row of the table. If the child is KEPT, a row of the message
# has an entry for each of its STATES; otherwise the child is eliminated at once.
VARIABLE, STATES, KEPT, ROWS, GROUP = range(5)
PRODUCTS = 5  # where its products begin in `Plan.source` and `Plan.entry`
SOURCE, TARGET = 6, 7  # the places of the two messages, from the start of the step's own
MOVES, MOVES_END = 8, 9  # its run in `Plan.moves`
COLUMN, LIKELIHOOD, POSTERIOR = 10, 11, 12  # the child's places in the series and the answer, or -1
RESCALES = 13  # whether its message is normalised; the divisor follows the message

FLOOR = 1e-140  # the least entry of a message, and the least product of tables, that doubles trust
_BYTES_A_PRODUCT = 48  # while the plan is made


class Plan(NamedTuple):
    """The stages of a first step, and from `later` on those of every other."""

    stages: Ints2D
    later: int
    source: Offsets  # for each product, the entry of the message before
    entry: Offsets  # and the first entry of the row of the table
    moves: Ints2D  # a line for each observed parent: its column, its lag and its stride
    interface: int  # entries of the message between steps, which comes first among a step's own
    width: int  # entries of all the messages of a step
    work: int  # of one step forwards


class Roles(NamedTuple):
    """What a series holds and what is asked of it. Each mapping is by variable."""

    columns: dict[int, int]
    always: Collection[int]  # the variables that every step observes
    likelihoods: dict[int, int]
    posteriors: dict[int, int]
    whole: bool = False  # whether barren variables count too, as in a path


class _Stage(NamedTuple):
    table: int | None  # None only reorders the message
    before: tuple[int, ...]
    after: tuple[int, ...]


def plan_step(model: DynamicNetwork, roles: Roles, memory: float) -> Plan:
    """Return the plan, or raise DoesNotFit if the interface is too wide for the memory."""
    tables, count = model.tables, len(model.variables)
    scopes = [tables.scope_of(table).tolist() for table in range(tables.number)]
    sizes, needed = tables.sizes.tolist(), _needed(model, scopes, roles)
    free = [[v for v in scope if v % count not in roles.always] for scope in scopes]
    interface = sorted({v - count for child in needed for v in free[child] if v >= count})
    later = _ordered(scopes, free, sizes, needed, [count + v for v in interface], interface)
    layout = later[-1].after
    first = _ordered(scopes, free, sizes, model.initial_of[needed].tolist(), [], interface)
    first.append(_Stage(None, first[-1].after, layout))
    later[0] = later[0]._replace(before=tuple(count + v for v in layout))
    products = sum(math.prod(sizes[v] for v in stage.before) for stage in first + later)
    if products > min(floored(memory) / _BYTES_A_PRODUCT, settings.most_products):
        raise DoesNotFit(f"the interface of {len(interface)} variables is too wide to be exact")
    return _placed(model, roles, first, later)


def _needed(model: DynamicNetwork, scopes: list[list[int]], roles: Roles) -> list[int]:
    """Return the variables that are observed or asked about, and their ancestors at any step."""
    count = len(model.variables)
    waiting, needed = [*roles.columns, *roles.likelihoods, *roles.posteriors], set()
    while waiting:
        if (variable := waiting.pop() % count) not in needed:
            needed.add(variable)
            waiting += scopes[variable] + scopes[model.initial_of[variable]]
    return list(range(count)) if roles.whole else sorted(needed)


def _ordered(
    scopes: list[list[int]],
    free: list[list[int]],
    sizes: list[int],
    tables: Sequence[int],
    message: Sequence[int],
    interface: Collection[int],
) -> list[_Stage]:
    """Take the tables after those of their parents, each time the one that leaves least."""
    uses = Counter(v for table in tables for v in free[table] if v != scopes[table][-1])
    uses.update(interface)
    waiting, held, stages = list(tables), tuple(message), []

    def after(table: int) -> tuple[int, ...]:
        child = scopes[table][-1]
        stays = tuple(v for v in held if uses[v] > (v in free[table]))
        return (*stays, child) if uses[child] else stays

    while waiting:
        heed()
        ready = (t for t in waiting if all(v in held or v == scopes[t][-1] for v in free[t]))
        table = min(ready, key=lambda each: math.prod(sizes[v] for v in after(each)))
        stages.append(_Stage(table, held, held := after(table)))
        uses.subtract(v for v in free[table] if v != scopes[table][-1])
        waiting.remove(table)
    return stages or [_Stage(None, held, held)]


def _placed(model: DynamicNetwork, roles: Roles, first: list[_Stage], later: list[_Stage]) -> Plan:
    tables, count = model.tables, len(model.variables)
    sizes, strides = tables.sizes.tolist(), tables.strides()

    def entries(scope: Sequence[int]) -> int:
        return math.prod(sizes[v] for v in scope)

    def places(order: Sequence[int], stride_of: dict[int, int]) -> Ints:
        result = zeros(1)
        for v in order:
            result = np.add.outer(result, stride_of.get(v, 0) * np.arange(sizes[v])).ravel()
        return result

    interface = entries(later[-1].after)
    # After the interface and its divisor comes the number 1, from which a first step starts.
    targets = [
        [*(interface + 2 + starts([entries(each.after) + 1 for each in own[:-1]])).tolist()]
        for own in (first, later)
    ]
    width = max(own[-1] for own in targets)
    lines, sources, rows, moves = [], [], [], list[tuple[int, int, int]]()
    made = 0
    for stages, target, source in zip((first, later), targets, (interface + 1, -width)):
        for (table, before, after), place in zip(stages, [*target[:-1], 0]):
            child, stride_of, base = -1, {}, len(tables.values)  # where the values get one more 1
            if table is not None:
                span = slice(*tables.scope_start[table : table + 2])
                *parents, child = tables.scope[span].tolist()
                stride_of, base = dict(zip(parents, strides[span].tolist())), tables.start[table]
            kept = child in after
            outer = after[: len(after) - kept]
            order = [*outer, *(v for v in before if v not in outer)]
            sources.append(
                places(order, {v: entries(before[k + 1 :]) for k, v in enumerate(before)})
            )
            rows.append(base + places(order, stride_of))
            own = [
                (roles.columns[v % count], v // count, stride)
                for v, stride in stride_of.items()
                if v % count in roles.always
            ]
            shape = (
                1 if child < 0 else sizes[child],
                kept,
                entries(outer),
                entries(order[len(outer) :]),
            )
            runs = made, source, place, len(moves), len(moves) + len(own)
            seen = (
                each.get(child, -1) for each in (roles.columns, roles.likelihoods, roles.posteriors)
            )
            lines.append([child, *shape, *runs, *seen, place == 0])
            made, source, moves = made + len(rows[-1]), place, moves + own
    stages_array = ints(lines)
    each = stages_array[len(first) :]
    work = 30 * len(each) + int((each[:, ROWS] * each[:, GROUP]) @ (2 + each[:, STATES] // 4))
    source_array, entry = (np.concatenate(own).view(np.uint64) for own in (sources, rows))
    return Plan(
        stages_array,
        len(first),
        source_array,
        entry,
        ints(moves).reshape(-1, 3),
        interface,
        width,
        work,
    )


def rescaled(plan: Plan, least: Floats) -> Plan | None:
    """Return the plan with enough of its messages normalised that no product can underflow.

    `least` is the least positive factor that each variable brings. None means that one of them is
    too small by itself, so that only logarithms will do.
    """
    stages, product = plan.stages.copy(), 1.0
    for index, stage in enumerate(stages):
        if (own := 1.0 if stage[VARIABLE] < 0 else least[stage[VARIABLE]]) < FLOOR:
            return None
        if product * own < FLOOR:
            stages[index - 1, RESCALES], product = True, 1.0
        product = 1.0 if stage[RESCALES] else product * own
    return plan._replace(stages=stages)
