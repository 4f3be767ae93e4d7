"""toulbar2's arithmetic and global cost functions, which WCSP and CFN files share.

Each type reads its parameters in the order of a WCSP file, under the names that CFN gives them. A
value is the index of a state.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Protocol

import numpy as np

from orand.formats.room import claim
from orand.formats.source import MAX_ENTRIES, quoted
from orand.model.errors import InputError
from orand.model.global_constraints import bounds_of, symbols_by_name
from orand.model.global_factors import (
    Arcs,
    GlobalFactor,
    Price,
    Regular,
    Shape,
    Totals,
    by_state,
    cardinality,
)
from orand.model.inequalities import REACH, Inequalities
from orand.model.variables import Variables
from orand.runtime.arrays import Ints, ints

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_GAPS: dict[str, Shape] = {"hard": "flat", "lin": "linear", "var": "linear", "quad": "square"}
METRICS = (*_GAPS, "dec", "decbi", "wdec", "edit", "hardeq", "hardge")

_BYTES_A_STATE = 150  # of each variable of a function, while its terms are sorted
_MOST_STATES = MAX_ENTRIES >> 3
_MOST_EDITED = 300  # nodes of an automaton, between each two of which there may be an arc


class Parameters(Protocol):
    """The parameters of one function, read one after another."""

    def word(self, key: str) -> str: ...

    def columns(self, key: str, kinds: str, count: int | None = None) -> list[list[Any]]:
        """The columns of a list of tuples, whose length the file gives unless `count` does.

        The kinds are `i` for a whole number, `v` for a variable, and `c` for a cost.
        """

    def number(self, key: str, kind: str = "i") -> Any: ...

    def lists(self, key: str, kinds: str, count: int | None) -> list[list[list[Any]]]:
        """The columns of each of several lists."""

    def has(self, key: str) -> bool:
        """Whether a parameter that may be left out is there."""


@dataclass
class Function:
    """A function whose parameters are still to be read."""

    kind: str
    scope: list[int]
    parameters: Parameters
    variables: Variables
    text: str  # how messages call it
    tick: Fraction | int = 1  # the cost that toulbar2 counts as 1: the last digit of the bound
    as_read: list[tuple[str, Any]] = field(default_factory=list)  # so that it can be saved again

    def number(self, key: str, kind: str = "i") -> Any:
        self.as_read.append((key, self.parameters.number(key, kind)))
        return self.as_read[-1][1]

    def columns(self, key: str, kinds: str) -> list[list[Any]]:
        columns = self.parameters.columns(key, kinds)
        self.as_read.append((key, list(zip(*columns)) if len(kinds) > 1 else columns[0]))
        return columns

    @property
    def sizes(self) -> list[int]:
        sizes: list[int] = self.variables.sizes[self.scope].tolist()
        return sizes

    def choice(self, key: str, choices: Sequence[str]) -> str:
        if (word := self.parameters.word(key)) not in choices:
            raise InputError(f"its {key} must be one of {', '.join(choices)}, not {quoted(word)}")
        self.as_read.append((key, word))
        return word

    def totals(
        self, inequalities: Inequalities, shape: Shape = "flat", prices: Any = None
    ) -> Totals:
        return Totals(self.scope, inequalities, self.text, shape, prices)

    def weighed(self, addends: Sequence[Ints], lower: int, upper: int) -> Inequalities:
        """Bounds on a sum to which each state of each variable adds so much."""
        return Inequalities.of(0, *by_state(self.scope, addends), [lower], [upper])

    def listed(
        self, variables: Any, states: Any, weights: Any, lower: int, upper: int
    ) -> Inequalities:
        """Bounds on a sum of terms. One for a value that its variable lacks never counts."""
        if strangers := set(variables) - set(self.scope):
            raise InputError(f"variable {min(strangers)} is not in its scope")
        variables, states = ints(variables), ints(states)
        kept = (states >= 0) & (states < self.variables.sizes[variables])
        weights = np.broadcast_to(weights, kept.shape)[kept]
        return Inequalities.of(0, variables[kept], states[kept], weights, [lower], [upper])

    def among(self, values: Sequence[int]) -> list[Ints]:
        return [ints(np.isin(np.arange(size), values)) for size in self.sizes]


def global_factors(function: Function) -> list[GlobalFactor]:
    """The factors whose costs add up to the function's. Errors say what is wrong, but not where."""
    if len(set(function.scope)) < len(function.scope):
        raise InputError(f"{function.text} names a variable twice")
    if (states := sum(function.sizes)) > _MOST_STATES:
        raise InputError(f"{function.text} has over {_MOST_STATES:,} states, which is the limit")
    claim(30 * states, passing=_BYTES_A_STATE * states)
    try:
        factors = list(TYPES[function.kind](function))
    except InputError as error:
        raise error if error.file else InputError(f"{function.text}: {error}") from None
    if len(factors) == 1 and isinstance(factors[0], Totals):
        factors[0].as_read = function.kind, function.as_read
    return factors


