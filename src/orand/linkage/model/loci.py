"""Each locus of a family as tables over alleles and selectors (Fishelson and Geiger, 2002).

A selector says which of a parent's two alleles a meiosis passed on. Only what is open becomes a
variable: an allele or a selector that is known, or that follows from another variable, is written
in terms of that. A selector that the data of the locus do not depend on is FREE.

Swapping a founder's two chromosomes changes nothing (Kruglyak and others, 1996), so at each locus
one selector of each founder is set to 0. `network` allows for the swap between loci.
"""

from typing import Annotated, NamedTuple

import numpy as np

from orand.linkage.model.builder import (
    KNOWN,
    TABLES,
    VARIABLES,
    WANTED,
    Builder,
    add_variable,
    close_table,
    fill,
    new_builder,
    open_table,
)
from orand.linkage.model.genotypes import (
    Genotypes,
    Observations,
    Pedigree,
    eliminate_genotypes,
    has,
    new_genotypes,
    price_of_locus,
    prior,
    recoded,
)
from orand.linkage.study import UNKNOWN
from orand.model.tables import Tables
from orand.runtime.arrays import Flags, Floats, Ints, Ints2D, Ints3D, Numbers, full, owners
from orand.runtime.bits import count_bits, first_bit
from orand.runtime.engine import SLICE, Engine
from orand.runtime.kernels import expect, helper, inline, kernel
from orand.runtime.memory import DoesNotFit

# A selector is a literal, 2 * variable + c: the state of the variable, or with c = 1 its opposite.
FREE = -1
_OPEN = -2  # not settled yet

BYTES_A_GENOTYPE = 220  # while the loci are built


class _Locus(NamedTuple):
    """A person's allele on one side is `code[person, side, state of variable[person, side]]`."""

    g: Genotypes
    variable: Ints2D
    code: Annotated[Numbers, np.int8, 3]
    selector: Ints


@helper
def _choices(g: Genotypes, who: int, side: int) -> int:
    mask = 0
    for code in range(g.allowed.shape[1]):
        if g.allowed[who, code]:
            mask |= g.allowed[who, code] if side else 1 << code
    return mask


@inline
def _lowest(mask: int) -> int:
    return first_bit(mask) if mask else 0


@helper
def narrow_selector(g: Genotypes, parent: int, meiosis: int) -> int:
    """Return FREE, 0, 1 or _OPEN for a meiosis, from the genotypes that are left."""
    child = meiosis // 2
    choices = _choices(g, child, meiosis % 2)
    matters = first = second = False
    for paternal in range(g.allowed.shape[1]):
        for maternal in range(g.allowed.shape[1] if g.allowed[parent, paternal] else 0):
            if has(g.allowed[parent, paternal], maternal):
                one, two = recoded(g, child, paternal), recoded(g, child, maternal)
                matters = matters or one != two
                first, second = first or has(choices, one), second or has(choices, two)
    if not matters:
        return FREE
    return _OPEN if first and second else 1 if second else 0


