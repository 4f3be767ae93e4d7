"""Every verb on models of extreme shapes, through Python and through the command. Linux only.

    python -m benchmarks.wide FOLDER [--shape NAME]... [--verb NAME]... [--scale X] [--profile]

The models are written to FOLDER. Seconds are those of the processor, on one thread. Python's run
from opening the file to the answer, in a warm process, and its megabytes lie above that process's;
the command's figures are those of its whole process, with start-up and printing.
`--memory least` finds the smallest cap that is not refused, and shows the peak under it.
"""

import argparse
import gc
import itertools
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import orand
from benchmarks.shapes import SHAPES, Files
from benchmarks.watch import Watch, command, watch_warm
from orand.runtime import memory


class Verb(NamedTuple):
    model: str
    words: tuple[str, ...] | None = ()  # None if it has no command; those in `_FILES` are files
    arguments: tuple[Any, ...] = ()
    evidence: bool = True
    rows: bool = True  # whether the shape with rows of evidence takes it
    keywords: Mapping[str, Any] = {}


def _single(model: str, words: tuple[str, ...] | None = (), *arguments: Any, **more: Any) -> Verb:
    """A verb that is asked once, without evidence."""
    return Verb(model, words, arguments, False, False, more)


_FILES = "series.csv", "data.csv", "start.json"
_SERIES, _EVENT = ("--series", "series.csv"), "0=0 or 1=1"
_ROUGH = "-o", "out.xdsl", "--tolerance", "1e9"  # so that EM ends after its first rounds
VERBS = {
    "marginals": Verb("network.uai", rows=False),
    "marginals of one": Verb("network.uai", ("0",), ([0],)),
    "probability": Verb("network.uai", ("0=0 or 1=1",), ("0=0 or 1=1",)),
    "partition": Verb("network.uai"),
    "mpe": Verb("network.uai"),
    "mmap": Verb("network.uai", ("0", "2"), ([0, 2],)),
    "solve": Verb("costs.wcsp"),
    "count": Verb("costs.wcsp"),
    "solve CNF": Verb("clauses.cnf", evidence=False, rows=False),
    "count CNF": Verb("clauses.cnf", evidence=False, rows=False),
    "solve MaxSAT": Verb("soft.wcnf", evidence=False, rows=False),
    "solve program": Verb("program.lp", evidence=False, rows=False),
    "decide": Verb("diagram.uai", evidence=False, rows=False),
    "sample": Verb("network.uai", ("-n", "10"), (10,), rows=False),
    "compile": Verb("network.uai", rows=False),
    "info": Verb("network.uai", rows=False),
    "draw": Verb("network.uai", ("primal", "--around", "2", "-o", "out.dot"), (), False, False),
    "convert": Verb("network.uai", ("out.bif",), ("out.bif",), False, False),
    "marginals under do": Verb("network.uai", ("--do", "1=0"), rows=False, keywords={"do": {1: 0}}),
    "explain": Verb("network.uai", (_EVENT,), (_EVENT,), rows=False),
    "gradient": Verb("network.uai", None),
    "estimate": Verb(
        "network.uai", ("data.csv", *_ROUGH), ("data.csv",), False, True, {"tolerance": 1e9}
    ),
    "partition with gates": Verb("gates", None, evidence=False, rows=False),
    "mpe from a start": _single("network.uai", ("--start", "start.json"), start="start.json"),
    "solve diverse": _single("costs.wcsp", ("--top", "3", "--distance", "3"), 3, distance=3),
    "solve with Count": _single("counted.wcsp"),
    "solve with Linear": _single("linear.wcsp"),
    "solve with Automaton": _single("regular.wcsp"),
    "count with Automaton": _single("regular.wcsp"),
    "solve with AllDifferent": _single("different.wcsp"),
    "solutions": _single("costs.wcsp", None),
    "solutions CNF": _single("clauses.cnf", None),
    "marginals CNF": _single("clauses.cnf"),
    "sample CNF": _single("clauses.cnf", ("-n", "10"), 10),
    "decide limited": _single("diagram.uai", ("--recall", "limited"), recall="limited"),
    "utility_distribution": _single("diagram.uai", None, {"0": "0"}),
    "under_policy": _single("diagram.uai", None, {"0": "0"}),
    "marginals of a series": _single("dynamic.xdsl", _SERIES, series="series.csv"),
    "partition of a series": _single("dynamic.xdsl", _SERIES, series="series.csv"),
    "mpe of a series": _single("dynamic.xdsl", _SERIES, series="series.csv"),
    "sample of a series": _single("dynamic.xdsl", _SERIES, series="series.csv"),
    "estimate of a series": _single(
        "dynamic.xdsl", ("series.csv", *_ROUGH), "series.csv", tolerance=1e9
    ),
    "Tracker": _single("dynamic.xdsl", None, "series.csv"),
}


