"""A network's sum under evidence, or its marginals, with all the preparation inside the engine."""

import math
from typing import TYPE_CHECKING, TypeAlias

from orand.model.answers import PartitionAnswer
from orand.model.cnf import CNF
from orand.model.errors import InputError
from orand.model.evidence import Evidence
from orand.model.networks import CostNetwork, MarkovNetwork, Network
from orand.model.tables import Tables
from orand.problem.cost_limit import feasibility, worst_costs
from orand.problem.problem import decompose
from orand.runtime.arrays import Flags, Ints
from orand.runtime.clock import off_the_clock
from orand.runtime.engine import Engine
from orand.solvers.inquiry import Inquiry
from orand.solvers.sums.hub import (
    CLAUSE_METHODS,
    ELIMINATING,
    SumQuestion,
    SumView,
    network_of,
    require_room,
    reserve_network,
)
from orand.solvers.sums.plan_cache import cache_of
from orand.solvers.sums.prepared import prepared_sum

if TYPE_CHECKING:
    from orand.solvers.sums.formula_sum import FormulaSum

Summable: TypeAlias = Network | CNF


def starts_from_clauses(model: CNF, inquiry: Inquiry) -> bool:
    """Return whether a formula's sum goes to the engines of clauses, rather than as a network to
    those of tables. Only the former can take a projection into account."""
    methods = (
        ("auto", "recursive-conditioning") if model.shown is None else ("auto", *CLAUSE_METHODS)
    )
    return inquiry.method in methods and not inquiry.division and not model.soft.number


def sum_over(
    model: Summable, evidence: Evidence, inquiry: Inquiry, wanted: Ints | None = None
) -> "NetworkSum | FormulaSum":
    """Return the sum of any model, which starts from the view that the model has at hand."""
    if not isinstance(model, CNF):
        return NetworkSum(model, evidence, inquiry, wanted)
    if not starts_from_clauses(model, inquiry):
        return NetworkSum(network_of(model), evidence, inquiry, wanted)
    with off_the_clock():
        from orand.solvers.sums.formula_sum import FormulaSum

    return FormulaSum(model, evidence, inquiry, wanted)


def sum_of(model: Summable, evidence: Evidence, inquiry: Inquiry) -> PartitionAnswer:
    """Return the partition function: in a Bayesian network, the probability of the evidence."""
    asked = sum_over(model, evidence, inquiry)
    return inquiry.run(asked.engine(), lambda: asked.view.log10()[1:], lambda: asked.view.answer())


def weights_of(
    network: Network, evidence: Evidence, *, any_costs: bool = False
) -> tuple[Tables, Flags, Ints | None]:
    """Return tables of logarithms, the allowed states, and perhaps stages for min-fill.

    Each solution of a cost network weighs 1. That would pass over costs that do not forbid, so they
    are refused unless `any_costs` will do. Any variable after the model's own is auxiliary.
    """
    tables, allowed, _, stage = decompose(network, evidence)
    if isinstance(network, MarkovNetwork):
        return tables, allowed, stage
    assert isinstance(network, CostNetwork)
    if not any_costs and worst_costs(tables).any():
        raise InputError(
            "costs are not weights, and these do more than forbid; ask solve, count or sample"
        )
    if hard := feasibility(network, tables, allowed):
        # The stages say nothing of the variables that hold the totals of costs.
        return *hard, stage if len(hard[0].sizes) == len(tables.sizes) else None
    raise InputError("these costs add up to the top in too many ways to be sampled; ask count")


class NetworkSum:
    """A network's sum, or the marginals of `wanted` variables, beside which the sum means nothing.
    `view` holds what is known now."""

    def __init__(
        self, network: Network, evidence: Evidence, inquiry: Inquiry, wanted: Ints | None = None
    ) -> None:
        reserve_network(network, inquiry, wanted is not None)
        self._network, self._evidence, self._inquiry = network, evidence, inquiry
        self._wanted = wanted
        self.view = SumView(network.variables.sizes, inquiry, wanted)

    def engine(self) -> Engine[None]:
        network, evidence, inquiry = self._network, self._evidence, self._inquiry
        record = self.view.record
        is_plain = inquiry.method in ELIMINATING and not inquiry.division
        if is_plain and isinstance(network, MarkovNetwork):
            yield from prepared_sum(network, evidence, self._wanted, record, inquiry.budget)
        if not record.exact:
            yield from self._solve(*weights_of(network, evidence), self._wanted)

    def _solve(
        self, tables: Tables, allowed: Flags, stage: Ints | None, wanted: Ints | None
    ) -> Engine[None]:
        """Simplify the tables, and return an engine that no longer holds the given ones."""
        inquiry, names, cache = self._inquiry, self._network.variables, cache_of(self._network)
        self.view = question = SumQuestion(
            tables, allowed, inquiry, wanted, sum_too=False, stage=stage, names=names, cache=cache
        )
        ends_anyway = inquiry.budget.time < math.inf or inquiry.gap > 0
        require_room(question.problem.tables, inquiry, wanted is not None, bounds_do=ends_anyway)
        return question.engine()
