"""Simulated annealing for marginal MAP, with many of the summed variables summed exactly.

Summed variables that share no table are independent given all the others, so the logarithm of
their sum is a term for each, over its own states. The walk changes one of the other variables at a
time, and treats those of them that are summed as if they were maximised. Its value is therefore a
lower bound on the sum of its assignment, and much closer to it than the weight of one world.
"""

import math
from typing import NamedTuple

import numpy as np

from orand.model.tables import Tables
from orand.runtime.arrays import Flags, Floats, Ints, full, grouped, owners, runs, starts, zeros
from orand.runtime.engine import Engine, slices
from orand.runtime.kernels import helper, inline, kernel
from orand.runtime.randomness import Stream, below, stream, uniform

_FORBIDDEN = -1e6  # stands for the logarithm of zero, so that the walk may start anywhere
_NEGLIGIBLE = -16.0  # the logarithm of a term of a sum, beside the largest
_LEAST_LOSS = 1e-6
_ROUNDS = 4  # of the search for independent variables


class _Walk(NamedTuple):
    values: Floats
    state_start: Ints
    moving: Ints  # the variables that are not summed exactly
    start: Ints  # for each variable, a run of its tables in which those of one owner are together
    table: Ints
    stride: Ints  # of the variable in that table
    owner: Ints  # of each table: its variable that is summed exactly, or -1
    owner_stride: Ints
    world: Ints  # an owner has state 0
    entry: Ints  # of each table, at the world
    logs: Floats  # for each state of an owner, the sum of its tables
    total: Floats  # for each owner, the logarithm of its sum
    trial_logs: Floats  # the same two, after the move that was tried last
    trial_total: Floats
    loss: Floats  # for each variable, the least that a move was seen to lose
    random: Stream


@inline
def _value(w: _Walk, entry: int) -> float:
    value: float = max(w.values[entry], _FORBIDDEN)
    return value


@helper
def _gain(w: _Walk, variable: int, step: int) -> tuple[float, int]:
    """Return what a change of state would gain, and the work of finding that out."""
    gain, k, end = 0.0, w.start[variable], w.start[variable + 1]
    work = 20 + 4 * (end - k)
    while k < end and w.owner[w.table[k]] < 0:
        entry = w.entry[w.table[k]]
        gain += _value(w, entry + step * w.stride[k]) - _value(w, entry)
        k += 1
    while k < end:
        owner = w.owner[w.table[k]]
        first, last = w.state_start[owner], w.state_start[owner + 1]
        for state in range(first, last):
            w.trial_logs[state] = w.logs[state]
        while k < end and w.owner[w.table[k]] == owner:
            entry, shift = w.entry[w.table[k]], step * w.stride[k]
            for state in range(first, last):
                w.trial_logs[state] += _value(w, entry + shift) - _value(w, entry)
                entry += w.owner_stride[w.table[k]]
            work += 8 * (last - first)
            k += 1
        top, total = -math.inf, 0.0
        for state in range(first, last):
            top = max(top, w.trial_logs[state])
        for state in range(first, last):
            if w.trial_logs[state] - top > _NEGLIGIBLE:
                total += math.exp(w.trial_logs[state] - top)
        w.trial_total[owner] = top + math.log(total)
        gain += w.trial_total[owner] - w.total[owner]
    return gain, work


@helper
def _move(w: _Walk, variable: int, step: int) -> None:
    """Make the change that `_gain` tried last."""
    w.world[variable] += step
    for k in range(w.start[variable], w.start[variable + 1]):
        w.entry[w.table[k]] += step * w.stride[k]
        owner = w.owner[w.table[k]]
        if owner >= 0:
            w.total[owner] = w.trial_total[owner]
            for state in range(w.state_start[owner], w.state_start[owner + 1]):
                w.logs[state] = w.trial_logs[state]


