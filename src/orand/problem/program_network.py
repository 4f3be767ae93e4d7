"""The constraints of a 0-1 program as a network, for the questions that pass over its objective."""

import numpy as np

from orand.model.global_factors import Totals
from orand.model.inequalities import Inequalities
from orand.model.networks import CostNetwork
from orand.model.program import ZeroOneProgram
from orand.model.variables import Variables
from orand.problem.knapsacks import Knapsacks
from orand.problem.soft_inequalities import HARD, SHORT, SoftInequalities
from orand.problem.whole_program import whole_inequalities
from orand.runtime.arrays import full, ints
from orand.runtime.memory import floored, require
from orand.runtime.stopping import heed

_ENTRY_BYTES = 32  # of a table, with the copies that are made on the way


def constraints_of(program: ZeroOneProgram, memory: int) -> CostNetwork:
    """Return a network with a solution for each of the program's.

    A short inequality is a table, and a long one a global constraint. The variables have no names,
    and any after the program's own are functions of those.
    """
    knapsacks, count, _ = whole_inequalities(program.rows, len(program.variables))
    is_short = knapsacks.lengths() <= SHORT
    short = knapsacks.select(np.flatnonzero(is_short))
    hard = SoftInequalities(count, short, full(short.number, HARD))
    require(_ENTRY_BYTES * hard.table_entries(), floored(memory), "holding this program as tables")
    network = CostNetwork.from_tables(Variables(full(count, 2)), hard.tables())
    long = np.flatnonzero(~is_short)
    return network.with_compact(_as_totals(knapsacks.select(each)) for each in long[:, None])


def _as_totals(knapsack: Knapsacks) -> Totals:
    heed()
    order = np.argsort(knapsack.literal)
    literal, upper = knapsack.literal[order], knapsack.capacity
    terms = literal >> 1, literal & 1, knapsack.weight[order]
    inequality = Inequalities(knapsack.start, *terms, ints(upper * knapsack.exact), upper)
    return Totals(inequality.variable.tolist(), inequality, "a constraint of the program")
