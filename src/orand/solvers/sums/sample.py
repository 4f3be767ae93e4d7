"""Worlds drawn from the posterior: exact, or weighted where that is out of reach."""

import math
from collections.abc import Callable

import numpy as np

from orand.model.answers import Status
from orand.model.cnf import CNF
from orand.model.evidence import Evidence
from orand.model.networks import Network
from orand.model.samples import Samples
from orand.model.variables import Variables
from orand.problem.problem import simplify
from orand.problem.relevance import barren_tables, without
from orand.records.sum_record import Draws, SumRecord
from orand.runtime.arrays import Floats, Ints, Numbers, zeros
from orand.runtime.clock import off_the_clock
from orand.runtime.engine import Engine, finish
from orand.runtime.memory import require
from orand.runtime.randomness import stream
from orand.sampling.forward import draw_forward
from orand.solvers.inquiry import Inquiry
from orand.solvers.sums.auto import auto, weighted_worlds
from orand.solvers.sums.exact import Goal, eliminate
from orand.solvers.sums.hub import (
    ELIMINATING,
    network_of,
    refusal,
    require_room,
    reserve_network,
    without_masks,
)
from orand.solvers.sums.network_sum import Summable, starts_from_clauses, weights_of

METHODS = ("elimination", "importance", "sample-search")

_USUAL_BATCH, _BATCH_STATES = 1 << 15, 2e7
_BYTES_PER_DRAW = 400  # while one step is drawn
_COPIES = 6  # of a batch, as it goes back from view to view
_MOST_PLANNING = 3e9  # work


def draw_samples(model: Summable, evidence: Evidence, count: int, inquiry: Inquiry) -> Samples:
    drawing = _Drawing(model, evidence, count, inquiry)
    return inquiry.run(drawing.engine(), lambda: (0.0, math.inf), drawing.answer)


class _Drawing:
    """Holds the samples, a column each, as engines give them."""

    def __init__(self, model: Summable, evidence: Evidence, count: int, inquiry: Inquiry) -> None:
        if isinstance(model, CNF) and not starts_from_clauses(model, inquiry):
            model = network_of(model)
        self._model, self._evidence, self._count, self._inquiry = model, evidence, count, inquiry
        self._variables = _sampled_variables(model)
        if isinstance(model, Network):
            reserve_network(model, inquiry, marginals=False)
        self._random = np.random.default_rng(inquiry.budget.seed)
        self._record = SumRecord(zeros(0), False, inquiry.stats)
        self._states: Numbers = np.empty((len(self._variables), 0), np.uint8)  # those finished
        self._log_weights: list[Floats] = []

    def engine(self) -> Engine[None]:
        model = self._model
        yield from self._of_formula(model) if isinstance(model, CNF) else self._of_network(model)

    def _draws(self, sizes: Ints, lift: Callable[[Numbers, Numbers], None]) -> Draws:
        """Make room for samples of variables of these sizes, where `lift` writes each batch."""
        kind, inquiry = np.min_scalar_type(sizes.max(initial=1)), self._inquiry
        size = self._count * len(sizes) * kind.itemsize
        if inquiry.cap is None:
            require(
                2 * size, inquiry.budget.memory, f"drawing {self._count:,} samples", "ask for fewer"
            )
        inquiry.reserve(size)
        room = np.empty((len(sizes), self._count), kind)

        def keep(worlds: Numbers, log_weights: Floats | None) -> None:
            done = self._states.shape[1]
            lift(worlds, room[:, done : done + worlds.shape[1]])
            if log_weights is not None:
                self._log_weights.append(log_weights)
            self._states = room[: len(self._variables), : done + worlds.shape[1]]

        each = _BYTES_PER_DRAW + _COPIES * kind.itemsize * len(self._model.variables)
        most = max(int(0.2 * inquiry.budget.memory / each), 1)
        batch = max(int(min(_USUAL_BATCH, _BATCH_STATES / (len(sizes) + 1), most)), 1)
        return Draws(self._count, batch, most, self._random, keep)

    def _of_formula(self, model: CNF) -> Engine[None]:
        with off_the_clock():
            from orand.solvers.sums.formula_sum import FormulaSum

        shown = slice(None) if model.shown is None else model.shown
        draws = self._draws(
            self._variables.sizes, lambda worlds, out: np.copyto(out, worlds[shown])
        )
        asked = FormulaSum(model, self._evidence, self._inquiry, draws=draws)
        self._record = asked.view.record
        return asked.engine()

    def _of_network(self, network: Network) -> Engine[None]:
        """The ancestors of the evidence are drawn from their posterior, and the rest forwards."""
        inquiry = self._inquiry
        tables, allowed, stage = weights_of(network, self._evidence, any_costs=True)
        tables = without_masks(tables, allowed, inquiry)
        barren = barren_tables(tables, allowed, zeros(0))
        conditionals = tables.select(barren[::-1])
        conditionals = conditionals._replace(values=np.exp(conditionals.values))
        sizes, problem = tables.sizes, simplify(*without(tables, allowed, barren))
        tables, origin = problem.tables, problem.origin

        def lift(worlds: Numbers, out: Numbers) -> None:
            origin.lift_worlds(worlds, out)
            finish(draw_forward(conditionals, out, stream(int(self._random.integers(1 << 62)))))

        self._record = record = SumRecord(
            zeros(0), False, inquiry.stats, draws=self._draws(sizes, lift)
        )
        require_room(tables, inquiry, back=True)
        stage = None if stage is None else stage[origin.variables]
        goal = Goal(tables, record, stage=stage, planning=_MOST_PLANNING, reserve=inquiry.reserve)
        if problem.impossible:
            record.prove(-math.inf)
        elif not len(tables.sizes):
            inquiry.stats.update(width=0, height=0)
            yield from record.prove_empty()
        elif inquiry.method == "auto":
            yield from auto(goal, inquiry.budget, 0)
        elif inquiry.method == "elimination":
            yield from eliminate(goal, inquiry.budget)
        else:
            yield from weighted_worlds(goal, inquiry.budget, inquiry.settings.cluster_limit)

    def answer(self) -> Samples:
        if self._record.upper == -math.inf:
            raise refusal(self._model, self._evidence, self._inquiry)
        variables, states = self._variables, self._states.T
        if not self._log_weights and (len(states) or self._inquiry.method in ELIMINATING):
            status: Status = "exact" if len(states) == self._count else "bounded"
            return Samples(status=status, variables=variables, states=states)
        logs = np.concatenate([np.zeros(0), *self._log_weights])[: len(states)]
        weights = np.exp(logs - np.logaddexp.reduce(logs))
        effective = {"effective_samples": float(1 / (weights @ weights)) if len(logs) else 0.0}
        return Samples(
            status="estimated", variables=variables, states=states, weights=weights, stats=effective
        )


def _sampled_variables(model: Summable) -> Variables:
    """Return the model's variables, or the shown ones of a projected formula."""
    if not isinstance(model, CNF) or model.shown is None:
        return model.variables
    names = list(model.variables.each_name(model.shown.tolist()))
    return Variables(model.variables.sizes[model.shown], names)
