"""What an answer has to say, apart from how it looks: the source of text, HTML and data frames."""

import pkgutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

_ROWS_OF_A_SUMMARY = 200  # in the text that a notebook keeps beside the HTML


@dataclass(frozen=True)
class Table:
    """Columns of equal length. A cell is text, a number, or None for a value that is missing."""

    columns: Mapping[str, Sequence[Any]]
    title: str = ""
    bar: str | None = None  # the column of probabilities that is also drawn as bars
    grouped: bool = False  # whether a run of equal cells in the first column is shown once
    pairs: bool = False  # whether two long columns may be run together as NAME=STATE ...


def by_column(headings: Sequence[str], lines: Iterable[Sequence[Any]]) -> dict[str, Any]:
    """Return the columns of a table that is given line by line."""
    listed = list(lines)
    return {heading: [line[k] for line in listed] for k, heading in enumerate(headings)}


@dataclass(frozen=True)
class Report:
    """The facts and tables of a result, in the order in which they are shown."""

    facts: dict[str, Any] = field(default_factory=dict)  # by label; text or numbers
    tables: Sequence[Table] = ()
    frame: Table | None = None  # for data frames and CSV, where the first table would not do


class Shown:
    """A result that can be printed. `display` decides how it looks, and is loaded only then."""

    def __str__(self) -> str:
        return str(_display("text:render", self))

    def report(self) -> Report | None:
        """Return its facts and tables, or None to leave them to `display.reports`."""
        return None

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON form, which holds only dicts, lists, text and numbers."""
        raise NotImplementedError

    def json_members(self) -> dict[str, Any]:
        """Return the JSON form, perhaps with its long parts still to be made.

        A long list is an iterator of worlds or of lists, and a long dict any other mapping.
        """
        return self.to_dict()

    def to_pandas(self) -> "pd.DataFrame":
        """Return the main table as a pandas data frame, with every digit."""
        return cast("pd.DataFrame", _display("frames:to_frame", self, "pandas"))

    def to_polars(self) -> "pl.DataFrame":
        """Return the main table as a Polars data frame, with every digit."""
        return cast("pl.DataFrame", _display("frames:to_frame", self, "polars"))

    def _repr_html_(self) -> str:
        return str(_display("html:render", self))

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        """Give IPython a short text; it would otherwise keep a dataclass's repr, of any length."""
        return {"text/plain": _display("text:render", self, _ROWS_OF_A_SUMMARY)}


def _display(function: str, *arguments: object) -> Any:
    """Call a function of `display`, which lies above this package and is imported only now."""
    return pkgutil.resolve_name(f"orand.display.{function}")(*arguments)
