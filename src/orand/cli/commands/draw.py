import signal
import threading
from typing import Any

import click

import orand
from orand.cli.policy import policy_of, policy_option
from orand.cli.progress import progress_line
from orand.cli.question import (
    evidence_options,
    limit_options,
    method_options,
    prepare,
    series_option,
)
from orand.display.draw import KINDS, draw
from orand.display.pictures.picture import Chart, Drawing, Picture
from orand.formats.source import replacing, suffix_of
from orand.model.errors import InputError
from orand.model.networks import MarkovNetwork, Model
from orand.solvers.inquiry import Interrupted

_QUESTIONS = ("mpe", "solve", "partition", "count", "decide")


@click.command()
@click.argument("model")
@click.argument("kind", type=click.Choice(KINDS), metavar="[KIND]", required=False)
@click.option("-o", "--output", type=click.Path(), required=True, help=".svg, .png, .pdf or .dot")
@click.option("--around", multiple=True, metavar="VAR", help="Draw only what is near VAR.")
@click.option("--radius", type=int, default=1, metavar="R", help="How many edges are near. [1]")
@click.option("--no-posteriors", is_flag=True, help="Of network: draw the graph alone.")
@click.option("--sums", is_flag=True, help="Of search: the values are sums, not optima.")
@click.option("--question", type=click.Choice(_QUESTIONS), help="Of bounds. [mpe, or solve]")
@policy_option
@evidence_options
@series_option
@limit_options
@method_options
def command(
    model: str,
    kind: str | None,
    output: str,
    around: tuple[str, ...],
    no_posteriors: bool,
    question: str | None,
    policy: str | None,
    **flags: Any,
) -> None:
    """Draw a model, its search space, or bounds against time.

    \b
    KIND is one of
      network       arcs and posteriors; the default for a directed model
      primal        an edge for two variables that share a factor; the default otherwise
      pseudo-tree   with the context of each variable; see --tree
      cluster-tree  with its separators
      search        the AND/OR graph, its values and the best solution; see --tree and --cache
      diagram       the compiled decision diagram; the default for one
      posteriors    a bar for each state of each variable
      bounds        those of a question, against time

    \b
    Examples:
      orand draw examples/clinic.bif --given cough=yes -o clinic.svg
      orand draw examples/grid.uai.gz primal --around 100 --radius 3 -o corner.png
    """
    formats = (Chart if kind in ("bounds", "posteriors") else Drawing).formats
    if suffix_of(output).removeprefix(".") not in formats:
        raise InputError(f"the name of this picture must end in .{', .'.join(formats)}", output)
    if question and kind != "bounds":
        raise InputError("--question chooses whose bounds are drawn; add the kind bounds")
    if policy and kind not in (None, "network"):
        raise InputError("--policy puts numbers in the picture network, and in no other")
    as_it_is = not (kind or flags["given"] or flags["evidence"])
    subject, options, _ = prepare(model, flags, as_it_is)
    if policy:
        options["policy"] = policy_of(policy, subject, options)
    with progress_line() as progress:
        options["progress"] = progress
        if kind == "bounds":
            del options["radius"], options["sums"]
            _save_bounds(subject, question, options, output)
        else:
            options["around"], options["posteriors"] = around or None, not no_posteriors
            _save(draw(subject, kind, **options), output)


def _save_bounds(model: Model, name: str | None, options: dict[str, Any], output: str) -> None:
    name = name or ("mpe" if isinstance(model, MarkovNetwork) else "solve")
    try:
        answer = getattr(orand, name)(model, **options)
    except Interrupted as stop:
        draw(stop.answer, "bounds").save(output)
        raise
    draw(answer, "bounds").save(output)


def _save(picture: Picture, output: str) -> None:
    """Save a picture. Python handles no signal within Graphviz, so Ctrl-C then ends the process."""
    handler = signal.getsignal(signal.SIGINT)
    is_main = threading.current_thread() is threading.main_thread()
    if handler is not signal.default_int_handler or not is_main:
        picture.save(output)
        return
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        contents = picture.render(suffix_of(output).removeprefix("."))
    finally:
        signal.signal(signal.SIGINT, handler)
    with replacing(output) as file:
        file.write(contents)