@kernel
def _sweep(
    w: _Walk, heat: float, cooling: float, done: int, end: int, most: int
) -> tuple[int, int]:
    """Visit the variables in turn, from visit `done` up to `end`, and try each of their states.

    The heat falls by `cooling` with each visit. Returns the work, and the visit to go on from.
    """
    work = 0
    while done < end and work < most:
        variable, now = w.moving[done % len(w.moving)], max(heat - cooling * done, 0.0)
        size = w.state_start[variable + 1] - w.state_start[variable]
        before, offset = w.world[variable], below(w.random, size)
        for turn in range(size):
            state = (turn + offset) % size
            if state != before:
                step = state - w.world[variable]
                gain, spent = _gain(w, variable, step)
                work += spent
                if gain < -_LEAST_LOSS:
                    w.loss[variable] = min(w.loss[variable], -gain)
                # Ties and losses are taken half as often, or binary variables would move in step.
                luck = 2 * uniform(w.random) + 1e-300
                if gain > _LEAST_LOSS or (luck < 1 and gain > now * math.log(luck) - _LEAST_LOSS):
                    _move(w, variable, step)
        done += 1
    return work, done


def independent(tables: Tables, among: Flags) -> Flags:
    """Return some of these variables of which no two share a table, larger domains first."""
    chosen, open_, table = np.zeros_like(among), among.copy(), owners(tables.scope_start)
    luck, first = np.random.default_rng(0).random(len(among)), tables.scope_start[:-1]
    for _ in range(_ROUNDS):
        rank = ((tables.sizes + luck) * open_)[tables.scope]
        wins = open_.copy()
        wins[tables.scope[rank < np.maximum.reduceat(rank, first)[table]]] = False
        chosen |= wins
        open_[tables.scope[np.logical_or.reduceat(wins[tables.scope], first)[table]]] = False
    return chosen


class Annealing:
    """Walks over simplified tables of logarithms, in which some variable is maximised."""

    def __init__(self, tables: Tables, maximised: Flags, seed: int) -> None:
        self._tables, self._strides = tables, tables.strides()
        self._owns, table = independent(tables, ~maximised), owners(tables.scope_start)
        owner, owner_stride = full(tables.number, -1), zeros(tables.number)
        own = self._owns[tables.scope]
        owner[table[own]], owner_stride[table[own]] = tables.scope[own], self._strides[own]
        by_owner = np.argsort(owner[table], kind="stable")
        start, order = grouped(tables.scope[by_owner], len(maximised))
        places, state_start = by_owner[order], starts(tables.sizes)
        count, states = len(maximised), int(state_start[-1])
        self._walk = _Walk(
            tables.values,
            state_start,
            np.flatnonzero(~self._owns),
            start,
            table[places],
            self._strides[places],
            owner,
            owner_stride,
            world=zeros(count),
            entry=zeros(tables.number),
            logs=np.zeros(states),
            total=np.zeros(count),
            trial_logs=np.zeros(states),
            trial_total=np.zeros(count),
            loss=np.zeros(count),
            random=stream(seed),
        )
        self.typical_loss = 0.0  # of a variable's best move, at the end of the last run

    def run(self, world: Ints, heat: float, sweeps: int) -> Engine[tuple[float, Ints]]:
        """Cool from a world and a heat down to none; return the value and the world reached."""
        w, done, allowances = self._walk, 0, slices()
        self._place(world)
        cooling = heat / (len(w.moving) * sweeps)
        for end in len(w.moving) * np.array([sweeps + 1, sweeps + 2]):
            w.loss[:] = math.inf
            while done < end:
                work, done = _sweep(w, heat, cooling, done, int(end), next(allowances))
                yield work
        if len(losses := w.loss[w.loss < -_FORBIDDEN / 2]):
            self.typical_loss = float(np.median(losses))
        yield 200_000 + 100 * len(w.table)
        return self._place(w.world), w.world.copy()

    def _place(self, world: Ints) -> float:
        """Put the walk at a world, and return its value."""
        w, tables = self._walk, self._tables
        w.world[:] = world * ~self._owns
        steps = starts(self._strides * w.world[tables.scope])[tables.scope_start]
        w.entry[:] = tables.start[:-1] + np.diff(steps)
        owned = np.flatnonzero(w.owner >= 0)
        start, states = runs(w.state_start, w.owner[owned])
        run = owners(start)
        table, state = owned[run], np.arange(len(run)) - start[run]
        entries = w.entry[table] + w.owner_stride[table] * state
        w.logs[:] = np.bincount(states, np.maximum(w.values[entries], _FORBIDDEN), len(w.logs))
        w.total[:] = np.logaddexp.reduceat(w.logs, w.state_start[:-1])
        plain = np.maximum(w.values[w.entry[w.owner < 0]], _FORBIDDEN)
        return float(plain.sum() + w.total[self._owns].sum())
