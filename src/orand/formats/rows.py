"""Tables of cases: a column for each variable, a row for each case, empty where unobserved.

They come from CSV files, from data frames (through Narwhals), or from a dict of columns. A cell
is held as a code, which is usually one byte.
"""

import array
import csv
import itertools
import operator
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from orand.formats.lines import lines_of
from orand.formats.room import claim
from orand.formats.source import Stream
from orand.model.columns import Cells
from orand.model.errors import InputError, suggestion
from orand.model.states import (
    Levels,
    Spellings,
    State,
    is_missing,
    levels_of,
    meaning_of,
    spellings,
)
from orand.model.variables import Variable, Variables
from orand.runtime.arrays import Ints, Numbers, ints
from orand.runtime.clock import off_the_clock
from orand.runtime.stopping import heed

# How R, spreadsheets and databases write an empty cell, in lower case.
MISSING_MARKS = frozenset(("na", "n/a", "#n/a", "nan", "<na>", "null", "?", "*"))

_SEPARATORS = ",;\t"
_GLANCE = 1 << 16  # bytes that decide the separator
_MOST_TITLES = 1000  # lines above the headings
_MOST_UNHEADED = 1000  # distinct cells that are kept of a column without a heading
_BLOCK = 1 << 16  # cells that are held as objects at once

_Record: TypeAlias = tuple[list[str], int]  # its cells, and the line on which it ends


class Column(NamedTuple):
    """A column of a table of evidence, as a code for each row and the cell of each code."""

    heading: str
    cells: list[str]  # the distinct ones; "" is empty
    codes: Numbers  # of each row: its place in `cells`
    values: Sequence[State] = ()  # of the cells, as they were before they became text
    levels: Levels | None = None  # of a categorical column, whether they occur or not


class Observations(NamedTuple):
    """Rows in a model's terms."""

    variables: Ints  # of the columns
    meanings: list[Ints]  # for each column, the state of each code; -1 is unobserved
    codes: list[Numbers]

    def states(self, rows: Numbers) -> Ints:
        """Return an array with a line for each column, which holds its states in these rows."""
        states = np.empty((len(self.codes), len(rows)), np.int64)
        for column, meaning, codes in zip(states, self.meanings, self.codes):
            meaning.take(codes.take(rows), out=column, mode="clip")
        return states


