"""Whose data cannot all be true.

Whether a marker is consistent depends only on the pattern of its genotypes, so each pattern is
tried once for all markers and all families of one shape. Genotype elimination decides that for a
family without loops; around a loop only the likelihood does.
"""

import collections
import contextlib
import dataclasses
import math
from typing import NamedTuple, TypeVar

import numpy as np

from orand.linkage.engines.building import build_family
from orand.linkage.engines.likelihood import Impossible, TooWide, log_likelihood
from orand.linkage.genetic_map import GeneticMap
from orand.linkage.model.genotypes import (
    OTHER,
    Observations,
    Pedigree,
    alike,
    flag_inconsistent,
    has_loop,
    new_genotypes,
    observe,
    pedigree_of,
    price_of_locus,
)
from orand.linkage.model.loci import build_loci
from orand.linkage.model.network import Chromosome, Layout
from orand.linkage.study import Study
from orand.model.errors import ImpossibleEvidence
from orand.runtime.arrays import Flags, Ints, Numbers, ints
from orand.runtime.engine import SLICE, Engine
from orand.runtime.kernels import expect
from orand.solvers.inquiry import Inquiry

T = TypeVar("T")

_AT_ONCE = 64  # markers of a looped family, in one likelihood
_UNLINKED = 1e6  # centimorgans
_MANY = 3  # conflicts on one chromosome, from which another way of inheritance is considered
_FORBIDDEN = "the disease model forbids those phenotypes; penetrances between 0 and 1 allow any"
_NOT_ON_X = "the disease model cannot be X-linked in those families; --chromosome 1-22 leaves X out"


class Conflict(NamedTuple):
    """People whose data conflict at a locus, and would not without any one of them."""

    family: str
    locus: str
    people: list[str]


class MendelianError(ImpossibleEvidence):
    """Data that no inheritance explains. `conflicts` holds (family, locus, people) for each."""

    def __init__(self, conflicts: list[Conflict], hints: list[str]) -> None:
        self.conflicts, self._hints = conflicts, hints
        lines = [f"family {family} at {locus}: {_those(who)}" for family, locus, who in conflicts]
        listed = "\n  ".join([f"{len(lines):,} Mendelian inconsistencies:", *lines])
        listed = listed if len(lines) > 1 else f"Mendelian inconsistency in {lines[0]}"
        super().__init__("\n".join([listed, *hints]))

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.conflicts, self._hints)


def _those(people: list[str]) -> str:
    if len(people) == 1:
        return f"the data of person {people[0]} cannot occur"
    return f"the data of persons {', '.join(people[:-1])} and {people[-1]} cannot occur together"


def explained(engine: Engine[T], study: Study, inquiry: Inquiry) -> Engine[T]:
    """Run a question about a study, and say all that is wrong if it finds the data impossible."""
    try:
        return (yield from engine)
    except Impossible as stop:
        [name] = stop.args
    conflicts = yield from marker_conflicts(study, inquiry)
    hints = yield from x_linkage_hints(study, conflicts, inquiry)
    hints += ["--drop-errors leaves each such marker out of that family"] * bool(conflicts)
    for part in study.by_inheritance() if study.trait else ():
        if forbidden := (yield from _trait_conflicts(part, inquiry)):
            conflicts += forbidden
            hints.append(_NOT_ON_X if part.x_linked and not study.x_linked else _FORBIDDEN)
            break
    if conflicts:
        raise MendelianError(conflicts, hints)
    with contextlib.suppress(TooWide):
        yield from _check_shared_positions(study.select(families=[name]), inquiry)
    raise ImpossibleEvidence(f"the data of family {name} have probability zero")


def marker_conflicts(study: Study, inquiry: Inquiry) -> Engine[list[Conflict]]:
    """Return every marker that is inconsistent in a family, by family and then by marker."""
    found: list[tuple[int, Conflict]] = []
    for part in study.by_inheritance():
        for group in alike(part):
            pedigree, data, pattern = _patterns(part, group)
            wrong, people = (yield from _inconsistent(pedigree, data, inquiry)), {}
            for k in np.flatnonzero(wrong).tolist():
                people[k] = yield from _culprits(pedigree, _only(data, ints([k])), inquiry)
            for member, marker in np.argwhere(wrong[pattern]).tolist():
                family = part.families[group[member]]
                names = [family.people[who] for who in people[pattern[member, marker]]]
                conflict = Conflict(family.name, part.markers[marker].name, names)
                found.append((group[member], conflict))
    return [conflict for _, conflict in sorted(found, key=lambda pair: pair[0])]


