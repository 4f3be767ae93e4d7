"""Noisy-MAX and noisy-OR (Pearl, 1988; Henrion, 1989; Díez, 1993).

Each cause, and a leak, independently proposes a level of the effect, which takes the highest.
"""

import copy
import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from orand.model.conditionals import CompactConditional, Conditional, off_state
from orand.model.errors import InputError
from orand.model.networks import ROW_TOLERANCE, logarithm
from orand.model.variables import Name, Variables
from orand.runtime.arrays import Floats, Ints, ints


def highest(first: Floats, second: Floats) -> Floats:
    """Return the distribution of the higher of two independent levels, which run along the last
    axis.

    Nothing is subtracted, so a tiny probability keeps all its digits.
    """
    below = np.zeros_like(first)
    below[..., 1:] = np.cumsum(first[..., :-1], axis=-1)
    return first * np.cumsum(second, axis=-1) + below * second


def log_highest(first: Floats, second: Floats) -> Floats:
    """Return `highest` in logarithms, in which a product over many causes cannot underflow."""
    below = np.full_like(first, -np.inf)
    below[..., 1:] = np.logaddexp.accumulate(first[..., :-1], axis=-1)
    return np.logaddexp(first + np.logaddexp.accumulate(second, axis=-1), below + second)


class NoisyMaxFactor(CompactConditional):
    """The conditional distribution of `child`.

    `effects[i][s]` is the distribution that parent i proposes in its state s, and `leak` is that
    of the leak. Both are given over the child's states, and kept over `levels`, which lists those
    states from "off" upwards.
    """

    def __init__(
        self,
        variables: Variables,
        parents: Sequence[int],
        child: int,
        effects: Sequence[ArrayLike],
        leak: ArrayLike,
        levels: ArrayLike,
        tolerance: float = ROW_TOLERANCE,
    ) -> None:
        self.parents, self.child, self.levels = tuple(parents), child, ints(levels)
        self.scope, self.text = (*parents, child), f"the noisy-MAX of {variables.name(child)!r}"
        count, self._tolerance = int(variables.sizes[child]), tolerance
        if len(set(self.scope)) < len(self.scope):
            raise InputError(f"{self} names a variable twice")
        if len(effects) != len(parents) or sorted(self.levels.tolist()) != list(range(count)):
            raise InputError(f"{self} needs a table for each parent, and a level for each state")
        self.leak = self._rows(leak, (count,), "its leak")
        self.effects = tuple(
            self._rows(effect, (int(variables.sizes[parent]), count), repr(variables.name(parent)))
            for parent, effect in zip(parents, effects)
        )

    def renumbered(self, number: Ints) -> Self:
        factor = copy.copy(self)
        factor.scope = tuple(number[list(self.scope)].tolist())
        factor.parents, factor.child = factor.scope[:-1], factor.scope[-1]
        return factor

    def weight(self, world: Ints) -> float:
        return math.exp(self.log_weight(world))

    def log_weight(self, world: Ints) -> float:
        proposed = [effect[world[parent]] for parent, effect in zip(self.parents, self.effects)]
        logs = functools.reduce(log_highest, logarithm([self.leak, *proposed]))
        return float(self.by_state(logs)[world[self.child]])

    def tabulate(self, sizes: Ints) -> Floats:
        table = self.leak
        for effect in self.effects:
            table = highest(table[..., None, :], effect)
        return self.by_state(table)

    def log_table(self, sizes: Ints) -> Floats:
        table = logarithm(self.leak)
        for effect in self.effects:
            table = log_highest(table[..., None, :], logarithm(effect))
        return self.by_state(table)

    def by_state(self, table: Floats) -> Floats:
        """Reorder a table's last axis from the order of the levels to that of the states."""
        return table[..., np.argsort(self.levels)]

    def _rows(self, table: ArrayLike, shape: tuple[int, ...], whose: str) -> Floats:
        try:
            rows = np.array(table, np.float64)
        except (TypeError, ValueError):
            rows = np.empty(0)
        if rows.shape != shape:
            raise InputError(f"{self} needs an array of numbers of shape {shape} for {whose}")
        sums = rows.sum(axis=-1, keepdims=True)
        if not ((rows >= 0).all() and (np.abs(sums - 1) <= self._tolerance + 1e-12).all()):
            raise InputError(f"{self} needs probabilities that sum to 1 for {whose}")
        rescaled: Floats = (rows / sums)[..., self.levels]
        return rescaled


