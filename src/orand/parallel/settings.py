"""The thresholds of dividing a question."""

from dataclasses import dataclass

from orand.runtime.settings import Settings


@dataclass(frozen=True)
class ParallelSettings(Settings):
    # The least allowance of a job, in units of work: without an executor, and with one.
    first_alone: float = 1e10
    first_shared: float = 3e9
    share: float = 0.3  # of the work that each worker has done, that one subproblem may take
    margin: float = 5  # the allowance of a piece, over the work predicted for it
    least_cutting: float = 1e8  # work of a cut
    planning: float = 0.1  # of each worker's predicted work on a sum, that a round of cuts may take
    seconds_between_saves: float = 1.0
    sparing: float = 50  # times as long as the last save took, before the next


settings = ParallelSettings()
