"""A model under its evidence, and the part of it that is to be drawn."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from orand.display.pictures.dot import MOST_NODES, too_large
from orand.model.errors import InputError
from orand.model.evidence import Evidence
from orand.model.networks import Model
from orand.model.tables import Tables
from orand.problem.scopes import scopes_of, unobserved_scopes
from orand.runtime.arrays import Flags, Ints, ints, owners, starts, zeros
from orand.runtime.engine import finish
from orand.runtime.lazy import cached_property
from orand.runtime.stopping import heed
from orand.search.sums.explicit_graph import SearchSpace
from orand.solvers.options import Options
from orand.solvers.trees import tree_over
from orand.structure.pseudo_tree import PseudoTree

Spread = Callable[[Flags], Flags]  # from some variables to those and their neighbours


@dataclass
class View:
    model: Model
    evidence: Evidence
    around: list[int]
    radius: int
    options: Options
    done: Evidence | None = None  # the intervention that made the model
    policy: Mapping[str, Any] | None = None  # that a diagram's decisions follow

    @cached_property
    def scopes(self) -> Tables:
        return scopes_of(self.model, self.evidence)

    @cached_property
    def observed(self) -> dict[int, int]:
        """The state of each variable that has only one left."""
        start, allowed = self.model.variables.state_start, self.evidence.allowed()
        fixed = np.flatnonzero(np.diff(starts(allowed)[start]) <= 1).tolist()
        return {v: int(allowed[start[v] : start[v + 1]].argmax()) for v in fixed}

    @cached_property
    def free(self) -> Ints:
        """The variables that are not observed."""
        return np.delete(np.arange(len(self.model.variables)), ints(list(self.observed)))

    @cached_property
    def pseudo_tree(self) -> PseudoTree:
        """The pseudo tree over the `free` variables, which it knows by their places among those."""
        restricted, _ = unobserved_scopes(self.model, self.evidence)
        tree, seed = self.options.get("tree"), self.options.get("seed", 0)
        return finish(tree_over(restricted, self.free, self.model.variables, tree, seed))

    def search_space(self, eliminate: Callable[[Sequence[float]], float], room: int) -> SearchSpace:
        sizes, cache = self.model.variables.sizes, self.options.get("cache")
        world = zeros(len(sizes))
        world[list(self.observed)] = list(self.observed.values())
        merged = len(sizes) if cache is None else cache
        return SearchSpace(self.pseudo_tree, sizes, self.free, world, eliminate, merged, room)

    def names(self, variables: Iterable[int] | Ints) -> list[str]:
        return [self.model.variables.name(int(variable)) for variable in variables]

    def part(self, variables: Ints, spread: Spread, what: str) -> tuple[Flags, Flags]:
        """Return which of these variables are drawn, and which of those have undrawn neighbours."""
        if hidden := ints(self.around)[~np.isin(self.around, variables)].tolist():
            name = self.model.variables.name(hidden[0])
            raise InputError(f"{name!r} has one state left, so it is not in {what}")
        shown = np.isin(variables, self.around) if self.around else np.ones(len(variables), bool)
        for _ in range(min(self.radius, MOST_NODES) if self.around else 0):
            heed()
            if (shown := spread(shown)).sum() > MOST_NODES:
                break
        if shown.sum() > MOST_NODES:
            raise self.refusal(what)
        return shown, shown & spread(~shown)

    def refusal(self, what: str) -> InputError:
        if self.around:
            return too_large(f"this part of {what}", f"choose a --radius below {self.radius}")
        name = self.model.variables.name(int(self.free[0]) if len(self.free) else 0)
        advice = f"choose a part with --around {name} --radius 1 (in Python, around= and radius=)"
        return too_large(what, advice)

    def remarks(self, shown: Flags | None = None) -> list[str]:
        """Return the lines of a caption that say what is given and what is left out."""
        lines = [f"Given {self.evidence}."] if self.evidence else []
        if self.done:
            lines.append(f"After the intervention {self.done}.")
        if shown is not None and not shown.all():
            count = f"{shown.sum():,} of {len(shown):,} variables"
            lines.append(f"{count}; a dashed border marks neighbours that are left out.")
        return lines


def along(tails: Ints, heads: Ints) -> Spread:
    """Return the `Spread` in which neighbours are the two ends of an edge."""

    def spread(members: Flags) -> Flags:
        wider = members.copy()
        wider[heads[members[tails]]] = wider[tails[members[heads]]] = True
        return wider

    return spread


def within(scopes: Tables) -> Spread:
    """Return the `Spread` in which neighbours share a scope."""
    table = owners(scopes.scope_start)

    def spread(members: Flags) -> Flags:
        wider = members.copy()
        wider[scopes.scope[np.isin(table, table[members[scopes.scope]])]] = True
        return wider

    return spread


def border(cut: bool | np.bool_, style: str = "filled") -> str:
    return f"{style},dashed" if cut else style
