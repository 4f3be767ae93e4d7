"""A model under its evidence, in the form that engines take."""

import math
from dataclasses import dataclass

import numpy as np

from orand.model.compact import CompactFactor, logarithm
from orand.model.errors import InputError
from orand.model.evidence import Evidence
from orand.model.networks import CostNetwork, MarkovNetwork, Network
from orand.model.tables import Tables, filled, pack
from orand.problem.decomposition import Decomposition, with_compact_factors, with_primitives
from orand.problem.primitives import Primitives
from orand.problem.restriction import Restriction, prune
from orand.runtime.arrays import TOP, Flags, Ints, Numbers, starts


@dataclass(frozen=True)
class Problem:
    """Tables that add: natural logarithms of weights (float64), or costs (int64, up to TOP).

    Every variable has at least two states and is in some table, and no scope is empty. When the
    problem is `impossible` nothing else about it means anything.
    """

    tables: Tables
    constant: float  # what every world adds to the tables; an int when they hold costs
    origin: Restriction
    impossible: bool = False
    is_whole: bool = True  # False if a part that cannot affect the query has been left out


def is_possible(values: Numbers) -> Flags:
    result: Flags = values > -np.inf if values.dtype.kind == "f" else values < TOP
    return result


def simplify(tables: Tables, allowed: Flags | None = None, *, propagate: bool = True) -> Problem:
    """Keep the `allowed` states, and with `propagate` only those that the zeros leave."""
    state_start = starts(tables.sizes)
    allowed = np.ones(state_start[-1], np.bool_) if allowed is None else allowed.copy()
    feasible = bool(np.logical_or.reduceat(allowed, state_start[:-1]).all())
    feasible = feasible and (not propagate or prune(tables, is_possible(tables.values), allowed))
    if not feasible:
        nothing = pack(tables.sizes[:0], [], tables.values.dtype)
        return Problem(nothing, 0, Restriction.of(tables.sizes, np.ones_like(allowed)), True)
    origin = Restriction.of(tables.sizes, allowed)
    tables, constants = origin.split(tables)
    constant = (math.fsum if constants.dtype.kind == "f" else sum)(constants.tolist())
    return Problem(_with_every_variable(tables), constant, origin, not is_possible(constants).all())


def _with_every_variable(tables: Tables) -> Tables:
    unused: Ints = np.flatnonzero(np.bincount(tables.scope, minlength=len(tables.sizes)) == 0)
    if not len(unused):
        return tables
    zero = tables.values.dtype.type(0)
    return tables.joined(filled(tables.sizes, np.arange(len(unused) + 1), unused, zero))


def decompose(model: Network, evidence: Evidence, *, maximise: bool = False) -> Decomposition:
    """The model and its evidence as tables of logarithms, or of costs.

    With `maximise` there are as few `summed` variables as there can be. If there are none, each
    possible world extends to the auxiliary variables in one way, and keeps its weight.
    """
    return with_compact_factors(*_parts(model, evidence), maximise)


def for_optimum(model: Network, evidence: Evidence) -> tuple[Decomposition, Primitives]:
    """The model and its evidence as tables of logarithms or of costs, and as primitives."""
    return with_primitives(*_parts(model, evidence))


def _parts(model: Network, evidence: Evidence) -> tuple[Tables, Flags, list[CompactFactor]]:
    """The tables with the likelihoods among them, the allowed states, and the compact factors."""
    tables, soft = model.tables, evidence.soft()
    if isinstance(model, MarkovNetwork):
        unary = [([variable], logarithm(weights)) for variable, weights in soft.items()]
        tables = model.log_tables()
        tables = tables.joined(pack(tables.sizes, unary, np.float64)) if unary else tables
    elif soft:
        name = model.variables.name(next(iter(soft)))
        raise InputError(f"a cost network takes no likelihoods; give {name!r} a state or a set")
    return tables, evidence.allowed(), [*model.compact, *evidence.formulas]


def log_weights(model: MarkovNetwork, evidence: Evidence) -> tuple[Tables, Flags]:
    """The tables and the allowed states of `decompose`, for a sum over every variable.

    The model's variables and tables come first. Any variable after them is auxiliary.
    """
    return decompose(model, evidence)[:2]


def true_costs(model: CostNetwork, tables: Tables) -> Tables:
    """Return the tables that `costs` gave, with the model's true costs in place of their copies."""
    assert model.true_costs
    own = model.true_costs.values
    added = tables.values[len(own) :]
    above, below = (model.unit / model.true_costs.unit).as_integer_ratio()
    added = np.where(added < TOP, added.astype(object) * above // below, math.inf)
    return tables._replace(values=np.concatenate([own, added]))


def costs(model: CostNetwork, evidence: Evidence) -> tuple[Tables, Flags]:
    """The model and its evidence as tables of costs, and the states that are allowed.

    The model's variables and tables come first. Any variable after them is a function of them.
    """
    return decompose(model, evidence, maximise=True)[:2]
