"""Simulated annealing for quadratic costs of two-state variables: spin glasses and maximum cuts.

As spins of 1 and -1, such tables are a field on each variable and a coupling on each pair. A sweep
then costs one comparison for each variable that stays, against noise that was drawn beforehand
(Isakov, Zintchenko, Ronnow and Troyer, 2015). Single flips cannot turn a strongly coupled domain.
So spins that keep their relative signs in several good worlds are also merged into blocks, and the
blocks are annealed (genetic renormalisation; Houdayer and Martin, 1999).

Floats only steer the search: the incumbent scores each world again.
"""

import itertools
from typing import NamedTuple

import numpy as np

from orand.model.tables import Tables
from orand.records.incumbent import Incumbent
from orand.runtime.arrays import TOP, Floats, Ints, Offsets, grouped, ints
from orand.runtime.engine import SLICE, Engine, Task, measured
from orand.runtime.kernels import expect, kernel
from orand.runtime.randomness import Stream, below, stream
from orand.structure.components import leader_of

SPIN_BYTES = 150  # Each place in a scope takes so much.

_ENERGY, _LEAST = range(2)
_NOISE = 1 << 12  # There are so many draws, besides one for each variable.
_FEWEST_SWEEPS, _MOST_SWEEPS = 100, 30_000
_HOT, _COLD = 0.09, 0.001  # Such shares of the variables go uphill in the first and last sweep.
_POPULATION = 16


class _Glass(NamedTuple):
    """The energy of spins s is `field @ s` plus `coupling[k] * s[one[k]] * s[other[k]]`."""

    field: Floats
    one: Ints
    other: Ints
    coupling: Floats

    def energy(self, spin: Floats) -> float:
        return float(self.field @ spin + self.coupling @ (spin[self.one] * spin[self.other]))

    def merged(self, spin: Floats, block: Ints, count: int) -> "_Glass":
        """The glass of blocks, each of which keeps the relative signs that it has in `spin`."""
        one, other = block[self.one], block[self.other]
        keys = (np.minimum(one, other) * count + np.maximum(one, other))[one != other]
        keys, pair = np.unique(keys, return_inverse=True)
        terms = (self.coupling * spin[self.one] * spin[self.other])[one != other]
        field = np.bincount(block, self.field * spin, count)
        coupling = np.bincount(pair, terms).astype(float)
        return _Glass(field.astype(float), *np.divmod(keys, count), coupling)


class _Chain(NamedTuple):
    start: Offsets
    neighbour: Offsets
    coupling: Floats  # Couplings are doubled, since a flip moves a spin by 2.
    spin: Floats
    field: Floats  # A variable's terms add up to this when its spin is 1.
    best: Floats
    energy: Floats  # The present energy and that of `best` are counted from the start's.
    noise: Floats
    random: Stream


def is_quadratic(tables: Tables) -> bool:
    """Whether every table is over one or two variables of two states, and forbids nothing."""
    is_pairwise = np.diff(tables.scope_start).max(initial=0) == 2
    return bool(is_pairwise and (tables.sizes == 2).all() and (tables.values < TOP).all())


@kernel
def _sweep(c: _Chain, temperatures: Floats, uphill: Floats) -> int:
    """Sweep once at each temperature, count the flips that go uphill, and return the work."""
    count, energy, work = len(c.spin), c.energy[_ENERGY], 0
    for step in range(len(temperatures)):
        noise, limit, risen = c.noise[below(c.random, _NOISE) :], -temperatures[step] / 2, 0
        for variable in range(count):
            spin = c.spin[variable]
            held = spin * c.field[variable]
            if held > limit * noise[variable]:
                c.spin[variable], energy, risen = -spin, energy - 2 * held, risen + (held < 0)
                for place in range(c.start[variable], c.start[variable + 1]):
                    c.field[c.neighbour[place]] -= spin * c.coupling[place]
                work += 12 + int(c.start[variable + 1] - c.start[variable]) // 2
        if energy < c.energy[_LEAST]:
            c.energy[_LEAST] = energy
            for variable in range(count):
                c.best[variable] = c.spin[variable]
        uphill[step] = risen
    c.energy[_ENERGY] = energy
    return work + count * len(temperatures)


@kernel
def _join(parent: Ints, one: Ints, other: Ints, blocks: int) -> None:
    """Join the ends of each pair in turn until so many blocks are left, and name each by a root."""
    left = len(parent)
    for pair in range(len(one)):
        first, second = leader_of(parent, one[pair]), leader_of(parent, other[pair])
        if first != second and left > blocks:
            parent[first], left = second, left - 1
    for variable in range(len(parent)):
        parent[variable] = leader_of(parent, variable)


def glass_of(tables: Tables) -> _Glass:
    """The spins of the tables, of which 1 stands for state 0."""
    count, arities = len(tables.sizes), np.diff(tables.scope_start)
    ones, pairs = (tables.select(np.flatnonzero(arities == arity)) for arity in (1, 2))
    signs = ints([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])  # two spins, and both
    terms = pairs.values.reshape(-1, 4) @ signs / 4
    field = np.bincount(pairs.scope, terms[:, :2].ravel(), count)
    field += np.bincount(ones.scope, (ones.values[::2] - ones.values[1::2]) / 2, count)
    one, other = pairs.scope.reshape(-1, 2).T.copy()
    return _Glass(field.astype(float), one, other, terms[:, 2].copy())


