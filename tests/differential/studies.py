"""Random linkage studies and questions, judged by every inheritance vector and founder allele."""

import dataclasses
import itertools
import json
import math

import numpy as np
from scipy.optimize import minimize_scalar

from tests.differential.recipes import one_of
from tests.linkage.pedigrees import Enumeration, random_study

QUESTIONS = (
    "multipoint",
    "multipoint",
    "two_point",
    "carriers",
    "haplotypes",
    "npl",
    "ibd",
    "errors",
    "scan",
)

_SLACK = 1e-8


def recipe(rng):
    """A part is one more family: the first with some of its data left out."""
    return {
        "kind": "linkage",
        "seed": int(rng.integers(1 << 30)),
        "markers": one_of(rng, 1, 2, 3, 5),
        "errors": one_of(rng, 0, 0, 0, 0.05),
        "by sex": rng.random() < 0.2,
        "together": rng.random() < 0.15,  # whether the last two markers share a position
        "parts": [["family", int(seed)] for seed in rng.integers(999, size=rng.integers(3))],
    }


def arguments(rng, question):
    near = [-5, 0.005, 0.01, 1.5, 3, 3.01, 20, 21, 200]  # markers lie at sums of 0.01, 3 and 20
    places = rng.choice(near, rng.integers(1, 4), replace=False).tolist()
    thetas = rng.choice([0, 1e-9, 0.01, 0.1234, 0.5], 2, replace=False).tolist()
    return {
        "multipoint": {"at": places},
        "two_point": {"theta": thetas},
        "carriers": {"at": places[0]},
        "npl": {"statistic": one_of(rng, "all", "pairs"), "at": places},
        "ibd": {"at": places},
        "scan": {"step": 10},
    }.get(question, {})


def build(recipe):
    study = random_study(
        recipe["seed"], recipe["markers"], 2, errors=recipe["errors"], by_sex=recipe.get("by sex")
    )
    markers = [dataclasses.replace(m, position=round(m.position, 2)) for m in study.markers]
    if recipe["together"] and len(markers) > 1:
        markers[-1] = dataclasses.replace(
            markers[-1], position=markers[-2].position, by_sex=markers[-2].by_sex
        )
    families = [first := study.families[0]]
    first.affected[-1] = True
    for number, (_, seed) in enumerate(recipe["parts"]):
        lost = np.random.default_rng(seed).random((len(markers) + 1, len(first.people))) < 0.3
        genotypes = np.where(lost[:-1, :, None], -1, first.genotypes)
        penetrance = np.where(lost[-1, :, None, None], 1, first.penetrance)
        own = {"name": str(number), "genotypes": genotypes, "penetrance": penetrance}
        families.append(dataclasses.replace(first, **own))
    return dataclasses.replace(study, markers=tuple(markers), families=tuple(families))


def _brackets(status, value, lower, upper, truth):
    shown = f"linkage: {status} {value} in [{lower}, {upper}], but the truth is {truth}"
    assert lower - _SLACK <= truth <= upper + _SLACK, shown
    assert status != "exact" or lower == value == upper, shown


