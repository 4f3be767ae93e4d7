"""Marginal MAP: the likeliest states of some variables, with the others summed out."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self, Unpack, overload

from orand.batch.rows import ByRows, F, RowsAnswer
from orand.formats.rows import Rows
from orand.model.answers import ExplanationAnswer
from orand.model.cnf import CNF
from orand.model.evidence import Evidence
from orand.model.networks import MarkovNetwork, Model
from orand.model.variables import Name
from orand.queries.optimum import Optimum, Start
from orand.runtime.arrays import ints
from orand.runtime.clock import off_the_clock
from orand.solvers.inquiry import Inquiry
from orand.solvers.marginal_map import METHODS, marginal_map
from orand.solvers.options import Options, RowOptions
from orand.solvers.sums.hub import network_of

if TYPE_CHECKING:
    from orand.batch.batches import Batched


@dataclass(frozen=True)
class Mmap(Optimum[MarkovNetwork | CNF, ExplanationAnswer]):
    name, methods, models = "mmap", METHODS, (MarkovNetwork, CNF)

    variables: Iterable[Name] | Name

    def checked(self, model: Model, evidence: Evidence) -> Self:
        return replace(self, variables=[*model.variables.each_name(sorted(self.chosen(model)))])

    def chosen(self, model: Model) -> list[int]:
        return model.variables.indices(self.variables)

    def solve(
        self, model: MarkovNetwork | CNF, evidence: Evidence, inquiry: Inquiry
    ) -> ExplanationAnswer:
        wanted = ints(self.chosen(model))
        return marginal_map(network_of(model), evidence, wanted, self.top, inquiry)

    def batched(
        self, network: MarkovNetwork, shared: Evidence, inquiry: Inquiry
    ) -> "Batched | None":
        with off_the_clock():
            from orand.batch.worlds import MarginalMap
        return MarginalMap(network, shared, ints(self.chosen(network)))


@overload
def mmap(
    model: Model,
    variables: Iterable[Name] | Name,
    top: int = 1,
    *,
    start: Start = None,
    on_solution: Callable[[ExplanationAnswer], object] | None = None,
    **options: Unpack[Options],
) -> ExplanationAnswer: ...
@overload
def mmap(
    model: Model,
    variables: Iterable[Name] | Name,
    top: int = 1,
    **options: Unpack[RowOptions[Rows]],
) -> RowsAnswer: ...
@overload
def mmap(
    model: Model, variables: Iterable[Name] | Name, top: int = 1, **options: Unpack[RowOptions[F]]
) -> F: ...
def mmap(
    model: Model,
    variables: Iterable[Name] | Name,
    top: int = 1,
    *,
    start: Start = None,
    on_solution: Callable[[ExplanationAnswer], object] | None = None,
    **options: Any,
) -> ExplanationAnswer | ByRows:
    """Find the likeliest states of some variables, with all the others summed out.

    Parameters
    ----------
    model
        A Bayesian or Markov network, or a CNF.
    variables
        The name of the variable whose state is wanted, or a list of names.
    top
        How many of the best assignments to list.
    start
        A first assignment, whole or partial: a dict, or an earlier answer. The result is no worse
        than it. One that is infeasible is passed over, as `stats["start"]` then says.
    on_solution
        A function that gets the answer so far whenever a better assignment is found. If it
        returns True, the search stops there.
    **options
        `given`, `time` and the other keywords of `orand.Options`.

    Returns
    -------
    ExplanationAnswer
        `assignment` has a state for each of the variables, `log10` is its exact joint weight with
        the evidence, and `top` is the list. A table of evidence gives a table.

    Examples
    --------
    >>> clinic = orand.load("examples/clinic.bif")
    >>> orand.mmap(clinic, ["flu", "bronchitis"], given="fever=high").assignment
    {'flu': 'yes', 'bronchitis': 'no'}
    """
    return Mmap(variables, top=top, start=start, on_solution=on_solution).ask(model, options)
