"""The weight of a path, by code that shares nothing with the sweeps that found it."""

import math
from typing import Any

import numpy as np

from orand.inference.series.series import Series
from orand.model.dynamic import DynamicNetwork
from orand.model.networks import logarithm
from orand.runtime.arrays import Floats, Ints, starts


def log_weight_of(path: Ints, model: DynamicNetwork, series: Series) -> float:
    """Return the logarithm of the joint weight of a path, [variable, step], and the series."""
    tables, count, total = model.tables, len(path), series.log_scale
    logs, firsts = logarithm(tables.values), series.fresh[:-1].nonzero()[0]

    def entries(table: int, steps: Any, before: Any) -> Floats:
        *parents, child = tables.scope_of(table).tolist()
        place, stride = path[child, steps], tables.sizes[child]
        for v in reversed(parents):
            moved = path[v % count, before if v >= count else steps] * stride
            place, stride = np.add(place, moved, out=moved), stride * tables.sizes[v]
        return np.asarray(logs[tables.start[table] : tables.start[table + 1]].take(place))

    for variable, seen in zip(series.columns.tolist(), series.states):
        if seen[seen != path[variable]].max(initial=-1) >= 0:
            return -math.inf
    for variable, initial in enumerate(model.initial_of.tolist()):
        later = entries(variable, slice(1, None), slice(-1))
        later[firsts[1:] - 1] = 0
        total += later.sum() + entries(initial, firsts, None).sum()
    if len(series.weighed):
        places = starts(model.variables.sizes[series.weighed])[:-1] + path[series.weighed].T
        total += logarithm(np.take_along_axis(series.likelihoods, places, 1)).sum()
    return float(total)
