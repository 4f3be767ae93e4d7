"""Posterior distributions, of each variable or of several together."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self, Unpack, overload

import numpy as np

from orand.batch.rows import ByRows, F, RowsAnswer
from orand.formats.rows import Rows
from orand.model.answers import MarginalsAnswer
from orand.model.cnf import CNF
from orand.model.diagram import DecisionDiagram
from orand.model.errors import InputError
from orand.model.evidence import Evidence
from orand.model.networks import MarkovNetwork, Model, Network
from orand.model.variables import Name
from orand.queries.question import Question
from orand.runtime.arrays import Ints, ints
from orand.runtime.clock import off_the_clock
from orand.solvers.inquiry import Inquiry
from orand.solvers.options import Options, RowOptions, flag
from orand.solvers.sums.hub import SUM_METHODS
from orand.solvers.sums.marginals import posteriors
from orand.solvers.sums.repeated import repeated_marginals

if TYPE_CHECKING:
    from orand.batch.batches import Batched
    from orand.batch.series.asking import SeriesQuery
    from orand.solvers.compiled import DiagramQuery

MOST_JOINT = 1 << 20  # assignments


@dataclass(frozen=True)
class Marginals(Question[Network | CNF, MarginalsAnswer]):
    name, methods, divisible = "marginals", SUM_METHODS, True
    models, needs = (CNF, Network, DecisionDiagram), "a CNF or a network"

    variables: Iterable[Name] | Name | None
    joint: bool

    def checked(self, model: Model, evidence: Evidence) -> Self:
        named, wanted = model.variables, self._wanted(model)
        if self.joint and (not len(wanted) or math.prod(named.sizes[wanted].tolist()) > MOST_JOINT):
            raise InputError(
                f"a joint posterior needs variables with at most {MOST_JOINT:,} assignments"
            )
        if self.variables is None:
            return self
        return replace(self, variables=[*named.each_name(wanted.tolist())])

    def _wanted(self, model: Model) -> Ints:
        named, variables = model.variables, self.variables
        shown = model.shown if isinstance(model, CNF) else None
        if variables is None:
            return np.arange(len(named)) if shown is None else shown
        wanted = ints(named.indices(variables))
        if shown is not None and len(hidden := wanted[~np.isin(wanted, shown)]):
            name = named.name(int(hidden[0]))
            raise InputError(f"variable {name!r} is not shown, so it has no marginal")
        return wanted

    def arguments(self, model: Model) -> dict[str, Any]:
        names = model.variables.each_name(self._wanted(model).tolist())
        return {"variables": [*names], "joint": self.joint}

    def solve(self, model: Network | CNF, evidence: Evidence, inquiry: Inquiry) -> MarginalsAnswer:
        if inquiry.method == "worlds":
            with off_the_clock():
                from orand.solvers.sums.enumeration import posteriors_by_worlds
            return posteriors_by_worlds(model, evidence, self._wanted(model), self.joint, inquiry)
        return posteriors(model, evidence, self._wanted(model), self.joint, inquiry)

    def compiled(self, diagram: "DiagramQuery") -> MarginalsAnswer:
        return diagram.marginals(self._wanted(diagram.diagram), self.joint)

    def along(self, series: "SeriesQuery") -> RowsAnswer:
        if self.joint:
            raise InputError("a series has no joint posterior; ask the unrolled network")
        return series.marginals(self._wanted(series.model))

    def batched(
        self, network: MarkovNetwork, shared: Evidence, inquiry: Inquiry
    ) -> "Batched | None":
        with off_the_clock():
            from orand.batch.sums import Posteriors
        wanted = self._wanted(network)
        return Posteriors(network, shared, wanted, self.joint) if len(wanted) else None


@overload
def marginals(
    model: Model,
    variables: Iterable[Name] | Name | None = None,
    joint: bool = False,
    **options: Unpack[Options],
) -> MarginalsAnswer: ...
@overload
def marginals(
    model: Model,
    variables: Iterable[Name] | Name | None = None,
    joint: bool = False,
    **options: Unpack[RowOptions[Rows]],
) -> RowsAnswer: ...
@overload
def marginals(
    model: Model,
    variables: Iterable[Name] | Name | None = None,
    joint: bool = False,
    **options: Unpack[RowOptions[F]],
) -> F: ...
def marginals(
    model: Model,
    variables: Iterable[Name] | Name | None = None,
    joint: bool = False,
    **options: Any,
) -> MarginalsAnswer | ByRows:
    """Compute the posterior distribution of each variable.

    Parameters
    ----------
    model
        A Bayesian or Markov network, a CNF, a compiled diagram, or a constraint network, whose
        solutions all weigh the same.
    variables
        A name, or a list of names. The default is every variable of the model, or every
        shown one of a projected CNF.
    joint
        Also compute the posterior of each assignment of these variables together.
    **options
        `given`, `time` and the other keywords of `orand.Options`.

    Returns
    -------
    MarginalsAnswer
        `answer[variable][state]` is a probability, and `lower` and `upper` hold certain bounds in
        the same shape. `joint` lists the assignments. A table of evidence gives a table.

    Examples
    --------
    >>> clinic = orand.load("examples/clinic.bif")
    >>> round(orand.marginals(clinic, given={"cough": "yes"})["flu"]["yes"], 4)
    0.2858
    """
    if joint is False and (quick := repeated_marginals(model, variables, options)) is not None:
        return quick
    return Marginals(variables, flag("joint", joint)).ask(model, options)
