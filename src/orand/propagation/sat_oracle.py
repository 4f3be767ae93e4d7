"""Plain satisfiability, from CaDiCaL (Biere and others, 2024), as an engine.

CaDiCaL cannot be interrupted, so a call is cut into slices by budgets of conflicts and decisions.
It keeps what it has learned from one slice, and one call, to the next.
"""

import importlib
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from orand.model.cnf import Clauses
from orand.propagation.settings import settings
from orand.runtime.arrays import Ints, zeros
from orand.runtime.budget import available_memory
from orand.runtime.clock import off_the_clock
from orand.runtime.engine import SLICE, Engine
from orand.runtime.errors import OutOfMemory
from orand.runtime.turns import holding_gil

_FIRST_CONFLICTS = 50
_LONGEST_SLICE = 4 * SLICE  # each slice restarts CaDiCaL's own schedules, so they must be long
_SMALL = 16 << 20  # bytes
_FORGETTING = 10, 300  # the least and the usual growth of the span between two reductions

# Units of work.
_CALL, _CONFLICT, _PROPAGATION, _ASSUMPTION, _LITERAL = 10_000, 5_000, 100, 150, 300


def _library() -> Any:
    """python-sat's extension module. Its public classes always install a handler of Ctrl-C that
    jumps out of the running solver and leaves it broken; here Ctrl-C waits for the slice to end.
    The module is private, so python-sat's version is bounded."""
    with off_the_clock():
        return importlib.import_module("pysolvers")


def oracle_bytes(count: int, *formulas: Clauses) -> int:
    """What CaDiCaL holds for these variables and clauses, before it has learned any."""
    return 250 * count + sum(120 * each.number + 8 * len(each.literals) for each in formulas)


def _check_room(count: int, *formulas: Clauses) -> None:
    """Refuse what the system has no room for, since CaDiCaL would abort the process."""
    needed = oracle_bytes(count, *formulas) * 3 // 2  # Its arrays grow by doubling.
    if needed > _SMALL and needed > (free := available_memory()):
        needs = f"this formula needs about {needed >> 20:,} MB of memory"
        raise OutOfMemory(f"{needs}, and {free >> 20:,} MB are free")


