"""Networks of tables: Markov, Bayesian and cost networks.

Each has a constructor for people, which takes names and nested lists, and `from_tables` for
readers, which takes flat arrays. Both check what they are given.
"""

import copy
import math
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from orand.model.batches import chunks, parts, rows
from orand.model.compact import CompactFactor as CompactFactor
from orand.model.compact import Constraint, refuse_costs
from orand.model.compact import Scope as Scope
from orand.model.compact import logarithm as logarithm
from orand.model.conditionals import CompactConditional, Distribution, conditionals_of
from orand.model.conditionals import shaped as shaped
from orand.model.costs import EXACT_BELOW, TrueCosts, WholeCosts, as_given, whole_costs
from orand.model.editing import Edit
from orand.model.errors import InputError
from orand.model.functions import Cost, results
from orand.model.global_factors import GlobalFactor, in_whole_units, most_paid, without_rewards
from orand.model.grammar import bound
from orand.model.labelled import LabelledTable
from orand.model.notes import NO_NOTES, Notes
from orand.model.tables import Tables, pack
from orand.model.variables import Domains, Name, Variables, in_order
from orand.model.written import reported
from orand.runtime.arrays import TOP, Flags, Ints, Numbers, grouped, ints, owners, zeros

if TYPE_CHECKING:
    from orand.model.fit import FitAnswer

ROW_TOLERANCE = 1e-3  # how far from 1 a conditional distribution may sum before it is refused
_MOST_ENTRIES = 1 << 27  # of a compact factor that is given out as a table


class Factor(NamedTuple):
    """A table with an axis for each variable of its scope."""

    scope: tuple[str, ...]
    table: Numbers


class BadTable(InputError):
    """An error that lies in one table, so that a reader can name the table's line."""

    def __init__(self, message: str, table: int = 0) -> None:
        super().__init__(message)
        self.table = table


class Model:
    """What every model has. Nothing changes a model once it is made.

    Attributes
    ----------
    variables
        Their `names`, and `variables[name].states`.
    notes
        The titles, comments and positions of its file, which `save` writes again.
    """

    variables: Variables
    notes = NO_NOTES

    def with_notes(self, notes: Notes) -> Self:
        """Return the same model with other notes."""
        model = copy.copy(self)
        model.notes = notes
        return model

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self.variables)} variables>"


class Network(Model):
    """Tables, and perhaps compact factors, over variables."""

    tables: Tables  # shared with the engines, which only read it
    compact: tuple[CompactFactor, ...] = ()

    @property
    def factors(self) -> tuple[Factor, ...]:
        """Every factor as a read-only table of the user's own numbers, with the names of its scope.

        Constraints and noisy-MAX nodes come last. One with more than 2^27 entries is refused.
        """
        view = self.tables._replace(values=self.given_entries().view())
        factors = [Factor(self._scope_names(t), view.array(t)) for t in range(view.number)]
        for compact in self.compact:
            check_size(self.variables, compact)
            scope = tuple(map(self.variables.name, compact.scope))
            factors.append(Factor(scope, np.array(self._given_table(compact))))
        for factor in factors:
            factor.table.flags.writeable = False
        return tuple(factors)

    def given_entries(self) -> Numbers:
        return self.tables.values

    def _given_table(self, compact: CompactFactor) -> Numbers:
        return compact.tabulate(self.tables.sizes)

    def with_compact(self, factors: Iterable[CompactFactor]) -> Self:
        """Return a new model with these factors as well."""
        model = copy.copy(self)
        model._adopt_compact(list(factors))
        return model

    def _adopt_compact(self, factors: list[CompactFactor]) -> None:
        refuse_costs(factors)
        self.compact = (*self.compact, *factors)

    def _scope_names(self, table: int) -> tuple[str, ...]:
        return tuple(map(self.variables.name, self.tables.scope_of(table).tolist()))

    def _describe(self, table: int) -> str:
        return f"the table over ({', '.join(self._scope_names(table))})"

    def _adopt(self, variables: Variables, tables: Tables) -> None:
        self.variables, self.tables = variables, tables
        for first, part in parts(tables):
            keys = np.sort(owners(part.scope_start) * len(variables) + part.scope)
            if len(twice := keys[1:][keys[1:] == keys[:-1]]):
                table = first + int(twice[0]) // len(variables)
                raise BadTable(f"{self._describe(table)} names a variable twice", table)

    def _states_at(self, entry: int) -> list[str]:
        """Return "variable=state" for each variable of the table that this entry lies in."""
        _, places, states = self.tables.states_of(ints([entry]))
        variables, scope = self.variables, self.tables.scope[places]
        return [f"{variables.name(v)}={variables.states(v)[s]}" for v, s in zip(scope, states)]

    def _require(self, is_good: Callable[[Numbers], Flags], fault: str) -> None:
        """Refuse the first entry that is not good."""
        values = self.tables.values
        for begin in range(0, len(values), chunks.entries):
            if not (good := is_good(values[begin : begin + chunks.entries])).all():
                table = self.tables.table_at(entry := begin + int(good.argmin()))
                where = f" at {', '.join(at)}" if (at := self._states_at(entry)) else ""
                message = f"{self._describe(table)} holds {values[entry]}{where}: {fault}"
                raise BadTable(message, table)


