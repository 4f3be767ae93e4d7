"""The two-point scores of small families, which are logarithms of polynomials in theta."""

import math

import numpy as np

from orand.runtime.arrays import Floats, Floats2D, Ints
from orand.runtime.kernels import expect, kernel

_FAR = 1e20  # a product that passes this, or its inverse, goes into the logarithms


@kernel
def _multiply(
    terms: Floats2D, powers: Floats2D, odds: Floats, product: Floats2D, logs: Floats2D
) -> None:
    for marker in range(len(terms)):
        own, far = product[marker], False
        for t in range(len(odds)):
            odds[t] = 0.0
        for k in range(len(powers)):
            term, power = terms[marker, k], powers[k]
            for t in range(len(odds)):
                odds[t] += term * power[t]
        for t in range(len(odds)):
            own[t] *= odds[t]
            far |= (own[t] > _FAR) | ((own[t] > 0) & (own[t] < 1 / _FAR))
        for t in range(len(odds) * far):
            if own[t] > 0:
                logs[marker, t], own[t] = logs[marker, t] + math.log10(own[t]), 1.0


class Odds:
    """The product of families' odds at some markers and many fractions, the last of which is 1/2.

    Odds are multiplied, since a logarithm for each family would take most of the time.
    """

    def __init__(self, markers: int, thetas: Floats, asked: Ints) -> None:
        self._thetas, self._asked = thetas, np.append(asked, -1)
        self._product = np.ones((markers, len(thetas)))
        self._logs = np.zeros_like(self._product)
        self._powers: dict[int, Floats] = {}

    def add(self, terms: Floats) -> Floats:
        """Multiply a family in, and return its scores at the fractions asked for.

        Its odds at a marker are the sum over k of terms[marker, k] times the chance that a given k
        of its meioses recombine.
        """
        meioses, thetas = terms.shape[1] - 1, self._thetas
        if meioses not in self._powers:
            k = np.arange(meioses + 1)[:, None]
            self._powers[meioses] = thetas**k * (1 - thetas) ** (meioses - k)
        powers = self._powers[meioses]
        expect(self._product.size * len(powers) // 2)
        _multiply(terms, powers, np.empty(len(thetas)), self._product, self._logs)
        odds = np.einsum("mk,kt->mt", terms, powers[:, self._asked])
        with np.errstate(divide="ignore"):
            lods: Floats = np.log10(odds[:, :-1] / odds[:, -1:])
        return lods

    def totals(self) -> Floats:
        """Return the scores of all the families together, as [marker, theta]."""
        with np.errstate(divide="ignore"):
            totals: Floats = self._logs + np.log10(self._product)
        return totals - totals[:, -1:]
