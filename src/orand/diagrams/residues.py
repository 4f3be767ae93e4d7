"""The exact number of solutions of a diagram, from its residues modulo primes."""

import math

import numpy as np

from orand.model.batches import batches
from orand.model.diagram import DecisionDiagram, Nodes
from orand.runtime.arrays import Flags, Ints, starts, zeros
from orand.runtime.engine import Engine
from orand.runtime.kernels import expect, kernel
from orand.runtime.whole_numbers import Remainders, primes


@kernel
def _fold_residues(
    nodes: Nodes, span: tuple[int, int], state_start: Ints, share: Ints, prime: int, value: Ints
) -> None:
    for node in range(span[0], span[1]):
        first = nodes.arc_start[node]
        shift, total = state_start[nodes.variable[node]] - first, 0
        for arc in range(first, nodes.arc_start[node + 1]):
            weight = share[arc + shift] if nodes.log_weight[arc] == 0 else 0
            for place in range(nodes.child_start[arc], nodes.child_start[arc + 1]):
                weight = weight * value[nodes.child[place]] % prime
            total += weight
        value[node] = total % prime


def _product(values: Ints, prime: int) -> int:
    while len(values) > 1:
        half = len(values) // 2
        values = np.append(values[:half] * values[half : 2 * half] % prime, values[2 * half :])
    return int(values.prod())


def solutions(diagram: DecisionDiagram, allowed: Flags, log_count: float) -> Engine[int]:
    """Return the number of solutions of an unweighted diagram, among the allowed states.

    `log_count` is its logarithm, which says how many primes it takes.
    """
    variables, value = diagram.variables, zeros(diagram.nodes)
    choices = np.diff(starts(allowed)[variables.state_start])
    kinds, kind_of, repeats = np.unique(choices, return_inverse=True, return_counts=True)
    count, moduli = Remainders(), primes()
    while not count.settle(log_count):
        prime = next(moduli)  # which is larger than any domain
        inverses = np.array([pow(k, -1, prime) for k in kinds.tolist()], np.int64)
        share = np.repeat(inverses[kind_of], variables.sizes) * allowed
        expect(10 * len(diagram.log_weight))
        for span in batches(diagram.arc_start):
            _fold_residues(diagram.graph, span, variables.state_start, share, prime, value)
        residue = _product(value[diagram.graph.roots], prime)
        residue *= math.prod(pow(k, n, prime) for k, n in zip(kinds.tolist(), repeats.tolist()))
        count.add(residue, prime)
        yield 100_000 + 10 * len(diagram.log_weight)
    return count.number
