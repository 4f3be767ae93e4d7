"""The questions that a dynamic network answers about a series: exactly, or else by an estimate."""

import functools
import logging
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from orand.batch.intake import unused_heading
from orand.batch.lines import heading, label_of
from orand.batch.rows import RowsAnswer
from orand.batch.series.reading import Reading, read_series
from orand.batch.series.scoring import log_weight_of
from orand.inference.series.plan import Plan
from orand.inference.series.settings import settings
from orand.inference.series.sweeper import Sweeper
from orand.model.answers import LOG_TEN, Answer, PartitionAnswer, Status
from orand.model.columns import Cells
from orand.model.dynamic import DynamicNetwork
from orand.model.errors import ImpossibleEvidence, InputError
from orand.runtime.arrays import Ints, owners, runs, starts, zeros
from orand.runtime.clock import off_the_clock
from orand.runtime.engine import Engine
from orand.runtime.memory import DoesNotFit, require
from orand.solvers.inquiry import Inquiry
from orand.solvers.options import Options, flag, whole_number
from orand.solvers.sums.plan_cache import cache_of

if TYPE_CHECKING:
    from orand.batch.series.estimates import Estimates

log = logging.getLogger("orand.series")

_AN_ESTIMATE = 1_000_000  # work
_KEPT_PLAN = 1 << 20  # bytes of a plan that stays with its model


def ask_series(
    name: str,
    along: "Callable[[SeriesQuery], Answer]",
    model: DynamicNetwork,
    given: Mapping[str, Any],
) -> Any:
    """Return the answer that `along` gives for the series among the options.

    An answer with a line for each step is a data frame if the series was one.
    """
    options = dict(given)
    series, keep, missing = (options.pop(key, None) for key in ("series", "keep", "missing"))
    filtering = flag("filter", options.pop("filter", False))
    ahead = whole_number("ahead", options.pop("ahead", 0), 0)
    if (filtering or ahead) and name != "marginals":
        raise InputError(f"filter and ahead are for marginals, not for {name}")
    if options.pop("given", None) is not None:
        raise InputError("with a series, all evidence goes in its columns")
    inquiry = Inquiry(f"{name} of a series", cast(Options, options))
    inquiry.gap = 0  # A count of steps stands for the bounds.
    _reserve(inquiry, 8 * ahead * len(model.variables))
    reading = read_series(series, model.variables, keep, missing, ahead)
    answer = along(SeriesQuery(model, reading, filtering, inquiry))
    is_framed = reading.frame is not None and isinstance(answer, RowsAnswer)
    return _framed(cast(RowsAnswer, answer), reading) if is_framed else answer


def _reserve(inquiry: Inquiry, held: float) -> None:
    if inquiry.cap is None:
        require(held, inquiry.budget.up_to(held), "the answer to this series")
    inquiry.reserve(held)


@functools.cache
def _categories(pandas: Any, labels: tuple[str, ...]) -> Any:
    return pandas.CategoricalDtype(labels)


def _framed(answer: RowsAnswer, reading: Reading) -> Any:
    from orand.formats.frames import frame_from

    columns, status, index = dict[str, Any](answer.columns), answer.columns["status"], None
    library = reading.frame.implementation.to_native_namespace()
    if reading.frame.implementation.is_pandas_like():
        # A column of text would take as long as a short sweep.
        codes, dtype = status.stored().view(np.int8), _categories(library, status.labels)
        columns["status"] = library.Categorical.from_codes(codes, dtype=dtype)
        index = reading.frame.to_native().index
    if answer.log10 is not None:
        columns["log10"] = Cells(np.full(len(status), answer.log10))
    result = frame_from(columns, library, copy=False)
    if index is not None and len(index) == reading.series.length:
        result.index = index if answer.lines_each == 1 else index.repeat(answer.lines_each)
    return result


