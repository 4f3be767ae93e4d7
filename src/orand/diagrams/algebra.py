"""Two diagrams together: their product, and whether they are the same function."""

import graphlib
from collections.abc import Sequence

import numpy as np

from orand.diagrams.apply import apply
from orand.diagrams.compilation import with_constraints
from orand.diagrams.growth import bytes_of, require_room
from orand.model.batches import batches, chunked
from orand.model.diagram import DecisionDiagram, Forest, Nodes, product_of
from orand.model.errors import InputError
from orand.model.networks import CompactFactor
from orand.model.tables import Tables, pack
from orand.model.variables import Variables
from orand.propagation.propagator import new_propagator
from orand.runtime.arrays import Ints, Numbers, distinct, full, ints, runs
from orand.runtime.engine import Engine
from orand.runtime.stopping import heed
from orand.structure.graph import primal_graph
from orand.structure.pseudo_tree import pseudo_tree

TOLERANCE = 1e-9  # of a logarithm of a weight


def united(first: Variables, second: Variables) -> Variables:
    """Return the first's variables, then those that only the second has.

    A variable of both must have the same states, in any order.
    """
    if first is second or first == second:
        return first
    states = dict(first)
    for name, own in second:
        heed()
        if set(map(str, states.setdefault(name, own))) != set(map(str, own)):
            raise InputError(f"variable {name!r} has different states in the two models")
    return first if len(states) == len(first) else Variables.of(states)


def over(diagram: DecisionDiagram, variables: Variables) -> DecisionDiagram:
    """Return the same function over other numbers of variables and states.

    The result is not in canonical order, and so is fit only for `apply`.
    """
    if diagram.variables is variables or diagram.variables == variables:
        return diagram
    own, nodes = diagram.variables, diagram.graph
    number = ints([*variables.indices(own.names), len(variables)])
    parent = full(len(variables), len(variables))
    parent[number[:-1]] = number[diagram.parent]
    pairs = zip(own.names, own.each_states())
    old_state = ints([old.index(s) for name, old in pairs for s in variables[name].state_names])
    graph = Nodes.blank(diagram.nodes, len(nodes.log_weight), len(nodes.child))
    graph.arc_start[:] = nodes.arc_start

    def copy(arcs: Ints, to: int) -> None:
        child_start, places = runs(nodes.child_start, arcs)
        child_start += graph.child_start[to]
        graph.log_weight[to : to + len(arcs)] = nodes.log_weight[arcs]
        graph.child_start[to : to + len(child_start)] = child_start
        graph.child[child_start[0] : child_start[-1]] = nodes.child[places]

    for first, last in batches(nodes.arc_start):
        heed()
        tested, start = nodes.variable[first:last], nodes.arc_start[first : last + 1]
        graph.variable[first:last] = number[tested]
        states = old_state[runs(own.state_start, tested)[1]]
        copy(np.repeat(start[:-1], np.diff(start)) + states, start[0])
    copy(ints(nodes.arc_start[-1:]), nodes.arc_start[-1])
    return DecisionDiagram(variables, parent, graph)


def common_forest(diagrams: Sequence[DecisionDiagram], scopes: Tables | None = None) -> Forest:
    """A pseudo tree that keeps the ancestors of both diagrams or, failing that, of the first."""
    first, last = diagrams[0], diagrams[-1]
    sizes, order = first.variables.sizes, first.forest.order[::-1].copy()
    if scopes is None and np.array_equal(first.parent, last.parent):
        return first.forest
    every = np.arange(len(sizes))
    edges = np.concatenate([np.column_stack([every, d.parent]) for d in diagrams])
    edges = edges[edges[:, 1] < len(sizes)]
    start = 2 * np.arange(len(edges) + 1)
    joined = Tables(sizes, start, edges.ravel(), 0 * start, np.empty(0))
    if not _keeps_ancestors(first.forest, last):
        sorter = graphlib.TopologicalSorter[int](dict.fromkeys(every.tolist(), ()))
        for child, above in edges.tolist():
            heed()
            sorter.add(above, child)
        try:
            order = ints(list(sorter.static_order()))
        except graphlib.CycleError:
            scopes = pack(sizes, ((path, np.empty(0)) for path in _paths(last.parent)), np.float64)
    graph = primal_graph(joined if scopes is None else joined.joined(scopes))
    return Forest.of(pseudo_tree(graph, order).parent)


