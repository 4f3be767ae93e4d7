"""One fit: its limits, its starts, and its report. The source of the counts is the caller's."""

import logging
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from typing import Any, TypeVar

import numpy as np

from orand.learning.em import FitRecord
from orand.model.errors import InputError
from orand.model.fit import FitAnswer
from orand.runtime.arrays import Floats
from orand.runtime.engine import Engine, Task
from orand.runtime.stopping import Stopped
from orand.solvers.inquiry import Inquiry
from orand.solvers.options import Progress, amount, whole_number

T = TypeVar("T")

log = logging.getLogger("orand.estimate")

_OPTIONS = ("time", "memory", "threads", "seed", "progress", "executor")
_RESTARTS = 5  # where hidden variables make several peaks likely


class Fitting:
    """The checked options of `estimate`."""

    def __init__(self, restarts: int | None, tolerance: float, options: Mapping[str, Any]) -> None:
        for key in options.keys() - _OPTIONS:
            raise InputError(f"estimate has no option {key!r}; it takes {', '.join(_OPTIONS)}")
        own: Any = dict(options)
        self.executor = own.pop("executor", None)
        self.inquiry = Inquiry("estimate", own)
        self.budget, self.tolerance = self.inquiry.budget, amount("tolerance", tolerance)
        self._restarts = None if restarts is None else whole_number("restarts", restarts, 1)

    def noises(self, length: int, *, is_symmetric: bool) -> Iterator[Floats]:
        """Yield for each start a positive factor for each entry: first ones, then random ones.

        A start that treats the states of a hidden variable alike never parts them. So if the plain
        one `is_symmetric`, all are random, and there are several unless the user has said how many.
        """
        random = np.random.default_rng(self.budget.seed)
        for number in range(self._restarts or (_RESTARTS if is_symmetric else 1)):
            yield random.gamma(2, 0.5, length) if number or is_symmetric else np.ones(length)

    def run(
        self, engine: Engine[None], record: FitRecord, build: Callable[[Floats], Any], exact: bool
    ) -> FitAnswer:
        """Drive an engine within the limits, and report with the model that `build` makes.

        Progress gives the objective as its lower bound, and the rounds as its nodes.
        """
        stats = self.inquiry.stats

        def bounds() -> tuple[float, float]:
            stats["nodes"] = record.rounds
            return record.objective, math.inf

        def answer() -> FitAnswer:
            likelihood = record.likelihood
            return FitAnswer(
                status="exact" if exact else "estimated",
                stats={"nodes": 0},
                log_likelihood=likelihood,
                log10=None if likelihood is None else likelihood / math.log(10),
                converged=record.converged,
                rounds=record.rounds,
                objectives=record.objectives,
                model=build(record.entries),
            )

        fit = self.inquiry.run(engine, bounds, answer)
        if not fit.converged:
            log.warning("orand: the fit has not converged, after %d rounds", fit.rounds)
        return fit

    def drive(self, engine: Engine[T], record: FitRecord) -> T:
        """Run an engine to its end, for a loop that cannot yield."""
        with closing(Task(engine)) as task:
            for _ in task.advance(math.inf):
                if self.budget.left() <= 0:
                    raise Stopped
        if progress := self.inquiry.progress:
            progress(Progress(self.budget.elapsed(), record.objective, math.inf, record.rounds))
        return task.result
