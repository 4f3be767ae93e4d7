"""Global constraints as two primitives that only allow and forbid: inequalities and automata.

A soft constraint is the hard one with variables for its violation. Each of those is a function of
the model's own variables, so no solution is found or counted twice, and all costs lie in tables.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from orand.model.errors import InputError
from orand.model.global_factors import GlobalFactor, Price, Regular, Totals
from orand.model.inequalities import REACH, Inequalities
from orand.problem.extension import Extension
from orand.runtime.arrays import TOP, Ints, Numbers, distinct, distinct_lines, full, ints, zeros
from orand.runtime.stopping import heed

_MOST_TOTALS = 1 << 22  # of an inequality that may be broken
_MOST_KNOWN = 16  # layers that are remembered in case they come again
_MOST_STEPS = 1 << 26  # arcs that making one automaton deterministic may follow


class Layer(NamedTuple):
    """One step of a deterministic automaton. The arrays have an entry for each node and state."""

    variable: int
    following: Ints  # the node of the next layer, or -1 where the state is forbidden
    output: int = -1  # if not -1, a variable whose state the step determines
    written: Ints = zeros(0)  # that state


@dataclass
class Primitives:
    """The constraints that a problem has beside its tables.

    An automaton is a list of layers. It starts at node 0, and accepts if it passes the last.
    """

    inequalities: list[Inequalities] = field(default_factory=list)
    automata: list[list[Layer]] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.inequalities or self.automata)


def primitives_of(factors: Sequence[GlobalFactor], extension: Extension) -> Primitives:
    """Restate the factors, and add their auxiliary variables and costs to the extension."""
    primitives = Primitives()
    unrolled: dict[Hashable, list[tuple[Ints, Ints]]] = {}  # a rota has one automaton for all staff
    for factor in factors:
        heed()
        if isinstance(factor, Totals):
            primitives.inequalities += _hard_inequalities(factor, extension)
            continue
        assert isinstance(factor, Regular)
        key = factor.prices, *(array.tobytes() for array in (*factor.arcs, *factor.symbols))
        if key not in unrolled:
            unrolled[key] = _unrolled(factor)
        if factor.scope and unrolled[key]:
            steps = zip(factor.scope, unrolled[key])
            primitives.automata.append([_layer(v, *step, extension) for v, step in steps])
        else:
            _charge((), ints(TOP if factor.scope else min(factor.cost(zeros(0)), TOP)), extension)
    primitives.inequalities = _merged(primitives.inequalities)
    return primitives


def minimised(steps: list[tuple[Ints, Ints]]) -> list[tuple[Ints, Ints]]:
    """The same layers of next nodes and costs, without dead ends and with equal nodes merged.

    Every node after the last layer accepts. The list is empty if no sequence gets there.
    """
    kept, renamed = [], zeros(int(steps[-1][0].max(initial=-1)) + 1)
    known: dict[Hashable, tuple[Ints, Ints, Ints]] = {}  # A long automaton repeats its layers.
    for following, costs in reversed(steps):
        heed()
        key = following.shape, following.tobytes(), costs.tobytes(), renamed.tobytes()
        if key not in known:
            if len(known) > _MOST_KNOWN:
                known.clear()
            known[key] = _merged_nodes(np.append(renamed, -1)[following], costs)
        following, costs, renamed = known[key]
        if not len(following):
            return []
        kept.append((following, costs))
    return kept[::-1]


def _merged_nodes(following: Ints, costs: Ints) -> tuple[Ints, Ints, Ints]:
    """A layer without its dead and repeated nodes, and the new number of each old node, or -1."""
    both = np.concatenate([following, costs * (following >= 0)], axis=1)
    alive, renamed = (following >= 0).any(axis=1), full(len(both), -1)
    first, renamed[alive] = distinct_lines(both[alive])
    following, costs = np.split(both[alive][first], 2, axis=1)
    return following, costs, renamed


def _whole(prices: Sequence[Price]) -> Ints:
    return ints([TOP if price is None else min(int(price), TOP) for price in prices])


def _times(amounts: Ints, price: int) -> Ints:
    most = TOP // max(price, 1)
    return np.where(amounts > most, TOP, amounts.clip(0, most) * price)


def _charge(scope: Sequence[int], costs: Numbers, extension: Extension) -> None:
    """Add a table of costs. A network of weights has only those that allow and forbid."""
    if (costs % TOP).any():
        extension.add(scope, costs)
    elif costs.any():
        extension.require(scope, costs == 0)


def _merged(parts: list[Inequalities]) -> list[Inequalities]:
    """The same constraints, with lone inequalities over the same terms made one.

    Files can say an equation only as two inequalities.
    """
    lone: dict[Hashable, Inequalities] = {}
    for part in parts:
        if part.number == 1:
            if (part.weight[:1] < 0).any():
                part = part._replace(weight=-part.weight, lower=-part.upper, upper=-part.lower)
            twin = lone.get(key := tuple(column.tobytes() for column in part[1:4]), part)
            lower, upper = np.maximum(part.lower, twin.lower), np.minimum(part.upper, twin.upper)
            lone[key] = part._replace(lower=lower, upper=upper)
    return [*lone.values(), *(part for part in parts if part.number > 1)]


def _hard_inequalities(factor: Totals, extension: Extension) -> Iterator[Inequalities]:
    inequalities, prices = factor.inequalities, _whole(factor.prices).reshape(2, -1)
    if factor.is_hard:
        yield inequalities
        return
    if inequalities.number == 1 and factor.shape != "greater":
        addends = inequalities.addends(0, extension.sizes)
        if len(addends) < 3 and extension.entries(list(addends)) <= _MOST_TOTALS:
            times = factor.charges(sum(np.ix_(*addends.values()), zeros(1)).ravel(), 0)
            costs = sum(map(_times, times, prices.ravel().tolist()), zeros(1))
            _charge(list(addends), np.minimum(costs, TOP), extension)
            return
    counters = []
    for index, (least, most) in enumerate(zip(*inequalities.reach(extension.tables.sizes))):
        one, (for_shortage, for_excess) = inequalities.select(ints([index])), prices[:, index]
        if factor.shape == "inside":
            yield _with_side(one, int(least), int(most), int(for_shortage), extension)
            continue
        if most - least >= _MOST_TOTALS:
            raise InputError(f"{factor} has over {_MOST_TOTALS:,} totals, which is the limit")
        totals = np.arange(least, most + 1)
        shortage, excess = (times.ravel() for times in factor.charges(totals, index))
        if factor.shape == "greater":
            counter, equation = _with_total(one, totals, extension)
            counters.append((counter, shortage, excess))
            yield equation
            continue
        costs = _times(shortage, int(for_shortage)) + _times(excess, int(for_excess))
        totals, costs = totals[costs < TOP], costs[costs < TOP]
        if costs.any():
            counter, equation = _with_total(one, totals, extension)
            extension.add([counter], costs)
            yield equation
        else:
            lower, upper = totals.min(initial=REACH), totals.max(initial=-REACH)
            yield one._replace(lower=ints([lower]), upper=ints([upper]))
    if counters:
        yield from _with_greater(counters, int(prices[0, 0]), extension)


def _with_variable(
    one: Inequalities, subtracted: Ints, variable: int, lower: int, upper: int
) -> Inequalities:
    """An inequality's terms less a weight for each state of a new variable, between new bounds."""
    states = np.flatnonzero(subtracted)
    return Inequalities(
        ints([0, len(one.weight) + len(states)]),
        np.append(one.variable, full(len(states), variable)),
        np.append(one.state, states),
        np.append(one.weight, -subtracted[states]),
        ints([lower]),
        ints([upper]),
    )


