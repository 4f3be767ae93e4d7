"""First runs: whole processes with an empty kernel cache.

    python -m benchmarks.first_run SUITE.json... [-k TEXT]   # a case of each verb and family
    python -m benchmarks.first_run --loop NETWORK            # the slowest of many small questions
    python -m benchmarks.first_run SUITE.json... --record    # write runtime/routes.txt anew

Recording runs the cases compiled, and notes each kernel that a first run would have waited for.
"""

import argparse
import contextlib
import io
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import psutil

from benchmarks.cases import read_suite


def some_of_each(suites, text, most):
    """The first `most` cases of each verb, kind of file and family."""
    groups = {}
    for case in (case for suite in suites for case in read_suite(suite)):
        if text in case.id and "--method" not in case.args:
            groups.setdefault((case.question, case.family, case.model.parent), []).append(case)
    return [case for group in groups.values() for case in group[:most]]


@contextlib.contextmanager
def empty_cache():
    """Set an empty cache, and stop its compilers at the end, so that they slow no later run."""
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache,
        mock.patch.dict(os.environ, ORAND_CACHE_DIR=cache),
    ):
        yield
        for process in psutil.process_iter(["cmdline"]):
            if any(word.startswith(cache) for word in process.info["cmdline"] or ()):
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()


def first_run(case):
    command = [Path(sys.executable).with_name("orand"), *case.args, "--time", str(case.time)]
    with empty_cache():
        started = time.perf_counter()
        subprocess.run(command, cwd=case.folder, capture_output=True, check=True)
        return time.perf_counter() - started


def loop(path, seconds):
    """Ask questions of every kind under changing evidence, and print the slowest and the last."""
    import orand

    model, draw = orand.load(path), random.Random(0)
    states = {variable.name: variable.states for variable in model.variables}
    names = list(states)
    questions = [
        orand.marginals,
        orand.partition,
        orand.mpe,
        lambda model, given: orand.marginals(model, draw.choice(names), given=given),
        lambda model, given: orand.mmap(
            model, [n for n in names if n not in given][:3], given=given
        ),
        lambda model, given: orand.sample(model, 10, given=given),
    ]
    times, end = [], time.perf_counter() + seconds
    while (started := time.perf_counter()) < end:
        given = {name: draw.choice(states[name]) for name in draw.sample(names, 3)}
        with contextlib.suppress(orand.ImpossibleEvidence):
            questions[len(times) % len(questions)](model, given=given)
        times.append(time.perf_counter() - started)
    print(f"{len(times)} questions; the slowest took {max(times):.3f} s", end=", ")
    print(f"and the last hundred {sum(times[-100:]) * 10:.2f} ms each")


def route(case):
    """Return the question's name, and the kernels that its first run could not interpret."""
    from orand.cli.main import orand
    from orand.runtime import kernels, signatures, tiers

    needed, called, plain = {}, set(), kernels.Kernel.__call__

    def call(kernel, *args):
        kind = signatures.kind_of(args)
        job = next((job for job, own in kernel.jobs.items() if own == kind), None)
        if job and job not in needed and not tiers.can_interpret(kernel):
            needed[job] = None
        started = time.thread_time()
        result = plain(kernel, *args)
        if job in called and job not in needed:  # the first call also loads
            tiers.charge(kernel, tiers.SLOWDOWN * (time.thread_time() - started))
        elif job not in needed:
            tiers.charge(kernel, tiers.next_call())
        called.add(job)
        return result

    def foresee(kernel, work):
        tiers.expect(work)
        if not tiers.can_interpret(kernel):
            needed[next(iter(kernel.jobs))] = None

    with (
        mock.patch.object(kernels.Kernel, "__call__", call),
        mock.patch.object(kernels.Kernel, "foresee", foresee),
        mock.patch.object(kernels.Kernel, "_runs_compiled", lambda k, *_, **__: k._entry),
        mock.patch.object(tiers, "state", tiers.State()),
        contextlib.chdir(case.folder),
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        orand([*case.args, "--time", "6", "--threads", "1"], standalone_mode=False)
    return case.question, *needed


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("suites", nargs="*", type=Path)
    parser.add_argument("-k", default="", metavar="TEXT", help="only ids that hold TEXT")
    parser.add_argument("--most", type=int, default=1, help="cases of each family")
    parser.add_argument("--loop", type=Path, metavar="NETWORK")
    parser.add_argument("--record", action="store_true")
    options = parser.parse_args()
    if options.loop:
        with empty_cache():
            loop(options.loop, seconds=20)
    if options.record:
        from orand.runtime.forecast import ROUTES

        found = {route(case) for case in some_of_each(options.suites, options.k, 2 * options.most)}
        ROUTES.write_text("".join(f"{' '.join(each)}\n" for each in sorted(found) if each[1:]))
        return
    for case in some_of_each(options.suites, options.k, options.most):
        print(f"{case.question:10} {case.id:40} {first_run(case):6.1f} s", flush=True)


if __name__ == "__main__":
    main()
