"""Random dynamic networks and time series, judged by every world of the unrolled network."""

import math

import numpy as np

import orand
from tests import models
from tests.differential.recipes import distributions, one_of, some
from tests.differential.truth import Worlds, log_sum

QUESTIONS = ("marginals", "marginals", "mpe", "partition", "sample", "Tracker", "estimate")
_AHEAD = 1  # steps that a forecast may add


def recipe(rng):
    """A part is a table of the first step, or of all later ones. `~v` is v in the step before."""
    sizes = rng.choice([1, 2, 2, 2, 3, 4], rng.integers(1, 5)).tolist()
    sizes = sizes[: 2 if math.prod(sizes) > 24 else None]
    flavour = one_of(rng, "plain", "plain", "ties", "extreme"), one_of(rng, 0, 0, 0.2)
    order, parts = rng.permutation(len(sizes)), []
    for place, child in enumerate(order.tolist()):
        for kind, most in (("initial", 0), ("transition", 2)):
            earlier = [~v for v in some(rng, len(sizes), most)]
            scope = [*order[some(rng, place, 2)].tolist(), *earlier, child]
            table = models.random_weights(rng, [sizes[max(v, ~v)] for v in scope], *flavour)
            parts.append([kind, scope, distributions(table)])
    most = int(14 / max(math.log2(math.prod(sizes)), 1)) - _AHEAD
    steps = int(rng.integers(1, min(most, 7) + 1))
    return {"kind": "series", "sizes": sizes, "steps": steps, "parts": parts}


def arguments(rng, recipe, question):
    """A column has states, or likelihoods, with gaps or without."""
    columns, steps = {}, recipe["steps"]
    for v in some(rng, len(recipe["sizes"]), len(recipe["sizes"]), 1):
        size, is_seen = recipe["sizes"][v], rng.random(steps) < one_of(rng, 0.5, 1)
        if question != "estimate" and rng.random() < 0.2:
            for state, weights in enumerate(rng.uniform(0.1, 1, (size, steps)).round(1)):
                columns[f"{v}={state}"] = np.where(is_seen, weights, None).tolist()
        else:
            states = rng.integers(size, size=steps).astype(str).astype(object)
            columns[str(v)] = np.where(is_seen, states, None).tolist()
    smoothing = {"filter": rng.random() < 0.4, "ahead": one_of(rng, 0, 0, _AHEAD)}
    return {"series": columns} | {"marginals": smoothing, "sample": {"n": 300}}.get(question, {})


def _tables(recipe, kind):
    uniform = {v: ([v], np.full(size, 1 / size)) for v, size in enumerate(recipe["sizes"])}
    return uniform | {scope[-1]: (scope, t) for own, scope, t in recipe["parts"] if own == kind}


def build(recipe):
    def named(kind):
        return {
            str(v): ([str(p) if p >= 0 else f"{~p}[t-1]" for p in scope[:-1]], table)
            for v, (scope, table) in _tables(recipe, kind).items()
        }

    variables = {str(v): size for v, size in enumerate(recipe["sizes"])}
    return orand.DynamicNetwork(variables, initial=named("initial"), transition=named("transition"))