def check_size(variables: Variables, compact: CompactFactor) -> None:
    """Refuse a compact factor whose table would be too large to make."""
    if math.prod(variables.sizes[list(compact.scope)].tolist()) > _MOST_ENTRIES:
        raise InputError(f"as a table, {compact} would have over {_MOST_ENTRIES:,} entries")


def _pairs(factors: Iterable[tuple[Scope, ArrayLike]]) -> list[tuple[Scope, ArrayLike]]:
    pairs = list(factors)
    paired = all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs)
    if any(isinstance(pair, Cost | Constraint) for pair in pairs):
        raise InputError("only a CostNetwork has a Cost or a constraint as a factor; use constrain")
    if isinstance(factors, Mapping) or not paired:
        raise InputError("the factors must be a list of pairs: (scope, table)")
    return pairs


class MarkovNetwork(Network):
    """A product of tables of weights, which need not sum to anything.

    Parameters
    ----------
    variables
        A dict from each name to a list of its states, or to their number.
    factors
        Pairs of a scope and a table, which has an axis for each variable of the scope.
    logarithmic
        Whether the tables hold natural logarithms of the weights.

    Examples
    --------
    >>> pair = MarkovNetwork({"a": 2, "b": ["x", "y"]}, [(["a", "b"], [[1, 2], [3, 4]])])
    >>> round(10 ** orand.partition(pair).log10)
    10
    """

    logarithmic = False  # whether the tables hold natural logarithms of the weights
    fit: "FitAnswer | None" = None  # of a network that `estimate` made

    def __init__(
        self,
        variables: Domains,
        factors: Iterable[tuple[Scope, ArrayLike]],
        *,
        logarithmic: bool = False,
    ) -> None:
        named = Variables.of(variables)
        pairs = (shaped(named, scope, table, np.float64) for scope, table in _pairs(factors))
        self._adopt_weights(named, pack(named.sizes, pairs, np.float64), logarithmic)

    @classmethod
    def from_tables(cls, variables: Variables, tables: Tables, logarithmic: bool = False) -> Self:
        model = cls.__new__(cls)
        model._adopt_weights(variables, tables, logarithmic)
        return model

    def log_tables(self) -> Tables:
        """Return a copy of the tables that holds natural logarithms."""
        logs = self.tables.values.copy() if self.logarithmic else logarithm(self.tables.values)
        return self.tables._replace(values=logs)

    def _given_table(self, compact: CompactFactor) -> Numbers:
        return (compact.log_table if self.logarithmic else compact.tabulate)(self.tables.sizes)

    def _adopt_weights(self, variables: Variables, tables: Tables, logarithmic: bool) -> None:
        self._adopt(variables, tables)
        self.logarithmic = logarithmic
        self._require(lambda values: values < np.inf, "entries must be finite numbers")
        if not logarithmic:
            self._require(lambda values: values >= 0, "entries cannot be negative")


