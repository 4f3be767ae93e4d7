"""From plain data to Orand's models and evidence, by the public constructors."""

from fractions import Fraction

import numpy as np

import orand
from orand.formats.rows import rows_of_columns
from tests.differential import global_constraints

CONSTRAINTS = ("allowed", "forbidden", "clause", "predicate", "formula", *global_constraints.KINDS)


def parts_of(recipe, kind):
    return [part[1:] for part in recipe["parts"] if part[0] == kind]


def _is_no_multiple_of_three(*states):
    return sum(states) % 3


def piece(kind, *details):
    """A constraint, or a piece of evidence."""
    match kind, *details:
        case "formula", text:
            return text
        case "allowed", scope, tuples:
            return orand.Allowed(scope, tuples)
        case "forbidden", scope, tuples:
            return orand.Forbidden(scope, tuples)
        case "clause", scope, tuples:
            return orand.Clause(dict(zip(scope, tuples[0])))
        case "predicate", scope, _:
            return orand.Predicate(scope, _is_no_multiple_of_three)
        case "states", variable, states:
            return {variable: set(states) if len(states) > 1 else states[0]}
        case "table", [variable], likelihoods:
            return {variable: likelihoods}
    return global_constraints.build(orand, kind, *details)


def table_of_rows(rows):
    """Each row has a state, or None, for every variable."""
    cells = [[None if state is None else str(state) for state in column] for column in zip(*rows)]
    return rows_of_columns({str(v): np.array(column, object) for v, column in enumerate(cells)})


def _conditionals(recipe, variables):
    tables = {str(v): ([], np.full(size, 1 / size)) for v, size in variables.items()}
    tables |= {str(scope[-1]): (scope[:-1], table) for scope, table in parts_of(recipe, "table")}
    for scope, effects, leak, levels in parts_of(recipe, "noisy"):
        tables[str(scope[-1])] = orand.NoisyMax(dict(zip(scope, effects)), leak=leak, levels=levels)
    for [child], condition in parts_of(recipe, "gate"):
        tables[str(child)] = orand.Gate(piece(*condition))
    return tables


def in_units(recipe, cost):
    """A whole cost to be minimised, in the model's own units and sense."""
    cost = (np.inf if cost is None else cost) * (-1 if recipe.get("maximise") else 1)
    return cost if recipe.get("scale", 1) == 1 else cost / recipe["scale"]


def _cost_network(recipe, variables):
    def given(cost):
        """A number of over 15 digits is given as a fraction, whose digits all count."""
        exact = (
            None
            if cost is None
            else Fraction(-cost if recipe["maximise"] else cost, recipe.get("scale", 1))
        )
        double = in_units(recipe, cost)
        return (
            double
            if exact is None or type(double) is int or Fraction(f"{double:.15g}") == exact
            else exact
        )

    convert = np.frompyfunc(given, 1, 1)
    factors = [(scope, convert(np.array(t, object))) for scope, t in parts_of(recipe, "costs")]
    if recipe.get("by functions"):
        factors = [
            orand.Cost(s, lambda *states, t=t: t[states]) if s else (s, t) for s, t in factors
        ]
    unit = Fraction(-1 if recipe["maximise"] else 1, recipe.get("scale", 1))
    factors += [
        global_constraints.build(orand, "automaton", *part, unit=unit)
        for part in parts_of(recipe, "automaton")
    ]
    top = None if recipe["top"] is None else given(recipe["top"])
    return orand.CostNetwork(variables, factors, top=top, maximise=recipe["maximise"])


def _cnf(recipe, variables):
    weights = {}
    for [variable], (off, on) in parts_of(recipe, "table"):
        weights |= {-variable - 1: off, variable + 1: on}
    shown = recipe.get("shown")
    return orand.CNF(
        [clause for (clause,) in parts_of(recipe, "hard")],
        soft=parts_of(recipe, "soft") if recipe["kind"] == "maxsat" else None,
        variables=[*map(str, variables)],
        literal_weights=weights or None,
        show=None if shown is None else [v + 1 for v in shown],
    )


def _program(recipe, variables):
    objective = dict.fromkeys(map(str, variables), 0)
    objective |= {str(v): in_units(recipe, cost) for [v], (_, cost) in parts_of(recipe, "costs")}
    rows = []
    for columns, coefficients, lower, upper in parts_of(recipe, "row"):
        terms = {str(v): coefficient / 100 for v, coefficient in zip(columns, coefficients)}
        sides = [("=", lower)] if lower == upper else [(">=", lower), ("<=", upper)]
        rows += [(terms, sense, bound / 100) for sense, bound in sides if bound is not None]
    return orand.ZeroOneProgram(objective, rows, maximise=recipe["maximise"])


def _influence_diagram(recipe, variables):
    chosen = {str(v): seen for v, seen in recipe["chosen"]}
    chance = {v: table for v, table in _conditionals(recipe, variables).items() if v not in chosen}
    utilities = {f"u{k}": tuple(part) for k, part in enumerate(parts_of(recipe, "utility"))}
    return orand.InfluenceDiagram(
        variables, chance, chosen, utilities, recall=recipe.get("recall", "perfect")
    )


_BUILDERS = {
    "markov": lambda recipe, variables: orand.MarkovNetwork(variables, parts_of(recipe, "table")),
    "log": lambda recipe, variables: orand.MarkovNetwork(
        variables, parts_of(recipe, "table"), logarithmic=True
    ),
    "bayesian": lambda recipe, variables: orand.BayesianNetwork(
        variables, _conditionals(recipe, variables)
    ),
    "costs": _cost_network,
    "cnf": _cnf,
    "maxsat": _cnf,
    "program": _program,
    "influence": _influence_diagram,
}


def _combined(recipe):
    """The product of two halves, each of which is compiled along a tree of its own."""
    whole = {key: value for key, value in recipe.items() if key != "combined"}
    if recipe["combined"] == "models":
        del whole["compiled"]
    return orand.combine(*(build(whole | {"parts": recipe["parts"][k::2]}) for k in range(2)))


def build(recipe):
    if "combined" in recipe:
        return _combined(recipe)
    variables = dict(enumerate(recipe["sizes"]))
    kinds = set(CONSTRAINTS) - ({"automaton"} if recipe["kind"] == "costs" else set())
    constraints = [piece(*part) for part in recipe["parts"] if part[0] in kinds]
    if recipe["kind"] == "constraints":
        model = orand.ConstraintNetwork(variables, constraints)
    else:
        model = _BUILDERS[recipe["kind"]](recipe, variables)
        model = orand.constrain(model, constraints) if constraints else model
    return orand.compile(model, **recipe["compiled"]) if "compiled" in recipe else model
