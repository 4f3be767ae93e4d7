"""Random cases for a model: a question, its evidence, its options, and what it runs under."""

import numpy as np

from orand.solvers import decisions, marginal_map
from orand.solvers.optima.optimisation import OPTIMUM_METHODS
from orand.solvers.options import CHOICES, settings_taken
from orand.solvers.sums import count, sample
from orand.solvers.sums.hub import CLAUSE_METHODS, SUM_METHODS
from tests.differential import recipes, studies
from tests.differential.conditions import THRESHOLDS
from tests.differential.recipes import one_of, some

_OF_DECISIONS = ("decide", "value_of_information")
_METHODS = {
    **dict.fromkeys(("partition", "marginals", "probability"), SUM_METHODS),
    **dict.fromkeys(("mpe", "solve"), (*OPTIMUM_METHODS, "aobb", "aobb", "aobf")),
    "mmap": marginal_map.METHODS,
    "count": count.METHODS,
    **dict.fromkeys(_OF_DECISIONS, decisions.METHODS),
    "sample": sample.METHODS,
}
_SETTINGS = CHOICES | {
    "cache": (0, 1, 2, 4),
    "simplify": (False,),
    "width": (0, 1, 2, 3),
    "i_bound": (1, 1, 2, 2, 3, 4),
    "samples": (1, 7, 60),
    "worlds": (1, 3, 40),
}
_OF_WEIGHTS = [*["partition", "marginals", "mpe"] * 3, "probability", "probability", "mmap", "mmap"]
_DIVISIBLE = ("partition", "marginals", "count", "mpe", "solve")


def _question(rng, recipe):
    kind = recipe["kind"]
    if "compiled" in recipe:
        return one_of(rng, "partition", "marginals", "probability", "mpe", "count", "sample")
    if kind == "cnf":
        plain = recipe["shown"] is None and rng.random() < 0.3
        return (
            one_of(rng, *_OF_WEIGHTS, "sample", "sample")
            if plain
            else one_of(rng, "count", "count", "solve")
        )
    if kind == "constraints" and rng.random() < 0.15:
        return one_of(rng, "partition", "marginals", "sample")
    if kind in ("costs", "constraints"):
        return "count" if rng.random() < 0.25 else "solve"
    if kind == "influence":
        chance = len(recipe["sizes"]) > len(recipe["chosen"])
        return "value_of_information" if chance and rng.random() < 0.3 else "decide"
    if kind in ("maxsat", "program"):
        return "count" if kind == "program" and rng.random() < 0.25 else "solve"
    return one_of(rng, *_OF_WEIGHTS, "sample", "count")


def _arguments(rng, recipe, question):
    sizes, top = recipe["sizes"], one_of(rng, 1, 1, 1, 2, 5, 30)
    if question == "marginals" and rng.random() < 0.5:
        return {"variables": some(rng, len(sizes), 2, 1), "joint": rng.random() < 0.4}
    if question == "solve":
        return {"top": top, "maxsat": recipe["kind"] == "cnf" and rng.random() < 0.6}
    if question == "probability":
        return {"event": recipes.formula(rng, sizes)}
    if question == "value_of_information":
        decisions = {v for v, _ in recipe["chosen"]}
        return {"variable": one_of(rng, *(v for v in recipe["time"] if v not in decisions))}
    if question == "mmap":
        return {"variables": some(rng, len(sizes), len(sizes), 1), "top": min(top, 5)}
    return {"mpe": {"top": top}, "sample": {"n": 3}}.get(question, {})


def _open_to_evidence(recipe):
    """Of an influence diagram, only what no decision can change."""
    closed = {v for v, _ in recipe.get("chosen", ())}
    for _ in recipe["sizes"] if closed else ():
        closed |= {s[-1] for kind, s, _ in recipe["parts"] if kind == "table" and closed & set(s)}
    return [v for v in range(len(recipe["sizes"])) if v not in closed]


def _evidence(rng, recipe, question):
    sizes, pieces = recipe["sizes"], []
    soft = recipe["kind"] in ("markov", "log", "bayesian", "influence")
    for v in rng.permutation(_open_to_evidence(recipe))[: one_of(rng, 0, 0, 1, 1, 2, 4)].tolist():
        if soft and rng.random() < 0.25:
            pieces.append(["table", [v], rng.random(sizes[v]).round(1).tolist()])
        else:
            pieces.append(["states", v, some(rng, sizes[v], one_of(rng, 1, sizes[v] - 1), 1)])
    if question not in _OF_DECISIONS and rng.random() < 0.15:
        pieces.append(recipes.constraint(rng, sizes))
    return pieces


