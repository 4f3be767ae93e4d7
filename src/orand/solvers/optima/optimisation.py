"""What `mpe` and `solve` share: the method that runs, and the best worlds of some costs."""

from orand.model.answers import Status
from orand.model.tables import Tables
from orand.model.variables import Variables
from orand.records.incumbent import Incumbent
from orand.runtime.clock import off_the_clock
from orand.runtime.engine import Engine
from orand.runtime.memory import floored
from orand.search.costs import prices
from orand.search.schedule import minimise
from orand.search.views import Constrained, Form, as_tables
from orand.solvers.inquiry import Inquiry, most_listed

OPTIMUM_METHODS = ("elimination", "aobb", "aobf", "cutset", "mini-bucket", "local-search")

_BYTES_A_WORLD, _BYTES_A_VARIABLE = 1000, 48  # in each incumbent that lists it, and the answer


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
    with off_the_clock():
        from orand.solvers.optima.table_methods import on_tables
    return on_tables(view, allowed, inquiry, variables)


def status_of(incumbent: Incumbent | None, inquiry: Inquiry) -> Status:
    if incumbent and incumbent.proved:
        return "exact" if incumbent.best else "infeasible"
    return "estimated" if inquiry.method == "local-search" else "bounded"
