"""Decimal numbers in bulk, exactly as Python's `float` and `int` would read them.

A short text goes through those two. A long one goes through a kernel, which converts the plain
numbers and defers every other word to them, so both ways accept the same words.

A decimal m * 10^e is correctly rounded by one operation when m < 2^53 and |e| <= 22 (Clinger,
"How to read floating point numbers accurately", 1990). Otherwise the product is formed to about
100 bits, from pairs of doubles (Dekker, 1971), and deferred if it lies too near a tie.
"""

import contextlib
import functools
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from orand.formats.room import Growing, claim
from orand.model.batches import chunks
from orand.runtime.arrays import Flags, Floats, Floats2D, Ints, Numbers, starts, zeros
from orand.runtime.clock import off_the_clock
from orand.runtime.kernels import inline, kernel
from orand.runtime.signatures import READ_ONLY

COMPILE_FROM = 30_000  # bytes; below, Python needs under a millisecond
LARGEST = (1 << 63) - 1  # whole numbers beyond 64 bits are clipped to this
BLANKS = b" \t\n\r\v\f"

_MAX_POWER = 280  # within it, neither half of a pair of doubles overflows or turns subnormal
_FULL = 10**17  # a mantissa this large has no room for another digit
_PLUS, _MINUS, _POINT, _ZERO, _LOWER_E, _UPPER_E = b"+-.0eE"


_Text: TypeAlias = Annotated[NDArray[np.uint8], READ_ONLY]


class Scanned(NamedTuple):
    """The numbers of several texts, end to end."""

    values: Numbers  # up to the first word that is not a number
    start: Ints  # where each piece begins among all the words, then their number

    @property
    def whole(self) -> bool:
        """Whether every word was a number."""
        return len(self.values) == int(self.start[-1])


class _Output(NamedTuple):
    whole: bool  # whether integers are wanted
    ints: Ints  # a deferred word leaves its offset here
    floats: Floats  # the same memory
    deferred: Flags
    start: Ints


class Scanner:
    """Scans texts in batches as they come, so that none of them need be kept."""

    def __init__(self, separators: bytes = b"", *, whole: bool = False) -> None:
        """Numbers lie between white space and any of `separators`; `whole` ones are int64."""
        self.fault: tuple[int, bytes] | None = None  # the first word that is none, and its text
        self._separators, self._whole = separators, whole
        self._values, self._counts = Growing(np.int64 if whole else np.float64), Growing(np.int64)
        self._waiting: list[bytes] = []
        self._size = 0

    def add(self, text: bytes) -> int:
        """Queue a text, and return its index among the texts."""
        if self._size + len(text) > chunks.text:
            self._flush()
        index = len(self._counts) + len(self._waiting)
        if len(text) > chunks.text:
            claim(0, passing=len(text))
            self._counts.append([sum(self._batch([part])[0] for part in self._cut(text))])
        else:
            self._waiting.append(text)
            self._size += len(text) + 1
        return index

    def finish(self) -> Scanned:
        self._flush()
        return Scanned(self._values.whole(), starts(self._counts.whole()))

    def _cut(self, text: bytes) -> Iterator[bytes]:
        word, begin = _word(self._separators), 0
        while begin < len(text) and (last := word.match(text, begin + chunks.text)):
            yield text[begin : last.end()]
            begin = last.end()

    def _flush(self) -> None:
        if self._waiting:
            self._counts.append(self._batch(self._waiting))
        self._waiting, self._size = [], 0

    def _batch(self, texts: list[bytes]) -> Ints:
        """Scan the texts, keep their numbers, and return how many words each has."""
        scanned = scan_batch(texts, self._separators, whole=self._whole)
        if self.fault is None:
            self._values.append(scanned.values)
            if not scanned.whole:
                index, word = culprit(scanned, texts, self._separators)
                self.fault = len(self._counts) + index, word
        return np.diff(scanned.start)


def scan_floats(texts: Sequence[bytes], separators: bytes = b"") -> Scanned:
    """Return the numbers of several texts, which white space and any of `separators` part."""
    if sum(map(len, texts)) <= 4 * chunks.text:
        return scan_batch(texts, separators, whole=False)
    scanner = Scanner(separators)
    for text in texts:
        scanner.add(text)
    scanned = scanner.finish()
    claim(-scanned.values.nbytes - scanned.start.nbytes)  # the caller may not keep them
    return scanned


def culprit(scanned: Scanned, texts: Sequence[bytes], separators: bytes) -> tuple[int, bytes]:
    """Return the index of the text with the first word that is not a number, and that word."""
    count = len(scanned.values)
    index = int(np.searchsorted(scanned.start, count, side="right")) - 1
    words = filter(None, (found[0] for found in _word(separators).finditer(texts[index])))
    return index, next(itertools.islice(words, count - int(scanned.start[index]), None))


@functools.cache
def _word(separators: bytes) -> re.Pattern[bytes]:
    return re.compile(b"[^%s]*" % re.escape(BLANKS + separators))


def spaced(text: bytes, separators: bytes) -> list[bytes]:
    """Return the words of a text, as the scanners see them."""
    return text.translate(bytes.maketrans(separators, b" " * len(separators))).split()


def _clipped(word: bytes) -> int:
    return max(min(int(word), LARGEST), -LARGEST)


def _converted(words: list[bytes], convert: Callable[[bytes], Any], dtype: Any) -> Numbers:
    """Return the values of the words before the first that is not a number."""
    try:
        if convert is float:
            return np.fromiter(map(float, words), dtype, len(words))
        return np.fromiter(map(int, words), dtype, len(words)).clip(-LARGEST)
    except (ValueError, OverflowError):
        values = []
        with contextlib.suppress(ValueError):
            for word in words:
                values.append(convert(word))
        return np.array(values, dtype)


