"""Maps: MERLIN's of three or five columns, and PLINK's of four."""

import itertools
import re
from collections.abc import Iterable
from typing import NamedTuple

from orand.formats.source import quoted
from orand.linkage.files.description import Description, Place
from orand.linkage.files.lines import Line, is_number
from orand.linkage.files.merlin_format import allele_label, spelling, until_end

_FEMALE = re.compile(r"fem|matern|(?<![a-z])f(?![a-z])", re.IGNORECASE)  # in a heading
_HUMAN_NUMBERS = {"23": "X"}
_PLINK_NUMBERS = _HUMAN_NUMBERS | {"24": "Y", "25": "XY", "26": "MT"}
_NOT_HUMAN = frozenset(map(str, range(27, 99)))  # A higher number may be a code for "unknown".
# Genomes have about one centimorgan in a megabase, so a map with fewer than this is in Morgans.
_FEWEST_A_MEGABASE = 0.05


class Site(NamedTuple):
    """A marker as PLINK places it."""

    chromosome: str
    genetic: float  # in centimorgans or Morgans; 0 if it is not known
    base_pair: float  # below 0 if the marker is to be left out

    @classmethod
    def of(cls, line: Line, chromosome: str, genetic: str, base_pair: str) -> "Site":
        position = line.number(genetic, "a marker's position")
        site = cls(chromosome_label(chromosome), position, line.number(base_pair, "a base pair"))
        if not site.base_pair.is_integer():
            raise line.error(f"a base pair must be a whole number, not {quoted(base_pair)}")
        return site


def chromosome_label(word: str) -> str:
    return allele_label(word.upper().removeprefix("CHR"))


def _name_chromosomes(description: Description, names: dict[str, str]) -> None:
    """Give the chromosomes after 22 their human names, unless the species has more of them."""
    places = description.places
    if _NOT_HUMAN.isdisjoint(place.chromosome for place in places.values()):
        description.notes.pop("species", None)
        for marker, place in places.items():
            if place.chromosome in names:
                places[marker] = place._replace(chromosome=names[place.chromosome])
    else:
        description.notes["species"] = (
            "the map has chromosomes above 26, so every numbered one was taken as an autosome;"
            " if one is X, write X"
        )


def read_map(lines: Iterable[Line], description: Description) -> None:
    """Replace the places of all markers. A line about an unknown marker is passed over."""
    names, male_first, width = spelling(description.markers), False, 0

    def is_heading(line: Line) -> bool:
        nonlocal male_first
        if is_number(line.words[-1]) or not names.keys().isdisjoint(map(str.lower, line.words)):
            return False
        male_first = len(line.words) == 5 and bool(_FEMALE.search(line.words[4]))
        return True

    places: dict[str, Place] = {}
    sites: dict[str, Site] = {}
    for line in until_end(itertools.dropwhile(is_heading, lines)):
        width = width or len(line.words)
        if len(line.words) != width or not 3 <= width <= 5:
            raise line.error(
                "expected chromosome, marker and centimorgans, and then on every line nothing, the"
                " base pair, or the female and male centimorgans"
            )
        chromosome, marker, *rest = line.words
        name = names.get(marker.casefold())
        if width == 4:
            site = Site.of(line, chromosome, *rest)
            agrees = name is None or sites.setdefault(name, site) == site
        else:
            position, *sexes = (line.number(word, "a marker's position") for word in rest)
            by_sex = (sexes[1 - male_first], sexes[male_first]) if sexes else None
            place = Place(chromosome_label(chromosome), position, by_sex)
            agrees = name is None or places.setdefault(name, place) == place
        if not agrees:
            raise line.error(f"marker {name} is on the map twice")
    description.places = places
    description.notes.pop("map", None)
    if sites:
        place_sites(sites, description)
    else:
        _name_chromosomes(description, _HUMAN_NUMBERS)


def place_sites(sites: dict[str, Site], description: Description) -> None:
    """Give markers their places in centimorgans, and note how those were arrived at."""
    chromosomes: dict[str, list[tuple[str, Site]]] = {}
    for name, site in sorted(sites.items(), key=lambda pair: pair[1].base_pair):
        if site.chromosome != "0" and site.base_pair >= 0:
            chromosomes.setdefault(site.chromosome, []).append((name, site))
    mapped = [[site for _, site in own if site.genetic] for own in chromosomes.values()]
    length = sum(abs(own[-1].genetic - own[0].genetic) for own in mapped if own)
    megabases = sum(own[-1].base_pair - own[0].base_pair for own in mapped if own) / 1e6
    in_morgans = 0 < length < _FEWEST_A_MEGABASE * megabases
    assumed = []
    if in_morgans:
        assumed.append("its positions were read as Morgans, being so small beside its base pairs")
    if not all(mapped):
        assumed.append("where a chromosome has no positions, a megabase was taken as 1 cM")
    for (chromosome, own), known in zip(chromosomes.items(), mapped):
        for name, site in own:
            position = site.genetic * (100 if in_morgans else 1) if known else site.base_pair / 1e6
            # Past the first marker that has a position, a 0 means that there is none.
            is_past = known and site.base_pair > known[0].base_pair and known[0].genetic >= 0
            if position or not is_past:
                description.places[name] = Place(chromosome, position)
    _name_chromosomes(description, _PLINK_NUMBERS)
    if assumed:
        description.notes["map"] = (
            f"in PLINK's map {' and '.join(assumed)}; to choose, put centimorgans in its third"
            " column, or give a .bed file a .map of chromosome, marker and centimorgans"
        )
