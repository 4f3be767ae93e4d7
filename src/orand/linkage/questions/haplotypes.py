"""The most probable haplotypes: the best joint assignment of marker alleles and selectors."""

import dataclasses
import math
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Unpack, cast

import numpy as np

from orand.linkage.answers import LinkageAnswer, about
from orand.linkage.engines.building import build_family
from orand.linkage.engines.consistency import explained, marker_conflicts
from orand.linkage.engines.likelihood import Impossible, along_map, inquiry_about, share_of
from orand.linkage.engines.max_sweep import likeliest
from orand.linkage.engines.viterbi import Phases, likeliest_phases
from orand.linkage.export import as_model
from orand.linkage.model.genotypes import OTHER, alike, observe
from orand.linkage.model.loci import FREE, Loci
from orand.linkage.model.network import Chromosome, Layout
from orand.linkage.study import UNKNOWN, Study
from orand.model.answers import LOG_TEN, ExplanationAnswer, members
from orand.model.errors import ImpossibleEvidence
from orand.model.report import Report, Table, by_column
from orand.runtime.arrays import Flags, Ints, Numbers, zeros
from orand.runtime.clock import off_the_clock
from orand.runtime.engine import Engine
from orand.solvers.inquiry import Inquiry, Interrupted
from orand.solvers.options import Options

_BYTES_A_PERSON = 600  # of the answer, besides the alleles


@dataclass(frozen=True)
class Haplotypes:
    """One person's alleles along the map. None is an allele that the data do not name."""

    paternal: list[str | None] | None  # males have none on the X chromosome
    maternal: list[str | None]
    # The markers nearest to each crossover, in the father and in the mother, that show it.
    paternal_recombinations: list[tuple[str, str]]
    maternal_recombinations: list[tuple[str, str]]


@dataclass(frozen=True, kw_only=True)
class HaplotypeAnswer(LinkageAnswer):
    """`haplotypes[family][person]`; a family is None until some haplotypes are found for it."""

    markers: list[str]
    haplotypes: dict[str, dict[str, Haplotypes] | None]
    log10: float | None  # of the probability of the haplotypes and the genotypes together
    log10_lower: float
    log10_upper: float

    def json_members(self) -> dict[str, Any]:
        return members(self) | {"haplotypes": MappingProxyType(self.haplotypes)}

    def report(self) -> Report:
        lines = [
            (family, name, side, self._spelled(alleles, crossovers))
            for family, people in self.haplotypes.items()
            for name, found in (people or {}).items()
            for side, alleles, crossovers in (
                ("paternal", found.paternal, found.paternal_recombinations),
                ("maternal", found.maternal, found.maternal_recombinations),
            )
            if alleles
        ]
        columns = by_column(("family", "person", "side", "haplotype"), lines)
        facts = {"markers": " ".join(self.markers), "log10": self.log10}
        return self._report(facts, [Table(columns, "An x marks a recombination", grouped=True)])

    def _spelled(self, alleles: list[str | None], crossovers: list[tuple[str, str]]) -> str:
        crossed = {after for _, after in crossovers}
        marks = (" x " if marker in crossed else "   " for marker in self.markers)
        return "".join(mark + (allele or "?") for mark, allele in zip(marks, alleles)).lstrip()


