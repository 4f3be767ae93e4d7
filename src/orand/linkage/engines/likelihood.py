"""Exact likelihoods of a layout of loci, for many positions of the trait."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from orand.inference.exact.elimination import Plan, bookkeeping, plan_sum
from orand.linkage.model.network import LOCATION, NOWHERE, Chromosome, Layout
from orand.linkage.settings import settings
from orand.linkage.study import Study
from orand.model.errors import InputError
from orand.model.tables import Tables
from orand.runtime.arrays import Floats, Ints
from orand.runtime.engine import Engine
from orand.runtime.memory import LEAST_CAP, floored
from orand.solvers.inquiry import Inquiry, expect_model
from orand.solvers.options import Options, is_divided

CALL, TABLE = 400_000, 3_000  # the work of planning a network, and that for each of its tables
_LEAST_TIME = 0.1  # seconds for a family, while so many are left


class TooWide(Exception):
    """An exact answer does not fit the limits."""


class Impossible(Exception):
    """The data of the family that is its argument have probability zero; `explained` says why."""


def inquiry_about(study: object, options: Options, *, divisible: bool = False) -> Inquiry:
    """Return the inquiry of a question about a study, with room reserved for the study."""
    study = expect_model("linkage", study, Study, "a study from orand.linkage.read")
    if options.get("given") is not None:
        raise InputError("linkage takes its evidence from the pedigree file, not from given")
    if options.get("checkpoint") is not None or (is_divided(options) and not divisible):
        raise InputError(
            "of the linkage questions only scores along the map take a cluster or an executor,"
            " and none takes a checkpoint"
        )
    inquiry = Inquiry("linkage", options, divisible=divisible)
    inquiry.reserve(study.nbytes)
    return inquiry


def along_map(study: Study, inquiry: Inquiry) -> Study:
    """Return the study in the order of the map, and reserve room if that takes a copy."""
    ordered = study.along_map()
    reserve_copies(study, [ordered], inquiry)
    return ordered


def reserve_copies(study: Study, parts: Iterable[Study], inquiry: Inquiry) -> None:
    """Reserve room for those parts of a study whose genotypes are not views of its own."""
    whole = study.families[0].genotypes
    copies = (part for part in parts if not np.may_share_memory(part.families[0].genotypes, whole))
    inquiry.reserve(sum(part.nbytes for part in copies))


def affordable(inquiry: Inquiry) -> float:
    """Return the units of work that there is time for."""
    return min(inquiry.budget.work_left(), settings.hopeless)


def share_of(inquiry: Inquiry, parts: int, held: int = 0) -> Options:
    """Return the limits for one of several questions that are still to be asked in turn, while some
    bytes are `held`. The default cap stays the default, which refuses nothing.
    """
    budget, cap = inquiry.budget, inquiry.budget.memory_cap
    return {
        "time": max(budget.left() / parts, min(budget.left(), _LEAST_TIME), 0),
        "memory": cap and max(cap - held, cap // 2, LEAST_CAP),
        "threads": budget.threads,
        "seed": budget.seed,
        "gap": inquiry.gap,
    }


def has_room(inquiry: Inquiry, needed: float) -> bool:
    """Say whether the memory allows these bytes, which a network takes whatever its width."""
    return needed <= floored(inquiry.budget.memory)


def plan_within_limits(
    tables: Tables,
    inquiry: Inquiry,
    keep: Ints | Sequence[int],
    runs: float = 1,
    stage: Ints | None = None,
    share: float = 1,
    beliefs: Ints | None = None,
) -> Engine[Plan]:
    """Return a plan for the sum, or raise TooWide if its runs need more than this share of the time
    that is left.
    """
    if not has_room(inquiry, 2 * tables.nbytes + bookkeeping(tables, beliefs is not None)):
        raise TooWide
    most = share * affordable(inquiry) / 4
    plan = yield from plan_sum(tables, inquiry.budget, keep, beliefs, runs, stage=stage, most=most)
    inquiry.stats["width"] = max(inquiry.stats.get("width", 0), plan.width)
    if not plan.fits or plan.work * runs > share * affordable(inquiry):
        raise TooWide
    return plan


class Likelihood:
    """The likelihood of one layout, as a function of the trait's location.

    It may take a `share` of the time that is left. It keeps its plan from call to call, if that
    holds no more than `room` bytes.
    """

    def __init__(
        self,
        chromosome: Chromosome,
        layout: Layout,
        inquiry: Inquiry,
        share: float = 1,
        room: float = math.inf,
    ) -> None:
        self._chromosome, self._layout, self._inquiry = chromosome, layout, inquiry
        self._share, self._room = share, room
        self._plan: Plan | None = None
        self._shape: list[bytes] = []
        self._batch = 0

    def at(self, locations: Floats = NOWHERE) -> Engine[Floats]:
        """Return the natural logarithm of the likelihood at each location."""
        fewest = math.ceil(len(locations) / settings.most_locations)
        self._batch = self._batch or math.ceil(len(locations) / fewest)
        runs = math.ceil(len(locations) / self._batch)
        parts = []
        for batch in np.resize(locations, (runs, self._batch)):
            parts.append((yield from self._run(batch, runs)))
        if self._plan and self._plan.memory > self._room:
            self._plan = None
        return np.concatenate(parts)[: len(locations)]

    def _run(self, locations: Floats, runs: int) -> Engine[Floats]:
        network = self._chromosome.network(self._layout, locations)
        tables = network.tables
        shape = [tables.sizes.tobytes(), tables.scope_start.tobytes(), tables.scope.tobytes()]
        if self._plan is None or shape != self._shape:
            self._plan = None  # its memory is free for the next
            self._plan = yield from plan_within_limits(
                tables, self._inquiry, [LOCATION], runs, share=self._share
            )
            self._shape = shape
        sums = yield from self._plan.run(tables.values)
        return sums.log_joint + (network.constant + network.prior)


def log_likelihood(
    chromosome: Chromosome, layout: Layout, inquiry: Inquiry, share: float = 1
) -> Engine[float]:
    """Return the log likelihood of markers without the trait, or of one locus alone."""
    return float((yield from Likelihood(chromosome, layout, inquiry, share).at())[0])
