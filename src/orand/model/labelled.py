"""One table of a model, read by the names of its variables and states."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from orand.model.columns import Cells
from orand.model.conditionals import Conditional, ScopedArray
from orand.model.errors import InputError
from orand.model.listing import Worlds, first_worlds, unused
from orand.model.report import Report, Shown, Table
from orand.model.states import State, meaning_of
from orand.model.variables import Variable, Variables
from orand.runtime.arrays import Floats, Numbers

if TYPE_CHECKING:
    import pandas as pd


class LabelledTable(Shown, Conditional):
    """The probabilities or the utilities of one node, which `model.table(name)` gives.

    Index it with a dict of states, or with a state of its first variable. That gives the table of
    the variables that are left, or a number if none is. It also acts as a read-only NumPy array.

    Attributes
    ----------
    name
        The node's name.
    scope
        The variable of each axis: the parents, and then the node itself unless it is a utility.
    values
        The array.

    Examples
    --------
    >>> table = orand.load("examples/clinic.bif").table("fever")
    >>> table.scope, table[{"flu": "yes"}]["high"] == table[{"flu": "yes", "fever": "high"}]
    (('flu', 'fever'), True)
    """

    def __init__(
        self, name: str, axes: Sequence[Variable], values: Floats, given: str = ""
    ) -> None:
        """`given` names the states that indexing has fixed."""
        self.name, self.values, self._given = name, values.view(), given
        self.values.flags.writeable = False
        self._axes = Variables.of(dict(axes))
        self.scope = self._axes.names

    def __getitem__(self, where: Mapping[Any, State] | State) -> Any:
        places, axes = self._places(where), self._axes
        left = [variable for variable, place in zip(axes, places) if isinstance(place, slice)]
        if not left:
            return float(self.values[places])
        fixed = [
            f"{axes.name(axis)}={axes.states(axis)[place]}"
            for axis, place in enumerate(places)
            if isinstance(place, int)
        ]
        given = ", ".join(filter(None, [self._given, *fixed]))
        return LabelledTable(self.name, left, self.values[places], given)

    def __setitem__(self, where: object, values: object) -> None:
        changed = f"model.table({self.name!r}).replace(where, values)"
        raise TypeError(
            f"a model never changes; use model.edit(tables={{{self.name!r}: {changed}}})"
        )

    def replace(self, where: Mapping[Any, State], values: ArrayLike) -> "LabelledTable":
        """Return a copy, for `model.edit`, in which `table[where]` holds these values."""
        changed, places = self.values.copy(), self._places(where)
        try:
            changed[places] = values
        except (TypeError, ValueError):
            shape = np.shape(changed[places])
            raise InputError(f"this part of the table needs numbers of shape {shape}") from None
        return LabelledTable(self.name, list(self._axes), changed, self._given)

    def _places(self, where: Mapping[Any, State] | State) -> tuple[int | slice, ...]:
        """Return the index of `values` that some states stand for."""
        axes = self._axes
        places: list[int | slice] = [slice(None)] * len(axes)
        if isinstance(where, Mapping) or not len(axes):
            for name, state in where.items() if isinstance(where, Mapping) else [(where, where)]:
                if name not in axes:
                    fault = f"the table of {self.name!r} is over ({', '.join(self.scope)})"
                    raise InputError(f"{fault}, and has no variable {str(name)!r}")
                places[axes.index(str(name))] = axes.state_index(axes.index(str(name)), state)
        elif type(where) is int and self._is_place(where):
            places[0] = where % len(self)
        else:
            places[0] = axes.state_index(0, where, within=False)
        return tuple(places)

    def _is_place(self, number: int) -> bool:
        """Whether a whole number is a place along the first axis, since no state there is one."""
        meanings = map(meaning_of, self._axes.states(0))
        numeric = 0 in self._axes.typed or any(isinstance(own, int | float) for own in meanings)
        return not numeric and -len(self) <= number < len(self)

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[Any]:
        return (self[name] for name in self._axes.states(0))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Numbers:
        return np.array(self.values, dtype)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, LabelledTable):
            return self.tolist() == other if isinstance(other, list) else NotImplemented
        return self._axes == other._axes and np.array_equal(self.values, other.values)

    def __repr__(self) -> str:
        return self._repr_mimebundle_()["text/plain"]

    def tolist(self) -> Any:
        """Return the numbers as nested lists."""
        return self.values.tolist()

    def to_dict(self) -> dict[str, Any]:
        states = {each.name: list(each.state_names) for each in self._axes}
        return {"name": self.name, "variables": states, "values": self.tolist()}

    def bind(self, variables: Variables, child: int) -> ScopedArray:
        if self.scope[-1:] != (self.name,):
            raise InputError(f"this table is no distribution of {variables.name(child)!r}")
        return self.matched(variables, [*variables.indices(self.scope[:-1]), child])

    def matched(self, variables: Variables, scope: list[int]) -> ScopedArray:
        """Return the table over these variables of a model, with its states matched by name."""
        table = self.values
        for axis, variable in enumerate(scope):
            own, wanted = self._axes.states(axis), variables.states(variable)
            if set(own) != set(wanted):
                name = variables.name(variable)
                raise InputError(
                    f"the table of {self.name!r} has other states than {name!r}: {own}"
                )
            table = table if own == wanted else table.take(list(map(own.index, wanted)), axis)
        return scope, table

    def _by_rows(self) -> tuple[int, Floats]:
        """Return how many variables label the rows, and the numbers with a line for each row."""
        count = len(self.scope) - (self.scope[-1:] == (self.name,))
        return count, self.values.reshape(int(self._axes.sizes[:count].prod()), -1)

    def report(self) -> Report:
        axes, (count, rows) = self._axes, self._by_rows()
        headings = [unused("value", axes)]
        if count < len(axes):
            headings = [unused(f"{self.name}={state}", axes) for state in axes.states(count)]
        states = first_worlds(axes.sizes[:count].tolist(), len(rows))
        after = {heading: Cells(column) for heading, column in zip(headings, rows.T)}
        title = f"Table of {self.name}" + f" where {self._given}" * bool(self._given)
        return Report(tables=[Table(Worlds(axes, states, np.arange(count), after=after), title)])

    def to_pandas(self) -> "pd.DataFrame":
        """Return a frame whose index is the parents' states, with a column for each of the node's.

        `model.edit` takes such a frame back.
        """
        import pandas as pd

        (count, rows), axes = self._by_rows(), list(self._axes)
        levels = [pd.Index(list(states), name=name, tupleize_cols=False) for name, states in axes]
        index = pd.MultiIndex.from_product(levels[:count]) if count > 1 else None
        columns = levels[count] if count < len(levels) else ["value"]
        return pd.DataFrame(rows.copy(), levels[0] if count == 1 else index, columns)
