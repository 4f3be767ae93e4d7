"""What a question declares, and the one dispatcher that chooses how it is answered."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from orand.batch.rows import ByRows, take_table
from orand.model.answers import Answer
from orand.model.cnf import CNF
from orand.model.diagram import DecisionDiagram
from orand.model.dynamic import DynamicNetwork, unrolled
from orand.model.errors import InputError
from orand.model.evidence import Evidence, evidence_of
from orand.model.networks import MarkovNetwork, Model
from orand.runtime.clock import now, off_the_clock
from orand.runtime.tiers import Accounting
from orand.solvers.inquiry import Inquiry, expect_model
from orand.solvers.options import Options, indivisible, intervening, is_divided

if TYPE_CHECKING:
    from orand.batch.batches import Batched
    from orand.batch.series.asking import SeriesQuery
    from orand.solvers.compiled import DiagramQuery

M = TypeVar("M", bound=Model)
A = TypeVar("A", bound=Answer)


@dataclass(frozen=True)
class Question(ABC, Generic[M, A]):
    """A question about a model of type `M`, whose answer has the type `A`.

    A subclass's fields are the user's arguments. It sets the class attributes and writes `solve`;
    the other methods are optional. It is pickled for workers, so it holds no model.
    """

    name: ClassVar[str]
    models: ClassVar[tuple[type[Model], ...]] = (MarkovNetwork, CNF, DecisionDiagram)
    needs: ClassVar[str] = "a Bayesian or Markov network, or a CNF"  # those models, in words
    methods: ClassVar[tuple[str, ...]] = ()  # besides "auto"
    batches: ClassVar[tuple[type[Model], ...]] = (MarkovNetwork, CNF)  # those that `batched` takes
    takes_rows: ClassVar[bool] = True  # False if its answer is no line of a table
    divisible: ClassVar[bool] = False  # whether its solver heeds `inquiry.division`

    @abstractmethod
    def solve(self, model: M, evidence: Evidence, inquiry: Inquiry) -> A:
        """Return the answer, which comes from `inquiry.run`."""

    def checked(self, model: Model, evidence: Evidence) -> "Question[Any, A]":
        """Refuse arguments that do not suit the model, and return the question to put to it."""
        return self

    def compiled(self, diagram: "DiagramQuery") -> A:
        """Return the answer from a compiled diagram, if `models` lists those."""
        raise InputError(f"{self.name} has no form for a compiled diagram")

    def along(self, series: "SeriesQuery") -> Answer:
        """Return the answer about a time series of a dynamic network."""
        raise InputError(f"{self.name} takes no series; marginals, mpe, partition and sample do")

    def batched(self, network: Any, shared: Evidence, inquiry: Inquiry) -> "Batched | None":
        """Return the form that answers many rows in one elimination; None asks each in turn.

        `network` is a model that `batches` lists, with a CNF made into a Markov network.
        """
        return None

    @property
    def draws(self) -> int | None:
        """The number of random worlds in the answer to a row, or None if it is one line."""
        return None

    def arguments(self, model: Model) -> dict[str, Any]:
        """Return what tells this question from others of its name, for a checkpoint."""
        return dict(vars(self))

    def ask(self, model: Model, options: Mapping[str, Any]) -> A | ByRows:
        """Check the model, the arguments and the options, and answer in the form that suits."""
        with Accounting(self.name):
            return self._ask(model, options)

    def _ask(self, model: Model, options: Mapping[str, Any]) -> A | ByRows:
        if isinstance(model, DynamicNetwork) and options.get("series") is not None:
            with off_the_clock():
                from orand.batch.series.asking import ask_series
            answer: A | ByRows = ask_series(self.name, self.along, model, options)
            return answer
        started, model = now(), unrolled(model)
        table, shared = take_table(options)
        if table is not None and not self.takes_rows:
            raise InputError(f"{self.name} takes one piece of evidence, not a table of rows")
        expect_model(self.name, model, self.models, self.needs)
        model, shared = intervening(model, shared)
        evidence = evidence_of(model.variables, shared.get("given"))
        question = self.checked(model, evidence)
        inquiry = question._inquiry(model, shared, by_rows=table is not None)
        inquiry.budget.started = started
        if is_divided(shared):
            with off_the_clock():
                from orand.parallel.division import Division
            inquiry.division = Division(question, model, evidence, shared, inquiry)
        if table is not None:
            with off_the_clock():
                from orand.batch.asking import Asking
            return Asking(question, model, evidence, table, shared, inquiry).run()
        return question.answer(model, evidence, inquiry)

    def answer(self, model: Any, evidence: Evidence, inquiry: Inquiry) -> A:
        """Return the answer under one piece of evidence, from a diagram or by the solver."""
        if isinstance(model, DecisionDiagram):
            with off_the_clock():
                from orand.solvers.compiled import on_diagram
            return on_diagram(self.compiled, model, evidence, inquiry)
        return self.solve(model, evidence, inquiry)

    def _inquiry(self, model: Model, options: Options, by_rows: bool) -> Inquiry:
        if isinstance(model, DecisionDiagram):
            if is_divided(options):
                raise indivisible("a compiled diagram")
            return Inquiry(f"{self.name} of a compiled diagram", options)
        # Rows are divided into blocks, which needs no help from the question's solver.
        divisible = self.draws is None if by_rows else self.divisible
        return Inquiry(self.name, options, self.methods, divisible)
