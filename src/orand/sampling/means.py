"""Means of a batch of samples: plain, and over the AND/OR tree or graph (Gogate and Dechter, 2012).

Samples that agree on a variable's ancestors, or only on its context, have drawn the same
subproblem. Averaging each subproblem over its samples before multiplying independent ones uses
every combination of their parts. The mean stays unbiased, and its variance is no larger.
"""

import math
from typing import NamedTuple

import numpy as np

from orand.inference.approximate.guide import Guide
from orand.runtime.arrays import Floats, Ints, zeros
from orand.runtime.engine import Engine
from orand.sampling.importance import Samples
from orand.structure.pseudo_tree import PseudoTree


class Mean(NamedTuple):
    """An estimate of the log of the sum, and of the marginals if they are wanted."""

    log_sum: float
    marginals: Floats | None = None


def shares(log_weights: Floats) -> tuple[float, Floats]:
    """The log of the mean weight, and each sample's share of the total."""
    top = float(log_weights.max())
    if top == -math.inf:
        return top, np.zeros(len(log_weights))
    weights = np.exp(log_weights - top)
    return top + math.log(weights.mean()), weights / weights.sum()


def frequencies(guide: Guide, worlds: Ints, masses: Floats) -> Floats:
    """The mass of each state of each variable, with a mass for each row."""
    state_start = guide.arcs.state_start
    states = (worlds + state_start[:-1]).ravel()
    return np.asarray(
        np.bincount(states, np.repeat(masses, worlds.shape[1]), state_start[-1]), float
    )


def plain_mean(guide: Guide, samples: Samples, wants_marginals: bool) -> Mean:
    log_mean, share = shares(samples.log_weights.sum(axis=1))
    marginals = frequencies(guide, samples.worlds, share) if wants_marginals else None
    return Mean(guide.constant + log_mean, marginals)


def _groups(columns: Ints, sizes: Ints) -> Ints:
    """Number the distinct rows from zero, and return each row's number."""
    key, span = zeros(len(columns)), 1
    for column, size in zip(columns.T, sizes.tolist()):
        if span * size >= 2**62:
            key, span = np.unique(key, return_inverse=True)[1], len(columns)
        key, span = key * size + column, span * size
    return np.unique(key, return_inverse=True)[1]


def or_nodes(guide: Guide, tree: PseudoTree, worlds: Ints, cache: int | None) -> Engine[list[Ints]]:
    """For each place of the guide's tree, the OR node of each sample. Nodes are merged where the
    context has at most `cache` variables: with 0 this is the AND/OR tree, with None the graph."""
    outline, sizes, nodes = guide.tree, guide.arcs.tables.sizes, list[Ints]()
    for variable, parent in zip(outline.variable.tolist(), outline.parent.tolist()):
        context = tree.context_of(variable)
        if merges := cache is None or len(context) <= cache:
            nodes.append(_groups(worlds[:, context], sizes[context]))
        else:
            above = outline.variable[parent]
            key = nodes[parent] * sizes[above] + worlds[:, above]
            nodes.append(np.unique(key, return_inverse=True)[1])
        yield 30_000 + (60 + 5 * len(context) * merges) * len(worlds)
    return nodes


def and_or_mean(
    guide: Guide, samples: Samples, nodes: list[Ints], wants_marginals: bool
) -> Engine[Mean]:
    """Return the mean over these OR nodes. Values go up from the leaves; for marginals, shares of
    the sum then come down."""
    tree, count = guide.tree, len(samples.worlds)
    values = np.vstack([samples.log_weights.T[tree.variable], np.zeros(count)])
    for place in reversed(range(len(tree.variable))):
        node = nodes[place]
        top = np.full(node.max() + 1, -1e300)
        np.maximum.at(top, node, values[place])
        weights = np.exp(values[place] - top[node])
        totals = np.bincount(node, weights)
        with np.errstate(divide="ignore"):
            values[tree.parent[place]] += (top + np.log(totals / np.bincount(node)))[node]
        values[place] = weights / np.maximum(totals, 1e-300)[node]
        yield 20_000 + 30 * count
    log_sum = guide.constant + float(values[-1, 0])
    if not wants_marginals:
        return Mean(log_sum)
    values[-1] = 1 / count
    state_start, marginals = guide.arcs.state_start, np.zeros(len(guide.arcs.bias))
    for place, variable in enumerate(tree.variable.tolist()):
        values[place] *= np.bincount(nodes[place], values[tree.parent[place]])[nodes[place]]
        np.add.at(marginals, state_start[variable] + samples.worlds[:, variable], values[place])
        yield 10_000 + 20 * count
    return Mean(log_sum, marginals)
