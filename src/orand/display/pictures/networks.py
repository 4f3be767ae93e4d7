"""The network with its posteriors, and the primal graph."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from orand.display.numbers import probability
from orand.display.pictures import dot
from orand.display.pictures.picture import Drawing
from orand.display.pictures.posteriors import TITLES
from orand.display.pictures.view import View, along, border, within
from orand.model.answers import MarginalsAnswer
from orand.model.influence import InfluenceDiagram
from orand.model.networks import BayesianNetwork, MarkovNetwork
from orand.queries.decide import under_policy
from orand.queries.marginals import marginals
from orand.runtime.arrays import Flags, distinct, owners
from orand.solvers.options import Options

_BAR = 50  # points, for a probability of 1
_MOST_STATES = 8  # in a node; the most probable are shown
_SPRINGS = {"overlap": "prism", "sep": "+8", "start": 1, "outputorder": "edgesfirst"}
_MOST_BENT = 60  # nodes; bending the edges round more takes too long


def network(view: View, posteriors: bool) -> Drawing:
    model = view.model
    posteriors = posteriors and (isinstance(model, MarkovNetwork) or view.policy is not None)
    if not isinstance(model, BayesianNetwork | InfluenceDiagram):
        return undirected(view, "the network", posteriors)
    tails, heads = model.family_arcs()
    shown, cut = view.part(np.arange(len(model.variables)), along(tails, heads), "the network")
    graph = dot.Graph(view.refusal("the network"))
    decisions = model.decisions if isinstance(model, InfluenceDiagram) else {}
    drawn = shown[tails] & shown[heads] & (tails != heads)
    arcs = zip(heads[drawn].tolist(), tails[drawn].tolist())
    for child, parent in sorted(arcs, key=lambda arc: arc[0]):
        graph.edge(parent, child, style="dashed" if child in decisions else "solid")
    if isinstance(model, InfluenceDiagram) and view.policy is not None and posteriors:
        caption = _add_outcomes(graph, view, model, under_policy(model, view.policy), shown, cut)
    elif isinstance(model, InfluenceDiagram):
        _add_variables(graph, view, shown, cut, None)
        _add_utilities(graph, model, shown, {})
        caption = ["Boxes are decisions, dashed arcs what they see, diamonds utilities."]
    else:
        caption = _add_variables(graph, view, shown, cut, _answer(view, shown, posteriors))
    return graph.drawing([*caption, *view.remarks(shown)], ranksep=0.4)


def undirected(view: View, what: str, posteriors: bool) -> Drawing:
    scopes = view.scopes
    shown, cut = view.part(np.arange(len(scopes.sizes)), within(scopes), what)
    graph = dot.Graph(view.refusal(what), directed=False, layout="neato")
    for first, second in _edges(view, shown):
        graph.edge(first, second)
    caption = _add_variables(graph, view, shown, cut, _answer(view, shown, posteriors))
    caption.append("An edge joins two variables that share a factor.")
    bent = shown.sum() <= _MOST_BENT and graph.edges <= 3 * _MOST_BENT
    return graph.drawing([*caption, *view.remarks(shown)], splines=bent, **_SPRINGS)


def _edges(view: View, shown: Flags) -> Iterator[tuple[int, int]]:
    scopes, seen = view.scopes, set()
    members = np.bincount(owners(scopes.scope_start)[shown[scopes.scope]])
    for scope in map(scopes.scope_of, np.flatnonzero(members > 1).tolist()):
        for pair in itertools.combinations(sorted(scope[shown[scope]].tolist()), 2):
            if pair not in seen:
                seen.add(pair)
                yield pair


def _answer(view: View, shown: Flags, posteriors: bool) -> MarginalsAnswer | None:
    names = view.names(np.flatnonzero(shown))
    return marginals(view.model, names, **view.options) if posteriors else None


def _add_outcomes(
    graph: dot.Graph,
    view: View,
    model: InfluenceDiagram,
    network: BayesianNetwork,
    shown: Flags,
    cut: Flags,
) -> list[str]:
    """Add a diagram's nodes with the numbers of its network under a policy; return the caption."""
    utilities = [model.utility_names[table] for table in _near(model, shown)]
    options: Options = view.options | {"given": replace(view.evidence, variables=network.variables)}
    answer = marginals(network, [*view.names(np.flatnonzero(shown)), *utilities], **options)
    caption = _add_variables(graph, view, shown, cut, answer)
    means = {
        name: math.fsum(float(str(u)) * p for u, p in answer[name].items()) for name in utilities
    }
    _add_utilities(graph, model, shown, means)
    total = f" Their sum is {math.fsum(means.values()):.6g}." if shown.all() else ""
    legend = f"Green: decisions, which follow the policy. Diamonds: expected utilities.{total}"
    return [*caption, legend]


