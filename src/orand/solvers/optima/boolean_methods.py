"""The named methods of optimisation, on clauses and on 0-1 programs."""

from collections.abc import Mapping

from orand.model.errors import InputError
from orand.problem.knapsacks import Program
from orand.problem.maxsat import MaxSat
from orand.problem.soft_inequalities import SoftInequalities
from orand.records.incumbent import Incumbent, Reduced
from orand.records.statistics import count_nodes
from orand.runtime.arrays import TOP
from orand.runtime.engine import Engine
from orand.runtime.memory import require
from orand.search.patience import first_bound, while_improving
from orand.search.programs.program_root import search_program
from orand.search.programs.program_search import Strategy
from orand.search.programs.weighting import constraint_weighting
from orand.solvers.inquiry import Inquiry

_ENTRY_BYTES = 40  # of a table, with the copies that simplifying it makes


def by_method(
    problem: MaxSat | Program, incumbent: Incumbent, inquiry: Inquiry
) -> Engine[None] | None:
    """Return the engine of the inquiry's method, or None if that works on tables.

    `aobb` and `aobf` take a program's linear bounds, unless a setting has meaning only for tables.
    """
    method, settings, budget = inquiry.method, inquiry.settings, inquiry.budget
    for_tables = settings.i_bound or settings.propagate or settings.heuristic
    for_tables = for_tables or isinstance(settings.tree, Mapping)
    if isinstance(problem, Program) and method in ("aobb", "aobf") and not for_tables:
        if settings.order == "dynamic" and settings.tree:
            raise InputError("a dynamic order has no pseudo tree; leave out the one or the other")
        if incumbent.count > 1 and settings.cache:
            raise InputError("linear bounds have no cache for a list of the best; give an i-bound")
        strategy = Strategy(
            budget.memory,
            budget.seed,
            nodes="depth" if method == "aobb" else "best",
            order=settings.order or "partial",
            tree=settings.tree if isinstance(settings.tree, str) else None,
            cache=settings.cache,
            simplify=settings.simplify,
        )
        count_nodes(incumbent.stats)
        return _search(problem, incumbent, strategy, settings.first_bound == "local-search")
    if incumbent.top > TOP:
        raise InputError(f"{method} needs weights that sum to under 2^61; auto takes any")
    if method != "local-search":
        return None
    search = constraint_weighting(SoftInequalities.of(problem), incumbent, budget.seed)
    return while_improving(search, incumbent, budget)


def _search(
    program: Program, incumbent: Incumbent, strategy: Strategy, locally_first: bool
) -> Engine[None]:
    if locally_first:
        soft = SoftInequalities.of(program)
        search = constraint_weighting(soft, incumbent, strategy.seed)
        yield from first_bound(search, len(soft.inequalities.literal))
    yield from search_program(program, incumbent, strategy)


def in_tables(given: MaxSat | Program, incumbent: Incumbent, inquiry: Inquiry) -> Incumbent:
    """Return the incumbent of the same problem as tables over the same variables and more."""
    problem = SoftInequalities.of(given)
    needed = _ENTRY_BYTES * problem.table_entries()
    what = f"{inquiry.method}, which works on tables,"
    require(needed, inquiry.budget.memory, what, "the method auto needs none")
    return Reduced(incumbent, problem.tables(), lambda world: world[: problem.variables])
