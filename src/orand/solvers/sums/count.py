"""The number, or the weight, of a model's solutions."""

import copy
import dataclasses
import math
from fractions import Fraction
from typing import TypeAlias

import numpy as np

from orand.inference.exact.whole_elimination import bytes_to_plan
from orand.model.answers import PartitionAnswer
from orand.model.cnf import CNF, NO_CLAUSES
from orand.model.errors import InputError
from orand.model.evidence import Evidence
from orand.model.global_factors import GlobalFactor
from orand.model.networks import CostNetwork, MarkovNetwork, Network
from orand.model.noisy_max import NoisyMaxFactor
from orand.model.program import ZeroOneProgram
from orand.model.tables import Tables
from orand.model.variables import Variables
from orand.problem.chains import as_automata
from orand.problem.cost_limit import exact_costs, feasibility, worst_costs
from orand.problem.problem import costs, for_optimum, is_possible, log_weights, simplify
from orand.propagation.weighted_clauses import bytes_to_encode, encoded
from orand.records.sum_record import SumRecord
from orand.runtime.arrays import Flags, Ints, Numbers, ints, starts
from orand.runtime.clock import off_the_clock
from orand.runtime.engine import Engine
from orand.runtime.turns import Turns
from orand.search.counting.cost_sweep import count_below
from orand.solvers.inquiry import Inquiry
from orand.solvers.sums.clause_view import ClauseGoal
from orand.solvers.sums.exact import Goal
from orand.solvers.sums.formula_sum import FormulaSum, clause_engine
from orand.solvers.sums.hub import CLAUSE_METHODS, SumView, network_of, sum_engine
from orand.solvers.sums.network_sum import sum_of

Countable: TypeAlias = CNF | Network | ZeroOneProgram

_OF_TABLES = ("elimination", "and-or", "cutset")
METHODS = _OF_TABLES + CLAUSE_METHODS

_FLOAT_RANGE = 307.6  # of the log10 of a float with all its digits
_SWEEP_ALONE, _SWEEP_LEADS = 3e7, 1e10  # work
_VARIABLE_BYTES, _PLACE_BYTES = 80, 200  # of a restriction, and of orders


def count_of(model: Countable, evidence: Evidence, inquiry: Inquiry) -> PartitionAnswer:
    if isinstance(model, CNF) and inquiry.method not in _OF_TABLES:
        asked = FormulaSum(model, evidence, inquiry, whole=True)
        return inquiry.run(asked.engine(), lambda: asked.view.log10()[1:], asked.view.answer)
    view = SumView(model.variables.sizes, inquiry, None, whole=True)
    if isinstance(model, CNF):
        model, weights = copy.copy(model), model.literal_weights
        model.soft = NO_CLAUSES  # which play no part in a count
        if evidence.soft() or not (weights is None or np.isin(weights, (0, 1)).all()):
            return sum_of(model, evidence, inquiry)
        view.multiply(model.multiplier)
        model.multiplier = Fraction(1)
    engine = _of_model(model, evidence, inquiry, view.record)
    return inquiry.run(engine, lambda: view.log10()[1:], view.answer)


def _of_model(
    model: Countable, evidence: Evidence, inquiry: Inquiry, record: SumRecord
) -> Engine[None]:
    names = model.variables
    if isinstance(model, ZeroOneProgram):
        with off_the_clock():
            from orand.problem.program_network import constraints_of

        if soft := evidence.soft():
            name = names.name(next(iter(soft)))
            raise InputError(f"a program takes no likelihoods; give {name!r} a state")
        inquiry.reserve(model.nbytes)
        model = constraints_of(model, inquiry.budget.memory)
        evidence = dataclasses.replace(evidence, variables=model.variables)
    elif isinstance(model, CNF):
        model = network_of(model)
    inquiry.reserve(model.tables.nbytes, len(model.tables.values) * 9)
    engine = _of_network(model, evidence, inquiry, record, names)
    is_global = any(isinstance(f, GlobalFactor) for f in (*model.compact, *evidence.formulas))
    if is_global and inquiry.method == "auto" and not inquiry.division:
        engine = _with_sweep(engine, model, evidence, inquiry, record)
    if not record.exact:
        yield from engine


def with_value(answer: PartitionAnswer) -> PartitionAnswer:
    """Add the count as a plain number, if it has no digits and a float can hold it."""
    log10 = answer.log10
    if answer.count is not None or log10 is None or _FLOAT_RANGE < abs(log10) < math.inf:
        return answer
    value = lower = upper = float(f"{10**log10:.13g}")  # later digits are the logarithm's rounding
    if answer.status != "exact":
        least, most = answer.log10_lower, answer.log10_upper
        lower = min(10**least * (1 - 1e-13), value) if least > -_FLOAT_RANGE else 0.0
        upper = max(10**most * (1 + 1e-13), value) if most < _FLOAT_RANGE else math.inf
    return dataclasses.replace(answer, value=value, lower=lower, upper=upper)


