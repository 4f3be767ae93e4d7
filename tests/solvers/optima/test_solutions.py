"""An answer that is read while other threads still search."""

import pytest

from orand.model.tables import pack
from orand.model.variables import Variables
from orand.records.incumbent import Incumbent
from orand.runtime.arrays import ints
from orand.solvers.inquiry import Inquiry
from orand.solvers.optima.solutions import Reading, solutions


@pytest.mark.parametrize("moment", range(1, 9))
def test_a_proof_from_another_thread_is_not_given_to_an_older_solution(moment):
    """The optimum of 3 is found and proved during one of the calls that read the incumbent."""
    incumbent, calls = Incumbent(pack(ints([2]), [([0], ints([7, 3]))], int)), []
    incumbent.offer(ints([0]))

    def meanwhile(result):
        calls.append(result)
        if len(calls) == moment:
            incumbent.offer(ints([1]))
            incumbent.raise_lower(3)
        return result

    reading = Reading(Variables(ints([2])), meanwhile, lambda solution: meanwhile(solution.world))
    answer = solutions((work for work in [10**9]), incumbent, Inquiry("solve", {}), reading)
    assert answer.lower <= 3 <= answer.upper == answer.value
    assert answer.status == "bounded" or answer.value == 3
    assert all(lower <= 3 <= upper for _, lower, upper in answer.history)
