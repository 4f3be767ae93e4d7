"""Three jobs that deserve a cluster, and what each takes on one thread.

The small job of a family is run to its end in each way that suits it. The large one is run in the
quickest of them for a while, and its time is extrapolated from its progress. The same rule is tried
on the start of the small job; if it overstates that, the large one's time is cut in proportion.
"""

import functools
import hashlib
import itertools
import math
import pickle
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import click
import numpy as np

import orand
import orand.linkage
from benchmarks.gene_dropping import Simulation, grow
from orand.problem.cases import Cases

MEMORY = "2GB"  # of each worker, and of the run on one thread


def pedigree(people, markers, loops):
    """An inbred family whose older half is untyped, at markers 5 cM apart."""
    simulation = Simulation([5 * k for k in range(markers)], 12, alleles=3, seed=0)
    simulation.add("1", grow(people, simulation.rng, loops), untyped=people // 2)
    with tempfile.TemporaryDirectory() as folder:
        study = orand.linkage.read(*simulation.write_merlin(Path(folder) / "study"))
    return orand.linkage.network(study)


def queens(side, holes):
    """The placements of queens on a board that lacks some random squares, as clauses."""
    kept = np.sort(np.random.default_rng(0).permutation(side * side)[holes:])
    squares = list(enumerate((divmod(int(each), side) for each in kept), 1))
    lines = itertools.product((0, 1), range(side))
    clauses = [[v for v, square in squares if square[axis] == line] for axis, line in lines]
    for (one, (a, b)), (other, (c, d)) in itertools.combinations(squares, 2):
        if a == c or b == d or abs(a - c) == abs(b - d):
            clauses.append([-one, -other])
    return orand.CNF(clauses, variables=len(squares))


def random_costs(count, states, tables):
    """A weighted CSP with costs from 0 to 99 on random pairs of variables."""
    rng, pairs = np.random.default_rng(0), list(itertools.combinations(range(count), 2))
    chosen = rng.choice(len(pairs), tables, replace=False)
    factors = [(pairs[k], rng.integers(0, 100, (states, states))) for k in chosen]
    return orand.CostNetwork({str(v): states for v in range(count)}, factors)


class Run(NamedTuple):
    marks: list[tuple[float, float]]  # processor seconds, and the progress by then
    seconds: float
    goal: float | None  # the progress at the end, if the run has shown it
    ended: bool


def linearly(marks, goal):
    """Go on at the mean rate since the first progress."""
    (start, first), (now, last) = marks[0], marks[-1]
    return now + (goal - last) * (now - start) / (last - first)


def geometrically(marks, goal):
    """Go on at the rate at which the logarithm of the time has grown with the lower bound."""
    now, last = marks[-1]
    start, first = [mark for mark in marks if mark[0] < now / 2][-1]
    return now * (now / start) ** ((goal - last) / (last - first))


class Family(NamedTuple):
    question: Callable
    make: Callable
    small: tuple[int, ...]
    large: tuple[int, ...]
    ways: list[dict]  # the options of runs on one thread, the likeliest to be quickest first
    extrapolate: Callable
    span: float  # seconds of the large job's progress that are measured
    one_in: tuple[int, ...]  # pieces that is solved: of the first cut, of the cuts of those, ...

    def model(self, size):
        return self.make(*size)


FAMILIES = {
    "sum": Family(
        orand.partition,
        pedigree,
        small=(26, 6, 3),
        large=(38, 4, 4),
        ways=[{"method": "elimination"}, {}],
        extrapolate=linearly,
        span=10,
        one_in=(50, 4),
    ),
    "count": Family(
        orand.count,
        queens,
        small=(13, 8),
        large=(16, 10),
        ways=[{"method": "recursive-conditioning"}, {}],
        extrapolate=linearly,
        span=30,
        one_in=(8, 16, 8),
    ),
    "optimum": Family(
        orand.solve,
        random_costs,
        small=(21, 12, 84),
        large=(29, 12, 134),
        ways=[{"method": "aobb", "order": "dynamic"}, {"method": "aobb"}, {}],
        extrapolate=geometrically,
        span=25,
        one_in=(1, 6, 12, 6),
    ),
}


def value_of(name, answer):
    """Return a count's or an optimum's answer in the units of its progress."""
    return int(answer.count) if name == "count" else getattr(answer, "value", None)


class _EnoughError(Exception):
    pass


def run_alone(name, size, options, most=math.inf, span=math.inf):
    """Ask on one thread for at `most` so many processor seconds, or until its progress has been
    seen over such a `span`. A time limit would change the schedule, so it is stopped from outside.

    Progress is the slices done of a sum, taken in a random order; the solutions counted; or the
    lower bound of an optimum.
    """
    family, marks, goals = FAMILIES[name], [], [None]
    model, started = family.model(size), time.process_time()

    def mark(progress):
        if not marks or progress > marks[-1][1]:
            marks.append((time.process_time() - started, progress))

    def look(progress):
        if name != "sum" and progress.lower > 0:
            mark(10**progress.lower if name == "count" else progress.lower)
        if time.process_time() - started > most or (marks and marks[-1][0] - marks[0][0] > span):
            raise _EnoughError

    def shuffled(cases, each=Cases.__iter__):
        states = np.random.default_rng(0).permutation(list(each(cases))).tolist()
        goals.append(len(states))
        for done, own in enumerate(states):
            if done:  # the first also pays for fresh memory
                mark(done)
            yield own

    answer = None
    with mock.patch.object(Cases, "__iter__", shuffled), suppress(_EnoughError):
        answer = family.question(model, threads=1, memory=MEMORY, progress=look, **options)
    goal = goals[-1] if name == "sum" or answer is None else value_of(name, answer)
    return Run(marks, time.process_time() - started, goal, answer is not None)


def kept(folder, key, measure):
    """Return what `measure` gives, from the folder if it has been measured before."""
    if folder is None:
        return measure()
    path = Path(folder) / hashlib.sha256(repr(key).encode()).hexdigest()
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(measure()))
    return pickle.loads(path.read_bytes())