def anneal(tables: Tables, incumbent: Incumbent, seed: int = 0) -> Engine[None]:
    """Offer ever better worlds of tables that are quadratic. It never ends, and proves nothing."""
    return _Annealer(glass_of(tables), incumbent, seed).run()


class _Annealer:
    def __init__(self, glass: _Glass, incumbent: Incumbent, seed: int) -> None:
        self._glass, self._incumbent, self._least = glass, incumbent, np.inf
        self._luck, self._random = np.random.default_rng(seed), stream(seed)
        self._population: dict[float, Floats] = {}  # Energies are the keys, to keep out copies.

    def run(self) -> Engine[None]:
        """Ever longer runs from nothing alternate with work on blocks, as much while it pays."""
        start, share = np.ones(len(self._glass.field)), 1.0
        strengths = np.abs(self._glass.coupling)
        # Couplings of very different strengths make domains, which only blocks can turn.
        least_share = 1.0 if strengths.std() > strengths.mean() else 0.2
        for run in itertools.count():
            sweeps = int(min(_FEWEST_SWEEPS * 1.2 ** min(run, 100), _MOST_SWEEPS))
            spin, spent = yield from measured(self._annealed(self._glass, start, sweeps))
            self._admit(spin)
            if run >= 2:
                least = self._least
                yield from Task(self._cross(sweeps)).advance(share * spent)
                share = 2.0 if self._least < least else max(0.9 * share, least_share)

    def _cross(self, sweeps: int) -> Engine[None]:
        """Anneal the blocks on which some members of the population agree, again and again."""
        glass, luck, count = self._glass, self._luck, len(self._glass.field)
        while True:
            members = list(self._population.values())
            parents = [members[k] for k in luck.permutation(len(members))[: luck.integers(2, 7)]]
            signs = sum(spin[glass.one] * spin[glass.other] for spin in parents)
            agreed = np.flatnonzero(np.abs(signs) == len(parents))
            strength = -(glass.coupling * signs)[agreed] * luck.uniform(1, 2, len(agreed))
            agreed = agreed[np.argsort(-strength)]
            parent, blocks = np.arange(count), int(count ** luck.uniform(0.5, 0.9))
            expect(20 * len(agreed))
            _join(parent, glass.one[agreed], glass.other[agreed], blocks)
            roots, block = np.unique(parent, return_inverse=True)
            merged = glass.merged(parents[0], block, len(roots))
            yield 200_000 + 100 * len(glass.coupling)
            turned = yield from self._annealed(merged, np.ones(len(roots)), min(sweeps, 1000))
            self._admit((yield from self._annealed(glass, parents[0] * turned[block], 0)))

    def _admit(self, spin: Floats) -> None:
        """Offer a world, and keep it in place of the nearest worse member of a full population."""
        energy, population = self._glass.energy(spin), self._population
        if energy < self._least:
            self._least = energy
            self._incumbent.offer(ints(spin < 0))
        population[energy] = spin
        if len(population) > _POPULATION:
            worse = [key for key in population if key > energy] or [energy]
            del population[max(worse, key=lambda key: abs(population[key] @ spin))]

    def _annealed(self, glass: _Glass, spin: Floats, sweeps: int) -> Engine[Floats]:
        """The best spins of a run. It first finds its temperatures; with no sweeps, it descends."""
        ends = np.column_stack([glass.one, glass.other]).ravel()
        start, places = grouped(ends, len(spin))
        neighbour, coupling = ends[places ^ 1], glass.coupling[places >> 1]
        field = glass.field + np.bincount(ends[places], coupling * spin[neighbour], len(spin))
        noise = self._luck.exponential(size=len(spin) + _NOISE)
        links = start.astype(np.uint64), neighbour.astype(np.uint64), 2 * coupling
        chain = _Chain(*links, spin.copy(), field, spin.copy(), np.zeros(2), noise, self._random)
        yield 100_000 + 30 * len(ends)
        if sweeps:
            ladder = np.abs(field).max() * np.geomspace(1, 1e-4, _FEWEST_SWEEPS // 2)
            uphill = (yield from _sweeps(chain, ladder)) / len(spin)
            hot, cold = (ladder[np.count_nonzero(uphill[1:] > share)] for share in (_HOT, _COLD))
            yield from _sweeps(chain, np.append(ladder[:5], np.linspace(hot, cold, sweeps)))
        yield from _sweeps(chain, np.zeros(5))
        return chain.best


def _sweeps(chain: _Chain, temperatures: Floats) -> Engine[Floats]:
    """Sweep at each temperature, a slice at a time. Returns how many flips went uphill in each."""
    uphill, count = np.zeros(len(temperatures)), len(chain.spin)
    stride = SLICE // (5 * count + len(chain.coupling) // 4) + 1
    for first in range(0, len(temperatures), stride):
        part = slice(first, first + stride)
        expect(10 * count * len(uphill[part]))
        yield 20_000 + _sweep(chain, temperatures[part], uphill[part])
    return uphill
