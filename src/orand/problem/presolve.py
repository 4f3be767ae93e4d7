"""A 0-1 program restated so that its engines see the same thing however it was written.

Pairs of literals merge into cliques, and a clause over a clique becomes an equation. A variable
that only takes up the slack of such an equation then goes, and its cost moves to the others. What
is left of a choice among alternatives is a packing, on which cores and local search do far better.
"""

import numpy as np

from orand.problem.cliques import Conflicts
from orand.problem.knapsacks import FREE, BooleanView, Knapsacks, Program, run_sums
from orand.problem.wide_inequalities import ROOM
from orand.runtime.arrays import Flags, Ints, full, ints, owners


def with_cliques(program: Program, most_pairs: float, dominance: bool) -> Program:
    """The same program with cliques for pairs, and equations where exactly one literal holds.

    With `dominance` it may lose solutions, but none that is better than all the others.
    """
    knapsacks, count = program.inequalities, len(program.costs)
    lengths = knapsacks.lengths()
    is_clause = knapsacks.are_counts() & (knapsacks.capacity == lengths - 1) & (lengths > 1)
    chosen = np.flatnonzero(is_clause)
    clauses = knapsacks.select(chosen)
    clauses = clauses._replace(literal=clauses.literal ^ 1)
    conflicts, rivals = Conflicts(knapsacks, count, most_pairs), clauses
    if dominance:  # A literal that is only there to satisfy its clause need hold only if it must.
        is_slack = lone_terms(clauses, knapsacks, count)
        is_slack &= (clauses.literal & 1 == 1) | (program.costs[clauses.literal >> 1] == 0)
        rivals = clauses.with_terms(~is_slack)
    is_choice = clauses.exact | conflicts.are_cliques(rivals.start, rivals.literal)
    is_choice &= ~clauses.exact | (clauses.lengths() > 2)
    if is_choice.any():
        choices = Knapsacks.of_groups(*clauses.select(np.flatnonzero(is_choice))[:2], exact=True)
        others = knapsacks.select(np.delete(np.arange(knapsacks.number), chosen[is_choice]))
        knapsacks = _without_copies(choices.joined(others))
        conflicts = Conflicts(knapsacks, count, most_pairs)
    return Program(program.costs, conflicts.merged())


def lone_terms(part: Knapsacks, whole: Knapsacks, count: int) -> Flags:
    """Flags for the first term of each knapsack of the part whose variable is in no other."""
    is_lone = np.bincount(whole.literal >> 1, minlength=count)[part.literal >> 1] == 1
    lone = np.flatnonzero(is_lone)
    is_lone[lone[1:][np.diff(owners(part.start)[lone]) == 0]] = False
    flags: Flags = is_lone
    return flags


def _without_copies(knapsacks: Knapsacks) -> Knapsacks:
    """Drop each at-most-one group that lies within the first equation of one of its literals."""
    is_group = knapsacks.are_counts() & (knapsacks.capacity == 1) & (knapsacks.lengths() > 0)
    owner, home = owners(knapsacks.start), full(int(knapsacks.literal.max(initial=0)) + 1, -1)
    chosen = np.flatnonzero((is_group & knapsacks.exact)[owner])[::-1]
    home[knapsacks.literal[chosen]] = owner[chosen]
    homes = home[knapsacks.literal]
    strays = (homes < 0) | (homes != homes[knapsacks.start[owner]])
    is_copy = is_group & ~knapsacks.exact & (run_sums(strays, knapsacks.start) == 0)
    return knapsacks.select(np.flatnonzero(~is_copy))


def without_slacks(program: Program) -> BooleanView | None:
    """The program without the variables that only take up slack; None if it has none."""
    knapsacks, count = program.inequalities, len(program.costs)
    is_choice = knapsacks.exact & knapsacks.are_counts() & (knapsacks.capacity == 1)
    owner = owners(knapsacks.start)
    is_slack = lone_terms(knapsacks, knapsacks, count) & is_choice[owner]
    slacks, loosened = knapsacks.literal[is_slack], owner[is_slack]
    exact = knapsacks.exact.copy()
    exact[loosened] = False
    knapsacks = knapsacks._replace(exact=exact).with_terms(~is_slack)
    groups = knapsacks.select(loosened)
    # A slack literal is 1 less the sum of the others, so each of those saves what it costs.
    saved = np.repeat(program.costs[slacks >> 1] * (2 * (slacks & 1) - 1), groups.lengths())
    if not len(slacks) or np.abs(saved).sum(dtype=float) + program.costs.sum() > ROOM:
        return None
    costs, values = program.costs.copy(), full(count, FREE)
    np.add.at(costs, groups.literal >> 1, saved * (1 - 2 * (groups.literal & 1)))
    values[slacks >> 1] = slacks & 1
    flipped, kept = ints(costs < 0), np.flatnonzero(values == FREE)
    constant = program.cost(values) - int(saved @ (~groups.literal & 1)) + int(costs @ flipped)

    def lift(rest: Ints) -> Ints:
        world = values.copy()
        world[kept] = rest ^ flipped[kept]
        holds = world[groups.literal >> 1] == groups.literal & 1
        world[slacks >> 1] ^= run_sums(holds, groups.start)
        return world

    rest = Program(np.abs(costs), knapsacks.negating(flipped)).given(values)
    return BooleanView(rest, constant, lift)
