"""Sums in pieces: their bounds add up, and their posteriors mix by weight."""

import base64
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from orand.model.answers import LOG_TEN
from orand.model.tables import Tables
from orand.parallel.attempts import Attempt, Found
from orand.parallel.following import along_tree, stage_of
from orand.parallel.splitting import (
    ELIMINATION,
    SEARCH,
    Space,
    required,
    space_of_booleans,
    space_of_tables,
)
from orand.propagation.weighted_clauses import WeightedClauses
from orand.records.sum_record import SumRecord
from orand.runtime.arrays import Flags, Floats, Ints, full
from orand.runtime.engine import Engine
from orand.runtime.whole_numbers import as_int
from orand.solvers.inquiry import Inquiry
from orand.solvers.sums.formula_sum import count_of_formula
from orand.solvers.sums.hub import SumQuestion

_ROUNDING = 1e-12  # by which bounds on a mixture are widened
_REPLANNING = 0.005  # of the allowance, for a piece that has been told of a tree
_ANY = np.array([[0.0], [1.0], [math.nan]])


def _mixed(one: Floats, other: Floats, odds: float) -> Floats:
    """Return the mixture of two posteriors whose weights have the logarithmic ratio `odds`."""
    shares = np.exp(-np.logaddexp(0.0, [-odds, odds]))
    mixture: Floats = shares[0] * one + shares[1] * other
    return mixture


class Mass(NamedTuple):
    """Logarithms of the weight of some worlds. An estimate that is not known is NaN."""

    lower: float = -math.inf
    upper: float = math.inf
    estimate: float = math.nan
    posterior: Floats = _ANY  # among them: rows of lower bounds, upper bounds and estimates
    number: int | None = None  # once all is proved: how many they are, or 0 if they are weighted

    def plus(self, other: "Mass") -> "Mass":
        if -math.inf in (self.upper, other.upper):
            return other if self.upper == -math.inf else self
        number = None if self.number is None or other.number is None else self.number + other.number
        with np.errstate(invalid="ignore"):
            lower, upper, estimate = np.logaddexp(self[:3], other[:3]).tolist()
            if self.posterior.size == other.posterior.size == _ANY.size:
                return Mass(lower, upper, estimate, _ANY, number)
            mixture = _mixed(self.posterior, other.posterior, self.estimate - other.estimate)
        if number is not None:
            return Mass(lower, upper, estimate, mixture, number)
        # A mixture is linear in its shares, so its extremes lie at those of the odds.
        odds = (self.lower - other.upper, self.upper - other.lower)
        ends = np.array([_mixed(self.posterior, other.posterior, each) for each in odds])
        least, most = ends[:, 0].min(axis=0) - _ROUNDING, ends[:, 1].max(axis=0) + _ROUNDING
        return Mass(lower, upper, estimate, np.array([least, most, mixture[2]]))

    def meet(self, newer: "Mass") -> "Mass":
        if self.number is not None or newer.number is not None:
            return newer if self.number is None else self
        posterior, new = self.posterior, newer.posterior
        if new.size > _ANY.size:
            least, most = np.maximum(posterior[0], new[0]), np.minimum(posterior[1], new[1])
            posterior = np.array([least, most, np.where(np.isnan(new[2]), posterior[2], new[2])])
        estimate = self.estimate if math.isnan(newer.estimate) else newer.estimate
        return Mass(max(self.lower, newer.lower), min(self.upper, newer.upper), estimate, posterior)

    def to_json(self) -> Any:
        floats = np.append(self[:3], self.posterior).astype("<f8").tobytes()
        number = None if self.number is None else hex(self.number)
        return [base64.b64encode(floats).decode(), number]


_NOTHING = Mass(-math.inf, -math.inf, -math.inf, number=0)


def _mass(log10: tuple[float | None, float, float], posterior: Floats, number: int | None) -> Found:
    estimate, lower, upper = (math.nan if each is None else LOG_TEN * each for each in log10)
    mass = _NOTHING if upper == -math.inf else Mass(lower, upper, estimate, posterior, number)
    return Found(mass)


