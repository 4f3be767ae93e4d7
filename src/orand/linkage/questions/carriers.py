"""Carrier probabilities: everybody's trait genotype, given all the data and a position."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Unpack, cast

import numpy as np

from orand.linkage.answers import LinkageAnswer, about, flat, labelled
from orand.linkage.engines.building import build_family
from orand.linkage.engines.consistency import explained
from orand.linkage.engines.likelihood import Impossible, along_map, inquiry_about, share_of
from orand.linkage.engines.small_families import Routes, SmallFamilies
from orand.linkage.engines.sweep import layout_around
from orand.linkage.export import as_model
from orand.linkage.model.network import Chromosome
from orand.linkage.model.trait_tables import with_classes
from orand.linkage.questions.multipoint import multipoint
from orand.linkage.study import Study
from orand.model.answers import MarginalsAnswer
from orand.model.errors import ImpossibleEvidence, InputError
from orand.model.report import Report, Table, by_column
from orand.queries.marginals import marginals
from orand.runtime.arrays import Flags, Floats, Ints
from orand.runtime.engine import Engine
from orand.solvers.inquiry import Inquiry, Interrupted
from orand.solvers.options import Options

_BYTES_A_PERSON = 500  # of the answer


@dataclass(frozen=True, kw_only=True)
class CarrierAnswer(LinkageAnswer):
    """`carriers[family][person]` is the chance of at least one copy of the risk allele, and
    `copies[family][person]` lists the chances of none, one and two."""

    trait: str
    allele: str
    position: float | None
    carriers: dict[str, dict[str, float]]
    lower: dict[str, dict[str, float]]
    upper: dict[str, dict[str, float]]
    copies: dict[str, dict[str, list[float]]]

    def report(self) -> Report:
        lines = (
            (family, person, *self.copies[family][person][1:], chance)
            for family, people in self.carriers.items()
            for person, chance in people.items()
        )
        columns = by_column(("family", "person", "one copy", "two copies", "carrier"), lines)
        if self.status != "exact":
            columns |= {"lower": flat(self.lower), "upper": flat(self.upper)}
        facts = {"trait": self.trait, "allele": self.allele, "cM": self.position}
        return self._report(facts, [Table(columns, bar="carrier", grouped=True)])


def carriers(
    study: Study, at: float | str | None = None, **options: Unpack[Options]
) -> CarrierAnswer:
    """Return everybody's chance of carrying the risk allele.

    Parameters
    ----------
    study : Study
    at : number, optional
        The position of the trait in centimorgans. The default is the peak of the LOD curve.
    **options
        The limits of every question: `time`, `memory`, `threads`, `gap`, `seed` and `progress`.

    Returns
    -------
    CarrierAnswer
        It also has the chances of none, one and two copies.

    Examples
    --------
    >>> import orand
    >>> stem = "examples/linkage/dominant"
    >>> study = orand.linkage.read(f"{stem}.pre", f"{stem}.dat")
    >>> orand.linkage.carriers(study, at=18).carriers["A"]["3"] > 0.99
    True
    """
    inquiry = inquiry_about(study, options)
    trait = study.needed_trait()
    position = _peak(study, inquiry) if at is None else at
    locations, study = list(labelled("a position", position).values()), along_map(study, inquiry)
    if len(locations) > 1:
        raise InputError("carrier probabilities are for one position of the trait")
    risks = _Carriers(study, study.map.snapped(np.array(locations)), inquiry)

    def answer() -> CarrierAnswer:
        def by_person(columns: Iterable[Floats]) -> dict[str, dict[str, Any]]:
            pairs = zip(study.families, columns)
            return {family.name: dict(zip(family.people, part.tolist())) for family, part in pairs}

        value, lower, upper = zip(*map(_carrying, risks.copies, risks.proved))
        return CarrierAnswer(
            status="exact" if all(risks.proved) else "bounded",
            trait=trait.name,
            allele=trait.alleles[trait.risk_allele],
            position=locations[0],
            carriers=by_person(value),
            lower=by_person(lower),
            upper=by_person(upper),
            copies=by_person(copies[0] for copies in risks.copies),
            **about(study),
        )

    engine = explained(risks.engine(), study, inquiry)
    return inquiry.run(engine, lambda: (0.0, 1.0 - all(risks.proved)), answer)


def _peak(study: Study, inquiry: Inquiry) -> float:
    """Return the position of the highest LOD. The curve reserves the study itself, so it gets the
    whole cap.
    """
    curve = multipoint(study, **share_of(inquiry, 2) | {"memory": inquiry.cap})
    if curve.peak is None or curve.status != "exact":
        raise InputError("the peak was not found within the limits; give a position with --at")
    return curve.peak.position


def _carrying(copies: Floats, proved: bool) -> tuple[Floats, Floats, Floats]:
    """Return each person's chance of at least one copy, and its lower and upper bounds."""
    value, lower, upper = copies[:, :, 1:].sum(axis=2).clip(0, 1)
    if proved:
        return value, value, value
    lower, upper = np.maximum(lower, 1 - copies[2, :, 0]), np.minimum(upper, 1 - copies[1, :, 0])
    return value.clip(lower, upper), lower, upper


