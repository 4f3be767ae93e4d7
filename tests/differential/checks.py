"""What an answer promises, checked against the table of every world."""

import json
import math
import re
from collections import defaultdict
from fractions import Fraction

import numpy as np

import orand
from tests import decisions
from tests.differential.building import in_units
from tests.differential.derived import Derived
from tests.differential.truth import log_sum

LOG_TEN = math.log(10)

MOST_SOLUTIONS = 100  # that are taken from an iterator

_PARTS = 1 << 100  # of a logarithm's unit


class Judge(Derived):
    """Of the answers to one case. `worlds` are under its evidence."""

    def __init__(self, recipe, model, case, worlds):
        self.recipe, self.model, self.case, self.worlds = recipe, model, case, worlds
        self.logs, self.arguments = worlds.logs, case["arguments"]
        if recipe.get("shown") is not None and case["question"] != "solve":
            self.logs = self._projected()
        self.possible = self.logs > -np.inf
        # Brute force rounds too, in proportion to the logarithms that it adds.
        self.slack = 1e-11 + 2e-14 * np.abs(self.logs[self.possible]).max(initial=0)
        self.slack *= 30 if recipe["kind"] == "log" else 1

    def check(self, answer):
        if isinstance(answer, orand.Answer):
            json.dumps(answer.to_dict(), allow_nan=False)
        getattr(self, self.case["question"])(answer)

    def _brackets(self, what, status, value, lower, upper, truth):
        slack = self.slack + 1e-9 * (status == "exact")
        shown = f"{what}: {status} {value} in [{lower}, {upper}], but the truth is {truth}"
        assert np.all(lower - slack <= truth) and np.all(truth <= upper + slack), shown
        if status == "exact":
            assert np.all(lower == value) and np.all(value == upper), shown
        elif value is not None:
            assert np.all(lower - slack <= value) and np.all(value <= upper + slack), shown

    def _log10(self, answer, truth):
        ends = answer.log10_lower, answer.log10_upper
        self._brackets("log10", answer.status, answer.log10, *ends, truth)

    def _history(self, answer, truth):
        for _, lower, upper in answer.history:
            self._brackets("history", "bounded", None, lower - 1e-9, upper + 1e-9, truth)

    def _is_vacuous(self, answer):
        """Only an answer that proves nothing may be given to impossible evidence."""
        assert self.possible.any() or answer.status != "exact", "impossible evidence is answered"
        return not self.possible.any()

    def partition(self, answer):
        truth = log_sum(self.logs) / LOG_TEN
        self._log10(answer, truth)
        self._history(answer, truth)

    def _projected(self):
        """A projection ignores the weights of the variables that it hides, which get one state."""
        shown, parts = self.recipe["shown"], self.recipe["parts"]
        parts = [p for p in parts if p[0] == "hard" or p[1][0] in shown]
        logs = self.worlds.of(self.recipe | {"parts": parts + self.case["given"]}).logs
        return logs.max(tuple(v for v in range(logs.ndim) if v not in shown), keepdims=True)

    def count(self, answer):
        self.partition(answer)
        weighted = any(part[0] == "table" for part in self.recipe["parts"] + self.case["given"])
        if answer.count is not None:
            assert int(answer.count) == round(np.exp(self.logs).sum()), (
                f"the count is {answer.count}"
            )
        elif answer.status == "exact" and self.recipe["kind"] != "bayesian":
            assert weighted or self.recipe["kind"] in ("log", "markov"), "the count has no digits"

    def posterior(self, variables):
        return np.exp(log_sum(self.logs, variables) - log_sum(self.logs))

    def marginals(self, answer):
        if self._is_vacuous(answer):
            return
        wanted = self.arguments.get("variables") or range(self.logs.ndim)
        assert sorted(map(int, answer)) == sorted(wanted), "other variables are answered"
        tables = answer.marginals, answer.lower, answer.upper
        found = np.array([[p for v in wanted for p in t[str(v)].values()] for t in tables])
        truth = np.concatenate([self.posterior([v]) for v in wanted])
        self._brackets("marginals", answer.status, *found, truth)
        assert abs(found[0].sum() - len(wanted)) < 1e-6, "marginals do not sum to one"
        if self.arguments.get("joint"):
            joint = self.posterior(wanted)
            truth = np.array([joint[_world(each["assignment"], wanted)] for each in answer.joint])
            found = np.array(
                [[e[key] for e in answer.joint] for key in ("value", "lower", "upper")]
            )
            assert len(truth) == joint.size, "the joint is not whole"
            self._brackets("joint", answer.status, *found, truth)

    def log_probability(self):
        inside = np.where(self.worlds.holds("formula", self.arguments["event"]), self.logs, -np.inf)
        return log_sum(inside) - log_sum(self.logs)

    def probability(self, answer):
        if not self._is_vacuous(answer):
            truth = self.log_probability()
            self._log10(answer, truth / LOG_TEN)
            ends = answer.lower, answer.upper
            self._brackets("probability", answer.status, answer.value, *ends, math.exp(truth))
            self._history(answer, math.exp(truth))

    def _listed(self, answer, variables):
        listed = answer.top or ([answer] if answer.assignment is not None else [])
        worlds = [_world(each.assignment, variables) for each in listed]
        assert len(set(worlds)) == len(worlds), "a world is listed twice"
        assert not listed or listed[0].assignment == answer.assignment, "the best is not first"
        return listed, worlds

    def _best(self, losses, worlds):
        """The least losses. Under a distance, each is the least far from those listed before."""
        top, distance = self.arguments.get("top", 1), self.arguments.get("distance", 1)
        is_open = losses < np.inf
        if distance == 1:
            return np.sort(losses[is_open])[:top].tolist()
        best, states = [], np.indices(losses.shape, sparse=True)
        for world in [*worlds, None][:top]:
            best += [losses[is_open].min()] if is_open.any() else []
            if world is not None:
                assert is_open[world], "two solutions are too near"
                is_open = is_open & (sum(s != own for s, own in zip(states, world)) >= distance)
        return best

    def _check_start(self, answer, losses, variables, worlds):
        """Only a limit that comes before the start has been scored excuses a worse answer."""
        start = self.arguments.get("start", {})
        is_limited = self.case.get("stop") or "time" in self.case["options"]
        if len(start) == self.logs.ndim == len(variables) and not is_limited:
            loss = losses[_world(start, variables)]
            assert loss == np.inf or losses[worlds[0]] - loss <= self.slack, "the start is better"

    def mpe(self, answer):
        if self._is_vacuous(answer):
            assert answer.log10_lower == -np.inf, "an impossible world is given a weight"
            return
        variables = sorted(self.arguments.get("variables", range(self.logs.ndim)))
        table = log_sum(self.logs, variables) / LOG_TEN
        listed, worlds = self._listed(answer, variables)
        best = -np.array(self._best(-table, worlds))
        self._check_start(answer, -table, variables, worlds)
        weights = np.array([table[world] for world in worlds])
        if answer.log10 is not None:
            said = np.array([each.log10 for each in listed])
            self._brackets("weights", "exact", said, said, said, weights)
            in_order = (np.diff(said) <= 0).all() or "distance" in self.arguments
            assert in_order and said[-1] > -np.inf, "the list is out of order"
        if answer.posterior is not None:
            truth = 10 ** (weights[0] - log_sum(self.logs) / LOG_TEN)
            assert math.isclose(answer.posterior, truth, rel_tol=1e-6, abs_tol=1e-300), "posterior"
        if answer.status == "exact":
            assert len(weights) == len(best), "the list is short"
            self._brackets("list", "exact", weights, weights, weights, best)
        self._log10(answer, best[0])
        self._history(answer, best[0])

    mmap = mpe

    def _as_told(self, value):
        """Decimal costs that happen to be whole are told as integers, which doubles would round."""
        return value if self.recipe.get("scale", 1) == 1 else float(value)

    def solve(self, answer):
        listed, worlds = self._listed(answer, variables := range(self.logs.ndim))
        losses = np.where(self.possible, self.worlds.costs.astype(object), np.inf)
        best = [in_units(self.recipe, cost) for cost in self._best(losses, worlds)]
        assert all(self.possible[world] for world in worlds), "a solution is infeasible"
        values = [in_units(self.recipe, int(self.worlds.costs[world])) for world in worlds]
        said = [self._as_told(each.value) for each in listed]
        assert said == [*map(self._as_told, values)], "a solution has another value"
        if answer.status in ("exact", "infeasible"):
            least = self._best(losses, worlds)[: len(worlds)]
            assert [self.worlds.costs[world] for world in worlds] == least, "others cost less"
            assert values == best, f"{answer.status} {values}, but the best are {best}"
            assert (answer.status == "exact") == bool(best), "the status is wrong"
        self._check_start(answer, losses, variables, worlds)
        truth = best[0] if best else in_units(self.recipe, None)
        for _, lower, upper in [*answer.history, (0, answer.lower, answer.upper)]:
            lower, truth, upper = map(self._as_told, (lower, truth, upper))
            assert lower <= truth <= upper, f"the optimum {truth} is not in [{lower}, {upper}]"

    def solutions(self, assignments):
        possible = self.possible
        worlds = {
            tuple(int(each.get(str(v), 0)) for v in range(possible.ndim)) for each in assignments
        }
        assert all(possible[world] for world in worlds), "a solution is infeasible"
        assert len(worlds) == len(assignments), "a solution comes twice"
        assert len(worlds) == min(possible.sum(), MOST_SOLUTIONS), "solutions are missing"

    def sample(self, answer):
        stopped = self.case.get("stop") or "time" in self.case["options"]
        may_be_short = stopped and answer.status != "exact"
        assert may_be_short or len(answer) == self.arguments["n"], "there are too few samples"
        states = np.zeros((len(answer), self.logs.ndim), int)  # A projection has only some.
        states[:, [*map(int, answer.variables.names)]] = answer.states
        self._draws(states, answer.status)

    def _draws(self, states, status):
        count = len(states)
        assert self.possible[tuple(states.T)].all(), "an impossible world is drawn"
        for variable in range(self.logs.ndim if status == "exact" and count else 0):
            chances = self.posterior([variable])
            shares = np.bincount(states[:, variable], minlength=len(chances)) / count
            # By Hoeffding's inequality, chance fails this less than once in 10^10 times.
            assert np.abs(shares - chances).max() < math.sqrt(12 / count), "draws are biased"

    def decide(self, answer):
        if self._is_vacuous(answer):
            return
        given = self._given_by_name()
        if "recall" in self.recipe:
            self._with_limited_recall(answer)
            return
        truth = decisions.best_utility(self.model, self.recipe["time"], given)
        self._brackets("utility", answer.status, answer.value, answer.lower, answer.upper, truth)
        self._history(answer, truth)
        if None not in answer.policy.values():
            earned = decisions.earned(self.model, self.recipe["time"], answer.policy, given)
            assert earned >= answer.value - 1e-9, f"the policy earns {earned}, not {answer.value}"

    def _with_limited_recall(self, answer):
        truth = float(decisions.best_with_limited_recall(self.model))
        self._brackets("utility", answer.status, answer.value, answer.lower, answer.upper, truth)
        self._history(answer, truth)
        if None not in answer.policy.values():
            for name, rule in answer.policy.items():
                assert {v for v, _ in rule.observations} <= {*self.model.parents(name)}, (
                    "it recalls"
                )
            earned = decisions.exactly_earned(self.model, answer.policy)
            assert earned >= answer.value - 1e-9, f"the policy earns {earned}, not {answer.value}"

    def _given_by_name(self):
        return {
            str(v if kind == "states" else v[0]): {*map(str, value)} if kind == "states" else value
            for kind, v, value in self.case["given"]
        }

    def value_of_information(self, answer):
        """The variable is seen right after the last decision that it depends on."""
        if self._is_vacuous(answer):
            return
        model, in_time, variable = self.model, self.recipe["time"], self.arguments["variable"]
        causes = decisions.ancestors(model, variable) & {*model.decisions}
        place = max(map(in_time.index, causes), default=-1) + 1
        earlier = [*in_time[:place], variable, *(v for v in in_time[place:] if v != variable)]
        blind, seeing = (
            decisions.best_utility(model, order, self._given_by_name())
            for order in (in_time, earlier)
        )
        ends = answer.lower, answer.upper
        self._brackets("information", answer.status, answer.value, *ends, seeing - blind)
        self._history(answer, seeing - blind)

    def row(self, columns):
        """The lines that answer one row of a table of evidence."""
        question, cells = self.case["question"], {key: own[0] for key, own in columns.items()}
        possible = self.possible
        if cells["status"] in ("impossible", "infeasible"):
            assert not possible.any(), "a possible row is refused"
        elif cells["status"] == "exact":
            assert possible.any(), "an impossible row is answered"
        if cells["status"] not in ("exact", "bounded"):
            return
        if question == "sample":
            drawn = np.array(columns["status"]) == "exact"
            cells = [columns.get(str(v), [0] * len(drawn)) for v in range(self.logs.ndim)]
            states = np.array(cells, object).T[drawn]
            self._draws(states.astype(int), "exact")
        elif question == "marginals":
            for label, truth in self._posteriors().items() if self.possible.any() else ():
                ends = (cells.get(f"{label} {side}") for side in ("lower", "upper"))
                ends = [cells[label] if end is None else end for end in ends]
                self._brackets("row", cells["status"], cells[label], *ends, truth)
        else:
            getattr(self, question)(_Line(cells))

    def _posteriors(self):
        wanted = self.arguments.get("variables") or range(self.logs.ndim)
        groups = [wanted] if self.arguments.get("joint") else [[v] for v in wanted]
        return {
            ",".join(f"{v}={state}" for v, state in zip(group, states)): chance
            for group in groups
            for states, chance in np.ndenumerate(self.posterior(group))
        }


