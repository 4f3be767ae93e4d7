"""A cursor over a file that is a list of numbers, in which line breaks mean nothing.

Only a window of the numbers is held, and none of the text. An error reads the file again to find
its word.
"""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterator

import numpy as np

from orand.formats.room import Growing, claim
from orand.formats.scanner import BLANKS, scan_batch
from orand.formats.source import MAX_BYTES, Stream, blanked, quoted
from orand.model.batches import batches, chunks
from orand.model.errors import InputError
from orand.model.networks import BadTable
from orand.model.tables import Tables
from orand.runtime.arrays import Floats, Ints, Numbers, owners, starts, zeros
from orand.runtime.kernels import kernel

MAX_COUNT = 1 << 53  # of any count or index
BLOCK_COMMENT = rb"/\*(?s:.*?)(?:\*/|\Z)"

_WORD = re.compile(rb"\S+")
_OPENING = 4096  # bytes that a title may look at
_TRUSTED = 1 << 24  # entries, that are allocated on a header's word alone
_BYTES_PER_TABLE = 56  # of starts, and of the temporaries that check a model
_BYTES_PER_MEMBER = 16  # of a scope, likewise


class Words:
    """The words of a file, numbered from 0. Errors name the line of the word at fault."""

    def __init__(
        self,
        source: Stream,
        *,
        whole: bool = False,
        comment: re.Pattern[bytes] | None = None,
        title: re.Pattern[bytes] | None = None,
        coded: Callable[[bytes], bytes] = bytes,
    ) -> None:
        """With `whole`, the numbers are int64 and a decimal is not a number.

        A `comment` begins with c, # or /*. If one can end its line, `#` must begin one such.
        What `title` matches at the start is no word, and is kept in `self.title`.
        `coded` may put a number in the place of a word, in each piece of the text.
        """
        self.source, self._whole, self._comment, self._title = source, whole, comment, title
        self.title, self.title_line = b"", 1
        self.at = 0
        self._window: Numbers = np.empty(0, np.int64 if whole else np.float64)
        self._end = 0  # the word after the window
        self._first = [0]  # word of each piece scanned, and of the next
        self._unread = map(coded, self._pieces())
        self.ahead(1)
        if title and not self.title:
            raise InputError("the file is empty", source.path)

    @property
    def total(self) -> int:
        """The number of words. Those not yet taken stay in memory."""
        self.ahead(MAX_COUNT)
        for piece in self._unread:
            self._first.append(self._first[-1] + len(piece.split()))
        return self._first[-1]

    def ahead(self, count: int) -> Numbers:
        """Return `count` numbers or more without taking them, or as many as are left."""
        if self.at + count > self._end:
            gathered = Growing(self._window.dtype)
            gathered.append(self._window[len(self._window) - (self._end - self.at) :])
            while len(gathered) < count and self._end == self._first[-1]:
                if (piece := next(self._unread, None)) is None:
                    break
                numbers, start = scan_batch([piece], whole=self._whole)
                gathered.append(numbers)
                self._end += len(numbers)
                self._first.append(self._first[-1] + int(start[-1]))
            self._window = gathered.whole()
            claim(-self._window.nbytes)
        return self._window[len(self._window) - (self._end - self.at) :]

    def error(self, message: str, index: int | None = None) -> InputError:
        """Return an error at a word's line: by default that of the last word taken."""
        line, _ = self._find(self.at - 1 if index is None else index)
        return InputError(message, self.source.path, line)

    def word(self, index: int) -> bytes:
        return self._find(index)[1]

    def missing(self, what: str) -> InputError:
        """Return the error for numbers that have run out, at the file's end or at another word."""
        line, word = self._find(self._end)
        if not word:
            return InputError(f"the file ends before the end of {what}", self.source.path, line)
        fault = f"{quoted(word)} in {what} is not a {'whole ' * self._whole}number"
        return InputError(fault, self.source.path, line)

    def take(self, count: int, what: str) -> Numbers:
        if len(numbers := self.ahead(count)) < count:
            raise self.missing(what)
        self.at += count
        return numbers[:count]

    def integers(self, count: int, what: str, least: int = 0, most: int = MAX_COUNT) -> Ints:
        self.take(count, what)
        claim(8 * count, passing=24 * count)
        return self.integers_at(np.arange(self.at - count, self.at), what, least, most)

    def integer(self, what: str, least: int = 0, most: int = MAX_COUNT) -> int:
        return int(self.integers(1, what, least, most)[0])

    def integers_at(self, places: Ints, what: str, least: int = 0, most: int = MAX_COUNT) -> Ints:
        """Return the whole numbers at these places, which `ahead` must just have given."""
        numbers = self._window[places - (self._end - len(self._window))]
        good = (numbers >= least) & (numbers <= most) & (numbers == np.floor(numbers))
        if not good.all():
            index = int(places[good.argmin()])
            span = f"from {least}" + (f" to {most}" if most < MAX_COUNT else "")
            found = quoted(self.word(index))
            raise self.error(f"{what} must be a whole number {span}, not {found}", index)
        return numbers.astype(np.int64)

    def records(
        self, count: int, walk: Callable[[Numbers, Ints], int]
    ) -> Iterator[tuple[Numbers, Ints]]:
        """Records of any length, a batch at a time: the numbers from `at` on, and where in them
        each record begins and the last ends. They stop early at one that is malformed or cut off.

        `walk` fills in where records begin and end, and returns how many are whole. The first
        that is not gets the least end that it can have, or 0 if it is malformed.
        """
        needed = 1
        while count and 0 < needed <= len(numbers := self.ahead(needed)):
            heads = zeros(min(count, len(numbers)) + 1)
            walked = walk(numbers, heads)
            needed = 1 if walked else int(heads[1])
            if walked:
                yield numbers, heads[: walked + 1]
                self.at, count = self.at + int(heads[walked]), count - walked

    def lists(self, count: int, what: str, most: int) -> tuple[Ints, Ints]:
        """Read `count` lists of indices, each led by its length, and return starts and members."""
        lengths, members = Growing(np.int64), Growing(np.int64)
        for _, heads in self.records(count, _walk_lists):
            start = starts(np.diff(heads) - 1)
            places = np.arange(self.at + 1, self.at + 1 + start[-1]) + owners(start)
            members.append(self.integers_at(places, f"a variable in {what}", 0, most))
            lengths.append(np.diff(start))
        if len(lengths) < count:
            if len(self.ahead(1)):
                self.integer(f"the length of one of {what}")
            raise self.missing(what)
        return starts(lengths.whole()), members.whole()

    def tables(self, sizes: Ints, scope_start: Ints, scope: Ints) -> tuple[Tables, Ints]:
        """Read a table for each scope, led by its length. Also return those lengths' places."""
        lengths = table_lengths(sizes, scope_start, scope)
        start = starts(np.minimum(lengths, MAX_BYTES))
        if (entries := int(start[-1])) > _TRUSTED:
            entries = min(entries, sum(map(len, self.source.pieces())) // 2)
        claim(8 * entries + _BYTES_PER_TABLE * len(start) + _BYTES_PER_MEMBER * len(scope))
        heads, values = self.at + start + np.arange(len(start)), np.empty(entries)
        while self.at < heads[-1]:
            block = self.ahead(1)[: heads[-1] - self.at]
            first, last = np.searchsorted(heads, [self.at, self.at + len(block)])
            if not len(block):
                raise self.missing(f"table {first - (heads[first] > self.at)}")
            places = heads[first:last] - self.at
            if len(wrong := first + np.flatnonzero(block[places] != lengths[first:last])):
                table, head = wrong[0], int(heads[wrong[0]])
                raise self.error(
                    f"table {table} should have {lengths[table]:.17g} entries by its scope,"
                    f" but its length is given as {quoted(self.word(head))}",
                    head,
                )
            begin, own = self.at - heads[0] - first, np.delete(block, places)
            values[begin : begin + len(own)] = own
            self.at += len(block)
        return Tables(sizes, scope_start, scope, start, values), heads

    def rest(self) -> Iterator[bytes]:
        """Yield the words that have not been taken."""
        for number, piece in enumerate(self._pieces()):
            if number + 1 >= len(self._first):
                yield from piece.split()
            elif self._first[number + 1] > self.at:
                yield from piece.split()[max(self.at - self._first[number], 0) :]

    @property
    def ended(self) -> bool:
        return not len(self.ahead(1)) and self.at == self._first[-1]

    def finish(self, what: str) -> None:
        """Refuse any word that is left."""
        if not self.ended:
            raise self.error(f"{quoted(self.word(self.at))} stands after {what}", self.at)

    @contextlib.contextmanager
    def blaming(self, heads: Ints) -> Iterator[None]:
        """Give a model's complaint about a table the line of that table's first word."""
        try:
            yield
        except BadTable as error:
            raise self.error(str(error), int(heads[error.table])) from None

    def _find(self, index: int) -> tuple[int, bytes]:
        """Return a word's line and the word or, past the end, the last word's line and nothing."""
        line = last_line = 1
        for number, piece in enumerate(self._pieces()):
            if number + 1 < len(self._first) and self._first[number + 1] > max(index, 0):
                skipped = max(index, 0) - self._first[number]
                word = next(itertools.islice(_WORD.finditer(piece), skipped, None), None)
                if word:
                    return line + piece.count(b"\n", 0, word.start()), word[0]
            if text := piece.rstrip():
                last_line = line + text.count(b"\n")
            line += piece.count(b"\n")
        return last_line, b""

    def _pieces(self) -> Iterator[bytes]:
        """Yield the text, cut between words, with comments and the title left blank."""
        pieces = _between_words(self.source)
        if self._comment:
            pieces = _without(self._comment, pieces)
        if self._title:
            opening, line = b"", 1
            for piece in pieces:
                if (opening := opening + piece).isspace():
                    yield opening
                    opening, line = b"", line + opening.count(b"\n")
                elif len(opening.lstrip()) > _OPENING:
                    break
            found = self._title.match(opening)
            assert found is not None
            self.title, self.title_line = found[0].strip(), line + found[0].rstrip().count(b"\n")
            yield blanked(found) + opening[found.end() :]
        yield from pieces


def _between_words(source: Stream) -> Iterator[bytes]:
    """Yield the text in pieces of which each but the first begins with a blank."""
    left = b""
    for piece in source.pieces():
        text = left + piece
        near = max(len(text) - 200, 0)
        cut = max(text.rfind(blank, near) for blank in BLANKS)
        if cut < 0 and (cut := max(map(text.rfind, BLANKS))) <= 0 and len(text) > chunks.text:
            raise InputError(f"holds a word of more than {chunks.text:,} bytes", source.path)
        if len(piece) < chunks.text // 4 or cut <= 0:  # most likely the last
            left = text
        else:
            left = text[cut:]
            yield text[:cut]
    yield left


def _without(comment: re.Pattern[bytes], pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Yield the pieces with comments blanked. A comment may go on into the next piece."""
    opener = b""

    def replace(found: re.Match[bytes]) -> bytes:
        nonlocal opener
        if found.end() == len(found.string):
            text = found[0]
            opener = b"#" if text[:2] != b"/*" else b"" if text[2:].endswith(b"*/") else b"/*"
        return blanked(found)

    for piece in pieces:
        text, opener = opener + piece, b""
        yield comment.sub(replace, text) if any(mark in text for mark in b"c#*") else text


def table_lengths(sizes: Ints, scope_start: Ints, scope: Ints) -> Floats:
    """Return the number of entries that each scope asks for, as floats, which cannot wrap round."""
    lengths = np.empty(len(scope_start) - 1)
    for first, last in batches(scope_start):
        start = scope_start[first : last + 1]
        factors = np.append(sizes[scope[start[0] : start[-1]]], 1.0)
        with np.errstate(over="ignore"):
            products = np.multiply.reduceat(factors, start[:-1] - start[0])
        lengths[first:last] = np.where(start[1:] > start[:-1], products, 1.0)
    return lengths


@kernel
def _walk_lists(numbers: Floats, heads: Ints) -> int:
    """Find the ends of lists that are each led by their length, as `Words.records` asks."""
    for walked in range(len(heads) - 1):
        at = heads[walked]
        if at == len(numbers) or not 0 <= numbers[at] <= MAX_COUNT:
            return walked
        if numbers[at] != int(numbers[at]):
            return walked
        heads[walked + 1] = at + 1 + int(numbers[at])
        if heads[walked + 1] > len(numbers):
            return walked
    return len(heads) - 1
