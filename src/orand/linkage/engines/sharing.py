"""Scores of allele sharing among the affected (Whittemore and Halpern, 1994), as trait models.

A score S is a function of the inheritance vector. Taken as the chance of the phenotypes, it has a
LOD of log10(E[S | markers] / E[S]), so whatever gives LOD curves gives the mean score too.

- S-pairs counts the pairs of genes, among the affected, that are identical by descent.
- S-all is the mean, over the ways to pick one gene from each affected person, of the product of
  b! over the founders' genes, each picked b times.

Where the meioses above the affected are few, S is one table over their selectors. Otherwise it is
written with alleles. Since b! is the mean of X^b for an exponential X, S-all is the likelihood of
a trait whose alleles are the nodes of a Gauss-Laguerre rule, with additive penetrance. S-pairs is,
up to a constant, the weight of picking two genes that both have allele 1 of two even ones.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from orand.linkage.engines.building import Use, build_family
from orand.linkage.engines.curves import Curve, TraitModel
from orand.linkage.engines.likelihood import affordable, has_room, plan_within_limits
from orand.linkage.engines.mixtures import best_weights
from orand.linkage.engines.scores import widest_of
from orand.linkage.engines.small_families import Listed, SmallFamilies
from orand.linkage.genetic_map import GeneticMap
from orand.linkage.model.loci import FREE, Loci, fill_sibships
from orand.linkage.model.network import Chromosome, Layout
from orand.linkage.model.sharing_scores import MOST_AFFECTED, Statistic, sharing_scores
from orand.linkage.model.trait_tables import with_classes, with_trait_tables
from orand.linkage.model.vectors import Descent, descent_of, selectors_of, with_ancestors
from orand.linkage.settings import settings
from orand.linkage.study import UNKNOWN, Family, Study, Trait
from orand.model.compact import logarithm
from orand.model.errors import InputError
from orand.model.tables import pack
from orand.runtime.arrays import Flags, Floats, Ints, full, ints, zeros
from orand.runtime.engine import Engine, measured
from orand.solvers.inquiry import Inquiry

_TINY = 1e-100
_AT_ONCE = 1 << 17  # selectors
_REMEMBERED = 1 << 20  # numbers, about the vectors of small families
_TRIED = 256  # vectors, that show what scoring one takes


class Null(NamedTuple):
    """A family's score without linkage, when all vectors are equally likely."""

    mean: float
    deviation: float  # 0 if the family can say nothing
    least: float
    most: float
    exact: bool  # or else the numbers above come from a sample
    table: Floats | None = None  # of every vector's score, if they are few


class SharingTest(NamedTuple):
    """Kong and Cox's (1997) linear model at each location. What is not known yet is NaN."""

    families: Floats  # [family, location]: the mean score given the markers, standardised
    z: Floats  # their sum, standardised
    lod: Floats  # below 0 where sharing is less than chance
    delta: Floats
    informative: int  # families


class _Core(NamedTuple):
    """The affected and their ancestors, on whose meioses alone the score depends."""

    people: Ints
    parents: Ints
    hemizygous: Flags
    affected: Flags

    @classmethod
    def of(cls, family: Family, x_linked: bool) -> "_Core":
        affected = _affected(family)
        people, parents = with_ancestors(family.parents, affected)
        return cls(people, parents, (family.male & x_linked)[people], affected[people])

    @property
    def shape(self) -> tuple[bytes, ...]:
        return self.parents.tobytes(), self.hemizygous.tobytes(), self.affected.tobytes()


def _affected(family: Family) -> Flags:
    return np.zeros(len(family.people), np.bool_) if family.affected is None else family.affected


