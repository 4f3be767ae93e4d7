"""The scores S-pairs and S-all of given inheritance vectors; `engines.sharing` defines them.

On the X chromosome a male counts as having his gene twice, as in MERLIN.
"""

import math
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from orand.linkage.model.vectors import genes_under
from orand.runtime.arrays import Flags, Floats, Ints, Ints2D, Ints3D, zeros
from orand.runtime.engine import Engine, slices
from orand.runtime.kernels import inline, kernel

Statistic: TypeAlias = Literal["all", "pairs"]

MOST_AFFECTED = 20  # in one family, for S-all, which is exponential in them


def sharing_scores(
    statistic: Statistic, parents: Ints, hemizygous: Flags, affected: Flags, selectors: Flags
) -> Engine[Floats]:
    """Return the score of each case of the selectors [person, side, case]. It is above 0."""
    genes = genes_under(parents, hemizygous, selectors)[affected].transpose(2, 0, 1)
    genes, scores = np.ascontiguousarray(genes, np.int64), np.ones(len(genes))
    yield 10 * selectors.size
    if not (count := genes.shape[1]):
        return scores
    if statistic == "pairs":
        # A person's own two genes count twice, as in MERLIN. The constant and the scale make the
        # score the likelihood that `engines.sharing` builds; standardising removes both.
        keys = genes + 2 * len(parents) * np.arange(len(genes))[:, None, None]
        others = np.bincount(keys.ravel())[keys].sum(axis=(1, 2)) - 2 * count
        own = np.count_nonzero(genes[..., 0] == genes[..., 1], axis=1)
        scores[:] = count**2 / 2 + (others / 2 + own) / 4
        return scores
    factorial = np.array([math.factorial(k) for k in range(count + 1)], np.float64)
    picked, groups = zeros(2 * len(parents) + 1), np.zeros((count, 3), np.int64)
    p = _Picks(factorial, 1 / factorial, picked, groups, zeros(count + 1), np.ones(count + 1))
    done, allowances = 0, slices()
    while done < len(scores):
        done, work = _score_all(genes, p, done, next(allowances), scores)
        yield work
    return scores


class _Picks(NamedTuple):
    """The search through the ways to pick genes. People with the same two genes go together."""

    factorial: Floats
    inverse: Floats
    picked: Ints  # how often each gene is; the last stands for all that only one person has
    groups: Ints2D  # [group, (one gene, the other, people)]
    taken: Ints  # how many of each group pick its first gene; -1 before any do
    weight: Floats  # of the picks before each group


@inline
def _group(genes: Ints, p: _Picks) -> int:
    """Fill `groups` from the affected people's genes, and return how many there are."""
    private, count = len(p.picked) - 1, 0
    for k in range(2 * len(genes)):
        p.picked[genes[k // 2, k % 2]] += 1
    for who in range(len(genes)):
        one = genes[who, 0] if p.picked[genes[who, 0]] > 1 else private
        two = genes[who, 1] if p.picked[genes[who, 1]] > 1 else private
        one, two, group = min(one, two), max(one, two), 0
        while group < count and (p.groups[group, 0] != one or p.groups[group, 1] != two):
            group += 1
        if group < count:
            p.groups[group, 2] += 1
        elif one != private:  # whoever shares nothing leaves the score as it is
            p.groups[group, 0], p.groups[group, 1], p.groups[group, 2] = one, two, 1
            count += 1
    for k in range(2 * len(genes)):
        p.picked[genes[k // 2, k % 2]] = 0
    return count


@inline
def _pick(p: _Picks, gene: int, times: int) -> float:
    """Pick a gene so many more times, and return the factor by which the product changes."""
    if gene == len(p.picked) - 1:
        return 1.0
    p.picked[gene] += times
    return float(p.factorial[p.picked[gene]] * p.inverse[p.picked[gene] - times])


@inline
def _connect(p: _Picks, first: int, count: int) -> int:
    """Move the groups that shared genes join to group `first` next to it, and return their end."""
    private, end, known = len(p.picked) - 1, first + 1, first
    while known < end:
        one, two = p.groups[known, 0], p.groups[known, 1]
        for other in range(end, count):
            left, right = p.groups[other, 0], p.groups[other, 1]
            if left in (one, two) or (right != private and right in (one, two)):
                for k in range(3):
                    p.groups[end, k], p.groups[other, k] = p.groups[other, k], p.groups[end, k]
                end += 1
        known += 1
    return end


@inline
def _mean_product(p: _Picks, first: int, end: int) -> tuple[float, int]:
    """Return S-all of these groups alone, and the steps that it took."""
    group, total, steps = first, 0.0, 0
    p.taken[first], p.weight[first] = -1, 1.0
    while group >= first:
        steps += 1
        if group == end:
            total, group = total + p.weight[end], group - 1
            continue
        one, two, people = p.groups[group, 0], p.groups[group, 1], p.groups[group, 2]
        if p.taken[group] >= 0:
            _pick(p, one, -p.taken[group])
            _pick(p, two, p.taken[group] - people)
        p.taken[group] += 1
        taken = p.taken[group]
        if taken > people:
            group -= 1
            continue
        ways = p.factorial[people] * p.inverse[taken] * p.inverse[people - taken] / (1 << people)
        ways *= _pick(p, one, taken)
        p.weight[group + 1] = p.weight[group] * ways * _pick(p, two, people - taken)
        group += 1
        p.taken[group] = -1
    return total, steps


@kernel
def _score_all(
    genes: Ints3D, p: _Picks, first: int, allowance: int, scores: Floats
) -> tuple[int, int]:
    """Multiply S-all into the scores from `first`, until the allowance is spent. Return the next
    case and the work. Groups that share no gene are independent, so their means multiply."""
    case, work = first, 0
    while case < len(scores) and work < allowance:
        count, group = _group(genes[case], p), 0
        while group < count:
            end = _connect(p, group, count)
            mean, steps = _mean_product(p, group, end)
            scores[case] *= mean
            group, work = end, work + 5 * steps
        case, work = case + 1, work + 20 * genes.shape[1]
    return case, work