class Oracle:
    """An incremental solver over DIMACS literals. `count` variables are taken to exist.

    `memory` is for the clauses that it learns.
    """

    def __init__(self, count: int = 0, seed: int = 0, memory: float = math.inf) -> None:
        _check_room(count)
        self._library = _library()
        self._solver = self._library.cadical195_new()
        # Lucky phases would have each call read every clause.
        self._set(seed=seed % 2_000_000_000, lucky=0, ilb=0)
        self._assumed: Sequence[int] = ()
        self._allowance, self.memory = _FIRST_CONFLICTS, memory
        self._propagations = self._literals = 0
        self._reductions, self._forgetting = 1.0, _FORGETTING[1]
        self.count = count
        self.conflicts = self.clauses = 0  # The latter counts those that `add` has taken.
        if count:
            self.add([count, -count])  # `prefer` has no effect on a variable it has not met

    def _set(self, **options: int) -> None:
        for name, setting in options.items():
            self._library.cadical195_set(self._solver, name, setting)

    def __del__(self) -> None:
        if hasattr(self, "_solver"):
            self._library.cadical195_del(self._solver, None)

    def fresh(self) -> int:
        """The positive literal of a new variable."""
        self.count += 1
        return self.count

    def add(self, clause: Sequence[int]) -> None:
        """Add a clause, whose literals are Python's integers and not NumPy's."""
        self.clauses += 1
        self._library.cadical195_add_cl(self._solver, clause)

    def add_each(self, clauses: Iterable[Sequence[int]]) -> None:
        add, solver = self._library.cadical195_add_cl, self._solver
        for clause in clauses:
            add(solver, clause)

    def expect(self, clauses: Clauses) -> None:
        """Say that these are about to be added."""
        _check_room(0, clauses)
        self._literals += len(clauses.literals)
        if self._literals > settings.huge_formula:
            self._set(inprocessing=0, arena=0, walk=0)
        elif 2 * oracle_bytes(0, clauses) > self.memory:  # each of these may double the clauses
            self._set(ternary=0, arena=0)

    def load(self, clauses: Clauses) -> Engine[None]:
        """Add many clauses, a slice at a time."""
        self.expect(clauses)
        for _, part in clauses.parts():
            self.add_each(part.each())
            yield _LITERAL * len(part.literals)

    def prefer(self, literals: Sequence[int]) -> None:
        """Have every later decision on these variables take these signs."""
        self._library.cadical195_setphases(self._solver, literals)

    def solve(
        self, assumptions: Sequence[int] = (), conflicts: float = math.inf
    ) -> Engine[bool | None]:
        """Whether the clauses and assumptions can all hold; None if `conflicts` do not settle it.

        Read `world` or `core` before the next clause is added.
        """
        self._assumed = assumptions
        limit, decisions = self.conflicts + conflicts, settings.decisions
        for earlier in itertools.count():
            if (before := self.conflicts) >= limit:
                break
            allowance = math.ceil(min(self._allowance, limit - before))  # 0 is no limit
            outcome = self._slice(assumptions, allowance, decisions, resumed=earlier > 0)
            work = self._work_done() + _CALL + _ASSUMPTION * len(assumptions)
            yield work
            if outcome:
                return bool(outcome > 0)
            if self.conflicts >= before + self._allowance:
                self._allowance = max(min(4 * allowance, allowance * _LONGEST_SLICE // work), 10)
            elif self.conflicts == before:  # so that it ends even if no slice keeps any decision
                decisions += decisions // 10 + 1
        return None

    def _slice(
        self, assumptions: Sequence[int], conflicts: int, decisions: int, *, resumed: bool
    ) -> int:
        """Call CaDiCaL once, and return 1, -1 or 0 for satisfiable, unsatisfiable or unknown.

        In a large formula a resumed slice goes on from the last one's decisions. A new call must
        not, or they would overrule `prefer`.
        """
        library, solver = self._library, self._solver
        holding_gil()
        library.cadical195_cbudget(solver, conflicts)
        if is_large := self.count > settings.decisions // 2:
            library.cadical195_dbudget(solver, decisions)
        if not (resumed and is_large):
            return int(library.cadical195_solve_lim(solver, assumptions, 0))
        self._set(ilb=1)
        outcome = int(library.cadical195_solve_lim(solver, assumptions, 0))
        self._set(ilb=0)
        return outcome

    def world(self, count: int) -> Ints:
        """The states of the first `count` variables in the solution just found."""
        literals = (self._library.cadical195_model(self._solver) or [])[:count]
        world = zeros(count)
        world[: len(literals)] = np.array(literals, np.int64) > 0
        return world

    def core(self) -> list[int]:
        """Assumptions that cannot all hold; none if the clauses alone are unsatisfiable."""
        return self._library.cadical195_core(self._solver, list(self._assumed)) or []

    def _work_done(self) -> int:
        counts = self._library.cadical195_acc_stats(self._solver)
        conflicts = counts["conflicts"] - self.conflicts
        propagations = counts["propagations"] - self._propagations
        self.conflicts, self._propagations = counts["conflicts"], counts["propagations"]
        if conflicts and self.memory < math.inf:
            self._forget_in_time(conflicts)
        slowness = min(1 + self.count // 15_000, 5)  # once the clauses outgrow the caches
        each = _CONFLICT + 40 * min(math.sqrt(self.conflicts), 1000)  # as learned clauses pile up
        return int(each * conflicts + _PROPAGATION * slowness * propagations)

    def _forget_in_time(self, conflicts: int) -> None:
        """Shorten the span between two reductions, so that its learned clauses fit the memory."""
        self._reductions = math.sqrt(self._reductions**2 + 2 * conflicts / self._forgetting)
        span = self.memory / (600 + 50 * math.sqrt(self.count))
        forgetting = int(min(max(span / self._reductions, _FORGETTING[0]), _FORGETTING[1]))
        if forgetting != self._forgetting:
            self._forgetting = forgetting
            self._set(reduceint=forgetting)
