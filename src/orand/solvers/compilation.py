"""Compiling a model into a decision diagram, within the limits of an inquiry."""

import math
from typing import TypeVar

import numpy as np

from orand.diagrams.compilation import compiled, factors_of
from orand.model.answers import Answer
from orand.model.diagram import DecisionDiagram, Forest
from orand.model.errors import InputError
from orand.model.evidence import Evidence
from orand.model.networks import Model, Network
from orand.model.tables import Tables
from orand.model.variables import Variables
from orand.problem.penalties import EXTREME, is_extreme
from orand.runtime.engine import Engine
from orand.runtime.memory import DoesNotFit, floored
from orand.solvers.inquiry import Inquiry, Interrupted
from orand.solvers.trees import tree_over
from orand.structure.graph import primal_graph
from orand.structure.min_fill import OrderSearch
from orand.structure.pseudo_tree import PseudoTree, pseudo_tree

T = TypeVar("T")

_ORDERING_AN_ENTRY, _ORDERING_A_VARIABLE, _MOST_ORDERING = 100, 1e7, 5e8  # work
_BYTES_A_VARIABLE, _BYTES_A_STATE, _BYTES_AN_EDGE = 260, 36, 64


def diagram_of(model: Model, evidence: Evidence, inquiry: Inquiry) -> Engine[DecisionDiagram]:
    budget, variables = inquiry.budget, model.variables
    own = model.tables.nbytes if isinstance(model, Network) else 0
    inquiry.reserve(2 * own + search_bytes(variables), passing=2 * own)
    factors = factors_of(model, evidence, budget.memory)
    room = int(floored(budget.memory))
    if (kind := inquiry.settings.tree) in (None, "min-fill"):
        tree = yield from _narrow_tree(factors.scopes(), budget.seed, room)
    else:
        every = np.arange(len(variables))
        tree = yield from tree_over(factors.scopes(), every, variables, kind, budget.seed, room)
    inquiry.stats["width"], forest = tree.width, Forest.of(tree.parent)
    compiling = compiled(factors, forest, inquiry.settings.propagate, budget.memory)
    ceiling = _ceiling(factors.tables) if is_extreme(factors.tables) else None
    del factors, tree
    diagram = DecisionDiagram(variables, forest.parent, (yield from compiling))
    if ceiling is not None:
        require_held(min(diagram.log_weight[-1], 0) - ceiling)
    return diagram


def _ceiling(logs: Tables) -> float:
    return float(np.maximum.reduceat(logs.values, logs.start[:-1]).clip(0, 1e200).sum())


def require_held(log_ratio: float) -> None:
    """Refuse worlds that lie so far below the heaviest that a diagram has lost their digits."""
    if -math.inf < log_ratio < -EXTREME:
        raise InputError(
            "a diagram cannot hold these worlds, whose logarithms are so large that the small ones"
            " beside them are lost; put the question to the model itself"
        )


def search_bytes(variables: Variables) -> int:
    """Return the bytes that APPLY holds however small the diagram is."""
    return _BYTES_A_VARIABLE * len(variables) + _BYTES_A_STATE * int(variables.state_start[-1])


def _narrow_tree(scopes: Tables, seed: int, memory: int) -> Engine[PseudoTree]:
    """Search long for a narrow tree, since a node costs more than an entry, and repeatedly."""
    graph = primal_graph(scopes)
    orders = OrderSearch(graph, seed, memory=memory)
    order = yield from orders.improve()
    if order.cost == math.inf or _BYTES_AN_EDGE * order.edges > memory:
        raise DoesNotFit
    most = min(_ORDERING_A_VARIABLE * len(graph.sizes), _MOST_ORDERING)
    if 2 * order.edges > len(graph.neighbour):  # No order is better than one without fill.
        order = yield from orders.improve(most, _ORDERING_AN_ENTRY)
    return pseudo_tree(graph, order.variables)


def _too_large(inquiry: Inquiry) -> DoesNotFit:
    width, megabytes = inquiry.stats.get("width"), (inquiry.cap or inquiry.budget.memory) / 2**20
    cause = "" if width is None else f"; its pseudo tree has width {width}"
    return DoesNotFit(
        f"the diagram does not fit in {megabytes:,.4g} MB of memory{cause}."
        " Allow more memory, or put the question to the model itself"
    )


def completed(engine: Engine[T], inquiry: Inquiry, what: str = "diagram") -> T:
    """Return the engine's result. Half a diagram is of no use, so a limit reached is an error."""
    results: list[T] = []

    def kept() -> Engine[None]:
        results.append((yield from engine))

    try:
        inquiry.run(kept(), lambda: (-np.inf, np.inf), lambda: Answer(status="exact"))
    except DoesNotFit as error:
        if error.explained:
            raise
        raise _too_large(inquiry) from None
    except Interrupted:
        raise KeyboardInterrupt from None
    if not results:
        raise InputError(f"the time ran out before the {what} was complete")
    return results[0]
