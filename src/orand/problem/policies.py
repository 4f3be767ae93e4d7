"""A diagram whose decisions follow a user's policy."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from orand.model.errors import InputError
from orand.model.evidence import Evidence
from orand.model.influence import InfluenceDiagram
from orand.model.networks import BayesianNetwork
from orand.model.policy import rule_of
from orand.model.tables import pack
from orand.model.variables import Variables
from orand.problem.potential import Potential, potentials
from orand.problem.situation import fixed_states
from orand.runtime.stopping import heed

_MOST_ENTRIES = 1 << 24  # of the table of a utility's node


def conditionals(
    model: InfluenceDiagram, policy: Mapping[str, Any], evidence: Evidence
) -> Iterator[Potential]:
    """Check a user's policy, and yield a conditional table for each decision that is not fixed."""
    variables, fixed = model.variables, fixed_states(evidence)
    if not isinstance(policy, Mapping):
        raise InputError("a policy maps the name of each decision to its rule")
    written = {variables.index(name): rule for name, rule in policy.items()}
    if strays := written.keys() - model.decisions.keys():
        raise InputError(f"{variables.name(min(strays))!r} is not a decision")
    known = set(fixed)
    for stage in model.stages:
        known.update(stage.observed)
        for decision in (v for v in stage.decisions if v not in fixed):
            name = variables.name(decision)
            if written.get(decision) is None:
                raise InputError(f"the policy has no rule for {name!r}")
            if decision in evidence.likelihoods:
                raise InputError(f"decision {name!r} follows the policy, or is given one state")
            rule = rule_of(variables, name, written[decision])
            scope = variables.indices([observation.name for observation in rule.observations])
            sees = known if model.recall == "perfect" else fixed.keys() | model.decisions[decision]
            if unseen := set(scope) - sees:
                other = variables.name(min(unseen))
                raise InputError(f"{other!r} is not known when {name!r} is decided")
            chosen = rule.table[..., None] == np.arange(variables.sizes[decision])
            yield Potential((*scope, decision), chosen)
            known.add(decision)
            heed()


def network_under(
    model: InfluenceDiagram, policy: Mapping[str, Any], utilities: bool
) -> BayesianNetwork:
    """Return the network in which each decision, and perhaps each utility, is a certain node."""
    variables = model.variables
    nodes = list(conditionals(model, policy, Evidence(variables)))
    lone = (d for d in model.decisions if variables.sizes[d] == 1)  # which need no rule
    nodes += (Potential((decision,), np.ones(1)) for decision in lone)
    if utilities:
        domains: dict[str, Any] = dict(variables)
        for name, (scope, table) in zip(model.utility_names, potentials(model.utilities)):
            values = np.unique(table) + 0.0
            if name in domains or table.size * len(values) > _MOST_ENTRIES:
                fault = "the name of another node" if name in domains else "too many values"
                advice = "in Python, under_policy(utilities=False) leaves the utilities out"
                raise InputError(f"utility {name!r} cannot be a node: it has {fault}; {advice}")
            nodes.append(Potential((*scope, len(domains)), table[..., None] == values))
            is_whole = (values % 1 == 0).all() and np.abs(values).max() < 1e15
            domains[name] = (values.astype(int) if is_whole else values).tolist()
        variables = Variables.of(domains)
    tables = model.chance.joined(pack(variables.sizes, nodes, np.float64))
    return BayesianNetwork.from_conditionals(variables, tables, tolerance=None)
