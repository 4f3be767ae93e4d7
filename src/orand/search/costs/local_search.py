"""Local search over single changes of state: guided (GLS+) and by simulated annealing.

GLS+ (Hutter, Hoos and Stuetzle, 2005) descends to a local minimum and then penalises its costliest
entries, counting against each how often it has been penalised already. Annealing (Kirkpatrick et
al., 1983) does better on models with large plateaus. Both keep, for every state, the cost of its
variable's tables if the variable alone took that state, so a move is judged by one subtraction.
"""

import math
from typing import NamedTuple

import numpy as np

from orand.model.tables import Tables
from orand.records.incumbent import Incumbent
from orand.runtime.arrays import TOP, Flags, Floats, Ints, owners, pieces, spread, starts, zeros
from orand.runtime.engine import Engine, slices
from orand.runtime.kernels import helper, inline, kernel_of
from orand.runtime.randomness import Stream, below, stream, uniform


class _Walk(NamedTuple):
    tables: Tables  # with the penalties
    plain: Ints  # the values without them
    stride: Ints
    table_start: Ints
    table: Ints
    place: Ints
    state_start: Ints
    world: Ints
    entry: Ints  # of each table, at the world
    score: Ints
    pending: Ints  # a stack of the variables that may have an improving move
    is_pending: Flags
    utility: Floats  # of penalising each table's entry
    best: Ints
    registers: Ints
    random: Stream


COST, BEST, PENDING, PENALTY, WORK = range(5)


def softened(tables: Tables) -> Tables:
    """Return tables with a finite cost for what is forbidden, coarse enough for any sum to fit.

    That cost outweighs all the finite ones around any one variable. Each table's least is zero.
    """
    given, values = tables.values, np.empty_like(tables.values)
    for piece in pieces(len(given)):
        values[piece] = np.where(given[piece] < TOP, given[piece], 0)
    highest = np.maximum.reduceat(values, tables.start[:-1]).astype(np.float64)
    hard = 2 * np.bincount(tables.scope, highest[owners(tables.scope_start)]).max() + 1
    shift = max(math.frexp(hard * tables.number)[1] - 56, 0)
    for piece in pieces(len(given)):
        values[piece] = np.where(given[piece] < TOP, given[piece] >> shift, int(hard) >> shift)
    least = np.minimum.reduceat(values, tables.start[:-1])
    for piece in pieces(len(given)):
        values[piece] -= spread(tables.start, least, piece)
    return tables._replace(values=values)


@inline
def _wake(w: _Walk, v: int) -> None:
    if not w.is_pending[v]:
        w.is_pending[v] = True
        w.pending[w.registers[PENDING]] = v
        w.registers[PENDING] += 1


@kernel_of(int)
def _measure(w: _Walk) -> None:
    """Work out the entries, scores and cost of the world afresh."""
    t = w.tables
    for state in range(len(w.score)):
        w.score[state] = 0
    w.registers[COST] = 0
    for table in range(len(w.entry)):
        entry = t.start[table]
        for place in range(t.scope_start[table], t.scope_start[table + 1]):
            entry += w.world[t.scope[place]] * w.stride[place]
        w.entry[table], w.utility[table] = entry, -1.0
        w.registers[COST] += w.plain[entry]
        for place in range(t.scope_start[table], t.scope_start[table + 1]):
            v, stride = t.scope[place], w.stride[place]
            for state in range(t.sizes[v]):
                w.score[w.state_start[v] + state] += t.values[entry + (state - w.world[v]) * stride]
            _wake(w, v)


@helper
def _move(w: _Walk, v: int, state: int) -> None:
    """Give a variable a new state, and update the scores of its neighbours."""
    t = w.tables
    for k in range(w.table_start[v], w.table_start[v + 1]):
        table = w.table[k]
        old = w.entry[table]
        new = old + (state - w.world[v]) * w.stride[w.place[k]]
        w.entry[table], w.utility[table] = new, -1.0
        w.registers[COST] += w.plain[new] - w.plain[old]
        for place in range(t.scope_start[table], t.scope_start[table + 1]):
            u, stride = t.scope[place], w.stride[place]
            if u != v:
                score = w.score[w.state_start[u] : w.state_start[u + 1]]
                after = t.values[new - w.world[u] * stride :]
                before = t.values[old - w.world[u] * stride :]
                for j in range(len(score)):
                    score[j] += after[np.uint64(j * stride)] - before[np.uint64(j * stride)]
                w.registers[WORK] += 6 + len(score)
                _wake(w, u)
    w.world[v] = state


@inline
def _keep_if_best(w: _Walk) -> None:
    if w.registers[COST] < w.registers[BEST]:
        w.registers[BEST] = w.registers[COST]
        w.registers[WORK] += len(w.world) // 4
        for v in range(len(w.world)):
            w.best[v] = w.world[v]


