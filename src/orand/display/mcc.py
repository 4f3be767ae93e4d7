"""A count as the result lines of the Model Counting Competition."""

import math
from collections.abc import Iterator
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal

from orand.model.answers import PartitionAnswer
from orand.model.cnf import CNF
from orand.model.networks import CostNetwork, Model

_DIGITS = Context(prec=13, Emax=MAX_EMAX, Emin=MIN_EMIN)


def lines(model: Model, answer: PartitionAnswer) -> Iterator[str]:
    """Yield the lines. An unfinished count has its bounds in comments, and perhaps an estimate."""
    is_exact, is_zero = answer.status == "exact", answer.log10_upper == -math.inf
    projected, weighted = False, answer.count is None and not isinstance(model, CostNetwork)
    if isinstance(model, CNF):
        projected, weighted = model.shown is not None, model.literal_weights is not None
        if model.literal_weights is not None:
            is_zero &= bool(model.literal_weights.all())  # Otherwise solutions may weigh nothing.
    is_known = answer.log10_lower > -math.inf
    yield f"s {'UNSATISFIABLE' if is_zero else 'SATISFIABLE' if is_known else 'UNKNOWN'}\n"
    yield f"c s type {'p' * projected}{'w' * weighted}mc\n"
    if answer.log10 is not None:
        yield f"c s log10-estimate {answer.log10!r}\n"
        if answer.count is not None:
            yield f"c s exact arb int {answer.count}\n"
        else:
            number = _DIGITS.power(10, Decimal(answer.log10)).normalize(_DIGITS)
            yield f"c s {'exact' if is_exact else 'approx'} double prec-sci {number:e}\n"
    if not is_exact:
        yield f"c o log10 is certainly from {answer.log10_lower!r} to {answer.log10_upper!r}\n"
    if answer.interval is not None:
        lower, upper = answer.interval
        yield f"c o log10 is from {lower!r} to {upper!r} with confidence {answer.confidence}\n"
