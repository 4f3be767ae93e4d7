"""Directed models as lists of named nodes: what most editors' files and libraries' objects hold."""

import functools
import itertools
import math
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from orand.formats.room import claim
from orand.formats.scanner import Scanner
from orand.formats.source import MAX_ENTRIES, quoted
from orand.model.conditionals import CompactConditional
from orand.model.errors import InputError, suggestion
from orand.model.influence import InfluenceDiagram
from orand.model.networks import BadTable, BayesianNetwork, CompactFactor, check_size
from orand.model.notes import NO_NOTE, Note, Notes
from orand.model.tables import Tables
from orand.model.variables import Variables
from orand.runtime.arrays import Floats, ints, starts

Kind: TypeAlias = Literal["chance", "decision", "utility"]
Blame: TypeAlias = Callable[[str], InputError]  # adds a place in a file to a message
# Makes a gate from a node's numbers, and from the indices of its parents and of itself.
MakeGate: TypeAlias = Callable[[Floats, Variables, list[int], int], CompactConditional]

FILE_TOLERANCE = 0.01  # how far from 1 a row may sum in a file: people type thirds as 0.33
_COORDINATE = re.compile(r"-?[0-9]+\.?[0-9]*(?:[eE][-+]?[0-9]+)?")
BYTES_PER_NODE = 700  # until the model is made


class Place:
    """A `Blame` that is small enough for every node of a large file to have one."""

    __slots__ = ("_error", "_where")

    def __init__(self, error: Callable[[str, int], InputError], where: int) -> None:
        self._error, self._where = error, where

    def __call__(self, message: str) -> InputError:
        return self._error(message, self._where)


@dataclass(slots=True)
class Node:
    """A variable or a utility as a file describes it, before the model is checked and assembled."""

    name: str
    kind: Kind = "chance"
    states: tuple[str, ...] = ()  # none for a utility
    parents: tuple[str, ...] = ()
    table: Floats | None = None  # flat; a node's own state changes fastest, then its last parent's
    blame: Blame = InputError
    text: int | None = None  # the table's index in a scanner, until `take_tables`
    gate: MakeGate | None = None
    note: Note = NO_NOTE

    def error(self, fault: str) -> InputError:
        return self.blame(f"node {quoted(self.name)} {fault}")


@functools.lru_cache(maxsize=1024)
def interned(states: tuple[str, ...]) -> tuple[str, ...]:
    """Return one shared copy of these states, since many nodes have the same."""
    claim(sum(map(len, states)) + 60 * len(states))
    return states


def declare(named: dict[str, Node], node: Node) -> None:
    claim(BYTES_PER_NODE)
    if named.setdefault(node.name, node) is not node:
        raise node.error("is declared twice")


def noted(note: Note) -> Note:
    """Return the note, with its memory claimed; an empty one is shared."""
    if note == NO_NOTE:
        return NO_NOTE
    claim(400 + len(note.title) + len(note.comment) + sum(map(len, note.properties)))
    return note


def numbers_in(text: str, count: int) -> list[float] | None:
    """Return the coordinates in a text if it has so many. Layout is never a reason to refuse."""
    found = list(map(float, _COORDINATE.findall(text[:200])))
    return found if len(found) == count and all(map(math.isfinite, found)) else None


def point_in(text: str) -> tuple[float, float] | None:
    found = numbers_in(text, 2)
    return None if found is None else (found[0], found[1])


def renamed(named: dict[str, Node], real: dict[str, str]) -> dict[str, Node]:
    """Return the nodes with the names that their made-up identifiers stand for."""
    for node in named.values() if real else ():
        node.name = real.get(node.name, node.name)
        node.parents = tuple(map(real.get, node.parents, node.parents))
    return by_name(named.values()) if real else named


def by_name(nodes: Iterable[Node]) -> dict[str, Node]:
    named: dict[str, Node] = {}
    for node in nodes:
        declare(named, node)
    return named


def find(named: dict[str, Node], name: str, blame: Blame) -> Node:
    if name not in named:
        raise blame(f"there is no node {quoted(name)}{suggestion(name, named)}")
    return named[name]


def take_tables(nodes: Iterable[Node], scanner: Scanner) -> Floats:
    """Give every node the numbers of its text, and return the array that they are views of."""
    values, start = scanner.finish()
    bounds = start.data
    for node in nodes:
        if (text := node.text) is None:
            continue
        if scanner.fault is None:
            node.table = values[bounds[text] : bounds[text + 1]]
        elif scanner.fault[0] == text:
            raise node.error(f"has {quoted(scanner.fault[1])} in its table, which is not a number")
    return values


def filled(node: Node, rows: int, value: float) -> Floats:
    """Return a table of so many rows that the file does not list, or refuse one too large."""
    if (entries := rows * len(node.states)) > MAX_ENTRIES:
        raise node.error(f"has a table of more than {MAX_ENTRIES:,} entries, which is the limit")
    claim(8 * entries)
    return np.full(entries, value, np.float64)


