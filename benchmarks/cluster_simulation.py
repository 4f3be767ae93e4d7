"""The speed-up on many workers, simulated from the processor times of real subproblems.

python -m benchmarks.cluster_simulation sum --workers 64

The product's own frontier runs against imagined workers. A subproblem is really solved, here and
one at a time, but its result is held back until an imagined clock has advanced by its processor
time, so a worker knows only the solutions that would have reached it. The clock also counts the
client's own processor time, from the call of the question on, and a fixed price for each message.
Starting the workers and sending the model are left out.

Only a sample is solved. The pieces of each cut are ranked by their predicted cost and divided into
groups. One of each group, drawn at random, is solved, and the others take as long and end as it
does; if it is a straggler they are cut as it is. They find no solutions, and of the attempts that
race for the best cut only a few are real, so the cluster knows less than a real one would. The
error is that between whole simulations with independent samples. `--one-in 1` solves every piece.

One thread could also solve the pieces one after another. If those that finish take less time in all
than the best undivided run, the efficiency is given against them.
"""

import dataclasses
import heapq
import itertools
import math
import pickle
import tempfile
import time
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import click
import numpy as np

from benchmarks.cluster_jobs import FAMILIES, MEMORY, baseline, kept, value_of
from orand.parallel import division, pools
from orand.parallel.attempts import Attempt, Outcome
from orand.parallel.frontier import Frontier
from orand.parallel.identity import digest
from orand.parallel.settings import settings
from orand.runtime.kernels import pinned

_ROUND_TRIP = 0.005  # seconds for which a worker waits between two tasks
_HANDLING = 0.001  # seconds of the client and the scheduler for each task, beside pickling


class _Measured(NamedTuple):
    attempt: Attempt
    seconds: float
    outcome: Outcome

    def serves(self, attempt):
        """Return whether the other attempt would end no sooner, and no better, than this did."""
        if self.outcome.cut is None:
            return self.attempt.cutoff >= attempt.cutoff and self.outcome.spent <= attempt.allowance
        return self.attempt.cutoff >= attempt.cutoff and (
            attempt.allowance / 2 <= self.attempt.allowance <= 2 * attempt.allowance
        )


class _Solver:
    """Solves real subproblems, and each only once."""

    def __init__(self, job, folder):
        self._job, self._folder, self._known = job, folder, {}
        self.seconds = 0.0  # of those that have been used

    def solve(self, problem, attempt, options):
        effort = round(math.log(attempt.effort, 4)) if not attempt.cube else 0
        key = digest(attempt.cube, *(attempt.tree or ()), attempt.ways, attempt.variant, effort)
        earlier = self._known.setdefault(key, [])
        if not (found := next((each for each in earlier if each.serves(attempt)), None)):

            def measure():
                started = time.process_time()
                outcome = pools.work(problem, attempt, options, lambda: False, True)
                return attempt, time.process_time() - started, outcome

            name = self._job, key, attempt.cutoff, round(math.log2(attempt.allowance + 1))
            earlier.append(found := _Measured(*kept(self._folder, name, measure)))
            self.seconds += found.seconds
        return found


