from typing import Any

import click

from orand.cli.output import format_option, show
from orand.cli.question import evidence_options, limit_options, prepare, tree_options
from orand.queries.info import info


@click.command()
@click.argument("model")
@tree_options
@format_option()
@evidence_options
@limit_options
def command(model: str, form: str | None, **flags: Any) -> None:
    """Size, width, height, search spaces, and the predicted time and memory of exact sums.

    \b
    Example:
      orand info examples/clinic.bif --given cough=yes
    """
    loaded, options, _ = prepare(model, flags)
    show(info(loaded, **options), form)
