"""Loci strung along a chromosome, as one network.

Each meiosis is a Markov chain over the loci at which its selector is not FREE; Haldane's map
function spans the others exactly. A founder's selectors are each fixed up to a swap, so between
two loci they share one more variable, which says whether the swap changes. The trait's position,
its location, is a variable too, so that one elimination serves many locations.
"""

import math
from typing import NamedTuple

import numpy as np

from orand.linkage.genetic_map import GeneticMap
from orand.linkage.model.builder import (
    KNOWN,
    TABLES,
    VARIABLES,
    Builder,
    add_variable,
    close_table,
    fill,
    new_builder,
    open_table,
)
from orand.linkage.model.genotypes import Pedigree
from orand.linkage.model.loci import FREE, Loci
from orand.model.tables import Tables
from orand.runtime.arrays import Flags, Floats, Floats2D, Ints, Ints2D, full, ints, zeros
from orand.runtime.kernels import expect, helper, inline, kernel

LOCATION = 1  # the variable whose states are the trait's locations
NOWHERE = np.zeros(1)  # the locations of the trait in a network that lacks it

_LOG_TWO = math.log(2)


class Flank(NamedTuple):
    """The markers to one side, summed over all but the nearest selector of each meiosis."""

    selector: Ints
    locus: Ints  # where each of those is
    message: Tables  # in the variables of the loci


class Layout(NamedTuple):
    """Some loci in the order of the map, and what lies before and after them."""

    loci: Ints
    before: Flank | None = None
    after: Flank | None = None


class Network(NamedTuple):
    """The likelihood is exp(constant + prior) times the sum of the tables' weights."""

    tables: Tables
    constant: float
    prior: float  # of each meiosis's first selector
    origin: Ints  # each variable's number among the loci's; KNOWN for swaps and the position
    stage: Ints  # the last step of the layout that needs each variable

    def variables_of(self, originals: Ints) -> Ints:
        """Return the numbers here of some of the loci's variables, which must be here."""
        order = np.argsort(self.origin, kind="stable")
        return order[np.searchsorted(self.origin, originals, sorter=order)]


class _Renumbering(NamedTuple):
    sizes: Ints  # of the loci's variables
    local: Ints  # their numbers in the network; all KNOWN between uses
    origin: Ints
    stage: Ints


@inline
def _local(r: _Renumbering, b: Builder, variable: int, step: int) -> int:
    if variable != KNOWN and r.local[variable] == KNOWN:
        r.local[variable] = add_variable(b, r.sizes[variable])
        r.origin[r.local[variable]] = variable
    local: int = r.local[variable]
    r.stage[local] = max(r.stage[local], step)
    return local


@kernel
def _copy(
    source: Tables, first: Ints2D, last: Ints2D, step: int, r: _Renumbering, b: Builder
) -> None:
    """Copy runs of variables and tables, the first of which belongs to this step."""
    for run in range(len(first)):
        for variable in range(first[run, VARIABLES], last[run, VARIABLES]):
            _local(r, b, variable, step + run)  # one that is in no table counts all the same
        for table in range(first[run, TABLES], last[run, TABLES]):
            place, entry = b.scope_start[b.used[TABLES]], b.start[b.used[TABLES]]
            for k in range(source.scope_start[table], source.scope_start[table + 1]):
                b.scope[place] = _local(r, b, source.scope[k], step + run)
                place += 1
            for k in range(source.start[table], source.start[table + 1]):
                b.values[entry] = source.values[k]
                entry += 1
            b.used[TABLES] += 1
            b.scope_start[b.used[TABLES]], b.start[b.used[TABLES]] = place, entry


class _Steps(NamedTuple):
    selector: Ints2D  # [step, meiosis]
    locus: Ints2D
    positions: Floats2D  # [side, marker]
    trait: int
    locations: Floats2D  # [side, location]
    previous: Ints  # the last step so far in which each meiosis is not FREE


@inline
def _position(steps: _Steps, meiosis: int, locus: int, location: int) -> float:
    if locus == steps.trait:
        return float(steps.locations[meiosis % 2, location])
    return float(steps.positions[meiosis % 2, locus])


