"""The Bayesian Interchange Format, in the dialects of JavaBayes, bnlearn, pgmpy and aGrUM."""

import functools
import itertools
import math
import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from orand.formats.nodes import FILE_TOLERANCE
from orand.formats.room import claim
from orand.formats.scanner import culprit, scan_floats, spaced
from orand.formats.source import MAX_ENTRIES, FilePath, Source, blanked, quoted
from orand.formats.words import table_lengths
from orand.model.batches import chunks, row_lengths
from orand.model.errors import InputError, suggestion
from orand.model.networks import BadTable, BayesianNetwork, Model
from orand.model.tables import Tables
from orand.model.variables import Variables
from orand.runtime.arrays import Floats, Ints, ints, runs, starts
from orand.runtime.lazy import cached_property

_TABLE, _DEFAULT = -1, -2  # in the place of a row's number
_MOST_LABELS = 1 << 14  # of rows, that are remembered
_BYTES_PER_BLOCK = 300

_COMMENT = rb"//.*+|/\*(?s:.*?)(?:\*/|\Z)"
_PROPERTY = rb'(?:\s|%s)*+[Pp]roperty\s(?:"[^"\n]*+"|[^;])*+' % _COMMENT
# Every branch begins with a literal, which lets the search skip ahead.
_NOISE = re.compile(rb'"([^"]*+)"|%s|\{%s|;%s' % (_COMMENT, _PROPERTY, _PROPERTY))
_PLAIN = re.compile(rb"[^\s,;|(){}\0]+")
_BLOCK = re.compile(rb"[\s;]*+(?:(network|variable|probability)\b([^{}]*)\{|\Z)", re.IGNORECASE)
_STATES = re.compile(
    rb"[\s;]*+type\s+discrete\s*\[\s*(\d{1,9})\s*\]\s*\{([^{}]*)\}[\s;]*+\}", re.IGNORECASE
)
_FAMILY = re.compile(rb"\s*\(([^()]*)\)\s*")
_STATEMENT = re.compile(rb"[\s;]*+(\([^();]*+\)|(?i:table|default)|)([^;]*+)")
# Where states hold brackets, as (0,5] does, a row's label runs to the last one before the numbers.
_STATEMENT_OF_BRACKETS = re.compile(rb"[\s;]*+(\((?:[^);]*+\))++|(?i:table|default)|)([^;]*+)")
_BRACKET = re.compile(rb"[][()]")
_GROUP = rb"[(\[][^][()]*+[)\]]"
_BRACKETED_NAMES = [re.compile(rb"(?:%s|%s)++" % (_GROUP, rest)) for rest in (b"[^,]", rb"[^,\s]")]


class _Block(NamedTuple):
    """What `probability (child | parents) { body }` says."""

    offset: int
    family: bytes
    begin: int  # of the body
    end: int


def read(path: FilePath) -> Model:
    return _Reader(Source(path)).network()


def _cleaned(found: re.Match[bytes]) -> bytes:
    """Return blanks for a comment or a property, and one bare word for a quoted name.

    A name that would not be one word is written in hex after a zero byte.
    """
    lines = blanked(found)
    if (name := found[1]) is None:
        return found[0][:1].strip(b"/") + lines
    return b" " + (name if _PLAIN.fullmatch(name) else b"\0" + name.hex().encode()) + lines


def _listed(text: bytes, count: int) -> list[bytes]:
    """Split a list of `count` names, which spaces or commas part.

    A comma or a space within brackets belongs to the name if that gives `count` names, and so does
    any space where only the commas give `count`.
    """
    for pattern in _BRACKETED_NAMES if _BRACKET.search(text) else ():
        if len(names := list(filter(None, map(bytes.strip, pattern.findall(text))))) == count:
            return names
    words = spaced(text, b",")
    return words if len(words) <= count or text.count(b",") != count - 1 else _phrases(text)


def _phrases(text: bytes) -> list[bytes]:
    return [phrase for phrase in map(bytes.strip, text.replace(b"|", b",").split(b",")) if phrase]


