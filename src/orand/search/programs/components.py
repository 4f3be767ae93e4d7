"""The AND nodes and the contexts of a 0-1 program.

Under an assignment, an inequality that holds whatever follows no longer joins its variables. What
is left to solve depends only on the free variables and on the slacks of the inequalities that are
still open.
"""

import hashlib

import numpy as np

from orand.problem.knapsacks import FREE, Knapsacks, Program
from orand.propagation.linear_propagation import WORK, State
from orand.runtime.arrays import Flags, Ints, full, runs, zeros
from orand.runtime.kernels import kernel

ENTRY_BYTES = 150  # of a cache, for a key and a number


@kernel
def _label(s: State, component: Ints, visited: Flags, pending: Ints) -> int:
    count = 0
    for seed in range(len(s.value)):
        if s.value[seed] != FREE or component[seed] >= 0:
            continue
        component[seed], pending[0], waiting = count, seed, 1
        while waiting:
            waiting -= 1
            variable = pending[waiting]
            first, last = s.use_start[2 * variable], s.use_start[2 * variable + 2]
            for inequality in s.use_inequality[first:last]:
                if visited[inequality] or s.spare[inequality] >= 0:
                    continue
                visited[inequality] = True
                s.counters[WORK] += 4 * (s.start[inequality + 1] - s.start[inequality])
                for literal in s.literal[s.start[inequality] : s.start[inequality + 1]]:
                    if s.value[literal >> 1] == FREE and component[literal >> 1] < 0:
                        component[literal >> 1], pending[waiting] = count, literal >> 1
                        waiting += 1
        count += 1
    return count


def components(s: State) -> tuple[int, Ints]:
    """How many independent parts the free variables form, and the part of each; -1 if assigned."""
    component = full(len(s.value), -1)
    return _label(s, component, np.zeros(len(s.slack), np.bool_), zeros(len(s.value))), component


def open_inequalities(s: State, variables: Ints) -> Ints:
    inequalities = np.unique(s.use_inequality[runs(s.use_start[::2], variables)[1]])
    still_open: Flags = s.spare[inequalities] < 0
    return inequalities[still_open]


def context_key(s: State, variables: Ints, inequalities: Ints) -> bytes:
    """Return the key of a subproblem.

    It is a hash of 128 bits, so that two subproblems with the same key are out of the question.
    """
    context = np.concatenate([[len(variables)], variables, inequalities, s.slack[inequalities]])
    return hashlib.blake2b(context.tobytes(), digest_size=16).digest()


def fits_cache(s: State, inequalities: Ints, longest: int | None) -> bool:
    """Whether a cache with contexts of up to `longest` assigned variables takes these."""
    if not longest:
        return longest is None
    variables = s.literal[runs(s.start, inequalities)[1]] >> 1
    return len(np.unique(variables[s.value[variables] != FREE])) <= longest


def subprogram(s: State, variables: Ints, inequalities: Ints) -> Program:
    """The program of one component, whose variables are sorted."""
    every = Knapsacks(s.start, s.literal, s.weight, s.slack, np.zeros(len(s.slack), np.bool_))
    part = every.select(inequalities)
    part = part.with_terms(s.value[part.literal >> 1] == FREE)
    literal = 2 * np.searchsorted(variables, part.literal >> 1) + (part.literal & 1)
    return Program(s.costs[variables], part._replace(literal=literal).tightened())