class BayesianNetwork(MarkovNetwork):
    """A distribution for each variable given its parents, with no cycle among the arcs.

    Parameters
    ----------
    variables
        A dict from each name to a list of its states, or to their number.
    tables
        A dict from each name to `(parents, probabilities)`, whose last axis is the variable itself.
        A row that sums to within 0.001 of 1 is rescaled, and any other is refused. In place of the
        pair may stand a `NoisyOr`, a `NoisyMax`, a `Gate`, a `model.table(name)`, or its
        `to_pandas()`.

    Examples
    --------
    >>> BayesianNetwork(
    ...     {"rain": ["yes", "no"], "wet": ["yes", "no"]},
    ...     {"rain": ([], [0.2, 0.8]), "wet": (["rain"], [[0.9, 0.1], [0.1, 0.9]])},
    ... ).parents("wet")
    ('rain',)
    """

    gates: tuple[CompactConditional, ...] = ()  # the first of `compact`; the rest are constraints

    def __init__(self, variables: Domains, tables: Mapping[str, Distribution]) -> None:
        named = Variables.of(variables)
        own, gates = conditionals_of(named, tables)
        self._adopt_weights(named, own, False)
        self._adopt_families(gates, ROW_TOLERANCE)

    @classmethod
    def from_conditionals(
        cls,
        variables: Variables,
        tables: Tables,
        gates: Iterable[CompactConditional] = (),
        tolerance: float | None = ROW_TOLERANCE,
    ) -> Self:
        """Return the network of flat tables and gates, in whose scopes the child comes last.

        Rows that sum to 1 within the `tolerance` are rescaled in place, and others are refused.
        With None, the caller knows that they sum to 1.
        """
        model = cls.from_tables(variables, tables)
        model._adopt_families(gates, tolerance)
        return model

    def table(self, name: Name) -> LabelledTable:
        """Return a variable's conditional table, labelled with its parents' states and its own.

        Examples
        --------
        >>> print(orand.load("examples/clinic.bif").table("fever"))
        Table of fever
        flu  fever=none  fever=mild  fever=high
        yes  ...
        """
        variables, tables = self.variables, self.tables
        family = int(self._family_of[child := variables.index(name)])
        if family < tables.number:
            values = tables.array(family)
        else:
            check_size(variables, gate := self.gates[family - tables.number])
            values = gate.tabulate(variables.sizes)
        axes = [variables[each] for each in (*self.parents(name), name)]
        return LabelledTable(variables.name(child), axes, values)

    def edit(
        self,
        *,
        variables: Domains | None = None,
        tables: Mapping[str, Distribution] | None = None,
        remove: Iterable[Name] | Name = (),
    ) -> "BayesianNetwork":
        """Return a changed copy of the network. All that is not named stays, its notes too.

        Parameters
        ----------
        variables
            New variables with their states, or new states of old ones. The tables follow states
            that are only reordered or renamed; after any other change they must be given anew.
        tables
            New distributions, as for the constructor. These also add and remove arcs.
        remove
            Variables to drop. Their children must go too, or get new tables.

        Examples
        --------
        >>> clinic = orand.load("examples/clinic.bif")
        >>> worse = clinic.table("fever").replace({"flu": "yes"}, [0, 0.25, 0.75])
        >>> changed = clinic.edit(
        ...     variables={"ache": ["yes", "no"]},
        ...     tables={"fever": worse, "ache": (["flu"], [[0.8, 0.2], [0.1, 0.9]])},
        ... )
        >>> changed.table("fever")[{"flu": "yes", "fever": "high"}], changed.parents("ache")
        (0.75, ('flu',))
        """
        edit, constraints = Edit(self.variables, variables, remove), self.compact[len(self.gates) :]
        if constraints and not edit.keeps_indices:
            raise InputError("remove variables, and change their states, before constraining")
        new, gates = conditionals_of(edit.variables, tables or {})
        # Only the new tables are rescaled, so that the others are not rounded a second time.
        BayesianNetwork.from_tables(edit.variables, new)._rescale_rows(ROW_TOLERANCE)
        own, replaced = edit.conditionals(self.tables, new, [gate.child for gate in gates])
        kept = [edit.kept_gate(gate) for gate in self.gates if not replaced[gate.child]]
        model = BayesianNetwork.from_conditionals(edit.variables, own, [*kept, *gates], None)
        model.compact, model.notes = model.compact + constraints, edit.kept_notes(self.notes)
        return model

    def parents(self, name: Name) -> tuple[str, ...]:
        """Return the names of a variable's parents, in the order of its table's axes."""
        family = self._families.scope_of(self._family_of[self.variables.index(name)])
        return tuple(map(self.variables.name, family[:-1]))

    def family_arcs(self) -> tuple[Ints, Ints]:
        """Return the tails and the heads of the arcs, with a loop at each variable."""
        own = self._families
        return own.scope, np.repeat(own.children(), np.diff(own.scope_start))

    def _describe(self, table: int) -> str:
        return f"the table of {self._scope_names(table)[-1]!r}"

    def _adopt_families(self, gates: Iterable[CompactConditional], tolerance: float | None) -> None:
        """Take the gates, and check that every variable has one distribution and no cycle."""
        self.compact = self.gates = tuple(gates)
        tables, name = self.tables, self.variables.name
        if self.compact:
            extra = pack(tables.sizes, ((f.scope, np.empty(0)) for f in self.compact), np.float64)
            tables = tables._replace(values=extra.values).joined(extra)
        self._families, children = tables, tables.children()
        counts = np.bincount(children, minlength=len(self.variables))
        if len(wrong := np.flatnonzero(counts != 1)):
            fault = "more than one table" if counts[wrong[0]] else "no table"
            raise InputError(f"variable {name(int(wrong[0]))!r} has {fault}")
        self._family_of = np.empty_like(children)
        self._family_of[children] = np.arange(len(children))
        if tolerance is not None:
            self._rescale_rows(tolerance)
        if cycle := directed_cycle(*self.family_arcs()):
            path = " -> ".join(map(name, [*cycle, cycle[0]]))
            raise BadTable(f"the arcs form a cycle: {path}", int(self._family_of[cycle[0]]))

    def _rescale_rows(self, tolerance: float) -> None:
        for offset, values, start in rows(self.tables):
            with np.errstate(over="ignore"):
                sums = np.add.reduceat(values, start[:-1])
            if len(wrong := np.flatnonzero((np.abs(sums - 1) > tolerance + 1e-12) | (sums == 0))):
                table = self.tables.table_at(entry := offset + int(start[wrong[0]]))
                row = f" ({', '.join(at)})" if (at := self._states_at(entry)[:-1]) else ""
                fault = f"the row{row} of {self._describe(table)} sums to {sums[wrong[0]]:.6g}"
                raise BadTable(f"{fault}, not 1", table)
            values /= np.repeat(sums, np.diff(start))


