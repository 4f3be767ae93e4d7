"""Answers as JSON, a piece at a time: the text of `to_dict`, without a dict for each variable."""

import functools
import itertools
import json
from collections.abc import Iterable, Iterator, Mapping
from json.encoder import encode_basestring_ascii
from types import MappingProxyType
from typing import Any

import numpy as np

from orand.model.answers import MarginalsAnswer, Ranked, World, members, plain
from orand.model.batches import batches
from orand.model.listing import BLOCK, blocks
from orand.model.report import Shown
from orand.runtime.arrays import Floats, Ints, runs, starts


def pieces(result: Shown) -> Iterator[str]:
    """Yield the JSON text of a result."""
    if isinstance(result, MarginalsAnswer):
        return _object(_marginals(result))
    return _value(MappingProxyType(result.json_members()))


def _value(value: Any) -> Iterator[str]:
    match value:
        case World():
            return _joined("{}", ([text] for text in _assignment(value)))
        case [Ranked(), *_]:
            return _joined("[]", (_value(MappingProxyType(members(each))) for each in value))
        case Mapping() if not isinstance(value, dict):
            return _object((key, _value(item)) for key, item in value.items())
        case Iterator():
            parts = (_value(p) if isinstance(p, World) else [json.dumps(p)[1:-1]] for p in value)
            return _joined("[]", parts)
    return iter([json.dumps(plain(value))])


def _object(pairs: Iterable[tuple[str, Iterable[str]]]) -> Iterator[str]:
    return _joined("{}", (itertools.chain([f"{json.dumps(key)}: "], text) for key, text in pairs))


def _joined(brackets: str, parts: Iterable[Iterable[str]]) -> Iterator[str]:
    yield brackets[0]
    for number, part in enumerate(parts):
        yield ", " * (number > 0)
        yield from part
    yield brackets[1]


def _assignment(world: World) -> Iterator[str]:
    variables, chosen = world.variables, world.chosen
    for block in blocks(len(chosen)):
        labels = variables.labels(chosen[block], world.states[block])
        yield json.dumps(dict(zip(variables.each_name(chosen[block].tolist()), labels)))[1:-1]


def _marginals(answer: MarginalsAnswer) -> Iterator[tuple[str, Iterable[str]]]:
    yield from ((key, _value(value)) for key, value in members(answer).items())
    values, lower, upper = answer.numbers
    text = _distributions(answer, values)
    if exact := all(np.array_equal(values, ends) for ends in (lower, upper)):
        text = list(text)  # printing floats is slow
    yield "marginals", text
    yield "lower", text if exact else _distributions(answer, lower)
    yield "upper", text if exact else _distributions(answer, upper)
    if answer.joint_numbers is not None:
        entries = answer.each_joint()
        yield "joint", _value(iter(lambda: plain(list(itertools.islice(entries, BLOCK))), []))
    if answer.interval_ends is not None:
        yield "interval", _distributions(answer, *answer.interval_ends)


def _distributions(answer: MarginalsAnswer, *columns: Floats) -> Iterable[str]:
    """Yield the posteriors' text: for each state a number, or a list of one from each column."""
    variables, cell = answer.variables, "%s" if len(columns) == 1 else "[%s, %s]"

    @functools.lru_cache
    def layout(states: tuple[str, ...]) -> str:
        keys = (encode_basestring_ascii(state).replace("%", "%%") for state in states)
        return "{" + ", ".join(f"{key}: {cell}" for key in keys) + "}"

    def text(chosen: Ints) -> list[str]:
        places = runs(variables.state_start, chosen)[1]
        numbers = np.column_stack([column[places] for column in columns]).ravel()
        words: list[Any] = numbers.tolist()
        if not np.isfinite(numbers).all():
            words = list(map(json.dumps, plain(words)))
        names = map(encode_basestring_ascii, variables.each_name(chosen.tolist()))
        layouts = map(layout, variables.each_states(chosen.tolist()))
        pairs = [f"{name.replace('%', '%%')}: {own}" for name, own in zip(names, layouts)]
        return [", ".join(pairs) % tuple(words)]

    wanted = answer.wanted
    return _joined("{}", (text(wanted[a:b]) for a, b in batches(starts(variables.sizes[wanted]))))