class SeriesQuery:
    """A dynamic network with a series. It has a method for each question."""

    def __init__(
        self, model: DynamicNetwork, reading: Reading, filtering: bool, inquiry: Inquiry
    ) -> None:
        self.model, self._reading, self._series = model, reading, reading.series
        self._filtering, self._inquiry = filtering, inquiry
        self._status: Status = "exact"
        self._known = np.zeros(self._series.length, np.bool_)  # the steps that have their answer
        self._sweeper: Sweeper | None = None
        read = self._series.states.nbytes + self._series.likelihoods.nbytes
        _reserve(inquiry, 2 * read + 4 * model.tables.values.nbytes)

    def marginals(self, wanted: Ints) -> RowsAnswer:
        variables, length = self.model.variables, self._series.length
        places = runs(variables.state_start, wanted)[1]
        _reserve(self._inquiry, 8 * len(places) * length)
        shares = np.zeros((len(places), length))

        def engine() -> Engine[None]:
            if sweeper := self._planned(wanted):
                yield from sweeper.sum(self.model.tables.values, shares, self._filtering)
                return
            estimates = self._estimates()
            for steps, beliefs in estimates.filtered() if self._filtering else estimates.smoothed():
                shares[:, steps], self._known[steps] = beliefs.T[places], True
                yield _AN_ESTIMATE

        def answer() -> RowsAnswer:
            names = ((variables.name(v), s) for v in wanted.tolist() for s in variables.states(v))
            return self._lines({heading([pair]): Cells(own) for pair, own in zip(names, shares)})

        return self._inquiry.run(engine(), self._progress, answer)

    def partition(self) -> PartitionAnswer:
        series, chances = self._series, list[float]()

        def engine() -> Engine[None]:
            if sweeper := self._planned(zeros(0)):
                with suppress(ImpossibleEvidence):
                    yield from sweeper.sum(self.model.tables.values, np.zeros((0, 0)))
            else:
                yield from (_AN_ESTIMATE for _ in self._estimates().filtered(chances))

        def bounds() -> tuple[float, float]:
            """The steps that are still to come can only lower the likelihood."""
            sweeper = self._sweeper
            upper = (sweeper.log_sum if sweeper else series.log_scale) / LOG_TEN
            if upper == -math.inf or (sweeper and sweeper.reached == series.length):
                return upper, upper
            return -math.inf, upper + 1e-9 * (1 + abs(upper))

        def answer() -> PartitionAnswer:
            lower, upper = bounds()
            status: Status = "exact" if lower == upper else "bounded"
            value = upper if lower == upper else None
            if len(chances) == series.length and not math.isnan(guess := math.fsum(chances)):
                status, value = "estimated", min(guess + series.log_scale / LOG_TEN, upper)
            return PartitionAnswer(status=status, log10=value, log10_lower=lower, log10_upper=upper)

        return self._inquiry.run(engine(), bounds, answer)

    def mpe(self) -> RowsAnswer:
        path = self._paths(1)

        def engine() -> Engine[None]:
            if sweeper := self._planned(zeros(0), paths=True):
                yield from sweeper.paths(self.model.tables.values, path, drawn=False)
                return
            for steps, states in self._estimates().best_paths():
                path[0, :, steps], self._known[steps] = states, True
                yield _AN_ESTIMATE

        def answer() -> RowsAnswer:
            lines = self._lines(self._named(path))
            if not self._known.all():
                return replace(lines, log10_lower=-math.inf, log10_upper=math.inf)
            weight, sweeper = log_weight_of(path[0], self.model, self._series), self._sweeper
            if sweeper and not math.isclose(weight, sweeper.log_sum, rel_tol=1e-8, abs_tol=1e-6):
                raise AssertionError("a path does not have the weight that elimination gave it")
            value = weight / LOG_TEN
            upper = value if sweeper else math.inf
            return replace(lines, log10=value, log10_lower=value, log10_upper=upper)

        return self._inquiry.run(engine(), self._progress, answer)

    def sample(self, count: int) -> RowsAnswer:
        paths, length = self._paths(count), self._series.length
        more = {"path": Cells(np.tile(np.arange(count), length))}

        def engine() -> Engine[None]:
            if sweeper := self._planned(zeros(0), paths=True):
                yield from sweeper.paths(self.model.tables.values, paths, drawn=True)
                return
            more["weight"] = Cells((weights := np.zeros((length, count))).ravel())
            for steps, states, own in self._estimates().draws(count):
                paths[:, :, steps], weights[steps], self._known[steps] = states, own, True
                yield _AN_ESTIMATE

        return self._inquiry.run(
            engine(), self._progress, lambda: self._lines(more | self._named(paths), count)
        )

    def _planned(self, wanted: Ints, paths: bool = False) -> Sweeper | None:
        """Return the exact engine, or None after saying that an estimate must do."""
        roles = self._series.roles(self.model.variables.sizes, wanted)._replace(paths=paths)
        budget, cache = self._inquiry.budget, cache_of(self.model)
        label = repr(roles), budget.memory_cap, *vars(settings).values()
        try:
            plan = cast(Plan | None, cache.take(label)) or Plan(self.model, roles, budget)
        except DoesNotFit as fault:
            log.warning("orand: %s, so this is an estimate", fault)
            self._status = "estimated"
            return None
        if plan.memory + 8 * plan.factors.size <= _KEPT_PLAN:
            cache.put(label, plan)
        self._sweeper = Sweeper(plan, self._series, budget)
        return self._sweeper

    def _estimates(self) -> "Estimates":
        with off_the_clock():
            from orand.batch.series.estimates import Estimates

        return Estimates(self.model, self._series, self._inquiry.budget)

    def _progress(self) -> tuple[float, float]:
        """Return the steps done and the steps in all, which stand for the bounds in progress."""
        length, sweeper = self._series.length, self._sweeper
        if sweeper is None:
            return int(self._known.sum()), length
        return (sweeper.reached + sum(len(part.settled) for part in sweeper.parts)) // 2, length

    def _paths(self, count: int) -> Ints:
        shape = count, len(self.model.variables), self._series.length
        _reserve(self._inquiry, 24 * math.prod(shape))
        return np.zeros(shape, np.int64)

    def _named(self, paths: Ints) -> dict[str, Cells]:
        """Return a column for each variable, in which the paths take turns within each step."""
        variables = self.model.variables
        return {
            label_of(variables.name(v)): Cells(
                paths[:, v].T.ravel(),
                variables.states(v),
                states=variables.values(v) if v in variables.typed else None,
            )
            for v in range(len(variables))
        }

    def _lines(self, columns: dict[str, Cells], each: int = 1) -> RowsAnswer:
        """Return the answer that has `each` lines for every step, blank where time ran out."""
        known, lengths = self._known, self._reading.lengths
        for part in self._sweeper.parts if self._sweeper else ():
            known[part.settled.start : part.settled.stop] = True
        if not (is_whole := known.all()):
            columns = {label: own.without(~known.repeat(each)) for label, own in columns.items()}
        first = {"series": Cells(owners(starts(lengths)))} if len(lengths) > 1 else {}
        first |= self._reading.kept
        first["status"] = Cells(known.view(np.uint8), ("skipped", self._status))
        if each != 1:
            places = np.arange(len(known)).repeat(each)
            first = {
                label: Cells(own.values, own.labels, places=places) for label, own in first.items()
            }
        return RowsAnswer(
            status="bounded" if self._status == "exact" and not is_whole else self._status,
            columns=first | {unused_heading(label, first): own for label, own in columns.items()},
            lines_each=each,
            stats={"rows": len(known)},
        )
