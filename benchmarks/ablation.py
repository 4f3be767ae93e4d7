"""What each technique of the optimiser gains: the heavy cases of a suite, with it switched off.

    python -m benchmarks.ablation SUITE.json [--work UNITS] [-k TECHNIQUE]

Effort is the work that the engines count, about a nanosecond a unit, so the table repeats exactly
and does not depend on the machine's load.
"""

import argparse
import contextlib
import math
import statistics
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import orand
from benchmarks.cases import Case, read_suite
from benchmarks.run import HEAVY, SHIFT
from orand.inference.costs.settings import settings
from orand.model.evidence import evidence_of
from orand.problem.fixed_point import fixed_point
from orand.problem.problem import log_weights, simplify
from orand.records.incumbent import Incumbent
from orand.runtime.budget import Budget
from orand.runtime.engine import Task, finish
from orand.runtime.kernels import pinned
from orand.search.costs import context_cache, weighted_degree
from orand.search.costs.portfolio import minimise_tables
from orand.search.costs.static_order import StaticSearch
from orand.structure.annealed_order import annealed_order
from orand.structure.dissection import dissection_order
from orand.structure.pseudo_tree import pseudo_tree


def nothing(*_, **__):
    yield from ()


def unchanged(incumbent, *_):
    yield from ()
    return incumbent


def same_world(_, world, *__, **___):
    yield from ()
    return world


def at_the_cutoff(below, incumbent):
    incumbent.raise_lower((yield from below(incumbent.cutoff)))


def best_first(incumbent, style, memory, seed):
    return StaticSearch(incumbent, replace(style, best_first=True, rising=False), memory, seed)


def no_cache(tree, sizes, _):
    return context_cache.context_keys(tree, sizes, 0)


def hypergraph_order(search, _):
    if search._order is None:
        order = yield from dissection_order(search._incumbent.tables, search._primal, smallest=1)
        search._order = search._orders.best = order
        search._tree = pseudo_tree(search._primal, order.variables)
    return search._order.variables


def also_from_dissection(tables, graph, order, work, heat, random):
    dissected = yield from dissection_order(tables, graph, int(work), smallest=50)
    found = [dissected]
    for start in (order, dissected.variables):
        found.append((yield from annealed_order(tables, graph, start, work / 2, heat, random)))
    return min(filter(None, found), key=lambda each: each.cost)


SEARCH = "orand.search.costs."
# A key is a name below SEARCH, with its stand-in; or a solver's `settings.override`, with fields.
WITHOUT = {
    "nothing": {},
    "dynamic search": {"portfolio.dynamic_search": nothing},
    "static search": {"static_order.StaticSearch.run": nothing},
    "bipartite search": {"portfolio.independent_set": lambda _: None},
    "first solutions": {"portfolio.first_solutions": nothing},
    "annealing of spins": {"portfolio.anneal": nothing},
    "eliminating cheap variables": {"reduction.without_cheap_variables": unchanged},
    "dead-end elimination": {"reduction.without_dead_ends": lambda incumbent: incumbent},
    "join-graph cost shifting": {"heuristic.JoinGraph.tighten": nothing},
    "nested mini-buckets": {settings.override: {"new_order": 0}},
    "content-aware partitioning": {"heuristic.strengths": lambda _: None},
    "annealed orders": {settings.override: {"anneal_above": math.inf}},
    "the context cache": {"aobb_driver.context_keys": no_cache},
    "the rising threshold": {
        "static_order.rising_threshold": at_the_cutoff,
        "dynamic_order.rising_threshold": at_the_cutoff,
    },
    "dynamic AND nodes": {"dynamic_order.new_stack": lambda n, _: weighted_degree.new_stack(n, 0)},
    "large neighbourhoods": {
        "first_solutions._repeat": same_world,
        "neighbourhoods.Neighbourhoods.fuse": same_world,
    },
    # These three put something in the place of a technique, and show why the schedule does not.
    "depth-first search, for AO*": {"portfolio.StaticSearch": best_first},
    "min-fill trees, for hypergraph trees": {
        "static_order.StaticSearch._better_order": hypergraph_order
    },
    "half the annealing, for that of hypergraph trees": {
        "static_order.annealed_order": also_from_dissection
    },
}


def costs_of(case: Case) -> tuple[Callable[[], Incumbent], Callable[[int], bool]]:
    """A maker of fresh incumbents, and whether a cost is as good as the case expects."""
    model = orand.load(case.model)
    if case.question == "solve":
        target = case.expect["value"]
        return lambda: Incumbent(model.tables, model.top), lambda cost: cost <= target
    evidence = evidence_of(model.variables, case.evidence(model))
    problem = simplify(*log_weights(model, evidence))
    costs = fixed_point(problem.tables)
    target = (case.expect["log10"] - case.tolerance) * math.log(10) - problem.constant
    return (
        lambda: Incumbent(costs.tables, costs.top, costs.granule),
        lambda cost: costs.log_weight(cost) >= target,
    )


def measure(problems: list, work: float) -> tuple[float, int, int]:
    """The mean effort, with twice the limit for a case unproved; those proved; those as good."""
    efforts, proved, good = [], 0, 0
    for fresh, is_good in problems:
        incumbent = fresh()
        task = Task(minimise_tables(incumbent, Budget(memory_cap=4 << 30)))
        finish(task.advance(work))
        efforts.append((task.spent if incumbent.proved else 2 * work) / 1e9 + SHIFT)
        proved += incumbent.proved
        good += bool(incumbent.best) and is_good(incumbent.best[0].cost)
    return statistics.geometric_mean(efforts), proved, good


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("suite", type=Path)
    parser.add_argument("--work", type=float, default=1.5e9, help="the limit for each case")
    parser.add_argument("-k", default="", metavar="TEXT", help="only techniques that hold TEXT")
    options = parser.parse_args()
    cases = [c for c in read_suite(options.suite) if min(c.recorded.values(), default=1) >= HEAVY]
    problems, base = list(map(costs_of, cases)), None
    print(f"| Without | Work | Proved, of {len(cases)} | As good as the best peer |")
    print("|---|---:|---:|---:|")
    for name, replaced in WITHOUT.items():
        if replaced and options.k not in name:
            continue
        with contextlib.ExitStack() as stack:
            stack.enter_context(pinned(compiled=True))
            for target, stand_in in replaced.items():
                change = (
                    target(**stand_in) if callable(target) else patch(SEARCH + target, stand_in)
                )
                stack.enter_context(change)
            effort, proved, good = measure(problems, options.work)
        base = base or effort
        print(f"| {name} | {effort / base:.2f}x | {proved} | {good} |", flush=True)


if __name__ == "__main__":
    main()
