"""What an event's probability leans on, from the sums of the worlds outside it and inside it.

Each function takes the two sides apart, in that order, so that a probability near 0 or 1 keeps its
digits.
"""

import numpy as np

from orand.model.compact import logarithm
from orand.model.tables import Tables
from orand.runtime.arrays import Floats, Ints, owners, starts
from orand.runtime.stopping import heed

_ROUNDING = 1e-12  # of its terms, below which a difference is noise


def shares(logs: Floats) -> Floats:
    """Return the probabilities of the two sides, from the logarithms of their sums."""
    result: Floats = np.exp(logs - np.logaddexp(logs[0], logs[1]))
    return result


def mutual_information(sides: Floats, marginals: Floats, state_start: Ints) -> Floats:
    """Return the bits that each variable tells about the event, from its marginals on each side."""
    mixed = sides @ marginals
    # Each term of p ln(p/q) - p + q is at least zero, so the sum does not cancel.
    with np.errstate(all="ignore"):
        change = (marginals - mixed) / mixed
        ratio = np.where(np.abs(change) < 0.5, np.log1p(change), np.log(marginals) - np.log(mixed))
        terms = np.where(marginals > 0, marginals * ratio, 0) - (marginals - mixed)
        terms[(mixed == 0) | (np.abs(change) < _ROUNDING)] = 0
    return np.add.reduceat(sides @ terms.clip(0) / np.log(2), state_start[:-1])


def row_starts(conditionals: Tables) -> Ints:
    """Return where each row of each conditional table begins, and then their end."""
    widths = conditionals.sizes[conditionals.children()]
    return starts(np.repeat(widths, np.diff(conditionals.start) // widths))


def covariation(conditionals: Tables, log_sums: Floats, log_derivatives: Floats) -> Floats:
    """Return the derivative of the event's probability by each entry, given as a logarithm.

    The rest of the entry's row changes in proportion, or evenly if it is all zeros.
    """
    whole = np.logaddexp(log_sums[0], log_sums[1])
    # The quotient rule: each side's derivative counts by the other side's probability.
    down, up = log_derivatives + (log_sums[::-1] - 2 * whole)[:, None]
    logs, start = conditionals.values, row_starts(conditionals)
    row, entries = owners(start), np.exp(logs)
    # The largest entry of a row may hide the others in their total, so it is kept out of that.
    largest = entries == np.maximum.reduceat(entries, start[:-1])[row]
    largest &= entries > 0.75

    def others(values: Floats) -> Floats:
        heed()
        small = np.where(largest, 0, values)
        hidden = np.add.reduceat(np.where(largest, values, 0), start[:-1])[row]
        result: Floats = np.add.reduceat(small, start[:-1])[row] - small
        return result + np.where(largest, 0, hidden)

    with np.errstate(all="ignore"):
        own, rest = _difference(up, down), others(entries)
        evenly = others(own) / (np.diff(start)[row] - 1)
        lost = np.where(rest > 0, others(_difference(up + logs, down + logs)) / rest, evenly)
        result = own - lost
        noise = np.abs(result) < _ROUNDING * np.exp(np.minimum(np.maximum(up, down), 700))
    return np.where(noise | np.isnan(result), 0.0, result)


def _difference(one: Floats, other: Floats) -> Floats:
    """Return exp(one) - exp(other), which overflows only if the result does."""
    heed()
    gap = np.where(one == other, 0, np.abs(one - other))
    size = np.exp(np.maximum(one, other) + logarithm(-np.expm1(-gap)))
    return np.where(one < other, -size, size)
