"""The options that every question takes, and the named methods with their settings."""

import math
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypedDict, TypeVar, cast

import numpy as np

from orand.model.errors import InputError, suggestion
from orand.model.evidence import Evidence, Given, Piece
from orand.model.interventions import intervened
from orand.model.networks import Model
from orand.model.variables import Name
from orand.runtime.budget import Budget, usable_cores
from orand.runtime.memory import LEAST_CAP

T = TypeVar("T")


class Progress(NamedTuple):
    seconds: float
    lower: float
    upper: float
    nodes: int


class _Common(TypedDict, total=False):
    do: Given
    time: float | None
    memory: int | str | None
    threads: int | None
    method: str
    seed: int
    gap: float
    progress: Callable[[Progress], None] | None
    executor: Any
    checkpoint: str | os.PathLike[str] | None
    cache: int | None
    tree: str | Mapping[Any, Any] | None
    simplify: bool
    propagate: str | None
    width: int | None
    i_bound: int | None
    order: str | None
    heuristic: str | None
    first_bound: str | None
    samples: int | None
    worlds: int | None


class Options(_Common, total=False):
    """The keywords that every question takes.

    Attributes
    ----------
    given
        The evidence: a dict by variable of states, sets of states or likelihoods; a formula; or a
        list of these. A data frame, or `read_rows(path)`, asks the question once for each row.
    do
        An intervention in a Bayesian network: a dict of states, or "NAME=STATE". Those variables
        are set from outside, so they tell nothing about their parents.
    series, filter, ahead
        For a `DynamicNetwork`: a table with a line for each step, or a list of them; whether
        `marginals` knows only each step's past; and how many steps of forecast it adds.
    keep, missing
        With a table of evidence: columns that are no evidence, such as an ID, which are copied to
        the answer; and cells that stand for "not observed", beside the usual NA, N/A and ?.
    time
        Seconds, after which the best answer so far is returned. The default is no limit.
    memory
        Bytes, or a size such as "2GB". The default is half of what is available.
    threads
        The default is all usable cores.
    gap
        Stop once the bounds are this close.
    seed
        Of all random choices.
    progress
        A function that is called now and then with a `Progress`.
    executor, checkpoint
        A Dask client, a scheduler's address or a `concurrent.futures` executor that shares the
        work; and a file that keeps what is finished, so that a later call resumes it.
    method
        One algorithm in place of "auto".
    cache, tree, simplify, propagate, width, i_bound, order, heuristic, first_bound, samples, worlds
        The settings of a named method. One that the method does not use is refused.
    """

    given: Given | Evidence


class RowOptions(_Common, Generic[T], total=False):
    """`Options` whose evidence is a table, alone or in a list with what all its rows share."""

    given: T | Sequence[T | Piece]
    series: T | Sequence[T] | Mapping[Any, Iterable[Any]] | str | os.PathLike[str]
    filter: bool
    ahead: int
    keep: Iterable[Name] | Name | None
    missing: Iterable[object] | str | float | None


@dataclass(frozen=True)
class Settings:
    """The settings of a named method. None leaves the choice to the method."""

    cache: int | None = None
    tree: str | Mapping[Any, Any] | None = None
    simplify: bool = True
    propagate: str | None = None
    width: int | None = None
    i_bound: int | None = None
    order: str | None = None
    heuristic: str | None = None
    first_bound: str | None = None
    samples: int | None = None
    worlds: int | None = None

    @property
    def cluster_limit(self) -> int | None:
        """The most variables in a cluster: the i-bound, or one more than the width."""
        return self.i_bound if self.width is None else self.width + 1


_AND_OR = ("cache", "tree", "simplify", "propagate")
_SAMPLER = ("samples", "i_bound", "width")
METHODS: dict[str, tuple[str, ...]] = {
    "auto": (),
    "elimination": (),
    "and-or": _AND_OR,
    "cutset": ("width", "tree"),
    "recursive-conditioning": (),
    "aobb": ("i_bound", "order", "heuristic", "first_bound", *_AND_OR),
    "aobf": ("i_bound", "order", "heuristic", *_AND_OR),
    "local-search": (),
    "worlds": ("worlds",),
    **dict.fromkeys(("mini-bucket", "mini-clustering", "cutset-bounds"), ("i_bound", "width")),
    **dict.fromkeys(("bp", "ijgp"), ("i_bound",)),
    **dict.fromkeys(("importance", "sample-search", "cutset-sampling"), _SAMPLER),
    "and-or-sampling": (*_SAMPLER, "cache"),
}
# Where a question's method takes other settings than those above. Marginal MAP and decisions
# search in an order of their own, `sample` is told how many to draw, and `count` makes tours.
_OF_QUESTION: dict[str, dict[str, tuple[str, ...]]] = {
    **{name: {"mini-bucket": ("i_bound", "width", "heuristic")} for name in ("mpe", "solve")},
    "mmap": dict.fromkeys(("aobb", "aobf", "mini-bucket"), ("i_bound",)),
    **{name: {"aobb": ("i_bound",)} for name in ("decide", "value_of_information")},
    "expected_utility": {"aobb": ()},
    "sample": dict.fromkeys(("importance", "sample-search"), ("i_bound", "width")),
    "count": {"sample-search": ("samples",)},
    **{name: {"and-or": ("tree", "propagate")} for name in ("compile", "combine", "equivalent")},
    **{
        name: {"and-or": ("tree",)}
        for name in ("info", "the picture 'pseudo-tree'", "the picture 'cluster-tree'")
    },
    "the picture 'search'": {"and-or": ("tree", "cache")},
}
BOUNDING = ("worlds", "mini-bucket", "mini-clustering", "cutset-bounds")
ESTIMATING = ("bp", "ijgp", "importance", "sample-search", "and-or-sampling", "cutset-sampling")
CHOICES = {
    "tree": ("min-fill", "hypergraph", "dfs", "chain"),
    "propagate": ("none", "forward", "arc", "unit"),
    "order": ("static", "dynamic"),
    "heuristic": ("plain", "shifted"),
    "first_bound": ("greedy", "local-search"),
}
_LEAST = {"cache": 0, "width": 0, "i_bound": 1, "samples": 1, "worlds": 1}
_FOR_GIVEN = ("evidence", "findings", "observations", "rows")  # as other programs call it
_DEFAULTS = vars(Settings())


