"""A model's size and structure, and what exact answers would cost."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from orand.inference.beliefs import hosts
from orand.inference.exact.elimination import plan_sum
from orand.inference.exact.plan import NoPlan
from orand.model.answers import optional, plain
from orand.model.diagram import DecisionDiagram
from orand.model.errors import InputError
from orand.model.evidence import Evidence
from orand.model.networks import MarkovNetwork, Model, Network
from orand.model.report import Report, Shown, Table
from orand.problem.problem import decompose, is_possible, simplify
from orand.problem.relevance import without_barren
from orand.problem.scopes import scopes_of, unobserved_scopes
from orand.runtime.arrays import Ints, zeros
from orand.runtime.engine import finish
from orand.runtime.stopping import Stopped, deadline_at
from orand.solvers.inquiry import Inquiry
from orand.solvers.settings import settings
from orand.solvers.sums.hub import require_room, reserve_network
from orand.solvers.trees import tree_over
from orand.structure.pseudo_tree import path_sums
from orand.structure.search_spaces import and_or_sizes, or_sizes

_MOST_PLANNING = 5e8  # work, for each question
_BYTES_PER_VARIABLE, _BYTES_PER_EDGE = 220, 50  # of ordering, and of the pseudo tree
_SPACES = {
    "or_tree": "OR tree",
    "or_graph": "OR graph",
    "and_or_tree": "AND/OR tree",
    "and_or_graph": "AND/OR graph",
}


@dataclass(frozen=True)
class Prediction:
    """The cost of the plan that elimination would follow.

    A question that is really asked plans for longer, so a long time may turn out shorter.
    """

    width: int
    seconds: float
    memory: float  # bytes
    cutset: int  # how many variables it conditions on
    fits: bool  # whether it can be made to fit the memory


@dataclass(frozen=True, kw_only=True)
class Info(Shown):
    """A model's size, and the width, height and AND nodes of a pseudo tree of what is unobserved.

    If time runs out, `note` says so, and what was not yet known is None.
    """

    kind: str
    variables: int
    observed: int
    most_states: int
    factors: int | None = optional()
    largest_scope: int | None = optional()
    entries: int | None = optional()
    zeros: int | None = optional()  # the entries that forbid
    nodes: int | None = optional()  # of a compiled diagram
    width: int | None = optional()
    height: int | None = optional()
    and_nodes: dict[str, float] | None = optional()  # infinite where a float cannot hold one
    log10_and_nodes: dict[str, float] | None = optional()
    predicted: dict[str, Prediction] | None = optional()
    note: str | None = optional()
    seconds: float

    def to_dict(self) -> dict[str, Any]:
        result: dict[str, Any] = plain(self)
        return result

    def report(self) -> Report:
        skipped = ("and_nodes", "log10_and_nodes", "predicted", "seconds")
        own = self.to_dict()
        facts = {key.replace("_", " "): own[key] for key in own if key not in skipped}
        spaces, logs = self.and_nodes, self.log10_and_nodes
        tables = [_spaces_table(spaces, logs)] if spaces and logs else []
        tables += [_plans_table(self.predicted)] if self.predicted else []
        return Report(facts, tables, Table({label: [value] for label, value in facts.items()}))


def _spaces_table(counts: dict[str, float], logs: dict[str, float]) -> Table:
    nodes = [
        f"{count:,}" if isinstance(count, int) else f"10^{logs[space]:.1f}"
        for space, count in counts.items()
    ]
    return Table({"search space": list(_SPACES.values()), "AND nodes": nodes})


def _plans_table(plans: dict[str, Prediction]) -> Table:
    def rounded(amount: float, least: float) -> str:
        if amount < least:
            return f"< {least}"
        return f"{amount:,.0f}" if 10 <= amount < 1e6 else f"{amount:.2g}"

    return Table(
        {
            "elimination for": list(plans),
            "width": [plan.width for plan in plans.values()],
            "predicted seconds": [rounded(plan.seconds, 0.001) for plan in plans.values()],
            "predicted MB": [rounded(plan.memory / 2**20, 0.1) for plan in plans.values()],
            "fits": ["yes" if plan.fits else "no" for plan in plans.values()],
        }
    )


def describe(model: Model, evidence: Evidence, inquiry: Inquiry) -> Info:
    budget = inquiry.budget
    found: dict[str, Any] = {}
    try:
        with deadline_at(budget.started + budget.time + settings.describing):
            for facts in _facts(model, evidence, inquiry):
                found |= facts
    except Stopped:
        found["note"] = "the time ran out before the rest was worked out"
    return Info(
        kind=type(model).__name__,
        variables=len(model.variables),
        observed=len(evidence.likelihoods),
        most_states=int(model.variables.sizes.max(initial=0)),
        **found,
        seconds=budget.elapsed(),
    )


def _facts(model: Model, evidence: Evidence, inquiry: Inquiry) -> Iterator[dict[str, Any]]:
    """Yield groups of the fields of `Info`, the quickest first."""
    if isinstance(model, DecisionDiagram):
        if inquiry.settings.tree is not None:
            raise InputError("a compiled diagram keeps the tree that it was compiled with")
        depths = path_sums(
            model.forest.order[::-1].copy(), model.parent, np.ones(len(model.parent))
        )
        yield {"nodes": model.nodes, "height": int(depths.max(initial=0))}
        return
    if isinstance(model, MarkovNetwork):
        reserve_network(model, inquiry, marginals=False)
    elif isinstance(model, Network):
        inquiry.reserve(model.tables.nbytes)
    yield _factors(model)
    yield (structure := _structure(model, evidence, inquiry))
    if isinstance(model, MarkovNetwork):
        yield {"predicted": _predictions(model, evidence, inquiry, structure["width"])}


def _factors(model: Model) -> dict[str, Any]:
    scopes = scopes_of(model, Evidence(model.variables))
    counts = {
        "factors": scopes.number,
        "largest_scope": int(np.diff(scopes.scope_start).max(initial=0)),
    }
    if isinstance(model, Network):
        values = model.tables.values
        plain_weights = isinstance(model, MarkovNetwork) and not model.logarithmic
        possible = np.count_nonzero(values if plain_weights else is_possible(values))
        counts |= {"entries": len(values), "zeros": len(values) - int(possible)}
    return counts


def _structure(model: Model, evidence: Evidence, inquiry: Inquiry) -> dict[str, Any]:
    scopes, kept = unobserved_scopes(model, evidence)
    kind, seed = inquiry.settings.tree, inquiry.budget.seed
    arities = np.diff(scopes.scope_start)
    edges = min(int(arities @ (arities - 1)), len(kept) ** 2)
    inquiry.reserve(0, _BYTES_PER_VARIABLE * len(kept) + _BYTES_PER_EDGE * edges)
    tree = finish(tree_over(scopes, kept, model.variables, kind, seed, inquiry.budget.memory))
    asked_for_chain = kind is not None and tree.height == len(kept)
    along = tree.order[::-1] if asked_for_chain else np.arange(len(kept))
    bits = dict(zip(_SPACES, (*or_sizes(scopes, along), *and_or_sizes(tree, scopes.sizes))))
    return {
        "width": tree.width,
        "height": tree.height,
        "and_nodes": {
            space: round(2**b) if b < 40 else 2**b if b < 1023 else math.inf
            for space, b in bits.items()
        },
        "log10_and_nodes": {space: b * math.log10(2) for space, b in bits.items()},
    }


def _predictions(
    network: MarkovNetwork, evidence: Evidence, inquiry: Inquiry, width: int
) -> dict[str, Prediction]:
    (tables, allowed, _, stage), budget = decompose(network, evidence), inquiry.budget

    def predict(wanted: Ints) -> Prediction:
        problem = simplify(*without_barren(tables, allowed, wanted))
        own = None if stage is None else stage[problem.origin.variables]
        beliefs = hosts(problem.tables) if len(wanted) else None
        require_room(problem.tables, inquiry, len(wanted) > 0)
        most = min(_MOST_PLANNING, budget.work_left(0.3))
        plan = finish(plan_sum(problem.tables, budget, beliefs=beliefs, stage=own, most=most))
        if isinstance(plan, NoPlan):
            return Prediction(width, math.inf, math.inf, 0, False)
        return Prediction(plan.width, plan.work / 1e9, plan.memory, len(plan.cutset), plan.fits)

    return {"partition": predict(zeros(0)), "marginals": predict(np.arange(len(network.variables)))}
