"""XML documents, read a few elements at a time, with a line for each one that an error names."""

import codecs
import contextlib
import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat

from orand.formats.nodes import Blame, Place
from orand.formats.room import claim
from orand.formats.source import FilePath, Stream, quoted
from orand.model.batches import chunks
from orand.model.errors import InputError

# Everything before the root goes unread, so no entity is ever declared, expanded or fetched.
_PROLOG = re.compile(
    r"(?:\s++|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^[>]*+(?:\[.*?\]\s*+)?>)*+", re.DOTALL | re.IGNORECASE
)
_ENCODING = re.compile(rb"""\s*<\?xml[^>]*?encoding\s*=\s*["']([\w-]+)""", re.IGNORECASE)
_PROBE = rb"<a-\u0041>"  # Python has codecs for other things than text, which change this


class Document:
    """An XML file whose root holds sections, which hold entries. Tags lose their case and their
    namespaces.
    """

    def __init__(self, path: FilePath, root: str) -> None:
        self.source, self._root = Stream(path), root
        self._encoding = _encoding(self.source)
        self.section = ""  # the tag of the one that is being read
        self.seen: Counter[str] = Counter()  # the sections so far, by tag
        self.sections: dict[str, Element] = {}  # the last of each tag, without its entries

    def entries(self) -> Iterator[tuple[Element, Blame]]:
        """Yield each entry with its place in the file. It lies in the current `section`."""
        builder, count, error = ElementTree.TreeBuilder(), itertools.count(), self._error
        outside, parser = builder.start("", {}), ElementTree.XMLParser(target=builder)
        current, unfinished = None, 0
        for text in itertools.chain(self._texts(), [None]):
            claim(0, passing=3 * (unfinished := unfinished + chunks.text))
            try:
                parser.close() if text is None else parser.feed(text)
            except ElementTree.ParseError as fault:
                reason = f"not well-formed XML: {expat.ErrorString(fault.code)}"
                raise InputError(reason, self.source.path, fault.position[0]) from None
            for root in outside:
                if _plain(root.tag) != self._root.lower():
                    raise self.error(f"the root element is {quoted(root.tag)}, not {self._root}")
                for section in root:
                    if section is not current:
                        current, self.section = section, _plain(section.tag)
                        self.seen[self.section] += 1
                        self.sections[self.section] = section
                    closed = len(section) - (text is not None and section is root[-1])
                    for entry in section[:closed]:
                        for element in entry.iter():
                            element.tag = _plain(element.tag)
                        unfinished = 0
                        yield entry, Place(error, next(count))
                    del section[:closed]
                del root[:-1]

    def error(self, message: str) -> InputError:
        """Return an error at the line of the root."""
        return self._error(message, 0, depth=1)

    def _error(self, message: str, index: int, depth: int = 3) -> InputError:
        """Return an error at the element that is number `index` among those of this depth.

        The file is parsed again for it, since ElementTree keeps no lines.
        """
        parser, line, level = expat.ParserCreate(), None, 0

        def start(*_: object) -> None:
            nonlocal index, line, level
            if (level := level + 1) == depth and (index := index - 1) == -1:
                line = parser.CurrentLineNumber

        def end(_: str) -> None:
            nonlocal level
            level -= 1

        parser.StartElementHandler, parser.EndElementHandler = start, end
        with contextlib.suppress(expat.ExpatError):
            for text in itertools.takewhile(lambda _: line is None, self._texts()):
                parser.Parse(text)
        return InputError(message, self.source.path, line)

    def _texts(self) -> Iterator[str]:
        """Yield the decoded text in pieces, with the prolog replaced by its line breaks."""
        texts = codecs.iterdecode(self.source.pieces(), self._encoding, "replace")
        opening = "".join(itertools.islice(texts, 2))
        prolog = _PROLOG.match(opening)
        assert prolog is not None
        lines = prolog[0].count("\n")
        if not opening.strip():
            raise InputError("the file is empty", self.source.path)
        if opening.startswith(("<!", "<?"), prolog.end()) or prolog.end() == len(opening):
            raise InputError("expected the root element", self.source.path, lines + 1)
        yield "\n" * lines + opening[prolog.end() :]
        yield from texts


@functools.lru_cache(maxsize=256)
def _plain(tag: str) -> str:
    return tag.rpartition("}")[2].lower()


def _encoding(source: Stream) -> str:
    """Return the encoding. Editors write UTF-8 under any declaration, so a declaration counts only
    for bytes that cannot be UTF-8.
    """
    found, declared = source.encoding, _ENCODING.match(source.head)
    if found == "utf-8" or not declared or declared[1].lower().startswith(b"utf"):
        return found
    with contextlib.suppress(LookupError, ValueError):
        if _PROBE.decode(name := declared[1].decode(), "replace") == _PROBE.decode():
            return name
    raise InputError(f"the encoding {quoted(declared[1])} is not known", source.path, 1)


def attribute(element: Element, name: str) -> str:
    """Return an attribute whose name may be in either case, or ""."""
    for key, value in element.items():
        if key.lower() == name:
            return value
    return ""


def texts(element: Element, tag: str) -> tuple[str, ...]:
    """Return the text of each child with this tag."""
    return tuple([(child.text or "").strip() for child in element.findall(tag)])
