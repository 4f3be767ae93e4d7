"""toulbar2's CFN format: JSON in which quotes, commas, colons and keys are optional."""

import functools
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from orand.formats.brackets import Brackets, Group, Item, words_of
from orand.formats.cfn_parameters import CfnParameters
from orand.formats.decimal_costs import SEPARATORS, Costs, scan_costs
from orand.formats.global_types import TYPES, Function, global_factors, unsupported
from orand.formats.room import claim
from orand.formats.scanner import BLANKS, culprit, spaced
from orand.formats.source import MAX_ENTRIES, FilePath, Source, quoted
from orand.formats.words import table_lengths
from orand.model.batches import batches
from orand.model.compact import CompactFactor
from orand.model.errors import InputError, suggestion
from orand.model.global_factors import most_paid, without_rewards
from orand.model.networks import BadTable, Model
from orand.model.tables import Tables
from orand.model.variables import MAX_STATES, Variables
from orand.runtime.arrays import Numbers, ints, starts, zeros

_BOUND = re.compile(rb"([<>])\s*([-+]?(?:\d{1,400}(?:\.\d{0,400})?|\.\d{1,400}|inf))")
_NUMBER = re.compile(rb"[-+.\d].*|inf", re.DOTALL)
_NUMERIC = b"0123456789+-.," + BLANKS

_BYTES_PER_VARIABLE = 300


class _Function(NamedTuple):
    group: Group
    scope: list[int]
    default: bytes | None  # with one, the costs are tuples
    costs: Item  # or the name of the function that has them
    lender: list[int] | None = None  # that function's scope, whose states its tuples name


class _Global(NamedTuple):
    group: Group
    scope: list[int]
    kind: str
    parameters: list[Item]


def read(path: FilePath) -> Model:
    return _Reader(Source(path)).network()


def _keyed(items: list[Item]) -> dict[bytes, Item]:
    return {key: value for key, value in zip(items[::2], items[1::2]) if isinstance(key, bytes)}


def _lookup(names: Sequence[bytes], count: int) -> dict[bytes, int]:
    """The index that each name stands for, as does each index unless some name is a number."""
    numerals = [] if any(map(bytes.isdigit, names)) else [b"%d" % index for index in range(count)]
    return dict(zip(numerals, itertools.count())) | dict(zip(names, itertools.count()))


def _labels(text: bytes) -> tuple[bytes, ...]:
    claim(2 * len(text) + 120 * len(labels := words_of(text)))
    return tuple(labels)