def _add_variables(
    graph: dot.Graph, view: View, shown: Flags, cut: Flags, answer: MarginalsAnswer | None
) -> list[str]:
    """Add a node for each variable that is shown, and return the caption's lines about them."""
    model, variables = view.model, np.flatnonzero(shown).tolist()
    decisions = model.decisions if isinstance(model, InfluenceDiagram) else {}
    for variable, name in zip(variables, view.names(variables)):
        fill = dot.PALE_ORANGE if variable in view.evidence.likelihoods else dot.PALE_BLUE
        style = border(cut[variable])
        if answer is not None:
            label = _posterior(name, answer, dot.PALE_GREEN if variable in decisions else fill)
            graph.node(variable, label, shape="box", margin=0.02, style=style, fillcolor="white")
        elif variable in decisions:
            graph.node(variable, dot.text(name), shape="box", style=style, fillcolor=dot.PALE_GREEN)
        else:
            graph.node(variable, dot.text(name), margin=0.04, style=style, fillcolor=fill)
    return [] if answer is None else [f"{TITLES[answer.status]}."]


def _near(model: InfluenceDiagram, shown: Flags) -> list[int]:
    """Return the utilities that are drawn beside these variables."""
    utilities = model.utilities
    near: list[int] = distinct(owners(utilities.scope_start)[shown[utilities.scope]]).tolist()
    return list(range(utilities.number)) if shown.all() else near


def _add_utilities(
    graph: dot.Graph, model: InfluenceDiagram, shown: Flags, means: dict[str, float]
) -> None:
    for table in _near(model, shown):
        scope, name = model.utilities.scope_of(table), model.utility_names[table]
        label = dot.text(name) + (f"<br/>{dot.small(f'{means[name]:.6g}')}" if means else "")
        style, node = border(not shown[scope].all()), f"utility{table}"
        graph.node(node, label, shape="diamond", style=style, fillcolor=dot.PALE_GREY)
        for parent in scope[shown[scope]].tolist():
            graph.edge(parent, node)


def _posterior(name: str, answer: MarginalsAnswer, fill: str) -> str:
    shares = answer[name]
    likely = set(sorted(shares, key=shares.__getitem__, reverse=True)[:_MOST_STATES])
    rows = [f'<td colspan="3" bgcolor="{fill}">{dot.text(name)}</td>']
    for state in filter(likely.__contains__, shares):
        figure = probability(shares[state])
        if answer.status == "bounded":
            lower = probability(answer.lower[name][state], "lower")
            figure += f" ({lower} to {probability(answer.upper[name][state], 'upper')})"
        rows.append(
            f'<td align="left">{dot.small(dot.text(str(state)))}</td>{_bar(shares[state])}'
            f'<td align="right">{dot.small(figure)}</td>'
        )
    if rest := len(shares) - len(likely):
        rows.append(f'<td colspan="3">{dot.small(f"{rest:,} more states", dot.FAINT)}</td>')
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<table border="0" cellspacing="2" cellpadding="1">{body}</table>'


def _bar(share: float) -> str:
    """Return a table cell that is coloured in proportion to a probability.

    Graphviz splits a cell's colours at a share, but takes a share of 0 or 1 for a gradient.
    """
    colours = f"{dot.BLUE};{share:.3f}:{dot.PALE_GREY}"
    if not 0.002 < share < 0.998:
        colours = dot.BLUE if share > 0.5 else dot.PALE_GREY
    return f'<td fixedsize="true" width="{_BAR}" height="10" bgcolor="{colours}"></td>'
