"""The state of one thread of a counting search: a path from the root, and its sums so far.

A descent is split at its shallowest frame whose second branch is still to come. Each of the two
takes one branch, and they meet at that frame as `Fork` describes.
"""

import copy
import math

import numpy as np

from orand.propagation import learning
from orand.propagation.weighted_clauses import WeightedClauses
from orand.runtime.arrays import Floats, Ints, ints, zeros
from orand.runtime.workers import Fork, copied
from orand.search.counting import tally as tallies
from orand.search.counting.component_cache import HITS, Cache
from orand.search.counting.components import extremes, new_components
from orand.search.counting.conditioning_kernel import (
    DECISION,
    DEPTH,
    DONE,
    EMPTY,
    END_PART,
    FAIL,
    FIRST_PART,
    FLOOR,
    NEXT_PART,
    NODES,
    NODES_BEFORE,
    OR_NODES,
    PROPAGATE,
    SECOND,
    STEP,
    STORED,
    TRAIL_SEEN,
    TURN,
    WHOLE,
    Search,
    advance,
)

_ROUNDING = 1e-12
_LONG = 32  # limbs
_SHARED = (  # the arrays that are only read, and those of the cache and the tape
    *("start", "literals", "penalty", "weight", "free_weight", "shown", "codes", "salts"),
    *("implied_start", "implied", "priority", "slots", "ring", "source", "target", "share"),
)


