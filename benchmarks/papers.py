"""The experiments of the papers, on the instances that the suites hold, beside the published runs.

    python -m benchmarks.papers SUITE_FOLDER [EXPERIMENT...] [--time SECONDS] [-k PATTERN]

The published figures are those of Dechter's "AND/OR search for probabilistic and deterministic
graphical models" (2009). Times are processor seconds on one thread, with the heuristic and the
pseudo tree but without reading and compiling. Nodes are AND nodes, and repeat exactly.
"""

import argparse
import functools
import math
import re
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import orand
from orand.runtime.kernels import pinned
from orand.solvers.inquiry import Interrupted

Published = tuple[float, int] | str  # seconds and nodes, or why there are none
LATE, OUT = "no time", "no memory"

_AOBB = {"method": "aobb", "heuristic": "plain", "tree": "min-fill"}
ALGORITHMS: dict[str, dict[str, Any]] = {
    "BB-C": _AOBB | {"tree": "chain"},
    "AOBB": _AOBB | {"cache": 0},
    "AOBB-C": _AOBB,
    "AOBB-C+SAT": _AOBB | {"propagate": "unit"},
    "AOBB-C+GLS": _AOBB | {"first_bound": "local-search"},
    "AOBF-C": _AOBB | {"method": "aobf"},
}

# By pedigree and i-bound: BB-C, AOBB, AOBB-C and AOBF-C. An empty text is a run not published.
SPACES: dict[tuple[int, int], tuple[Published, ...]] = {
    (1, 10): ((1.14, 7_997), "", (0.39, 4_576), (0.26, 1_177)),
    (38, 10): (LATE, "", (2046.95, 11_868_672), (216.94, 583_401)),
    (50, 10): (LATE, "", (66.66, 403_234), (12.75, 25_507)),
    (18, 18): (LATE, "", (23.83, 118_869), (19.85, 53_961)),
    (25, 18): (LATE, "", (2041.64, 6_117_320), OUT),
    (39, 18): (LATE, "", (61.20, 313_496), (41.69, 79_356)),
    (30, 12): (LATE, LATE, (10212.7, 93_233_570), OUT),
    (30, 14): (LATE, LATE, (8858.22, 82_552_957), OUT),
    (30, 18): (LATE, (214.10, 1_379_130), (34.19, 193_436), (30.39, 72_798)),
    (33, 12): (LATE, (2804.61, 34_229_495), (1426.99, 11_349_475), OUT),
    (33, 14): (LATE, (737.96, 9_114_411), (307.39, 2_504_020), (140.61, 407_387)),
    (33, 16): (LATE, (3896.98, 50_072_988), (1823.43, 14_925_943), OUT),
    (33, 18): (LATE, (159.50, 1_647_488), (86.17, 453_987), (74.86, 134_068)),
    (42, 16): (LATE, LATE, (2364.67, 22_595_247), (133.19, 93_831)),
}
# By pedigree: the width and height of the hypergraph tree, and of the min-fill tree.
SHAPES = {
    7: ((36, 60), (32, 133)),
    9: ((35, 58), (27, 130)),
    19: ((35, 53), (24, 122)),
    34: ((34, 60), (32, 127)),
    41: ((36, 61), (33, 128)),
}
# By pedigree, tree and i-bound: AOBB-C alone, with SAT and with GLS. AOBF-C ran out of memory.
ADVANCES: dict[tuple[int, str, int], tuple[Published, ...]] = {
    (7, "hypergraph", 20): ((30505, 285_084_124), (31702, 285_084_124), (30350, 284_635_328)),
    (7, "hypergraph", 22): ((3006, 27_761_219), (3116, 27_761_219), (2955, 27_371_526)),
    (7, "min-fill", 20): (LATE, LATE, LATE),
    (9, "hypergraph", 20): ((8923, 117_328_162), (10076, 117_328_162), (8866, 117_011_941)),
    (9, "hypergraph", 22): ((3292, 40_251_723), (3658, 40_251_723), (3337, 40_251_661)),
    (9, "min-fill", 20): ((1435, 15_825_340), (1516, 15_825_340), (1163, 12_444_961)),
    (19, "hypergraph", 20): ((45075, 466_748_365), (47987, 466_748_365), (44586, 459_741_495)),
    (19, "hypergraph", 22): ((8321, 90_665_870), (8775, 90_665_870), (8071, 87_060_723)),
    (34, "hypergraph", 20): (
        (67647, 1_293_350_829),
        (74021, 1_293_350_829),
        (64136, 1_230_870_576),
    ),
    (34, "hypergraph", 22): ((11719, 220_199_927), (12847, 220_199_927), (11005, 218_890_668)),
    (41, "hypergraph", 20): ((3892, 31_731_270), (4055, 31_731_270), (3869, 31_729_654)),
    (41, "hypergraph", 22): ((380, 2_318_544), (391, 2_318_544), (375, 2_317_321)),
}
# By program: AOBB-C and AOBF-C.
PRET: dict[str, tuple[Published, ...]] = {
    "pret60_40": ((7.38, 1_216), (3.58, 568)),
    "pret60_75": ((6.34, 1_067), (3.08, 506)),
    "pret150_40": ((75.19, 5_625), (19.70, 1_379)),
    "pret150_75": ((84.97, 6_144), (20.95, 1_430)),
}


