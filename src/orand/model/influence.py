"""Influence diagrams: chance variables, decisions and utilities that add (Howard and Matheson)."""

import copy
import functools
import heapq
import itertools
import operator
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from orand.model.conditionals import Distribution, ScopedArray, conditionals_of
from orand.model.editing import Edit
from orand.model.errors import InputError
from orand.model.labelled import LabelledTable
from orand.model.networks import (
    ROW_TOLERANCE,
    BayesianNetwork,
    Model,
    Scope,
    check_size,
    directed_cycle,
    shaped,
)
from orand.model.tables import Tables, pack
from orand.model.variables import Domains, Name, Variables, as_list
from orand.runtime.arrays import Flags, Ints, full, ints, owners, starts
from orand.runtime.lazy import cached_property
from orand.runtime.stopping import heed

Recall: TypeAlias = Literal["perfect", "limited"]

_Arcs: TypeAlias = Mapping[int, Sequence[int]]  # the parents of some variables
_Utility: TypeAlias = tuple[Scope, ArrayLike] | LabelledTable

_MOST_UTILITY = 1e307  # so that no sum or difference of them overflows


class Stage(NamedTuple):
    """Some chance variables are seen, and then some decisions are taken together."""

    observed: tuple[int, ...]
    decisions: tuple[int, ...]


