"""Clauses as tables, so that every question about a network can be put to a CNF."""

import numpy as np

from orand.model.cnf import CNF, Clauses
from orand.model.compact import logarithm
from orand.model.errors import InputError
from orand.model.formulas import Atom, Formula, Junction
from orand.model.networks import MarkovNetwork
from orand.model.tables import Tables, pack
from orand.problem.settings import settings
from orand.runtime.arrays import Floats, full, owners, starts
from orand.runtime.whole_numbers import as_decimal, log_of


def clause_tables(clauses: Clauses, log_weights: Floats) -> Tables:
    """Tables of logarithms: one for each variable, with the weights of its two states, and then
    one for each clause. No clause may name a variable twice."""
    count = len(log_weights)
    scope = np.concatenate([np.arange(count), np.abs(clauses.literals) - 1])
    scope_start = np.concatenate([np.arange(count), count + clauses.start])
    table_start = starts(1 << np.diff(scope_start))
    values = np.zeros(table_start[-1])
    values[: 2 * count] = log_weights.ravel()
    for first, (start, literals) in clauses.parts():
        falsifying = (literals < 0) << (start[1:][owners(start)] - 1 - np.arange(len(literals)))
        offsets = np.diff(starts(falsifying)[start])
        values[table_start[count + first :][: len(offsets)] + offsets] = -np.inf
    return Tables(full(count, 2), scope_start, scope, table_start, values)


def as_network(model: CNF) -> MarkovNetwork:
    """A network in which each solution has the weight of its literals, and nothing else has any."""
    if model.shown is not None or model.soft.number:
        raise InputError(
            "this CNF has soft clauses, which only solve can take into account"
            if model.soft.number
            else "this CNF is projected, which this question or method cannot take into account;"
            " count can, and so can partition, sample and single marginals with default options"
        )
    weights = model.literal_weights
    logs = np.zeros((len(model.variables), 2)) if weights is None else logarithm(weights)
    clauses = model.hard.tidied()[0]
    short = clauses.lengths() <= settings.longest_clause
    tables = clause_tables(clauses.where(short), logs)
    if model.multiplier != 1:
        above, below = (log_of(as_decimal(each)) for each in model.multiplier.as_integer_ratio())
        tables = tables.joined(pack(tables.sizes, [([], np.array(above - below))], np.float64))
    network = MarkovNetwork.from_tables(model.variables, tables, logarithmic=True)
    return network.with_compact(map(_formula, clauses.where(~short).each()))


def _formula(clause: list[int]) -> Formula:
    atoms = (Atom(abs(literal) - 1, np.array([literal < 0, literal > 0])) for literal in clause)
    return Formula(Junction(False, tuple(atoms)), f"the clause {' '.join(map(str, clause))}")
