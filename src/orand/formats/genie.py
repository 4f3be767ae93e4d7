"""GeNIe's XDSL files. Nodes and states are called by their ids, not their display names."""

import functools
import json
import re
from xml.etree.ElementTree import Element

import numpy as np

from orand.formats.genie_dynamic import dynamic_network
from orand.formats.markup import Document, attribute, texts
from orand.formats.nodes import (
    FILE_TOLERANCE,
    Blame,
    Kind,
    Node,
    assemble,
    check_node,
    declare,
    deterministic,
    interned,
    noted,
    numbers_in,
    renamed,
    take_tables,
)
from orand.formats.scanner import Scanner
from orand.formats.source import FilePath, quoted
from orand.formats.table_order import FIRST_FASTEST, LAST_FASTEST, stated_order
from orand.formats.utility_nodes import flatten_utilities
from orand.model.errors import InputError
from orand.model.networks import Model
from orand.model.noisy_max import NoisyMaxFactor
from orand.model.notes import NO_NOTE, Note, Notes
from orand.model.variables import Variables
from orand.runtime.arrays import Floats

# The properties that hold, as JSON, the names behind identifiers that Orand made up.
REAL_NAME, REAL_STATES = "orand_name", "orand_states"

# For each element that is a node: its kind, and the child that holds its numbers.
_ELEMENTS: dict[str, tuple[Kind, str]] = {
    "cpt": ("chance", "probabilities"),
    "noisymax": ("chance", "parameters"),
    "deterministic": ("chance", ""),
    "decision": ("decision", ""),
    "utility": ("utility", "utilities"),
    "mau": ("utility", "weights"),
    "maux": ("utility", ""),
}
_BY_PYAGRUM = re.compile(rb"<!--[^>]*?created by (?:py)?agrum", re.IGNORECASE)


def read(path: FilePath) -> Model:
    document, scanner = Document(path, "smile"), Scanner()
    named, later = dict[str, Node](), dict[str, Node]()  # of the first slice, and of the others
    combining, real, plate, note = dict[str, str | None](), dict[str, str](), set[str](), NO_NOTE
    by_pyagrum = bool(_BY_PYAGRUM.search(document.source.head))
    for element, blame in document.entries():
        if document.section == "dynamic":
            if attribute(element, "order") != "1":
                raise blame(
                    "only dynamic tables of order 1 can be read; unroll the network in GeNIe"
                )
            if (first := named.get(attribute(element, "id"))) is None:
                raise blame(f"there is no node {quoted(attribute(element, 'id'))}")
            declare(later, _node(element, blame, scanner, first.states))
        elif document.section == "nodes":
            declare(named, node := _node(element, blame, scanner))
            real |= _real_names(element, REAL_NAME, node)
            if (place := attribute(element, "dynamic").lower()) == "plate":
                plate.add(node.name)
            elif place not in ("", "contemporal"):
                raise node.error("belongs to the first or last slice alone; unroll it in GeNIe")
            if element.tag in ("mau", "maux"):
                combining[node.name] = _expression(element, node)
        elif element.tag == "genie":
            by_pyagrum |= attribute(element, "app").lower().startswith("agrum")
            note = Note(attribute(element, "name"), "".join(texts(element, "comment")))
            for drawn in element.iter("node"):
                if (name := attribute(drawn, "id")) in named:
                    named[name].note = _note(drawn, real.get(name, name))
    take_tables([*named.values(), *later.values()], scanner)
    if plate or later:
        slices = attribute(document.sections.get("dynamic", Element("")), "numslices") or "10"
        if not slices.isdecimal():
            raise document.error(f"numslices must be a whole number, not {quoted(slices)}")
        constant = {real.get(name, name) for name in named.keys() - plate}
        first_slice = renamed(named, real)
        notes = {name: node.note for name, node in first_slice.items() if node.note != NO_NOTE}
        model = dynamic_network(first_slice, renamed(later, real), constant, document.error)
        model.slices = int(slices)
        return model.with_notes(Notes(note, notes))
    stated = stated_order(document.source)
    if stated == FIRST_FASTEST or (by_pyagrum and not stated):
        _reverse_parents(named, may=stated is not None)
    if combining:
        flatten_utilities(named, combining)
    return assemble(renamed(named, real), document.error, note=note)


