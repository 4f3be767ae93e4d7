"""Compiled diagrams, `.aomdd`. docs/diagrams.md gives the layout.

A file that any release wrote must open in every later one: a new layout takes a new version and a
new entry in `_READERS`, and leaves the old entries as they are.
"""

import hashlib
import itertools
import json
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from orand.formats.room import claim
from orand.formats.source import MAX_BYTES, FilePath, read_bytes, replacing
from orand.model.batches import batches, chunked, chunks
from orand.model.diagram import DecisionDiagram, Indices, Nodes
from orand.model.errors import InputError
from orand.model.networks import Model
from orand.model.variables import Variables
from orand.runtime.arrays import Ints, Numbers, ints, owners, starts

MAGIC = b"\x89AOMDD\r\n"
VERSION = 1
_PREFIX = struct.Struct("<8sII")  # the magic, the version and the length of the header
_DIGEST = hashlib.sha256().digest_size


def write(model: Model, path: FilePath) -> None:
    if not isinstance(model, DecisionDiagram):
        raise InputError(f"this file holds a compiled diagram; compile the {type(model).__name__}")
    nodes = model.graph
    counts = {"nodes": model.nodes, "arcs": len(nodes.log_weight), "children": len(nodes.child)}
    header = [b'{"variables":[', *_listed(model.variables), b"],", _compact(counts)[1:]]
    length, indices = sum(map(len, header)), len(model.parent) + sum(counts.values())
    size = _PREFIX.size + length + 4 * indices + nodes.log_weight.nbytes + _DIGEST
    if size > MAX_BYTES:
        raise InputError(f"the diagram takes {size:,} bytes; a file may hold {MAX_BYTES:,}")
    digest = hashlib.sha256()
    with replacing(path) as file:
        for piece in itertools.chain([_PREFIX.pack(MAGIC, VERSION, length)], header, _body(model)):
            digest.update(piece)
            file.write(piece)
        file.write(digest.digest())


def _compact(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def _listed(variables: Variables) -> Iterator[bytes]:
    for first, last in batches(variables.state_start):
        some = [
            {"name": variables.name(v), "states": variables.states(v)} for v in range(first, last)
        ]
        yield b"," * bool(first) + _compact(some)[1:-1]


def _body(diagram: DecisionDiagram) -> Iterator[bytes]:
    start = diagram.child_start
    fans = map(np.subtract, chunked(start[1:]), chunked(start[:-1]))
    for part in chunked(diagram.parent), chunked(diagram.variable), fans, chunked(diagram.child):
        yield from (chunk.astype("<u4").tobytes() for chunk in part)
    yield from (chunk.astype("<f8").tobytes() for chunk in chunked(diagram.log_weight))


def read(path: FilePath) -> DecisionDiagram:
    data = memoryview(read_bytes(path))
    if data[: len(MAGIC)] != MAGIC:
        raise InputError("this is not a compiled diagram: it does not begin like one")
    if len(data) < _PREFIX.size + _DIGEST:
        raise InputError("the file is cut short")
    _, version, length = _PREFIX.unpack_from(data)
    digest, content = hashlib.sha256(), data[:-_DIGEST]
    for at in range(0, len(content), chunks.text):
        digest.update(content[at : at + chunks.text])
    if digest.digest() != data[-_DIGEST:]:
        raise InputError("the file is damaged or cut short: its checksum does not match")
    if version not in _READERS:
        raise InputError(
            f"the file has format version {version}, and this release reads up to {VERSION};"
            " upgrade Orand"
        )
    body = data[_PREFIX.size : -_DIGEST]
    claim(len(body) + 2 * length, passing=2 * length)
    try:
        return _READERS[version](bytes(body[:length]), body[length:])
    except (KeyError, TypeError, ValueError, OverflowError, RecursionError) as fault:
        raise InputError(f"the diagram is malformed: {fault}") from None


def _header(text: bytes) -> dict[str, Any]:
    """Parse the header, with each variable as a pair. Equal lists of states are held once."""
    shared: dict[tuple[str, ...], tuple[str, ...]] = {}

    def pair(entry: dict[str, Any]) -> object:
        if "states" not in entry:
            return entry
        states = tuple(map(str, entry["states"]))
        return str(entry["name"]), shared.setdefault(states, states)

    header: dict[str, Any] = json.loads(text, object_hook=pair)
    return header


def _version_1(text: bytes, body: memoryview) -> DecisionDiagram:
    header = _header(text)
    names, states = ([each[k] for each in header["variables"]] for k in (0, 1))
    _require(all(isinstance(each, tuple) for each in header["variables"]), "a variable is not one")
    numbered = all(name == str(number) for number, name in enumerate(names))
    variables = Variables([len(own) for own in states], None if numbered else names, states)
    counts = [len(variables), header["nodes"], header["arcs"], header["children"]]
    sound = min(counts) >= 0 and len(body) == 4 * sum(counts) + 8 * header["arcs"]
    _require(sound, "its length is not the one that its header gives")
    indices = np.frombuffer(body, "<u4", sum(counts))
    parent, variable, fans, child = np.split(indices, starts(counts)[1:-1])
    _require((parent <= len(parent)).all() and (variable < len(parent)).all(), "no such variable")
    _require((child < len(variable)).all(), "no such node")
    nodes = Nodes(
        variable.astype(np.int32),
        _starts(variables.sizes.astype(np.int32)[variable], len(fans) - 1),
        np.frombuffer(body[4 * sum(counts) :], "<f8").astype(np.float64),
        _starts(fans, len(child)),
        child.astype(np.int32),
    )
    diagram = DecisionDiagram(variables, ints(parent), nodes)
    _check(diagram)
    return diagram


def _starts(lengths: Numbers, total: int) -> Indices:
    _require(lengths.sum(dtype=np.int64) == total, "its counts disagree")
    start = np.zeros(len(lengths) + 1, np.int32)
    start[1:] = lengths
    return np.cumsum(start, out=start)


_READERS = {1: _version_1}


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise InputError(fault)


def _check(diagram: DecisionDiagram) -> None:
    """Refuse a diagram that breaks what its passes take on trust, since they check no index."""
    count = len(diagram.variables)
    _require(len(diagram.forest.order) == count, "its tree has a cycle")
    for first, last in batches(diagram.arc_start):
        source = first + owners(diagram.arc_start[first : last + 1])
        _check_arcs(diagram, diagram.arc_start[first], source, diagram.variable[source])
    _check_arcs(diagram, diagram.arc_start[-1], ints([diagram.nodes]), ints([count]))


def _check_arcs(diagram: DecisionDiagram, first: int, source: Ints, above: Numbers) -> None:
    """Check the arcs from `first` on, given the node and the variable that each leaves."""
    _, _, rank, end = diagram.forest
    logs = diagram.log_weight[first : first + len(source)]
    start = diagram.child_start[first : first + len(source) + 1]
    _require((logs < np.inf).all(), "a weight is not a number")
    arc, child = owners(start), diagram.child[start[0] : start[-1]]
    _require((logs[arc] > -np.inf).all(), "an arc of weight zero has children")
    _require((child < source[arc]).all(), "a node comes before its child")
    above, below = above[arc], diagram.variable[child].astype(np.int64)
    lower = rank[below]
    inside = (rank[above] < lower) & (lower < end[above])
    apart = (arc[1:] != arc[:-1]) | (end[below[:-1]] <= lower[1:])
    _require(inside.all() and apart.all(), "its nodes do not follow its tree")
