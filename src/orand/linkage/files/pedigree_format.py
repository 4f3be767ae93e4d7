"""Who is who in a pedigree file: MERLIN's, PLINK's, or LINKAGE's before or after makeped."""

import graphlib
import itertools
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from orand.formats.room import claim
from orand.formats.source import FilePath, quoted
from orand.linkage.files.description import Description
from orand.linkage.files.lines import Line, is_number, lines_in
from orand.model.errors import InputError
from orand.runtime.arrays import Numbers
from orand.runtime.stopping import heed

MISSING = frozenset(["0", "X", "?", ".", "-", "NA", "-9"])
MALE, FEMALE = 1, 2
ADDED = -1

_SEXES = {"1": MALE, "M": MALE, "MALE": MALE, "2": FEMALE, "F": FEMALE, "FEMALE": FEMALE}
_SWAPPED = ([FEMALE, MALE], [FEMALE, 0], [0, MALE])  # the sexes of a father and a mother
_PLAIN, _MAKEPED = 5, 9  # the columns that say who a person is
_BYTES_A_PERSON, _COPIES = 1100, 3  # of the data, until they are genotypes


class Words(NamedTuple):
    """Words as their places in a vocabulary, since a line can have a million."""

    codes: Numbers
    vocabulary: list[str]

    def word(self, index: int) -> str:
        return self.vocabulary[int(self.codes[index])]


class _Entry(NamedTuple):
    line: Line  # with the words that may say who the person is
    rest: Words  # all that follow the first five


@dataclass(slots=True)
class Person:
    line: Line
    name: str
    parents: tuple[str, ...]  # father and mother, or none; at first one may be MISSING
    sex: int  # 0 if unknown
    proband: int  # makeped's field: 1 for the proband, and from 2 the number of a broken loop
    data: Words
    number: int  # among the people of the file; ADDED for a parent who has no line

    def error(self, message: str) -> InputError:
        return self.line.error(f"person {self.name} of family {self.line.words[0]} {message}")


def read_people(
    path: FilePath, description: Description, siblings: str | None
) -> dict[str, list[Person]]:
    """Return the members of each family, parents first, and each once.

    `siblings` says whether children who have the same one parent are "full" or "half" siblings.
    """
    entries = _entries(path)
    after_makeped = description.makeped and _after_makeped(entries, description.width)
    start = _MAKEPED if after_makeped else _PLAIN
    _check_widths(entries, start + description.width, description)
    families: dict[str, dict[str, Person]] = {}
    for number, entry in enumerate(entries):
        heed()
        line, person = entry.line, _person(entry, number, start, description)
        if families.setdefault(line.words[0], {}).setdefault(person.name, person) is not person:
            raise person.error("is listed twice")
    added = 0
    for people in families.values():
        heed()
        _close_loops(people)
        added += _add_parents(people, description.plink, siblings)
        _check_parents(people)
    if added:
        description.notes["parents"] = f"{added} missing parents were added, without data"
    return {name: _parents_first(people) for name, people in families.items()}


def _entries(path: FilePath) -> list[_Entry]:
    """Return the lines of people, without a heading or closing line, and with a word an allele."""
    code: dict[str, int] = defaultdict(itertools.count().__next__)
    vocabulary: list[str] = []
    code["0"] = code["0"]  # so that the data of a parent who is added can be all zeros
    kept: list[_Entry] = []
    for line in lines_in(path):
        if len(line.words) < _PLAIN and line.words[0].upper() in ("E", "END"):
            break
        if kept or not _is_heading(line):
            words = line.words[_PLAIN:]
            if "/" in (text := " ".join(words)):
                words = text.replace("/", " ").split()
            codes = np.fromiter(map(code.__getitem__, words), np.uint32, len(words))
            codes = codes.astype(np.min_scalar_type(len(code)))
            claim(_BYTES_A_PERSON + _COPIES * codes.nbytes)
            head = line.words[:_PLAIN] + words[: _MAKEPED - _PLAIN]
            kept.append(_Entry(Line(path, line.at, head, ""), Words(codes, vocabulary)))
    if not kept:
        raise line.error("expected lines of family, person, father, mother, sex and the data")
    vocabulary += code
    return kept


def _is_heading(line: Line) -> bool:
    """Say whether a line is a heading or title, with no word like a parent, sex or number."""
    words = [word.upper() for word in line.words[2:] or line.words]
    return not any(word.isdecimal() or word in _SEXES or word in MISSING for word in words)


def _after_makeped(entries: list[_Entry], width: int) -> bool:
    """Say whether makeped wrote the file. It puts the first child where the sex was, so the
    childless have a 0 there.
    """
    parents = {(line.words[0], name) for line, _ in entries for name in line.words[2:4]}
    childless = [entry for entry in entries if tuple(entry.line.words[:2]) not in parents]
    least = _MAKEPED - _PLAIN + min(width, 2)
    votes = sum(
        len(rest.codes) >= least and line.words[4] == "0" and line.words[8].isdecimal()
        for line, rest in childless
    )
    return 2 * votes > len(childless) and max(len(rest.codes) for _, rest in entries) > width