def haplotypes(study: Study, **options: Unpack[Options]) -> HaplotypeAnswer:
    """Return everybody's most probable haplotypes. The trait plays no part.

    Parameters
    ----------
    study : Study
    **options
        The limits of every question: `time`, `memory`, `threads`, `gap`, `seed` and `progress`.

    Returns
    -------
    HaplotypeAnswer
        It has the alleles of each haplotype, and the markers between which it has recombined.

    Examples
    --------
    >>> import orand
    >>> stem = "examples/linkage/dominant"
    >>> study = orand.linkage.read(f"{stem}.pre", f"{stem}.dat")
    >>> len(orand.linkage.haplotypes(study).haplotypes["A"]["3"].maternal)
    5
    """
    inquiry = inquiry_about(study, options)
    phasing = _Phasing(along_map(study, inquiry).without_trait(), inquiry)

    def answer() -> HaplotypeAnswer:
        lower, upper = phasing.bounds()
        return HaplotypeAnswer(
            status="exact" if phasing.proved == len(study.families) else "bounded",
            markers=[marker.name for marker in phasing.study.markers],
            haplotypes=phasing.found,
            log10=lower if lower > -math.inf else None,
            log10_lower=lower,
            log10_upper=upper,
            **about(phasing.study),
        )

    return inquiry.run(explained(phasing.engine(), phasing.study, inquiry), phasing.bounds, answer)


class _Phasing:
    def __init__(self, study: Study, inquiry: Inquiry) -> None:
        self.study, self._inquiry = study, inquiry
        self.found: dict[str, dict[str, Haplotypes] | None] = {f.name: None for f in study.families}
        self.proved = 0
        self._markers = [marker.name for marker in study.markers]
        # Each marker's alleles by name, and last the one that is not named.
        self._alleles = np.full((len(study.markers), study.frequencies.shape[1] + 1), None)
        for names, marker in zip(self._alleles, study.markers):
            names[: len(marker.alleles)] = marker.alleles
        self._bounds = np.tile([-np.inf, 0.0], (len(study.families), 1))

    def bounds(self) -> tuple[float, float]:
        lower, upper = self._bounds.sum(axis=0).tolist()
        return lower, upper

    def engine(self) -> Engine[None]:
        study, inquiry, larger = self.study, self._inquiry, []
        people = sum(len(family.people) for family in study.families)
        inquiry.reserve(people * (_BYTES_A_PERSON + 16 * len(study.markers)))
        for group in alike(study):
            if not (phases := (yield from likeliest_phases(study, group, inquiry.budget.memory))):
                larger += group
                continue
            if phases.logs.min() == -math.inf:
                raise Impossible(study.families[group[phases.logs.argmin()]].name)
            self._spell(group, phases)
            self._bounds[group] = phases.logs[:, None] / LOG_TEN
            self.proved += len(group)
        # A search can take long, so Mendelian faults are all sought before any begins.
        rest = dataclasses.replace(study, families=tuple(study.families[k] for k in larger))
        if len(larger) > 1 and (conflicts := (yield from marker_conflicts(rest, inquiry))):
            raise Impossible(conflicts[0].family)
        for done, number in enumerate(larger):
            try:
                yield from self._solve(number, len(larger) - done)
            except ImpossibleEvidence:
                raise Impossible(study.families[number].name) from None
            yield 0

    def _solve(self, number: int, left: int) -> Engine[None]:
        """Phase a larger family, with its share of the time for the families that are `left`."""
        study, inquiry, family = self.study, self._inquiry, self.study.families[number]
        loci = yield from build_family(study, family, inquiry, "phases")
        chromosome = Chromosome(family.name, loci, study.map)
        network = chromosome.network(Layout(np.arange(len(self._markers))))
        if (shift := (network.constant + network.prior) / LOG_TEN) == -math.inf:
            raise ImpossibleEvidence

        def note(world: Ints | None, lower: float, upper: float, exact: bool) -> None:
            if world is not None:
                state = zeros(len(loci.tables.sizes))
                state[network.origin] = world
                self._spell([number], _phases(loci, state, observe(family, study.frequencies)[1]))
            self._bounds[number] = lower + shift, upper + shift
            self.proved += exact

        def note_answer(best: ExplanationAnswer) -> None:
            world = None if best.world is None else best.world.states.astype(np.int64)
            note(world, best.log10_lower, best.log10_upper, best.status == "exact")

        if (world := (yield from likeliest(network, inquiry, 1 / left))) is not None:
            if (weight := network.tables.entries_at(world).sum() / LOG_TEN) == -math.inf:
                raise ImpossibleEvidence
            note(world, weight, weight, True)
            return
        with off_the_clock():
            from orand.queries.mpe import mpe

        try:
            options = share_of(inquiry, left, 2 * chromosome.nbytes)
            note_answer(mpe(as_model(network.tables), **options))
        except Interrupted as stop:
            note_answer(cast(ExplanationAnswer, stop.answer))
            raise

    def _spell(self, group: list[int], phases: Phases) -> None:
        """Enter the haplotypes of some families of one shape, by name."""
        first, names = self.study.families[group[0]], self._markers
        shape, single = (len(group), len(names), -1, 2), first.male & self.study.x_linked
        # From here the axes are [marker, family, person, side].
        selector, codes = (
            part.reshape(shape).swapaxes(0, 1) for part in (phases.selector, phases.code)
        )
        _pass_down(codes, _bridged(selector), first.parents, single)
        phases.allele[:, OTHER] = -1
        loci = np.arange(len(phases.allele)).reshape(len(group), 1, 1, -1)
        marker = np.arange(len(names))
        labels = self._alleles[marker, phases.allele[loci, codes.transpose(1, 2, 3, 0)]]
        spelled: list[Any] = labels.reshape(-1, len(names)).tolist()
        crossovers: list[list[tuple[str, str]]] = [[] for _ in spelled]
        by_meiosis = selector.reshape(len(names), -1).T
        meiosis, shown = np.nonzero(by_meiosis != FREE)
        turns = np.flatnonzero((np.diff(by_meiosis[meiosis, shown]) != 0) & (np.diff(meiosis) == 0))
        found = np.column_stack([meiosis[turns], shown[turns], shown[turns + 1]])
        for k, before, after in found.tolist():
            crossovers[k].append((names[before], names[after]))
        for who in np.flatnonzero(np.tile(single, len(group))).tolist():
            spelled[2 * who] = None
        people = map(Haplotypes, spelled[::2], spelled[1::2], crossovers[::2], crossovers[1::2])
        for family in map(self.study.families.__getitem__, group):
            self.found[family.name] = dict(zip(family.people, people))


