"""The format of the UAI competitions: networks, evidence and query variables."""

import contextlib
import re

import numpy as np

from orand.formats.room import claim
from orand.formats.source import FilePath, Stream, quoted, suffix_of
from orand.formats.table_order import in_standard_order
from orand.formats.words import BLOCK_COMMENT, Words
from orand.model.errors import InputError
from orand.model.networks import BayesianNetwork, MarkovNetwork, Model, row_error
from orand.model.tables import Tables
from orand.model.variables import MAX_STATES, Variables
from orand.runtime.arrays import Ints
from orand.runtime.clock import off_the_clock

ROUNDING = 1e-14  # how far from 1 floating point alone takes the sum of a row

_COMMENT = re.compile(rb"c(?<![^\n]c).*|c(?<!\Sc)(?!\S).*|#.*|" + BLOCK_COMMENT)
# aGrUM writes scopes in reverse, but for the child. Its comments give such a file away.
_BY_AGRUM = re.compile(
    rb"MARKOV\s+\d+ # nbr Nodes"
    rb"|BAYES\s+\d+\r?\n[\d ]++\s+\d+\r?\n(?:[12] [\d ]+ # .*\n)*+\d[\d ]+\d   # "
)
_HEADER = re.compile(rb"\s*\S*")
_BYTES_PER_OBSERVATION = 250


def read(path: FilePath) -> Model:
    source = Stream(path)
    if _BY_AGRUM.match(source.head):
        fault = (
            "this file is in pyAgrum's layout, where tables do not follow the order of scopes;"
            " use orand.from_pyagrum, or save a Bayesian network as .bifxml"
        )
        raise InputError(fault, path, 1)
    words = Words(source, comment=_COMMENT, title=_HEADER)
    if (kind := words.title.upper()) not in (b"BAYES", b"MARKOV", b"ID"):
        message = f"a UAI file begins with MARKOV, BAYES or ID, not {quoted(words.title)}"
        raise InputError(message, path, words.title_line)
    sizes = read_sizes(words)
    scopes = words.lists(words.integer("the number of tables"), "the scopes", len(sizes) - 1)
    tables, heads = words.tables(sizes, *scopes)
    words.finish("the last table")
    if kind == b"ID":
        with off_the_clock():
            from orand.formats.uai_influence import with_companions
        return with_companions(words, tables, heads)
    with words.blaming(heads):
        if suffix_of(path) == ".lg":
            return MarkovNetwork.from_tables(Variables(sizes), tables, logarithmic=True)
        if kind == b"BAYES":
            return as_written(Variables(sizes), in_standard_order(tables, source))
        return MarkovNetwork.from_tables(Variables(sizes), tables)


def read_sizes(words: Words) -> Ints:
    count = words.integer("the number of variables")
    return words.integers(count, "each variable's number of states", 1, MAX_STATES)


def as_written(variables: Variables, tables: Tables) -> MarkovNetwork:
    """Return a Bayesian network if the tables are one as they stand, or else their plain product.

    Files of this kind often have evidence folded in, so rescaling a row would change the problem.
    """
    conditional = tables.number == len(variables) > 0 and np.diff(tables.scope_start).all()
    if conditional and row_error(tables) <= ROUNDING:
        with contextlib.suppress(InputError):
            return BayesianNetwork.from_conditionals(variables, tables, tolerance=None)
    return MarkovNetwork.from_tables(variables, tables)


def read_evidence(path: FilePath, variables: Variables) -> dict[str, str]:
    """Read a count and as many pairs of indices, perhaps after a count of samples that is 1."""
    words = Words(Stream(path), whole=True, comment=_COMMENT)
    if words.total == 0:
        return {}
    count = words.integer("the number of observations")
    if count == 1 and words.total % 2 == 0:
        count = words.integer("the number of observations")
    first = words.at
    if len(words.ahead(1)) == words.total - first != 2 * count:
        raise words.error(
            f"{count} observations need {2 * count} numbers, but {words.total - first} follow"
            " (a file may hold one sample only)"
        )
    states = words.take(2 * count, "the observations")[1::2]
    seen = words.integers_at(np.arange(first, words.at, 2), "a variable", 0, len(variables) - 1)
    words.finish("the last observation")
    claim(_BYTES_PER_OBSERVATION * count)
    evidence: dict[str, str] = {}
    for place, variable, state in zip(range(first, words.at, 2), seen.tolist(), states.tolist()):
        name, labels = variables.name(variable), variables.states(variable)
        if not 0 <= state < len(labels):
            message = f"variable {name!r} has states 0 to {len(labels) - 1}, not {state}"
            raise words.error(message, place + 1)
        if evidence.setdefault(name, labels[state]) != labels[state]:
            raise words.error(f"variable {name!r} is observed in two states", place)
    return evidence


def read_query(path: FilePath, variables: Variables) -> list[str]:
    """Read a count and as many indices, perhaps after a count of samples that is 1."""
    words = Words(Stream(path), whole=True, comment=_COMMENT)
    if words.total == 0:
        return []
    count = words.integer("the number of query variables")
    if count == 1 and words.total > 2:
        count = words.integer("the number of query variables")
    chosen = words.integers(count, "each query variable", 0, len(variables) - 1)
    words.finish("the last query variable")
    return [variables.name(variable) for variable in chosen.tolist()]
