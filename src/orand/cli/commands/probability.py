from typing import Any

import click

from orand.cli.policy import policy_option
from orand.cli.question import ask, question_options
from orand.queries.probability import probability


@click.command()
@click.argument("model")
@click.argument("event")
@policy_option
@question_options
def command(model: str, **flags: Any) -> None:
    """The probability of an EVENT, given the evidence.

    An event is NAME=STATE, or a formula of X=a, X!=a, X in {a,b}, not, and, or, implies and
    parentheses.

    \b
    Example:
      orand probability examples/clinic.bif "flu=yes or bronchitis=yes" --given cough=yes
    """
    ask(model, probability, flags)
