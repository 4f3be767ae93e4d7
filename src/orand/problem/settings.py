"""The thresholds of the passes that simplify and combine tables."""

from dataclasses import dataclass

from orand.runtime.engine import SLICE
from orand.runtime.settings import Settings


@dataclass(frozen=True)
class ProblemSettings(Settings):
    slice: int = SLICE  # work after which a kernel that removes states pauses
    piece: int = 1 << 16  # entries of a potential that are handled between looks at the clock
    tables_at_once: int = 1000  # potentials that are handled between such looks
    total_entries: int = 1 << 17  # of the tables that carry the total of a cost network
    longest_clause: int = 6  # literals of a clause that a network holds as a table
    small: int = 128  # entries of a table that is not worth decomposing
    maximised: int = 1 << 16  # entries of a noisy-MAX that is tabulated to spare a sum under a max
    chain_excess: float = 4  # how much larger than an adder a chain of totals may be
    least_gates: int = 5  # of a tree of OR gates that is worth regrouping


settings = ProblemSettings()
