"""CFN files, as strict JSON with dense tables."""

import functools
import itertools
import json
import math
import re
from collections.abc import Iterable, Iterator
from fractions import Fraction

import numpy as np

from orand.formats.source import FilePath
from orand.formats.writers.contents import each_table, require
from orand.formats.writers.global_functions import cost_tables, global_functions
from orand.formats.writers.key import write_with_key
from orand.model.batches import chunked, chunks
from orand.model.costs import decimal_places
from orand.model.errors import InputError
from orand.model.global_factors import most_paid
from orand.model.networks import CostNetwork, Model
from orand.model.variables import Variables
from orand.runtime.arrays import TOP

_NAME = re.compile(r'[^-+.\d\s/#[\]{}:,"\\][^\s/#[\]{}:,"\\]*')


def write(model: Model, path: FilePath) -> None:
    network = require(model, "a .cfn file", CostNetwork)
    own = network.variables
    is_named = all(map(_can_hold, {tuple(own.each_name()), *own.each_states()}))
    lines = _lines(network, own if is_named else Variables(own.sizes))
    write_with_key(own, path, {path: lines}, is_named=is_named)


def _lines(model: CostNetwork, variables: Variables) -> Iterator[str]:
    own, top, terms = model.tables, model.top, (model.unit, model.offset)
    forbidding: float = TOP
    # Each table gets back its floor, since a shifted double would be rounded when it is read.
    floors = [] if model.true_costs else model.floors.tolist()
    if true := model.true_costs:
        own = own._replace(values=true.values)
        top = 1 + sum(max(costs[costs < math.inf], default=0) for _, costs in each_table(own))
        ratio = model.unit / true.unit
        top += math.ceil(most_paid(model.compact, own.sizes) * ratio)
        top = top if true.top is None else true.top
        forbidding = math.inf
        terms = (true.unit, Fraction(0))
    if (digits := decimal_places(math.lcm(*(term.denominator for term in terms)))) is None:
        raise InputError("a .cfn file holds only decimal costs")
    unit, offset = (int(number * 10**digits) for number in terms)
    bound = ("<" if unit > 0 else ">") + _decimal(offset + unit * top, digits)
    yield f'{{\n"problem": {{"name": "orand", "mustbe": "{bound}"}},\n'
    contents = global_functions(model, may_add=True)
    yield from _variables(variables, contents.added)
    yield ',\n"functions": {\n'
    yield f'"offset": {{"scope": [], "costs": [{_decimal(offset - unit * sum(floors), digits)}]}}'
    for index, (scope, kind, parameters) in enumerate(contents.typed):
        if kind == "knapsackv":  # toulbar2 insists on these
            parameters = [*parameters, ("deltacosts", []), ("lb", 0), ("assigneddeltas", 0)]
        listed = ", ".join(f'"{key}": {_parameter(value, digits)}' for key, value in parameters)
        yield f',\n"g{index}": {{"scope": {scope}, "type": "{kind}", "params": {{{listed}}}}}'
    others = cost_tables(model, contents.others)
    if true:
        exact = others.values.astype(object) * ratio.numerator // ratio.denominator
        others = others._replace(values=np.where(others.values < TOP, exact, math.inf))
    tables = itertools.chain(each_table(own), each_table(others))
    text = functools.lru_cache(chunks.entries)(
        lambda floor, c: '"inf"' if c >= forbidding else _decimal((floor + int(c)) * unit, digits)
    )
    for index, (scope, entries) in enumerate(tables):
        before = f',\n"f{index}": {{"scope": {scope}, "costs": ['
        floor = itertools.repeat(floors[index] if index < len(floors) else 0)
        for chunk in chunked(entries):
            yield before + ", ".join(map(text, floor, chunk.tolist()))
            before = ", "
        yield "]}"
    yield "\n}\n}\n"


def _parameter(value: object, digits: int) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(_parameter(item, digits) for item in value)}]"
    if isinstance(value, Fraction):  # Only a cost that forbids can have more digits.
        return _decimal(math.ceil(abs(value) * 10**digits) * (1 if value > 0 else -1), digits)
    return json.dumps("inf" if value is None else value)


def _decimal(number: int, digits: int) -> str:
    whole, part = divmod(abs(number), 10**digits)
    return "-" * (number < 0) + (f"{whole}.{part:0{digits}}" if digits else str(whole))


def _variables(variables: Variables, added: int) -> Iterator[str]:
    """The model's variables, and then so many more that have two states."""
    encode = json.JSONEncoder(ensure_ascii=False).encode
    domain = functools.lru_cache(lambda own: encode(len(own) if _counts(own) else own))
    named = not _counts(variables.each_name())
    yield '"variables": ' + "[{"[named]
    for index, (name, states) in enumerate(zip(variables.each_name(), variables.each_states())):
        yield (", " * (index > 0) + (f"{encode(name)}: " if named else "") + domain(states))
    spare = (name for k in itertools.count() if (name := f"side{k}") not in variables)
    for name in itertools.islice(spare, added):
        yield f', "{name}": 2' if named else ", 2"
    yield "]}"[named]


def _counts(names: Iterable[str]) -> bool:
    return all(name == str(index) for index, name in enumerate(names))


def _can_hold(names: tuple[str, ...]) -> bool:
    """Return whether toulbar2 reads these names. It takes one that begins like a number for one."""
    is_name = (_NAME.fullmatch(name) and name.isprintable() and name != "inf" for name in names)
    return _counts(names) or all(is_name)