def _options(rng, recipe, question):
    options = {"seed": int(rng.integers(100)), "threads": one_of(rng, *[1] * 10, 2, 3)}
    if "compiled" in recipe:
        return options
    options["memory"] = one_of(rng, "64KB", "64KB", "200KB", "2MB", "64MB")
    if rng.random() < 0.1:
        options["gap"] = one_of(rng, 1e-3, 0.1, 2)
    if rng.random() < 0.4:
        return options
    is_projected = question == "count" and recipe.get("shown") is not None
    methods = CLAUSE_METHODS if is_projected else _METHODS[question]
    options["method"] = method = one_of(rng, *methods)
    for name in settings_taken(question, method):
        if rng.random() < {"i_bound": 0.8, "samples": 1}.get(name, 0.4):
            options[name] = one_of(rng, *_SETTINGS[name])
    if options.get("order") == "dynamic":
        options = {name: value for name, value in options.items() if name not in ("tree", "cache")}
    if "tree" in options and rng.random() < 0.15:
        chain = [*map(str, rng.permutation(len(recipe["sizes"])))]
        options["tree"] = dict(zip(chain[1:], chain))
    if "i_bound" in options:
        options.pop("width", None)
    return options


def _stop(rng, case):
    """Local search, and drawing by weights, work for a set time however small the model is."""
    method = case["options"].get("method", "auto")
    by_weights = case["question"] == "sample" and method in ("importance", "sample-search")
    patient = by_weights or method == "local-search"
    if not patient and rng.random() < 0.6:
        return None
    way = "time" if patient else one_of(rng, "time", "slice", "call", "deadline")
    if way == "time":
        case["options"]["time"] = one_of(rng, 0, 1e-4, 1e-3, 3e-3, *[0.1, 100] * (not patient))
    if way == "deadline":
        case["options"]["time"] = 100
    return [way, int(2 ** rng.uniform(0, 7 if way in ("time", "slice") else 12)) - 1]


def _rows(rng, sizes, count):
    """Columns that are full, partly empty or empty, and rows that may repeat."""
    states = rng.integers(sizes, size=(count, len(sizes)))
    seen = rng.random(states.shape) < rng.choice([0, 0, 0.5, 1], len(sizes))
    return np.where(seen, states, None)[rng.integers(count, size=count + 1)].tolist()


def random_case(rng, recipe):
    question = _question(rng, recipe)
    case = {
        "question": question,
        "arguments": _arguments(rng, recipe, question),
        "given": _evidence(rng, recipe, question),
        "options": _options(rng, recipe, question),
    }
    batched = case["options"].get("method", "elimination") == "elimination"
    if question not in _OF_DECISIONS and rng.random() < (0.15 if batched else 0.02):
        case["rows"] = _rows(rng, recipe["sizes"], one_of(rng, 1, 3, 7) if batched else 2)
    if "compiled" not in recipe:
        case["stop"] = _stop(rng, case)
        if question in _DIVISIBLE and "method" not in case["options"] and rng.random() < 0.15:
            case["divided"] = one_of(rng, "executor", "executor", "checkpoint")
    if question == "sample" and case["options"].get("method", "elimination") == "elimination":
        case["arguments"]["n"] = 3 if "time" in case["options"] else 1000
    return case | _conditions(rng)


def _study_case(rng):
    question = one_of(rng, *studies.QUESTIONS)
    options = {"memory": one_of(rng, None, "64KB", "2MB"), "threads": one_of(rng, 1, 1, 1, 2)}
    case = {"question": question, "arguments": studies.arguments(rng, question), "given": []}
    case["options"] = options | ({"gap": 0.5} if rng.random() < 0.1 else {})
    return case | {"stop": _stop(rng, case)} | _conditions(rng)


def _conditions(rng):
    share = one_of(rng, 0, 0.5, 0.8)
    lowered = zip(
        THRESHOLDS.items(), rng.random(len(THRESHOLDS)) < share, rng.integers(6, size=999)
    )
    return {
        "thresholds": {name: low[k % len(low)] for (name, low), taken, k in lowered if taken},
        "all at once": rng.random() < share,
        "all by BLAS": rng.random() < share / 2,
    }


def random_trial(seed):
    rng = np.random.default_rng(seed)
    if rng.random() < 0.05:
        return {"model": studies.recipe(rng), "cases": [_study_case(rng) for _ in range(5)]}
    recipe = recipes.random_recipe(rng)
    cases = [random_case(rng, recipe) for _ in range(4)]
    # The same question under other values, which a model answers with the plan that it kept.
    again = [
        [kind, v, [int(rng.integers(recipe["sizes"][v]))]] if kind == "states" else [kind, v, *rest]
        for kind, v, *rest in cases[-1]["given"]
    ]
    cases.append(cases[-1] | {"given": again, "options": dict(cases[-1]["options"])})
    cases[-1]["stop"] = None if "time" not in cases[-1]["options"] else cases[-1]["stop"]
    return {"model": recipe, "cases": cases}
