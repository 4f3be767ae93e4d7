"""The weight and the cost of every world, from the plain data. Nothing here imports Orand."""

import re

import numpy as np

from tests.differential import global_constraints

_ATOM = re.compile(r"(\d+)(=|!=| in )\{?(\d+(?:, \d+)*)\}?")
_OPERATORS = {"not": "~", "and": "&", "or": "|", "implies": "<="}


def log_sum(logs, kept=()):
    """Over every axis but the kept ones, which come in the order given."""
    logs = np.moveaxis(logs, kept, range(len(kept)))
    logs = logs.reshape(*logs.shape[: len(kept)], -1)
    peak = np.nan_to_num(logs.max(-1), neginf=0)
    with np.errstate(divide="ignore"):
        return peak + np.log(np.exp(logs - peak[..., None]).sum(-1))


def _log_noisy_max(effects, leak, levels):
    """The distribution of the highest level so far, one cause at a time."""
    rank = np.argsort(levels)
    highest = np.where(rank[:, None] > rank, *np.indices((len(rank),) * 2))
    leads_to = np.log(highest[..., None] == np.arange(len(rank)))
    logs = np.log(leak)
    for effect in effects:
        steps = logs[..., None, :, None, None] + np.log(effect)[:, None, :, None] + leads_to
        logs = np.logaddexp.reduce(steps, axis=(-3, -2))
    return logs


def _zeros_only(kind, *details):
    if kind != "table":
        return [kind, *details]
    return [kind, details[0], np.where(np.isfinite(details[1]), 0, -np.inf)]


class Worlds:
    """`logs` is minus infinity at a world that is ruled out; `costs` are whole numbers."""

    def __init__(self, sizes, logs, costs):
        self.sizes, self.logs, self.costs = sizes, logs, costs
        self._states = np.indices(sizes, sparse=True)

    @classmethod
    def of(cls, recipe, all_soft=False):
        sizes, parts = recipe["sizes"], recipe["parts"]
        if all_soft:
            parts = [["soft", part[1], 1] for part in parts if part[0] == "hard"]
        if recipe["kind"] == "log" and "far" in recipe:  # `FarJudge` adds what is finite, exactly
            parts = [_zeros_only(*part) for part in parts]
        worlds = cls(sizes, np.zeros(sizes), np.zeros(sizes, object if "far" in recipe else int))
        worlds = worlds.under(parts, logarithmic=recipe["kind"] == "log")
        if recipe["kind"] == "bayesian":
            children = {part[1][-1] for part in parts if part[0] in ("table", "noisy", "gate")}
            worlds.logs -= sum(np.log(size) for v, size in enumerate(sizes) if v not in children)
        if recipe.get("top") is not None:
            worlds.logs[worlds.costs >= recipe["top"]] = -np.inf
        return worlds

    def under(self, parts, logarithmic=False):
        logs, costs = self.logs.copy(), self.costs.copy()
        with np.errstate(divide="ignore"):
            for kind, *details in parts:
                if kind == "table":
                    scope, table = details
                    logs += self.spread(scope, table if logarithmic else np.log(table))
                elif kind == "noisy":
                    logs += self.spread(details[0], _log_noisy_max(*details[1:]))
                elif kind == "gate":
                    [child], condition = details
                    holds = self.holds(*condition)
                    logs += np.where(holds == self._states[child], 0, -np.inf)
                elif kind == "costs":
                    scope, table = details[0], np.array(details[1], object)
                    allowed = np.not_equal(table, None)
                    logs += self.spread(scope, np.log(allowed * 1.0))
                    costs += self.spread(scope, np.where(allowed, table, 0).astype(costs.dtype))
                elif kind == "soft":
                    costs += np.where(self.holds("hard", details[0]), 0, details[1])
                elif kind in global_constraints.KINDS:
                    own = global_constraints.costs(self._states, kind, *details)
                    logs += np.where(own < np.inf, 0, -np.inf)
                    costs += np.where(own < np.inf, own, 0).astype(int).astype(costs.dtype)
                elif kind != "utility":
                    logs += np.where(self.holds(kind, *details), 0, -np.inf)
        return Worlds(self.sizes, logs, costs)

    def spread(self, scope, table):
        return np.asarray(table)[tuple(self._states[v] for v in scope)]

    def _among(self, variable, states):
        return self.spread([variable], [s in states for s in range(self.sizes[variable])])

    def holds(self, kind, *details):
        states = self._states
        match kind, *details:
            case "formula", text:
                return self._evaluate(text)
            case "atleast", *_:
                return global_constraints.costs(states, kind, *details) == 0
            case "states", variable, chosen:
                return self._among(variable, chosen)
            case "hard", clause:
                return sum(states[abs(literal) - 1] == (literal > 0) for literal in clause) > 0
            case "clause", scope, tuples:
                return sum(states[v] == state for v, state in zip(scope, tuples[0])) > 0
            case "predicate", scope, _:
                return sum(states[v] for v in scope) % 3 > 0
            case "allowed" | "forbidden", scope, tuples:
                listed = np.zeros([self.sizes[v] for v in scope], bool)
                listed[tuple(np.transpose(tuples))] = True
                return self.spread(scope, listed == (kind == "allowed"))
            case "row", columns, coefficients, lower, upper:
                total = sum(c * states[v] for v, c in zip(columns, coefficients))
                return (lower is None or total >= lower) & (upper is None or total <= upper)
        raise ValueError(kind)

    def _evaluate(self, text):
        """The generator brackets every operand, so Python's operators read a formula rightly."""
        code = re.sub("|".join(_OPERATORS), lambda word: _OPERATORS[word[0]], text)
        code = _ATOM.sub(lambda m: f"{'~' * (m[2] == '!=')}among({m[1]}, [{m[3]}])", code)
        return eval(code, {"among": self._among})
