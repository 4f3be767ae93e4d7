import math
from typing import Any

import click

from orand.cli.help import SectionedCommand
from orand.cli.output import format_option, remark, show
from orand.cli.progress import describe, progress_line
from orand.cli.question import cluster_option, limit_options
from orand.linkage.analysis import analyse
from orand.linkage.answers import LinkageAnswer
from orand.linkage.files.lines import is_number
from orand.linkage.questions.along_the_map import CurveProgress
from orand.model.errors import InputError
from orand.solvers.inquiry import Interrupted
from orand.solvers.options import Progress

_LISTS = ("--at", "--theta")


class _WithLists(SectionedCommand):
    """Lets `--at 1 2` and `--at 1,2` stand for `--at 1 --at 2`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spread: list[str] = []
        option = None
        for word in args:
            numbers = word.rstrip(",").split(",")
            if option and all(map(is_number, numbers)):
                del spread[len(spread) - (spread[-1] == option) :]
                spread += [f"{option}={number}" for number in numbers]
            else:
                option = word if word in _LISTS else None
                spread.append(word)
        return super().parse_args(ctx, spread)


@click.command(cls=_WithLists)
@click.argument("files", nargs=-1, required=True, metavar="FILES...")
@click.option("--at", multiple=True, metavar="CM...", help="Positions of the trait. [a grid]")
@click.option("--step", type=float, metavar="CM", help="Of the grid. [1]")
@click.option("--two-point", is_flag=True, help="Score each marker alone.")
@click.option("--theta", multiple=True, metavar="T...", help="Recombination fractions for that.")
@click.option(
    "--npl", type=click.Choice(["all", "pairs"]), help="Test allele sharing, with no model."
)
@click.option("--ibd", is_flag=True, help="Each pair's chances of sharing 0, 1 and 2 alleles.")
@click.option("--haplotypes", is_flag=True, help="The most probable haplotypes.")
@click.option("--carriers", is_flag=True, help="Carrier probabilities, at the peak or --at.")
@click.option("--errors", is_flag=True, help="List inconsistent and unlikely genotypes.")
@click.option("--drop-errors", is_flag=True, help="Leave inconsistent markers out of their family.")
@click.option("--drop-unlikely", is_flag=True, help="Leave out unlikely genotypes as well.")
@click.option("--thin", type=float, metavar="CM", help="Keep markers at least this far apart.")
@click.option("--markers", metavar="A,B,...", help="Use only these markers.")
@click.option("--families", metavar="A,B,...", help="Use only these families.")
@click.option("--chromosome", metavar="NAME", help="Use only these, such as 4 or 1-22,X.")
@click.option("--trait", metavar="NAME", help="Which of several traits or models.")
@click.option("--x-linked", is_flag=True, help="For files that do not say so themselves.")
@click.option("--siblings", type=click.Choice(["full", "half"]), help="Of the same one parent.")
@click.option("--plot", metavar="FILE", help="Draw the LOD scores: .svg, .png or .pdf.")
@format_option()
@limit_options
@cluster_option
def command(files: tuple[str, ...], plot: str | None, form: str | None, **flags: Any) -> None:
    """LOD scores, allele sharing and haplotypes of pedigrees.

    The files are PED DAT [MAP FREQ MODEL] of LINKAGE or MERLIN, or PLINK's PED MAP or BED with
    [FREQ MODEL]. The default is the multipoint LOD score along every chromosome, in Haldane
    centimorgans.

    \b
    Example:
      orand linkage examples/linkage/dominant.pre examples/linkage/dominant.dat --at 5 12.5 20
    """
    options = {key: value for key, value in flags.items() if value not in (None, ())}
    if plot:
        _check_plot(plot, options)
    try:
        with progress_line(_described) as progress:
            answer = analyse(*files, progress=progress, **options)
    except Interrupted as stop:
        show(stop.answer, form)
        raise
    _print(answer, form)
    if plot:
        from orand.display.pictures.lod import lod_chart

        lod_chart(answer).save(plot)


def _described(progress: Progress) -> str:
    if not isinstance(progress, CurveProgress) or math.isfinite(progress.upper - progress.lower):
        return describe(progress)
    curves = f"{progress.done:,} of {progress.total:,} curves, one for each family and chromosome"
    return f"{progress.seconds:.1f} s   {curves}"


def _check_plot(path: str, options: dict[str, Any]) -> None:
    """Refuse a plot that cannot be drawn, before any work is spent on it."""
    from orand.display.pictures.picture import Chart
    from orand.formats.source import suffix_of

    if any(options[question] for question in ("haplotypes", "carriers", "ibd", "errors")):
        raise InputError("--plot draws LOD scores, not haplotypes, carriers, IBD or errors")
    if suffix_of(path).removeprefix(".") not in Chart().formats:
        raise InputError(f"a plot can be {', '.join(Chart.formats)}", path)


def _print(answer: LinkageAnswer, form: str | None) -> None:
    show(answer, form)
    if form == "csv":  # which has no place for these
        for note in answer.notes:
            remark(note)
        if answer.dropped:
            remark(f"errors dropped: {len(answer.dropped):,}; --format json lists them")
        if answer.status != "exact":
            remark(f"the answer is {answer.status}, not exact")
