"""Which way to solve the pieces of a question, learned from races on a few of them.

The default schedule, which is way 0, shares its work among engines of which one mostly does the
proving. The pieces of a question are alike, so the engine that wins their races may run alone.
"""

from collections import Counter

_FIRST_GAP = 3  # pieces between two races; it grows by one with each
_FEWEST_WINS = 3
_LEAD = 0.7  # of the work of the races that have been won
_MEMORY = 0.85  # what a win still counts for after the next


class Races:
    def __init__(self, ways: int) -> None:
        self._ways = tuple(range(ways))
        self._gap = self._due = _FIRST_GAP
        self._scores, self._wins = [0.0] * ways, Counter[int]()

    def entrants(self) -> tuple[int, ...]:
        """Return the ways in which the next piece is to be solved, side by side."""
        self._due -= 1
        if not self._due:
            self._gap = self._due = self._gap + 1
            return self._ways
        best = max(self._ways, key=self._scores.__getitem__)
        leads = self._wins[best] >= _FEWEST_WINS and self._scores[best] > _LEAD * sum(self._scores)
        return (best,) if leads else (0,)

    def note(self, winner: int, work: float) -> None:
        """Count a win by its work, so that long pieces decide."""
        self._scores = [_MEMORY * score for score in self._scores]
        self._scores[winner] += work
        self._wins[winner] += 1
