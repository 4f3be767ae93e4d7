"""Marginals of all variables from weighted assignments of the cutset alone.

An exactly summed subtree depends only on the scope of its message. The weights of the assignments
are added up over that scope, and one backward pass spreads them down (Rao-Blackwellisation).
"""

from typing import NamedTuple

import numpy as np

from orand.inference.approximate.guide import Arcs, Guide
from orand.inference.approximate.join_graph import JoinGraph
from orand.inference.approximate.join_graph_kernels import RETURN
from orand.inference.arcs import NO_VARIABLE, locate
from orand.model.tables import Tables
from orand.runtime.arrays import Floats, Ints, Ints2D, grouped
from orand.runtime.engine import Engine
from orand.runtime.kernels import expect, helper, kernel


class Masses(NamedTuple):
    """The weight counted so far for each state of the cutset, and where to count it for the
    rest."""

    mass: Floats  # of each state; empty when marginals are not wanted
    hanging_start: Ints  # for each variable of the cutset, the subtrees under it
    hanging: Ints  # as the RETURN tables of their clusters


@helper
def credit(arcs: Arcs, masses: Masses, variable: int, world: Ints, mass: float) -> None:
    """Count some mass for a variable's state, with its ancestors as the world has them."""
    masses.mass[arcs.state_start[variable] + world[variable]] += mass
    for k in range(masses.hanging_start[variable], masses.hanging_start[variable + 1]):
        arcs.tables.values[locate(arcs.tables, masses.hanging[k], NO_VARIABLE, world)[0]] += mass


@kernel
def _credit_all(
    arcs: Arcs, masses: Masses, variables: Ints, worlds: Ints2D, shares: Floats
) -> None:
    for row in range(len(worlds)):
        for variable in variables:
            credit(arcs, masses, variable, worlds[row], shares[row])


@kernel
def _clear(tables: Tables, chosen: Ints) -> None:
    for table in chosen:
        entries = 1
        for variable in tables.scope[tables.scope_start[table] : tables.scope_start[table + 1]]:
            entries *= tables.sizes[variable]
        for entry in range(tables.start[table], tables.start[table] + entries):
            tables.values[entry] = 0.0


class CutsetMarginals:
    """Turns weighted assignments of the cutset into the mass of every state.

    It writes over the messages of the exact subtrees, which a guide does not read.
    """

    def __init__(self, graph: JoinGraph, guide: Guide) -> None:
        self._graph, self._guide = graph, guide
        c = graph.clusters
        in_cutset = np.zeros(len(c.tables.sizes), np.bool_)
        in_cutset[guide.cutset.variable] = True
        self._exact = np.flatnonzero(~in_cutset[c.variable])
        is_root = np.isin(self._exact, graph.roots)
        self._below = np.repeat(~in_cutset, c.tables.sizes)
        tables = graph.table(RETURN, self._exact[~is_root])
        parent = c.tables.scope[c.tables.scope_start[tables]]
        tables, parent = tables[in_cutset[parent]], parent[in_cutset[parent]]
        hanging_start, places = grouped(parent, len(in_cutset))
        self.masses = Masses(np.zeros(len(self._below)), hanging_start, tables[places])
        self._roots = c.tables.start[graph.table(RETURN, self._exact[is_root])]
        self.clear()

    def clear(self) -> None:
        self.masses.mass[:] = 0.0
        _clear(self._graph.clusters.tables, self.masses.hanging)

    def add(self, worlds: Ints, shares: Floats) -> None:
        variables = self._guide.cutset.variable
        expect(20 * len(worlds) * len(variables))
        _credit_all(self._guide.arcs, self.masses, variables, worlds, shares)

    def spread(self, total: float) -> Engine[Floats]:
        """Return the mass of every state, given that of all the assignments counted, and start
        again."""
        graph = self._graph
        graph.clusters.tables.values[self._roots] = total
        yield from graph.spread(self._exact)
        mass = np.where(self._below, graph.per_state(graph.clusters.belief), self.masses.mass)
        self.clear()
        return mass
