"""The hub of the questions that sum: what is simplified, and which engines run."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from orand.inference.exact.elimination import bookkeeping
from orand.inference.exact.narrow import narrow_plan
from orand.model.answers import LOG_TEN, PartitionAnswer, Status
from orand.model.cnf import CNF
from orand.model.errors import ImpossibleEvidence
from orand.model.evidence import Evidence
from orand.model.networks import MarkovNetwork, Model, Network
from orand.model.tables import Tables
from orand.model.variables import Variables
from orand.problem.determinism import bytes_as_clauses
from orand.problem.penalties import is_extreme
from orand.problem.problem import simplify
from orand.problem.regrouping import regrouped
from orand.problem.relevance import without_barren
from orand.records.sum_record import CONFIDENCE, Draws, SumRecord
from orand.runtime.arrays import Flags, Floats, Ints, zeros
from orand.runtime.clock import off_the_clock
from orand.runtime.engine import Engine
from orand.runtime.memory import floored, require
from orand.runtime.whole_numbers import EXACT, as_decimal, log_of
from orand.solvers.inquiry import Inquiry, impossible
from orand.solvers.options import BOUNDING, ESTIMATING
from orand.solvers.sums.auto import auto, least_to_bound
from orand.solvers.sums.exact import Goal, and_or, cutset, eliminate
from orand.solvers.sums.plan_cache import PlanCache
from orand.solvers.sums.separation import is_possible, separate

ELIMINATING = ("auto", "elimination")
_EXACT = ("elimination", "and-or", "cutset", "recursive-conditioning")
CLAUSE_METHODS = ("recursive-conditioning", "sample-search")
SUM_METHODS = _EXACT + BOUNDING + ESTIMATING

_MOST_CACHED = 20_000  # tables; a plan for more holds too much to be left with its model


def sum_engine(goal: Goal, inquiry: Inquiry) -> Engine[None]:
    """Return the engine of the inquiry's method. An easy model never loads the approximate
    engines."""
    method, budget, settings = inquiry.method, inquiry.budget, inquiry.settings
    if method == "auto":
        return auto(goal, budget, inquiry.gap)
    if method == "elimination":
        return eliminate(goal, budget)
    if method in ("and-or", "cutset"):
        return (and_or if method == "and-or" else cutset)(goal, budget, settings)
    if method == "recursive-conditioning":
        with off_the_clock():
            from orand.solvers.sums.clause_view import ClauseGoal

        require(
            bytes_as_clauses(goal.tables), floored(budget.memory), "holding these tables as clauses"
        )
        return ClauseGoal.of_tables(goal).reduce_and(ClauseGoal.search, budget)
    with off_the_clock():
        from orand.solvers.sums.anytime import approximate

    return approximate(method, goal.tables, goal.record, budget, settings)


def status_of(inquiry: Inquiry, exact: bool) -> Status:
    return "exact" if exact else "estimated" if inquiry.method in ESTIMATING else "bounded"


def network_of(model: MarkovNetwork | CNF) -> MarkovNetwork:
    if isinstance(model, CNF):
        with off_the_clock():
            from orand.problem.clause_tables import as_network

        return as_network(model)
    return model


def refusal(model: Model, evidence: Evidence, inquiry: Inquiry) -> ImpossibleEvidence:
    """Return the error for impossible evidence, which names the observations that clash."""
    if isinstance(model, CNF):
        model = network_of(
            CNF.from_clauses(len(model.variables), model.hard, None, model.literal_weights)
        )
    if not isinstance(model, MarkovNetwork):
        return impossible(evidence)
    with off_the_clock():
        from orand.solvers.clash import impossible_evidence

    return impossible_evidence(model, evidence, inquiry)


def without_masks(logs: Tables, allowed: Flags, inquiry: Inquiry, *, drop: bool = True) -> Tables:
    """Return tables with the same sums, in which no huge logarithm hides the others."""
    if not is_extreme(logs):
        return logs
    with off_the_clock():
        from orand.solvers.sums.masks import unmasked

    return unmasked(logs, allowed, inquiry.budget, drop=drop).joined()


def reserve_network(network: Network, inquiry: Inquiry, marginals: bool) -> None:
    """Reserve room for the model, its simplified logarithms and the answer, and for two more copies
    on the way."""
    tables = network.tables
    each_state = (24 + 40 * marginals) * int(tables.sizes.sum())
    inquiry.reserve(2 * tables.nbytes + each_state + 40 * len(tables.sizes), 2 * tables.nbytes)


def require_room(tables: Tables, inquiry: Inquiry, back: bool, bounds_do: bool = False) -> None:
    """Refuse a cap that is too small for the method's bookkeeping on these simplified tables.

    Where `bounds_do`, `auto` may go without the room for an exact answer.
    """
    if inquiry.cap is None:
        return
    if inquiry.method not in ELIMINATING:
        needed = float(least_to_bound(tables))
    elif (needed := 1.3 * bookkeeping(tables, back)) > inquiry.budget.memory:
        needed = plan.memory if (plan := narrow_plan(tables, [], back)) else needed
        if inquiry.method == "auto" and bounds_do:
            needed = min(needed, least_to_bound(tables))
    inquiry.reserve(0, needed)


class SumView:
    """A record of simplified tables, read in terms of the original ones.

    Made from the sizes alone, it stands for a sum of which nothing is known yet.
    """

    def __init__(
        self,
        sizes: Ints,
        inquiry: Inquiry,
        wanted: Ints | None,
        *,
        whole: bool = False,
        draws: Draws | None = None,
    ) -> None:
        self._inquiry, self._sizes, self._wanted = inquiry, sizes, wanted
        self.record = SumRecord(sizes, wanted is not None, inquiry.stats, whole=whole, draws=draws)
        self.constant, self._multiplier = 0.0, Fraction(1)

    def multiply(self, multiplier: Fraction) -> None:
        """Say that the sum asked for is this many times the record's."""
        if multiplier:
            above, below = (log_of(as_decimal(each)) for each in multiplier.as_integer_ratio())
            self.constant, self._multiplier = above - below, multiplier
        else:
            self.record.prove(-math.inf)

    def _lift(self, probabilities: Floats) -> Floats:
        return probabilities

    @property
    def status(self) -> Status:
        return status_of(self._inquiry, self.record.exact)

    @property
    def impossible(self) -> bool:
        return self.record.upper == -math.inf

    def log10(self) -> tuple[float | None, float, float]:
        """Return the estimate of the sum and its bounds, as logarithms to base 10."""
        record = self.record
        estimate = None if (own := record.estimate) is None else self.in_log10(own)
        return estimate, self.in_log10(record.lower), self.in_log10(record.upper)

    def in_log10(self, log_sum: float) -> float:
        """Turn the logarithm of the simplified tables' sum into the log10 of the original
        tables'."""
        return float(log_sum + self.constant) / LOG_TEN

    def statistics(self) -> dict[str, Any]:
        """Return the keys that an estimate from sampling adds to an answer about the sum."""
        stats, interval = self._inquiry.stats, self.record.interval
        if "markov_lower" in stats:
            stats["markov_log10_lower"] = self.in_log10(stats.pop("markov_lower"))
        if interval is None:
            return {}
        return {"interval": tuple(map(self.in_log10, interval)), "confidence": CONFIDENCE}

    def answer(self) -> PartitionAnswer:
        value, lower, upper = self.log10()
        return PartitionAnswer(
            status=self.status,
            log10=value,
            log10_lower=lower,
            log10_upper=upper,
            count=self._digits(),
            **self.statistics(),
        )

    def _digits(self) -> str | None:
        if self.record.number is None:
            return None
        above, below = map(as_decimal, self._multiplier.as_integer_ratio())
        number, remainder = EXACT.divmod(EXACT.multiply(self.record.number, above), below)
        return None if remainder else str(number)

    def marginals(self) -> tuple[Floats, Floats, Floats]:
        """Estimates, lower bounds and upper bounds, for every state of the original variables."""
        record, lift = self.record, self._lift
        estimates = lift(record.marginals)
        if record.exact:
            return estimates, estimates, estimates
        return estimates, lift(record.marginal_lower), lift(record.marginal_upper)

    def marginal_intervals(self) -> tuple[Floats, Floats] | None:
        ends, lift = self.record.marginal_interval, self._lift
        return None if ends is None else (lift(ends[0]), lift(ends[1]))

    def widest_marginal(self) -> tuple[float, float]:
        """The bounds of the wanted probability that is least certain."""
        if self.record.exact:
            return 0.0, 0.0
        if not self.record.bounds_marginals or self._wanted is None or not len(self._wanted):
            return 0.0, 1.0
        lower, upper = self.record.marginal_lower, self.record.marginal_upper
        asked = np.repeat(np.bincount(self._wanted, minlength=len(self._sizes)), self._sizes)
        widest = np.where(asked, upper - lower, -1).argmax()
        return float(lower[widest]), float(upper[widest])


