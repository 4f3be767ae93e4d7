"""Hugin's NET language: discrete chance, decision and utility nodes with tables."""

import itertools
import sys
from collections.abc import Iterator

from orand.formats.blocks import Block, Grammar
from orand.formats.nodes import (
    BYTES_PER_NODE,
    Kind,
    Node,
    assemble,
    declare,
    find,
    interned,
    noted,
    renamed,
    take_tables,
)
from orand.formats.room import claim
from orand.formats.scanner import Scanner
from orand.formats.source import FilePath, Source, quoted
from orand.model.networks import Model
from orand.model.notes import NO_NOTE, Note

REAL_NAME = "orand_name"  # the attribute that keeps a name which is not an identifier
QUOTE = "&quot;"  # for a quotation mark in a note, where pyAgrum could not read one

_GRAMMAR = Grammar(b"%", rb"%.*+")
_ROUNDING = 1e-6  # how far below 0 single precision leaves 1 less the rest of a row
_KINDS: dict[str, Kind] = {"node": "chance", "decision": "decision", "utility": "utility"}


def read(path: FilePath) -> Model:
    source, scanner = Source(path), Scanner(b"(),")
    named: dict[str, Node] = {}
    real: dict[str, str] = {}
    described: set[str] = set()
    early: list[Block] = []  # potentials that stand before their nodes
    note = NO_NOTE
    for block in _definitions(source):
        if block.keyword == "potential":
            if "".join(block.header[2:3]) in named:
                _read_potential(block, named, described, scanner)
            else:
                claim(BYTES_PER_NODE + sum(map(len, block.fields.values())))
                early.append(block)
        elif block.keyword in ("net", "class"):
            note = _note(source, block, "")
        else:
            declare(named, node := _node(source, block))
            if REAL_NAME in block.fields:
                real[node.name] = "".join(_GRAMMAR.names(source, block.fields[REAL_NAME]))
            node.note = _note(source, block, real.get(node.name, node.name))
    for block in early:
        _read_potential(block, named, described, scanner)
    for node in named.values() if take_tables(named.values(), scanner).min(initial=0) < 0 else ():
        if node.kind == "chance" and node.table is not None:
            node.table[(node.table < 0) & (node.table >= -_ROUNDING)] = 0
    # Hugin normalises every row, so a table may hold counts.
    return assemble(renamed(named, real), source.error, sys.float_info.max, note)


def _note(source: Source, block: Block, name: str) -> Note:
    if block.fields.keys().isdisjoint(("label", "hr_desc", "position", "node_size")):
        return NO_NOTE
    title, comment = (
        _GRAMMAR.text(source, block, key).replace(QUOTE, '"') for key in ("label", "hr_desc")
    )
    place, size = _GRAMMAR.point(block, "position"), _GRAMMAR.point(block, "node_size")
    return noted(Note("" if title == name else title, comment, place, size))


def _definitions(source: Source) -> Iterator[Block]:
    """Yield the outermost blocks, or the file's one class and those within it."""
    before = None
    for outer, block in _GRAMMAR.parse(source):
        in_class = outer.depth == 0 and outer.keyword == "class"
        if before and (in_class or (block.depth == 0 and "class" in (before, block.keyword))):
            raise (outer if in_class else block).blame("a file of several classes cannot be read")
        if block.depth == 0:
            before = block.keyword or " "
        if in_class or block.depth == 0:
            yield block


def _node(source: Source, block: Block) -> Node:
    header = block.header[block.keyword == "discrete" :]
    if len(header) != 2 or header[0].lower() not in _KINDS:
        raise block.blame(
            f"{quoted(' '.join(block.header))} cannot be read:"
            " only discrete chance, decision and utility nodes can"
        )
    kind, states = _KINDS[header[0].lower()], interned(_states(source, block))
    return Node(header[1], kind, states, blame=block.blame)


def _states(source: Source, block: Block) -> tuple[str, ...]:
    """Return a node's labels or, if it has none, its values, intervals or indices."""
    labels = _GRAMMAR.names(source, block.fields.get("states", b""))
    if any(labels):
        return labels
    values = _GRAMMAR.names(source, block.fields.get("state_values", b""))
    subtype = _GRAMMAR.names(source, block.fields.get("subtype", b""))
    if subtype == ("boolean",):
        return ("false", "true")
    if subtype == ("interval",):
        return tuple(f"{low} - {high}" for low, high in itertools.pairwise(values))
    return values or tuple(map(str, range(len(labels))))


def _read_potential(
    block: Block, named: dict[str, Node], described: set[str], scanner: Scanner
) -> None:
    match block.header[1:]:
        case ["(", child, ")"]:
            parents: list[str] = []
        case ["(", child, "|", *parents, ")"]:
            pass
        case _:
            raise block.blame("expected potential (CHILD | PARENTS)")
    node = find(named, child, block.blame)
    node.parents, node.blame = tuple(parents), block.blame
    if child in described:
        raise node.error("has a second potential")
    described.add(child)
    if node.kind == "decision":  # its data, if any, is somebody's policy
        return
    if "data" in block.fields:
        node.text = scanner.add(_GRAMMAR.numbers(block.fields["data"]))
    elif "model_data" in block.fields:
        raise node.error("has expressions but no table: generate the tables in Hugin, and save")
