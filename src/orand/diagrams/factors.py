"""Each factor as an ordered diagram of its own, which is how the search takes it."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from orand.diagrams.growth import FINISHED, FULL, PAUSED, make_room
from orand.diagrams.store import HEIGHT, Store, close_arc, close_node, has_room, new_store, rooted
from orand.model.constraints import Relation
from orand.model.diagram import Nodes
from orand.model.formulas import Atom, Formula, Node, Threshold
from orand.model.tables import Tables
from orand.runtime.arrays import Floats, Ints, ints, owners, starts, zeros
from orand.runtime.engine import Engine, slices
from orand.runtime.kernels import inline, kernel
from orand.runtime.memory import DoesNotFit

_BYTES_A_PART = 200  # of a residual formula
_WORK_A_STEP = 50
_TABLE, _PLACE, _ENTRY = range(3)  # of the cursor
_ARC, _CONSTANT = range(2)  # of the weights


class _Walk(NamedTuple):
    """Through the entries of tables whose scopes are sorted by rank, the last variable fastest."""

    strides: Ints
    world: Ints
    cursor: Ints  # the place in the scopes is that of the arc to close next
    weights: Floats  # of that arc, and the sum of the finished tables' scales


@inline
def _descend(store: Store, tables: Tables, walk: _Walk) -> None:
    """Begin a node for each later variable of the table."""
    while walk.cursor[_PLACE] + 1 < tables.scope_start[walk.cursor[_TABLE] + 1]:
        walk.cursor[_PLACE] += 1
        variable = tables.scope[walk.cursor[_PLACE]]
        store.base[variable], walk.world[variable] = store.counters[HEIGHT], 0
    walk.weights[_ARC] = tables.values[walk.cursor[_ENTRY]]


@kernel
def _add_tables(store: Store, tables: Tables, walk: _Walk, steps: int) -> int:
    cursor, world = walk.cursor, walk.world
    for _ in range(steps):
        place = cursor[_PLACE]
        if cursor[_TABLE] < 0 or place < tables.scope_start[cursor[_TABLE]]:
            walk.weights[_CONSTANT] += walk.weights[_ARC]
            table = cursor[_TABLE] = cursor[_TABLE] + 1
            if table == len(tables.start) - 1:
                return FINISHED
            cursor[_PLACE], cursor[_ENTRY] = tables.scope_start[table] - 1, tables.start[table]
            _descend(store, tables, walk)
            continue
        variable = tables.scope[place]
        is_last = world[variable] + 1 == tables.sizes[variable]
        if is_last and not has_room(store, variable):
            return FULL
        store.arc_weight[store.state_start[variable] + world[variable]] = walk.weights[_ARC]
        close_arc(store, variable, world[variable])
        if is_last:
            walk.weights[_ARC] = close_node(store, variable)
            cursor[_ENTRY] -= world[variable] * walk.strides[place]
            cursor[_PLACE] -= 1
        else:
            world[variable] += 1
            cursor[_ENTRY] += walk.strides[place]
            _descend(store, tables, walk)
    return PAUSED


def of_tables(tables: Tables, rank: Ints, memory: float) -> Engine[Nodes]:
    """Tables of logarithms. Parts of them that are proportional become the same node."""
    keys = owners(tables.scope_start) * len(rank) + rank[tables.scope]
    places = np.argsort(keys, kind="stable")
    walk = _Walk(tables.strides()[places], zeros(len(rank)), ints([-1, 0, 0]), np.zeros(2))
    tables, store = tables._replace(scope=tables.scope[places]), new_store(tables.sizes)
    del keys, places
    for allowance in slices():
        outcome = _add_tables(store, tables, walk, allowance // _WORK_A_STEP + 1)
        if outcome == FINISHED:
            break
        if outcome == FULL:
            make_room(store.needs(tables.scope[walk.cursor[_PLACE]]), memory)
        yield allowance if outcome == PAUSED else 0
    return rooted(store, walk.weights[_CONSTANT])


class _Atom(NamedTuple):
    rank: int
    states: frozenset[int]


class _Threshold(NamedTuple):
    rank: int  # the least of its parts'
    least: int
    parts: tuple["_Open", ...] | frozenset["_Open"]


_Open: TypeAlias = _Atom | _Threshold
_Residual: TypeAlias = bool | _Open


def _at_least(least: int, parts: list[_Residual]) -> _Residual:
    least -= sum(part is True for part in parts)
    open_ = tuple(part for part in parts if not isinstance(part, bool))
    if not 0 < least <= len(open_):
        return least <= 0
    rank = min(part.rank for part in open_)
    if 1 < least < len(open_):
        return _Threshold(rank, least, open_)
    # In a disjunction or a conjunction, order and repeats make no difference.
    distinct = frozenset(open_)
    return _Threshold(rank, min(least, len(distinct)), distinct) if len(distinct) > 1 else open_[0]


def _joined(conjunctive: bool, parts: list[_Residual]) -> _Residual:
    return _at_least(len(parts) if conjunctive else 1, parts)


def _after(residual: _Open, rank: int, state: int) -> _Residual:
    """What is left to hold once the first variable has a state."""
    if residual.rank != rank:
        return residual
    if isinstance(residual, _Atom):
        return state in residual.states
    return _at_least(residual.least, [_after(part, rank, state) for part in residual.parts])


def _of_node(node: Node, rank: dict[int, int]) -> _Residual:
    if isinstance(node, Atom):
        return _Atom(rank[node.variable], frozenset(np.flatnonzero(node.holds).tolist()))
    parts = [_of_node(part, rank) for part in node.parts]
    if isinstance(node, Threshold):
        return _at_least(node.least, parts)
    return _joined(node.conjunctive, parts)


def _of_relation(relation: Relation, rank: dict[int, int], sizes: Ints) -> _Residual:
    def literal(variable: int, state: int) -> _Atom:
        others = frozenset(range(sizes[variable])) - {state}
        return _Atom(rank[variable], frozenset([state]) if relation.allowed else others)

    rows = relation.tuples.tolist()
    terms = [_joined(relation.allowed, list(map(literal, relation.scope, row))) for row in rows]
    return _joined(not relation.allowed, terms)


def of_constraint(
    constraint: Formula | Relation, sizes: Ints, rank: Ints, memory: float
) -> Engine[Nodes]:
    """Return a wide constraint's diagram, with a node for each formula that can be left of it."""
    ranks = {variable: int(rank[variable]) for variable in constraint.scope}
    order = {place: variable for variable, place in ranks.items()}
    if isinstance(constraint, Formula):
        whole = _of_node(constraint.root, ranks)
    else:
        whole = _of_relation(constraint, ranks, sizes)
    arcs: dict[_Open, list[_Residual]] = {}
    pending = [whole]
    while pending:
        if isinstance(residual := pending.pop(), bool) or residual in arcs:
            continue
        states = range(sizes[order[residual.rank]])
        arcs[residual] = [_after(residual, residual.rank, state) for state in states]
        pending += arcs[residual]
        parts = len(states) * (1 if isinstance(residual, _Atom) else len(residual.parts))
        if (memory := memory - _BYTES_A_PART * parts) < 0:
            raise DoesNotFit
        yield 2000 * parts
    listed = sorted(arcs, key=lambda residual: -residual.rank)
    number = {residual: k for k, residual in enumerate(listed)}
    heads = [*(head for residual in listed for head in arcs[residual]), whole]
    return Nodes.of(
        ints([order[residual.rank] for residual in listed]),
        starts([len(arcs[residual]) for residual in listed]),
        np.array([-math.inf if head is False else 0.0 for head in heads]),
        starts([not isinstance(head, bool) for head in heads]),
        ints([number[head] for head in heads if not isinstance(head, bool)]),
    )
