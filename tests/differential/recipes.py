"""Random models of every kind, as plain data: a `kind`, `sizes`, and a list of `parts`.

Any part can be left out, and what remains is still a model.
"""

import itertools
import math

import numpy as np

from orand.model.variables import Variables
from tests import decisions, logic, models, programs
from tests.differential import global_constraints


def one_of(rng, *options):
    return options[rng.integers(len(options))]


def some(rng, count, most, least=0):
    return rng.permutation(count)[: rng.integers(least, max(most, least) + 1)].tolist()


def formula(rng, sizes):
    variables = Variables.of(dict(enumerate(sizes)))
    return logic.random_formula(rng, variables, one_of(rng, 1, 2, 2, 3))[0]


def _structure(rng):
    """Sizes and scopes: of any shape, or dense, or in blocks that share a few variables."""
    shape = one_of(rng, "any", "any", "dense", "dense", "blocks", "blocks", "grid", "domains")
    if shape == "any":
        sizes, scopes = models.random_scopes(rng)
        return sizes.tolist(), scopes
    sizes = rng.choice(one_of(rng, [2], [2, 2, 2, 3]), rng.integers(6, 15)).tolist()
    if shape == "domains":
        sizes = rng.choice([2, 3, 5, 9, 12, 20], 5).tolist()
    while math.prod(sizes) > 1 << 14:
        sizes.pop()
    block, shared = rng.integers(0, 3, len(sizes)), rng.integers(0, 4)
    density = one_of(rng, 0.4, 0.7, 1)

    def joined(a, b):
        if shape == "grid":
            return b - a == 3 or (b - a == 1 and b % 3)
        return (shape != "blocks" or a < shared or block[a] == block[b]) and rng.random() < density

    scopes = [pair for pair in itertools.combinations(range(len(sizes)), 2) if joined(*pair)]
    scopes += [some(rng, len(sizes), 1 if shape == "blocks" else 3, 1) for _ in range(4)]
    label = rng.permutation(len(sizes))
    return np.array(sizes)[label.argsort()].tolist(), [label[[*s]].tolist() for s in scopes]


def _flavour(rng):
    return one_of(rng, "plain", "plain", "ties", "extreme"), one_of(rng, 0, 0, 0.03, 0.1, 0.3)


def _weights(rng, sizes, scope, flavour):
    return models.random_weights(rng, tuple(sizes[v] for v in scope), *flavour)


def distributions(table):
    table[..., 0] += table.sum(-1) == 0
    return (table / table.sum(-1, keepdims=True)).tolist()


def constraint(rng, sizes):
    if rng.random() < 0.4:
        return global_constraints.draw(rng, sizes)
    kind = one_of(rng, "allowed", "forbidden", "clause", "predicate", "formula")
    if kind == "formula":
        return [kind, formula(rng, sizes)]
    scope = some(rng, len(sizes), 8 if kind != "predicate" else 4, 1)
    tuples = rng.integers([sizes[v] for v in scope], size=(rng.integers(1, 12), len(scope)))
    return [kind, scope, tuples.tolist()]


def _constraints(rng, sizes):
    return [constraint(rng, sizes) for _ in range(one_of(rng, 0, 0, 0, 0, 0, 1, 2))]


def markov(rng):
    (sizes, scopes), flavour = _structure(rng), _flavour(rng)
    tables = [_weights(rng, sizes, scope, flavour) for scope in scopes]
    if logarithmic := rng.random() < 0.3:
        strength = one_of(rng, 1e-6, 1, 5, 30)
        with np.errstate(divide="ignore"):
            tables = [strength * np.log(table) for table in tables]
    parts = [["table", scope, table.tolist()] for scope, table in zip(scopes, tables)]
    kind = "log" if logarithmic else "markov"
    return {"kind": kind, "sizes": sizes, "parts": parts + _constraints(rng, sizes)}


def _condition(rng, sizes, parents):
    if rng.random() < 0.6:
        variables = Variables.of({v: sizes[v] for v in parents})
        return ["formula", logic.random_formula(rng, variables, 2)[0]]
    atoms = [[[v, int(rng.integers(sizes[v]))]] for v in parents]
    return ["atleast", int(rng.integers(len(atoms) + 1)), atoms, rng.random() < 0.3]


