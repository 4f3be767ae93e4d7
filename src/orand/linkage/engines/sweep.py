"""Sharing work between the gaps of a map.

The markers to one side of a cut matter only through the nearest selector of each meiosis, so one
pass from each end gives every gap its two flanks, as in Lander and Green (1987). A flank is
exponential in the selectors that are still open at its cut, so the map is cut only where they are
few, and the markers between a gap and its cuts are eliminated with the trait. With no cut at all,
that is elimination along the generations, as in Elston and Stewart (1971).
"""

import contextlib
from collections.abc import Callable

import numpy as np

from orand.linkage.engines.likelihood import CALL, TABLE, TooWide, plan_within_limits
from orand.linkage.model.builder import KNOWN
from orand.linkage.model.loci import FREE
from orand.linkage.model.network import Chromosome, Flank, Layout
from orand.linkage.settings import settings
from orand.model.tables import Tables
from orand.runtime.arrays import Floats, Ints, full, ints
from orand.runtime.engine import Engine
from orand.runtime.stopping import heed
from orand.solvers.inquiry import Inquiry
from orand.structure.graph import primal_graph
from orand.structure.min_fill import min_fill

NO_CUT = -1  # as the most bits of a flank
_TRIED = 128  # markers, whose order shows what a longer map costs
_AT_ONCE = 1 << 16  # selectors
_UNEVEN = 2  # how many times its part of the time left a run of markers may take
_BYTES_PER_ENTRY = 32  # of a flank that is kept, with room for the work around it


