"""The ordered genotypes that each person can have at one locus.

Alleles are recoded for each person (O'Connell and Weeks, 1995): those that no typed descendant
could have received through this person are all code 0. Somebody with no data below has only that
code, and drops out. Genotype elimination (Lange and Goradia, 1987) then removes what no nuclear
family can use. Neither step changes the likelihood. Sets of codes are bit masks.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from orand.linkage.study import UNKNOWN, Family, Study
from orand.model.compact import logarithm
from orand.model.errors import InputError
from orand.runtime.arrays import (
    Flags,
    Floats,
    Floats2D,
    Floats3D,
    Ints,
    Ints2D,
    Ints3D,
    grouped,
    zeros,
)
from orand.runtime.kernels import helper, inline, kernel

MAX_ALLELES = 62  # seen at one marker in one family
OTHER = 0  # the code of the alleles that are not told apart
_GENOTYPES_AT_ONCE = 1 << 17


class Pedigree(NamedTuple):
    """Meiosis 2c gives child c its father's allele, and 2c + 1 its mother's."""

    parents: Ints2D
    hemizygous: Flags
    sibship_start: Ints
    siblings: Ints
    meiosis_start: Ints  # of each parent
    meioses: Ints


def pedigree_of(family: Family, x_linked: bool) -> Pedigree:
    count, hemizygous = len(family.people), family.male & x_linked
    children = np.flatnonzero(family.parents[:, 0] != UNKNOWN)
    couples = family.parents[children] @ [count, 1]
    order = np.argsort(couples, kind="stable")
    sibship_start = np.flatnonzero(np.diff(couples[order], prepend=-1, append=-1))
    givers = family.parents.copy()
    givers[hemizygous, 0] = UNKNOWN
    meioses = np.flatnonzero(givers != UNKNOWN)
    meiosis_start, by_parent = grouped(givers.ravel()[meioses], count)
    siblings, meioses = children[order], meioses[by_parent]
    return Pedigree(family.parents, hemizygous, sibship_start, siblings, meiosis_start, meioses)


def has_loop(parents: Ints) -> bool:
    """Say whether some people are joined by two paths of marriage and descent."""
    root = list(range(len(parents)))

    def find(who: int) -> int:
        while root[who] != who:
            root[who] = root[root[who]]
            who = root[who]
        return who

    born = {who: couple for who, couple in enumerate(parents.tolist()) if couple[0] != UNKNOWN}
    fathers = [(who, father) for who, (father, _) in born.items()]
    for one, two in [*set(map(tuple, born.values())), *fathers]:
        if find(one) == find(two):
            return True
        root[find(one)] = find(two)
    return False


def alike(study: Study) -> Iterator[list[int]]:
    """Yield the families in groups of the same shape, so that one call can serve a group."""
    shapes: dict[tuple[bytes, bytes], list[int]] = {}
    for number, family in enumerate(study.families):
        shape = family.parents.tobytes(), (family.male & study.x_linked).tobytes()
        shapes.setdefault(shape, []).append(number)
    for group in shapes.values():
        most = _GENOTYPES_AT_ONCE // study.families[group[0]].genotypes.size + 1
        yield from (group[first : first + most] for first in range(0, len(group), most))


class Observations(NamedTuple):
    """The markers, and then the trait. Codes from 1 are the alleles seen in the family."""

    typed: Ints3D  # [marker, person, 2]; 0 if not typed
    frequency: Floats2D  # [locus, code]
    log_penetrance: Floats3D  # [person, code, code]
    phenotyped: Flags  # whose alleles at the trait are told apart


def observe(family: Family, frequencies: Floats) -> tuple[Observations, Ints]:
    """Return a family's data in codes, and the allele that each code of each locus stands for."""
    loci, alleles = frequencies.shape
    people, states = family.penetrance.shape[:2]
    marker = np.arange(loci - 1)[:, None, None]
    seen = np.zeros((loci, alleles + 1), np.bool_)  # UNKNOWN is the last column
    seen[marker, family.genotypes] = seen[-1, :states] = True
    seen[:, -1] = False
    code = seen.cumsum(axis=1) * seen
    if (codes := code.max() + 1) > MAX_ALLELES + 1:
        raise InputError(
            f"family {family.name} has {codes - 1} alleles at one marker;"
            f" the limit is {MAX_ALLELES}"
        )
    keys = np.arange(loci)[:, None] * codes + code[:, :-1]
    frequency = np.bincount(keys.ravel(), frequencies.ravel(), loci * codes).astype(np.float64)
    allele = zeros(loci * codes)
    allele[keys] = np.arange(alleles)
    log_penetrance = np.zeros((people, states + 1, states + 1))
    log_penetrance[:, 1:, 1:] = logarithm(family.penetrance)
    observations = Observations(
        np.ascontiguousarray(code[marker, family.genotypes]),
        frequency.reshape(loci, codes),
        log_penetrance,
        np.count_nonzero(log_penetrance, axis=(1, 2)) > 0,
    )
    return observations, allele.reshape(loci, codes)


