"""The lines of a DIMACS file that hold no clause: its header, weights, projection and XORs."""

import re
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from orand.formats.room import claim
from orand.formats.source import FilePath, quoted
from orand.model.cnf import MAX_VARIABLES, weight_fault
from orand.model.errors import InputError

REMARK = re.compile(rb"\n[ \t]*([cCpP%#]|[wW][ \t]|vp[ \t]|[xX][ \t\d-])[^\n]*")

_HEADER = re.compile(rb"p\s+(w?p?w?cnf)\s+(\d{1,30})\s+(\d{1,30})(?:\s+(\S{1,400}))?\s*")
_DECIMAL = rb"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,6})?"
_NUMBER = re.compile(rb"(%s)(?:/(%s))?|2(?:\*\*|\^)(\d{1,7})" % (_DECIMAL, _DECIMAL), re.IGNORECASE)
_NOTE = 200  # A weight, a shown variable or a literal of an XOR takes so many bytes with its line.


class Header(NamedTuple):
    kind: bytes
    variables: int
    clauses: int
    top: Fraction | None
    line: int


class Remarks:
    """What the lines that hold no clause say. Each number comes with its line."""

    def __init__(self, path: FilePath) -> None:
        self._path = path
        self.seen = False
        self.header: Header | None = None
        self.weights: dict[int, float] = {}
        self.weight_lines: dict[int, int] = {}
        self.multiplier = Fraction(1)
        self.xors: list[tuple[list[int], int]] = []
        self.task = b""  # It is what follows "c t", such as "mc" or "pwmc".
        self._shown: dict[bytes, dict[int, int]] = {}

    @property
    def shown(self) -> dict[int, int] | None:
        """The variables to project on. Beside a stated task or projection, "c ind" is a hint."""
        is_plain = self.task in (b"mc", b"wmc")
        return self._shown.get(b"show", None if is_plain else self._shown.get(b"ind"))

    def read(self, text: bytes, line: int) -> None:
        self.seen = True
        match text.lower().split():
            case [b"c", b"p", b"weight", *rest] | [b"w", *rest]:
                self._read_weight(rest, line)
            case [b"c", b"p", b"show", *rest] | [b"vp", *rest]:
                self._read_shown(b"show", rest, line)
            case [b"c", b"ind", *rest] if all(map(bytes.isdigit, rest)):
                self._read_shown(b"ind", rest, line)
            case [b"c", b"t", task]:
                self.task = task
            case [b"c", b"must", b"multiply", b"by", *rest]:
                self._read_multiplier(rest, line)
            case [b"c", b"o", b"must", b"multiply", b"by", *rest]:
                self._read_multiplier(rest, line)
            case [first, *rest] if first.startswith(b"x"):
                self._read_xor([*filter(None, [first[1:]]), *rest], line)
            case [first, *_] if first.startswith(b"p"):
                self._read_header(text.strip(), line)

    def _read_header(self, text: bytes, line: int) -> None:
        found = _HEADER.fullmatch(text.lower())
        top = exact_number(found[4]) if found and found[4] else None
        if not found or (found[4] and (top is None or top < 0)):
            expected = "'p cnf VARIABLES CLAUSES' or 'p wcnf VARIABLES CLAUSES [TOP]'"
            raise InputError(f"the header must be {expected}, not {quoted(text)}", self._path, line)
        if self.header:
            raise InputError("the file has a second header", self._path, line)
        if int(found[2]) > MAX_VARIABLES:
            raise InputError(f"the limit is {MAX_VARIABLES:,} variables", self._path, line)
        self.header = Header(found[1], int(found[2]), int(found[3]), top, line)

    def _read_weight(self, words: list[bytes], line: int) -> None:
        try:
            name, number = words[:-1] if words[2:] == [b"0"] else words
            literal, weight = int(name), _ratio(number.decode())
        except (ValueError, ArithmeticError):
            expected = "'c p weight LITERAL WEIGHT 0', with a weight from 1e-300 to 1e300 or 0"
            raise InputError(f"a weight is written {expected}", self._path, line) from None
        if weight == -1 and len(words) == 2:  # Cachet's mark of a variable without weights
            return
        if self.weights.setdefault(literal, weight) != weight:
            raise InputError(f"literal {literal} has two different weights", self._path, line)
        self.weight_lines[literal] = line
        claim(_NOTE)

    def _read_multiplier(self, words: list[bytes], line: int) -> None:
        factor = exact_number(words[0]) if words and words[1:] in ([], [b"0"]) else None
        if factor is None or factor < 0:
            expected = "'c MUST MULTIPLY BY NUMBER 0', with a number that is not negative"
            raise InputError(f"a multiplier is written {expected}", self._path, line)
        if self.multiplier != 1:
            fault = "the file has a second multiplier; put the one that holds, or their product"
            raise InputError(fault, self._path, line)
        self.multiplier = factor

    def _read_xor(self, words: list[bytes], line: int) -> None:
        claim(8 * _NOTE * len(words))
        if words[-1:] != [b"0"] or not all(re.fullmatch(rb"-?\d{1,30}", word) for word in words):
            raise InputError("an XOR is written 'x LITERAL ... 0', on one line", self._path, line)
        self.xors.append((list(map(int, words[:-1])), line))

    def _read_shown(self, kind: bytes, words: list[bytes], line: int) -> None:
        shown = self._shown.setdefault(kind, {})
        claim(_NOTE * len(words))
        for word in words[:-1] if words[-1:] == [b"0"] else words:
            if not word.isdigit() or len(word) > 30:
                raise InputError(f"{quoted(word)} is not a variable to show", self._path, line)
            shown[int(word)] = line

    def check(self, most: int) -> int:
        """The highest variable named, which must not pass `most`."""
        in_xors = [(literal, line) for literals, line in self.xors for literal in literals]
        named = [*self.weight_lines.items(), *(self.shown or {}).items(), *in_xors]
        for literal, line in named:
            if not 0 < abs(literal) <= most:
                fault = f"there is no variable {abs(literal)}: they are numbered from 1 to {most}"
                raise InputError(fault, self._path, line)
        for literal, line in self.weight_lines.items():
            if wrong := weight_fault(literal, self.weights):
                raise InputError(wrong, self._path, line)
        return max((abs(literal) for literal, _ in named), default=0)


def _ratio(text: str) -> float:
    """A decimal or a fraction, which a float must hold without overflow or underflow."""
    above, slash, below = text.partition("/")
    if not slash and 1e-300 <= (plain := float(text)) <= 1e300:
        return plain
    exact = Decimal(above) / Decimal(below) if slash else Decimal(above)
    if exact and not 1e-300 <= abs(float(exact)) <= 1e300:
        raise ValueError(text)
    return float(exact)


def exact_number(word: bytes) -> Fraction | None:
    """The value of a decimal, a fraction or a power of two; None if the word is none of them."""
    if not (found := _NUMBER.fullmatch(word)):
        return None
    if found[3]:
        return Fraction(1 << int(found[3]))
    above, below = (Fraction(Decimal(part.decode())) for part in (found[1], found[2] or b"1"))
    return above / below if below else None
