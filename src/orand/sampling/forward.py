"""Forward sampling (Henrion, 1988): each variable from its own table, given its parents.

This is exact for barren variables, however wide a network they make.
"""

from orand.model.tables import Tables
from orand.runtime.arrays import Numbers, Worlds
from orand.runtime.engine import SLICE, Engine
from orand.runtime.kernels import expect, kernel
from orand.runtime.randomness import Stream, categorical


@kernel
def _draw(tables: Tables, worlds: Worlds, random: Stream, table: int) -> tuple[int, int]:
    """Draw from this table on for about a slice, and return the next table and the work."""
    work = 0
    while table < len(tables.start) - 1 and work < SLICE:
        scope = tables.scope[tables.scope_start[table] : tables.scope_start[table + 1]]
        states = tables.sizes[scope[-1]]
        for sample in range(worlds.shape[1]):
            row = 0
            for parent in scope[:-1]:
                row = row * tables.sizes[parent] + int(worlds[parent, sample])
            row = tables.start[table] + row * states
            worlds[scope[-1], sample] = categorical(tables.values[row : row + states], 1.0, random)
        table, work = table + 1, work + 20 + worlds.shape[1] * (5 + len(scope) + states)
    return table, work


def draw_forward(conditionals: Tables, worlds: Numbers, random: Stream) -> Engine[None]:
    """Fill in `worlds`, a row for each variable, from tables of probabilities, parents first."""
    expect(20 * worlds.shape[1] * conditionals.number)
    table = 0
    while table < conditionals.number:
        table, work = _draw(conditionals, worlds, random, table)
        yield work