def is_unweighted(model: MarkovNetwork, evidence: Evidence) -> bool:
    """Return whether every world weighs 0 or 1, so that the sum is a whole number."""
    values, (zero, one) = model.tables.values, (-np.inf, 0) if model.logarithmic else (0, 1)
    if evidence.soft() or not ((values == zero) | (values == one)).all():
        return False
    noisy = (factor for factor in model.compact if isinstance(factor, NoisyMaxFactor))
    return all(np.isin(rows, (0, 1)).all() for each in noisy for rows in (each.leak, *each.effects))


def _of_network(
    model: Network, evidence: Evidence, inquiry: Inquiry, record: SumRecord, names: Variables
) -> Engine[None]:
    record.bound_nearly(-math.inf, float(np.log(model.variables.sizes).sum()))
    if isinstance(model, MarkovNetwork):
        yield from _of_tables(*log_weights(model, evidence), inquiry, record, names)
        return
    assert isinstance(model, CostNetwork)
    tables, allowed = costs(model, evidence)
    if hard := feasibility(model, tables, allowed):
        yield from _of_tables(*hard, inquiry, record, names)
        return
    if inquiry.method not in ("auto", "recursive-conditioning"):
        raise InputError(
            f"these costs add up to the top in too many ways for {inquiry.method};"
            " the method auto counts them in any memory"
        )
    inquiry.reserve(3 * tables.nbytes, _PLACE_BYTES * len(tables.scope))
    tables, limit = exact_costs(model, tables)
    if tables.values.dtype == object:  # No kernel can simplify Python's integers.
        tables = tables.joined(_unary(tables.sizes, (~allowed).astype(object) * limit))
    else:
        problem = simplify(tables, allowed)
        tables, limit = problem.tables, 0 if problem.impossible else limit - int(problem.constant)
    memory = inquiry.budget.memory
    record.prove_number((yield from count_below(tables, limit, memory, record.bound_nearly)))


def _unary(sizes: Ints, values: Numbers) -> Tables:
    """Return a table for each variable, from a value for each state of each."""
    each = np.arange(len(sizes) + 1)
    return Tables(sizes, each, each[:-1], starts(sizes), values)


def _of_tables(
    tables: Tables, allowed: Flags, inquiry: Inquiry, record: SumRecord, names: Variables
) -> Engine[None]:
    """Count the worlds that the tables allow. `names` are those of a user's own pseudo tree."""
    inquiry.reserve(2 * tables.nbytes + _VARIABLE_BYTES * len(tables.sizes))
    problem = simplify(tables, allowed, propagate=inquiry.settings.simplify)
    naming = names, problem.origin.variables
    goal = Goal(problem.tables, record, reserve=inquiry.reserve, naming=naming)
    if problem.impossible or not problem.tables.number:
        record.prove_number(int(not problem.impossible))
    elif inquiry.method not in CLAUSE_METHODS and not inquiry.division:
        inquiry.reserve(0, 1.2 * bytes_to_plan(goal.tables))
        yield from sum_engine(goal, inquiry)
    elif inquiry.division:
        inquiry.reserve(0, bytes_to_encode(goal.tables))
        formula, _, literal, _ = encoded(goal.tables)
        yield from inquiry.division.count(formula, record, (problem.origin, literal))
    else:
        inquiry.reserve(0, bytes_to_encode(goal.tables))
        yield from clause_engine(ClauseGoal.of_tables(goal), inquiry)


def _with_sweep(
    others: Engine[None], model: Network, evidence: Evidence, inquiry: Inquiry, record: SumRecord
) -> Engine[None]:
    """Let a sweep along the global constraints take turns with the engines of their tables.

    Nearly all entries of those tables are zeros, and the sweep holds only the possible states.
    """
    memory = inquiry.budget.memory // 4
    inquiry.reserve(memory, 3 * model.tables.nbytes)

    def sweep() -> Engine[None]:
        (tables, allowed, _, _), primitives = for_optimum(model, evidence)
        forbids = ~is_possible(tables.values)
        if isinstance(model, CostNetwork):
            exact, top = exact_costs(model, tables)
            if sum(worst_costs(exact, top).tolist()) >= top:
                return
            forbids = exact.values >= top
        if (automata := as_automata(primitives, tables.sizes, memory / 64)) is None:
            return
        # What a step costs is a function of the rest, and does not matter here.
        first, allowed = starts(tables.sizes), allowed.copy()
        for output in (step.output for steps in automata for step in steps if step.output >= 0):
            allowed[first[output] + 1 : first[output + 1]] = False
        forbidden = tables._replace(values=ints(forbids))
        is_open = np.maximum.reduceat(forbidden.values, forbidden.start[:-1]) > 0
        forbidden = forbidden.select(np.flatnonzero(is_open))
        forbidden = forbidden.joined(_unary(tables.sizes, ints(~allowed)))
        record.prove_number(
            (yield from count_below(forbidden, 1, memory // 2, record.bound_nearly, automata))
        )

    turns = Turns(lambda: record.exact)
    turns.enter(others, after=_SWEEP_ALONE)
    turns.enter(sweep, lambda: 3 if turns.total < _SWEEP_LEADS else 0.3)
    return turns.run()
