"""The likeliest haplotypes of small families, by Viterbi's algorithm over inheritance vectors.

It maximises what `max_sweep` does: the founders' alleles, as recoding leaves them, and the
selectors that are not FREE. A meiosis therefore recombines only at the markers that show it, over
the whole distance from the last that did. Families of one shape go through one call, since for a
nuclear family a call costs more than its work.
"""

import dataclasses
import math
from typing import Annotated, NamedTuple

import numpy as np

from orand.linkage.engines.small_families import DEEPEST, GENOTYPE
from orand.linkage.model.genotypes import (
    OTHER,
    Genotypes,
    Observations,
    Pedigree,
    eliminate_genotypes,
    has,
    new_genotypes,
    observe,
    pedigree_of,
    price_of_locus,
    prior,
)
from orand.linkage.model.loci import FREE, narrow_selector
from orand.linkage.model.vectors import Descent, Trail, choose, descent_of, inherit, new_trail
from orand.linkage.settings import settings
from orand.linkage.study import UNKNOWN, Study
from orand.runtime.arrays import Floats, Floats2D, Ints, Ints2D, Ints3D, Numbers, full, ints, zeros
from orand.runtime.engine import Engine
from orand.runtime.kernels import expect, helper, inline, kernel

_LOG_TWO = math.log(2)


class Phases(NamedTuple):
    """The likeliest worlds of some families of one shape. A locus is a family's marker."""

    logs: Floats  # of each family's world; minus infinity if it has none
    selector: Ints3D  # [locus, person, side]: 0, 1 or FREE
    code: Annotated[Numbers, np.int8, 3]  # [locus, person, side]
    allele: Ints2D  # [locus, code]: the allele that a code stands for


class _Trellis(NamedTuple):
    typed: Ints3D  # [locus, person, 2]: codes, or UNKNOWN
    positions: Floats2D  # [side, marker]
    turned: Ints  # for each of the pedigree's meioses, the bits that a crossover turns
    shown: Ints  # for each of those, the last marker that showed it
    score: Floats  # [vector]: the logarithm of the best path to it
    chance: Floats  # [vector], at the marker in hand
    crossed: Ints2D  # [marker, vector]: bit k says that meiosis k came to it by a crossover
    codes: Annotated[Numbers, np.int8, 3]  # [marker, vector, gene]: the best alleles
    distinct: Ints2D  # [marker, person]
    commonest: Ints  # [gene]: the code of one that reaches nobody typed
    common: Floats  # and its prior
    swapped: Ints  # [person]: whether a founder's genes are the other way round from the vector's


@inline
def _recombine(t: _Trellis, k: int, marker: int, centimorgans: float) -> None:
    theta = -0.5 * math.expm1(-0.02 * centimorgans)
    crossed, kept = np.log(theta), math.log1p(-theta)
    for here in range(len(t.score)):
        there = here ^ t.turned[k]
        if here <= there:
            one, two = t.score[here], t.score[there]
            t.score[here] = max(one + kept, two + crossed)
            t.score[there] = max(two + kept, one + crossed)
            t.crossed[marker, here] |= int(two + crossed > one + kept) << k
            t.crossed[marker, there] |= int(one + crossed > two + kept) << k


@inline
def _weigh(d: Descent, t: _Trellis, trail: Trail, frequency: Floats, locus: int) -> None:
    """Add to each vector's score the logarithm of its best alleles, and record those."""
    marker = locus % len(t.distinct)
    for who in range(len(d.parents)):
        if d.parents[who, 0] == UNKNOWN:
            best, most = OTHER, prior(frequency, t.distinct[marker, who], OTHER)
            for code in range(1, len(frequency)):
                if has(t.distinct[marker, who], code) and frequency[code] > most:
                    best, most = code, frequency[code]
            for gene in d.gene[who]:
                t.commonest[gene], t.common[gene] = best, most
    who, trail.choice[0] = 0, 0
    while who >= 0:
        if who < len(d.parents):
            who += 1 if choose(d, t.typed[locus], frequency, trail, who) else -1
            continue
        vector, weight, known = trail.vector[who], trail.weight[who], trail.known[who]
        for gene in range(d.genes):
            weight *= 1.0 if has(known, gene) else t.common[gene]
        if weight > t.chance[vector]:
            t.chance[vector] = weight
            for gene in range(d.genes):
                code = trail.allele[gene] if has(known, gene) else t.commonest[gene]
                t.codes[marker, vector, gene] = code
        who -= 1
    for vector in range(len(t.score)):
        t.score[vector] += math.log(t.chance[vector]) if t.chance[vector] > 0 else -np.inf
        t.chance[vector] = 0.0


