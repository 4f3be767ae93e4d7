"""Install the last commit as a user would, and make four first runs at once. Needs uv and git.

    python -m benchmarks.install [--python PATH] [--git] [--lowest]

The runs are outside the checkout, with an empty cache and an installation that they cannot write.
Root can write anywhere, so it runs them as nobody, who must be able to read that Python.
"""

import argparse
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
FIRST = "marginals grid.uai.gz 0 --method mini-bucket --i-bound 4"
QUESTIONS = [  # between them they call CaDiCaL and HiGHS
    "marginals clinic.bif --given cough=yes",
    "marginals clinic.bif flu --rows patients.csv",
    "mpe clinic.bif --top 2",
    "solve timetable.wcsp",
    "solve cover.wcnf",
    "solve knapsack.lp",
    "count petersen.cnf",
    "decide orchard.xml",
]


def call(*words: object) -> None:
    subprocess.run(list(map(str, words)), check=True)


def install(folder: Path, options: argparse.Namespace) -> None:
    source = f"git+{ROOT.as_uri()}"
    if not options.git:
        call("git", "clone", "--quiet", ROOT, folder / "clone")
        call("uv", "build", "--quiet", "--out-dir", folder / "dist", folder / "clone")
        (source,) = (folder / "dist").glob("*.whl")
    venv = folder / "venv"
    call("uv", "venv", "--quiet", "--python", options.python, venv)
    settings = ["--quiet", "--python", venv, "--link-mode", "copy", "--no-config"]
    if options.lowest:  # only what is listed to uv itself counts as direct
        settings += ["--resolution", "lowest-direct", "--only-binary", ":all:"]
        call("uv", "pip", "install", *settings, "--requirements", ROOT / "pyproject.toml")
    call("uv", "pip", "install", *settings, source)
    call("uv", "pip", "freeze", "--python", venv)
    call("chmod", "-R", "a+rX,a-w", venv)


def start(folder: Path, question: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [folder / "venv/bin/orand", *question.split(), "--format", "json"],
        cwd=folder / "home",
        env={"HOME": str(folder / "home")},
        user="nobody" if os.geteuid() == 0 else None,
        stdout=subprocess.PIPE,
    )


def answer_of(process: subprocess.Popen[bytes]) -> dict:
    printed, _ = process.communicate()
    assert process.returncode == 0, process.args
    return json.loads(printed)


def first_runs(folder: Path) -> None:
    for label, count in (("four first runs at once", 4), ("a later run", 1)):
        started, spent = time.perf_counter(), sum(os.times()[2:4])
        answers = list(map(answer_of, [start(folder, FIRST) for _ in range(count)]))
        wall, spent = time.perf_counter() - started, sum(os.times()[2:4]) - spent
        values = [answer["marginals"]["0"]["0"] for answer in answers]
        assert all(math.isclose(value, values[0]) for value in values), values
        print(f"{label}: {values[0]:.9f} in {wall:.1f} s, {spent:.1f} s of processor", flush=True)
    assert any((folder / "home").rglob("*.nbc")), "no kernel was kept"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--python", default=sys.executable, metavar="PATH")
    parser.add_argument("--git", action="store_true", help="from a git URL, not from a wheel")
    parser.add_argument("--lowest", action="store_true", help="the oldest dependencies allowed")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        install(folder, options)
        shutil.copytree(ROOT / "examples", folder / "home")
        folder.chmod(0o755)
        if os.geteuid() == 0:
            shutil.chown(folder / "home", "nobody")
        for question in QUESTIONS:
            status = answer_of(start(folder, question))["status"]
            assert status == "exact", question
        print(f"{len(QUESTIONS)} small questions are answered exactly", flush=True)
        first_runs(folder)


if __name__ == "__main__":
    main()
