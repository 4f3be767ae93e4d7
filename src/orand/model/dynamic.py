"""A Bayesian network that repeats in time, held as the tables of one slice."""

from collections.abc import Container, Mapping
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from orand.model.errors import InputError
from orand.model.fit import FitAnswer
from orand.model.labelled import LabelledTable
from orand.model.networks import BayesianNetwork, Model, Scope
from orand.model.states import State
from orand.model.tables import Tables
from orand.model.unrolling import BEFORE, unroll
from orand.model.variables import Domains, Name, Variable, Variables
from orand.runtime.arrays import Ints, owners


class DynamicNetwork(Model):
    """A dynamic Bayesian network: a hidden Markov model, or one whose state has several parts.

    Questions take a `series=` of any length. In a scope, `x` is of the same step and `x[t-1]` of
    the one before.

    Parameters
    ----------
    variables
        Those of one step: a dict from each name to its states, or to their number.
    initial
        The first step's tables, as `(parents, probabilities)`, where they differ from the others'.
    transition
        The tables of every later step.
    slices
        The number of steps that a question without a series is about.

    Examples
    --------
    >>> weather = DynamicNetwork(
    ...     {"rain": ["yes", "no"], "umbrella": ["yes", "no"]},
    ...     initial={"rain": ([], [0.5, 0.5])},
    ...     transition={
    ...         "rain": (["rain[t-1]"], [[0.7, 0.3], [0.3, 0.7]]),
    ...         "umbrella": (["rain"], [[0.9, 0.1], [0.2, 0.8]]),
    ...     },
    ... )
    >>> today = orand.marginals(weather, "rain", series={"umbrella": ["yes", "yes"]})
    >>> round(today.columns["rain=yes"][1], 3)
    0.883
    """

    # Of n variables, v is that of this step and n + v that of the step before. Table v is the
    # transition of variable v, and the tables that only the first step has come after those.
    tables: Tables
    initial_of: Ints  # the table of each variable in the first step
    slices: int | None
    fit: FitAnswer | None = None  # of one that `estimate` made

    def __init__(
        self,
        variables: Domains,
        *,
        initial: Mapping[str, tuple[Scope, ArrayLike]],
        transition: Mapping[str, tuple[Scope, ArrayLike]],
        slices: int | None = None,
    ) -> None:
        self.variables = one = Variables.of(variables)
        two = unroll(one, 2, initial=initial, transition=transition)
        assert isinstance(two, BayesianNetwork)
        count, own = len(one), np.sort(one.indices(list(initial))).astype(np.int64)
        table_of = np.argsort(two.tables.children())
        tables = two.tables.select(table_of[np.append(count + np.arange(count), own)])
        is_later = owners(tables.scope_start) < count
        self.tables = tables._replace(
            scope=np.where(is_later, (tables.scope + count) % (2 * count), tables.scope)
        )
        self.initial_of = np.arange(count)
        self.initial_of[own] = count + np.arange(len(own))
        self.slices = slices

    @classmethod
    def from_slices(
        cls,
        network: BayesianNetwork,
        places: Mapping[str, tuple[str, bool]],
        tied: Container[str] = (),
    ) -> Self:
        """Return the dynamic form of a network of two slices.

        `places` gives each of its variables a name, and says whether it is of the second slice. One
        that is absent from that slice, or `tied` there, has the same table in every step.
        """
        states: dict[str, tuple[State, ...]] = {}
        initial, transition = (dict[str, tuple[Scope, ArrayLike]]() for _ in range(2))
        for own, values in network.variables:
            name, is_second = places[own]
            parents = [places[parent] for parent in network.parents(own)]
            if not is_second and any(second for _, second in parents):
                raise InputError(f"{own!r} is of the first slice, but has a parent in the second")
            scope = [parent + BEFORE * (second != is_second) for parent, second in parents]
            if states.setdefault(name, values) != values:
                raise InputError(f"{name!r} has other states in the second slice than in the first")
            if own not in tied:
                (transition if is_second else initial)[name] = scope, network.table(own).values
        own_first = {name: table for name, table in initial.items() if name in transition}
        return cls(states, initial=own_first, transition=initial | transition)

    def parents(self, name: Name, *, initial: bool = False) -> tuple[str, ...]:
        """Return a variable's parents in the `initial` step, or in every later one."""
        return self.table(name, initial=initial).scope[:-1]

    def table(self, name: Name, *, initial: bool = False) -> LabelledTable:
        """Return a variable's labelled table in the `initial` step, or in every later one."""
        variables, count = self.variables, len(self.variables)
        child = variables.index(name)
        table = int(self.initial_of[child]) if initial else child
        axes = [
            Variable(variables.name(v % count) + BEFORE * (v >= count), variables.values(v % count))
            for v in self.tables.scope_of(table).tolist()
        ]
        return LabelledTable(variables.name(child), axes, self.tables.array(table))

    def unroll(self, horizon: int | None = None) -> BayesianNetwork:
        """Return the network of so many steps, by default its `slices`, with variables `x[t]`."""
        if (steps := self.slices if horizon is None else horizon) is None:
            raise InputError("a dynamic network needs a series, or to be unrolled over a horizon")
        names = self.variables.names
        tables = ([self.table(name, initial=early) for name in names] for early in (True, False))
        first, later = ({t.name: (t.scope[:-1], t.values) for t in own} for own in tables)
        network = unroll(self.variables, steps, initial=first, transition=later)
        assert isinstance(network, BayesianNetwork)
        return network


def unrolled(model: Model) -> Model:
    """Return a dynamic network over its own number of slices, and any other model as it is."""
    return model.unroll() if isinstance(model, DynamicNetwork) else model