def unsupported(kind: bytes | str) -> str:
    return (
        f"{quoted(kind)} is a type of global cost function that cannot be read; the arithmetic,"
        " all-different, cardinality, among, sum, regular, knapsack and clique types can"
    )


def _difference(f: Function) -> list[Ints]:
    if len(f.scope) != 2:
        raise InputError("it needs two variables")
    return [np.arange(f.sizes[0]), -np.arange(f.sizes[1])]


def _arithmetic(f: Function) -> Iterator[GlobalFactor]:
    """x compares with y + cst; each unit by which it fails costs 1, up to delta of them."""
    difference = _difference(f)
    lower, upper = bounds_of(f.kind, f.parameters.number("cst"))
    delta = f.parameters.number("delta")
    yield f.totals(f.weighed(difference, lower - delta, upper + delta))
    if delta > 0:
        yield f.totals(f.weighed(difference, lower, upper), "linear", 1)


def _disjunction(f: Function) -> Iterator[GlobalFactor]:
    """Two tasks that start at x and y, and last cstx and csty, pay if they overlap."""
    difference, read = _difference(f), f.parameters.number
    overlap = 1 - read("cstx"), read("csty") - 1
    if f.kind == "disj":
        yield f.totals(f.weighed(difference, *overlap), "inside", read("w", "c"))
        return
    # A task that starts at its last time is left out, at a price, and then overlaps nothing.
    far = sum(f.sizes) + max(overlap[1], 0)
    for place, last in enumerate([read("xmax"), read("ymax")]):
        times = np.arange(f.sizes[place])
        variable, price = [f.scope[place]] * len(times), read(("wx", "wy")[place], "c")
        difference[place][times == last] = 2 * far
        yield f.totals(f.listed(variable, times, times > last, 0, 0))
        yield f.totals(f.listed(variable, times, times == last, 0, 0), "flat", price)
    yield f.totals(f.weighed(difference, *overlap), "inside")


def _metric(f: Function, shapes: dict[str, Shape]) -> tuple[Shape, Price]:
    return shapes[f.choice("metric", list(shapes))], f.number("cost", "c")


def _no_deltas(f: Function) -> None:
    if f.parameters.has("deltacosts") and any(f.columns("deltacosts", "ii")[1]):
        raise InputError("it was saved with deltacosts; save the problem before it is solved")


def _symbols(f: Function) -> tuple[list[Ints], int]:
    """Each state's value, and how many there are. It is its index or, in two types, its name's."""
    has_names = all(states[0] != "0" for states in f.variables.each_states(f.scope))
    if f.kind in ("alldiff", "gcc") and has_names:
        return symbols_by_name(f.variables, f.scope)
    return [np.arange(size) for size in f.sizes], max(f.sizes, default=0)


def _all_different(f: Function) -> Iterator[GlobalFactor]:
    symbols, count = _symbols(f)
    penalty: tuple[Shape, Price] = "flat", None
    if f.kind == "alldiff":
        if f.parameters.has("exceptedvalues"):
            (shared,) = f.columns("exceptedvalues", "i")
            symbols = [np.where(np.isin(own, shared), -1, own) for own in symbols]
        _no_deltas(f)
    elif f.kind == "salldiffkp":
        _metric(f, dict.fromkeys(["hard", "hardeq", "hardge"], "flat"))
    elif f.kind.startswith("w"):
        penalty = _metric(f, _GAPS)
    else:
        penalty = _metric(f, {"var": "linear", "dec": "pairs", "decbi": "pairs"})
    yield f.totals(cardinality(f.scope, symbols, [0] * count, [1] * count), *penalty)


