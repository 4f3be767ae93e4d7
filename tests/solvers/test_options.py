"""A setting is used or refused, never ignored: for every question, kind of model and method.

To be used is to change the run. Two values of the setting must give different work or different
answers, while the same value twice gives the same.
"""

import copy
import dataclasses
import functools
import itertools
import json

import numpy as np
import pandas as pd
import pytest

import orand
from orand.solvers import options
from orand.solvers.inquiry import Inquiry

VALUES = {
    "cache": (9, 0),
    "tree": ("chain", "dfs"),
    "simplify": (False, True),
    "propagate": ("none", "arc"),
    "width": (1, 4),
    "i_bound": (1, 5),
    "order": ("static", "dynamic"),
    "heuristic": ("plain", "shifted"),
    "first_bound": ("greedy", "local-search"),
    "samples": (4, 3),
    "worlds": (1, 2),
}
# Without these, a small model is solved outright before the other settings can matter.
_WEAKEST = {"i_bound": 1, "heuristic": "plain", "samples": 4}
_FOR_TABLES = {"i_bound", "heuristic", "propagate"}  # any of which a program's linear bounds lack
_COUNT = 10
_NAMES = [str(variable) for variable in range(1, _COUNT + 1)]


def _scopes():
    return [[v for v in (k - 4, k - 2, k - 1, k) if v >= 0] for k in range(_COUNT)]


def _weights(rng, scope):
    """Some zeros, and a first variable that they decide."""
    table = (rng.random([2] * len(scope)) + 0.1) * (rng.random([2] * len(scope)) > 0.15)
    table[..., 0] += table.sum(-1) == 0
    return np.array([1.0, 0]) if scope == [0] else table / table.sum(-1, keepdims=True)


def _factors(rng, convert=lambda table: table):
    return [([_NAMES[v] for v in scope], convert(_weights(rng, scope))) for scope in _scopes()]


def _clauses(rng, count=30, variables=_COUNT):
    signed = [(rng.permutation(variables)[:3] + 1) * rng.choice([-1, 1], 3) for _ in range(count)]
    return [[1], *(clause.tolist() for clause in signed if (clause < -1).any())]


def _bayesian(rng):
    tables = {scope[-1]: (scope[:-1], table) for scope, table in _factors(rng)}
    return orand.BayesianNetwork(dict.fromkeys(_NAMES, 2), tables)


def _markov(rng):
    pairs = [(pair, [[3, 1], [2, 5]]) for pair in itertools.combinations(_NAMES[5:], 2)]
    return orand.MarkovNetwork(dict.fromkeys(_NAMES, 2), _factors(rng) + pairs)


def _costs(rng):
    costs = _factors(rng, lambda table: np.where(table > 0, (100 * table).round(), np.inf))
    return orand.CostNetwork(dict.fromkeys(_NAMES, 2), costs)


def _constraints(rng):
    forbidden = ((scope, np.argwhere(table == 0).tolist()) for scope, table in _factors(rng))
    constraints = [orand.Forbidden(scope, rows) for scope, rows in forbidden if rows]
    return orand.ConstraintNetwork(dict.fromkeys(_NAMES, 2), constraints)


def _program(rng):
    """Covers of odd cycles, whose relaxations are not whole."""
    edges = [(5 * k + i, 5 * k + (i + 1) % 5) for k in range(4) for i in range(5)]
    edges += [(5 * k + 2, 5 * k + 5) for k in range(3)] + [(0, 17), (3, 11), (8, 19)]
    rows = [({a + 1: 1, b + 1: 1}, ">=", 1) for a, b in edges] + [({21: 1, 1: 0}, ">=", 1)]
    return orand.ZeroOneProgram(dict(enumerate(rng.integers(9, 12, 21).tolist(), 1)), rows)


def _influence(rng):
    tables = {scope[-1]: (scope[:-1], table) for scope, table in _factors(rng)}
    decisions = {name: tables.pop(name)[0] for name in ("4", "7")}
    utilities = {"gain": (_NAMES[-3:], np.arange(8).reshape(2, 2, 2) ** 2 % 7)}
    return orand.InfluenceDiagram(dict.fromkeys(_NAMES, 2), tables, decisions, utilities)


def _dynamic(rng):
    step = {"1": (["1[t-1]"], [[0.9, 0.1], [0.2, 0.8]])}
    return orand.DynamicNetwork({"1": 2}, initial={"1": ([], [0.5, 0.5])}, transition=step)


