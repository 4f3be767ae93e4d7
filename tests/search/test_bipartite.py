import numpy as np
import pytest

import orand
from orand.model.tables import pack
from orand.records.incumbent import Incumbent
from orand.runtime.arrays import full
from orand.runtime.engine import finish
from orand.search.costs.bipartite import bipartite_search, independent_set


@pytest.mark.parametrize("seed", range(30))
def test_the_optimum_is_that_of_brute_force(seed, splits):
    """Large costs that differ in their last bits are beyond the doubles of the bound."""
    rng = np.random.default_rng(seed)
    left, right, unit = rng.integers(2, 7), rng.integers(6, 9), [1, 1, 2**50][seed % 3]
    scopes = [[a, left + b] for a in range(left) for b in range(right) if rng.random() < 0.9]
    scopes += [[1, 0]] * (seed % 2) + [[v] for v in range(left + right)]
    costs = [rng.integers(3, size=(2, *[2] * len(scope))) for scope in scopes]
    factors = [(scope, unit * large + small) for scope, (large, small) in zip(scopes, costs)]
    tables, states = (
        pack(full(left + right, 2), factors, np.int64),
        np.indices([2] * (left + right)),
    )
    least = sum(table[tuple(states[scope])] for scope, table in factors).min()
    for threads in (1, 3):
        incumbent = Incumbent(tables)
        finish(bipartite_search(tables, left + np.arange(right), incumbent, threads))
        assert incumbent.proved and incumbent.best[0].cost == least
    assert splits


def test_a_boltzmann_machine_is_proved_in_few_nodes():
    weights = np.random.default_rng(0).normal(size=(18, 30))
    agree = np.array([[1, -1], [-1, 1]])
    factors = [([a, 18 + b], weight * agree) for (a, b), weight in np.ndenumerate(weights)]
    answer = orand.mpe(orand.MarkovNetwork(dict.fromkeys(range(48), 2), factors, logarithmic=True))
    spins = 1 - 2 * (np.arange(1 << 17)[:, None] >> np.arange(18) & 1)
    assert answer.status == "exact" and 0 < answer.stats["nodes"] < 1 << 16
    assert answer.log10 == pytest.approx(np.abs(spins @ weights).sum(axis=1).max() / np.log(10))


def test_a_clique_is_left_to_other_engines():
    pairs = [([a, b], np.eye(2, dtype=int)) for a in range(12) for b in range(a)]
    assert independent_set(pack(full(12, 2), pairs, np.int64)) is None