@helper
def _trace_back(meioses: Ints, d: Descent, t: _Trellis, found: Phases, family: int) -> None:
    vector, markers = 0, len(t.distinct)
    for other in range(len(t.score)):
        vector = other if t.score[other] > t.score[vector] else vector
    found.logs[family] += t.score[vector]
    for marker in range(markers - 1, -1, -1):
        locus = family * markers + marker
        for who in range(len(d.parents)):
            inherit(d, who, vector)
            for side in range(2):
                code = int(t.codes[marker, vector, d.gene[who, side ^ t.swapped[who]]])
                found.code[locus, who, side] = code if has(t.distinct[marker, who], code) else OTHER
                if found.selector[locus, who, side] != FREE:
                    swapped = t.swapped[d.parents[who, side]]
                    found.selector[locus, who, side] = int(vector & d.bit[who, side] != 0) ^ swapped
        for k in range(len(meioses) - 1, -1, -1):
            if has(t.crossed[marker, vector], k):
                vector, who, side = vector ^ t.turned[k], meioses[k] // 2, meioses[k] % 2
                t.swapped[d.parents[who, side]] ^= int(d.bit[who, side] == 0)


@kernel
def _advance(
    pedigree: Pedigree,
    data: Observations,
    g: Genotypes,
    d: Descent,
    trail: Trail,
    t: _Trellis,
    found: Phases,
    first: int,
    last: int,
) -> None:
    markers = len(t.distinct)
    for locus in range(first, last):
        family, marker = locus // markers, locus % markers
        for vector in range(len(t.score)):
            t.score[vector], t.crossed[marker, vector] = t.score[vector] if marker else 0.0, 0
        if not eliminate_genotypes(pedigree, data, locus, g):
            found.logs[family] = -np.inf
        for who in range(len(d.parents)):
            t.distinct[marker, who], t.swapped[who] = g.distinct[who], 0
        for k in range(len(pedigree.meioses)):
            who, side = pedigree.meioses[k] // 2, pedigree.meioses[k] % 2
            t.shown[k] = t.shown[k] if marker else -1
            if narrow_selector(g, d.parents[who, side], pedigree.meioses[k]) != FREE:
                if t.shown[k] < 0:
                    found.logs[family] -= _LOG_TWO
                else:
                    apart = t.positions[side, marker] - t.positions[side, t.shown[k]]
                    _recombine(t, k, marker, apart)
                t.shown[k], found.selector[locus, who, side] = marker, 0
        _weigh(d, t, trail, data.frequency[locus], locus)
        if marker == markers - 1:
            _trace_back(pedigree.meioses, d, t, found, family)


def likeliest_phases(study: Study, group: list[int], memory: int) -> Engine[Phases | None]:
    """Return the best worlds of families of one shape, or None if elimination suits them better.

    The study must have no trait, and be in the order of the map.
    """
    first, markers = study.families[group[0]], len(study.markers)
    people, frequencies = len(first.people), study.frequencies
    if people > 31:  # so that a word has a bit for each meiosis and each gene
        return None
    pedigree = pedigree_of(first, study.x_linked)
    if not (d := descent_of(np.array(first.parents), pedigree.hemizygous)):
        return None
    each = d.size * (30 + 3 * len(pedigree.meioses))
    if (
        markers * each > settings.gap_work + GENOTYPE * markers * people
        or 2 * markers * (d.size * (8 + d.genes) + 64 * people * len(group)) > memory
        or -d.genes * math.log(frequencies.min(where=frequencies > 0, initial=1)) > DEEPEST
    ):
        return None
    stacked = np.concatenate([study.families[number].genotypes for number in group])
    tiled = np.vstack([np.tile(frequencies[:-1], (len(group), 1)), frequencies[-1]])
    data, allele = observe(dataclasses.replace(first, genotypes=stacked), tiled)
    bits, parents = d.bit.ravel(), d.parents.ravel()
    t = _Trellis(
        np.where(data.typed == OTHER, UNKNOWN, data.typed),
        study.map.by_sex,
        ints([bits[k] or bits[parents == parents[k]].sum() for k in pedigree.meioses]),
        zeros(len(pedigree.meioses)),
        np.zeros(d.size),
        np.zeros(d.size),
        np.empty((markers, d.size), np.int64),
        np.zeros((markers, d.size, d.genes), np.int8),
        np.empty((markers, people), np.int64),
        zeros(d.genes),
        np.zeros(d.genes),
        zeros(people),
    )
    selector = full(stacked.size, FREE).reshape(stacked.shape)
    found = Phases(np.zeros(len(group)), selector, np.zeros(stacked.shape, np.int8), allele[:-1])
    g = new_genotypes(people, allele.shape[1])
    trail = new_trail(d)
    price = each + price_of_locus(data)
    expect(len(stacked) * price)
    for begin in range(0, len(stacked), step := settings.slice // price + 1):
        end = min(begin + step, len(stacked))
        _advance(pedigree, data, g, d, trail, t, found, begin, end)
        yield price * (end - begin)
    return found
