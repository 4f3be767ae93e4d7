"""Netica's DNET files. Tables are read; equations, findings and stored policies are not."""

import bisect
import itertools
import math
import re
from collections.abc import Iterator

import numpy as np

from orand.formats.blocks import Block, Grammar
from orand.formats.nodes import (
    Kind,
    Node,
    assemble,
    declare,
    deterministic,
    filled,
    interned,
    noted,
    take_tables,
)
from orand.formats.scanner import Scanner, scan_floats
from orand.formats.source import FilePath, Source, quoted
from orand.model.networks import Model
from orand.model.notes import Note
from orand.runtime.arrays import Floats

_GRAMMAR = Grammar(b"/", rb"//.*+|/\*(?s:.*?)(?:\*/|\Z)")
_KINDS: dict[str, Kind] = {"NATURE": "chance", "DECISION": "decision", "UTILITY": "utility"}
_CONSTANT = ("CONSTANT", "ASSUME")  # these feed equations, or are notes on the screen
_IMPOSSIBLE = "@imposs"  # marks a row whose parents' states never occur together
_ROW = re.compile(rb"\(([^()]*)\)")
_MOST_UNNAMED = 1 << 16  # states of one node


def read(path: FilePath) -> Model:
    source, scanner = Source(path), Scanner(b"(),")
    named: dict[str, Node] = {}
    for description in _descriptions(source):
        declare(named, description.node(scanner))
    take_tables(named.values(), scanner)
    rows = {
        name: math.prod(len(named[p].states) if p in named else 0 for p in node.parents)
        for name, node in named.items()
        if node.kind == "chance" and node.states
    }
    short = set()
    for name, count in rows.items():
        if (node := named[name]).table is None:
            node.table = filled(node, count, 1 / len(node.states))  # as in Netica
        elif node.text is not None and node.table.size < count * len(node.states):
            short.add(name)
    for description in _descriptions(source) if short else ():
        if description.name in short:
            description.complete_rows(named[description.name], rows[description.name])
    return assemble(named, lambda message: source.error(message, 0))


def _descriptions(source: Source) -> Iterator["_Description"]:
    """The nodes of the file's one net, without its constants."""
    nets = 0
    for outer, block in _GRAMMAR.parse(source):
        if block.depth == 0 and block.keyword == "bnet":
            nets += 1
        elif block.depth == 2 and "center" in block.fields:  # where the node is drawn
            outer.fields.setdefault("center", block.fields["center"])
        elif block.depth == 1 and outer.keyword == "bnet" and not nets and _is_node(block):
            description = _Description(source, block)
            if description.word("kind") not in _CONSTANT:
                yield description
    if nets != 1:
        raise source.error(f"the file holds {nets} bnet blocks, not one", 0)


def _is_node(block: Block) -> bool:
    """Tell a node from layout. One under a damaged header counts, so that it is refused."""
    return block.keyword == "node" or not block.fields.keys().isdisjoint(["parents", "kind"])


