"""All the scores of a small family, from a list of its inheritance vectors.

A LOD score is log10 of the mean of P(trait | v) / P(trait) over the vectors v at the position,
weighted by their posterior given the markers (Kruglyak and others, 1996). The list is exponential
in the family, so a larger one is eliminated gap by gap instead.
"""

import math
from typing import NamedTuple

import numpy as np

from orand.linkage.engines.likelihood import Impossible
from orand.linkage.genetic_map import GeneticMap, recombination
from orand.linkage.model.loci import BYTES_A_GENOTYPE
from orand.linkage.model.vectors import (
    MOST_BITS,
    Descent,
    Phenotypes,
    descent_of,
    new_trail,
    walk,
    weigh_markers,
    weigh_trait,
    with_ancestors,
)
from orand.linkage.settings import settings
from orand.linkage.study import UNKNOWN, Family, Study
from orand.runtime.arrays import Flags, Floats, Ints
from orand.runtime.budget import Budget
from orand.runtime.engine import Engine
from orand.runtime.kernels import expect
from orand.runtime.memory import floored

GENOTYPE = 8e3  # the work of eliminating one
DEEPEST = 650.0  # minus the logarithm of a weight that is still clear of underflow
_MARKER = 30  # the work of one for each vector
_FAMILY = 100_000
_MOST_GENES = 20
_REMEMBERED = 1 << 17  # numbers, about traits that several families share


class _Route(NamedTuple):
    """Markers and locations in the order of the map, in one direction."""

    thetas: Floats  # [stop, side], from the stop before
    stops: Ints  # a marker, or ~s for location s

    @classmethod
    def of(cls, places: Floats, stops: Ints) -> "_Route":
        """Make the route through places on each sex's map, as far as the last location."""
        end = np.flatnonzero(stops < 0)[-1] + 1
        steps = np.diff(places[:, :end], prepend=places[:, :1])
        return cls(np.ascontiguousarray(recombination(steps).T), stops[:end].copy())


class Routes(NamedTuple):
    """The ways from both ends of a map to some locations."""

    forward: _Route
    backward: _Route
    locations: int
    gaps: int  # that hold any

    @classmethod
    def to(cls, locations: Floats, genetic_map: GeneticMap) -> "Routes":
        positions, count = genetic_map.positions, len(locations)
        order = np.argsort(np.concatenate([locations, positions]), kind="stable")
        stops = np.where(order < count, ~order, order - count)
        places = np.hstack([genetic_map.place(locations), genetic_map.by_sex])[:, order]
        forward, backward = (_Route.of(places[:, ::way], stops[::way]) for way in (1, -1))
        return cls(forward, backward, count, len({*positions.searchsorted(locations).tolist()}))

    @classmethod
    def short_of_each_marker(cls, genetic_map: GeneticMap) -> "Routes":
        """Make the routes whose location k is at marker k, and sees every marker but that."""
        markers, places = np.arange(len(genetic_map.positions)), genetic_map.by_sex.repeat(2, 1)
        stops = np.column_stack([~markers, markers])
        both = (_Route.of(places[:, ::way], stops[::way].ravel()) for way in (1, -1))
        return cls(next(both), next(both), len(markers), len(markers))


class Listed(NamedTuple):
    """A family without the people who make no difference."""

    name: str
    people: Ints  # their numbers in the family
    descent: Descent
    genotypes: Ints
    penetrance: Floats
    shape: tuple[bytes, bytes]  # all that the descent depends on


