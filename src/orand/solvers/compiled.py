"""The questions that a compiled diagram answers, each in passes that are linear in its size."""

import itertools
import math
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

from orand.diagrams.algebra import constrained
from orand.diagrams.best_worlds import best_worlds
from orand.diagrams.circuit import Circuit, circuit_bytes
from orand.diagrams.growth import bytes_of
from orand.diagrams.passes import fold_logs, posterior, samples
from orand.diagrams.residues import solutions
from orand.model.answers import (
    LOG_TEN,
    Answer,
    ExplanationAnswer,
    MarginalsAnswer,
    PartitionAnswer,
    ProbabilityAnswer,
    Ranked,
    World,
)
from orand.model.diagram import DecisionDiagram
from orand.model.errors import ImpossibleEvidence
from orand.model.evidence import Evidence, evidence_of
from orand.model.samples import Samples
from orand.runtime.arrays import Floats, Ints, runs
from orand.runtime.engine import Engine, finish
from orand.runtime.memory import DoesNotFit
from orand.runtime.randomness import stream
from orand.runtime.stopping import Stopped, heed
from orand.runtime.whole_numbers import as_decimal
from orand.solvers.clash import clashing
from orand.solvers.compilation import completed, require_held, search_bytes
from orand.solvers.inquiry import Inquiry, probability_answer

A = TypeVar("A", bound=Answer)

_CELLS_AT_ONCE = 1 << 18  # of samples
_BYTES_A_VARIABLE, _BYTES_A_STATE = 130, 56
_BYTES_A_WORLD = 600  # of those listed, besides its states

# None for a diagram that has had one sum, for which laying it out would not have paid.
_circuits = weakref.WeakKeyDictionary[DecisionDiagram, Circuit | None]()


