"""The ways in which a user states a conditional distribution, and their translation to tables."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from orand.model.compact import CompactFactor, Scope
from orand.model.errors import InputError
from orand.model.states import State, meaning_of
from orand.model.tables import Tables, pack
from orand.model.variables import Variables, in_order
from orand.runtime.arrays import Floats, Ints, Numbers

ScopedArray: TypeAlias = tuple[list[int], Numbers]

_OFF_WORDS = frozenset((0, "no", "n", "false", "f", "off", "absent", "none", "negative"))


class CompactConditional(CompactFactor):
    """The distribution of `child` given its `parents`, kept without a table: a gate."""

    parents: tuple[int, ...]
    child: int  # which is the last of the scope

    @abstractmethod
    def renumbered(self, number: Ints) -> Self:
        """Return the same distribution in a model where variable v has the index `number[v]`."""


class Conditional(ABC):
    """A distribution by names, which a user gives in place of a pair (parents, probabilities)."""

    @abstractmethod
    def bind(self, variables: Variables, child: int) -> CompactConditional | ScopedArray:
        """Return it as a compact factor, or as a scope that ends in the child and a table."""


Distribution: TypeAlias = tuple[Scope, ArrayLike] | Conditional


def shaped(variables: Variables, scope: Scope, table: Any, dtype: Any) -> ScopedArray:
    """Return the indices of a user's scope, and the table as an array that fits them."""
    indices = variables.indices(in_order(scope, "a scope"))
    shape = tuple(variables.sizes[indices].tolist())

    def error(fault: str) -> InputError:
        return InputError(f"the table over ({', '.join(variables.each_name(indices))}) {fault}")

    try:
        array = np.array(table, dtype)
    except (TypeError, ValueError, OverflowError):
        raise error("is not a rectangular array of numbers") from None
    if array.shape != shape and array.shape != (math.prod(shape),):
        raise error(f"has shape {array.shape}, not {shape}")
    return indices, array


def conditionals_of(
    variables: Variables, distributions: Mapping[str, Distribution]
) -> tuple[Tables, list[CompactConditional]]:
    """Return the tables and the gates of a user's dict from each child to its distribution."""
    if not isinstance(distributions, Mapping):
        raise InputError("the tables must be a dict from each name to (parents, probabilities)")
    bound = [_bound(variables, child, given) for child, given in distributions.items()]
    tables = pack(variables.sizes, (own for own in bound if isinstance(own, tuple)), np.float64)
    return tables, [own for own in bound if not isinstance(own, tuple)]


def _bound(variables: Variables, child: str, given: Any) -> CompactConditional | ScopedArray:
    if isinstance(given, Conditional):
        return given.bind(variables, variables.index(child))
    if isinstance(given, tuple | list) and len(given) == 2 and isinstance(given[1], Iterable):
        parents = variables.each_name(variables.indices(in_order(given[0], "parents")))
        return shaped(variables, [*parents, child], given[1], np.float64)
    if hasattr(given, "columns") and hasattr(given, "index"):
        return _from_frame(variables, variables.index(child), given)
    raise InputError(f"the table of {child!r} must be a pair: (parents, probabilities)")


def _from_frame(variables: Variables, child: int, frame: Any) -> ScopedArray:
    """Return the table of a pandas frame whose index is the parents and whose columns are the
    child's states. Both are matched by their labels, in any order."""
    parents = [name for name in frame.index.names if name is not None]
    scope = [*variables.indices(parents), child]
    labels = [*map(frame.index.get_level_values, parents), frame.columns]
    *rows, columns = (
        np.array([variables.state_index(v, label, within=False) for label in own], np.int64)
        for v, own in zip(scope, labels)
    )
    shape = variables.sizes[scope].tolist()
    if frame.size == math.prod(shape):
        table: Floats = np.full(shape, np.nan)
        entries = shaped(variables, list(variables.each_name(scope)), np.ravel(frame), np.float64)
        table[(*(row[:, None] for row in rows), columns[None, :])] = entries[1].reshape(frame.shape)
        if not np.isnan(table).any():
            return scope, table
    raise InputError(
        f"the frame for {variables.name(child)!r} needs a number for each of its states, in one row"
        " for each combination of its parents' states, which its index names"
    )


def means_off(state: str) -> bool:
    """Return whether a state's name is one of the usual words for "off"."""
    return meaning_of(state) in _OFF_WORDS


def off_state(variables: Variables, variable: int, off: Mapping[str, State], gate: str) -> int:
    """Return which of a variable's two states is "off": the one in `off`, or else by its name."""
    name, states = variables.name(variable), variables.states(variable)
    if len(states) != 2:
        raise InputError(f"{gate} needs two states of {name!r}, not {len(states)}")
    if name in off:
        return variables.state_index(variable, off[name])
    found = [*map(means_off, states)]
    if sum(found) != 1:
        raise InputError(f"say which state of {name!r} is off: off={{{name!r}: ...}}")
    return found.index(True)
