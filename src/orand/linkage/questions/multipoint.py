"""Multipoint analysis: the trait at positions along the map of all the markers."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Unpack

from orand.linkage.answers import (
    MOST_FAMILY_COLUMNS,
    ByFamily,
    LinkageAnswer,
    Lods,
    Positions,
    by_position,
    rounded,
    tabulate,
)
from orand.linkage.engines.curves import Curve, TraitModel
from orand.linkage.engines.likelihood import along_map
from orand.linkage.engines.mixtures import chance_of_linkage, heterogeneity
from orand.linkage.questions.along_the_map import Survey, locations_of, marker_positions
from orand.linkage.study import Study
from orand.model.answers import optional
from orand.model.report import Report, Table
from orand.runtime.arrays import Floats
from orand.solvers.options import Options

_MOST_LISTED = 100  # families, whose chances of being linked the text shows


@dataclass(frozen=True)
class Peak:
    position: float
    lod: float


def peak_of(locations: dict[str, float], lods: Lods) -> Peak | None:
    """Return the highest score and its position, or None while any score is unknown."""
    found = [Peak(locations[label], lod) for label, lod in lods.items() if lod is not None]
    return max(found, key=lambda peak: peak.lod) if len(found) == len(lods) else None


@dataclass(frozen=True, kw_only=True)
class MultipointAnswer(LinkageAnswer):
    """`multipoint[position]` is the total; `families[name]` has the same shape.

    `hlod` is the LOD if only a share `alpha` of the families is linked, and `linked[name]` is each
    family's chance of being among those.
    """

    trait: str
    multipoint: Lods
    lower: Lods
    upper: Lods
    peak: Peak | None  # the highest of the positions asked for
    hlod: Lods
    alpha: Lods
    hlod_lower: Lods | None = optional()  # unless it is exact
    hlod_upper: Lods | None = optional()
    hlod_peak: Peak | None
    families: ByFamily[Lods]
    linked: ByFamily[Lods]
    markers: dict[str, float]  # their positions

    def columns(self) -> dict[str, Any]:
        """Return the positions and all scores at them, as the columns of a table."""
        bounds = {"lower": self.lower, "upper": self.upper} if self.status != "exact" else {}
        columns = by_centimorgan({"LOD": self.multipoint} | bounds) | self.families.columns()
        return columns | {"HLOD": [*self.hlod.values()], "alpha": [*self.alpha.values()]}

    def report(self) -> Report:
        facts: dict[str, Any] = {"trait": self.trait}
        if self.peak:
            facts["peak"] = f"LOD {self.peak.lod:.4f} at {self.peak.position:.12g} cM"
        every = self.columns()
        # Where all families or none are linked, the HLOD is the LOD or 0.
        mixed = any(0 < (alpha or 0) < 1 for alpha in self.alpha.values())
        tables = [shown_columns(every, len(self.families), [] if mixed else ["HLOD", "alpha"])]
        if len(self.families) > 1 and self.hlod_peak:
            at = next(label for label, hlod in self.hlod.items() if hlod == self.hlod_peak.lod)
            alpha = self.alpha[at] or 0.0
            facts["heterogeneity"] = f"HLOD {self.hlod_peak.lod:.4f} at {at} cM, alpha {alpha:.3f}"
            if 0 < alpha < 1 and len(self.families) <= _MOST_LISTED:
                columns: dict[str, Any] = {"family": list(self.families)}
                columns["LOD"] = rounded(lods[at] for lods in self.families.values())
                columns["linked"] = rounded(chances[at] for chances in self.linked.values())
                tables.append(Table(columns, f"Each family at {at} cM", bar="linked"))
        return self._report(facts, tables, Table(every))


def by_centimorgan(scores: dict[str, Lods]) -> dict[str, Any]:
    """Return a column of the positions, and one for each score."""
    columns = {key: [*lods.values()] for key, lods in scores.items()}
    return {"cM": [*map(float, scores["LOD"])]} | columns


def shown_columns(every: dict[str, Any], families: int, hidden: list[str]) -> Table:
    """Return a curve's table for the eye: rounded, and with its families only if they are few."""
    few = 1 < families <= MOST_FAMILY_COLUMNS
    keys = (key for key in every if key not in hidden and (few or not key.startswith("family ")))
    whole = ("cM", "lower", "upper", "p")
    return Table({key: every[key] if key in whole else rounded(every[key]) for key in keys})


def multipoint(
    study: Study,
    at: Positions | None = None,
    *,
    step: float | None = None,
    **options: Unpack[Options],
) -> MultipointAnswer:
    """Return the LOD and heterogeneity LOD of the trait along one chromosome.

    Parameters
    ----------
    study : Study
    at : number or list of numbers, optional
        Positions in centimorgans. The default is a grid.
    step : float, optional
        The grid's step in centimorgans, 1 by default. It reaches 10 cM beyond the outer markers.
    **options
        The limits of every question: `time`, `memory`, `threads`, `gap`, `seed` and `progress`.
        With an `executor`, its workers share the families.

    Returns
    -------
    MultipointAnswer
        Its scores are keyed by the positions as they were given, as text.

    Examples
    --------
    >>> import orand
    >>> stem = "examples/linkage/dominant"
    >>> study = orand.linkage.read(f"{stem}.pre", f"{stem}.dat")
    >>> curve = orand.linkage.multipoint(study, at=18)
    >>> round(curve.multipoint["18"], 2), curve.alpha["18"]
    (4.92, 1.0)
    """
    survey = Survey(study, options)
    study.needed_trait()
    part = along_map(study, survey.inquiry)
    locations = locations_of(part, at, step)
    curve = survey.add(part, locations, TraitModel())
    return survey.run(lambda: multipoint_answer(curve, locations))


def multipoint_answer(curve: Curve, locations: dict[str, float]) -> MultipointAnswer:
    scores, named = curve.scores, functools.partial(by_position, locations)
    total, fields = tabulate(curve.study, scores, named)
    alpha, hlod = heterogeneity(scores.value)
    if fields["status"] != "exact":  # the HLOD rises with each family's LOD
        ends = (named(heterogeneity(lods)[1]) for lods in scores.ends())
        fields |= dict(zip(("hlod_lower", "hlod_upper"), ends))
    return MultipointAnswer(
        multipoint=total,
        peak=peak_of(locations, total),
        hlod=named(hlod),
        alpha=named(alpha),
        hlod_peak=peak_of(locations, named(hlod)),
        linked=ByFamily(curve.study, scores.value, functools.partial(_linked, locations, alpha)),
        markers=marker_positions(curve.study),
        **fields,
    )


def _linked(labels: Iterable[str], alpha: Floats, lods: Floats) -> Lods:
    return by_position(labels, chance_of_linkage(alpha, lods))
