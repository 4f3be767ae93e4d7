"""XMLBIF 0.2 and 0.3, with decision and utility nodes."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

import numpy as np

from orand.formats.markup import Document, attribute, texts
from orand.formats.nodes import (
    Blame,
    Kind,
    Node,
    assemble,
    declare,
    find,
    interned,
    noted,
    point_in,
    take_tables,
)
from orand.formats.room import claim
from orand.formats.scanner import Scanner
from orand.formats.source import FilePath, quoted
from orand.model.networks import Model
from orand.model.notes import Note
from orand.runtime.arrays import Floats

UNTITLED = "unknown"  # the NAME of a network that has none
# pgmpy reads a PROPERTY only if it has exactly one equals sign, so any other is written thus.
EQUALS = "&#61;"

_KINDS: dict[str, Kind] = {
    "": "chance",
    "node": "chance",
    "nature": "chance",
    "chance": "chance",
    "discrete": "chance",
    "decision": "decision",
    "utility": "utility",
}


def read(path: FilePath) -> Model:
    document = Document(path, "BIF")
    named, note = _contents(document)
    return assemble(named, document.error, note=note)


def _contents(document: Document) -> tuple[dict[str, Node], Note]:
    """Return the nodes, and the network's own note."""
    title, properties = "", []
    named: dict[str, Node] = {}
    definitions: list[Node] = []  # with parents and a table, but no states
    child_slowest, scanner = set(), Scanner(b",")  # as in version 0.2
    for element, blame in document.entries():
        if document.section != "network" or document.seen["network"] > 1:
            continue
        if element.tag == "variable":
            declare(named, _node(element, blame))
        elif element.tag == "name":
            title = (element.text or "").strip()
        elif element.tag == "property":
            properties.append((element.text or "").strip())
        elif element.tag in ("definition", "probability"):
            if element.tag == "probability":
                child_slowest.add(len(definitions))
            definitions.append(_definition(element, blame, named, scanner))
    if (networks := document.seen["network"]) != 1:
        raise document.error(f"the file holds {networks} networks, not one")
    take_tables(definitions, scanner)
    defined = set()
    for index, given in enumerate(definitions):
        node = find(named, given.name, given.blame)
        table = _transposed(given.table, node) if index in child_slowest else given.table
        if node.name not in defined:
            node.parents, node.table, node.blame = given.parents, table, given.blame
            defined.add(node.name)
        elif node.parents != given.parents or not np.array_equal(node.table, table):  # type: ignore[arg-type]
            raise given.error("has a second definition, which differs from the first")
    note = _note(properties, "")
    return named, note if title in ("", UNTITLED) else note._replace(title=title)


def _note(properties: Sequence[str], name: str) -> Note:
    """Return the note in some PROPERTY lines. pyAgrum's `fast`, which repeats the states and
    overrides them there, is dropped: it would be wrong once they were edited."""
    known, others = {}, []
    for line in filter(None, properties):
        key, sign, value = map(str.strip, line.partition("="))
        if sign and key in ("description", "comment", "position", "fast"):
            known[key] = value.replace(EQUALS, "=")
        else:
            others.append(value.replace(EQUALS, "=") if sign and key == "property" else line)
    title, place = known.get("description", ""), point_in(known.get("position", ""))
    comment = known.get("comment", "")
    return noted(Note("" if title == name else title, comment, place, None, tuple(others)))


def _node(element: Element, blame: Blame) -> Node:
    node = Node("".join(texts(element, "name")), blame=blame)
    kind = (attribute(element, "type") or "".join(texts(element, "type"))).lower()
    if not node.name:
        raise node.blame("a VARIABLE has no NAME")
    if kind not in _KINDS:
        raise node.error(f"is of type {quoted(kind)}, which cannot be read")
    states = texts(element, "outcome") or texts(element, "value") or texts(element, "outcomes")
    node.kind, node.states = _KINDS[kind], interned(states)
    if properties := texts(element, "property"):
        node.note = _note(properties, node.name)
    return node


def _definition(element: Element, blame: Blame, named: dict[str, Node], scanner: Scanner) -> Node:
    children, tables = texts(element, "for"), texts(element, "table")
    if len(children) != 1:
        raise blame("a definition needs exactly one FOR")
    if element.find("entry") is not None or element.find("default") is not None:
        fault = "is defined by ENTRY or DEFAULT, and only a TABLE can be read"
        raise blame(f"node {quoted(children[0])} {fault}")
    claim(300)
    policy = children[0] in named and named[children[0]].kind == "decision"
    text = scanner.add(" ".join(tables).encode()) if tables and not policy else None
    return Node(children[0], parents=texts(element, "given"), blame=blame, text=text)


def _transposed(table: Floats | None, node: Node) -> Floats | None:
    """Return a table in which the child changes slowest with the child changing fastest."""
    count = len(node.states) if node.kind == "chance" else 0
    if table is None or not count or table.size % count:
        return table
    return table.reshape(count, table.size // count).T.ravel()
