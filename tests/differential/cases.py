"""Random cases for a model: a question, its evidence, its options, and what it runs under."""

import numpy as np

from orand.solvers import decisions, marginal_map
from orand.solvers.optima.optimisation import OPTIMUM_METHODS
from orand.solvers.options import CHOICES, settings_taken
from orand.solvers.sums import count, sample
from orand.solvers.sums.hub import CLAUSE_METHODS, SUM_METHODS
from tests.differential import recipes, series, studies
from tests.differential.conditions import THRESHOLDS
from tests.differential.derived import OF_POLICIES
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
    if kind != "influence" and rng.random() < 0.05:
        return "solutions"
    if kind in ("markov", "log", "bayesian") and "far" not in recipe and rng.random() < 0.2:
        is_plain = all(part[0] == "table" and part[1] for part in recipe["parts"])
        return one_of(rng, "gradient", "explain", *["estimate"] * is_plain)
    if kind == "cnf" and recipe["shown"] and rng.random() < 0.4:
        return one_of(rng, "partition", "marginals", "sample")
    if kind == "cnf":
        plain = recipe["shown"] is None and rng.random() < 0.3
        return (
            one_of(rng, *_OF_WEIGHTS, "sample", "sample")
            if plain
            else one_of(rng, "count", "count", "solve")
        )
    if kind == "constraints" and rng.random() < 0.15:
        return one_of(rng, "partition", "marginals", "sample")
    if kind == "costs" and rng.random() < 0.05:
        return "sample"
    if kind in ("costs", "constraints"):
        return "count" if rng.random() < 0.25 else "solve"
    if kind == "influence" and rng.random() < 0.3:
        return one_of(rng, *OF_POLICIES)
    if "recall" in recipe:
        return "decide"
    if kind == "influence":
        chance = len(recipe["sizes"]) > len(recipe["chosen"])
        return "value_of_information" if chance and rng.random() < 0.3 else "decide"
    if kind in ("maxsat", "program"):
        return "count" if kind == "program" and rng.random() < 0.25 else "solve"
    return one_of(rng, *_OF_WEIGHTS, "sample", "count")


def _policy(rng, recipe):
    sizes, policy = recipe["sizes"], {}
    for decision, known in recipe["chosen"]:
        seen = [known[k] for k in some(rng, len(known), 2)]
        table = rng.integers(sizes[decision], size=[sizes[v] for v in seen])
        policy[str(decision)] = [[*map(str, seen)], np.asarray(table).astype(str).tolist()]
    return policy


def _arguments(rng, recipe, question):
    sizes, top = recipe["sizes"], one_of(rng, 1, 1, 1, 2, 5, 30)
    if question in OF_POLICIES:
        return {"policy": _policy(rng, recipe)}
    if question == "estimate":
        columns = zip(*_rows(rng, sizes, 8, shares=[0.5, 1, 1]))
        return {
            "data": {
                str(v): [s if s is None else str(s) for s in own] for v, own in enumerate(columns)
            }
        }
    if question == "explain":
        return {"event": recipes.formula(rng, sizes), "top": 1000}
    if question == "marginals" and recipe.get("shown"):
        return {"variables": recipe["shown"][:3]}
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
    if question in ("estimate", "under_policy") or "recall" in recipe:
        return pieces
    soft = recipe["kind"] in ("markov", "log", "bayesian", "influence")
    for v in rng.permutation(_open_to_evidence(recipe))[: one_of(rng, 0, 0, 1, 1, 2, 4)].tolist():
        if soft and rng.random() < 0.25:
            pieces.append(["table", [v], rng.random(sizes[v]).round(1).tolist()])
        else:
            pieces.append(["states", v, some(rng, sizes[v], one_of(rng, 1, sizes[v] - 1), 1)])
    if recipe["kind"] != "influence" and rng.random() < 0.15:
        pieces.append(recipes.constraint(rng, sizes))
    return pieces


def _options(rng, recipe, question):
    options = {"seed": int(rng.integers(100)), "threads": one_of(rng, *[1] * 10, 2, 3)}
    if "compiled" in recipe:
        return options
    options["memory"] = one_of(rng, "64KB", "64KB", "200KB", "2MB", "64MB")
    if rng.random() < 0.1 and question not in ("gradient", "estimate"):
        options["gap"] = one_of(rng, 1e-3, 0.1, 2)
    is_projected = recipe.get("shown") is not None and question in (
        "partition",
        "marginals",
        "sample",
    )
    if question not in _METHODS or is_projected or "recall" in recipe or rng.random() < 0.4:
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