@helper
def _descend(w: _Walk) -> None:
    """Make improving moves until there is none."""
    while w.registers[PENDING]:
        k = below(w.random, w.registers[PENDING])
        w.registers[PENDING] -= 1
        v, w.pending[k] = w.pending[k], w.pending[w.registers[PENDING]]
        w.is_pending[v] = False
        score, best = w.score[w.state_start[v] : w.state_start[v + 1]], w.world[v]
        for state in range(len(score)):
            if score[state] < score[best]:
                best = state
        w.registers[WORK] += 10 + len(score)
        if best != w.world[v]:
            _move(w, v, best)
    _keep_if_best(w)


@kernel_of(int)
def _guide(w: _Walk, allowance: int) -> None:
    """Descend and penalise by turns, for an allowance of work."""
    t, penalty = w.tables, w.registers[PENALTY]
    most = TOP // len(w.entry)  # a score that overflowed would let the descent go round for ever
    while w.registers[WORK] < allowance:
        _descend(w)
        highest = 0.0
        for table in range(len(w.entry)):
            if w.utility[table] < 0:
                entry = w.entry[table]
                w.utility[table] = w.plain[entry] / (
                    1 + (t.values[entry] - w.plain[entry]) / penalty
                )
            highest = max(highest, w.utility[table])
        for table in range(len(w.entry)):
            if w.utility[table] == highest and t.values[w.entry[table]] + penalty < most:
                t.values[w.entry[table]] += penalty
                w.utility[table] = -1.0
                for v in t.scope[t.scope_start[table] : t.scope_start[table + 1]]:
                    w.score[w.state_start[v] + w.world[v]] += penalty
                    _wake(w, v)
        w.registers[WORK] += 20 + 2 * len(w.entry)


@kernel_of(int)
def _anneal(w: _Walk, temperature: float, allowance: int) -> None:
    while w.registers[WORK] < allowance:
        v = below(w.random, len(w.world))
        score = w.score[w.state_start[v] : w.state_start[v + 1]]
        state = below(w.random, len(score) - 1)
        state += state >= w.world[v]
        rise = score[state] - score[w.world[v]]
        w.registers[WORK] += 8
        if rise <= 0 or (
            rise < 16 * temperature and uniform(w.random) < math.exp(-rise / temperature)
        ):
            if rise > 0:
                _keep_if_best(w)
            _move(w, v, state)
    if temperature == 0:
        _descend(w)


class LocalSearch:
    def __init__(self, incumbent: Incumbent, tables: Tables, seed: int) -> None:
        """`tables` are the incumbent's, softened."""
        self._incumbent, self._rng = incumbent, np.random.default_rng(seed)
        count = len(tables.sizes)
        self._walk = _Walk(
            tables._replace(values=np.empty_like(tables.values)),
            tables.values,
            tables.strides(),
            *tables.incidence(),
            state_start=starts(tables.sizes),
            world=self._rng.integers(tables.sizes),
            entry=zeros(tables.number),
            score=zeros(int(tables.sizes.sum())),
            pending=zeros(count),
            is_pending=np.zeros(count, np.bool_),
            utility=np.zeros(tables.number),
            best=zeros(count),
            registers=zeros(5),
            random=stream(seed),
        )

    def guided(self, work: float, strength: float) -> Engine[Ints]:
        """Return the best world of a run of GLS+, whose penalty is `strength` usual moves."""
        w = self._walk
        rises = yield from self._restart()
        w.registers[PENALTY] = max(int(strength * np.median(rises)), 1)
        for allowance in slices():
            w.registers[WORK] = 0
            _guide(w, int(min(allowance, work)) + 1)
            work -= w.registers[WORK]
            yield self._report()
            if work <= 0:
                break
        return w.best.copy()

    def anneal(self, work: float, heat: float) -> Engine[Ints]:
        """Return the best world of a run that cools from `heat` times the costlier moves."""
        w = self._walk
        rises = yield from self._restart()
        hot, cold = np.quantile(rises, [0.8, 0.1]) * (heat, 0.2)
        steps = int(max(20, work / 5e6))
        for temperature in [*np.geomspace(max(hot, cold), cold, steps).tolist(), 0.0]:
            w.registers[WORK] = 0
            _anneal(w, temperature, int(work / steps))
            yield self._report()
        return w.best.copy()

    def _restart(self) -> Engine[Floats]:
        """Descend from a random world, and return the cost of each variable's cheapest move."""
        w = self._walk
        for piece in pieces(len(w.plain)):
            w.tables.values[piece] = w.plain[piece]
        w.world[:] = self._rng.integers(w.tables.sizes)
        w.registers[[BEST, WORK]] = TOP, 0
        self._offered = TOP
        _measure(w)
        _anneal(w, 0.0, 0)
        yield self._report() + len(w.plain)
        rise = w.score - np.repeat(w.score[w.state_start[:-1] + w.world], w.tables.sizes)
        least = np.minimum.reduceat(np.where(rise > 0, rise, TOP), w.state_start[:-1])
        return least[least < TOP].astype(np.float64) if least.min() < TOP else np.ones(1)

    def _report(self) -> int:
        """Offer the best world if it is new, and return the work since the last report."""
        w = self._walk
        if w.registers[BEST] < self._offered:
            self._offered = w.registers[BEST]
            self._incumbent.offer(w.best)
        return int(w.registers[WORK]) + 30_000