class NoisyMax(Conditional):
    """In place of a table of a `BayesianNetwork`: the effect takes the highest level proposed.

    Parameters
    ----------
    causes
        For each parent, a row for each of its states: the distribution of the effect if that cause
        acted alone. Columns follow the effect's states.
    leak
        The distribution of the effect with no cause at all. By default it is then off.
    levels
        The effect's states from "off" upwards. The default is the order in which they are declared.

    Examples
    --------
    >>> ward = orand.BayesianNetwork(
    ...     {"flu": ["no", "yes"], "fever": ["none", "mild", "high"]},
    ...     {"flu": ([], [0.9, 0.1]), "fever": NoisyMax({"flu": [[1, 0, 0], [0.2, 0.3, 0.5]]})},
    ... )
    >>> round(orand.marginals(ward)["fever"]["high"], 4)
    0.05
    """

    def __init__(
        self,
        causes: Mapping[Any, ArrayLike],
        leak: ArrayLike | None = None,
        *,
        levels: Sequence[Name] | None = None,
    ) -> None:
        self._causes, self._leak, self._levels = dict(causes), leak, levels

    def bind(self, variables: Variables, child: int) -> NoisyMaxFactor:
        count = int(variables.sizes[child])
        named = self._levels or variables.states(child)
        levels = [variables.state_index(child, state) for state in named]
        leak = np.eye(count)[levels[0]] if self._leak is None else self._leak
        parents, effects = variables.indices(list(self._causes)), list(self._causes.values())
        return NoisyMaxFactor(variables, parents, child, effects, leak, levels)


class NoisyOr(Conditional):
    """In place of a table of a `BayesianNetwork`: each cause that is on may turn the effect on.

    The effect and its causes have two states. "Off" is the one called no, false, off, absent, none,
    negative or 0, wherever it stands.

    Parameters
    ----------
    causes
        For each parent, the probability that it alone turns the effect on.
    leak
        The probability that the effect is on with no cause at all.
    off
        The state that is off, for each variable whose states have other names.

    Examples
    --------
    >>> ward = orand.BayesianNetwork(
    ...     {"flu": ["no", "yes"], "cough": ["no", "yes"]},
    ...     {"flu": ([], [0.9, 0.1]), "cough": NoisyOr({"flu": 0.8}, leak=0.05)},
    ... )
    >>> round(orand.marginals(ward, given="flu=yes")["cough"]["yes"], 4)
    0.81
    """

    def __init__(
        self,
        causes: Mapping[Any, float],
        leak: float = 0.0,
        *,
        off: Mapping[Any, Name] | None = None,
    ) -> None:
        self._causes, self._leak = dict(causes), leak
        self._off = {str(name): state for name, state in (off or {}).items()}

    def bind(self, variables: Variables, child: int) -> NoisyMaxFactor:
        for chance in (self._leak, *self._causes.values()):
            if not isinstance(chance, int | float | np.number) or not 0 <= chance <= 1:
                name = variables.name(child)
                raise InputError(f"the noisy-OR of {name!r} needs probabilities, not {chance!r}")
        off = off_state(variables, child, self._off, "a noisy-OR")
        levels = [off, 1 - off]  # which is its own inverse
        parents, effects = variables.indices(list(self._causes)), []
        for parent, chance in zip(parents, self._causes.values()):
            rows = np.array([[1.0, 0.0], [1 - chance, chance]])[:, levels]
            is_reversed = off_state(variables, parent, self._off, "a noisy-OR")
            effects.append(rows[::-1] if is_reversed else rows)
        leak = np.array([1 - self._leak, self._leak])[levels]
        return NoisyMaxFactor(variables, parents, child, effects, leak, levels)
