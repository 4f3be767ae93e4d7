"""The named methods of optimisation, on tables."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from orand.inference.costs.min_sum import bytes_to_eliminate
from orand.inference.costs.settings import settings as thresholds
from orand.model.errors import InputError
from orand.model.tables import Tables
from orand.model.variables import Variables
from orand.problem.problem import simplify
from orand.records.incumbent import Incumbent, Reduced
from orand.records.statistics import count_nodes
from orand.runtime.arrays import Flags
from orand.runtime.engine import Engine
from orand.runtime.memory import DoesNotFit, require
from orand.search.costs.dynamic_order import dynamic_search
from orand.search.costs.first_solutions import first_solutions
from orand.search.costs.reduction import absorbed, is_settled, reduced, scaled
from orand.search.costs.static_order import StaticSearch, Style, solve_by_elimination
from orand.search.patience import first_bound, while_improving
from orand.solvers.inquiry import Inquiry
from orand.solvers.trees import tree_over
from orand.structure.buckets import bucket_scheme
from orand.structure.cutsets import cutset_tree, keys_below, w_cutset
from orand.structure.graph import primal_graph
from orand.structure.min_fill import OrderSearch
from orand.structure.pseudo_tree import PseudoTree

_USE_AUTO = "the method auto searches in what memory there is"
_CUTSET_ATTEMPTS = 4
_CUTSET_BITS = 16  # of the tables below a cutset, unless a width is given or memory is short


def on_tables(
    incumbent: Incumbent, allowed: Flags | None, inquiry: Inquiry, variables: Variables
) -> Engine[None]:
    """Run the inquiry's method. `variables` names the first variables, for a user's own tree."""
    method, budget, settings = inquiry.method, inquiry.budget, inquiry.settings
    if settings.order == "dynamic" and (settings.tree is not None or settings.cache is not None):
        raise InputError("a dynamic order has no pseudo tree and no cache; use the static order")
    if method in ("aobb", "aobf", "cutset"):
        count_nodes(incumbent.stats)
    problem = simplify(incumbent.tables, allowed, propagate=settings.simplify)
    incumbent = Reduced.by(incumbent, problem)
    if is_settled(incumbent):
        return
    if settings.first_bound == "local-search":
        search = first_solutions(incumbent, budget.memory, budget.seed)
        yield from first_bound(search, len(problem.tables.scope))
        del search
    tree = partial(tree_over, problem.tables, problem.origin.variables, variables, settings.tree)
    if incumbent.proved:
        return
    if method == "elimination":
        yield from _eliminate(incumbent, inquiry)
    elif method == "local-search":
        yield from _search_locally(incumbent, inquiry)
    elif settings.order == "dynamic":
        yield from _search_dynamically(scaled(incumbent), inquiry)
    else:
        yield from _search_statically(incumbent, inquiry, tree)


def _style_of(inquiry: Inquiry) -> Style:
    method, settings = inquiry.method, inquiry.settings
    return Style(
        settings.cluster_limit,
        settings.propagate,
        best_first=method == "aobf",
        shifts=settings.heuristic != "plain",
        threads=inquiry.budget.threads,
        cache=settings.cache,
        searches=method != "mini-bucket",
        rising=False,
        eliminate=False,
    )


def _search_statically(
    incumbent: Incumbent, inquiry: Inquiry, named: Callable[[int, float], Engine[PseudoTree]]
) -> Engine[None]:
    budget, style = inquiry.budget, _style_of(inquiry)
    if inquiry.settings.tree is not None:
        style = replace(style, tree=(yield from named(budget.seed, budget.memory)))
    if inquiry.method == "cutset":
        style = yield from _over_a_cutset(incumbent.tables, inquiry, style)
    search = StaticSearch(scaled(incumbent), style, budget.memory, budget.seed)
    yield from search.run((5 if style.searches else 25) * thresholds.first_effort)
    if style.searches and not incumbent.proved:
        raise DoesNotFit(f"the pseudo tree does not fit in the memory; {_USE_AUTO}")


def _over_a_cutset(tables: Tables, inquiry: Inquiry, style: Style) -> Engine[Style]:
    """Return the style of branch and bound over a w-cutset, with full caching below it.

    Mini-buckets of that width bound the cases.
    """
    budget, width, graph = inquiry.budget, inquiry.settings.width, primal_graph(tables)
    if width is None:
        bits = min(math.log2(1 + budget.memory / 64 / len(tables.sizes)), _CUTSET_BITS)
        width = max(int(bits / np.log2(tables.sizes).mean()), 1)
    cutsets = []
    for attempt in range(_CUTSET_ATTEMPTS):
        cutsets.append((yield from w_cutset(graph, width, attempt, budget.seed, budget.memory)))
    cut, order = min(cutsets, key=lambda cutset: np.log2(tables.sizes[cutset[0]]).sum())
    above = None if inquiry.settings.tree == "min-fill" else style.tree
    tree = yield from cutset_tree(graph, cut, order, above, budget.seed, budget.memory)
    inquiry.stats.update(cutset=int(cut.sum()), width_left=width)
    return replace(style, tree=tree, i_bound=width + 1, cache=keys_below(tree, cut))


def _eliminate(incumbent: Incumbent, inquiry: Inquiry) -> Engine[None]:
    tables, budget = incumbent.tables, inquiry.budget
    orders = OrderSearch(primal_graph(tables), budget.seed, memory=budget.memory)
    order = yield from orders.improve(2e9, 1 / 4)
    inquiry.stats["width"] = order.width
    # The messages alone have this many bytes at least.
    needed = 8 * order.cost / tables.sizes.max() if incumbent.count == 1 else 24 * order.cost
    if needed <= budget.memory and incumbent.count == 1:
        buckets = bucket_scheme(tables, order.variables)
        needed = bytes_to_eliminate(tables, buckets)
    require(needed, budget.memory, "elimination", _USE_AUTO)
    if incumbent.count == 1:
        yield from solve_by_elimination(incumbent, buckets, budget.threads)
    else:
        style = Style(i_bound=len(tables.sizes))
        yield from StaticSearch(incumbent, style, budget.memory, budget.seed).run(order.cost)


def _search_locally(incumbent: Incumbent, inquiry: Inquiry) -> Engine[None]:
    budget = inquiry.budget
    if incumbent.count == 1:
        incumbent = yield from absorbed(incumbent)
        incumbent = yield from reduced(incumbent, budget.memory, thresholds.many_bits)
    if is_settled(incumbent):
        return
    search = first_solutions(incumbent, budget.memory, budget.seed)
    yield from while_improving(search, incumbent, budget)


def _search_dynamically(incumbent: Incumbent, inquiry: Inquiry) -> Engine[None]:
    budget, graph = inquiry.budget, primal_graph(incumbent.tables)
    order = yield from OrderSearch(graph, budget.seed, memory=budget.memory).improve()
    yield from dynamic_search(incumbent, _style_of(inquiry), budget.memory, order.variables)