@dataclass(frozen=True)
class Rows:
    """A table of evidence that is not yet tied to a model."""

    columns: list[Column]
    count: int
    file: object = None
    lines: Sequence[int] = ()  # in the file: of the headings, and then of each row
    # Some distinct cells of each filled column that has no heading, by its place in the file.
    unheaded: Mapping[int, Sequence[str]] = field(default_factory=dict)

    @property
    def nbytes(self) -> int:
        return sum(column.codes.nbytes for column in self.columns) + 4 * len(self.lines)

    def blanked(self, marks: Collection[object]) -> "Rows":
        """Return the rows with every cell emptied that equals one of these marks."""
        if not marks:
            return self
        meanings = {meaning_of(str(mark)) for mark in marks}

        def blank(column: Column) -> Column:
            cells = ["" if meaning_of(cell) in meanings else cell for cell in column.cells]
            if (levels := column.levels) is not None:  # A mark is no category either.
                kept = (level for level in levels if meaning_of(str(level)) not in meanings)
                levels = Levels(kept, levels.ordered)
            return column._replace(cells=cells, levels=levels)

        return replace(self, columns=[*map(blank, self.columns)])

    def matched(self, variables: Variables) -> tuple["Rows", Cells | None, InputError | None]:
        """Return the rows with each cell as its state's name, or empty if it has none.

        If a cell that is no usual mark of a missing value has none, also return each row's first
        such cell as "variable=cell", and an error that describes one.
        """
        columns, labels, first = [], list[str | None]([None]), None
        unknown = np.zeros(0, np.uint32)
        for column, variable in zip(self.columns, self._variables(variables)):
            name, names = variables.name(variable), variables.states(variable)
            found = _states_of(column, names)
            marks = np.zeros(len(found), np.uint32)
            for code, cell in enumerate(column.cells):
                if found[code] is None and cell.casefold() not in MISSING_MARKS:
                    first = first or self._no_state(column, code, variables[name])
                    marks[code] = len(labels)
                    labels.append(f"{name}={cell}")
            if marks.any():
                own = marks[column.codes]
                unknown = np.where(unknown, unknown, own) if len(unknown) else own
            cells = ["" if state is None or state < 0 else names[state] for state in found]
            columns.append(Column(name, cells, column.codes))
        rows = replace(self, columns=columns, unheaded={})
        return rows, Cells(unknown, labels) if first else None, first

    def observations(self, variables: Variables) -> Observations:
        """Match the columns with variables and the cells with states; refuse one that has none."""
        listed, meanings = self._variables(variables), []
        for column, variable in zip(self.columns, listed):
            if None in (found := _states_of(column, variables.states(variable))):
                raise self._no_state(column, found.index(None), variables[variables.name(variable)])
            meanings.append(np.array(found, np.int64))
        return Observations(ints(listed), meanings, [column.codes for column in self.columns])

    def _variables(self, variables: Variables) -> list[int]:
        """Return each column's variable, by its name as written or else ignoring letter case."""
        folded = defaultdict(list)
        if not all(column.heading in variables for column in self.columns):
            for variable, name in enumerate(variables.each_name()):
                folded[name.strip().casefold()].append(variable)
        listed = [self._variable(column.heading, variables, folded) for column in self.columns]
        if len(set(listed)) < len(listed):
            twice = Counter(listed).most_common(1)[0][0]
            raise self.error(f"two columns are for the variable {variables.name(twice)!r}", -1)
        self._check_unheaded(variables, listed)
        return listed

    def states(self, variables: Variables, sizes: Ints) -> Numbers:
        """Return a line for each of the `sizes`, with that variable's state in each row, or -1."""
        states = np.full((len(sizes), self.count), -1, np.min_scalar_type(-sizes.max()))
        for variable, meaning, codes in zip(*self.observations(variables)):
            states[variable] = meaning[codes]
        return states

    def _check_unheaded(self, variables: Variables, listed: list[int]) -> None:
        """Refuse a filled column without a heading, unless it is the index of a data frame.

        An index stands first, and either counts the rows or cannot be any variable's states.
        """
        for rank, (place, cells) in enumerate(self.unheaded.items()):
            counting = cells[0] in ("0", "1") and list(cells) == [
                str(int(cells[0]) + row) for row in range(min(self.count, len(cells)))
            ]
            if place == rank and counting and len(cells) >= min(self.count, _MOST_UNHEADED):
                continue
            absent = set(variables.each_states(set(range(len(variables))).difference(listed)))
            if place > rank or any(_could_be_states(cells, own) for own in absent):
                fault = f"column {place + 1} has no heading, but holds {cells[0]!r}"
                raise self.error(f"{fault}; name its variable, or delete the column", -1)

    def _variable(self, heading: str, variables: Variables, folded: Mapping[str, list[int]]) -> int:
        """An apostrophe may guard a cell from a spreadsheet, and a whole number may end in .0."""
        for spelling in (heading, heading.removeprefix("'"), heading.removesuffix(".0")):
            if spelling in variables:
                return variables.index(spelling)
        if len(alike := folded.get(heading.casefold(), [])) == 1:
            return alike[0]
        hint = suggestion(heading, variables.names)
        fault = f"the column {heading!r} is no variable of the model{hint}"
        raise self.error(f"{fault} (--keep, or keep=, passes a column through)", -1)

    def _no_state(self, column: Column, code: int, variable: Variable) -> InputError:
        cell, row = column.cells[code], int((column.codes == code).argmax())
        hint = suggestion(cell, variable.state_names)
        return self.error(f"variable {variable.name!r} has no state {cell!r}{hint}", row)

    def error(self, message: str, row: int) -> InputError:
        """Return an error at a row, or at the headings for row -1."""
        if self.file is not None:
            return InputError(message, self.file, self.lines[row + 1])
        return InputError(message if row < 0 else f"row {row} of the table: {message}")


def _states_of(column: Column, names: tuple[str, ...]) -> list[int | None]:
    """Return the state of each distinct cell: -1 if it is empty, and None if it means none."""
    places, found = dict(zip(names, itertools.count())), list[int | None]()
    for code, cell in enumerate(column.cells):
        if code % 4096 == 0:
            heed()
        state = places.get(cell) if cell else -1
        found.append(_respelled(cell, places, spellings(names)) if state is None else state)
    return found


def _respelled(cell: str, places: dict[str, int], others: Spellings) -> int | None:
    """The state that a cell means though it is not its name.

    It may differ in letter case, stand behind the apostrophe that guards it from a spreadsheet, or
    be an equal number, or a number within an interval.
    """
    state = places.get(cell.removeprefix("'"), others.equal(cell, any_case=True))
    return others.containing(cell) if state is None else state


