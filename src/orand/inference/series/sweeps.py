"""The kernels that run the plan of one step along a series, forwards and backwards.

A step has only a few dozen products in a small model, so these read the places that the plan has
listed, where the table kernel would work them out each time. One text serves three pairs of
operators: each kernel chooses its pair once, and the compiler drops the others.

`messages` has a line of `plan.width` numbers for each step of a stretch, after one for the step
before it. Each step's last message is normalised. With weights, every positive entry of such a
message is at least FLOOR and `plan.rescaled` keeps the tables' products above it, so nothing
underflows; otherwise the sweep says so, and is done again in logarithms.
"""

import math
from typing import NamedTuple

from numpy import int64 as signed
from numpy import uint64 as unsigned  # Such an index needs no test for being negative.

from orand.inference.arcs import draw_arc
from orand.inference.series.plan import (
    COLUMN,
    FLOOR,
    GROUP,
    KEPT,
    LIKELIHOOD,
    MOVES,
    MOVES_END,
    POSTERIOR,
    PRODUCTS,
    RESCALES,
    ROWS,
    SOURCE,
    STATES,
    TARGET,
    VARIABLE,
    Plan,
)
from orand.inference.table_kernel import LOG_SUM, MAX_SUM, SUM_PRODUCT, log_add
from orand.runtime.arrays import Flags, Floats, Floats2D, Ints, Ints2D, Ints3D
from orand.runtime.kernels import inline, kernel, vector_kernel
from orand.runtime.randomness import Stream

DONE, IMPOSSIBLE, UNDERFLOW = range(3)

_FEW_STATES = 6  # up to which a loop over the states is too short for vector instructions


class Steps(NamedTuple):
    """A model's tables and one series, or several end to end, as weights or as logarithms."""

    values: Floats  # the tables' entries, and then the number 1
    states: Ints2D  # [column, step]; -1 is unobserved
    likelihoods: Floats2D  # [step, state]
    fresh: Flags  # whether a step begins a series; there is one more, for the end


@inline
def _zero(operator: int) -> float:
    return 0.0 if operator == SUM_PRODUCT else -math.inf


@inline
def _one(operator: int) -> float:
    return 1.0 if operator == SUM_PRODUCT else 0.0


@inline
def _times(operator: int, a: float, b: float) -> float:
    return a * b if operator == SUM_PRODUCT else a + b


@inline
def _plus(operator: int, a: float, b: float) -> float:
    if operator == SUM_PRODUCT:
        return a + b
    if operator == MAX_SUM:
        return a if a > b else b
    return log_add(a, b) if b > -math.inf else a


@inline
def _weight(operator: int, a: float) -> float:
    return a if operator == SUM_PRODUCT else math.exp(a)


@inline
def _observed(plan: Plan, series: Steps, stage: Ints, step: int) -> tuple[int, int]:
    """Return the child's state or -1, and how far its observed parents move the table's row."""
    shift = 0
    for move in range(stage[MOVES], stage[MOVES_END]):
        column, lag, stride = plan.moves[move, 0], plan.moves[move, 1], plan.moves[move, 2]
        shift += stride * series.states[column, step - lag]
    return series.states[stage[COLUMN], step] if stage[COLUMN] >= 0 else -1, shift


@inline
def _likelihood(operator: int, series: Steps, stage: Ints, step: int, state: int) -> float:
    if stage[LIKELIHOOD] < 0:
        return _one(operator)
    likelihood: float = series.likelihoods[step, stage[LIKELIHOOD] + signed(state)]
    return likelihood


