"""Where markers lie, and how often a meiosis recombines between two places."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from orand.runtime.arrays import Floats


def recombination(centimorgans: ArrayLike) -> Floats:
    """Return the chance of an odd number of crossovers, by Haldane's map function."""
    return -0.5 * np.expm1(-0.02 * np.abs(centimorgans))


def distance(theta: ArrayLike) -> Floats:
    """Return the centimorgans that give a recombination fraction; infinite for one half."""
    with np.errstate(divide="ignore"):
        return -50 * np.log1p(-2 * np.asarray(theta, np.float64))


class GeneticMap(NamedTuple):
    """The markers of one chromosome in their order, in Haldane centimorgans."""

    positions: Floats  # averaged over the sexes; the trait's locations are on this scale
    by_sex: Floats  # [side, marker]: as the fathers' meioses see them, and as the mothers' do

    @classmethod
    def of(cls, positions: Floats) -> "GeneticMap":
        """Make a map that is the same for both sexes."""
        return cls(positions, np.array([positions, positions]))

    def place(self, locations: Floats) -> Floats:
        """Return locations on each sex's scale, as [side, location].

        One between two markers divides their gap in the same proportion for both sexes. One beyond
        the ends is equally far out for both. One at several markers is at the first of them.
        """
        if (self.by_sex == self.positions).all():
            return np.array([locations, locations])
        inside = locations.clip(self.positions[0], self.positions[-1])
        after = self.positions.searchsorted(inside)
        before = np.maximum(after - 1, 0)
        back, width = self.positions[after] - inside, self.positions[after] - self.positions[before]
        low, high = self.by_sex[:, before], self.by_sex[:, after]
        between = high - back / np.where(width > 0, width, 1) * (high - low)
        return np.ascontiguousarray(between.clip(low, high) + (locations - inside))

    def snapped(self, locations: Floats) -> Floats:
        """Return the locations, with any that only rounding keeps from a marker moved onto it."""
        after = self.positions.searchsorted(locations - 1e-9).clip(max=len(self.positions) - 1)
        near = self.positions[after]
        return np.where(np.abs(locations - near) <= 1e-9, near, locations)
