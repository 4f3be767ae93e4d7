"""The engine of a question by rows: each kind of row once, in batches where that is quicker."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Protocol

import numpy as np

from orand.batch.batches import Batched, groups, in_batches
from orand.batch.intake import Intake
from orand.batch.lines import label_of, line_of
from orand.batch.repeats import kinds_of
from orand.batch.rows import ByRows, RowsAnswer
from orand.batch.sheet import Sheet
from orand.formats.rows import Observations, Rows
from orand.model.answers import Status
from orand.model.cnf import CNF
from orand.model.columns import Cells
from orand.model.errors import ImpossibleEvidence
from orand.model.evidence import Evidence
from orand.model.networks import Model, Network
from orand.problem.penalties import fits_one_scale
from orand.runtime.arrays import Numbers, full
from orand.runtime.engine import Engine
from orand.runtime.lazy import cached_property
from orand.runtime.memory import DoesNotFit
from orand.solvers.inquiry import Inquiry
from orand.solvers.options import Options
from orand.solvers.sums.hub import ELIMINATING, network_of

_LEAST_TIME = 0.1  # seconds for a row, while so many are left
_BOOKKEEPING = 16  # bytes a row
_PASSING = 1 << 22  # bytes, for a stretch of rows or a small batch
_BYTES_AN_ENTRY, _BYTES_A_PLACE = 56, 200  # of the model's tables and scopes, while conditioned


class RowQuestion(Protocol):
    """What this package needs of a question; `queries.question.Question` explains each part."""

    batches: ClassVar[tuple[type[Model], ...]]

    @property
    def draws(self) -> int | None: ...

    def batched(self, network: Any, shared: Evidence, inquiry: Inquiry) -> Batched | None: ...

    def ask(self, model: Model, options: Mapping[str, Any]) -> Any: ...


class Asking:
    """Puts a question to each row of a table, which all have the `shared` evidence too."""

    def __init__(
        self,
        question: RowQuestion,
        model: Model,
        shared: Evidence,
        table: Intake,
        options: Options,
        inquiry: Inquiry,
    ) -> None:
        self._question, self._model, self._shared = question, model, shared
        self._table, self._options, self.inquiry = table, dict[str, Any](options), inquiry
        inquiry.gap = 0  # the gap is that of each row
        self._count = table.count
        self._draws = question.draws
        self.lines_each = 1 if self._draws is None else self._draws
        self._reserve((_BOOKKEEPING + self.lines_each) * self._count)
        self._sheet = Sheet(self._count * self.lines_each, self._reserve)
        self._places: Numbers | None = None  # of each row in the sheet, if rows repeat
        if inquiry.division:
            inquiry.division.open(self._rows)

    def run(self) -> ByRows:
        """A data frame gives a frame of the same library, and `Rows` give a `RowsAnswer`."""
        answer = self.inquiry.run(self.engine(), self.bounds, self.answer)
        if isinstance(self._table.table, Rows):
            return answer
        frame: ByRows = self._table.framed(answer.columns, answer.lines_each)
        return frame

    @cached_property
    def _rows(self) -> Rows:
        rows = self._table.rows(self._model.variables)
        self._reserve(rows.nbytes)
        return rows

    def _reserve(self, held: float) -> None:
        if self.inquiry.cap is None and held > self.inquiry.budget.memory:
            raise DoesNotFit(f"the answers to these rows need {held / 2**20:,.0f} MB of memory")
        self.inquiry.reserve(held, _PASSING)

    def engine(self) -> Engine[None]:
        inquiry, table = self.inquiry, self._rows.observations(self._model.variables)
        if inquiry.division:
            yield from inquiry.division.rows(self._rows, self._sheet.write_line)
            return
        rows = np.arange(self._count, dtype=np.uint32)
        if not self._sheet.length:  # one row is asked all the same, to learn the headings
            self._sheet, self._places = Sheet(self._draws or 1, self._reserve), rows[:0]
            self._ask(full(len(table.variables), -1), table, 0, inquiry.budget.left())
            return
        if self._draws is None:
            rows, places = kinds_of(self._count, len(table.variables), table.states)
            if len(rows) < self._count:
                self._sheet, self._places = Sheet(len(rows), self._reserve), places
            del places
        question = self._batched()
        left = []
        for lines in groups(table, rows) if question else [np.arange(len(rows), dtype=np.uint32)]:
            batch = table, rows, lines, inquiry.budget, self._sheet.write
            if not (question and (yield from in_batches(question, *batch))):
                left.append(lines)
        del question
        waiting = sum(map(len, left))
        for lines in left:
            for line in map(int, lines):
                states = table.states(rows[line : line + 1])[:, 0]
                self._ask(states, table, line, inquiry.budget.left() / waiting)
                waiting -= 1
                yield 1_000_000

    def _batched(self) -> Batched | None:
        model, inquiry = self._model, self.inquiry
        if inquiry.method not in ELIMINATING or not isinstance(model, self._question.batches):
            return None
        if isinstance(model, CNF) and model.shown is None and not model.soft.number:
            model = network_of(model)
        # Which masks or penalties count depends on the row.
        if not (isinstance(model, Network) and fits_one_scale(model)):
            return None
        tables = model.tables
        needed = _BYTES_AN_ENTRY * len(tables.values) + _BYTES_A_PLACE * len(tables.scope)
        if needed > inquiry.budget.memory:
            return None
        return self._question.batched(model, self._shared, inquiry)

    def _ask(self, states: Numbers, table: Observations, line: int, seconds: float) -> None:
        """Ask one row by itself. If its time is up it takes a moment, and gets trivial bounds."""
        variables, budget = self._model.variables, self.inquiry.budget
        observed = {
            variables.name(variable): variables.states(variable)[state]
            for variable, state in zip(table.variables.tolist(), states.tolist())
            if state >= 0
        }
        least = min(budget.left(), _LEAST_TIME)
        options = self._options | {
            "given": [*self._options["given"], observed],
            "time": None if seconds == math.inf else max(seconds, least, 0),
            "memory": budget.memory_cap,
            "progress": None,
        }
        if self._draws is not None:
            options["seed"] = budget.seed * self._count + line
        try:
            answer = self._question.ask(self._model, options)
        except ImpossibleEvidence:
            for draw in range(self.lines_each):
                self._sheet.write_line(line * self.lines_each + draw, {"status": "impossible"})
            return
        if self._draws is None:
            self._sheet.write_line(line, line_of(answer))
        else:
            self._sheet.write(line * self._draws + np.arange(len(answer)), _drawn(answer))

    def bounds(self) -> tuple[float, float]:
        """Return the lines done and the lines in all, which stand for the bounds in progress."""
        return self._sheet.written, self._sheet.length

    def answer(self) -> RowsAnswer:
        columns = self._sheet.columns(self._places)
        variables = self._model.variables
        for variable in variables.typed:
            label = label_of(variables.name(variable))
            if label in columns and columns[label].labels is not None:
                columns[label] = columns[label].with_states(variables.values(variable))
        cells = columns["status"]
        assert cells.labels is not None
        seen = {label for k, label in enumerate(cells.labels) if len(cells) and k in cells.values}
        status: Status = "bounded" if seen & {"bounded", "skipped"} else "exact"
        return RowsAnswer(
            status="estimated" if "estimated" in seen else status,
            columns=self._table.laid_out(columns, self.lines_each),
            lines_each=self.lines_each,
            stats={"rows": self._count},
        )


def _drawn(samples: Any) -> Mapping[str, Cells]:
    cells = {"status": Cells(np.zeros(len(samples), np.uint8), [samples.status])}
    variables = samples.variables
    for name, states, column in zip(variables.names, variables.each_states(), samples.states.T):
        cells[label_of(name)] = Cells(column, states)
    return cells if samples.weights is None else cells | {"weight": Cells(samples.weights)}
