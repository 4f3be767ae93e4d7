"""The thresholds of the engines that minimise tables of costs."""

from dataclasses import dataclass

from orand.runtime.settings import Settings


@dataclass(frozen=True)
class CostSettings(Settings):
    easy: float = 4e6  # entries of clusters that are eliminated without more thought
    large: int = 200_000  # places in scopes, from which a model is too large to order at once
    trial: float = 1e7  # work before an engine's progress says anything
    # Bits of the messages of variables that are eliminated before search. Large messages give local
    # reasoning more to work with, but get in the way of a good elimination order.
    few_bits: int = 4
    many_bits: int = 10
    cheap_bits: int = 17  # of the largest cluster that such an elimination may have
    first_effort: float = 4e6  # work of the first round of static search
    anneal_above: float = 700  # work for each place in a scope, from which orders are annealed
    new_order: float = 4  # how much cheaper an order must be to be worth the costs shifted so far
    first_slots: int = 1 << 12  # of the cache of branch and bound
    slow_slice: int = 2_000_000  # work of a slice of a dynamic search that waits for memory
    split_work: float = 1e6  # of static search, between two splits
    exact_entries: float = 2e7  # of all clusters, in an elimination over Python's integers


settings = CostSettings()
