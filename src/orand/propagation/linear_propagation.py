"""Propagation on linear inequalities, with a trail, and the Lagrangian bound that rides on it.

An inequality's `slack` is its capacity less its true literals; any literal heavier than that must
be false. Its `spare` is its capacity less the literals that are not false; once that reaches 0 the
inequality holds whatever follows.

For multipliers y >= 0, every solution costs exactly

    sum of price[true literal] - y . capacity + y . (the inequalities' final slacks),

where a literal's price is its cost plus y times its weights (Geoffrion, 1974). This is an
identity, so a bound made from it is sound whatever y is, and however sloppily an LP solver found
it. Only the rounding of the sum itself has to be allowed for.
"""

import math
from typing import NamedTuple

import numpy as np

from orand.problem.knapsacks import FREE, Program
from orand.runtime.arrays import Floats, Ints, full, grouped, owners, zeros
from orand.runtime.kernels import expect, helper, inline, kernel

SIZE, HEAD, COST, WORK = range(4)  # of `counters`
BOUND, GAIN = range(2)  # of `totals`
_EPSILON = 2.0**-51


class State(NamedTuple):
    costs: Ints
    start: Ints  # the inequalities, all inequalities
    literal: Ints
    weight: Ints
    capacity: Ints
    use_start: Ints  # for each literal, the inequalities that have it
    use_inequality: Ints
    use_weight: Ints
    slack: Ints
    spare: Ints
    value: Ints
    trail: Ints  # true literals; those before HEAD have been applied to the inequalities
    counters: Ints
    multiplier: Floats  # of each inequality
    regret: Floats  # of each literal: what its price exceeds that of its opposite by, or 0
    totals: Floats  # the bound when prices were last set, and what has been added to it since

    @property
    def assigned(self) -> Ints:
        """A copy of the true literals."""
        return self.trail[: self.counters[SIZE]].copy()

    @property
    def cost(self) -> int:
        """The cost of those that have been applied."""
        return int(self.counters[COST])


def initial_state(program: Program) -> State:
    """The state of a program with nothing assigned. Call `begin` on it first."""
    inequalities, count = program.inequalities.both_ways(), len(program.costs)
    expect(400 * (len(inequalities.literal) + count))
    use_start, terms = grouped(inequalities.literal, 2 * count)
    return State(
        program.costs,
        inequalities.start,
        inequalities.literal,
        inequalities.weight,
        inequalities.capacity,
        use_start,
        owners(inequalities.start)[terms],
        inequalities.weight[terms],
        slack=inequalities.capacity.copy(),
        spare=inequalities.capacity - inequalities.totals(),
        value=full(count, FREE),
        trail=zeros(count),
        counters=zeros(4),
        multiplier=np.zeros(inequalities.number),
        regret=np.zeros(2 * count),
        totals=np.zeros(2),
    )


def work_done(s: State) -> int:
    work, s.counters[WORK] = int(s.counters[WORK]), 0
    return work


@inline
def assign(s: State, literal: int) -> None:
    s.value[literal >> 1] = literal & 1
    s.trail[s.counters[SIZE]] = literal
    s.counters[SIZE] += 1


@inline
def _exclude_heavy(s: State, inequality: int) -> None:
    slack = s.slack[inequality]
    for term in range(s.start[inequality], s.start[inequality + 1]):
        if s.weight[term] <= slack:
            break
        s.counters[WORK] += 2
        if s.value[s.literal[term] >> 1] == FREE:
            assign(s, s.literal[term] ^ 1)


@helper
def propagate(s: State, room: float) -> bool:
    """Apply the trail. Returns False if a knapsack overflows or the bound gains over `room`."""
    gain, feasible = s.totals[GAIN], True
    while feasible and s.counters[HEAD] < s.counters[SIZE]:
        literal = s.trail[s.counters[HEAD]]
        gain += s.regret[literal]
        if gain > room:
            return False
        s.counters[HEAD] += 1
        s.counters[COST] += s.costs[literal >> 1] * (literal & 1)
        s.counters[WORK] += 15 + 4 * (s.use_start[(literal | 1) + 1] - s.use_start[literal & ~1])
        for use in range(s.use_start[literal ^ 1], s.use_start[(literal ^ 1) + 1]):
            inequality, weight = s.use_inequality[use], s.use_weight[use]
            s.spare[inequality] += weight
            gain += s.multiplier[inequality] * max(min(s.spare[inequality], weight), 0)
        feasible = gain <= room
        for use in range(s.use_start[literal], s.use_start[literal + 1]):
            inequality = s.use_inequality[use]
            s.slack[inequality] -= s.use_weight[use]
            if s.slack[inequality] < 0:
                feasible = False
            elif feasible and s.spare[inequality] < 0:
                _exclude_heavy(s, inequality)
    s.totals[GAIN] = gain
    return feasible


