"""The inheritance vectors of a small family (Lander and Green, 1987; Kruglyak and others, 1996).

A vector says which of a parent's two alleles each meiosis passed on, and so which of the founders'
genes everybody has. Swapping a founder's two genes changes nothing, so that founder's first meiosis
has no bit: a crossover in it turns the bits of all the others. Everything here adds and multiplies
numbers that are not negative, so no digits cancel.
"""

from typing import NamedTuple

import numpy as np

from orand.linkage.study import UNKNOWN
from orand.runtime.arrays import (
    Flags,
    Floats,
    Floats2D,
    Floats3D,
    Ints,
    Ints2D,
    Ints3D,
    Numbers,
    ints,
)
from orand.runtime.kernels import inline, kernel

MOST_BITS = 18


class Descent(NamedTuple):
    """How vectors encode the meioses of some people. Later people have lower bits."""

    parents: Ints2D  # [person, side]
    bit: Ints2D  # [person, side]: the meiosis's value in a vector; 0 if it has none
    gene: Ints2D  # [person, side]: a founder's own; the others' are worked out in place
    hemizygous: Flags
    crossovers: Ints  # for each meiosis, the bits that a crossover turns
    sides: Ints  # for each of those meioses: 0 in a father, and 1 in a mother
    genes: int
    size: int  # the number of vectors


def descent_of(parents: Ints, hemizygous: Flags, most_bits: int = MOST_BITS) -> Descent | None:
    """Return the encoding of a pedigree's vectors, or None if there are too many."""
    couples, single = parents.tolist(), hemizygous.tolist()
    bit, gene, genes, size = np.zeros_like(parents), np.zeros_like(parents), 0, 1
    given: dict[int, list[tuple[int, int]]] = {}
    for who, couple in enumerate(couples):
        if couple[0] == UNKNOWN:
            gene[who] = genes, genes + (not single[who])
            genes += 2 - single[who]
        for side, parent in enumerate(couple):
            if parent != UNKNOWN and not single[parent] and (side or not single[who]):
                given.setdefault(parent, []).append((who, side))
    founders = [meioses for parent, meioses in given.items() if couples[parent][0] == UNKNOWN]
    every = {meiosis for meioses in given.values() for meiosis in meioses}
    open_ = sorted(every - {meioses[0] for meioses in founders}, reverse=True)
    if len(open_) > most_bits:
        return None
    for meiosis in open_:
        bit[meiosis], size = size, 2 * size
    turning = [[meiosis] for meiosis in open_] + [group for group in founders if len(group) > 1]
    crossovers = ints([sum(bit[meiosis] for meiosis in group) for group in turning])
    sides = ints([group[0][1] for group in turning])
    return Descent(parents, bit, gene, hemizygous, crossovers, sides, genes, size)


def with_ancestors(parents: Ints, chosen: Flags) -> tuple[Ints, Ints]:
    """Return the chosen people and their ancestors, and their parents as numbers among them."""
    if chosen.all():
        return np.arange(len(parents)), parents
    needed = chosen.copy()
    for who in range(len(needed) - 1, -1, -1):
        if needed[who] and parents[who, 0] != UNKNOWN:
            needed[parents[who]] = True
    return np.flatnonzero(needed), np.append(needed.cumsum() - 1, UNKNOWN)[parents[needed]]


def selectors_of(d: Descent, vectors: Ints) -> Flags:
    """Return the selectors that these vectors stand for, as [person, side, vector]."""
    selectors: Flags = d.bit[..., None] & vectors != 0
    return selectors


def genes_under(parents: Ints, hemizygous: Flags, selectors: Flags) -> Numbers:
    """Return everybody's genes as [person, side, case], for each case of the selectors."""
    genes = np.empty(selectors.shape, np.min_scalar_type(2 * len(parents)))
    for who, couple in enumerate(parents.tolist()):
        for side, parent in enumerate(couple):
            if parent == UNKNOWN:
                genes[who, side] = 2 * who + side
            else:
                genes[who, side] = np.where(selectors[who, side], *genes[parent, ::-1])
        if hemizygous[who]:
            genes[who, 0] = genes[who, 1]
    return genes


@inline
def inherit(d: Descent, who: int, vector: int) -> None:
    """Set a person's genes from the parents', which must be those of the same vector."""
    if d.parents[who, 0] != UNKNOWN:
        for side in range(2):
            d.gene[who, side] = d.gene[d.parents[who, side], int(vector & d.bit[who, side] != 0)]
        if d.hemizygous[who]:
            d.gene[who, 0] = d.gene[who, 1]


class Trail(NamedTuple):
    """The search for the genes' alleles. Entry p is what holds before person p's choice."""

    choice: Ints  # the next one to try: two selectors, and the order of the two alleles
    vector: Ints
    weight: Floats
    known: Ints  # the genes that have an allele, as bits
    allele: Ints  # of each of those


def new_trail(d: Descent) -> Trail:
    choice, vector, known = np.zeros((3, len(d.parents) + 1), np.int64)
    return Trail(choice, vector, np.ones(len(choice)), known, np.zeros(d.genes, np.int64))


