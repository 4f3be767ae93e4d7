"""Models to and from pgmpy and pyAgrum, and graphs to NetworkX. Each is imported on first use."""

import importlib
import itertools
import math
from typing import Any

import numpy as np

from orand.formats.nodes import Kind, Node, assemble, by_name
from orand.formats.source import MAX_ENTRIES
from orand.formats.writers.contents import Nodes, each_table, is_bayesian, require, weights
from orand.model.dynamic import DynamicNetwork
from orand.model.errors import InputError
from orand.model.influence import InfluenceDiagram
from orand.model.networks import BayesianNetwork, MarkovNetwork, Model, Network
from orand.model.unrolling import BEFORE
from orand.model.variables import Variables
from orand.runtime.arrays import Floats


def _imported(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(f"this needs {package}: pip install {package}") from error


def from_pgmpy(model: Any) -> MarkovNetwork | DynamicNetwork:
    """Copy a network of pgmpy.

    Parameters
    ----------
    model
        A `DiscreteBayesianNetwork`, a `DiscreteMarkovNetwork`, a `FactorGraph`
        or a `DynamicBayesianNetwork`.

    Returns
    -------
    MarkovNetwork
        A `BayesianNetwork` from the first of those. Names of variables become text.

    Examples
    --------
    >>> clinic = orand.load("examples/clinic.bif")
    >>> orand.from_pgmpy(orand.to_pgmpy(clinic)).parents("fever") == clinic.parents("fever")
    True
    """
    models = _imported("pgmpy.models")
    if isinstance(model, models.DynamicBayesianNetwork):
        return _pgmpy_dynamic(model)
    if isinstance(model, models.DiscreteMarkovNetwork | models.FactorGraph):
        factors = [_pgmpy_factor(factor) for factor in model.get_factors()]
        scopes = itertools.chain(*(factor.scope() for factor in factors))
        known = scopes if isinstance(model, models.FactorGraph) else [*model.nodes(), *scopes]
        states = _pgmpy_states(list(dict.fromkeys(known)), factors)
        pairs = [(list(map(str, f.scope())), _pgmpy_table(f, f.scope(), states)) for f in factors]
        return MarkovNetwork(Variables.of(states), pairs)
    if not isinstance(model, models.DiscreteBayesianNetwork):
        raise InputError(f"a {type(model).__name__} is not one of pgmpy's discrete networks")
    cpds = [_pgmpy_factor(cpd) for cpd in model.get_cpds()]
    # A variable's own table settles the order of its states.
    states = {cpd.variable: cpd.state_names[cpd.variable] for cpd in cpds}
    states = _pgmpy_states(list(model.nodes()), cpds) | states
    tables = {}
    for cpd in cpds:
        child, *parents = cpd.variables
        if set(parents) != set(model.get_parents(child)):
            raise InputError(f"the table of {child!r} does not match its parents in the graph")
        tables[str(child)] = list(map(str, parents)), _pgmpy_table(cpd, [*parents, child], states)
    return BayesianNetwork(Variables.of(states), tables)


def _pgmpy_dynamic(model: Any) -> DynamicNetwork:
    """Its variables are pairs of a name and a slice. A missing table is the other slice's."""
    cpds = [_pgmpy_factor(cpd) for cpd in model.cpds]
    own = sorted(cpds, key=lambda cpd: -cpd.variable[1])
    states = {cpd.variable[0]: cpd.state_names[cpd.variable] for cpd in own}
    initial, transition = (dict[str, tuple[list[str], Floats]]() for _ in range(2))
    for cpd in cpds:
        (name, time), *parents = cpd.variables
        if time not in (0, 1) or any(when not in (0, time) for _, when in parents):
            raise InputError(f"the table of {name!r} must be over slices 0 and 1, in that order")
        if unknown := [parent for parent, _ in parents if parent not in states]:
            raise InputError(f"variable {unknown[0]!r} has no table")
        scope = [*cpd.variables[1:], cpd.variable]
        named = {v: states[v[0]] for v in scope}
        for v, labels in cpd.state_names.items():
            # pgmpy numbers the states of a table that it has copied from the other slice.
            if v in named and labels == [*range(len(named[v]))] and set(labels) != set(named[v]):
                named[v] = labels
        names = [str(parent) + BEFORE * (when != time) for parent, when in parents]
        (transition if time else initial)[str(name)] = names, _pgmpy_table(cpd, scope, named)
    differing = {
        name: (scope, table)
        for name, (scope, table) in initial.items()
        if name in transition
        and not (scope == transition[name][0] and np.array_equal(table, transition[name][1]))
    }
    return DynamicNetwork(Variables.of(states), initial=differing, transition=initial | transition)


def _pgmpy_factor(factor: Any) -> Any:
    if not isinstance(factor, _imported("pgmpy.factors.discrete").DiscreteFactor):
        raise InputError(f"a {type(factor).__name__} is not a discrete table")
    return factor


def _pgmpy_states(variables: list[Any], factors: list[Any]) -> dict[Any, list[Any]]:
    states = {v: factor.state_names[v] for factor in reversed(factors) for v in factor.variables}
    for variable in variables:
        if variable not in states:
            raise InputError(f"variable {variable!r} is in no table, so its states are unknown")
    return {variable: states[variable] for variable in variables}


def _pgmpy_table(factor: Any, scope: list[Any], states: dict[Any, list[Any]]) -> Floats:
    """Return a factor's values over `scope`, matched by name: each has its own order of states."""
    axes = list(map(factor.variables.index, scope))
    table = np.asarray(factor.values, np.float64).transpose(axes)
    for axis, variable in enumerate(scope):
        if (own := factor.state_names[variable]) != states[variable]:
            if set(own) != set(states[variable]):
                raise InputError(f"two tables disagree on the states of {variable!r}")
            table = table.take(list(map(own.index, states[variable])), axis)
    return table


def to_pgmpy(model: Model) -> Any:
    """Copy a network into pgmpy.

    Parameters
    ----------
    model
        A Bayesian or Markov network.

    Returns
    -------
    DiscreteBayesianNetwork or DiscreteMarkovNetwork
        The second for any product that is not a plain Bayesian network.

    Examples
    --------
    >>> clinic = orand.load("examples/clinic.bif")
    >>> orand.to_pgmpy(clinic).check_model()
    True
    """
    network = require(model, "pgmpy", MarkovNetwork)
    models, discrete = _imported("pgmpy.models"), _imported("pgmpy.factors.discrete")
    bayesian = is_bayesian(network)
    result = models.DiscreteBayesianNetwork() if bayesian else models.DiscreteMarkovNetwork()
    result.add_nodes_from(network.variables.names)
    for states, table in _named_tables(network):
        *parents, child = names = list(states)
        if bayesian:
            result.add_edges_from([(parent, child) for parent in parents])
            columns, sizes = table.reshape(-1, table.shape[-1]).T, list(table.shape[:-1])
            cpd = discrete.TabularCPD(child, len(columns), columns, parents, sizes, states)
            result.cpds.append(cpd)  # `add_cpds` would look through all the others
        else:
            result.add_edges_from(list(itertools.combinations(names, 2)))
            result.factors.append(discrete.DiscreteFactor(names, table.shape, table, states))
    return result


def _named_tables(model: MarkovNetwork) -> list[tuple[dict[str, list[Any]], Floats]]:
    """Copies of the tables, with each variable in one, no constant, and no set of variables twice.

    pgmpy would take two equal factors for one, and pyAgrum refuses them.
    """
    variables = model.variables
    if not len(variables):
        raise InputError("the model has no variable")
    merged: dict[frozenset[int], tuple[list[int], Floats]] = {}
    for scope, entries in each_table(weights(model)):
        if not scope:  # A constant goes to the first variable.
            scope, entries = [0], entries.repeat(variables.sizes[0])
        first, product = merged.get(frozenset(scope), (scope, 1.0))
        table = entries.reshape(variables.sizes[scope]).transpose(list(map(scope.index, first)))
        try:
            with np.errstate(over="raise", under="raise"):
                merged[frozenset(scope)] = first, product * table
        except FloatingPointError:
            raise InputError("the product of two tables does not fit a double") from None
    for variable in sorted(set(range(len(variables))).difference(*merged)):
        merged[frozenset([variable])] = [variable], np.ones(variables.sizes[variable])
    return [
        ({variables.name(v): list(variables.values(v)) for v in scope}, table)
        for scope, table in merged.values()
    ]


def from_pyagrum(model: Any, *, dynamic: bool = False) -> Model:
    """Copy a model of pyAgrum.

    Parameters
    ----------
    model
        A `BayesNet`, a `MarkovRandomField` or an `InfluenceDiagram`.
    dynamic
        Take a `BayesNet` of two slices, whose names end in 0 and t, as a `DynamicNetwork`.

    Returns
    -------
    Model
        The same kind of model. As in pyAgrum, a diagram's recall is limited.

    Examples
    --------
    >>> clinic = orand.load("examples/clinic.bif")
    >>> orand.from_pyagrum(orand.to_pyagrum(clinic)).parents("fever") == clinic.parents("fever")
    True
    """
    gum = _imported("pyagrum")
    if not isinstance(model, gum.BayesNet | gum.MarkovRandomField | gum.InfluenceDiagram):
        raise InputError(f"a {type(model).__name__} is not one of pyAgrum's networks or diagrams")
    variables = {node: model.variable(node) for node in sorted(model.nodes())}
    states = {variable.name(): tuple(variable.labels()) for variable in variables.values()}
    if isinstance(model, gum.MarkovRandomField):
        tensors = (model.factor(scope) for scope in model.factors())
        return MarkovNetwork(states, [(t.names[::-1], _pyagrum_table(t)) for t in tensors])
    nodes = []
    for node, name in zip(variables, states):
        kind: Kind = "chance"
        if isinstance(model, gum.InfluenceDiagram) and not model.isChanceNode(node):
            kind = "utility" if model.isUtilityNode(node) else "decision"
        if kind == "decision":
            parents, table = [variables[p].name() for p in sorted(model.parents(node))], None
        else:
            tensor = model.cpt(node) if kind == "chance" else model.utility(node)
            parents, table = tensor.names[:0:-1], _pyagrum_table(tensor).ravel()
        nodes.append(Node(name, kind, states[name], tuple(parents), table))
    result = assemble(by_name(nodes))
    if dynamic:
        if not isinstance(result, BayesianNetwork) or {name[-1:] for name in states} - {"0", "t"}:
            raise InputError("a dynamic network is a BayesNet whose names all end in 0 or t")
        places = {name: (name[:-1], name[-1] == "t") for name in states}
        return DynamicNetwork.from_slices(result, places)
    return result.with_recall("limited") if isinstance(result, InfluenceDiagram) else result


def _pyagrum_table(tensor: Any) -> Floats:
    """A copy of a tensor's entries, in which its first variable changes fastest.

    A noisy gate or an aggregator holds no entries, and its own `toarray` returns uninitialised
    memory. `reorganize` works them out.
    """
    if math.prod(tensor.shape) > MAX_ENTRIES:
        raise InputError(
            f"the table of {tensor.names[0]!r} would have more than {MAX_ENTRIES:,} entries"
        )
    table: Floats = tensor.reorganize(list(tensor.names)).toarray()
    return table


def to_pyagrum(model: Model) -> Any:
    """Copy a model into pyAgrum.

    Parameters
    ----------
    model
        A Bayesian or Markov network, or an influence diagram.

    Returns
    -------
    BayesNet, MarkovRandomField or InfluenceDiagram
        With perfect recall, each decision gets an arc from all that it remembers.

    Examples
    --------
    >>> clinic = orand.load("examples/clinic.bif")
    >>> orand.to_pyagrum(clinic).existsArc("flu", "fever")
    True
    """
    require(model, "pyAgrum", MarkovNetwork, InfluenceDiagram)
    gum = _imported("pyagrum")
    if isinstance(model, MarkovNetwork) and not is_bayesian(model):
        field = gum.MarkovRandomField()
        field.beginTopologyTransformation()  # or each factor would make the graph anew
        for name, states in model.variables:
            field.add(gum.LabelizedVariable(name, "", list(map(str, states))))
        for scope, table in _named_tables(model):
            field.addFactor(list(scope)[::-1]).fillWith(table.ravel().tolist())
        field.endTopologyTransformation()
        return field
    nodes = list(Nodes(model, "pyAgrum"))
    result = gum.InfluenceDiagram() if isinstance(model, InfluenceDiagram) else gum.BayesNet()
    adders = {"chance": "add", "decision": "addDecisionNode", "utility": "addUtilityNode"}
    for node in nodes:
        variable = gum.LabelizedVariable(node.name, "", list(node.states or ["0"]))
        getattr(result, adders[node.kind])(variable)
    for node in nodes:
        for parent in reversed(node.parents):
            result.addArc(parent, node.name)
        if node.table is not None:
            tensor = result.cpt(node.name) if node.kind == "chance" else result.utility(node.name)
            tensor.fillWith(node.table.tolist())
    if isinstance(model, InfluenceDiagram) and model.recall == "perfect":
        _add_recall(model, result)
    return result


def _add_recall(model: InfluenceDiagram, diagram: Any) -> None:
    """Give each decision an arc from all that it remembers, since pyAgrum's know only parents."""
    known: list[str] = []
    for stage in model.stages:
        known += map(model.variables.name, stage.observed)
        for decision in map(model.variables.name, stage.decisions):
            for name in known:
                if not diagram.existsArc(name, decision):
                    diagram.addArc(name, decision)
            known.append(decision)


def to_networkx(model: Model, *, primal: bool = False) -> Any:
    """Return a model's graph for NetworkX.

    Parameters
    ----------
    model
        A network or an influence diagram.
    primal
        Whether a directed model, too, gives the graph that joins the variables of each table.

    Returns
    -------
    DiGraph or Graph
        Each node has the attribute `states` and, in a `DiGraph`, its `kind`.

    Examples
    --------
    >>> clinic = orand.load("examples/clinic.bif")
    >>> orand.to_networkx(clinic).has_edge("flu", "fever")
    True
    """
    require(model, "a NetworkX graph", Network, InfluenceDiagram)
    assert isinstance(model, Network | InfluenceDiagram)
    networkx, variables = _imported("networkx"), model.variables
    nodes = ((name, {"states": states}) for name, states in variables)
    if isinstance(model, BayesianNetwork | InfluenceDiagram) and not primal:
        graph = networkx.DiGraph()
        graph.add_nodes_from(nodes, kind="chance")
        if isinstance(model, InfluenceDiagram):
            graph.add_nodes_from(map(variables.name, model.decisions), kind="decision")
            graph.add_nodes_from(model.utility_names, kind="utility", states=())
        graph.add_edges_from([(parent, name) for name in graph for parent in model.parents(name)])
        return graph
    graph = networkx.Graph()
    graph.add_nodes_from(nodes)
    tables = model.tables if isinstance(model, Network) else model.chance.joined(model.utilities)
    compact = model.compact if isinstance(model, Network) else ()
    for scope in (*(own for own, _ in each_table(tables)), *(factor.scope for factor in compact)):
        graph.add_edges_from(itertools.combinations(map(variables.name, scope), 2))
    return graph