class _Description:
    """The fields of one node."""

    def __init__(self, source: Source, block: Block) -> None:
        self._source, self._block, self.name = source, block, "".join(block.header[1:2])

    def names(self, key: str) -> tuple[str, ...]:
        value = self._block.fields.get(key)
        return _GRAMMAR.names(self._source, value) if value else ()

    def word(self, key: str) -> str:
        return "".join(self.names(key)).upper()

    def node(self, scanner: Scanner) -> Node:
        header, blame = self._block.header, self._block.blame
        node = Node(self.name, parents=self.names("parents"), blame=blame)
        if (kind := self.word("kind") or "NATURE") not in _KINDS:
            raise node.error(f"is of kind {quoted(kind)}, which cannot be read")
        if self._block.keyword == "define" or "(" in header:
            raise blame("nodes that inherit cannot be read: open the net in Netica, and save")
        if len(header) != 2 or self._block.keyword != "node":
            raise blame(f"expected node NAME, not {quoted(' '.join(header))}")
        if set(self.names("delays")) - {"0"}:
            raise node.error("has time delays: expand the net in Netica, and save")
        node.kind = _KINDS[kind]
        title, comment = (_GRAMMAR.text(self._source, self._block, k) for k in ("title", "comment"))
        node.note = noted(Note(title, comment, _GRAMMAR.point(self._block, "center")))
        if node.kind != "utility":
            node.states = interned(self._states(node))
        if node.kind != "decision":
            self._read_table(node, scanner)
        return node

    def _states(self, node: Node) -> tuple[str, ...]:
        """Return the states' names or else their titles, intervals, levels or indices."""
        titles, levels = self.names("statetitles"), self.names("levels")
        if names := self.names("states") or (titles if all(titles) else ()):
            return names
        if self.word("discrete") == "FALSE":
            if not levels:
                raise node.error("is continuous, and has no levels that make it discrete")
            return tuple(f"{low} to {high}" for low, high in itertools.pairwise(levels))
        count = self.word("numstates") or str(len(titles))
        if not (count.isdecimal() and len(count) < 10 and int(count) <= _MOST_UNNAMED):
            raise node.error(f"needs a numstates of at most {_MOST_UNNAMED}")
        return levels or tuple(map(str, range(int(count))))

    def complete_rows(self, node: Node, count: int) -> None:
        """Give the rows that leave out their last probability what remains of 1.

        A table that is short in any other way stays as it is, to be refused.
        """
        width = len(node.states)
        numbers, start = scan_floats(_ROW.findall(self._probabilities(node)), b",")
        if len(start) == 2 and len(numbers) == count * (width - 1):  # Rows need no brackets.
            start = np.arange(count + 1) * (width - 1)
        lengths = np.diff(start)
        if width > 1 and len(lengths) == count and np.isin(lengths, (width - 1, width)).all():
            rest = np.maximum(1 - np.add.reduceat(numbers, start[:-1]), 0)
            rest[rest < 1e-15 * width] = 0  # This much is left by rounding alone.
            node.table = np.insert(numbers, start[1:][lengths < width], rest[lengths < width])

    def _probabilities(self, node: Node) -> bytes:
        uniform = repr(1 / max(len(node.states), 1)).encode()
        return _GRAMMAR.numbers(self._block.fields["probs"]).replace(_IMPOSSIBLE.encode(), uniform)

    def _utilities(self) -> bytes:
        """Return a utility's table as numbers, where the file may name states or give #INDEX."""
        levels, states = self.names("levels"), self.names("states")
        if not levels or self.word("discrete") == "FALSE":
            text = _GRAMMAR.numbers(self._block.fields["functable"])
            return text.replace(_IMPOSSIBLE.encode(), b"0")
        level = {f"#{k}": own for k, own in enumerate(levels)} | dict(zip(states, levels))
        level[_IMPOSSIBLE] = "0"
        return " ".join(level.get(word, word) for word in self.names("functable")).encode()

    def _read_table(self, node: Node, scanner: Scanner) -> None:
        fields = self._block.fields
        if node.kind == "utility" and "functable" in fields:
            node.text = scanner.add(self._utilities())
        elif node.kind == "chance" and "probs" in fields:
            node.text = scanner.add(self._probabilities(node))
        elif "functable" in fields and node.states:
            outcomes = self.names("functable")
            node.table = deterministic(node, outcomes, self._aliases(node, set(outcomes)))
        elif "equation" in fields:
            raise node.error("has an equation but no table: use Equation to Table, and save")

    def _aliases(self, node: Node, outcomes: set[str]) -> dict[str, int]:
        """Return the state of each outcome that is written as #INDEX, or as a value among the
        levels.
        """
        aliases = {f"#{index}": index for index in range(len(node.states))} | {_IMPOSSIBLE: 0}
        levels = _values(self.names("levels")).tolist()
        rising, last = sorted(levels), len(node.states) - 1
        for outcome in outcomes:
            for value in _values((outcome,)).tolist():
                if len(levels) == len(node.states) and value in levels:
                    aliases[outcome] = levels.index(value)
                elif len(levels) == len(node.states) + 1 and rising[0] <= value <= rising[-1]:
                    place = bisect.bisect_right(rising, value, 1, len(levels) - 1) - 1
                    aliases[outcome] = place if levels == rising else last - place
        return aliases


def _values(words: tuple[str, ...]) -> Floats:
    return scan_floats([" ".join(words).encode()]).values