def _could_be_states(cells: Sequence[str], names: tuple[str, ...]) -> bool:
    equal = spellings(names).equal
    return all(cell in names or equal(cell, any_case=True) is not None for cell in cells)


class _Coder:
    """A column that is filled a block at a time."""

    def __init__(self, heading: object) -> None:
        self._heading = heading
        self._code: dict[Any, int] = defaultdict(itertools.count().__next__)
        self._codes = array.array("B")

    def add(self, cells: Sequence[Any]) -> None:
        heed()
        try:
            codes = map(self._code.__getitem__, cells)
            if self._codes.itemsize == 1:
                self._codes.frombytes(bytes(codes))
            else:
                self._codes.extend(codes)
        except ValueError:  # a code past 255
            self._codes = array.array("I", np.asarray(self._codes).astype(np.uintc).tobytes())
            self.add(cells)
        except TypeError:
            fault = f"a cell of the column {self._heading!r} must be one state, or empty"
            raise InputError(fault) from None

    def column(self, count: int | None = None) -> Column:
        codes = np.asarray(self._codes)[:count]
        # Codes are given in order, so any that only the rows cut off have are the last.
        used = list(self._code)[: int(codes.max()) + 1] if len(codes) else []
        return _column(self._heading, used, codes)


def _column(heading: object, cells: list[Any], codes: Numbers) -> Column:
    texts = ["" if is_missing(cell) else str(cell).strip() for cell in cells]
    values = [text if type(cell) is str else cell for cell, text in zip(cells, texts)]
    return Column(str(heading).strip(), texts, codes, values)


def _coded(heading: object, native: Any, blocks: Iterable[Sequence[Any]]) -> Column:
    """Return the column of these blocks of cells, or that of pandas' own codes if it has any.

    A categorical's list of cells would turn whole intervals into decimal ones as soon as one cell
    is missing.
    """
    levels, categorical = levels_of(native), getattr(native, "cat", native)
    if levels is not None and hasattr(categorical, "codes"):
        used, codes = np.unique(categorical.codes, return_inverse=True)
        cells = [None if code < 0 else levels[code] for code in used.tolist()]
        column = _column(heading, cells, codes.astype(np.min_scalar_type(len(cells))))
        return column._replace(levels=levels)
    coder = _Coder(heading)
    for block in blocks:
        coder.add(block)
    return coder.column()._replace(levels=levels)


def _of_whole_numbers(heading: object, numbers: Numbers, least: int, span: int) -> Column:
    """Return a column of few distinct numbers, without a step in Python for each cell."""
    places = numbers.astype(np.int64, copy=False)
    places = places - least if least else places
    is_used = np.bincount(places[:1000], minlength=span) > 0  # Mostly, those have every number.
    is_used = is_used if is_used.all() else np.bincount(places) > 0
    code = (is_used.cumsum() - 1).astype(np.min_scalar_type(is_used.sum()))
    cells = [least + k for k in np.flatnonzero(is_used).tolist()]
    codes = places.astype(code.dtype) if is_used.all() else code.take(places)
    return _column(heading, cells, codes)


def rows_of_columns(columns: Mapping[Any, Iterable[Any]]) -> Rows:
    def blocks(column: Iterable[Any]) -> Iterator[list[Any]]:
        cells = iter(column)
        while block := list(itertools.islice(cells, _BLOCK)):
            yield block

    listed = [_coded(heading, column, blocks(column)) for heading, column in columns.items()]
    if len(lengths := {len(column.codes) for column in listed}) > 1:
        raise InputError("the columns of the table are not of one length")
    return Rows(listed, max(lengths, default=0))


def is_frame(value: object) -> bool:
    """Tell a data frame by its `columns`, so that other evidence need not import Narwhals."""
    return hasattr(value, "columns") and not isinstance(value, Rows)


def frame_of(native: Any) -> Any:
    """Return a data frame of any library in Narwhals' wrapper."""
    with off_the_clock():
        import narwhals as nw

    try:
        return nw.from_native(native, eager_only=True)
    except (TypeError, nw.exceptions.NarwhalsError) as error:
        raise InputError(f"the table of evidence cannot be used: {error}") from None


def rows_of_frame(native: Any, skipped: Collection[object] = ()) -> Rows:
    frame = frame_of(native)
    columns = [_of_series(own) for own in frame.iter_columns() if own.name not in skipped]
    return Rows(columns, len(frame))