def row_error(tables: Tables) -> float:
    """Return how far from 1 the sum of a row lies, at most."""
    with np.errstate(all="ignore"):
        sums = (np.add.reduceat(values, start[:-1]) for _, values, start in rows(tables))
        return float(np.max([np.abs(each - 1).max() for each in sums], initial=0))


def directed_cycle(tails: Ints, heads: Ints) -> list[int]:
    """Return the vertices of some cycle, in the direction of its arcs, or none.

    Arcs from a vertex to itself are passed over.
    """
    if (tails <= heads).all() or (tails >= heads).all():
        return []
    proper = tails != heads
    tails, heads = tails[proper], heads[proper]
    count = int(max(tails.max(), heads.max())) + 1
    start, order = grouped(heads, count)
    leaving = np.bincount(tails, minlength=count)
    first, parent, left = start.data, tails[order].data, leaving.data
    sinks = np.flatnonzero(leaving == 0).tolist()
    while sinks:  # Kahn's algorithm
        sink = sinks.pop()
        for tail in parent[first[sink] : first[sink + 1]]:
            left[tail] -= 1
            if not left[tail]:
                sinks.append(tail)
    if not leaving.any():
        return []
    live, onward = leaving[heads] > 0, np.empty(count, np.int64)
    onward[tails[live]] = heads[live]  # every vertex that is left has an arc to another
    visited: dict[int, int] = {}
    vertex = int(leaving.argmax())
    while vertex not in visited:
        visited[vertex] = len(visited)
        vertex = int(onward[vertex])
    return list(visited)[visited[vertex] :]


