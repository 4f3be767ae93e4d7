"""Importance sampling down a guide: each state is drawn in proportion to its arc's weight.

A draw's weight is then the sum of the weights of its arcs, and a world's is the product of those.
Under weighted mini-buckets no such sum passes one, so no world outweighs the upper bound (Liu,
Fisher and Ihler, 2015). Drawing the cutset alone is w-cutset sampling (Bidyuk and Dechter, 2007).
"""

from typing import NamedTuple

import numpy as np

from orand.inference.approximate.guide import ARC_WORK, Arcs, Guide, states_of, weigh_arcs
from orand.inference.arcs import draw_arc
from orand.runtime.arrays import Floats, Floats2D, Ints, Ints2D
from orand.runtime.engine import SLICE, Engine
from orand.runtime.kernels import expect, kernel
from orand.runtime.randomness import Stream

DRAW_WORK = ARC_WORK + 20


class Samples(NamedTuple):
    """A batch of samples, with a row for each and a column for each variable."""

    worlds: Ints2D
    log_weights: Floats2D  # of each draw; minus infinity at a dead end, where the state is 0

    @classmethod
    def empty(cls, count: int, variables: int) -> "Samples":
        return cls(np.zeros((count, variables), np.int64), np.zeros((count, variables)))


@kernel
def _draw(arcs: Arcs, variables: Ints, samples: Samples, scratch: Floats, random: Stream) -> None:
    for row in range(len(samples.worlds)):
        world = samples.worlds[row]
        for variable in variables:
            weights = scratch[states_of(arcs, variable)]
            weigh_arcs(arcs, variable, world, weights)
            world[variable], samples.log_weights[row, variable] = draw_arc(weights, random)


def draw(guide: Guide, variables: Ints, samples: Samples, random: Stream) -> Engine[None]:
    """Draw these variables, parents first, in every row. Their other ancestors must be there."""
    price = DRAW_WORK * max(len(variables), 1)
    rows, scratch = SLICE // price + 1, np.zeros(len(guide.arcs.bias))
    expect(price * len(samples.worlds))
    for first in range(0, len(samples.worlds), rows):
        chosen = slice(first, first + rows)
        part = Samples(samples.worlds[chosen], samples.log_weights[chosen])
        _draw(guide.arcs, variables, part, scratch, random)
        yield price * len(part.worlds)


def below_cutset(guide: Guide) -> Ints:
    """The variables that can be drawn exactly once the cutset is, parents first."""
    variables = guide.tree.variable
    return variables[~np.isin(variables, guide.cutset.variable)]
