"""DIMACS clauses: .cnf, both dialects of .wcnf, and the weights and projections of counting.

A clause ends at a 0, wherever the lines break. When that does not give the number of clauses that
the header declares and a clause on each line does, the closing zeros were left out. A file may
have more clauses than it declares, but not fewer: that is how a file that was cut short shows.
"""

import itertools
import math
import re
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from orand.formats.dimacs_remarks import REMARK, Header, Remarks, exact_number
from orand.formats.room import claim
from orand.formats.scanner import LARGEST, Scanner
from orand.formats.source import FilePath, Stream, quoted, suffix_of
from orand.model import written
from orand.model.cnf import CNF, MAX_VARIABLES, Clauses, weight_table, whole_weights
from orand.model.errors import InputError
from orand.runtime.arrays import Flags, Ints, Numbers, distinct, ints, starts
from orand.runtime.lazy import cached_property

_SATLIB_ENDING = re.compile(rb"\n[ \t]*%\s*0?[\s\x1a]*\Z")
_ENDING = 200  # bytes in which that is looked for
_FULL_LINE = re.compile(rb"\n(?=[^\S\n]*\S)")
_NOT_PLAIN = re.compile(rb"(?<!\S)(?![-+]?\d{1,17}(?!\S))\S+")
# The scanner reads whole numbers. This one stands in for the weight "h", and those below it for
# any other weights that it cannot read.
_HARD = -123_456_789_987_654_321
_LONGEST_XOR = 6  # An XOR of so many literals is 32 clauses.


def _blocks(source: Stream) -> Iterator[bytes]:
    """Yield blocks of whole lines, each after its line break, so line k follows the k-th break."""
    held = bytearray(b"\n")
    for piece in source.pieces():
        searched = max(len(held) - _ENDING, 1)
        claim(0, passing=4 * len(held))
        held += piece
        if (cut := held.rfind(b"\n", searched, max(len(held) - _ENDING, 0))) > 0:
            yield bytes(held[:cut])
            del held[:cut]
    yield _SATLIB_ENDING.sub(b"\n", held) if b"%" in held[-_ENDING:] else bytes(held)