def _phases(loci: Loci, state: Ints, allele: Ints) -> Phases:
    """Return the selectors and alleles that a state of each of the loci's variables gives."""
    literal = loci.selector[:-1].reshape(loci.trait, -1, 2)
    selector = np.where(literal == FREE, FREE, state[literal // 2] ^ literal % 2)
    own = state[loci.variable[:-1]][..., None]
    codes = np.take_along_axis(loci.code[:-1], own, axis=3)[..., 0]
    return Phases(np.zeros(1), selector, codes, allele[:-1])


def _bridged(selector: Ints) -> Ints:
    """Return the selectors, with each FREE one set to what its nearest shown ones agree on."""

    def carried(own: Ints) -> Ints:
        shown = np.where(own != FREE, np.arange(len(own))[:, None, None, None], 0)
        return np.take_along_axis(own, np.maximum.accumulate(shown), axis=0)

    before, after = carried(selector), carried(selector[::-1])[::-1]
    return np.where(before + after == 1, FREE, np.maximum(before, after))


def _pass_down(codes: Numbers, selector: Ints, parents: Ints, hemizygous: Flags) -> None:
    """Name the alleles that recoding lumped together, where the parent's one is known."""
    for person in np.flatnonzero((codes == OTHER).any(axis=(0, 1, 3)) | hemizygous):
        own = codes[:, :, person]
        for side, parent in enumerate(parents[person]):
            if parent != UNKNOWN:
                first, second = codes[:, :, parent, 0], codes[:, :, parent, 1]
                chosen = selector[:, :, person, side]
                lumped = (own[..., side] == OTHER) & ((chosen != FREE) | (first == second))
                own[lumped, side] = np.where(chosen == 1, second, first)[lumped]
        if hemizygous[person]:
            own[..., 0] = own[..., 1]
