"""PLINK's marker lists (.map and .bim), binary genotypes (.bed) and frequencies (.frq)."""

import itertools
from collections.abc import Iterable

import numpy as np

from orand.formats.source import FilePath, quoted, read_bytes
from orand.linkage.files.description import Description
from orand.linkage.files.lines import Line, is_number
from orand.linkage.files.map_format import Site, place_sites
from orand.linkage.files.merlin_format import allele_label, spelling
from orand.linkage.files.observations import Source
from orand.linkage.files.pedigree_format import ADDED, Person
from orand.model.errors import InputError
from orand.runtime.arrays import Ints, ints
from orand.runtime.stopping import heed

_MAGIC = b"\x6c\x1b\x01"  # the last byte says that each marker's genotypes lie together
# For each two bits of a .bed file: a marker's first allele, its second, or (2) a missing one.
_GENOTYPES = ints([[0, 0], [2, 2], [0, 1], [1, 1]])


def read_markers(lines: list[Line], *, binary: bool) -> Description:
    """Return the columns of a .ped file from its .map, or those of a .fam file from its .bim."""
    description, sites = Description(plink=True), {}
    description.add(description.affections, "phenotype")
    after = 4 if binary else 2  # columns follow the name, which may have separators in it
    for line in itertools.dropwhile(lambda line: not any(map(is_number, line.words)), lines):
        heed()
        if len(line.words) < after + 2 or any(map(is_number, line.words[2:-after])):
            raise line.error(
                "expected PLINK's chromosome, marker, centimorgans and base pair"
                + (", and two alleles" if binary else "; MERLIN's files need their .dat file too")
            )
        name, (genetic, base_pair, *alleles) = ";".join(line.words[1:-after]), line.words[-after:]
        name = ":".join([line.words[0], base_pair, *alleles]) if name == "." else name
        if name in sites:
            raise line.error(f"two markers are called {quoted(name)}")
        sites[name] = Site.of(line, line.words[0], genetic, base_pair)
        if binary:
            description.markers[name] = len(description.markers)
            description.alleles[name] = allele_label(alleles[0]), allele_label(alleles[1])
        else:
            description.add(description.markers, name, 2)
    place_sites(sites, description)
    return description


def is_frequency_heading(line: Line) -> bool:
    return [word.upper() for word in line.words[:5]] == ["CHR", "SNP", "A1", "A2", "MAF"]


def read_frequencies(lines: Iterable[Line], description: Description) -> None:
    """Replace the frequencies of the markers that a .frq file lists after its heading.

    PLINK counts among founders, so a marker that is NA or has one allele there is counted anew.
    """
    names = spelling(description.markers)
    for line in lines:
        if len(line.words) < 6:
            raise line.error("expected CHR, SNP, A1, A2, MAF and NCHROBS")
        name, (minor, major, word, _) = ";".join(line.words[1:-4]).casefold(), line.words[-4:]
        if name in names and word != "NA" and 0 < (share := line.probability(word, "MAF")) < 1:
            shares = {allele_label(minor): share, allele_label(major): 1 - share}
            description.frequencies[names[name]] = shares


def binary_genotypes(path: FilePath, people: list[Person], description: Description) -> Source:
    """Return the source of the genotypes in a .bed file, which holds two bits for each."""
    content, columns = read_bytes(path), ints([person.number for person in people])
    listed = int(columns.max()) + 1
    shape = len(description.markers), (listed + 3) // 4
    if not content.startswith(_MAGIC):
        raise InputError("is not a .bed file of PLINK 1.0 or later, by marker", path)
    if len(content) != (size := len(_MAGIC) + shape[0] * shape[1]):
        raise InputError(
            f"has {len(content):,} bytes, where the {shape[0]:,} markers of the .bim file and"
            f" the {listed:,} people of the .fam file call for {size:,}",
            path,
        )
    table = np.frombuffer(content, np.uint8, offset=len(_MAGIC)).reshape(shape)

    def source(names: list[str]) -> tuple[dict[str, int], Ints]:
        labels, own = {"0": 0}, description.alleles
        codes = [[*(labels.setdefault(a, len(labels)) for a in own[name]), 0] for name in names]
        packed = table[[description.markers[name] for name in names]]
        bits = packed[:, columns // 4] >> 2 * (columns % 4) & 3
        bits[:, columns == ADDED] = 1
        return labels, ints(codes)[np.arange(len(names))[:, None, None], _GENOTYPES[bits]]

    return source