def _cardinality(f: Function) -> Iterator[GlobalFactor]:
    metrics = {"sgcc": ["var", "dec", "wdec"], "sgccdp": ["var"], "sgcckp": ["hard", "var"]}
    choices = [] if f.kind == "gcc" else metrics.get(f.kind, list(_GAPS))
    metric = f.choice("metric", choices) if choices else "hard"
    price = f.number("cost", "c") if choices else None
    values, lower, upper, *weights = f.columns("bounds", "iii" + "cc" * (metric == "wdec"))
    if len(set(values)) < len(values):
        raise InputError("it bounds a value twice")
    symbols, count = _symbols(f)
    places = dict(zip(values, range(len(values))))
    place = ints([places.get(value, -1) for value in range(count)])
    bounded = cardinality(f.scope, [place[own] for own in symbols], lower, upper)
    # The metric var counts the variables that must change, and sometimes no change is enough.
    is_hopeless = sum(lower) > len(f.scope) or ((place >= 0).all() and sum(upper) < len(f.scope))
    if f.kind == "gcc":
        _no_deltas(f)
    if f.kind in ("gcc", "sgcckp") or (f.kind, metric, is_hopeless) == ("sgcc", "var", True):
        yield f.totals(bounded)
    elif f.kind == "sgcc":
        prices = [*weights[0], *weights[1]] if weights else price
        yield f.totals(bounded, "greater" if metric == "var" else "linear", prices)
    else:
        yield f.totals(bounded, _GAPS[metric], price)


def _among(f: Function) -> Iterator[GlobalFactor]:
    penalty, read = _metric(f, _GAPS), f.number
    bounds = (read("min"), read("max")) if f.kind.startswith("s") else (0, 0)
    addends = f.among(*f.columns("values", "i"))
    if f.kind == "wamong":
        bounds = read("min"), read("max")
    elif f.kind == "wvaramong":
        addends[-1:] = [-np.arange(size) for size in f.sizes[-1:]]
    yield f.totals(f.weighed(addends, *bounds), *penalty)


def _sum(f: Function) -> Iterator[GlobalFactor]:
    (shape, price), comparison = _metric(f, _GAPS), f.choice("comparator", COMPARISONS)
    addends = [np.arange(size) for size in f.sizes]
    if f.kind == "wvarsum":
        addends[-1:] = [-own for own in addends[-1:]]
    bounds = bounds_of(comparison, f.number("to") if f.kind == "wsum" else 0)
    yield f.totals(f.weighed(addends, *bounds), "inside" if comparison == "!=" else shape, price)


def _clique(f: Function) -> Iterator[GlobalFactor]:
    most = f.parameters.number("rhs")
    lists = f.parameters.lists("values", "i", len(f.scope))
    variables = [variable for variable, (values,) in zip(f.scope, lists) for _ in values]
    yield f.totals(f.listed(variables, [v for (values,) in lists for v in values], 1, 0, most))


def _knapsack(f: Function) -> Iterator[GlobalFactor]:
    parameters = f.parameters
    capacity = parameters.number("capacity")
    if f.kind == "knapsackv":
        variables, states, weights = parameters.columns("weightedvalues", "vii")
    elif f.kind == "knapsackp":
        lists = parameters.lists("weightedvalues", "ii", len(f.scope))
        variables = [variable for variable, (own, _) in zip(f.scope, lists) for _ in own]
        states, weights = ([item for each in lists for item in each[k]] for k in (0, 1))
    else:
        (weights,) = parameters.columns("weights", "i", len(f.scope))
        variables, states = f.scope, [1] * len(f.scope)
    yield f.totals(f.listed(variables, states, np.array(weights, object), capacity, REACH))
    if f.kind == "knapsackc":
        for members, values in parameters.lists("AMO", "vi", None):
            yield f.totals(f.listed(members, values, 1, 0, 1))
    elif f.kind != "knapsack" and parameters.has("deltacosts"):
        yield from _deltas(f, set(zip(variables, states)))


def _deltas(f: Function, listed: set[tuple[int, int]]) -> Iterator[GlobalFactor]:
    """The costs that toulbar2 had moved into a knapsack when it saved it, as an automaton each.

    The delta of a value without a weight stands for all such values of its variable.
    """
    deltas: dict[int, Ints] = {}
    for variable, state, delta in zip(*f.parameters.columns("deltacosts", "vii")):
        if variable not in f.scope or not 0 <= state < (size := f.variables.sizes[variable]):
            raise InputError("a delta cost lies outside its scope")
        unlisted = [other for other in range(size) if (variable, other) not in listed]
        own = deltas.setdefault(variable, np.zeros(size, np.int64))
        own[state if (variable, state) in listed else unlisted] = delta
    constant = -f.parameters.number("lb") + f.parameters.number("assigneddeltas")
    if constant:
        yield Regular([], [], Arcs(*[ints([])] * 3), [constant * f.tick, 0], f.text)
    for variable, own in deltas.items():
        states = np.arange(len(own))
        prices = [delta * f.tick for delta in own.tolist()]
        loops = Arcs(0 * states, states, 0 * states)
        yield Regular([variable], [states], loops, [*prices, 0, 0], f.text)


