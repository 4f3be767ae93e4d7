"""The derivative of a sum by every entry of its tables.

The derivative by a zero depends on the worlds that this zero alone rules out. So states are cut
only by the evidence here, and never because the tables forbid them.
"""

import math
from collections.abc import Callable

import numpy as np

from orand.inference.exact.elimination import plan_tree
from orand.inference.exact.tree_plan import TreePlan
from orand.model.compact import CompactFactor
from orand.model.errors import InputError
from orand.model.networks import MarkovNetwork, check_size
from orand.model.tables import Tables, pack
from orand.problem.restriction import Restriction
from orand.runtime.arrays import Flags, Floats, Ints
from orand.runtime.budget import Budget
from orand.runtime.engine import Engine

TOO_WIDE = "this needs exact elimination, and the network is too wide for that in this memory"

_PLANNING_SHARE = 0.12  # of the time that is left, at most


def tabulated(network: MarkovNetwork, chosen: Callable[[CompactFactor], bool]) -> MarkovNetwork:
    """Return the same product with the chosen compact factors as tables, after its own."""
    factors, sizes = list(filter(chosen, network.compact)), network.variables.sizes
    if not factors:
        return network
    for factor in factors:
        check_size(network.variables, factor)
    # In logarithms, since an entry of a noisy-MAX may be too small for a double.
    more = pack(sizes, [(f.scope, f.log_table(sizes)) for f in factors], np.float64)
    result = MarkovNetwork.from_tables(network.variables, network.log_tables().joined(more), True)
    result.compact = tuple(factor for factor in network.compact if not chosen(factor))
    return result


def peaks_of(logs: Floats, start: Ints) -> Floats:
    """Return for each entry the greatest logarithm of its table, or 0 in a table of zeros."""
    peaks = np.maximum.reduceat(logs, start[:-1])
    return np.repeat(np.where(peaks > -np.inf, peaks, 0), np.diff(start))


class Derivatives:
    """Differentiates the sum over the allowed states, for one set of entries after another."""

    plan: TreePlan | None = None

    def __init__(
        self, tables: Tables, allowed: Flags, stage: Ints | None, chosen: Ints | None = None
    ) -> None:
        """Only the scopes are read. If some tables are `chosen`, the others are left out.

        `stage` suggests an order to min-fill, for the first variables at least.
        """
        numbered = tables._replace(values=np.arange(tables.start[-1]))
        numbered = numbered if chosen is None else numbered.select(chosen)
        restriction = Restriction.of(tables.sizes, allowed)
        self._cut, self._stage = restriction.apply(numbered), stage
        if stage is not None:
            places = np.minimum(restriction.variables, len(stage))
            self._stage = np.append(stage, stage.max())[places]

    def prepare(self, budget: Budget, runs: int, most: float = math.inf) -> Engine[float]:
        """Find a plan, with at most so much work, and return the work of one run."""
        cut, most = self._cut, min(most, budget.work_left(_PLANNING_SHARE))
        wanted, stage = np.arange(cut.number), self._stage
        self.plan = yield from plan_tree(cut, budget, [], wanted, runs, stage=stage, most=most)
        return self.plan.work if self.plan and self.plan.fits else math.inf

    def at(self, logs: Floats) -> Engine[tuple[float, Floats]]:
        """Return the logarithms of the sum and of its derivatives, given those of the entries."""
        derivatives = np.full(len(logs), -np.inf)
        if not self._cut.number:
            return float(np.log(self._cut.sizes).sum()), derivatives
        if self.plan is None or not self.plan.fits:
            raise InputError(TOO_WIDE)
        found = yield from self.plan.gradient(logs[self._cut.values])
        derivatives[self._cut.values] = found.logs
        return float(found.log_joint), derivatives
