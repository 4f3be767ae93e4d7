"""What every question's command shares: its options, and the way from a file to stdout."""

import dataclasses
import functools
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import click

from orand.cli.completion import complete_evidence
from orand.cli.deadline import within
from orand.cli.help import SectionOption
from orand.cli.output import FORMS, F, format_option, remark, show
from orand.cli.policy import followed
from orand.cli.progress import progress_line
from orand.display import uai
from orand.formats.files import load, load_assignment, load_evidence
from orand.formats.room import capped
from orand.formats.source import suffix_of
from orand.model.answers import Answer
from orand.model.dynamic import unrolled
from orand.model.errors import InputError
from orand.model.evidence import evidence_of
from orand.model.networks import Model
from orand.runtime.allocator import always_hand_back
from orand.runtime.clock import now, off_the_clock
from orand.solvers.inquiry import Interrupted
from orand.solvers.options import CHOICES, METHODS, amount, parse_memory

_evidence, _limit, _method = (
    functools.partial(click.option, cls=SectionOption, section=title)
    for title in ("Evidence", "Limits", "Methods (no answer needs these)")
)
_FILE = click.Path(readable=False)  # completes as a file; the reader says what is wrong with one


def _together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def _methods(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
    return [name for name in METHODS if name.startswith(typed)]


evidence_options = _together(
    _evidence(
        "--given",
        multiple=True,
        metavar="TEXT",
        shell_complete=complete_evidence,
        help="NAME=STATE, or a formula such as 'a=x or not b=y'. May be repeated.",
    ),
    _evidence("--evidence", type=_FILE, metavar="FILE", help="An evidence file (.evid)."),
    _evidence(
        "--do",
        multiple=True,
        metavar="NAME=STATE",
        shell_complete=complete_evidence,
        help="Set a variable of a Bayesian network from outside. May be repeated.",
    ),
)
limit_options = _together(
    _limit("--time", type=float, metavar="S", help="Stop after S seconds, with the best answer."),
    _limit("--memory", metavar="SIZE", help="Such as 2GB. [half of what is available]"),
    _limit("--threads", type=int, metavar="N", help="Those of BLAS too. [all usable cores]"),
    _limit("--gap", type=float, metavar="G", help="Stop once the bounds are this close. [0]"),
    _limit("--seed", type=int, metavar="N", help="Of all random choices. [0]"),
)
cluster_option = _limit(
    "--cluster", "executor", metavar="ADDRESS", help="Run on this Dask scheduler."
)
tree_options = _together(
    _method("--tree", type=click.Choice(CHOICES["tree"]), help="The kind of pseudo tree."),
    _method("--parent", multiple=True, metavar="CHILD=PARENT", help="An arc of your own tree."),
)
method_options = _together(
    _method("--method", metavar="NAME", shell_complete=_methods, help="One algorithm. [auto]"),
    _method("--cache", type=int, metavar="J", help="Cache contexts of up to J variables."),
    tree_options,
    _method("--no-simplify", is_flag=True, help="Search the model as it is written."),
    _method("--propagate", type=click.Choice(CHOICES["propagate"]), help="Of zeros, in search."),
    _method("--width", type=int, metavar="W", help="The width that a cutset leaves."),
    _method("--i-bound", type=int, metavar="I", help="The most variables in a mini-bucket."),
    _method("--order", type=click.Choice(CHOICES["order"]), help="Of variables, in search."),
    _method("--heuristic", type=click.Choice(CHOICES["heuristic"]), help="Of optima. [shifted]"),
    _method("--first-bound", type=click.Choice(CHOICES["first_bound"]), help="Of aobb. [greedy]"),
    _method("--samples", type=int, metavar="N", help="How many samples to draw."),
    _method("--worlds", type=int, metavar="K", help="Enumerate the K most probable, and stop."),
)
options_but_format = _together(
    evidence_options,
    _evidence("--rows", type=_FILE, metavar="FILE", help="Ask once for each row of a CSV file."),
    _evidence("--keep", multiple=True, metavar="COLUMN", help="Of a table: copy it to the answer."),
    _evidence("--missing", multiple=True, metavar="MARK", help="Of a table: means not observed."),
    limit_options,
    cluster_option,
    _limit("--checkpoint", type=_FILE, metavar="FILE", help="Keep finished work, and resume it."),
    method_options,
)
series_option = _evidence(
    "--series", type=_FILE, metavar="FILE", help="Of a dynamic network: a CSV line for each step."
)
best_options = _together(
    click.option("--top", type=click.IntRange(1), default=1, metavar="K", help="List the K best."),
    click.option(
        "--start",
        type=_FILE,
        metavar="FILE",
        help="A first assignment: an earlier answer as JSON or CSV.",
    ),
)
distance_option = click.option(
    "--distance",
    type=click.IntRange(1),
    default=1,
    metavar="D",
    help="With --top: any two differ in D variables or more.",
)
question_options = _together(format_option(*FORMS, "uai"), options_but_format)


def prepare(
    path: str, flags: dict[str, Any], as_it_is: bool = False
) -> tuple[Model, dict[str, Any], float]:
    """Read the files, and return the model, the options as Python takes them, and the seconds.

    Without a series, a dynamic network is unrolled, unless it is wanted `as_it_is`.
    """
    started = now()
    options = {key: value for key, value in flags.items() if value not in (None, ())}
    if options.pop("no_simplify", False):
        options["simplify"] = False
    if arcs := options.pop("parent", None):
        if "tree" in options or not all("=" in arc for arc in arcs):
            raise click.UsageError("--parent takes CHILD=PARENT, in place of --tree")
        options["tree"] = dict(arc.split("=", 1) for arc in arcs)
        if len(options["tree"]) < len(set(arcs)):
            raise click.UsageError("--parent gives one variable two parents")
    if "=" in options.get("evidence", "") and not Path(options["evidence"]).exists():
        raise InputError("--evidence takes a file; NAME=STATE goes after --given")
    if suffix_of(options.get("evidence", "")) == ".csv":
        raise InputError("a table of evidence goes after --rows", options["evidence"])
    limit = amount("time", options["time"]) if "time" in options else None
    cap = parse_memory(options["memory"]) if "memory" in options else None
    if cap is not None:
        always_hand_back(cap)
    with within(limit):
        with capped(cap):
            model = load(path)
        if "series" not in options and not as_it_is:
            model = unrolled(model)
        if word := options.pop("policy", None):
            model = followed(word, model, options)
        with capped(cap):
            if given := _take_evidence(options, path, model):
                # Many observations take long to look up; only rows and workers need them as text.
                direct = not (flags.get("rows") or flags.get("executor") or flags.get("checkpoint"))
                options["given"] = evidence_of(model.variables, given) if direct else given
    reading = now() - started
    if limit is not None:
        options["time"] = max(limit - reading, 0)
    return model, options, reading


def _take_evidence(options: dict[str, Any], path: str, model: Model) -> list[Any]:
    """Remove the options of evidence from `options`, and return the pieces that they give."""
    given: list[Any] = list(options.pop("given", ()))
    if "evidence" in options:
        given.append(load_evidence(options.pop("evidence"), model))
    elif beside := _evidence_beside(Path(path)):
        remark(f"{beside} is not read; to use it, add --evidence {beside}")
    if "rows" in options:
        with off_the_clock():
            from orand.formats.rows import read_rows

        given.insert(0, read_rows(options.pop("rows")))
    return given


def _evidence_beside(path: Path) -> Path | None:
    """Return the evidence file that lies beside a model, if any: x.uai.evid or x.evid for x.uai."""
    names = dict.fromkeys([path.name, path.stem, Path(path.stem).stem])
    return next(filter(Path.is_file, (path.with_name(f"{name}.evid") for name in names)), None)


def ask(
    path: str,
    question: Callable[..., Any],
    flags: dict[str, Any],
    default_form: str = "text",
    writers: Mapping[str, Callable[[Model, Any], Iterable[str]]] = {},
) -> None:
    """Read the model, put `question(model, **options)` to it and print the answer.

    The command's own flags are among the options. `writers` make the lines of its own formats."""
    name = str(click.get_current_context().command.name)
    by_steps = flags.get("series") is not None and name != "partition"
    by_rows = flags.get("rows") is not None or by_steps
    form = flags.pop("form") or ("csv" if by_rows and not sys.stdout.isatty() else default_form)
    if form == "uai" and (by_rows or name not in uai.TASKS):
        raise InputError(f"--format uai holds one answer of {', '.join(uai.TASKS)}")
    if by_rows and form in writers:
        raise InputError(f"--format {form} holds one answer, and so takes no --rows")
    model, options, reading = prepare(path, flags)
    if "start" in options:
        options["start"] = load_assignment(options["start"], model)

    def print_answer(answer: Any) -> None:
        if isinstance(answer, Answer):
            answer = dataclasses.replace(answer, seconds=answer.seconds + reading)
        if form == "uai":
            sys.stdout.writelines(uai.pieces(uai.TASKS[name], answer))
        elif form in writers:
            sys.stdout.writelines(writers[form](model, answer))
        else:
            show(answer, form)
        if form in ("csv", "uai") and isinstance(answer, Answer) and answer.status != "exact":
            from orand.display.reports import verdict

            remark(verdict(answer))  # these files have no place for it

    try:
        with progress_line() as progress:
            answer = question(model, progress=progress, **options)
    except Interrupted as stop:
        print_answer(stop.answer)
        raise
    print_answer(answer)
