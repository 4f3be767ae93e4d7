"""The view of tables and primitives as a 0-1 program, from which clauses are made.

A variable of two states is one Boolean, and any other has a Boolean for each state, of which
exactly one holds. Forbidden pairs merge into cliques. A table with few bad entries has a clause for
each; any other has a Boolean for each possible entry, tied to the states by sums. An automaton is a
flow along its arcs. Both of those have the tightest relaxation that the factor alone allows.

Every feasible world is the lift of a solution of the same cost, and no solution lifts to a world
that is infeasible or costs more.
"""

import numpy as np

from orand.model import batches
from orand.model.cnf import Clauses
from orand.model.inequalities import REACH, Inequalities
from orand.model.tables import Tables
from orand.problem.cliques import Conflicts
from orand.problem.knapsacks import BooleanView, Knapsacks, Program, run_sums
from orand.problem.primitives import Layer, Primitives
from orand.problem.wide_inequalities import ROOM
from orand.runtime.arrays import TOP, Flags, Ints, full, ints, owners, runs, starts, zeros
from orand.runtime.stopping import heed

_SPARE_PAIRS = 200_000  # of the states of one variable, which make cliques larger
_NEVER = -1  # the literal of a state that is not allowed
_ENTRIES_A_CLAUSE = 4  # possible entries that are worth as much as the clause of one bad entry


