"""Counting true literals in clauses: the totalizer of Bailleux and Boufkhad (2003).

Outputs are made only as they are asked for (Martins, Joshi, Manquinho and Lynce, 2014). A weighted
sum has a totalizer for each bit of its weights, half of whose count is carried to the next: the
polynomial watchdog of Bailleux, Boufkhad and Roussel (2009).
"""

from collections.abc import Sequence

from orand.propagation.sat_oracle import Oracle

_DEEPEST = 64  # carries through which one output may be asked for


class Totalizer:
    """The number of true inputs, from 0 to `size`. An input is a literal, or another such count."""

    def __init__(self, inputs: Sequence["int | Totalizer"]) -> None:
        self._outputs: dict[int, int] = {}
        if half := len(inputs) // 2:
            self._parts = [_count_of(inputs[:half]), _count_of(inputs[half:])]
            self.size: int = sum(part.size for part in self._parts)
        else:
            self._outputs = dict(enumerate((only for only in inputs if isinstance(only, int)), 1))
            self.size = len(inputs)

    def at_least(self, count: int, oracle: Oracle) -> int:
        """A literal that is forced true when the count reaches this, and is otherwise free."""
        if count not in self._outputs:
            output = self._outputs[count] = oracle.fresh()
            left, right = self._parts
            for share in range(max(count - right.size, 0), min(count, left.size) + 1):
                parts = (left, share), (right, count - share)
                oracle.add([*(-part.at_least(n, oracle) for part, n in parts if n), output])
        return self._outputs[count]


class _Carry(Totalizer):
    """Half of another count plus a bit, rounded down."""

    def __init__(self, whole: Totalizer, bit: int) -> None:
        self._whole, self._bit, self.size = whole, bit, (whole.size + bit) // 2

    def at_least(self, count: int, oracle: Oracle) -> int:
        return self._whole.at_least(2 * count - self._bit, oracle)


def _count_of(inputs: Sequence[int | Totalizer]) -> Totalizer:
    only = inputs[0] if len(inputs) == 1 else None
    return only if isinstance(only, Totalizer) else Totalizer(inputs)


def overflow(literals: list[int], weights: list[int], capacity: int, oracle: Oracle) -> int:
    """A literal that is forced true when the true literals weigh more than the capacity.

    The capacity must be from 0, and less than the sum of the weights.
    """
    last = max(weights).bit_length() - 1
    tare = -(capacity + 1) % (1 << last)  # It makes the least overflow a multiple of the last bit.
    count = Totalizer([])
    for bit in range(last + 1):
        own = [literal for literal, weight in zip(literals, weights) if weight >> bit & 1]
        parts = Totalizer(own), _Carry(count, tare << 1 >> bit & 1)
        count = _count_of([part for part in parts if part.size])
        if bit % _DEEPEST == _DEEPEST - 1:  # With all its outputs made, no recursion passes it.
            for least in range(1, count.size + 1):
                count.at_least(least, oracle)
    return count.at_least((capacity + 1 + tare) >> last, oracle)