def _after(one: Inequalities, size: int, extension: Extension) -> int:
    """A new variable that chains will visit after those of an inequality."""
    ranks = map(extension.rank, distinct(one.variable).tolist())
    return extension.auxiliary(size, max(ranks, default=0))


def _with_total(one: Inequalities, totals: Ints, extension: Extension) -> tuple[int, Inequalities]:
    """A new variable that says which of these totals the terms have, and the equation for that."""
    counter = _after(one, len(totals), extension)
    return counter, _with_variable(one, totals, counter, 0, 0)


def _with_side(
    one: Inequalities, least: int, most: int, price: int, extension: Extension
) -> Inequalities:
    """Charge a total within its bounds, through a variable that says on which side it lies."""
    lower = min(max(int(one.lower[0]), least), most + 1)
    upper = max(min(int(one.upper[0]), most), lower - 1)
    side = _after(one, 3, extension)
    _charge([side], ints([0, price, 0]), extension)
    above = _with_variable(one, ints([least, lower, upper + 1]), side, 0, REACH)
    below = _with_variable(one, ints([lower - 1, upper, most]), side, -REACH, 0)
    return Inequalities.stacked([above, below])


def _with_greater(
    counters: list[tuple[int, Ints, Ints]], price: int, extension: Extension
) -> Iterator[Inequalities]:
    """Charge the greater of two sums, of the shortages and of the excesses of some counters."""
    variables, *sides = zip(*counters)
    variable = np.repeat(variables, list(map(len, sides[0])))
    state = np.concatenate([np.arange(len(amounts)) for amounts in sides[0]])
    sums, scope = [], []
    for side in sides:
        one = Inequalities.of(0, variable, state, np.concatenate(side), [0], [0])
        sums.append(np.arange(sum(int(amounts.max()) for amounts in side) + 1))
        counter, equation = _with_total(one, sums[-1], extension)
        scope.append(counter)
        yield equation
    extension.add(scope, _times(np.maximum.outer(*sums), price))


