"""A plan that follows a contraction tree, with the products of each bucket taken in pairs.

Its backward pass is the second half of cluster-tree propagation. If it conditions on a cutset,
threads share out the cases.
"""

import functools
import itertools
import math

import numpy as np

from orand.inference.exact.drawing import draw_down
from orand.inference.exact.execution import Machine
from orand.inference.exact.layout import BLAS, TILES, Layout, lay_out
from orand.inference.exact.matrix_steps import MATRIX_ROOM
from orand.inference.exact.plan import Gradient, Plan, Sums, too_wide
from orand.inference.exact.slicing import Needs, Slicing
from orand.model.compact import logarithm
from orand.model.tables import Tables
from orand.problem.cases import Cases
from orand.runtime.arrays import Floats, Ints, Numbers, full
from orand.runtime.engine import Engine
from orand.runtime.lazy import cached_property
from orand.runtime.workers import together

_Partial = tuple[Floats, Floats]  # the logarithms of the root's entries, and beliefs


class TreePlan(Plan):
    def __init__(self, tables: Tables, needs: Needs, slicing: Slicing, order: Ints) -> None:
        self._tables = tables._replace(values=np.empty(0))
        self._needs, self._slicing, self._roots = needs, slicing, int(slicing.tree.entries[-1])
        self.order, self.work, self.cutset = order, slicing.work, slicing.cutset
        self.memory, self.fits = 8 * int(slicing.room * slicing.workers), slicing.fits(needs)
        self.width = slicing.tree.width + len(self.cutset)
        self.height = int(slicing.tree.height[-1]) + len(self.cutset) + len(needs.keep)

    def twin(self) -> Plan:
        return TreePlan(self._tables, self._needs, self._slicing, self.order)

    def run(self, values: Floats, weights: Floats | None = None) -> Engine[Sums]:
        machine, wanted = self._machines[0], len(self._needs.wanted) > 0
        if not self.cutset:
            total, beliefs = (yield from machine.forward(values)), np.zeros(len(values) * wanted)
            if wanted and total.max() > -math.inf:
                yield from machine.backward(_inverse(_per_weight(total, weights), total), beliefs)
            return self._sums(total, beliefs)
        # The beliefs of a single sum are weighed as it grows; several must all be known first.
        whole = None
        if wanted and self._needs.keep:
            whole = _per_weight((yield from self._all_cases(values, False, None))[0], weights)
        return self._sums(*(yield from self._all_cases(values, wanted, whole)))

    def gradient(self, values: Floats, weights: Floats | None = None) -> Engine[Gradient]:
        """Differentiate the sum by each entry of the wanted tables, though either may be zero.

        With `weights`, one for each state of the one kept variable, it is the weighted total of the
        logarithms of those states' sums that is differentiated; a sum of zero is left out.
        """
        seeds = np.zeros(self._roots) if weights is None else None
        if weights is not None and self.cutset:
            whole, _ = yield from self._all_cases(values, False, None)
            seeds = _inverse(_per_weight(whole, weights), whole)

        def share(worker: int) -> Engine[_Partial]:
            machine, cases = self._machines[worker], self._cases
            total = np.full(self._roots, -np.inf)
            logs, part = np.full(len(values), -np.inf), np.full(cases.start[-1], -np.inf)
            for states in itertools.islice(cases, worker, None, len(self._machines)):
                places = cases.places(states)
                own = yield from machine.forward(values[places])
                root = _inverse(_per_weight(own, weights), own) if seeds is None else seeds
                yield from machine.backward(root, part, at_zeros=True)
                total = np.logaddexp(total, own)
                logs[places] = np.logaddexp(logs[places], part) if self.cutset else part
            return total, logs

        workers = len(self._machines)
        partials = filter(None, (yield from together([*map(share, range(workers))], workers)))
        return Gradient(*self._sums(*(functools.reduce(np.logaddexp, p) for p in zip(*partials))))

    def _all_cases(self, values: Floats, back: bool, whole: Floats | None) -> Engine[_Partial]:
        workers = len(self._machines)
        shares = [self._some_cases(worker, values, back, whole) for worker in range(workers)]
        partials = [partial for partial in (yield from together(shares, workers)) if partial]
        total = np.logaddexp.reduce([own for own, _ in partials])
        beliefs = np.zeros(len(values) * back)
        for own, part in partials:
            if back and own.max() > -math.inf:
                beliefs += part * (math.exp(own[0] - total[0]) if whole is None else 1.0)
        return total, beliefs

    def _some_cases(
        self, worker: int, values: Floats, back: bool, whole: Floats | None
    ) -> Engine[_Partial]:
        """One worker's sum, and its beliefs against that sum or against the `whole`."""
        machine, cases = self._machines[worker], self._cases
        total = np.full(self._roots, -np.inf)
        beliefs, part = np.zeros(len(values) * back), np.zeros(cases.start[-1] * back)
        for states in itertools.islice(cases, worker, None, len(self._machines)):
            places = cases.places(states)
            own = yield from self._forward(machine, values[places])
            before, total = total, np.logaddexp(total, own)
            if back and own.max() > -math.inf:
                beliefs *= math.exp(before[0] - total[0]) if whole is None else 1.0
                yield from machine.backward(_inverse(total if whole is None else whole, own), part)
                beliefs[places] += part
        return total, beliefs

    def draw(self, values: Floats, worlds: Numbers, random: np.random.Generator) -> Engine[bool]:
        machine, cases, count, done = self._machines[0], self._cases, worlds.shape[1], 0
        shares = [count]
        if self.cutset:
            logs = []
            for states in cases:
                logs.append((yield from self._forward(machine, values[cases.places(states)]))[0])
            if max(logs) == -math.inf:
                return False
            weights = np.exp(np.array(logs) - max(logs))
            drawn = random.choice(len(weights), count, p=weights / weights.sum())
            shares = np.bincount(drawn, minlength=len(weights)).tolist()
        for states, share in zip(cases, shares):
            if self.cutset and not share:
                continue
            if (yield from machine.forward(values[cases.places(states)]))[0] == -math.inf:
                return False
            some, done = worlds[:, done : done + share], done + share
            some[self.cutset] = np.array(states)[:, None]
            yield from draw_down(machine, some, random)
        unused = np.bincount(self._tables.scope, minlength=len(worlds)) == 0
        for variable in np.flatnonzero(unused).tolist():
            worlds[variable] = random.integers(self._tables.sizes[variable], size=count)
        if self.cutset:
            worlds[:] = worlds[:, random.permutation(count)]
        return True

    def layout(self) -> Layout:
        """Return the steps of one case of the cutset."""
        return lay_out(self._slicing.leaves, self._slicing.tree)

    def release(self) -> None:
        vars(self).pop("_machines", None)

    def _forward(self, machine: Machine, values: Floats) -> Engine[Floats]:
        """A case in which some table has only zeros needs no elimination."""
        yield 30_000
        if np.maximum.reduceat(values, self._cases.start[:-1]).min(initial=0) == -math.inf:
            return np.full(self._roots, -np.inf)
        return (yield from machine.forward(values))

    @cached_property
    def _machines(self) -> list[Machine]:
        slicing, needs, start = self._slicing, self._needs, self._cases.start
        if slicing.schedule is None or not self.fits:
            raise too_wide(self.width)
        layout = self.layout()
        if slicing.workers * (slicing.room + MATRIX_ROOM) > needs.room:
            layout.kind[layout.kind == BLAS] = TILES
        start = np.concatenate([start, full(slicing.leaves.number + 1 - len(start), start[-1])])
        threads = needs.threads // slicing.workers
        return [
            Machine(layout, slicing.schedule, slicing.tree.cost, start, threads)
            for _ in range(slicing.workers)
        ]

    @cached_property
    def _cases(self) -> Cases:
        return Cases(self._tables, self.cutset)

    def _sums(self, root: Floats, beliefs: Floats) -> Sums:
        keep, sizes, layout = self._needs.keep, self._tables.sizes, self._machines[0].layout
        if not keep:
            return Sums(root.reshape(()), beliefs)
        scope = layout.scope[layout.scope_start[-2] :].tolist()
        axes = [scope.index(variable) for variable in keep if variable in scope]
        joint = root.reshape(sizes[scope]).transpose(axes).reshape(sizes[keep])
        return Sums(joint, beliefs)


def _per_weight(total: Floats, weights: Floats | None) -> Floats:
    """Divide the sums by their weights, so that the inverse of each is multiplied by its weight."""
    return total if weights is None else np.where(total > -np.inf, total, 0) - logarithm(weights)


def _inverse(total: Floats, own: Floats) -> Floats:
    """The derivative of log(total) by each entry of `own` that is not zero, in logarithms."""
    return np.where(own > -np.inf, -total, -np.inf)
