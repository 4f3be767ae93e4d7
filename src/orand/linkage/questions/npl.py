"""Nonparametric linkage: whether the affected share more of their genes than chance would give."""

import functools
import math
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from orand.linkage.answers import ByFamily, LinkageAnswer, Lods, Positions, about, by_position
from orand.linkage.engines.curves import Curve
from orand.linkage.engines.likelihood import along_map
from orand.linkage.engines.sharing import SharingModel
from orand.linkage.model.sharing_scores import Statistic
from orand.linkage.questions.along_the_map import Survey, locations_of, marker_positions
from orand.linkage.questions.multipoint import Peak, by_centimorgan, peak_of, shown_columns
from orand.linkage.study import Study, some_of
from orand.model.answers import LOG_TEN, Status
from orand.model.errors import InputError
from orand.model.report import Report, Table
from orand.solvers.options import Options


@dataclass(frozen=True, kw_only=True)
class SharingAnswer(LinkageAnswer):
    """`npl[position]` is Kong and Cox's LOD, with its parameter `delta` and one-sided `p`.

    `z` is the mean score of the `informative` families, and `families[name]` each one's own.
    """

    trait: str
    statistic: str
    npl: Lods
    lower: Lods
    upper: Lods
    z: Lods
    p: Lods
    delta: Lods
    peak: Peak | None
    informative: int
    families: ByFamily[Lods]
    markers: dict[str, float]  # their positions

    def columns(self) -> dict[str, Any]:
        """Return the positions and all scores at them, as the columns of a table."""
        scores = {"LOD": self.npl, "Z": self.z, "p": self.p, "delta": self.delta}
        scores |= {"lower": self.lower, "upper": self.upper} if self.status == "bounded" else {}
        return by_centimorgan(scores) | self.families.columns()

    def report(self) -> Report:
        score = f"S-{self.statistic}, in {self.informative} of {len(self.families)} families"
        facts: dict[str, Any] = {"trait": self.trait, "score": score}
        if self.peak:
            facts["peak"] = f"LOD {self.peak.lod:.4f} at {self.peak.position:.12g} cM"
        every = self.columns()
        return self._report(facts, [shown_columns(every, len(self.families), [])], Table(every))


def npl(
    study: Study,
    statistic: Statistic = "all",
    at: Positions | None = None,
    *,
    step: float | None = None,
    **options: Unpack[Options],
) -> SharingAnswer:
    """Return the test of allele sharing among the affected, along one chromosome.

    It needs no disease model.

    Parameters
    ----------
    study : Study
    statistic : "all" or "pairs"
        Whittemore and Halpern's S-all, which favours one gene that many share, or S-pairs.
    at : number or list of numbers, optional
        Positions in centimorgans. The default is a grid.
    step : float, optional
        The grid's step in centimorgans, 1 by default. It reaches 10 cM beyond the outer markers.
    **options
        The limits of every question: `time`, `memory`, `threads`, `gap`, `seed` and `progress`.
        With an `executor`, its workers share the families.

    Returns
    -------
    SharingAnswer
        Its status is "estimated" if a family's variance without linkage had to be sampled.

    Examples
    --------
    >>> import orand
    >>> stem = "examples/linkage/dominant"
    >>> study = orand.linkage.read(f"{stem}.pre", f"{stem}.dat")
    >>> round(orand.linkage.npl(study, "pairs", at=18).z["18"], 1)
    2.7
    """
    survey = Survey(study, options)
    model, part = sharing_model(study, statistic), along_map(study, survey.inquiry).without_trait()
    locations = locations_of(part, at, step)
    curve = survey.add(part, locations, model)
    return survey.run(lambda: sharing_answer(model, curve, locations))


def sharing_model(study: Study, statistic: Statistic) -> SharingModel:
    if statistic not in ("all", "pairs"):
        raise InputError(f"the score of sharing must be all or pairs, not {statistic!r}")
    if study.affection is None:
        raise InputError(
            "allele sharing needs one affection status, of 1 and 2; name the column with --trait"
        )
    if not any(family.affected is not None and family.affected.any() for family in study.families):
        raise InputError(f"nobody has the status 2 for {study.affection}, which means affected")
    return SharingModel(statistic)


def sharing_answer(model: SharingModel, curve: Curve, locations: dict[str, float]) -> SharingAnswer:
    study, test, named = curve.study, model.test(curve), functools.partial(by_position, locations)
    nulls = zip(study.families, model.nulls(study))
    status: Status = "exact" if curve.scores.proved.all() else "bounded"
    if sampled := [family.name for family, null in nulls if null and not null.exact]:
        status = "estimated"
        study = study.noting(
            f"family {some_of(sampled)}: too many meioses above the affected to list, so the"
            " score's variance and range without linkage were sampled"
        )
        if not curve.scores.proved.all():
            study = study.noting("not every family fitted the limits with all its markers")
    if not test.informative:
        study = study.noting("no family has affected relatives whose sharing can vary")
    lods = named(test.lod)
    lower, upper = (lods, lods) if status == "exact" else map(named, model.bounds(curve))
    # Twice the log likelihood ratio is the square of a standard normal deviate.
    deviates = np.sign(test.lod) * np.sqrt(np.abs(test.lod) * LOG_TEN)
    return SharingAnswer(
        status=status,
        trait=study.affection or "",
        statistic=model.statistic,
        npl=lods,
        lower=lower,
        upper=upper,
        z=named(test.z),
        p=named(np.array([math.erfc(deviate) / 2 for deviate in deviates.tolist()])),
        delta=named(test.delta),
        peak=peak_of(locations, lods),
        informative=test.informative,
        families=ByFamily(study, test.families, named),
        markers=marker_positions(study),
        **about(study),
    )
