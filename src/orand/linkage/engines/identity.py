"""How many genes each two people of a family share identically by descent: 0, 1 or 2.

Pairs are in the order of `numpy.triu_indices`. As in MERLIN, two people share 2 if their genes are
the same two, and a male on the X chromosome counts as having his one gene twice.

A small family's chances are sums over its vectors. In a larger one each person in turn is given
two marks, which are trait alleles so rare that nobody else has one but by descent from the same
gene. One elimination and its backward pass then give everybody's chances of having those marks.
"""

import dataclasses

import numpy as np

from orand.linkage.engines.building import build_family
from orand.linkage.engines.likelihood import Impossible, plan_within_limits
from orand.linkage.engines.sweep import visit_gaps
from orand.linkage.model.genotypes import has_loop
from orand.linkage.model.network import Chromosome, Layout, Network
from orand.linkage.model.trait_tables import with_classes
from orand.linkage.model.vectors import Descent, genes_under, selectors_of
from orand.linkage.study import UNKNOWN, Family, Study, Trait
from orand.model.tables import pack
from orand.runtime.arrays import Floats, Ints, ints
from orand.runtime.engine import Engine
from orand.solvers.inquiry import Inquiry

_RARE = 2.0**-60  # the frequency of a mark, whose own share in any chance is lost in rounding
_MARKS = Trait("", ("none", "first", "second"), np.array([1, _RARE, _RARE]), 0)
_NONE, _ONE, _TWICE, _BOTH = range(4)  # what marks a person has
_CLASSES = ints(
    [
        [_NONE] * 4,
        [_NONE, _NONE, _ONE, _ONE],
        [_NONE, _ONE, _TWICE, _BOTH],
        [_NONE, _ONE, _BOTH, _TWICE],
    ]
)
_AT_ONCE = 1 << 18  # pairs times vectors


def listed_identity(d: Descent, posteriors: Floats) -> Engine[Floats]:
    """Return the chances as [location, pair, genes shared], from those of the vectors."""
    first, second = np.triu_indices(len(d.parents), 1)
    chances = np.zeros((len(posteriors), len(first), 3))
    possible = np.flatnonzero(posteriors.any(axis=0))
    for begin in range(0, len(possible), step := _AT_ONCE // (len(first) + 1) + 1):
        vectors = possible[begin : begin + step]
        genes = genes_under(d.parents, d.hemizygous, selectors_of(d, vectors))
        one, other = genes[first], genes[second]
        straight, crossed = one == other, one == other[:, ::-1]
        some = (straight | crossed).any(axis=1)
        both = straight.all(axis=1) | crossed.all(axis=1)
        for count, shares in enumerate((~some, some & ~both, both)):
            chances[..., count] += np.einsum("lv,pv->lp", posteriors[:, vectors], shares * 1.0)
        yield some.size * (20 + 2 * len(posteriors))
    return chances


def eliminate_identity(
    study: Study, family: Family, locations: Floats, chances: Floats, inquiry: Inquiry
) -> Engine[None]:
    """Fill `chances` a location at a time, or raise TooWide."""
    people = len(family.people)
    marked = dataclasses.replace(family, penetrance=np.ones((people, 3, 3)))
    study = dataclasses.replace(study, trait=_MARKS)
    loci = yield from build_family(study, marked, inquiry, "risks")
    loci, variables = with_classes(loci, np.tile(_CLASSES, (people, 1, 1)), 4)
    chromosome = Chromosome(family.name, loci, study.map)
    gaps = study.positions.searchsorted(locations)
    # The genes of somebody inbred, or of a male on X, may be one.
    single, looped = loci.pedigree.hemizygous, has_loop(family.parents)
    cases = [
        (who, marks)
        for who in np.flatnonzero(family.parents[:, 0] != UNKNOWN).tolist()
        for marks in ([_TWICE] if single[who] else [_BOTH, _TWICE] if looped else [_BOTH])
    ]

    def visit(gap: int, layout: Layout) -> Engine[None]:
        for k in np.flatnonzero(gaps == gap).tolist():
            network = chromosome.network(layout, locations[k : k + 1])
            shared = yield from _shared(network, network.variables_of(variables), cases, inquiry)
            if shared is None:
                raise Impossible(family.name)
            chances[k] = shared

    counts = {gap: len(cases) * int((gaps == gap).sum()) for gap in set(gaps.tolist())}
    yield from visit_gaps(chromosome, counts, visit, inquiry)


def _shared(
    network: Network, variables: Ints, cases: list[tuple[int, int]], inquiry: Inquiry
) -> Engine[Floats | None]:
    """Return the chances as [pair, genes shared], or None if the markers are impossible."""
    people, own = len(variables), network.tables
    tables = own.joined(pack(own.sizes, [([v], np.zeros(4)) for v in variables], np.float64))
    asked = np.arange(own.number, tables.number)
    plan = yield from plan_within_limits(tables, inquiry, [], 3 * len(cases), beliefs=asked)
    evidence = tables.values[len(own.values) :].reshape(people, 4)
    shared, logs = np.zeros((people, people, 3)), np.full(people, -np.inf)
    for who, marks in cases:
        evidence[who] = -np.inf
        evidence[who, marks] = -np.log(_RARE) * (1 + (marks == _BOTH))
        sums = yield from plan.run(tables.values)
        evidence[who] = 0
        if (log := sums.log_sum + network.constant) > -np.inf:
            has = sums.beliefs[len(own.values) :].reshape(people, 4)
            other = _TWICE if marks == _BOTH else _BOTH
            found = np.column_stack([has[:, _NONE], has[:, _ONE] + has[:, other], has[:, marks]])
            logs[who] = np.logaddexp(logs[who], log)
            shared[who] += np.exp(log - logs[who]) * (found - shared[who])
    if cases and logs.max() == -np.inf:
        return None
    # Founders are not asked: two of them share nothing.
    first, second = np.triu_indices(people, 1)
    shared[logs == -np.inf] = 1, 0, 0
    return np.where((logs[second] > -np.inf)[:, None], shared[second, first], shared[first, second])
