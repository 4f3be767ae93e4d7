"""What HiGHS would misread in an MPS file, put right before it sees the text.

It passes over OBJNAME and any section that it does not know, and merges the sets of a section, of
which only the first counts. Lines that must go become comments, so all others keep their numbers.
"""

import itertools
import re
from collections.abc import Iterator

from orand.formats.source import Source, quoted

_KNOWN = {b"NAME", b"ROWS", b"COLUMNS", b"RHS", b"RANGES", b"BOUNDS", b"ENDATA", b"OBJSENSE"}
_SET_ASIDE = {b"OBJNAME", b"LAZYCONS", b"USERCUTS"}  # The last two list more of the ROWS.
# HiGHS reads these, and the reader then refuses the program for what it is.
_NOT_LINEAR = {b"QUADOBJ", b"QMATRIX", b"QSECTION", b"QCMATRIX", b"SOS", b"SETS", b"INDICATORS"}
_SECTIONS = _KNOWN | _SET_ASIDE | _NOT_LINEAR
_SENSES = {b"MAX", b"MAXIMIZE", b"MAXIMISE", b"MIN", b"MINIMIZE", b"MINIMISE"}
# These two begin with a literal, which lets the search skip ahead.
_HEADING = re.compile(rb"\n([^\s*]\S*+|[ \t]++[A-Za-z]++(?=[ \t\r]*+$))", re.MULTILINE)
_PULP_SENSE = re.compile(rb"\*(?<![^\n]\*)(?i:SENSE:(MAX|MIN))")
_LINE = re.compile(rb"^[ \t]*[^\s*][^\n]*", re.MULTILINE)


class MpsSections:
    """The sections of a file, each as the span of its text after the heading's word."""

    def __init__(self, source: Source) -> None:
        self._source, self._data = source, source.data
        self._spans: dict[bytes, list[tuple[int, int]]] = {}
        self._dropped: list[int] = []  # Each is the offset of a line that must go.
        headings = [*self._headings(), (b"", len(self._data), 0)]
        for (name, start, begin), (_, end, _) in itertools.pairwise(headings):
            self._spans.setdefault(name, []).append((begin, end))
            if name in _SET_ASIDE | {b"OBJSENSE"}:
                self._dropped.append(start)

    def _headings(self) -> Iterator[tuple[bytes, int, int]]:
        """Yield each heading's name, the offset of its line, and that of the end of its word."""
        section = b""
        for found in _HEADING.finditer(b"\n" + self._data):
            name, start, after = found[1].strip().upper(), found.start(), found.end() - 1
            end = self._data.find(b"\n", after)
            alone = not self._data[after : None if end < 0 else end].strip()
            in_head = section in (b"", b"NAME", b"OBJSENSE", b"OBJNAME")
            if name in _SECTIONS and (alone or in_head or name in _NOT_LINEAR | {b"OBJSENSE"}):
                yield name, start, after
                if (section := name) == b"ENDATA":
                    return
            elif section == b"" and not name.startswith(b"OBJ"):
                self._dropped.append(start)  # It is a title.
            elif section in (b"", b"NAME") or (alone and not in_head):
                fault = f"{quoted(found[1].strip())} is not a section of a 0-1 program"
                raise self._source.error(fault, start)

    def _lines(self, *sections: bytes) -> Iterator[tuple[int, list[bytes]]]:
        """The offset and the words of each line of data."""
        for section in sections:
            for begin, end in self._spans.get(section, ()):
                for line in _LINE.finditer(self._data, begin, end):
                    yield line.start(), line[0].split()

    def _value(self, section: bytes) -> tuple[bytes, int] | None:
        """The word that follows a heading, on its line or the next, and its offset."""
        if section not in self._spans:
            return None
        self._dropped += [offset for offset, _ in self._lines(section)]
        spans = self._spans[section]
        words = re.sub(rb"\n\*[^\n]*", b"", b"".join(self._data[a:b] for a, b in spans)).split()
        if len(words) != 1:
            fault = f"{section.decode()} must be followed by one word"
            raise self._source.error(fault, spans[0][0])
        return words[0], spans[0][0]

    def maximises(self) -> bool:
        """Whether OBJSENSE says so or, without it, the comment that PuLP writes."""
        if not (sense := self._value(b"OBJSENSE")):
            return bool((found := _PULP_SENSE.search(self._data)) and found[1].upper() == b"MAX")
        if sense[0].upper() not in _SENSES:
            raise self._source.error(f"OBJSENSE is MAX or MIN, not {quoted(sense[0])}", sense[1])
        return sense[0].upper().startswith(b"MAX")

    def plain(self) -> bytes:
        """The text without what HiGHS would misread. Call `maximises` first."""
        for section in b"RHS", b"RANGES", b"BOUNDS":
            self._drop_later_sets(section)
        if not (named := self._value(b"OBJNAME")) and not self._dropped:
            return self._data
        text = bytearray(self._data)
        for offset in self._dropped:
            text[offset : offset + 1] = b"*"
        if named:
            self._put_first(*named, text)
        return bytes(text)

    def _put_first(self, objective: bytes, place: int, text: bytearray) -> None:
        """Swap a free row with the first, which HiGHS takes for the objective."""
        free = {words[-1]: at for at, words in self._lines(b"ROWS") if words[0].upper() == b"N"}
        if objective not in free:
            raise self._source.error(f"OBJNAME names {quoted(objective)}, which is no N row", place)
        if (first := next(iter(free))) == objective:
            return
        for name, other in (objective, first), (first, objective):
            text[free[name] : self._data.index(b"\n", free[name])] = b" N  " + other

    def _drop_later_sets(self, section: bytes) -> None:
        """A line may leave out its set, so a set's name is known by the name that follows it."""
        place = int(section == b"BOUNDS")
        if not (head := next(self._lines(section), (0, []))[1][place:]):
            return
        kind = rb"\S++[ \t]++" * place
        other = re.compile(rb"\n[ \t]*+%s(?!%s\s)\S" % (kind, re.escape(head[0])))
        if not any(other.search(self._data, *span) for span in self._spans[section]):
            return
        listing = self._lines(*[b"COLUMNS"] if place else [b"ROWS", b"LAZYCONS", b"USERCUTS"])
        names, first = {words[0 if place else -1] for _, words in listing}, None
        for offset, words in self._lines(section):
            rest = words[place:]
            has_set = len(rest) % 2 or (place and rest[:1] and rest[0] not in names)
            if has_set and names.intersection(rest[1:2]) and (first := first or rest[0]) != rest[0]:
                self._dropped.append(offset)