def _unusable(name: str, wanted: str, value: object) -> InputError:
    """Other libraries take evidence by position, so what looks like evidence gets a hint."""
    if isinstance(value, Mapping) or hasattr(value, "columns") or "=" in str(value):
        found = type(value).__name__
        return InputError(f"{name} must be {wanted}, not this {found}; evidence goes in given=")
    return InputError(f"{name} must be {wanted}, not {value!r}")


def whole_number(name: str, value: object, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise _unusable(name, f"a whole number of at least {least}", value)
    return int(value)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, int | np.integer | np.bool_) or value not in (0, 1):
        raise _unusable(name, "True or False", value)
    return bool(value)


def amount(name: str, value: object) -> float:
    if not isinstance(value, int | float | np.integer | np.floating) or not value >= 0:
        raise InputError(f"{name} must be a number of at least 0, not {value!r}")
    return float(value)


def parse_memory(size: int | str) -> int:
    """Bytes, from a number of them or from text such as "512MB". A kilobyte has 1024."""
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+)\s*(?:([kmgt])i?)?b?", str(size).strip().lower())
    if not match:
        raise InputError(f"memory must be a size such as 512MB or 2GB, not {size!r}")
    count = int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " "))
    if count < LEAST_CAP:
        raise InputError(f"memory must be at least 64KB, not {count} bytes; add a unit such as MB")
    return count


def budget_of(options: Options) -> Budget:
    time, memory, threads = options.get("time"), options.get("memory"), options.get("threads")
    return Budget(
        math.inf if time is None else amount("time", time),
        None if memory is None else parse_memory(memory),
        usable_cores() if threads is None else whole_number("threads", threads, 1),
        whole_number("seed", options.get("seed", 0), 0),
    )


def intervening(model: Model, options: Mapping[str, Any]) -> tuple[Model, Options]:
    """Return the model under the intervention among the options, and the other options."""
    rest = dict(options)
    return intervened(model, rest.pop("do", None)), cast(Options, rest)


def is_divided(options: Options) -> bool:
    """Whether the question is to be cut into subproblems."""
    return options.get("executor") is not None or options.get("checkpoint") is not None


def indivisible(what: str) -> InputError:
    return InputError(
        f"{what} takes no cluster, executor or checkpoint;"
        " mpe, solve, partition, count and marginals do, by the method auto"
    )


def settings_taken(question: str, method: str) -> tuple[str, ...]:
    """Return the names of the settings that a method has when it answers this question."""
    return _OF_QUESTION.get(question, {}).get(method, METHODS[method])


def settings_of(
    question: str, options: Options, methods: Collection[str], *, divisible: bool = False
) -> Settings:
    """Check the method against those that the question has, and the settings against the method."""
    if options.get("do") is not None:  # which a question that heeds it has taken out
        raise InputError(f"{question} takes no intervention; make it with model.edit")
    for key in options:
        if key in ("keep", "missing"):
            raise InputError(f"{key} is for a table of evidence (--rows, or a frame as given=)")
        if key in ("series", "filter", "ahead"):
            raise InputError(
                f"{key} is for a time series (--series, or series=) of a dynamic network"
            )
        if key not in Options.__annotations__:
            known = Options.__annotations__
            hint = "; evidence goes in given=" if key in _FOR_GIVEN else suggestion(key, known)
            raise InputError(f"{question} has no option {key!r}{hint}")
    if (progress := options.get("progress")) is not None and not callable(progress):
        raise _unusable("progress", "a function", progress)
    method = options.get("method", "auto")
    if method != "auto" and method not in methods:
        listed = ", ".join(dict.fromkeys(["auto", *methods]))
        raise InputError(f"{question} has no method {method!r}; choose from {listed}")
    if is_divided(options) and (method != "auto" or not divisible):
        raise indivisible(f"the method {method}" if divisible else question)
    chosen: dict[str, Any] = {
        key: value for key, value in options.items() if value is not _DEFAULTS.get(key, value)
    }
    for key, value in chosen.items():
        if key not in settings_taken(question, method):
            takers = ", ".join(name for name in methods if key in settings_taken(question, name))
            hint = f"; it is a setting of {takers}" if takers else f" in {question}"
            raise InputError(f"method {method!r} has no setting {key.replace('_', '-')}{hint}")
        if key in _LEAST:
            chosen[key] = whole_number(key.replace("_", "-"), value, _LEAST[key])
        elif key == "simplify":
            chosen[key] = flag(key, value)
        elif key == "tree" and isinstance(value, Mapping):
            continue
        elif key in CHOICES and value not in CHOICES[key]:
            listed = ", ".join(CHOICES[key])
            raise InputError(f"{key.replace('_', '-')} cannot be {value!r}; choose from {listed}")
    if {"i_bound", "width"} <= chosen.keys() and chosen["i_bound"] != chosen["width"] + 1:
        raise InputError("i-bound and width set the same limit, so give only one of them")
    return Settings(**chosen)
