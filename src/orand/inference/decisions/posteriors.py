"""The expectations of many utilities at once, from the posteriors of their hidden variables.

One pass down and up gives all the posteriors, for one case of the known variables that border on
the hidden ones. So this pays where there are far fewer such cases than utilities.
"""

import numpy as np

from orand.inference.decisions.averaging import averaged
from orand.inference.decisions.rounding import Rounding
from orand.inference.exact.elimination import plan_sum
from orand.model.tables import Tables, filled
from orand.problem.potential import Potential, absorbed, packed, potentials
from orand.problem.situation import Situation
from orand.runtime.arrays import Floats, Ints, distinct, ints, runs, starts
from orand.runtime.budget import Budget
from orand.runtime.engine import Engine

WORK_A_TABLE = 4000  # of a plan


def from_beliefs(
    situation: Situation,
    stage: int,
    budget: Budget,
    rounding: Rounding,
    utilities: list[Potential],
    most: float,
) -> Engine[list[Potential] | None]:
    """Return tables that add up to the expected sum of the utilities at a stage.

    The result is None if that would take more work than `most`, or too much memory.
    """
    sizes, timeline = situation.tables.sizes, situation.timeline
    factors = situation.tables.select(timeline.relevant(variables_of(utilities), stage))
    boundary = distinct(factors.scope[timeline.known_from[factors.scope] <= stage])
    cases = entries_in(sizes[boundary])
    if cases * WORK_A_TABLE * factors.number / 4 > most:
        return None
    own = packed(sizes, utilities)
    hidden = timeline.known_from[own.scope] > stage
    probes = filled(sizes, starts(hidden)[own.scope_start], own.scope[hidden], 1.0)
    if 32 * cases * len(own.values) + 2 * factors.nbytes > budget.memory:
        return None
    switches = filled(sizes, np.arange(len(boundary) + 1), boundary, 1.0)
    tables = logarithms(switches.joined(probes).joined(factors))[0]
    del factors
    wanted, first = switches.number + np.arange(probes.number), len(switches.values)
    plan = yield from plan_sum(tables, budget, (), wanted, cases, most=most / 8)
    if not plan.fits or cases * plan.work > most:
        return None
    beliefs = np.empty((*sizes[boundary], len(probes.values)))
    for states in np.ndindex(beliefs.shape[:-1]):
        tables.values[:first] = -np.inf
        tables.values[switches.start[:-1] + ints(states)] = 0.0
        sums = yield from plan.run(tables.values)
        rounding.note_sum(tables, sums.log_joint)
        beliefs[states] = sums.beliefs[first : first + len(probes.values)]
    return _weighed(own, probes, tuple(boundary.tolist()), beliefs)


def variables_of(utilities: list[Potential]) -> Ints:
    return ints([variable for utility in utilities for variable in utility.scope])


def entries_in(sizes: Ints) -> float:
    """Return the number of entries of a table over variables of these sizes, up to 2^500."""
    return float(np.rint(np.exp2(min(np.log2(sizes).sum(), 500))))


def logarithms(factors: Tables) -> tuple[Tables, Ints]:
    """Return the logarithms of tables, numbered over their own variables, and those variables.

    The values of `factors` are overwritten.
    """
    with np.errstate(divide="ignore"):
        np.log(factors.values, out=factors.values)
    return factors.compacted()


def _weighed(
    utilities: Tables, probes: Tables, boundary: tuple[int, ...], beliefs: Floats
) -> list[Potential]:
    """Return each utility times its probe's beliefs, summed over the probe's variables.

    A probe is a table of ones over a utility's hidden variables.
    """
    plain = np.diff(utilities.scope_start) == np.diff(probes.scope_start)
    alike, mixed = np.flatnonzero(plain), np.flatnonzero(~plain)
    total = beliefs[..., runs(probes.start, alike)[1]] @ utilities.select(alike).values
    parts = [Potential(boundary, np.asarray(total))]
    for number, utility in zip(mixed.tolist(), potentials(utilities.select(mixed))):
        hidden = probes.scope_of(number)
        own = beliefs[..., probes.start[number] : probes.start[number + 1]]
        shape = (*beliefs.shape[:-1], *probes.sizes[hidden])
        posterior = Potential((*boundary, *hidden.tolist()), own.reshape(shape))
        parts.append(averaged(utility, posterior, hidden.tolist()) if len(hidden) else utility)
    return absorbed(parts)
