"""Bounds on all marginals in two sweeps of the bucket tree (Mateescu, Dechter and Kask, 2002).

The sweep towards the root is the join graph's forward pass. On the way back, a bucket's message to
a child is a set of tables: its own residuals and the message that it got, with the variables that
the child does not depend on eliminated by mini-buckets. Eliminating all but the bucket's variable
bounds the weight of each of its states, from the same side as the forward pass.
"""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from orand.inference.approximate.guide import Guide, guide_of
from orand.inference.approximate.join_graph import JoinGraph, Layout
from orand.inference.approximate.weighted_mini_buckets import bound_above, bound_below, weigh
from orand.model.tables import pack
from orand.records.sum_record import SumRecord
from orand.runtime.arrays import Floats, Ints, starts
from orand.runtime.engine import Engine
from orand.runtime.stopping import heed
from orand.structure.buckets import bucket_scheme
from orand.structure.pseudo_tree import positions

_PYTHON_WORK = 400_000  # of setting up one elimination


class _Message(NamedTuple):
    tables: list[tuple[Ints, Floats]]
    constant: float


class _Sweep:
    def __init__(self, graph: JoinGraph, *, upper: bool) -> None:
        self._upper = upper
        self._guide: Guide = guide_of(graph)
        self._sizes = graph.layout.tables.sizes
        self._rank = positions(graph.layout.order)
        self._limits = float(graph.layout.entries.max()), graph.layout.i_bound

    def _residuals(self, variable: int) -> list[tuple[Ints, Floats]]:
        arcs, found = self._guide.arcs, []
        for table in range(arcs.first[variable], arcs.end[variable]):
            scope, start = arcs.tables.scope_of(table), arcs.tables.start[table]
            found.append((scope, arcs.tables.values[start : start + self._sizes[scope].prod()]))
        return found

    def _keep(self, message: _Message, kept: Ints) -> Engine[_Message]:
        """Eliminate every other variable, those lowest in the tree first."""
        present, scope = np.unique(
            np.concatenate([scope for scope, _ in message.tables]), return_inverse=True
        )
        stays = np.isin(present, kept)
        gone = np.count_nonzero(~stays)
        if not gone:
            return message
        tables = pack(self._sizes[present], message.tables, np.float64)._replace(scope=scope)
        order = np.lexsort((self._rank[present], stays))
        graph = JoinGraph(Layout(tables, order, bucket_scheme(tables, order, *self._limits)))
        weigh(graph, upper=self._upper)
        yield _PYTHON_WORK
        constant = yield from graph.forward(1.0 if self._upper else 0.5, buckets=int(gone))
        constant += graph.rounding() if self._upper else -graph.rounding()
        c = graph.clusters
        sent = c.bucket_start[gone]
        left = np.delete(np.arange(c.given + sent), c.inputs[: c.input_start[sent]])
        found = [(present[c.tables.scope_of(t)], c.tables.array(t).flatten()) for t in left]
        return _Message([pair for pair in found if len(pair[0])], message.constant + constant)

    def _uses(self) -> list[list[int]]:
        """For each variable, the places in the tree whose residuals mention it."""
        uses: list[list[int]] = [[] for _ in self._sizes]
        for place, variable in enumerate(self._guide.tree.variable.tolist()):
            heed()
            for scope, _ in self._residuals(variable):
                for other in scope.tolist():
                    uses[other].append(place)
        return uses

    def run(self) -> Engine[Floats]:
        """Return a bound on the log weight of each state."""
        guide, uses = self._guide, self._uses()
        tree, state_start = guide.tree, guide.arcs.state_start
        bounds = np.zeros(state_start[-1])
        margin = guide.rounding if self._upper else -guide.rounding
        # The messages at the nodes on the path that have more children to come.
        path = {len(tree.variable): _Message([], guide.constant + margin)}
        for place, variable in enumerate(tree.variable.tolist()):
            heed()
            parent, end = int(tree.parent[place]), int(tree.end[place])
            last = parent < len(tree.variable) and end == tree.end[parent]
            above = path.pop(parent) if last else path[parent]
            if above.tables:
                present = {v for scope, _ in above.tables for v in scope.tolist()}
                needed = [
                    v for v in present if bisect_left(uses[v], place) < bisect_left(uses[v], end)
                ]
                above = yield from self._keep(above, np.array(needed, np.int64))
            here = _Message(above.tables + self._residuals(variable), above.constant)
            if end > place + 1:
                path[place] = here
            own = yield from self._keep(here, np.array([variable]))
            weights = own.constant + sum(values for _, values in own.tables)
            bounds[state_start[variable] : state_start[variable + 1]] = weights
        return bounds


def bound_marginals(graph: JoinGraph, record: SumRecord) -> Engine[Floats]:
    """Sweep a graph that holds an upper bound. Returns the bound on each state's log weight, which
    when normalised is a rough estimate of its probability."""
    sizes = graph.layout.tables.sizes
    upper = yield from _Sweep(graph, upper=True).run()
    totals = np.logaddexp.reduceat(upper, starts(sizes)[:-1])
    record.bound(upper=float(totals.min()))
    if not record.exact:
        record.guess_marginals(np.exp(upper - np.repeat(totals, sizes)), rough=True)
        record.bound_states(np.full(len(upper), -np.inf), upper)
    return upper


def mini_clustering(graph: JoinGraph, record: SumRecord, passes: int) -> Engine[None]:
    """Bound the sum, and the marginals if they are wanted, from both sides."""
    yield from bound_above(graph, record, passes)
    upper = None
    if record.wants_marginals and not record.exact:
        upper = yield from bound_marginals(graph, record)
    if record.exact:
        return
    yield from bound_below(graph, record, passes)
    if upper is not None and graph.log_total > -np.inf:
        lower = yield from _Sweep(graph, upper=False).run()
        totals = np.logaddexp.reduceat(lower, starts(graph.layout.tables.sizes)[:-1])
        record.bound(lower=float(totals.max()))
        record.bound_states(lower, upper)
