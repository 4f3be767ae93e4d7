"""One step of the particle filter, and the way back through its trace.

A particle is a few words that pack the states which later arcs still read. Weights are plain
numbers, rescaled at every step. Each particle also carries `found`, the true weight of the distinct
paths that led to it, which resampling never raises: their sum is a certain lower bound.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orand.inference.approximate.guide import Arcs
from orand.inference.approximate.vector_math import exp
from orand.runtime.arrays import Floats, Ints, Ints2D
from orand.runtime.kernels import helper, inline, kernel, vector_kernel
from orand.runtime.randomness import Stream, categorical, uniform

CHILD_WORK = 12
STEP, COUNT, TRACED, EDGES = range(4)  # counters
ESTIMATE, FOUND = range(2)  # log scales
_TINY = 1e-280  # below this a weight is dropped, before it loses precision
_MIXER = 0x2545F4914F6CDD1D


class Packing(NamedTuple):
    variable: Ints  # at each step
    word: Ints  # of each variable
    offset: Ints
    mask: Ints  # before it is moved to its offset
    retired_start: Ints  # the variables that no arc reads after each step
    retired: Ints


class Swarm(NamedTuple):
    """Particles, and room for their children, which are merged into nodes."""

    size: int  # the most particles that a step leaves, but for one
    key: Ints2D  # a row for each word
    weight: Floats
    found: Floats
    entry: Ints
    arc: Floats  # child number `state * count + parent`
    sibling: Ints  # the next child of the same node, or -1
    node_key: Ints2D
    node_weight: Floats
    node_found: Floats
    node_child: Ints
    slots: NDArray[np.int32]  # hash table of the nodes
    kept_bits: Ints
    counters: Ints
    scales: Floats
    random: Stream


class Trace(NamedTuple):
    """The children merged into each particle of each step. Empty arrays keep no trace."""

    step_start: Ints  # of the particles
    edge_start: Ints  # of each particle
    child: NDArray[np.int32]
    share: NDArray[np.float32]  # of each child in its particle


@helper
def _weigh_children(arcs: Arcs, p: Packing, s: Swarm, variable: int, count: int) -> float:
    """Fill `arc` with weights of at most one, and return the log of their scale."""
    tables, states = arcs.tables, arcs.tables.sizes[variable]
    index, weights = s.entry[:count], s.arc[: states * count]
    for state in range(states):
        row, bias = weights[state * count :], arcs.bias[arcs.state_start[variable] + state]
        for j in range(count):
            row[j] = bias
    for table in range(arcs.first[variable], arcs.end[variable]):
        stride = 1
        for j in range(count):
            index[j] = 0
        for place in range(tables.scope_start[table + 1] - 1, tables.scope_start[table], -1):
            other = tables.scope[place]
            words, offset, mask = s.key[p.word[other]], p.offset[other], p.mask[other]
            for j in range(count):
                index[j] += (words[j] >> offset & mask) * stride
            stride *= tables.sizes[other]
        for state in range(states):
            row = weights[state * count :]
            entries = tables.values[tables.start[table] + state * stride :]
            for j in range(count):
                row[j] += entries[np.uint64(index[j])]
    top = -np.inf
    for j in range(len(weights)):
        top = weights[j] if weights[j] > top else top
    for j in range(len(weights)):
        weights[j] = exp(weights[j] - top)
    return top


@inline
def _same_key(s: Swarm, node: int, other: int) -> bool:
    for word in range(len(s.kept_bits)):
        if s.node_key[node, word] != s.node_key[other, word]:
            return False
    return True


@inline
def _node_for_key(s: Swarm, fresh: int, bits: int) -> int:
    """The node that has the key written at `fresh`; `fresh` itself if none does."""
    code = 0
    for word in range(len(s.kept_bits)):
        code = (code ^ code >> 29 ^ s.node_key[fresh, word]) * _MIXER
    last = (1 << bits) - 1
    slot = code >> (64 - bits) & last
    while s.slots[slot] >= 0:
        if _same_key(s, s.slots[slot], fresh):
            return int(s.slots[slot])
        slot = (slot + 1) & last
    s.slots[slot] = fresh
    return fresh


@helper
def _merge_children(p: Packing, s: Swarm, step: int, states: int, count: int) -> int:
    """Merge the children that agree on all that is still to be read, since they have the same
    future. Return the number of nodes."""
    variable, bits, nodes = p.variable[step], 2, 0
    for word in range(len(s.kept_bits)):
        s.kept_bits[word] = -1
    for other in p.retired[p.retired_start[step] : p.retired_start[step + 1]]:
        s.kept_bits[p.word[other]] &= ~(p.mask[other] << p.offset[other])
    merging = p.retired_start[step + 1] > p.retired_start[step]
    while merging and 1 << bits < 4 * states * count:
        bits += 1
    for slot in range(1 << bits):
        s.slots[slot] = -1
    home = p.word[variable]
    for parent in range(count):
        for state in range(states):
            child = state * count + parent
            weight, found = s.weight[parent] * s.arc[child], s.found[parent] * s.arc[child]
            if weight < _TINY:
                continue
            for word in range(len(s.kept_bits)):
                s.node_key[nodes, word] = s.key[word, parent] & s.kept_bits[word]
            s.node_key[nodes, home] |= state << p.offset[variable] & s.kept_bits[home]
            node = _node_for_key(s, nodes, bits) if merging else nodes
            if node == nodes:
                s.node_weight[node], s.node_found[node], s.node_child[node] = 0.0, 0.0, -1
                nodes += 1
            s.node_weight[node] += weight
            s.node_found[node] += found if found > _TINY else 0.0
            s.arc[child], s.sibling[child], s.node_child[node] = weight, s.node_child[node], child
    return nodes


@helper
def _threshold(weights: Floats, size: int) -> float:
    """A weight c such that keeping each node with probability w / c leaves at most `size`."""
    threshold = np.inf if len(weights) > size else 0.0
    for _ in range(4):
        heavy, light = 0, 0.0
        for j in range(len(weights)):
            heavy += weights[j] >= threshold
            light += weights[j] if weights[j] < threshold else 0.0
        if heavy >= size or light == 0:
            break
        threshold = light / (size - heavy)
    return threshold


@helper
def _trace(s: Swarm, trace: Trace, node: int) -> None:
    child, edges = s.node_child[node], s.counters[EDGES]
    while child >= 0:
        trace.child[edges], trace.share[edges] = child, s.arc[child] / s.node_weight[node]
        child, edges = s.sibling[child], edges + 1
    s.counters[TRACED] += 1
    s.counters[EDGES] = trace.edge_start[s.counters[TRACED]] = edges


@helper
def _resample(s: Swarm, trace: Trace, nodes: int) -> int:
    """Keep heavy nodes as they are, and light ones systematically, raised to the threshold."""
    threshold = _threshold(s.node_weight[:nodes], s.size)
    point, count = uniform(s.random) * threshold, 0
    for node in range(nodes):
        if s.node_weight[node] < threshold:
            point -= s.node_weight[node]
            if point >= 0:
                continue
            point += threshold
        for word in range(len(s.kept_bits)):
            s.key[word, count] = s.node_key[node, word]
        s.weight[count], s.found[count] = max(s.node_weight[node], threshold), s.node_found[node]
        count += 1
        if len(trace.step_start):
            _trace(s, trace, node)
    return count


@helper
def _normalise(weights: Floats) -> float:
    total = 0.0
    for j in range(len(weights)):
        total += weights[j]
    if total == 0:
        return -np.inf
    for j in range(len(weights)):
        weights[j] *= 1 / total
    return math.log(total)


@vector_kernel
def advance(arcs: Arcs, p: Packing, s: Swarm, trace: Trace, allowance: int) -> int:
    """Take steps until none is left, no particle is, or the allowance is spent."""
    work = 0
    while s.counters[STEP] < len(p.variable) and s.counters[COUNT] and work < allowance:
        step, count = s.counters[STEP], s.counters[COUNT]
        states = arcs.tables.sizes[p.variable[step]]
        scale = _weigh_children(arcs, p, s, p.variable[step], count)
        left = _resample(s, trace, _merge_children(p, s, step, states, count))
        s.scales[ESTIMATE] += scale + _normalise(s.weight[:left])
        s.scales[FOUND] += scale + _normalise(s.found[:left])
        s.counters[STEP], s.counters[COUNT] = step + 1, left
        if len(trace.step_start):
            trace.step_start[step + 2] = s.counters[TRACED]
        work += 300 + count * states * (CHILD_WORK + 2 * len(s.kept_bits))
    return work


@kernel
def trace_back(p: Packing, trace: Trace, worlds: Ints2D, particle: Ints, random: Stream) -> None:
    """Follow each row from the one last particle to the first, by the children's shares."""
    for step in range(len(p.variable) - 1, -1, -1):
        parents = trace.step_start[step + 1] - trace.step_start[step]
        for row in range(len(worlds)):
            at = trace.step_start[step + 1] + particle[row]
            first, end = trace.edge_start[at], trace.edge_start[at + 1]
            child = int(trace.child[first + categorical(trace.share[first:end], 1.0, random)])
            worlds[row, p.variable[step]], particle[row] = child // parents, child % parents
