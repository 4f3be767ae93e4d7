"""Variables, their states, and the translation between names and indices."""

import functools
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar, Union

import numpy as np
from numpy.typing import ArrayLike

from orand.model.errors import InputError, suggestion
from orand.model.states import State, find_state, levels_of, values_of
from orand.runtime.arrays import Ints, ints, starts
from orand.runtime.lazy import cached_property

Name: TypeAlias = str | int  # an integer stands for its digits
Domains: TypeAlias = Union["Variables", Mapping[str, Iterable[State] | int]]

T = TypeVar("T")

_GIVEN = "evidence goes after --given (in Python, given=)"
_FEW = 256  # states, whose names are worth keeping
MAX_STATES = 1 << 28  # of all variables together


class Variable(NamedTuple):
    """A variable's name, and its states as they were declared."""

    name: str
    states: tuple[State, ...]

    @property
    def state_names(self) -> tuple[str, ...]:
        """The states as text, which is how files, formulas and JSON spell them."""
        return tuple(map(str, self.states))

    def find(self, state: object) -> int | None:
        """The index of the state that a name, a value or a number means, or None."""
        return find_state(self.state_names, self.states, state)


@functools.lru_cache(maxsize=256)
def _digits(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count)))


def _repeated(names: Sequence[str]) -> str | None:
    return Counter(names).most_common(1)[0][0] if len(set(names)) < len(names) else None


def _domain(name: object, domain: object) -> Sequence[Any] | int:
    if isinstance(domain, int | np.integer):
        return int(domain)
    if not isinstance(domain, Iterable) and (levels := levels_of(domain)) is not None:
        return levels
    if isinstance(domain, str) or not isinstance(domain, Iterable):
        raise InputError(f"the states of {name!r} must be a list or a count, not {domain!r}")
    if isinstance(domain, tuple):
        return domain
    return tuple(in_order(domain, f"the states of {name!r}"))


