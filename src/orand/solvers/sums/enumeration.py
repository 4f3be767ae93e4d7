"""The method `worlds`: a sum, posteriors or an event's probability, under Poole's (1996) bounds.

Where the worlds found weigh W, those of them with some outcome g weigh W(g), and the queue Q,

    W <= the sum <= W + Q,    W(g) / (W + Q) <= P(g given the evidence) <= (W(g) + Q) / (W + Q).

The estimate shares Q equally among the outcomes. For two that is the midpoint, whose error is at
most Q / 2 (W + Q).
"""

import dataclasses
import functools
import math
from typing import Any

import numpy as np

from orand.model.answers import (
    LOG_TEN,
    Enumerated,
    MarginalsAnswer,
    PartitionAnswer,
    ProbabilityAnswer,
    Status,
    World,
)
from orand.model.cnf import CNF
from orand.model.evidence import Evidence
from orand.model.formulas import Formula
from orand.model.networks import BayesianNetwork, MarkovNetwork
from orand.problem.problem import decompose
from orand.runtime.arrays import Flags, Floats, Ints, ints, starts, zeros
from orand.runtime.engine import Engine, Task
from orand.runtime.memory import floored, require
from orand.search.sums.possible_worlds import OPEN, Tally, enumerate_worlds, flattened
from orand.search.sums.world_tree import world_tree
from orand.solvers.inquiry import Inquiry, most_listed, probability_answer
from orand.solvers.sums.hub import (
    SumView,
    network_of,
    refusal,
    reserve_network,
    without_masks,
)
from orand.solvers.sums.marginals import joint_answer, single_answer
from orand.solvers.sums.network_sum import Summable, weights_of

_PATIENCE = 1e10  # work, where nothing else says when to stop
_EPSILON = 2.0**-51
_WORLD_BYTES, _STATE_BYTES, _OUTCOME_BYTES = 600, 96, 120


def sum_by_worlds(model: Summable, evidence: Evidence, inquiry: Inquiry) -> PartitionAnswer:
    asked = _Enumeration(model, evidence, inquiry)
    return inquiry.run(
        asked.engine(),
        lambda: asked.sum().log10()[1:],
        lambda: dataclasses.replace(asked.sum().answer(), **asked.shown()),
    )


def posteriors_by_worlds(
    model: Summable, evidence: Evidence, wanted: Ints, joint: bool, inquiry: Inquiry
) -> MarginalsAnswer:
    asked = _Enumeration(model, evidence, inquiry, wanted, joint)

    def answer() -> MarginalsAnswer:
        asked.refuse_if_impossible()
        plain = (joint_answer if joint else single_answer)(
            asked.posteriors(), model.variables, wanted
        )
        return dataclasses.replace(plain, **asked.shown())

    return inquiry.run(asked.engine(), lambda: asked.posteriors().widest_marginal(), answer)


def probability_by_worlds(
    model: Summable, evidence: Evidence, event: Formula, inquiry: Inquiry
) -> ProbabilityAnswer:
    asked = _Enumeration(model, evidence, inquiry, ints(event.scope), event=event)

    def logs() -> list[float]:
        masses = asked.tally.by_outcome[1:] if asked.tally else np.array([-math.inf])
        return np.concatenate(asked.shares(masses, ints([2]))).tolist()  # type: ignore[no-any-return]

    def answer() -> ProbabilityAnswer:
        asked.refuse_if_impossible()
        status: Status = "exact" if asked.is_exact else "bounded"
        return probability_answer(status, *logs(), **asked.shown())

    return inquiry.run(asked.engine(), lambda: (math.exp(logs()[1]), math.exp(logs()[2])), answer)


