"""Which kernels a question is likely to wait for next, so that idle cores can compile them.

Each line of `routes.txt` names a question, and then the kernels that one run of it could not do
without, in order. `python -m benchmarks.first_run --record` writes it. A forecast that is wrong or
out of date costs only time.
"""

import functools
import logging
import time
from collections import defaultdict
from pathlib import Path

from orand.runtime import compile_queue, tiers

ROUTES = Path(__file__).with_name("routes.txt")

_MISFIT = 0.1  # a route's weight falls so much for each kernel that was needed and is not on it
_LIKELY = 0.3
_BETWEEN_REPORTS = 2.0  # seconds

_report_at = [0.0]
log = logging.getLogger("orand.kernels")


@functools.cache
def routes() -> list[list[str]]:
    return [line.split() for line in ROUTES.read_text().splitlines()]


def likely(question: str, needed: list[str]) -> list[str]:
    """Return the other jobs of the routes that are most like this one, the soonest first."""
    known, total = {question, *needed}, 0.0
    chance: dict[str, float] = defaultdict(float)
    distance: dict[str, float] = defaultdict(float)
    for route in routes():
        total += (weight := _MISFIT ** len(known.difference(route)))
        for place, job in enumerate(job for job in route[1:] if job not in known):
            chance[job] += weight
            distance[job] += weight * place
    found = [job for job in chance if chance[job] > _LIKELY * total]
    return sorted(found, key=lambda job: (1 + distance[job] / chance[job]) / chance[job])


def wait_for(job: str) -> None:
    """Take a job that this process cannot go on without, and queue those that may follow it."""
    question = tiers.state.question
    question.needed.append(job)
    compile_queue.withdraw(job)
    before, question.guessed = question.guessed, likely(question.name, question.needed)
    for dropped in set(before) - set(question.guessed):
        compile_queue.forget(dropped)
    compile_queue.put(question.guessed)
    compile_queue.start_compilers()
    if time.monotonic() > _report_at[0]:
        _report_at[0] = time.monotonic() + _BETWEEN_REPORTS
        done, left = len(question.needed), len(question.guessed)
        log.warning("orand: compiling kernels on first use: %d of about %d", done, done + left)