@inline
def choose(d: Descent, typed: Ints, frequency: Floats, t: Trail, who: int) -> bool:
    """Make the person's next choice that fits; False if none is left."""
    first, second = typed[who, 0], typed[who, 1]
    options = int(first != second) | 2 * int(d.bit[who, 0] != 0) | 4 * int(d.bit[who, 1] != 0)
    while t.choice[who] >= 0:
        choice = t.choice[who]
        t.choice[who] = (choice - options) & options if choice != options else -1
        vector = t.vector[who] + (choice >> 1 & 1) * d.bit[who, 0] + (choice >> 2) * d.bit[who, 1]
        inherit(d, who, vector)
        weight, known = t.weight[who], t.known[who]
        for side in range(2 * (first != UNKNOWN)):
            gene, allele = d.gene[who, side], typed[who, side ^ choice & 1]
            if not known >> gene & 1:
                weight = weight * frequency[allele]
                known = known | 1 << gene
                t.allele[gene] = allele
            elif t.allele[gene] != allele:
                weight = 0.0
        if weight > 0:
            t.vector[who + 1], t.weight[who + 1], t.known[who + 1] = vector, weight, known
            t.choice[who + 1] = 0
            return True
    return False


@kernel
def weigh_markers(
    d: Descent, typed: Ints3D, frequency: Floats2D, t: Trail, chances: Floats2D
) -> None:
    """Add P(genotypes | vector) to `chances`, as [marker, vector], by listing the alleles that the
    founders' genes can have (Sobel and Lange, 1996)."""
    for marker in range(len(typed)):
        who, t.choice[0] = 0, 0
        while who >= 0:
            if who == len(d.parents):
                chances[marker, t.vector[who]] += t.weight[who]
                who -= 1
            else:
                who += 1 if choose(d, typed[marker], frequency[marker], t, who) else -1


class Phenotypes(NamedTuple):
    penetrance: Floats3D  # [person, allele, allele]
    allele: Ints2D  # [gene, case], for every case of the genes' alleles
    weight: Floats2D  # [person, case]: the prior, times the penetrances of the people before
    posterior: Floats  # of each vector given the markers; empty unless `genotypes` are wanted
    genotypes: Floats3D  # [person, allele, allele]: their weights


@kernel
def weigh_trait(d: Descent, p: Phenotypes, first: int, last: int, chances: Floats) -> None:
    """Write P(phenotypes | vector) for these vectors."""
    for vector in range(first, last):
        turned, stale = vector ^ (vector - 1), vector == first
        for who in range(len(d.parents)):
            stale = stale or turned & (d.bit[who, 0] | d.bit[who, 1]) != 0
            if stale:
                inherit(d, who, vector)
                one = p.allele[d.gene[who, 0]]
                two = p.allele[d.gene[who, 1]]
                own = p.penetrance[who]
                before, after = p.weight[who], p.weight[who + 1]
                for case in range(len(after)):
                    after[case] = before[case] * own[np.uint64(one[case]), np.uint64(two[case])]
        whole, total = p.weight[len(d.parents)], 0.0
        for weight in whole:
            total += weight
        chances[vector] = total
        for who in range(len(d.parents) * int(len(p.posterior) > 0 and p.posterior[vector] > 0)):
            one, two = p.allele[d.gene[who, 0]], p.allele[d.gene[who, 1]]
            for case in range(len(whole)):
                p.genotypes[who, one[case], two[case]] += p.posterior[vector] * whole[case]


@inline
def _recombine(turned: int, theta: float, belief: Floats) -> None:
    high = turned
    while high & (high - 1):
        high &= high - 1
    for k in range(len(belief) >> 1):
        here = np.uint64(k + (k & -high))  # the vectors without that bit
        there = here ^ np.uint64(turned)
        one, two = belief[here], belief[there]
        belief[here] = (1 - theta) * one + theta * two
        belief[there] = (1 - theta) * two + theta * one


@kernel
def walk(
    d: Descent,
    thetas: Floats2D,
    stops: Ints,
    chances: Floats2D,
    belief: Floats,
    posteriors: Floats2D,
) -> float:
    """Carry a belief along the map, in proportion only, and return its least entry above 0.

    Stop k, which is `thetas[k, side]` from the last, is a marker's number in `chances`, or ~s to
    multiply `posteriors[s]` by the belief.
    """
    least = 1.0
    for k in range(len(stops)):
        for meiosis in range(len(d.crossovers)):
            if thetas[k, d.sides[meiosis]] > 0:
                _recombine(d.crossovers[meiosis], thetas[k, d.sides[meiosis]], belief)
        if stops[k] < 0:
            posterior = posteriors[~stops[k]]
            for vector in range(len(belief)):
                posterior[vector] *= belief[vector]
                least = min(least, belief[vector] if belief[vector] > 0 else 1.0)
            continue
        chance, most = chances[stops[k]], 0.0
        for vector in range(len(belief)):
            belief[vector] *= chance[vector]
            most = max(most, belief[vector])
        for vector in range(len(belief) * int(most > 0)):
            belief[vector] *= 1 / most
            least = min(least, belief[vector] if belief[vector] > 0 else 1.0)
    return least