def _check_widths(entries: list[_Entry], end: int, description: Description) -> None:
    """Refuse a line that is too short, or longer than the others by words that could be data.

    Such a word may stand anywhere in its line and shift the rest. Remarks are passed over, and so
    are further columns that every line has.
    """
    counts = [min(len(line.words), _PLAIN) + len(rest.codes) for line, rest in entries]
    fewest, source = max(min(counts), end), "format" if description.plink else "data file"
    for (line, rest), count in zip(entries, counts):
        if count < end or (count > end and description.plink):
            raise line.error(f"has {count} columns, where the {source} calls for {end}")
        further = map(rest.word, range(fewest - _PLAIN, len(rest.codes)))
        if count > fewest and all(map(_could_be_data, further)):
            raise line.error(
                f"has {count} columns, where the data file calls for {end} and other lines have"
                f" {fewest}; remove the stray ones, or put a # before them"
            )
    if fewest > end and _could_be_data(entries[0].rest.word(end - _PLAIN)):
        description.notes["columns"] = (
            f"the pedigree file's columns after the first {end} were passed over; if the data file"
            " leaves out an earlier column, describe that one there"
        )


def _could_be_data(word: str) -> bool:
    return len(word) == 1 or is_number(word) or word.upper() in MISSING


def _person(entry: _Entry, number: int, start: int, description: Description) -> Person:
    line, rest = entry
    words, end = line.words, start + description.width
    sex, proband = (words[7], words[8]) if start == _MAKEPED else (words[4], "0")
    if sex.upper() not in _SEXES and sex.upper() not in MISSING:
        raise line.error(f"the sex must be 1 or 2, not {quoted(sex)}")
    if not proband.isdecimal() or len(proband) > 9:
        raise line.error(f"the proband field must be a whole number, not {quoted(proband)}")
    founder = words[2].upper() in MISSING and words[3].upper() in MISSING
    parents = () if founder else (words[2], words[3])
    data = Words(rest.codes[start - _PLAIN : end - _PLAIN], rest.vocabulary)
    person = Person(line, words[1], parents, _SEXES.get(sex.upper(), 0), int(proband), data, number)
    if person.name.upper() in MISSING:
        raise person.error("has the name that stands for no parent")
    return person


def _close_loops(people: dict[str, Person]) -> None:
    """Merge the copies of each person whom makeped doubled."""
    copies: dict[int, list[Person]] = {}
    for person in people.values():
        copies.setdefault(person.proband, []).append(person)
    merged = {}
    for loop, group in copies.items():
        if loop < 2:
            continue
        if loop == 2 and len(group) == 1:  # the proband's own mark hides that of the first loop
            group = group + copies.get(1, [])[:1]
        original, *doubles = sorted(group, key=lambda person: not person.parents)
        if not doubles:
            raise original.error(f"breaks loop {loop - 1}, but has no double")
        for double in doubles:
            is_same = np.array_equal(double.data.codes, original.data.codes)
            if double.parents or double.sex != original.sex or not is_same:
                raise double.error(
                    f"is a double of {original.name}, so must have the same data and no parents"
                )
            merged[double.name] = original.name
            del people[double.name]
    if merged:
        for person in people.values():
            person.parents = tuple(merged.get(name, name) for name in person.parents)


def _add_parents(people: dict[str, Person], unlisted: bool, siblings: str | None) -> int:
    """Add a founder without data for each parent who is missing, and return how many there were.

    A parent who is named but has no line is added only if `unlisted` ones are allowed.
    """
    before = len(people)
    first_child: dict[str, Person] = {}  # of each parent whose partner is missing
    for person in [p for p in people.values() if not all(map(people.__contains__, p.parents))]:
        parents = list(person.parents)
        for side, (name, known) in enumerate(zip(person.parents, person.parents[::-1])):
            if name.upper() in MISSING:
                first = first_child.setdefault(known, person)
                if first is not person and siblings is None:
                    raise person.error(
                        f"and person {first.name} have one parent, {known}; say with --siblings"
                        " full or --siblings half whether they share the other too"
                    )
                sex = people[known].sex if known in people else 0
                role = "father" if (sex == FEMALE if sex else side == 0) else "mother"
                parents[side] = f"{(first if siblings == 'full' else person).name}/{role}"
            elif not unlisted:
                continue
            blank = Words(np.zeros_like(person.data.codes), person.data.vocabulary)
            added = Person(person.line, parents[side], (), 0, 0, blank, ADDED)
            people.setdefault(added.name, added)
        person.parents = tuple(parents)
    return len(people) - before


def _check_parents(people: dict[str, Person]) -> None:
    for person in people.values():
        for name in person.parents:
            if name not in people:
                raise person.error(f"has a parent, {quoted(name)}, who is not in the family")
        if [people[name].sex for name in person.parents] in _SWAPPED:
            person.parents = person.parents[::-1]
        for name, sex, role in zip(person.parents, (MALE, FEMALE), ("father", "mother")):
            people[name].sex = people[name].sex or sex
            if people[name].sex != sex:
                raise person.error(f"has a {role}, {name}, of the other sex")


def _parents_first(people: dict[str, Person]) -> list[Person]:
    place = {name: at for at, name in enumerate(people)}
    if all(place[parent] < place[name] for name in people for parent in people[name].parents):
        return list(people.values())
    sorter = graphlib.TopologicalSorter({name: person.parents for name, person in people.items()})
    try:
        return [people[name] for name in sorter.static_order()]
    except graphlib.CycleError as error:
        raise people[error.args[1][0]].error("is among their own ancestors") from None
