"""Whether --time, --memory and Ctrl-C hold over suites of cases. Linux only.

    python -m benchmarks.limits SUITE.json... [-k TEXT] [--time S] [--memory SIZE] [--real THREADS]
                                [--variants]

Each case runs in this process, warm, on one thread, and in processor time (see `watch`). With
--real, a case that outlasts the limit runs twice more as a process of its own and on the wall
clock: once to its limit, and once to a Ctrl-C. With --variants, each case's model is put to the
questions that its own is a part of, such as `explain` or a list with a distance.
"""

import argparse
import contextlib
import dataclasses
import gc
import json
import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import orand
from benchmarks.cases import Case, read_suite
from benchmarks.watch import command, watch_warm
from orand.solvers.options import parse_memory

Figures = dict[str, float]

LATE, GAP, DEAF = "past --time (s)", "between looks (s)", "in compiled code (s)"
PEAK, REALLY_LATE, CONTROL_C = "peak (MB)", "past --time, wall clock (s)", "Ctrl-C to exit (s)"


def promises(options: argparse.Namespace) -> Figures:
    late, megabytes = options.time / 10 + 0.2, parse_memory(options.memory) / 2**20
    return {LATE: late, GAP: late, DEAF: 0.5, PEAK: megabytes, REALLY_LATE: late, CONTROL_C: 0.5}


def variants(case: Case, folder: Path) -> Iterator[Case]:
    """Yield other questions about a case's model, whose files are written to the folder."""
    if case.question not in ("solve", "mpe", "mmap", "partition", "count", "decide"):
        return
    path, model = case.args[1], orand.load(case.model)
    evidence = [word for file in case.option("--evidence") for word in ("--evidence", file)]
    firsts = {name: str(states[0]) for name, states in model.variables}
    event, asked = "{}={}".format(*next(iter(firsts.items()))), {}
    if case.question in ("solve", "mpe", "mmap"):
        (start := folder / "start.json").write_text(json.dumps({"assignment": firsts}))
        asked["start"] = [*case.args, "--start", start]
    if case.question in ("solve", "mpe") and "--top" not in case.args:
        asked["distance"] = [*case.args, "--top", 3, "--distance", 3]
    if case.question == "decide":
        asked["limited"] = [*case.args, "--recall", "limited"]
        asked["distribution"] = [*case.args, "--distribution"]
    if case.question == "count":
        asked["sample"], asked["marginals"] = ["sample", path, "-n", 100], ["marginals", path]
    if case.question == "partition" and isinstance(model, orand.MarkovNetwork):
        asked["explain"] = ["explain", path, event, *evidence]
        asked["gradient"] = ["gradient", path, *evidence]
        lines = [
            firsts,
            *([s if k % gaps else "" for k, s in enumerate(firsts.values())] for gaps in (1, 2, 9)),
        ]
        (data := folder / "data.csv").write_text("".join(",".join(line) + "\n" for line in lines))
        asked["estimate"] = ["estimate", path, data, "-o", folder / "fitted.uai"]
    if case.question == "partition" and isinstance(model, orand.BayesianNetwork):
        asked["do"] = [*case.args, "--do", event]
    for name, words in asked.items():
        yield dataclasses.replace(case, id=f"{case.id} {name}", args=[*map(str, words)])


def _gradient(case: Case, options: argparse.Namespace) -> Callable[[], Any]:
    """The one question with limits that has no command, with a result like a command's."""

    def action() -> Any:
        model = orand.load(case.model)
        limits = {"time": options.time, "memory": options.memory, "threads": 1}
        try:
            orand.gradient(model, given=case.evidence(model), **limits)
        except orand.InputError as error:
            return SimpleNamespace(exit_code=2, stderr=str(error))
        return SimpleNamespace(exit_code=0)

    return action


