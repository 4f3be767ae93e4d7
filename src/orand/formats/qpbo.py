"""Quadratic functions of Booleans in toulbar2's QPBO format, as cost networks.

The file gives N and M, and then M entries `i j w` of half a symmetric matrix. So an entry off the
diagonal counts twice; one on it is linear. States are 1 and -1 if N is negative, and otherwise 0
and 1. The function is maximised if M is negative.
"""

import numpy as np

from orand.formats.room import claim
from orand.formats.source import FilePath, Stream
from orand.formats.words import Words
from orand.model.costs import whole_costs
from orand.model.networks import CostNetwork
from orand.model.tables import Tables
from orand.model.variables import MAX_STATES, Variables
from orand.runtime.arrays import full, ints, starts

_MOST = MAX_STATES // 2
_ENTRY_BYTES = 200


def read(path: FilePath) -> CostNetwork:
    """Read a QPBO file."""
    words = Words(Stream(path))
    size = words.integer("the number of variables", -_MOST, _MOST)
    entries = words.integer("the number of entries", -_MOST, _MOST)
    numbers, count = words.take(3 * abs(entries), "an entry").reshape(-1, 3), abs(size)
    words.finish("the last entry")
    claim(_ENTRY_BYTES * len(numbers) + 16 * count)
    wrong = (numbers < 1) | (numbers > count) | (numbers != np.floor(numbers))
    wrong[:, 2] = ~(np.abs(numbers[:, 2]) <= 1e14)
    if wrong.any():
        place = int(wrong.argmax())
        expected = (
            "a weight within 1e14 of 0" if place % 3 == 2 else f"a variable from 1 to {count}"
        )
        raise words.error(f"expected {expected}, not {numbers.flat[place]:g}", 2 + place)
    scopes, weight = ints(numbers[:, :2]) - 1, numbers[:, 2]
    is_pair, states = scopes[:, 0] != scopes[:, 1], ints([1, -1] if size < 0 else [0, 1])
    arities = np.repeat([1, 2], [len(weight) - is_pair.sum(), is_pair.sum()])
    scope = np.append(scopes[~is_pair, 0], scopes[is_pair])
    linear = np.outer(weight[~is_pair], states)
    values = np.append(linear, np.outer(2 * weight[is_pair], np.outer(states, states)))
    tables = Tables(full(count, 2), starts(arities), scope, starts(2 * arities), values)
    variables = Variables(tables.sizes, states=[("1", "-1")] * count if size < 0 else None, first=1)
    return CostNetwork.from_costs(variables, whole_costs(tables, None, entries < 0))
