"""Pairwise identity by descent, given all the markers."""

import contextlib
import functools
import math
from dataclasses import dataclass
from typing import TypeAlias, Unpack

import numpy as np

from orand.linkage.answers import ByFamily, LinkageAnswer, Positions, about, rounded
from orand.linkage.engines.consistency import explained
from orand.linkage.engines.identity import eliminate_identity, listed_identity
from orand.linkage.engines.likelihood import TooWide, along_map, inquiry_about
from orand.linkage.engines.small_families import Routes, SmallFamilies
from orand.linkage.questions.along_the_map import locations_of
from orand.linkage.settings import settings
from orand.linkage.study import Family, Study, some_of
from orand.model.errors import InputError
from orand.model.report import Report, Table, by_column
from orand.runtime.arrays import Floats
from orand.runtime.engine import Engine
from orand.solvers.options import Options

Shares: TypeAlias = dict[str, dict[str, list[float] | None]]  # by pair, and then by position

MAX_CHANCES = 20_000_000  # pairs times positions
_DIGITS = 14  # beyond which a chance has only the traces of the marks in `engines.identity`


@dataclass(frozen=True, kw_only=True)
class IbdAnswer(LinkageAnswer):
    """`ibd[family]["a,b"][position]` lists the chances that two people share 0, 1 and 2 genes.

    It is None where a family did not fit the limits.
    """

    ibd: ByFamily[Shares]

    def report(self) -> Report:
        lines = [
            (family, *pair.split(",", 1), float(position), *(chances or (None, None, None)))
            for family, pairs in self.ibd.items()
            for pair, own in pairs.items()
            for position, chances in own.items()
        ]
        columns = by_column(("family", "person", "other", "cM", "P0", "P1", "P2"), lines)
        shown = columns | {key: rounded(columns[key]) for key in ("P0", "P1", "P2")}
        return self._report({}, [Table(shown, grouped=True)], Table(columns))


def ibd(
    study: Study,
    at: Positions | None = None,
    *,
    step: float | None = None,
    **options: Unpack[Options],
) -> IbdAnswer:
    """Return the chances that each two relatives share 0, 1 and 2 genes by descent.

    Parameters
    ----------
    study : Study
    at : number or list of numbers, optional
        Positions in centimorgans. The default is a grid.
    step : float, optional
        The grid's step in centimorgans, 1 by default. It reaches 10 cM beyond the outer markers.
    **options
        The limits of every question: `time`, `memory`, `threads`, `gap`, `seed` and `progress`.

    Returns
    -------
    IbdAnswer
        A pair is keyed "a,b", where a stands before b in the pedigree file.

    Examples
    --------
    >>> import orand
    >>> stem = "examples/linkage/dominant"
    >>> study = orand.linkage.read(f"{stem}.pre", f"{stem}.dat")
    >>> orand.linkage.ibd(study, at=18).ibd["A"]["1,3"]["18"]
    [0.0, 1.0, 0.0]
    """
    inquiry = inquiry_about(study, options)
    study = along_map(study, inquiry).without_trait()
    labels = locations_of(study, at, step)
    locations = study.map.snapped(np.array([*labels.values()]))
    pairs = [math.comb(len(family.people), 2) for family in study.families]
    if (count := len(locations) * sum(pairs)) > MAX_CHANCES:
        raise InputError(
            f"pairs times positions come to {count:,}, and the limit is {MAX_CHANCES:,};"
            " choose fewer with --at or --families"
        )
    inquiry.reserve(24 * count, 300 * len(locations) * max(pairs))
    chances = [np.full((len(locations), own, 3), np.nan) for own in pairs]

    def engine() -> Engine[None]:
        small, larger = SmallFamilies(study, inquiry.budget, Routes.to(locations, study.map)), []
        for family, own in zip(study.families, chances):
            # Elimination takes a run for each person at each location.
            runs = len(family.people) * (len(locations) + len(study.markers) / 100)
            listed = small.on_the_map(family, True, 2 * own.size // 3, settings.gap_work * runs)
            if listed and (posteriors := (yield from small.posteriors(listed))) is not None:
                own[:] = yield from listed_identity(listed.descent, posteriors)
            else:
                larger.append((family, own))
        for family, own in sorted(larger, key=lambda pair: pair[1].size):
            with contextlib.suppress(TooWide):
                yield from eliminate_identity(study, family, locations, own, inquiry)

    def answer() -> IbdAnswer:
        numbers = list(zip(study.families, chances))
        unknown = [family.name for family, own in numbers if np.isnan(own).any()]
        note = f"family {some_of(unknown)} did not fit the limits; --thin may help"
        return IbdAnswer(
            status="bounded" if unknown else "exact",
            ibd=ByFamily(study, numbers, functools.partial(_by_pair, list(labels))),
            **about(study.noting(note) if unknown else study),
        )

    return inquiry.run(explained(engine(), study, inquiry), lambda: (0.0, 1.0), answer)


def _by_pair(labels: list[str], numbers: tuple[Family, Floats]) -> Shares:
    family, chances = numbers
    lines = np.arange(len(family.people)) if family.lines is None else family.lines
    pairs = np.column_stack(np.triu_indices(len(lines), 1))
    pairs = np.take_along_axis(pairs, np.argsort(lines[pairs], axis=1, kind="stable"), axis=1)
    order = np.lexsort(lines[pairs].T[::-1])
    each = chances.round(_DIGITS).clip(0, 1).swapaxes(0, 1)[order].tolist()
    return {
        f"{family.people[one]},{family.people[other]}": {
            label: None if math.isnan(three[0]) else three for label, three in zip(labels, own)
        }
        for (one, other), own in zip(pairs[order].tolist(), each)
    }
