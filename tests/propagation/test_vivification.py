import numpy as np
import pytest

from orand.model.cnf import Clauses
from orand.propagation.vivification import vivified
from orand.runtime.engine import finish

WORLDS = np.arange(1 << 10)[:, None] >> np.arange(10) & 1


def solutions(clauses):
    true = WORLDS[:, clauses.literals >> 1] == clauses.literals & 1
    return np.logical_or.reduceat(true, clauses.start[:-1], axis=1).all(axis=1)


@pytest.mark.parametrize("threads", [1, 3])
def test_clauses_that_imply_each_other_do_not_all_go(splits, threads):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        few = [2 * rng.permutation(10)[:4] + rng.integers(2, size=4) for _ in range(25)]
        literals = rng.permutation(np.repeat(few, 8, axis=0)).ravel()
        given = Clauses(np.arange(0, len(literals) + 1, 4), literals)
        left = finish(vivified(10, given, 1e9, seed % 2 == 0, threads))
        assert (solutions(left) == solutions(given)).all()
        assert left.number < given.number / 2
    assert bool(splits) == (threads > 1)
