"""The reports of the common answers, and any answer's status in plain words."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from orand.display.numbers import between, number, power_of_ten
from orand.model.answers import (
    Answer,
    ExplanationAnswer,
    MarginalsAnswer,
    PartitionAnswer,
    ProbabilityAnswer,
    Ranked,
    SolutionAnswer,
    SumAnswer,
    World,
    members,
)
from orand.model.columns import Cells
from orand.model.listing import Computed, Worlds, first_worlds, unused
from orand.model.report import Report, Shown, Table
from orand.model.variables import Variables
from orand.runtime.arrays import Floats, Ints, starts

_STATUSES = {
    "exact": "Exact: this is proved.",
    "bounded": "Bounded: not proved, but the truth lies within the bounds for certain.",
    "estimated": "Estimated: this method proves nothing.",
    "infeasible": "Infeasible: it is proved that there is no solution.",
}


def verdict(answer: Answer) -> str:
    """Return the status in plain words, and the work that it took."""
    effort = [f"{answer.seconds:.3f} s"]
    if answer.method != "auto":
        effort.append(answer.method)
    if width := answer.stats.get("width"):
        effort.append(f"width {width}")
    if nodes := answer.stats.get("nodes"):
        effort.append(f"{nodes:,} node{'s' * (nodes > 1)}")
    return f"{_STATUSES[answer.status]} ({', '.join(effort)})"


def report_of(result: Shown) -> Report:
    """Return the result's own report, or else the one that this module makes of its kind."""
    report = result.report() or _describe(result)
    return _with_worlds(report, result) if isinstance(result, SumAnswer) else report


def _with_worlds(report: Report, answer: SumAnswer) -> Report:
    """Add what an enumeration has found, and what it has left in its queue."""
    if answer.log10_found is None or answer.log10_queued is None:
        return report
    count, tables = answer.stats["worlds"], list(report.tables)
    facts = {
        "found": f"{power_of_ten(answer.log10_found)} in {count:,} world{'s' * (count != 1)}",
        "queued": power_of_ten(answer.log10_queued),
    }
    if worlds := answer.worlds:
        columns = {"mass": [power_of_ten(each.log10) for each in worlds]}
        if worlds[0].holds is not None:
            columns["event"] = [str(each.holds).lower() for each in worlds]
        texts = (each.world.as_text().items() for each in worlds)
        columns["world"] = [" ".join(map("=".join, pairs)) for pairs in texts]
        tables.append(Table(columns))
    return Report(report.facts | facts, tables, report.frame or tables[0])


@functools.singledispatch
def _describe(result: Shown) -> Report:
    """Return the report of a result that has none of its own: its JSON keys, as facts."""
    common = members(Answer(status="exact"))
    return Report({key: value for key, value in result.to_dict().items() if key not in common})


@_describe.register
def _partition(answer: PartitionAnswer) -> Report:
    facts: dict[str, Any] = {}
    if answer.count is not None:
        facts["count"] = answer.count
    elif answer.log10 is not None:
        facts["sum"] = power_of_ten(answer.log10)
    facts |= _bounded("log10", answer, answer.log10, answer.log10_lower, answer.log10_upper)
    return Report(facts | _interval(answer), frame=_single_row(answer))


@_describe.register
def _probability(answer: ProbabilityAnswer) -> Report:
    facts = _bounded("probability", answer, answer.value, answer.lower, answer.upper)
    if answer.log10 is not None and answer.log10 < -300:
        facts["probability"] = power_of_ten(answer.log10)
    return Report(facts | _interval(answer), frame=_single_row(answer))