class Run(NamedTuple):
    proved: bool
    seconds: float
    stats: dict[str, Any]

    def __str__(self) -> str:
        nodes, full = self.stats["and_nodes"], "†" * ("depth_first_after" in self.stats)
        return (
            f"{_short(nodes)}{full}, {self.seconds:.2g} s" if self.proved else f">{_short(nodes)}"
        )


class Lab:
    """Runs questions on the files of a suite, each within the same limits."""

    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        self.load = functools.cache(lambda name: orand.load(options.folder / "files" / name))

    def wants(self, *row: object) -> bool:
        return bool(re.match(self._options.k, " ".join(map(str, row))))

    def run(self, question: Callable[..., Any], model: Any, **settings: Any) -> Run:
        limit, started = self._options.time, time.process_time()

        def stop_in_time(_: object) -> None:
            if time.process_time() > started + limit:
                raise KeyboardInterrupt

        try:
            limits = {"threads": 1, "memory": self._options.memory, "progress": stop_in_time}
            answer = question(model, **limits, **settings)
        except Interrupted as stop:
            if time.process_time() < started + limit:
                raise
            answer = stop.answer
        return Run(answer.status == "exact", time.process_time() - started, answer.stats)

    def pedigree(self, number: int, algorithm: str, **settings: Any) -> Run:
        model = self.load(f"pedigree/pedigree{number}.erg.gz")
        return self.run(orand.mpe, model, **ALGORITHMS[algorithm] | settings)


def _short(nodes: int) -> str:
    unit, suffix = (1e6, "M") if nodes >= 999_500 else (1e3, "k") if nodes >= 1e4 else (1, "")
    return f"{float(f'{nodes / unit:.3g}'):g}{suffix}" if suffix else f"{nodes:,}"


def beside(run: Run, published: Published) -> str:
    """Return Orand's run, and under it the published one."""
    if not isinstance(published, str):
        published = f"{_short(published[1])}, {float(f'{published[0]:.2g}'):,g} s"
    return f"{run}<br>*{published}*" if published else str(run)


