"""The long run: `python -m tests.differential --cases 100000`."""

import faulthandler
import itertools
import json
import logging
import re
import time
from collections import Counter

import click

from orand.runtime.kernels import pinned
from tests.differential import trials
from tests.differential.cases import random_trial

_TRAITS = "far", "rows", "combined", "do", "start", "listener", "distance", "recall"
_HUNG = 300  # seconds for one trial, compilation included


def _chosen(trial, pattern):
    def label(case):
        words = [trial["model"]["kind"], case["question"], case["options"].get("method", "auto")]
        return " ".join(
            [key for key in _TRAITS if key in case | case["arguments"] | trial["model"]] + words
        )

    return trial | {"cases": [case for case in trial["cases"] if re.search(pattern, label(case))]}


@click.command()
@click.option("--cases", default=100_000, help="How many to run; a trial has five.")
@click.option("--seed", default=1000, help="That of the first trial; each takes the next.")
@click.option("--seconds", default=float("inf"), help="Stop sooner, after this long.")
@click.option("--interpreted", is_flag=True, help="Run the kernels as plain Python.")
@click.option(
    "--only", default="", help=f"A pattern for '[TRAIT]... KIND QUESTION METHOD', of {_TRAITS}."
)
@click.option("--first", is_flag=True, help="Stop at the first failure, and do not shrink it.")
def main(cases, seed, seconds, interpreted, only, first):
    """Check random cases against brute force.

    The first failure of each kind is shrunk, and printed as a line for kept.jsonl.
    """
    endings, faults, started = Counter(), Counter(), time.monotonic()
    logging.disable(logging.WARNING)
    with pinned(compiled=not interpreted):
        for number in itertools.count(seed):
            if endings.total() >= cases or time.monotonic() - started > seconds:
                break
            faulthandler.dump_traceback_later(_HUNG, exit=True)
            trial = _chosen(random_trial(number), only)
            try:
                for ending in trials.run(trial):
                    endings[ending] += 1
            except Exception as error:
                endings["FAILED"] += 1
                faults[fault := trials.signature(error)] += 1
                click.echo(f"seed {number}: {fault} | {' '.join(str(error).split())[:200]}")
                if first:
                    break
                if faults[fault] == 1:
                    click.echo(json.dumps({"fault": fault, **trials.shrunk(trial, fault)}))
    click.echo(f"{endings.total()} cases from seeds {seed} to {number}: {dict(endings)}")
    click.echo(f"{time.process_time():.0f} s of processor time")
    raise SystemExit(bool(faults))


main()
