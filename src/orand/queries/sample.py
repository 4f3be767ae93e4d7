"""Worlds drawn from the posterior."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack, overload

from orand.batch.rows import ByRows, F, RowsAnswer
from orand.formats.rows import Rows
from orand.model.cnf import CNF
from orand.model.diagram import DecisionDiagram
from orand.model.evidence import Evidence
from orand.model.networks import MarkovNetwork, Model, Network
from orand.model.samples import Samples
from orand.queries.question import Question
from orand.runtime.clock import off_the_clock
from orand.solvers.inquiry import Inquiry
from orand.solvers.options import Options, RowOptions, whole_number
from orand.solvers.sums.sample import METHODS, draw_samples

if TYPE_CHECKING:
    from orand.batch.batches import Batched
    from orand.batch.series.asking import SeriesQuery
    from orand.solvers.compiled import DiagramQuery


@dataclass(frozen=True)
class Sample(Question[Network | CNF, Samples]):
    name, methods = "sample", METHODS
    models, needs = (CNF, Network, DecisionDiagram), "a CNF or a network"

    n: int

    @property
    def draws(self) -> int:
        return self.n

    def solve(self, model: Network | CNF, evidence: Evidence, inquiry: Inquiry) -> Samples:
        return draw_samples(model, evidence, self.n, inquiry)

    def compiled(self, diagram: "DiagramQuery") -> Samples:
        return diagram.sample(self.n)

    def along(self, series: "SeriesQuery") -> RowsAnswer:
        return series.sample(self.n)

    def batched(
        self, network: MarkovNetwork, shared: Evidence, inquiry: Inquiry
    ) -> "Batched | None":
        with off_the_clock():
            from orand.batch.worlds import Draws
        return Draws(network, shared, self.n, inquiry.budget.seed)


@overload
def sample(model: Model, n: int = 1, **options: Unpack[Options]) -> Samples: ...
@overload
def sample(model: Model, n: int = 1, **options: Unpack[RowOptions[Rows]]) -> RowsAnswer: ...
@overload
def sample(model: Model, n: int = 1, **options: Unpack[RowOptions[F]]) -> F: ...
def sample(model: Model, n: int = 1, **options: Any) -> Samples | ByRows:
    """Draw independent worlds from the posterior.

    Parameters
    ----------
    model
        A CNF, a network of any kind or a compiled diagram. Worlds have the weights that `count`
        adds up, so all the solutions of a constraint or cost network weigh the same.
    n
        How many to draw. If the time runs out there are fewer, and the status is not "exact".
    **options
        `given`, `time` and the other keywords of `orand.Options`.

    Returns
    -------
    Samples
        A sequence of assignments, of only the shown variables if a CNF is projected. Where exact
        draws are out of reach they have `weights`, and the status is "estimated". A table of
        evidence gives `n` lines for each row.

    Examples
    --------
    >>> clinic = orand.load("examples/clinic.bif")
    >>> [world["cough"] for world in orand.sample(clinic, 2, given="cough=yes")]
    ['yes', 'yes']
    """
    return Sample(whole_number("n", n, 0)).ask(model, options)
