"""Poole's (1996) enumeration of the most probable worlds.

A path of the search tree is a partial description, and its mass is a bound on all the worlds that
extend it; in a Bayesian network that is its probability. Each round walks the tree depth first,
and leaves in the queue every description whose mass is under a threshold, which then falls. A
description is dropped once an observation is false in it. It counts as a world once it has every
variable, or once it decides the event and all that is left sums to one.

Invariant: the worlds that were found weigh W, and all the others together at most the queue's Q.
Masses are logarithms.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from orand.inference.approximate.guide import ARC_WORK, Arcs, states_of, weigh_arcs
from orand.inference.table_kernel import log_add
from orand.model.formulas import Atom, Junction, Node
from orand.runtime.arrays import Flags, Floats, Ints, Ints2D, full, ints, zeros
from orand.runtime.engine import Engine, slices
from orand.runtime.heap import Heap, empty_heap, set_key
from orand.runtime.kernels import helper, kernel
from orand.runtime.workers import copied
from orand.search.sums.threshold import FallingThreshold

OPEN = -1  # the state of a variable that has none, and the outcome of a description that has none
_THRESHOLD, _QUEUED, _HEAVIEST_QUEUED, _FOUND = range(4)  # levels
_DEPTH, _NODES, _WORLDS = range(3)  # counters
_NODE_WORK = ARC_WORK + 80


class Tree(NamedTuple):
    """The search tree. Its first variable is a root of one state."""

    arcs: Arcs
    order: Ints
    rest: Floats  # at each depth, and after the last: a bound on the sum over what is still open
    tail: int  # the depth from which that bound is the sum itself
    stride: Ints  # of each variable, in the outcome of a whole world where there is no event


class Event(NamedTuple):
    """A formula with each part before its whole. It holds if enough of its parts do."""

    variable: Ints  # of an atom; OPEN for any other node
    first: Ints  # of an atom: its place in `holds`
    holds: Flags
    least: Ints
    spare: Ints  # how many of the parts may be false
    parent: Ints
    votes: Ints2D  # for each node, its parts that are false and that are true; zero between uses


def flattened(root: Node | None) -> Event:
    """Return a formula in the form that the search reads. None gives no event at all."""
    rows: list[list[int]] = []
    holds = [np.zeros(0, np.bool_)]

    def add(node: Node, first: int) -> int:
        if isinstance(node, Atom):
            rows.append([node.variable, first, 0, 0, len(rows)])
            holds.append(node.holds)
            return first + len(node.holds)
        parts = []
        for part in node.parts:
            first = add(part, first)
            parts.append(rows[-1])
        for row in parts:
            row[-1] = len(rows)
        if isinstance(node, Junction):
            least = len(parts) if node.conjunctive else 1
        else:
            least = node.least
        rows.append([OPEN, 0, least, len(parts) - least, len(rows)])
        return first

    if root is not None:
        add(root, 0)
        rows[-1][-1] = len(rows)
    variable, first, least, spare, parent = ints(rows).reshape(-1, 5).T.copy()
    votes = np.zeros((len(rows) + 1, 2), np.int64)
    return Event(variable, first, np.concatenate(holds), least, spare, parent, votes)


class _Walk(NamedTuple):
    """The path of a round, and the masses that the round has found."""

    world: Ints
    weights: Floats  # of the arcs at each depth
    path: Floats  # at each depth: the product of the arcs above
    below: Floats  # at each depth: the mass found under its node
    by_state: Floats
    by_outcome: Floats
    levels: Floats
    counters: Ints


class _List(NamedTuple):
    """The heaviest worlds of a round, with their masses as the keys of a heap."""

    heap: Heap
    worlds: Ints2D
    outcomes: Ints


class Tally(NamedTuple):
    """The state of the enumeration at some moment."""

    number: int  # of the worlds that were found
    found: float
    queued: float
    by_state: Floats  # of the worlds that were found
    by_outcome: Floats
    nodes: int  # of its round
    # If a list was asked for, it holds all that counts as found, the heaviest first.
    worlds: Ints2D
    masses: Floats
    outcomes: Ints


@helper
def _outcome(tree: Tree, event: Event, world: Ints, depth: int) -> int:
    """Return the outcome of the description of so many variables, or OPEN if it must go on."""
    outcome = OPEN
    if depth == len(tree.order) and not len(event.variable):
        outcome = 0
        for variable in range(len(tree.stride)):
            outcome += tree.stride[variable] * world[variable]
    for node in range(len(event.variable) * (depth >= tree.tail)):
        variable, outcome = event.variable[node], OPEN
        if variable != OPEN:
            if world[variable] != OPEN:
                outcome = 1 if event.holds[event.first[node] + world[variable]] else 0
        elif event.votes[node, 1] >= event.least[node]:
            outcome = 1
        elif event.votes[node, 0] > event.spare[node]:
            outcome = 0
        event.votes[node, 0] = event.votes[node, 1] = 0
        if outcome != OPEN:
            event.votes[event.parent[node], outcome] += 1
    return outcome


@helper
def _list(walk: _Walk, listed: _List, mass: float, outcome: int) -> None:
    """List the present world. Once the list is full, its lightest goes back to the queue, and only
    heavier ones are looked for."""
    heap, levels = listed.heap, walk.levels
    item = heap.size[0]
    if item == len(heap.key):
        item = heap.item[0]
        levels[_QUEUED] = log_add(levels[_QUEUED], heap.key[item])
    set_key(heap, item, mass)
    listed.outcomes[item] = outcome
    for variable in range(len(walk.world)):
        listed.worlds[item, variable] = walk.world[variable]
    if heap.size[0] == len(heap.key):
        levels[_THRESHOLD] = np.nextafter(heap.key[heap.item[0]], math.inf)


@kernel
def _advance(tree: Tree, event: Event, walk: _Walk, listed: _List, nodes: int) -> None:
    """Go on for so many nodes, or until the round ends at a depth under 0."""
    arcs, world, levels = tree.arcs, walk.world, walk.levels
    depth, limit = walk.counters[_DEPTH], walk.counters[_NODES] + nodes
    while depth >= 0 and walk.counters[_NODES] < limit:
        variable = tree.order[depth]
        world[variable] += 1
        if world[variable] == arcs.tables.sizes[variable]:
            world[variable], mass = OPEN, walk.below[depth]
            depth -= 1
        else:
            weight = walk.path[depth] + walk.weights[arcs.state_start[variable] + world[variable]]
            mass = weight + tree.rest[depth + 1]
            if mass == -math.inf:
                continue
            if mass < levels[_THRESHOLD]:
                levels[_QUEUED] = log_add(levels[_QUEUED], mass)
                levels[_HEAVIEST_QUEUED] = max(levels[_HEAVIEST_QUEUED], mass)
                continue
            walk.counters[_NODES] += 1
            outcome = _outcome(tree, event, world, depth + 1)
            if outcome == OPEN:
                depth += 1
                variable = tree.order[depth]
                walk.path[depth], walk.below[depth] = weight, -math.inf
                weigh_arcs(arcs, variable, world, walk.weights[states_of(arcs, variable)])
                continue
            walk.counters[_WORLDS] += 1
            walk.by_outcome[outcome] = log_add(walk.by_outcome[outcome], mass)
            if len(listed.outcomes):
                _list(walk, listed, mass, outcome)
        if depth < 0:
            levels[_FOUND] = mass
        elif mass > -math.inf:
            state = arcs.state_start[tree.order[depth]] + world[tree.order[depth]]
            walk.by_state[state] = log_add(walk.by_state[state], mass)
            walk.below[depth] = log_add(walk.below[depth], mass)
    walk.counters[_DEPTH] = depth


def _new_walk(tree: Tree, outcomes: int, threshold: float) -> _Walk:
    depths, states = len(tree.order), len(tree.arcs.bias)
    return _Walk(
        full(len(tree.arcs.first), OPEN),
        np.zeros(states),
        np.zeros(depths),
        np.full(depths, -math.inf),
        np.full(states, -math.inf),
        np.full(outcomes, -math.inf),
        np.array([threshold, -math.inf, -math.inf, -math.inf]),
        zeros(3),
    )


def _tally(tree: Tree, event: Event, walk: _Walk, listed: _List) -> Tally:
    """Return the state of a round, as if all that its path has still to come were in the queue."""
    walk = copied(walk)
    walk.levels[_THRESHOLD] = math.inf
    _advance(tree, event, walk, listed, 1)
    count, found = int(walk.counters[_WORLDS]), float(walk.levels[_FOUND])
    ranked = np.argsort(-listed.heap.key[: listed.heap.size[0]], stable=True)
    worlds, outcomes = listed.worlds[ranked], listed.outcomes[ranked]
    masses = listed.heap.key[ranked]
    if len(listed.outcomes):
        count, found = len(masses), float(np.logaddexp.reduce(masses))
        walk.by_state[:] = walk.by_outcome[:] = -math.inf
        rank, variable = np.nonzero(worlds != OPEN)
        states = tree.arcs.state_start[variable] + worlds[rank, variable]
        np.logaddexp.at(walk.by_state, states, masses[rank])
        np.logaddexp.at(walk.by_outcome, outcomes, masses)
    sums = found, float(walk.levels[_QUEUED]), walk.by_state, walk.by_outcome
    return Tally(count, *sums, int(walk.counters[_NODES]), worlds, masses, outcomes)


def enumerate_worlds(
    tree: Tree,
    event: Event,
    outcomes: int,
    wanted: int,
    report: Callable[[Tally], None],
    stats: dict[str, int],
) -> Engine[None]:
    """Go on until the queue is empty or, if `wanted` is not 0, so many of the heaviest are listed.

    `report` gets a tally whenever less of the mass is in the queue than before, and at the end.
    """
    threshold, allowances = FallingThreshold(float(tree.rest[0])), slices()
    node_work, variables = _NODE_WORK + 5 * len(event.variable), len(tree.arcs.first)
    tally_work = 50_000 + 100 * (wanted + 1) * variables + 5 * (outcomes + len(tree.arcs.bias))
    least, unreported = (math.inf, math.inf), 0
    while True:
        walk = _new_walk(tree, outcomes, threshold.level)
        listed = _List(empty_heap(wanted), np.empty((wanted, variables), np.int64), zeros(wanted))
        while walk.counters[_DEPTH] >= 0:
            before = int(walk.counters[_NODES])
            _advance(tree, event, walk, listed, next(allowances) // node_work + 1)
            nodes, is_over = int(walk.counters[_NODES]) - before, walk.counters[_DEPTH] < 0
            stats["nodes"] += nodes
            unreported += nodes * node_work
            yield nodes * node_work + 5000
            if is_over or unreported > 10 * tally_work:
                tally, unreported = _tally(tree, event, walk, listed), 0
                is_last = is_over and (tally.queued == -math.inf or 0 < wanted == tally.number)
                if is_last or (tally.queued - tally.found, tally.queued) < least:
                    least = tally.queued - tally.found, tally.queued
                    report(tally)
                if is_last:
                    return
                yield tally_work
        threshold.fall(int(walk.counters[_NODES]), float(walk.levels[_HEAVIEST_QUEUED]))