class Genotypes(NamedTuple):
    distinct: Ints  # the codes that each person tells apart
    allowed: Ints2D  # [person, paternal code]: the maternal codes that can go with it
    support: Ints2D  # the same, as far as the nuclear family at hand has confirmed it
    pairs: Ints3D  # [side, k, 2]: the unordered genotypes of its father and mother
    changed: Ints  # the round in which each person last lost a genotype


def new_genotypes(people: int, codes: int) -> Genotypes:
    allowed, support = np.zeros((2, people, codes), np.int64)
    pairs = np.zeros((2, codes * codes, 2), np.int64)
    return Genotypes(zeros(people), allowed, support, pairs, zeros(people))


@inline
def has(mask: int, code: int) -> bool:
    return mask >> code & 1 != 0


@inline
def recoded(g: Genotypes, person: int, code: int) -> int:
    """Return a parent's code as the child has it."""
    return code if has(g.distinct[person], code) else OTHER


@inline
def prior(frequency: Floats, distinct: int, code: int) -> float:
    """Return the chance that a founder's allele has this code."""
    if code != OTHER:
        return float(frequency[code])
    total = 0.0
    for lumped in range(len(frequency)):
        if not has(distinct, lumped):
            total += frequency[lumped]
    return total


@inline
def _recode(pedigree: Pedigree, data: Observations, locus: int, g: Genotypes, who: int) -> bool:
    """Start from what the person's own data allow; False if that is nothing."""
    frequency, allowed, is_trait = data.frequency[locus], g.allowed[who], locus == len(data.typed)
    typed = not is_trait and data.typed[locus, who, 0] != OTHER
    distinct = 0
    if typed:
        distinct = 1 << data.typed[locus, who, 0] | 1 << data.typed[locus, who, 1]
    elif is_trait and data.phenotyped[who]:
        distinct = (1 << data.log_penetrance.shape[1]) - 2
    else:
        for k in range(pedigree.meiosis_start[who], pedigree.meiosis_start[who + 1]):
            distinct |= g.distinct[pedigree.meioses[k] // 2]
    g.distinct[who], g.changed[who] = distinct, 0
    usable = anything = 0
    for code in range(len(allowed)):
        is_code = not typed if code == OTHER else has(distinct, code)
        if is_code and prior(frequency, distinct, code):
            usable |= 1 << code
    for code in range(len(allowed)):
        partners = usable if has(usable, code) else 0
        if typed and partners != 1 << code:
            partners &= ~(1 << code)
        if pedigree.hemizygous[who]:
            partners &= 1 << code
        for other in range(len(allowed) if is_trait else 0):
            if has(partners, other) and data.log_penetrance[who, code, other] == -np.inf:
                partners ^= 1 << other
        allowed[code] = partners
        anything |= partners
    return anything != 0


@helper
def _list_pairs(g: Genotypes, side: int, parent: int) -> int:
    allowed, count = g.allowed[parent], 0
    for low in range(len(allowed)):
        g.support[parent, low] = 0
        for high in range(low, len(allowed)):
            if has(allowed[low], high) or has(allowed[high], low):
                g.pairs[side, count, 0], g.pairs[side, count, 1] = low, high
                count += 1
    return count


@inline
def _inherits(g: Genotypes, child: int, son: bool, father: int, mother: int, note: bool) -> bool:
    """Say whether these pairs of the parents can have this child. With `note`, record how."""
    one, two = recoded(g, child, g.pairs[1, mother, 0]), recoded(g, child, g.pairs[1, mother, 1])
    found = 0
    for k in range(2):
        paternal = (two if k else one) if son else recoded(g, child, g.pairs[0, father, k])
        maternal = g.allowed[child, paternal] & (1 << one | 1 << two)
        found |= maternal
        if note:
            g.support[child, paternal] |= maternal
    return found != 0


@helper
def _keep_supported(g: Genotypes, who: int, now: int) -> None:
    for code in range(g.allowed.shape[1]):
        if g.allowed[who, code] & ~g.support[who, code]:
            g.allowed[who, code] &= g.support[who, code]
            g.changed[who] = now


@helper
def _revise(pedigree: Pedigree, g: Genotypes, children: Ints, now: int) -> bool:
    """Keep what some pair of parents' genotypes supports; False if no pair fits all children."""
    couple = pedigree.parents[children[0]]
    fathers, mothers = _list_pairs(g, 0, couple[0]), _list_pairs(g, 1, couple[1])
    for child in children:
        for code in range(g.support.shape[1]):
            g.support[child, code] = 0
    possible = False
    for father in range(fathers):
        for mother in range(mothers):
            fits = True
            for child in children:
                if not _inherits(g, child, pedigree.hemizygous[child], father, mother, False):
                    fits = False
                    break
            if not fits:
                continue
            possible = True
            for child in children:
                _inherits(g, child, pedigree.hemizygous[child], father, mother, True)
            for side in range(2):
                pair = g.pairs[side, mother if side else father]
                g.support[couple[side], pair[0]] |= 1 << pair[1]
                g.support[couple[side], pair[1]] |= 1 << pair[0]
    for who in children:
        _keep_supported(g, who, now)
    for who in couple:
        _keep_supported(g, who, now)
    return possible


@helper
def eliminate_genotypes(pedigree: Pedigree, data: Observations, locus: int, g: Genotypes) -> bool:
    """Leave in `g` the genotypes that everybody can have, and say whether any are left. Around a
    loop an inconsistency can escape notice.
    """
    for who in range(len(g.distinct) - 1, -1, -1):
        if not _recode(pedigree, data, locus, g, who):
            return False
    sibships, now, revised = len(pedigree.sibship_start) - 1, 0, True
    while revised:
        now, revised = now + 1, False
        for k in range(sibships):
            s = sibships - 1 - k if now % 2 else k
            children = pedigree.siblings[pedigree.sibship_start[s] : pedigree.sibship_start[s + 1]]
            couple = pedigree.parents[children[0]]
            latest = max(g.changed[couple[0]], g.changed[couple[1]])
            for child in children:
                latest = max(latest, g.changed[child])
            if latest >= now - 1:
                revised = True
                if not _revise(pedigree, g, children, now):
                    return False
    return True


@kernel
def flag_inconsistent(
    pedigree: Pedigree, data: Observations, g: Genotypes, first: int, flags: Flags
) -> None:
    """Write whether genotype elimination refutes each locus from `first` on."""
    for k in range(len(flags)):
        flags[k] = not eliminate_genotypes(pedigree, data, first + k, g)


def price_of_locus(data: Observations) -> int:
    """Return about the work of genotype elimination at one locus, and of what follows it."""
    return int(len(data.phenotyped) * (1000 + 20 * data.frequency.shape[1] ** 2))
