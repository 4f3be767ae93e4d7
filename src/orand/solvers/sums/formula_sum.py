"""A formula's sum under evidence, or its marginals or samples, which start from its clauses."""

import math
from fractions import Fraction

import numpy as np

from orand.model.cnf import CNF
from orand.model.errors import InputError
from orand.model.evidence import Evidence
from orand.propagation.weighted_clauses import WeightedClauses, of_cnf
from orand.records.relay import Relay
from orand.records.sum_record import TOLERANCE, Draws
from orand.runtime.arrays import Ints, full
from orand.runtime.engine import Engine
from orand.runtime.kernels import expect
from orand.solvers.inquiry import Inquiry
from orand.solvers.sums.auto import auto
from orand.solvers.sums.clause_view import ClauseGoal, first_variables
from orand.solvers.sums.hub import SumView

_WORK_A_LITERAL = 100  # at the least, to reduce a formula and begin its search


class FormulaSum:
    """`view` is what is known now, of the model's own variables. Soft clauses play no part."""

    def __init__(
        self,
        model: CNF,
        evidence: Evidence,
        inquiry: Inquiry,
        wanted: Ints | None = None,
        *,
        whole: bool = False,
        draws: Draws | None = None,
    ) -> None:
        """With `whole`, a sum without weights is wanted to its last digit."""
        if model.shown is not None and (hidden := set(evidence.soft()) - set(model.shown.tolist())):
            name = model.variables.name(min(hidden))
            raise InputError(f"variable {name!r} is not shown, so it can have no likelihood")
        inquiry.reserve(model.nbytes + 100 * len(model.variables) * (wanted is not None))
        self._model, self._evidence, self._inquiry, self._wanted = model, evidence, inquiry, wanted
        self.view = SumView(model.variables.sizes, inquiry, wanted, whole=whole, draws=draws)
        self.view.multiply(Fraction(model.multiplier))

    def engine(self) -> Engine[None]:
        formula, record = of_cnf(self._model, self._evidence), self.view.record
        record.whole &= not formula.weight.any()
        # A hidden variable has no state in a sample, so no shown one may be worked out from it.
        needed = formula.shown & bool(record.draws and not formula.shown.all())
        if self._wanted is not None:
            needed[self._wanted] = True
        if not record.exact:
            own = Relay(record, full(len(needed), 2), first_variables(len(self._model.variables)))
            goal = ClauseGoal(formula, own, needed, self._inquiry.reserve)
            yield from clause_engine(goal, self._inquiry)


def clause_engine(goal: ClauseGoal, inquiry: Inquiry) -> Engine[None]:
    """Answer by the inquiry's method, which is one of CLAUSE_METHODS."""
    # Many short kernels follow, none of which alone would seem worth loading compiled code.
    expect(_WORK_A_LITERAL * len(goal.formula.clauses.literals))
    free, budget = goal.formula.free_weight(), inquiry.budget
    goal.record.bound_nearly(-math.inf, free[free > 0].sum(), free[free < 0].sum())
    if inquiry.division:
        yield from inquiry.division.count(goal.formula, goal.record)
    elif inquiry.method == "auto":
        yield from auto(goal, budget, inquiry.gap)
    elif inquiry.method == "recursive-conditioning":
        yield from goal.reduce_and(ClauseGoal.search, budget)
    elif inquiry.settings.cluster_limit:
        raise InputError("sample-search of clauses has no mini-buckets, and so no i-bound or width")
    else:
        yield from goal.reduce_and(lambda own, _: _make_tours(own, inquiry), budget)


def _make_tours(goal: ClauseGoal, inquiry: Inquiry) -> Engine[None]:
    """Draw the samples or make the tours that were asked for; or else go on until the time is up
    or, with no limit, until the estimate is good enough."""
    wanted, record, tours = inquiry.settings.samples, goal.record, goal.tours(inquiry.budget.seed)
    for work in tours.draw(record) if record.draws else tours.estimate(record, tours=wanted):
        yield work
        if not wanted and inquiry.budget.time == math.inf and record.is_within(TOLERANCE):
            return


def count_of_formula(formula: WeightedClauses, inquiry: Inquiry) -> tuple[SumView, Engine[None]]:
    """Return what is known of a formula's count, and the engine that proves it."""
    count = len(formula.shown)
    view = SumView(full(count, 2), inquiry, None, whole=not formula.weight.any())
    goal = ClauseGoal(formula, view.record, np.zeros(count, np.bool_), inquiry.reserve)
    return view, clause_engine(goal, inquiry)
