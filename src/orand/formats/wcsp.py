"""The weighted CSP format: each cost function is a default and a list of tuples.

A function of negative arity is also a shared table, numbered from 1; a negative number of tuples
names the shared table to use. Where the two defaults differ, toulbar2 keeps the shared table's for
up to three variables and the function's own for more, and its example files rely on that.
"""

import math
import re
from fractions import Fraction

import numpy as np

from orand.formats.decimal_costs import Costs
from orand.formats.global_types import TYPES, Function, global_factors, unsupported
from orand.formats.room import Growing, claim
from orand.formats.source import MAX_ENTRIES, FilePath, Stream, quoted
from orand.formats.wcsp_words import CODED, Codes, WcspParameters
from orand.formats.words import MAX_COUNT, Words, table_lengths
from orand.model.batches import batches
from orand.model.compact import CompactFactor
from orand.model.constraints import Relation
from orand.model.costs import EXACT_BELOW
from orand.model.errors import InputError
from orand.model.global_factors import without_rewards
from orand.model.networks import BadTable, CostNetwork, Model
from orand.model.tables import Tables, pack
from orand.model.variables import MAX_STATES, Variables
from orand.runtime.arrays import TOP, Floats, Ints, ints, owners, starts, zeros
from orand.runtime.kernels import expect, kernel, kernel_of

_RELATION_FROM = 1 << 16  # entries of a hard function that is kept as a list of tuples
_KEEPS_DEFAULT = 3  # the greatest arity at which a shared table brings its default with it


_COMMENT = re.compile(rb"#(?<!\S#).*")
# The name runs up to the four numbers that end its line, or else is one word.
_NAME = re.compile(rb"\s*+(?:.{0,200}?(?=(?:[ \t]+\d+){4}[-+.eE\d]*[ \t\r]*\n)(?<=[^\d\s])|\S*)")


def read(path: FilePath) -> Model:
    codes = Codes()
    words = Words(Stream(path), whole=True, comment=_COMMENT, title=_NAME, coded=codes.coded)
    count = words.integer("the number of variables")
    words.integer("the largest number of states")
    promised = words.integer("the number of cost functions")
    top = codes.meaning(int(words.take(1, "the top cost")[0]))
    if isinstance(top, str) or top < 0:
        found = quoted(words.word(words.at - 1))
        raise words.error(f"the top cost must be a number from 0, not {found}")
    numbers = words.ahead(count)[:count]
    np.abs(numbers, out=numbers)  # a negative size marks an interval, which has the same states
    sizes = words.integers(count, "each variable's number of states", 1, MAX_STATES)
    functions = _Functions(words, codes, sizes, top)
    while functions.count < promised:
        for numbers, heads in words.records(promised - functions.count, _walk_functions):
            functions.add(numbers, heads[:-1])
        if functions.count < promised:
            functions.add_global(f"cost function {functions.count + 1} of {promised}")
    words.finish(f"the last of the {promised} cost functions")
    return functions.network()


