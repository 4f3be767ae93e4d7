"""Every question, through constraints and noisy-MAX factors that need auxiliary variables."""

import numpy as np
import pytest

import orand
from orand.problem.settings import settings
from tests import logic, models, naive


@pytest.fixture(autouse=True)
def _decompose_everything():
    with settings.override(small=1, maximised=1):
        yield


def check_questions(model, logs, given=None):
    assert orand.partition(model, given=given).log10 == pytest.approx(
        naive.log_sum(logs) / np.log(10)
    )
    got = [list(states.values()) for states in orand.marginals(model, given=given).values()]
    np.testing.assert_allclose(
        np.concatenate(got), np.concatenate(naive.marginals(logs)), atol=1e-9
    )
    best = np.sort(logs[logs > -np.inf])[::-1][:2] / np.log(10)
    assert [each.log10 for each in orand.mpe(model, top=2, given=given).top] == pytest.approx(best)


@pytest.mark.parametrize("seed", range(6))
def test_a_network_with_a_long_clause_and_a_formula(seed):
    rng = np.random.default_rng(seed)
    chain = [([v, v + 1], models.random_weights(rng, (2, 2), "plain", 0)) for v in range(6)]
    network = orand.MarkovNetwork(dict.fromkeys("0123456", 2), chain)
    text, truth = logic.random_formula(rng, network.variables, depth=2)
    holds = logic.truth_everywhere([2] * 7, any, lambda world: truth(world) or world[0])
    mixed = orand.constrain(network, orand.Clause(dict.fromkeys(range(7), 1)))
    check_questions(mixed, np.where(holds, naive.log_joint(network), -np.inf), f"({text}) or 0=1")


@pytest.mark.parametrize("given", [None, {"x": 1, "y": 0}, {"x": 1, "y": 1}])
def test_noisy_or_findings(given):
    rng = np.random.default_rng(0)
    priors = {cause: ([], rng.dirichlet([2, 2])) for cause in "abcd"}
    chances = {finding: rng.random(4) for finding in "xy"}
    noisy = {f: orand.NoisyOr(dict(zip("abcd", row)), leak=0.1) for f, row in chances.items()}
    plain = {
        f: (
            list("abcd"),
            logic.noisy_max_table([[[1, 0], [1 - p, p]] for p in row], [0.9, 0.1], [0, 1]),
        )
        for f, row in chances.items()
    }
    variables = dict.fromkeys("abcdxy", 2)
    observed = {name: str(state) for name, state in (given or {}).items()}
    logs = naive.log_joint(orand.BayesianNetwork(variables, priors | plain), observed)
    check_questions(orand.BayesianNetwork(variables, priors | noisy), logs, given)
