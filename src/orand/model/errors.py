"""The errors that a user can cause."""

from collections.abc import Iterable

from orand.runtime.errors import InputError as InputError
from orand.runtime.errors import OrandError as OrandError


class ImpossibleEvidence(OrandError, ValueError):
    """Evidence of probability zero. The command exits with 3."""


class OutOfTime(InputError):
    """The time ran out before there was any answer to give. The command exits with 124."""


def bridge_from(foreign: object) -> str:
    """Return advice for an object of another library that Orand can convert, or else ""."""
    modules = {kind.__module__.partition(".")[0].lower() for kind in type(foreign).__mro__}
    return "".join(f"convert it with orand.from_{name}" for name in {"pgmpy", "pyagrum"} & modules)


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return a clause that names the known words nearest to a mistyped one, or all of a few."""
    import difflib
    import itertools

    by_folded = {name.casefold(): name for name in itertools.islice(known, 20_000)}
    if near := difflib.get_close_matches(word.casefold(), by_folded, n=2):
        return "; did you mean " + " or ".join(repr(by_folded[name]) for name in near) + "?"
    if 0 < len(by_folded) <= 12:
        return "; choose from " + ", ".join(map(repr, by_folded.values()))
    return ""
