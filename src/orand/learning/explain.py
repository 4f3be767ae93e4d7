"""Why an event has its probability: the findings, the tests and the parameters."""

from dataclasses import dataclass
from typing import Unpack, cast

from orand.learning.answers import SensitivityAnswer
from orand.learning.explanation import Event, Explanation
from orand.model.evidence import Evidence
from orand.model.networks import MarkovNetwork, Model
from orand.queries.question import Question
from orand.solvers.inquiry import Inquiry
from orand.solvers.options import Options, whole_number


@dataclass(frozen=True)
class Explain(Question[MarkovNetwork, SensitivityAnswer]):
    name, models, needs = "explain", (MarkovNetwork,), "a Bayesian or Markov network"
    takes_rows = False

    event: Event
    top: int

    def solve(
        self, model: MarkovNetwork, evidence: Evidence, inquiry: Inquiry
    ) -> SensitivityAnswer:
        own = Explanation(model, evidence, self.event, self.top, inquiry)
        inquiry.gap = 0
        return inquiry.run(
            own.engine(), lambda: (own.answer.lower, own.answer.upper), lambda: own.answer
        )


def explain(
    model: Model, event: Event, top: int = 20, **options: Unpack[Options]
) -> SensitivityAnswer:
    """Find which findings mattered to an event, what to test next, and what parameters matter.

    Parameters
    ----------
    model
        A Bayesian network; or a Markov network, which gets no `parameters`.
    event
        A formula, or a dict of states or sets of states that must all hold.
    top
        How many of the strongest findings, tests and parameters to keep.
    **options
        `given`, `do`, `time` and the other keywords of `orand.Options`.

    Returns
    -------
    SensitivityAnswer
        `value` is the event's probability, and `findings`, `tests` and `parameters` are dicts.
        `orand.draw` makes a chart of it.

    Examples
    --------
    >>> why = orand.explain(orand.load("examples/clinic.bif"), "flu=yes", given="cough=yes")
    >>> round(why.value, 4), round(why.tests["fever"], 3)
    (0.2858, 0.53)
    """
    return cast(SensitivityAnswer, Explain(event, whole_number("top", top, 1)).ask(model, options))
