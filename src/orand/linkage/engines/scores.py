"""LOD scores as they are found, and certain bounds on those of families that are too wide."""

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from orand.linkage.engines.likelihood import Impossible, has_room
from orand.linkage.model.network import NOWHERE, Chromosome, Layout
from orand.linkage.settings import settings
from orand.model.answers import LOG_TEN
from orand.runtime.arrays import Floats, Ints, ints
from orand.runtime.clock import off_the_clock
from orand.runtime.engine import Engine, Task
from orand.solvers.inquiry import Inquiry
from orand.solvers.sums.hub import SumQuestion

_BYTES_A_TOTAL = 150  # by name
_BYTES_A_TABLE = 1200  # of a network that is bounded
_ANY = np.array([[-np.inf], [np.inf]])


class Scores:
    """The record of LOD scores, as [family, score]. A value that is not known yet is NaN."""

    def __init__(self, count: int, families: int, inquiry: Inquiry) -> None:
        inquiry.reserve(9 * count * families + _BYTES_A_TOTAL * count)
        self.value = np.full((families, count), np.nan)
        self.proved = np.zeros(self.value.shape, np.bool_)
        self.bounds: dict[int, Floats] = {}  # of the families that have any: lower, and upper
        self.bounding = False

    def prove(self, scores: Ints | slice, family: int, lods: Floats) -> None:
        self.value[family, scores] = lods
        self.proved[family, scores] = True

    def take(self, families: slice, other: "Scores") -> None:
        """Enter the record of some families that were scored elsewhere."""
        better = ~self.proved[families] & ~np.isnan(other.value)
        np.copyto(self.value[families], other.value, where=better)
        self.proved[families] |= other.proved
        self.bounds |= {families.start + family: ends for family, ends in other.bounds.items()}
        self.bounding |= other.bounding

    def ends(self) -> Floats:
        """Return the lower and upper bounds, as [end, family, score]."""
        ends = np.where(self.proved, self.value, _ANY[..., None])
        for family in self.bounds:
            ends[:, family] = self._ends_of(family)
        return ends

    def _ends_of(self, family: int) -> Floats:
        return np.where(self.proved[family], self.value[family], self.bounds.get(family, _ANY))

    def totals(self) -> Floats:
        """Return the values, lower bounds and upper bounds of all families together."""
        value = self.value.sum(axis=0)
        whole = np.asarray(self.proved.all(axis=1))
        ends = np.tile(value if whole.all() else self.value.sum(0, where=whole[:, None]), (2, 1))
        never = ends[1] == -np.inf
        with np.errstate(invalid="ignore"):
            for family in np.flatnonzero(~whole).tolist():
                own = self._ends_of(family)
                ends, never = ends + own, never | (own[1] == -np.inf)
        return np.where(never, -np.inf, np.vstack([value, ends]))

    def widest(self) -> tuple[float, float]:
        """Return the bounds of the total that is least certain."""
        if not self.bounding:
            return -math.inf, math.inf
        return widest_of(*self.totals()[1:])


def widest_of(lower: Floats, upper: Floats) -> tuple[float, float]:
    widest = np.subtract(upper, lower, np.zeros_like(upper), where=upper > lower).argmax()
    return float(lower[widest]), float(upper[widest])


@dataclass(eq=False)
class _BoundedSum:
    """What is known of log10 of one likelihood."""

    chromosome: Chromosome
    layout: Layout
    locations: Floats
    estimate: float = math.nan
    lower: float = -math.inf
    upper: float = 0.0
    exact: bool = False

    def improve(self, work: int, inquiry: Inquiry, changed: Callable[[], None]) -> Engine[None]:
        """Tighten the bounds for this much work. It starts afresh, since only one engine at a time
        can have the memory.
        """
        with off_the_clock():
            from orand.solvers.sums.rounds import Rounds

        network = self.chromosome.network(self.layout, self.locations)
        allowed = np.ones(network.tables.sizes.sum(), np.bool_)
        question = SumQuestion(network.tables, allowed, inquiry)
        shift = (network.constant + network.prior) / LOG_TEN
        left = question.problem.tables
        if left.number:
            engine = Rounds(left, question.record, inquiry.budget).run()
        else:
            engine = question.engine()
        with contextlib.closing(Task(engine)) as task:
            while True:
                estimate, lower, upper = question.log10()
                self.estimate = self.estimate if estimate is None else estimate + shift
                self.lower = max(self.lower, lower + shift)
                self.upper = min(self.upper, upper + shift)
                if question.record.exact:
                    self.lower, self.upper, self.exact = self.estimate, self.estimate, True
                changed()
                if self.exact or task.done or task.spent >= work:
                    return
                yield from task.advance(1)


