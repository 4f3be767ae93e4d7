"""What is given: observed states, sets of states, likelihoods and formulas."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from orand.model.compact import CompactFactor, Constraint, refuse_costs
from orand.model.errors import InputError
from orand.model.formulas import Atom, Formula, junction, parts_of
from orand.model.grammar import bound, parse_formula
from orand.model.states import is_missing
from orand.model.variables import Variables
from orand.runtime.arrays import Flags, Floats, ints, runs

Piece: TypeAlias = str | Constraint | Mapping[Any, Any]
Given: TypeAlias = Piece | Iterable[Piece] | None


@functools.lru_cache(maxsize=256)
def _only(state: int, size: int) -> Floats:
    """Return the likelihood that allows one state. It is shared, so nobody may write to it."""
    weights = np.zeros(size)
    weights[state] = 1
    return weights


def _is_state(variables: Variables, variable: int, value: object) -> bool:
    """Whether a value in a dict of evidence stands for one state: not for several, or for none."""
    if value is None or isinstance(value, tuple | frozenset):
        return variable in variables.typed and any(
            type(state) is type(value) and state == value for state in variables.values(variable)
        )
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return isinstance(value, np.ndarray) and value.ndim == 0
    return not is_missing(value)


@dataclass
class Evidence:
    """A weight for each state of some variables, and formulas that must hold."""

    variables: Variables
    likelihoods: dict[int, Floats] = field(default_factory=dict)
    formulas: list[CompactFactor] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.likelihoods or self.formulas)

    def __str__(self) -> str:
        parts = [self._describe(variable) for variable in list(self.likelihoods)[:12]]
        if len(self.likelihoods) > len(parts):
            parts.append(f"{len(self.likelihoods) - len(parts)} more")
        return ", ".join([*parts, *map(str, self.formulas)])

    def allowed(self) -> Flags:
        """Return, for every state of every variable, whether the likelihoods leave it possible."""
        start = self.variables.state_start
        result = np.ones(start[-1], np.bool_)
        if self.likelihoods:
            places = runs(start, ints(list(self.likelihoods)))[1]
            result[places] = np.concatenate(list(self.likelihoods.values())) > 0
        return result

    def soft(self) -> dict[int, Floats]:
        """Return the likelihoods that do more than allow and forbid."""
        return {
            variable: weights
            for variable, weights in self.likelihoods.items()
            if not {0.0, 1.0}.issuperset(weights.tolist())
        }

    def _describe(self, variable: int) -> str:
        name, weights = self.variables.name(variable), self.likelihoods[variable].tolist()
        left = {s: weight for s, weight in zip(self.variables.states(variable), weights) if weight}
        if len(left) == 1:
            return f"{name}={next(iter(left))}"
        if set(left.values()) <= {1}:
            return f"{name} in {{{','.join(left)}}}"
        listed = ", ".join(f"{state}: {weight:.4g}" for state, weight in left.items())
        return f"{name} with likelihood ({listed})"

    def _observe(self, variable: int, value: Any) -> None:
        """Add what a dict of evidence says of one variable. None and NaN say nothing."""
        variables = self.variables
        size = variables.sizes.item(variable)
        if type(value) is str or _is_state(variables, variable, value):
            self._weigh(variable, _only(variables.state_index(variable, value), size))
        elif isinstance(value, set | frozenset):
            states = [variables.state_index(variable, state) for state in value]
            self._weigh(variable, Atom.among(variables, variable, states).holds.astype(np.float64))
        elif isinstance(value, Iterable):
            self._weigh(variable, self._likelihood(variable, value))

    def _likelihood(self, variable: int, value: Any) -> Floats:
        """Return the weights of a sequence in the order of the states, or of a dict or a Series."""
        variables = self.variables
        name, weights = variables.name(variable), np.zeros(variables.sizes[variable])
        states = list(range(len(weights)))
        if hasattr(value, "items"):
            keys = [key for key, _ in value.items()]
            named = None not in [variables.find_state(variable, k, within=False) for k in keys]
            # The index that pandas gives by default stands for places, unless it names states.
            if named or isinstance(value, Mapping) or keys != list(range(len(keys))):
                states = [variables.state_index(variable, key, within=False) for key in keys]
            if len(set(states)) < len(states):
                raise InputError(f"the likelihood of {name!r} names a state twice")
            value = [weight for _, weight in value.items()]
        numbers = np.asarray(list(value), object)
        if numbers.shape != (len(states),) or not all(
            isinstance(number, int | float | np.number) for number in numbers
        ):
            raise InputError(
                f"the likelihood of {name!r} needs a number for each of its {len(weights)} states;"
                " to allow several states, give them as a set"
            )
        weights[states] = [np.inf if type(n) is int and abs(n) >> 1023 else n for n in numbers]
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise InputError(f"the likelihood of {name!r} must be finite and not negative")
        return weights

    def _weigh(self, variable: int, weights: Floats) -> None:
        """Multiply the variable's likelihood by these weights."""
        if (earlier := self.likelihoods.get(variable)) is not None:
            try:
                with np.errstate(over="raise", under="raise"):
                    weights = earlier * weights
            except FloatingPointError:
                name = self.variables.name(variable)
                fault = f"the product of the likelihoods of {name!r} does not fit a double"
                raise InputError(f"{fault}; scale them") from None
        self.likelihoods[variable] = weights

    def _require(self, constraint: CompactFactor) -> None:
        """Add a constraint. What a formula says of single variables is kept as likelihoods too."""
        refuse_costs([constraint])
        if isinstance(constraint, Formula):
            conjuncts = parts_of(constraint.root, conjunctive=True)
            observed = [part for part in conjuncts if isinstance(part, Atom)]
            for atom in observed:
                self._weigh(atom.variable, atom.holds.astype(np.float64))
            if len(observed) == len(conjuncts):
                return
        self.formulas.append(constraint)


def evidence_of(variables: Variables, given: Given | Evidence) -> Evidence:
    """Return the evidence that a user passes as `given=`. Several pieces all hold."""
    if isinstance(given, Evidence):
        return given
    evidence = Evidence(variables)
    if given is None:
        return evidence
    for piece in given if isinstance(given, list | tuple) else [given]:
        if isinstance(piece, str | Constraint):
            evidence._require(bound(variables, piece))
        elif hasattr(piece, "items"):  # a row of a pandas frame too
            for name, value in piece.items():
                evidence._observe(variables.index(name), value)
        else:
            raise InputError(f"evidence must be text or a dict, not {type(piece).__name__}")
    return evidence


def event_of(variables: Variables, event: str | Mapping[Any, Any]) -> Formula:
    """Return the formula of a text, or of a dict whose states and sets of states must all hold."""
    if not isinstance(event, Mapping):
        return parse_formula(variables, event)
    evidence = evidence_of(variables, event)
    for name in [name for name in event if variables.index(name) not in evidence.likelihoods]:
        raise InputError(f"the event gives no state of {str(name)!r}")
    if evidence.soft():
        raise InputError("an event names states or sets of states, not likelihoods")
    atoms = (Atom(variable, weights > 0) for variable, weights in evidence.likelihoods.items())
    return Formula(junction(True, atoms), str(evidence))
