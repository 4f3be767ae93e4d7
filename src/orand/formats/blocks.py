"""The grammar that Hugin and Netica share: `header { key = value; header { ... } }`."""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from orand.formats.nodes import Blame, Place, point_in
from orand.formats.source import MAX_NESTING, Source, quoted

_STRING = rb'"(?:[^"\\]++|\\(?s:.))*+"'
_ESCAPE = re.compile(r"\\(?:\r?\n[ \t]*|(.))", re.DOTALL)


class Block(NamedTuple):
    header: list[str]  # its words, with each of ( | ) a word
    blame: Blame
    depth: int  # 0 for the outermost
    fields: dict[str, bytes]  # by lower-case key; with comments
    keyword: str  # the header's first word, in lower case


class Grammar:
    """A reader of blocks, for a format whose comments begin with `mark` and match `comment`."""

    def __init__(self, mark: bytes, comment: bytes) -> None:
        self._mark, self._comment = mark, re.compile(comment)
        self._word = re.compile(
            rb'%s|(%s|[()|]|[^\s(),|"%s]++|%s)' % (comment, _STRING, mark, mark)
        )
        self._statement = re.compile(
            rb'(?:\s++|%s)*+((?:([\w.\x80-\xff-]++)(?:\s++|%s)*+=)?((?:[^;{}"%s]++|%s|%s|%s)*+))([;{}"]|\Z)'
            % (comment, comment, mark, _STRING, comment, mark)
        )

    def parse(self, source: Source) -> Iterator[tuple[Block, Block]]:
        """Yield each block when it closes, after the block that it lies in, or an empty one."""
        stack = [Block([], error := source.error, -1, {}, "")]
        for found in self._statement.finditer(source.data):
            key, value, end = found.group(2, 3, 4)
            if key and end in (b";", b"}"):
                stack[-1].fields[key.lower().decode("latin-1")] = value
                if end == b";":
                    continue
            blame = Place(error, found.start(1))
            if end == b"{":
                if len(stack) > MAX_NESTING:
                    raise blame(f"blocks are nested more than {MAX_NESTING} deep")
                header = self._words(source.encoding, found[1])
                stack.append(Block(header, blame, len(stack) - 1, {}, "".join(header[:1]).lower()))
            elif end == b'"':
                raise source.error("a quotation mark is never closed", found.start(4))
            elif not (key and end) and found[1]:
                raise blame(f"expected KEY = VALUE; or a block, not {quoted(found[1])}")
            elif end == b"}":
                if len(stack) == 1:
                    raise blame("this brace closes no block")
                yield stack[-2], stack.pop()
        if len(stack) > 1:
            raise stack[-1].blame("the file ends before this block is closed")

    def numbers(self, value: bytes) -> bytes:
        """Return a value that holds no strings, without its comments."""
        return self._comment.sub(b" ", value) if self._mark in value else value

    def names(self, source: Source, value: bytes) -> tuple[str, ...]:
        """Return the words and strings of a value, however it is bracketed."""
        return (_remembered if len(value) < 200 else Grammar._names)(self, source.encoding, value)

    def text(self, source: Source, block: Block, key: str) -> str:
        """Return the strings of a field as one text, in which backslash and n is a line break."""
        if key not in block.fields:
            return ""
        words = self._words(source.encoding, block.fields[key])
        strings = "".join([word[1:-1] for word in words if word.startswith('"')])
        text = _ESCAPE.sub(lambda e: "\n" if e[1] == "n" else _unescaped(e), strings)
        return text.replace("\r\n", "\n")

    def point(self, block: Block, key: str) -> tuple[float, float] | None:
        return point_in(block.fields[key].decode("latin-1")) if key in block.fields else None

    def _names(self, encoding: str, value: bytes) -> tuple[str, ...]:
        return tuple(_unquoted(word) for word in self._words(encoding, value) if word not in "()")

    def _words(self, encoding: str, text: bytes) -> list[str]:
        return [word.decode(encoding, "replace") for word in self._word.findall(text) if word]


_remembered = functools.lru_cache(maxsize=1024)(Grammar._names)


def _unquoted(word: str) -> str:
    return _ESCAPE.sub(_unescaped, word[1:-1]) if word.startswith('"') else word


def _unescaped(found: re.Match[str]) -> str:
    """A backslash protects a quotation mark or a backslash, or joins two lines."""
    return found[1] or "" if found[1] in (None, '"', "\\") else found[0]