class _Body:
    """The numbers of the clauses, and the remarks among them. The text is not kept."""

    def __init__(self, path: FilePath) -> None:
        self._path, self._source = path, Stream(path)
        self._listed: dict[bytes, int] = {}  # It numbers the words that have stand-ins.
        self._values: list[Fraction] = []
        is_whole = self._scan(listing=False)
        if self.weighted and not (is_whole and np.abs(self.numbers).max(initial=0) < LARGEST):
            is_whole = self._scan(listing=True)
        if not is_whole:
            kind = "number within 1e300 of 0" if self.weighted else "whole number"
            raise self.error(f"{{}} is not a {kind}", len(self.numbers))
        # The literals, flags for the numbers, and a few arrays with an entry for each clause.
        ends = len(self.numbers) - int(np.count_nonzero(self.numbers))
        claim(0, passing=(10 + 6 * self.weighted) * len(self.numbers) + 32 * ends)

    def _scan(self, listing: bool) -> bool:
        """Read the file, and say whether every word of its clauses was a number."""
        self.remarks, self._lines, line, has_hard = Remarks(self._path), 0, 0, False
        scanner = Scanner(whole=True)
        for block in _blocks(self._source):
            at = 0
            for found in REMARK.finditer(block):
                line, at = line + block.count(b"\n", at, found.start() + 1), found.end()
                self.remarks.read(found[0], line)
            text = REMARK.sub(b"\n", block) if at else block
            line += block.count(b"\n", at)
            if not (header := self.remarks.header):
                self._lines += len(_FULL_LINE.findall(text))
                has_hard |= b"\nh" in text
            elif header.top is not None and LARGEST <= header.top <= written.LARGEST:
                text = re.sub(rb"(?<=\s)%d(?!\S)" % math.ceil(header.top), b"h", text)
            if listing:
                text = _NOT_PLAIN.sub(self._stand_in, text)
            scanner.add(text.replace(b"H", b"h").replace(b"h", b"%d" % _HARD))
        self.weighted = _has_weighted_clauses(self._path, self.remarks, has_hard)
        self.numbers, start = scanner.finish()
        return bool(len(self.numbers) == start[-1])

    def _stand_in(self, word: re.Match[bytes]) -> bytes:
        if word[0] not in self._listed:
            if (value := exact_number(word[0])) is None or abs(value) > written.LARGEST:
                return word[0] if word[0] in b"hH" else b"?"
            claim(300)
            self._listed[word[0]] = len(self._values)
            self._values.append(value)
        return b"%d" % (_HARD - 1 - self._listed[word[0]])

    def _words(self) -> Iterator[list[bytes]]:
        """Yield the words of each line, from a line 0 that has none."""
        yield []
        for block in _blocks(self._source):
            yield from map(bytes.split, REMARK.sub(b"\n", block).split(b"\n")[1:])

    @cached_property
    def _line_start(self) -> Ints:
        return starts(np.fromiter(map(len, self._words()), np.int64))

    def error(self, message: str, index: int) -> InputError:
        """An error at a number, which is quoted in place of `{}`."""
        for line, words in enumerate(self._words()):
            if index < len(words):
                return InputError(message.format(quoted(words[index])), self._path, line)
            index -= len(words)
        return InputError("the file changed while it was read", self._path)

    def clause_starts(self, header: Header | None) -> Ints:
        """Where each clause begins among the numbers, then where the last one ends."""
        start = self._split_at_zeros()
        if header is None:
            self._require_closed_lines(start)
            return start
        # Some writers count XORs among the clauses, and some do not.
        declared = max(header.clauses - len(self.remarks.xors), 0)
        for count in header.clauses, declared:
            if self._has(start, count):
                return start[: count + 1]
        lengths = np.diff(self._line_start)
        heads, lengths = self._line_start[:-1][lengths > 0], lengths[lengths > 0]
        closes = self.numbers[heads] == 0
        by_lines = distinct(np.append(start, heads[~closes]))
        # A 0 that opens a longer line might close the clause before, or be a weight.
        if self._has(by_lines, declared) and (lengths[closes] == 1).all():
            return by_lines[: declared + 1]
        if len(start) > declared + 1:
            self._require_closed_lines(start)
            return start[: np.searchsorted(start, np.flatnonzero(self.numbers)[-1], "right") + 1]
        raise InputError(
            f"the header declares {header.clauses} clauses, but the file has"
            f" {len(start) - 1 + len(self.remarks.xors)}, as if it were cut short; if it is whole,"
            " put that number in the header",
            self._path,
            header.line,
        )

    def _has(self, start: Ints, count: int) -> bool:
        """Whether there are this many clauses, with nothing after them but stray zeros."""
        return len(start) > count and not self.numbers[start[count] :].any()

    def _split_at_zeros(self) -> Ints:
        ends = np.flatnonzero(self.numbers == 0) + 1
        if self.weighted and (np.diff(ends, prepend=0) == 1).any():
            closing = [0]  # a 0 that opens a clause is its weight
            for end in ends.tolist():
                if end - closing[-1] > 1:
                    closing.append(end)
            ends = ints(closing[1:])
        # The last clause ends with the file, whether or not a 0 closes it.
        count = len(self.numbers)
        return np.concatenate([[0], ends[ends < count], [count]]) if count else ints([0])

    def _require_closed_lines(self, start: Ints) -> None:
        """Refuse a line that lacks its 0: with no count to settle it, it may or may not go on."""
        if self._lines == len(start) - 1 and not self.numbers[-1:].any():
            return
        last = self._line_start[self._line_start > 0] - 1
        if len(open_ended := last[self.numbers[last] != 0]):
            fault = "with no header that counts them, clauses must end their lines with 0, not {}"
            raise self.error(fault, int(open_ended[0]))

    def clauses(self, start: Ints, most: int) -> Clauses:
        is_literal = self.numbers != 0
        if self.weighted:
            is_literal[start[:-1]] = False
        literals = self.numbers[is_literal]
        if literals.max(initial=0) > most or literals.min(initial=0) < -most:
            wrong = is_literal & ((self.numbers > most) | (self.numbers < -most))
            fault = f"{{}} is not a literal: variables are numbered from 1 to {most}"
            raise self.error(fault, int(wrong.argmax()))
        return Clauses(start - np.searchsorted(np.flatnonzero(~is_literal), start), literals)

    def weights(self, start: Ints, top: Fraction | None) -> tuple[Flags, Numbers, Fraction]:
        """Which clauses are hard, the whole weights of the others, and their unit."""
        weights = self.numbers[start[:-1]]
        hard = weights == _HARD
        if self._values:
            listed = weights < _HARD
            weights = weights.astype(object)
            weights[listed] = np.array(self._values, object)[ints(_HARD - 1 - weights[listed])]
        if top is not None:
            hard |= weights >= (top if self._values else math.ceil(top))
        soft = weights[~hard]
        return hard, *(whole_weights(soft.tolist()) if self._values else (soft, Fraction(1)))


