"""What `mpe` and `solve` share: the method that runs, and the best worlds of some costs."""

from orand.inference.costs.min_sum import bytes_to_eliminate
from orand.inference.costs.settings import settings as thresholds
from orand.model.answers import Status
from orand.model.errors import InputError
from orand.model.tables import Tables
from orand.model.variables import Variables
from orand.problem.problem import simplify
from orand.records.incumbent import Incumbent, Reduced
from orand.runtime.arrays import Flags
from orand.runtime.clock import off_the_clock
from orand.runtime.engine import Engine
from orand.runtime.memory import DoesNotFit, floored, require
from orand.search.costs import prices
from orand.search.costs.dynamic_order import dynamic_search
from orand.search.costs.first_solutions import first_solutions
from orand.search.costs.reduction import absorbed, is_settled, reduced, scaled
from orand.search.costs.static_order import StaticSearch, Style, solve_by_elimination
from orand.search.patience import while_improving
from orand.search.schedule import minimise
from orand.search.views import Constrained, Form, as_tables
from orand.solvers.inquiry import Inquiry, most_listed
from orand.solvers.trees import tree_over
from orand.structure.buckets import bucket_scheme
from orand.structure.graph import primal_graph
from orand.structure.min_fill import OrderSearch

OPTIMUM_METHODS = ("elimination", "aobb", "aobf", "local-search")

_BYTES_A_WORLD, _BYTES_A_VARIABLE = 1000, 48  # in each incumbent that lists it, and the answer
_USE_AUTO = "the method auto searches in what memory there is"


def reserve_search(inquiry: Inquiry, tables: Tables, count: int, held: int) -> None:
    """Keep room for `held` bytes, `count` worlds, and the least that the method needs."""
    if inquiry.cap is None:
        return
    worlds = most_listed(count, tables.sizes)
    held += int(worlds * (_BYTES_A_WORLD + _BYTES_A_VARIABLE * len(tables.sizes)))
    if inquiry.method == "auto":
        inquiry.reserve(held, floored(prices.of_least_search(tables)))
    else:
        inquiry.reserve(held + prices.of_named_search(tables), floored(0, 1 / 2))


def optimise(
    problem: Form, incumbent: Incumbent, inquiry: Inquiry, variables: Variables
) -> Engine[None]:
    """Run the inquiry's method on a problem in any form.

    `variables` names the first of its variables, for a tree that the user gives.
    """
    division = inquiry.division
    inquiry.division = None  # A checkpoint holds one search, so any later pass runs here.
    if inquiry.method == "auto" and not division:
        return minimise(problem, incumbent, inquiry.budget)
    if not isinstance(problem, Constrained):
        if division:
            return division.minimise(problem, incumbent)
        with off_the_clock():
            from orand.solvers.optima.boolean_methods import by_method, in_tables
        if engine := by_method(problem, incumbent, inquiry):
            return engine
        view, allowed = in_tables(problem, incumbent, inquiry), None
    else:
        view, allowed = as_tables(problem, incumbent, inquiry.budget)
    if view is not incumbent:
        reserve_search(inquiry, view.tables, view.count, view.tables.nbytes)
    if division:
        return division.minimise(view.tables, view, allowed)
    return _by_method(view, allowed, inquiry, variables)


def _by_method(
    incumbent: Incumbent, allowed: Flags | None, inquiry: Inquiry, variables: Variables
) -> Engine[None]:
    budget, settings = inquiry.budget, inquiry.settings
    problem = simplify(incumbent.tables, allowed, propagate=settings.simplify)
    incumbent = Reduced.by(incumbent, problem)
    if is_settled(incumbent):
        return
    if inquiry.method == "elimination":
        yield from _eliminate(incumbent, inquiry)
    elif inquiry.method == "local-search":
        yield from _search_locally(incumbent, inquiry)
    elif settings.order == "dynamic":
        yield from _search_dynamically(scaled(incumbent), inquiry)
    else:
        tree = None
        if settings.tree is not None:
            kept = problem.origin.variables
            tree = yield from tree_over(
                problem.tables, kept, variables, settings.tree, budget.seed, budget.memory
            )
        best_first = inquiry.method == "aobf"
        style = Style(
            tree,
            settings.i_bound,
            settings.cache,
            settings.propagate,
            best_first=best_first,
            rising=best_first,
            eliminate=False,
        )
        search = StaticSearch(scaled(incumbent), style, budget.memory, budget.seed)
        yield from search.run(5 * thresholds.first_effort)
        if not incumbent.proved:
            raise DoesNotFit(f"the pseudo tree does not fit in the memory; {_USE_AUTO}")


def status_of(incumbent: Incumbent | None, inquiry: Inquiry) -> Status:
    if incumbent and incumbent.proved:
        return "exact" if incumbent.best else "infeasible"
    return "estimated" if inquiry.method == "local-search" else "bounded"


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
        yield from solve_by_elimination(incumbent, buckets)
    else:
        style = Style(i_bound=len(tables.sizes))
        yield from StaticSearch(incumbent, style, budget.memory, budget.seed).run(order.cost)


def _search_locally(incumbent: Incumbent, inquiry: Inquiry) -> Engine[None]:
    budget = inquiry.budget
    if incumbent.count == 1:
        incumbent = yield from reduced(
            (yield from absorbed(incumbent)), budget.memory, thresholds.many_bits
        )
    if is_settled(incumbent):
        return
    search = first_solutions(incumbent, budget.memory, budget.seed)
    yield from while_improving(search, incumbent, budget)


def _search_dynamically(incumbent: Incumbent, inquiry: Inquiry) -> Engine[None]:
    budget, settings = inquiry.budget, inquiry.settings
    if settings.tree is not None or settings.cache is not None:
        raise InputError("a dynamic order has no pseudo tree and no cache; use the static order")
    graph = primal_graph(incumbent.tables)
    order = yield from OrderSearch(graph, budget.seed, memory=budget.memory).improve()
    i_bound = settings.i_bound or 1
    yield from dynamic_search(incumbent, order.variables, budget.memory, i_bound, budget.threads)