class Descent:
    def __init__(
        self,
        formula: WeightedClauses,
        learner: learning.Learner,
        tally: tallies.Tally,
        cache: Cache,
        seed: int,
    ) -> None:
        count = len(formula.shown)
        frames = np.zeros((count + 2, NODES_BEFORE + 1), np.int64)
        frames[0, FIRST_PART] = 1
        self._search = Search(zeros(TRAIL_SEEN + 1), frames, np.zeros(count))
        self._components, self._learner = new_components(formula, seed), learner
        self.tally, self.cache = tally, cache
        # Long factors of the root are taken out, since their product in limbs takes quadratic time.
        self.factors: list[int] = []
        # Forks, with their depths. A branch leaves its record, or no words if it has no solution.
        self.forks: list[tuple[int, Fork[Ints]]] = []

    @property
    def has_ended(self) -> bool:
        """Whether its deepest fork's branch, or else the root, has its value."""
        return bool(self._search.counters[STEP] >= DONE)

    @property
    def is_empty(self) -> bool:
        return bool(self._search.counters[STEP] == EMPTY)

    @property
    def priority(self) -> Floats:
        return self._search.priority

    @property
    def first_decision(self) -> int:
        return int(self._search.frames[1, DECISION])

    def counts(self) -> Ints:
        """Return its conflicts so far, and then the arguments of `count_nodes`."""
        conflicts, hits = self._learner.counters[learning.CONFLICTS], self.cache.counters[HITS]
        return ints([conflicts, *self._search.counters[[OR_NODES, NODES, STORED]], hits])

    def advance(self, allowance: int) -> int:
        """Search for about this much work, and return the work."""
        advance(self._search, self._components, self._learner, self.tally, self.cache, allowance)
        if self._search.counters[DEPTH] and self.tally.words[tallies.LENGTH] > _LONG:
            self.factors.append(tallies.take_first(self.tally))
        self._learner, self.tally = learning.tidied(self._learner), tallies.roomy(self.tally)
        return learning.take_work(self._learner)

    def restart(self, priority: Floats) -> None:
        """Begin again at the root, with all that is learned, branching first by this priority."""
        if self._search.counters[DEPTH]:
            learning.backtrack(self._learner, 0)
            learning.set_agenda(self._learner, 0)
            self._search.counters[[STEP, DEPTH, FLOOR]] = PROPAGATE, 0, 0
            self.tally.counters[tallies.HEIGHT] = 0
            self.factors, self.forks = [], []
        self._search = self._search._replace(priority=priority)

    def split(self) -> "Descent | None":
        """Give the shallowest branch that is still to come to a new descent, if there is one."""
        frames, counters = self._search.frames, self._search.counters
        is_first = frames[counters[FLOOR] + 1 : counters[DEPTH] + 1, SECOND] == 0
        if not is_first.any():
            return None
        depth = counters[FLOOR] = int(counters[FLOOR] + 1 + is_first.argmax())
        self.forks.append((depth, Fork()))
        other = copy.copy(self)
        other.factors, other.forks = list(self.factors), list(self.forks)
        other._search = copied(self._search, _SHARED)
        other._components = copied(self._components, _SHARED)
        other._learner = copied(self._learner, _SHARED)
        other.cache = copied(self.cache, _SHARED)
        tally = copied(self.tally)
        tape = copied(tally.tape, _SHARED)
        other.tally = tally._replace(logs=tally.words.view(np.float64), tape=tape)
        # Each frame above holds its product so far, after the value of its first branch if any.
        tally.counters[tallies.HEIGHT] = depth + frames[:depth, SECOND].sum()
        other._search.counters[[STEP, DEPTH]] = TURN, depth
        other._search.frames[depth, DECISION] ^= 1
        return other

    def reach_fork(self) -> bool:
        """Leave the value of the branch at its fork, or return True if the other's is there."""
        words = slice(0) if self.is_empty else tallies.top_words(self.tally)
        return self.forks[-1][1].meet(self.tally.words[words].copy()) is not None

    def pass_fork(self) -> None:
        """Add the other branch's value, and go on as after a second branch that has failed."""
        first = self.forks.pop()[1].first
        if first is not None and len(first):
            tallies.push_copy(self.tally, first)
            if not self.is_empty:
                tallies.add(self.tally)
        self._search.counters[[STEP, FLOOR]] = FAIL, self.forks[-1][0] if self.forks else 0

    def bounds(self) -> tuple[float, float]:
        """Certain bounds on the logarithm of the sum, from the branches that are finished."""
        c, path = self._components, self._path()
        frame, first, _ = path.pop()
        least, most = extremes(c, frame[FIRST_PART])
        # Every component but the whole formula is known to have a solution.
        lower, upper = max(first, least[frame[WHOLE]]) if path else first, most[frame[WHOLE]]
        for frame, first, so_far in reversed(path):
            waiting = slice(frame[NEXT_PART], frame[END_PART])
            lower = np.logaddexp(first, so_far + lower + least[waiting].sum())
            upper = np.logaddexp(first, so_far + upper + most[waiting].sum())
            if frame[WHOLE] and not frame[SECOND]:
                other = frame[DECISION] ^ 1
                rest = most[frame[WHOLE]] - c.free_weight[other >> 1]
                upper = np.logaddexp(upper, rest + c.weight[other])
        scale = np.abs(c.weight).sum() - c.penalty[c.penalty > -np.inf].sum() + abs(upper) + 1
        return float(lower - _ROUNDING * scale), float(upper + _ROUNDING * scale)

    def _path(self) -> list[tuple[list[int], float, float]]:
        """Each open frame, with the logarithms of its other branch, if that is finished, and of
        its present branch's product so far. The deepest frame may have no product yet."""
        tally, path = self.tally, []
        logs = iter(tally.logs[tally.start[: tally.counters[tallies.HEIGHT]]].tolist())
        for frame in self._search.frames[: self._search.counters[DEPTH] + 1].tolist():
            first = next(logs) if frame[SECOND] else -math.inf
            path.append((frame, first, next(logs, 0.0)))
        for depth, fork in self.forks:
            if (record := fork.first) is not None:
                frame, first, so_far = path[depth]
                frame[SECOND] = 1
                first = float(record.view(np.float64)[tallies.LOG]) if len(record) else -math.inf
                path[depth] = frame, first, so_far
        return path
