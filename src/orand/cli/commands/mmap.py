from typing import Any

import click

from orand.cli.question import ask, best_options, question_options
from orand.formats.files import load_query
from orand.model.networks import Model
from orand.queries.mmap import mmap


@click.command()
@click.argument("model")
@click.argument("variables", nargs=-1)
@click.option("--query", metavar="FILE", help="A UAI query file, which lists the variables.")
@best_options
@question_options
def command(model: str, variables: tuple[str, ...], query: str | None, **flags: Any) -> None:
    """Marginal MAP: the likeliest states of the VARIABLES, with the others summed out.

    \b
    Example:
      orand mmap examples/clinic.bif flu bronchitis --given cough=yes --top 2
    """
    if bool(variables) == (query is not None):
        raise click.UsageError("name the variables to maximise, or give --query; one or the other")

    def question(loaded: Model, **options: Any) -> Any:
        return mmap(loaded, variables if query is None else load_query(query, loaded), **options)

    ask(model, question, flags)