MODELS = {
    "bayesian": _bayesian,
    "markov": _markov,
    "costs": _costs,
    "constraints": _constraints,
    "cnf": lambda rng: orand.CNF(_clauses(rng)),
    "weighted cnf": lambda rng: orand.CNF(
        _clauses(rng), literal_weights=dict(enumerate(rng.random(_COUNT), 1))
    ),
    "projected cnf": lambda rng: orand.CNF(_clauses(rng, 60, 24), show=range(1, 17)),
    "maxsat": lambda rng: orand.CNF(_clauses(rng), soft=[([v], v) for v in range(1, _COUNT + 1)]),
    "program": _program,
    "influence": _influence,
    "forgetful": lambda rng: _influence(rng).with_recall("limited"),
    "diagram": lambda rng: orand.compile(_bayesian(rng)),
    "dynamic": _dynamic,
}
_SEEN = {"given": {"10": "0"}}
_ROWS = {"given": pd.DataFrame({"10": ["0"]})}
_SERIES = {"series": pd.DataFrame({"1": ["0", None]})}
_WEIGHTED = ["bayesian", "weighted cnf", "diagram"]
_OF_DECISIONS = ["influence", "forgetful"]
# A question, its arguments, its keywords, and the models that it is put to.
ASKED = [
    ("partition", (), _SEEN, [*_WEIGHTED, "markov", "constraints", "projected cnf"]),
    ("marginals", (), {}, _WEIGHTED),
    ("marginals", (["9", "10"],), {"joint": True}, ["bayesian"]),
    ("probability", ("9=1 or 10=1",), {}, _WEIGHTED),
    ("sample", (2,), _SEEN, [*_WEIGHTED, "constraints", "projected cnf"]),
    ("count", (), {}, [*_WEIGHTED[1:], "cnf", "projected cnf", "costs", "program"]),
    ("mpe", (), {}, _WEIGHTED),
    ("mmap", (_NAMES[::2],), {}, ["markov", "weighted cnf"]),
    ("solve", (), {}, ["costs", "constraints", "maxsat", "program"]),
    ("decide", (), {}, _OF_DECISIONS),
    ("value_of_information", ("3",), {}, _OF_DECISIONS),
    ("expected_utility", ({"4": "0", "7": "1"},), {}, ["influence"]),
    ("utility_distribution", ({"4": "0", "7": "1"},), {}, ["influence"]),
    ("explain", ("9=1",), {}, ["bayesian"]),
    ("gradient", (), {}, ["bayesian"]),
    ("info", (), {}, ["bayesian", "cnf", "costs", "program", "influence", "diagram"]),
    ("compile", (), {}, ["bayesian", "cnf"]),
    *(("draw", (kind,), {}, ["bayesian"]) for kind in ("primal", "pseudo-tree", "cluster-tree")),
    ("draw", ("network",), {"posteriors": False}, ["bayesian"]),
    *((name, (), _ROWS, ["bayesian", "diagram"]) for name in ("mpe", "sample")),
    ("count", (), _ROWS, ["cnf"]),
    *((name, (), _SERIES, ["dynamic"]) for name in ("marginals", "partition", "mpe", "sample")),
]
CASES = [(*asked[:3], kind) for asked in ASKED for kind in asked[3]]


@pytest.fixture
def run(monkeypatch):
    """Asks a question, and gives what tells its run from another; or the text of its refusal."""
    works, drive = [], Inquiry.run

    def watched(engine):
        for work in engine:
            works.append(work)
            yield work

    def ask(question, model, arguments, keywords):
        works.clear()
        try:
            fresh = copy.copy(model)  # which has no plan left from the last run
            answer = getattr(orand, question)(fresh, *arguments, threads=1, **keywords)
        except orand.InputError as error:
            return str(error)
        return [*works, _essence(answer)]

    monkeypatch.setattr(
        Inquiry, "run", lambda self, first, *rest: drive(self, watched(first), *rest)
    )
    return ask


def _essence(answer):
    if isinstance(answer, pd.DataFrame):
        return answer.to_json()
    if isinstance(answer, orand.DecisionDiagram):
        return answer.parent.tolist()
    if not hasattr(answer, "to_dict"):
        return getattr(answer, "dot", None)
    facts = answer.to_dict()
    facts["stats"] = facts.get("stats", {}) | {"peak_memory": 0, "plan_reused": 0}
    return json.dumps(facts | {"seconds": 0, "predicted": 0})