def scan_batch(pieces: Sequence[bytes], separators: bytes = b"", *, whole: bool) -> Scanned:
    """Return the numbers of several texts in one step, which takes several times their memory."""
    convert, dtype = (_clipped, np.int64) if whole else (float, np.float64)
    lengths = np.fromiter(map(len, pieces), np.int64, len(pieces))
    if lengths.sum() < COMPILE_FROM or not _scan_words.is_at_hand():
        split = [spaced(piece, separators) for piece in pieces]
        words = [word for piece in split for word in piece]
        return Scanned(_converted(words, convert, dtype), starts(list(map(len, split))))
    data = b" ".join([*pieces, b""])  # so a blank ends every word
    text, bounds = np.frombuffer(data, np.uint8), starts(lengths + 1)
    blank = np.zeros(256, np.bool_)
    blank[list(BLANKS + separators)] = True
    cells, deferred = np.empty(len(data) // 2, np.int64), np.zeros(len(data) // 2, np.bool_)
    out = _Output(whole, cells, cells.view(np.float64), deferred, zeros(len(bounds)))
    _scan_words(text, bounds, blank, _powers_of_ten(), out)
    return Scanned(_settled(data, separators, out, convert), out.start)


def _settled(
    data: bytes, separators: bytes, out: _Output, convert: Callable[[bytes], Any]
) -> Numbers:
    """Convert the words that the kernel deferred, and return the values up to any that fails."""
    values = (out.ints if out.whole else out.floats)[: out.start[-1]]
    word = _word(separators)
    for index in np.flatnonzero(out.deferred[: len(values)]):
        found = word.match(data, int(out.ints[index]))
        try:
            values[index] = convert(found[0] if found else b"")
        except ValueError:
            return values[:index]
    return values


@functools.cache
def _powers_of_ten() -> Floats:
    """Return an array whose line e + _MAX_POWER holds two doubles that add up to 10^e."""
    rows = []
    with off_the_clock():  # a constant of the kernel
        for exponent in range(-_MAX_POWER, _MAX_POWER + 1):
            over, under = 10 ** max(exponent, 0), 10 ** max(-exponent, 0)
            top, bottom = (over / under).as_integer_ratio()
            rows.append((over / under, (over * bottom - top * under) / (under * bottom)))
    return np.array(rows)


@inline
def _byte(text: _Text, at: int) -> int:
    # An unsigned index spares the test for a negative one.
    return np.int64(text[np.uint64(at)])  # type: ignore[return-value]


@inline
def _digits(text: _Text, at: int, number: int) -> tuple[int, int]:
    """Append digits to a number for as long as it has room for them."""
    while 0 <= _byte(text, at) - _ZERO <= 9 and number < _FULL:
        number = 10 * number + (_byte(text, at) - _ZERO)
        at += 1
    return at, number


@inline
def _signed(text: _Text, at: int) -> tuple[int, int]:
    if _byte(text, at) == _MINUS:
        return at + 1, -1
    return at + (_byte(text, at) == _PLUS), 1


@inline
def _halves(number: float) -> tuple[float, float]:
    """Split a double into two of 26 bits each, whose products are exact."""
    scaled = 134217729.0 * number
    high = scaled - (scaled - number)
    return high, number - high


@inline
def _rounded(mantissa: int, exponent: int, powers: Floats) -> float:
    """Return the double nearest to mantissa * 10^exponent, or -1 where that is in doubt."""
    head = np.float64(mantissa)
    if mantissa < 1 << 53 and -22 <= exponent <= 22:
        exact: float = powers[_MAX_POWER + abs(exponent), 0]
        return head / exact if exponent < 0 else head * exact
    if not -_MAX_POWER <= exponent <= _MAX_POWER:
        return -1.0
    power, excess = powers[_MAX_POWER + exponent, 0], powers[_MAX_POWER + exponent, 1]
    product = head * power
    (high, low), (power_high, power_low) = _halves(head), _halves(power)
    rest = ((high * power_high - product) + high * power_low + low * power_high) + low * power_low
    rest += head * excess + (mantissa - np.int64(head)) * power
    doubt = product * 1e-28
    result: float = product + (rest - doubt)
    return result if result == product + (rest + doubt) else -1.0


@inline
def _decimal(text: _Text, at: int, powers: Floats) -> tuple[int, float]:
    """Return the end of an unsigned decimal and its value, which is -1 if it must be deferred."""
    begin, exponent = at, 0
    at, mantissa = _digits(text, at, 0)
    if _byte(text, at) == _POINT:
        begin, point = begin + 1, at + 1
        at, mantissa = _digits(text, point, mantissa)
        exponent = point - at
    if at > begin and (_byte(text, at) == _LOWER_E or _byte(text, at) == _UPPER_E):
        begin, direction = _signed(text, at + 1)
        at, shift = _digits(text, begin, 0)
        exponent += direction * shift
    return at, _rounded(mantissa, exponent, powers) if at > begin else -1.0


@kernel
def _scan_words(text: _Text, bounds: Ints, blank: Flags, powers: Floats2D, out: _Output) -> None:
    count = at = 0
    for piece in range(1, len(bounds)):
        end = bounds[piece]
        while at < end:
            if blank[_byte(text, at)]:
                at += 1
                continue
            first = at
            begin, sign = _signed(text, at)
            if out.whole:
                at, number = _digits(text, begin, 0)
                out.ints[count], plain = sign * number, at > begin
            else:
                at, value = _decimal(text, begin, powers)
                out.floats[count], plain = sign * value, value >= 0
            if not (plain and blank[_byte(text, at)]):
                out.ints[count], out.deferred[count] = first, True
                while not blank[_byte(text, at)]:
                    at += 1
            count += 1
            at += 1
        out.start[piece] = count
