"""The first half of marginal MAP: the summed variables go, and leave tables over the others.

Each connected component of the summed variables leaves one table, over its boundary. Small
components are steps of the table kernel, all in one call; a large one gets a plan of its own.
In a large model, the summed variables whose buckets are small go first, whatever their components.
"""

import math

import numpy as np

from orand.inference.arena import arena
from orand.inference.exact.elimination import Plan, plan_sum
from orand.inference.settings import settings
from orand.inference.table_kernel import LOG_SUM, Steps, run_steps
from orand.model.tables import Tables
from orand.problem.problem import Problem, simplify
from orand.runtime.arrays import Flags, Ints, grouped, owners, runs, starts
from orand.runtime.budget import Budget
from orand.runtime.engine import Engine
from orand.structure.buckets import bucket_scheme
from orand.structure.components import boundaries, components, extracted
from orand.structure.graph import primal_graph
from orand.structure.min_fill import min_fill

_BYTES_AN_ENTRY = 96  # of the tables that are left: maximising copies them a few times
_BYTES_A_JOINT_ENTRY = 40  # if one of them has every variable, and is simply read
_WORK_AN_ENTRY, _WORK_A_PLAN = 30, 500_000


def peeled(tables: Tables, maximised: Flags, memory: float, bits: float) -> Engine[Problem]:
    """Return the same marginal MAP, less the summed variables with buckets of up to `bits`."""
    cap = np.where(maximised, -1.0, bits + 0.01)
    order = yield from min_fill(primal_graph(tables), stage=maximised.astype(np.int64), cap=cap)
    allowed = np.ones(tables.sizes.sum(), np.bool_)
    if order is not None and len(order.variables):
        buckets = bucket_scheme(tables, order.variables)
        if 2 * (tables.nbytes + 8 * buckets.entries.sum()) < memory:
            outputs = tables.number + np.arange(len(buckets.entries))
            tables = arena(tables, buckets.scope_start, buckets.scope, buckets.entries)
            steps = Steps(outputs, buckets.input_start, buckets.inputs)
            yield from run_steps(LOG_SUM, tables, steps)
            tables = tables.select(np.delete(np.arange(tables.number), buckets.inputs))
            state_start = starts(tables.sizes)
            allowed[runs(state_start, order.variables)[1]] = False
            allowed[state_start[order.variables]] = True
    return simplify(tables, allowed)


class ConstrainedElimination:
    """The sums of simplified tables of logarithms.

    `work` is infinite until a plan is known to fit.
    """

    def __init__(self, tables: Tables, maximised: Flags, budget: Budget) -> None:
        self._tables, self._maximised = tables, maximised
        self._budget = budget.share(1 / 2)
        label, of_table = components(tables, ~maximised)
        self._start, self._boundary = boundaries(tables, label, of_table)
        count, bits = len(self._start) - 1, np.log2(tables.sizes)
        # The tables of each component, after those that lie in none.
        self._group_start, self._members = grouped(of_table + 1, count + 1)
        self._bits = np.bincount(owners(self._start), bits[self._boundary], count).astype(float)
        whole = self._bits + np.bincount(label[~maximised], bits[~maximised], count)
        self._small = np.flatnonzero(whole <= settings.small_component)
        self._large = np.flatnonzero(whole > settings.small_component)
        entries = float(np.exp2(np.minimum(self._bits, 200)).sum())
        is_joint = np.diff(self._start).max(initial=0) == np.count_nonzero(maximised)
        self.memory = (_BYTES_A_JOINT_ENTRY if is_joint else _BYTES_AN_ENTRY) * entries
        self.least_work = _WORK_AN_ENTRY * (entries + np.exp2(whole[self._small]).sum())
        self.least_work += _WORK_A_PLAN * max(len(self._large) - 1, 0)
        self.work = math.inf
        self.width = int(np.diff(self._start).max(initial=0))
        self._plans: dict[int, Plan] = {}

    def widest_boundary(self) -> Ints:
        """The maximised variables that are highest in a constrained pseudo tree."""
        if not len(self._boundary):
            return np.flatnonzero(self._maximised)
        return self._boundary_of(int(self._bits.argmax()))

    def plan(self, most: float = math.inf) -> Engine[float]:
        """Plan, or plan again, with up to this much work for a component. Returns `work`."""
        if self.memory > 2 * self._budget.memory:
            return self.work
        for component in self._large.tolist():
            tables, variables = extracted(self._tables, self._tables_of(component))
            keep = variables.searchsorted(self._boundary_of(component))
            plan = yield from plan_sum(tables, self._budget, keep, most=most)
            earlier = self._plans.get(component, plan)
            self._plans[component] = min(plan, earlier, key=lambda p: (not p.fits, p.work))
        plans = self._plans.values()
        if all(plan.fits for plan in plans):
            self.work = self.least_work + sum(plan.work for plan in plans)
        self.width = max([self.width, *(plan.width for plan in plans)])
        return self.work

    def run(self) -> Engine[Tables]:
        """Tables over the maximised variables, which are numbered among themselves."""
        tables, count = self._tables, len(self._start) - 1
        both = arena(tables, self._start, self._boundary, np.rint(np.exp2(self._bits)))
        group_start, members = self._group_start, self._members
        input_start, places = runs(group_start, self._small + 1)
        steps = Steps(tables.number + self._small, input_start, members[places])
        yield from run_steps(LOG_SUM, both, steps)
        for component, plan in self._plans.items():
            own = tables.select(self._tables_of(component))
            both.array(tables.number + component)[...] = (yield from plan.run(own.values)).log_joint
            plan.release()
        result = both.select(np.append(members[: group_start[1]], tables.number + np.arange(count)))
        number = starts(self._maximised)
        return result._replace(sizes=tables.sizes[self._maximised], scope=number[result.scope])

    def _boundary_of(self, component: int) -> Ints:
        return self._boundary[self._start[component] : self._start[component + 1]]

    def _tables_of(self, component: int) -> Ints:
        return self._members[self._group_start[component + 1] : self._group_start[component + 2]]
