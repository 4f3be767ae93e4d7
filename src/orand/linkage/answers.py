"""What the answers of all linkage questions share. Each attribute is a key of the JSON form."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from orand.linkage.engines.scores import Scores
from orand.linkage.study import Dropped, Study
from orand.model.answers import Answer, optional
from orand.model.columns import Cells
from orand.model.errors import InputError
from orand.model.report import Report, Table, by_column
from orand.model.variables import as_list
from orand.runtime.arrays import Floats

T = TypeVar("T")

Positions: TypeAlias = Iterable[float | str] | float | str  # or recombination fractions
Lods: TypeAlias = dict[str, float | None]  # by recombination fraction or position, as it was typed

MOST_FAMILY_COLUMNS = 8
_MOST_DROPPED = 20  # that the text lists


def labelled(what: str, values: Positions) -> dict[str, float]:
    """Return finite numbers by the text that they were given as, or refuse them."""
    result = {}
    for value in as_list(values):
        try:
            result[str(value)] = float(value)
        except (TypeError, ValueError, OverflowError):
            result[str(value)] = math.nan
        if not math.isfinite(result[str(value)]):
            raise InputError(f"{what} must be a finite number, not {value!r}")
    if not result:
        raise InputError(f"at least one value of {what} is needed")
    return result


class ByFamily(Mapping[str, T]):
    """Each family's numbers, which are put by name only when they are read."""

    def __init__(self, study: Study, numbers: Any, named: Callable[[Any], T]) -> None:
        """`named(numbers[k])` is the entry of family k."""
        self._places = {family.name: k for k, family in enumerate(study.families)}
        self._numbers, self._named = numbers, named

    def __getitem__(self, name: str) -> T:
        return self._named(self._numbers[self._places[name]])

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def columns(self) -> dict[str, Cells]:
        return {f"family {name}": Cells(self._numbers[k]) for name, k in self._places.items()}


def about(study: Study) -> dict[str, Any]:
    """Return the fields that every answer has from its study."""
    return {"notes": [*study.notes], "dropped": None if study.dropped is None else [*study.dropped]}


def tabulate(
    study: Study, scores: Scores, named: Callable[[Floats], T]
) -> tuple[T, dict[str, Any]]:
    """Return the total scores, and the fields that both kinds of LOD answer have."""
    exact, (values, *ends) = scores.proved.all(), scores.totals()
    total = named(values)
    lower, upper = (total, total) if exact else map(named, ends)
    return total, about(study) | {
        "status": "exact" if exact else "bounded",
        "lower": lower,
        "upper": upper,
        "families": ByFamily(study, scores.value, named),
        "trait": study.needed_trait().name,
    }


def by_position(labels: Iterable[str], lods: Floats) -> Lods:
    return dict(zip(labels, Cells(lods + 0.0)))


def flat(table: Mapping[str, Mapping[str, T]]) -> list[T]:
    return [value for row in table.values() for value in row.values()]


def rounded(lods: Iterable[float | None]) -> list[float | None]:
    return [None if lod is None else round(lod, 4) + 0.0 for lod in lods]


@dataclass(frozen=True, kw_only=True)
class LinkageAnswer(Answer):
    notes: list[str]  # what was assumed in reading the study, and what is not exact
    dropped: list[Dropped] | None = optional()  # if errors were dropped

    def _report(
        self, facts: dict[str, Any], tables: list[Table], frame: Table | None = None
    ) -> Report:
        """Return a report with the notes, and with the first genotypes that were dropped."""
        if self.dropped:
            title = f"Errors dropped: {len(self.dropped):,}"
            if len(self.dropped) > _MOST_DROPPED:
                title += "; these are the first, and the JSON has all"
            tables = [*tables, table_of_dropped(self.dropped[:_MOST_DROPPED], title)]
        return Report(facts | self._note(), tables, frame)

    def _note(self) -> dict[str, str]:
        return {"note": "; ".join(self.notes)} if self.notes else {}


def table_of_dropped(dropped: list[Dropped], title: str) -> Table:
    lines = ((one.family, one.marker, " ".join(one.people), one.reason) for one in dropped)
    return Table(by_column(("family", "marker", "people", "reason"), lines), title, grouped=True)