@_describe.register
def _marginals(answer: MarginalsAnswer) -> Report:
    bounded = answer.status == "bounded"
    if answer.joint_numbers is not None:
        return Report(tables=[_joint(answer, answer.joint_numbers, bounded)])
    variables, wanted = answer.variables, answer.wanted
    start = starts(variables.sizes[wanted])

    def cells(rows: slice) -> tuple[Ints, Ints]:
        """Return the variable and the state of each of these rows."""
        numbers = np.arange(*rows.indices(start[-1]))
        place = np.searchsorted(start, numbers, side="right") - 1
        return wanted[place], numbers - start[place]

    def column(numbers: Floats) -> Computed:
        def block(rows: slice) -> list[float]:
            variable, state = cells(rows)
            return list(numbers[variables.state_start[variable] + state].tolist())

        return Computed(start[-1], block)

    columns = {
        "variable": Computed(start[-1], lambda rows: _names(variables, cells(rows)[0])),
        "state": Computed(start[-1], lambda rows: variables.labels(*cells(rows))),
        "probability": column(answer.numbers[0]),
    }
    if bounded:
        columns |= {"lower": column(answer.numbers[1]), "upper": column(answer.numbers[2])}
    facts = {}
    if answer.interval_ends is not None:
        columns |= dict(zip(("from", "to"), map(column, answer.interval_ends)))
        facts["from, to"] = f"an interval of {100 * (answer.confidence or 0):g}% confidence"
    typed = {"state": Computed(start[-1], lambda rows: list(variables.values_at(*cells(rows))))}
    return Report(facts, [Table(columns, bar="probability", grouped=True)], Table(columns | typed))


@_describe.register
def _explanation(answer: ExplanationAnswer) -> Report:
    facts = {} if answer.log10 is None else {"weight": power_of_ten(answer.log10)}
    facts |= _bounded("log10", answer, answer.log10, answer.log10_lower, answer.log10_upper)
    if answer.posterior is not None:
        facts["posterior"] = number(answer.posterior)
    return _with_assignments(facts, answer.world, answer.top, "log10")


@_describe.register
def _solution(answer: SolutionAnswer) -> Report:
    facts = _bounded("value", answer, answer.value, answer.lower, answer.upper)
    if answer.status == "infeasible":
        facts = {}
    return _with_assignments(facts, answer.world, answer.top, "value")


def _bounded(
    label: str, answer: Answer, value: float | None, lower: float, upper: float
) -> dict[str, Any]:
    facts = {label: "none found yet" if value is None else number(value)}
    if answer.status == "bounded":
        facts["bounds"] = between(lower, upper)
    return facts


def _interval(answer: PartitionAnswer | ProbabilityAnswer) -> dict[str, Any]:
    if answer.interval is None or answer.confidence is None:
        return {}
    return {f"{100 * answer.confidence:g}% interval": between(*answer.interval)}


def _single_row(answer: Answer) -> Table:
    own = {key: value for key, value in members(answer).items() if key not in ("method", "seconds")}
    return Table({key: [cell] for key, cell in own.items() if isinstance(cell, int | float | str)})


def _names(variables: Variables, chosen: Ints) -> list[str]:
    """Return the variables' names, making one that stands several times in a row only once."""
    first = np.diff(chosen, prepend=-1) != 0
    names = np.array(list(variables.each_name(chosen[first].tolist())), object)
    return list(names[np.cumsum(first) - 1].tolist())


def _joint(answer: MarginalsAnswer, numbers: tuple[Floats, ...], bounded: bool) -> Table:
    variables, wanted = answer.variables, answer.wanted
    states = first_worlds(variables.sizes[wanted].tolist(), len(numbers[0]))
    headings = ("probability", "lower", "upper")[: 3 if bounded else 1]
    after = {unused(key, variables): Cells(values) for key, values in zip(headings, numbers)}
    return Table(Worlds(variables, states, wanted, after=after), bar=next(iter(after)))


def _with_assignments(
    facts: dict[str, Any], best: World | None, top: list[Ranked] | None, score: str
) -> Report:
    if best is None or not len(best.states):
        return Report(facts, [], Table({"variable": [], "state": []}))
    variables, chosen = best.variables, best.chosen

    def column(world: World, named: Callable[..., Sequence[Any]] = variables.labels) -> Computed:
        return Computed(len(chosen), lambda rows: list(named(chosen[rows], world.states[rows])))

    names = {"variable": Computed(len(chosen), lambda rows: _names(variables, chosen[rows]))}
    if not top:
        shown = Table(names | {"state": column(best)}, pairs=True)
        return Report(facts, [shown], Table(names | {"state": column(best, variables.values_at)}))
    side_by_side = {f"#{rank}": column(ranked.world) for rank, ranked in enumerate(top, 1)}
    ranks: dict[str, Sequence[Any]] = {
        "rank": range(1, len(top) + 1),
        score: [members(ranked)[score] for ranked in top],
    }
    before = {unused(heading, variables): cells for heading, cells in ranks.items()}
    frame = Worlds(variables, np.array([ranked.world.states for ranked in top]), chosen, before)
    return Report(facts, [Table(names | side_by_side), Table(ranks)], Table(frame))
