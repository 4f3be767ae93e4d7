"""Pseudo-Boolean problems in OPB files, as 0-1 programs whose numbers are exact at any size.

Each distinct word is understood once, and the statements are then put together in bulk. A product
of literals becomes a variable of its own, named like `x1*~x2`, which constraints make equal to it.
"""

import itertools
import math
import re
from collections import defaultdict
from fractions import Fraction

import numpy as np

from orand.formats.room import Growing, claim
from orand.formats.source import FilePath, Source, blanked, quoted
from orand.model.batches import chunks
from orand.model.errors import InputError
from orand.model.program import LinearSystem, ProgramParts, ZeroOneProgram
from orand.model.written import WHOLE_FLOATS, kept_exactly
from orand.runtime.arrays import Flags, Ints, Numbers, full, ints, starts
from orand.runtime.stopping import heed

_TERM, _END, _MIN, _MAX, _AT_LEAST, _AT_MOST, _EQUAL = range(7)
_MARKS = {b";": _END, b"min:": _MIN, b"max:": _MAX, b">=": _AT_LEAST, b"<=": _AT_MOST, b"=": _EQUAL}
_COMMENT = re.compile(rb"(?m)^[ \t]*\*[^\n]*")
_LONE_SIGN = re.compile(rb"(?<=[+-])[ \t]+")
_SPACING = [
    (b";", b" ; "),
    (b":", b": "),
    (b"*", b" "),
    (b"=", b" = "),
    (b"> =", b" >="),
    (b"< =", b" <="),
]
_WORD = re.compile(
    rb"([+-]?)((?:\d{1,400}(?:\.\d{0,400})?|\.\d{1,400})(?:[eE][+-]?\d{1,3})?)?"
    rb"(?:(~?)([A-Za-z_\x80-\xff][^\s+:<>~-]*))?"
)
_DECLARED = re.compile(rb"#variable=\s*(\d{1,7})\b")
_NUMBERED = re.compile(r"x[1-9]\d{0,17}")
_WORD_BYTES, _NAME_BYTES = 120, 400


class _Words:
    """The words of a file. Each has a `mark`, perhaps a `number`, and perhaps a `literal`.

    A literal is a variable's index plus 1, with a minus sign for its negation, or 0 for none.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        declared = _DECLARED.search(source.data, 0, 1000)
        source.rewrite(_COMMENT, blanked)
        source.rewrite(_LONE_SIGN, lambda _: b"")
        for old, new in _SPACING:
            source.data = source.data.replace(old, new)
        distinct, self._code = self._coded(source.data)
        claim(_NAME_BYTES * len(distinct), passing=_WORD_BYTES * len(self._code))
        marks, numbers, signs, names = zip(*map(self._understood, distinct, itertools.count()))
        self.names = _in_order(list(dict.fromkeys(filter(None, names))), declared)
        index = dict(zip(self.names, itertools.count(1)))
        self.mark = ints(marks)[self._code]
        self.literal = (ints(signs) * [index.get(name, 0) for name in names])[self._code]
        self.has_number = np.array([number is not None for number in numbers])[self._code]
        values = [1 if number is None else number for number in numbers]
        fits = max(map(abs, values)) * len(self._code) < 2**62 and Fraction not in map(type, values)
        self.number = np.array(values, np.int64 if fits else object)[self._code]

    @staticmethod
    def _coded(text: bytes) -> tuple[list[bytes], Ints]:
        """The distinct words after a closing mark, and the index among them of each word."""
        codes: dict[bytes, int] = defaultdict(itertools.count(1).__next__, {b";": 0})
        coded, begin = Growing(np.int64), 0
        while begin < len(text):
            heed()
            end = text.find(b"\n", begin + chunks.text) % (len(text) + 1)
            coded.append(np.fromiter(map(codes.__getitem__, text[begin:end].split()), np.int64))
            begin = end
        return list(codes), coded.whole()

    def _understood(self, word: bytes, code: int) -> tuple[int, int | Fraction | None, int, str]:
        """A word's mark, its number, the sign of its literal and the name of its variable."""
        if (mark := _MARKS.get(word.lower())) is not None:
            return mark, None, 0, ""
        if not (found := _WORD.fullmatch(word)) or not (found[2] or found[4]):
            fault = "{} is not a coefficient, a literal, 'min:', 'max:', '>=', '<=' or '='"
            raise self.error(fault, self._code == code)
        sign, digits, negated, name = found.groups(b"")
        text = sign + (digits or b"1")
        number = Fraction(text.decode()) if digits and not digits.isdigit() else int(text)
        decoded = self._source.decode(name)
        return _TERM, number if sign or digits else None, -1 if negated else 1, decoded

    def error(self, message: str, wrong: Flags) -> InputError:
        """An error at the first of the flagged words, which is quoted in place of `{}`."""
        words = re.finditer(rb"\S+", self._source.data)
        found = next(itertools.islice(words, int(wrong.argmax()), None))
        return self._source.error(message.format(quoted(found[0])), found.start())

    def check(self) -> None:
        """Refuse anything but an objective first, and then constraints, each closed by ';'."""
        mark, place = self.mark, np.arange(len(self.mark))
        after = np.append(mark, [-1, -1])
        is_constant = np.append(self.has_number & (self.literal == 0), False)
        is_bounded = np.append([False, False], mark >= _AT_LEAST)[:-2]
        ends_objective = (mark[0] in (_MIN, _MAX)) & (place == np.argmax(mark == _END))
        faults = {
            "{} must be the first word": np.isin(mark, (_MIN, _MAX)) & (place > 0),
            "{} must be followed by one number and ';'": (mark >= _AT_LEAST)
            & ~(is_constant[1:] & (after[2:] == _END)),
            "the statement that ends here has no '>=', '<=' or '='": (mark == _END)
            & ~(is_bounded | ends_objective),
            "the objective must end with ';' before this constraint": is_bounded & ends_objective,
            "the file ends at {}, without a ';'": (mark != _END) & (after[1:-1] < 0),
        }
        for message, wrong in faults.items():
            if wrong.any():
                raise self.error(message, wrong)


