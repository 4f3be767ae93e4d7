"""Rows of evidence in blocks, which grow until each takes about a second."""

import functools
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from orand.batch.asking import RowQuestion
from orand.batch.rows import RowsAnswer
from orand.formats.rows import Rows
from orand.model.columns import as_names
from orand.model.networks import Model
from orand.parallel.pools import Pool, Receiver
from orand.runtime.engine import Engine
from orand.solvers.options import Options

_SECONDS = 1.0
_GROWTH = 8
_FINAL = ("exact", "impossible", "infeasible")  # a later run may do better on any other row


class Asked(NamedTuple):
    question: RowQuestion
    model: Model
    shared: list[Any]  # evidence
    gap: float


@dataclass
class _Block:
    rows: Rows
    share: float  # of the time that is left
    least: float  # seconds, if so many are left

    def __call__(self, asked: Asked, options: Options, _: Receiver | None) -> Engine[RowsAnswer]:
        yield 0
        left = options["time"] or 0
        time, given = max(self.share * left, min(self.least, left)), [self.rows, *asked.shared]
        own = {**options, "time": time, "gap": asked.gap, "given": given}
        answer: RowsAnswer = asked.question.ask(asked.model, own)
        return answer


class RowBlocks:
    def __init__(self, rows: Rows, write: Callable[[int, Mapping[str, Any]], None]) -> None:
        self._rows, self._write = rows, write
        self._finished: dict[int, dict[str, Any]] = {}
        self._waiting: deque[int] = deque()
        self._length, self._least = 1.0, _SECONDS / 4

    def run(self, pool: Pool) -> Engine[None]:
        self._waiting.extend(row for row in range(self._rows.count) if row not in self._finished)
        while self._waiting or pool.running:
            while self._waiting and pool.running < pool.size:
                turn = -(-len(self._waiting) // pool.size)
                chosen = [self._waiting.popleft() for _ in range(min(int(self._length), turn))]
                block = _Block(self._some(chosen), len(chosen) / turn, self._least)
                pool.start(block, functools.partial(self._receive, chosen))
            yield from pool.step()

    def _some(self, chosen: list[int]) -> Rows:
        columns = [column._replace(codes=column.codes[chosen]) for column in self._rows.columns]
        return Rows(columns, len(chosen))

    def _receive(self, chosen: list[int], answer: RowsAnswer | None) -> None:
        if answer is None:
            self._waiting.extendleft(reversed(chosen))
            self._length = 1.0
            return
        self._length = max(len(chosen) * min(_SECONDS / (answer.seconds + 1e-9), _GROWTH), 1)
        for row, cells in zip(chosen, zip(*map(as_names, answer.columns.values()))):
            self._take(row, dict(zip(answer.columns, cells)))
        statuses = answer.columns["status"]
        if skipped := [row for row, status in zip(chosen, statuses) if status == "skipped"]:
            self._waiting.extend(skipped)
            self._least = max(self._least, 2 * answer.seconds)

    def _take(self, row: int, cells: dict[str, Any]) -> None:
        if cells["status"] != "skipped":
            self._write(row, cells)
        if cells["status"] in _FINAL:
            self._finished[row] = {
                label: cell
                for label, cell in cells.items()
                if cell is not None or not label.endswith(("lower", "upper"))
            }

    def to_json(self) -> dict[str, Any]:
        return {"rows": list(self._finished.items())}

    def restore(self, stored: dict[str, Any]) -> None:
        for row, cells in stored["rows"]:
            self._take(row, cells)
