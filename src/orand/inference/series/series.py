"""What is known at each step of a series."""

import itertools
from typing import NamedTuple

import numpy as np

from orand.inference.series.frontier import Roles
from orand.model.errors import ImpossibleEvidence
from orand.runtime.arrays import Flags, Floats, Ints, starts


class Series(NamedTuple):
    """One series, or several end to end."""

    columns: Ints  # the variable of each line of `states`
    states: Ints  # [column, step]; -1 is unobserved
    weighed: Ints  # the variables that have likelihoods
    likelihoods: Floats  # [step, state of those]; each variable's greatest in a step is 1
    log_scale: float  # what dividing the likelihoods by their greatest took from the logarithm
    fresh: Flags  # whether a step begins a series; there is one more, for the end

    @property
    def length(self) -> int:
        return len(self.fresh) - 1

    def refusal(self, step: int) -> ImpossibleEvidence:
        """Return the error for findings that have probability zero from this step on."""
        firsts = np.flatnonzero(self.fresh[: step + 1])
        which = f" of series {len(firsts) - 1}" if self.fresh.sum() > 2 else ""
        return ImpossibleEvidence(
            f"the findings up to step {step - firsts[-1]}{which} have probability zero;"
            " the first step is 0"
        )

    def roles(self, sizes: Ints, wanted: Ints) -> Roles:
        """Return the roles of the variables, if the posteriors of these are wanted."""
        columns = dict(zip(self.columns.tolist(), itertools.count()))
        always = [v for v, own in zip(columns, self.states) if own.min() >= 0]
        places = itertools.accumulate(sizes[[*self.weighed, *wanted]].tolist(), initial=0)
        weighed, asked = (dict(zip(own.tolist(), places)) for own in (self.weighed, wanted))
        return Roles(columns, dict.fromkeys(always), weighed, asked)

    def least_likelihoods(self, sizes: list[int]) -> dict[int, float]:
        """Return the least positive likelihood of each variable that has some."""
        if not len(self.weighed):
            return {}
        each = np.min(self.likelihoods, axis=0, where=self.likelihoods > 0, initial=1)
        least = np.minimum.reduceat(each, starts(np.take(sizes, self.weighed))[:-1])
        return dict(zip(self.weighed.tolist(), least.tolist()))
