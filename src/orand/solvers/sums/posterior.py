"""The posterior of a best assignment, where the sum of the evidence is cheap beside the search."""

import math
from dataclasses import replace

from orand.inference.settings import settings
from orand.model.answers import LOG_TEN, ExplanationAnswer
from orand.model.errors import InputError
from orand.model.evidence import Evidence
from orand.model.networks import MarkovNetwork
from orand.problem.penalties import fits_one_scale
from orand.problem.problem import decompose
from orand.runtime.budget import work_in
from orand.runtime.engine import Engine
from orand.solvers.inquiry import Inquiry, Interrupted
from orand.solvers.sums.exact import eliminate_if_narrow
from orand.solvers.sums.hub import SumQuestion, SumView, reserve_network
from orand.solvers.sums.plan_cache import cache_of
from orand.solvers.sums.prepared import prepared_sum

_SHARE = 0.05  # of the question's own time, in entries of clusters, which take several units each
_ENTRIES_A_TABLE = 4000  # that take as long as simplifying and planning for one


def with_posterior(
    answer: ExplanationAnswer, network: MarkovNetwork, evidence: Evidence, asked: Inquiry
) -> ExplanationAnswer:
    """Return the answer with its `posterior` if a quick elimination gives that."""
    if answer.log10 is None or asked.budget.left() <= 0 or not fits_one_scale(network):
        return answer
    if answer.status != "exact" and answer.world and answer.world.is_partial:
        return answer  # Its weight may be only a lower bound.
    most, own = max(settings.posterior_entries, work_in(_SHARE * answer.seconds)), network.tables
    if _ENTRIES_A_TABLE * own.number + 2 * len(own.values) > most:
        return answer
    inquiry = Inquiry("partition", {"memory": asked.cap})
    inquiry.budget = replace(asked.budget)
    views = [SumView(network.variables.sizes, inquiry, None)]

    def engine() -> Engine[None]:
        reserve_network(network, inquiry, marginals=False)
        yield from prepared_sum(network, evidence, None, views[0].record, inquiry.budget)
        if not views[0].record.exact:
            tables, allowed, _, stage = decompose(network, evidence)
            views[0] = own = SumQuestion(
                tables, allowed, inquiry, stage=stage, cache=cache_of(network)
            )
            if len(own.problem.tables.sizes):
                yield from eliminate_if_narrow(own.goal(most), inquiry.budget, most)
            else:
                yield from own.engine()

    try:
        inquiry.run(engine(), lambda: (-math.inf, math.inf), lambda: answer)
    except Interrupted:
        raise Interrupted(answer) from None
    except InputError:  # The memory has no room for it.
        return answer
    answer = replace(answer, seconds=asked.budget.elapsed())
    if not views[0].record.exact or answer.log10 is None:
        return answer
    return replace(answer, posterior=math.exp(LOG_TEN * min(answer.log10 - views[0].log10()[1], 0)))