class _Rows(dict[bytes, int]):
    """The row that each statement's opening stands for, under parents with these states."""

    def __init__(self, states: tuple[tuple[bytes, ...], ...]) -> None:
        self._states = states
        self.count = math.prod(map(len, states))

    def expect_all(self) -> None:
        """Enter every row's label in its usual spelling, which is quicker than parsing each."""
        if len(self) < self.count <= _MOST_LABELS:
            labels = map(b", ".join, itertools.product(*self._states))
            self.update(zip(map(b"(%s)".__mod__, labels), itertools.count()))

    @cached_property
    def _indices(self) -> list[dict[bytes, int]]:
        return [dict(zip(states, itertools.count())) for states in self._states]

    def __missing__(self, opening: bytes) -> int:
        if not opening.startswith(b"("):
            return {b"table": _TABLE, b"default": _DEFAULT}[opening.lower()]
        labels = _listed(opening[1:-1], len(self._states))
        if len(labels) != len(self._states):
            raise KeyError(opening)
        row = 0
        for index, label in zip(self._indices, labels):
            row = row * len(index) + index[label]
        if len(self) < _MOST_LABELS:
            self[opening] = row
        return row


class _Reader:
    """Finds a file's blocks and variables, and has a `_Filler` fill in the tables."""

    def __init__(self, source: Source) -> None:
        data = source.data
        if b"\0" in data:
            raise source.error("the file is not text", data.index(b"\0"))
        if any(mark in data for mark in (b'"', b"/", b"roperty")):
            source.rewrite(_NOISE, _cleaned)
        self.source, self.statement = source, _STATEMENT
        self.indices: dict[bytes, int] = {}
        self.states: list[tuple[bytes, ...]] = []
        self.offsets: list[int] = []  # of each variable
        self.blocks: list[_Block] = []
        self._listed = functools.lru_cache(maxsize=1024)(self._states)

    def network(self) -> BayesianNetwork:
        self._read_blocks()
        arities, members = [], []
        for child, *parents in map(self._family, self.blocks):
            arities.append(len(parents) + 1)
            members += [*parents, child]
        scope_start, scope = starts(arities), ints(members)
        variables = self._variables(scope[scope_start[1:] - 1])
        lengths = table_lengths(variables.sizes, scope_start, scope)
        if lengths.sum() > MAX_ENTRIES:
            message = f"the tables have more than {MAX_ENTRIES:,} entries, which is the limit"
            raise self.source.error(message, self.blocks[lengths.argmax()].offset)
        claim(9 * lengths.sum())
        start = starts(lengths)
        tables = Tables(variables.sizes, scope_start, scope, start, np.empty(start[-1]))
        _Filler(self, variables, tables).fill()
        try:
            return BayesianNetwork.from_conditionals(variables, tables, tolerance=FILE_TOLERANCE)
        except BadTable as error:
            raise self.source.error(str(error), self.blocks[error.table].offset) from None

    def name(self, word: bytes) -> str:
        """Return the text of a word, which `_cleaned` may have put in hex."""
        hidden = re.fullmatch(rb"\0((?:[0-9a-f]{2})*)", word) if word[:1] == b"\0" else None
        name = bytes.fromhex(hidden[1].decode()) if hidden else word
        return self.source.decode(name)

    def _read_blocks(self) -> None:
        source, data, at = self.source, self.source.data, 0
        while (found := _BLOCK.match(data, at)) and found[1]:
            keyword, offset = found[1].lower(), found.start(1)
            claim(_BYTES_PER_BLOCK)
            if keyword == b"variable":
                at = self._read_variable(found)
                continue
            at = data.find(b"}", found.end()) + 1
            if not at:
                raise source.error("the file ends before this block is closed", offset)
            if keyword == b"probability":
                if data.find(b"{", found.end(), at) >= 0:
                    raise source.error("this block is not closed before the next opens", offset)
                self.blocks.append(_Block(offset, found[2], found.end(), at - 1))
        if not found:
            rest = data[at:].lstrip(b"; \t\r\n\v\f")
            word = quoted(rest.split(None, 1)[0])
            message = f"expected a network, variable or probability block, not {word}"
            raise source.error(message, len(data) - len(rest))
        if not self.states:
            raise source.error("the file declares no variable", 0)

    def _read_variable(self, header: re.Match[bytes]) -> int:
        """Declare a variable, and return the offset at which its block ends."""
        name, offset = header[2].strip(), header.start(1)
        found = _STATES.match(self.source.data, header.end())
        if not found or not name:
            fault = "needs: type discrete [ N ] { STATE, ... };"
        elif name in self.indices:
            fault = "is declared twice"
        elif len(states := self._listed(found[2], int(found[1]))) != int(found[1]):
            fault = f"should have {int(found[1])} states, but lists {len(states)}"
        elif len(set(states)) < max(len(states), 1):
            fault = "has two states of one name" if states else "has no states"
        else:
            self.indices[name] = len(self.states)
            self.states.append(states)
            self.offsets.append(offset)
            return found.end()
        raise self.source.error(f"variable {quoted(self.name(name))} {fault}", offset)

    def _states(self, text: bytes, count: int) -> tuple[bytes, ...]:
        claim(2 * len(text) + 120 * (1 + len(text.split())))
        if b"(" in text or b")" in text:
            self.statement = _STATEMENT_OF_BRACKETS
        return tuple(_listed(text, count))

    def _family(self, block: _Block) -> list[int]:
        """Return the variables of a block's heading: the child, and then its parents."""
        family = _FAMILY.fullmatch(block.family)
        if not family or not (names := spaced(family[1], b",|")):
            raise self.source.error("expected probability (CHILD | PARENTS)", block.offset)
        try:
            return list(map(self.indices.__getitem__, names))
        except KeyError as error:
            if self.indices.keys() >= set(phrases := _phrases(family[1])):
                return list(map(self.indices.__getitem__, phrases))
            name = self.name(error.args[0])
            hint = suggestion(name, map(self.name, self.indices))
            raise self.source.error(f"there is no variable {name!r}{hint}", block.offset) from None

    def _variables(self, children: Ints) -> Variables:
        names = list(map(self.name, self.indices))
        counts = np.bincount(children, minlength=len(names))
        if counts[child := counts.argmax()] > 1:
            later = self.blocks[np.flatnonzero(children == child)[1]]
            raise self.source.error(f"variable {names[child]!r} has a second table", later.offset)
        if not counts[child := counts.argmin()]:
            raise self.source.error(f"variable {names[child]!r} has no table", self.offsets[child])
        decoded = functools.cache(lambda states: tuple(map(self.name, states)))
        return Variables(list(map(len, self.states)), names, [decoded(own) for own in self.states])