def _packed_costs(variables: Variables, factors: list[tuple[Scope, ArrayLike]]) -> Tables:
    """As doubles where those lose nothing, or else as Python's numbers."""
    pairs = [shaped(variables, scope, table, None) for scope, table in factors]
    if all(array.dtype.kind in "biuf" and array.itemsize <= 8 for _, array in pairs):
        tables = pack(variables.sizes, pairs, np.float64)
        if not (np.isfinite(tables.values) & (np.abs(tables.values) >= EXACT_BELOW)).any():
            return tables
    pairs = [shaped(variables, scope, table, object) for scope, table in factors]
    return pack(variables.sizes, pairs, object)


def _sorted_factors(
    variables: Variables, factors: Iterable[Any]
) -> tuple[list[tuple[Scope, ArrayLike]], list[CompactFactor]]:
    """The tables among a cost network's factors, and its constraints."""
    listed: list[Any] = []
    compact = []
    is_one = isinstance(factors, Cost | Constraint | str | Mapping)
    for factor in [factors] if is_one else factors:
        if isinstance(factor, Constraint | str):
            compact.append(bound(variables, factor))
        elif isinstance(factor, Cost):
            scope = variables.indices(in_order(factor.scope, "a scope"))
            names = list(variables.each_name(scope))
            what = f"the cost over ({', '.join(names)})"
            listed.append((names, results(factor.function, variables, scope, what)))
        else:
            listed.append(factor)
    return _pairs(listed), compact


def _are_whole(factors: list[GlobalFactor], times: Fraction) -> bool:
    return all((price * times).denominator == 1 for f in factors for price in f.prices if price)


