"""FASTLINK 4.1P, from Debian's `fastlink`: UNKNOWN, and a run of LINKMAP for each likelihood.

Only the processor time of its programs counts, not the writing of their files. Loops are broken
where `unknown -l` chooses. Its scores must agree with those of the case.
"""

import re
import resource
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.cases import Case, Outcome

NAMES = ("fastlink",)
MOST_LOCI = 5


def accepts(case: Case) -> bool:
    if case.question != "linkage" or not shutil.which("linkmap"):
        return False
    return "--two-point" in case.args or len(_study(case).markers) < MOST_LOCI


def _values(args: list[str]) -> list[str]:
    """The words before the next option."""
    return args[: next((k for k, word in enumerate(args) if word.startswith("--")), len(args))]


def _study(case: Case):
    import orand.linkage

    study = orand.linkage.read(*(case.folder / name for name in _values(case.args[1:])))
    return study.select(*case.option("--markers"))


class _Folder:
    """The files of one study, and the time spent in FASTLINK's programs."""

    def __init__(self, study, path: Path) -> None:
        self.study, self.path, self.seconds = study, path, 0.0
        # Each distinct phenotype is a liability class, of which its people are "affected".
        chances = np.concatenate([family.penetrance for family in study.families])
        self.classes, class_of = np.unique(chances, axis=0, return_inverse=True)
        self._class_of = iter(class_of.ravel().tolist())
        rows = [self._rows(number, family) for number, family in enumerate(study.families, 1)]
        _write(path / "pedfile.dat", [row for family in rows for row in family])
        self._write_loci(0, [0.1] * len(study.markers))
        if any(map(_has_loop, study.families)):
            self._call("unknown", "-l")
            (path / "lpedfile.dat").replace(path / "pedfile.dat")
        self._call("unknown")

    def _rows(self, number: int, family) -> list[list]:
        """As makeped writes them."""
        parents = (family.parents + 1).tolist()

        def next_child(parent: int, after: int) -> int:
            later = (c for c in range(after + 1, len(parents) + 1) if parent in parents[c - 1])
            return next(later, 0) if parent else 0

        rows = []
        for who, couple in enumerate(parents, 1):
            links = [next_child(who, 0), *(next_child(parent, who) for parent in couple)]
            status = [2, next(self._class_of) + 1][: len(self.classes)]
            alleles = (family.genotypes[:, who - 1] + 1).ravel().tolist()
            sex, proband = 2 - int(family.male[who - 1]), int(who == 1)
            rows.append([number, who, *couple, *links, sex, proband, *status, *alleles])
        return rows

    def _write_loci(self, gap: int, thetas: list[float]) -> None:
        """With the trait after `gap` markers."""
        study, trait = self.study, self.study.trait
        order = np.insert(np.arange(len(study.markers)) + 2, gap, 1)
        lines = [[len(order), 0, int(study.x_linked), 4], [0, 0.0, 0.0, 0], order]
        lines += [[1, len(trait.alleles)], trait.frequencies, [len(self.classes)]]
        for chances in self.classes:
            lines += [chances[np.triu_indices(len(chances))]] + [
                chances.diagonal()
            ] * study.x_linked
        for marker in study.markers:
            lines += [[3, len(marker.alleles)], marker.frequencies]
        _write(self.path / "datafile.dat", [*lines, [0, 0], thetas, [1, 0.0, 0]])

    def _call(self, *command: str) -> str:
        started = _children_seconds()
        done = subprocess.run(
            command, cwd=self.path, stdin=subprocess.DEVNULL, capture_output=True, check=True
        )
        self.seconds += _children_seconds() - started
        return done.stdout.decode(errors="replace")

    def log10_likelihood(self, gap: int, thetas: list[float]) -> float:
        self._write_loci(gap, thetas)
        [total] = re.findall(r"TOTALS\s+-[\d.]+\s*(-[\d.]+)", self._call("linkmap"))
        return float(total) if float(total) > -1e15 else -np.inf


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _write(path: Path, lines: list) -> None:
    path.write_text("".join(" ".join(f"{word:.12g}" for word in line) + "\n" for line in lines))


def _has_loop(family) -> bool:
    """A connected graph of people and marriages is a tree if it has one edge less than nodes."""
    born = family.parents[family.parents[:, 0] >= 0]
    return len(born) + len(np.unique(born, axis=0)) >= len(family.people)


def _two_point(study, thetas: list[str], path: Path) -> tuple[float, dict]:
    seconds, table = 0.0, {}
    for marker in study.markers:
        folder = _Folder(study.select([marker.name]), path)
        null = folder.log10_likelihood(0, [0.5])
        table[marker.name] = {t: folder.log10_likelihood(0, [float(t)]) - null for t in thetas}
        seconds += folder.seconds
    return seconds, table


def _multipoint(study, spots: list[str], path: Path) -> tuple[float, dict]:
    from orand.linkage.genetic_map import recombination

    folder, positions = _Folder(study, path), study.positions

    def at(spot: float) -> float:
        gap = int(np.searchsorted(positions, spot))
        thetas = recombination(np.diff(np.insert(positions, gap, spot))).tolist()
        return folder.log10_likelihood(gap, thetas)

    null = at(-np.inf)
    scores = {spot: at(float(spot)) - null for spot in spots}
    return folder.seconds, scores


def _flat(scores) -> list[float]:
    if isinstance(scores, dict):
        return [value for part in scores.values() for value in _flat(part)]
    return [float(scores)]


def run(case: Case, name: str) -> Outcome:
    with tempfile.TemporaryDirectory() as path:
        if "--two-point" in case.args:
            thetas = _values(case.args[case.args.index("--theta") + 1 :])
            seconds, scores = _two_point(_study(case), thetas, Path(path))
        else:
            spots = _values(case.args[case.args.index("--at") + 1 :])
            seconds, scores = _multipoint(_study(case).along_map(), spots, Path(path))
    if case.expect and not np.allclose(_flat(scores), _flat(case.expect), 0, case.tolerance):
        raise RuntimeError(f"its scores are {scores}")
    return Outcome(seconds, True)