class SharingModel(TraitModel):
    """Scores the sharing in a study without a trait. Once prepared, threads may share it."""

    def __init__(self, statistic: Statistic) -> None:
        self.statistic = statistic
        self._nulls: dict[tuple[bytes, ...], Null] = {}
        self._known: dict[tuple[str, bool], Null] = {}  # by family, and whether on X
        self._ratios: dict[tuple[bytes, ...], Floats] = {}

    def nulls(self, study: Study) -> list[Null | None]:
        return [self._known.get((family.name, study.x_linked)) for family in study.families]

    def prepare(self, study: Study, inquiry: Inquiry) -> Engine[None]:
        for family in study.families if self.statistic == "all" else ():
            if (count := np.count_nonzero(_affected(family))) > MOST_AFFECTED:
                raise InputError(
                    f"family {family.name} has {count} affected people, and S-all takes up to"
                    f" {MOST_AFFECTED}; use --npl pairs"
                )
        for family in study.families:
            if (family.name, study.x_linked) not in self._known:
                core = _Core.of(family, study.x_linked)
                if core.shape not in self._nulls:
                    self._nulls[core.shape] = yield from self._null(core, inquiry)
                self._known[family.name, study.x_linked] = self._nulls[core.shape]

    def wanted(self, family: Family) -> Flags:
        return _affected(family)

    def ratios(self, small: SmallFamilies, listed: Listed, family: Family) -> Engine[Floats]:
        affected = _affected(family)[listed.people]
        if (ratios := self._ratios.get(key := (*listed.shape, affected.tobytes()))) is None:
            table = yield from self._tabulate(listed.descent, affected)
            ratios = table / table.mean()
            if (len(self._ratios) + 1) * (len(ratios) + 64) <= _REMEMBERED:
                self._ratios[key] = ratios
        return ratios

    def loci(self, study: Study, family: Family, inquiry: Inquiry) -> Engine[Loci | None]:
        null = self._known[family.name, study.x_linked]
        if null.table is None and null.deviation:
            if self.statistic == "all":
                return (yield from _with_additive_trait(study, family, inquiry, "scores"))
            return (yield from _with_pair_trait(study, family, inquiry))
        loci = yield from build_family(study, family, inquiry)
        if null.table is None or not null.deviation:
            return None
        return _with_table(loci, _Core.of(family, study.x_linked), null.table)

    def widest(self, curve: Curve) -> tuple[float, float]:
        return widest_of(*self.bounds(curve))

    def test(self, curve: Curve, lods: Floats | None = None) -> SharingTest:
        """Return the test from the LODs of a curve's families, or from other `lods`."""
        lods = curve.scores.value if lods is None else lods
        nulls = self.nulls(curve.study)
        moments = np.array([null[:4] if null else [np.nan] * 4 for null in nulls])
        mean, deviation, least, most = moments.T[..., None]
        informative = deviation[:, 0] != 0
        scale = mean / np.where(deviation == 0, np.inf, deviation)
        low, high = (least / mean - 1) * scale, (most / mean - 1) * scale
        with np.errstate(over="ignore", invalid="ignore"):
            z = np.where(informative[:, None], (10**lods - 1) * scale, 0)
        # A range that was only sampled widens to hold the scores; an exact one holds them but for
        # rounding.
        for k in np.flatnonzero([bool(null and not null.exact) for null in nulls]):
            low[k], high[k] = np.fmin.reduce([*low[k], *z[k]]), np.fmax.reduce([*high[k], *z[k]])
        z, count = z.clip(low, high), int(informative.sum())
        ends = (-1 / np.nanmax(high, initial=_TINY), -1 / np.nanmin(low, initial=-_TINY))
        delta, lod = best_weights(z, *ends)
        total = z.sum(axis=0) / math.sqrt(max(count, 1))
        return SharingTest(z, total, np.sign(delta) * lod, delta, count)

    def bounds(self, curve: Curve) -> tuple[Floats, Floats]:
        """Return certain bounds on Kong and Cox's LOD, which rises with each family's score."""
        if not all(null and null.exact for null in self.nulls(curve.study)):
            return np.full(len(curve.locations), -np.inf), np.full(len(curve.locations), np.inf)
        lower, upper = (self.test(curve, lods).lod for lods in curve.scores.ends())
        return lower, upper

    def _tabulate(self, d: Descent, affected: Flags) -> Engine[Floats]:
        table = np.empty(d.size)
        for first in range(0, d.size, step := _AT_ONCE // (len(affected) + 1) + 1):
            selectors = selectors_of(d, np.arange(first, min(first + step, d.size)))
            table[first : first + step] = yield from sharing_scores(
                self.statistic, d.parents, d.hemizygous, affected, selectors
            )
        return table

    def _fits(
        self, d: Descent, core: _Core, random: np.random.Generator, inquiry: Inquiry
    ) -> Engine[bool]:
        """Say whether every vector can be scored, by the work that a few of them take."""
        if d.size <= settings.null_draws:
            return True
        selectors = selectors_of(d, random.integers(d.size, size=_TRIED))
        _, spent = yield from measured(sharing_scores(self.statistic, *core[1:], selectors))
        most = min(affordable(inquiry) / 4, settings.null_work)
        return spent / _TRIED * d.size <= most and has_room(inquiry, 16 * d.size)

    def _null(self, core: _Core, inquiry: Inquiry) -> Engine[Null]:
        d = descent_of(np.array(core.parents), core.hemizygous, settings.null_bits)
        random, parts = np.random.default_rng(inquiry.budget.seed), []
        if d and (yield from self._fits(d, core, random, inquiry)):
            table = yield from self._tabulate(d, core.affected)
            least, most = float(table.min()), float(table.max())
            deviation = float(table.std()) if most - least > 1e-12 * most else 0.0
            kept = d.size <= 2**settings.table_bits
            inquiry.reserve(table.nbytes * kept)
            return Null(float(table.mean()), deviation, least, most, True, table if kept else None)
        shape = len(core.people), 2, settings.null_draws
        for _ in range(1 if self.statistic == "all" else 16):
            even = random.integers(2, size=shape, dtype=np.bool_)
            parts.append((yield from sharing_scores(self.statistic, *core[1:], even)))
        scores = np.concatenate(parts)
        mean, variance = float(scores.mean()), float(scores.var())
        if self.statistic == "all":
            # Its variance comes from vectors too rare to be met by chance. Drawn in proportion to
            # their scores, they have a mean of E[S^2] / E[S].
            mean = yield from _draw_by_score(core, even, random, inquiry)
            weighted = yield from sharing_scores(self.statistic, *core[1:], even)
            variance = max(mean * (float(weighted.mean()) - mean), variance)
            scores = np.concatenate([scores, weighted])
        least, most = float(scores.min()), float(scores.max())
        return Null(mean, math.sqrt(variance) * (most - least > 1e-12 * most), least, most, False)


def _with_table(loci: Loci, core: _Core, table: Floats) -> Loci:
    """Return the loci with a trait that is one table over the selectors of the core's vectors."""
    d = descent_of(np.array(core.parents), core.hemizygous, len(table).bit_length())
    assert d is not None
    who, side = np.nonzero(d.bit)  # the highest bit first, as a table has its variables
    sizes, selector = loci.tables.sizes, loci.selector.copy()
    variables, own = len(sizes) + np.arange(len(who)), selector[-1].reshape(-1, 2)
    # A founder's first meiosis has no bit, and its selector is 0 if the others' matter.
    first = np.isin(core.parents, core.parents[who, side]) & (d.bit == 0)
    first[core.hemizygous, 0] = False
    own[core.people] = np.where(first, 0, FREE)
    own[core.people[who], side] = 2 * variables
    sizes = np.concatenate([sizes, full(len(who), 2)])
    tables = pack(sizes, [(variables, np.log(table / table.max()))], np.float64)
    return fill_sibships(with_trait_tables(loci._replace(selector=selector), tables))


def _additive_rule(family: Family) -> tuple[Floats, Floats]:
    """Return the nodes and weights of a rule that is exact for as many picks as a gene can get."""
    below = [{who} if ill else set() for who, ill in enumerate(_affected(family).tolist())]
    for who in range(len(below) - 1, -1, -1):
        for parent in family.parents[who][family.parents[who] != UNKNOWN]:
            below[parent] |= below[who]
    return np.polynomial.laguerre.laggauss(max(map(len, below)) // 2 + 1)


def _with_additive_trait(study: Study, family: Family, inquiry: Inquiry, use: Use) -> Engine[Loci]:
    """Return the loci of a trait whose likelihood is S-all, over the last node for each person who
    is affected, so that no penetrance exceeds 1."""
    nodes, weights = _additive_rule(family)
    additive = np.add.outer(nodes, nodes) / (2 * nodes[-1])
    penetrance = np.where(_affected(family)[:, None, None], additive, 1)
    trait = Trait("", tuple(map(str, nodes)), weights, 0)
    study, family = replace(study, trait=trait), replace(family, penetrance=penetrance)
    return build_family(study, family, inquiry, use)


def _with_pair_trait(study: Study, family: Family, inquiry: Inquiry) -> Engine[Loci]:
    """Return the loci of a trait whose likelihood is in proportion to S-pairs.

    A chain of counters through the affected says how many genes have been picked so far.
    """
    affected, trait = _affected(family), Trait("", ("0", "1"), np.full(2, 0.5), 0)
    # Any penetrance but 1 makes a person's alleles count.
    penetrance = np.where(affected[:, None, None], np.full((2, 2), 0.5), 1)
    study, family = replace(study, trait=trait), replace(family, penetrance=penetrance)
    loci = yield from build_family(study, family, inquiry)
    ones = (np.arange(3) == 2) * 1  # the code of allele 1
    loci, copies = with_classes(loci, np.tile(np.add.outer(ones, ones), (len(affected), 1, 1)), 3)
    weight = np.zeros((3, 3, 3))  # [copies, picked before, picked after]
    for count in range(3):
        weight[count] = np.eye(3) + count * np.eye(3, k=1) + 2 * (count == 2) * np.eye(3, k=2)
    chain, sizes = [who for who in _depth_first(family.parents) if affected[who]], loci.tables.sizes
    counters = len(sizes) + np.arange(len(chain) - 1)
    logs, factors = logarithm(weight), []
    for k, who in enumerate(chain):
        own = logs[:, 0] - math.log(2 * len(chain) ** 2) if k == 0 else logs
        own = own[..., 2] if k == len(chain) - 1 else own
        factors.append(([copies[who], *counters[max(k - 1, 0) : k + 1]], own))
    sizes = np.concatenate([sizes, full(len(counters), 3)])
    return with_trait_tables(loci, pack(sizes, factors, np.float64))


def _depth_first(parents: Ints) -> Iterator[int]:
    """Yield everybody once, close relatives together, so that a chain through them stays narrow."""
    near: list[list[int]] = [[p for p in couple if p != UNKNOWN] for couple in parents.tolist()]
    for who, couple in enumerate(parents.tolist()):
        for parent in couple if couple[0] != UNKNOWN else ():
            near[parent].append(who)
    waiting, seen = list(range(len(parents)))[::-1], set()
    while waiting:
        if (who := waiting.pop()) not in seen:
            seen.add(who)
            waiting += near[who]
            yield who


def _draw_by_score(
    core: _Core, selectors: Flags, random: np.random.Generator, inquiry: Inquiry
) -> Engine[float]:
    """Turn even draws of the selectors into draws in proportion to S-all, and return its mean."""
    people = tuple(map(str, core.people))
    untyped = zeros(0).reshape(0, len(people), 2)
    family = Family("", people, core.parents, core.hemizygous, untyped, np.ones(0), core.affected)
    study = Study(None, (), (family,), bool(core.hemizygous.any()))
    loci = yield from _with_additive_trait(study, family, inquiry, "phases")
    network = Chromosome("", loci, GeneticMap.of(np.zeros(0))).network(Layout(ints([0])))
    tables = network.tables
    plan = yield from plan_within_limits(tables, inquiry, [], beliefs=np.arange(tables.number))
    log_mean = (yield from plan.run(tables.values)).log_sum + network.constant + network.prior
    worlds = np.zeros((len(tables.sizes), selectors.shape[2]), np.uint8)
    yield from plan.draw(tables.values, worlds, random)
    literal = loci.selector[-1].reshape(-1, 2)
    shown = literal[literal != FREE]
    selectors[literal != FREE] = worlds[network.variables_of(shown // 2)] != shown[:, None] % 2
    return math.exp(log_mean + core.affected.sum() * math.log(_additive_rule(family)[0][-1]))