class _Filler:
    """Writes what the statements say into the tables. A part is a stretch of a block's body."""

    def __init__(self, reader: _Reader, variables: Variables, tables: Tables) -> None:
        self._reader, self._variables, self._tables = reader, variables, tables
        self._widths = row_lengths(tables)
        self._counts = np.diff(tables.start) // self._widths  # of rows
        self._row_start = starts(self._counts)
        self._given = np.zeros(self._row_start[-1], np.bool_)
        self._defaults: dict[int, Floats] = {}
        self._known: dict[tuple[tuple[bytes, ...], ...], _Rows] = {}
        self._labels = 0
        self._parts: list[tuple[int, int, int, int]] = []  # table, begin, end, first statement
        self._rows: list[int] = []  # of each statement
        self._texts: list[bytes] = []  # likewise

    def fill(self) -> None:
        data, waiting = self._reader.source.data, 0
        scope, scope_start = self._tables.scope.data, self._tables.scope_start.data
        for table, (_, _, begin, last) in enumerate(self._reader.blocks):
            rows = self._rows_under(scope[scope_start[table] : scope_start[table + 1] - 1])
            while begin < last:
                end = data.find(b";", begin + chunks.text, last) + 1 or last
                self._gather(table, rows, begin, end)
                begin, waiting = end, waiting + end - begin
                if waiting > chunks.text:
                    self._write()
                    waiting = 0
        self._write()
        self._fill_defaults()

    def _rows_under(self, parents: Iterable[int]) -> _Rows:
        states = tuple(map(self._reader.states.__getitem__, parents))
        if states not in self._known:
            if self._labels > _MOST_LABELS:
                self._known, self._labels = {}, 0
            self._known[states] = _Rows(states)
            self._labels += self._known[states].count + 4
        return self._known[states]

    def _gather(self, table: int, rows: _Rows, begin: int, end: int) -> None:
        """Queue the statements of one part, each with the row that its label names."""
        if end - begin > 2 * chunks.text:
            claim(0, passing=2 * (end - begin))
        found = self._reader.statement.split(memoryview(self._reader.source.data)[begin:end])
        while len(found) > 1 and found[-2] == found[-3] == b"":
            del found[-3:]
        self._parts.append((table, begin, end, len(self._texts)))
        self._texts += found[2::3]
        if len(found) > 3 * min(rows.count, 100) > 3:
            rows.expect_all()
        try:
            self._rows += map(rows.__getitem__, found[1::3])
        except KeyError:
            opening = found[1::3][len(self._rows) - self._parts[-1][3]]
            fault = f"has no row {quoted(opening)}" if opening else "has a row without its states"
            raise self._fault(len(self._rows), fault) from None

    def _write(self) -> None:
        """Convert the numbers of the queued statements at once, and put them in their rows."""
        parts, rows = ints(self._parts).reshape(-1, 4), ints(self._rows)
        table = np.repeat(parts[:, 0], np.diff(parts[:, 3], append=len(rows)))
        widths, values, begins = self._widths[table], self._tables.values, self._tables.start[table]
        numbers, start = self._numbers(np.where(rows == _TABLE, self._counts[table], 1) * widths)
        single = np.flatnonzero(rows >= 0)
        self._mark(single, self._row_start[table[single]] + rows[single])
        places, shifts = runs(start, single)[1], (begins + rows * widths - start[:-1])[single]
        values[places + np.repeat(shifts, widths[single])] = numbers[places]
        for statement in np.flatnonzero(rows < 0).tolist():
            own, index = numbers[start[statement] : start[statement + 1]], int(table[statement])
            given = self._given[self._row_start[index] : self._row_start[index + 1]]
            if rows[statement] == _DEFAULT:
                if index in self._defaults:
                    raise self._fault(statement, "has this row twice")
                self._defaults[index] = own.copy()
            elif given.any():
                raise self._fault(statement, "is given whole, and in rows as well")
            else:  # the child changes slowest
                given[:], self._table(index)[:] = True, own.reshape(-1, len(given)).T
        self._parts, self._rows, self._texts = [], [], []

    def _numbers(self, lengths: Ints) -> tuple[Floats, Ints]:
        """Return the queued statements' numbers and their starts, which must have these lengths."""
        numbers, start = scanned = scan_floats(self._texts, b",")
        if not scanned.whole:
            statement, word = culprit(scanned, self._texts, b",")
            raise self._fault(statement, f"holds {quoted(word)}, which is not a number")
        found = np.diff(start)
        if len(wrong := np.flatnonzero(found != lengths)):
            fault = f"has {found[wrong[0]]} numbers where {lengths[wrong[0]]} belong"
            raise self._fault(int(wrong[0]), fault)
        return numbers, start

    def _mark(self, statements: Ints, rows: Ints) -> None:
        """Note that the statements give these rows, and refuse a row that is given twice."""
        order = np.argsort(rows, kind="stable")
        twice = self._given[rows]
        twice[order[1:]] |= np.diff(rows[order]) == 0
        if twice.any():
            raise self._fault(int(statements[twice.argmax()]), "has this row twice")
        self._given[rows] = True

    def _table(self, index: int) -> Floats:
        begin, end = self._tables.start[index : index + 2]
        return self._tables.values[begin:end].reshape(-1, self._widths[index])

    def _fill_defaults(self) -> None:
        lacking = ~np.logical_and.reduceat(self._given, self._row_start[:-1])
        for index in np.flatnonzero(lacking).tolist():
            given = self._given[self._row_start[index] : self._row_start[index + 1]]
            if index not in self._defaults:
                entry = self._tables.start[index] + given.argmin() * self._widths[index]
                _, places, states = self._tables.states_of(ints([entry]))
                labels = self._variables.labels(self._tables.scope[places], states)[:-1]
                offset = self._reader.blocks[index].offset
                raise self._error(index, f"lacks the row ({', '.join(labels)})", offset)
            np.copyto(self._table(index), self._defaults[index], where=~given[:, None])

    def _fault(self, statement: int, fault: str) -> InputError:
        table, begin, end, first = next(p for p in reversed(self._parts) if p[3] <= statement)
        found = self._reader.statement.finditer(self._reader.source.data, begin, end)
        place = next(itertools.islice(found, statement - first, None)).start(1)
        return self._error(table, fault, place)

    def _error(self, table: int, fault: str, offset: int) -> InputError:
        child = self._variables.name(int(self._tables.scope_of(table)[-1]))
        return self._reader.source.error(f"the table of {child!r} {fault}", offset)
