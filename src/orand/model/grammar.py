"""Formulas from text.

    formula := either ["implies" formula]
    either  := both {"or" both}
    both    := {"not"} operand {"and" {"not"} operand}
    operand := "(" formula ")" | NAME "=" STATE | NAME "!=" STATE | NAME ["not"] "in" set
             | "atleast" "(" NUMBER "," formula {"," formula} ")"
    set     := "{" [STATE {"," STATE}] "}"

What a word may hold depends on where it stands, so there is no separate pass for tokens.
"""

import re
from collections.abc import Callable

from orand.model.compact import CompactFactor, Constraint
from orand.model.errors import InputError
from orand.model.formulas import Atom, Formula, Node, at_least, junction, negation
from orand.model.variables import Variables

MAX_NESTING = 60

_QUOTED = re.compile(r""""((?:[^"]|"")*)"|'((?:[^']|'')*)'""")
_NAME = re.compile(r"(?:(?!!=)[^\s(){},=])+")
_STATE = re.compile(r"[^\s(){},]+")
_AHEAD = re.compile(r"(\s*)(?:(not|and|or|implies|in)(?=[\s({'\"]|$)(?!\s*!?=))?", re.IGNORECASE)
_AT_LEAST = re.compile(r"atleast\s*(?=\()", re.IGNORECASE)
_COUNT = re.compile(r"([0-9]{1,18})\s*,")
_SHOWN = 36  # characters on each side of a fault


def bound(variables: Variables, constraint: Constraint | str) -> CompactFactor:
    """The factor that a constraint, or the text of a formula, is in a model of these variables."""
    if isinstance(constraint, Constraint):
        return constraint.bind(variables)
    return parse_formula(variables, constraint)


def parse_formula(variables: Variables, text: str) -> Formula:
    """The formula that the text spells. A lone NAME=STATE may hold any characters, unquoted."""
    if not isinstance(text, str):
        raise InputError(f"a formula must be text, not {type(text).__name__}")
    return Formula(_lone_atom(variables, text) or _Parser(variables, text).whole(), text.strip())


def _lone_atom(variables: Variables, text: str) -> Atom | None:
    for sign in re.finditer("=", text[:1000]):
        name, state = text[: sign.start()].strip(), text[sign.end() :].strip()
        if name in variables:
            variable = variables.index(name)
            if state in (states := variables.states(variable)):
                return Atom.among(variables, variable, [states.index(state)])
    return None


def _joined(conjunctive: bool, parts: list[Node]) -> Node:
    return parts[0] if len(parts) == 1 else junction(conjunctive, parts)


class _Parser:
    """Recursive descent over one text. The position `_at` is always past any white space."""

    def __init__(self, variables: Variables, text: str) -> None:
        self._variables, self._text = variables, text
        self._move(0)
        self._nesting = 0

    def whole(self) -> Node:
        node = self._formula()
        if self._text.startswith(")", self._at):
            raise self._fault("this bracket closes nothing")
        if self._at < len(self._text):
            raise self._fault(
                "expected 'and' (not a comma), 'or' or 'implies'; quote a name that has spaces"
            )
        return node

    def _formula(self) -> Node:
        *premises, conclusion = self._separated("implies", self._either)
        return junction(False, [*map(negation, premises), conclusion]) if premises else conclusion

    def _either(self) -> Node:
        return _joined(False, self._separated("or", self._both))

    def _both(self) -> Node:
        return _joined(True, self._separated("and", self._signed))

    def _separated(self, keyword: str, part: Callable[[], Node]) -> list[Node]:
        parts = [part()]
        while self._keyword(keyword):
            parts.append(part())
        return parts

    def _signed(self) -> Node:
        negated = False
        while self._keyword("not"):
            negated = not negated
        if word := _AT_LEAST.match(self._text, self._at):
            self._move(word.end())
            node = self._bracketed(self._threshold)
        elif self._text.startswith("(", self._at):
            node = self._bracketed(self._formula)
        else:
            node = self._comparison()
        return negation(node) if negated else node

    def _threshold(self) -> Node:
        if not (count := _COUNT.match(self._text, self._at)):
            raise self._fault("expected a count and a comma, as in atleast(2, a=x, b=x, c=y)")
        self._move(count.end())
        parts = [self._formula()]
        while self._symbol(","):
            parts.append(self._formula())
        return at_least(int(count[1]), parts)

    def _bracketed(self, inside: Callable[[], Node]) -> Node:
        opening = self._at
        self._move(opening + 1)
        self._nesting += 1
        if self._nesting > MAX_NESTING:
            raise self._fault(f"brackets may nest at most {MAX_NESTING} deep", opening)
        node = inside()
        self._nesting -= 1
        if self._symbol(")"):
            return node
        if self._at == len(self._text):
            raise self._fault("this bracket is not closed", opening)
        raise self._fault("expected 'and', 'or', 'implies' or ')'; quote a name that has spaces")

    def _comparison(self) -> Node:
        variable = self._word(_NAME, "a variable", self._variables.index)
        if (equal := self._symbol("==") or self._symbol("=")) or self._symbol("!="):
            states = [self._state(variable)]
        else:
            equal = not self._keyword("not")
            if not self._keyword("in"):
                raise self._fault("expected '=', '!=' or 'in', as in NAME=STATE")
            states = self._set(variable)
        atom = Atom.among(self._variables, variable, states)
        return atom if equal else negation(atom)

    def _set(self, variable: int) -> list[int]:
        if not self._symbol("{"):
            raise self._fault("expected '{'")
        states: list[int] = []
        while not self._symbol("}"):
            if states and not self._symbol(","):
                raise self._fault("expected ',' or '}'")
            states.append(self._state(variable))
        return states

    def _state(self, variable: int) -> int:
        return self._word(_STATE, "a state", lambda s: self._variables.state_index(variable, s))

    def _word(self, bare: re.Pattern[str], wanted: str, index: Callable[[str], int]) -> int:
        start = self._at
        if match := _QUOTED.match(self._text, start):
            quote = match[0][0]
            word = match[0][1:-1].replace(2 * quote, quote)
        elif self._text.startswith(("'", '"'), start):
            raise self._fault("this quote is not closed")
        elif match := bare.match(self._text, start):
            word = match[0]
        else:
            raise self._fault(f"expected {wanted}")
        self._move(match.end())
        try:
            return index(word)
        except InputError as error:
            raise self._fault(str(error), start) from None

    def _keyword(self, keyword: str) -> bool:
        if found := self._next_keyword == keyword:
            self._move(self._at + len(keyword))
        return found

    def _symbol(self, symbol: str) -> bool:
        if found := self._text.startswith(symbol, self._at):
            self._move(self._at + len(symbol))
        return found

    def _move(self, at: int) -> None:
        ahead = _AHEAD.match(self._text, at)
        assert ahead
        self._at, self._next_keyword = ahead.end(1), (ahead[2] or "").lower()

    def _fault(self, message: str, at: int | None = None) -> InputError:
        at = self._at if at is None else at
        before, after = self._text[:at], self._text[at:]
        before = before if len(before) <= _SHOWN else "..." + before[-_SHOWN:]
        after = after if len(after) <= _SHOWN else after[:_SHOWN] + "..."
        line = re.sub(r"\s", " ", before + after)
        return InputError(f"{message}\n  {line}\n  {' ' * len(before)}^ column {at + 1}")
