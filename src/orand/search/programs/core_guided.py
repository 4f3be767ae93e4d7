"""Core-guided MaxSAT: the algorithm OLL (Morgado, Dodaro and Marques-Silva, 2014).

The objective is kept as a constant plus weights on literals that are assumed true. A core is a set
of assumptions that cannot all hold. Its least weight moves from each of them into the constant,
and is charged again for the second that fails, the third, and so on, by assumptions on a totalizer.

Invariant: every solution that is still sought costs the constant, plus the weights of the
assumptions that it fails, plus charges that have not become assumptions yet. So the constant is a
lower bound, and a solution that meets every assumption, when no charge is waiting, is optimal.

Heavy assumptions come first (stratification), and those too heavy to fail become clauses
(hardening); both are from Ansotegui, Bonet, Gabas and Levy (2012). Totalizers wait until the
assumptions at hand are satisfiable (Berg and Jarvisalo, 2017), which yields solutions all the way.
"""

import math
from collections import defaultdict

import numpy as np

from orand.problem.knapsacks import Knapsacks
from orand.problem.maxsat import MaxSat
from orand.propagation.knapsack_clauses import encode
from orand.propagation.sat_oracle import Oracle, oracle_bytes
from orand.propagation.totalizer import Totalizer
from orand.records.incumbent import Incumbent
from orand.runtime.engine import SLICE, Engine, measured
from orand.search.programs.settings import settings

_SHRINKING_CONFLICTS = 100  # for each attempt to drop an assumption from a core
_SHRINKING_SHARE = 10  # work on shrinking cores, for each unit spent on finding them
_EXHAUSTING_CONFLICTS = 1000
_RIVAL_BYTES = 200
_HOPEFUL_CONFLICTS = 5000


def bytes_of_cores(problem: MaxSat) -> int:
    """The bytes that the search holds before it has found a core or learned a clause."""
    longer = int(np.count_nonzero(problem.soft.lengths() > 1))
    held = oracle_bytes(problem.variables + longer, problem.hard) + 8 * len(problem.soft.literals)
    return held + 120 * longer + 200 * problem.soft.number


def core_guided(
    problem: MaxSat,
    incumbent: Incumbent,
    seed: int = 0,
    memory: float = math.inf,
    inequalities: Knapsacks | None = None,
) -> Engine[None]:
    """Prove the incumbent's list, under any `inequalities` too. `memory` is for learned clauses."""
    oracle = Oracle(problem.variables, seed, memory)
    if inequalities is not None:
        yield from encode(inequalities, oracle)
    yield from _CoreGuided(problem, incumbent, oracle).run()


