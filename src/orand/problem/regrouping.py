"""Noisy-OR gates that a file has cut into chains, joined again in an order that suits the model.

A finding with many causes is often stored as a chain of small gates, each of which takes the result
so far and one more cause. Two chains that visit the same causes in different orders make a model
wide for no reason, since OR is associative and commutative. Here each tree of gates is first taken
as one vertex, next to its causes, and that graph is given an elimination order. The gates are then
laid along its bucket tree, so that a finding needs one variable wherever that vertex would be.

The sum is the same for every assignment of the variables outside the trees. Those inside change
their meaning, so nothing may be known or asked about them. Either state may be the one that means
"off", so AND gates are regrouped too.
"""

import math
from typing import NamedTuple

import numpy as np

from orand.model.tables import Tables
from orand.problem.restriction import prune
from orand.problem.settings import settings
from orand.runtime.arrays import Flags, Floats, Ints, full, ints, starts
from orand.runtime.engine import finish
from orand.runtime.memory import floored
from orand.structure.graph import depth_first, primal_graph
from orand.structure.min_fill import min_fill
from orand.structure.pseudo_tree import positions, pseudo_tree

_ROUNDING = 1e-14  # how far a table may be from a gate, relative to each entry
_HOPELESS = 1e15  # the cost of an order past which its tree says nothing useful
_MOST_TABLES = 50_000  # since this is one step, in which no other engine has a turn
_BYTES_A_TABLE = 1500
_APART = -2  # less than any depth
_OUTPUT_LAST = np.array([[1, 2, 0], [0, 2, 1], [0, 1, 2]])


class _Gates(NamedTuple):
    """A gate is off with the product of its leak and of a chance for each of its two inputs."""

    table: Ints
    inputs: Ints  # two for each gate
    output: Ints
    off: Ints  # the output's state that means off
    leak: Floats  # a logarithm, as are the chances
    chances: Floats  # by gate, input and state


class _Meetings(NamedTuple):
    """Where the causes of each tree meet in a bucket tree, whose places are in postorder."""

    turn: Ints  # the order of the causes: tree by tree, and then by their places
    places: Ints  # of the causes in that order
    depths: Ints  # of the bucket in which each meets the next; _APART after a tree's last
    place: Ints  # of every variable


def regrouped(
    tables: Tables, allowed: Flags, wanted: Ints, memory: float
) -> tuple[Tables, Ints | None]:
    """Return tables of logarithms with the same sum over the allowed states, and the same joint
    marginal of the `wanted` variables; and if they are new, the stages that min-fill needs to find
    the order that they were made for."""
    if tables.number > min(_MOST_TABLES, floored(memory) / _BYTES_A_TABLE):
        return tables, None
    ternary = np.flatnonzero((np.diff(tables.start) == 8) & (np.diff(tables.scope_start) == 3))
    is_inner = np.bincount(tables.scope, minlength=len(tables.sizes)) == 2
    is_inner[wanted] = False
    if min(len(ternary), is_inner.sum() + 1) < settings.least_gates:
        return tables, None
    gates, allowed = _gates(tables, ternary), allowed.copy()
    is_few = len(gates.table) < settings.least_gates
    if is_few or not prune(tables, tables.values > -np.inf, allowed):
        return tables, None
    is_open = np.add.reduceat(allowed, starts(tables.sizes)[:-1], dtype=np.int64) > 1
    root, is_link = _trees(gates, is_inner & is_open)
    if not (chosen := np.flatnonzero(root >= 0)).size:
        return tables, None
    # The causes are the inputs that no gate of the same tree gives.
    gate, side = np.nonzero(~is_link & (root >= 0)[:, None])
    causes, findings = gates.inputs[gate, side], gates.output[root[gate]]
    others = tables.select(np.delete(np.arange(tables.number), gates.table[chosen]))
    if (found := _meetings(others, is_open, causes, findings, root[gate])) is None:
        return tables, None
    chances = gates.chances[gate, side][found.turn]
    rebuilt, stage = _rebuilt(tables.sizes, gates, root, causes[found.turn], chances, found)
    return others.joined(rebuilt), stage


