"""UAI files of weights or logarithms; for an influence diagram, with `.id` and `.pvo`."""

from collections.abc import Iterable, Iterator

import numpy as np

from orand.formats.source import FilePath, companion, suffix_of
from orand.formats.writers.contents import decimals, is_bayesian, require, weights
from orand.formats.writers.key import write_with_key
from orand.model.batches import chunked, parts
from orand.model.errors import InputError
from orand.model.influence import InfluenceDiagram
from orand.model.networks import MarkovNetwork, Model
from orand.model.tables import Tables
from orand.runtime.arrays import Floats


def write(model: Model, path: FilePath) -> None:
    texts: dict[FilePath, Iterable[str]] = {}
    if suffix_of(path) == ".lg":
        network = require(model, "an .LG file", MarkovNetwork)
        texts[path] = _lines("MARKOV", weights(network, logarithmic=True))
    elif isinstance(model, InfluenceDiagram):
        texts[companion(path, ".id")] = _kinds(model)
        texts[companion(path, ".pvo")] = _order(model)
        texts[path] = _lines("ID", model.chance.joined(model.utilities))
    else:
        require(model, "a .uai file", MarkovNetwork, InfluenceDiagram)
        assert isinstance(model, MarkovNetwork)
        tables = weights(model)
        if is_bayesian(model) and (np.diff(tables.children()) < 0).any():
            # Other readers take table i for that of variable i.
            tables = tables.select(np.argsort(tables.children()))
        texts[path] = _lines("BAYES" if is_bayesian(model) else "MARKOV", tables)
    write_with_key(model.variables, path, texts)


def _line(words: Iterable[object]) -> str:
    return " ".join(map(str, words)) + "\n"


def _lines(header: str, tables: Tables) -> Iterator[str]:
    yield f"{header}\n{len(tables.sizes)}\n{_line(tables.sizes.tolist())}{tables.number}\n"
    for _, part in parts(tables):
        lines = (f"{arity}{' %d' * arity}\n" for arity in np.diff(part.scope_start).tolist())
        yield "".join(lines) % tuple(part.scope.tolist())
    for _, part in parts(tables):
        if part.number > 1:
            lines = (f"\n{n}\n{'%s ' * (n - 1)}%s\n" for n in np.diff(part.start).tolist())
            yield "".join(lines) % tuple(_positional(part.values))
        else:
            yield f"\n{len(part.values)}\n"
            yield from (_line(_positional(chunk)) for chunk in chunked(part.values))


def _positional(entries: Floats) -> list[str]:
    """Return the entries' digits without exponents, at which pgmpy's reader stops in silence."""
    words, sizes = list(decimals(entries)), np.abs(entries)
    for index in np.flatnonzero((sizes >= 1e16) | ((sizes < 1e-4) & (sizes > 0))).tolist():
        words[index] = np.format_float_positional(entries[index], trim="0")
    return words


def _kinds(model: InfluenceDiagram) -> list[str]:
    variables = ["D" if index in model.decisions else "C" for index in range(len(model.variables))]
    tables = ["P"] * model.chance.number + ["U"] * model.utilities.number
    return [f"{len(kinds)}\n{_line(kinds)}" for kinds in (variables, tables)]


def _order(model: InfluenceDiagram) -> list[str]:
    """Return the lines of a .pvo file: the blocks of time, the latest first."""
    if model.forgets:
        raise InputError(
            "a .uai diagram has perfect recall, and these decisions know only their parents;"
            " save it as .bifxml, or save model.with_recall('perfect')"
        )
    blocks = [block for stage in model.stages for block in stage]
    unseen = sorted(set(range(len(model.variables))).difference(*blocks))
    lines = [" ".join(map(str, block)) + ";\n" for block in (unseen, *blocks[::-1]) if block]
    return [f"{len(model.variables)};\n{len(lines)};\n", *lines]