def _layer(variable: int, following: Ints, costs: Ints, extension: Extension) -> Layer:
    """A step whose cost, if it depends on the node, is written to a new variable."""
    heed()
    if not costs.any():
        return Layer(variable, following)
    possible = following >= 0
    highest = np.where(possible, costs, 0).max(axis=0)
    if ((costs == highest) | ~possible).all():
        _charge([variable], highest, extension)
        return Layer(variable, following)
    amounts = distinct(costs[possible])
    output = extension.auxiliary(len(amounts), extension.rank(variable))
    extension.add([output], amounts)
    return Layer(variable, following, output, np.searchsorted(amounts, costs))


def _unrolled(factor: Regular) -> list[tuple[Ints, Ints]]:
    """For each variable, the next node and the cost of each node and state; as `minimised`."""
    if not factor.scope:
        return []
    prices, starting, ending = factor.price_parts(_whole(factor.prices))
    tail, symbol, head = (column[prices < TOP] for column in factor.arcs)
    width = int(np.concatenate([symbol, *factor.symbols]).max(initial=0)) + 2
    if (starting < TOP).sum() == 1 and len(distinct(tail * width + symbol)) == len(tail):
        following, costs = np.full((2, factor.nodes, width), -1)
        following[tail, symbol], costs[tail, symbol] = head, prices[prices < TOP]
        nodes, steps, before = np.flatnonzero(starting < TOP), [], None
        for symbols in factor.symbols:
            heed()
            if (key := (nodes.tobytes(), symbols.tobytes())) != before:  # Most steps repeat.
                heads, paid = following[nodes[:, None], symbols], costs[nodes[:, None], symbols]
                nodes, before = distinct(heads[heads >= 0]), key
                step = np.where(heads >= 0, np.searchsorted(nodes, heads), -1), paid.clip(0)
            steps.append(step)
        first, last = int(starting.min()), ending[nodes]
    else:
        steps, owed = _determinised(factor, prices, starting)
        first, last = 0, (owed + ending).min(axis=1, initial=TOP)
    # The first step pays for the start, and the last for the end.
    steps[0] = steps[0][0], np.minimum(steps[0][1] + first, TOP)
    steps[-1] = steps[-1][0], steps[-1][1] + np.append(last, 0)[steps[-1][0]]
    return minimised([(np.where(paid < TOP, heads, -1), paid) for heads, paid in steps])


def _determinised(
    factor: Regular, prices: Ints, starting: Ints
) -> tuple[list[tuple[Ints, Ints]], Ints]:
    """Layers by the weighted subset construction (Mohri, 1997), and the subsets after the last.

    A subset holds, for each node of the automaton, how much more than the cheapest it costs to get
    there. The step pays for the cheapest.
    """
    tail, symbol, head = factor.arcs
    subsets, steps, work = starting[None], [], 0
    for symbols in factor.symbols:
        heed()
        work += len(subsets) * (len(tail) + len(symbols) * factor.nodes)
        if work > _MOST_STEPS:
            raise InputError(f"{factor} has too many paths side by side; make it deterministic")
        reached = np.full((len(symbols), factor.nodes, len(subsets)), TOP)
        state, arc = np.nonzero(symbols[:, None] == symbol)
        np.minimum.at(reached, (state, head[arc]), subsets.T[tail[arc]] + prices[arc, None])
        reached = reached.transpose(2, 0, 1)
        paid = reached.min(axis=2, initial=TOP)
        owed = np.where(reached < TOP, reached - paid[..., None], TOP)[paid < TOP]
        first, inverse = distinct_lines(owed)
        following = np.full(paid.shape, -1)
        following[paid < TOP], subsets = inverse, owed[first]
        steps.append((following, paid))
    return steps, subsets
