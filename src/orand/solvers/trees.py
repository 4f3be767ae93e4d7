"""The pseudo tree that the `tree` setting asks for."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from orand.model.errors import InputError
from orand.model.tables import Tables
from orand.model.variables import Variables
from orand.runtime.arrays import Ints, full, ints
from orand.runtime.engine import Engine
from orand.structure.graph import primal_graph
from orand.structure.pseudo_tree import PseudoTree
from orand.structure.tree_choice import chosen_pseudo_tree, crossing_edge, own_tree, preorder


def _parents(variables: Variables, tree: Mapping[Any, Any]) -> Ints:
    """A variable that has no entry, or the parent None, is a root."""
    parent = full(len(variables), len(variables))
    for child, above in tree.items():
        parent[variables.index(child)] = len(variables) if above is None else variables.index(above)
    if len(unreached := np.delete(np.arange(len(parent)), preorder(parent))):
        name = variables.name(int(unreached[0]))
        raise InputError(f"the tree has a cycle: {name!r} is under no root")
    return parent


def _without_fixed(parent: Ints, kept: Ints) -> Ints:
    """The forest over the kept variables, each under its nearest kept ancestor."""
    number = {variable: k for k, variable in enumerate(kept.tolist())}
    nearest = [len(kept)] * (len(parent) + 1)
    for variable in preorder(parent).tolist():
        nearest[variable] = number.get(variable, nearest[parent[variable]])
    return ints(nearest)[parent[kept]]


def tree_over(
    tables: Tables,
    kept: Ints,
    variables: Variables,
    tree: str | Mapping[Any, Any] | None,
    seed: int,
    memory: float = math.inf,
) -> Engine[PseudoTree]:
    """Return the pseudo tree asked for, of tables over the `kept` variables of a model."""
    if not isinstance(tree, Mapping):
        return (yield from chosen_pseudo_tree(tables, tree, seed, memory))
    if len(kept) and kept[-1] >= len(variables):
        raise InputError(
            "a tree of your own cannot place the extra variables that formulas, compact factors"
            " and joint posteriors need; name a kind of tree instead"
        )
    graph = primal_graph(tables)
    parent = _without_fixed(_parents(variables, tree), kept)
    if (edge := crossing_edge(graph, parent)) is not None:
        first, second = (variables.name(int(kept[end])) for end in edge)
        raise InputError(
            f"the tree is not a pseudo tree of the model: {first!r} and {second!r} share a factor,"
            " so one of them must be an ancestor of the other"
        )
    return own_tree(graph, parent, memory)
