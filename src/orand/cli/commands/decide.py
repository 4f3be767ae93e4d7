import functools
from collections.abc import Callable
from typing import Any

import click

from orand.cli.policy import policy_of
from orand.cli.question import ask, question_options
from orand.model.influence import InfluenceDiagram
from orand.model.networks import Model
from orand.queries.decide import (
    decide,
    expected_utility,
    utility_distribution,
    value_of_information,
)
from orand.solvers.inquiry import expect_model


@click.command()
@click.argument("model")
@click.option("--policy", metavar="FILE", help="Evaluate this policy: JSON, as decide prints it.")
@click.option("--distribution", is_flag=True, help="Of the utility, under the best or that policy.")
@click.option("--observe", metavar="NAME", help="The value of seeing this chance variable.")
@click.option("--before", metavar="NAME", help="The decision that sees it. [the earliest that can]")
@click.option(
    "--recall",
    type=click.Choice(["perfect", "limited"]),
    help="Whether a decision remembers the past, or knows only its parents. [perfect]",
)
@question_options
def command(
    model: str,
    policy: str | None,
    distribution: bool,
    observe: str | None,
    before: str | None,
    **flags: Any,
) -> None:
    """The best policy of an influence diagram, and its expected utility.

    \b
    Example:
      orand decide examples/orchard.xml
    """
    if (policy is not None or distribution) and observe is not None:
        other = "--distribution" if distribution else "--policy"
        raise click.UsageError(f"{other} and --observe are two questions; ask one at a time")
    if before is not None and observe is None:
        raise click.UsageError("--before needs --observe")
    question: Callable[..., Any] = decide
    if policy is not None or distribution:
        of_policy = utility_distribution if distribution else expected_utility
        question = functools.partial(_following, of_policy, policy or "best")
    elif observe is not None:
        question = functools.partial(value_of_information, variable=observe, before=before)
    ask(model, question, flags)


def _following(question: Callable[..., Any], word: str, model: Model, **options: Any) -> Any:
    expect_model("decide", model, InfluenceDiagram, "an influence diagram")
    policy = policy_of(word, model, options, options.get("given"))
    return question(model, policy, **options)