def _note(drawn: Element, name: str) -> Note:
    title, comment = drawn.findtext("name", "").strip(), drawn.findtext("comment", "").strip()
    box = numbers_in(drawn.findtext("position", ""), 4)
    place, size = ((box[0], box[1]), (box[2] - box[0], box[3] - box[1])) if box else (None, None)
    return noted(Note("" if title == name else title, comment, place, size))


def _real_names(element: Element, key: str, node: Node) -> dict[str, str]:
    for each in element.findall("property"):
        if attribute(each, "id") == key:
            try:
                return {word: str(name) for word, name in json.loads(each.text or "").items()}
            except (ValueError, AttributeError, RecursionError):
                raise node.error(f"has a damaged property {key}; delete it") from None
    return {}


def _words(element: Element, tag: str) -> list[str]:
    return " ".join(texts(element, tag)).split()


def _node(element: Element, blame: Blame, scanner: Scanner, states: tuple[str, ...] = ()) -> Node:
    node = Node(attribute(element, "id"), blame=blame)
    if element.tag not in _ELEMENTS:
        raise node.error(f"is of type {quoted(element.tag)}, which cannot be read")
    node.kind, numbers = _ELEMENTS[element.tag]
    listed = [state.get("id") or attribute(state, "id") for state in element.findall("state")]
    node.states = states or interned(tuple(listed))
    node.parents = tuple(_words(element, "parents"))
    if element.tag == "deterministic":
        node.table = deterministic(node, _words(element, "resultingstates"), {})
    elif numbers and (found := texts(element, numbers)):
        node.text = scanner.add(" ".join(found).encode())
        if element.tag == "noisymax":
            node.gate = functools.partial(_noisy_max, _words(element, "strengths"))
    if real := _real_names(element, REAL_STATES, node):
        node.states = interned(tuple(map(real.get, node.states, node.states)))
    return node


def _expression(element: Element, node: Node) -> str | None:
    """Return what a node that combines utilities computes, or None if it weighs them."""
    if len(expressions := texts(element, "expression")) > 1:
        raise node.error("has several expressions, and only one can be read")
    return expressions[0] if expressions else None


def _reverse_parents(named: dict[str, Node], may: bool) -> None:
    """Put tables whose first parent changes fastest into GeNIe's order. Without `may`, refuse
    the first table that this would change.

    pyAgrum reverses the order when it writes and when it reads, so a table of its files is in its
    own order if it was made there, and still in GeNIe's if it was only passed on.
    """
    for node in named.values():
        if node.kind != "chance" or node.gate or len(node.parents) < 2:
            continue
        check_node(node, named)
        assert node.table is not None
        sizes = [size for parent in node.parents if (size := len(named[parent].states)) > 1]
        axes = [*reversed(range(len(sizes))), len(sizes)]
        table = node.table.reshape(*sizes[::-1], -1).transpose(axes).ravel()
        if not may and not np.array_equal(table, node.table, equal_nan=True):
            raise node.error(
                "has a table that pyAgrum, which saved this file, reads in another order than GeNIe"
                f" does. Say which is meant in a new second line: <!-- {FIRST_FASTEST} --> for the"
                f" network as pyAgrum held it, or <!-- {LAST_FASTEST} --> for one from GeNIe that"
                " pyAgrum only passed on"
            )
        node.table = table


def _noisy_max(
    strengths: list[str], parameters: Floats, variables: Variables, parents: list[int], child: int
) -> NoisyMaxFactor:
    """Return the factor of GeNIe's parameters, which are a row for each state of each parent, in
    the order of any `strengths`, and then the leak.
    """
    sizes, width = variables.sizes[parents].tolist(), int(variables.sizes[child])
    name = quoted(variables.name(child))
    strengths = strengths or [str(state) for size in sizes for state in range(size)]
    if parameters.size != (sum(sizes) + 1) * width or len(strengths) != sum(sizes):
        needed = f"{sum(sizes)} strengths and {(sum(sizes) + 1) * width} parameters"
        raise InputError(f"node {name} needs {needed}")
    rows, effects, first = parameters.reshape(-1, width), [], 0
    for size in sizes:
        order = strengths[first : first + size]
        if set(order) != set(map(str, range(size))):
            raise InputError(f"the strengths of node {name} must list each state of each parent")
        effects.append(rows[first + np.argsort(list(map(int, order)))])
        first += size
    levels = np.arange(width)[::-1]
    return NoisyMaxFactor(variables, parents, child, effects, rows[-1], levels, FILE_TOLERANCE)
