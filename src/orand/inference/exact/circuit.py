"""A tiny contraction tree written out product by product: an arithmetic circuit.

Its steps are so small that opening each costs more than its arithmetic. A circuit has no steps and
no scales, so it is made only where no product of entries can leave the range of a double.
"""

import math
from typing import NamedTuple

import numpy as np

from orand.inference.exact.layout import FIRST, RESULT, SECOND, Layout
from orand.inference.exact.pairwise import list_offsets
from orand.inference.settings import settings
from orand.model.tables import Tables
from orand.runtime.arrays import Floats, Ints, Offsets, Offsets2D, starts
from orand.runtime.kernels import expect, kernel

_WIDEST = 600.0  # natural logarithm of the greatest or least product


@kernel
def _unroll(
    layout: Layout, address: Ints, begin: Ints, scratch: Offsets2D, cells: Offsets2D
) -> None:
    for step in range(len(layout.operands)):
        list_offsets(
            layout.axes[layout.group_start[step, 0] : layout.group_start[step, 4]], scratch
        )
        for role in range(3):
            node = (
                len(layout.operands) + 1 + step if role == RESULT else layout.operands[step, role]
            )
            for k in range(begin[step + 1] - begin[step]):
                cells[begin[step] + k, role] = scratch[role, k] + np.uint64(address[node])


@kernel
def _evaluate(cells: Offsets2D, values: Floats, leaf_start: Ints, marginals: Floats) -> float:
    """Return the sum. The second half of `values` gets the derivatives of the first half."""
    for k in range(len(cells)):
        values[cells[k, RESULT]] += values[cells[k, FIRST]] * values[cells[k, SECOND]]
    gradients = values[len(values) // 2 :]
    total: float = values[len(gradients) - 1]
    if not (total and len(marginals)):
        return total
    gradients[len(gradients) - 1] = 1.0
    for k in range(len(cells) - 1, -1, -1):
        first, second, above = cells[k, FIRST], cells[k, SECOND], gradients[cells[k, RESULT]]
        gradients[first] += above * values[second]
        gradients[second] += above * values[first]
    for leaf in range(len(leaf_start) - 1):
        whole = 0.0
        for entry in range(leaf_start[leaf], leaf_start[leaf + 1]):
            whole += values[entry] * gradients[entry]
        for entry in range(leaf_start[leaf], leaf_start[leaf + 1]):
            marginals[entry - leaf_start[0]] = values[entry] * gradients[entry] / whole
    return total


class Circuit(NamedTuple):
    """It never changes, so threads may share it."""

    cells: Offsets  # a row for each product: where its two factors and its sum lie
    values: Floats  # before any evidence
    leaf_start: Ints  # of the table of each variable's evidence

    def run(self, ruled_out: list[int] | Ints, wants_marginals: bool) -> tuple[float, Floats]:
        """Return the sum without some states, and perhaps the marginals of every variable."""
        values, first = self.values.copy(), self.leaf_start.item(0)
        values[first:].put(ruled_out, 0.0)
        marginals = np.empty(self.leaf_start.item(-1) - first if wants_marginals else 0)
        expect(3 * len(self.cells))
        return _evaluate(self.cells, values, self.leaf_start, marginals), marginals


def circuit_of(layout: Layout, logs: Tables) -> Circuit | None:
    """Return the circuit of a tree that keeps no variable, unless it is too large or too extreme.

    The tree's leaves are these tables of logarithms, and then one for each variable in turn.
    """
    begin = starts(products := layout.extent.prod(axis=1))
    finite = np.where(logs.values > -math.inf, logs.values, 0)
    reach = np.maximum.reduceat(np.abs(finite), logs.start[:-1]).sum() + np.log(logs.sizes).sum()
    if begin[-1] > settings.circuit_products or reach > _WIDEST:
        return None
    address, cells = starts(layout.entries), np.empty((begin[-1], 3), np.uint64)
    expect(10 * len(cells))
    _unroll(layout, address, begin, np.zeros((3, products.max()), np.uint64), cells)
    values = np.zeros(2 * address[-1])
    values[: address[len(layout.operands) + 1]] = 1
    values[: len(logs.values)] = np.exp(logs.values)
    return Circuit(cells, values, len(logs.values) + starts(logs.sizes))
