"""The number, or the weight, of a model's solutions."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack, overload

from orand.batch.rows import ByRows, F, RowsAnswer
from orand.formats.rows import Rows
from orand.model.answers import PartitionAnswer
from orand.model.cnf import CNF
from orand.model.diagram import DecisionDiagram
from orand.model.evidence import Evidence
from orand.model.networks import CostNetwork, MarkovNetwork, Model, Network
from orand.model.program import ZeroOneProgram
from orand.queries.partition import Partition
from orand.queries.question import Question
from orand.runtime.clock import off_the_clock
from orand.solvers.inquiry import Inquiry
from orand.solvers.options import Options, RowOptions
from orand.solvers.sums.count import METHODS, Countable, count_of, is_unweighted, with_value

if TYPE_CHECKING:
    from orand.batch.batches import Batched
    from orand.solvers.compiled import DiagramQuery


@dataclass(frozen=True)
class Count(Question[Countable, PartitionAnswer]):
    name, methods, divisible = "count", METHODS, True
    models = CNF, Network, ZeroOneProgram, DecisionDiagram
    needs = "a CNF, a network or a 0-1 program"
    batches = MarkovNetwork, CostNetwork, CNF

    def checked(self, model: Model, evidence: Evidence) -> Question[Any, PartitionAnswer]:
        weighted = isinstance(model, MarkovNetwork) and not is_unweighted(model, evidence)
        return Partition() if weighted else self

    def solve(self, model: Countable, evidence: Evidence, inquiry: Inquiry) -> PartitionAnswer:
        return count_of(model, evidence, inquiry)

    def compiled(self, diagram: "DiagramQuery") -> PartitionAnswer:
        return diagram.count()

    def batched(
        self, network: MarkovNetwork | CostNetwork, shared: Evidence, inquiry: Inquiry
    ) -> "Batched | None":
        with off_the_clock():
            from orand.batch.worlds import counts_of
        return counts_of(network, shared)


@overload
def count(model: Model, **options: Unpack[Options]) -> PartitionAnswer: ...
@overload
def count(model: Model, **options: Unpack[RowOptions[Rows]]) -> RowsAnswer: ...
@overload
def count(model: Model, **options: Unpack[RowOptions[F]]) -> F: ...
def count(model: Model, **options: Any) -> PartitionAnswer | ByRows:
    """Count the solutions that agree with the evidence, as a whole number of any size.

    A CNF with weights gives the weight of its solutions, and one with `show` counts the
    assignments of those variables that extend to a solution. The solutions of a cost network are
    the assignments that cost less than its top. A network of weights gives its partition
    function, as a whole number too if every weight is 0 or 1.

    Parameters
    ----------
    model
        A CNF, a network of any kind, a compiled diagram, or a 0-1 program, whose objective plays
        no part.
    **options
        `given`, `time` and the other keywords of `orand.Options`.

    Returns
    -------
    PartitionAnswer
        `count` holds the digits of an exact whole count, as text, and `value` any other that a
        float can hold. `log10` lies between `log10_lower` and `log10_upper` for certain. An
        estimate comes with an `interval` and its `confidence`. A table of evidence gives a table.

    Examples
    --------
    >>> orand.count(orand.CNF([[1, 2], [-1, 3]])).count
    '4'
    """
    answer = Count().ask(model, options)
    return with_value(answer) if isinstance(answer, PartitionAnswer) else answer
