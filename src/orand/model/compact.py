"""Factors that are never tabulated whole, and the constraints by name that become them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from orand.model.errors import InputError
from orand.model.variables import Name, Variables
from orand.runtime.arrays import Floats, Ints, Numbers

Scope: TypeAlias = Sequence[Name] | Name


def logarithm(weights: ArrayLike) -> Floats:
    """The natural logarithms of weights; that of zero is minus infinity."""
    with np.errstate(divide="ignore"):
        logs: Floats = np.log(np.asarray(weights, np.float64))
    return logs


class CompactFactor(ABC):
    """A formula, a relation, a noisy-MAX or a global constraint, over a model's variables."""

    scope: tuple[int, ...]
    text: str  # how messages call it
    is_soft = False  # whether it adds costs to a cost network, and does not only forbid

    def __str__(self) -> str:
        return self.text

    @abstractmethod
    def weight(self, world: Ints) -> float:
        """Its value at a full assignment. Zero forbids it, in cost networks too."""

    @abstractmethod
    def tabulate(self, sizes: Ints) -> Floats:
        """All its values, with an axis for each variable of its scope, for the small ones."""

    def log_weight(self, world: Ints) -> float:
        """The logarithm of `weight`. Engines read this, since a weight may underflow."""
        return float(logarithm(self.weight(world)))

    def log_table(self, sizes: Ints) -> Floats:
        return logarithm(self.tabulate(sizes))

    def cost(self, world: Ints) -> float:
        """What it adds to a cost network's tables at a full assignment; infinity forbids."""
        return 0 if self.weight(world) else math.inf

    def cost_table(self, sizes: Ints) -> Numbers:
        """All its costs, with an axis for each variable of its scope, for the small ones."""
        return np.where(self.tabulate(sizes), 0, math.inf)


class Constraint(ABC):
    """A constraint by the names of variables and states, not yet tied to a model."""

    @abstractmethod
    def bind(self, variables: Variables) -> CompactFactor:
        """The factor that it is in a model with these variables."""


def refuse_costs(factors: Iterable[CompactFactor]) -> None:
    """Raise an error if a factor that is to be evidence, or part of a product, has costs."""
    for factor in factors:
        if factor.is_soft:
            raise InputError(f"{factor} has costs, so it can only be a factor of a CostNetwork")
