"""The engine of `explain`: two gradients, of the worlds outside the event and of those inside.

A finding stays a table of its own, whose derivatives add up to the sum without it.
An entry times its derivative gives the marginals on each side, and so the worth of each test. Where
the whole network is too wide for that, only the parameters come from gradients, over the ancestors
of the event and the evidence, and the rest from ordinary questions.
"""

import functools
import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from orand.inference.beliefs import variable_marginals
from orand.learning.answers import SensitivityAnswer
from orand.learning.derivatives import Derivatives, tabulated
from orand.learning.sensitivity import covariation, mutual_information, shares
from orand.learning.settings import settings
from orand.model.compact import CompactFactor, logarithm
from orand.model.evidence import Evidence, event_of
from orand.model.formulas import Atom, Formula, junction, negation, parts_of
from orand.model.networks import BayesianNetwork, MarkovNetwork
from orand.model.tables import Tables, pack
from orand.model.variables import Variables
from orand.problem.decomposition import with_indicator
from orand.problem.penalties import fits_one_scale
from orand.problem.problem import decompose
from orand.problem.relevance import barren_tables, without
from orand.queries.marginals import marginals
from orand.queries.probability import Probability
from orand.runtime.arrays import Flags, Floats, Ints, ints, owners, starts
from orand.runtime.engine import Engine
from orand.solvers.inquiry import Inquiry
from orand.solvers.sums.hub import refusal, reserve_network

Event: TypeAlias = str | Mapping[Any, Any]

_SIDES = logarithm(np.eye(2))  # the entries of the indicator's table, outside and inside


def _without_findings(formula: CompactFactor) -> CompactFactor:
    """Return a formula less what it says of single variables, which the likelihoods hold too."""
    if not isinstance(formula, Formula):
        return formula
    parts = parts_of(formula.root, conjunctive=True)
    return Formula(junction(True, (p for p in parts if not isinstance(p, Atom))), str(formula))


def _strongest(strengths: Floats, top: int) -> Ints:
    """Return the places of the largest, in order. Those equal but for rounding keep their order."""
    with np.errstate(over="ignore"):
        keys = -strengths.astype(np.float32) if strengths.max(initial=0) > 1e-20 else -strengths
    chosen = np.arange(len(keys))
    if top < len(keys):
        chosen = np.flatnonzero(keys <= np.partition(keys, top - 1)[top - 1])
    return chosen[np.argsort(keys[chosen], kind="stable")[:top]]