class _Carriers:
    def __init__(self, study: Study, locations: Floats, inquiry: Inquiry) -> None:
        self._study, self._locations, self._inquiry = study, locations, inquiry
        self.proved = [False] * len(study.families)
        # For each family, as [(value, lower, upper), person, number of copies].
        inquiry.reserve(_BYTES_A_PERSON * sum(len(f.people) for f in study.families))
        unknown = np.array([1 / 3, 0, 1])[:, None, None]
        self.copies = [unknown * np.ones((len(f.people), 3)) for f in study.families]

    def engine(self) -> Engine[None]:
        study, inquiry, trait = self._study, self._inquiry, self._study.needed_trait()
        small = SmallFamilies(study, inquiry.budget, Routes.to(self._locations, study.map))
        larger = []
        for number, family in enumerate(study.families):
            if (pairs := (yield from small.genotypes(family))) is None:
                larger.append(number)
                continue
            counts = _copies_in(len(trait.alleles), trait.risk_allele, family.male & study.x_linked)
            copies = np.stack([pairs.sum(axis=(1, 2), where=counts == n) for n in range(3)], axis=1)
            self.copies[number], self.proved[number] = np.array([copies] * 3), True
        for done, number in enumerate(larger):
            yield from self._ask(number, len(larger) - done)

    def _ask(self, number: int, left: int) -> Engine[None]:
        """Put a larger family to `marginals`, with a variable for each person's copies."""
        study, inquiry, family = self._study, self._inquiry, self._study.families[number]
        trait = study.needed_trait()
        loci = yield from build_family(study, family, inquiry, "risks")
        # Codes count the alleles from 1.
        counts = _copies_in(len(trait.alleles) + 1, trait.risk_allele + 1, loci.pedigree.hemizygous)
        loci, variables = with_classes(loci, counts, 3)
        chromosome = Chromosome(family.name, loci, study.map)
        gap = int(study.positions.searchsorted(self._locations[0]))
        layout = yield from layout_around(chromosome, gap, inquiry)
        network = chromosome.network(layout, self._locations)
        wanted = list(map(str, network.variables_of(variables)))
        limits = share_of(inquiry, left, chromosome.nbytes)
        try:
            if network.constant == -np.inf:  # the tables do not show it
                raise ImpossibleEvidence
            self._note(number, marginals(as_model(network.tables), wanted, **limits))
        except Interrupted as stop:
            self._note(number, cast(MarginalsAnswer, stop.answer))
            raise
        except ImpossibleEvidence:
            raise Impossible(family.name) from None

    def _note(self, family: int, found: MarginalsAnswer) -> None:
        states = found.variables.state_start[found.wanted][:, None] + np.arange(3)
        self.copies[family] = np.array([part[states] for part in found.numbers])
        self.proved[family] = found.status == "exact"


def _copies_in(alleles: int, risk: int, single: Flags) -> Ints:
    """Return the copies of the risk allele, as [person, paternal allele, maternal allele]."""
    is_risk = np.arange(alleles) == risk
    copies: Ints = (is_risk[:, None] & ~single[:, None, None]) * 1 + is_risk
    return copies
