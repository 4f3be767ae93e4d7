"""The words of a WCSP file that are not whole numbers: decimals, and those of global functions.

Each is replaced by a number far below any that a file may hold, so that the whole file is scanned
as integers, however few of its functions are global.
"""

import re
from fractions import Fraction
from typing import Any

from orand.formats.global_types import COMPARISONS, METRICS, TYPES
from orand.formats.room import claim
from orand.formats.source import quoted
from orand.formats.words import Words
from orand.model.inequalities import REACH

CODED = -(1 << 62)  # stands for the first such word; each later one is 1 less

_DECIMAL = re.compile(rb"(?<!\S)\+?(?=\.?\d)\d*+(?:\.\d*+|(?=[eE]))(?:[eE][-+]?\d{1,3})?(?!\S)")
_KEYWORD = re.compile(rb"[a-z<>=!](?<!\S.)\S*")
_KEYWORDS = frozenset(map(str.encode, [*TYPES, *METRICS, *COMPARISONS]))
_NUMERIC = b"0123456789- \t\r\n"
# The last parameters of these types are there only if their line goes on.
_OPEN_ENDED = (b"alldiff", b"gcc", b"knapsackp", b"knapsackv")


class Codes:
    """The numbers that stand for words."""

    def __init__(self) -> None:
        self.meanings: list[Fraction | str] = []  # the k-th has the code `CODED - k`
        self.on_line: dict[int, int] = {}  # by the code of an open-ended type: the words after it
        self._codes: dict[bytes, bytes] = {}
        self._unfinished = 0  # the code of one whose line goes on in the next piece

    def coded(self, text: bytes) -> bytes:
        """The next piece of the file, with numbers in the place of its words."""
        if self._unfinished:
            self._count_line(self._unfinished, text, 0)
        if not (others := text.translate(None, _NUMERIC)):
            return text
        if any(mark in others for mark in b".E") or re.search(rb"e(?<=\de)", text):
            text = _DECIMAL.sub(self._decimal, text)
        return _KEYWORD.sub(self._keyword, text)

    def meaning(self, number: int) -> Any:
        """The decimal or the word that a code stands for; any other number stands for itself."""
        return self.meanings[CODED - number] if 0 <= CODED - number < len(self.meanings) else number

    def _new(self, meaning: Fraction | str) -> int:
        claim(300)
        self.meanings.append(meaning)
        return CODED + 1 - len(self.meanings)

    def _decimal(self, found: re.Match[bytes]) -> bytes:
        if (word := found[0]) not in self._codes and len(word) < 100:
            number = Fraction(word.decode())
            code = int(number) if number.denominator == 1 else self._new(number)
            self._codes[word] = b"%d" % code
        return self._codes.get(word, word)

    def _keyword(self, found: re.Match[bytes]) -> bytes:
        if (word := found[0]) in _OPEN_ENDED:
            self._count_line(code := self._new(word.decode()), found.string, found.end())
            return b"%d" % code
        if word in _KEYWORDS and word not in self._codes:
            self._codes[word] = b"%d" % self._new(word.decode())
        return self._codes.get(word, word)

    def _count_line(self, code: int, text: bytes, begin: int) -> None:
        end = text.find(b"\n", begin)
        line = text[begin : end if end >= 0 else None]
        self.on_line[code] = self.on_line.get(code, 0) + len(line.split())
        self._unfinished = code * (end < 0)


class WcspParameters:
    """The parameters of the function whose type is the next word. Keys serve only in messages."""

    def __init__(self, words: Words, codes: Codes, text: str) -> None:
        self._words, self._codes, self._text = words, codes, text
        self._code = int(words.take(1, text)[0])
        self._first, self.kind = words.at, str(codes.meaning(self._code))

    def word(self, key: str) -> str:
        if not len(self._words.ahead(1)) and (word := self._words.word(self._words.at)):
            return word.decode(errors="replace")
        return str(self._codes.meaning(int(self._words.take(1, self._text)[0])))

    def number(self, key: str, kind: str = "i") -> Any:
        return self.columns(key, kind, 1)[0][0]

    def columns(self, key: str, kinds: str, count: int | None = None) -> list[list[Any]]:
        words, what = self._words, f"{key!r} of {self._text}"
        count = words.integer(f"the length of {what}") if count is None else count
        first, numbers = words.at, words.take(count * len(kinds), self._text).tolist()
        claim(0, passing=100 * len(numbers))
        columns = [numbers[place :: len(kinds)] for place in range(len(kinds))]
        for place, (kind, column) in enumerate(zip(kinds, columns)):
            if kind == "c":
                column[:] = map(self._codes.meaning, column)
            for index, item in enumerate(column):
                if isinstance(item, str) or (item < 0 if kind == "c" else abs(item) >= REACH):
                    at = first + index * len(kinds) + place
                    wanted = "a cost from 0" if kind == "c" else "a whole number within 2^58 of 0"
                    raise words.error(f"{what} needs {wanted}, not {quoted(words.word(at))}", at)
        return columns

    def lists(self, key: str, kinds: str, count: int | None) -> list[list[list[Any]]]:
        count = self._words.integer(f"the length of {key!r}") if count is None else count
        return [self.columns(key, kinds) for _ in range(count)]

    def has(self, key: str) -> bool:
        self._words.ahead(1)  # The rest of the line may lie in the next piece.
        return self._words.at - self._first < self._codes.on_line[self._code]
