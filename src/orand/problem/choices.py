"""The view of a 0-1 program as tables over many-valued variables, one for each choice that it has.

Literals of which exactly one holds are the states of a variable; where at most one holds, there is
one more state for none. A clause then rules out entries of the table of its variables. A priced
Boolean that only excuses one clause is no variable at all: it is the cost of those entries.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from orand.model.inequalities import REACH, Inequalities
from orand.model.tables import Tables
from orand.problem.cliques import pairs_within
from orand.problem.knapsacks import Knapsacks, Program, run_sums
from orand.problem.presolve import lone_terms
from orand.problem.primitives import Primitives
from orand.runtime.arrays import (
    TOP,
    Flags,
    Ints,
    distinct_lines,
    full,
    ints,
    owners,
    runs,
    starts,
    zeros,
)

_LEAST_GROUPED = 0.5  # The view is made if this share of the Booleans that stay are in choices,
# or if most Booleans are excuses.
_LARGEST_TABLE = 1 << 16
_WIDEST = 6  # A table has at most so many variables.
_MORE_PAIRS = 400_000  # Small programs may have so many pairs in groups that are not chosen.
_MOST_CHAINED = 2000  # The inequalities that are no tables have at most so many terms.
_NONE = -1


class ChoiceView(NamedTuple):
    """A world that meets the primitives lifts to a solution of the program of the same cost."""

    tables: Tables
    primitives: Primitives
    lift: Callable[[Ints], Ints]


class _Choices(NamedTuple):
    """A Boolean's `literal` holds exactly when its `variable` is in its `state`."""

    sizes: Ints
    variable: Ints  # An excuse has no variable, and gets _NONE.
    state: Ints
    literal: Ints

    def terms(self, knapsacks: Knapsacks) -> tuple[Inequalities, Ints]:
        """The knapsacks' weights on states, and their capacities, counted from no state at all."""
        boolean = knapsacks.literal >> 1
        is_own = knapsacks.literal == self.literal[boolean]
        capacity = knapsacks.capacity - run_sums(knapsacks.weight * ~is_own, knapsacks.start)
        weight, absent = np.where(is_own, 1, -1) * knapsacks.weight, zeros(knapsacks.number)
        owner = owners(knapsacks.start)
        variable, state = self.variable[boolean], self.state[boolean]
        return Inequalities.of(owner, variable, state, weight, absent, absent), capacity


def as_choices(program: Program, most_entries: float) -> ChoiceView | None:
    """The view for one optimum, of a program that has its cliques.

    Returns None if the program has few choices, or its tables would have more entries than this.
    """
    knapsacks, count = program.inequalities, len(program.costs)
    is_count, lengths = knapsacks.are_counts(), knapsacks.lengths()
    is_group = is_count & (knapsacks.capacity == 1) & (lengths > 2 - knapsacks.exact)
    is_clause = is_count & (knapsacks.capacity == lengths - 1) & ~knapsacks.exact
    is_excuse = lone_terms(knapsacks, knapsacks, count) & (knapsacks.literal & 1 == 0)
    is_excuse &= (is_clause & (lengths > 1))[owners(knapsacks.start)]
    excuse = full(knapsacks.number, _NONE)
    excuse[owners(knapsacks.start)[is_excuse]] = knapsacks.literal[is_excuse] >> 1
    chosen = _disjoint(knapsacks, np.flatnonzero(is_group), count)
    grouped, excuses = lengths[chosen].sum(), is_excuse.sum()
    if grouped < max(_LEAST_GROUPED * (count - excuses), 1) and 2 * excuses < count + 1:
        return None
    choices = _choices(knapsacks.select(chosen), excuse[excuse >= 0], count)
    is_group[chosen] = False
    groups = knapsacks.select(np.flatnonzero(is_group))
    is_left = ~(is_clause | (is_group & ~knapsacks.exact))
    is_left[chosen] = False
    most_pairs = min(most_entries / 4, 20 * len(groups.literal) + _MORE_PAIRS)
    if (groups.lengths() ** 2).sum() > most_pairs or lengths[is_left].sum() > _MOST_CHAINED:
        return None
    cubes = knapsacks.with_terms(~is_excuse).select(np.flatnonzero(is_clause))
    excuse = excuse[is_clause]
    price = np.where(excuse >= 0, program.costs[excuse], TOP)
    pairs = groups.literal[np.column_stack(pairs_within(groups.start))].ravel()
    paired = Knapsacks.of_groups(np.arange(0, len(pairs) + 1, 2), pairs)
    priced = np.flatnonzero((program.costs > 0) & (choices.variable >= 0))
    units = Knapsacks.of_groups(np.arange(len(priced) + 1), 2 * priced + 1)
    price = np.concatenate([price, full(paired.number, TOP), program.costs[priced]])
    made = _tables(Knapsacks.stacked([cubes, paired, units]), price, choices, most_entries)
    if made is None or (price[~made[1]] < TOP).any():
        return None
    tables, is_tabulated = made
    is_left[np.flatnonzero(is_clause)[~is_tabulated[: cubes.number]]] = True
    left = knapsacks.select(np.flatnonzero(is_left))
    if len(left.literal) > _MOST_CHAINED or not is_tabulated[cubes.number :].all():
        return None
    terms, capacity = choices.terms(left)
    chained = terms._replace(lower=np.where(left.exact, capacity, -REACH), upper=capacity)
    excused, excuse = cubes.select(np.flatnonzero(excuse >= 0)), excuse[excuse >= 0]

    def lift(world: Ints) -> Ints:
        values: Ints = (world[choices.variable] != choices.state) ^ (choices.literal & 1)
        fails = values[excused.literal >> 1] != excused.literal & 1
        values[excuse] = run_sums(fails, excused.start) == 0
        return values

    return ChoiceView(tables, Primitives([chained] if left.number else []), lift)


