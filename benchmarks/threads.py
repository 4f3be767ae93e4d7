"""What more threads gain, on the cases of some suites that end exact and are slow on one.

    python -m benchmarks.threads SUITE.json... [--threads N] [--over SECONDS] [-k TEXT]...

Each case runs through the command, in this process, under its own time limit. A first run on one
thread loads the kernels and says whether the case counts. Its gain is the ratio of the total times
over some seeds, in which a run that does not end counts as twice its limit.
"""

import argparse
import contextlib
import json
import math
import statistics
from pathlib import Path

from click.testing import CliRunner

from benchmarks.cases import Case, read_suite
from orand.cli.main import orand


def seconds(case: Case, threads: int, seed: int) -> float:
    """Return the seconds that the command reports for an exact answer, or else infinity."""
    options = f"--format json --time {case.time} --threads {threads} --seed {seed}"
    with contextlib.chdir(case.folder):
        run = CliRunner().invoke(orand, [*case.args, *options.split()], catch_exceptions=False)
    answer = json.loads(run.stdout) if run.exit_code == 0 else {}
    return answer["seconds"] if answer.get("status") in ("exact", "infeasible") else math.inf


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("suites", type=Path, nargs="+")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--over", type=float, default=1.0, help="seconds on one thread")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("-k", action="append", help="only the cases whose id holds this text")
    options = parser.parse_args()
    cases = {tuple(case.args): case for suite in options.suites for case in read_suite(suite)}
    gains = []
    for case in cases.values():
        if not any(text in case.id for text in options.k or [""]):
            continue
        if not options.over < (first := seconds(case, 1, 0)) < math.inf:
            continue
        runs = [
            [first, *(seconds(case, 1, seed) for seed in range(1, options.seeds))],
            [seconds(case, options.threads, seed) for seed in range(options.seeds)],
        ]
        one, many = (statistics.mean(min(each, 2 * case.time) for each in own) for own in runs)
        gains.append(one / many)
        print(f"{case.id:46} {one:6.3f} s, then {many:6.3f} s: {one / many:.2f}x", flush=True)
    if gains:
        print(f"{len(gains)} over {options.over} s: {statistics.geometric_mean(gains):.2f}x")


if __name__ == "__main__":
    main()