def in_process(case: Case, options: argparse.Namespace) -> tuple[Figures, str, str]:
    """The figures, where the time went, and any refusal."""
    words = [*case.args, "--format", "json", "--time", options.time, "--memory", options.memory]
    action = _gradient(case, options) if case.question == "gradient" else command(*words)
    watch = watch_warm(action, 2 * options.time + 3)
    figures = {
        LATE: max(watch.seconds - options.time, 0),
        GAP: watch.gap.seconds,
        DEAF: watch.deaf.seconds,
        PEAK: watch.megabytes,
    }
    refusal = watch.result.stderr if watch.result and watch.result.exit_code else ""
    return figures, f"gap in {watch.gap.place}; {watch.hottest(3)}", " ".join(refusal.split())


def _started(case: Case, options: argparse.Namespace, limit: float) -> subprocess.Popen[bytes]:
    limits = ["--time", str(limit), "--memory", options.memory, "--threads", str(options.real)]
    screen, terminal = os.openpty()
    process = subprocess.Popen(
        [sys.executable, "-m", "orand", *case.args, "--format", "json", *limits],
        stdout=subprocess.PIPE,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(terminal)
    process.stderr = open(screen, "rb", buffering=0)  # noqa: SIM115 - closed with the process
    return process


def as_process(case: Case, options: argparse.Namespace) -> Figures:
    with _started(case, options, options.time) as process:
        figures = {REALLY_LATE: max(json.load(process.stdout)["seconds"] - options.time, 0)}
    with _started(case, options, 5 * options.time + 2) as process:
        # The line of progress shows that engines are at work; a quick answer comes without one.
        if process.stdout in select.select([process.stdout, process.stderr], [], [])[0]:
            process.stdout.read()
            return figures
        process.send_signal(signal.SIGINT)
        sent = time.perf_counter()
        printed = process.stdout.read()
        if process.wait() != 0:
            assert process.returncode == 130 and json.loads(printed)["status"], case.id
            figures[CONTROL_C] = time.perf_counter() - sent
    return figures


def summarise(rows: dict[str, Figures], promised: Figures, refused: list[str]) -> None:
    print("\n| Figure | Cases | Promise | Beyond it | Worst | In |\n|---|---:|---:|---:|---:|---|")
    for name, promise in promised.items():
        if found := [(row[name], case) for case, row in rows.items() if name in row]:
            beyond, (worst, case) = sum(value > promise for value, _ in found), max(found)
            print(f"| {name} | {len(found)} | {promise:.3g} | {beyond} | {worst:.2f} | {case} |")
    print(f"\nRefused for want of memory: {', '.join(refused) or 'none'}")


def _cases(options: argparse.Namespace) -> Iterator[tuple[Path, Case]]:
    with tempfile.TemporaryDirectory() as folder:
        for suite in options.suites:
            for case in read_suite(suite):
                if any(text in case.id for text in options.k or [""]):
                    own = variants(case, Path(folder)) if options.variants else [case]
                    yield from ((suite, each) for each in own)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("suites", nargs="+", type=Path)
    parser.add_argument("-k", action="append", metavar="TEXT", help="only the ids that hold TEXT")
    parser.add_argument("--time", type=float, default=0.5, metavar="S")
    parser.add_argument("--memory", default="64MB", metavar="SIZE")
    parser.add_argument("--real", type=int, metavar="THREADS")
    parser.add_argument("--variants", action="store_true", help="ask those, and not the cases")
    options = parser.parse_args()
    gc.set_threshold(100_000, 50, 100)  # as the command does
    rows, promised, refused = {}, promises(options), []
    for suite, case in _cases(options):
        with contextlib.chdir(case.folder):
            row, places, refusal = in_process(case, options)
            if options.real and row[LATE] and case.question != "gradient":
                row |= as_process(case, options)
        rows[name := f"{suite.stem}: {case.id}"] = row
        refused += [name] * ("of memory" in refusal)
        beyond = any(value > promised[key] for key, value in row.items())
        values = " ".join(f"{value:6.2f}" for value in row.values())
        note = f"  BEYOND {places} {refusal}" if beyond else f"  {refusal[:100]}"
        print(f"{name:48} {values}{note}", flush=True)
    summarise(rows, promised, refused)


if __name__ == "__main__":
    main()
