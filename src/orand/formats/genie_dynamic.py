"""The `dynamic` section of a GeNIe file, which gives the tables of every slice but the first.

Such a table is over the node's ordinary parents, and then those of the slice before.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from orand.formats.nodes import Blame, Node, assemble
from orand.model.dynamic import DynamicNetwork
from orand.model.networks import BayesianNetwork

_FIRST, _SECOND = "[0]", "[1]"


def dynamic_network(
    first: dict[str, Node], later: dict[str, Node], constant: Collection[str], blame: Blame
) -> DynamicNetwork:
    """Return the network of two slices' nodes. The `constant` ones lie outside the plate."""
    two = {}
    for name, node in first.items():
        if node.kind != "chance":
            raise node.error("is a decision or a utility, which a dynamic network cannot have")
        two[name + _FIRST] = _in_slice(node, _FIRST, [p + _FIRST for p in node.parents])
        if name in constant:
            if name in later or not set(node.parents) <= set(constant):
                raise node.error("lies outside the temporal plate, but depends on a node in it")
            same = replace(node, table=np.eye(len(node.states)).ravel(), gate=None)
            two[name + _SECOND] = _in_slice(same, _SECOND, [name + _FIRST])
        elif own := later.get(name):
            parents = [p + _SECOND for p in node.parents] + [p + _FIRST for p in own.parents]
            two[name + _SECOND] = _in_slice(own, _SECOND, parents)
        else:
            two[name + _SECOND] = _in_slice(node, _SECOND, [p + _SECOND for p in node.parents])
    network = assemble(two, blame)
    assert isinstance(network, BayesianNetwork)
    tied = {name + _SECOND for name in first if name not in later and name not in constant}
    places = {own: (own[:-3], own.endswith(_SECOND)) for own in two}
    return DynamicNetwork.from_slices(network, places, tied)


def _in_slice(node: Node, suffix: str, parents: list[str]) -> Node:
    return replace(node, name=node.name + suffix, parents=tuple(parents))
