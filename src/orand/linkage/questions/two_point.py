"""Two-point analysis: the trait against each marker alone."""

import contextlib
import functools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from orand.linkage.answers import (
    MOST_FAMILY_COLUMNS,
    ByFamily,
    LinkageAnswer,
    Lods,
    Positions,
    flat,
    labelled,
    rounded,
    tabulate,
)
from orand.linkage.engines.building import build_family
from orand.linkage.engines.consistency import explained
from orand.linkage.engines.likelihood import (
    Impossible,
    Likelihood,
    TooWide,
    inquiry_about,
    reserve_copies,
)
from orand.linkage.engines.mixtures import heterogeneity
from orand.linkage.engines.odds import Odds
from orand.linkage.engines.scores import Scores, Unproved, bound_scores
from orand.linkage.engines.small_families import SmallFamilies
from orand.linkage.genetic_map import GeneticMap, distance
from orand.linkage.model.network import Chromosome, Layout
from orand.linkage.settings import settings
from orand.linkage.study import Study
from orand.model.answers import LOG_TEN
from orand.model.columns import Cells
from orand.model.errors import InputError
from orand.model.report import Report, Table, by_column
from orand.runtime.arrays import Floats, Ints, ints
from orand.runtime.engine import Engine
from orand.solvers.inquiry import Inquiry
from orand.solvers.options import Options

THETAS = ("0", "0.01", "0.05", "0.1", "0.2", "0.3", "0.4")

# The best fraction is sought among the thousandths, first at these and then ever closer.
_COARSE = np.array([0, 1, 10, 25, 50, 75, 100, 150, 200, 250, 300, 350, 400, 450, 490, 500]) / 1000
_FINE = np.arange(501) / 1000


@dataclass(frozen=True)
class Best:
    theta: float
    lod: float


@dataclass(frozen=True, kw_only=True)
class TwoPointAnswer(LinkageAnswer):
    """`two_point[marker][theta]` is the total; `families[name]` has the same shape."""

    trait: str
    two_point: dict[str, Lods]
    lower: dict[str, Lods]
    upper: dict[str, Lods]
    best: dict[str, Best | None]
    hlod: dict[str, Lods]  # the LOD if only a share `alpha` of the families is linked
    alpha: dict[str, Lods]
    families: ByFamily[dict[str, Lods]]

    def report(self) -> Report:
        def grid(rows: list[Lods]) -> dict[str, Any]:
            return {f"at {theta}": rounded(row[theta] for row in rows) for theta in rows[0]}

        markers = list(self.two_point)
        lines = ((m, float(t), lod) for m in markers for t, lod in self.two_point[m].items())
        long = by_column(("marker", "theta", "LOD"), lines)
        if self.status == "exact":
            columns: dict[str, Any] = {
                "marker": markers,
                **grid(list(self.two_point.values())),
                "best theta": [best.theta if best else None for best in self.best.values()],
                "its LOD": rounded(best.lod if best else None for best in self.best.values()),
            }
            tables = [Table(columns, "LOD by recombination fraction")]
            if len(self.families) > 1 and any(0 < (alpha or 0) < 1 for alpha in flat(self.alpha)):
                columns = {"marker": markers, **grid(list(self.hlod.values()))}
                tables.append(Table(columns, "HLOD, if only some families are linked"))
        else:
            long |= {"lower": flat(self.lower), "upper": flat(self.upper)}
            tables = [Table(long, grouped=True)]
        if 1 < len(self.families) <= MOST_FAMILY_COLUMNS:
            rows = [(marker, family) for marker in markers for family in self.families]
            columns = by_column(("marker", "family"), rows)
            families = dict(self.families)
            columns |= grid([families[family][marker] for marker, family in rows])
            tables.append(Table(columns, "By family", grouped=True))
        long |= self.families.columns() | {"HLOD": flat(self.hlod), "alpha": flat(self.alpha)}
        return self._report({"trait": self.trait}, tables, Table(long))


def two_point(
    study: Study, theta: Positions | None = None, **options: Unpack[Options]
) -> TwoPointAnswer:
    """Return the LOD score of the trait against each marker alone.

    Parameters
    ----------
    study : Study
    theta : number or list of numbers, optional
        Recombination fractions from 0 to 0.5. The default is seven from 0 to 0.4.
    **options
        The limits of every question: `time`, `memory`, `threads`, `gap`, `seed` and `progress`.

    Returns
    -------
    TwoPointAnswer
        It also has the best fraction of each marker, to 0.001.

    Examples
    --------
    >>> import orand
    >>> stem = "examples/linkage/dominant"
    >>> study = orand.linkage.read(f"{stem}.pre", f"{stem}.dat")
    >>> orand.linkage.two_point(study).best["M5"].theta
    0.069
    """
    inquiry = inquiry_about(study, options)
    study.needed_trait()
    thetas = labelled("theta", THETAS if theta is None else theta)
    for label, value in thetas.items():
        if not 0 <= value <= 0.5:
            raise InputError(f"theta must lie between 0 and 0.5, not {label}")
    parts = study.by_inheritance()
    reserve_copies(study, parts, inquiry)
    scores = Scores(len(study.markers) * len(thetas), len(study.families), inquiry)
    best: dict[str, Best | None] = {marker.name: None for part in parts for marker in part.markers}

    def engine() -> Engine[None]:
        unproved: list[Unproved] = []
        for part, before in zip(parts, (0, len(parts[0].markers))):
            table = _Table(part, np.array([*thetas.values()]), scores, before, inquiry)
            unproved += yield from table.fill(best)
        yield from bound_scores(unproved, inquiry)

    def answer() -> TwoPointAnswer:
        named = functools.partial(_by_marker, list(best), thetas)
        total, fields = tabulate(study, scores, named)
        alpha, hlod = map(named, heterogeneity(scores.value))
        return TwoPointAnswer(two_point=total, best=best, hlod=hlod, alpha=alpha, **fields)

    return inquiry.run(explained(engine(), study, inquiry), scores.widest, answer)


