import numpy as np
import pytest

import orand
from orand.inference.settings import settings
from orand.model.variables import Variables
from tests import models, naive


@pytest.mark.parametrize("propagate", ["none", "arc", "unit"])
def test_split_searches_give_the_sum_and_the_marginals(splits, propagate):
    for seed in range(12):
        model = models.markov_network(np.random.default_rng(seed), most_worlds=1500)
        logs = naive.log_joint(model)
        how = {"method": "and-or", "cache": seed % 3, "propagate": propagate, "threads": 3}
        assert orand.partition(model, **how).log10 * np.log(10) == pytest.approx(
            naive.log_sum(logs)
        )
        if logs.max() > -np.inf:
            found = orand.marginals(model, **how).marginals
            for states, want in zip(found.values(), naive.marginals(logs)):
                np.testing.assert_allclose(list(states.values()), want, atol=1e-9)
    assert splits


def colourings(count):
    differ = 1 - np.eye(4)
    ring = [([v, (v + 1) % count], differ) for v in range(count)]
    return orand.MarkovNetwork(Variables([4] * count), ring)


def test_a_split_tree_search_gives_the_digits_and_the_nodes_of_one_thread(splits):
    one, many = (orand.count(colourings(7), method="and-or", cache=0, threads=n) for n in (1, 3))
    assert one.count == many.count == str(3**7 - 3)
    assert one.stats["nodes"] == many.stats["nodes"]
    assert splits


def test_a_search_that_fills_its_caches_only_once_is_not_split(splits):
    with settings.override(cache_refills=2):
        assert orand.count(colourings(30), method="and-or", threads=3).count == str(3**30 + 3)
    assert not splits
