"""The probability of an event, given the evidence."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, Unpack, overload

from orand.batch.rows import ByRows, F, RowsAnswer
from orand.formats.rows import Rows
from orand.model.answers import ProbabilityAnswer
from orand.model.cnf import CNF
from orand.model.evidence import Evidence, event_of
from orand.model.networks import MarkovNetwork, Model
from orand.queries.question import Question
from orand.runtime.clock import off_the_clock
from orand.solvers.inquiry import Inquiry
from orand.solvers.options import Options, RowOptions
from orand.solvers.sums.hub import SUM_METHODS, network_of
from orand.solvers.sums.probability import probability_of

if TYPE_CHECKING:
    from orand.batch.batches import Batched
    from orand.solvers.compiled import DiagramQuery


@dataclass(frozen=True)
class Probability(Question[MarkovNetwork | CNF, ProbabilityAnswer]):
    name, methods = "probability", SUM_METHODS

    event: str | Mapping[Any, Any]

    def checked(self, model: Model, evidence: Evidence) -> Self:
        event_of(model.variables, self.event)
        return self

    def solve(
        self, model: MarkovNetwork | CNF, evidence: Evidence, inquiry: Inquiry
    ) -> ProbabilityAnswer:
        event = event_of(model.variables, self.event)
        if inquiry.method == "worlds":
            with off_the_clock():
                from orand.solvers.sums.enumeration import probability_by_worlds
            return probability_by_worlds(model, evidence, event, inquiry)
        return probability_of(network_of(model), evidence, event, inquiry)

    def compiled(self, diagram: "DiagramQuery") -> ProbabilityAnswer:
        return diagram.probability(self.event)

    def batched(
        self, network: MarkovNetwork, shared: Evidence, inquiry: Inquiry
    ) -> "Batched | None":
        with off_the_clock():
            from orand.batch.sums import Chances
        return Chances(network, shared, self.event)


@overload
def probability(
    model: Model, event: str | Mapping[Any, Any], **options: Unpack[Options]
) -> ProbabilityAnswer: ...
@overload
def probability(
    model: Model, event: str | Mapping[Any, Any], **options: Unpack[RowOptions[Rows]]
) -> RowsAnswer: ...
@overload
def probability(
    model: Model, event: str | Mapping[Any, Any], **options: Unpack[RowOptions[F]]
) -> F: ...
def probability(
    model: Model, event: str | Mapping[Any, Any], **options: Any
) -> ProbabilityAnswer | ByRows:
    """Compute the probability of an event, given the evidence.

    Parameters
    ----------
    model
        A Bayesian or Markov network, a CNF or a compiled diagram.
    event
        A formula, or a dict of states or sets of states that must all hold.
    **options
        `given`, `time` and the other keywords of `orand.Options`.

    Returns
    -------
    ProbabilityAnswer
        `value` lies between `lower` and `upper` for certain; `log10` keeps one that is too small
        for a float. A table of evidence gives a table.

    Examples
    --------
    >>> clinic = orand.load("examples/clinic.bif")
    >>> round(orand.probability(clinic, "flu=yes", given="cough=yes").value, 4)
    0.2858
    """
    return Probability(event).ask(model, options)
