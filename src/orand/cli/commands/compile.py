from typing import Any

import click

from orand.cli.output import format_option, show
from orand.cli.question import evidence_options, limit_options, prepare, tree_options
from orand.formats.files import save
from orand.formats.source import suffix_of
from orand.model.errors import InputError
from orand.queries.compile import compile
from orand.solvers.options import CHOICES


@click.command()
@click.argument("model")
@click.option("-o", "--output", metavar="FILE", help="Write the diagram to this .aomdd file.")
@tree_options
@click.option("--propagate", type=click.Choice(CHOICES["propagate"]), help="Of zeros. [unit]")
@format_option("text", "json")
@evidence_options
@limit_options
def command(model: str, output: str | None, form: str | None, **flags: Any) -> None:
    """Make a decision diagram, which the other questions take as their model.

    Without -o it only reports the diagram's size. --tree chain gives an ordered diagram.

    \b
    Example:
      orand compile examples/clinic.bif -o clinic.aomdd
    """
    if output is not None and suffix_of(output) != ".aomdd":
        raise InputError("the name of a diagram's file must end in .aomdd", output)
    loaded, options, _ = prepare(model, flags)
    diagram = compile(loaded, **options)
    if output is not None:
        save(diagram, output)
    show(diagram, form)
