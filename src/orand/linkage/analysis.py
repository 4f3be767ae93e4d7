"""From files to an answer in one call."""

import dataclasses
from collections.abc import Iterable
from typing import Any, Literal, Unpack

from orand.formats.room import capped
from orand.formats.source import FilePath
from orand.linkage.answers import LinkageAnswer, Positions
from orand.linkage.files.reading import read
from orand.linkage.model.sharing_scores import Statistic
from orand.linkage.questions.carriers import carriers as find_carriers
from orand.linkage.questions.errors import drop_errors as without_errors
from orand.linkage.questions.errors import errors as find_errors
from orand.linkage.questions.haplotypes import haplotypes as find_haplotypes
from orand.linkage.questions.ibd import ibd as find_ibd
from orand.linkage.questions.multipoint import multipoint
from orand.linkage.questions.npl import npl as test_sharing
from orand.linkage.questions.scan import scan
from orand.linkage.questions.two_point import two_point as score_markers
from orand.linkage.study import Study
from orand.model.errors import InputError, OutOfTime
from orand.runtime.clock import now
from orand.runtime.stopping import Stopped, deadline_at
from orand.solvers.options import Options, budget_of

_GRACE, _LEAST_READING = 0.15, 0.5  # seconds, so that usual files get an answer under any limit


def analyse(
    *files: FilePath | Study,
    two_point: bool = False,
    npl: Statistic | None = None,
    ibd: bool = False,
    haplotypes: bool = False,
    carriers: bool = False,
    errors: bool = False,
    theta: Positions | None = None,
    at: Any = None,
    step: float | None = None,
    markers: Iterable[str] | None = None,
    families: Iterable[str | int] | None = None,
    thin: float | None = None,
    drop_errors: bool = False,
    drop_unlikely: bool = False,
    trait: str | None = None,
    chromosome: str | int | None = None,
    x_linked: bool = False,
    siblings: Literal["full", "half"] | None = None,
    **options: Unpack[Options],
) -> LinkageAnswer:
    """Return what `orand linkage` does, from a study or its files. `orand.linkage(...)` calls this.

    Parameters
    ----------
    *files : path or Study
    two_point, npl, ibd, haplotypes, carriers, errors
        At most one of these questions. The default is `multipoint`. That and `npl` become a `scan`
        if the markers lie on several chromosomes.
    theta, at, step
        As the questions take them.
    markers, families, thin, drop_errors, drop_unlikely
        What `Study.select`, `Study.thinned` and `drop_errors` do, in that order.
    trait, chromosome, x_linked, siblings
        As `read` takes them.
    **options
        The limits of every question. They include reading.

    Returns
    -------
    LinkageAnswer

    Examples
    --------
    >>> import orand
    >>> stem = "examples/linkage/dominant"
    >>> round(orand.linkage(f"{stem}.pre", f"{stem}.dat", theta=0).two_point["M3"]["0"], 2)
    4.67
    """
    started = now()
    two_point = two_point or theta is not None
    if two_point + (npl is not None) + ibd + haplotypes + carriers + errors > 1:
        raise InputError(
            "ask for only one of two-point scores, allele sharing, identity by descent, haplotypes,"
            " carriers and errors"
        )
    unplaced = two_point or haplotypes or errors
    if (at is not None and unplaced) or (step is not None and (unplaced or carriers)):
        raise InputError(
            "positions are for scores along the map and IBD, and one of them for carriers"
        )
    limits = budget_of(options)
    try:
        end = started + max(limits.time + _GRACE, _LEAST_READING)
        with deadline_at(end), capped(limits.memory_cap):
            study = _study(
                files, trait=trait, chromosome=chromosome, x_linked=x_linked, siblings=siblings
            ).select(markers, families)
            study = study if thin is None else study.thinned(thin)
    except Stopped:
        fault = f"the time, {limits.time:g} s, ran out while reading, so there is no answer"
        raise OutOfTime(fault) from None
    if drop_errors or drop_unlikely:
        left = None if options.get("time") is None else max(end - now(), 0)
        memory, threads = options.get("memory"), options.get("threads")
        unlikely = drop_unlikely and not errors
        study = without_errors(study, unlikely=unlikely, time=left, memory=memory, threads=threads)
    if options.get("time") is not None:
        options["time"] = max(limits.time - (now() - started), 0)
    answer: LinkageAnswer
    if two_point:
        answer = score_markers(study, theta, **options)
    elif haplotypes:
        answer = find_haplotypes(study, **options)
    elif carriers:
        answer = find_carriers(study, at, **options)
    elif errors:
        answer = find_errors(study, **options)
    elif ibd:
        answer = find_ibd(study, at, step=step, **options)
    elif at is None and len({m.chromosome for m in study.markers if m.position is not None}) > 1:
        answer = scan(study, npl, step=step, **options)
    elif npl is not None:
        answer = test_sharing(study, npl, at, step=step, **options)
    else:
        answer = multipoint(study, at, step=step, **options)
    return dataclasses.replace(answer, seconds=now() - started)


def _study(files: tuple[FilePath | Study, ...], **how: Any) -> Study:
    paths = [file for file in files if not isinstance(file, Study)]
    if len(paths) == len(files):
        return read(*paths, **how)
    if len(files) > 1 or not isinstance(files[0], Study):
        raise InputError("give one study, or the files of one")
    if any(value is not None and value is not False for value in how.values()):
        raise InputError(f"{', '.join(how)} are chosen when a study is read")
    return files[0]
