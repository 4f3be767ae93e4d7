"""Every family's score at locations along the chromosomes.

A score is log10 of the likelihood of a trait at a location, over that with the trait unlinked. The
cheap and certain comes first, for all chromosomes: the families whose vectors can be listed, on
threads; then those that can be eliminated; and last estimates and bounds for the rest.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from orand.linkage.engines.building import build_family
from orand.linkage.engines.likelihood import (
    CALL,
    Impossible,
    Likelihood,
    TooWide,
    affordable,
    log_likelihood,
    share_of,
)
from orand.linkage.engines.scores import Scores, Unproved, bound_scores
from orand.linkage.engines.small_families import Listed, Routes, SmallFamilies
from orand.linkage.engines.sweep import visit_gaps
from orand.linkage.model.loci import Loci
from orand.linkage.model.network import Chromosome, Layout
from orand.linkage.settings import settings
from orand.linkage.study import Family, Study
from orand.model.answers import LOG_TEN
from orand.runtime.arrays import Flags, Floats, grouped, ints
from orand.runtime.budget import Budget
from orand.runtime.engine import Engine, Task
from orand.runtime.memory import LEAST_CAP
from orand.runtime.workers import together
from orand.solvers.inquiry import Inquiry


class TraitModel:
    """How a family's phenotypes depend on inheritance: here, by the study's disease model."""

    def prepare(self, study: Study, inquiry: Inquiry) -> Engine[None]:
        """Work out what all chromosomes share, before any is scored."""
        yield from ()

    def wanted(self, family: Family) -> Flags | bool:
        """Return the people who matter even if they have no data."""
        return False

    def ratios(self, small: SmallFamilies, listed: Listed, family: Family) -> Engine[Floats]:
        """Return P(phenotypes | v) / P(phenotypes) for each of the listed vectors v."""
        return small.trait_ratios(listed)

    def loci(self, study: Study, family: Family, inquiry: Inquiry) -> Engine[Loci | None]:
        """Return the family's loci with the trait last, or None if all its scores are 0."""
        return build_family(study, family, inquiry)

    def widest(self, curve: "Curve") -> tuple[float, float]:
        """Return the bounds of the total that is least certain, in the units of the answer."""
        return curve.scores.widest()


