from typing import Any

import click

from orand.cli.policy import policy_option
from orand.cli.question import ask, question_options, series_option
from orand.queries.marginals import marginals


@click.command()
@click.argument("model")
@click.argument("variables", nargs=-1)
@click.option("--joint", is_flag=True, help="The posterior of the variables together.")
@policy_option
@series_option
@click.option(
    "--filter", is_flag=True, default=None, help="Of --series: given only each step's past."
)
@click.option("--ahead", type=int, metavar="K", help="Of --series: add K steps of forecast.")
@question_options
def command(model: str, **flags: Any) -> None:
    """The posterior of each of the VARIABLES, or of all.

    \b
    Example:
      orand marginals examples/clinic.bif flu bronchitis --given cough=yes
    """
    ask(model, marginals, flags)