def _disjoint(knapsacks: Knapsacks, groups: Ints, count: int) -> Ints:
    """Some of these groups that share no Boolean: equations first, in the order of the program."""
    taken, chosen = np.zeros(count, np.bool_), []
    for group in groups[np.argsort(~knapsacks.exact[groups], kind="stable")].tolist():
        booleans = knapsacks.literal[knapsacks.start[group] : knapsacks.start[group + 1]] >> 1
        if not taken[booleans].any():
            taken[booleans] = True
            chosen.append(group)
    return ints(chosen)


def _choices(groups: Knapsacks, excuses: Ints, count: int) -> _Choices:
    """A variable for each group, and one of two states for each other Boolean but the excuses."""
    variable, state, literal = full(count, _NONE), full(count, 1), 2 * np.arange(count) + 1
    owner, members = owners(groups.start), groups.literal >> 1
    variable[members], literal[members] = owner, groups.literal
    state[members] = np.arange(len(owner)) - groups.start[owner]
    alone = np.setdiff1d(np.flatnonzero(variable == _NONE), excuses, assume_unique=True)
    variable[alone] = groups.number + np.arange(len(alone))
    sizes = np.append(groups.lengths() + ~groups.exact, full(len(alone), 2))
    return _Choices(sizes, variable, state, literal)


def _tables(
    cubes: Knapsacks, price: Ints, choices: _Choices, most_entries: float
) -> tuple[Tables, Flags] | None:
    """Tables that charge each price where all the literals of its cube hold, and which cubes those
    are. One whose table would be large is left out. Returns None if all are too large together.
    """
    terms, _ = choices.terms(cubes)
    sizes, group = choices.sizes, terms.groups()
    place_start, variable = np.searchsorted(group, terms.start), terms.variable[group[:-1]]
    cube = owners(place_start)
    bits = np.bincount(cube, np.log2(sizes[variable]), cubes.number)
    fits = (bits <= np.log2(_LARGEST_TABLE)) & (np.diff(place_start) <= _WIDEST)
    # A cube holds in the state that it names, if it names one, and otherwise in all that it spares.
    named = run_sums(terms.weight > 0, group)
    is_single = (named > 0) | ~fits[cube]
    spare_start, spare = runs(starts(sizes), variable[~is_single])
    is_spared = np.ones(len(spare), np.bool_)
    place = owners(group)
    inside = ~is_single[place]
    is_spared[spare_start[starts(~is_single)[place[inside]]] + terms.state[inside]] = False
    spared = owners(spare_start)[is_spared]
    is_named = (terms.weight > 0) & (named == 1)[place]
    owner = np.append(place[is_named], np.flatnonzero(~is_single)[spared])
    state = np.append(terms.state[is_named], np.flatnonzero(is_spared) - spare_start[spared])
    state_start = starts(np.bincount(owner, minlength=len(variable)))
    state = state[np.argsort(owner, kind="stable")]

    kept = np.flatnonzero(fits)
    scopes = np.full((cubes.number, _WIDEST), _NONE)
    axis = np.arange(len(cube)) - place_start[cube]
    scopes[cube[fits[cube]], axis[fits[cube]]] = variable[fits[cube]]
    first, table = distinct_lines(scopes[kept])
    scopes = scopes[kept[first]]
    start = starts(np.append(sizes, 1)[scopes].prod(axis=1))
    if start[-1] > most_entries:
        return None
    source, offset = np.arange(len(kept)), zeros(len(kept))
    entry, cost = [], []
    for step in range(_WIDEST + 1):
        places = place_start[kept[source]] + step
        is_done = places == place_start[kept[source] + 1]
        entry.append(start[table[source[is_done]]] + offset[is_done])
        cost.append(price[kept[source[is_done]]])
        source, offset, places = source[~is_done], offset[~is_done], places[~is_done]
        if np.diff(state_start)[places].sum() > most_entries:
            return None
        begin, chosen = runs(state_start, places)
        source = source[owners(begin)]
        offset = (offset * sizes[variable[places]])[owners(begin)] + state[chosen]
    entries, costs, values = np.concatenate(entry), np.concatenate(cost), zeros(start[-1])
    np.add.at(values, entries[costs < TOP], costs[costs < TOP])
    values[entries[costs == TOP]] = TOP
    is_place = scopes >= 0
    return Tables(sizes, starts(is_place.sum(axis=1)), scopes[is_place], start, values), fits
