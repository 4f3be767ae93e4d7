"""Every solution of a network, a CNF or a 0-1 program, as the caller asks for it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from orand.model.answers import World
from orand.model.boolean_scoring import agrees, falsified_weight, satisfies
from orand.model.cnf import CNF
from orand.model.evidence import Evidence
from orand.model.networks import CostNetwork, MarkovNetwork, Network
from orand.model.program import ZeroOneProgram
from orand.model.scoring import Scorer
from orand.model.tables import Tables
from orand.problem.cost_limit import exact_costs, worst_costs
from orand.problem.decomposition import tabulated
from orand.problem.problem import for_optimum
from orand.problem.whole_program import whole_inequalities
from orand.propagation.knapsack_clauses import encode, split_clauses
from orand.propagation.sat_oracle import Oracle
from orand.propagation.table_oracle import TableOracle
from orand.propagation.totalizer import overflow
from orand.propagation.weighted_clauses import of_cnf, to_dimacs
from orand.runtime.arrays import TOP, Ints
from orand.runtime.engine import Engine, finish
from orand.search.enumeration import enumerate_solutions
from orand.solvers.optima.solve_clauses import given_clauses, refuse_likelihoods

_BATCH_WORK = 2_000_000  # after which the solutions found are checked together and handed out
_MOST_PAIRS = 100_000


class _Clauses(NamedTuple):
    """A model in an oracle."""

    oracle: Oracle
    world: Callable[[], Ints]  # reads the model's variables from the solution just found
    literals: Callable[[Ints], Ints]  # those that say a world
    are_solutions: Callable[[Ints], bool]  # judges worlds, as columns, on the model as it was read
    chosen: Ints | None = None  # the variables that tell solutions apart, if not all do


def all_solutions(
    model: Network | CNF | ZeroOneProgram, evidence: Evidence, seed: int
) -> Iterator[World]:
    """Yield each solution once."""
    if isinstance(model, Network):
        clauses = _of_network(model, evidence, seed)
    else:
        clauses = finish(_of_booleans(model, evidence, seed))
    found: list[Ints] = []

    def read() -> Ints:
        found.append(clauses.world())
        return clauses.literals(found[-1])

    def checked() -> Iterator[World]:
        if not clauses.are_solutions(np.stack(found, axis=1)):
            raise AssertionError("a world that the oracle found is no solution")
        yield from (World(model.variables, world, clauses.chosen) for world in found)
        found.clear()

    spent = _BATCH_WORK
    for work in enumerate_solutions(clauses.oracle, read):
        if (spent := spent + work) >= _BATCH_WORK and found:
            spent = 0
            yield from checked()
    if found:
        yield from checked()


def _of_network(model: Network, evidence: Evidence, seed: int) -> _Clauses:
    (tables, allowed, _, _), primitives = for_optimum(model, evidence)
    tables, allowed, _, _ = tabulated(tables, allowed, primitives)
    if isinstance(model, CostNetwork):
        exact, top = exact_costs(model, tables)
        tables = tables._replace(values=np.where(exact.values < top, 0, TOP))
    solver = TableOracle(tables, allowed, seed)
    scorer = Scorer(model, evidence)
    count = len(model.variables)
    finish(solver.solve(conflicts=0))  # This only makes the clauses.
    if isinstance(model, CostNetwork):
        _keep_below(top, exact, solver)

    def are_solutions(worlds: Ints) -> bool:
        if isinstance(model, CostNetwork) and model.true_costs:
            return all(scorer.value(world) is not None for world in worlds.T)
        if isinstance(model, CostNetwork):
            return bool((scorer.costs(worlds) < model.top).all())
        assert isinstance(model, MarkovNetwork)
        return bool(scorer.are_possible(worlds).all())

    first = solver.state_start[:count]
    return _Clauses(
        solver.oracle,
        lambda: solver.world()[:count],
        lambda world: solver.literals[first + world],
        are_solutions,
    )


def _keep_below(top: int, tables: Tables, solver: TableOracle) -> None:
    """Add clauses that forbid every world whose total reaches the top."""
    oracle, worst = solver.oracle, worst_costs(tables, top)
    if sum(worst.tolist()) < top:
        return
    literals, weights = list[int](), list[int]()
    for table in np.flatnonzero(worst).tolist():
        array, first = tables.array(table), solver.state_start[tables.scope_of(table)]
        costs = np.unique(array[(array > 0) & (array < top)]).tolist()
        paid = {cost: oracle.fresh() for cost in costs}
        for cost in costs:
            entries = -solver.literals[first + np.argwhere(array == cost)]
            oracle.add_each([*entry, paid[cost]] for entry in entries.tolist())
        # A table has one cost at a time, so many costs can share a literal for each of their bits.
        if sum(cost.bit_count() for cost in costs) > 2 * costs[-1].bit_length():
            bits = {1 << place: oracle.fresh() for place in range(costs[-1].bit_length())}
            oracle.add_each([-paid[c], bits[bit]] for c in costs for bit in bits if c & bit)
            paid = bits
        literals += paid.values()
        weights += paid
    oracle.add([-overflow(literals, weights, top - 1, oracle)] if top else [])


def _of_booleans(model: CNF | ZeroOneProgram, evidence: Evidence, seed: int) -> Engine[_Clauses]:
    refuse_likelihoods(evidence)
    count, chosen = len(model.variables), model.shown if isinstance(model, CNF) else None
    if isinstance(model, CNF):
        formula = of_cnf(model, evidence)
        oracle = Oracle(len(formula.shown), seed)
        yield from oracle.load(formula.clauses.mapped(to_dimacs))
    else:
        columns, given = given_clauses(evidence)
        inequalities, columns, _ = whole_inequalities(model.rows, columns)
        hard, rest = split_clauses(inequalities, _MOST_PAIRS)
        oracle = Oracle(columns, seed)
        yield from oracle.load(hard.joined(given))
        yield from encode(rest, oracle)

    def is_solution(world: Ints) -> bool:
        if isinstance(model, CNF):
            return falsified_weight(model, world, False) is not None and agrees(evidence, world)
        return satisfies(model.rows, world) and agrees(evidence, world)

    shown = np.arange(count) if chosen is None else chosen
    return _Clauses(
        oracle,
        lambda: oracle.world(count),
        lambda world: (shown + 1) * (2 * world[shown] - 1),
        lambda worlds: all(map(is_solution, worlds.T)),
        chosen,
    )
