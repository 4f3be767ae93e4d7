"""Shows that the random cases catch faults: `python -m tests.differential.planted`.

Each fault goes into a copy of the source, whose kernels run interpreted.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import orand

SOURCE = Path(orand.__file__).parent


class Fault(NamedTuple):
    what: str
    file: str
    right: str
    wrong: str
    cases: str  # those that can meet it


FAULTS = [
    Fault(
        "logarithms are rounded to a unit that follows the largest of them",
        "solvers/optima/mpe.py",
        "if is_extreme(logs):",
        "if False:",
        "far log mpe",
    ),
    Fault(
        "costs are searched as their rounded copy",
        "solvers/optima/solve_network.py",
        "if network.true_costs:",
        "if False:",
        "far costs solve",
    ),
    Fault(
        "branch and bound prunes a branch that is better by one",
        "propagation/linear_propagation.py",
        "(cutoff - 1 - bound)",
        "(cutoff - 2 - bound)",
        "program solve (auto|aob.)",
    ),
    Fault(
        "dead ends are removed although the K best are wanted",
        "search/costs/reduction.py",
        "while incumbent.count == 1:",
        "while True:",
        "(mpe|costs solve) auto",
    ),
    Fault(
        "a variable is pruned as barren although its table does not sum to one",
        "problem/relevance.py",
        "abs(total - 1) > _ROUNDING",
        "total - 1 > _ROUNDING",
        "partition",
    ),
    Fault(
        "the cache of branch and bound leaves a variable out of its key",
        "structure/caching.py",
        "range(key_start[variable], key_start[variable + 1])",
        "range(key_start[variable] + 1, key_start[variable + 1])",
        "(mpe|costs solve) aob.",
    ),
    Fault(
        "an adaptive cache of sums is never emptied",
        "structure/caching.py",
        "partial = lengths < np.diff(tree.context_start)",
        "partial = lengths < np.diff(tree.context_start) - 1",
        "(partition|marginals) (and-or|cutset)$",
    ),
    Fault(
        "a component is recalled by its variables, whatever remains of its clauses",
        "search/counting/components.py",
        "if count < len(literals) or c.penalty[clause] > -np.inf:",
        "if False:",
        "recursive-conditioning",
    ),
]


def first_failure(fault):
    with tempfile.TemporaryDirectory() as folder:
        path = shutil.copytree(SOURCE, Path(folder, "orand")) / fault.file
        path.write_text(path.read_text().replace(fault.right, fault.wrong))
        options = ["--interpreted", "--first", "--cases", "2000", "--only", fault.cases]
        return subprocess.run(
            [sys.executable, "-m", "tests.differential", *options],
            env=os.environ | {"PYTHONPATH": folder},
            capture_output=True,
            text=True,
        ).stdout


if __name__ == "__main__":
    missed = 0
    for fault in FAULTS:
        report = first_failure(fault)
        missed += not (caught := "FAILED" in report)
        print(f"{'caught' if caught else 'MISSED'}: {fault.what}\n{report}", flush=True)
    sys.exit(missed)
