"""Compact factors as small tables over auxiliary variables.

A long formula or a noisy-MAX becomes a chain, whose links carry the result so far (Heckerman and
Breese, 1996). All chains visit the model's variables in one order, a postorder of a pseudo tree of
the ordinary tables. Such a walk crosses each edge of the tree twice, so a clause or a noisy-MAX
adds only a constant to the width, however long it is.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from orand.model.compact import CompactFactor, logarithm
from orand.model.constraints import Relation
from orand.model.errors import InputError
from orand.model.formulas import (
    Atom,
    Formula,
    Junction,
    Node,
    Threshold,
    as_inequality,
    atoms,
    parts_of,
    scope_of,
    truth_table,
)
from orand.model.gates import GateFactor
from orand.model.global_factors import GlobalFactor
from orand.model.inequalities import Inequalities
from orand.model.noisy_max import NoisyMaxFactor, log_highest
from orand.model.tables import Tables
from orand.problem.chains import add_chains
from orand.problem.extension import Decomposition as Decomposition
from orand.problem.extension import Extension
from orand.problem.primitives import Primitives, primitives_of
from orand.problem.settings import settings
from orand.runtime.arrays import Flags, Ints, distinct, ints, starts, zeros

_FEW_STATES = 16  # of a variable that a link of a chain reads directly
_FEW_TUPLES = 6  # forbidden ones, each of which becomes a clause
_MOST_ENTRIES = 1 << 27  # for one relation
_TRUE = np.array([False, True])


def with_compact_factors(
    tables: Tables, allowed: Flags, factors: Sequence[CompactFactor], maximise: bool
) -> Decomposition:
    """The tables, of logarithms or of costs, followed by tables that stand for the factors."""
    if not factors:
        return Decomposition(tables, allowed, ints([]), None)
    builder = _Builder(tables, allowed, maximise)
    add_chains(builder.add_all(factors), builder, pairwise=False)
    return builder.result()


def with_primitives(
    tables: Tables, allowed: Flags, factors: Sequence[CompactFactor]
) -> tuple[Decomposition, Primitives]:
    """As `with_compact_factors` for an optimum, but global constraints stay beside the tables."""
    if not factors:
        return Decomposition(tables, allowed, ints([]), None), Primitives()
    builder = _Builder(tables, allowed, maximise=True)
    primitives = builder.add_all(factors)
    return builder.result(), primitives


def tabulated(
    tables: Tables, allowed: Flags, primitives: Primitives, memory: float = math.inf
) -> Decomposition:
    """The tables, followed by tables that stand for the primitives in a form that suits search."""
    extension = Extension(tables, allowed)
    add_chains(primitives, extension, pairwise=True, memory=memory)
    return extension.result()


def with_indicator(tables: Tables, allowed: Flags, event: Formula) -> tuple[Tables, Flags, int]:
    """The same sum, with a new last variable that is 1 where the event holds and 0 elsewhere."""
    builder = _Builder(tables, allowed, maximise=False)
    indicator = builder.indicator(event.root)
    return *builder.result()[:2], indicator


def _check_size(entries: int, relation: Relation) -> None:
    if entries > _MOST_ENTRIES:
        raise InputError(f"{relation} needs tables of more than {_MOST_ENTRIES:,} entries")


def _listed(tuples: Ints, sizes: Ints) -> Iterator[Flags]:
    """Yield for each variable a table that says which state it has in each tuple."""
    return (column[:, None] == np.arange(size) for column, size in zip(tuples.T, sizes))


def _unlisted(tuples: Ints, sizes: Ints) -> Iterator[Flags]:
    """Yield for each variable a table of the states it may have in each cube of unlisted tuples.

    A cube begins as some listed tuples do, goes on as none of those does, and ends in any way.
    """
    tuples = tuples[np.lexsort(tuples.T[::-1])]
    differs_at = np.append(-1, (tuples[1:] != tuples[:-1]).argmax(axis=1))
    depth, first = np.nonzero(differs_at < np.arange(len(sizes))[:, None])  # of each beginning
    for place, agrees in enumerate(_listed(tuples, sizes)):
        states = agrees[first] | (depth < place)[:, None]
        states[depth == place] = ~np.logical_or.reduceat(agrees, first[depth == place])
        yield states


class _Builder(Extension):
    """An extension that knows the tables of formulas, relations and noisy-MAX."""

    def __init__(self, tables: Tables, allowed: Flags, maximise: bool) -> None:
        super().__init__(tables, allowed)
        self._largest_noisy_max = settings.maximised if maximise else settings.small
        self._state_start = starts(tables.sizes)

    def add_all(self, factors: Sequence[CompactFactor]) -> Primitives:
        """Add the tables of the factors, and return the primitives that are still to be met."""
        primitives = primitives_of([f for f in factors if isinstance(f, GlobalFactor)], self)
        for factor in factors:
            if isinstance(factor, GateFactor):
                self._add_gate(factor)
            elif isinstance(factor, Formula):
                for conjunct in parts_of(factor.root, conjunctive=True):
                    if isinstance(conjunct, Threshold) and not self._is_small(conjunct):
                        primitives.inequalities.append(self._as_inequality(conjunct))
                    else:
                        self._require(conjunct)
            elif isinstance(factor, Relation):
                self._add_relation(factor)
            elif isinstance(factor, NoisyMaxFactor):
                self._add_noisy_max(factor)
            elif not isinstance(factor, GlobalFactor):
                raise TypeError(f"no decomposition of a {type(factor).__name__}")
        return primitives

    def indicator(self, node: Node) -> int:
        return self._defined(self._shortened(node), 0)

    def _last_rank(self, node: Node) -> int:
        if isinstance(node, Atom):
            return self.rank(node.variable)
        return max(map(self._last_rank, node.parts), default=0)

    def _is_small(self, node: Node) -> bool:
        """Whether its table is no larger than its decomposition would be."""
        named = [atom.variable for atom in atoms(node)]
        scope, length = list(set(named)), len(named)
        return len(scope) < 2 or self.fits(scope, 8 * length)

    def _require(self, node: Node) -> None:
        node = self._shortened(node)
        scope = scope_of(node)
        self.require(scope, truth_table(node, scope, self.sizes))

    def _add_gate(self, gate: GateFactor) -> None:
        """Add a chain whose last link is a conditional table of the child, which sums to 1."""
        scope = scope_of(last := self._shortened(gate.condition))
        holds = truth_table(last, scope, self.sizes)
        self.require((*scope, gate.child), holds[..., None] == gate.on.holds)

    def _shortened(self, node: Node) -> Node:
        """An equivalent node over few variables: the last link of its chain, if it needs one."""
        if isinstance(node, Atom) or self._is_small(node):
            return node
        parts = sorted(node.parts, key=self._last_rank)
        if isinstance(node, Threshold):
            return self._counted(node.least, parts)
        link = self._shortened(parts[0])
        for part in parts[1:]:
            rank = self._last_rank(part)
            both = self._named(link, rank), self._named(self._shortened(part), rank)
            link = Junction(node.conjunctive, both)
        return link

    def _counted(self, least: int, parts: list[Node]) -> Atom:
        """The last link of a chain that counts the parts that hold, as far as the count matters."""
        scope: list[int] = []
        counts = zeros(1)
        for done, part in enumerate(parts, 1):
            atom = self._atom_for(part)
            hopeless = least - 1 - (len(parts) - done)
            after = np.add.outer(counts, atom.holds).clip(hopeless, least)
            counts = distinct(after)
            counter = self.auxiliary(len(counts), self._last_rank(parts[min(done, len(parts) - 1)]))
            self.require([*scope, atom.variable, counter], after[..., None] == counts)
            scope = [counter]
        return Atom(counter, counts == least)

    def _as_inequality(self, node: Threshold) -> Inequalities:
        named = [p if isinstance(p, Atom) else self._atom_for(p) for p in node.parts]
        return as_inequality(node.least, named)

    def _atom_for(self, part: Node) -> Atom:
        return self._named(self._shortened(part), self._last_rank(part))

    def _named(self, node: Node, needed_until: int) -> Atom:
        """An atom of few states that holds exactly when the node does."""
        if isinstance(node, Atom) and len(node.holds) <= _FEW_STATES:
            return node
        return Atom(self._defined(node, needed_until), _TRUE)

    def _defined(self, node: Node, needed_until: int) -> int:
        """Add a variable that is 1 where the node holds and 0 elsewhere, and return it."""
        scope, variable = scope_of(node), self.auxiliary(2, needed_until)
        table = truth_table(node, scope, self.sizes)[..., None] == _TRUE
        self.require((*scope, variable), table)
        return variable

    def _add_relation(self, relation: Relation) -> None:
        scope, tuples = relation.scope, relation.tuples
        sizes = self.tables.sizes[list(scope)]
        cases = len(tuples) * (1 if relation.allowed else len(scope))
        apart = cases * int(sizes.sum())
        if self.fits(scope, 3 * apart):
            _check_size(self.entries(scope), relation)
            self.require(scope, relation.flags(self.tables.sizes))
        elif not relation.allowed and (len(tuples) <= _FEW_TUPLES or apart > _MOST_ENTRIES):
            for listed in tuples:
                differs = (np.arange(self.sizes[v]) != state for v, state in zip(scope, listed))
                self._require(Junction(False, tuple(map(Atom, scope, differs))))
        elif len(tuples):
            _check_size(apart, relation)
            # The hidden variable names a case; no two share a world, so the world decides which.
            states = _listed(tuples, sizes) if relation.allowed else _unlisted(tuples, sizes)
            for variable, agrees in zip(scope, states):
                if variable == scope[0]:
                    hidden = self.auxiliary(len(agrees), max(self.rank(v) for v in scope) + 1)
                self.require((hidden, variable), agrees)
        else:
            self.require((), np.zeros(1, np.bool_))

    def _add_noisy_max(self, factor: NoisyMaxFactor) -> None:
        first, last = self._state_start[factor.child : factor.child + 2]
        if not self.allowed[first:last][factor.levels[1:]].any():
            # The effect is off only if the leak and every cause left it so.
            self.add((), logarithm(factor.leak[:1]))
            for parent, effect in zip(factor.parents, factor.effects):
                self.add((parent,), logarithm(effect[:, 0]))
        elif len(factor.parents) < 3 or self.entries(factor.scope) <= self._largest_noisy_max:
            self.add(factor.scope, factor.log_table(self.tables.sizes))
        else:
            self._chain_noisy_max(factor)

    def _chain_noisy_max(self, factor: NoisyMaxFactor) -> None:
        causes = sorted(zip(factor.parents, factor.effects), key=lambda c: self.rank(c[0]))
        count = len(factor.levels)
        certain = logarithm(np.eye(count))[:, None, :]
        scope: tuple[int, ...] = (causes[0][0],)
        table = log_highest(logarithm(factor.leak), logarithm(causes[0][1]))
        for parent, effect in causes[1:]:
            level = self.auxiliary(count, self.rank(parent))
            self.summed.append(level)
            self.add((*scope, level), table)
            scope = level, parent
            table = log_highest(certain, logarithm(effect))
        self.add((*scope, factor.child), factor.by_state(table))
