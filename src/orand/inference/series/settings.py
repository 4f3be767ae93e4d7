"""The thresholds of inference along a series."""

from dataclasses import dataclass

from orand.runtime.settings import Settings


@dataclass(frozen=True)
class SeriesSettings(Settings):
    most_entries: int = 1 << 26  # of a step's messages, past which it is too slow to be worth it
    most_held: int = 1 << 28  # bytes of messages; to sweep again costs no more than further pages
    most_kept: int = 1 << 20  # messages between stretches, at each depth
    most_folded: int = 1 << 14  # entries of a product of tables, times the tables of a step
    least_lanes: int = 5  # states, from which vector instructions pay
    part_work: float = 1e7  # of the series that one thread takes at a time


settings = SeriesSettings()
