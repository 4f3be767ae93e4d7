"""The data columns of a pedigree file, as alleles and as penetrances."""

import math
import re
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from orand.formats.room import claim
from orand.formats.source import quoted
from orand.linkage.files.description import COMPARISONS, Description, DiseaseModel
from orand.linkage.files.merlin_format import allele_label
from orand.linkage.files.pedigree_format import MALE, MISSING, Person
from orand.linkage.study import UNKNOWN, Marker
from orand.runtime.arrays import Flags, Floats, Ints, Numbers, ints
from orand.runtime.stopping import heed

_AFFECTED = dict.fromkeys(["1", "U", "N", "NO", "UNAFFECTED", "NORMAL"], False)
_AFFECTED |= dict.fromkeys(["2", "A", "D", "Y", "YES", "AFFECTED", "DISEASED"], True)
_ALLELE = re.compile(r"\d+|[ACGT]+|[BDI]")  # what may be counted; another word is likely a slip
_MISSING_NUMBERS = (MISSING - {"0", "-9"}) | {"NAN", "-99.999"}  # the last is MERLIN's own code
_UNLISTED = -2
_ALLELES_AT_ONCE = 1 << 16

# Gives a code for each label, and the alleles of the named markers as [marker, person, 2].
Source: TypeAlias = Callable[[list[str]], tuple[dict[str, int], Ints]]


def text_genotypes(people: list[Person], description: Description) -> Source:
    """Return the source of the genotypes that stand in the pedigree file."""
    spelled = [allele_label(word) for word in people[0].data.vocabulary]
    labels = {label: code for code, label in enumerate(dict.fromkeys(spelled))}
    label_of, table = ints([labels[s] for s in spelled]), np.stack([p.data.codes for p in people])

    def source(names: list[str]) -> tuple[dict[str, int], Ints]:
        columns = np.add.outer([description.markers[name] for name in names], [0, 1])
        return labels, label_of[table[:, columns].transpose(1, 0, 2)]

    return source


