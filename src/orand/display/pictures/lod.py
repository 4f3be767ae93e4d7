"""LOD scores as a chart: along a chromosome or the genome, or by recombination fraction."""

from typing import Any, NamedTuple

import numpy as np

from orand.display.pictures.picture import Chart
from orand.linkage.answers import Lods
from orand.linkage.questions.multipoint import MultipointAnswer
from orand.linkage.questions.npl import SharingAnswer
from orand.linkage.questions.scan import ScanAnswer
from orand.linkage.questions.two_point import TwoPointAnswer
from orand.model.errors import InputError
from orand.runtime.arrays import Floats

LINKED, EXCLUDED = 3, -2  # Morton's thresholds
_FLOOR = -6  # lower scores run off the chart, unless all are lower
_MOST_CURVES, _MOST_NAMES = 8, 25
_TOTAL = {"color": "black", "linewidth": 2}
_THIN = {"linewidth": 1, "linestyle": "-"}
_HLOD = {"color": "crimson", "linewidth": 2, "linestyle": "--"}


class _Line(NamedTuple):
    name: str  # in the legend, which has each name once and none that is empty
    x: Floats
    y: Floats
    style: dict[str, Any]


def lod_chart(answer: object) -> Chart:
    if not isinstance(answer, MultipointAnswer | SharingAnswer | ScanAnswer | TwoPointAnswer):
        raise InputError("of the linkage answers, only LOD scores can be drawn")
    chart = Chart()
    axes = chart.axes
    if isinstance(answer, ScanAnswer):
        chart.figure.set_size_inches(11, 4)
        lines = _along_genome(axes, answer)
    elif isinstance(answer, TwoPointAnswer):
        lines = _by_fraction(axes, answer)
    else:
        lines = _along_map(axes, answer)
    scores = np.concatenate([line.y for line in lines])
    finite = scores[np.isfinite(scores)]
    top = max(finite.max(initial=0), LINKED) + 0.5
    lowest = -np.inf if np.isneginf(scores).any() else finite.min(initial=0)
    floor = min(_FLOOR, 2 * finite.max()) if len(finite) else _FLOOR
    bottom = max(min(lowest, EXCLUDED) - 0.5, floor)
    legend = {}
    for name, x, y, style in lines:
        dots = "o" if len(x) < 12 else ""
        [legend[name]] = axes.plot(x, np.maximum(y, 2 * bottom), marker=dots, markersize=3, **style)
    legend.pop("", None)
    for level, dashes in ((LINKED, "--"), (0, "-"), (EXCLUDED, "--")):
        axes.axhline(level, color="0.7", linestyle=dashes, linewidth=0.8, zorder=0)
    if isinstance(answer, MultipointAnswer | SharingAnswer) and answer.status == "bounded":
        (x, lower), (_, upper) = _points(answer.lower), _points(answer.upper)
        axes.fill_between(x, lower.clip(bottom, top), upper.clip(bottom, top), color="0.85")
    axes.set(ylim=(bottom, top), ylabel="LOD")
    axes.set_title(answer.trait + " (not exact)" * (answer.status != "exact"), parse_math=False)
    key = chart.figure.legend(legend.values(), legend, loc="outside right", frameon=False)
    for text in key.get_texts():
        text.set_parse_math(False)
    return chart


def _points(lods: Lods) -> tuple[Floats, Floats]:
    x, y = np.array([list(map(float, lods)), list(lods.values())], np.float64)
    order = np.argsort(x)
    return x[order], y[order]


def _totals(answer: MultipointAnswer | SharingAnswer) -> list[_Line]:
    if isinstance(answer, SharingAnswer):
        return [_Line(f"S-{answer.statistic}", *_points(answer.npl), _TOTAL)]
    lines = [_Line("total", *_points(answer.multipoint), _TOTAL)]
    return lines + [_Line("HLOD", *_points(answer.hlod), _HLOD)] * (len(answer.families) > 1)


def _along_map(axes: Any, answer: MultipointAnswer | SharingAnswer) -> list[_Line]:
    axes.set_xlabel("position (cM)")
    ruler = axes.secondary_xaxis("top")
    names = list(answer.markers) if len(answer.markers) <= _MOST_NAMES else []
    positions = list(answer.markers.values())
    ruler.set_xticks(positions, names, rotation=90, fontsize="small", parse_math=False)
    few = isinstance(answer, MultipointAnswer) and 1 < len(answer.families) <= _MOST_CURVES
    shown = answer.families.items() if few else ()
    families = [_Line(f"family {name}", *_points(lods), _THIN) for name, lods in shown]
    return families + _totals(answer)


def _along_genome(axes: Any, answer: ScanAnswer) -> list[_Line]:
    """Return the chromosomes' totals end to end, and shade every other chromosome."""
    lines, middles, end = [], [], 0.0
    for number, own in enumerate(answer.chromosomes.values()):
        totals = _totals(own)
        first, last = totals[0].x[[0, -1]]
        for name, x, y, style in totals:
            lines.append(_Line(name, x - first + end, y, style | _THIN))
        if number % 2:
            axes.axvspan(end, end + last - first, color="0.95", linewidth=0, zorder=-1)
        middles.append(end + (last - first) / 2)
        end += last - first
    axes.set_xticks(middles, list(answer.chromosomes), fontsize="small", parse_math=False)
    axes.set(xlabel="chromosome", xlim=(0, end))
    return lines


def _by_fraction(axes: Any, answer: TwoPointAnswer) -> list[_Line]:
    """Return the markers with the highest scores, each with its HLOD dashed in the same colour."""
    axes.set_xlabel("recombination fraction")
    table, several = answer.two_point, len(answer.families) > 1
    ranked = answer.hlod if several else table
    heights = {name: np.fmax.reduce(_points(ranked[name])[1], initial=-np.inf) for name in table}
    highest = set(sorted(table, key=heights.__getitem__)[-_MOST_CURVES:])
    lines = []
    for number, name in enumerate(name for name in table if name in highest):
        style = _THIN | {"color": f"C{number}"}
        lines.append(_Line(name, *_points(table[name]), style))
        lines += [_Line("", *_points(answer.hlod[name]), style | {"linestyle": "--"})] * several
    key = _Line("HLOD", np.zeros(0), np.zeros(0), _THIN | {"color": "0.4", "linestyle": "--"})
    return lines + [key] * several
