"""The thresholds of the searches for policies and for marginal MAP."""

import math
from dataclasses import dataclass

from orand.runtime.settings import Settings


@dataclass(frozen=True)
class MaxSumSettings(Settings):
    quick: float = 1e8  # work of an elimination of decisions, before bounds are sought beside it
    bound_entries: int = 1 << 14  # of a table in a bound on an expected utility
    first_sum: float = 3e7  # the most work of a sum for a simple policy, in the first round
    # The work of perfect recall before limited recall begins; its policy is often legal as it is.
    relaxation_head_start: float = 1e8
    patience: float = 3e8  # the least work of new starts that find no better policy

    head_start: float = 4e8  # work of the search for marginal MAP, before other engines join it
    cheap: float = 2e7  # work of an elimination that is never worth avoiding
    # The logarithm of the sum over the best assignment, up to which exact marginals prune well.
    fair_share: float = math.log(1000)
    nodes_of_a_sum: int = 10_000  # of its search, before it is left to the schedule for sums
    enumerated: int = 1 << 14  # assignments, which are listed instead of searched
    many_summed: int = 2000  # variables, which are worth thinning out before the search
    peeled_bits: float = 8  # of the bucket of a variable that then goes
    relaxed_bits: float = 10  # and of one that goes before the most probable world is sought
    first_bound: float = 1.5e8  # work of the first round of bounds on the whole
    mini_bucket_work: float = 2e9  # of the named method
    patience_alone: float = 2e8  # the least work of local search, if it has no time limit


settings = MaxSumSettings()