class Judge:
    def __init__(self, study):
        self.study = study
        singly = (dataclasses.replace(study, families=(family,)) for family in study.families)
        self.truths = {one.families[0].name: Enumeration(one) for one in singly}

    def is_possible(self, case):
        def likelihood(truth):
            if case["question"] == "two_point":
                return truth.trait()[0].sum() * math.prod(map(np.sum, truth.markers))
            if case["question"] in ("haplotypes", "npl", "ibd", "errors"):
                return truth.chain(list(zip(self.study.positions, truth.markers)))
            return truth.likelihood(case["arguments"]["at"] if carriers else math.inf)

        carriers = case["question"] == "carriers"
        return all(likelihood(truth) > 0 for truth in self.truths.values())

    def check(self, case, answer):
        json.dumps(answer.to_dict(), allow_nan=False)
        if case["question"] == "errors":
            self.errors(answer)
        elif self.is_possible(case):
            getattr(self, case["question"])(answer, *case["arguments"].values())
        else:
            assert answer.status != "exact", "impossible data are answered"

    def multipoint(self, answer, places):
        for at, label in zip(map(float, places), map(str, places)):
            truths = {name: truth.multipoint(at) for name, truth in self.truths.items()}
            lods = answer.multipoint[label], answer.lower[label], answer.upper[label]
            _brackets(answer.status, *lods, sum(truths.values()))
            for name, truth in truths.items() if answer.status == "exact" else ():
                _brackets("exact", *[answer.families[name][label]] * 3, truth)
            if answer.status == "exact":
                self._heterogeneity(answer.hlod[label], answer.alpha[label], [*truths.values()])

    def _heterogeneity(self, hlod, alpha, lods):
        alphas = np.append(alpha, np.linspace(0, 1, 101))[:, None]
        with np.errstate(divide="ignore"):
            mixed = np.log10(alphas * 10 ** np.array(lods) + (1 - alphas)).sum(axis=1)
        _brackets("exact", *[hlod] * 3, mixed[0])
        assert hlod >= mixed.max() - _SLACK, "an alpha is better"

    def scan(self, answer, step):
        [curve] = answer.chromosomes.values()
        self.multipoint(curve, [*curve.multipoint][:3])

    def errors(self, answer):
        """The inconsistent markers are listed, and an unlikely genotype has its true ratio."""
        wrong = {
            (name, marker.name)
            for name, truth in self.truths.items()
            for marker, chances in zip(self.study.markers, truth.markers)
            if not chances.any()
        }
        listed = {(each.family, each.marker) for each in answer.dropped or ()}
        assert listed <= wrong and (listed == wrong or answer.status != "exact"), "inconsistent"
        for each in answer.errors if answer.status == "exact" and not wrong else ():
            truth, m = self.truths[each.family], int(each.marker[1:])
            genotypes = truth.family.genotypes.copy()
            genotypes[m, truth.family.people.index(each.person)] = -1
            family = dataclasses.replace(truth.family, genotypes=genotypes)
            with_it, without = (
                own.chain(list(zip(self.study.positions, own.markers))) / own.markers[m].sum()
                for own in (truth, Enumeration(dataclasses.replace(self.study, families=(family,))))
            )
            _brackets("exact", *[each.ratio] * 3, with_it / without)

    def two_point(self, answer, thetas):
        for m, marker in enumerate(self.study.markers):

            def total(theta, m=m):
                return sum(truth.two_point(m, theta) for truth in self.truths.values())

            for theta in thetas:
                lods = (
                    table[marker.name][str(theta)]
                    for table in (answer.two_point, answer.lower, answer.upper)
                )
                _brackets(answer.status, *lods, total(theta))
            if best := answer.best[marker.name]:
                _brackets("exact", *[best.lod] * 3, total(best.theta))
                assert best.lod >= max(map(total, [*thetas, 0.2])) - _SLACK, "a theta is better"

    def carriers(self, answer, at):
        for name, truth in self.truths.items():
            for person, copies in zip(truth.family.people, truth.copies(at)):
                found = (
                    table[name][person] for table in (answer.carriers, answer.lower, answer.upper)
                )
                _brackets(answer.status, *found, 1 - copies[0])

    def npl(self, answer, statistic, places):
        for at, label in zip(places, map(str, places)):
            each, every = [], [-1e-9, 1e-9]
            for truth in self.truths.values():
                if np.ptp(scores := truth.sharing(statistic)) > 1e-9:
                    every += (z := (scores - scores.mean()) / scores.std()).tolist()
                    each.append(truth.expected(at, z))

            def loss(delta, each=each):
                return -np.log10(np.maximum(1 + delta * np.array(each), 1e-300)).sum()

            end = -1 / (min(every) if sum(each) > 0 else max(every))
            inner = minimize_scalar(loss, bounds=sorted([0, end]), options={"xatol": 1e-10}).fun
            lods = answer.npl[label], answer.lower[label], answer.upper[label]
            _brackets(answer.status, *lods, -np.sign(end) * min(inner, loss(end), 0))

    def ibd(self, answer, places):
        for name, truth in self.truths.items():
            pairs = itertools.combinations(range(len(truth.family.people)), 2)
            for pair, found in zip(pairs, answer.ibd[name].values(), strict=True):
                if (chances := found[str(places[0])]) is not None or answer.status == "exact":
                    assert np.allclose(chances, truth.ibd(places[0], *pair), 0, _SLACK), "ibd"

    def haplotypes(self, answer):
        """What no marker shows is summed over, so the best lies between that of one whole world
        and the sum of all."""
        best = whole = 0.0
        for name, truth in self.truths.items():
            each = [truth.marker(m).max(axis=1) for m in range(len(truth.markers))]
            best += math.log10(truth.chain(list(zip(self.study.positions, each)), np.max))
            whole += math.log10(truth.chain(list(zip(self.study.positions, truth.markers))))
            for found, typed in zip(
                (answer.haplotypes[name] or {}).values(), truth.family.genotypes.swapaxes(0, 1)
            ):
                pairs = zip(found.paternal or found.maternal, found.maternal, typed.tolist())
                assert all(
                    own[0] < 0 or sorted([int(a) - 1, int(b) - 1]) == sorted(own)
                    for a, b, own in pairs
                ), "a haplotype is not as typed"
        assert best - _SLACK <= answer.log10_upper and answer.log10_lower <= whole + _SLACK, "log10"
