"""The threshold under which depth-first rounds expand what a best-first search would."""


class FallingThreshold:
    """Each round should cost two or three times the last, so that repeating work costs little."""

    def __init__(self, heaviest: float) -> None:
        """Begin a little under the logarithm of the root's weight."""
        self.level, self._step, self._nodes = heaviest - 1, 1.0, 1

    def fall(self, nodes: int, heaviest_left: float) -> None:
        """Follow a round of so many nodes, far enough to enter the heaviest that it left."""
        self._step *= 1.5 if nodes < 2 * self._nodes else 0.6 if nodes > 3 * self._nodes else 1.0
        self.level, self._nodes = min(self.level - self._step, heaviest_left), nodes