def warm(name, **options):
    """Load the kernels of a family's engines, or compile them."""
    family = FAMILIES[name]
    family.question(family.model(family.small), threads=1, memory=MEMORY, time=0.7, **options)


def baseline(name, size, folder):
    """Return a function from the progress at a job's end to its seconds on one thread."""
    family = FAMILIES[name]

    def measured(size, options, **limit):
        def measure():
            warm(name, **options)
            return run_alone(name, size, options, **limit)

        return kept(folder, (name, size, options, limit.get("span", True)), measure)

    small, way = Run([], math.inf, None, False), {}
    for options in family.ways:
        run = measured(family.small, options, most=small.seconds)
        outcome = "took" if run.ended else "was stopped after"
        click.echo(f"the small job with {options or 'no options'} {outcome} {run.seconds:.1f} s")
        if run.ended and run.seconds < small.seconds:
            small, way = run, options
    if (large := small if size == family.small else measured(size, way, span=family.span)).ended:
        click.echo(f"one thread, measured: {large.seconds:.1f} s")
        return lambda _: large.seconds

    @functools.cache
    def seconds_to(goal):
        whole = family.extrapolate(large.marks, large.goal or goal)
        # The small job is cut at the same share of its time, once it has begun to make progress.
        share = (large.marks[-1][0] - large.marks[0][0]) / (whole - large.marks[0][0])
        until = small.marks[0][0] + share * (small.seconds - small.marks[0][0])
        count = max(sum(at <= until for at, _ in small.marks), 3)
        error = family.extrapolate(small.marks[:count], small.goal) / small.seconds
        click.echo(
            f"one thread, extrapolated: {whole:.0f} s, from a progress of {large.marks[-1][1]:.0f}"
            f" of {large.goal or goal:.0f} in {large.marks[-1][0]:.0f} s;"
            f" the rule gives {error:.2f} times the small job's time"
        )
        return whole / max(error, 1)

    return seconds_to