def _rows(rng, sizes, count, shares=(0, 0, 0.5, 1)):
    """Columns that are full, partly empty or empty, and rows that may repeat."""
    states = rng.integers(sizes, size=(count, len(sizes)))
    seen = rng.random(states.shape) < rng.choice(shares, len(sizes))
    return np.where(seen, states, None)[rng.integers(count, size=count + 1)].tolist()


def _add_phases(rng, recipe, case):
    """A start, a listener that may stop the search, or a distance between the solutions."""
    sizes, arguments = recipe["sizes"], case["arguments"]
    if rng.random() < 0.5:
        named = some(rng, len(sizes), len(sizes), one_of(rng, 0, len(sizes)))
        arguments["start"] = {str(v): str(rng.integers(sizes[v])) for v in named}
    if rng.random() < 0.4:
        case["listener"] = one_of(rng, "hears", "hears", "stops")
    is_far = recipe["kind"] == "log" and "far" in recipe
    if case["question"] != "mmap" and not is_far and "divided" not in case and rng.random() < 0.5:
        arguments |= {"top": one_of(rng, 2, 3, 5), "distance": one_of(rng, 2, 2, 3, 5)}


def random_case(rng, recipe):
    question = _question(rng, recipe)
    case = {
        "question": question,
        "arguments": _arguments(rng, recipe, question),
        "given": _evidence(rng, recipe, question),
        "options": _options(rng, recipe, question),
    }
    if question in ("solutions", "under_policy"):  # which take no limits
        return case | {"options": {}} | _conditions(rng)
    is_causal = all(part[0] in ("table", "noisy", "gate") for part in recipe["parts"])
    if (
        recipe["kind"] == "bayesian"
        and is_causal
        and "compiled" not in recipe
        and question not in ("estimate", "gradient", "explain")
    ):
        chosen = some(rng, len(recipe["sizes"]), one_of(rng, 0, 2))
        case["do"] = {str(v): str(rng.integers(recipe["sizes"][v])) for v in chosen}
    if recipe["kind"] == "program" and case["arguments"].get("top", 1) > 1:
        case["options"].pop("cache", None)
    batched = case["options"].get("method", "elimination") == "elimination"
    has_rows = question in _METHODS and question not in _OF_DECISIONS
    if has_rows and rng.random() < (0.15 if batched else 0.02):
        case["rows"] = _rows(rng, recipe["sizes"], one_of(rng, 1, 3, 7) if batched else 2)
    if "compiled" not in recipe:
        case["stop"] = _stop(rng, case)
        divisible = ("count", "solve") if recipe.get("shown") is not None else _DIVISIBLE
        if question in divisible and "method" not in case["options"] and rng.random() < 0.15:
            case["divided"] = one_of(rng, "executor", "executor", "checkpoint")
    if question in ("solve", "mpe", "mmap") and "rows" not in case and rng.random() < 0.3:
        _add_phases(rng, recipe, case)
    if question == "sample" and case["options"].get("method", "elimination") == "elimination":
        case["arguments"]["n"] = 3 if "time" in case["options"] else 1000
    return case | _conditions(rng)


def _study_case(rng):
    question = one_of(rng, *studies.QUESTIONS)
    options = {"memory": one_of(rng, None, "64KB", "2MB"), "threads": one_of(rng, 1, 1, 1, 2)}
    case = {"question": question, "arguments": studies.arguments(rng, question), "given": []}
    case["options"] = options | ({"gap": 0.5} if rng.random() < 0.1 else {})
    return case | {"stop": _stop(rng, case)} | _conditions(rng)


def _series_case(rng, recipe):
    question = one_of(rng, *series.QUESTIONS)
    case = {"question": question, "arguments": series.arguments(rng, recipe, question), "given": []}
    case["options"] = {"memory": one_of(rng, None, "64KB", "2MB"), "threads": one_of(rng, 1, 1, 2)}
    return case | {"stop": None if question == "Tracker" else _stop(rng, case)} | _conditions(rng)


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
    if rng.random() < 0.07:
        recipe = series.recipe(rng)
        return {"model": recipe, "cases": [_series_case(rng, recipe) for _ in range(5)]}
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