class DiagramQuery:
    """A diagram under evidence. Formulas are compiled into it; the rest are likelihoods."""

    def __init__(self, diagram: DecisionDiagram, evidence: Evidence, inquiry: Inquiry) -> None:
        self._whole, self.evidence, self.inquiry = diagram, evidence, inquiry
        if evidence.formulas:
            memory = inquiry.budget.memory - search_bytes(diagram.variables)
            diagram = completed(constrained(diagram, evidence.formulas, memory), inquiry)
        self.diagram, start = diagram, diagram.variables.state_start
        self.likelihood = np.ones(start[-1])
        for variable, weights in evidence.likelihoods.items():
            self.likelihood[start[variable] : start[variable + 1]] = weights
        inquiry.stats["nodes"] = diagram.nodes
        self.held = 8 * (len(diagram.log_weight) + diagram.nodes)  # bytes, by one pass
        self.held += bytes_of(*diagram.graph) * (diagram is not self._whole)
        inquiry.reserve(0, self.held)

    @property
    def circuit(self) -> Circuit:
        if (circuit := _circuits.get(self.diagram)) is None:
            self.inquiry.reserve(0, self.held + circuit_bytes(self.diagram))
            circuit = _circuits[self.diagram] = Circuit(self.diagram)
        return circuit

    def log_sum(self, likelihood: Floats | None = None) -> float:
        diagram, likelihood = self.diagram, self.likelihood if likelihood is None else likelihood
        if diagram in _circuits and self.held + circuit_bytes(diagram) < self.inquiry.budget.memory:
            return self.circuit.log_sum(likelihood)
        _circuits.setdefault(diagram)
        return posterior(diagram, likelihood).log_sum

    def require_held(self, log_weight: float) -> None:
        require_held(log_weight - self._whole.log_weight[-1])

    def refusal(self) -> ImpossibleEvidence:
        def refuted(part: Evidence) -> bool:
            return DiagramQuery(self._whole, part, self.inquiry).log_sum() == -math.inf

        return clashing(self.evidence, refuted, self.inquiry)

    def _sum_answer(self, log_sum: float, digits: str | None = None) -> PartitionAnswer:
        value = log_sum / LOG_TEN
        return PartitionAnswer(
            status="exact", log10=value, log10_lower=value, log10_upper=value, count=digits
        )

    def partition(self) -> PartitionAnswer:
        return self._sum_answer(self.log_sum())

    def count(self) -> PartitionAnswer:
        log_sum = self.log_sum()
        if self.diagram.weighted or self.evidence.soft():
            return self._sum_answer(log_sum)
        number = finish(solutions(self.diagram, self.likelihood > 0, log_sum))
        digits = str(as_decimal(number))  # `str` refuses long integers
        return self._sum_answer(math.log(number) if number else -math.inf, digits)

    def probability(self, event: str | Mapping[Any, Any]) -> ProbabilityAnswer:
        variables = self.diagram.variables
        both = evidence_of(variables, event)  # in which mere states need no APPLY
        for variable, weights in self.evidence.likelihoods.items():
            both.likelihoods[variable] = weights * both.likelihoods.get(variable, 1.0)
        if (whole := self.log_sum()) == -math.inf:
            raise self.refusal()
        log = min(DiagramQuery(self.diagram, both, self.inquiry).log_sum() - whole, 0.0)
        return probability_answer("exact", log, log, log)

    def marginals(self, wanted: Ints, joint: bool) -> MarginalsAnswer:
        named = self.diagram.variables
        if (values := self.circuit.marginals(self.likelihood)) is None:
            raise self.refusal()
        together = self._joint(wanted, self.log_sum()) if joint else None
        return MarginalsAnswer(
            status="exact",
            variables=named,
            wanted=wanted,
            numbers=(values, values, values),
            joint_numbers=None if together is None else (together, together, together),
        )

    def _joint(self, wanted: Ints, log_sum: float) -> Floats:
        """Return the joint posterior of the wanted variables, by a pass for each assignment."""
        named = self.diagram.variables
        sizes, start = named.sizes[wanted].tolist(), named.state_start
        none, entries = self.likelihood.copy(), np.empty(math.prod(sizes))
        none[runs(start, wanted)[1]] = 0.0
        for entry, states in enumerate(itertools.product(*map(range, sizes))):
            heed()
            likelihood, places = none.copy(), start[wanted] + states
            likelihood[places] = self.likelihood[places]
            entries[entry] = min(math.exp(self.log_sum(likelihood) - log_sum), 1.0)
        return entries

    def mpe(self, most: int) -> ExplanationAnswer:
        """Return the `most` best worlds, or as many as time and memory allow."""
        diagram, budget = self.diagram, self.inquiry.budget
        first, ranked, complete = diagram.variables.state_start[:-1], [], False
        room = int(max(budget.memory - self.held, 0) / (_BYTES_A_WORLD + 16 * len(first))) + 1
        try:
            for world in best_worlds(diagram, self.likelihood, min(most, room)):
                log = diagram.log_weight_of(world) + np.log(self.likelihood[first + world]).sum()
                if diagram.has_masks:
                    self.require_held(log)
                ranked.append(Ranked(World(diagram.variables, world), log10=float(log) / LOG_TEN))
            complete = most <= room or len(ranked) < room
        except Stopped:
            if not ranked:
                raise
        if not ranked:
            raise self.refusal()
        ranked.sort(key=lambda each: each.log10 or 0.0, reverse=True)
        value = ranked[0].log10 or 0.0
        return ExplanationAnswer(
            status="exact" if complete else "bounded",
            log10=value,
            log10_lower=value,
            log10_upper=value,
            world=ranked[0].world,
            top=ranked if most > 1 else None,
        )

    def sample(self, wanted: int) -> Samples:
        """Return `wanted` exact draws, or as many as time allows."""
        variables, budget = self.diagram.variables, self.inquiry.budget
        kind = np.min_scalar_type(variables.sizes.max(initial=1))
        room = max(budget.memory - self.held, budget.memory / 8) / 2
        if wanted * len(variables) * kind.itemsize > room:
            raise DoesNotFit(f"{wanted:,} samples of this model need more memory than there is")
        given, random = posterior(self.diagram, self.likelihood), stream(budget.seed)
        if given.log_sum == -math.inf:
            raise self.refusal()
        states, done = np.empty((wanted, len(variables)), kind), 0
        step = max(min(_CELLS_AT_ONCE, budget.memory // 32) // max(len(variables), 1), 1)
        with suppress(Stopped):
            while done < wanted:
                some = states[done : done + step]
                some[:] = samples(self.diagram, given, len(some), random)
                done += len(some)
        return Samples(
            status="exact" if done == wanted else "bounded",
            variables=variables,
            states=states[:done],
        )


def on_diagram(
    work: Callable[[DiagramQuery], A],
    diagram: DecisionDiagram,
    evidence: Evidence,
    inquiry: Inquiry,
) -> A:
    """Return the answer that `work` reads from the diagram, within the inquiry's limits."""
    variables = diagram.variables
    own = _BYTES_A_VARIABLE * len(variables) + _BYTES_A_STATE * int(variables.state_start[-1])
    inquiry.reserve(own + bytes_of(*diagram.graph))

    def engine() -> Engine[A]:
        yield from ()
        query = DiagramQuery(diagram, evidence, inquiry)
        if diagram.has_masks:
            agreeing = np.where(query.likelihood, 0.0, -np.inf)
            query.require_held(fold_logs(query.diagram, agreeing, maximise=True)[0])
        return work(query)

    answer = completed(engine(), inquiry, "answer")
    value = getattr(answer, "value" if isinstance(answer, ProbabilityAnswer) else "log10", 0.0)
    return inquiry.stamped(answer, (value, value))
