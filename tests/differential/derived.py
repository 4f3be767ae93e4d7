"""Judges of what is derived from sums: derivatives, explanations, fitted tables and policies."""

import math
import re

import numpy as np
import pytest

from tests import naive
from tests.differential.truth import log_sum

OF_POLICIES = ("expected_utility", "utility_distribution", "under_policy")


def _close(found, truth, what, slack=1e-9):
    assert np.allclose(found, truth, 1e-6, slack), f"{what}: {found}, but the truth is {truth}"


def logs_of_factors(model, worlds):
    """The scope of each of a model's factors, and its logarithms at every world."""
    for names, table in model.factors:
        scope = [int(name) for name in names]
        with np.errstate(divide="ignore"):
            logs = table if model.logarithmic else np.log(table)
        yield scope, np.broadcast_to(worlds.spread(scope, logs), worlds.sizes)


class Derived:
    """The part of a `Judge` that knows these questions."""

    def _given_logs(self, pieces=None):
        bare = self.worlds.of({"kind": "markov", "sizes": self.recipe["sizes"], "parts": []})
        return bare.under(self.case["given"] if pieces is None else pieces).logs

    def _log_derivatives(self, given):
        """Yields each factor's scope, and the logarithm of the derivative of a sum by it."""
        factors = [*logs_of_factors(self.model, self.worlds)]
        logs = [own for _, own in factors]
        for k, (scope, _) in enumerate(factors):
            yield scope, log_sum(sum(logs[:k] + logs[k + 1 :], given), scope)

    def _has_true_factors(self):
        """The table of a noisy-MAX may underflow, and is then of no use to brute force."""
        logs = sum((own for _, own in logs_of_factors(self.model, self.worlds)), self._given_logs())
        is_noisy = any(part[0] == "noisy" for part in self.recipe["parts"])
        agree = np.allclose(logs, self.logs)
        assert agree or is_noisy, "the factors are others"
        return agree

    def gradient(self, arrays):
        assert self.possible.any(), "impossible evidence has a gradient"
        if not self._has_true_factors():
            return
        derivatives = self._log_derivatives(self._given_logs())
        for found, (scope, logs) in zip(arrays, derivatives, strict=True):
            logs = log_sum(self.logs, scope) if self.model.logarithmic else logs
            with np.errstate(over="ignore"):
                _close(found, np.exp(logs - log_sum(self.logs)), "gradient", 1e-30)

    def explain(self, answer):
        if self._is_vacuous(answer):
            return
        truth = math.exp(self.log_probability())
        ends = answer.lower, answer.upper
        self._brackets("event", "bounded", answer.value, *np.add(ends, [-1e-9, 1e-9]), truth)
        inside = np.where(self.worlds.holds("formula", self.arguments["event"]), 0, -np.inf)
        inside = np.broadcast_to(inside, self.logs.shape)
        given = self.case["given"]
        formulas = " ".join(piece[1] for piece in given if piece[0] == "formula")
        for name, found in answer.findings.items():
            # Of a formula or a constraint, only a part may be the finding.
            if re.search(rf"\b{name}(=|!=| in)", formulas) or [int(name)] in [p[1] for p in given]:
                continue
            others = [piece for piece in given if piece[1] != int(name)]
            logs = self.worlds.of(self.recipe).under(others).logs
            _close(found, math.exp(log_sum(logs + inside) - log_sum(logs)), "finding")
        for name, found in answer.tests.items():
            sides = [self.logs + inside, np.where(inside < 0, self.logs, -np.inf)]
            joint = np.exp([log_sum(side, [int(name)]) - log_sum(self.logs) for side in sides])
            bits = [-(p[p > 0] @ np.log2(p[p > 0])) for p in (joint, joint.sum(0), joint.sum(1))]
            _close(found, bits[1] + bits[2] - bits[0], "test")
        if answer.parameters and self._has_true_factors():
            self._parameters(answer.parameters, inside, truth)

    def _parameters(self, found, inside, value):
        given, whole = self._given_logs(), log_sum(self.logs)
        both = zip(self._log_derivatives(given + inside), self._log_derivatives(given))
        conditionals = self.model.factors[: self.logs.ndim]  # Any others are constraints.
        for ((scope, above), (_, below)), (_, table) in zip(both, conditionals):
            if max(above.max(), below.max()) - whole > 15:  # Brute force would cancel too much.
                continue
            alone = np.exp(above - whole) - value * np.exp(below - whole)
            for place in np.ndindex(table.shape):
                *parents, child = (f"{v}={state}" for v, state in zip(scope, place))
                label = f"P({' | '.join([child, ', '.join(parents)][: 1 + bool(parents)])})"
                rest = np.where(np.arange(table.shape[-1]) == place[-1], 0, table[place[:-1]])
                if label in found and rest.any():
                    truth = alone[place] - rest / rest.sum() @ alone[place[:-1]]
                    _close(found[label], truth, label, 1e-7)

    def estimate(self, fitted):
        """The likelihood is that of the tables, and one more round of EM would gain little."""
        factors = [*logs_of_factors(fitted, self.worlds)]
        logs = sum((own for _, own in factors), np.zeros(self.logs.shape))
        rows = [
            [["states", int(v), [int(s)]] for v, s in zip(self.arguments["data"], row) if s]
            for row in zip(*self.arguments["data"].values())
        ]
        seen = [self._given_logs(row) for row in rows]

        def likelihood(logs):
            return sum(log_sum(logs + own) - log_sum(logs) for own in seen)

        if fitted.fit.log_likelihood is not None:
            _close(fitted.fit.log_likelihood, likelihood(logs), "log-likelihood")
        if fitted.fit.converged and self.recipe["kind"] == "bayesian":
            for (scope, _), (_, table) in zip(factors, fitted.factors):
                counts = 1 + sum(
                    np.exp(log_sum(logs + own, scope) - log_sum(logs + own)) for own in seen
                )
                _close(table, counts / counts.sum(-1, keepdims=True), "a fitted table", 0.02)

    def _under_policy(self):
        """The logarithm of each world's weight, where it follows the policy."""
        logs, states = self.logs, np.indices(self.logs.shape, sparse=True)
        for name, (seen, table) in self.arguments["policy"].items():
            chosen = self.worlds.spread([*map(int, seen)], np.array(table, int))
            logs = np.where(chosen == states[int(name)], logs, -np.inf)
        return logs

    def _outcomes(self):
        logs = self._under_policy()
        return np.exp(logs - log_sum(logs)), naive.joint(self.model.utilities)

    def expected_utility(self, answer):
        if not self._is_vacuous(answer):
            truth = np.multiply(*self._outcomes()).sum()
            self._brackets("worth", answer.status, answer.value, answer.lower, answer.upper, truth)

    def utility_distribution(self, answer):
        if not self._is_vacuous(answer) and answer.status == "exact":
            chances, totals = self._outcomes()
            for total in answer.utilities[:: len(answer.utilities) // 8 + 1]:
                _close(answer.below(total + 1e-9), chances[totals < total + 1e-9].sum(), "risk")

    def under_policy(self, network):
        logs = sum(own for _, own in logs_of_factors(network, self.worlds))
        assert np.exp(logs) == pytest.approx(np.exp(self._under_policy())), "another network"