class Sum:
    """The sum of tables of logarithms, and the marginals of the `wanted` variables."""

    grain, ways = ELIMINATION, 1

    def __init__(
        self, tables: Tables, wanted: Ints | None, stage: Ints | None, labels: Ints
    ) -> None:
        self._tables, self._wanted, self._stage, self.labels = tables, wanted, stage, labels
        self.sizes, self.allowed = tables.sizes, np.ones(tables.sizes.sum(), np.bool_)

    def space(self) -> Space:
        return space_of_tables(self._tables)

    def begin(
        self, allowed: Flags, attempt: Attempt, inquiry: Inquiry
    ) -> tuple[Engine[None], Callable[[], Found]]:
        tables, wanted, tree = self._tables, self._wanted, attempt.tree
        stage = self._stage if tree is None else stage_of(tables, tree.steps)
        question = SumQuestion(tables, allowed, inquiry, wanted, stage=stage)
        followed: Found | None = None

        def engine() -> Engine[None]:
            nonlocal followed
            if tree is None:
                yield from question.engine()
            elif found := (
                yield from along_tree(tables, allowed, wanted, tree, attempt.allowance, inquiry)
            ):
                log_sum, marginals = found
                posterior = _ANY if marginals is None else np.array([marginals] * 3)
                followed = _mass((log_sum / LOG_TEN,) * 3, posterior, 0)
            else:
                yield from question.engine(_REPLANNING * attempt.allowance)

        def read() -> Found:
            exact, posterior = question.record.exact, _ANY
            if wanted is not None and not question.impossible:
                posterior = np.array(question.marginals())[[1, 2, 0]]
            return _mass(question.log10(), posterior, 0 if exact else None)

        return engine(), lambda: followed or read()


class Count:
    """The count of a formula. A variable that it hides cannot be split: a solution might extend to
    both of its states."""

    grain, ways = SEARCH, 1

    def __init__(self, formula: WeightedClauses, labels: Ints) -> None:
        self._formula, self.labels, count = formula, labels, len(formula.shown)
        self.sizes, self.allowed = full(count, 2), np.ones(2 * count, np.bool_)

    def space(self) -> Space:
        return space_of_booleans(self._formula.shown, self._formula.clauses, self._formula.hard())

    def begin(
        self, allowed: Flags, attempt: Attempt, inquiry: Inquiry
    ) -> tuple[Engine[None], Callable[[], Found]]:
        view, engine = count_of_formula(self._formula.requiring(required(allowed)), inquiry)

        def read() -> Found:
            number = as_int(str(view.record.number or 0)) if view.record.exact else None
            return _mass(view.log10(), _ANY, number)

        return engine, read


class Scale(NamedTuple):
    """What the masses of a simplified problem mean for its model."""

    constant: float = 0.0  # the logarithm of the weight that simplification took from every world
    part: str | None = None  # a digest of the variables that are summed, if some are left out
    states: Sequence[int] = ()  # the label of each column of a posterior
    wanted: Sequence[int] = ()  # those of them that were asked about


class Total:
    """The tally of a sum. The record is proved by whoever knows what its `whole` means."""

    unknown, nothing, cutoff = Mass(), _NOTHING, 0

    def __init__(self, record: SumRecord, scale: Scale) -> None:
        self._record, self._scale, self.whole = record, scale, Mass()

    def offer(self, world: Ints) -> None:
        raise AssertionError("a sum keeps no worlds")

    def is_closed(self, known: Mass) -> bool:
        return known.number is not None

    def rank(self, known: Mass) -> float:
        return -known.upper

    def publish(self, known: Mass) -> None:
        record, (least, most, guesses), self.whole = self._record, known.posterior, known
        if known.number is None:
            record.bound(known.lower, known.upper)
            record.bound_marginals(least, most)
            if not math.isnan(known.estimate):
                record.guess(known.estimate)
            if not np.isnan(guesses).any():
                record.guess_marginals(guesses)

    def terms(self) -> dict[str, Any]:
        constant, part, states, _ = self._scale
        return {"constant": constant, "part": part, "states": states}

    def reader(self, terms: dict[str, Any], same: bool) -> Callable[[Any], Mass]:
        scale = self._scale
        column = {label: place for place, label in enumerate(terms["states"])}
        # Masses of another part of the model differ from these by a factor that nobody knows.
        is_comparable = terms["part"] == scale.part and column.keys() >= set(scale.wanted)
        shift = terms["constant"] - scale.constant
        columns = [column.get(k, 0) for k in scale.states]

        def read(stored: Any) -> Mass:
            floats = np.frombuffer(base64.b64decode(stored[0]), "<f8")
            logs, posterior = floats[:3] + shift, floats[3:].reshape(3, -1)
            if logs[1] == -math.inf or not is_comparable:
                return self.nothing if logs[1] == -math.inf else self.unknown
            number = None if stored[1] is None else int(stored[1], 16)
            if shift and number is None:  # the shift was rounded
                logs[:2] += _ROUNDING * (1 + abs(shift)) * np.array([-1, 1])
            lower, upper, estimate = logs.tolist()
            posterior = posterior if posterior.shape[1] == 1 else posterior[:, columns]
            return Mass(lower, upper, estimate, posterior, number)

        return read
