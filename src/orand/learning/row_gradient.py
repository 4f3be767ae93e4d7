"""The gradient of ln Z added up over rows of evidence, a batch at a time."""

import math

import numpy as np

from orand.batch.intake import Intake
from orand.inference.exact.tree_plan import TreePlan
from orand.learning.blocks import FIRST_PARAMETER, ONE, ZERO, Batches
from orand.learning.derivatives import TOO_WIDE
from orand.model.errors import ImpossibleEvidence, InputError
from orand.model.tables import Tables
from orand.model.variables import Variables
from orand.runtime.arrays import Flags, Floats, starts
from orand.runtime.budget import Budget
from orand.runtime.engine import Engine


def row_gradient(
    tables: Tables, allowed: Flags, table: Intake, variables: Variables, budget: Budget
) -> Engine[tuple[float, Floats]]:
    """Return the logarithms of the least sum of a row, and of the derivative by each entry."""
    rows = table.known_rows(variables)
    found = np.full(FIRST_PARAMETER + len(tables.values), -np.inf)
    if not rows.count:
        return 0.0, found[FIRST_PARAMETER:]
    states = rows.states(variables, tables.sizes)
    places = tables._replace(values=FIRST_PARAMETER + np.arange(len(tables.values)))
    each = np.arange(len(tables.sizes) + 1)
    entries = np.where(allowed, ONE, ZERO)
    shared = Tables(tables.sizes, each, each[:-1], starts(tables.sizes), entries)
    batches = Batches(places.joined(shared), states, np.ones(rows.count), gradient=True)
    if not (blocks := (yield from batches.blocks(budget, math.inf))):
        raise InputError(TOO_WIDE)
    logs, least, done = np.append([0, -np.inf], tables.values), math.inf, 0
    for block in blocks:
        assert isinstance(block.plan, TreePlan)
        own = block.places()
        sums, derivatives = yield from block.plan.gradient(logs[own], block.weights)
        if (least := min(least, float(sums.min()))) == -math.inf:
            where = rows.error("the evidence has probability zero", done + int(sums.argmin()))
            raise ImpossibleEvidence(str(where))
        np.logaddexp.at(found, own, derivatives)
        done += len(sums)
    return least, found[FIRST_PARAMETER:]
