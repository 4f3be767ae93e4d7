"""A small AND/OR search graph, with the value of each node and the best solution marked."""

import math

from orand.display.numbers import number, weight
from orand.display.pictures import dot
from orand.display.pictures.picture import Drawing
from orand.display.pictures.view import View
from orand.problem.terms import Objective, objective_of
from orand.search.sums.explicit_graph import AndNode, OrNode, TooManyNodes, best_solution, log_sum

_MARKED = {"color": dot.ORANGE, "penwidth": 2.2}


def search_graph(view: View, summed: bool) -> Drawing:
    refusal = dot.too_large("the search graph", dot.FIX_VARIABLES)
    if 2 * len(view.free) > dot.MOST_NODES:
        raise refusal
    objective = objective_of(view.model, view.evidence, summed)
    space = view.search_space(log_sum if summed else max, dot.MOST_NODES)
    try:
        root = space.explore(objective.terms)
    except TooManyNodes:
        raise refusal from None
    return _Painter(view, objective, dot.Graph(refusal)).paint(root, summed)


class _Painter:
    def __init__(self, view: View, objective: Objective, graph: dot.Graph) -> None:
        self._view, self._objective, self._graph = view, objective, graph
        self._numbers: dict[AndNode | OrNode, int] = {}
        self._marked: set[AndNode | OrNode] = set()

    def paint(self, root: AndNode, summed: bool) -> Drawing:
        solved = root.total > self._objective.floor
        if solved and not summed:
            self._marked.update([root], *best_solution(root))
        if len(root.children) == 1 and root.weight == 0:
            self._or_node(root.children[0])
        else:
            self._and_node(root, "root")
        outcome = "There is no solution."
        if solved or summed:
            outcome = f"The {'sum' if summed else 'optimum'} is {self._figure(root.total)}"
            outcome += "." if summed else "; its solution is marked."
        if root.weight != 0:
            outcome += f" The root includes a constant of {self._figure(root.weight)}."
        legend = (
            "Ovals are OR nodes and boxes AND nodes, with the value of what lies below in blue."
        )
        caption = [legend, outcome, *self._view.remarks()]
        return self._graph.drawing(caption, ranksep=0.35, nodesep=0.2)

    def _figure(self, gain: float) -> str:
        if (unit := self._objective.unit) is None:
            return weight(gain)
        if math.isinf(gain):
            return str(math.copysign(math.inf, unit))
        cost = -unit * gain
        return number(int(cost) if cost == int(cost) else float(cost))

    def _add(self, node: AndNode | OrNode, name: str, value: float | None, **style: object) -> int:
        self._numbers[node] = len(self._numbers)
        label = dot.text(name)
        if value is not None:
            label += f"<br/>{dot.small(self._figure(value), dot.DEEP_BLUE)}"
        style |= _MARKED if node in self._marked else {}
        self._graph.node(self._numbers[node], label, **style)
        return self._numbers[node]

    def _join(self, tail: AndNode | OrNode, head: AndNode | OrNode, label: str = "") -> None:
        style = _MARKED if {tail, head} <= self._marked else {}
        self._graph.edge(self._numbers[tail], self._numbers[head], label, dir="none", **style)

    def _or_node(self, node: OrNode) -> None:
        variables = self._view.model.variables
        self._add(node, variables.name(node.variable), node.value, margin=0.02, ordering="out")
        for child in node.children:
            self._and_node(child, variables.states(node.variable)[child.state])
            self._join(node, child, f"{self._figure(child.weight)}   ")

    def _and_node(self, node: AndNode, name: str) -> None:
        value = node.value if self._numbers else node.total
        fill = "white" if node.total > -math.inf else dot.GREY
        shown = value if node.children or not self._numbers else None
        self._add(node, name, shown, shape="box", margin="0.05,0.03", fillcolor=fill)
        for child in node.children:
            if child not in self._numbers:
                self._or_node(child)
            self._join(node, child)