class Unproved(NamedTuple):
    """One family's score that is still to be bounded."""

    scores: Scores
    score: int
    family: int
    chromosome: Chromosome
    layout: Layout  # without flanks
    location: float
    guessed: bool = False  # by something better than a ratio of estimates


def bound_scores(unproved: list[Unproved], inquiry: Inquiry) -> Engine[None]:
    """Bound each likelihood in turn, for ever longer, until all are exact. Where there is no room
    for that, a score keeps its estimate, and one without any is refused."""
    nulls: dict[tuple[Chromosome, bytes], _BoundedSum] = {}
    ratios: dict[int, tuple[_BoundedSum, _BoundedSum, _BoundedSum]] = {}
    users: dict[_BoundedSum, list[int]] = {}
    needs: dict[tuple[Chromosome, int], int] = {}  # bytes, by number of loci
    for at, (scores, _, _, chromosome, layout, location, guessed) in enumerate(unproved):
        scores.bounding = True
        if (size := (chromosome, len(layout.loci))) not in needs:
            needs[size] = _BYTES_A_TABLE * chromosome.tables_in(layout)
        if guessed and not has_room(inquiry, needs[size]):
            continue
        inquiry.reserve(0, needs[size])
        trait = chromosome.loci.trait
        alone, markers = (
            nulls.setdefault(
                (chromosome, loci.tobytes()), _BoundedSum(chromosome, Layout(loci), NOWHERE)
            )
            for loci in (ints([trait]), layout.loci[layout.loci != trait])
        )
        ratios[at] = alone, markers, _BoundedSum(chromosome, layout, np.array([location]))
        for part in ratios[at]:
            users.setdefault(part, []).append(at)
    work = settings.first_allowance
    while open_sums := [part for part in users if not part.exact]:
        for part in open_sums:

            def changed(part: _BoundedSum = part) -> None:
                for at in users[part]:
                    _note_ratio(unproved[at], *ratios[at])

            yield from part.improve(work, inquiry, changed)
            if part.upper == -math.inf and part.locations is NOWHERE:
                raise Impossible(part.chromosome.family)
        work *= 4


def _note_ratio(
    cell: Unproved, trait: _BoundedSum, markers: _BoundedSum, both: _BoundedSum
) -> None:
    """Write a score and its bounds from what is known of its three likelihoods."""
    scores = cell.scores
    if -math.inf in (trait.upper, markers.upper):
        return
    # The trait and the markers together are no likelier than the markers alone.
    linked = min(both.upper - markers.lower, 0) if both.upper > -math.inf else -math.inf
    upper = linked - trait.lower if linked > -math.inf else linked
    lower = min(both.lower - markers.upper - trait.upper, upper)
    at, exact = (cell.family, cell.score), trait.exact and markers.exact and both.exact
    lower = upper if exact else lower
    if cell.family not in scores.bounds:
        scores.bounds[cell.family] = _ANY.repeat(scores.value.shape[1], axis=1)
    scores.bounds[cell.family][:, cell.score] = lower, upper
    estimate = both.estimate - markers.estimate - trait.estimate
    estimate = scores.value[at] if cell.guessed else estimate
    scores.value[at] = upper if exact else np.clip(estimate, lower, upper)
    scores.proved[at] = exact
