"""AND/OR multi-valued decision diagrams (Mateescu, Dechter and Marinescu, 2008)."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from orand.model.batches import chunked
from orand.model.networks import Model
from orand.model.report import Report, Shown
from orand.model.variables import Variables
from orand.runtime.arrays import Floats, Ints, Numbers, full, grouped, starts
from orand.runtime.lazy import cached_property
from orand.runtime.stopping import heed

Indices: TypeAlias = Annotated[Numbers, np.int32]  # since a diagram is little else

MOST_INDEX = (1 << 31) - (1 << 20)


class Nodes(NamedTuple):
    """Meta-nodes, children before parents. Each has an arc for every state of its variable.

    An arc is worth its weight times all its children. One of weight zero has no children. After
    the arcs of the nodes comes one more, the root arc, which is worth the whole function.
    """

    variable: Indices
    arc_start: Indices
    log_weight: Floats
    child_start: Indices
    child: Indices

    @classmethod
    def of(cls, *fields: ArrayLike) -> "Nodes":
        kinds = np.int32, np.int32, np.float64, np.int32, np.int32
        return cls._make(map(np.ascontiguousarray, fields, kinds))

    @classmethod
    def blank(cls, nodes: int, arcs: int, children: int) -> "Nodes":
        variable, arc_start, child_start, child = (
            np.zeros(length, np.int32) for length in (nodes, nodes + 1, arcs + 1, children)
        )
        return cls(variable, arc_start, np.zeros(arcs), child_start, child)

    @property
    def roots(self) -> Indices:
        return self.child[self.child_start[-2] :]


def are_weighted(logs: Floats) -> bool:
    """Whether any of these logarithms is that of a weight other than 0 and 1."""
    heed()
    return bool(((logs != 0) & (logs > -np.inf)).any())


def product_of(parts: Sequence[Nodes]) -> Nodes:
    """The product of diagrams: all their nodes under one root arc, whose children may overlap."""
    if len(parts) == 1:
        return parts[0]
    first = starts([len(part.variable) for part in parts])
    arc = starts([part.arc_start[-1] for part in parts])
    place = starts([part.child_start[-2] for part in parts])
    roots = np.concatenate([part.roots + at for part, at in zip(parts, first)])
    whole = Nodes.blank(first[-1], arc[-1] + 1, place[-1] + len(roots))
    for k, part in enumerate(parts):
        bounds, shifts = (first, first, arc, arc, place), (0, arc[k], 0, place[k], first[k])
        for source, target, at, shift in zip(part, whole, bounds, shifts):
            for old, new in zip(chunked(source), chunked(target[at[k] : at[k + 1]])):
                new[:] = old[: len(new)] + shift
    whole.arc_start[-1], whole.log_weight[-1] = arc[-1], sum(part.log_weight[-1] for part in parts)
    whole.child_start[-2:], whole.child[place[-1] :] = (place[-1], len(whole.child)), roots
    return whole


class Forest(NamedTuple):
    """A pseudo tree in preorder, under a virtual root whose index is the number of variables.

    Children are in the order of their indices. The subtree of v has ranks `rank[v]:end[v]`.
    """

    parent: Ints
    order: Ints  # lacks any variable that is on a cycle, or under one
    rank: Ints  # -1 for the virtual root
    end: Ints

    @classmethod
    def of(cls, parent: Ints) -> "Forest":
        """The forest in which each variable has this parent.

        The ranks come from an Euler tour, which enters and leaves each variable. Pointer doubling
        counts the variables entered after each step, with no Python step for each variable.
        """
        count = len(parent)
        leave = count + 1  # added to a variable, the step that leaves it
        start, child = grouped(parent, leave)
        ahead = np.concatenate([np.arange(leave), parent, [count]]) + leave
        fertile = np.flatnonzero(np.diff(start))
        ahead[fertile] = child[start[fertile]]
        elder = np.flatnonzero(np.diff(parent[child]) == 0)
        ahead[child[elder] + leave] = child[elder + 1]
        entered = (np.arange(2 * leave) < count).astype(np.int64)
        for _ in range(len(ahead).bit_length()):
            heed()
            entered += entered[ahead]
            ahead = ahead[ahead]
        rank, end = np.split(entered[count] - entered, 2)
        toured = np.flatnonzero(ahead[:count] == count + leave)
        order = full(len(toured), 0)
        order[rank[toured]], rank[count] = toured, -1
        return cls(parent, order, rank, end)


class DecisionDiagram(Model, Shown):
    """A weight for every world, compiled along a pseudo tree.

    A child's variable lies below its parent's in the tree, and the children of one arc lie in
    different subtrees, in preorder. The weight does not depend on a variable that a path skips.

    `orand.compile` makes one, and `orand.load` reads one that was saved.

    Attributes
    ----------
    nodes : int
        The number of meta-nodes.
    tree : dict
        The parent of each variable in the pseudo tree, by name.
    weighted : bool
        Whether some world has a weight other than 0 and 1.

    Examples
    --------
    >>> import orand
    >>> diagram = orand.compile(orand.ConstraintNetwork({"a": 2, "b": 2}, ["a=1 or b=1"]))
    >>> diagram.nodes, diagram.weighted
    (2, False)
    """

    def __init__(self, variables: Variables, parent: Ints, graph: Nodes) -> None:
        self.variables, self.parent, self.graph = variables, parent, graph
        self.variable, self.arc_start, self.log_weight, self.child_start, self.child = graph

    def __repr__(self) -> str:
        return f"<DecisionDiagram of {len(self.variables)} variables and {self.nodes} nodes>"

    @property
    def nodes(self) -> int:
        """The number of meta-nodes; the terminals do not count."""
        return len(self.variable)

    @property
    def tree(self) -> dict[str, str | None]:
        """The parent of each variable, as `compile` takes it."""
        names = (*self.variables.names, None)
        return dict(zip(self.variables.names, (names[above] for above in self.parent.tolist())))

    @cached_property
    def forest(self) -> Forest:
        return Forest.of(self.parent)

    @cached_property
    def weighted(self) -> bool:
        """Whether some world has a weight other than 0 and 1."""
        return any(map(are_weighted, chunked(self.log_weight)))

    @cached_property
    def has_masks(self) -> bool:
        """Whether some arc weighs less than any double, though more than zero."""
        return any(((logs < -4096) & (logs > -np.inf)).any() for logs in chunked(self.log_weight))

    def log_weight_of(self, world: Ints) -> float:
        """The natural logarithm of the weight of a full assignment."""
        variable, arc_start, _, child_start, child = (array.data for array in self.graph)
        arcs, states = [arc_start[-1]], world.tolist()
        for number, arc in enumerate(arcs):
            for node in child[child_start[arc] : child_start[arc + 1]]:
                arcs.append(arc_start[node] + states[variable[node]])
            if not number % 1024:
                heed()
        return math.fsum(self.log_weight[arcs].tolist())

    def to_dict(self) -> dict[str, Any]:
        return {
            "variables": len(self.variables),
            "nodes": self.nodes,
            "arcs": int(self.arc_start[-1]),
            "weighted": self.weighted,
        }

    def report(self) -> Report:
        return Report(self.to_dict() | {"weighted": "yes" if self.weighted else "no"})
