"""Typing errors: those that Mendel's laws refute, and those that the map makes unlikely."""

import dataclasses
import functools
from dataclasses import dataclass
from typing import Unpack

from orand.linkage.answers import LinkageAnswer, about, table_of_dropped
from orand.linkage.engines.consistency import explained, marker_conflicts, x_linkage_hints
from orand.linkage.engines.curves import in_blocks
from orand.linkage.engines.likelihood import inquiry_about, reserve_copies
from orand.linkage.engines.unlikely import GenotypeChecker
from orand.linkage.study import UNKNOWN, Dropped, Study, some_of
from orand.model.answers import Status
from orand.model.errors import OutOfTime
from orand.model.report import Report, Table, by_column
from orand.runtime.budget import Budget
from orand.runtime.engine import Engine
from orand.solvers.inquiry import Interrupted
from orand.solvers.options import Options


@dataclass(frozen=True)
class Unlikely:
    family: str
    person: str
    marker: str
    ratio: float  # of its chance with the other markers, to that without them


@dataclass(frozen=True, kw_only=True)
class ErrorsAnswer(LinkageAnswer):
    """`errors` has the unlikely genotypes, once the inconsistent markers in `dropped` are out."""

    errors: list[Unlikely]

    def report(self) -> Report:
        lines = map(dataclasses.astuple, self.errors)
        columns = by_column(("family", "person", "marker", "ratio"), lines)
        tables = [Table(columns, "Unlikely genotypes", grouped=True)] * bool(self.errors)
        tables += [table_of_dropped(self.dropped, "Left out")] if self.dropped else []
        facts = {"inconsistent": len(self.dropped or ()), "unlikely": len(self.errors)}
        return Report({**facts, **self._note()}, tables, Table(columns))


def errors(study: Study, **options: Unpack[Options]) -> ErrorsAnswer:
    """Return the Mendelian inconsistencies, and the genotypes that their neighbours make unlikely.

    Parameters
    ----------
    study : Study
    **options
        The limits of every question: `time`, `memory`, `threads`, `gap`, `seed` and `progress`.

    Returns
    -------
    ErrorsAnswer
        Its status is "estimated" if a large family was tried in parts, and "bounded" if the time
        ran out before all were tried.

    Examples
    --------
    >>> import orand
    >>> stem = "examples/linkage/dominant"
    >>> study = orand.linkage.read(f"{stem}.pre", f"{stem}.dat")
    >>> orand.linkage.errors(study).dropped
    []
    """
    return _Search(study, options).run(unlikely=True)


def drop_errors(study: Study, *, unlikely: bool = False, **options: Unpack[Options]) -> Study:
    """Return the study with each inconsistent marker left out of its family.

    Parameters
    ----------
    study : Study
    unlikely : bool
        Whether to leave out the genotypes that `errors` finds unlikely, too.
    **options
        The limits `time`, `memory` and `threads`. If the time runs out there is an InputError.

    Returns
    -------
    Study
        Every answer about it lists what was left out in `dropped`.

    Examples
    --------
    >>> import orand
    >>> stem = "examples/linkage/dominant"
    >>> study = orand.linkage.read(f"{stem}.pre", f"{stem}.dat")
    >>> orand.linkage.drop_errors(study).dropped
    ()
    """
    search = _Search(study, options)
    try:
        found = search.run(unlikely)
    except Interrupted:
        raise KeyboardInterrupt from None
    if not search.finished:
        raise OutOfTime("the time ran out while errors were sought, so there is no answer")
    doubtful = [Dropped(one.family, one.marker, [one.person], "unlikely") for one in found.errors]
    return dataclasses.replace(_without(search.study, doubtful), notes=tuple(found.notes))


class _Search:
    def __init__(self, study: Study, options: Options) -> None:
        self.study, self._inquiry, self.finished = study, inquiry_about(study, options), False
        self._found: dict[tuple[int, int], list[Unlikely]] = {}  # by family and chromosome
        self._in_parts: set[str] = set()

    def run(self, unlikely: bool) -> ErrorsAnswer:
        return self._inquiry.run(self._engine(unlikely), lambda: (0.0, 1.0), self._answer)

    def _engine(self, unlikely: bool) -> Engine[None]:
        study, inquiry = self.study, self._inquiry
        conflicts = yield from marker_conflicts(study, inquiry)
        hints = yield from x_linkage_hints(study, conflicts, inquiry)
        inquiry.reserve(study.nbytes * bool(conflicts))
        self.study = _without(study, [Dropped(*conflict) for conflict in conflicts]).noting(*hints)
        if unlikely:
            untraited = self.study.without_trait()
            parts = list(untraited.chromosomes().values())
            reserve_copies(untraited, parts, inquiry)
            checks = in_blocks(parts, functools.partial(self._check, parts), inquiry.budget)
            yield from explained(checks, untraited, inquiry)
        self.finished = True

    def _check(self, parts: list[Study], k: int, families: slice, budget: Budget) -> Engine[None]:
        checker, markers = GenotypeChecker(parts[k], budget), parts[k].markers
        for number, family in enumerate(parts[k].families[families], families.start):
            found, whole = yield from checker.check(family)
            self._found[number, k] = [
                Unlikely(family.name, family.people[who], markers[marker].name, ratio)
                for (marker, who), ratio in sorted(found.items())
            ]
            if not whole:
                self._in_parts.add(family.name)

    def _answer(self) -> ErrorsAnswer:
        study = self.study
        status: Status = "exact"
        if large := [family.name for family in study.families if family.name in self._in_parts]:
            note = f"family {some_of(large)}: unlikely genotypes were sought a sibship at a time"
            study, status = study.noting(note), "estimated"
        if not self.finished:
            study, status = study.noting("the time ran out, so there may be more errors"), "bounded"
        found = [one for _, own in sorted(self._found.items()) for one in own]
        return ErrorsAnswer(status=status, errors=found, **about(study))


def _without(study: Study, dropped: list[Dropped]) -> Study:
    """Return the study without these genotypes, and with them added to its list."""
    markers = {marker.name: number for number, marker in enumerate(study.markers)}
    families = {family.name: family for family in study.families}
    for name in {one.family for one in dropped}:
        genotypes = families[name].genotypes.copy()
        families[name] = dataclasses.replace(families[name], genotypes=genotypes)
    for one in dropped:
        family, is_whole = families[one.family], one.reason != "unlikely"
        people = slice(None) if is_whole else [*map(family.people.index, one.people)]
        family.genotypes[markers[one.marker], people] = UNKNOWN
    listed = (*(study.dropped or ()), *dropped)
    return dataclasses.replace(study, families=tuple(families.values()), dropped=listed)