@helper
def _fix_phase(g: Genotypes, founder: int, meioses: Ints) -> tuple[int, int]:
    """Call paternal the founder's allele that the best-known child got. Return that meiosis, and
    how many meioses matter.
    """
    reference, fewest, informative = UNKNOWN, 0, 0
    for meiosis in meioses:
        if narrow_selector(g, founder, meiosis) != FREE:
            choices = count_bits(_choices(g, meiosis // 2, meiosis % 2))
            if not informative or choices < fewest:
                reference, fewest = meiosis, choices
            informative += 1
    if informative:
        given = _choices(g, reference // 2, reference % 2)
        for code in range(g.allowed.shape[1]):
            if not has(given, recoded(g, reference // 2, code)):
                g.allowed[founder, code] = 0
    return reference, informative


@helper
def _settle_selector(at: _Locus, b: Builder, parent: int, meiosis: int) -> int:
    """Return the literal of an open selector: the parent's phase if the child's allele ties it to
    that, or else a new variable.
    """
    child, choices = meiosis // 2, _choices(at.g, meiosis // 2, meiosis % 2)
    phase = max(at.variable[parent, 0], at.variable[parent, 1])
    another = KNOWN < min(at.variable[parent, 0], at.variable[parent, 1]) < phase
    if b.sizes[phase] == 2 and not another:
        fitting = 0
        for k in range(4):
            if has(choices, recoded(at.g, child, at.code[parent, k % 2, k // 2])):
                fitting |= 1 << k
        if fitting == 0b1001 or fitting == 0b0110:
            return int(2 * phase + (fitting == 0b0110))
    return 2 * add_variable(b, 2)


@helper
def _follow_parent(at: _Locus, b: Builder, parent: int, who: int, side: int) -> None:
    """Write an allele as a constant, or in terms of one variable above it, if that can be done."""
    choices, code = _choices(at.g, who, side), at.code[who, side]
    literal = max(at.selector[2 * who + side], 0)
    at.variable[who, side] = _OPEN
    if count_bits(choices) == 1:
        at.variable[who, side] = KNOWN
        code[0] = code[1] = _lowest(choices)
    elif parent == UNKNOWN:
        return
    elif literal < 2 and b.sizes[at.variable[parent, literal]] <= count_bits(choices):
        at.variable[who, side] = at.variable[parent, literal]
        for state in range(max(b.sizes[at.variable[who, side]], 2)):
            code[state] = recoded(at.g, who, at.code[parent, literal, state])
    elif at.variable[parent, 0] == KNOWN and at.variable[parent, 1] == KNOWN:
        at.variable[who, side] = literal // 2
        for state in range(2):
            code[state] = recoded(at.g, who, at.code[parent, state ^ literal % 2, 0])


@helper
def _follow_partner(at: _Locus, b: Builder, who: int, side: int) -> bool:
    """Write an allele in terms of the person's other one, if that leaves it no choice."""
    variable, allowed = at.variable[who, 1 - side], at.g.allowed[who]
    if variable == _OPEN:
        return False
    for state in range(max(b.sizes[variable], 2)):
        partner, choices = at.code[who, 1 - side, state], 0
        for code in range(len(allowed)):
            if has(allowed[partner], code) if side else has(allowed[code], partner):
                choices |= 1 << code
        if count_bits(choices) > 1:
            return False
        at.code[who, side, state] = _lowest(choices)
    at.variable[who, side] = variable
    return True


@helper
def _open_allele(at: _Locus, b: Builder, who: int, side: int) -> None:
    choices, size = _choices(at.g, who, side), 0
    for code in range(at.code.shape[2]):
        if has(choices, code):
            at.code[who, side, size] = code
            size += 1
    at.variable[who, side] = add_variable(b, size)


@inline
def _allele(at: _Locus, b: Builder, who: int, side: int) -> int:
    code: int = at.code[who, side, b.state[at.variable[who, side]]]
    return code


@helper
def _transmission(at: _Locus, b: Builder, parent: int, who: int, side: int) -> None:
    literal = max(at.selector[2 * who + side], 0)
    first = at.variable[parent, literal if literal < 2 else 0]
    second = at.variable[parent, literal if literal < 2 else 1]
    entries = open_table(b, (first, second, literal // 2, at.variable[who, side]))
    for k in range(entries):
        passed = _allele(at, b, parent, b.state[literal // 2] ^ literal % 2)
        fill(b, k, 0.0 if recoded(at.g, who, passed) == _allele(at, b, who, side) else -np.inf)
    close_table(b)


@helper
def _genotype(
    pedigree: Pedigree, data: Observations, locus: int, at: _Locus, b: Builder, who: int
) -> None:
    """Add the table of what the person's data allow, with a founder's prior and the penetrance."""
    entries = open_table(b, (at.variable[who, 0], at.variable[who, 1], KNOWN, KNOWN))
    frequency, distinct = data.frequency[locus], at.g.distinct[who]
    for k in range(entries):
        paternal, maternal = _allele(at, b, who, 0), _allele(at, b, who, 1)
        weight = 0.0 if has(at.g.allowed[who, paternal], maternal) else -np.inf
        if weight == 0 and distinct and pedigree.parents[who, 0] == UNKNOWN:
            weight = np.log(prior(frequency, distinct, maternal))
            if not pedigree.hemizygous[who]:
                weight += np.log(prior(frequency, distinct, paternal))
        if locus == len(data.typed):
            weight += data.log_penetrance[who, paternal, maternal]
        fill(b, k, weight)
    close_table(b)


@helper
def _add_person(
    pedigree: Pedigree, data: Observations, locus: int, at: _Locus, b: Builder, who: int
) -> None:
    for side in range(2):
        parent, meiosis = pedigree.parents[who, side], 2 * who + side
        if at.selector[meiosis] == _OPEN:
            at.selector[meiosis] = _settle_selector(at, b, parent, meiosis)
        if pedigree.hemizygous[who] and side == 0:
            parent = UNKNOWN
        _follow_parent(at, b, parent, who, side)
    for side in range(2):
        if at.variable[who, side] == _OPEN and not _follow_partner(at, b, who, side):
            _open_allele(at, b, who, side)
    _genotype(pedigree, data, locus, at, b, who)
    for side in range(1 if pedigree.hemizygous[who] else 0, 2):
        if pedigree.parents[who, side] != UNKNOWN:
            _transmission(at, b, pedigree.parents[who, side], who, side)


@kernel
def _add_locus(
    pedigree: Pedigree, data: Observations, locus: int, swap: Flags, at: _Locus, b: Builder
) -> None:
    if not eliminate_genotypes(pedigree, data, locus, at.g):
        b.constant[0] = -np.inf
        return
    for who in range(len(swap)):
        meioses = pedigree.meioses[pedigree.meiosis_start[who] : pedigree.meiosis_start[who + 1]]
        reference, informative = _fix_phase(at.g, who, meioses if swap[who] else meioses[:0])
        for meiosis in meioses:
            at.selector[meiosis] = narrow_selector(at.g, who, meiosis)
        if informative:  # one selector alone says nothing, since the swap can turn it
            at.selector[reference] = 0 if informative > 1 else FREE
        _add_person(pedigree, data, locus, at, b, who)


class _Built(NamedTuple):
    start: Ints2D
    constant: Floats
    selector: Ints2D
    variable: Ints3D  # a row for each locus, or one that they share
    code: Annotated[Numbers, np.int8, 4]


@kernel
def _add_loci(
    pedigree: Pedigree,
    data: Observations,
    swap: Flags,
    g: Genotypes,
    built: _Built,
    b: Builder,
    first: int,
    last: int,
) -> int:
    """Build the loci from `first`, and return `last` or the locus for which there was no room."""
    for locus in range(first, last):
        row = locus % len(built.variable)
        for meiosis in range(built.selector.shape[1]):
            built.selector[locus, meiosis] = FREE
        b.constant[0] = 0.0
        at = _Locus(g, built.variable[row], built.code[row], built.selector[locus])
        _add_locus(pedigree, data, locus, swap, at, b)
        if b.used[WANTED]:
            for counter in (VARIABLES, TABLES):
                b.used[counter] = built.start[locus, counter]
            return locus
        for counter in (VARIABLES, TABLES):
            built.start[locus + 1, counter] = b.used[counter]
        built.constant[locus] = b.constant[0]
    return last


class Loci(NamedTuple):
    """The markers, and then the trait. Given the selectors, they are independent."""

    pedigree: Pedigree
    swap: Flags  # the founders whose symmetry is used
    tables: Tables
    start: Ints  # [locus, (VARIABLES, TABLES)]: where its own begin
    constant: Floats  # of each locus; minus infinity if its data are inconsistent
    selector: Ints  # [locus, meiosis]
    variable: Ints  # [locus, person, side]; only the trait's are there unless all alleles are kept
    code: Numbers  # [locus, person, side, state of that variable]: the allele
    trait: int


def build_loci(
    pedigree: Pedigree,
    data: Observations,
    memory: int,
    *,
    symmetry: bool = True,
    keep_alleles: bool = False,
) -> Engine[Loci]:
    (loci, codes), people = data.frequency.shape, len(pedigree.parents)
    swap = (pedigree.parents[:, 0] == UNKNOWN) & symmetry
    rows, slots = loci if keep_alleles else 1, loci * people
    g, b = new_genotypes(people, codes), new_builder(4 * slots, 3 * slots, 10 * slots, 32 * slots)
    built = _Built(
        np.tile(b.used[:WANTED], (loci + 1, 1)),
        np.zeros(loci),
        np.empty((loci, 2 * people), np.int64),
        np.zeros((rows, people, 2), np.int64),
        np.zeros((rows, people, 2, codes), np.int8),
    )
    price = price_of_locus(data)
    expect(loci * price)
    done = 0
    while done < loci:
        first, last = done, min(loci, done + SLICE // price + 1)
        done = _add_loci(pedigree, data, swap, g, built, b, first, last)
        if wanted := int(b.used[WANTED]):
            if 16 * wanted > memory:
                raise DoesNotFit("the tables of one family need more than the memory allowed")
            b.used[WANTED] = 0
            b = b._replace(values=np.concatenate([b.values, np.empty(wanted)]))
        yield price * (done - first)
    tables = Tables(*(array.copy() for array in b.tables()))  # without the spare room
    return fill_sibships(Loci(pedigree, swap, tables, *built, trait=loci - 1))


def fill_sibships(loci: Loci) -> Loci:
    """Give a founder's linked meioses a variable wherever one of them is not FREE, since a swap
    turns them all.
    """
    meioses, parent = loci.pedigree.meioses, owners(loci.pedigree.meiosis_start)
    linked = (loci.selector[:-1] != FREE).any(axis=0)  # others are linked to nothing
    matters = loci.selector[:, meioses] != FREE
    locus, k = np.nonzero(matters)
    active = np.zeros((len(matters), len(loci.swap)), np.bool_)
    active[locus, parent[k]] = True
    locus, k = np.nonzero(active[:, parent] & ~matters & (loci.swap[parent] & linked[meioses]))
    sizes, selector = loci.tables.sizes, loci.selector.copy()
    selector[locus, meioses[k]] = 2 * (len(sizes) + np.arange(len(locus)))
    tables = loci.tables._replace(sizes=np.concatenate([sizes, full(len(locus), 2)]))
    return loci._replace(tables=tables, selector=selector)