class _Enumeration:
    """The latest tally of a question, read in the model's terms. There is none at first."""

    def __init__(
        self,
        model: Summable,
        evidence: Evidence,
        inquiry: Inquiry,
        wanted: Ints | None = None,
        joint: bool = False,
        event: Formula | None = None,
    ) -> None:
        self._network = network_of(model) if isinstance(model, CNF) else model
        self._evidence, self._inquiry, self._event = evidence, inquiry, event
        self._wanted, self._joint = zeros(0) if wanted is None else wanted, joint
        self._sizes = model.variables.sizes
        self._outcomes = 2 if event else math.prod(self._sizes[self._wanted].tolist() * joint)
        self.tally: Tally | None = None
        self._constant = self._reach = self._terms = 0.0
        reserve_network(self._network, inquiry, marginals=True)
        what = f"the joint posterior of {self._outcomes:,} assignments"
        require(_OUTCOME_BYTES * self._outcomes, floored(inquiry.budget.memory), what)
        inquiry.reserve(_OUTCOME_BYTES * self._outcomes + 100 * int(self._sizes.sum()))

    def engine(self) -> Engine[None]:
        network, inquiry = self._network, self._inquiry
        if isinstance(network, MarkovNetwork):
            tables, allowed, _, _ = decompose(network, self._evidence, maximise=True)
        else:
            tables, allowed, _ = weights_of(network, self._evidence)
        tables = without_masks(tables, allowed, inquiry, drop=self._event is None)
        stride = zeros(len(self._sizes) * self._joint)
        if self._joint:
            stride[self._wanted] = self._outcomes // np.cumprod(self._sizes[self._wanted])
        is_bayesian = isinstance(network, BayesianNetwork)
        tree, self._constant = world_tree(tables, allowed, self._wanted, stride, is_bayesian)
        self._reach, self._terms = max(tree.rest[0], 0), 4 * (tables.number + len(allowed))
        # With one more than all there are, the list never fills, and so the queue is emptied.
        listed = int(most_listed(inquiry.settings.worlds or 0, np.append(tables.sizes, 2)))
        needed = listed * (_WORLD_BYTES + _STATE_BYTES * len(tables.sizes))
        require(needed, inquiry.budget.memory, f"a list of {listed:,} worlds", "ask for fewer")
        inquiry.reserve(needed, tables.nbytes)
        event = flattened(self._event.root if self._event else None)
        task = Task(
            enumerate_worlds(tree, event, self._outcomes, listed, self._note, inquiry.stats)
        )
        has_end = listed or inquiry.gap or inquiry.budget.time < math.inf
        yield from task.advance(math.inf if has_end else _PATIENCE)

    def _note(self, tally: Tally) -> None:
        self.tally = tally

    @property
    def is_exact(self) -> bool:
        return self.tally is not None and self.tally.queued == -math.inf

    def refuse_if_impossible(self) -> None:
        if self.tally and self.is_exact and not self.tally.number:
            raise refusal(self._network, self._evidence, self._inquiry)

    def _widened(self, masses: Floats | float, sign: int) -> Any:
        """Return masses less, or more, by all that their sums may have been rounded."""
        assert self.tally
        error = _EPSILON * (self._terms + self.tally.nodes * int(self._sizes.max(initial=1)))
        return masses + sign * error * (1 + self._reach + np.abs(np.nan_to_num(masses, neginf=0.0)))

    def sum(self) -> SumView:
        view = SumView(zeros(0), self._inquiry, None)
        view.constant, view.record.stand_in = self._constant, "middle"
        if self.tally and self.is_exact:
            view.record.prove(self.tally.found)
        elif self.tally:
            most = float(np.logaddexp(self.tally.found, self.tally.queued))
            lower, upper = self._widened(self.tally.found, -1), self._widened(most, 1)
            view.constant = 0
            view.record.bound_nearly(float(lower), float(upper), self._constant)
        return view

    def shares(self, masses: Floats, outcomes: Ints) -> tuple[Floats, Floats, Floats]:
        """Return the logarithms of the estimates and the bounds of some outcomes' posteriors, from
        the masses found for them and the number of outcomes among which each is."""
        if not self.tally or not self.tally.number:
            return -np.log(outcomes), np.full(len(masses), -math.inf), np.zeros(len(masses))
        queued, total = self.tally.queued, float(np.logaddexp(self.tally.found, self.tally.queued))
        value = np.minimum(np.logaddexp(masses, queued - np.log(outcomes)) - total, 0)
        if self.is_exact:
            return value, value, value
        lower = self._widened(masses, -1) - self._widened(total, 1)
        upper = self._widened(np.logaddexp(masses, queued), 1) - self._widened(total, -1)
        return value, lower, np.minimum(upper, 0)

    def posteriors(self) -> SumView:
        """Return the view of the wanted variables or, for a joint posterior, of their merger."""
        sizes, wanted, allowed = self._sizes, self._wanted, self._evidence.allowed()
        masses = self.tally.by_state[: len(allowed)] if self.tally else np.zeros(len(allowed))
        if self._joint:
            each: list[Flags] = np.split(allowed, starts(sizes)[1:-1])
            allowed = functools.reduce(np.logical_and.outer, (each[v] for v in wanted)).ravel()
            sizes, wanted = ints([self._outcomes]), ints([0])
            masses = self.tally.by_outcome if self.tally else np.zeros(self._outcomes)
        # What the evidence rules out gets nothing of the queue.
        outcomes = np.repeat(np.diff(starts(allowed)[starts(sizes)]), sizes)
        value, lower, upper = np.exp(self.shares(masses, np.maximum(outcomes, 1)))
        is_known = ~allowed | (outcomes == 1)
        value[is_known] = lower[is_known] = upper[is_known] = allowed[is_known]
        view = SumView(sizes, self._inquiry, wanted)
        record = view.record
        record.marginals, record.marginal_lower, record.marginal_upper = value, lower, upper
        record.bounds_marginals, record.exact = True, self.is_exact
        return view

    def shown(self) -> dict[str, Any]:
        """Return the keys that the method adds to an answer."""
        if not (tally := self.tally):
            return {}
        variables, worlds = self._network.variables, []
        for world, mass, outcome in zip(tally.worlds, tally.masses.tolist(), tally.outcomes):
            chosen = np.flatnonzero(world[: len(variables)] != OPEN)
            holds = bool(outcome) if self._event else None
            log10 = (mass + self._constant) / LOG_TEN
            worlds.append(Enumerated(World(variables, world, chosen), log10, holds))
        return {
            "worlds": worlds if self._inquiry.settings.worlds else None,
            "log10_found": (tally.found + self._constant) / LOG_TEN,
            "log10_queued": (tally.queued + self._constant) / LOG_TEN,
            "stats": {"worlds": tally.number},
        }
