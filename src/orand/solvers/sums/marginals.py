"""Posterior distributions, of each variable or of several together."""

import numpy as np

from orand.model.answers import MarginalsAnswer
from orand.model.cnf import CNF
from orand.model.evidence import Evidence
from orand.model.variables import Variables
from orand.problem.merging import merge, merged_entries
from orand.records.sum_record import CONFIDENCE
from orand.runtime.arrays import Floats, Ints, Numbers, ints
from orand.runtime.engine import Engine
from orand.runtime.memory import floored, require
from orand.solvers.inquiry import Inquiry
from orand.solvers.sums.hub import SumView, network_of, refusal
from orand.solvers.sums.network_sum import NetworkSum, Summable, sum_over, weights_of

_BYTES_PER_ENTRY = 64  # of a merged table, through simplification and elimination


def posteriors(
    model: Summable, evidence: Evidence, wanted: Ints, joint: bool, inquiry: Inquiry
) -> MarginalsAnswer:
    network = network_of(model) if joint and isinstance(model, CNF) else model
    asked = (_JointSum if joint else sum_over)(network, evidence, inquiry, wanted)

    def answer() -> MarginalsAnswer:
        if (view := asked.view).impossible:
            raise refusal(network, evidence, inquiry)
        view.statistics()
        return (joint_answer if joint else single_answer)(view, network.variables, wanted)

    return inquiry.run(asked.engine(), lambda: asked.view.widest_marginal(), answer)


def single_answer(view: SumView, variables: Variables, wanted: Ints) -> MarginalsAnswer:
    ends = view.marginal_intervals()
    return MarginalsAnswer(
        status=view.status,
        variables=variables,
        wanted=wanted,
        numbers=view.marginals(),
        interval_ends=ends,
        confidence=ends and CONFIDENCE,
    )


def _all_assignments(shape: Ints) -> Numbers:
    """Return a row for each assignment, with the last variable changing fastest."""
    rows = np.empty((len(shape), shape.prod()), np.min_scalar_type(shape.max()))
    for axis, size in enumerate(shape.tolist()):
        rows[axis].reshape(shape[:axis].prod(), size, -1)[:] = np.arange(size)[:, None]
    return rows.T


class _JointSum(NetworkSum):
    """A joint posterior, which is the marginal of one merged variable so that every method can give
    it."""

    def __init__(
        self, network: Summable, evidence: Evidence, inquiry: Inquiry, wanted: Ints
    ) -> None:
        assert not isinstance(network, CNF)
        super().__init__(network, evidence, inquiry)
        self._merged, self._shape = wanted, network.variables.sizes[wanted]
        self.view = SumView(self._shape.prod(keepdims=True), inquiry, ints([0]))

    def engine(self) -> Engine[None]:
        tables, allowed, stage = weights_of(self._network, self._evidence)
        count, inquiry = self._shape.prod(), self._inquiry
        size = _BYTES_PER_ENTRY * count * merged_entries(tables, self._merged)
        what = f"the joint posterior of {count:,} assignments"
        require(size, floored(inquiry.budget.memory, 1 / 16), what)
        inquiry.reserve(size / 2)
        tables, allowed = merge(tables, allowed, self._merged, _all_assignments(self._shape))
        yield from self._solve(tables, allowed, stage, ints([len(tables.sizes) - 1]))


def joint_answer(view: SumView, variables: Variables, wanted: Ints) -> MarginalsAnswer:
    shape, start = variables.sizes[wanted], variables.state_start

    def by_variable(joint: Floats) -> Floats:
        values = np.zeros(start[-1])
        for axis, variable in enumerate(wanted.tolist()):
            table = joint.reshape(shape[:axis].prod(), shape[axis], -1)
            values[start[variable] : start[variable + 1]] = np.minimum(table.sum(axis=(0, 2)), 1)
        return values

    value, lower, upper = (values[-shape.prod() :] for values in view.marginals())
    return MarginalsAnswer(
        status=view.status,
        variables=variables,
        wanted=wanted,
        numbers=(by_variable(value), by_variable(lower), by_variable(upper)),
        joint_numbers=(value, lower, upper),
    )
