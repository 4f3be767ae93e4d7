"""The pseudo tree with its contexts, and the cluster tree that it induces."""

import numpy as np

from orand.display.pictures import dot
from orand.display.pictures.picture import Drawing
from orand.display.pictures.view import View, along, border
from orand.runtime.arrays import Flags

_MOST_BACK_ARCS = 40  # more would hide the tree


def _part(view: View, what: str) -> tuple[Flags, Flags]:
    parent = view.pseudo_tree.parent
    children = np.flatnonzero(parent < len(parent))
    return view.part(view.free, along(children, parent[children]), what)


def pseudo_tree(view: View) -> Drawing:
    shown, cut = _part(view, "the pseudo tree")
    tree, free = view.pseudo_tree, view.free
    graph = dot.Graph(view.refusal("the pseudo tree"), directed=False)
    for variable in np.flatnonzero(shown).tolist():
        context = dot.listing(view.names(free[tree.context_of(variable)]))
        name = view.model.variables.name(free[variable])
        label = f"{dot.text(name)}<br/>{dot.small(f'[{context}]', dot.ORANGE)}"
        style = border(cut[variable], "rounded,filled")
        graph.node(variable, label, shape="box", width=0.7, style=style)
        if (parent := int(tree.parent[variable])) < len(shown) and shown[parent]:
            graph.edge(parent, variable, color=dot.INK, penwidth=1.5)
    caption = [f"Pseudo tree of width {tree.width} and height {tree.height}; contexts in brackets."]
    if shown.all() and 0 < len(arcs := _back_arcs(view)) <= _MOST_BACK_ARCS:
        caption.append("Dotted lines are the other edges of the primal graph.")
        for above, below in arcs:
            graph.edge(above, below, style="dotted", constraint="false", penwidth=1.3)
    return graph.drawing([*caption, *view.remarks(shown)], ranksep=0.3, nodesep=0.4)


def _back_arcs(view: View) -> list[tuple[int, int]]:
    tree = view.pseudo_tree
    start, table, _ = view.scopes.incidence()
    tables = [set(table[start[v] : start[v + 1]].tolist()) for v in view.free]
    return [
        (above, below)
        for below in range(len(tables))
        for above in tree.context_of(below).tolist()
        if above != tree.parent[below] and not tables[above].isdisjoint(tables[below])
    ]


def cluster_tree(view: View) -> Drawing:
    """Draw each variable with its context, leaving out a cluster that lies within a child's."""
    shown, cut = _part(view, "the cluster tree")
    tree, free = view.pseudo_tree, view.free
    lengths = np.diff(tree.context_start)
    members = tree.order[shown[tree.order]].tolist()
    parent = {v: int(tree.parent[v]) for v in members if tree.parent[v] in members}
    home = {variable: variable for variable in members}
    for child, above in parent.items():
        if home[above] == above and lengths[child] == lengths[above] + 1:
            home[above] = home[child]
    graph = dot.Graph(view.refusal("the cluster tree"), directed=False)
    open_ended = {home[variable] for variable in members if cut[variable]}
    for cluster in sorted(set(home.values())):
        label = dot.listing(view.names(free[[*tree.context_of(cluster), cluster]]))
        style = border(cluster in open_ended, "rounded,filled")
        graph.node(cluster, label, shape="box", style=style)
    for child, above in parent.items():
        if home[child] != home[above]:
            separator = dot.listing(view.names(free[tree.context_of(child)]))
            graph.edge(home[above], home[child], f" {separator or ' '} ", fontcolor=dot.ORANGE)
    caption = f"Cluster tree of width {tree.width}; each edge shows what its clusters share."
    return graph.drawing([caption, *view.remarks(shown)], ranksep=0.3, nodesep=0.4)
