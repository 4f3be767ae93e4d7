"""Noisy-OR gates that a file has cut into chains, joined again in an order that suits the model.

A finding with many causes is often stored as a chain of small gates, each of which takes the result
so far and one more cause. Two chains that visit the same causes in different orders make a model
wide for no reason, since OR is associative and commutative. Here each tree of gates is first taken
as one vertex, next to its causes, and that graph is given an elimination order. The gates then
become chains that all visit their causes in one postorder of its bucket tree.

The sum is the same for every assignment of the variables outside the trees. Those inside change
their meaning, so nothing may be known or asked about them. Either state may be the one that means
"off", so AND gates are regrouped too.
"""

from typing import NamedTuple

import numpy as np

from orand.model.tables import Tables
from orand.problem.restriction import prune
from orand.problem.settings import settings
from orand.runtime.arrays import Flags, Floats, Ints, full, starts
from orand.runtime.engine import finish
from orand.runtime.memory import floored
from orand.structure.graph import primal_graph
from orand.structure.min_fill import min_fill
from orand.structure.pseudo_tree import positions, pseudo_tree

_ROUNDING = 1e-14  # how far a table may be from a gate, relative to each entry
_HOPELESS = 1e15  # the cost of an order past which its tree says nothing useful
_MOST_TABLES = 50_000  # since this is one step, in which no other engine has a turn
_BYTES_A_TABLE = 1500
_OUTPUT_LAST = np.array([[1, 2, 0], [0, 2, 1], [0, 1, 2]])


class _Gates(NamedTuple):
    """A gate is off with the product of its leak and of a chance for each of its two inputs."""

    table: Ints
    inputs: Ints  # two for each gate
    output: Ints
    off: Ints  # the output's state that means off
    leak: Floats  # a logarithm, as are the chances
    chances: Floats  # by gate, input and state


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
    is_open[findings] = True  # an observed finding is still made from open ones
    others = tables.select(np.delete(np.arange(tables.number), gates.table[chosen]))
    if (place := _places(others, is_open, causes, findings)) is None:
        return tables, None
    places = np.minimum(np.where(is_open[causes], place[causes], len(place)), place[findings])
    turn = np.lexsort((places, root[gate]))
    tree_of, chances = root[gate][turn], gates.chances[gate, side][turn]
    chains = _chains(tables.sizes, gates, root, tree_of, causes[turn], chances)
    # A result so far goes just before the cause that is added to it.
    taken, due = chains.scope[::3], places[turn][1:][np.diff(tree_of) == 0]
    stage, is_result = 2 * place + 1, ~np.isin(taken, causes)
    stage[taken[is_result]] = 2 * due[is_result]
    return others.joined(chains), stage


def _chains(
    sizes: Ints, gates: _Gates, root: Ints, tree_of: Ints, causes: Ints, chances: Floats
) -> Tables:
    """Return a gate for each cause but the first of its tree, which adds it to those before.

    Each takes the output of an old gate: a tree's last that of its last, and the others any other.
    """
    is_root, added = root == np.arange(len(root)), np.flatnonzero(np.diff(tree_of) == 0) + 1
    is_last = np.append(np.diff(tree_of) != 0, True)[added]
    old = tree_of[added]
    old[~is_last] = np.flatnonzero((root >= 0) & ~is_root)
    results, passing = causes.copy(), chances.copy()
    results[added], passing[added] = gates.output[old], (0, -np.inf)
    leak = np.bincount(root + 1, gates.leak, len(root) + 1)[old + 1]  # all of a tree's, in its last
    off = passing[added - 1, :, None] + chances[added, None, :] + leak[:, None, None]
    with np.errstate(divide="ignore"):
        values = np.stack([off, np.log(-np.expm1(off))], axis=-1)
    is_reversed = is_last & (gates.off[old] == 1)
    values[is_reversed] = values[is_reversed, ..., ::-1]
    scope = np.column_stack([results[added - 1], causes[added], results[added]]).ravel()
    steps = np.arange(len(added) + 1)
    return Tables(sizes, 3 * steps, scope, 8 * steps, values.ravel())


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
        logs = np.where(others < 0.5, np.log1p(-others), logs)
        logs = logs.transpose(0, 3, 1, 2).reshape(-1, 2, 2)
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


def _places(others: Tables, is_open: Flags, causes: Ints, findings: Ints) -> Ints | None:
    """Return each variable's place in a postorder of the bucket tree of the other tables and of an
    edge from each cause to its finding, or None if that is hopelessly wide."""
    scope = np.append(others.scope, np.column_stack([causes, findings]))
    start = np.append(others.scope_start, len(others.scope) + 2 * np.arange(1, len(causes) + 1))
    stays = is_open[scope]
    graph = primal_graph(others._replace(scope_start=starts(stays)[start], scope=scope[stays]))
    if (order := finish(min_fill(graph, limit=_HOPELESS))) is None:
        return None
    tree = pseudo_tree(graph, order.variables)
    # The largest subtree comes first, so that few chains wait while another subtree is visited.
    return positions(tree.postorder(tree.subtree_sizes()))