def as_list(given: Any) -> list[Any]:
    """Return several things as a new list, and a text or any other one thing as a list of that."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def in_order(names: T, what: str) -> T:
    """Return the names, but refuse a set: the axes and entries of a table follow their order."""
    if isinstance(names, set | frozenset) and len(names) > 1:
        raise InputError(f"{what} must be a list: a set has no order")
    return names


class Variables:
    """The variables of a model, in order. Iterating gives each one's `name` and `states`.

    Engines know a variable and a state by its index; the methods here translate. Names that are
    mere numbers are made on demand.

    Examples
    --------
    >>> variables = orand.MarkovNetwork({"rain": [False, True], "die": 3}, []).variables
    >>> variables.names, variables["rain"].states, variables["die"].states
    (('rain', 'die'), (False, True), ('0', '1', '2'))
    """

    def __init__(
        self,
        sizes: ArrayLike,
        names: Sequence[str] | None = None,
        states: Sequence[tuple[str, ...]] | None = None,
        *,
        first: int = 0,
        values: Mapping[int, tuple[State, ...]] | None = None,
    ) -> None:
        """Without `names`, variables are numbered from `first`; without `states`, states from 0.

        `states` are names; `values` holds the states of those variables whose states are not text.
        """
        self.sizes: Ints = ints(sizes)
        self._names, self._states, self._first = names, states, first
        self._values = values or {}
        if len(self) and self.sizes.min() < 1:
            raise InputError(f"variable {self.name(int(self.sizes.argmin()))!r} has no states")
        if self.sizes.sum(dtype=float) > MAX_STATES:
            raise InputError(f"the variables have more than {MAX_STATES:,} states in all")
        if names is not None and (name := _repeated(names)) is not None:
            raise InputError(f"two variables are called {name!r}")
        for labels in dict.fromkeys(states or ()):
            if states and (label := _repeated(labels)) is not None:
                name = self.name(states.index(labels))
                raise InputError(f"variable {name!r} has two states called {label!r}")

    @classmethod
    def of(cls, domains: Domains) -> "Variables":
        """Return the variables of a dict from each name to its states, or to their number."""
        if isinstance(domains, Variables):
            return domains
        if not isinstance(domains, Mapping):
            raise InputError("the variables must be a dict from each name to its states")
        listed = [_domain(name, domain) for name, domain in domains.items()]
        sizes = [own if isinstance(own, int) else len(own) for own in listed]
        clipped = [max(min(size, MAX_STATES + 1), 0) for size in sizes]
        counted = cls(clipped, list(map(str, domains)))
        if all(isinstance(own, int) for own in listed):
            return counted
        states, values = [], {}
        for variable, own in enumerate(listed):
            states.append(names := _digits(own) if isinstance(own, int) else tuple(map(str, own)))
            if not isinstance(own, int) and (typed := values_of(own, names)) is not names:
                values[variable] = typed
        return cls(sizes, counted.names, states, values=values)

    def __len__(self) -> int:
        return len(self.sizes)

    def __iter__(self) -> Iterator[Variable]:
        return map(Variable, self.each_name(), self.each_values())

    def __getitem__(self, name: Name) -> Variable:
        index = self.index(name)
        return Variable(self.name(index), self.values(index))

    def __contains__(self, name: object) -> bool:
        return self._find(str(name)) is not None

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Variables) or not np.array_equal(self.sizes, other.sizes):
            return False
        names = (self._names, self._first) == (other._names, other._first)
        return (names or all(a == b for a, b in zip(self.each_name(), other.each_name()))) and (
            self._states == other._states
            or all(a == b for a, b in zip(self.each_states(), other.each_states()))
        )

    def __repr__(self) -> str:
        return f"<{len(self)} variables>"

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.each_name() if self._names is None else self._names)

    @cached_property
    def state_start(self) -> Ints:
        """Where each variable begins in an array with an entry for every state."""
        return starts(self.sizes)

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.each_name())}

    def _find(self, name: str) -> int | None:
        if self._names is not None:
            return self._indices.get(name)
        index = int(name) - self._first if name.isdecimal() and len(name) < 20 else -1
        return index if 0 <= index < len(self) and self.name(index) == name else None

    @property
    def numbered(self) -> bool:
        """Whether a format without names would call everything the same."""
        return self == Variables(self.sizes)

    def each_name(self, chosen: Iterable[int] | None = None) -> Iterator[str]:
        """Return the names of the chosen variables, or of all, one at a time."""
        chosen = range(len(self)) if chosen is None else chosen
        if self._names is None:
            return map(str, map(self._first.__add__, chosen) if self._first else chosen)
        return map(self._names.__getitem__, chosen)

    def each_states(self, chosen: Iterable[int] | None = None) -> Iterator[tuple[str, ...]]:
        """Return the names of the states of each chosen variable, or of each of all."""
        chosen = range(len(self)) if chosen is None else chosen
        if self._states is None:
            return map(_digits, map(self.sizes.data.__getitem__, chosen))
        return map(self._states.__getitem__, chosen)

    def each_values(self, chosen: Iterable[int] | None = None) -> Iterator[tuple[State, ...]]:
        """Return the states of each chosen variable, or of each of all, as they were declared."""
        if not self._values:
            return self.each_states(chosen)
        return map(self.values, range(len(self)) if chosen is None else chosen)

    def values(self, variable: int) -> tuple[State, ...]:
        """Return a variable's states as they were declared."""
        return self._values.get(variable) or self.states(variable)

    @property
    def typed(self) -> Collection[int]:
        """The variables whose states are more than their names."""
        return self._values.keys()

    def name(self, variable: int) -> str:
        return str(variable + self._first) if self._names is None else self._names[variable]

    def states(self, variable: int) -> tuple[str, ...]:
        """Return the names of a variable's states."""
        if self._states is None:
            return _digits(int(self.sizes[variable]))
        return self._states[variable]

    def index(self, name: Name) -> int:
        """Return a variable's index, or refuse an unknown name with a suggestion."""
        index = self._find(str(name))
        if index is None:
            is_evidence = "=" in str(name) and str(name).partition("=")[0] in self
            hint = f"; {_GIVEN}" if is_evidence else suggestion(str(name), self.each_name())
            raise InputError(f"the model has no variable {str(name)!r}{hint}")
        return index

    def indices(self, names: Iterable[Name] | Name) -> list[int]:
        """Return the indices of several distinct variables, or of one."""
        if isinstance(names, Mapping) or hasattr(names, "columns"):
            kind = "dict" if isinstance(names, Mapping) else "data frame"
            raise InputError(f"variables are named in a list, not in a {kind}; {_GIVEN}")
        if not isinstance(names, str | int | np.integer | Iterable):
            raise InputError(f"variables are named in a list, not by {names!r}")
        listed = as_list(names)
        if (name := _repeated([str(name) for name in listed])) is not None:
            raise InputError(f"variable {name!r} is named twice")
        return [self.index(name) for name in listed]

    def find_state(self, variable: int, state: object, *, within: bool = True) -> int | None:
        """Return the index of the state that a name, a value or a number means, or None."""
        return find_state(self.states(variable), self.values(variable), state, within)

    def state_index(self, variable: int, state: object, *, within: bool = True) -> int:
        """Return what `find_state` does, but refuse an unknown state."""
        if (place := self.find_state(variable, state, within=within)) is None:
            hint = suggestion(str(state), self.states(variable))
            raise InputError(f"variable {self.name(variable)!r} has no state {str(state)!r}{hint}")
        return place

    def labels(self, chosen: Ints, states: Ints) -> list[str]:
        """Return the names of these states, of which each chosen variable has one."""
        if self._states is None:
            most = int(states.max(initial=0))
            return list(map(_digits(_FEW).__getitem__ if most < _FEW else str, states.tolist()))
        own = map(self._states.__getitem__, chosen.tolist())
        return list(map(tuple.__getitem__, own, states.tolist()))

    def values_at(self, chosen: Ints, states: Ints) -> Sequence[State]:
        """Return what `labels` does, with each state as it was declared."""
        if not self._values:
            return self.labels(chosen, states)
        return list(map(tuple.__getitem__, self.each_values(chosen.tolist()), states.tolist()))

    def named(self, world: Ints) -> dict[str, State]:
        """Return a world as a dict from each variable's name to its state."""
        return dict(zip(self.names, map(tuple.__getitem__, self.each_values(), world.tolist())))