class _Functions:
    """The cost functions read so far.

    A function's listing is its default cost, its number of tuples, and those tuples.
    """

    def __init__(self, words: Words, codes: Codes, sizes: Ints, top: int | Fraction) -> None:
        self.count = 0
        self._words, self._codes, self._sizes = words, codes, sizes
        self._variables = Variables(sizes)
        self._bound, self._top = top, math.ceil(top)  # the least whole cost that forbids
        self._shared: list[tuple[int, Ints]] = []  # arities and listings
        self._compact: list[CompactFactor] = []
        self._heads, self._arities, self._scope, self._lengths, self._values = (
            Growing(np.int64) for _ in range(5)
        )

    def add(self, numbers: Ints, heads: Ints) -> None:
        """Tabulate the functions that begin at `heads` of these numbers, the next in the file."""
        arities = np.abs(numbers[heads])
        claim(16 * len(heads))
        scopes = self._scopes(heads, arities)
        numbers, listings = self._listings(numbers, heads, arities)
        lengths = table_lengths(self._sizes, scopes.scope_start, scopes.scope)
        dense = np.ones(len(heads), np.bool_)
        for index in np.flatnonzero(lengths > _RELATION_FROM).tolist():
            listing = numbers[listings[index] :]
            if relation := self._relation(scopes.scope_of(index), listing, index):
                self._compact.append(relation)
                dense[index] = False
        heads, lengths = self._words.at + heads[dense], lengths[dense]
        if len(self._values) + lengths.sum() > MAX_ENTRIES:
            message = f"the tables have more than {MAX_ENTRIES:,} entries, which is the limit"
            raise self._words.error(message, int(heads[lengths.argmax()]))
        claim(0, passing=2 * numbers.nbytes + 8 * (lengths.sum() + lengths.max(initial=0)))
        scopes = scopes.select(np.flatnonzero(dense))
        self._tabulate(scopes, lengths, numbers, listings[dense], heads)
        self.count += len(dense)

    def add_global(self, what: str) -> None:
        """Read the next function, which is no table: it is global, or else malformed."""
        words, count = self._words, len(self._sizes)
        if not len(words.ahead(1)):
            raise words.missing(what)
        arity = abs(words.integer(f"the arity of {what}", -MAX_COUNT))
        scope = words.integers(arity, f"a variable of {what}", 0, count - 1).tolist()
        default, after = words.take(1, what)[0], words.ahead(1)[:1].tolist()
        if default != -1 or not after or self._codes.meaning(after[0]) not in TYPES:
            if default == -1 and (word := words.word(words.at))[:1].isalpha():
                raise words.error(unsupported(word), words.at)
            if after and after[0] <= CODED:
                words.integer("the number of tuples")
            raise words.missing(what)
        parameters, at = WcspParameters(words, self._codes, what), words.at - 1
        text = f"cost function {self.count + 1} ({parameters.kind})"
        try:
            function = Function(parameters.kind, scope, parameters, self._variables, text)
            self._compact += global_factors(function)
        except InputError as error:
            raise error if error.file else words.error(str(error), at) from None
        self.count += 1

    def network(self) -> CostNetwork:
        scope_start, start = starts(self._arities.whole()), starts(self._lengths.whole())
        tables = Tables(self._sizes, scope_start, self._scope.whole(), start, self._values.whole())
        compact, constant = without_rewards(self._compact, 1)
        with self._words.blaming(self._heads.whole()):
            if constant or (tables.values <= CODED).any() or self._passes_a_word(tables):
                network = self._with_decimals(tables, constant)
            else:
                network = CostNetwork.from_tables(self._variables, tables, self._top)
        return network.with_compact(compact)

    def _passes_a_word(self, tables: Tables) -> bool:
        """Return whether a feasible total may reach 2^61."""
        if self._top <= TOP:
            return False
        finite = np.where(tables.values < TOP, tables.values, 0)
        return sum(np.maximum.reduceat(finite, tables.start[:-1]).tolist()) >= TOP

    def _with_decimals(self, tables: Tables, constant: Fraction) -> CostNetwork:
        """The network of tables in which some entries may be codes, and of a constant."""
        values, meanings = tables.values, self._codes.meanings
        decimals = np.array([-1 if isinstance(each, str) else each for each in meanings], float)
        coded = (values <= CODED) & (values > CODED - len(decimals))
        is_wrong = values < 0
        is_wrong[coded] = decimals[CODED - values[coded]] < 0
        if is_wrong.any():
            found = self._codes.meaning(int(values[entry := is_wrong.argmax()]))
            raise BadTable(f"a cost must be a number from 0, not {found!r}", tables.table_at(entry))
        is_large = ((values >= EXACT_BELOW) & (values < TOP)).any()
        entries = values.astype(object if is_large else np.float64)
        entries[coded], entries[values >= TOP] = decimals[CODED - values[coded]], math.inf
        costs = Costs(tables.joined(pack(self._sizes, [((), zeros(1))] * bool(constant), np.int64)))
        costs.write(0, entries)
        if constant:
            costs.write(tables.number, np.array([constant], object))
        return costs.network(self._variables, str(self._bound), maximise=False)

    def _scopes(self, heads: Ints, arities: Ints) -> Tables:
        """The scopes of the functions, as tables without entries."""
        words, sizes, start = self._words, self._sizes, starts(arities)
        places = (words.at + heads + 1 - start[:-1])[owners(start)] + np.arange(start[-1])
        scope = words.integers_at(places, "a variable of a scope", 0, len(sizes) - 1)
        return Tables(sizes, start, scope, zeros(len(start)), zeros(0))

    def _listings(self, numbers: Ints, heads: Ints, arities: Ints) -> tuple[Ints, Ints]:
        """The numbers, followed by the shared listings in use, and where each function's stands."""
        listings = heads + 1 + arities
        counts, shares = numbers[listings + 1], numbers[heads] < 0
        borrowed: dict[tuple[int, int], int] = {}  # where each is put, by its number and default
        appended, end = [numbers], len(numbers)
        for index in np.flatnonzero(shares | (counts < 0)).tolist():
            at, count, arity = int(listings[index]), int(counts[index]), int(arities[index])
            if count >= 0:
                listing = numbers[at : at + 2 + count * (arity + 1)].copy()
                claim(listing.nbytes + 200)
            else:
                listing = self._shared_listing(-count, arity, self._words.at + int(heads[index]))
                default = int(listing[0] if arity <= _KEEPS_DEFAULT else numbers[at])
                listings[index] = borrowed.setdefault((count, default), end)
                if listings[index] == end:
                    claim(0, passing=2 * 8 * (end - len(numbers) + len(listing)))
                    appended += [ints([default]), listing[1:]]
                    end += len(listing)
            if shares[index]:
                self._shared.append((arity, listing))
        return np.concatenate(appended) if borrowed else numbers, listings

    def _shared_listing(self, number: int, arity: int, head: int) -> Ints:
        if number > len(self._shared):
            raise self._words.error(f"there is no shared table {number} yet", head)
        if self._shared[number - 1][0] != arity:
            raise self._words.error(f"shared table {number} has another arity", head)
        return self._shared[number - 1][1]

    def _relation(self, scope: Ints, listing: Ints, index: int) -> Relation | None:
        """The function as a list of tuples, if it only allows and forbids."""
        default, count, top = int(listing[0]), int(listing[1]), self._top
        rows = listing[2:][: count * (len(scope) + 1)].reshape(-1, len(scope) + 1)
        tuples, costs = rows[:, :-1], rows[:, -1]
        if not ((default == 0 or default >= top) and ((costs == 0) | (costs >= top)).all()):
            return None
        claim(tuples.nbytes, passing=3 * rows.nbytes)
        if not _are_distinct(tuples, scope, self._sizes):
            return None
        other, text = (costs >= top) != (default >= top), f"cost function {self.count + index + 1}"
        return Relation(scope.tolist(), tuples[other], default >= top, text)

    def _tabulate(
        self, scopes: Tables, lengths: Floats, numbers: Ints, listings: Ints, heads: Ints
    ) -> None:
        words, start = self._words, starts(lengths)
        expect(int(start[-1]) + 3 * len(numbers))
        for first, last in batches(start):
            own = start[first : last + 1] - start[first]
            values = np.empty(own[-1], np.int64)
            tables = scopes._replace(
                scope_start=scopes.scope_start[first : last + 1], start=own, values=values
            )
            table, place = _fill(numbers, listings[first:last], tables)
            if table >= 0:
                state = self._codes.meaning(int(numbers[place]))
                state = float(state) if isinstance(state, Fraction) else state
                message = f"a tuple holds the state {state!r}, which is out of range"
                listed = place < len(words.ahead(1))
                raise words.error(message, words.at + place if listed else heads[first + table])
            if self._top > TOP and ((values >= TOP) & (values < self._top)).any():
                raise InputError("a cost below the top is more than 2^61, which is the limit")
            values[values >= self._top] = TOP
            self._values.append(values)
        self._heads.append(heads)
        self._arities.append(np.diff(scopes.scope_start))
        self._scope.append(scopes.scope)
        self._lengths.append(lengths)


