"""WCSP files. Each table's most frequent cost is its default."""

import itertools
import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np

from orand.formats.source import FilePath
from orand.formats.writers.contents import each_table, require
from orand.formats.writers.global_functions import Contents, cost_tables, global_functions
from orand.formats.writers.key import write_with_key
from orand.model.batches import chunked, chunks, parts
from orand.model.constraints import Relation
from orand.model.errors import InputError
from orand.model.networks import CostNetwork, Model
from orand.model.tables import Tables
from orand.runtime.arrays import Ints, owners


def write(model: Model, path: FilePath) -> None:
    network = require(model, "a .wcsp file", CostNetwork)
    if network.unit != 1 or network.offset != 0 or network.true_costs:
        raise InputError(
            "a .wcsp file holds only whole costs from 0 to 2^61 in all, to be minimised;"
            " use the suffix .cfn"
        )
    contents, sizes = global_functions(network, may_add=False), network.tables.sizes.tolist()
    count = network.tables.number + len(contents.typed) + len(contents.others)
    header = f"orand {len(sizes)} {max(sizes, default=0)} {count} {network.top}\n"
    functions = _functions(network, contents)
    lines = itertools.chain([header, " ".join(map(str, sizes)), "\n"], functions)
    write_with_key(network.variables, path, {path: lines})


def _functions(model: CostNetwork, contents: Contents) -> Iterator[str]:
    top = model.top
    for scope, kind, parameters in contents.typed:
        words = (word for _, value in parameters for word in _words(value, top))
        yield " ".join(map(str, [len(scope), *scope, -1, kind, *words])) + "\n"
    yield from _tables(model.tables, top)
    for factor in contents.others:
        if isinstance(factor, Relation):
            default, cost = (top, 0) if factor.allowed else (0, top)
            yield _header(factor.scope, default, len(factor.tuples))
            line = "%d " * len(factor.scope) + f"{cost}\n"
            for tuples in chunked(factor.tuples):
                yield line * len(tuples) % tuple(tuples.ravel().tolist())
        else:
            yield from _tables(cost_tables(model, [factor]), top)


def _words(value: object, top: int) -> Iterator[object]:
    """Yield the words of a parameter. A list begins with its length, and a tuple does not."""
    if isinstance(value, list):
        yield len(value)
    if isinstance(value, list | tuple):
        for item in value:
            yield from _words(item, top)
    else:
        yield top if value is None else math.ceil(value) if isinstance(value, Fraction) else value


def _header(scope: Sequence[int], default: int, count: int) -> str:
    return " ".join(map(str, [len(scope), *scope, default, count])) + "\n"


def _tables(tables: Tables, top: int) -> Iterator[str]:
    for _, part in parts(tables):
        defaults = _most_frequent(part)
        usual = np.repeat(defaults, np.diff(part.start)) if part.number > 1 else defaults
        listed = part.values != usual
        counts = np.add.reduceat(listed, part.start[:-1], dtype=np.int64).tolist()
        scopes = [scope for scope, _ in each_table(part)]
        headers = list(map(_header, scopes, np.minimum(defaults, top).tolist(), counts))
        lines = ["%d " * len(scope) + "%d\n" for scope in scopes]
        if part.number > 1:
            layout = "".join(h + line * count for h, line, count in zip(headers, lines, counts))
            yield layout % _tuples(part, np.flatnonzero(listed), top)
            continue
        yield headers[0]
        for begin in range(0, len(listed), chunks.entries):
            entries = begin + np.flatnonzero(listed[begin : begin + chunks.entries])
            yield lines[0] * len(entries) % _tuples(part, entries, top)


def _most_frequent(part: Tables) -> Ints:
    """Each table's cost; that of a huge one is judged by its first entries."""
    costs = part.values[: chunks.entries]
    table = owners(np.minimum(part.start, chunks.entries))
    costs = costs[np.lexsort((costs, table))]
    first = np.flatnonzero(np.diff(costs, prepend=-1) | np.diff(table, prepend=-1))
    longest = first[np.lexsort((-np.diff(first, append=len(costs)), table[first]))]
    return costs[longest[np.diff(table[longest], prepend=-1) > 0]]


def _tuples(part: Tables, entries: Ints, top: int) -> tuple[int, ...]:
    """For each of these entries, its states and then its cost."""
    start, _, states = part.states_of(entries)
    return tuple(np.insert(states, start[1:], np.minimum(part.values[entries], top)).tolist())