def _of_series(series: Any) -> Column:
    # Whole numbers that have a gap come as an array of another type, and those of 128 bits as none.
    is_whole = series.dtype.is_integer() and not str(series.dtype).endswith("128")
    if is_whole and (numbers := series.to_numpy()).dtype.kind in "iu" and len(numbers):
        least, most = int(numbers.min()), int(numbers.max())
        if max(most - least, abs(least)) < _BLOCK:
            return _of_whole_numbers(series.name, numbers, least, most - least + 1)

    def cells_from(first: int) -> list[Any]:
        block = series[first : first + _BLOCK]
        cells: list[Any] = block.to_list()
        for row in np.flatnonzero(block.is_null().to_numpy()).tolist():
            cells[row] = None  # each library has its own marks of a missing value
        return cells

    return _coded(series.name, series.to_native(), map(cells_from, range(0, len(series), _BLOCK)))


def _records(source: Stream) -> Iterator[_Record]:
    """Yield each line's cells, parted by the separator that the most lines hold."""
    glance = next(source.pieces(), b"")[:_GLANCE].splitlines()
    separator = max(_SEPARATORS, key=lambda mark: sum(mark.encode() in line for line in glance))
    # A line of spaces then has no cell, unlike the line "" that stands for one empty cell.
    file = map(operator.methodcaller("lstrip", " "), lines_of(source, newline=""))
    reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield cells, reader.line_num
    except csv.Error as error:
        raise InputError(f"this is not CSV: {error}", source.path, reader.line_num) from None


def _is_filled(cells: list[str]) -> bool:
    return any(map(str.strip, cells))


def _from_the_headings(records: Iterator[_Record]) -> Iterator[_Record]:
    """Skip blank lines and titles, which are lone first cells above a line of several."""
    records, seen = itertools.dropwhile(lambda record: not _is_filled(record[0]), records), []
    for record in itertools.islice(records, _MOST_TITLES):
        if _is_filled(record[0][1:]):
            return itertools.chain([record], records)
        seen.append(record)
    return itertools.chain(seen, records)


def read_rows(path: str | os.PathLike[str]) -> Rows:
    """Read a CSV file whose headings are variables, to ask a question once for each of its rows.

    Commas, semicolons or tabs part the cells. The index of a data frame, which has no heading, is
    passed over. So is a blank line, except between the rows of a single column, where it is an
    empty cell.

    Parameters
    ----------
    path
        The file, which may be compressed.

    Returns
    -------
    Rows
        To pass as `given=`, or as the data of `estimate`.

    Examples
    --------
    >>> patients = orand.read_rows("examples/patients.csv")
    >>> orand.mpe(orand.load("examples/clinic.bif"), given=patients).columns["status"][0]
    'exact'
    """
    records = _from_the_headings(_records(Stream(path)))
    headings, line = next(records, ([], 0))
    if not (width := len(headings)):
        raise InputError("the file has no headings", path)
    coders = {place: _Coder(heading) for place, heading in enumerate(headings) if heading.strip()}
    lines, full, count = array.array("I", [line]), max(_BLOCK, 32 * width), 0
    block: list[str] = []
    unheaded: dict[int, dict[str, None]] = {p: {} for p in range(width) if p not in coders}

    def encode() -> None:
        claim(len(block) // width * (len(coders) + 4))
        for place, coder in coders.items():
            coder.add(block[place::width])
        for place, seen in unheaded.items():
            if len(seen) < _MOST_UNHEADED:
                seen |= dict.fromkeys(filter(None, map(str.strip, block[place::width])))
        block.clear()

    for cells, line in records:
        blank = len(cells) <= 1 and not _is_filled(cells)
        if blank and width > 1:
            continue
        counts = not blank or cells == [""]  # Blank lines at the end of a file are no rows.
        if len(cells) != width:
            if not blank and (len(cells) < width or _is_filled(cells[width:])):
                fault = f"the row has {len(cells)} cells, but there are {width} headings"
                raise InputError(fault, path, line)
            cells = cells[:width] or [""]
        count = len(lines) if counts else count
        block += cells
        lines.append(line)
        if len(block) >= full:
            encode()
    encode()
    filled = {place: list(seen)[:_MOST_UNHEADED] for place, seen in unheaded.items() if seen}
    return Rows([coder.column(count) for coder in coders.values()], count, path, lines, filled)
