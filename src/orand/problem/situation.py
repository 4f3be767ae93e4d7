"""An influence diagram once some things are known and some decisions are taken."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from orand.model.errors import InputError
from orand.model.evidence import Evidence
from orand.model.influence import InfluenceDiagram, Stage
from orand.model.networks import MarkovNetwork
from orand.model.tables import Tables, pack
from orand.problem.potential import Potential
from orand.problem.problem import log_weights
from orand.problem.restriction import Restriction
from orand.problem.timeline import Timeline
from orand.runtime.arrays import Flags, Ints, full, ints, runs, starts
from orand.runtime.lazy import cached_property


@dataclass(frozen=True)
class Situation:
    """No finding depends on a decision that is still open, so no policy changes their weight.

    Variables keep their numbers. One that is fixed has a single state, and is in no scope.
    """

    tables: Tables  # of weights
    table_of: Ints  # the conditional of each chance variable that is not yet seen, or -1
    findings: Ints  # the tables that are likelihoods of what has been seen
    utilities: Tables
    stages: tuple[Stage, ...]  # each has a decision

    @cached_property
    def timeline(self) -> Timeline:
        valued = self.utilities.scope
        return Timeline(self.tables, self.table_of, self.findings, valued, self.stages)

    def conditional(self, variable: int) -> Potential:
        table = self.table_of[variable]
        return Potential(tuple(self.tables.scope_of(table).tolist()), self.tables.array(table))

    def following(self, rules: Sequence[Potential], stages: tuple[Stage, ...] = ()) -> "Situation":
        """Return the situation in which the decisions outside `stages` follow these `rules`."""
        tables, table_of = self.tables, self.table_of.copy()
        own = pack(tables.sizes, rules, tables.values.dtype)
        table_of[own.children()] = tables.number + np.arange(own.number)
        return Situation(tables.joined(own), table_of, self.findings, self.utilities, stages)

    def at(self, states: Mapping[int, int], choices: Mapping[int, Ints] = {}) -> "Situation":
        """Return the situation with some variables seen, some decisions taken, others limited."""
        tables, utilities, table_of = self.tables, self.utilities, self.table_of.copy()
        fixed, start = ints(list(states)), starts(tables.sizes)
        if states or choices:
            allowed: Flags = np.ones(start[-1], np.bool_)
            allowed[runs(start, ints([*states, *choices]))[1]] = False
            allowed[start[fixed] + ints(list(states.values()))] = True
            for decision, own in choices.items():
                allowed[start[decision] + own] = True
            restriction = Restriction.of(tables.sizes, allowed)
            tables, utilities = (_restricted(own, restriction) for own in (tables, utilities))
        findings = np.append(self.findings, table_of[fixed][table_of[fixed] >= 0])
        table_of[fixed] = -1
        some = tables.select(findings)
        telling = np.logical_or.reduceat(some.values != 1, some.start[:-1])
        stages = _stages_without(self.stages, states)
        return Situation(tables, table_of, findings[telling], utilities, stages)


def _restricted(tables: Tables, restriction: Restriction) -> Tables:
    kept = restriction.apply(tables)
    sizes = np.diff(restriction.kept_start)
    return kept._replace(sizes=sizes, scope=restriction.variables[kept.scope])


def _stages_without(stages: Sequence[Stage], fixed: Mapping[int, int]) -> tuple[Stage, ...]:
    result: list[Stage] = []
    observed: list[int] = []
    for stage in stages:
        observed += (v for v in stage.observed if v not in fixed)
        decisions = tuple(v for v in stage.decisions if v not in fixed)
        if decisions and result and not observed:
            result[-1] = Stage(result[-1].observed, result[-1].decisions + decisions)
        elif decisions:
            result.append(Stage(tuple(observed), decisions))
            observed = []
    return tuple(result)


def fixed_states(evidence: Evidence) -> dict[int, int]:
    """The variables that have one state left."""
    fixed = dict.fromkeys(np.flatnonzero(evidence.variables.sizes == 1).tolist(), 0)
    for variable, weights in evidence.likelihoods.items():
        if np.count_nonzero(weights) == 1:
            fixed[variable] = int(weights.argmax())
    return fixed


def situation_of(
    model: InfluenceDiagram,
    evidence: Evidence,
    stages: tuple[Stage, ...],
    rules: Sequence[Potential] = (),
) -> Situation:
    """Evidence on a chance variable is known from the start; on a decision it limits the choice.

    A decision with one of the `rules`, a conditional, is a chance variable; it is in no stage.
    """
    tables = model.chance
    if rules:
        tables = tables.joined(pack(tables.sizes, rules, np.float64))
    children = tables.children()
    if evidence:
        tables = tables.joined(_likelihoods(model, evidence))
    table_of = full(len(tables.sizes), -1)
    table_of[children] = np.arange(len(children))
    findings = np.arange(len(children), tables.number)
    utilities = model.utilities._replace(sizes=tables.sizes)
    whole = Situation(tables, table_of, findings, utilities, stages)
    situation = whole.at(fixed_states(evidence), open_choices(model, evidence))
    past_from = situation.timeline.past_from
    if open_ := [v for stage in situation.stages for v in stage.decisions if not past_from[v]]:
        raise InputError(
            f"the evidence depends on the decision {model.variables.name(min(open_))!r}, so it"
            " cannot be known beforehand; give that decision too"
        )
    return situation


def open_choices(model: InfluenceDiagram, evidence: Evidence) -> dict[int, Ints]:
    """The states of each decision that is given a set of them. A situation has only those."""
    choices = {}
    for decision in evidence.likelihoods.keys() & model.decisions.keys():
        weights = evidence.likelihoods[decision]
        if not weights.any() or not np.isin(weights, (0, 1)).all():
            name = model.variables.name(decision)
            raise InputError(f"decision {name!r} can be given one state, or one set of states")
        if weights.sum() > 1:
            choices[decision] = np.flatnonzero(weights)
    return choices


def _likelihoods(model: InfluenceDiagram, evidence: Evidence) -> Tables:
    """Return tables for the likelihoods and the formulas, perhaps over auxiliary variables."""
    variables = model.variables
    unary = (
        ([variable], weights / (weights.max() or 1))
        for variable, weights in evidence.likelihoods.items()
        if variable not in model.decisions and np.count_nonzero(weights) != 1
    )
    tables = pack(variables.sizes, unary, np.float64)
    if not evidence.formulas:
        return tables
    alone = Evidence(variables, formulas=evidence.formulas)
    logs, _ = log_weights(MarkovNetwork(variables, []), alone)
    return tables.joined(logs._replace(values=np.exp(logs.values)))