class _Pass:
    """A pass over the markers in one direction. A cut is the number of markers before it."""

    def __init__(self, chromosome: Chromosome, markers: Ints, inquiry: Inquiry) -> None:
        self._chromosome, self._markers, self._inquiry = chromosome, markers, inquiry
        selector = chromosome.loci.selector
        # For each marker and meiosis, the last marker so far at which that is not FREE.
        numbers = np.arange(len(markers), dtype=np.int32)
        self._nearest = (selector != FREE)[markers] * numbers[:, None]
        np.maximum.accumulate(self._nearest, out=self._nearest)
        self.bits = full(len(markers) + 1, NO_CUT)  # of the flank at each cut
        for first in range(0, len(markers), step := _AT_ONCE // selector.shape[1] + 1):
            heed()
            rows = slice(first, first + step)
            variables = np.sort(np.maximum(self._selectors(rows) // 2, KNOWN), axis=1)
            self.bits[1:][rows] = np.count_nonzero(np.diff(variables, prepend=KNOWN), axis=1)

    def _selectors(self, rows: slice | int) -> Ints:
        selector = self._chromosome.loci.selector
        nearest: Ints = selector[self._markers[self._nearest[rows]], np.arange(selector.shape[1])]
        return nearest

    def cuts_before(self, gaps: Ints, most_bits: int) -> Ints:
        """Return the last cut that is narrow enough, at or before each gap."""
        narrow = np.flatnonzero(self.bits <= most_bits)
        return narrow[narrow.searchsorted(gaps, side="right") - 1]

    def advance(
        self, flank: Flank | None, start: int, goal: int, most_bits: int
    ) -> Engine[Flank | None]:
        """Return the flank at the cut `goal`, from that at the cut `start`."""
        while start < goal:
            stop = min(start + settings.stride, goal)
            stop += int(np.argmax(self.bits[stop:] <= most_bits))
            flank = yield from self._absorb(flank, start, stop)
            start = stop
        return flank

    def _absorb(self, flank: Flank | None, start: int, stop: int) -> Engine[Flank]:
        network = self._chromosome.network(Layout(self._markers[start:stop], flank))
        selector = self._selectors(stop - 1)
        scope = ints(sorted({*(selector[selector // 2 > KNOWN] // 2).tolist()}))
        keep = network.variables_of(scope)
        network.stage[keep] = stop - start + 1
        share = min((stop - start) / (len(self._markers) - start) * _UNEVEN, 1)
        plan = yield from plan_within_limits(
            network.tables, self._inquiry, keep, stage=network.stage, share=share
        )
        joint = (yield from plan.run(network.tables.values)).log_joint.ravel()
        sizes, ends = self._chromosome.loci.tables.sizes, ints([0, len(joint)])
        message = Tables(sizes, ints([0, len(scope)]), scope, ends, joint + network.constant)
        return Flank(selector, self._markers[self._nearest[stop - 1]], message)


def visit_gaps(
    chromosome: Chromosome,
    locations: dict[int, int],
    visit: Callable[[int, Layout], Engine[None]],
    inquiry: Inquiry,
) -> Engine[None]:
    """Give each gap a layout of all the markers with the trait in that gap.

    A gap is named by the number of markers before it; `locations` says how many positions each has.
    """
    count, gaps = chromosome.loci.trait, ints(sorted(locations))
    if count <= 3:
        for gap in locations:
            yield from visit(gap, chromosome.with_trait(gap))
        return
    markers = np.arange(count)
    forward, backward = (_Pass(chromosome, way, inquiry) for way in (markers, markers[::-1]))
    if (bits := settings.flank_bits) is None:
        bits = yield from _most_bits(chromosome, forward, backward, locations, inquiry)
    firsts, lasts = forward.cuts_before(gaps, bits), backward.cuts_before(count - gaps, bits)
    waiting = list(zip(gaps.tolist(), firsts.tolist(), lasts.tolist()))
    held = max(inquiry.budget.memory // (_BYTES_PER_ENTRY << max(bits, 0)), 1)
    after, passed = None, 0
    while waiting:  # for more flanks than can be held, the forward pass is made again
        waiting, batch = waiting[:-held], waiting[-held:]
        flanks: list[Flank | None] = [None]
        for (_, start, _), (_, first, _) in zip([(0, 0, 0), *batch], batch):
            flanks.append((yield from forward.advance(flanks[-1], start, first, bits)))
        for gap, first, last in reversed(batch):
            after, passed = (yield from backward.advance(after, passed, last, bits)), last
            loci = np.insert(markers[first : count - last], gap - first, count)
            yield from visit(gap, Layout(loci, flanks.pop(), after))


def layout_around(chromosome: Chromosome, gap: int, inquiry: Inquiry) -> Engine[Layout]:
    """Return a layout with the trait in one gap: with flanks if they fit, or else whole."""
    layouts = [chromosome.with_trait(gap)]

    def note(_: int, layout: Layout) -> Engine[None]:
        layouts.append(layout)
        yield 0

    with contextlib.suppress(TooWide):
        yield from visit_gaps(chromosome, {gap: 1}, note, inquiry)
    return layouts[-1]


def _most_bits(
    chromosome: Chromosome,
    forward: _Pass,
    backward: _Pass,
    locations: dict[int, int],
    inquiry: Inquiry,
) -> Engine[int]:
    """Return the widest flank that is worth making, by a rough price of each choice."""
    loci, count = chromosome.loci, chromosome.loci.trait
    gaps, positions = ints(list(locations)), ints(list(locations.values()))
    widest = int(max(forward.bits.max(), backward.bits.max()))
    fitting = min(widest, (inquiry.budget.memory // _BYTES_PER_ENTRY).bit_length() - 1)
    planning = TABLE * (loci.tables.number + np.count_nonzero(loci.selector != FREE))
    dense = float(_flank_work(forward.bits).sum())
    if widest == fitting and dense < planning:
        return widest
    tried = chromosome.with_trait(int(gaps[0])).loci[max(gaps[0] - _TRIED // 2, 0) :][: _TRIED + 1]
    graph, part = primal_graph(chromosome.network(Layout(tried)).tables), (len(tried) - 1) / count
    order = yield from min_fill(graph, 0, inquiry.budget.seed, limit=dense * part)
    whole = dense if order is None else order.cost / part

    def price(bits: int) -> float:
        total, window = 0.0, np.full(len(gaps), count)
        for way, ends in ((forward, gaps), (backward, count - gaps)):
            cuts = way.cuts_before(ends, bits)
            made = np.flatnonzero(np.bincount(cuts)[1:]) + 1
            total += (CALL + 2 * _flank_work(way.bits[made])).sum()
            total += positions @ _flank_work(way.bits[cuts])
            total += cuts.max() / count * (planning + whole)
            window -= cuts
        return total + float(window @ (planning + positions * whole)) / count

    return min(range(NO_CUT, fitting + 1), key=price)


def _flank_work(bits: Ints) -> Floats:
    """Return the work of carrying flanks of these sizes across one locus."""
    return 2.0 * (bits + 1) * 2.0 ** np.minimum(bits, 200)