def _xor_clauses(xors: list[list[int]], count: int) -> tuple[Clauses, int]:
    """Clauses that make an odd number of each list's literals true, and the number of variables.

    A long list is cut by new variables, each the parity of three literals, so no count changes.
    """
    short = []
    for literals in xors:
        while len(literals) > _LONGEST_XOR:
            count += 1
            short.append([*literals[-3:], -count])
            literals[-3:] = [count]
        short.append(literals)
    clauses = [
        [sign * literal for sign, literal in zip(signs, literals)]
        for literals in short
        for signs in itertools.product((1, -1), repeat=len(literals))
        if signs.count(-1) % 2 == 0
    ]
    return Clauses.of(clauses), count


def _has_weighted_clauses(path: FilePath, remarks: Remarks, has_hard: bool) -> bool:
    if remarks.header:
        # The counting competition of 2020 wrote "p wcnf" for weights on literals.
        counting = bool(remarks.weights) and remarks.header.top is None
        return remarks.header.kind == b"wcnf" and not counting
    return has_hard or (suffix_of(path) == ".wcnf" and not remarks.weights)


def read(path: FilePath) -> CNF:
    body = _Body(path)
    remarks, header = body.remarks, body.remarks.header
    most, top = (header.variables, header.top) if header else (MAX_VARIABLES, None)
    is_counting = remarks.task.endswith(b"mc") or remarks.shown is not None or remarks.weights
    if header and header.kind == b"cnf" and top is not None and not is_counting:
        raise InputError("a header with a top must begin 'p wcnf'", path, header.line)
    start = body.clause_starts(header)
    if not header and len(start) == 1 and not (remarks.xors or (body.weighted and remarks.seen)):
        raise InputError("the file is empty: it has neither a header nor a clause", path)
    clauses, named = body.clauses(start, most), remarks.check(most)
    highest = max(clauses.literals.max(initial=named), -clauses.literals.min(initial=0))
    count, soft = most if header else int(highest), None
    claim(0, passing=clauses.nbytes + 24 * count)
    if body.weighted:
        hard, weights, unit = body.weights(start, top)
        del body
        soft, clauses = (clauses.where(~hard), weights, unit), clauses.where(hard)
    parities, count = _xor_clauses([literals for literals, _ in remarks.xors], count)
    shown = None if remarks.shown is None else np.sort(ints(list(remarks.shown))) - 1
    weight = weight_table(count, remarks.weights)
    model = CNF.from_clauses(count, clauses.joined(parities), soft, weight, shown)
    if remarks.multiplier != 1:
        model.multiplier = remarks.multiplier
    return model