class _Reader:
    def __init__(self, source: Source) -> None:
        self.source, self._brackets = source, Brackets(source)
        self._error, self._text = self._brackets.error, self._brackets.text
        self.names: list[bytes] = []
        self.indices: dict[bytes, int] = {}  # of the variables, by name and by number
        self.sizes: list[int] = []
        self.states: list[tuple[bytes, ...]] = []  # none where a variable has only a size
        self.numerals: set[int] = set()  # the variables with a state that is named by a number
        self.state_indices = functools.lru_cache(lambda v: _lookup(self.states[v], self.sizes[v]))

    def network(self) -> Model:
        problem, domains, listed = self._sections()
        words = words_of(self._text(problem))
        stated = dict(itertools.pairwise(words)).get(b"mustbe") or b"".join(words[-1:])
        if not (bound := _BOUND.fullmatch(stated)):
            raise self._error(problem, 'the problem needs a bound such as mustbe: "<100"')
        variables = self._variables(domains)
        functions, typed = self._functions(listed)
        sense = -1 if bound[1] == b">" else 1
        tick = Fraction(sense, 10 ** len(bound[2].partition(b".")[2]))
        factors, constant = self._factors(typed, variables, tick)
        scope_start = starts([len(function.scope) for function in functions] + [0] * bool(constant))
        scope = ints([variable for function in functions for variable in function.scope])
        lengths = table_lengths(variables.sizes, scope_start, scope)
        if lengths.sum() > MAX_ENTRIES:
            raise self._error(listed, f"the tables have over {MAX_ENTRIES:,} entries, the limit")
        start = starts(lengths)
        costs = Costs(Tables(variables.sizes, scope_start, scope, start, zeros(0)))
        weights = starts([self._brackets.length(int(f.costs)) // 4 + 8 for f in functions])
        for first, last in batches(weights):
            for index, table in enumerate(self._tables(functions[first:last]), first):
                costs.write(index, table)
        if constant:
            costs.write(len(functions), np.array([constant], object))
        try:
            spare = most_paid(factors, variables.sizes)
            network = costs.network(variables, bound[2].decode(), maximise=sense < 0, spare=spare)
        except BadTable as error:
            raise self._error(functions[error.table].group, str(error)) from None
        return network.with_compact(factors)

    def _factors(
        self, typed: list[_Global], variables: Variables, tick: Fraction
    ) -> tuple[list[CompactFactor], Fraction]:
        """The factors of the global functions, and the constant that stands for their rewards."""
        factors, constant = [], Fraction(0)
        for group, scope, kind, items in typed:
            names = ", ".join([*variables.each_name(scope[:3]), *["..."] * (len(scope) > 3)])
            text = f"the {kind} over ({names})"
            try:
                parameters = CfnParameters(self._brackets, items, self.indices)
                function = Function(kind, scope, parameters, variables, text, tick)
                plain, reward = without_rewards(global_factors(function), 1 if tick > 0 else -1)
                factors += plain
                constant += reward
                parameters.finish()
            except InputError as error:
                message = str(error) if str(error).startswith(text) else f"{text}: {error}"
                raise self._error(group, message) from None
        return factors, constant

    def _items(self, group: Group) -> list[Item]:
        """The first items of a group that should have only a few."""
        return list(itertools.islice(self._brackets.items(group), 20))

    def _sections(self) -> tuple[Group, Group, Group]:
        whole = self._items(-1)
        items = self._items(0) if whole == [0] else []
        keyed, keys = _keyed(items), (b"problem", b"variables", b"functions")
        match [keyed.get(key) for key in keys] if len(items) == 2 * len(keys) else items:
            case [int() as problem, int() as variables, int() as functions]:
                return problem, variables, functions
        fault = "expected { problem: ..., variables: ..., functions: ... }"
        raise self._error(0 if items else -1, fault)

    def _variables(self, group: Group) -> Variables:
        items = []
        for item in self._brackets.items(group):
            claim(_BYTES_PER_VARIABLE / 2)
            items.append(item)
        if any(isinstance(item, bytes) and not _NUMBER.fullmatch(item) for item in items):
            self.names = [name for name in items[::2] if isinstance(name, bytes)]
            if 2 * len(self.names) != len(items):
                raise self._error(
                    group, "each variable needs a name, and its states or their number"
                )
            items = items[1::2]
        labels = functools.lru_cache(_labels)
        for item in items:
            self.states.append(labels(self._text(item)) if isinstance(item, int) else ())
            if isinstance(item, bytes) and not re.fullmatch(rb"-?\d{1,9}", item):
                raise self._error(group, f"{quoted(item)} is not a number of states")
            self.sizes.append(abs(int(item)) if isinstance(item, bytes) else len(self.states[-1]))
        self.numerals = {v for v, own in enumerate(self.states) if any(map(_NUMBER.match, own))}
        decode, states = self.source.decode, None
        if any(self.states) and sum(self.sizes) <= MAX_STATES >> 4:
            decoded = functools.cache(
                lambda s, n: tuple(map(decode, s) if s else map(str, range(n)))
            )
            states = [decoded(own, size) for own, size in zip(self.states, self.sizes)]
        elif any(self.states):
            raise self._error(group, f"the variables have more than {MAX_STATES >> 4:,} states")
        try:
            return Variables(self.sizes, list(map(decode, self.names)) or None, states)
        except InputError as error:
            raise self._error(group, str(error)) from None

    def _functions(self, listed: Group) -> tuple[list[_Function], list[_Global]]:
        self.indices = _lookup(self.names, len(self.sizes))
        functions: list[_Function] = []
        typed: list[_Global] = []
        named: dict[bytes, _Function] = {}
        items = itertools.chain([None], self._brackets.items(listed))
        for before, item in itertools.pairwise(items):
            if not isinstance(item, int):
                continue
            if isinstance(function := self._function(item), _Global):
                typed.append(function)
                continue
            functions.append(function)
            if isinstance(before, bytes):
                named[before] = function
        return [self._resolved(function, named) for function in functions], typed

    def _function(self, group: Group) -> _Function | _Global:
        items, is_typed = self._items(group), False
        if b"scope" in items:
            keyed = {key.rstrip(b":"): value for key, value in _keyed(items).items()}
            is_typed = b"type" in keyed
            keys = (b"scope", *((b"type", b"params") if is_typed else (b"defaultcost", b"costs")))
            if 2 * len(keyed.keys() & keys) == len(items):
                items = [keyed[key] for key in keys if key in keyed]
            elif is_typed:
                raise self._error(group, "a function with a type has only a scope and params")
        match items:
            case [int() as scope, bytes() as kind, *rest] if is_typed or (
                len(rest) == 1 and not _NUMBER.fullmatch(kind)
            ):
                if (name := kind.decode(errors="replace")) not in TYPES:
                    raise self._error(group, unsupported(kind))
                if rest and isinstance(rest[0], int):
                    rest = self._items(rest[0])
                return _Global(group, self._scope(scope), name, rest)
            case [int() as scope, costs]:
                return _Function(group, self._scope(scope), None, costs)
            case [int() as scope, bytes() as default, costs]:
                return _Function(group, self._scope(scope), default, costs)
        raise self._error(group, "a function needs a scope, perhaps a defaultcost, and costs")

    def _scope(self, group: Group) -> list[int]:
        return self._indices(group, words_of(self._text(group)), self.indices, "variable")

    def _indices(
        self, group: Group, words: list[bytes], indices: dict[bytes, int], what: str
    ) -> list[int]:
        try:
            return list(map(indices.__getitem__, words))
        except KeyError as error:
            word = self.source.decode(error.args[0])
            hint = suggestion(word, map(self.source.decode, indices))
            raise self._error(group, f"there is no {what} {quoted(word)}{hint}") from None

    def _tuples(self, group: Group, scope: list[int]) -> bytes:
        """A list of tuples and their costs, with every state as its index."""
        text = self._text(group)
        numeric = not text.translate(None, _NUMERIC) and self.numerals.isdisjoint(scope)
        if numeric or not any(self.states[variable] for variable in scope):
            return text
        claim(0, passing=30 * len(text))
        words, width = words_of(text), len(scope) + 1
        for column, variable in enumerate(scope):
            if self.states[variable]:
                known = self.state_indices(variable)
                found = self._indices(group, words[column::width], known, "state")
                words[column::width] = map(b"%d".__mod__, found)
        return b" ".join(words)

    def _shape(self, function: _Function) -> list[int]:
        return [self.sizes[variable] for variable in function.scope]

    def _resolved(self, function: _Function, named: dict[bytes, _Function]) -> _Function:
        """The function that has the costs, in the place of one that only names it."""
        if isinstance(function.costs, int):
            return function
        other, shape = named.get(function.costs), self._shape(function)
        if not other or isinstance(other.costs, bytes) or self._shape(other) != shape:
            message = f"no function {quoted(function.costs)} has a table of this one's shape"
            raise self._error(function.group, message)
        return function._replace(default=other.default, costs=other.costs, lender=other.scope)

    def _tables(self, functions: list[_Function]) -> Iterator[Numbers]:
        distinct = {function.costs: function for function in functions}
        texts = list(map(self._numbers, distinct.values()))
        claim(0, passing=2 * sum(map(len, texts)))
        scanned = scan_costs(texts)
        if not scanned.whole:
            index, word = culprit(scanned, texts, SEPARATORS)
            raise self._error(list(distinct.values())[index].group, f"{quoted(word)} is not a cost")
        bounds = itertools.pairwise(scanned.start.tolist())
        numbers = {key: scanned.values[first:last] for key, (first, last) in zip(distinct, bounds)}
        return (self._table(function, numbers[function.costs]) for function in functions)

    def _numbers(self, function: _Function) -> bytes:
        if function.default is None:
            return self._text(int(function.costs))
        tuples = self._tuples(int(function.costs), function.lender or function.scope)
        return b"%s %s" % (function.default, tuples)

    def _table(self, function: _Function, numbers: Numbers) -> Numbers:
        shape = self._shape(function)
        if function.default is None:
            if len(numbers) != math.prod(shape):
                message = f"a function has {len(numbers)} costs where {math.prod(shape)} belong"
                raise self._error(function.group, message)
            return numbers
        if len(spaced(function.default, SEPARATORS)) != 1 or (len(numbers) - 1) % (len(shape) + 1):
            raise self._error(function.group, f"each tuple needs {len(shape)} states and a cost")
        rows = numbers[1:].reshape(-1, len(shape) + 1)
        states = rows[:, :-1].astype(float)
        if not ((states >= 0) & (states < shape) & (states == np.floor(states))).all():
            raise self._error(function.group, "a tuple holds a state that is out of range")
        strides = np.cumprod([1, *shape[::-1]])[-2::-1]
        table = np.full(math.prod(shape), numbers[0], numbers.dtype)
        table[(states @ strides).astype(np.int64)] = rows[:, -1]
        return table