def x_linkage_hints(study: Study, conflicts: list[Conflict], inquiry: Inquiry) -> Engine[list[str]]:
    """Return a hint for each chromosome that loses most of its conflicts if it is taken for X."""
    on = {marker.name: marker.chromosome for marker in study.markers}
    counts, hints = collections.Counter(on[conflict.locus] for conflict in conflicts), []
    for chromosome, count in counts.items():
        if count >= _MANY and chromosome != "X" and not study.x_linked:
            own = study.select([name for name in on if on[name] == chromosome])
            as_x, left = dataclasses.replace(own, x_linked=True), 0
            for group in alike(as_x):
                pedigree, data, pattern = _patterns(as_x, group)
                left += (yield from _refuted(pedigree, data, len(data.typed)))[pattern].sum()
                if 2 * left >= count:
                    break
            else:
                option = f"--chromosome {chromosome} " * (len(own.markers) < len(on)) + "--x-linked"
                hints += [f"with {option} {count - left} of the conflicts vanish, so X is likely"]
    return hints


def _patterns(study: Study, group: list[int]) -> tuple[Pedigree, Observations, Ints]:
    """Return the shape that some families share, the distinct patterns of their genotypes as if
    those were markers, and the pattern of each [family, marker]."""
    first = study.families[group[0]]
    stacked: Numbers = np.concatenate([study.families[number].genotypes for number in group])
    stacked = np.stack([stacked.min(axis=2), stacked.max(axis=2)], axis=2)
    whole = stacked.reshape(len(stacked), -1).view(np.dtype((np.void, stacked[0].nbytes)))
    _, example, pattern = np.unique(whole.ravel(), return_index=True, return_inverse=True)
    untraited = np.ones((len(first.people), 1, 1))
    family = dataclasses.replace(first, genotypes=stacked[example], penetrance=untraited)
    alleles = int(stacked.max()) + 2
    data, _ = observe(family, np.full((len(example) + 1, alleles), 1 / alleles))
    return pedigree_of(first, study.x_linked), data, pattern.reshape(len(group), -1)


def _only(data: Observations, markers: Ints) -> Observations:
    return data._replace(typed=data.typed[markers], frequency=data.frequency[[*markers, -1]])


