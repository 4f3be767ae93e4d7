"""Filtering live data, one step at a time."""

import logging
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from orand.inference.series.frontier import Roles
from orand.inference.series.plan import Plan
from orand.inference.series.sweeps import FILTER, FORWARD, new_room, sweep
from orand.inference.table_kernel import LOG_SUM
from orand.model.answers import LOG_TEN
from orand.model.dynamic import DynamicNetwork
from orand.model.errors import ImpossibleEvidence, InputError
from orand.model.evidence import evidence_of
from orand.model.networks import Model, logarithm
from orand.model.states import ByState
from orand.model.variables import Name
from orand.runtime.arrays import Floats
from orand.runtime.budget import Budget
from orand.runtime.kernels import expect
from orand.runtime.memory import DoesNotFit
from orand.solvers.inquiry import expect_model

log = logging.getLogger("orand.series")


class Tracker:
    """The posteriors of a dynamic network's present step, as findings arrive.

    Each step takes the same time, and nothing grows with their number.

    Parameters
    ----------
    model
        A `DynamicNetwork`.
    variables
        A name, or a list of names, whose posteriors are wanted. The default is all.

    Attributes
    ----------
    steps
        How many there have been.
    log10
        The logarithm of the probability of all findings so far.
    status
        "exact", or "estimated" if the model is too wide for that.

    Examples
    --------
    >>> tracker = Tracker(orand.load("examples/pump.xdsl"), "wear")
    >>> before = tracker.update({"noise": "quiet"})["wear"]["worn"]
    >>> tracker.update({"noise": "loud"})["wear"]["worn"] > before
    True
    """

    def __init__(self, model: Model, variables: Iterable[Name] | Name | None = None) -> None:
        self._model = model = expect_model("Tracker", model, DynamicNetwork, "a dynamic network")
        named, start = model.variables, model.variables.state_start.tolist()
        wanted = range(len(named)) if variables is None else named.indices(variables)
        self._wanted = [(named.name(v), named.values(v), start[v], start[v + 1]) for v in wanted]
        self._places = {
            (named.name(v), state): (v, place)
            for v in range(len(named))
            for place, state in enumerate(named.states(v))
        }
        self.steps, self.log10, self.status = 0, 0.0, "exact"
        self._start, self._asked = start, {v: start[-1] + start[v] for v in wanted}
        self._belief: Floats | None = None
        try:
            self._plan(set())
        except DoesNotFit as fault:
            from orand.batch.series.estimates import Projection

            log.warning("orand: %s, so this is an estimate", fault)
            self._projection, self.status = Projection(model, Budget()), "estimated"

    def _plan(self, weighed: set[int]) -> None:
        """Plan for likelihoods of these variables, and for states of the others. Logarithms serve
        every step, since none can be taken again if weights underflow."""
        count, start = len(self._model.variables), self._start
        columns = {v: v for v in range(count) if v not in weighed}
        roles = Roles(columns, (), {v: start[v] for v in weighed}, self._asked)
        plan = Plan(self._model, roles, Budget())
        program = plan.in_logarithms(LOG_SUM, self._model.tables.values)
        self._program = program._replace(sheet_width=2 * start[-1])
        self._weighed, self._work = weighed, 100 * plan.work
        states, fresh = np.zeros((count, 1), np.int64), np.ones(2, np.bool_)
        self._room, sheet, self._line = new_room(self._program, states, fresh, 1, 1)
        sheet.fill(0)
        self._likelihoods, self._posteriors = np.split(sheet[0], 2)
        self._lines = self._room.values[self._line :].reshape(2, -1)[:, : program.interface]

    def update(self, findings: Mapping[Any, Any] | None = None) -> dict[str, ByState[float]]:
        """Take one more step, and return `{variable: {state: probability}}` given all so far.

        Parameters
        ----------
        findings
            For each observed variable a state, a set of states or a likelihood. If they cannot
            follow the earlier ones, `ImpossibleEvidence` is raised and the step is not taken.
        """
        findings = {} if findings is None else findings
        if not hasattr(findings, "items"):
            raise InputError(f"findings are a dict by variable, not {type(findings).__name__}")
        shares = self._exactly(findings) if self.status == "exact" else self._projected(findings)
        self.steps += 1
        return {name: ByState(zip(states, shares[a:b])) for name, states, a, b in self._wanted}

    def _exactly(self, findings: Mapping[Any, Any]) -> list[float]:
        named, start, seen, others = self._model.variables, self._start, dict[int, int](), {}
        for name, value in findings.items():
            is_plain = isinstance(value, str | int | np.integer)
            found = self._places.get((name, str(value))) if is_plain else None
            if found and found[0] not in self._weighed:
                seen[found[0]] = found[1]
            else:
                others[name] = value
        likelihoods = evidence_of(named, others).likelihoods if others else {}
        for v in seen.keys() & likelihoods:
            raise InputError(f"{named.name(v)!r} is named twice")
        if not self._weighed.issuperset(likelihoods):
            self._plan(self._weighed.union(likelihoods))
        self._room.states.fill(-1)
        for v, state in seen.items():
            self._room.states[v, 0] = state
        for v in self._weighed:
            self._likelihoods[start[v] : start[v + 1]] = logarithm(likelihoods.get(v, 1))
        self._room.fresh[0] = self._belief is None
        self._lines[0] = 0 if self._belief is None else self._belief
        expect(self._work)
        stretch = self._program, self._room, 0, 1, self._line
        if (chance := sweep(*stretch, FORWARD)[1]) == -math.inf:
            raise ImpossibleEvidence(f"the findings of step {self.steps} have probability zero")
        sweep(*stretch, FILTER)
        self._belief = self._lines[1].copy()
        self.log10 += float(chance) / LOG_TEN
        shares: list[float] = np.exp(self._posteriors).tolist()
        for v, state in seen.items():
            shares[start[v] : start[v + 1]] = [0.0] * (start[v + 1] - start[v])
            shares[start[v] + state] = 1.0
        return shares

    def _projected(self, findings: Mapping[Any, Any]) -> list[float]:
        found = evidence_of(self._model.variables, findings).likelihoods
        chance = self._projection.log10_chance(self._belief, found)
        self._belief = self._projection.step(self._belief, found)
        self.log10 += chance
        shares: list[float] = self._belief.tolist()
        return shares