@inline
def _advance(
    operator: int, plan: Plan, series: Steps, stage: Ints, step: int, line: int, messages: Floats
) -> None:
    """Write the message of one stage. Places are unsigned sums, since slices cost too much here."""
    seen, shift = _observed(plan, series, stage, step)
    before, out = unsigned(line + stage[SOURCE]), unsigned(line + stage[TARGET])
    values, states, product = series.values, unsigned(stage[STATES]), unsigned(stage[PRODUCTS])
    rows, group, first = (
        unsigned(stage[ROWS]),
        unsigned(stage[GROUP]),
        unsigned(shift + max(seen, 0)),
    )
    if seen >= 0 and group == 1 and not stage[KEPT]:  # a sensor
        for row in range(rows):
            weight = messages[before + plan.source[product + row]]
            messages[out + row] = _times(
                operator, weight, values[first + plan.entry[product + row]]
            )
        return
    for row in range(rows):
        products = range(product + row * group, product + row * group + group)
        if seen < 0 and stage[KEPT] and states > _FEW_STATES:
            own = messages[out + row * states : out + row * states + states]
            for state in range(len(own)):
                own[state] = _zero(operator)
            for k in products:
                weight, table = messages[before + plan.source[k]], values[first + plan.entry[k] :]
                for state in range(len(own)):
                    own[state] = _plus(operator, own[state], _times(operator, weight, table[state]))
            for state in range(len(own) * (stage[LIKELIHOOD] >= 0)):
                own[state] = _times(
                    operator, own[state], _likelihood(operator, series, stage, step, state)
                )
            continue
        whole = _zero(operator)
        for state in range(states):
            total = _zero(operator)
            if seen < 0 or state == unsigned(seen):
                for k in products:
                    weight = messages[before + plan.source[k]]
                    factor = values[unsigned(shift) + plan.entry[k] + state]
                    total = _plus(operator, total, _times(operator, weight, factor))
                total = _times(operator, total, _likelihood(operator, series, stage, step, state))
            if stage[KEPT]:
                messages[out + row * states + state] = total
            else:
                whole = _plus(operator, whole, total)
        if not stage[KEPT]:
            messages[out + row] = whole


@inline
def _forward(
    operator: int, plan: Plan, series: Steps, first: int, last: int, messages: Floats
) -> tuple[int, int, float]:
    logs, product = 0.0, 1.0  # the divisors so far; a logarithm for each would take too long
    for step in range(first, last):
        line, fresh = (step - first + 1) * plan.width, series.fresh[step]
        messages[line + plan.interface + 1] = _one(operator)
        for index in range(0 if fresh else plan.later, plan.later if fresh else len(plan.stages)):
            stage = plan.stages[index]
            target, size = line + stage[TARGET], _size(stage)
            _advance(operator, plan, series, stage, step, line, messages)
            if not stage[RESCALES]:
                continue
            total = _zero(operator)
            entries = range(unsigned(target), unsigned(target + size))
            for k in entries:
                total = _plus(operator, total, messages[k])
            if total == _zero(operator):
                return IMPOSSIBLE, step, -math.inf
            inverse, is_tiny = 1 / total if operator == SUM_PRODUCT else -total, False
            for k in entries:
                messages[k] = share = _times(operator, messages[k], inverse)
                is_tiny |= operator == SUM_PRODUCT and (share > 0) & (share < FLOOR)
            if is_tiny:
                return UNDERFLOW, step, 0.0
            messages[target + size] = inverse
            if operator != SUM_PRODUCT:
                logs += total
            elif (product := product * total) < 1e-20:
                logs, product = logs + math.log(product), 1.0
    return DONE, last, logs + math.log(product)


@inline
def _size(stage: Ints) -> int:
    size: int = stage[ROWS] * (stage[STATES] if stage[KEPT] else 1)
    return size


@vector_kernel
def forward(
    operator: int, plan: Plan, series: Steps, first: int, last: int, messages: Floats
) -> tuple[int, int, float]:
    """Write the messages of some steps. Return how it ended, at which step, and the logarithm of
    the sum, or of the maximum, that those steps add."""
    if operator == SUM_PRODUCT:
        return _forward(SUM_PRODUCT, plan, series, first, last, messages)
    if operator == MAX_SUM:
        return _forward(MAX_SUM, plan, series, first, last, messages)
    return _forward(LOG_SUM, plan, series, first, last, messages)


