"""A study as an ordinary model, with names."""

import functools
import math
from pathlib import Path

import numpy as np

from orand.formats.source import FilePath, companion
from orand.linkage.engines.building import build_family
from orand.linkage.engines.consistency import explained
from orand.linkage.engines.likelihood import inquiry_about
from orand.linkage.files.reading import read
from orand.linkage.model.genotypes import observe
from orand.linkage.model.loci import FREE, Loci
from orand.linkage.model.network import LOCATION, Chromosome, Network
from orand.linkage.study import Family, Marker, Study, Trait
from orand.model.errors import InputError
from orand.model.networks import MarkovNetwork
from orand.model.tables import Tables, pack
from orand.model.variables import Variable, Variables
from orand.runtime.arrays import ints
from orand.runtime.engine import finish

_SIDES = ("paternal", "maternal")


def as_model(tables: Tables) -> MarkovNetwork:
    """Return tables of logarithms as a model whose variables have only numbers."""
    return MarkovNetwork.from_tables(Variables(tables.sizes), tables, logarithmic=True)


def network(study: Study, at: float | None = None) -> MarkovNetwork:
    """Return the reduced Bayesian network of all the families, with their data folded in.

    Parameters
    ----------
    study : Study
    at : float, optional
        The position of the trait in centimorgans: by default the middle of the map, and unlinked
        at `math.inf`.

    Returns
    -------
    MarkovNetwork
        Its partition function is the likelihood.

    Examples
    --------
    >>> import math, orand
    >>> stem = "examples/linkage/dominant"
    >>> study = orand.linkage.read(f"{stem}.pre", f"{stem}.dat")
    >>> linked, unlinked = (orand.linkage.network(study, at) for at in (18, math.inf))
    >>> round(orand.partition(linked).log10 - orand.partition(unlinked).log10, 2)
    4.92
    """
    inquiry = inquiry_about(study, {})
    study = study.along_map()
    positions = study.positions
    location = (positions[0] + positions[-1]) / 2 if at is None else at
    if not isinstance(location, int | float) or math.isnan(location):
        raise InputError(f"a position must be a number, not {at!r}")
    variables: list[Variable] = []
    tables, constant = pack(ints([]), [([], np.zeros(1))], np.float64), 0.0
    for family in study.families:
        loci = finish(explained(build_family(study, family, inquiry, "names"), study, inquiry))
        chromosome = Chromosome(family.name, loci, study.map)
        layout = chromosome.with_trait(int(np.searchsorted(positions, location)))
        part = chromosome.network(layout, np.array([location], np.float64))
        # The first two variables have one state, and are in no table.
        sizes = np.concatenate([tables.sizes, part.tables.sizes[LOCATION + 1 :]])
        scope = part.tables.scope + len(variables) - LOCATION - 1
        tables = tables.joined(part.tables._replace(sizes=sizes, scope=scope))
        variables += _named(study, family, chromosome.loci, part)
        constant += part.constant + part.prior
    # The constant is spread over all the tables, since one alone might underflow.
    tables = tables._replace(values=np.exp(tables.values + constant / tables.number))
    return MarkovNetwork.from_tables(Variables.of(dict(variables)), tables)


def _named(study: Study, family: Family, loci: Loci, part: Network) -> list[Variable]:
    """Return the variables, each named after the first allele or selector that it stands for."""
    _, allele_of = observe(family, study.frequencies)
    described: list[Marker | Trait] = [*study.markers, *filter(None, [study.trait])]
    found: dict[int, Variable] = {}
    for locus, description in enumerate(described):
        labels = ["other", *(description.alleles[allele] for allele in allele_of[locus, 1:])]
        for person, who in enumerate(family.people):
            name = functools.partial("{}:{}:{}:{}_{}".format, family.name, who, description.name)
            for side, literal in zip(_SIDES, loci.selector[locus, 2 * person : 2 * person + 2]):
                if literal != FREE:
                    found.setdefault(literal // 2, Variable(name(side, "selector"), _SIDES))
            for k, variable in enumerate(loci.variable[locus, person].tolist()):
                codes = loci.code[locus, person, k, : loci.tables.sizes[variable]]
                states = tuple(labels[code] for code in codes)
                found.setdefault(variable, Variable(name(_SIDES[k], "allele"), states))
    return [
        found[origin] if origin else Variable(f"{family.name}:swap{k}", ("same", "swapped"))
        for k, origin in enumerate(part.origin[LOCATION + 1 :].tolist())
    ]


def load_network(pedigree: FilePath) -> MarkovNetwork:
    """Return the `network` of a pedigree file and of the files beside it with the same stem."""
    optional = (companion(pedigree, suffix) for suffix in (".map", ".freq", ".model"))
    return network(read(pedigree, companion(pedigree, ".dat"), *filter(Path.exists, optional)))
