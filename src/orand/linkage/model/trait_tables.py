"""Further variables and tables at a family's trait locus, through which questions are put to it."""

import numpy as np

from orand.linkage.model.builder import TABLES
from orand.linkage.model.loci import Loci
from orand.model.tables import Tables
from orand.runtime.arrays import Ints, full, owners, starts


def with_trait_tables(loci: Loci, tables: Tables) -> Loci:
    """Return the loci with these tables at the trait. Each may bring one new variable, besides any
    that are the trait's selectors."""
    start = loci.start.copy()
    start[-1, TABLES] += tables.number
    return loci._replace(tables=loci.tables.joined(tables), start=start)


def with_classes(loci: Loci, classes: Ints, states: int) -> tuple[Loci, Ints]:
    """Return the loci with a new variable for each person, and those variables.

    Its state is `classes[person, paternal code, maternal code]` of the person's trait alleles.
    """
    own, code, sizes = loci.variable[-1], loci.code[-1], loci.tables.sizes
    added = len(sizes) + np.arange(len(own))
    twice = own[:, 0] == own[:, 1]  # one variable settles both alleles
    inner = np.where(twice, 1, sizes[own[:, 1]])
    start = starts(sizes[own[:, 0]] * inner)
    person = owners(start)
    first, second = np.divmod(np.arange(start[-1]) - start[person], inner[person])
    second = np.where(twice[person], first, second)
    found = classes[person, code[person, 0, first], code[person, 1, second]]
    listed = np.column_stack([~twice, np.ones((len(own), 2), np.bool_)])
    tables = Tables(
        np.concatenate([sizes, full(len(own), states)]),
        starts(3 - twice),
        np.column_stack([own, added])[listed],
        states * start,
        np.where(found[:, None] == np.arange(states), 0, -np.inf).ravel(),
    )
    return with_trait_tables(loci, tables), added
