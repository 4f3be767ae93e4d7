from typing import Any

import click

from orand.cli.output import format_option
from orand.cli.question import ask, evidence_options, limit_options
from orand.learning.answers import SensitivityAnswer
from orand.learning.explain import explain
from orand.model.networks import Model


@click.command()
@click.argument("model")
@click.argument("event")
@click.option("--top", type=int, default=20, metavar="K", help="Of each kind, keep K. [20]")
@click.option("--plot", metavar="FILE", help="Also draw a chart: .svg, .png or .pdf.")
@format_option()
@evidence_options
@limit_options
def command(model: str, plot: str | None, **flags: Any) -> None:
    """Which findings mattered to an EVENT, what to test next, and which parameters it leans on.

    \b
    Example:
      orand explain examples/clinic.bif flu=yes --given cough=yes --given wheeze=no --top 4
    """

    def question(loaded: Model, **options: Any) -> SensitivityAnswer:
        answer = explain(loaded, **options)
        if plot is not None:
            from orand.display.pictures.sensitivity import sensitivity_chart

            sensitivity_chart(answer).save(plot)
        return answer

    ask(model, question, flags)
