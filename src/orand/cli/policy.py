"""The option --policy: a file, or the word "best"."""

from typing import Any

import click

from orand.cli.output import remark
from orand.formats.source import Source
from orand.model.errors import InputError
from orand.model.influence import InfluenceDiagram
from orand.model.networks import Model
from orand.model.policy import DecisionAnswer
from orand.runtime.clock import now, off_the_clock

policy_option = click.option(
    "--policy",
    metavar="FILE|best",
    help="Of an influence diagram: follow this policy, in JSON as decide prints it.",
)


def policy_of(word: str, model: Model, options: dict[str, Any], given: Any = None) -> Any:
    """Return the policy of a file, or the best for decisions that know what is `given`.

    The search for that takes up to half of the time in `options`, and leaves the rest there.
    """
    if not isinstance(model, InfluenceDiagram):
        raise InputError(f"--policy is for an influence diagram, not this {type(model).__name__}")
    if word != "best":
        return _read(word)
    with off_the_clock():
        from orand.queries.decide import decide
    shared = {key: options[key] for key in ("memory", "threads", "recall") if key in options}
    started, time = now(), options.get("time")
    answer = decide(model, given=given, time=time and time / 2, **shared)
    if time:
        options["time"] = max(time - (now() - started), 0)
    if not isinstance(answer, DecisionAnswer):
        raise InputError("the best policy differs from row to row; ask without --rows")
    if answer.status != "exact":
        remark("this is the best policy that was found, which is not proved to be the best")
    return answer.policy


def followed(word: str, model: Model, options: dict[str, Any]) -> Model:
    """Return the network of a diagram under the policy that --policy names."""
    with off_the_clock():
        from orand.queries.decide import under_policy
    return under_policy(model, policy_of(word, model, options))


def _read(path: str) -> Any:
    """Return the policy of a whole answer, or one that stands alone."""
    written = Source(path).json()
    is_answer = isinstance(written, dict) and {"status", "policy", "lower"} <= written.keys()
    return written["policy"] if is_answer else written
