"""Hard arc consistency on words lists the same best worlds as brute force."""

import itertools

import numpy as np
import pytest

import orand
from orand.model.tables import pack
from orand.records.incumbent import Incumbent
from orand.runtime.arrays import TOP, ints
from orand.runtime.engine import finish
from orand.search.costs.arc_consistency import maintain_arc_consistency, suits
from orand.search.costs.assignment_bound import widest_all_different


def check(seed, largest, threads=1):
    rng = np.random.default_rng(seed)
    sizes = ints([largest, *rng.integers(seed % 4 + 1, 6, rng.integers(2, 6))])
    states, pairs = np.indices(sizes, sparse=True), []
    for _ in range(rng.integers(12)):
        scope = rng.permutation(len(sizes))[: rng.integers(4)].tolist()
        costs = rng.integers(0, rng.choice([1, 3, 2**55]), sizes[scope]) * (len(scope) < 3)
        forbids = rng.random(sizes[scope]) < rng.choice([0.05, 0.3, 0.6]) * bool(scope)
        pairs.append((scope, np.where(forbids, TOP, costs)))
    distinct = np.flatnonzero(rng.random(len(sizes)) < rng.choice([0, 0.7, 1]))
    for one, other in itertools.combinations(distinct.tolist(), 2):
        pairs.append(([other, one], TOP * np.eye(sizes[other], sizes[one], dtype=np.int64)))
    allowed = rng.random(sizes.sum()) < 0.95
    own = np.split(np.where(allowed, 0, TOP), np.cumsum(sizes)[:-1])
    totals = np.zeros(sizes, np.int64)
    for scope, table in [*pairs, *(([v], table) for v, table in enumerate(own))]:
        totals = np.minimum(totals + table[tuple(states[v] for v in scope)], TOP)
    top = int(rng.choice([TOP, 3]))
    for count in (1, 7):
        incumbent = Incumbent(pack(sizes, pairs, np.int64), top, 1, count)
        assert suits(incumbent.tables, top)
        own = distinct if count > 1 else widest_all_different(incumbent.tables, top, None)
        finish(maintain_arc_consistency(incumbent, allowed, own, threads))
        assert incumbent.proved
        found = [totals[tuple(world)] for _, world in incumbent.best]
        assert found == np.sort(totals[totals < top])[:count].tolist()


@pytest.mark.parametrize("largest", [2, 5, 63])
def test_the_best_worlds_are_those_of_brute_force(largest):
    for seed in range(60):
        check(seed, largest)


def test_threads_list_the_same_worlds(splits):
    for seed in range(60):
        check(seed, 5, threads=3)
    assert len(splits) > 10


@pytest.mark.usefixtures("interpreted")
def test_it_runs_interpreted():
    for seed in range(4):
        check(seed, 63)


def test_the_shortest_golomb_ruler_of_seven_marks():
    marks = {f"m{k}": 30 for k in range(7)}
    pairs = [(i, j) for j in range(7) for i in range(j)]
    gaps = {f"d{i}{j}": range(1, 30) for i, j in pairs}
    sums = [orand.Linear({f"m{j}": 1, f"m{i}": -1, f"d{i}{j}": -1}, "=", 0) for i, j in pairs]
    ruler = orand.CostNetwork(marks | gaps, [*sums, orand.AllDifferent(gaps), ("m6", range(30))])
    answer = orand.solve(ruler)
    assert (answer.status, answer.value) == ("exact", 25)


def test_an_all_different_is_found_among_tables_of_pairs():
    pairs = [(scope, TOP * np.eye(3, dtype=np.int64)) for scope in ([0, 1], [1, 3], [3, 0], [2, 3])]
    tables = pack(ints([3] * 4), [*pairs, ([1, 2], np.eye(3, dtype=np.int64))], np.int64)
    assert widest_all_different(tables, TOP, None).tolist() == [0, 1, 3]
