"""The order of one step of a series, by the frontier algorithm (Zweig, 1996; Murphy, 2002).

A message starts over the interface: the variables of the step before that have children in this
one. Each stage multiplies it by one table, and eliminates the variables whose last child that was,
so a factored state never becomes a matrix. The last message is over the interface again.

A variable that every step observes is in no message: its state moves the place in the tables
instead. Its own table is multiplied beforehand into a small one that has all its hidden parents,
so that a small hidden Markov model has only one stage.
"""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from orand.inference.series.settings import settings
from orand.model.dynamic import DynamicNetwork
from orand.runtime.stopping import heed

Scope = tuple[int, ...]


class Roles(NamedTuple):
    """What a series holds and what is asked of it. Each mapping is by variable."""

    columns: dict[int, int]
    always: Collection[int]  # the variables that every step observes
    likelihoods: dict[int, int]  # places on the sheet (see `sweeps`)
    posteriors: dict[int, int]
    counts: bool = False  # whether the expected count of each entry is wanted
    paths: bool = False  # whether paths are, in which barren variables count too


class Factor(NamedTuple):
    """A product of the model's tables. The child comes last in its scope."""

    scope: Scope
    tables: tuple[int, ...]


class Stage(NamedTuple):
    """Without a factor, the stage brings the evidence about its child, if there is any."""

    child: int
    factor: Factor | None
    before: Scope
    after: Scope


def stages_of(model: DynamicNetwork, roles: Roles) -> tuple[list[Stage], list[Stage]]:
    """Return the stages of a first step, and those of every other."""
    tables, count = model.tables, len(model.variables)
    scopes = [tuple(tables.scope_of(table).tolist()) for table in range(tables.number)]
    needed = range(count) if roles.paths else _needed(model, scopes, roles)
    order = _Order(scopes, tables.sizes.tolist(), roles)
    interface = sorted({v for child in needed for v in order.hidden(scopes[child]) if v >= count})
    kept = [v - count for v in interface]
    later = order.stages(needed, tuple(interface), kept)
    first = order.stages(model.initial_of[needed].tolist(), (), kept)
    first[-1] = first[-1]._replace(after=later[-1].after)
    later[0] = later[0]._replace(before=tuple(count + v for v in later[-1].after))
    return first, later


def _needed(model: DynamicNetwork, scopes: list[Scope], roles: Roles) -> list[int]:
    """Return the variables that are observed or asked about, and their ancestors at any step."""
    count = len(model.variables)
    waiting, needed = [*roles.columns, *roles.likelihoods, *roles.posteriors], set()
    while waiting:
        if (variable := waiting.pop() % count) not in needed:
            needed.add(variable)
            waiting += scopes[variable] + scopes[model.initial_of[variable]]
    return sorted(needed)


class _Order(NamedTuple):
    scopes: list[Scope]
    sizes: list[int]  # of the variables of two steps
    roles: Roles

    def hidden(self, scope: Scope) -> list[int]:
        return [v for v in scope if v % (len(self.sizes) // 2) not in self.roles.always]

    def entries(self, scope: Scope) -> int:
        return math.prod(self.sizes[v] for v in scope)

    def folded(self, tables: Sequence[int]) -> list[Factor]:
        """Return the tables as factors, with each observed child's inside another if it fits."""
        factors, most = list[Factor](), settings.most_folded / max(len(tables), 1)
        for table in sorted(tables, key=lambda own: self.scopes[own][-1] in self.roles.always):
            heed()
            scope = self.scopes[table]
            for place, host in enumerate(factors if scope[-1] in self.roles.always else ()):
                more = tuple(v for v in scope if v not in host.scope)
                if not self.hidden(more) and self.entries(more + host.scope) <= most:
                    factors[place] = Factor(more + host.scope, (*host.tables, table))
                    break
            else:
                factors.append(Factor(scope, (table,)))
        return factors

    def stages(self, tables: Sequence[int], held: Scope, kept: Collection[int]) -> list[Stage]:
        """Take the factors after those of their parents, each time the one that leaves least."""
        roles, stages = self.roles, []
        parents = {factor: set(self.hidden(factor.scope[:-1])) for factor in self.folded(tables)}
        uses = Counter(v for own in parents.values() for v in own)
        uses.update(kept)

        def after(factor: Factor) -> Scope:
            stays = tuple(v for v in held if uses[v] > (v in parents[factor]))
            return (*stays, factor.scope[-1]) if uses[factor.scope[-1]] else stays

        while parents:
            heed()
            ready = (factor for factor, own in parents.items() if own.issubset(held))
            factor = min(ready, key=lambda each: self.entries(after(each)))
            child, rest = factor.scope[-1], after(factor)
            has_gaps = child in roles.columns and child not in roles.always
            if child in roles.likelihoods or (has_gaps and child in rest):
                wider = rest if child in rest else (*rest, child)
                stages += [Stage(child, factor, held, wider), Stage(child, None, wider, rest)]
            else:
                stages.append(Stage(child, factor, held, rest))
            held = rest
            uses.subtract(parents.pop(factor))
        return stages or [Stage(-1, None, held, held)]
