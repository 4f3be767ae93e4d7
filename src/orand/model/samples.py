"""The answer of `sample`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, overload

import numpy as np

from orand.model.answers import Answer, Assignment, World, members
from orand.model.columns import Cells
from orand.model.listing import BLOCK, Worlds, blocks, unused
from orand.model.report import Report, Table
from orand.model.variables import Variables
from orand.runtime.arrays import Floats, Numbers


@dataclass(frozen=True, kw_only=True)
class Samples(Answer, Sequence[Assignment]):
    """The worlds that `sample` draws, as a sequence of assignments.

    Attributes
    ----------
    weights
        None if the worlds are exact, independent draws. Otherwise a weight for each, summing to 1,
        and only weighted averages estimate the posterior.
    states
        An array with a line for each world, which holds the index of each variable's state.

    Examples
    --------
    >>> samples = orand.sample(orand.load("examples/clinic.bif"), 3, given="flu=yes")
    >>> len(samples), samples[0]["flu"], samples.weights
    (3, 'yes', None)
    """

    variables: Variables = field(repr=False)
    states: Numbers = field(repr=False)  # a row for each world, an index for each variable
    weights: Floats | None = field(default=None, repr=False)

    def __len__(self) -> int:
        return len(self.states)

    @overload
    def __getitem__(self, index: int) -> Assignment: ...
    @overload
    def __getitem__(self, index: slice) -> list[Assignment]: ...
    def __getitem__(self, index: int | slice) -> Assignment | list[Assignment]:
        if not isinstance(index, slice):
            return self.variables.named(self.states[index])
        if self.variables.typed:
            return list(map(self.variables.named, self.states[index]))
        return self._as_text(index)

    def _as_text(self, part: slice) -> list[Assignment]:
        lines = Worlds(self.variables, self.states).lines(part, list)
        return [dict(zip(self.variables.names, line)) for line in lines]

    def __iter__(self) -> Iterator[Assignment]:
        return map(self.variables.named, self.states)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Samples)
            and self.variables == other.variables
            and np.array_equal(self.states, other.states)
            and np.array_equal(self.weights, other.weights)  # type: ignore[arg-type]
        )

    def report(self) -> Report:
        if self.weights is None:
            return Report(tables=[Table(Worlds(self.variables, self.states))])
        label = unused("weight", self.variables)
        facts = {"note": f"these are not exact draws: weigh each row by its {label}"}
        columns = Worlds(self.variables, self.states, after={label: Cells(self.weights)})
        return Report(facts, [Table(columns)])

    def json_members(self) -> dict[str, Any]:
        """As `to_dict`, with the worlds still to be named."""
        weighted = {} if self.weights is None else {"weights": self.weights.tolist()}
        worlds: Iterator[Any] = (World(self.variables, states) for states in self.states)
        if step := BLOCK // (len(self.variables) or 1):
            worlds = map(self._as_text, blocks(len(self), step))
        return members(self) | {"samples": worlds} | weighted