def _rebuilt(
    sizes: Ints, gates: _Gates, root: Ints, causes: Ints, chances: Floats, meetings: _Meetings
) -> tuple[Tables, Ints]:
    """Return the gates that join the causes of each tree, the deepest meetings first, and stages.

    Each takes the output of an old gate: a tree's last that of its last, and the others any other.
    """
    (joined, due), is_last, count = _joined(meetings.depths), meetings.depths == _APART, len(causes)
    is_root = root == np.arange(len(root))
    old = full(count, -1)
    old[joined[is_last, 0] - count] = np.flatnonzero(is_root)
    old[~is_last & (old < 0)] = np.flatnonzero((root >= 0) & ~is_root)
    variables = np.append(causes, gates.output[old])
    chances = np.vstack([chances, np.tile([0, -np.inf], (count, 1))])
    old, joined, due = old[~is_last], joined[~is_last], due[~is_last]
    # A result so far goes just before the last cause of the gate that takes it.
    stage, (taker, side) = 2 * meetings.place + 1, np.nonzero(joined >= count)
    stage[variables[joined[taker, side]]] = 2 * meetings.places[due[taker]]
    leak = np.bincount(root + 1, gates.leak, len(root) + 1)[old + 1]  # all of a tree's, in its last
    off = chances[joined[:, 0], :, None] + chances[joined[:, 1], None, :] + leak[:, None, None]
    with np.errstate(divide="ignore"):
        values = np.stack([off, np.log(-np.expm1(off))], axis=-1)
    is_reversed = is_root[old] & (gates.off[old] == 1)
    values[is_reversed] = values[is_reversed, ..., ::-1]
    scope = np.column_stack([variables[joined], gates.output[old]]).ravel()
    steps = np.arange(len(old) + 1)
    return Tables(sizes, 3 * steps, scope, 8 * steps, values.ravel()), stage