class Judge:
    """Variable v of step t is number `t * width + v` of the unrolled network."""

    def __init__(self, recipe, case):
        self.recipe, self.case, self.arguments = recipe, case, case["arguments"]
        self.sizes, self.width, self.steps = recipe["sizes"], len(recipe["sizes"]), recipe["steps"]
        self.logs = self._logs(self.steps)
        self.is_possible = log_sum(self.logs) > -np.inf

    def _findings(self, step):
        found = {}
        for heading, cells in self.arguments["series"].items():
            if cells[step] is not None and "=" in heading:
                found.setdefault(heading.split("=")[0], []).append(cells[step])
            elif cells[step] is not None:
                found[heading] = cells[step]
        return found

    def _logs(self, seen, ahead=0, recipe=None):
        """Of so many steps with their findings, and then some without."""
        parts = []
        for t in range(seen + ahead):
            first = t * self.width
            for scope, table in _tables(
                recipe or self.recipe, "transition" if t else "initial"
            ).values():
                parts.append(
                    [
                        "table",
                        [first + v if v >= 0 else first - self.width + ~v for v in scope],
                        table,
                    ]
                )
            for name, found in self._findings(t).items() if t < seen else ():
                v = first + int(name)
                is_state = isinstance(found, str)
                parts.append(["states", v, [int(found)]] if is_state else ["table", [v], found])
        sizes = self.sizes * (seen + ahead)
        return Worlds.of({"kind": "markov", "sizes": sizes, "parts": parts}).logs

    def ask(self, model, options):
        question, arguments = self.case["question"], dict(self.arguments)
        if question == "Tracker":
            tracker = orand.Tracker(model)
            return tracker, [tracker.update(self._findings(t)) for t in range(self.steps)]
        if question == "estimate":
            return orand.estimate(model, arguments["series"], **options)
        return getattr(orand, question)(model, **arguments, **options)

    def check(self, answer):
        question = self.case["question"]
        if self.is_possible or question in ("partition", "estimate"):
            getattr(self, question.lower())(answer)
        else:
            assert getattr(answer, "status", "exact") != "exact", "an impossible series is answered"

    def _posterior(self, step, v, filtered):
        seen = min(step + 1, self.steps) if filtered else self.steps
        logs = self._logs(seen, max(step + 1 - seen, 0))
        return np.exp(log_sum(logs, [step * self.width + v]) - log_sum(logs))

    def marginals(self, answer):
        statuses = list(answer.columns["status"])
        assert len(statuses) == self.steps + self.arguments["ahead"], "steps are missing"
        for t, v in np.ndindex(len(statuses), self.width):
            if statuses[t] == "exact":
                found = [answer.columns[f"{v}={state}"][t] for state in range(self.sizes[v])]
                truth = self._posterior(t, v, self.arguments["filter"])
                assert np.allclose(found, truth, 0, 1e-9), f"step: {found}, not {truth}"

    def tracker(self, tracked):
        tracker, posteriors = tracked
        for t, v in np.ndindex(self.steps, self.width) if tracker.status == "exact" else ():
            found = [*posteriors[t][str(v)].values()]
            assert np.allclose(found, self._posterior(t, v, True), 0, 1e-9), "tracked"
            self._same(tracker.log10, log_sum(self.logs))

    def _same(self, log10, truth):
        assert np.isclose(log10 * math.log(10), truth, 1e-10, 1e-9), f"log10: {log10}"

    def partition(self, answer):
        truth = log_sum(self.logs) / math.log(10)
        assert answer.log10_lower - 1e-9 <= truth <= answer.log10_upper + 1e-9, "likelihood"

    def _paths(self, answer):
        cells = np.array([list(answer.columns[str(v)]) for v in range(self.width)], int)
        if "path" in answer.columns:
            cells = cells[:, np.argsort(list(answer.columns["path"]), kind="stable")]
        return cells.T.reshape(-1, self.steps * self.width)

    def mpe(self, answer):
        if answer.status == "exact":
            self._same(answer.log10, self.logs.max())
            self._same(answer.log10, self.logs[tuple(self._paths(answer)[0])])

    def sample(self, answer):
        if set(answer.columns["status"]) != {"exact"}:
            return
        paths = self._paths(answer)
        assert (self.logs[tuple(paths.T)] > -np.inf).all(), "an impossible path is drawn"
        for k, states in enumerate(paths.T):
            chances = np.exp(log_sum(self.logs, [k]) - log_sum(self.logs))
            shares = np.bincount(states, minlength=len(chances)) / len(paths)
            assert np.abs(shares - chances).max() < math.sqrt(12 / len(paths)), "biased paths"

    def estimate(self, fitted):
        parts = [
            [kind, scope, np.asarray(fitted.table(str(v), initial=kind == "initial"))]
            for kind in ("initial", "transition")
            for v, (scope, _) in _tables(self.recipe, kind).items()
        ]
        truth = log_sum(self._logs(self.steps, recipe=self.recipe | {"parts": parts}))
        if fitted.fit.log_likelihood is not None:
            self._same(fitted.fit.log_likelihood / math.log(10), truth)
