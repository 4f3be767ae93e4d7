"""The thresholds at which expectations change their method."""

from dataclasses import dataclass

from orand.runtime.settings import Settings


@dataclass(frozen=True)
class ExpectationSettings(Settings):
    small: int = 1 << 12  # entries that cost less to work through than to plan for
    largest_step: int = 1 << 20  # entries of a table that is averaged without a plan
    many: int = 2000  # variables, which a compiled plan passes quicker than steps of NumPy
    few: int = 3  # utilities, which are not worth a plan for beliefs
    work_a_variable: float = 20_000  # that such a plan may take in place of those steps
    most_paths: int = 1 << 20  # of an exact distribution of utility
    thinned_paths: int = 1 << 17  # and of an estimate
    threaded: float = 5e5  # entries of an expectation whose sums are worth threads


settings = ExpectationSettings()
