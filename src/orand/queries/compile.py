"""Making decision diagrams: of a model, and of the product of two; and comparing two."""

import math
from typing import Unpack

import numpy as np

from orand.diagrams import algebra
from orand.diagrams.growth import bytes_of
from orand.model.cnf import CNF
from orand.model.diagram import DecisionDiagram
from orand.model.errors import InputError
from orand.model.evidence import Evidence, evidence_of
from orand.model.networks import Model, Network
from orand.model.variables import Variables
from orand.runtime.engine import Engine
from orand.solvers.compilation import completed, diagram_of, require_held, search_bytes
from orand.solvers.inquiry import Inquiry, expect_model
from orand.solvers.options import Options, Settings, intervening


def compile(model: Model, **options: Unpack[Options]) -> DecisionDiagram:
    """Compile a model into its reduced AND/OR decision diagram, which answers questions quickly.

    Parameters
    ----------
    model
        A network or a CNF.
    **options
        Those of `orand.Options`. Evidence is compiled in. `tree` is a kind of pseudo tree, or a
        map from child to parent; "chain" gives an ordered diagram.

    Returns
    -------
    DecisionDiagram
        A model that `marginals`, `mpe`, `count` and others take, and that `save` stores. If time
        or memory runs out first, `InputError` is raised.

    Examples
    --------
    >>> diagram = orand.compile(orand.CNF([[1, 2], [-1, 3]]))
    >>> orand.count(diagram, given={1: 1}).count
    '2'
    """
    model, options = intervening(model, options)
    inquiry = _inquiry("compile", options)
    if isinstance(model, DecisionDiagram):
        raise InputError("this model is compiled already")
    evidence = evidence_of(_variables_of(model), options.get("given"))
    return completed(diagram_of(model, evidence, inquiry), inquiry)


def combine(first: Model, second: Model, **options: Unpack[Options]) -> DecisionDiagram:
    """Multiply two diagrams.

    Parameters
    ----------
    first, second
        Diagrams, or models that `compile` takes. Variables are matched by name.
    **options
        As for `compile`, but without evidence.

    Returns
    -------
    DecisionDiagram
        In which each world has the product of its two weights.

    Examples
    --------
    >>> orand.count(orand.combine(orand.CNF([[1, 2]]), orand.CNF([[-1, -2]]))).count
    '2'
    """
    inquiry = _inquiry("combine", options)

    def engine() -> Engine[DecisionDiagram]:
        both = yield from _aligned(first, second, inquiry, options)
        forest = algebra.common_forest(both)
        nodes = yield from algebra.product(both, forest, inquiry.budget.memory)
        if any(each.has_masks for each in both) and nodes.log_weight[-1] > -math.inf:
            require_held(nodes.log_weight[-1] - sum(each.log_weight[-1] for each in both))
        return DecisionDiagram(both[0].variables, forest.parent, nodes)

    return completed(engine(), inquiry)


def equivalent(first: Model, second: Model, **options: Unpack[Options]) -> bool:
    """Compare two diagrams.

    Parameters
    ----------
    first, second
        Diagrams, or models that `compile` takes. Variables are matched by name.
    **options
        As for `compile`, but without evidence.

    Returns
    -------
    bool
        Whether they give every world the same weight, but for rounding.

    Examples
    --------
    >>> orand.equivalent(orand.CNF([[1, 2], [1, -2]]), orand.CNF([[1]], variables=2))
    True
    """
    inquiry = _inquiry("equivalent", options)

    def engine() -> Engine[bool]:
        one, other = map(_variables_of, (first, second))
        if one != other and set(one.names) != set(other.names):
            return False
        both = yield from _aligned(first, second, inquiry, options)
        forest, graphs, memory = algebra.common_forest(both), [], inquiry.budget.memory
        for diagram, given in zip(both, (first, second)):
            if diagram is given and np.array_equal(diagram.parent, forest.parent):
                graphs.append(diagram.graph)
            else:
                graphs.append((yield from algebra.product([diagram], forest, memory)))
        return algebra.alike(*graphs)

    return completed(engine(), inquiry)


def _inquiry(question: str, options: Options) -> Inquiry:
    """Return the inquiry of a compilation, whose settings need no method to be named."""
    return Inquiry(question, {"method": "and-or", **options}, ["and-or"])


def _variables_of(model: Model) -> Variables:
    if not isinstance(model, CNF | DecisionDiagram):
        expect_model("compile", model, Network, "a network or a CNF")
    return model.variables


def _aligned(
    first: Model, second: Model, inquiry: Inquiry, options: Options
) -> Engine[list[DecisionDiagram]]:
    if options.get("given") is not None:
        raise InputError("give evidence to compile, or to a question about the result")
    is_compiled = isinstance(first, DecisionDiagram) and isinstance(second, DecisionDiagram)
    if is_compiled and inquiry.settings != Settings():
        raise InputError("both are compiled already, so there is no use for a setting")
    variables, both = algebra.united(_variables_of(first), _variables_of(second)), []
    for model in (first, second):
        if not isinstance(model, DecisionDiagram):
            model = yield from diagram_of(model, Evidence(model.variables), inquiry)
        both.append(algebra.over(model, variables))
        inquiry.reserve(bytes_of(*model.graph) * (1 + (both[-1] is not model)))
    inquiry.reserve(search_bytes(variables))
    return both