class SumQuestion(SumView):
    """The sum of some tables of logarithms over the allowed states, and perhaps marginals.

    Making one simplifies the tables, which on a large model belongs inside an engine.
    """

    def __init__(
        self,
        tables: Tables,
        allowed: Flags,
        inquiry: Inquiry,
        wanted: Ints | None = None,
        *,
        sum_too: bool = True,
        masks_stay: bool = False,
        stage: Ints | None = None,
        names: Variables | None = None,
        cache: PlanCache | None = None,
    ) -> None:
        """Without `sum_too` only the `wanted` marginals mean anything, and whether the sum is 0.

        `stage` suggests an order to min-fill; `names` are those of a user's own pseudo tree.
        """
        tables = without_masks(tables, allowed, inquiry, drop=not masks_stay)
        thorough = inquiry.settings.simplify
        if thorough:
            needed = zeros(0) if wanted is None else wanted
            tables, allowed = without_barren(tables, allowed, needed)
            if inquiry.method == "auto" and stage is None and not inquiry.division:
                tables, stage = regrouped(tables, allowed, needed, inquiry.budget.memory)
        self.problem, self._unrelated = simplify(tables, allowed, propagate=thorough), None
        if thorough and wanted is not None and not sum_too:
            self.problem, self._unrelated = separate(self.problem, wanted)
        self._numbers = kept = self.problem.origin.variables  # as `names` counts them
        self._names = Variables([]) if names is None else names
        self._cache = cache if self.problem.tables.number <= _MOST_CACHED else None
        self._stage = (
            None if stage is None else np.append(stage, stage.max())[np.minimum(kept, len(stage))]
        )
        own = None if wanted is None else np.flatnonzero(np.isin(kept, wanted))
        super().__init__(self.problem.tables.sizes, inquiry, own)
        self.constant = self.problem.constant
        if self.problem.impossible:
            self.record.prove(-math.inf)

    def engine(self, planning: float = math.inf) -> Engine[None]:
        yield from self.check_unrelated()
        if not self.record.exact and not len(self._sizes):
            self.record.prove(0.0, np.zeros(0))
            self._inquiry.stats.update({"width": 0, "height": 0} | self._inquiry.stats)
        if self.record.exact:
            return
        if division := self._inquiry.division:
            yield from division.sum(self.problem, self.record, self._wanted, self._stage)
        else:
            yield from sum_engine(self.goal(planning), self._inquiry)

    def check_unrelated(self) -> Engine[None]:
        """Prove the sum zero if the parts that were separated from the query have no world."""
        if self._unrelated and not (yield from is_possible(self._unrelated, self._inquiry.budget)):
            self.record.prove(-math.inf)
        self._unrelated = None

    def goal(self, planning: float = math.inf) -> Goal:
        own = self.problem.tables, self.record, self._wanted, self._stage, self._cache
        return Goal(*own, planning, self._inquiry.reserve, (self._names, self._numbers))

    def part(self, allowed: Flags, inquiry: Inquiry) -> "SumQuestion":
        """Return the question of the simplified tables' sum over only some of their states."""
        tables = self.problem.tables
        part = SumQuestion(tables, allowed, inquiry, stage=self._stage, names=self._names)
        part._numbers = self._numbers[part._numbers]
        return part

    def _lift(self, probabilities: Floats) -> Floats:
        return self.problem.origin.lift_states(probabilities)