@kernel
def undo(s: State, size: int) -> None:
    """Shorten the trail. The gain is the caller's to restore, so that no rounding builds up."""
    for place in range(size, s.counters[SIZE]):
        literal = s.trail[place]
        s.value[literal >> 1] = FREE
        if place < s.counters[HEAD]:
            s.counters[COST] -= s.costs[literal >> 1] * (literal & 1)
            for use in range(s.use_start[literal ^ 1], s.use_start[(literal ^ 1) + 1]):
                s.spare[s.use_inequality[use]] -= s.use_weight[use]
            for use in range(s.use_start[literal], s.use_start[literal + 1]):
                s.slack[s.use_inequality[use]] += s.use_weight[use]
    s.counters[SIZE], s.counters[HEAD] = size, min(s.counters[HEAD], size)


@kernel
def begin(s: State, known: Ints) -> bool:
    """Assign the known literals and what the inequalities force; False if they clash."""
    for literal in known:
        assign(s, literal)
    for inequality in range(len(s.slack)):
        if s.slack[inequality] < 0:
            return False
        _exclude_heavy(s, inequality)
    return propagate(s, math.inf)


@kernel
def move_to(s: State, path: Ints) -> bool:
    """Make these literals true, and no others but those that follow; False if they clash.

    A path is a trail as it once stood after propagation, with one more literal; or the present
    trail, with any number. Prices must be set again afterwards.
    """
    shared = 0
    while shared < min(len(path) - 1, s.counters[HEAD]) and s.trail[shared] == path[shared]:
        shared += 1
    undo(s, shared)
    for place in range(shared, len(path)):
        if s.value[path[place] >> 1] == FREE:
            assign(s, path[place])
        elif s.value[path[place] >> 1] != path[place] & 1:
            return False
    return propagate(s, math.inf)


@kernel
def set_prices(s: State, cost_share: float) -> float:
    """The bound that the multipliers give under the present assignment, less its rounding.

    With a `cost_share` of 0 in place of 1, a bound above 0 proves that there is no solution.
    """
    price = s.regret
    for variable in range(len(s.value)):
        price[2 * variable], price[2 * variable + 1] = 0.0, cost_share * s.costs[variable]
    bound = size = cost_share * s.counters[COST]
    for inequality in range(len(s.slack)):
        multiplier = s.multiplier[inequality]
        if multiplier > 0:
            owed = multiplier * (s.slack[inequality] - max(s.spare[inequality], 0))
            bound, size = bound - owed, size + abs(owed)
            for term in range(s.start[inequality], s.start[inequality + 1]):
                price[s.literal[term]] += multiplier * s.weight[term]
            s.counters[WORK] += 2 * (s.start[inequality + 1] - s.start[inequality])
    for variable in range(len(s.value)):
        if s.value[variable] == FREE:
            false, true = price[2 * variable], price[2 * variable + 1]
            least = min(false, true)
            bound, size = bound + least, size + false + true
            price[2 * variable], price[2 * variable + 1] = false - least, true - least
    s.counters[WORK] += 4 * (len(s.value) + len(s.slack))
    s.totals[BOUND] = bound - size * _EPSILON * (len(s.value) + 2 * len(s.slack) + 8)
    s.totals[GAIN] = 0.0
    return float(s.totals[BOUND])


@inline
def room_above(bound: float, cutoff: int) -> float:
    """How much the bound may gain while a whole cost under `cutoff` is still possible."""
    return float((cutoff - 1 - bound) * (1 + 1e-6))


@inline
def _is_harmless(s: State, literal: int) -> bool:
    if literal & 1 and s.costs[literal >> 1]:
        return False
    for use in range(s.use_start[literal], s.use_start[literal + 1]):
        if s.spare[s.use_inequality[use]] < 0:
            return False
    return True


@kernel
def fix_variables(s: State, cutoff: int, dominance: bool) -> bool:
    """Rule out each literal whose regret leaves no room below the cutoff (reduced-cost fixing).

    With `dominance`, also take each literal that costs nothing and can break no inequality. Returns
    False if no solution is left.
    """
    room, size = room_above(s.totals[BOUND], cutoff), -1
    while size != s.counters[SIZE]:
        size = s.counters[SIZE]
        s.counters[WORK] += 10 * len(s.value)
        for literal in range(2 * len(s.value)):
            if s.value[literal >> 1] == FREE and (
                s.totals[GAIN] + s.regret[literal ^ 1] > room
                or (dominance and _is_harmless(s, literal))
            ):
                assign(s, literal)
                if not propagate(s, room):
                    return False
    return bool(s.totals[GAIN] <= room and s.counters[COST] < cutoff)


@kernel
def probe(s: State, allowance: int) -> bool:
    """Rule out each literal that fails by propagation (Savelsbergh, 1994); False on a clash."""
    for literal in range(2 * len(s.value) - 1, -1, -1):
        if s.value[literal >> 1] == FREE and s.counters[WORK] < allowance:
            size = s.counters[SIZE]
            assign(s, literal)
            possible = propagate(s, math.inf)
            undo(s, size)
            if not possible:
                assign(s, literal ^ 1)
                if not propagate(s, math.inf):
                    return False
    return True