def _tracked(model: orand.Model, series: Path, **_: Any) -> orand.Tracker:
    tracker = orand.Tracker(model)
    for state in series.read_text().split()[1:]:
        tracker.update({"y": state})
    return tracker


def _some_solutions(model: orand.Model, **_: Any) -> list[Any]:
    return list(itertools.islice(orand.solutions(model), 10))


CALLS: dict[str, Callable[..., Any]] = {
    "draw": lambda model, **_: orand.draw(model, "primal", around=[2]).save("out.dot"),
    "convert": lambda model, path, **_: orand.save(model, path),
    "partition with gates": lambda model, **options: orand.partition(
        model, given={len(model.variables) - 1: 1}, **options
    ),
    "solutions": _some_solutions,
    "under_policy": lambda model, policy, **_: orand.under_policy(model, policy),
    "Tracker": _tracked,
}


def _with_paths(values: Iterable[Any], files: Files) -> list[Any]:
    return [files.path(value) if value in _FILES else value for value in values]


def inputs_of(verb: Verb, files: Files) -> tuple[list[Any], dict[str, Any]]:
    """The arguments and the keywords of a verb in Python, less its evidence."""
    keywords = dict(zip(verb.keywords, _with_paths(verb.keywords.values(), files)))
    if "start" in keywords:
        keywords["start"] = json.loads(keywords["start"].read_text())["assignment"]
    return _with_paths(verb.arguments, files), keywords


def in_python(name: str, files: Files, **limits: Any) -> Callable[[], Any]:
    verb, word = VERBS[name], name.split()[0]
    load = files.gates if verb.model == "gates" else partial(orand.load, files.path(verb.model))
    evidence = files.path("rows.csv" if files.shape.rows else "evidence.evid")
    arguments, keywords = inputs_of(verb, files)
    call = CALLS.get(name) or CALLS.get(word) or getattr(orand, word)

    def action() -> Any:
        model, options = load(), {"threads": 1, **limits, **keywords}
        if verb.evidence:
            read = (
                orand.read_rows if files.shape.rows else partial(orand.load_evidence, model=model)
            )
            options["given"] = read(evidence)
        try:
            return "done" if (result := call(model, *arguments, **options)) is None else result
        except orand.InputError as refusal:
            return refusal

    return action


def words_of(name: str, files: Files) -> list[str]:
    verb = VERBS[name]
    words = [name.split()[0], files.path(verb.model), *_with_paths(verb.words or (), files)]
    if verb.evidence:
        option, file = (
            ("--rows", "rows.csv") if files.shape.rows else ("--evidence", "evidence.evid")
        )
        words += [option, files.path(file)]
    return list(map(str, words))


def as_process(name: str, files: Files) -> str:
    """A child inherits its parent's peak, so the child reports its own."""
    peak = "[line for line in open('/proc/self/status') if 'VmHWM' in line][0].split()[1]"
    start = f"import atexit, sys; atexit.register(lambda: print({peak}, file=sys.stderr));"
    words = words_of(name, files) + ["--threads", "1"] * (name != "convert")
    before = sum(os.times()[2:4])
    done = subprocess.run(
        [sys.executable, "-c", f"{start} import orand.__main__", *words],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        check=False,
    )
    return f"{sum(os.times()[2:4]) - before:.2f} s, {int(done.stderr.split()[-1]) >> 10} MB"