def _in_order(names: list[str], declared: re.Match[bytes] | None) -> list[str]:
    """Names like x7 go by their numbers, with any that are declared and never used."""
    if not all(map(_NUMBERED.fullmatch, names)):
        return names
    numbers = {int(name[1:]) for name in names}
    if declared and max(numbers, default=0) <= int(declared[1]):
        claim(_NAME_BYTES * (int(declared[1]) - len(numbers)))
        numbers = set(range(1, int(declared[1]) + 1))
    return [f"x{number}" for number in sorted(numbers)]


def read(path: FilePath) -> ZeroOneProgram:
    """Read an OPB file."""
    source = Source(path)
    words = _Words(source)
    if not words.names:
        raise InputError("the file has no variables", path)
    if not len(words.mark):
        raise InputError("the file has neither an objective nor a constraint", path)
    words.check()
    mark, names = words.mark, words.names
    relations = np.flatnonzero(mark >= _AT_LEAST)
    in_term = mark == _TERM
    in_term[relations + 1] = False
    opens = in_term & (words.has_number | ~np.append(False, in_term[:-1]))
    # Statement 0 is the objective, whether or not the file has one.
    statement = starts(mark == _END)[:-1][opens] + (mark[0] not in (_MIN, _MAX))
    has_literal = words.literal != 0
    start = starts(has_literal)[np.append(np.flatnonzero(opens), len(mark))]
    literal, products = _linearised(start, words.literal[has_literal], names)
    count = len(relations) + 1
    numbers = words.number[opens]
    start, column, coefficient, constant = _collected(statement, literal, numbers, count)
    costs = np.zeros(len(names), coefficient.dtype)
    costs[column[: start[1]]] = coefficient[: start[1]]
    bound = _exact(words.number[relations + 1] - constant[1:])
    stated = LinearSystem(
        start[1:] - start[1],
        column[start[1] :],
        _exact(coefficient[start[1] :]),
        np.where(mark[relations] == _AT_MOST, -math.inf, bound),
        np.where(mark[relations] == _AT_LEAST, math.inf, bound),
    )
    system = stated.joined(_definitions(products)) if products else stated
    parts = ProgramParts(names, _exact(costs), system, mark[0] == _MAX, constant[0])
    return ZeroOneProgram.from_parts(parts)


def _exact(numbers: Numbers) -> Numbers:
    is_small = np.abs(numbers).max(initial=0) < WHOLE_FLOATS
    return kept_exactly(numbers if is_small else numbers.astype(object))


def _linearised(
    start: Ints, literals: Ints, names: list[str]
) -> tuple[Ints, dict[tuple[int, ...], int]]:
    """One literal for each term, and the literal of each product, whose name joins `names`."""
    lengths = np.diff(start)
    single = np.where(lengths > 0, np.append(literals, 0)[start[:-1]], 0)
    products: dict[tuple[int, ...], int] = {}
    for term in np.flatnonzero(lengths > 1).tolist():
        factors = tuple(sorted(set(literals[start[term] : start[term + 1]].tolist()), key=abs))
        if len(factors) > 1:
            if factors not in products:
                heed()
                claim(_NAME_BYTES * len(factors))
                names.append("*".join("~" * (each < 0) + names[abs(each) - 1] for each in factors))
                products[factors] = len(names)
            single[term] = products[factors]
    return single, products


def _collected(
    statement: Ints, literal: Ints, coefficient: Numbers, count: int
) -> tuple[Ints, Ints, Numbers, Numbers]:
    """Starts, columns and coefficients with like terms added up, and each statement's constant."""
    constant = np.zeros(count, coefficient.dtype)
    np.add.at(constant, statement[literal <= 0], coefficient[literal <= 0])
    kept, width = literal != 0, int(np.abs(literal).max(initial=1))
    keys, place = np.unique((statement * width + np.abs(literal) - 1)[kept], return_inverse=True)
    sums = np.zeros(len(keys), coefficient.dtype)
    np.add.at(sums, place, (np.sign(literal) * coefficient)[kept])
    return starts(np.bincount(keys // width, minlength=count)), keys % width, sums, constant


def _definitions(products: dict[tuple[int, ...], int]) -> LinearSystem:
    """The clauses that make each product's variable true exactly when all its factors are."""
    clauses = [[-product, each] for factors, product in products.items() for each in factors]
    clauses += [[product, *(-each for each in factors)] for factors, product in products.items()]
    literal = ints(list(itertools.chain.from_iterable(clauses)))
    clause = np.repeat(np.arange(len(clauses)), list(map(len, clauses)))
    start, column, ones, constant = _collected(clause, literal, full(len(literal), 1), len(clauses))
    return LinearSystem(start, column, ones * 1.0, 1.0 - constant, np.full(len(clauses), math.inf))