def _regular(f: Function) -> Iterator[GlobalFactor]:
    is_weighted = f.kind == "wregular"
    metric = "" if is_weighted else f.choice("metric", ["var", "edit"])
    price = None if is_weighted else f.parameters.number("cost", "c")
    count = f.parameters.number("nb_states")
    lists = [
        f.parameters.columns(key, kinds + "c" * is_weighted)
        for key, kinds in (("starts", "i"), ("ends", "i"), ("transitions", "iii"))
    ]
    starting, ending, moves = (
        dict(zip(zip(*each[:-1]), each[-1])) if is_weighted else dict.fromkeys(zip(*each), 0)
        for each in lists
    )
    if not (starting and ending):
        raise InputError("it needs a state to start at, and one to end at")
    named = {node for key in (*starting, *ending, *moves) for node in (key[0], key[-1])}
    if not all(0 <= node < count for node in named):
        raise InputError(f"it has {count} states, numbered from 0, but names another")
    nodes = sorted(named)
    width = max(f.sizes, default=0)
    if price is not None:
        claim(0, passing=200 * width * (len(nodes) ** 2 if metric == "edit" else len(moves)))
        moves, ending = _with_edits(moves, ending, nodes, width, price, metric == "edit")
    moves = {arc: cost for arc, cost in moves.items() if 0 <= arc[1] < width}
    tail, symbol, head = ints(list(moves)).reshape(-1, 3).T
    arcs = Arcs(np.searchsorted(nodes, tail), symbol, np.searchsorted(nodes, head))
    prices = [*moves.values(), *(each.get((n,)) for each in (starting, ending) for n in nodes)]
    yield Regular(f.scope, [np.arange(size) for size in f.sizes], arcs, prices, f.text)


_Prices = dict[tuple[int, ...], Any]


def _with_edits(
    moves: _Prices, ending: _Prices, nodes: list[int], width: int, price: Price, resizes: bool
) -> tuple[_Prices, _Prices]:
    """The arcs and ends of an automaton that may change symbols, or also insert and delete them."""
    edits: _Prices = {(tail, symbol, head): 1 for tail, _, head in moves for symbol in range(width)}
    ends: _Prices = dict.fromkeys(ending, 0)
    if resizes:
        edits |= {(node, symbol, node): 1 for node in nodes for symbol in range(width)}
    edits |= moves
    if resizes:
        if len(nodes) > _MOST_EDITED:
            raise InputError(f"the metric edit takes at most {_MOST_EDITED} states")
        sources: dict[int, set[int]] = {node: set() for node in nodes}
        for tail, _, head in moves:
            sources[head].add(tail)
        # Inserting a symbol follows an arc without reading, so arcs and ends spread backwards.
        for counts in (edits, ends):
            pending = list(counts)
            for key in pending:
                for source in sources[key[0]]:
                    if counts.get(earlier := (source, *key[1:]), REACH) > counts[key] + 1:
                        counts[earlier] = counts[key] + 1
                        pending.append(earlier)
    assert price is not None
    return {k: n * price for k, n in edits.items()}, {k: n * price for k, n in ends.items()}


TYPES: dict[str, Callable[[Function], Iterator[GlobalFactor]]] = {
    kind: reader
    for kinds, reader in (
        (">= > <= < =", _arithmetic),
        ("disj sdisj", _disjunction),
        ("alldiff salldiff salldiffdp salldiffkp walldiff walldifferent", _all_different),
        ("gcc sgcc sgccdp sgcckp wgcc", _cardinality),
        ("samong samongdp wamong wvaramong", _among),
        ("wsum wvarsum", _sum),
        ("sregular sregulardp wregular", _regular),
        ("knapsack knapsackc knapsackp knapsackv", _knapsack),
        ("clique", _clique),
    )
    for kind in kinds.split()
}
