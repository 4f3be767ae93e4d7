"""A genome scan: the curve of every chromosome, and their peaks."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any, Unpack

import numpy as np

from orand.linkage.answers import LinkageAnswer, about, rounded
from orand.linkage.engines.curves import TraitModel
from orand.linkage.engines.likelihood import reserve_copies
from orand.linkage.model.sharing_scores import Statistic
from orand.linkage.questions.along_the_map import Survey, locations_of
from orand.linkage.questions.multipoint import MultipointAnswer, multipoint_answer
from orand.linkage.questions.npl import SharingAnswer, sharing_answer, sharing_model
from orand.linkage.study import Study
from orand.model.answers import Status, members, optional
from orand.model.report import Report, Table
from orand.solvers.options import Options

_HEADINGS = {"position": "cM", "start": "from", "end": "to", "lod": "LOD", "hlod": "HLOD", "z": "Z"}
_DROP = 1  # of the score, that ends a peak's support interval
_NOTABLE = 2  # the least score of a peak that is not its chromosome's highest


@dataclass(frozen=True)
class ScanPeak:
    """A peak of the HLOD, or of Kong and Cox's LOD, with the interval where that is within 1."""

    chromosome: str
    position: float
    start: float
    end: float
    marker: str  # the nearest
    lod: float
    hlod: float | None = optional()
    alpha: float | None = optional()
    z: float | None = optional()
    p: float | None = optional()


@dataclass(frozen=True, kw_only=True)
class ScanAnswer(LinkageAnswer):
    """`chromosomes[name]` is what `multipoint` or `npl` answers; `peaks` has the highest first."""

    trait: str
    peaks: list[ScanPeak]
    chromosomes: dict[str, MultipointAnswer | SharingAnswer]

    def json_members(self) -> dict[str, Any]:
        each = {
            name: MappingProxyType(own.json_members()) for name, own in self.chromosomes.items()
        }
        return members(self) | {"chromosomes": MappingProxyType(each)}

    def report(self) -> Report:
        columns: dict[str, Any] = {}
        for peak in self.peaks:
            for key, value in members(peak).items():
                value = rounded([value])[0] if key in ("lod", "hlod", "alpha", "z") else value
                columns.setdefault(_HEADINGS.get(key, key), []).append(value)
        markers = sum(len(own.markers) for own in self.chromosomes.values())
        facts = {"trait": self.trait, "chromosomes": len(self.chromosomes), "markers": markers}
        tables = [Table(columns, "Peaks")] * bool(columns)
        return self._report(facts, tables, self._frame())

    def _frame(self) -> Table:
        """Return the totals at every position. An exact chromosome has its LOD for bounds."""
        each = {name: own.columns() for name, own in self.chromosomes.items()}
        keys = dict.fromkeys(k for own in each.values() for k in own if not k.startswith("family "))
        frame: dict[str, Any] = {"chromosome": [name for name in each for _ in each[name]["cM"]]}
        for key in keys:
            frame[key] = [cell for own in each.values() for cell in own.get(key, own["LOD"])]
        return Table(frame)


def scan(
    study: Study,
    npl: Statistic | None = None,
    *,
    step: float | None = None,
    **options: Unpack[Options],
) -> ScanAnswer:
    """Return the scores along every chromosome, and a table of their peaks.

    Parameters
    ----------
    study : Study
    npl : "all" or "pairs", optional
        Test allele sharing by this score. The default is the LOD and HLOD of the disease model.
    step : float, optional
        The step of the grids in centimorgans, 1 by default.
    **options
        The limits of every question: `time`, `memory`, `threads`, `gap`, `seed` and `progress`.
        With an `executor`, its workers share the chromosomes and families.

    Returns
    -------
    ScanAnswer
        A chromosome with a score that is still unknown has no peak.

    Examples
    --------
    >>> import orand
    >>> stem = "examples/linkage/dominant"
    >>> study = orand.linkage.read(f"{stem}.pre", f"{stem}.dat")
    >>> peak = orand.linkage.scan(study).peaks[0]
    >>> peak.chromosome, peak.start <= 18 <= peak.end
    ('1', True)
    """
    survey = Survey(study, options)
    sharing = None if npl is None else sharing_model(study, npl)
    trait = study.affection if sharing else study.needed_trait().name
    parts = (study.without_trait() if sharing else study).chromosomes()
    reserve_copies(study, parts.values(), survey.inquiry)
    grids = {name: locations_of(part, None, step) for name, part in parts.items()}
    curves = {name: survey.add(parts[name], grids[name], sharing or TraitModel()) for name in parts}
    read = functools.partial(sharing_answer, sharing) if sharing else multipoint_answer

    def answer() -> ScanAnswer:
        found = {name: read(curve, grids[name]) for name, curve in curves.items()}
        peaks = [peak for name, own in found.items() for peak in _peaks(name, own)]
        peaks.sort(key=lambda peak: -(peak.lod if peak.hlod is None else peak.hlod))
        order: list[Status] = ["exact", "bounded", "estimated"]
        fields = about(study)
        fields["notes"] = list(dict.fromkeys(n for own in found.values() for n in own.notes))
        return ScanAnswer(
            status=max((own.status for own in found.values()), key=order.index),
            trait=trait or "",
            peaks=peaks,
            chromosomes={n: replace(own, notes=[], dropped=None) for n, own in found.items()},
            **fields,
        )

    return survey.run(answer)


def _peaks(chromosome: str, curve: MultipointAnswer | SharingAnswer) -> Iterator[ScanPeak]:
    """Yield the highest point, and each notable one that a drop separates from any higher."""
    if isinstance(curve, SharingAnswer):
        scores, heights = {"lod": curve.npl, "z": curve.z, "p": curve.p}, curve.npl
    else:
        scores = {"lod": curve.multipoint, "hlod": curve.hlod, "alpha": curve.alpha}
        heights = curve.hlod
    if None in heights.values():
        return
    labels, height = list(heights), np.array([*heights.values()], np.float64)
    # Where the HLOD is 0 throughout, the LOD says which position is least excluded.
    order = np.lexsort((-np.array([*scores["lod"].values()], np.float64), -height))
    taken = np.zeros(len(height), np.bool_)  # the points that are at least as high
    for rank, k in enumerate(order.tolist()):
        if rank and height[k] < _NOTABLE:
            return
        low = np.flatnonzero(np.concatenate([[True], height < height[k] - _DROP, [True]])) - 1
        first, last = low[low < k][-1] + 1, low[low > k][0] - 1
        if not taken[first : last + 1].any():
            position, start, end = (float(labels[at]) for at in (k, first, last))
            marker = min(curve.markers, key=lambda name: abs(curve.markers[name] - position))
            here: dict[str, Any] = {key: own[labels[k]] for key, own in scores.items()}
            yield ScanPeak(chromosome, position, start, end, marker, **here)
        taken[k] = True