def deterministic(node: Node, outcomes: Sequence[str], aliases: dict[str, int]) -> Floats:
    """Return the table that gives each row's outcome, a state or its alias, a probability of 1."""
    index = aliases | {state: number for number, state in enumerate(node.states)}
    table = filled(node, len(outcomes), 0).reshape(len(outcomes), len(node.states))
    try:
        table[np.arange(len(outcomes)), [index[outcome] for outcome in outcomes]] = 1
    except KeyError as error:
        raise node.error(f"has no state {quoted(error.args[0])}") from None
    return table.ravel()


def assemble(
    named: dict[str, Node],
    blame: Blame = InputError,
    tolerance: float = FILE_TOLERANCE,
    note: Note = NO_NOTE,
) -> BayesianNetwork | InfluenceDiagram:
    """Return the nodes as a Bayesian network or, with a decision or a utility, an influence
    diagram.

    A row of probabilities that sums to 1 within `tolerance` is rescaled. `note` is the network's.
    """
    nodes = named.values()
    own = [node for node in nodes if node.kind != "utility"]
    if not own:
        raise blame("the model has no variable")
    for node in own:
        if not node.states or len(set(node.states)) < len(node.states):
            raise node.error("has two states of one name" if node.states else "has no states")
    for node in nodes:
        check_node(node, named)
    states = [node.states for node in own]
    variables = Variables(list(map(len, states)), [node.name for node in own], states)
    notes = {name: node.note for name, node in named.items() if node.note is not NO_NOTE}
    return _model(variables, nodes, tolerance).with_notes(Notes(note, notes))


def _model(
    variables: Variables, nodes: Collection[Node], tolerance: float
) -> BayesianNetwork | InfluenceDiagram:
    chance = [node for node in nodes if node.kind == "chance"]
    is_diagram = len(chance) < len(nodes)  # and then its gates become tables
    tabled = [node for node in chance if is_diagram or not node.gate]
    gated = [node for node in chance if node.gate and not is_diagram]
    gates = [_bound(variables, node) for node in gated]
    tables = _packed(variables, tabled)
    try:
        if is_diagram:
            return _diagram(variables, nodes, tables, tolerance)
        return BayesianNetwork.from_conditionals(variables, tables, gates, tolerance)
    except BadTable as error:
        raise [*tabled, *gated][error.table].blame(str(error)) from None


def check_node(node: Node, named: dict[str, Node]) -> None:
    """Refuse a node whose parents are not sound, or whose table does not fit them."""
    needed = float(len(node.states)) if node.kind == "chance" else 1.0
    for name in node.parents:
        if (parent := find(named, name, node.blame)).kind == "utility":
            raise node.error("has a utility among its parents")
        needed *= len(parent.states)
    if len({node.name, *node.parents}) <= len(node.parents):
        raise node.error("has itself, or one node twice, among its parents")
    if node.kind == "decision" or node.gate is not None:
        return
    if node.table is None:
        raise node.error("has no table")
    if node.table.size != needed:
        raise node.error(f"has {node.table.size} numbers in its table, where {needed:.17g} belong")
    if node.kind == "utility" and not np.isfinite(node.table).all():
        raise node.error("has a utility that is not finite")


def _bound(variables: Variables, node: Node) -> CompactConditional:
    assert node.gate is not None and node.table is not None
    try:
        *parents, child = variables.indices([*node.parents, node.name])
        return node.gate(node.table, variables, parents, child)
    except InputError as error:
        raise node.blame(str(error)) from None


def _packed(variables: Variables, nodes: Iterable[Node]) -> Tables:
    arities, tables, scope = [], [], list[int]()
    index = dict(zip(variables.names, itertools.count()))
    for node in nodes:
        family = node.parents if node.kind == "utility" else (*node.parents, node.name)
        table = tabulated(variables, _bound(variables, node)) if node.gate else node.table
        assert table is not None
        arities.append(len(family))
        scope += map(index.__getitem__, family)
        tables.append(table)
    start = starts([table.size for table in tables])
    claim(8 * int(start[-1]))
    values = np.concatenate([np.empty(0), *tables], axis=None)
    return Tables(variables.sizes, starts(arities), ints(scope), start, values)


def tabulated(variables: Variables, factor: CompactFactor) -> Floats:
    """Return a compact factor's whole table, or refuse one that is too large."""
    check_size(variables, factor)
    claim(8 * math.prod(variables.sizes[list(factor.scope)].tolist()))
    return factor.tabulate(variables.sizes)


def _diagram(
    variables: Variables, nodes: Collection[Node], chance: Tables, tolerance: float
) -> InfluenceDiagram:
    utilities = [node for node in nodes if node.kind == "utility"]
    decisions = {
        variables.index(node.name): variables.indices(node.parents)
        for node in nodes
        if node.kind == "decision"
    }
    rewards, names = _packed(variables, utilities), [node.name for node in utilities]
    return InfluenceDiagram.from_tables(variables, chance, decisions, rewards, names, tolerance)