def bayesian(rng):
    sizes, flavour, noisy = _structure(rng)[0], _flavour(rng), one_of(rng, 0, 0, 0.5)
    order, parts, gates = rng.permutation(len(sizes)), [], one_of(rng, 0, 0, 0.5)
    for place, child in enumerate(order.tolist()):
        parents = order[some(rng, place, 4)].tolist()
        if parents and sizes[child] == 2 and rng.random() < gates:
            parts.append(
                ["gate", [child], _condition(rng, sizes, order[some(rng, place, 9, 1)].tolist())]
            )
        elif parents and 1 < sizes[child] < 4 and rng.random() < noisy:
            effects = [distributions(_weights(rng, sizes, [v, child], flavour)) for v in parents]
            leak = distributions(_weights(rng, sizes, [child], flavour))
            levels = rng.permutation(sizes[child]).tolist()
            parts.append(["noisy", [*parents, child], effects, leak, levels])
        else:
            scope = [*parents, child]
            parts.append(["table", scope, distributions(_weights(rng, sizes, scope, flavour))])
    return {"kind": "bayesian", "sizes": sizes, "parts": parts + _constraints(rng, sizes)}


def costs(rng):
    """Costs are whole numbers of 1 / `scale`, to be minimised; None forbids."""
    sizes, scopes = _structure(rng)
    largest, forbidden = one_of(rng, 2, 10, 1000, 2**53), one_of(rng, 0, 0, 0.05, 0.25)
    least, parts = one_of(rng, 0, 0, -largest // 2), []
    for scope in scopes:
        table = np.array(rng.integers(least, largest, [sizes[v] for v in scope]), object)
        banned = rng.random(table.shape) < forbidden * (len(scope) > 1)
        parts.append(["costs", scope, np.where(banned, None, table).tolist()])
    if rng.random() < 0.2 and largest < 2**53:
        parts.append(global_constraints.draw(rng, sizes, "automaton", priced=True))
    middle = len(scopes) * (least + 0.35 * (largest - least))
    return {
        "kind": "costs",
        "sizes": sizes,
        "parts": parts + _constraints(rng, sizes),
        "top": one_of(rng, None, None, int(middle) + 1),
        "scale": one_of(rng, 1, 1, 100) if largest < 2**53 else 1,
        "by functions": rng.random() < 0.2,
        "maximise": rng.random() < 0.25,
    }


def _small_structure(rng):
    while math.prod((structure := _structure(rng))[0]) > 600:
        pass
    return structure


def _far_apart(rng, shape, ordinary, huge):
    """Ordinary entries, with one of the huge numbers in, or added to, a share of them."""
    share, adds = one_of(rng, 0, 0.1, 0.3, 0.3, 0.6, 1), rng.random() < 0.3
    chosen = np.array(huge, object)[rng.integers(len(huge), size=shape)]
    return np.where(rng.random(shape) < share, chosen + adds * ordinary, ordinary)


def masked(rng):
    """Logarithms among which are masks of up to three sizes, as far as 1e300."""
    (sizes, scopes), zeros = _small_structure(rng), one_of(rng, 0, 0, 0.1)
    sizes_of_masks = [1e4, 1e6, 1e9, 1e15, 1e30, 3e38, 10 ** rng.uniform(4, 300)]
    huge = [
        one_of(rng, *sizes_of_masks) * one_of(rng, *[-1] * 7, 1)
        for _ in range(one_of(rng, 1, 1, 2, 3))
    ]
    parts = []
    for scope in scopes:
        shape = [sizes[v] for v in scope]
        table = _far_apart(rng, shape, rng.normal(size=shape), huge).astype(float)
        parts.append(["table", scope, np.where(rng.random(shape) < zeros, -np.inf, table).tolist()])
    return {"kind": "log", "far": True, "sizes": sizes, "parts": parts + _constraints(rng, sizes)}


def penalised(rng):
    """Costs of a few digits, beside penalties that are up to 1e300 times as large."""
    (sizes, scopes), forbidden = _small_structure(rng), one_of(rng, 0, 0, 0.1)
    powers = [9, 15, 17, 18, 30, int(rng.integers(10, 300))]
    huge = [
        one_of(rng, 1, 1, 1, 7, -1) * 10 ** one_of(rng, *powers)
        for _ in range(one_of(rng, 1, 1, 2, 3))
    ]
    parts, scale = [], one_of(rng, 1, 100, 10**150)
    for scope in scopes:
        shape = [sizes[v] for v in scope]
        table = _far_apart(rng, shape, np.array(rng.integers(0, 100, shape), object), huge)
        parts.append(
            ["costs", scope, np.where(rng.random(shape) < forbidden, None, table).tolist()]
        )
    return {
        "kind": "costs",
        "far": True,
        "sizes": sizes,
        "parts": parts + _constraints(rng, sizes),
        "top": one_of(rng, None, None, 2 * abs(huge[0]) + 50 * len(scopes)),
        "scale": scale,
        "maximise": rng.random() < 0.25,
    }


def constraints(rng):
    sizes = _structure(rng)[0]
    parts = [constraint(rng, sizes) for _ in range(rng.integers(1, 6))]
    return {"kind": "constraints", "sizes": sizes, "parts": parts}


def three_sat(rng, count, ratio):
    scopes = rng.random((int(ratio * count), count)).argsort()[:, :3] + 1
    return (scopes * rng.choice([-1, 1], scopes.shape)).tolist()


def cnf(rng):
    count = int(rng.integers(3, 15))
    clauses = three_sat(rng, count, one_of(rng, 1, 2, 3, 4))
    clauses = clauses if rng.random() < 0.6 else logic.random_clauses(rng, count)
    parts = [["hard", clause] for clause in clauses]
    if rng.random() < 0.4:
        weights = rng.choice([0, 1e-200, 1e200, *[0.3, 0.7, 1, 7] * 5], (count, 2)).tolist()
        parts += [["table", [v], pair] for v, pair in enumerate(weights)]
    shown = some(rng, count, count) if rng.random() < 0.3 else None
    return {"kind": "cnf", "sizes": [2] * count, "parts": parts, "shown": shown}


def maxsat(rng):
    model = programs.formula(rng, 14)
    parts = [["hard", clause] for clause in model.hard.lists()]
    parts += [["soft", *pair] for pair in zip(model.soft.lists(), model.weights.tolist())]
    return {"kind": "maxsat", "sizes": [2] * len(model.variables), "parts": parts}


def program(rng):
    """Numbers are whole hundredths, and None is no bound."""

    def hundredths(number):
        return round(100 * number) if math.isfinite(number) else None

    model = programs.program(rng, 14, one_of(rng, 1, 9))
    matrix, parts = model.rows, []
    for row, span in enumerate(itertools.starmap(slice, itertools.pairwise(matrix.start))):
        terms = matrix.column[span].tolist(), [*map(hundredths, matrix.coefficient[span].tolist())]
        parts.append(["row", *terms, hundredths(matrix.lower[row]), hundredths(matrix.upper[row])])
    sense = -1 if model.maximise else 1
    parts += [
        ["costs", [v], [0, sense * hundredths(c)]] for v, c in enumerate(model.costs.tolist())
    ]
    sizes, maximise = [2] * len(model.variables), bool(model.maximise)
    return {"kind": "program", "sizes": sizes, "parts": parts, "scale": 100, "maximise": maximise}


def _diagram(model, in_time, chosen):
    parts = [
        [kind, tables.scope_of(t).tolist(), tables.array(t).tolist()]
        for kind, tables in (("table", model.chance), ("utility", model.utilities))
        for t in range(tables.number)
    ]
    sizes = model.variables.sizes.tolist()
    return {"kind": "influence", "sizes": sizes, "parts": parts, "time": in_time, "chosen": chosen}


def influence(rng):
    model, in_time = decisions.influence_diagram(rng, 10)
    chosen = [[v, in_time[: in_time.index(v)]] for v in map(int, model.decisions)]
    return _diagram(model, in_time, chosen)


def forgetful(rng):
    model = decisions.limited_diagram(rng)
    chosen = [[int(v), [*map(int, seen)]] for v, seen in model.decisions.items()]
    return _diagram(model, None, chosen) | {"recall": "limited"}


_SHARES = {markov: 6, bayesian: 4, costs: 3, constraints: 1, cnf: 2, maxsat: 1, program: 2}
_SHARES |= {masked: 3, penalised: 2, influence: 2, forgetful: 1}
_MAKERS = [maker for maker, share in _SHARES.items() for _ in range(share)]


def random_recipe(rng):
    recipe = one_of(rng, *_MAKERS)(rng)
    compiles = recipe["kind"] in ("markov", "log", "bayesian", "constraints", "cnf")
    if compiles and recipe.get("shown") is None and rng.random() < 0.1:
        recipe["compiled"] = {
            "tree": one_of(rng, None, "chain", "dfs", "hypergraph"),
            "propagate": one_of(rng, None, "none", "forward", "arc", "unit"),
        }
        if recipe["kind"] in ("markov", "log", "constraints") and rng.random() < 0.5:
            recipe["combined"] = one_of(rng, "diagrams", "models")
    return recipe
