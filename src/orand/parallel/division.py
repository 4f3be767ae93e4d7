"""What a question calls in place of its own engine, when it has an executor or a checkpoint."""

import math
import os
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Protocol

import numpy as np

from orand.batch.asking import RowQuestion
from orand.formats.rows import Rows
from orand.model.errors import InputError
from orand.model.evidence import Evidence
from orand.model.networks import Model
from orand.model.tables import Tables
from orand.parallel import labels, version_one
from orand.parallel.attempts import Attempt, Problem
from orand.parallel.checkpoint import Checkpoint
from orand.parallel.executors import checked, open_pool
from orand.parallel.frontier import Frontier, Tally
from orand.parallel.identity import digest, identity
from orand.parallel.optima import Best, Optimum
from orand.parallel.row_blocks import Asked, RowBlocks
from orand.parallel.totals import Count, Scale, Sum, Total
from orand.problem.knapsacks import Program
from orand.problem.maxsat import MaxSat
from orand.problem.problem import Problem as Simplified
from orand.problem.restriction import Restriction
from orand.propagation.weighted_clauses import WeightedClauses
from orand.records.incumbent import Incumbent
from orand.records.sum_record import SumRecord
from orand.runtime.arrays import Flags, Ints, ints, runs, starts, zeros
from orand.runtime.engine import Engine, finish
from orand.solvers.inquiry import Inquiry
from orand.solvers.options import Options


class DividedQuestion(RowQuestion, Protocol):
    name: ClassVar[str]

    def arguments(self, model: Model) -> dict[str, Any]: ...


class Division:
    """The `solvers.division.Divider` of one question."""

    def __init__(
        self,
        question: DividedQuestion,
        model: Model,
        evidence: Evidence,
        options: Options,
        inquiry: Inquiry,
    ) -> None:
        self._question, self._model, self._evidence = question, model, evidence
        self._states = int(model.variables.state_start[-1])
        self._given: Any = options.get("given")
        self._budget, self._stats = inquiry.budget, inquiry.stats
        self._executor, self._path = checked(options.get("executor")), options.get("checkpoint")
        self._gap = inquiry.gap
        self._checkpoint: Checkpoint | None = None
        if not isinstance(self._path, str | os.PathLike | None) or self._path == "":
            raise InputError(f"checkpoint must be the path of a file, not {self._path!r}")

    def open(self, rows: Rows | None = None) -> None:
        if self._path is None or self._checkpoint:
            return
        name, model = self._question.name, self._model
        asked = self._question.arguments(model), model, self._evidence, rows
        self._checkpoint = Checkpoint(
            self._path,
            name if rows is None else f"{name} by rows",
            identity(*asked),
            version_one.identities(name, *asked),
        )

    def minimise(
        self, costs: Tables | MaxSat | Program, incumbent: Incumbent, allowed: Flags | None = None
    ) -> Engine[None]:
        own = len(self._model.variables)
        problem, best = Optimum(costs, allowed, incumbent, self._states), Best(incumbent, own)
        stored = self._stored()
        for world in stored["worlds"] if stored else ():
            incumbent.offer(self._extended(problem, world[:own], incumbent.top))
        encoding = digest(costs, incumbent.top, incumbent.granule)
        earlier = (incumbent.top, incumbent.granule) if best.is_faithful else None
        return self._divide(problem, best, encoding, earlier)

    def _extended(self, problem: Optimum, world: list[int], top: int) -> Ints:
        """Return a stored world with the states of the auxiliary variables that it implies."""
        padded = np.append(ints(world), zeros(len(problem.sizes) - len(world)))
        if len(padded) == len(world):
            return padded
        attempt = Attempt(tuple(enumerate(world)), top, math.inf)
        found = finish(attempt(problem, Options(seed=0, threads=1), None)).found
        return found.worlds[0] if found.worlds else padded

    def sum(
        self, problem: Simplified, record: SumRecord, wanted: Ints | None, stage: Ints | None
    ) -> Engine[None]:
        tables, states = problem.tables, labels.restricted(problem.origin, self._states)
        part = digest(problem.origin.variables[labels.splittable(states, tables.sizes)])
        scale = Scale(problem.constant, None if problem.is_whole else part)
        if wanted is not None:
            asked = states[runs(starts(tables.sizes), wanted)[1]]
            scale = scale._replace(states=states.tolist(), wanted=asked.tolist())
        total, pieces = Total(record, scale), Sum(tables, wanted, stage, states)
        yield from self._divide(pieces, total, digest(tables), tables[:-1])
        if total.is_closed(whole := total.whole):
            back = record.wants_marginals and whole.upper > -math.inf
            record.prove(whole.estimate, whole.posterior[2].clip(0, 1) if back else None)

    def count(
        self,
        formula: WeightedClauses,
        record: SumRecord,
        encoded_from: tuple[Restriction, Ints] | None = None,
    ) -> Engine[None]:
        states = labels.leading(2 * len(formula.shown), self._states)
        if encoded_from:
            origin, literal = encoded_from
            own = labels.restricted(origin, self._states)
            states = labels.of_literals(own, literal, len(formula.shown))
        total = Total(record, Scale())
        yield from self._divide(Count(formula, states), total, digest(formula), formula.clauses)
        if total.whole.number is not None and record.whole:
            record.prove_number(total.whole.number)
        elif total.whole.number is not None:
            record.prove(total.whole.estimate)

    def rows(self, rows: Rows, write: Callable[[int, Mapping[str, Any]], None]) -> Engine[None]:
        blocks = RowBlocks(rows, write)
        if stored := self._stored():
            blocks.restore(stored)
        asked = Asked(self._question, self._model, self._given, self._gap)
        return self._run(blocks, asked, blocks.to_json)

    def _stored(self) -> Any:
        """Return the checkpoint's finished work, if there is any."""
        if stored := self._checkpoint and self._checkpoint.stored:
            self._stats["resumed"] = True
        return stored

    def _divide(self, problem: Problem, tally: Tally, encoding: str, earlier: Any) -> Engine[None]:
        """`encoding` is a digest of the problem, and `earlier` is what version 1 hashed of it."""
        frontier = Frontier(problem, tally, self._stats)
        if self._checkpoint and (stored := self._stored()):
            if self._checkpoint.version > 1:
                frontier.restore(stored, stored["encoding"] == encoding)
            elif nodes := version_one.nodes(stored, problem, earlier):
                frontier.restore(tally.terms() | {"nodes": nodes}, same=True)
            elif not stored["worlds"]:
                raise self._checkpoint.refusal("has bounds that this release cannot vouch for")
        return self._run(frontier, problem, lambda: {"encoding": encoding, **frontier.to_json()})

    def _run(
        self, work: Frontier | RowBlocks, problem: Any, state: Callable[[], Any]
    ) -> Engine[None]:
        checkpoint = self._checkpoint
        try:
            with open_pool(self._executor, problem, self._budget) as pool:
                for step in work.run(pool):
                    self._stats["workers"] = pool.size
                    if checkpoint:
                        checkpoint.save_if_due(state)
                    yield step
        finally:
            if checkpoint:
                checkpoint.save(state())
