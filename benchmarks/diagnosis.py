"""Noisy-OR diagnosis networks.

    python -m benchmarks.diagnosis          # times exact marginals, with the gates as `NoisyOr`
    python -m benchmarks.diagnosis FOLDER   # writes FOLDER/diagnosis.json, for `benchmarks.run`

The first have 40 causes and 200 findings of up to 30 parents, 12 of them observed to be present.
The second are UAI files in which each present finding is a chain of small tables, as in Promedus.
"""

import json
import sys
from pathlib import Path

import numpy as np

import orand

CAUSES, FINDINGS, POSITIVE, MOST_PARENTS = 40, 200, 12, 30


def diagnosis(seed: int, least_parents: int) -> tuple[orand.BayesianNetwork, dict[str, str]]:
    rng = np.random.default_rng(seed)
    tables = {f"d{c}": ([], [1 - p, p]) for c, p in enumerate(rng.uniform(0.01, 0.2, CAUSES))}
    for finding in range(FINDINGS):
        parents = rng.permutation(CAUSES)[: rng.integers(least_parents, MOST_PARENTS + 1)]
        causes = {f"d{cause}": rng.uniform(0.02, 0.8) for cause in parents}
        tables[f"f{finding}"] = orand.NoisyOr(causes, leak=0.01)
    given = {f"f{finding}": "yes" if finding < POSITIVE else "no" for finding in range(FINDINGS)}
    return orand.BayesianNetwork(dict.fromkeys(tables, ("no", "yes")), tables), given


def chained(seed: int) -> tuple[orand.MarkovNetwork, list[int]]:
    """Return a network of 3 to 14 findings, in which some causes are far commoner than others, and
    the findings' variables. Variables and links are in a random order."""
    rng = np.random.default_rng(seed)
    causes = 60 * (3 + seed % 12)
    commonness = 1 / np.arange(10, causes + 10)
    lengths = rng.lognormal(3.4, 0.6, 3 + seed % 12).clip(3, 120).astype(int)
    factors = [([c], [1 - p, p]) for c, p in enumerate(rng.uniform(1e-4, 0.01, causes).round(5))]
    findings, last = [], causes
    for length in lengths:
        first, *rest = rng.choice(causes, length, False, commonness / commonness.sum()).tolist()
        factors.append(([first, last], [[1, 0], [0.5, 0.5]]))
        for cause, p in zip(rest, rng.uniform(0.02, 0.95, length).round(2)):
            factors.append(([last, cause, last + 1], [[[1, 0], [1 - p, p]], [[0, 1], [0, 1]]]))
            last += 1
        factors.append(([last, last + 1], [[0.97, 0.03], [0, 1]]))
        findings.append(last + 1)
        last += 2
    label = rng.permutation(last)
    relabelled = [(label[scope].tolist(), table) for scope, table in factors]
    return orand.MarkovNetwork(dict.fromkeys(range(last), 2), relabelled), label[findings].tolist()


def write_suite(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    cases = []
    for seed in range(12):
        network, findings = chained(seed)
        orand.save(network, folder / (name := f"chained-{seed}.uai"))
        given = [word for finding in findings for word in ("--given", f"{finding}=1")]
        args = ["partition", name, *given]
        cases.append(
            {"id": f"diagnosis/{name}", "args": args, "time": 20, "need": "exact", "expect": {}}
        )
    (folder / "diagnosis.json").write_text(json.dumps(cases))


def time_marginals() -> None:
    for seed, least in enumerate((2, 2, 15, 15, 30, 30)):
        network, given = diagnosis(seed, least)
        answer = orand.marginals(network, given=given, threads=1, time=20)
        print(
            f"{least:2} to {MOST_PARENTS} parents: {answer.status} in {answer.seconds:.3f} s,"
            f" width {answer.stats.get('width')}"
        )


if __name__ == "__main__":
    write_suite(Path(sys.argv[1])) if sys.argv[1:] else time_marginals()