def _refuted(pedigree: Pedigree, data: Observations, count: int) -> Engine[Flags]:
    """Return whether genotype elimination refutes each of the first loci."""
    flags, price = np.zeros(count, np.bool_), price_of_locus(data)
    g = new_genotypes(len(pedigree.parents), data.frequency.shape[1])
    expect(count * price)
    for first in range(0, count, step := SLICE // price + 1):
        flag_inconsistent(pedigree, data, g, first, flags[first : first + step])
        yield price * min(step, count - first)
    return flags


def _inconsistent(pedigree: Pedigree, data: Observations, inquiry: Inquiry) -> Engine[Flags]:
    """Return whether each marker has probability zero, as far as the limits let that be known."""
    wrong = yield from _refuted(pedigree, data, len(data.typed))
    if has_loop(pedigree.parents):
        doubtful = np.flatnonzero(~wrong & (data.typed[..., 0] == OTHER).any(axis=1))
        waiting = [doubtful[k : k + _AT_ONCE] for k in range(0, len(doubtful), _AT_ONCE)]
        with contextlib.suppress(TooWide):
            while waiting:
                if (yield from _is_zero(pedigree, _only(data, some := waiting.pop()), inquiry)):
                    wrong[some] = len(some) == 1
                    waiting += np.array_split(some, 2) if len(some) > 1 else []
    return wrong


def _is_zero(pedigree: Pedigree, data: Observations, inquiry: Inquiry) -> Engine[bool]:
    """Say whether any of the markers has likelihood zero or, without markers, the trait has."""
    loci = yield from build_loci(pedigree, data, inquiry.budget.memory)
    each = np.arange(max(len(data.typed), 1))
    if loci.constant[each].min() == -math.inf:
        return True
    chromosome = Chromosome("", loci, GeneticMap.of(np.multiply(_UNLINKED, each, dtype=np.float64)))
    return (yield from log_likelihood(chromosome, Layout(each), inquiry)) == -math.inf


def _trait_conflicts(study: Study, inquiry: Inquiry) -> Engine[list[Conflict]]:
    conflicts = []
    for family in study.families:
        if not family.penetrance.all():
            untyped = dataclasses.replace(family, genotypes=family.genotypes[:0])
            data, _ = observe(untyped, study.frequencies[-1:])
            pedigree = pedigree_of(family, study.x_linked)
            with contextlib.suppress(TooWide):
                if (yield from _conflict(pedigree, data, has_loop(family.parents), inquiry)):
                    people = yield from _culprits(pedigree, data, inquiry)
                    names = [family.people[who] for who in people]
                    conflicts.append(Conflict(family.name, study.needed_trait().name, names))
    return conflicts


def _conflict(
    pedigree: Pedigree, data: Observations, looped: bool, inquiry: Inquiry
) -> Engine[bool]:
    """Say whether the first locus is inconsistent; only with `looped` is a likelihood taken."""
    if looped:
        return (yield from _is_zero(pedigree, data, inquiry))
    return bool((yield from _refuted(pedigree, data, 1))[0])


def _culprits(pedigree: Pedigree, data: Observations, inquiry: Inquiry) -> Engine[list[int]]:
    """Return people whose data conflict at the one locus, but would not without any one of them."""
    looped = not (yield from _conflict(pedigree, data, False, inquiry))
    needed: list[int] = []
    rest = np.flatnonzero(data.phenotyped | data.typed[..., 0].any(axis=0)).tolist()
    while rest:
        # The shortest run of the rest that completes a conflict ends in somebody who is needed.
        low, high = 0, len(rest)
        while low < high:
            middle = (low + high) // 2
            if (yield from _conflict(pedigree, _of(data, needed + rest[:middle]), looped, inquiry)):
                high = middle
            else:
                low = middle + 1
        if not high:
            break
        needed.append(rest[high - 1])
        # Parents, and then siblings, explain a conflict most plainly.
        parents = pedigree.parents.tolist()
        own = parents[needed[0]]
        rest = sorted(rest[: high - 1], key=lambda p: (p not in own, parents[p] != own))
    return sorted(needed)


def _of(data: Observations, people: list[int]) -> Observations:
    """Return the data of only these people."""
    kept = np.zeros(len(data.phenotyped), np.bool_)
    kept[people] = True
    log_penetrance = np.where(kept[:, None, None], data.log_penetrance, 0)
    typed, phenotyped = data.typed * kept[:, None], data.phenotyped & kept
    return Observations(typed, data.frequency, log_penetrance, phenotyped)


def _check_shared_positions(study: Study, inquiry: Inquiry) -> Engine[None]:
    """Raise ImpossibleEvidence if the one family recombines where the map allows it no room."""
    placed = any(marker.position is not None for marker in study.markers)
    for part in study.without_trait().chromosomes().values() if placed else ():
        [family], runs = part.families, set()
        loci = yield from build_family(part, family, inquiry)
        chromosome = Chromosome(family.name, loci, part.map)
        for positions in part.map.by_sex:
            cuts = np.flatnonzero(np.diff(positions)) + 1
            runs |= {tuple(run.tolist()) for run in np.split(np.arange(len(positions)), cuts)}
        for run in sorted(run for run in runs if len(run) > 1):
            if (yield from log_likelihood(chromosome, Layout(ints(run)), inquiry)) == -math.inf:
                raise ImpossibleEvidence(
                    f"family {family.name} has a recombination between markers that the map puts"
                    f" at one position: {', '.join(part.markers[m].name for m in run)};"
                    " --thin keeps only one of those that are close"
                )
