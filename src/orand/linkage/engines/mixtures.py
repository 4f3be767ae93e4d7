"""The weight w that maximises the sum over families of log(1 + w * term).

That is the admixture test of heterogeneity (Smith, 1963), where a term is a family's likelihood
ratio less 1, and Kong and Cox's (1997) linear model, where it is a family's sharing score. The sum
is concave in w, so Newton's method inside a shrinking bracket finds its one maximum.
"""

import math

import numpy as np

from orand.runtime.arrays import Floats, Floats2D
from orand.runtime.kernels import expect, helper, kernel

_FLAT = 1e-9  # a gradient that only rounding keeps from 0
_HIGHEST = 100  # a LOD above which a family is surely linked, and its excess only adds
_AT_ONCE = 1 << 16  # terms


@helper
def _derivatives(terms: Floats, weight: float) -> tuple[float, float]:
    """Return the gradient of the sum, and minus its second derivative."""
    gradient = curvature = 0.0
    for term in terms:
        part = term / max(1 + weight * term, 1e-150)
        gradient, curvature = gradient + part, curvature + part * part
    return gradient, curvature


@kernel
def _maximise(terms: Floats2D, low: float, high: float, weights: Floats, sums: Floats) -> None:
    for k in range(len(terms)):
        own = terms[k]
        rise = _derivatives(own, 0.0)[0]
        near, weight = 0.0, high if rise > _FLAT else low if rise < -_FLAT else 0.0
        if weight != 0 and _derivatives(own, weight)[0] * rise < 0:
            far, weight = weight, weight / 2
            for _ in range(200):
                gradient, curvature = _derivatives(own, weight)
                if gradient * gradient <= 1e-20 * curvature:
                    break
                near, far = (weight, far) if gradient * rise > 0 else (near, weight)
                weight += gradient / curvature
                if (weight - near) * (weight - far) >= 0:
                    weight = (near + far) / 2
        weights[k], sums[k] = weight, 0.0
        for term in own[: len(own) * int(weight != 0)]:
            sums[k] += math.log1p(weight * term)


def best_weights(terms: Floats, low: float, high: float) -> tuple[Floats, Floats]:
    """Return for each column of terms [family, score] the best weight in a range that holds 0, and
    the sum of log10 there. Both are NaN where a term is."""
    weights, sums = np.empty((2, terms.shape[1]))
    expect(20 * terms.size)
    _maximise(np.ascontiguousarray(np.nan_to_num(terms).T), float(low), float(high), weights, sums)
    unknown = np.isnan(terms).any(axis=0)
    return np.where(unknown, np.nan, weights), np.where(unknown, np.nan, sums / math.log(10))


def heterogeneity(lods: Floats) -> tuple[Floats, Floats]:
    """Return alpha, the best share of linked families, and the HLOD, from LODs [family, score]."""
    alpha, hlod = np.empty((2, lods.shape[1]))
    for first in range(0, lods.shape[1], step := _AT_ONCE // len(lods) + 1):
        part = slice(first, first + step)
        own = lods[:, part]
        alpha[part], hlod[part] = best_weights(10 ** np.minimum(own, _HIGHEST) - 1, 0, 1)
        hlod[part] += np.maximum(own - _HIGHEST, 0).sum(axis=0)
    return alpha, hlod


def chance_of_linkage(alpha: Floats, lods: Floats) -> Floats:
    """Return the posterior that a family with these LODs is among the linked ones."""
    odds = alpha * 10 ** np.minimum(lods, _HIGHEST)
    chances: Floats = odds / (odds + (1 - alpha))
    return chances
