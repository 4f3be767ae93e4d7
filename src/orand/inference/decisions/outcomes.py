"""The distribution of the total utility, when every decision follows a rule.

Variables are given their states in an order of the arcs. A *path* is a state for each variable
that some table has yet to read, with the utility so far; paths that agree in both are merged.
Utilities are whole multiples of one unit, so equal totals are equal exactly. If the paths outgrow
the memory they are thinned by systematic resampling, and the result is an estimate.
"""

from collections import defaultdict
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from orand.inference.decisions.averaging import STEP
from orand.inference.decisions.settings import settings
from orand.model.compact import logarithm
from orand.model.tables import Tables
from orand.model.written import as_written, in_common_unit
from orand.problem.potential import Potential, potentials
from orand.problem.situation import Situation
from orand.runtime.arrays import Floats, Ints, Numbers
from orand.runtime.budget import Budget
from orand.runtime.engine import Engine
from orand.runtime.stopping import heed

_BYTES_A_PATH = 200  # besides its states; totals may be Python's integers
_SHORT = 200  # variables


class Outcomes(NamedTuple):
    utilities: list[Fraction]  # rising; none if no path was possible
    probabilities: Floats
    is_exact: bool


class _Paths(NamedTuple):
    states: dict[int, Numbers]
    total: Numbers
    log_weight: Floats

    def select(self, chosen: Ints) -> "_Paths":
        states = {variable: own[chosen] for variable, own in self.states.items()}
        return _Paths(states, self.total[chosen], self.log_weight[chosen])

    def entries(self, part: Potential) -> Numbers:
        heed()
        result: Numbers = part.table[tuple(self.states[v] for v in part.scope)]
        return result


def outcomes(situation: Situation, budget: Budget) -> Engine[Outcomes]:
    """Return the totals that can happen, with their probabilities given the findings."""
    utilities, unit = _in_whole_numbers(situation.utilities)
    order = _order(situation)
    place = {variable: k for k, variable in enumerate(order)}
    table_of = situation.table_of[order]
    chosen = np.append(table_of[table_of >= 0], situation.findings)
    due: dict[int, list[tuple[bool, Potential]]] = defaultdict(list)  # under its last variable
    last_read = dict(place)
    for is_utility, tables in enumerate([situation.tables.select(chosen), utilities]):
        for part in potentials(tables):
            heed()
            step = max(map(place.__getitem__, part.scope), default=-1)
            due[step].append((bool(is_utility), part))
            last_read |= {variable: max(last_read[variable], step) for variable in part.scope}
    paths, is_exact = _Paths({}, np.zeros(1, utilities.values.dtype), np.zeros(1)), True
    random = np.random.default_rng(budget.seed)
    share = min(max(_SHORT / (len(order) + 1), 1 / 16), 1)  # A long diagram gets a smaller sample.
    for step in range(-1, len(order)):
        if step >= 0:
            size = int(situation.tables.sizes[order[step]])
            room = budget.memory // (_BYTES_A_PATH + 4 * len(paths.states))
            # Python's integers sort so slowly that as many would stall the clock.
            is_quick = is_exact and paths.total.dtype != object
            wanted = settings.most_paths if is_quick else settings.thinned_paths
            wanted = wanted if is_exact else int(wanted * share)
            most = max(min(room, wanted) // size, 1)
            if len(paths.total) > most:
                paths, is_exact = _thinned(paths, most, random), False
            count = len(paths.total)
            paths = paths.select(np.repeat(np.arange(count), size))
            states = np.arange(size, dtype=np.min_scalar_type(size))
            paths.states[order[step]] = np.tile(states, count)
        for is_utility, part in due.pop(step, ()):
            if is_utility:
                paths.total[...] += paths.entries(part)
            else:
                paths.log_weight[...] += logarithm(paths.entries(part))
        yield 5 * STEP + len(paths.total) * (100 + 10 * len(paths.states))
        paths = paths.select(np.flatnonzero(paths.log_weight > -np.inf))
        if not len(paths.total):
            return Outcomes([], paths.log_weight, is_exact)
        kept = {v: own for v, own in paths.states.items() if last_read[v] > step}
        if len(kept) < len(paths.states):
            paths = paths._replace(states=kept)
            if is_exact or step == len(order) - 1:  # Few paths of a sample would meet.
                paths = _merged(paths)
    weights = np.exp(paths.log_weight - paths.log_weight.max())
    totals = [unit * total for total in paths.total.tolist()]
    return Outcomes(totals, weights / weights.sum(), is_exact)


def _order(situation: Situation) -> list[int]:
    """Return the variables that matter, depth first, so that each is read soon after it is set."""
    tables, depth = situation.tables, situation.timeline.depth
    wanted = np.append(situation.utilities.scope, tables.select(situation.findings).scope)
    order: dict[int, None] = {}
    stack = [(v, False) for v in wanted[np.argsort(depth[wanted], kind="stable")][::-1].tolist()]
    while stack:
        heed()
        variable, is_ready = stack.pop()
        if is_ready or (table := situation.table_of[variable]) < 0:
            order[variable] = None
        elif variable not in order:
            stack += [(variable, True), *((v, False) for v in tables.scope_of(table)[:-1].tolist())]
    return list(order)


def _in_whole_numbers(utilities: Tables) -> tuple[Tables, Fraction]:
    """Return the utilities as multiples of a unit, in a type that holds their sum, and the unit."""
    distinct = np.unique(np.append(utilities.values, 0.0))
    written = []
    for value in distinct.tolist():
        heed()
        written.append(as_written(value))
    multiples, unit = in_common_unit(written)
    fits = max(map(abs, multiples)) * utilities.number < 2**63
    whole = np.array(multiples, np.int64 if fits else object)
    return utilities._replace(values=whole[distinct.searchsorted(utilities.values)]), unit


def _merged(paths: _Paths) -> _Paths:
    """Return one path for each set of states and total, the lower totals first."""
    heed()
    key: Ints = np.unique(paths.total, return_inverse=True)[1]
    for own in paths.states.values():
        heed()
        if (size := int(own.max()) + 1) * int(key.max() + 1) >= 2**62:
            key = np.unique(key, return_inverse=True)[1]
        key = key * size + own
    order = np.argsort(key)
    first = np.flatnonzero(np.diff(key[order], prepend=-1))
    log_weight = np.logaddexp.reduceat(paths.log_weight[order], first)
    return paths.select(order[first])._replace(log_weight=log_weight)


def _thinned(paths: _Paths, most: int, random: np.random.Generator) -> _Paths:
    """Return at most so many paths, each with its old weight as its expected one."""
    order = random.permutation(len(paths.total))  # or sorted paths would be cut in a pattern
    reach = np.cumsum(np.exp(paths.log_weight[order] - paths.log_weight.max()))
    hits = np.diff(np.floor(reach * (most / reach[-1]) + random.random()), prepend=0)
    return paths.select(order[hits > 0])._replace(log_weight=np.log(hits[hits > 0]))
