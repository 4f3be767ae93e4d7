"""A model's size and structure, and what exact answers would cost."""

from typing import Unpack

from orand.model.evidence import evidence_of
from orand.model.networks import Model
from orand.solvers.description import Info, describe
from orand.solvers.inquiry import Inquiry, expect_model
from orand.solvers.options import Options, intervening


def info(model: Model, **options: Unpack[Options]) -> Info:
    """Describe a model's size, the shape of its search spaces, and the price of exact sums.

    Parameters
    ----------
    model
        A model of any kind.
    **options
        Those of `orand.Options`. `tree` chooses the pseudo tree. OR spaces follow the variables'
        own order, or the tree if it is a chain. Predictions heed `given` and `memory`.

    Returns
    -------
    Info
        Counts of variables and factors, `width` and `height`, the `and_nodes` of each search
        space, and the time and memory `predicted` for elimination.

    Examples
    --------
    >>> orand.info(orand.load("examples/clinic.bif")).variables
    8
    """
    model, options = intervening(model, options)
    inquiry = Inquiry("info", {"method": "and-or", **options}, ["and-or"])
    inquiry.method = "elimination"  # which is what it prices
    expect_model("info", model, Model, "a model")
    return describe(model, evidence_of(model.variables, options.get("given")), inquiry)