class SmallFamilies:
    """Answers questions about one family at a time, or gives None if elimination suits it better.

    With `routes`, the study's markers must be in the map's order. It serves one thread.
    """

    def __init__(self, study: Study, budget: Budget, routes: Routes | None = None) -> None:
        self._study, self._budget, self._frequency = study, budget, study.frequencies
        self._descents: dict[tuple[bytes, ...], Descent | None] = {}
        self._traits: dict[tuple[bytes, ...], Floats] = {}
        self._alleles = len(study.trait.alleles) if study.trait else 1
        rarest = np.log(np.where(self._frequency > 0, self._frequency, 1).min(axis=1))
        # How far down a gene's allele, at a marker and at the trait, takes a weight's logarithm.
        self._marker_depth, self._trait_depth = -float(rarest[:-1].min()), -float(rarest[-1])
        if routes:
            self._routes = routes
            thetas = np.vstack([routes.forward.thetas, routes.backward.thetas])
            self._crossover_depth = -math.log(thetas.min(where=thetas > 0, initial=0.5))

    def on_the_map(
        self, family: Family, wanted: Flags | bool, each: float = 0, rival: float | None = None
    ) -> Listed | None:
        """Return the family's vectors, with the people who are `wanted` even if they have no data.

        The question takes `each` more work for a vector, and elimination the `rival` work.
        """
        if not (listed := self._listed(family, slice(None), wanted)):
            return None
        d, (markers, people, _), routes = listed.descent, listed.genotypes.shape, self._routes
        work = markers * _MARKER + (markers + routes.locations) * len(d.crossovers) + each
        if rival is None:
            rival = settings.gap_work * (routes.gaps + 1) + GENOTYPE * markers * people
            if 2 * BYTES_A_GENOTYPE * markers * people > floored(self._budget.memory):
                rival = math.inf
        # A posterior is the product of two beliefs.
        depth = 2 * (self._crossover_depth * len(d.crossovers) + self._marker_depth * d.genes)
        suits = self._suits(listed, d.size * work, rival, routes.locations + 2, depth)
        return listed if suits else None

    def genotypes(self, family: Family) -> Engine[Floats | None]:
        """Return the posteriors at the trait, as [person, paternal allele, maternal allele]."""
        genes = min(2 * int((family.parents[:, 0] == UNKNOWN).sum()), _MOST_GENES)
        listed = self.on_the_map(family, True, len(family.people) * self._alleles**genes)
        if not listed or (posteriors := (yield from self.posteriors(listed))) is None:
            return None
        weights = (yield from self._weigh_trait(listed, posteriors[0]))[1]
        if not weights.any():
            raise Impossible(family.name)
        weights /= weights.sum(axis=(1, 2), keepdims=True)
        return weights

    def table(self, family: Family, markers: slice, least: float) -> Engine[Floats | None]:
        """Return the terms that `Odds.add` takes, which hold for a theta of 0 or from `least`."""
        if not (listed := self._listed(family, markers, False)):
            return None
        d, count = listed.descent, len(listed.genotypes)
        turns = len(d.crossovers)
        work = d.size * (count * (_MARKER + turns) + 3 * turns**2)
        depth = self._marker_depth * d.genes - math.log(least) * turns
        if not self._suits(listed, work, settings.gap_work * count, 3 * turns + 3, depth):
            return None
        # Row k has the trait's ratios summed over all the ways of k crossovers.
        crossed = np.zeros((turns + 1, d.size))
        crossed[0] = yield from self.trait_ratios(listed)
        for k, turned in enumerate(d.crossovers.tolist(), 1):
            crossed[1 : k + 1] += crossed[:k, np.arange(d.size) ^ turned]
            yield 3 * k * d.size
        terms, step = np.empty((count, turns + 1)), self.markers_at_once(d)
        for first in range(0, count, step):
            own = slice(first, first + step)
            chances = marker_chances(d, listed.genotypes[own], self._frequency[:-1][markers][own])
            terms[own] = np.einsum("mv,kv->mk", chances, crossed)
            yield (_MARKER + turns) * chances.size + _FAMILY
        if not (unlinked := terms.sum(axis=1, keepdims=True)).all():
            raise Impossible(family.name)
        terms *= 2.0**turns / unlinked
        return terms

    def trait_ratios(self, listed: Listed) -> Engine[Floats]:
        """Return P(trait | v) / P(trait) for each vector v."""
        key = *listed.shape, listed.penetrance.tobytes()
        if (ratios := self._traits.get(key)) is None:
            chances = (yield from self._weigh_trait(listed, np.zeros(0)))[0]
            if not chances.any():
                raise Impossible(listed.name)
            ratios = chances / chances.mean()
            if (len(self._traits) + 1) * (len(ratios) + 64) <= _REMEMBERED:
                self._traits[key] = ratios
        return ratios

    def posteriors(self, listed: Listed) -> Engine[Floats | None]:
        """Return the posterior of each vector given the markers, as [location, vector].

        Markers at one position can make a vector ever less likely, so this gives None if a term
        might have been lost to underflow.
        """
        d, step = listed.descent, self.markers_at_once(listed.descent)
        posteriors, held, least = np.ones((self._routes.locations, d.size)), -1, 1.0
        for thetas, stops in (self._routes.forward, self._routes.backward):
            belief = np.ones(d.size)
            for begin in range(0, len(stops), step):
                some = stops[begin : begin + step]
                first = 0 if step >= len(listed.genotypes) else some[some >= 0].min(initial=1 << 60)
                if first != held:
                    own, held = slice(first, first + step), first
                    chances = marker_chances(d, listed.genotypes[own], self._frequency[own])
                    yield _MARKER * chances.size
                expect(work := len(some) * d.size * (len(d.crossovers) + 2))
                some, crossings = some - first * (some >= 0), thetas[begin : begin + step]
                least = min(least, walk(d, crossings, some, chances, belief, posteriors))
                yield work + _FAMILY
        if self._depth_of_trait(listed) - 2 * math.log(least) > DEEPEST:
            return None
        if not (totals := posteriors.sum(axis=1, keepdims=True)).all():
            raise Impossible(listed.name)
        posteriors /= totals
        return posteriors

    def markers_at_once(self, d: Descent) -> int:
        """Return how many markers make a slice of work."""
        most = min(settings.slice // (_MARKER + len(d.crossovers)), self._budget.memory // 32)
        return max(most // (d.size + 4 * len(d.parents)), 1)

    def _listed(self, family: Family, markers: slice, wanted: Flags | bool) -> Listed | None:
        """Return the family's vectors, or None if there are too many. Those who are not `wanted`,
        and have neither data nor a descendant with any, are left out."""
        genotypes, penetrance = family.genotypes[markers], family.penetrance
        needed = (genotypes[..., 0] != UNKNOWN).any(axis=0) | (penetrance != 1).any(axis=(1, 2))
        if np.count_nonzero(needed := needed | wanted) > MOST_BITS + _MOST_GENES:
            return None
        people, parents = with_ancestors(family.parents, needed)
        single = (family.male & self._study.x_linked)[people]
        if len(people) < len(needed):
            genotypes, penetrance = genotypes[:, people], penetrance[people]
        if (shape := (parents.tobytes(), single.tobytes())) not in self._descents:
            self._descents[shape] = descent_of(np.array(parents, np.int64), single)
        if (descent := self._descents[shape]) is None or descent.genes > _MOST_GENES:
            return None
        return Listed(family.name, people, descent, genotypes, penetrance, shape)

    def _suits(self, listed: Listed, work: float, rival: float, lists: int, depth: float) -> bool:
        """Say whether listing is cheaper than the `rival` work, has room for so many `lists` of
        vectors, and is safe from underflow where the markers take a weight down by this `depth`."""
        if depth + self._depth_of_trait(listed) > DEEPEST:
            return False
        d = listed.descent
        cases: int = self._alleles**d.genes
        numbers = lists * d.size + cases * (2 * d.genes + len(listed.people) + 1)
        return work + 2 * d.size * cases < rival and 16 * numbers < self._budget.memory

    def _depth_of_trait(self, listed: Listed) -> float:
        """Return how far down the phenotypes can take the logarithm of a weight."""
        penetrance = listed.penetrance
        rarest = np.log(penetrance.min(axis=(1, 2), where=penetrance > 0, initial=1)).sum()
        return self._trait_depth * listed.descent.genes - float(rarest)

    def _weigh_trait(self, listed: Listed, posterior: Floats) -> Engine[tuple[Floats, Floats]]:
        d, penetrance = listed.descent, np.array(listed.penetrance, np.float64, order="C")
        allele = np.indices([self._alleles] * d.genes).reshape(d.genes, self._alleles**d.genes)
        weight, chances = np.empty((len(penetrance) + 1, allele.shape[1])), np.empty(d.size)
        weight[0] = self._frequency[-1][allele].prod(axis=0)
        p = Phenotypes(penetrance, allele, weight, posterior, np.zeros_like(penetrance))
        each = (allele.shape[1] + 10) * (2 + 2 * len(penetrance) * (len(posterior) > 0))
        expect(4 * each * (d.size + len(penetrance)))  # its loop is slow to interpret
        for first in range(0, d.size, step := settings.slice // each + 1):
            weigh_trait(d, p, first, last := min(first + step, d.size), chances)
            yield each * (last - first)
        return chances, p.genotypes


def marker_chances(d: Descent, genotypes: Ints, frequency: Floats) -> Floats:
    """Return P(genotypes | vector), as [marker, vector]."""
    chances = np.zeros((len(genotypes), d.size))
    expect(_MARKER * len(genotypes) * (d.size + len(d.parents)))
    weigh_markers(d, np.array(genotypes, np.int64, order="C"), frequency, new_trail(d), chances)
    return chances