class Gathered(NamedTuple):
    """What a backward sweep adds to."""

    posteriors: Floats2D  # [state, step], for the variables that are asked about
    counts: Floats  # expected, of each entry of the tables; empty if they are not wanted
    # The weight of the future given each entry of a step's messages, after a line for the step
    # before. A message times these sums to 1.
    futures: Floats
    filtering: bool  # whether each step is taken as the last


@inline
def _retreat(
    operator: int,
    plan: Plan,
    series: Steps,
    stage: Ints,
    step: int,
    messages: Floats,
    line: int,
    into: Gathered,
) -> None:
    """Pass the futures back through one stage, and gather its posterior and its counts."""
    size, states, kept = _size(stage), stage[STATES], stage[KEPT]
    out, before = messages[line + stage[TARGET] :], messages[line + stage[SOURCE] :]
    future = into.futures[plan.width + stage[TARGET] : plan.width + stage[TARGET] + size]
    earlier, place = into.futures[plan.width + stage[SOURCE] :], stage[POSTERIOR]
    if kept and place >= 0:
        for state in range(states):
            share = 0.0
            for k in range(state, size, states):
                share += _weight(operator, _times(operator, out[k], future[k]))
            into.posteriors[place + state, step] = share
    # The future of an impossible entry is of no account, and might overflow.
    for k in range(size * stage[RESCALES]):
        is_possible = out[k] > _zero(operator)
        future[k] = _times(operator, future[k], out[size]) if is_possible else _zero(operator)
    for k in range(size * (kept and stage[LIKELIHOOD] >= 0)):
        future[k] = _times(
            operator, future[k], _likelihood(operator, series, stage, step, k % states)
        )
    seen, shift = _observed(plan, series, stage, step)
    product = stage[PRODUCTS]
    is_sensor = seen >= 0 and stage[GROUP] == 1 and not kept
    for row in range(stage[ROWS] * is_sensor):
        source = plan.source[unsigned(product + row)]
        entry = unsigned(shift + seen) + plan.entry[unsigned(product + row)]
        earlier[source] = total = _times(operator, series.values[entry], future[row])
        if len(into.counts):
            into.counts[entry] += _weight(operator, _times(operator, before[source], total))
    for row in range(stage[ROWS] * (not is_sensor)):
        own = future[row * states : (row + 1) * states] if kept else future[row : row + 1]
        for k in range(product, product + stage[GROUP]):
            source, entry = plan.source[unsigned(k)], unsigned(shift) + plan.entry[unsigned(k)]
            weight, table, total = before[source], series.values[entry:], _zero(operator)
            if seen >= 0:
                total = _times(operator, table[unsigned(seen)], own[unsigned(seen * kept)])
                if len(into.counts):
                    into.counts[entry + unsigned(seen)] += _weight(
                        operator, _times(operator, weight, total)
                    )
            elif kept and len(into.counts):
                counts = into.counts[entry:]
                for state in range(len(own)):
                    term = _times(operator, table[state], own[state])
                    total = _plus(operator, total, term)
                    counts[state] += _weight(operator, _times(operator, weight, term))
            elif kept:
                for state in range(len(own)):
                    total = _plus(operator, total, _times(operator, table[state], own[state]))
            else:
                for state in range(states):
                    likelihood = _likelihood(operator, series, stage, step, state)
                    term = _times(operator, _times(operator, table[state], likelihood), own[0])
                    total = _plus(operator, total, term)
                    share = _weight(operator, _times(operator, weight, term))
                    if place >= 0:
                        into.posteriors[place + state, step] += share
                    if len(into.counts):
                        into.counts[entry + unsigned(state)] += share
            earlier[source] = total  # each entry of the message before is in one product
        product += stage[GROUP]
    if seen >= 0 and place >= 0:
        into.posteriors[place + seen, step] = 1.0