def described(watch: Watch) -> str:
    if watch.result is None:
        return f"over {watch.seconds:.0f} s"
    if isinstance(watch.result, orand.InputError):
        return f"refused in {watch.seconds:.2f} s"
    status = getattr(watch.result, "status", "exact")
    return f"{watch.seconds:.3f} s, {watch.megabytes:.0f} MB" + f", {status}" * (status != "exact")


def at_least_cap(name: str, files: Files, options: argparse.Namespace) -> str:
    """The command's peak, under the cap that its refusals lead to from the finest."""
    megabytes = memory.settings.floor >> 20
    while True:
        limits = ["--memory", f"{megabytes}MB", "--time", options.time or options.patience]
        with mock.patch("orand.cli.question.show"):  # whose text this process would keep
            watch = watch_warm(command(*words_of(name, files), *limits), options.patience)
        if "memory" not in (refusal := getattr(watch.result, "stderr", "")):
            return f"{watch.megabytes:.0f} MB | under {megabytes} MB | {watch.gap} | {watch.deaf}"
        named = re.search(r"(?:about|at least) ([\d,]+) MB", refusal)
        wanted = int(named[1].replace(",", "")) if named else 0
        megabytes = max(wanted, int((1.5 if "alone" in refusal or not named else 1.05) * megabytes))


def line(name: str, files: Files, options: argparse.Namespace) -> str:
    has_command = VERBS[name].words is not None
    has_limits = has_command and name != "convert"
    if options.profile:
        action = command(*words_of(name, files)) if has_limits else in_python(name, files)
        watch = watch_warm(action, options.patience)
        refusal = getattr(watch.result, "stderr", "").strip()
        return (
            f"{described(watch)} {refusal}| gap {watch.gap}, deaf {watch.deaf} | {watch.hottest(5)}"
        )
    if options.memory == "least":
        return at_least_cap(name, files, options) if has_limits else "no command with a cap"
    action = in_python(name, files, time=options.time, memory=options.memory)
    watch = watch_warm(action, options.patience)
    is_alone = watch.result is None or options.python or not has_command
    whole = "" if is_alone else as_process(name, files)
    return f"{described(watch)} | {whole} | {watch.gap} | {watch.deaf}"


def shape_parser(
    description: str, shapes: Collection[str], verbs: Collection[str]
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shape", action="append", choices=shapes)
    parser.add_argument("--verb", action="append", choices=verbs)
    parser.add_argument("--scale", type=float, default=1, help="of the shapes' sizes")
    parser.add_argument("--patience", type=float, default=30, metavar="S", help="for each run")
    parser.add_argument("--time", type=float, help="the question's limit, in Python")
    parser.add_argument("--memory", help="the question's cap, in Python")
    parser.add_argument("--profile", action="store_true", help="where the time goes")
    return parser


def main() -> None:
    parser = shape_parser(__doc__, SHAPES, VERBS)
    parser.add_argument("--python", action="store_true", help="leave out the command")
    options = parser.parse_args()
    gc.set_threshold(100_000, 50, 100)  # as the command does
    folder = options.folder.resolve()
    if not options.profile:
        print("| Shape | Verb | Python | Command | Between looks | In compiled code |")
        print("|---|---|---:|---:|---:|---:|")
    for shape in options.shape or SHAPES:
        files = Files(SHAPES[shape](options.scale), folder / f"{shape}-{options.scale:g}")
        os.chdir(files.folder)
        for name in options.verb or VERBS:
            if VERBS[name].rows or not files.shape.rows:
                print(f"| {shape} | {name} | {line(name, files, options)} |", flush=True)


if __name__ == "__main__":
    main()
