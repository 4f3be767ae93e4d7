"""What a model holds, in the shapes that writers and other libraries ask for."""

import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from orand.formats.nodes import Kind, Node, tabulated
from orand.model.batches import chunked, chunks
from orand.model.compact import logarithm
from orand.model.errors import InputError, bridge_from
from orand.model.influence import InfluenceDiagram
from orand.model.networks import BayesianNetwork, MarkovNetwork, Model
from orand.model.tables import Tables, pack
from orand.runtime.arrays import Floats, full

M = TypeVar("M", bound=Model)


def require(model: object, holder: str, *kinds: type[M]) -> M:
    """Return the model, or refuse a kind that the `holder`, a format or a library, cannot hold."""
    if not isinstance(model, kinds):
        allowed = " or ".join(kind.__name__ for kind in kinds)
        fault = f"{holder} can hold a {allowed}, but not a {type(model).__name__}"
        raise InputError("; ".join(filter(None, [fault, bridge_from(model)])))
    return model


def is_bayesian(model: Model) -> bool:
    """Whether it is conditional distributions alone, without constraints."""
    return isinstance(model, BayesianNetwork) and len(model.gates) == len(model.compact)


def weights(model: MarkovNetwork, *, logarithmic: bool = False) -> Tables:
    """Return every factor as a table, of weights or of their natural logarithms."""
    pairs = ((factor.scope, tabulated(model.variables, factor)) for factor in model.compact)
    compact = pack(model.tables.sizes, pairs, np.float64)
    tables = model.tables
    if logarithmic:
        tables, compact = model.log_tables(), compact._replace(values=logarithm(compact.values))
    elif model.logarithmic:
        if (np.abs(tables.values[np.isfinite(tables.values)]) > 708).any():
            raise InputError("some weights fit a double only as logarithms; use the suffix .LG")
        tables = tables._replace(values=np.exp(tables.values))
    return tables.joined(compact) if model.compact else tables


def each_table(tables: Tables) -> Iterator[tuple[list[int], Floats]]:
    """Yield each scope, with its entries in a flat array."""
    scope = tables.scope.data
    scopes, entries = (itertools.pairwise(s.data) for s in (tables.scope_start, tables.start))
    for (first, last), (begin, end) in zip(scopes, entries):
        yield scope[first:last].tolist(), tables.values[begin:end]


class Nodes:
    """A directed model's variables in their order and then its utilities, made one at a time."""

    def __init__(
        self,
        model: Model,
        holder: str,
        *,
        decisions: bool = True,
        untabulated: Collection[int] = (),
    ) -> None:
        """The gates of the `untabulated` variables, which the format can hold, get no entries."""
        kinds = (BayesianNetwork, InfluenceDiagram) if decisions else (BayesianNetwork,)
        self.variables = require(model, holder, *kinds).variables
        self._diagram = model if isinstance(model, InfluenceDiagram) else None
        if isinstance(model, InfluenceDiagram):
            self._chance, names = model.chance, model.utility_names
            if len(set(names)) < len(names) or any(name in self.variables for name in names):
                raise InputError(f"{holder} needs utilities whose names no other node has")
        elif isinstance(model, BayesianNetwork) and is_bayesian(model):
            own, empty = model.tables, np.empty(0)
            gates = (
                (g.scope, empty if g.child in untabulated else tabulated(self.variables, g))
                for g in model.gates
            )
            self._chance = own.joined(pack(own.sizes, gates, np.float64)) if model.gates else own
        else:
            raise InputError(f"{holder} cannot hold a network's constraints; the .uai format can")

    def declared(self) -> Iterator[tuple[str, Kind, tuple[str, ...]]]:
        """Yield each node's name, kind and states, which is quicker than making whole nodes."""
        decisions = self._diagram.decisions if self._diagram else {}
        variables = self.variables
        for index, (name, states) in enumerate(zip(variables.each_name(), variables.each_states())):
            yield name, "decision" if index in decisions else "chance", states
        for name in self._diagram.utility_names if self._diagram else ():
            yield name, "utility", ()

    def families(self) -> Iterator[tuple[Sequence[int], Floats | None]]:
        """Yield each node's parents and its table, which is None for a decision."""
        chance, decisions = self._chance, self._diagram.decisions if self._diagram else {}
        scope, scope_start, start = chance.scope.data, chance.scope_start.data, chance.start.data
        table_of = full(len(self.variables), -1)
        table_of[chance.children()] = np.arange(chance.number)
        for variable, table in enumerate(table_of.data):
            if table < 0:
                yield decisions[variable], None
            else:
                parents = scope[scope_start[table] : scope_start[table + 1] - 1]
                yield parents, chance.values[start[table] : start[table + 1]]
        if self._diagram:
            yield from each_table(self._diagram.utilities)

    def __iter__(self) -> Iterator[Node]:
        for (name, kind, states), (parents, table) in zip(self.declared(), self.families()):
            yield Node(name, kind, states, tuple(self.variables.each_name(parents)), table)


def identifiers(names: Sequence[str], allowed: re.Pattern[str], prefix: str) -> list[str]:
    """Return each name if a format allows it, and else a word that none of the others is."""
    words, taken = list(names), set(names)
    for index, name in enumerate(names):
        if not allowed.fullmatch(name):
            words[index] = f"{prefix}{index}_{re.sub('[^A-Za-z0-9]', '_', name)}"
            while words[index] in taken:
                words[index] += "_"
    return words


def point(coordinates: Iterable[float], separator: str = " ") -> str:
    """Return a position in whole pixels, which is all that the editors read."""
    return separator.join(str(round(each)) for each in coordinates)


def decimals(values: Floats) -> Iterator[str]:
    """Return, for each value, the shortest digits that read back as the same double."""
    if len(values) <= chunks.entries:
        return map(repr, values.tolist())
    return itertools.chain.from_iterable(map(decimals, chunked(values)))


def rows(table: Floats, width: int, separator: str = " ") -> Iterator[str]:
    """Return a table's numbers as one text for each combination of the parents' states."""
    return map(separator.join, zip(*[decimals(table)] * (width or 1)))
