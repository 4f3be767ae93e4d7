"""Where jobs run: in this thread, or on an executor. All scheduling is the executor's own."""

import concurrent.futures as futures
import logging
import queue
import uuid
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any, TypeAlias

from orand.model.errors import InputError
from orand.parallel.settings import settings
from orand.runtime.budget import Budget, work_in
from orand.runtime.engine import Engine, Task
from orand.runtime.memory import LEAST_CAP
from orand.solvers.inquiry import abandoned, lenient
from orand.solvers.options import Options

log = logging.getLogger("orand.cluster")

Receiver: TypeAlias = Callable[[Any], None]  # of a job's result, or of None if it was lost
Job: TypeAlias = Callable[[Any, Options, Receiver | None], Engine[Any]]  # given the problem

_LOOK = 0.02  # seconds between looks at the limits
_WAY_BACK = 0.9  # of the time left, that a job may take
_MOST_LOSSES = 8  # in a row, for each worker


class Pool:
    """A pool that runs one job at a time in this process, with all the threads."""

    size = 1

    def __init__(self, problem: Any, budget: Budget) -> None:
        self._problem, self._budget = problem, budget
        self._here: list[tuple[Task[Any], Receiver]] = []
        self.first = min(settings.first_alone, work_in(budget.time / 4))

    @property
    def running(self) -> int:
        return len(self._here)

    def work_left(self) -> float:
        """Return the work that each worker can still do within the time limit."""
        return self._budget.work_left()

    def start(self, job: Job, receive: Receiver) -> None:
        budget = self._budget
        options = self._options(budget.left(), budget.memory_cap, budget.threads)
        self._here.append((Task(job(self._problem, options, receive)), receive))

    def step(self) -> Engine[None]:
        """Run or wait for a moment. Results are received only during this."""
        if self._here and (yield from self._here[0][0].advance(1)):
            task, receive = self._here.pop(0)
            receive(task.result)
            yield 1_000_000

    def close(self) -> None:
        for task, _ in self._here:
            task.close()

    def _options(self, seconds: float, memory: int | None, threads: int) -> Options:
        return Options(time=max(seconds, 0), memory=memory, threads=threads, seed=self._budget.seed)


def work(
    problem: Any, job: Job, options: Options, unwanted: Callable[[], bool], capped: bool
) -> Any:
    """Run a job on a worker. Unless the user has `capped` the memory, no model is refused."""
    token, other = abandoned.set(unwanted), lenient.set(not capped)
    try:
        with closing(job(problem, options, None)) as engine:
            while not unwanted():
                next(engine)
    except StopIteration as stop:
        return stop.value
    finally:
        abandoned.reset(token)
        lenient.reset(other)
    return None


@dataclass
class _Cargo:
    problem: Any
    capped: bool
    unwanted: bool = False  # which only threads of the client's own process can see


_held: dict[str, _Cargo] = {}  # by a worker: the last problem that it was sent
_MISSING = "missing"


def _work_on_held(name: str, cargo: _Cargo | None, job: Job, options: Options) -> Any:
    """Run a job, or say that this worker lacks the problem; executors cannot address workers."""
    if cargo is not None:
        _held.clear()
        _held[name] = cargo
    if (held := cargo or _held.get(name)) is None:
        return _MISSING
    return work(held.problem, job, options, lambda: held.unwanted, held.capped)


class ExecutorPool(Pool):
    """A pool on an executor. Each job has one thread, and an equal share of the memory."""

    _loss: tuple[type[BaseException], ...] = ()  # of a job, after which the executor goes on

    def __init__(self, problem: Any, budget: Budget, executor: futures.Executor) -> None:
        super().__init__(problem, budget)
        self._executor: futures.Executor | None = executor
        self._name, self._cargo = uuid.uuid4().hex, _Cargo(problem, budget.memory_cap is not None)
        self._away: dict[futures.Future[Any], tuple[Job, Receiver]] = {}
        self._back: queue.SimpleQueue[futures.Future[Any]] = queue.SimpleQueue()
        self._losses = 0
        self.size = getattr(executor, "_max_workers", None) or budget.threads
        self.first = min(self.first, settings.first_shared)

    @property
    def running(self) -> int:
        return len(self._away) + len(self._here)

    def start(self, job: Job, receive: Receiver, with_problem: bool = False) -> None:
        try:
            if self._executor is None:
                return super().start(job, receive)
            options = self._options(_WAY_BACK * self._budget.left() - 2 * _LOOK, self._memory(), 1)
            future = self._submit(self._executor, job, options, with_problem)
        except futures.BrokenExecutor as error:
            return self._go_on_alone(job, receive, error)
        except RuntimeError as error:  # it has been shut down
            raise InputError(f"the executor takes no work: {error}") from None
        self._away[future] = job, receive
        return future.add_done_callback(self._back.put)

    def _memory(self) -> int | None:
        return max(self._budget.memory // self.size, LEAST_CAP)

    def _submit(
        self, executor: futures.Executor, job: Job, options: Options, with_problem: bool
    ) -> "futures.Future[Any]":
        cargo = self._cargo if with_problem else None
        return executor.submit(_work_on_held, self._name, cargo, job, options)

    def step(self) -> Engine[None]:
        if not self._away:
            yield from super().step()
            return
        try:
            future = self._back.get(timeout=_LOOK)
        except queue.Empty:
            pass
        else:
            self._unpack(future, *self._away.pop(future))
        yield 1_000_000

    def _unpack(self, future: "futures.Future[Any]", job: Job, receive: Receiver) -> None:
        if future.cancelled():
            raise InputError("the executor was closed, or contact with the cluster was lost")
        error = future.exception()
        if isinstance(error, futures.BrokenExecutor):
            self._go_on_alone(job, receive, error)
        elif isinstance(error, ImportError):
            raise InputError(f"every worker needs the same version of Orand installed: {error}")
        elif isinstance(error, self._loss):
            self._losses += 1
            if self._losses > _MOST_LOSSES * self.size:
                raise InputError(f"the workers keep dying: {error}")
            receive(None)
        elif future.result() == _MISSING:
            self.start(job, receive, with_problem=True)
        else:
            self._losses = 0
            receive(future.result())

    def _go_on_alone(self, job: Job, receive: Receiver, error: BaseException) -> None:
        if self._executor is not None:
            log.warning("orand: the executor is broken (%s); going on without it", error)
        self._executor, self.size = None, 1
        super().start(job, receive)

    def close(self) -> None:
        self._cargo.unwanted = True
        _held.pop(self._name, None)
        for future in self._away:
            future.cancel()
        super().close()
