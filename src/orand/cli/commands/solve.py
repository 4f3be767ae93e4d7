from typing import Any

import click

from orand.cli.question import ask, best_options, distance_option, question_options
from orand.queries.solve import solve


@click.command()
@click.argument("model")
@best_options
@distance_option
@click.option("--maxsat", is_flag=True, help="Make every clause of a CNF soft.")
@question_options
def command(model: str, **flags: Any) -> None:
    """A solution or an optimum: CSP, weighted CSP, SAT, MaxSAT or 0-1 program.

    \b
    Example:
      orand solve examples/timetable.wcsp --top 2
    """
    ask(model, solve, flags)
