import numpy as np
import pytest
from hypothesis import given

import orand
from orand.model.tables import pack
from orand.problem.regrouping import regrouped
from orand.problem.settings import settings
from orand.runtime.arrays import ints
from tests import models, naive


def gate(rng, inputs, output, offs):
    """A scope in any order and its table. Most gates pass on that an input is on."""
    chances = rng.choice([0, 1e-30, 0.3, 0.9, 1], (2, 2), p=[0.5, 0.1, 0.2, 0.1, 0.1])
    for own, variable in zip(chances, inputs):
        own[1 - offs[variable]] = rng.choice([1, 0.4], p=[0.9, 0.1]) if variable > 3 else 0.7
    on = chances[0, :, None] + (1 - chances[0, :, None]) * chances[1]
    table = np.stack([np.outer(*(1 - chances)), on][:: 1 - 2 * offs[output]], axis=-1)
    table *= 1 + 1e-7 * (rng.random() < 0.1) * rng.random(table.shape)  # which is no gate
    axes = rng.permutation(3)
    return np.array([*inputs, output])[axes], table.transpose(axes)


@given(models.generators)
@settings.override(least_gates=2)
def test_the_wanted_variables_keep_their_joint_weights(rng):
    count, loose = 14, []
    offs, factors = rng.integers(0, 2, count), [([v], rng.random(2)) for v in range(4)]
    for output in range(4, count):
        inputs = [*rng.permutation(4)[:2]]
        for side in range(2):
            if loose and rng.random() < 0.6:
                inputs[side] = loose.pop() if rng.random() < 0.9 else loose[-1]
        if inputs[0] != inputs[1]:
            factors.append(gate(rng, inputs, output, offs))
        loose.append(output)
    factors += [([v], rng.random(2)) for v in loose]
    with np.errstate(divide="ignore"):
        tables = pack(ints([2] * count), [(s, np.log(t)) for s, t in factors], np.float64)
    allowed, wanted = rng.random(2 * count) > 0.04, np.flatnonzero(rng.random(count) < 0.1)

    def weights(tables):
        logs = naive.joint(tables)
        for variable, states in enumerate(allowed.reshape(-1, 2)):
            np.moveaxis(logs, variable, 0)[~states] = -np.inf
        return np.logaddexp.reduce(logs, tuple(sorted(set(range(count)) - set(wanted))))

    np.testing.assert_allclose(
        weights(regrouped(tables, allowed, wanted, 1 << 30)[0]), weights(tables), rtol=0, atol=1e-11
    )


def test_chains_in_different_orders_are_as_narrow_as_their_findings():
    rng, causes, findings = np.random.default_rng(0), 60, 3
    factors = [([cause], [0.9, 0.1]) for cause in range(causes)]
    misses, last = rng.uniform(0.1, 0.9, (findings, causes)), causes
    for own in misses:
        factors.append(([last], [1, 0]))
        for cause in rng.permutation(causes).tolist():
            table = [[[1, 0], [own[cause], 1 - own[cause]]], [[0, 1], [0, 1]]]
            factors.append(([last, cause, last := last + 1], table))
        factors.append(([last], [0, 1]))
        last += 1
    answer = orand.partition(orand.MarkovNetwork(dict.fromkeys(range(last), 2), factors))
    # By inclusion and exclusion over the findings that stay off.
    cases = np.array(list(np.ndindex(*[2] * findings)))
    stay_off = (0.9 + 0.1 * (misses ** cases[:, :, None]).prod(axis=1)).prod(axis=1)
    assert 10**answer.log10 == pytest.approx((-1) ** cases.sum(axis=1) @ stay_off)
    assert answer.stats["width"] <= findings + 2
