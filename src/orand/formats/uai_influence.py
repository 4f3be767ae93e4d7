"""Influence diagrams as three files: tables in `.uai`, their kinds in `.id`, time in `.pvo`."""

import itertools
import re

import numpy as np

from orand.formats.room import claim
from orand.formats.source import FilePath, Source, companion, quoted
from orand.formats.words import Words
from orand.model.errors import InputError
from orand.model.influence import InfluenceDiagram, information_arcs
from orand.model.tables import Tables
from orand.model.variables import Variables
from orand.runtime.arrays import Flags, Ints, distinct, runs, starts


def with_companions(words: Words, tables: Tables, heads: Ints) -> InfluenceDiagram:
    """Return the diagram whose tables were read from `words`, where they begin at `heads`."""
    path, variables = words.source.path, Variables(tables.sizes)
    claim(0, 2 * tables.nbytes + 60 * len(variables))  # the tables are sorted, and then checked
    decided, useful = _read_kinds(companion(path, ".id"), len(variables), tables.number)
    order = companion(path, ".pvo")
    blocks = _read_blocks(order, len(variables))
    try:
        decisions = information_arcs(variables, decided, *blocks)
    except InputError as error:
        raise InputError(str(error), order) from None
    chance, utilities = np.flatnonzero(~useful), np.flatnonzero(useful)
    if len(empty := chance[np.diff(tables.scope_start)[chance] == 0]):
        raise words.error("a table of probabilities has no variable", int(heads[empty[0]]))
    with words.blaming(heads[chance]):
        return InfluenceDiagram.from_tables(
            variables, tables.select(chance), decisions, tables.select(utilities)
        )


def _read_kinds(path: FilePath, variables: int, tables: int) -> tuple[Flags, Flags]:
    """Return which variables are decisions, and which tables are utilities."""
    source = Source(path)
    words, taken = [*source.data.upper().split(), b""], 0

    def take(count: int, *allowed: bytes) -> Flags:
        """Take `count` words, and return which of them are the last of those `allowed`."""
        nonlocal taken
        some = words[taken : taken + count]
        if not set(allowed).issuperset(some):
            index = next(k for k, word in enumerate(some, taken) if word not in allowed)
            expected = " or ".join(choice.decode() or "the end" for choice in allowed)
            found = quoted(words[index]) if words[index] else "the end"
            place = next(itertools.islice(re.finditer(rb"\S+|\Z", source.data), index, None))
            raise source.error(f"expected {expected}, not {found}", place.start())
        taken += count
        return np.array([word == allowed[-1] for word in some], np.bool_)

    take(1, b"%d" % variables)
    decided = take(variables, b"C", b"D")
    take(1, b"%d" % tables)
    useful = take(tables, b"P", b"U")
    take(1, b"")
    return decided, useful


def _read_blocks(path: FilePath, variables: int) -> tuple[Ints, Ints]:
    """The starts and members of the blocks, in the order of time.

    The file has two counts and then the blocks, each closed by a semicolon, the latest first.
    """
    source = Source(path)
    lengths = [len(block.split()) for block in source.data.split(b";")]
    source.data = source.data.replace(b";", b" ")
    words = Words(source, whole=True)
    words.integer("the number of variables", variables, variables)
    count = words.integer("the number of blocks")
    members = words.integers(words.total - 2, "each variable of a block", 0, variables - 1)
    start = distinct(np.maximum(starts(lengths) - 2, 0))
    if len(members) != variables or len(start) - 1 > count:
        raise words.error(
            f"{count} blocks should hold all {variables} variables,"
            f" but {len(start) - 1} hold {len(members)}"
        )
    start, places = runs(start, np.arange(len(start) - 1)[::-1])
    return start, members[places]