class _CoreGuided:
    def __init__(self, problem: MaxSat, incumbent: Incumbent, oracle: Oracle) -> None:
        self._problem, self._incumbent, self._oracle = problem, incumbent, oracle
        self._constant = 0
        self._assumptions: dict[int, int] = defaultdict(int)
        self._counted: dict[int, tuple[Totalizer, int]] = {}  # fewer than so many fail
        self._waiting: list[tuple[Totalizer, int, int]] = []  # a weight on so many or more
        self._is_hopeful = True  # that the assumptions will soon bring a first solution
        self._credit = -settings.unshrunk  # work that shrinking may take

    def run(self) -> Engine[None]:
        incumbent = self._incumbent
        yield from self._load()
        yield from self._merge_rivals()
        level, spent = self._next_level(incumbent.top + 1), 0
        while True:
            incumbent.raise_lower(self._constant)
            if incumbent.proved:
                return
            self._harden()
            asked = [each for each, weight in self._assumptions.items() if weight >= level]
            hopeful = self._is_hopeful and bool(asked) and not incumbent.best
            conflicts = _HOPEFUL_CONFLICTS if hopeful else math.inf
            outcome, work = yield from measured(self._oracle.solve(asked, conflicts))
            self._credit += _SHRINKING_SHARE * work
            spent += work
            yield 150 * len(self._assumptions)
            if hopeful and (outcome is None or spent > settings.hopeful_work):
                yield from self._settle_for_any()
            elif outcome:
                level = yield from self._go_on(level)
            elif core := self._oracle.core():
                self._charge((yield from self._shrunk(core)))
            else:
                incumbent.raise_lower(incumbent.cutoff)

    def _settle_for_any(self) -> Engine[None]:
        """Look for a solution of the hard clauses alone, since the assumptions brought none."""
        self._is_hopeful = False
        if (yield from self._oracle.solve()):
            self._incumbent.offer(self._oracle.world(self._problem.variables))

    def _load(self) -> Engine[None]:
        problem, oracle = self._problem, self._oracle
        yield from oracle.load(problem.hard)
        oracle.expect(problem.soft)
        for first, part in problem.soft.parts():
            for clause, weight in zip(part.each(), problem.weights[first:][: part.number].tolist()):
                self._assume(clause, weight)
            yield 400 * len(part.literals)

    def _assume(self, clause: list[int], weight: int) -> None:
        if len(clause) == 1:
            self._assumptions[clause[0]] += weight
        else:
            assumption = self._oracle.fresh()
            self._oracle.add([*clause, -assumption])
            self._assumptions[assumption] = weight

    def _take(self, assumptions: list[int]) -> int:
        """Take the least weight of these assumptions from each of them, and return it."""
        least = min(self._assumptions[assumption] for assumption in assumptions)
        for assumption in assumptions:
            self._assumptions[assumption] -= least
            if not self._assumptions[assumption]:
                del self._assumptions[assumption]
        return least

    def _merge_rivals(self) -> Engine[None]:
        """Replace each group of assumptions that exclude each other by their disjunction.

        All but one of them must fail, so that much goes into the constant (Ignatiev, Morgado and
        Marques-Silva, 2019).
        """
        hard, assumptions = self._problem.hard, self._assumptions
        is_assumed = np.zeros(2 * self._oracle.count + 1, np.bool_)  # by signed literal
        is_assumed[np.fromiter(assumptions, np.int64)] = True
        rivals, room = defaultdict(set), min(self._oracle.memory, 1e8)
        for _, part in hard.parts() if assumptions else ():
            pairs = -part.where(part.lengths() == 2).literals.reshape(-1, 2)
            for one, other in pairs[is_assumed[pairs].all(axis=1)].tolist():
                rivals[one].add(other)
                rivals[other].add(one)
            yield 300 * len(pairs)
            if (room := room - _RIVAL_BYTES * len(pairs)) < 0:
                break
        for first in sorted(rivals, key=lambda assumption: len(rivals[assumption])):
            while first in assumptions and (
                others := {w for w in rivals[first] if w in assumptions}
            ):
                group, work = [first], 200 * len(rivals[first])
                for other in sorted(others, key=lambda one: (-assumptions[one], len(rivals[one]))):
                    if other in others:
                        group.append(other)
                        others &= rivals[other]
                        work += 40 * len(others)
                least = self._take(group)
                self._constant += least * (len(group) - 1)
                self._assume(group, least)
                yield min(5000 + work, SLICE)

    def _next_level(self, level: int) -> int:
        """A level that admits the heaviest assumptions below this one."""
        lighter = (weight for weight in self._assumptions.values() if weight < level)
        return max(lighter, default=0) // 2

    def _harden(self) -> None:
        room = self._incumbent.cutoff - self._constant
        for assumption in [each for each, weight in self._assumptions.items() if weight >= room]:
            self._oracle.add([assumption])
            del self._assumptions[assumption]

    def _go_on(self, level: int) -> Engine[int]:
        """Offer the oracle's solution, and return the least weight to assume from now on.

        If every assumption held, the solution is optimal, and is ruled out so that a list can go
        on.
        """
        world = self._oracle.world(self._problem.variables)
        self._incumbent.offer(world)
        yield 30_000 + 60 * self._oracle.count + 10 * len(self._problem.soft.literals)
        if self._incumbent.proved:
            return level
        if self._waiting:
            yield from self._assume_counts()
        elif min(self._assumptions.values(), default=level) < level:
            return self._next_level(level)
        else:
            self._oracle.add(((1 - 2 * world) * np.arange(1, len(world) + 1)).tolist())
        return level

    def _shrunk(self, core: list[int]) -> Engine[list[int]]:
        """The core without the assumptions that it does not need, as far as the credit lasts."""
        doubtful = sorted(core, key=self._assumptions.__getitem__, reverse=True)
        needed = list[int]()
        while doubtful and self._credit > 0 and len(doubtful) + len(needed) > 1:
            assumption = doubtful.pop()
            attempt = self._oracle.solve(needed + doubtful, _SHRINKING_CONFLICTS)
            outcome, work = yield from measured(attempt)
            self._credit -= work
            if outcome is False and (smaller := set(self._oracle.core())):
                doubtful = [other for other in doubtful if other in smaller]
                needed = [other for other in needed if other in smaller]
            else:
                needed.append(assumption)
        return needed + doubtful

    def _charge(self, core: list[int]) -> None:
        least = self._take(core)
        self._constant += least
        self._incumbent.stats["cores"] = self._incumbent.stats.get("cores", 0) + 1
        for assumption in core:
            if assumption in self._counted:
                totalizer, count = self._counted[assumption]
                self._waiting.append((totalizer, count + 1, least))
        failures = [-assumption for assumption in core]
        self._oracle.add(failures)
        if len(core) > 1:
            self._waiting.append((Totalizer(failures), 2, least))

    def _assume_counts(self) -> Engine[None]:
        """Turn the waiting charges into assumptions, and charge any that is a core by itself."""
        while self._waiting:
            totalizer, count, weight = self._waiting.pop()
            if count <= totalizer.size:
                before = self._oracle.count
                assumption = -totalizer.at_least(count, self._oracle)
                self._assumptions[assumption] += weight
                self._counted[assumption] = totalizer, count
                yield 3000 * count * (self._oracle.count - before)
                attempt = self._oracle.solve([assumption], _EXHAUSTING_CONFLICTS)
                if self._oracle.count > before and (yield from attempt) is False:
                    self._charge([assumption])