class _Sample:
    """Says which real subproblem stands for each of the frontier's."""

    def __init__(self, one_in, seed):
        self._one_in, self._seed = one_in, seed
        self.real, self._cuts_above = {(): ()}, {(): 0}

    def note(self, cube, pieces):
        """Draw from the pieces of a cut. Those who stand for one another draw alike."""
        real, above = self.real[cube], self._cuts_above[cube]
        own = [piece.cube[len(cube) :] for piece in sorted(pieces, key=lambda each: each.cost)]
        size = self._one_in[above] if above < len(self._one_in) else 1
        rng = np.random.default_rng([self._seed, *itertools.chain(*real)])
        for group in np.array_split(np.arange(len(own)), -(-len(own) // size)) if own else ():
            drawn = own[rng.choice(group)]
            for each in filter(None, (own[k] for k in group)):
                self.real[cube + each], self._cuts_above[cube + each] = real + drawn, above + 1


class _Imagined(pools.Pool):
    def __init__(self, problem, budget, size, solver, sample, variants, started):
        super().__init__(problem, budget)
        self.size, self.first = size, settings.first_shared
        self._solver, self._sample, self._variants = solver, sample, variants
        self.clock, self.spent = 0.0, Counter()
        self._due, self._numbers, self._left_at = [], itertools.count(), started
        self.tasks = []

    @property
    def running(self):
        return len(self._due)

    def _count_client(self, besides=0.0):
        seconds = time.process_time() - self._left_at + besides
        self.clock += seconds
        self.spent["client"] += seconds

    def start(self, job, receive):
        job = pickle.loads(pickle.dumps(job))
        self._count_client(_HANDLING)
        cube, variant = self._sample.real[job.cube], job.variant % self._variants
        real = dataclasses.replace(job, cube=cube, variant=variant)
        options = self._options(math.inf, self._budget.memory_cap, 1)
        _, seconds, outcome = self._solver.solve(self._problem, real, options)
        if (cube, variant) != (job.cube, job.variant):
            outcome = dataclasses.replace(outcome, found=outcome.found._replace(worlds=()))
        kind = "start" if not cube else "stragglers" if outcome.cut else "finished"
        self.tasks.append((self.clock, seconds, kind))
        due = self.clock + seconds + _ROUND_TRIP
        heapq.heappush(self._due, (due, next(self._numbers), receive, pickle.dumps(outcome)))
        self._left_at = time.process_time()

    def step(self):
        if self._due:
            due, _, receive, outcome = heapq.heappop(self._due)
            self._count_client()
            self.clock, self._left_at = max(self.clock, due), time.process_time()
            receive(pickle.loads(outcome))
        yield 1_000_000

    def close(self):
        self._count_client()
        for start, seconds, kind in self.tasks:
            self.spent[kind] += min(seconds, self.clock - start)


def simulate(name, model, workers, solver, sample, variants):
    """Return the answer and the pool. With a sample, a sum or a count is only an estimate."""
    made, divide, started = [], Frontier._divide, time.process_time()

    def imagine(_, problem, budget):
        made.append(_Imagined(problem, budget, workers, solver, sample, variants, started))
        return nullcontext(made[0])

    def noted(frontier, node, *rest):
        sample.note(node.cube, pieces := divide(frontier, node, *rest))
        return pieces

    with (
        mock.patch.object(division, "open_pool", imagine),
        mock.patch.object(Frontier, "_divide", noted),
    ):
        answer = FAMILIES[name].question(model, threads=1, memory=MEMORY, executor="imagined")
    made[0].close()
    return answer, made[0]


def _warm(name):
    """Load the kernels of a worker, or compile them, by a simulation that is soon stopped."""
    family = FAMILIES[name]
    with settings.override(first_alone=2e8), tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "checkpoint"
        family.question(family.model(family.small), threads=1, time=3, checkpoint=path)


def _report(workers, whole, clocks, pieces):
    def mean(values, form):
        error = np.std(values, ddof=1) / math.sqrt(len(values)) if len(values) > 1 else math.nan
        return f"{np.mean(values):{form}} ± {error:{form}}"

    best = np.minimum(whole, pieces)
    click.echo(
        f"{workers} workers, simulated: {mean(clocks, '.1f')} s. One thread takes {whole:.0f} s"
        f" for the whole, and {mean(pieces, '.0f')} s for the pieces that finish. Efficiency"
        f" against the lesser: {mean(best / clocks / workers, '.0%')}"
    )


@click.command()
@click.argument("name", type=click.Choice(list(FAMILIES)))
@click.option("--workers", type=int, multiple=True, default=[64])
@click.option("--small", is_flag=True, help="Take the small job of the family.")
@click.option("--one-in", type=int, multiple=True, help="Pieces of the first cut, the next, ...")
@click.option("--variants", default=8, help="The real ones among attempts at one subproblem.")
@click.option("--samples", default=4, help="Independent simulations.")
@click.option("--keep", type=click.Path(), help="A folder that keeps what has been measured.")
def main(name, workers, small, one_in, variants, samples, keep):
    """Ask on one thread, and then on each number of imagined workers. Empty the folder of
    `--keep` whenever the product has changed."""
    family = FAMILIES[name]
    model = family.model(size := family.small if small else family.large)
    with pinned(compiled=True):
        seconds_to = baseline(name, size, keep and Path(keep) / "alone")
        _warm(name)
        solver = _Solver((name, size), keep and Path(keep) / "pieces")
        for count in workers:
            runs, goals = [], []
            for seed in range(samples):
                sample = _Sample(one_in or family.one_in, seed)
                answer, pool = simulate(name, model, count, solver, sample, variants)
                runs.append((pool.clock, pool.spent["finished"]))
                goals.append(value_of(name, answer))
                parts = ", ".join(f"{kind} {each:.1f} s" for kind, each in pool.spent.items())
                click.echo(f"sample {seed}: {pool.clock:.1f} s; {len(pool.tasks)} tasks; {parts}")
            goal = None if name == "sum" else np.mean(goals) if name == "count" else min(goals)
            _report(count, seconds_to(goal), *np.array(runs).T)
    click.echo(f"{solver.seconds:.0f} s of subproblems were really solved")


if __name__ == "__main__":
    main()