def table(head: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    print(f"| {' | '.join(names := list(head))} |\n|{'---|' * len(names)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def spaces(lab: Lab) -> None:
    """OR search, the AND/OR tree, and the AND/OR graph depth first and best first."""
    names = ("BB-C", "AOBB", "AOBB-C", "AOBF-C")

    def rows() -> Iterator[list[object]]:
        for (number, i), published in SPACES.items():
            if lab.wants(number, i):
                runs = (lab.pedigree(number, name, i_bound=i) for name in names)
                yield [number, i, *map(beside, runs, published)]

    table(["Pedigree", "i", *names], rows())


def best_first(lab: Lab) -> None:
    """The nodes of AOBB-C over those of AOBF-C, down to the least i-bound that both finish."""
    bounds, ratios, slowdowns = range(20, 5, -2), [], []

    def row(number: int) -> list[object]:
        cells: list[object] = []
        for i in bounds:
            best = lab.pedigree(number, "AOBF-C", i_bound=i)
            if not best.proved or not (depth := lab.pedigree(number, "AOBB-C", i_bound=i)).proved:
                break
            if depth.stats["and_nodes"] <= 1:  # The mini-buckets are exact, so nothing is searched.
                cells.append("exact")
                continue
            ratios.append(depth.stats["and_nodes"] / best.stats["and_nodes"])
            slowdowns.append(best.seconds / depth.seconds)
            cells.append(f"{ratios[-1]:.2f}")
        return [number, *cells, *[""] * (len(bounds) - len(cells))]

    numbers = filter(lab.wants, sorted({number for number, _ in SPACES}))
    table(["Pedigree", *(f"i = {i}" for i in bounds)], map(row, numbers))
    if ratios:
        nodes, seconds = map(statistics.geometric_mean, (ratios, slowdowns))
        print(f"\nOver {len(ratios)} pairs: {nodes:.2f}x fewer nodes, in {seconds:.2f}x the time.")


def trees(lab: Lab) -> None:
    """The width and height of the two kinds of pseudo tree."""

    def row(number: int) -> Iterator[object]:
        yield number
        for kind, published in zip(("hypergraph", "min-fill"), SHAPES[number]):
            found = orand.info(lab.load(f"pedigree/pedigree{number}.erg.gz"), tree=kind)
            yield from (f"{found.width}, {found.height}", "*{}, {}*".format(*published))

    head = ["Pedigree", "Hypergraph", "published", "Min-fill", "published"]
    table(head, map(row, filter(lab.wants, SHAPES)))


def advances(lab: Lab) -> None:
    """Unit resolution, a first bound from local search, and the kind of tree."""
    names = ("AOBB-C", "AOBB-C+SAT", "AOBB-C+GLS", "AOBF-C")

    def rows() -> Iterator[list[object]]:
        for (number, tree, i), published in ADVANCES.items():
            if lab.wants(number, tree, i):
                runs = (lab.pedigree(number, name, i_bound=i, tree=tree) for name in names)
                yield [number, tree, i, *map(beside, runs, (*published, OUT))]

    table(["Pedigree", "Tree", "i", *names], rows())


def as_program(formula: orand.CNF) -> orand.ZeroOneProgram:
    """Return the program that breaks the fewest clauses, with a slack variable for each."""
    rows = []
    for number, clause in enumerate(formula.hard.each()):
        terms = {f"x{abs(literal)}": 1 if literal > 0 else -1 for literal in clause}
        rows.append((terms | {f"s{number}": 1}, ">=", 1 - sum(literal < 0 for literal in clause)))
    return orand.ZeroOneProgram({f"s{number}": 1 for number in range(len(rows))}, rows)


def pret(lab: Lab) -> None:
    """MaxSAT instances as 0-1 programs, under linear bounds."""

    def row(name: str) -> list[object]:
        program = as_program(lab.load(f"maxsat/{name}.cnf"))
        runs = [lab.run(orand.solve, program, method=method) for method in ("aobb", "aobf")]
        hits = f"{runs[0].stats['cache_hits']:,}"
        uncached = lab.run(orand.solve, program, method="aobb", cache=0)
        return [name, *map(beside, runs, PRET[name]), hits, uncached]

    lab.run(orand.solve, as_program(lab.load("maxsat/pret60_40.cnf")), method="aobb")  # a warm-up
    head = ["Program", "AOBB-C", "AOBF-C", "Cache hits of AOBB-C", "AOBB, without a cache"]
    table(head, map(row, filter(lab.wants, PRET)))


def examples(lab: Lab) -> None:
    """The small worked examples of the talk."""
    costs, tree = lab.load("textbook/costs.wcsp"), dict(zip("12345", "01214"))
    weights = [(scope, np.exp(-np.asarray(own, float))) for scope, own in costs.factors]
    network, sizes = orand.MarkovNetwork(costs.variables, weights), orand.info(costs, tree=tree)
    rows: list[list[object]] = []
    for space, own, cache, published in (
        ("or_tree", "chain", 0, 126),
        ("or_graph", "chain", None, 28),
        ("and_or_tree", tree, 0, 54),
        ("and_or_graph", tree, None, 18),
    ):
        expanded = orand.partition(network, method="and-or", tree=own, cache=cache).stats["nodes"]
        found = f"{sizes.and_nodes[space]} nodes; search expands {expanded}"
        rows.append(
            [
                space.replace("and_or", "AND/OR").replace("or_", "OR ").replace("_", " "),
                found,
                published,
            ]
        )
    for name, own, published in (
        ("OBDD", "chain", "27 nodes, 54 arcs"),
        ("AOBDD", dict(zip("2345678", "1233266")), "18 nodes, 47 arcs"),
    ):
        diagram = orand.compile(lab.load("textbook/eight.cnf"), tree=own)
        # The talk draws an arc to each child of a state, or else one to a terminal.
        arcs = np.maximum(np.diff(diagram.graph.child_start), 1)[:-1].sum()
        rows.append([name, f"{diagram.nodes} nodes, {arcs} arcs", published])
    belief = lab.load("textbook/belief.bif")
    slipped = belief.edit(tables={"C": (["A"], [[0.2, 0.8], [0.1, 0.9]])})
    for name, model in (("P(D=1, E=0)", belief), ("with P(C given A=1) = 0.1, 0.9", slipped)):
        log10 = orand.partition(model, given=["D=1", "E=0"], method="and-or").log10
        rows.append([name, f"{10**log10:.5g}", 0.24408])
    table(["Example", "Orand", "Published"], ([*row[:2], f"*{row[2]}*"] for row in rows))


def worlds(lab: Lab) -> None:
    """Poole's bounds on P(HYPOVOLEMIA | BP=LOW, HRBP=HIGH) in the network alarm."""
    model, given = lab.load("bnlearn/alarm.bif"), ["BP=LOW", "HRBP=HIGH"]
    ask = functools.partial(orand.probability, model, "HYPOVOLEMIA=TRUE", given=given)
    truth = ask().value

    def row(count: int) -> list[object]:
        answer = ask(method="worlds", worlds=count)
        found, queued = 10**answer.log10_found, 10**answer.log10_queued
        errors = abs(answer.value - truth), queued / 2 / (found + queued)
        numbers = found, queued, answer.lower, answer.upper, *errors
        return [f"{count:,}", *(f"{each:.4f}" for each in numbers)]

    head = ["Worlds", "Found", "Queued", "Lower", "Upper", "Error of the midpoint", "Its bound"]
    table(head, map(row, (1, 10, 100, 1000, 10_000, 100_000)))
    print(f"\nThe probability is {truth:.4f}.")


def sampling(lab: Lab) -> None:
    """The error of three means of the same samples of pedigree1: log10, over 12 seeds, as RMS."""
    model = lab.load("pedigree/pedigree1.erg.gz")
    truth = orand.partition(model).log10
    means = {
        "Plain": {"method": "importance"},
        "AND/OR tree": {"method": "and-or-sampling", "cache": 0},
        "AND/OR graph": {"method": "and-or-sampling"},
    }

    def error(**settings: Any) -> str:
        found = [orand.partition(model, seed=seed, **settings).log10 for seed in range(12)]
        if None in found:
            return "no estimate"
        return f"{math.dist(found, [truth] * len(found)) / math.sqrt(len(found)):.3f}"

    rows = (
        [i, f"{count:,}", *(error(i_bound=i, samples=count, **own) for own in means.values())]
        for i in (3, 6)
        for count in (300, 10_000)
        if lab.wants(i, count)
    )
    table(["i", "Samples", *means], rows)


EXPERIMENTS = {
    each.__name__.replace("_", "-"): each
    for each in (spaces, best_first, trees, advances, pret, examples, worlds, sampling)
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="the folder that holds the suites' files/")
    parser.add_argument("experiments", nargs="*", help=f"of {', '.join(EXPERIMENTS)}; default all")
    parser.add_argument("--time", type=float, default=5, help="processor seconds for each run")
    parser.add_argument("--memory", default="2GB", help="for each run")
    parser.add_argument("-k", default="", metavar="PATTERN", help="only rows that begin like this")
    options = parser.parse_args()
    if unknown := set(options.experiments) - set(EXPERIMENTS):
        parser.error(f"there is no experiment {unknown.pop()}")
    lab = Lab(options)
    with pinned(compiled=True):
        for algorithm in ALGORITHMS:  # These runs load the kernels.
            lab.pedigree(1, algorithm, i_bound=10)
        for name in options.experiments or EXPERIMENTS:
            print(f"\n{EXPERIMENTS[name].__doc__}\n")
            EXPERIMENTS[name](lab)


if __name__ == "__main__":
    main()