class Curve:
    """The scores on one chromosome. The study's markers must be in the map's order."""

    def __init__(
        self, study: Study, locations: Floats, model: TraitModel, inquiry: Inquiry
    ) -> None:
        self.study, self.model, self._inquiry = study, model, inquiry
        self._positions, self.locations = study.positions, study.map.snapped(locations)
        gap_of = study.positions.searchsorted(self.locations)
        start, scores = grouped(gap_of, len(study.markers) + 1)
        # The scores in each gap, which is named by the number of markers before it.
        gaps = np.flatnonzero(np.diff(start)).tolist()
        self._gaps = {gap: scores[start[gap] : start[gap + 1]] for gap in gaps}
        self.scores = Scores(len(locations), len(study.families), inquiry)
        self._wide: dict[int, Chromosome] = {}

    def list_small(self, families: slice, budget: Budget) -> Engine[None]:
        """Prove the scores of those of these families whose vectors are worth listing."""
        small = SmallFamilies(self.study, budget, Routes.to(self.locations, self.study.map))
        for number, family in enumerate(self.study.families[families], families.start):
            listed = small.on_the_map(family, self.model.wanted(family))
            if listed and (posteriors := (yield from small.posteriors(listed))) is not None:
                ratios = yield from self.model.ratios(small, listed, family)
                with np.errstate(divide="ignore"):
                    lods = np.log10(np.einsum("sv,v->s", posteriors, ratios))
                self.scores.prove(slice(None), number, lods)

    def eliminate_large(self) -> Engine[None]:
        """Prove the scores of the other families, smallest first, as far as the limits allow."""
        study, inquiry, built = self.study, self._inquiry, {}
        for number in np.flatnonzero(~self.scores.proved[:, 0]).tolist():
            family = study.families[number]
            if loci := (yield from self.model.loci(study, family, inquiry)):
                built[number] = Chromosome(family.name, loci, study.map)
                inquiry.reserve(built[number].nbytes)
            else:
                self.scores.prove(slice(None), number, np.zeros(1))
        for number in sorted(built, key=lambda f: len(study.families[f].people)):
            scoring = Task(self._score(number, chromosome := built.pop(number)))
            patience = min(affordable(inquiry) / 8, settings.patience)
            try:
                if not (yield from scoring.advance(patience)):
                    # In case the run is cut short.
                    yield from self._estimate({number: chromosome}, scoring.spent / 8)
                    yield from scoring.advance(math.inf)
                inquiry.reserve(-chromosome.nbytes)
            except TooWide:
                self._wide[number], self.scores.bounding = chromosome, True

    def estimate_wide(self, work: float) -> Engine[list[Unproved]]:
        """Estimate the scores that elimination could not prove, and return them."""
        if self._wide:
            yield from self._estimate(self._wide, work)
        scores, unproved = self.scores, []
        for family, chromosome in self._wide.items():
            for gap, here in self._gaps.items():
                layout = chromosome.with_trait(gap)
                for k in here[~scores.proved[family, here]].tolist():
                    at, guessed = self.locations[k], not np.isnan(scores.value[family, k])
                    unproved.append(Unproved(scores, k, family, chromosome, layout, at, guessed))
        return unproved

    def _score(self, family: int, chromosome: Chromosome) -> Engine[None]:
        """Prove one family's scores by elimination, gap by gap, or raise TooWide."""
        null, left = None, len(self._gaps)

        def visit(gap: int, layout: Layout) -> Engine[None]:
            nonlocal null, left
            share, left = min(2 / left, 1), left - 1
            if null is None:
                null = yield from _unlinked(chromosome, layout, self._inquiry, share)
            if null == -math.inf:
                raise Impossible(chromosome.family)
            likelihood, here = Likelihood(chromosome, layout, self._inquiry, share), self._gaps[gap]
            logs = yield from likelihood.at(self.locations[here])
            self.scores.prove(here, family, (logs - null) / LOG_TEN)

        counts = {gap: len(scores) for gap, scores in self._gaps.items()}
        yield from visit_gaps(chromosome, counts, visit, self._inquiry)

    def _estimate(self, chromosomes: dict[int, Chromosome], work: float) -> Engine[None]:
        """Fill in unproved scores with the exact ones of the nearest markers alone, taking ever
        more markers while the work lasts.
        """
        spare = max(self._inquiry.budget.memory // 10, LEAST_CAP)
        inquiry = Inquiry("linkage", share_of(self._inquiry, 1) | {"memory": spare})
        cells = [(f, gap) for f in chromosomes for gap in self._gaps]
        for count in range(1, len(self._positions)):
            for family, gap in cells:
                task = Task(self._nearby(family, chromosomes[family], gap, count, inquiry))
                try:
                    done = yield from task.advance(max(work / 2, 10 * CALL))
                except TooWide:
                    done = False
                work -= task.spent + 3 * CALL
                if not done or (work < 0 and count > 1):
                    return

    def _nearby(
        self, family: int, chromosome: Chromosome, gap: int, count: int, inquiry: Inquiry
    ) -> Engine[None]:
        here = self._gaps[gap][~self.scores.proved[family, self._gaps[gap]]]
        if len(here):
            near = np.sort(np.abs(self._positions - self.locations[here].mean()).argsort()[:count])
            layout = Layout(np.insert(near, near.searchsorted(gap), len(self._positions)))
            null = yield from _unlinked(chromosome, layout, inquiry)
            if null > -math.inf:
                logs = yield from Likelihood(chromosome, layout, inquiry).at(self.locations[here])
                self.scores.value[family, here] = (logs - null) / LOG_TEN


def _unlinked(
    chromosome: Chromosome, layout: Layout, inquiry: Inquiry, share: float = 1
) -> Engine[float]:
    """Return the log likelihood of a layout with its trait taken off the map."""
    trait = chromosome.loci.trait
    markers = layout._replace(loci=layout.loci[layout.loci != trait])
    alone = yield from log_likelihood(chromosome, Layout(ints([trait])), inquiry, share)
    return alone + (yield from log_likelihood(chromosome, markers, inquiry, share))


def blocks_of(chromosomes: int, families: int, workers: int) -> list[tuple[int, slice]]:
    """Return each chromosome's families in runs, so many that every worker has several."""
    step = math.ceil(families / math.ceil(4 * workers / chromosomes)) if workers > 1 else families
    runs = [slice(first, first + step) for first in range(0, families, step)]
    return [(k, run) for k in range(chromosomes) for run in runs]


def in_blocks(
    parts: Sequence[Study], work: Callable[[int, slice, Budget], Engine[None]], budget: Budget
) -> Engine[None]:
    """Do the work for each chromosome and run of families, on threads if that pays."""
    families = parts[0].families
    people = np.mean([len(family.people) for family in families])
    genotypes = people * np.mean([len(part.markers) for part in parts])
    # With few markers the time goes in Python, which threads cannot share.
    threads = budget.threads if genotypes >= settings.threaded else 1
    share = budget.share(1 / threads) if threads > 1 else budget
    blocks = blocks_of(len(parts), len(families), threads)
    yield from together([work(k, some, share) for k, some in blocks], threads)


def score_curves(curves: Sequence[Curve], inquiry: Inquiry) -> Engine[None]:
    studies = [curve.study for curve in curves]
    yield from in_blocks(studies, lambda k, *rest: curves[k].list_small(*rest), inquiry.budget)
    for curve in curves:
        yield from curve.eliminate_large()
    unproved, wide = [], sum(curve.scores.bounding for curve in curves)
    work = min(affordable(inquiry) / 3 / max(wide, 1), 10 * settings.patience)
    for curve in curves:
        unproved += yield from curve.estimate_wide(work)
    yield from bound_scores(unproved, inquiry)
