"""Decimal costs from text: as doubles, and beside them the numbers that those would round."""

import re
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from orand.formats.room import claim
from orand.formats.scanner import Scanned, scan_floats, spaced
from orand.model.batches import parts
from orand.model.costs import EXACT_BELOW, decimal_scale, whole_costs
from orand.model.networks import BadTable, CostNetwork
from orand.model.tables import Tables
from orand.model.variables import Variables
from orand.runtime.arrays import Numbers

SEPARATORS = b',"'

_LARGE = 1e6  # a smaller cost of over 15 digits is a double that some program printed
_LONG = re.compile(rb"[\d.]{16}")


def scan_costs(texts: Sequence[bytes]) -> Scanned:
    """Scan costs as doubles or, if those would lose digits of some, as Python's own numbers."""
    scanned = scan_floats(texts, SEPARATORS)
    values = scanned.values
    large = np.flatnonzero(np.isfinite(values) & (np.abs(values) >= _LARGE))
    if not scanned.whole or not len(large):
        return scanned
    if np.abs(values[large]).max() < EXACT_BELOW and not any(map(_LONG.search, texts)):
        return scanned
    claim(0, passing=100 * len(values))
    words, exact = spaced(b" ".join(texts), SEPARATORS), values.astype(object)
    for index in large.tolist():
        if 15 < len(word := words[index]) < 800:
            number = Fraction(word.decode())
            if word.lstrip(b"+-").isdigit() or number != Fraction(repr(exact[index])):
                exact[index] = number.numerator if number.denominator == 1 else number
    return scanned._replace(values=exact)


class Costs:
    """The entries of tables, as they are read."""

    def __init__(self, scopes: Tables) -> None:
        claim(8 * int(scopes.start[-1]))
        self._tables = scopes._replace(values=np.empty(scopes.start[-1]))
        self._start = scopes.start.data
        self._large: dict[int, int | Fraction] = {}  # by entry, the costs that a double would round

    def write(self, table: int, costs: Numbers) -> None:
        begin = self._start[table]
        if costs.dtype == object:
            entries = enumerate(costs.tolist(), begin)
            large = {entry: cost for entry, cost in entries if type(cost) in (int, Fraction)}
            claim(100 * len(large))
            self._large |= large
        self._tables.values[begin : begin + len(costs)] = costs

    def network(
        self, variables: Variables, bound: str, *, maximise: bool, spare: int = 0
    ) -> CostNetwork:
        """Totals must be better than `bound`. `inf` forbids, as does `-inf` in a maximum."""
        tables = self._tables
        for first, part in parts(tables):
            values = part.values
            if (wrong := np.isnan(values) | ((values == -np.inf) & (not maximise))).any():
                table = first + part.table_at(wrong.argmax())
                raise BadTable(f"{values[wrong.argmax()]} is not a cost", table)
            values[np.isinf(values)] = -np.inf if maximise else np.inf
        if Fraction in map(type, self._large.values()) or not decimal_scale(tables):
            claim(0, passing=150 * len(tables.values))
            tables = tables._replace(values=tables.values.astype(object))
            tables.values[list(self._large)] = list(self._large.values())
        limit = None if "inf" in bound else Fraction(bound)
        return CostNetwork.from_costs(variables, whole_costs(tables, limit, maximise, spare))