def _are_distinct(tuples: Ints, scope: Ints, sizes: Ints) -> bool:
    """Whether the tuples are different assignments of different variables."""
    if len(np.unique(scope)) < len(scope) or not ((tuples >= 0) & (tuples < sizes[scope])).all():
        return False
    in_order = tuples[np.lexsort(tuples.T[::-1])]
    return bool((in_order[1:] != in_order[:-1]).any(axis=1).all())


@kernel
def _walk_functions(numbers: Ints, heads: Ints) -> int:
    """Find where each function begins, as `Words.records` asks."""
    for walked in range(len(heads) - 1):
        if heads[walked] == len(numbers):
            return walked
        arity = min(abs(numbers[heads[walked]]), MAX_COUNT)
        end = heads[walked] + arity + 3
        if arity == MAX_COUNT or (end <= len(numbers) and numbers[end - 1] <= CODED):
            return walked
        if end <= len(numbers):
            end += min(max(numbers[end - 1], 0), MAX_COUNT // (arity + 1)) * (arity + 1)
        heads[walked + 1] = end
        if end > len(numbers):
            return walked
    return len(heads) - 1


@kernel_of(int)
def _fill(numbers: Ints, listings: Ints, tables: Tables) -> tuple[int, int]:
    """Write every table; return the table and the place of a state out of range, or -1."""
    for table in range(len(listings)):
        at, first = listings[table] + 2, tables.start[table]
        for entry in range(first, tables.start[table + 1]):
            tables.values[entry] = numbers[at - 2]
        for _ in range(numbers[at - 1]):
            entry = 0
            for place in range(tables.scope_start[table], tables.scope_start[table + 1]):
                size = tables.sizes[tables.scope[place]]
                if not 0 <= numbers[at] < size:
                    return table, int(at)
                entry = entry * size + numbers[at]
                at += 1
            tables.values[first + entry] = numbers[at]
            at += 1
    return -1, -1