def _gates(tables: Tables, ternary: Ints) -> _Gates:
    """Return those of some tables over three binary variables that are gates."""
    cubes = tables.values[tables.start[ternary, None] + np.arange(8)].reshape(-1, 2, 2, 2)
    turned = np.stack([cubes.transpose(0, *(axes + 1)) for axes in _OUTPUT_LAST], axis=1)
    weights = np.exp(np.minimum(turned, 1))
    sums_to_one = (np.abs(weights[..., 0] + weights[..., 1] - 1) <= _ROUNDING).all(axis=(2, 3))
    which, place = np.nonzero(sums_to_one)
    logs, others = turned[which, place], weights[which, place][..., ::-1]
    with np.errstate(divide="ignore", invalid="ignore"):
        # A chance near 1 is known more finely from the other state's, unless that has underflowed.
        logs = (
            np.where(others < 0.5, np.log1p(-others), logs).transpose(0, 3, 1, 2).reshape(-1, 2, 2)
        )
        every, (row, column) = np.arange(len(logs)), np.divmod(logs.reshape(-1, 4).argmax(1), 2)
        leak = logs[every, row, column]
        chances = np.stack([logs[every, :, column], logs[every, row]], 1) - leak[:, None, None]
        product = chances[:, 0, :, None] + chances[:, 1, None, :] + leak[:, None, None]
        fits = (product == logs) | (np.abs(product - logs) <= _ROUNDING * np.minimum(-logs, 1))
    is_tiny = ((cubes < -700) & (cubes > -np.inf)).any(axis=(1, 2, 3))
    fitting = np.flatnonzero(fits.all(axis=(1, 2)) & ~is_tiny[which].repeat(2))
    fitting = fitting[np.diff(which[fitting // 2], prepend=-1) > 0]  # one reading of each table
    table = ternary[which[fitting // 2]]
    scopes = tables.scope[tables.scope_start[table, None] + _OUTPUT_LAST[place[fitting // 2]]]
    return _Gates(table, scopes[:, :2], scopes[:, 2], fitting % 2, leak[fitting], chances[fitting])


def _trees(gates: _Gates, is_inner: Flags) -> tuple[Ints, Flags]:
    """Return the last gate of each gate's tree, or -1 where the tree is to stay as it is; and for
    each input, whether it is another gate's output that turns this one on for certain."""
    count, every = len(gates.table), np.arange(len(gates.table))
    giver = full(len(is_inner), -1)
    giver[gates.output] = np.where(is_inner[gates.output], every, -1)
    givers = giver[gates.inputs]
    if_on = np.take_along_axis(gates.chances, 1 - gates.off[givers, None], axis=2)[..., 0]
    is_link = (givers >= 0) & (if_on == -np.inf)
    root = taker = every.copy()
    taker[givers[is_link]] = np.nonzero(is_link)[0]
    for _ in range(count.bit_length()):
        root = root[root]
    is_left = (taker[root] != root) | (np.bincount(root)[root] < settings.least_gates)
    # Gates in a circle have no last one, and no gate can take one variable twice.
    named = np.column_stack([gates.inputs, gates.output]) * count + root[:, None]
    named = np.sort(named[np.column_stack([~is_link, root == every])])
    is_left |= np.isin(root, named[1:][named[1:] == named[:-1]] % count)
    return np.where(is_left, -1, root), is_link


def _meetings(
    others: Tables, is_open: Flags, causes: Ints, findings: Ints, tree_of: Ints
) -> _Meetings | None:
    """Return the meetings along a min-fill order of the other tables and of an edge from each cause
    to its finding, or None if that is hopelessly wide."""
    scope = np.append(others.scope, np.column_stack([causes, findings]))
    start = np.append(others.scope_start, len(others.scope) + 2 * np.arange(1, len(causes) + 1))
    is_open[findings] = True  # an observed finding is still made from open ones
    stays = is_open[scope]
    graph = primal_graph(others._replace(scope_start=starts(stays)[start], scope=scope[stays]))
    if (order := finish(min_fill(graph, limit=_HOPELESS))) is None:
        return None
    tree, count = pseudo_tree(graph, order.variables), len(others.sizes)
    # Where two subtrees meet, a finding needs a variable for each. So the largest comes first, and
    # the small ones are added to it one by one.
    children = np.lexsort((tree.subtree_sizes(), tree.parent))
    postorder = depth_first(tree.child_start, children, ints([count]))[0][:0:-1]
    rank, place = positions(order.variables), positions(postorder)
    places = place[np.where(is_open[causes] & (rank[causes] < rank[findings]), causes, findings)]
    turn = np.lexsort((places, tree_of))
    places, depth = places[turn], tree.depth[postorder]
    # From one place up to a later one, the least depth is that of a child of their common ancestor.
    depths = np.minimum.reduceat(depth, places) - (np.diff(places, append=-1) != 0)
    depths[np.diff(tree_of[turn], append=-1) != 0] = _APART
    return _Meetings(turn, places, depths, place)


def _joined(depths: Ints) -> tuple[Ints, Ints]:
    """Return the two inputs of each gate, when the deepest meetings come first (a Cartesian tree),
    and the last cause below it.

    Cause k is node k, and the gate after it is that plus the number of causes. After a tree's last
    cause there is no gate, and the first of the two is the tree's root.
    """
    count = len(depths)
    first, second, due = [0] * count, [0] * count, [0] * count
    waiting: list[tuple[float, int]] = [(-math.inf, 0)]
    for cause, depth in enumerate(depths.tolist()):
        node = cause
        while waiting[-1][0] >= depth:
            gate = waiting.pop()[1]
            second[gate], due[gate], node = node, cause, count + gate
        first[cause] = node
        if depth != _APART:
            waiting.append((depth, cause))
    return np.column_stack([first, second]), ints(due)