class InfluenceDiagram(Model):
    """A model of decisions under uncertainty, with utilities that add.

    Parameters
    ----------
    variables
        The states of each chance variable and each decision, or their number.
    chance
        For each chance variable, its parents and a table whose last axis is its own.
    decisions
        For each decision, the variables that are seen just before it.
    utilities
        For each utility, by name, its variables and a table over them.
    recall
        With "perfect", a decision also sees the earlier decisions and all that they saw. With
        "limited" it sees only its parents.

    Examples
    --------
    >>> InfluenceDiagram(
    ...     {"rain": ["yes", "no"], "umbrella": ["take", "leave"]},
    ...     chance={"rain": ([], [0.3, 0.7])},
    ...     decisions={"umbrella": []},
    ...     utilities={"comfort": (["rain", "umbrella"], [[70, 0], [20, 100]])},
    ... ).parents("comfort")
    ('rain', 'umbrella')
    """

    chance: Tables  # conditionals, whose last variable is the child
    decisions: dict[int, tuple[int, ...]]  # the parents of each: its arcs of information
    utilities: Tables
    utility_names: tuple[str, ...]
    recall: Recall = "perfect"

    def __init__(
        self,
        variables: Domains,
        chance: Mapping[str, Distribution],
        decisions: Mapping[str, Scope],
        utilities: Mapping[str, _Utility],
        *,
        recall: Recall = "perfect",
    ) -> None:
        self.recall = _checked(recall)
        self.variables = named = Variables.of(variables)
        tables = _chance_tables(named, chance)
        seeing = {named.index(name): named.indices(parents) for name, parents in decisions.items()}
        self.utilities = _utility_tables(named, utilities.values())
        self._adopt(tables, seeing, utilities.keys(), ROW_TOLERANCE)

    @classmethod
    def from_tables(
        cls,
        variables: Variables,
        chance: Tables,
        decisions: _Arcs,
        utilities: Tables,
        utility_names: Sequence[str] | None = None,
        tolerance: float = ROW_TOLERANCE,
    ) -> Self:
        """Return a diagram of flat tables.

        A `BadTable` that this raises counts those of `chance`, whose rows must sum to 1 within the
        `tolerance`.
        """
        model = cls.__new__(cls)
        model.variables, model.utilities = variables, utilities
        numbered = (f"utility {number}" for number in range(utilities.number))
        model._adopt(chance, decisions, utility_names or numbered, tolerance)
        return model

    def table(self, name: Name) -> LabelledTable:
        """Return the table of a chance variable or of a utility, labelled with the states."""
        axes = [self.variables[parent] for parent in self.parents(name)]
        if name not in self.variables:
            values = self.utilities.array(self.utility_names.index(str(name)))
            return LabelledTable(str(name), axes, values)
        if (table := self._table_of[self.variables.index(name)]) < 0:
            raise InputError(f"{str(name)!r} is a decision, which has no table; ask decide")
        return LabelledTable(str(name), [*axes, self.variables[name]], self.chance.array(table))

    def edit(
        self,
        *,
        variables: Domains | None = None,
        tables: Mapping[str, Distribution] | None = None,
        decisions: Mapping[str, Scope] | None = None,
        utilities: Mapping[str, _Utility] | None = None,
        remove: Iterable[Name] | Name = (),
    ) -> "InfluenceDiagram":
        """Return a changed copy of the diagram, as `BayesianNetwork.edit` does.

        `tables` are those of chance variables. `decisions` and `utilities` add or replace some, as
        the constructor takes them, and `remove` may name utilities too.
        """
        names = [*map(str, as_list(remove))]
        dropped = {name for name in names if name in self.utility_names}
        edit = Edit(self.variables, variables, [name for name in names if name not in dropped])
        named, added = edit.variables, utilities or {}
        seeing = {named.index(d): named.indices(seen) for d, seen in (decisions or {}).items()}
        new = _chance_tables(named, tables or {})
        chance, replaced = edit.conditionals(self.chance, new, list(seeing))
        for decision, seen in self.decisions.items():
            if not replaced[decision]:
                seeing[int(edit.number[decision])] = edit.kept_parents(decision, seen)
        old = self.utility_names
        chosen = [k for k, name in enumerate(old) if name not in dropped and name not in added]
        rewards = edit.kept(self.utilities, ints(chosen), old.__getitem__)
        rewards = rewards.joined(_utility_tables(named, added.values()))
        seeing, kept = dict(sorted(seeing.items())), [old[k] for k in chosen]
        model = InfluenceDiagram.from_tables(named, chance, seeing, rewards, [*kept, *added])
        return model.with_recall(self.recall).with_notes(edit.kept_notes(self.notes, dropped))

    def with_recall(self, recall: Recall) -> Self:
        """The same diagram, with decisions that remember everything or know only their parents."""
        return self if _checked(recall) == self.recall else self._changed(recall=recall)

    def _changed(self, **fields: object) -> Self:
        model = copy.copy(self)
        vars(model).pop("stages", None)
        vars(model).update(fields)
        return model

    @property
    def forgets(self) -> bool:
        """Whether some decision knows less than it would with perfect recall."""
        if self.recall == "perfect":
            return False
        known = 0
        for observed, decisions in self.stages:
            known += len(observed)
            for decision in decisions:
                if len(set(self.decisions[decision])) < known:
                    return True
                known += 1
        return False

    def parents(self, name: Name) -> tuple[str, ...]:
        """Return the names of the parents of a chance variable, a decision or a utility."""
        if name not in self.variables and name in self.utility_names:
            scope = self.utilities.scope_of(self.utility_names.index(str(name))).tolist()
        else:
            scope = self._parents_of(self.variables.index(name))
        return tuple(map(self.variables.name, scope))

    def _parents_of(self, variable: int) -> Sequence[int]:
        if variable in self.decisions:
            return self.decisions[variable]
        parents: list[int] = self.chance.scope_of(self._table_of[variable])[:-1].tolist()
        return parents

    def _arcs_into(self, variables: Iterable[int]) -> dict[int, Sequence[int]]:
        """The parents of these variables, and of all their ancestors."""
        parents, pending = {}, list(variables)
        while pending:
            if (variable := pending.pop()) not in parents:
                parents[variable] = self._parents_of(variable)
                pending += parents[variable]
                heed()
        return parents

    @cached_property
    def stages(self) -> tuple[Stage, ...]:
        """The course of time. Refuses a diagram whose arcs leave open what a decision sees.

        A stage takes every decision that needs no new observation. Those that then wait for one
        open the next stage: they must all see the same, and come after the whole of this stage.
        With limited recall any order of the arcs will do, so those that see the least go first.
        """
        parents = self._arcs_into(self.decisions)
        children, missing = defaultdict(list), {}
        for variable, own in parents.items():
            missing[variable] = len(own)
            for parent in own:
                children[parent].append(variable)
            heed()
        stages, seen = [], set(self.decisions)
        observed: set[int] = set()
        ready = sorted(variable for variable, count in missing.items() if not count)
        while ready:  # a heap
            passed: list[int] = []
            waiting: list[int] = []
            while ready:
                heed()
                variable = heapq.heappop(ready)
                if variable in self.decisions and not seen.issuperset(parents[variable]):
                    waiting.append(variable)
                    continue
                passed.append(variable)
                for child in children.pop(variable, ()):
                    missing[child] -= 1
                    if not missing[child]:
                        heapq.heappush(ready, child)
            if taken := tuple(filter(self.decisions.__contains__, passed)):
                stages.append(Stage(tuple(sorted(observed)), taken))
            observed = {v for decision in waiting for v in parents[decision]} - seen
            if waiting and self.recall == "limited":
                observed = min((set(parents[decision]) - seen for decision in waiting), key=len)
            elif waiting:
                self._check_order(parents, passed, waiting, observed)
            seen |= observed
            ready = sorted(waiting)
        return tuple(stages)

    def _check_order(
        self, parents: _Arcs, passed: list[int], waiting: list[int], observed: set[int]
    ) -> None:
        """Refuse unless each waiting decision sees all that is observed, and descends from every
        decision that was passed.
        """
        taken = list(filter(self.decisions.__contains__, passed))
        above = {decision: 1 << k for k, decision in enumerate(taken)}  # sets of those, as bits
        for variable in (*passed, *waiting) if taken else ():
            family = (above.get(v, 0) for v in (variable, *parents[variable]))
            above[variable] = functools.reduce(operator.or_, family)
            heed()
        for decision in waiting:
            if apart := ~above.get(decision, 0) & ((1 << len(taken)) - 1):
                new = min(observed.intersection(parents[decision]))
                raise self._unordered(taken[apart.bit_length() - 1], decision, new)
            if unseen := observed.difference(parents[decision]):
                other = next(d for d in waiting if min(unseen) in parents[d])
                raise self._unordered(decision, other, min(unseen))

    def observing(self, name: Name, before: Name | None = None) -> Self:
        """The diagram in which a chance variable is seen before a decision, or as soon as can be.

        With perfect recall, decisions that may be taken in any order wait for it. With limited
        recall it becomes a parent of that one decision, or of all that it does not come of.
        """
        variable = self.variables.index(name)
        if variable in self.decisions:
            raise InputError(f"{str(name)!r} is a decision, not a chance variable")
        first = set(self._arcs_into([variable]))  # the decisions among these cannot wait
        told = self.decisions.keys() - first
        if before is not None:
            decision = self.variables.index(before)
            if decision not in self.decisions:
                raise InputError(f"{str(before)!r} is not a decision")
            if decision in first:
                raise InputError(
                    f"{str(name)!r} cannot be seen before {str(before)!r}: it comes of that"
                    " decision, or of a later one"
                )
            told = {decision}
            first.update(self._arcs_into(self.decisions[decision]))
        if self.recall == "perfect":
            return self._changed(stages=self._stages_observing(variable, first))
        more = {d: tuple(dict.fromkeys((*self.decisions[d], variable))) for d in told}
        return self._changed(decisions=self.decisions | more)

    def _stages_observing(self, variable: int, first: set[int]) -> tuple[Stage, ...]:
        """The course of time if a variable is seen right after the decisions among `first`."""
        stages: list[Stage] = []
        seen = False
        for observed, decisions in self.stages:
            others = tuple(v for v in observed if v != variable)
            early = tuple(v for v in decisions if v in first)
            late = tuple(v for v in decisions if v not in first)
            if seen or variable in observed or not late:
                stages.append(Stage(others if seen else observed, decisions))
            elif early:
                stages += [Stage(observed, early), Stage((variable,), late)]
            else:
                stages.append(Stage((*observed, variable), late))
            seen = seen or variable in observed or bool(late)
        return tuple(stages)

    def _unordered(self, first: int, second: int, seen: int) -> InputError:
        one, other, what = map(self.variables.name, (first, second, seen))
        return InputError(
            f"no path orders the decisions {one!r} and {other!r}, and their order matters:"
            f" {one!r} knows {what!r} only if it is taken after {other!r}."
            " Add an arc from the earlier decision to the later"
        )

    def _adopt(self, chance: Tables, arcs: _Arcs, names: Iterable[str], tolerance: float) -> None:
        """Take the conditionals, the decisions' parents and the utilities' names; check all."""
        self.decisions = {int(d): tuple(map(int, parents)) for d, parents in arcs.items()}
        self.utility_names = tuple(map(str, names))
        self._adopt_chance(chance, tolerance)
        self._check_arcs()
        self._check_utilities()

    def _adopt_chance(self, chance: Tables, tolerance: float) -> None:
        """Check and rescale the conditionals, as a Bayesian network's with uniform decisions."""
        sizes = self.variables.sizes
        self._table_of = full(len(sizes), -1)
        self._table_of[chance.children()] = np.arange(chance.number)
        if both := [d for d in self.decisions if self._table_of[d] >= 0]:
            raise InputError(f"decision {self.variables.name(min(both))!r} has probabilities")
        uniform = (([d], np.full(sizes[d], 1 / sizes[d])) for d in self.decisions)
        tables = chance.joined(pack(sizes, uniform, np.float64))
        rescaled = BayesianNetwork.from_conditionals(self.variables, tables, (), tolerance).tables
        self.chance = chance._replace(values=rescaled.values[: len(chance.values)])

    def family_arcs(self) -> tuple[Ints, Ints]:
        """Return the tails and the heads of the arcs, with a loop at each chance variable."""
        arcs = [(parent, d) for d, parents in self.decisions.items() for parent in parents]
        seen, seeing = ints(arcs).reshape(-1, 2).T
        heads = self.chance.children()[owners(self.chance.scope_start)]
        return np.append(self.chance.scope, seen), np.append(heads, seeing)

    def _check_arcs(self) -> None:
        looped = [decision for decision, seen in self.decisions.items() if decision in seen]
        if cycle := looped[:1] or directed_cycle(*self.family_arcs()):
            path = " -> ".join(map(self.variables.name, [*cycle, cycle[0]]))
            raise InputError(f"the arcs form a cycle: {path}")

    def _check_utilities(self) -> None:
        tables = self.utilities
        if len(wrong := owners(tables.start)[~np.isfinite(tables.values)]):
            raise InputError(f"utility {self.utility_names[wrong[0]]!r} must hold finite numbers")
        count = len(self.variables)
        keys = np.sort(owners(tables.scope_start) * count + tables.scope)
        if len(twice := keys[1:][keys[1:] == keys[:-1]] // count):
            raise InputError(f"utility {self.utility_names[twice[0]]!r} names a variable twice")
        with np.errstate(over="ignore"):
            if np.maximum.reduceat(np.abs(tables.values), tables.start[:-1]).sum() > _MOST_UTILITY:
                raise InputError(f"the utilities can add up to more than {_MOST_UTILITY:g}")


def _chance_tables(variables: Variables, distributions: Mapping[str, Distribution]) -> Tables:
    """Return a user's distributions as tables, which is all that a diagram holds."""
    tables, gates = conditionals_of(variables, distributions)
    for gate in gates:
        check_size(variables, gate)
    tabulated = ((gate.scope, gate.tabulate(variables.sizes)) for gate in gates)
    return tables.joined(pack(variables.sizes, tabulated, np.float64))


def _utility_tables(variables: Variables, utilities: Iterable[_Utility]) -> Tables:
    def bound(utility: _Utility) -> ScopedArray:
        if isinstance(utility, LabelledTable):
            return utility.matched(variables, variables.indices(utility.scope))
        return shaped(variables, *utility, np.float64)

    return pack(variables.sizes, map(bound, utilities), np.float64)


def _checked(recall: Recall) -> Recall:
    if recall not in ("perfect", "limited"):
        raise InputError(f"recall cannot be {recall!r}; choose from perfect, limited")
    return recall


def information_arcs(
    variables: Variables, decided: Flags, block_start: Ints, members: Ints
) -> dict[int, list[int]]:
    """The parents of each decision, from blocks of variables in the order of time.

    A block holds decisions or chance variables, not both. Chance variables after the last
    decision, or in no block, are never seen.
    """
    counts = np.bincount(members, minlength=len(variables))
    if len(twice := np.flatnonzero(counts > 1)):
        raise InputError(f"variable {variables.name(twice[0])!r} is in two blocks of time")
    if len(unplaced := np.flatnonzero(decided & (counts == 0))):
        raise InputError(f"decision {variables.name(unplaced[0])!r} is in no block of time")
    decisions = np.diff(starts(decided[members])[block_start])
    if len(mixed := np.flatnonzero((decisions > 0) & (decisions < np.diff(block_start)))):
        block = members[block_start[mixed[0]] : block_start[mixed[0] + 1]]
        listed = ", ".join(map(variables.name, block[:20].tolist()))
        raise InputError(f"a block of time mixes decisions and chance variables: {listed}")
    # Each sees the decision before it, and what has been seen since.
    places = itertools.pairwise([0, *np.flatnonzero(decided[members]).tolist()])
    return {int(members[place]): members[since:place].tolist() for since, place in places}