def terms_of(tables: Tables, primitives: Primitives, cutoff: int = TOP) -> int:
    """About how many terms `as_program` would write."""
    arities, lengths = np.diff(tables.scope_start), np.diff(tables.start)
    bad, forbidden = (
        np.add.reduceat(flags, tables.start[:-1], dtype=np.int64)
        for flags in (tables.values > 0, tables.values >= cutoff)
    )
    entries = np.minimum(_ENTRIES_A_CLAUSE * bad, lengths - forbidden)
    own = np.where((arities == 2) & (bad == forbidden), bad // 2, (arities + 1) * entries)
    arcs = sum(layer.following.size for layers in primitives.automata for layer in layers)
    terms = sum(len(part.weight) for part in primitives.inequalities)
    return int(own.sum() + tables.sizes.sum()) + 4 * arcs + terms


def as_program(
    tables: Tables, allowed: Flags, primitives: Primitives, cutoff: int = TOP, unique: bool = True
) -> BooleanView | None:
    """The problem as a 0-1 program, without the entries that reach the cutoff.

    With `unique` no two solutions lift to the same world, as a list of the best needs.
    None if the costs of all its Booleans together would not fit 59 bits.
    """
    encoder = _Encoder(tables, allowed, min(cutoff, TOP))
    parts = (part.with_implied_bounds(tables.sizes) for part in primitives.inequalities)
    encoder.add_inequalities(Inequalities.stacked(parts))
    for _, part in batches.parts(tables):
        heed()
        arities, is_priced = np.diff(part.scope_start), (part.values > 0) & (part.values < cutoff)
        is_hard_pair = (arities == 2) & ~np.logical_or.reduceat(is_priced, part.start[:-1])
        encoder.add_hard_pairs(part, is_hard_pair)
        encoder.add_tables(part.select(np.flatnonzero((arities > 1) & ~is_hard_pair)), unique)
    for layers in primitives.automata:
        encoder.add_flow(layers)
    return encoder.view()


class _Encoder:
    """States are numbered through all variables. A literal is as in `Knapsacks`."""

    def __init__(self, tables: Tables, allowed: Flags, cutoff: int) -> None:
        self._cutoff = cutoff
        self._first = starts(tables.sizes)
        self._owner = owners(self._first)
        self._costs = zeros(len(allowed))  # of each state
        constants, unary = (
            tables.select(np.flatnonzero(np.diff(tables.scope_start) == k)) for k in (0, 1)
        )
        self._constant = sum(constants.values.tolist())
        self._charge(runs(self._first, unary.scope)[1], unary.values)
        self._allowed = allowed & (self._costs < cutoff)
        states = np.flatnonzero(self._allowed)
        owner = self._owner[states]
        counts = np.bincount(owner, minlength=len(tables.sizes))
        is_second = (counts[owner] == 2) & (np.diff(owner, prepend=-1) == 0)
        self._literal = full(len(allowed), _NEVER)
        self._literal[states] = 2 * np.cumsum(~is_second) - 1 - is_second
        self._columns = len(states) - int(is_second.sum())
        self._added_costs: list[Ints] = []  # of the Booleans after those of the states
        self._terms: list[tuple[Ints, Ints, Ints, Ints, Ints]] = []
        self._count = 0  # of inequalities
        self._add(self._owner, self._literal, 1, full(len(counts), 1), 1)

    def add_inequalities(self, inequalities: Inequalities) -> None:
        literals = self._literal[self._first[inequalities.variable] + inequalities.state]
        self._add(owners(inequalities.start), literals, *inequalities[3:])

    def add_hard_pairs(self, tables: Tables, chosen: Flags) -> None:
        """Add tables of two variables that only forbid, without reading what they allow."""
        entry = np.flatnonzero(tables.values >= self._cutoff)
        table = np.searchsorted(tables.start, entry, side="right") - 1
        entry, table = entry[chosen[table]], table[chosen[table]]
        scopes = tables.scope[tables.scope_start[table, None] + np.arange(2)]
        states = np.divmod(entry - tables.start[table], tables.sizes[scopes[:, 1]])
        literals = self._literal[self._first[scopes] + np.column_stack(states)]
        literals = literals[(literals != _NEVER).all(axis=1)].ravel()
        start = np.arange(0, len(literals) + 1, 2)
        self._add_clauses(start, literals, full(len(start) - 1, _NEVER), unique=False)

    def add_tables(self, tables: Tables, unique: bool) -> None:
        """Add tables of several variables. A term is one variable's state in one entry."""
        table = owners(tables.start)
        start, places, state = tables.states_of(np.arange(len(table)))
        entry = owners(start)
        slot_start, slot_state = runs(self._first, tables.scope)  # A slot is a state of a place.
        slot = slot_start[places] + state
        is_live = run_sums(~self._allowed[slot_state[slot]], start) == 0
        possible, costs = is_live & (tables.values < self._cutoff), tables.values.copy()
        arities = np.diff(tables.scope_start)
        for axis in range(arities.max(initial=0)):
            own = np.flatnonzero(possible & (arities[table] > axis))
            least = full(len(slot_state), TOP)
            np.minimum.at(least, slot[start[own] + axis], costs[own])
            costs[own] -= least[slot[start[own] + axis]]
            self._charge(slot_state, least % TOP)
        is_bad = is_live & (costs > 0)
        good, bad, priced = (
            run_sums(each, tables.start) for each in (possible, is_bad, is_bad & possible)
        )
        # Cliques are as tight as entries for a hard pair, and clauses for a pair of Booleans.
        is_plain = (arities == 2) & ((priced == 0) | (np.diff(tables.start) <= 4))
        is_listed = (good <= _ENTRIES_A_CLAUSE * bad) & ~is_plain
        own = full(len(table), _NEVER)
        has_own = possible & (is_listed[table] | is_bad)
        own[has_own] = self._new(costs[has_own])
        literal = self._literal[slot_state]
        slots = np.flatnonzero(is_listed[owners(tables.scope_start)][owners(slot_start)])
        terms = is_listed[table[entry]]
        signs = np.repeat([1, -1], [int(terms.sum()), len(slots)])
        owner = np.append(np.searchsorted(slots, slot[terms]), np.arange(len(slots)))
        self._add(owner, np.append(own[entry[terms]], literal[slots]), signs, zeros(len(slots)), 0)
        chosen = np.flatnonzero(is_bad & ~is_listed[table])
        start, terms = runs(start, chosen)
        self._add_clauses(start, literal[slot[terms]], own[chosen], unique)

    def _add_clauses(self, start: Ints, literals: Ints, excuses: Ints, unique: bool) -> None:
        """Keep each run of literals from holding together, unless its excuse does."""
        owner, count = owners(start), len(excuses)
        signs = np.repeat([1, -1], [len(literals), count])
        terms = np.append(owner, np.arange(count)), np.append(literals, excuses), signs
        self._add(*terms, full(count, -REACH), np.diff(start) - 1)
        if unique:  # An excuse holds only where its entry does.
            pairs = np.column_stack([excuses[owner], literals])[excuses[owner] != _NEVER]
            owner, signs = np.arange(pairs.size) // 2, np.tile([1, -1], len(pairs))
            self._add(owner, pairs.ravel(), signs, full(len(pairs), -REACH), 0)

    def add_flow(self, layers: list[Layer]) -> None:
        arriving, heads = zeros(0), zeros(0)
        for layer in layers:
            heed()
            allowed = self._own(self._allowed, layer.variable)
            tails, states = np.nonzero((layer.following >= 0) & allowed)
            arcs = self._new(zeros(len(tails)))
            self._add_sums(layer.variable, states, arcs)
            if layer.output >= 0:
                self._add_sums(layer.output, layer.written[tails, states], arcs)
            if len(layer.following) > 1:
                signs = np.repeat([1, -1], [len(arcs), len(arriving)])
                balance = zeros(len(layer.following))
                self._add(np.append(tails, heads), np.append(arcs, arriving), signs, balance, 0)
            arriving, heads = arcs, layer.following[tails, states]

    def view(self) -> BooleanView | None:
        allowed, first, literal = self._allowed, self._first, self._literal
        least = np.minimum.reduceat(np.where(allowed, self._costs, TOP), first[:-1])
        prices = zeros(2 * self._columns)
        prices[literal[allowed]] = (self._costs - least[self._owner])[allowed]
        added = np.concatenate([zeros(0), *self._added_costs])
        prices[1::2][self._columns - len(added) :] = added
        if prices.sum(dtype=np.float64) >= ROOM:
            return None
        flipped = ints(prices[::2] > 0)
        states = np.flatnonzero(allowed)
        column, value = literal[states] >> 1, (literal[states] & 1) ^ flipped[literal[states] >> 1]

        def lift(values: Ints) -> Ints:
            world: Ints = states[values[column] == value] - first[:-1]
            return world

        knapsacks = self._knapsacks().negating(flipped)
        conflicts = Conflicts(knapsacks, self._columns, len(knapsacks.literal) + _SPARE_PAIRS)
        program = Program(prices[::2] + prices[1::2], conflicts.merged())
        return BooleanView(program, min(self._constant + sum(least.tolist()), TOP), lift)

    def _own(self, of_states: Ints | Flags, variable: int) -> Ints | Flags:
        return of_states[self._first[variable] : self._first[variable + 1]]

    def _charge(self, states: Ints, costs: Ints) -> None:
        """Add costs to states, which may repeat. Floats show which sums would overflow."""
        sums = self._costs + np.bincount(states, costs, len(self._costs))
        np.add.at(self._costs, states, costs)
        self._costs = np.where(sums < 2 * TOP, np.minimum(self._costs, TOP), TOP)

    def _new(self, costs: Ints) -> Ints:
        """Add Booleans of these costs, and return the literals that say they are true."""
        self._added_costs.append(costs)
        self._columns += len(costs)
        return 2 * np.arange(self._columns - len(costs), self._columns) + 1

    def _add(
        self, owner: Ints, literals: Ints, weights: Ints | int, lower: Ints, upper: Ints | int
    ) -> None:
        """Add inequalities, of which the k-th has the terms whose owner is k."""
        weights, upper = full(len(owner), 0) + weights, 0 * lower + upper
        self._terms.append((owner + self._count, literals, weights, lower, upper))
        self._count += len(lower)

    def _add_sums(self, variable: int, states: Ints, literals: Ints) -> None:
        """Say that a variable has a state exactly when one of the literals of that state holds."""
        own = self._own(self._literal, variable)
        signs = np.repeat([1, -1], [len(states), len(own)])
        owner = np.append(states, np.arange(len(own)))
        self._add(owner, np.append(literals, own), signs, zeros(len(own)), 0)

    def _knapsacks(self) -> Knapsacks:
        owner, literal, weight, lower, upper = map(np.concatenate, zip(*self._terms))
        owner, literal, weight = (column[literal != _NEVER] for column in (owner, literal, weight))
        # The literal "x is 0" weighs w as the constant w less w times x.
        constant = zeros(self._count)
        np.add.at(constant, owner, weight * (~literal & 1))
        signed, none = np.where(literal & 1, weight, -weight), zeros(self._count)
        start, column, _, weight, *_ = Inequalities.of(owner, literal >> 1, 1, signed, none, none)
        below = Knapsacks.of_terms(start, column, weight, upper - constant, lower == upper)
        above = Knapsacks.of_terms(start, column, -weight, constant - lower, lower == upper)
        kept = below.joined(above.select(np.flatnonzero(lower != upper))).tightened()
        # An inequality that has no room is a unit clause for each term, or the empty clause.
        is_full = kept.capacity <= 0
        units = kept.select(np.flatnonzero(is_full)).literal
        is_broken = ((kept.capacity < 0) | (kept.exact & (kept.capacity > kept.totals()))).any()
        start = np.append(zeros(int(is_broken)), np.arange(len(units) + 1))
        clauses = Clauses(start, ((units >> 1) + 1) * (1 - 2 * (units & 1)))
        return kept.select(np.flatnonzero(~is_full)).joined(Knapsacks.of_clauses(clauses))
