"""From the posteriors of tables to those of variables."""

import numpy as np

from orand.model.tables import Tables
from orand.runtime.arrays import Floats, Ints, full, owners, starts
from orand.runtime.kernels import expect, kernel


def _host_places(tables: Tables, variables: Ints | None) -> Ints:
    """For each of the variables that is in a table, its place in the scope of the smallest."""
    lengths = (tables.start[1:] - tables.start[:-1])[owners(tables.scope_start)]
    largest_first = np.argsort(-lengths, kind="stable")
    place = full(len(tables.sizes), -1)
    place[tables.scope[largest_first]] = largest_first
    place = place if variables is None else place[variables]
    return place[place >= 0]


def hosts(tables: Tables, variables: Ints | None = None) -> Ints:
    """Small tables whose beliefs give the marginals of these variables, or of all."""
    chosen = owners(tables.scope_start)[_host_places(tables, variables)]
    return np.flatnonzero(np.bincount(chosen, minlength=tables.number))


@kernel
def _add_up(
    beliefs: Tables, places: Ints, owner: Ints, state_start: Ints, marginals: Floats
) -> None:
    for place in places:
        table, variable = owner[place], beliefs.scope[place]
        size, stride = beliefs.sizes[variable], 1
        for later in range(place + 1, beliefs.scope_start[table + 1]):
            stride *= beliefs.sizes[beliefs.scope[later]]
        out = marginals[state_start[variable] : state_start[variable + 1]]
        whole = 0.0
        for state in range(size):
            total, begin = 0.0, beliefs.start[table] + state * stride
            for first in range(begin, beliefs.start[table + 1], size * stride):
                for entry in range(first, first + stride):
                    total += beliefs.values[entry]
            out[state] = total
            whole += total
        for state in range(size):
            out[state] = out[state] / whole if whole > 0 else 0.0


def variable_marginals(tables: Tables, beliefs: Floats, variables: Ints | None = None) -> Floats:
    """Return the marginals that some beliefs give, with an entry for each state of each variable. A
    variable that was not asked for is uniform."""
    places, marginals = _host_places(tables, variables), np.repeat(1 / tables.sizes, tables.sizes)
    tables = tables._replace(values=beliefs)
    expect(len(beliefs))
    _add_up(tables, places, owners(tables.scope_start), starts(tables.sizes), marginals)
    return marginals
