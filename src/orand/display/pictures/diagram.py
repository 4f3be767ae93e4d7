"""A compiled decision diagram."""

import math
from collections import deque
from typing import NamedTuple

from orand.display.numbers import weight
from orand.display.pictures import dot
from orand.display.pictures.picture import Drawing
from orand.display.pictures.view import View
from orand.model.diagram import DecisionDiagram
from orand.model.errors import InputError
from orand.queries.compile import compile

_MOST_STATES = 50  # of one node


class _Arc(NamedTuple):
    log_weight: float
    children: list[int]


def diagram(view: View) -> Drawing:
    """Draw a diagram without its terminals: a grey cell leads to 0, any other with no arc to 1."""
    refusal = dot.too_large("the diagram", dot.FIX_VARIABLES)
    if len(view.free) > dot.MOST_NODES and not isinstance(view.model, DecisionDiagram):
        raise refusal
    model, graph = _compiled(view), dot.Graph(refusal)
    root = _follow(model, int(model.arc_start[-1]), view.observed)
    graph.node("root", dot.small(weight(root.log_weight)), shape="box", fillcolor="white")
    pending, drawn = deque(("root", child) for child in root.children), set()
    while pending:
        tail, node = pending.popleft()
        graph.edge(tail, node)
        if node not in drawn:
            drawn.add(node)
            own = range(model.arc_start[node], model.arc_start[node + 1])
            if len(own) > _MOST_STATES:
                raise refusal
            arcs = [_follow(model, arc, view.observed) for arc in own]
            graph.node(node, _meta_node(model, node, arcs), shape="plain", fillcolor="white")
            for state, arc in enumerate(arcs):
                pending += ((f"{node}:state{state}:s", child) for child in arc.children)
    caption = [
        "A world's weight is the product of the top box and its cells.",
        "A grey cell is 0; the arcs of one cell lead to independent parts.",
    ]
    return graph.drawing([*caption, *view.remarks()], ranksep=0.4)


def _compiled(view: View) -> DecisionDiagram:
    if not isinstance(view.model, DecisionDiagram):
        return compile(view.model, **view.options)
    evidence = view.evidence
    vague = evidence.formulas or any(row.sum() != 1 for row in evidence.likelihoods.values())
    if vague or evidence.soft():
        raise InputError("a diagram that is compiled already is drawn given NAME=STATE only")
    return view.model


def _follow(model: DecisionDiagram, first: int, observed: dict[int, int]) -> _Arc:
    """Return an arc, taken on through the nodes of observed variables."""
    log, children, pending = 0.0, [], [first]
    while pending:
        arc = pending.pop()
        log += float(model.log_weight[arc])
        for child in model.child[model.child_start[arc] : model.child_start[arc + 1]].tolist():
            if (state := observed.get(int(model.variable[child]))) is None:
                children.append(child)
            else:
                pending.append(int(model.arc_start[child]) + state)
    return _Arc(log, children if log > -math.inf else [])


def _meta_node(model: DecisionDiagram, node: int, arcs: list[_Arc]) -> str:
    variable, cells = int(model.variable[node]), []
    for state, (name, arc) in enumerate(zip(model.variables.states(variable), arcs)):
        label = dot.text(name)
        if model.weighted:
            label += f"<br/>{dot.small(weight(arc.log_weight), dot.DEEP_BLUE)}"
        fill = "white" if arc.log_weight > -math.inf else dot.GREY
        cells.append(f'<td port="state{state}" bgcolor="{fill}">{label}</td>')
    heading = dot.text(model.variables.name(variable))
    return (
        '<table border="0" cellborder="1" cellspacing="0" cellpadding="3">'
        f'<tr><td colspan="{len(cells)}" bgcolor="{dot.PALE_BLUE}">{heading}</td></tr>'
        f"<tr>{''.join(cells)}</tr></table>"
    )