def read_genotypes(
    people: list[Person], description: Description, on_x: dict[str, bool], source: Source
) -> tuple[list[Marker], Numbers]:
    """Return the markers that `on_x` has a key for, and the alleles as [marker, person, 2]."""
    names, words = list(on_x), len(people[0].data.vocabulary)
    most = max([words, *map(len, description.frequencies.values())])
    genotypes = np.empty((len(names), len(people), 2), np.min_scalar_type(-most - 1))
    claim(genotypes.nbytes * bool(description.alleles))  # text has claimed room for its own
    male = np.array([person.sex == MALE for person in people])
    markers, step = [], min(_ALLELES_AT_ONCE // (len(people) + words) + 1, 1024)
    for first in range(0, len(names), step):
        heed()
        some = names[first : first + step]
        single = np.outer([on_x[name] for name in some], male)
        own, alleles = _alleles(people, single, description, some, *source(some))
        markers += own
        genotypes[first : first + step] = alleles
    return markers, genotypes


def _alleles(
    people: list[Person],
    single: Flags,
    description: Description,
    names: list[str],
    codes: dict[str, int],
    coded: Ints,
) -> tuple[list[Marker], Ints]:
    """Return some markers and their genotypes, from the codes of the alleles' labels."""
    labels = list(codes)
    # A .bed file marks what is missing itself, and its .bim may call a deletion "-".
    missing = {"0"} if description.alleles else MISSING
    typed = np.array([label not in missing for label in labels])[coded]
    for side in (0, 1) if single.any() else ():  # a male's one allele may be written once
        lone = single & ~typed[..., side]
        coded[..., side][lone] = coded[..., 1 - side][lone]
        typed[..., side] |= lone & typed[..., 1 - side]
    for at, who in np.argwhere(typed[..., 0] != typed[..., 1])[:1]:
        raise people[who].error(f"has one allele at {names[at]}; give both or neither")
    counted = typed & ~(single[..., None] & np.array([False, True]))
    keys = coded + len(labels) * np.arange(len(names))[:, None, None]
    counts = np.bincount(keys[counted], minlength=len(names) * len(labels)).reshape(len(names), -1)
    markers, allele_of = [], np.full((len(names), len(labels)), _UNLISTED)
    for at, name in enumerate(names):
        listed = description.frequencies.get(name) or _counted(labels, counts[at], description)
        frequencies = np.array(list(listed.values()))
        markers.append(Marker(name, tuple(listed), frequencies, *description.places.get(name, ())))
        for allele, (label, frequency) in enumerate(listed.items()):
            if label in codes and frequency > 0:
                allele_of[at, codes[label]] = allele
    genotypes = np.where(typed, allele_of[np.arange(len(names))[:, None, None], coded], UNKNOWN)
    for at, who, side in np.argwhere(genotypes == _UNLISTED)[:1]:
        label = quoted(labels[coded[at, who, side]])
        raise people[who].error(f"has allele {label} at {names[at]}, which has no frequency")
    return markers, genotypes


def _counted(labels: list[str], counts: Ints, description: Description) -> dict[str, float]:
    """Return the frequency of each allele among everybody typed."""
    found = {labels[code]: int(counts[code]) for code in np.flatnonzero(counts).tolist()}
    alleles = [label for label in found if description.alleles or _ALLELE.fullmatch(label)]
    alleles.sort(key=lambda label: (len(label), label))
    return {label: found[label] / sum(found.values()) for label in alleles} or {"1": 1}


def read_affection(people: list[Person], column: int) -> list[bool | None]:
    """Return whether each person is affected; None where that is not known."""
    words = [person.data.word(column).upper() for person in people]
    for person, word in zip(people, words):
        if word not in _AFFECTED and word not in MISSING:
            raise person.error(f"has affection status {quoted(word)}, not 0, 1 or 2")
    return [_AFFECTED.get(word) for word in words]


def read_penetrances(
    people: list[Person], affected: list[bool | None], description: Description, model: DiseaseModel
) -> Floats:
    """Return the chance of each person's phenotype, as [person, allele, allele].

    Whoever lacks a covariate that any liability class asks about has no phenotype, as in MERLIN.
    """
    known = [who for who, status in enumerate(affected) if status is not None]
    columns = {c.condition.column for c in model.classes if c.condition}
    values = {column: _covariate([people[who] for who in known], column) for column in columns}
    classed = np.ones(len(known), np.bool_)
    for own in values.values():
        classed &= ~np.isnan(own)
    if not classed.all():
        description.notes["covariates"] = (
            f"a missing covariate leaves {(~classed).sum()} of the people without a phenotype"
        )
    single = np.array([description.x_linked and people[who].sex == MALE for who in known], np.bool_)
    ill, waiting = np.array([affected[who] for who in known], np.bool_), classed
    result = np.ones((len(people), *model.classes[0].penetrance.shape))
    for condition, penetrance, hemizygous in model.classes:
        meets = waiting
        if condition:
            compare = COMPARISONS[condition.comparison]
            meets = meets & compare(values[condition.column], condition.value)
        chances = np.where(single[meets, None, None], np.diag(hemizygous), penetrance)
        result[ints(known)[meets]] = np.where(ill[meets, None, None], chances, 1 - chances)
        waiting = waiting & ~meets
    for at in np.flatnonzero(waiting)[:1]:
        count = len(model.classes)
        raise people[known[at]].error(f"has a liability class that is not from 1 to {count}")
    return result


def _covariate(people: list[Person], column: int | None) -> Floats:
    """Return the values in a column, or the sexes for None, with NaN for those that are missing.

    A -9 is missing, unless the column has other numbers below 0.
    """
    if column is None:
        return np.array([person.sex or math.nan for person in people], np.float64)
    values, coded = np.full(len(people), math.nan), np.zeros(len(people), np.bool_)
    for who, person in enumerate(people):
        heed()
        word = person.data.word(column)
        if word.upper() not in _MISSING_NUMBERS:
            values[who], coded[who] = person.line.number(word, "a covariate"), word == "-9"
    if not (values[~coded] < 0).any():
        values[coded] = math.nan
    return values
