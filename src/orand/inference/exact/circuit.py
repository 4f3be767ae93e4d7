"""A tiny contraction tree as one list of small steps, forwards and back: an arithmetic circuit.

Its steps are so small that opening each would cost more than its arithmetic. A circuit has no
scales, so it is made only where no product of entries can leave the range of a double.
"""

import math
from typing import NamedTuple

import numpy as np

from orand.inference.exact.layout import FIRST, RESULT, SECOND, SIZE, Layout
from orand.inference.exact.small_steps import SmallSteps, run_step, small_steps
from orand.inference.settings import settings
from orand.inference.table_kernel import SUM_PRODUCT
from orand.model.tables import Tables
from orand.runtime.arrays import Floats, Ints, Offsets2D, owners, runs, starts, unsigned
from orand.runtime.kernels import expect, kernel

_WIDEST = 600.0  # natural logarithm of the greatest or least product

# The tables that take the three roles in a step, and in its derivatives by each of its operands.
_ROLES = np.array([[FIRST, SECOND, RESULT], [RESULT, SECOND, FIRST], [RESULT, FIRST, SECOND]])


@kernel
def _evaluate(
    steps: Offsets2D, offsets: Offsets2D, values: Floats, leaf_start: Ints, marginals: Floats
) -> float:
    """Return the sum. The second half of `values` gets the derivatives of the first half."""
    own, zero, gradients = SmallSteps(steps, offsets), unsigned(0), values[len(values) // 2 :]
    gradients[len(gradients) - 1] = 1.0
    for step in range(len(steps)):
        run_step(SUM_PRODUCT, own, step, values, zero, zero, zero, 0)
    total: float = values[len(gradients) - 1]
    for leaf in range(len(leaf_start) - 1 if total and len(marginals) else 0):
        whole = 0.0
        for entry in range(leaf_start[leaf], leaf_start[leaf + 1]):
            whole += values[entry] * gradients[entry]
        for entry in range(leaf_start[leaf], leaf_start[leaf + 1]):
            marginals[entry - leaf_start[0]] = values[entry] * gradients[entry] / whole
    return total


class Circuit(NamedTuple):
    """It never changes, so threads may share it."""

    steps: tuple[SmallSteps, SmallSteps]  # for the sum alone, and with its derivatives
    leaves: Floats  # before any evidence
    leaf_start: Ints  # of the table of each variable's evidence
    first: int  # of those
    size: int  # of all values and their derivatives

    def run(self, ruled_out: list[int] | Ints, wants_marginals: bool) -> tuple[float, Floats]:
        """Return the sum without some states, and perhaps the marginals of every variable."""
        steps, leaves, leaf_start, first, size = self
        values = np.empty(size)
        marginals = np.empty((leaf_start.item(-1) - first) * wants_marginals)
        values[: len(leaves)] = leaves
        for state in ruled_out:
            values[first + state] = 0.0
        expect(5 * size)
        return _evaluate(*steps[wants_marginals], values, leaf_start, marginals), marginals


def circuit_of(layout: Layout, logs: Tables) -> Circuit | None:
    """Return the circuit of a tree that keeps no variable, unless it is too large or too extreme.

    The tree's leaves are these tables of logarithms, and then one for each variable in turn.
    """
    products, count = int(layout.extent.prod(axis=1).sum()), len(layout.operands)
    finite = np.where(logs.values > -math.inf, logs.values, 0)
    reach = np.maximum.reduceat(np.abs(finite), logs.start[:-1]).sum() + np.log(logs.sizes).sum()
    if products > settings.circuit_products or reach > _WIDEST:
        return None
    address = starts(layout.entries)
    nodes = np.column_stack([layout.operands, count + 1 + np.arange(count)])
    back, operand = np.nonzero(layout.operands[::-1] >= logs.number)
    step, kind = np.append(np.arange(count), count - 1 - back), np.append([0] * count, 1 + operand)
    roles = _ROLES[kind]
    places = address[nodes[step[:, None], roles]] + address[-1] * np.outer(kind > 0, (1, 0, 1))
    axis_start, own = runs(np.append(0, layout.group_start[:, -1]), step)
    strides = layout.axes[own[:, None], roles[owners(axis_start)]]
    steps = small_steps(np.column_stack([strides, layout.axes[own, SIZE]]), axis_start, places)
    leaves, first = np.ones(address[count + 1]), len(logs.values)
    leaves[:first] = np.exp(logs.values)
    both = steps._replace(steps=steps.steps[:count]), steps
    return Circuit(both, leaves, first + starts(logs.sizes), first, 2 * int(address[-1]))