class CostNetwork(Network):
    """A weighted constraint problem: a sum of tables of costs, to be made least or greatest.

    >>> CostNetwork({"a": 2, "b": 2}, [(["a", "b"], [[0, 2], [1, float("inf")]])]).top
    3

    Costs are exact: whole numbers, or decimals taken as they print. An infinite cost forbids its
    tuple, and so does a total that reaches `top`. The tables hold whole numbers from 0, with TOP
    for what is forbidden; a total c of those is `offset + unit * c` in the user's own terms, and
    `unit` is negative when the user maximises. `factors`, `limit` and `maximise` give back what
    the network was made from.
    """

    top: int  # the least total of the tables that is infeasible
    unit: Fraction
    offset: Fraction
    limit: Fraction | None  # the `top` that the user gave, in the user's own units
    floors: Numbers  # the units that were taken off each table, so that its costs start from 0
    true_costs: TrueCosts | None  # if they do not fit 61 bits; `tables` is then a rounded copy

    def __init__(
        self,
        variables: Domains,
        factors: Iterable[tuple[Scope, ArrayLike] | Cost | Constraint | str],
        *,
        top: float | None = None,
        maximise: bool = False,
    ) -> None:
        named, sense = Variables.of(variables), -1 if maximise else 1
        pairs, compact = _sorted_factors(named, factors)
        compact, constant = without_rewards(compact, sense)
        tables = _packed_costs(named, pairs + [((), constant)] * bool(constant))  # type: ignore[list-item]
        spare = most_paid(compact, named.sizes)
        self._adopt_costs(named, whole_costs(tables, top, maximise, spare))
        self._adopt_compact(compact)

    @classmethod
    def from_tables(cls, variables: Variables, tables: Tables, top: int | None = None) -> Self:
        """Entries are int64 from 0; one of TOP or more is forbidden, whatever `top` is."""
        floors, limit = np.broadcast_to(0, tables.number), None if top is None else Fraction(top)
        costs = WholeCosts(tables, top, Fraction(1), Fraction(0), floors, limit)
        return cls.from_costs(variables, costs)

    @classmethod
    def from_costs(cls, variables: Variables, costs: WholeCosts) -> Self:
        model = cls.__new__(cls)
        model._adopt_costs(variables, costs)
        return model

    @property
    def maximise(self) -> bool:
        return self.unit < 0

    def given_entries(self) -> Numbers:
        if true := self.true_costs:
            return as_given(true.values, true.unit)
        values = self.tables.values
        floors = np.repeat(self.floors, np.diff(self.tables.start))
        return as_given(np.where(values < TOP, values.astype(object) + floors, math.inf), self.unit)

    def _given_table(self, compact: CompactFactor) -> Numbers:
        costs = compact.cost_table(self.tables.sizes)
        if compact.is_soft:
            return as_given(costs.ravel(), self.unit).reshape(costs.shape)
        return np.where(costs, -math.inf if self.maximise else math.inf, 0.0)

    def _adopt_compact(self, factors: list[CompactFactor]) -> None:
        """Take the factors, in a unit fine enough for their prices, and raise the top to suit."""
        factors, constant = without_rewards(factors, -1 if self.maximise else 1)
        if constant and self.limit is not None:  # The entries that reached it are lost.
            raise InputError("a constraint with rewards must be given when its network is made")
        room = math.inf if self.limit is None else (self.limit - self.offset) / self.unit
        factors, scale = in_whole_units(factors, self.unit, room, constant)
        soft = [factor for factor in factors if isinstance(factor, GlobalFactor) and factor.is_soft]
        if not (soft or constant):
            super()._adopt_compact(factors)
            return
        greatest = sum(factor.greatest_cost(self.tables.sizes) for factor in soft)
        self.top = math.ceil(min(self.top * scale + greatest, max(room * scale, 0)))
        true = self.true_costs
        # Beside a rounded copy, a price must be whole both in its unit and in the true one.
        if self.top > TOP or (
            true and (scale > 1 or constant or not _are_whole(soft, self.unit / true.unit))
        ):
            raise InputError(
                "the costs of the constraints and of the tables need more than 61 bits together;"
                " round them to fewer digits"
            )
        if true and self.limit is not None:
            self.true_costs = true._replace(top=math.ceil(self.limit / true.unit))
        self.compact = (*in_whole_units(self.compact, Fraction(1, scale))[0], *factors)
        self.unit, self.offset = self.unit / scale, self.offset + constant
        self.floors, values = self.floors.astype(object) * scale, self.tables.values
        if scale > 1:
            scaled = np.where(values < TOP, values % TOP * min(scale, TOP), TOP)
            self.tables = self.tables._replace(values=scaled)
        if constant:
            self.tables = self.tables.joined(pack(self.tables.sizes, [((), zeros(1))], np.int64))
            self.floors = np.append(self.floors, int(constant / self.unit))

    def value_of(self, total: int) -> int | float:
        """A total of the tables in the user's own units and sense."""
        return reported(self.offset + self.unit * total, self.unit)

    def _adopt_costs(self, variables: Variables, costs: WholeCosts) -> None:
        tables, top, self.unit, self.offset, self.floors, self.limit, self.true_costs = costs
        self._adopt(variables, tables)
        self._require(lambda values: values >= 0, "costs cannot be negative")
        ceiling, reachable, marked = TOP if top is None else max(min(top, TOP), 0), 1, True
        for _, part in parts(tables):
            forbidden = part.values >= ceiling
            finite = np.where(forbidden, 0, part.values) if forbidden.any() else part.values
            reachable += sum(np.maximum.reduceat(finite, part.start[:-1]).tolist())
            marked = marked and not (forbidden & (part.values != TOP)).any()
        self.top = reachable if top is None else max(min(top, reachable), 0)
        if self.top > TOP:
            raise InputError("the finite costs add up to more than 2^61, which is the limit")
        if not marked:
            values = np.where(tables.values < ceiling, tables.values, TOP)
            self.tables = tables._replace(values=values)
