import dataclasses
from typing import Any

import click

from orand.cli.output import format_option, show
from orand.cli.progress import progress_line
from orand.cli.question import cluster_option, limit_options, prepare
from orand.formats.files import load, save, writer
from orand.learning.estimation import estimate
from orand.model.dynamic import DynamicNetwork
from orand.model.errors import InputError
from orand.model.fit import FitAnswer
from orand.model.networks import MarkovNetwork, Model
from orand.solvers.inquiry import Interrupted, expect_model
from orand.solvers.options import Progress


def _describe(progress: Progress) -> str:
    return f"{progress.seconds:.1f} s   round {progress.nodes:,}   objective {progress.lower:.9g}"


def _prior(text: str) -> Any:
    try:
        return float(text)
    except ValueError:
        return load(text)


@click.command()
@click.argument("model")
@click.argument("data")
@click.option("-o", "--output", metavar="FILE", required=True, help="Write the fitted model here.")
@click.option("--hidden", multiple=True, metavar="NAME", help="Never observed. May be repeated.")
@click.option("--weights", metavar="COLUMN", help="How many cases each row stands for.")
@click.option("--missing", multiple=True, metavar="MARK", help="A cell that stands for a gap.")
@click.option("--start", metavar="FILE", help="Begin from this network's tables.")
@click.option("--prior", metavar="N|FILE", help="Added to every count, or an expert's network. [1]")
@click.option("--sample-size", type=float, metavar="N", help="The cases that the prior counts as.")
@click.option("--restarts", type=int, metavar="N", help="How many starts to try.")
@click.option("--tolerance", type=float, metavar="T", help="The least gain for each case. [1e-7]")
@format_option("text", "json")
@limit_options
@cluster_option
def command(model: str, data: str, output: str, form: str | None, **flags: Any) -> None:
    """Fit the tables of a MODEL to the rows of a CSV file, which may have gaps.

    The model lends its arcs and states. Its tables count only if it is also the start or the prior.

    \b
    Example:
      orand estimate examples/clinic.bif examples/visits.csv -o fitted.bif
    """
    writer(output)
    loaded, options, reading = prepare(model, flags, as_it_is=True)
    kinds: tuple[type[Model], ...] = MarkovNetwork, DynamicNetwork
    structure = expect_model("estimate", loaded, kinds, "a Bayesian, Markov or dynamic network")
    for key, read in {"start": load, "prior": _prior}.items():
        if key in options:
            options[key] = read(options[key])

    def finish(fit: Any) -> None:
        assert isinstance(fit, FitAnswer)
        if fit.log_likelihood is None:
            raise InputError("it was stopped before the first round had ended; nothing is written")
        if fit.stats.get("rows") == 0:
            raise InputError("the file has no rows; nothing is written", data)
        save(fit.model.with_notes(structure.notes), output)
        show(dataclasses.replace(fit, seconds=fit.seconds + reading), form)

    try:
        with progress_line(_describe) as progress:
            fitted = estimate(structure, data, progress=progress, **options)
    except Interrupted as stop:
        if getattr(stop.answer, "log_likelihood", None) is not None:
            finish(stop.answer)
        raise
    finish(fitted.fit)


# A fit has no bounds that could meet.
command.params = [option for option in command.params if option.name != "gap"]
