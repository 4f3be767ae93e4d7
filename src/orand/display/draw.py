"""`orand.draw`: which picture to make of what."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Unpack

from orand.batch.rows import Frame, RowsAnswer
from orand.display.pictures import networks, trees
from orand.display.pictures.bounds import bounds
from orand.display.pictures.diagram import diagram
from orand.display.pictures.picture import Picture
from orand.display.pictures.posteriors import posteriors as posterior_chart
from orand.display.pictures.search import search_graph
from orand.display.pictures.series import series_chart, two_slices
from orand.display.pictures.view import View
from orand.formats.rows import is_frame
from orand.model.answers import Answer, MarginalsAnswer
from orand.model.diagram import DecisionDiagram
from orand.model.dynamic import DynamicNetwork
from orand.model.errors import InputError, suggestion
from orand.model.evidence import evidence_of
from orand.model.influence import InfluenceDiagram
from orand.model.networks import BayesianNetwork, Model
from orand.model.variables import Name
from orand.queries.marginals import marginals
from orand.runtime.stopping import Stopped, deadline_at
from orand.solvers.inquiry import expect_model
from orand.solvers.options import (
    METHODS,
    Options,
    budget_of,
    intervening,
    settings_of,
    whole_number,
)

KINDS = (
    "network",
    "primal",
    "pseudo-tree",
    "cluster-tree",
    "search",
    "diagram",
    "bounds",
    "posteriors",
)

_GRACE = 0.15  # seconds, for a small picture, or to draw posteriors that took all the time


def draw(
    subject: Model | Answer | Frame,
    kind: str | None = None,
    *,
    around: Iterable[Name] | Name | None = None,
    radius: int = 1,
    posteriors: bool = True,
    sums: bool = False,
    policy: Mapping[str, Any] | None = None,
    **options: Unpack[Options],
) -> Picture:
    """Draw a model, an answer's posteriors or bounds, an explanation, or LOD scores.

    Parameters
    ----------
    subject
        A model or an answer.
    kind
        Of a model: "network", "primal", "pseudo-tree", "cluster-tree", "search", "diagram" or
        "posteriors". Of an answer: "posteriors" or "bounds". The default suits the subject.
    around, radius
        Keep only what lies within so many edges of these variables.
    posteriors
        Whether the nodes of a network show their posteriors.
    sums
        Whether the values in a search graph are sums, and not optima.
    policy
        Of an influence diagram's network: show the posteriors and expected utilities under it.
    **options
        Those of a question, which serve the posteriors. `tree` chooses the pseudo tree, and
        `cache=0` draws a search tree in place of the graph.

    Returns
    -------
    Picture
        A notebook shows it inline, and `.save(path)` writes SVG, PNG, PDF or DOT.

    Examples
    --------
    >>> picture = orand.draw(orand.load("examples/clinic.bif"), given="cough=yes")
    >>> "Given cough=yes" in picture.dot
    True
    """
    if kind is not None and (not isinstance(kind, str) or kind not in KINDS):
        raise InputError(f"there is no picture {kind!r}{suggestion(str(kind), KINDS)}")
    if (isinstance(subject, RowsAnswer) or is_frame(subject)) and kind in (None, "posteriors"):
        return series_chart(subject)
    if isinstance(subject, DynamicNetwork):
        if options.get("series") is not None and kind in (None, "posteriors"):
            return series_chart(marginals(subject, around, **options))
        if kind is None and options.get("given") is None:
            return two_slices(subject)
        subject = subject.unroll()
    if isinstance(subject, MarginalsAnswer):
        # Bounds that have met, or that never moved, make no picture.
        settled = subject.status != "bounded" or not subject.history
        if kind == "posteriors" or (kind is None and settled):
            return posterior_chart(subject)
    if isinstance(subject, Answer) and kind in (None, "bounds"):
        from orand.display.pictures.lod import lod_chart
        from orand.display.pictures.sensitivity import sensitivity_chart
        from orand.learning.answers import SensitivityAnswer
        from orand.linkage.answers import LinkageAnswer

        if isinstance(subject, SensitivityAnswer) and kind is None:
            return sensitivity_chart(subject)
        if isinstance(subject, LinkageAnswer) and kind is None:
            return lod_chart(subject)
        return bounds(subject)
    model = expect_model(f"the picture {kind!r}" if kind else "draw", subject, Model, "a model")
    do = options.get("do")
    model, options = intervening(model, options)
    kind = kind or _default_kind(model)
    if around is not None and kind in ("search", "diagram", "bounds", "posteriors"):
        raise InputError(f"a part of the picture {kind!r} is chosen by evidence, not by around")
    if policy is not None and (kind != "network" or not isinstance(model, InfluenceDiagram)):
        raise InputError("a policy is drawn in the network of an influence diagram")
    is_posterior = posteriors and (policy is not None or not isinstance(model, InfluenceDiagram))
    _check_settings(model, kind, is_posterior, options)
    budget = budget_of(options)
    view = View(
        model,
        evidence_of(model.variables, options.get("given")),
        [] if around is None else model.variables.indices(around),
        whole_number("radius", radius, 0),
        options,
        evidence_of(model.variables, do),
        policy,
    )
    pictures: dict[str, Callable[[], Picture]] = {
        "network": lambda: networks.network(view, posteriors),
        "primal": lambda: networks.undirected(view, "the primal graph", False),
        "pseudo-tree": lambda: trees.pseudo_tree(view),
        "cluster-tree": lambda: trees.cluster_tree(view),
        "search": lambda: search_graph(view, sums),
        "diagram": lambda: diagram(view),
        "posteriors": lambda: posterior_chart(marginals(model, **options)),
    }
    if kind not in pictures:
        raise InputError("bounds are drawn from an answer: draw(orand.mpe(model))")
    limit = budget.time + _GRACE if kind in ("network", "posteriors") else max(budget.time, _GRACE)
    try:
        with deadline_at(budget.started + limit):
            return pictures[kind]()
    except Stopped:
        raise InputError("the time ran out before the picture was made") from None


def _check_settings(model: Model, kind: str, posteriors: bool, options: Options) -> None:
    """Refuse a method or a setting that has no bearing on the picture."""
    question = f"the picture {kind!r}"
    is_solved = kind == "posteriors" or (kind == "network" and posteriors)
    if kind in ("pseudo-tree", "cluster-tree", "search"):
        settings_of(question, {"method": "and-or", **options}, ["and-or"])
    elif kind == "diagram" and not isinstance(model, DecisionDiagram):
        settings_of("compile", {"method": "and-or", **options}, ["and-or"])
    else:
        settings_of(question, options, METHODS if is_solved else ())


def _default_kind(model: Model) -> str:
    if isinstance(model, DecisionDiagram):
        return "diagram"
    return "network" if isinstance(model, BayesianNetwork | InfluenceDiagram) else "primal"
