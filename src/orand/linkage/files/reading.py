"""From the files of a study to the study."""

import contextlib
import functools
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np

from orand.formats.source import FilePath, companion, suffix_of
from orand.linkage.files import linkage_format, map_format, merlin_format, plink_format
from orand.linkage.files.description import Description, DiseaseModel
from orand.linkage.files.lines import lines_in, read_lines
from orand.linkage.files.observations import (
    read_affection,
    read_genotypes,
    read_penetrances,
    text_genotypes,
)
from orand.linkage.files.pedigree_format import ADDED, MALE, MISSING, Person, read_people
from orand.linkage.study import UNKNOWN, Family, Study, some_of
from orand.model.errors import InputError, suggestion
from orand.runtime.arrays import Floats, Numbers, ints
from orand.runtime.stopping import heed

_ROLES = ("pedigree", "data", "map", "frequency", "model")
_SUFFIXES = dict(zip((".ped", ".dat", ".map", ".freq", ".model"), _ROLES))
_SUFFIXES |= {".pre": "pedigree", ".ppd": "pedigree", ".frq": "frequency", ".mod": "model"}
_BINARY = {".bed": "genotypes", ".bim": "data", ".fam": "pedigree"}
_NOT_MAPPED = ("Y", "XY", "M", "MT")  # chromosomes that are not inherited as the model has it


def read(
    *paths: FilePath,
    trait: str | None = None,
    chromosome: str | int | None = None,
    x_linked: bool = False,
    siblings: Literal["full", "half"] | None = None,
) -> Study:
    """Return the study that LINKAGE, MERLIN or PLINK files describe.

    Parameters
    ----------
    *paths : path
        A pedigree file and a data file, PLINK's .ped and .map, or its .bed; with map, frequency
        and model files if there are any.
    trait : str, optional
        Which of several affection loci, or which model by its label.
    chromosome : str or int, optional
        Only the markers on it are read. It may be a list such as "1-22" or "4,X".
    x_linked : bool
        Whether the markers are on the X chromosome, for files that do not say so themselves.
    siblings : "full" or "half", optional
        What children are who have the same one parent. Without it such children are refused.

    Returns
    -------
    Study

    Examples
    --------
    >>> import orand
    >>> stem = "examples/linkage/dominant"
    >>> study = orand.linkage.read(f"{stem}.pre", f"{stem}.dat")
    >>> study
    <Study of 2 families, 37 people, 5 markers>
    """
    if siblings not in (None, "full", "half"):
        raise InputError(f"siblings must be full or half, not {siblings!r}")
    files = _by_role(paths)
    description = _describe(files)
    description.x_linked |= x_linked
    on_x = _markers_on(description, chromosome, files)
    members = read_people(files["pedigree"], description, siblings)
    people = list(itertools.chain.from_iterable(members.values()))
    _check_supported(people, description, any(on_x.values()))
    if "genotypes" in files:
        source = plink_format.binary_genotypes(files["genotypes"], people, description)
    else:
        source = text_genotypes(people, description)
    markers, genotypes = read_genotypes(people, description, on_x, source)
    if counted := [name for name in on_x if name not in description.frequencies]:
        which = f" of {some_of(counted)}" * (len(counted) < len(on_x))
        description.notes["counts"] = f"allele frequencies{which} were counted in the pedigree file"
    model, affection, affected = _phenotypes(people, description, trait, files)
    penetrances = np.ones((len(people), 1, 1))
    if model:
        penetrances = read_penetrances(people, affected, description, model)
    families = tuple(_families(members, genotypes, penetrances, affected))
    notes, x_linked = tuple(description.notes.values()), all(on_x.values())
    return Study(model.trait if model else None, (*markers,), families, x_linked, notes, affection)


def _by_role(paths: Iterable[FilePath]) -> dict[str, FilePath]:
    """Return the files by what they are: by suffix or, if that does not settle it, in order."""
    listed = list(paths)
    suffixes = [suffix_of(path) for path in listed]
    if binary := [path for path, suffix in zip(listed, suffixes) if suffix in _BINARY]:
        roles = [(_SUFFIXES | _BINARY).get(suffix, "") for suffix in suffixes]
        files = dict(zip(roles, listed))
        others = {_SUFFIXES.get(suffix) for suffix in suffixes if suffix not in _BINARY}
        if len(files) < len(listed) or not others <= {"map", "frequency", "model"}:
            raise InputError(
                "PLINK's .bed, .bim and .fam go with one each of .map, .freq and .model"
            )
        return {role: companion(binary[0], suffix) for suffix, role in _BINARY.items()} | files
    if not 2 <= len(listed) <= len(_ROLES):
        raise InputError(
            "linkage takes the files PED DAT [MAP FREQ MODEL], or PLINK's PED MAP or BED"
            " with [FREQ MODEL]"
        )
    roles = [_SUFFIXES.get(suffix, role) for suffix, role in zip(suffixes, _ROLES)]
    settled = len({*roles}) == len(roles) and "pedigree" in roles and {"data", "map"} & {*roles}
    return dict(zip(roles if settled else _ROLES, listed))