def _by_marker(markers: Iterable[str], thetas: Iterable[str], lods: Floats) -> dict[str, Lods]:
    rest = iter(Cells(lods + 0.0))
    return {marker: dict(zip(thetas, rest)) for marker in markers}


class _Table:
    """The scores of markers that are inherited alike. In the record they follow `before` others,
    which are inherited otherwise.
    """

    def __init__(
        self, study: Study, thetas: Floats, scores: Scores, before: int, inquiry: Inquiry
    ) -> None:
        self._study, self._thetas, self._inquiry = study, thetas, inquiry
        self._scores, self._before = scores, before
        self._fine = np.array(sorted({*_FINE.tolist(), *thetas.tolist()}))
        self._coarse = self._fine.searchsorted(sorted({*_COARSE.tolist(), *thetas.tolist()}))
        self._chromosomes: dict[int, Chromosome] = {}
        self._unproved: list[Unproved] = []

    def fill(self, best: dict[str, Best | None]) -> Engine[list[Unproved]]:
        """Write the scores and each marker's best fraction, and return what does not fit."""
        study, inquiry, count = self._study, self._inquiry, len(self._study.markers)
        small, at_zero = SmallFamilies(study, inquiry.budget), GeneticMap.of(np.zeros(count))
        for first in range(0, count, settings.most_markers):
            markers, larger = slice(first, min(first + settings.most_markers, count)), []
            cells = self._cells(first, markers.stop)
            odds = Odds(markers.stop - first, self._fine, self._fine.searchsorted(self._thetas))
            for number, family in enumerate(study.families):
                if (terms := (yield from small.table(family, markers, self._fine[1]))) is not None:
                    self._scores.prove(cells, number, odds.add(terms).ravel())
                    continue
                larger.append(number)
                if number not in self._chromosomes:
                    loci = yield from build_family(study, family, inquiry)
                    self._chromosomes[number] = Chromosome(family.name, loci, at_zero)
                    inquiry.reserve(self._chromosomes[number].nbytes)
            for marker, total in enumerate(odds.totals(), first):
                best[study.markers[marker].name] = yield from self._score(marker, larger, total)
            yield 50_000 * (markers.stop - first)
        return self._unproved

    def _cells(self, first: int, last: int) -> slice:
        """Return where the record has the scores of these markers."""
        return slice(*((self._before + marker) * len(self._thetas) for marker in (first, last)))

    def _score(self, marker: int, families: list[int], total: Floats) -> Engine[Best | None]:
        """Add these larger families to a marker's scores, and return its best fraction.

        `total` holds the scores of all the other families.
        """
        study, inquiry, cells = self._study, self._inquiry, self._cells(marker, marker + 1)
        tried = self._coarse if families else np.arange(len(self._fine))
        asked = self._fine[tried].searchsorted(self._thetas)
        layout = Layout(ints([marker, len(study.markers)]))
        nulls: dict[Likelihood, float] = {}
        for family in families:
            chromosome, room = self._chromosomes[family], inquiry.budget.memory / 4 / len(families)
            likelihood = Likelihood(chromosome, layout, inquiry, room=room)
            try:
                logs = yield from likelihood.at(distance(self._fine[tried]))
            except TooWide:
                locations = enumerate(distance(self._thetas).tolist(), cells.start)
                self._unproved += [
                    Unproved(self._scores, score, family, chromosome, layout, location)
                    for score, location in locations
                ]
                continue
            if logs[-1] == -np.inf:
                raise Impossible(chromosome.family)
            lods, nulls[likelihood] = (logs - logs[-1]) / LOG_TEN, logs[-1]
            self._scores.prove(cells, family, lods[asked])
            total[tried] += lods
        if len(nulls) == len(families):
            with contextlib.suppress(TooWide):
                return (yield from self._best(nulls, tried, total))
        return None

    def _best(self, nulls: dict[Likelihood, float], tried: Ints, total: Floats) -> Engine[Best]:
        """Return the best fraction, by looking ever more closely around the best so far."""
        while True:
            lods = total[tried]
            k = np.flatnonzero(lods >= lods.max() - 1e-10)[-1]  # no linkage wins a tie
            best, around = tried[k], tried[max(k - 1, 0) : k + 2]
            more = np.arange(around[0] + 1, around[-1])
            if not len(more := more[more != best]):
                return Best(float(self._fine[best]), round(float(total[best]), 12) + 0.0)
            if len(more) > len(_COARSE):
                more = more[np.arange(1, len(_COARSE) + 1) * len(more) // (len(_COARSE) + 1)]
            for likelihood, null in nulls.items():
                logs = yield from likelihood.at(distance(self._fine[more]))
                total[more] += (logs - null) / LOG_TEN
            tried = np.sort(np.concatenate([tried, more]))
