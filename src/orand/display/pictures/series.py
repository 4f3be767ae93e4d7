"""A dynamic network as two slices side by side, and its posteriors against time."""

import numpy as np

from orand.batch.rows import RowsAnswer
from orand.display.pictures import dot
from orand.display.pictures.picture import Chart, Drawing
from orand.formats.rows import frame_of
from orand.model.dynamic import DynamicNetwork
from orand.model.errors import InputError
from orand.runtime.arrays import Floats

_MOST_VARIABLES, _MOST_POINTS = 8, 2000


def two_slices(model: DynamicNetwork) -> Drawing:
    graph = dot.Graph(dot.too_large("the network", "draw a part of model.unroll(2)"))
    count = len(model.variables)
    for v, name in enumerate(model.variables.names):
        graph.node(count + v, dot.text(f"{name}[t-1]"), fillcolor=dot.PALE_GREY)
        graph.node(v, dot.text(f"{name}[t]"))
        for parent in model.tables.scope_of(v)[:-1].tolist():
            if parent >= count:
                graph.edge(parent, v, color=dot.ORANGE)
            else:  # An arc within a slice must not move its ends out of their column.
                graph.edge(parent, v, constraint="false")
                graph.edge(count + parent, count + v, constraint="false")
        graph.edge(count + v, v, style="invis")
    return graph.drawing(["Orange arcs lead from one step to the next."], rankdir="LR", ranksep=1)


def series_chart(answer: object) -> Chart:
    """Stack the probabilities of each variable's states, from the columns named `variable=state`
    of an answer with a line for each step, or of its data frame."""
    if isinstance(answer, RowsAnswer):
        columns = {label: own for label, own in answer.columns.items() if own.kind == "f"}
    else:
        every = frame_of(answer).iter_columns()
        columns = {str(own.name): own.to_numpy() for own in every if own.dtype.is_float()}
    groups: dict[str, dict[str, Floats]] = {}
    for label, column in columns.items():
        name, sign, state = label.partition("=")
        if sign:
            groups.setdefault(name, {})[state] = np.array(column)
    if not 0 < len(groups) <= _MOST_VARIABLES:
        raise InputError(
            f"a chart against time holds the marginals of 1 to {_MOST_VARIABLES} variables"
        )
    chart = Chart((8, 0.8 + 1.5 * len(groups)), heights=[1] * len(groups))
    for axes, (name, states) in zip(chart.figure.axes, groups.items()):
        shares = np.array(list(states.values()))
        # A long series is averaged over stretches, since a picture has only so many points.
        edges = np.unique(np.linspace(0, shares.shape[1], _MOST_POINTS + 1).astype(int))
        means = np.add.reduceat(shares, edges[:-1], axis=1) / np.diff(edges)
        levels = np.hstack([means, means[:, -1:]])
        areas = axes.stackplot(edges - 0.5, levels, step="post", alpha=0.8)
        axes.set(ylim=(0, 1), xlim=(-0.5, edges[-1] - 0.5))
        axes.set_ylabel(name, parse_math=False)
        legend = axes.legend(
            areas[:12], [*states][:12], frameon=False, loc="center left", bbox_to_anchor=(1, 0.5)
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
    chart.figure.axes[-1].set_xlabel("step")
    return chart