def _describe(files: dict[str, FilePath]) -> Description:
    lines = read_lines(files.get("data") or files["map"])
    if "genotypes" in files or "data" not in files:
        description = plink_format.read_markers(lines, binary="data" in files)
    elif numbered := [at for at, line in enumerate(lines[:2]) if line.words[0].isdecimal()]:
        lines = lines[numbered[0] :]  # without a title
        description = linkage_format.read_loci(lines, with_map="map" not in files)
    else:
        description = merlin_format.read_columns(lines)
    if "map" in files and "data" in files:
        map_format.read_map(lines_in(files["map"]), description)
    if "frequency" in files:
        rest = lines_in(files["frequency"])
        if plink_format.is_frequency_heading(first := next(rest)):
            plink_format.read_frequencies(rest, description)
        else:
            merlin_format.read_frequencies(itertools.chain([first], rest), description)
    if "model" in files:
        merlin_format.read_models(lines_in(files["model"]), description)
    return description


def _phenotypes(
    people: list[Person], description: Description, wanted: str | None, files: dict[str, FilePath]
) -> tuple[DiseaseModel | None, str | None, list[bool | None]]:
    """Return the disease model, the name of the affection status, and who is affected.

    Haplotypes need no status, so one that nothing asks for may be missing or unreadable.
    """
    path, columns = files.get("model", files.get("data")), description.affections
    if model := _model(description.models, wanted, path):
        affected = read_affection(people, model.column)
        if description.plink and not any(affected):
            raise InputError("nobody has the phenotype 2, which means affected", files["pedigree"])
        return model, model.trait.name, affected
    if wanted is not None:
        if wanted not in columns:
            raise InputError(f"there is no trait {wanted!r}{suggestion(wanted, columns)}", path)
        return None, wanted, read_affection(people, columns[wanted])
    for name in columns if len(columns) == 1 else ():
        with contextlib.suppress(InputError):
            return None, name, read_affection(people, columns[name])
    return None, None, [None] * len(people)


def _model(
    models: list[DiseaseModel], wanted: str | None, path: FilePath | None
) -> DiseaseModel | None:
    labels = [model.label for model in models]
    if models and wanted is not None:
        by_label = [model for model in models if model.label == wanted]
        if not (models := by_label or [model for model in models if model.trait.name == wanted]):
            raise InputError(f"there is no trait {wanted!r}{suggestion(wanted, labels)}", path)
    if len(models) > 1:
        raise InputError(f"choose a model with --trait: {', '.join(labels)}", path)
    return models[0] if models else None


def _markers_on(
    description: Description, chromosome: str | int | None, files: dict[str, FilePath]
) -> dict[str, bool]:
    """Return the markers to read, each with whether it is X-linked."""
    on = {name: place.chromosome for name, place in description.places.items()}
    names, where = list(description.markers), ""
    if chromosome is not None:
        x_number = -1 if "species" in description.notes else 23
        names = [n for n in names if n in on and _is_among(on[n], str(chromosome), x_number)]
        where = f" on {chromosome}"
    if unusable := [name for name in names if on.get(name) in _NOT_MAPPED]:
        kinds = "Y-linked, pseudoautosomal and mitochondrial markers"
        if len(unusable) == len(names):
            raise InputError(f"{kinds} are not supported")
        names = [name for name in names if on.get(name) not in _NOT_MAPPED]
        description.notes["chromosomes"] = f"{kinds} were left out: {some_of(unusable)}"
    if not names:
        raise InputError(f"there is no marker{where}", files.get("data") or files["map"])
    return {name: description.x_linked or on.get(name) == "X" for name in names}


@functools.lru_cache(maxsize=256)
def _is_among(label: str, chosen: str, x_number: int) -> bool:
    """Say whether a chromosome is in a list such as "1-22,X"."""
    number = x_number if label == "X" else int(label) if label.isdecimal() else -1
    for word in map(str.strip, chosen.split(",")):
        if ends := re.fullmatch(r"(\d{1,9})-(\d{1,9})", word):
            if int(ends[1]) <= number <= int(ends[2]):
                return True
        elif map_format.chromosome_label(word) in (label, str(number)):
            return True
    return False


def _check_supported(people: list[Person], description: Description, x_linked: bool) -> None:
    for person in people:
        if x_linked and not person.sex:
            raise person.error(
                "has no sex, which X-linked loci need; --chromosome 1-22 leaves those out"
            )
        for column in description.twins.values():
            word = person.data.word(column).upper()
            fraternal = word in ("DZ", "D") or (word.isdecimal() and word[-1] in "02468")
            if word not in MISSING and not fraternal:
                raise person.line.unsupported("identical twins are")


def _families(
    members: dict[str, list[Person]],
    genotypes: Numbers,
    penetrance: Floats,
    affected: list[bool | None],
) -> Iterator[Family]:
    people = list(itertools.chain.from_iterable(members.values()))
    male, ill = np.array([p.sex == MALE for p in people]), np.array([a is True for a in affected])
    lines = ints([len(people) if p.number == ADDED else p.number for p in people])
    end = 0
    for name, group in members.items():
        heed()
        own, end = slice(end, end + len(group)), end + len(group)
        index = {person.name: at for at, person in enumerate(group)}
        parents = ints([[index[parent] for parent in p.parents] or [UNKNOWN] * 2 for p in group])
        data = genotypes[:, own], penetrance[own], ill[own]
        yield Family(name, (*index,), parents, male[own], *data, lines[own])