def _settings_beside(listed, name, is_linear):
    """Yield the other settings under which one must matter, for each way through the code."""
    weakest = {key: value for key, value in _WEAKEST.items() if key in listed}
    weakest.pop("i_bound" if name == "width" else name, None)
    for own in [weakest, {}] if is_linear and name not in _FOR_TABLES else [weakest]:
        yield own
        if "order" in listed and name != "order":
            yield own | {"order": "dynamic"}


def _methods(run, question, model, arguments, keywords):
    """The options that name no method, and those that name one which the question has."""
    named = ({"method": method} for method in options.METHODS)
    refusals = (
        (each, run(question, model, arguments, keywords | each | {"cache": -1})) for each in named
    )
    return [{}, *(each for each, refusal in refusals if "has no method" not in refusal)]


def ignored(run, question, arguments, keywords, kind, names=VALUES, models=6):
    """The settings that are taken and change nothing, each with the options beside it.

    One model may be too easy for a setting to matter, so a suspect is tried on some more.
    """
    suspects, model = [], MODELS[kind](np.random.default_rng(0))
    assert isinstance(run(question, model, arguments, keywords), list)
    for named, name in itertools.product(
        _methods(run, question, model, arguments, keywords), names
    ):
        listed = options.settings_taken(question, named.get("method", "auto"))
        is_linear = kind == "program" and "order" in listed
        suspects += [(name, own | named) for own in _settings_beside(listed, name, is_linear)]
    outcome = functools.cache(
        lambda on, pairs: run(question, on(), arguments, keywords | dict(pairs))
    )
    for seed in range(models):
        on = functools.cache(functools.partial(MODELS[kind], np.random.default_rng(seed)))
        suspects = [each for each in suspects if _is_idle(functools.partial(outcome, on), *each)]
    return suspects


def _is_idle(outcome, name, others):
    one, other = (frozenset((others | {name: value}).items()) for value in VALUES[name])
    if isinstance(refusal := outcome(one), str):
        assert name.replace("_", "-") in refusal or refusal == outcome(frozenset(others.items()))
        return False
    return outcome(one) == outcome(other)


@pytest.mark.parametrize(
    ("question", "arguments", "keywords", "kind"),
    CASES,
    ids=[" ".join([case[0], *case[2], case[3]]) for case in CASES],
)
def test_a_setting_is_used_or_refused(run, question, arguments, keywords, kind):
    found = ignored(run, question, arguments, keywords, kind)
    assert not found, str(found)


@pytest.mark.parametrize(
    ("question", "keywords", "kind"),
    [("partition", _SEEN, "bayesian"), ("sample", _ROWS, "markov"), ("solve", {}, "costs")],
)
def test_a_setting_that_is_listed_and_never_read_is_found(
    run, monkeypatch, question, keywords, kind
):
    """It also shows that the same run twice is seen to be the same."""
    listed = options.settings_taken
    monkeypatch.setattr(options, "settings_taken", lambda *asked: (*listed(*asked), "worlds"))
    found = ignored(run, question, (), keywords, kind, ["worlds"], models=1)
    named = _methods(run, question, MODELS[kind](np.random.default_rng(0)), (), keywords)
    assert {own.get("method") for _, own in found} == {own.get("method") for own in named} - {
        "worlds"
    }


def test_linear_bounds_refuse_a_cache_for_a_list():
    with pytest.raises(orand.InputError, match="cache"):
        orand.solve(_program(np.random.default_rng(0)), top=2, method="aobb", cache=3)


def test_every_setting_has_values_here():
    assert set(VALUES) == {field.name for field in dataclasses.fields(options.Settings)}


@pytest.mark.parametrize("options", [{"method": "cutset"}, {"method": "aobb", "tree": "chain"}])
def test_mpe_with_a_large_noisy_or_refuses_what_marginal_map_lacks(options):
    causes = {f"c{k}": ([], [0.9, 0.1]) for k in range(18)}
    effect = orand.NoisyOr(dict.fromkeys(causes, 0.5), leak=0.01)
    model = orand.BayesianNetwork(dict.fromkeys([*causes, "e"], 2), causes | {"e": effect})
    with pytest.raises(orand.InputError, match="large noisy-MAX"):
        orand.mpe(model, given={"e": 1}, **options)
    assert orand.mpe(model, given={"e": 1}, method="aobb", i_bound=3).status == "exact"
