"""From the `executor` that a user gives to the pool that runs jobs on it."""

import concurrent.futures as futures
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from orand.model.errors import InputError
from orand.parallel.pools import ExecutorPool, Pool
from orand.runtime.budget import Budget
from orand.runtime.clock import off_the_clock


def checked(executor: Any) -> Any:
    """Return the executor, or refuse what cannot be one."""
    dask = getattr(sys.modules.get("distributed"), "Client", str)
    if not isinstance(executor, futures.Executor | dask | str | None):
        raise InputError(
            "executor must be a Dask client, a scheduler's address or a concurrent.futures"
            f" executor, not {type(executor).__name__}"
        )
    return executor


@contextmanager
def open_pool(executor: Any, problem: Any, budget: Budget) -> Iterator[Pool]:
    """Give a pool whose jobs are handed the problem. Without an executor they run here."""
    with ExitStack() as stack:
        if checked(executor) is None:
            pool = Pool(problem, budget)
        elif isinstance(executor, futures.Executor):
            pool = ExecutorPool(problem, budget, executor)
        else:
            try:
                with off_the_clock():
                    from orand.parallel.dask_pool import DaskPool, connect
            except ImportError:
                raise InputError("a cluster needs Dask: install the extra orand[cluster]") from None
            if isinstance(executor, str):
                executor = stack.enter_context(closing(connect(executor, budget)))
            pool = DaskPool(problem, budget, executor)
        yield stack.enter_context(closing(pool))