class FarJudge(Judge):
    """Of a model whose logarithms lie far apart, so that only fractions can add them.

    `logs` are relative to the best world, whose logarithm to base ten is `offset`.
    """

    def __init__(self, recipe, model, case, worlds):
        super().__init__(recipe, model, case, worlds)
        whole = np.frompyfunc(lambda x: int(Fraction(x) * _PARTS) if x > -np.inf else 0, 1, 1)
        self.exact = whole(worlds.logs)
        for _, scope, table in (part for part in recipe["parts"] if part[0] == "table"):
            self.exact = self.exact + worlds.spread(scope, whole(np.array(table)))
        self.exact = np.broadcast_to(np.array(self.exact, object), worlds.logs.shape)
        peak = max(self.exact[self.possible], default=0)
        self.logs = np.where(self.possible, self.exact - peak, 0) / _PARTS
        self.logs = np.where(self.possible, self.logs.astype(float), -np.inf)
        self.offset, self.slack = peak / _PARTS / LOG_TEN, 1e-8

    def _brackets(self, what, status, value, lower, upper, truth):
        self.slack = 1e-8 + 1e-14 * np.abs(np.nan_to_num(truth, neginf=0)).max(initial=0)
        super()._brackets(what, status, value, lower, upper, truth)

    def partition(self, answer):
        self._log10(answer, truth := log_sum(self.logs) / LOG_TEN + self.offset)
        self._history(answer, truth)

    def mpe(self, answer):
        if self._is_vacuous(answer):
            return
        variables = sorted(self.arguments.get("variables", range(self.logs.ndim)))
        groups = defaultdict(list)
        for world in map(tuple, np.argwhere(self.possible).tolist()):
            groups[tuple(world[v] for v in variables)].append(self.exact[world])
        sums = {}
        for key, logs in groups.items():
            rest = math.log(math.fsum(math.exp((log - max(logs)) / _PARTS) for log in logs))
            sums[key] = Fraction(max(logs), _PARTS) + Fraction(rest)
        best = sorted(sums.values(), reverse=True)[: self.arguments.get("top", 1)]
        listed, worlds = self._listed(answer, variables)
        for each, world in zip(listed, worlds if answer.log10 is not None else ()):
            self._brackets("weight", "exact", *[each.log10] * 3, sums[world] / LOG_TEN)
        if answer.status == "exact":
            assert len(worlds) == len(best), "the list is short"
            lost = max(abs(sums[world] - truth) for world, truth in zip(worlds, best))
            assert lost < 1e-7, f"a listed world is {float(lost)} from the best"
        self._log10(answer, best[0] / LOG_TEN)
        self._history(answer, best[0] / LOG_TEN)

    mmap = mpe


def judge_of(recipe, model, case, worlds):
    is_far = recipe["kind"] == "log" and "far" in recipe
    return (FarJudge if is_far else Judge)(recipe, model, case, worlds)


class _Line:
    """A line of a table, read as the answer to one question."""

    history, top = (), None

    def __init__(self, cells):
        self._cells = cells
        states = {key: cell for key, cell in cells.items() if key.isdigit() and cell is not None}
        self.assignment = states or None

    def __getattr__(self, key):
        if self._cells["status"] == "exact":
            key = re.sub("^(lower|upper)$", "value", re.sub("_(lower|upper)", "", key))
        return self._cells.get(key)


def _world(assignment, variables):
    return tuple(int(assignment[str(v)]) for v in variables)