@inline
def _backward(
    operator: int,
    plan: Plan,
    series: Steps,
    first: int,
    last: int,
    messages: Floats,
    into: Gathered,
) -> None:
    for step in range(last - 1, first - 1, -1):
        line, fresh = (step - first + 1) * plan.width, series.fresh[step]
        is_last = into.filtering or series.fresh[step + 1]
        for k in range(plan.interface):
            into.futures[plan.width + k] = _one(operator) if is_last else into.futures[k]
        begin, end = (0, plan.later) if fresh else (plan.later, len(plan.stages))
        for index in range(end - 1, begin - 1, -1):
            _retreat(operator, plan, series, plan.stages[index], step, messages, line, into)


@vector_kernel
def backward(
    operator: int,
    plan: Plan,
    series: Steps,
    first: int,
    last: int,
    messages: Floats,
    into: Gathered,
) -> None:
    """Gather from the steps whose messages `forward` has written, after all later steps."""
    if operator == SUM_PRODUCT:
        _backward(SUM_PRODUCT, plan, series, first, last, messages, into)
    else:
        _backward(LOG_SUM, plan, series, first, last, messages, into)


@kernel
def track(plan: Plan, series: Steps, messages: Floats, into: Gathered) -> float:
    """Filter a series of one step in logarithms, and return the logarithm of its probability.

    If that is not zero, its last message becomes the one before the next step.
    """
    chance = _forward(LOG_SUM, plan, series, 0, 1, messages)[2]
    if chance > -math.inf:
        for state in range(len(into.posteriors)):
            into.posteriors[state, 0] = 0
        _backward(LOG_SUM, plan, series, 0, 1, messages, into)
        for k in range(plan.interface):
            messages[k] = messages[plan.width + k]
    return chance


class Paths(NamedTuple):
    """What a descent writes."""

    states: Ints3D  # [path, variable, step]
    entries: Ints  # of each path, in the last message of the step that comes next
    scratch: Floats
    random: Stream  # empty if the one path is the best, and not drawn


@inline
def _choice(logs: Floats, random: Stream) -> int:
    if len(random):
        return draw_arc(logs, random)[0]
    best = 0
    for k in range(1, len(logs)):
        best = k if logs[k] > logs[best] else best
    return best


@kernel
def descend(
    plan: Plan, series: Steps, first: int, last: int, messages: Floats, paths: Paths
) -> None:
    """Extend each path back through the steps whose messages, in logarithms, have been written."""
    for path in range(len(paths.entries)):
        entry = paths.entries[path]
        for step in range(last - 1, first - 1, -1):
            line, fresh = (step - first + 1) * plan.width, series.fresh[step]
            if series.fresh[step + 1]:
                for k in range(plan.interface):
                    paths.scratch[k] = messages[line + k]
                entry = _choice(paths.scratch[: plan.interface], paths.random)
            begin, end = (0, plan.later) if fresh else (plan.later, len(plan.stages))
            for index in range(end - 1, begin - 1, -1):
                stage = plan.stages[index]
                state, shift = _observed(plan, series, stage, step)
                if stage[KEPT]:
                    entry, state = divmod(entry, stage[STATES]) if stage[ROWS] > 1 else (0, entry)
                product, before = stage[PRODUCTS] + entry * stage[GROUP], line + stage[SOURCE]
                values, choices = series.values[shift:], stage[STATES] if state < 0 else 1
                if stage[GROUP] * choices > 1:
                    logs = paths.scratch[: stage[GROUP] * choices]
                    for k in range(stage[GROUP]):
                        weight = messages[unsigned(before) + plan.source[unsigned(product + k)]]
                        row = plan.entry[unsigned(product + k)]
                        if state >= 0:
                            logs[k] = weight + values[row + unsigned(state)]
                        for other in range(choices * (state < 0)):
                            likelihood = _likelihood(LOG_SUM, series, stage, step, other)
                            logs[k * choices + other] = (
                                weight + values[row + unsigned(other)] + likelihood
                            )
                    chosen = _choice(logs, paths.random)
                    chosen, state = (chosen, state) if state >= 0 else divmod(chosen, choices)
                    product += chosen
                entry = signed(plan.source[unsigned(product)])
                if stage[VARIABLE] >= 0:
                    paths.states[path, stage[VARIABLE], step] = max(state, 0)
        paths.entries[path] = entry
