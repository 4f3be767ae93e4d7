"""A model's tables, growing by auxiliary variables and by the tables that define them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from orand.model.tables import Tables, pack
from orand.problem.settings import settings
from orand.runtime.arrays import TOP, Flags, Ints, Numbers, ints
from orand.runtime.engine import finish
from orand.runtime.lazy import cached_property
from orand.runtime.memory import DoesNotFit
from orand.runtime.stopping import heed
from orand.structure.graph import primal_graph
from orand.structure.min_fill import min_fill
from orand.structure.pseudo_tree import positions, pseudo_tree

_HOPELESS = 1e15  # the cost of an order past which its tree says nothing useful
_ALLOWED, _FORBIDDEN = np.float16(0), np.float16(-np.inf)  # exact, and small until they are packed


class Decomposition(NamedTuple):
    """A model as tables, over its own variables and then the auxiliary ones.

    An auxiliary variable of a chain is the last of one table, which sums to 1 over it.
    """

    tables: Tables
    allowed: Flags
    summed: Ints  # the auxiliary variables that are not functions of the model's own
    # If there are chains: stages for min-fill that advance them side by side. Left to itself,
    # min-fill starts in the middle of each, and so joins all the variables that they visit.
    stage: Ints | None


class Extension:
    """Collects auxiliary variables and tables, to follow given tables of logarithms or of costs."""

    def __init__(self, tables: Tables, allowed: Flags) -> None:
        self.tables, self.allowed = tables, allowed
        self.sizes: list[int] = tables.sizes.tolist()
        self.summed: list[int] = []
        self.room = math.inf  # entries that may still be added
        self._has_costs = tables.values.dtype.kind != "f"
        self._added: list[tuple[Sequence[int], Numbers]] = []
        self._needed_until: list[int] = []  # of each auxiliary variable: a rank

    @cached_property
    def _ranks(self) -> list[int]:
        ranks: list[int] = positions(_postorder(self.tables)).tolist()
        return ranks

    def rank(self, variable: int) -> int:
        """A variable's place in the one order in which all chains visit the variables."""
        auxiliary = variable - len(self.tables.sizes)
        return self._ranks[variable] if auxiliary < 0 else self._needed_until[auxiliary]

    def entries(self, scope: Sequence[int]) -> int:
        return math.prod(self.sizes[variable] for variable in scope)

    def fits(self, scope: Sequence[int], most: float) -> bool:
        """Whether a table over this scope is small, or has at most so many entries."""
        return len(scope) < 24 and self.entries(scope) <= max(settings.small, most)

    def auxiliary(self, size: int, needed_until: int) -> int:
        """Add a variable that no table needs past this rank, and return it."""
        self.sizes.append(size)
        self._needed_until.append(needed_until)
        return len(self.sizes) - 1

    def add(self, scope: Sequence[int], table: Numbers) -> None:
        """Add a table of the same kind as the given ones: of logarithms, or of costs."""
        heed()
        self.room -= table.size
        if self.room < 0:
            raise DoesNotFit(
                "as tables, the global constraints need more memory than there is, or than 2^27"
                " entries; allow more, or make the constraints smaller"
            )
        self._added.append((scope, table))

    def require(self, scope: Sequence[int], possible: Flags) -> None:
        """Add a table that only allows and forbids."""
        allowed, forbidden = (0, TOP) if self._has_costs else (_ALLOWED, _FORBIDDEN)
        self.add(scope, np.where(possible, allowed, forbidden))

    def result(self) -> Decomposition:
        extra = pack(ints(self.sizes), self._added, self.tables.values.dtype)
        self._added.clear()
        allowed = np.ones(sum(self.sizes), np.bool_)
        allowed[: len(self.allowed)] = self.allowed
        stage = None
        if any(self._needed_until):
            stage = np.concatenate([2 * ints(self._ranks) + 1, 2 * ints(self._needed_until)])
        return Decomposition(self.tables.joined(extra), allowed, ints(self.summed), stage)


def _postorder(tables: Tables) -> Ints:
    """The variables in a postorder of a min-fill pseudo tree of the tables."""
    graph = primal_graph(tables)
    order = finish(min_fill(graph, limit=_HOPELESS)) if len(graph.neighbour) else None
    if order is None:
        return np.arange(len(tables.sizes))
    return pseudo_tree(graph, order.variables).postorder(-np.arange(len(tables.sizes)))
