"""A piece of a sum follows the contraction tree on which it was cut.

That tree has been annealed for as long as the whole sum is worth, and a piece could not find as
good a one in its own time. Its tables keep their numbers, and only lose states.
"""

import math

import numpy as np

from orand.inference.beliefs import hosts
from orand.inference.exact.elimination import bookkeeping
from orand.inference.exact.slicing import Needs, annealed, sliced
from orand.inference.exact.tree_plan import TreePlan
from orand.model.tables import Tables
from orand.parallel.splitting import ROOM, Route, counts_of, leaves_within
from orand.problem.penalties import is_extreme
from orand.problem.problem import is_possible
from orand.problem.restriction import Restriction, prune
from orand.records.sum_record import SumRecord
from orand.runtime.arrays import Flags, Floats, Ints, starts, zeros
from orand.runtime.engine import Engine
from orand.runtime.memory import floored
from orand.runtime.randomness import stream
from orand.solvers.inquiry import Inquiry
from orand.solvers.sums.exact import Goal, follow
from orand.structure.contraction_tree import Leaves, grow_tree

_ADAPTING, _HEAT = 0.02, 0.12  # of the tree's work: annealing it for the piece's own zeros


def stage_of(tables: Tables, steps: Ints) -> Ints:
    """Return stages for min-fill, in which its order is no wider than the tree."""
    return grow_tree(leaves_within(tables, tables.sizes)[0], steps).summed_at(len(tables.sizes))


def along_tree(
    tables: Tables, allowed: Flags, wanted: Ints | None, route: Route, most: float, inquiry: Inquiry
) -> Engine[tuple[float, Floats | None] | None]:
    """Return the logarithm of the sum over the allowed states, and the marginals if any are wanted.

    Return None, and leave the piece to the default schedule, if the tree takes more than `most`
    work or does not fit, or if the piece needs masks removed or has nothing left to sum.
    """
    budget, allowed = inquiry.budget, allowed.copy()
    most = min(most, budget.work_left(ROOM))
    room = ROOM * budget.memory - (own := bookkeeping(tables, wanted is not None))
    if own > floored(budget.memory) / 2 or is_extreme(tables):
        return None
    if not prune(tables, is_possible(tables.values), allowed):
        return None
    origin, counts = Restriction.of(tables.sizes, allowed), counts_of(tables.sizes, allowed)
    kept, (_, scope_start, scope, uses) = origin.variables, leaves_within(tables, counts)[0]
    leaves = Leaves(counts[kept], scope_start, starts(counts > 1)[scope], uses[kept])
    cutset = np.flatnonzero(np.isin(kept, route.cutset)).tolist()
    cases, rest = math.prod(leaves.sizes[cutset].tolist()), leaves.fixing(cutset)
    if not len(kept) or (whole := cases * (tree := grow_tree(rest, route.steps)).work) > most:
        return None
    tables, random, work = origin.apply(tables), stream(budget.seed), _ADAPTING * whole
    wanted = None if wanted is None else np.flatnonzero(np.isin(kept, wanted))
    beliefs = zeros(0) if wanted is None else hosts(tables, wanted)
    needs = Needs(leaves, [], beliefs, max(room, budget.memory / 4) / 8, 1, budget.threads)
    other = yield from annealed(needs, rest, tree, work, _HEAT, random)
    slicing = yield from sliced(needs, min(tree, other, key=lambda t: t.work), work, random, cutset)
    if not slicing.fits(needs) or slicing.work > most:
        return None
    record = SumRecord(tables.sizes, wanted is not None, inquiry.stats)
    plan = TreePlan(tables, needs, slicing, np.arange(len(kept)))
    yield from follow(plan, Goal(tables, record, wanted), budget)
    has_marginals = wanted is not None and record.upper > -math.inf
    return record.upper, origin.lift_states(record.marginals) if has_marginals else None
