"""Probabilities as a chart of bars."""

import math
from collections.abc import Sequence

import numpy as np

from orand.display.cells import printable
from orand.display.numbers import probability
from orand.display.pictures.dot import BLUE, ORANGE
from orand.display.pictures.picture import Chart
from orand.model.answers import MarginalsAnswer
from orand.model.errors import InputError

_MOST_BARS, _BARS_IN_A_COLUMN = 400, 40
_LONGEST_LABEL = 48
TITLES = {
    "exact": "Posterior probabilities",
    "bounded": "Posterior probabilities: estimates, and their certain bounds",
    "estimated": "Posterior probabilities: estimates that are not proved",
}

_Bar = tuple[str, float, float, float]  # its label, its value, and the bounds on that


def posteriors(answer: MarginalsAnswer) -> Chart:
    """Return a bar for each state of each variable, or for each assignment of a joint."""
    sizes, joint = answer.variables.sizes[answer.wanted], answer.joint_numbers
    if not 0 < (count := int(sizes.sum()) if joint is None else len(joint[0])) <= _MOST_BARS:
        raise InputError(
            f"a chart of posteriors holds 1 to {_MOST_BARS} bars, not {count:,};"
            " name the variables to draw in marginals"
        )
    columns = _columns(_groups(answer), math.ceil(count / math.ceil(count / _BARS_IN_A_COLUMN)))
    height = max(sum(len(group) + 0.5 for group in column) for column in columns)
    chart = Chart((max(7, 4.5 * len(columns)), 1.2 + 0.22 * height), len(columns))
    for axes, column in zip(chart.figure.axes, columns):
        labels, *numbers = zip(*(bar for group in column for bar in group))
        values, lower, upper = np.array(numbers)
        gaps = np.repeat(np.arange(len(column)) / 2, list(map(len, column)))
        places = np.arange(len(labels)) + gaps
        axes.barh(places, values, color=BLUE)
        if answer.status == "bounded":
            axes.hlines(places, lower, upper, color=ORANGE)
        for place, value in zip(places, values):
            axes.text(1.02, place, probability(float(value)), va="center", fontsize=8)
        axes.set_yticks(places, map(shortened, labels), fontsize=8, parse_math=False)
        axes.set(xlim=(0, 1.2), ylim=(height - 0.5, -1), xticks=[0, 0.25, 0.5, 0.75, 1])
    chart.figure.suptitle(TITLES[answer.status])
    return chart


def _groups(answer: MarginalsAnswer) -> list[Sequence[_Bar]]:
    """Return the bars that belong together."""
    if answer.joint_numbers is not None:
        labels = (", ".join(map("=".join, e["assignment"].items())) for e in answer.each_joint())
        return [[bar] for bar in zip(labels, *answer.joint_numbers)]
    return [
        [
            (f"{name}={state!s}", value, answer.lower[name][state], answer.upper[name][state])
            for state, value in shares.items()
        ]
        for name, shares in answer.marginals.items()
    ]


def _columns(groups: list[Sequence[_Bar]], bars: int) -> list[list[Sequence[_Bar]]]:
    """Return the groups in columns, each of which ends once it has so many bars."""
    columns: list[list[Sequence[_Bar]]] = [[]]
    for group in groups:
        if sum(map(len, columns[-1])) >= bars:
            columns.append([])
        columns[-1].append(group)
    return columns


def shortened(label: str) -> str:
    half = _LONGEST_LABEL // 2
    return printable(label if len(label) <= 2 * half else f"{label[:half]}...{label[-half:]}")
