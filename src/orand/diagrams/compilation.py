"""From a model to the operands of APPLY."""

import math
from typing import NamedTuple

import numpy as np

from orand.diagrams.apply import apply
from orand.diagrams.factors import of_constraint, of_tables
from orand.diagrams.growth import bytes_of
from orand.model.cnf import CNF
from orand.model.constraints import Relation
from orand.model.diagram import Forest, Nodes, product_of
from orand.model.errors import InputError
from orand.model.evidence import Evidence
from orand.model.formulas import Formula, as_formula, parts_of
from orand.model.global_factors import Totals
from orand.model.networks import CompactFactor, CostNetwork, MarkovNetwork, Model, logarithm
from orand.model.tables import Tables, pack
from orand.problem.clause_tables import as_network
from orand.problem.problem import is_possible
from orand.problem.restriction import Restriction, prune
from orand.propagation.propagator import new_propagator
from orand.runtime.arrays import Ints, starts
from orand.runtime.engine import Engine
from orand.runtime.memory import DoesNotFit
from orand.runtime.stopping import heed

_TABULATED = 256  # the most entries of a constraint that is taken, and propagated, as a table
_ENTRIES_A_TUPLE = 64  # or as many for each tuple of a relation
_PROPAGATING = 4  # copies of the tables, while a propagator is made
_BYTES_AN_ENTRY = 48  # of a table that is made of a constraint


class Factors(NamedTuple):
    """A model over its own variables: a diagram has no place for auxiliary ones."""

    tables: Tables  # of logarithms
    wide: list[Formula | Relation]

    def scopes(self) -> Tables:
        """Return tables with the scopes of all the factors, and no values."""
        wide = ((factor.scope, np.empty(0)) for factor in self.wide)
        tables = self.tables._replace(values=np.empty(0))
        return tables.joined(pack(tables.sizes, wide, np.float64))

    def operands(self, forest: Forest, memory: float) -> Engine[Nodes]:
        """Return each factor as a diagram of its own, all under one root arc."""
        parts = [(yield from of_tables(self.tables, forest.rank, memory))]
        for constraint in self.wide:
            memory -= 2 * bytes_of(*parts[-1])
            sizes = self.tables.sizes
            parts.append((yield from of_constraint(constraint, sizes, forest.rank, memory)))
        return product_of(parts)


def compiled(
    factors: Factors, forest: Forest, propagate: str | None, memory: float
) -> Engine[Nodes]:
    """Return the reduced diagram of the factors.

    They are freed on the way, if the caller does not hold them.
    """
    tables = factors.tables
    mode = (propagate or "unit") if _have_conflicts(tables) else "none"
    if mode != "none" and _PROPAGATING * tables.values.nbytes > memory:
        raise DoesNotFit
    propagator, sizes = new_propagator(tables, mode), tables.sizes
    memory -= bytes_of(*propagator)
    operands = yield from factors.operands(forest, memory)
    applying = apply(operands, sizes, forest, propagator, memory)
    del factors, tables, operands
    return (yield from applying)


def _have_conflicts(tables: Tables) -> bool:
    """Whether a zero joins two variables. If none does, propagation has nothing to infer."""
    with_zeros = ~np.logical_and.reduceat(is_possible(tables.values), tables.start[:-1])
    return bool((with_zeros & (np.diff(tables.scope_start) > 1)).any())


def factors_of(model: Model, evidence: Evidence, memory: float) -> Factors:
    """Return a model's factors, with those of the evidence."""
    tables, compact = _own_factors(model)
    unary = [([v], logarithm(weights)) for v, weights in evidence.likelihoods.items()]
    tables = tables.joined(pack(tables.sizes, unary, np.float64)) if unary else tables
    tables, wide = with_constraints(tables, [*compact, *evidence.formulas], memory)
    return Factors(_without_settled(tables), wide)


def with_constraints(tables: Tables, compact: list[CompactFactor], memory: float) -> Factors:
    """Return the tables and the constraints, of which the small ones have become tables."""
    small, wide = [], []
    for factor in (piece for whole in compact for piece in _conjuncts(whole, tables.sizes)):
        heed()
        entries = math.prod(tables.sizes[list(factor.scope)].tolist())
        listed = len(factor.tuples) if isinstance(factor, Relation) else 0
        most = max(_TABULATED, _ENTRIES_A_TUPLE * listed)
        if isinstance(factor, Formula | Relation) and entries > most:
            wide.append(factor)
        elif (memory := memory - entries * _BYTES_AN_ENTRY) < 0:
            raise DoesNotFit
        else:
            small.append((factor.scope, factor.log_table(tables.sizes)))
    return Factors(tables.joined(pack(tables.sizes, small, np.float64)) if small else tables, wide)


def _conjuncts(factor: CompactFactor, sizes: Ints) -> list[CompactFactor]:
    if isinstance(factor, Totals) and (node := as_formula(factor, sizes)):
        factor = Formula(node, str(factor))
    if not isinstance(factor, Formula):
        return [factor]
    return [Formula(part, str(factor)) for part in parts_of(factor.root, conjunctive=True)]


def _own_factors(model: Model) -> tuple[Tables, list[CompactFactor]]:
    model = as_network(model) if isinstance(model, CNF) else model
    if isinstance(model, MarkovNetwork):
        return model.log_tables(), list(model.compact)
    assert isinstance(model, CostNetwork)
    possible = is_possible(model.tables.values)
    is_soft = any(factor.is_soft for factor in model.compact)
    if model.tables.values[possible].any() or model.top < 1 or is_soft:
        raise InputError("a diagram holds weights and hard constraints, and this model has costs")
    return model.tables._replace(values=np.where(possible, 0.0, -np.inf)), list(model.compact)


def _without_settled(tables: Tables) -> Tables:
    """The same function, with each variable that has one possible state in a table of its own."""
    sizes = tables.sizes
    allowed = np.ones(sizes.sum(), np.bool_)
    if not prune(tables, is_possible(tables.values), allowed):
        return pack(sizes, [([], np.array(-np.inf))], np.float64)
    state_start = starts(sizes)
    settled = np.diff(starts(allowed)[state_start]) == 1
    if not settled.any():
        return tables
    restriction = Restriction.of(sizes, allowed | ~np.repeat(settled, sizes))
    rest = restriction.apply(tables)
    rest = rest._replace(sizes=sizes, scope=restriction.variables[rest.scope])
    alone = np.flatnonzero(settled)
    logs = np.where(allowed[np.repeat(settled, sizes)], 0.0, -np.inf)
    return rest.joined(Tables(sizes, np.arange(len(alone) + 1), alone, starts(sizes[alone]), logs))
