"""The partition function, which for a Bayesian network is the probability of the evidence."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack, overload

from orand.batch.rows import ByRows, F, RowsAnswer
from orand.formats.rows import Rows
from orand.model.answers import PartitionAnswer
from orand.model.cnf import CNF
from orand.model.diagram import DecisionDiagram
from orand.model.evidence import Evidence
from orand.model.networks import MarkovNetwork, Model, Network
from orand.queries.question import Question
from orand.runtime.clock import off_the_clock
from orand.solvers.inquiry import Inquiry
from orand.solvers.options import Options, RowOptions
from orand.solvers.sums.hub import SUM_METHODS
from orand.solvers.sums.network_sum import sum_of

if TYPE_CHECKING:
    from orand.batch.batches import Batched
    from orand.batch.series.asking import SeriesQuery
    from orand.solvers.compiled import DiagramQuery


@dataclass(frozen=True)
class Partition(Question[Network | CNF, PartitionAnswer]):
    name, methods, divisible = "partition", SUM_METHODS, True
    models, needs = (CNF, Network, DecisionDiagram), "a CNF or a network"

    def solve(self, model: Network | CNF, evidence: Evidence, inquiry: Inquiry) -> PartitionAnswer:
        if inquiry.method == "worlds":
            with off_the_clock():
                from orand.solvers.sums.enumeration import sum_by_worlds
            return sum_by_worlds(model, evidence, inquiry)
        return sum_of(model, evidence, inquiry)

    def compiled(self, diagram: "DiagramQuery") -> PartitionAnswer:
        return diagram.partition()

    def along(self, series: "SeriesQuery") -> PartitionAnswer:
        return series.partition()

    def batched(
        self, network: MarkovNetwork, shared: Evidence, inquiry: Inquiry
    ) -> "Batched | None":
        with off_the_clock():
            from orand.batch.sums import Totals
        return Totals(network, shared)


@overload
def partition(model: Model, *, series: object, **options: Any) -> PartitionAnswer: ...
@overload
def partition(model: Model, **options: Unpack[Options]) -> PartitionAnswer: ...
@overload
def partition(model: Model, **options: Unpack[RowOptions[Rows]]) -> RowsAnswer: ...
@overload
def partition(model: Model, **options: Unpack[RowOptions[F]]) -> F: ...
def partition(model: Model, **options: Any) -> PartitionAnswer | ByRows:
    """Sum the weights of all worlds that agree with the evidence.

    For a Bayesian network this is the probability of the evidence.

    Parameters
    ----------
    model
        A Bayesian or Markov network, a CNF, a compiled diagram, or a constraint network, whose
        solutions all weigh the same.
    **options
        `given`, `time` and the other keywords of `orand.Options`.

    Returns
    -------
    PartitionAnswer
        `log10` of the sum, which lies between `log10_lower` and `log10_upper` for certain. A table
        of evidence gives a table.

    Examples
    --------
    >>> pair = orand.MarkovNetwork({"a": 2, "b": 2}, [(["a", "b"], [[1, 2], [3, 4]])])
    >>> round(10 ** orand.partition(pair).log10)
    10
    """
    return Partition().ask(model, options)
