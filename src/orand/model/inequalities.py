"""Linear inequalities over the states of variables, in whole numbers.

They carry all-different, cardinality, counting and knapsack constraints alike: a term adds its
weight to its inequality's total when its variable is in its state.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from orand.model.errors import InputError
from orand.runtime.arrays import Ints, distinct, ints, owners, runs, starts

REACH = 1 << 58  # of the sizes of an inequality's weights together; a bound this far is absent


class Inequalities(NamedTuple):
    """Inequality k keeps the total of its terms, `start[k]:start[k + 1]`, between two bounds.

    Its terms are sorted by variable and state. No two have the same state, and none weighs 0.
    """

    start: Ints
    variable: Ints
    state: Ints
    weight: Ints
    lower: Ints
    upper: Ints

    @classmethod
    def of(
        cls,
        inequality: ArrayLike,
        variable: ArrayLike,
        state: ArrayLike,
        weight: ArrayLike,
        lower: Sequence[int] | Ints,
        upper: Sequence[int] | Ints,
    ) -> "Inequalities":
        """From terms in any order, each with the number of its inequality. Repeated ones add up.

        The first four arguments broadcast. Weights and bounds may be Python's integers.
        """
        columns = np.broadcast_arrays(ints(inequality), ints(variable), ints(state), weight)
        owner, variables, states, weights = (column.ravel() for column in columns)
        if weights.dtype == object:
            weights = weights.clip(-2 * REACH, 2 * REACH)
        if np.bincount(owner, np.abs(weights.astype(np.float64))).max(initial=0) >= REACH:
            raise InputError(
                "the weights of a linear constraint add up to more than 2^58 of their last digit,"
                " which is the limit; round them to fewer digits"
            )
        order = np.lexsort((states, variables, owner))
        keys = np.stack([owner, variables, states])[:, order]
        first = np.flatnonzero(np.diff(keys, prepend=-1).any(axis=0))
        sums = np.diff(starts(weights[order])[np.append(first, len(order))])
        owner, variables, states = keys[:, first[sums != 0]]
        bounds = (ints(np.array(each, object).clip(-REACH, REACH)) for each in (lower, upper))
        start = starts(np.bincount(owner, minlength=len(lower)))
        return cls(start, variables, states, sums[sums != 0], *bounds)

    @classmethod
    def stacked(cls, parts: Iterable["Inequalities"]) -> "Inequalities":
        listed = [NO_INEQUALITIES, *parts]
        start = starts(np.concatenate([np.diff(part.start) for part in listed]))
        return cls(start, *map(np.concatenate, list(zip(*listed))[1:]))

    @property
    def number(self) -> int:
        return len(self.lower)

    def select(self, chosen: Ints) -> "Inequalities":
        start, terms = runs(self.start, chosen)
        columns = self.variable[terms], self.state[terms], self.weight[terms]
        return Inequalities(start, *columns, self.lower[chosen], self.upper[chosen])

    def totals(self, worlds: Ints) -> Ints:
        """The total of each inequality (first axis) in each world (a column of `worlds`)."""
        added = (worlds[self.variable] == self.state[:, None]) * self.weight[:, None]
        so_far = np.cumsum(np.pad(added, ((1, 0), (0, 0))), axis=0)
        return np.diff(so_far[self.start], axis=0)

    def groups(self) -> Ints:
        """Where the terms of each variable of each inequality begin, and then their number."""
        is_first = np.diff(self.variable, prepend=-1, append=-1) != 0
        is_first[self.start] = True
        return np.flatnonzero(is_first)

    def reach(self, sizes: Ints) -> tuple[Ints, Ints]:
        """The least and the greatest total that each inequality can have."""
        group = self.groups()
        has_zero = np.diff(group) < sizes[self.variable[group[:-1]]]
        bounds, ends = np.searchsorted(group, self.start), []
        for extreme in (np.minimum, np.maximum):
            own = extreme.reduceat(self.weight, group[:-1])
            ends.append(np.diff(starts(np.where(has_zero, extreme(own, 0), own))[bounds]))
        return ends[0], ends[1]

    def addends(self, index: int, sizes: Sequence[int] | Ints) -> dict[int, Ints]:
        """For each variable of one inequality, what each of its states adds to the total."""
        addends: dict[int, Ints] = {}
        terms = slice(self.start[index], self.start[index + 1])
        for variable, state, weight in zip(*(column[terms].tolist() for column in self[1:4])):
            if variable not in addends:
                addends[variable] = np.zeros(sizes[variable], np.int64)
            addends[variable][state] = weight
        return addends

    def with_implied_bounds(self, sizes: Ints) -> "Inequalities":
        """The same solutions, with the bounds tightened if every state is counted exactly once.

        The totals then add up to the number of variables. So n variables that differ and have n
        states take each state at least once.
        """
        scope = distinct(self.variable)
        states = self.variable * int(sizes.max(initial=0)) + self.state
        counted = len(states) == sizes[scope].sum() == len(distinct(states))
        if self.number < 2 or not counted or (self.weight != 1).any():
            return self
        lengths = np.bincount(owners(self.start), minlength=self.number)
        lower, upper = self.lower.clip(0, len(scope) + 1), self.upper.clip(-1, lengths)
        return self._replace(
            lower=np.maximum(lower, len(scope) - (upper.sum() - upper)),
            upper=np.minimum(upper, len(scope) - (lower.sum() - lower)),
        )


NO_INEQUALITIES = Inequalities(ints([0]), *[ints([])] * 5)
