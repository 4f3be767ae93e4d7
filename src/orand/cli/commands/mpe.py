from typing import Any

import click

from orand.cli.question import ask, best_options, distance_option, question_options, series_option
from orand.queries.mpe import mpe


@click.command()
@click.argument("model")
@best_options
@distance_option
@series_option
@question_options
def command(model: str, **flags: Any) -> None:
    """The most probable explanation: the likeliest state of every variable together.

    \b
    Example:
      orand mpe examples/clinic.bif --given cough=yes --top 3
    """
    ask(model, mpe, flags)
