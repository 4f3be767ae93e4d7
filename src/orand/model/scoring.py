"""The values of assignments, from the model as it was read. No engine shares this code."""

import math
from fractions import Fraction

import numpy as np

from orand.model.errors import InputError
from orand.model.evidence import Evidence
from orand.model.global_factors import GlobalFactor
from orand.model.networks import CompactFactor, CostNetwork, Network, logarithm
from orand.runtime.arrays import TOP, Flags, Floats, Ints, Numbers, ints
from orand.runtime.stopping import heed

PAST_DOUBLES = "the logarithms add up to more than a double can hold"

_ROUNDING = 1e-12  # of a sum in another order, relative to the sizes of its terms


class Scorer:
    """Scores assignments. In `worlds` each variable has a row, and each assignment a column."""

    def __init__(self, model: Network, evidence: Evidence) -> None:
        self._model, self._evidence, tables = model, evidence, model.tables
        arities = np.diff(tables.scope_start)
        self._axes = []  # for each k: the tables with a k-th variable, it, and its size
        for axis in range(arities.max(initial=0)):
            having = np.flatnonzero(arities > axis) if arities.min() <= axis else slice(None)
            variables = tables.scope[tables.scope_start[:-1][having] + axis]
            self._axes.append((having, variables, tables.sizes[variables, None]))

    def _places(self, worlds: Ints) -> Ints:
        tables = self._model.tables
        places = np.zeros((tables.number, worlds.shape[1]), np.int64)
        for having, variables, sizes in self._axes:
            places[having] = places[having] * sizes + worlds[variables]
        return places + tables.start[:-1, None]

    def _entries(self, worlds: Ints) -> Numbers:
        return self._model.tables.values.take(self._places(worlds))

    def _other_logs(self, worlds: Ints) -> Floats:
        evidence = self._evidence
        logs = [*logarithm([given[worlds[v]] for v, given in evidence.likelihoods.items()])]
        logs += [_logs_of(factor, worlds) for factor in (*self._model.compact, *evidence.formulas)]
        return np.array(logs).reshape(len(logs), worlds.shape[1])

    def _terms(self, worlds: Ints) -> Floats:
        entries = self._entries(worlds)
        logs = entries if getattr(self._model, "logarithmic", False) else logarithm(entries)
        return np.concatenate([logs, self._other_logs(worlds)])

    def log_weights(self, worlds: Ints) -> tuple[Floats, Floats]:
        """Natural logarithms, and how far rounding may take another sum of the same terms."""
        terms = self._terms(worlds)
        return terms.sum(axis=0), 1e-9 + _ROUNDING * np.abs(terms).sum(axis=0)

    def are_possible(self, worlds: Ints) -> Flags:
        """Whether each world has a weight other than zero, however small."""
        return np.asarray((self._terms(worlds) > -np.inf).all(axis=0))

    def log_weight(self, world: Ints) -> float:
        """Return the log weight of one assignment, by a sum that is rounded only once."""
        try:
            return math.fsum(self._terms(world[:, None]).ravel().tolist())
        except OverflowError:
            raise InputError(PAST_DOUBLES) from None

    def value(self, world: Ints) -> Fraction | None:
        """Return the total of a cost network in the user's terms, or None if it is infeasible."""
        network, worlds = self._model, world[:, None]
        assert isinstance(network, CostNetwork)
        if not (true := network.true_costs):
            total = int(self.costs(worlds)[0])
            return network.offset + network.unit * total if total < network.top else None
        entries = true.values[self._places(worlds)].ravel().tolist()
        if math.inf in entries or (self._other_logs(worlds) == -np.inf).any():
            return None
        paid = sum(int(factor.cost(world)) for factor in network.compact if factor.is_soft)
        exact = sum(entries) + paid * network.unit / true.unit
        return Fraction(true.unit * exact) if true.top is None or exact < true.top else None

    def costs(self, worlds: Ints) -> Ints:
        """The sums of the tables and of the soft constraints, or TOP where one forbids."""
        compact = self._model.compact
        soft = [f.costs(worlds) for f in compact if f.is_soft and isinstance(f, GlobalFactor)]
        entries = np.vstack([self._entries(worlds), *(ints(each.clip(0, TOP)) for each in soft)])
        forbidden = (self._other_logs(worlds) == -np.inf).any(axis=0)
        forbidden |= entries.sum(axis=0, dtype=np.float64) > 2 * TOP  # before whole numbers wrap
        return np.where(forbidden, TOP, np.minimum(entries.sum(axis=0), TOP))


def _logs_of(factor: CompactFactor, worlds: Ints) -> Floats:
    """Worlds that agree on its scope are weighed once."""
    heed()
    if isinstance(factor, GlobalFactor):
        return np.where(factor.costs(worlds) < math.inf, 0.0, -np.inf)
    if worlds.shape[1] == 1:
        return np.array([factor.log_weight(worlds[:, 0])])
    kinds = np.zeros(worlds.shape[1], np.int64)
    for variable in factor.scope:
        kinds = kinds * (worlds[variable].max(initial=0) + 1) + worlds[variable]
        if kinds.max(initial=0) >= 1 << 32:
            kinds = np.unique(kinds, return_inverse=True)[1]
    _, first, inverse = np.unique(kinds, return_index=True, return_inverse=True)
    return np.array([factor.log_weight(worlds[:, k]) for k in first.tolist()])[inverse]