def _labels(variables: Variables, tables: Tables, entries: Ints) -> list[str]:
    """Return "P(x=a | p=b, q=c)" for each entry, joined from a text for its state and its row."""
    owner = owners(tables.start)[entries]
    is_named = np.bincount(owner, minlength=tables.number) > 0
    widths = tables.sizes[tables.children()]
    heads, tails = list[str](), list[str]()

    @functools.cache
    def pairs(variable: int) -> list[str]:
        return [f"{variables.name(variable)}={state}" for state in variables.states(variable)]

    for table in np.flatnonzero(is_named).tolist():
        *parents, child = map(pairs, tables.scope_of(table).tolist())
        heads += [f"P({pair}" for pair in child]
        rows = itertools.product(*parents)
        tails += [f" | {', '.join(row)})" for row in rows] if parents else [")"]
    row, state = np.divmod(entries - tables.start[owner], widths[owner])
    state += starts(widths * is_named)[owner]
    row += starts(np.diff(tables.start) // widths * is_named)[owner]
    return list((np.array(heads, object)[state] + np.array(tails, object)[row]).tolist())


class Explanation:
    """The engine, and its record."""

    def __init__(
        self, model: MarkovNetwork, evidence: Evidence, event: Event, top: int, inquiry: Inquiry
    ) -> None:
        self._question, self._event = Probability(event), event_of(model.variables, event)
        reserve_network(model, inquiry, marginals=True)
        inquiry.reserve(6 * model.tables.values.nbytes, 17 * model.tables.values.nbytes)
        self._model, self._variables, self._inquiry = model, model.variables, inquiry
        self._evidence = replace(evidence, formulas=[*map(_without_findings, evidence.formulas)])
        self._top, self._is_bayesian = top, isinstance(model, BayesianNetwork)
        gates = model.gates if isinstance(model, BayesianNetwork) else ()
        self._network = tabulated(model, lambda factor: factor in gates and self._is_small(factor))
        self.answer = SensitivityAnswer(
            status="bounded",
            event=str(self._event),
            value=None,
            lower=0.0,
            upper=1.0,
            findings={},
            tests={},
            parameters={},
        )

    def _is_small(self, factor: CompactFactor) -> bool:
        sizes = self._variables.sizes[list(factor.scope)].tolist()
        return not isinstance(factor, Formula) and math.prod(sizes) <= settings.gate_entries

    def engine(self) -> Engine[None]:
        is_done = fits_one_scale(self._model) and (yield from self._at_once())
        if is_done or (yield from self._in_parts()):
            self._note(status="exact")

    def _at_once(self) -> Engine[bool]:
        """Read everything off the gradients of the whole network, unless that is too wide."""
        likelihoods = self._evidence.likelihoods
        tables, allowed, stage = self._tables(replace(self._evidence, likelihoods={}), likelihoods)
        derivatives, most = Derivatives(tables, allowed, stage), settings.whole_work
        if (yield from derivatives.prepare(self._inquiry.budget, 2, most / 10)) > most:
            return False
        log_sums, logs = yield from self._both_sides(derivatives, tables)
        value = float(shares(log_sums)[1])
        self._note(value=value, lower=value, upper=value)
        start = tables.start[-2 - len(likelihoods) : -1]
        leaves = np.logaddexp.reduceat(logs[:, start[0] : start[-1]], start[:-1] - start[0], axis=1)
        self._note_findings(shares(leaves)[1])
        each_side = []
        for side, log_sum in enumerate(log_sums.tolist()):
            tables.values[-2:] = _SIDES[side]
            beliefs = np.exp(tables.values + logs[side] - (log_sum if log_sum > -math.inf else 0))
            each_side.append(variable_marginals(tables, beliefs)[: self._variables.state_start[-1]])
        self._note_tests(shares(log_sums), np.array(each_side))
        self._note_parameters(tables, log_sums, logs)
        return True

    def _in_parts(self) -> Engine[bool]:
        """Ask a question for each finding and each side. Return whether all were answered."""
        evidence = self._evidence
        whole = self._probability(evidence)
        self._note(value=whole.value, lower=whole.lower, upper=whole.upper)
        if whole.status != "exact":
            return False
        values = []
        for variable in evidence.likelihoods:
            yield 1_000_000
            rest = {v: own for v, own in evidence.likelihoods.items() if v != variable}
            part = self._probability(replace(evidence, likelihoods=rest))
            if part.status != "exact":
                return False
            values.append(part.value)
        self._note_findings(np.array(values))
        sides = np.array([-math.expm1(whole.log10 * math.log(10)), whole.value])
        each_side = np.zeros((2, self._variables.state_start[-1]))
        for side, node in enumerate((negation(self._event.root), self._event.root)):
            yield 1_000_000
            if sides.min() > 0:
                more = [*evidence.formulas, Formula(node, str(self._event))]
                found = marginals(self._model, **self._options(replace(evidence, formulas=more)))
                if found.status != "exact":
                    return False
                each_side[side] = found.numbers[0][: each_side.shape[1]]  # less any auxiliary
        self._note_tests(sides, each_side)
        if self._is_bayesian:
            yield from self._parameters_of_ancestors()
        return True

    def _probability(self, evidence: Evidence) -> Any:
        return self._question.ask(self._model, self._options(evidence))

    def _parameters_of_ancestors(self) -> Engine[None]:
        """A barren variable's rows sum to 1 however they vary, so their derivatives are zero."""
        tables, allowed, stage = self._tables(self._evidence, {})
        barren = barren_tables(tables, allowed, ints([len(tables.sizes) - 1]))
        chosen = np.delete(np.arange(tables.number), barren)
        derivatives = Derivatives(tables, without(tables, allowed, barren)[1], stage, chosen)
        yield from derivatives.prepare(self._inquiry.budget, 2)
        self._note_parameters(tables, *(yield from self._both_sides(derivatives, tables)))

    def _options(self, evidence: Evidence) -> dict[str, Any]:
        budget = self._inquiry.budget
        limits = {"memory": budget.memory_cap, "threads": budget.threads, "seed": budget.seed}
        return {"given": evidence, "time": max(budget.left(), 0), **limits}

    def _tables(
        self, evidence: Evidence, leaves: dict[int, Floats]
    ) -> tuple[Tables, Flags, Ints | None]:
        """Return the network's tables, then one for each leaf, and last the indicator's."""
        tables, allowed, _, stage = decompose(self._network, evidence)
        tables, allowed, indicator = with_indicator(tables, allowed, self._event)
        unary = [([variable], logarithm(weights)) for variable, weights in leaves.items()]
        unary.append(([indicator], np.zeros(2)))
        return tables.joined(pack(tables.sizes, unary, np.float64)), allowed, stage

    def _both_sides(
        self, derivatives: Derivatives, tables: Tables
    ) -> Engine[tuple[Floats, Floats]]:
        log_sums, logs = np.empty(2), np.empty((2, len(tables.values)))
        self._inquiry.stats["width"] = derivatives.plan.width if derivatives.plan else 0
        for side in range(2):
            tables.values[-2:] = _SIDES[side]
            log_sums[side], logs[side] = yield from derivatives.at(tables.values)
        if log_sums.max() == -math.inf:
            raise refusal(self._model, self._evidence, self._inquiry)
        return log_sums, logs

    def _note(self, **parts: Any) -> None:
        self.answer = replace(self.answer, **parts)

    def _ranked(self, variables: Iterable[int], values: Floats, strengths: Floats) -> Any:
        listed, name = list(variables), self._variables.name
        return {name(listed[k]): float(values[k]) for k in _strongest(strengths, self._top)}

    def _note_findings(self, values: Floats) -> None:
        effects = np.abs(values - (self.answer.value or 0.0))
        self._note(findings=self._ranked(self._evidence.likelihoods, values, effects))

    def _note_tests(self, sides: Floats, each_side: Floats) -> None:
        start, likelihoods = self._variables.state_start, self._evidence.likelihoods
        observed = [v for v, weights in likelihoods.items() if np.count_nonzero(weights) == 1]
        unobserved = np.delete(np.arange(len(self._variables)), observed)
        bits = mutual_information(sides, each_side, start)[unobserved]
        self._note(tests=self._ranked(unobserved.tolist(), bits, bits))

    def _note_parameters(self, tables: Tables, log_sums: Floats, logs: Floats) -> None:
        own = self._network.tables
        if self._is_bayesian and own.number:
            own = own._replace(values=tables.values[: own.start[-1]])
            changes = covariation(own, log_sums, logs[:, : own.start[-1]])
            chosen = _strongest(np.abs(changes), self._top)
            labels = _labels(self._variables, own, chosen)
            self._note(parameters=dict(zip(labels, changes[chosen].tolist())))