@helper
def _link(steps: _Steps, meiosis: int, step: int, swap: int, r: _Renumbering, b: Builder) -> None:
    earlier = steps.previous[meiosis]
    here, there = steps.locus[step, meiosis], steps.locus[earlier, meiosis]
    one, two = steps.selector[earlier, meiosis], steps.selector[step, meiosis]
    first, second = _local(r, b, one // 2, step), _local(r, b, two // 2, step)
    position = LOCATION if steps.trait in (here, there) else KNOWN
    entries = open_table(b, (position, first, second, swap))
    length = entries // b.sizes[position]
    for location in range(b.sizes[position]):
        begin = _position(steps, meiosis, there, location)
        theta = -0.5 * math.expm1(-0.02 * abs(_position(steps, meiosis, here, location) - begin))
        crossed, kept = np.log(theta), math.log1p(-theta)
        for k in range(location * length, (location + 1) * length):
            odd = (one + two + b.state[first] + b.state[second] + b.state[swap]) % 2
            fill(b, k, crossed if odd else kept)
    close_table(b)


@kernel
def _link_steps(
    pedigree: Pedigree, swaps: Flags, steps: _Steps, r: _Renumbering, b: Builder
) -> int:
    """Add the recombination tables. Return the number of chains, less one for each founder whose
    swap is fixed.
    """
    chains = 0
    for who in range(len(swaps)):
        meioses = pedigree.meioses[pedigree.meiosis_start[who] : pedigree.meiosis_start[who + 1]]
        started = 0
        for step in range(len(steps.selector)):
            swap = KNOWN
            for meiosis in meioses:
                if steps.selector[step, meiosis] == FREE:
                    continue
                if steps.previous[meiosis] < 0:
                    _local(r, b, steps.selector[step, meiosis] // 2, step)
                    started += 1
                else:
                    if swaps[who] and swap == KNOWN:
                        swap = add_variable(b, 2)
                        r.stage[swap] = step
                    _link(steps, meiosis, step, swap, r, b)
                steps.previous[meiosis] = step
        chains += started - 1 if swaps[who] and started else started
    return chains


class Chromosome:
    """A family's loci with the map of its markers."""

    def __init__(self, family: str, loci: Loci, genetic_map: GeneticMap) -> None:
        self.family, self.loci, self.map = family, loci, genetic_map
        self._local = zeros(len(loci.tables.sizes))
        first, tables = loci.start[:, TABLES], loci.tables
        ends = [loci.start[:, VARIABLES], first, tables.scope_start[first], tables.start[first]]
        self._room = np.diff(ends).T  # the variables, tables, places and entries of each locus

    @property
    def nbytes(self) -> int:
        loci = self.loci
        arrays = (*loci.pedigree, *loci.tables, loci.variable, loci.code, loci.selector, loci.start)
        return sum(array.nbytes + 150 for array in (*arrays, self._local, self._room))

    def tables_in(self, layout: Layout) -> int:
        """Return the most tables that the network of a layout can have, without its flanks."""
        links = np.count_nonzero(self.loci.selector != FREE, axis=1)
        return int((self._room[:, 1] + links)[layout.loci].sum())

    def with_trait(self, gap: int) -> Layout:
        """Return the layout of every marker, with the trait after this many of them."""
        return Layout(np.insert(np.arange(self.loci.trait), gap, self.loci.trait))

    def network(self, layout: Layout, locations: Floats = NOWHERE) -> Network:
        """Return a layout's network for these locations, which must all lie in the trait's gap."""
        loci, steps = self.loci, self._steps(layout, locations)
        ends = (layout.before, 0), (layout.after, len(steps.locus) - 1)
        flanks = [(flank, step) for flank, step in ends if flank]
        b = self._builder(layout, steps, [flank.message for flank, _ in flanks])
        add_variable(b, len(locations))
        r = _Renumbering(loci.tables.sizes, self._local, zeros(len(b.sizes)), zeros(len(b.sizes)))
        try:
            for flank, step in flanks:
                _copy(flank.message, ints([[0, 0]]), ints([[0, flank.message.number]]), step, r, b)
            first, last = loci.start[layout.loci], loci.start[layout.loci + 1]
            _copy(loci.tables, first, last, int(layout.before is not None), r, b)
            chains = _link_steps(loci.pedigree, loci.swap, steps, r, b)
        finally:
            count = b.used[VARIABLES]
            self._local[r.origin[:count]] = KNOWN
        constant = float(b.constant[0] + loci.constant[layout.loci].sum())
        return Network(b.tables(), constant, -chains * _LOG_TWO, r.origin[:count], r.stage[:count])

    def _steps(self, layout: Layout, locations: Floats) -> _Steps:
        meioses = self.loci.selector.shape[1]
        parts = [(self.loci.selector[layout.loci], layout.loci[:, None].repeat(meioses, axis=1))]
        if layout.before:
            parts.insert(0, (layout.before.selector[None], layout.before.locus[None]))
        if layout.after:
            parts.append((layout.after.selector[None], layout.after.locus[None]))
        selector, locus = map(np.concatenate, zip(*parts))
        placed = self.map.place(locations)
        return _Steps(selector, locus, self.map.by_sex, self.loci.trait, placed, full(meioses, -1))

    def _builder(self, layout: Layout, steps: _Steps, messages: list[Tables]) -> Builder:
        variables, tables, places, entries = self._room[layout.loci].sum(axis=0).tolist()
        links = int(np.count_nonzero(steps.selector != FREE))
        variables += int(self._room[-1, 1])  # each of the trait's tables may bring one
        tables += links + sum(message.number for message in messages)
        places += 4 * links + sum(len(message.scope) for message in messages)
        entries += 8 * (links + 2 * len(steps.previous) * steps.locations.shape[1])
        entries += sum(len(message.values) for message in messages)
        expect(100 * tables + 2 * entries)
        return new_builder(variables + 2 * links + 1, tables, places, entries)
