"""What the questions along the map share: their locations, their run, and their progress."""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from orand.linkage.answers import Positions, labelled
from orand.linkage.engines.consistency import explained
from orand.linkage.engines.curves import Curve, TraitModel, score_curves
from orand.linkage.engines.likelihood import inquiry_about
from orand.linkage.study import Study
from orand.model.answers import Answer
from orand.model.errors import InputError
from orand.runtime.clock import off_the_clock
from orand.runtime.engine import Engine
from orand.solvers.options import Options, Progress

A = TypeVar("A", bound=Answer)

MARGIN = 10  # centimorgans that a grid reaches beyond the outer markers
MAX_POSITIONS = 100_000  # of a grid on one chromosome


class CurveProgress(Progress):
    """Progress that also counts curves, one for each family and chromosome."""

    done: int
    total: int


def locations_of(study: Study, at: Positions | None, step: float | None) -> dict[str, float]:
    """Return the positions asked for by their labels, or else a grid over the study's map."""
    if at is not None:
        if step is not None:
            raise InputError("give positions or a step, not both")
        return labelled("a position", at)
    step = 1 if step is None else step
    if not isinstance(step, int | float) or not 0 < step < math.inf:
        raise InputError(f"step must be a number above 0, not {step!r}")
    first, last = (study.positions[0] - MARGIN) / step, (study.positions[-1] + MARGIN) / step
    if not last - first < MAX_POSITIONS:
        raise InputError(f"a step of {step} cM gives over {MAX_POSITIONS:,} positions, the limit")
    grid = (f"{k * step:.12g}" for k in range(math.floor(first), math.ceil(last) + 1))
    return labelled("a position", grid)


def marker_positions(study: Study) -> dict[str, float]:
    return dict(zip((marker.name for marker in study.markers), study.positions.tolist()))


class Survey:
    """One call of a question that scores every family along one chromosome or several."""

    def __init__(self, study: Study, options: Options) -> None:
        self._study, self._executor = study, options.get("executor")
        self._progress, self._curves = options.get("progress"), list[Curve]()
        own: Options = {"progress": self._report} if self._progress else {}
        self.inquiry = inquiry_about(study, options | own, divisible=True)

    def add(self, part: Study, locations: dict[str, float], model: TraitModel) -> Curve:
        """Return the curve that `run` will fill in for one chromosome of the study."""
        self._curves.append(Curve(part, np.array([*locations.values()]), model, self.inquiry))
        return self._curves[-1]

    def run(self, answer: Callable[[], A]) -> A:
        # Without a trait in the curves, what the disease model forbids is of no account.
        study = self._study if self._curves[0].study.trait else self._study.without_trait()
        engine = explained(self._engine(), study, self.inquiry)
        return self.inquiry.run(engine, self._widest, answer)

    def _engine(self) -> Engine[None]:
        for curve in self._curves:
            yield from curve.model.prepare(curve.study, self.inquiry)
        if self._executor is None:
            yield from score_curves(self._curves, self.inquiry)
            return
        with off_the_clock():
            from orand.linkage.engines.cluster import score_on_workers
        yield from score_on_workers(self._curves, self._executor, self.inquiry)

    def _widest(self) -> tuple[float, float]:
        """Return the bounds of the score that is least certain."""
        if not any(curve.scores.bounding for curve in self._curves):
            return -math.inf, math.inf
        unproved = [curve for curve in self._curves if not curve.scores.proved.all()]
        bounds = (curve.model.widest(curve) for curve in unproved or self._curves)
        return max(bounds, key=lambda ends: ends[1] - ends[0] if ends[1] > ends[0] else 0)

    def _report(self, progress: Progress) -> None:
        counted = CurveProgress(*progress)
        # A sweep ends at the first location, and looking at one keeps this cheap.
        counted.done = sum(int(curve.scores.proved[:, 0].sum()) for curve in self._curves)
        counted.total = len(self._curves) * len(self._study.families)
        if self._progress:
            self._progress(counted)
