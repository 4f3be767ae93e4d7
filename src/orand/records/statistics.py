"""The statistics that every AND/OR search reports, as Marinescu and Dechter count them."""

from typing import Any


def count_nodes(
    stats: dict[str, Any],
    or_nodes: int = 0,
    and_nodes: int = 0,
    cache_size: int = 0,
    cache_hits: int = 0,
) -> None:
    """Add a stretch of search to the statistics. All four keys are there afterwards.

    An OR node is a variable that was branched on, and an AND node one of its states that was
    expanded; `nodes` counts the AND nodes too. A subproblem that is read from the cache is a hit,
    and no node. The cache's size is the number of entries that were written to it.
    """
    for key, more in (
        ("nodes", and_nodes),
        ("or_nodes", or_nodes),
        ("and_nodes", and_nodes),
        ("cache_size", cache_size),
        ("cache_hits", cache_hits),
    ):
        stats[key] = stats.get(key, 0) + int(more)