def _keeps_ancestors(forest: Forest, diagram: DecisionDiagram) -> bool:
    """Whether each variable comes after its parent in the diagram's own tree."""
    return bool((forest.rank[diagram.parent] < forest.rank[:-1]).all())


def _paths(parent: Ints) -> list[list[int]]:
    """Return the path from each leaf of a forest to its root."""
    above, paths = parent.tolist(), []
    for variable in set(range(len(above))).difference(above):
        heed()
        paths.append([variable])
        while (variable := above[variable]) < len(above):
            paths[-1].append(variable)
    return paths


def product(diagrams: Sequence[DecisionDiagram], forest: Forest, memory: float) -> Engine[Nodes]:
    """Return the product of one or two diagrams of the same variables, along a `common_forest`."""
    sizes, until = diagrams[0].variables.sizes, forest.rank[:-1]
    for diagram in diagrams:
        if not _keeps_ancestors(forest, diagram):
            last, above = forest.rank.tolist(), diagram.parent.tolist()
            for variable in diagram.forest.order.tolist():
                last[variable] = max(last[variable], last[above[variable]])
            until = np.maximum(until, last[:-1])
    propagator = new_propagator(pack(sizes, [], np.float64), None)
    operands = _side_by_side([diagram.graph for diagram in diagrams], memory)
    return apply(operands, sizes, forest, propagator, memory, until)


def _side_by_side(parts: list[Nodes], memory: float) -> Nodes:
    require_room(sum(bytes_of(*part) + 17 * len(part.variable) for part in parts), memory)
    return product_of(parts)


def constrained(
    diagram: DecisionDiagram, formulas: list[CompactFactor], memory: float
) -> Engine[DecisionDiagram]:
    """The diagram of the worlds in which the formulas hold as well."""
    sizes = diagram.variables.sizes
    factors = with_constraints(pack(sizes, [], np.float64), formulas, memory)
    forest = common_forest([diagram], factors.scopes())
    parts = [diagram.graph, (yield from factors.operands(forest, memory))]
    propagator = new_propagator(factors.tables, "unit")
    nodes = yield from apply(_side_by_side(parts, memory), sizes, forest, propagator, memory)
    return DecisionDiagram(diagram.variables, forest.parent, nodes)


def alike(first: Nodes, second: Nodes) -> bool:
    """Whether two reduced diagrams along one tree are the same, but for rounding.

    Arcs are compared in pairs from the root down, so it does no harm if rounding has kept apart
    two nodes in one diagram that are merged in the other.
    """
    if all(map(_close, first, second)):
        return True
    arcs = ints(first.arc_start[-1:]), ints(second.arc_start[-1:])
    while len(arcs[0]):
        heed()
        weights = first.log_weight[arcs[0]], second.log_weight[arcs[1]]
        (fans, left), (other_fans, right) = map(runs, (first.child_start, second.child_start), arcs)
        if not (_close(*weights) and np.array_equal(fans, other_fans)):
            return False
        count = max(len(second.variable), 1)
        pairs = ints(first.child[left]) * count + second.child[right]
        left, right = np.divmod(distinct(pairs), count)
        if not np.array_equal(first.variable[left], second.variable[right]):
            return False
        arcs = runs(first.arc_start, left)[1], runs(second.arc_start, right)[1]
    return True


def _close(first: Numbers, second: Numbers) -> bool:
    """Whether two arrays are equal but for rounding; whole numbers below 10^12 must be equal."""
    pairs = zip(chunked(first), chunked(second))
    return len(first) == len(second) and all(np.allclose(*two, 1e-12, TOLERANCE) for two in pairs)
