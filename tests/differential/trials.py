"""Running a trial, and shrinking one that fails."""

import copy
import functools
import itertools
import json
import re
import tempfile
import time
import traceback
import warnings
from pathlib import Path

import numpy as np

import orand
from tests.differential import series, studies
from tests.differential.building import build, piece, table_of_rows
from tests.differential.checks import MOST_SOLUTIONS, judge_of
from tests.differential.conditions import Workers, conditions
from tests.differential.truth import Worlds

KEPT = Path(__file__).with_name("kept.jsonl")

_FAIR_REFUSAL = re.compile(
    r"memory(?! must be)|MB|time ran out|2\^61|cannot place|no cluster|diagram cannot hold"
    r"|too wide to be exact|too many ways to be sampled|no column that observes"
    r"|with a large noisy-MAX"
)
_WHOLE = ("gradient", "estimate")  # which give arrays or a model, or nothing
_UNPROVED = ("local-search", "mini-bucket", "mini-clustering", "bp", "ijgp", "importance")
_UNPROVED += ("sample-search", "and-or-sampling", "cutset-sampling")


def _call(model, case, options):
    name, arguments = case["question"], dict(case["arguments"])
    given = [piece(*part) for part in case["given"]]
    given += [table_of_rows(case["rows"])] if case.get("rows") else []
    options |= {key: value for key, value in (("given", given), ("do", case.get("do"))) if value}
    if name == "solutions":
        return list(itertools.islice(orand.solutions(model, **options), MOST_SOLUTIONS))
    if name == "under_policy":
        return orand.under_policy(model, **arguments, utilities=False)
    if listener := case.get("listener"):
        heard = []
        options["on_solution"] = lambda answer: heard.append(answer) or listener == "stops"
    question = getattr(orand.linkage if name in studies.QUESTIONS else orand, name)
    answer = question(model, **arguments, **options)
    if listener:
        sign = -1 if name != "solve" or getattr(model, "maximise", False) else 1
        found = [each.value if name == "solve" else each.log10 for each in [*heard, answer]]
        losses = [sign * each for each in found if each is not None]
        assert losses == sorted(losses, reverse=True), "a worse solution comes later"
        assert len(heard) <= 1 or listener != "stops", "the search goes on"
        assert heard or not losses, "the listener hears nothing"
    return answer


def _ask(model, case, call):
    options = dict(case["options"])
    options |= {"executor": Workers()} if case.get("divided") == "executor" else {}
    with conditions(case), warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        try:
            return call(model, options) if call else _call(model, case, options)
        except KeyboardInterrupt as stop:
            if not case.get("stop"):
                raise
            return getattr(stop, "answer", None)


def _must_prove(case):
    options = case["options"]
    limited = case.get("stop") or "time" in options or "gap" in options or "worlds" in options
    limited = limited or case.get("listener") == "stops"
    # A series whose steps do not fit is estimated.
    is_wide = "SeriesSettings.most_entries" in case.get("thresholds", {})
    limited = limited or ("series" in case["arguments"] and (is_wide or options.get("memory")))
    # Dynamic search stops, with true bounds, when its trail outgrows the memory.
    limited = limited or (options.get("order") == "dynamic" and "KB" in options.get("memory", ""))
    # Identity by descent has no bounds to fall back on where elimination does not fit.
    hopeless = case.get("thresholds", {}).get("LinkageSettings.hopeless") == -1
    limited = limited or (case["question"] == "ibd" and (hopeless or options.get("memory")))
    return not limited and options.get("method") not in _UNPROVED


def _ending(model, case, possible, check, call=None):
    try:
        answer = _ask(model, case, call)
    except orand.ImpossibleEvidence:
        assert not possible, "possible evidence is refused"
        return "impossible"
    except orand.InputError as error:
        if not _FAIR_REFUSAL.search(str(error)):
            raise
        return "refused"
    if case["question"] in _WHOLE and isinstance(answer, orand.Answer | None):
        return "interrupted"
    check(answer)
    status = getattr(answer, "status", "exact")
    may_be_open = getattr(answer, "recall", "perfect") == "limited" and case["question"] == "decide"
    assert status in ("exact", "infeasible") or may_be_open or not _must_prove(case), (
        "nothing is proved"
    )
    return status


def _run_case(recipe, model, worlds, case):
    """How it ended."""
    if done := case.get("do"):
        parts = [part for part in recipe["parts"] if str(part[1][-1]) not in done]
        parts += [
            ["table", [int(v)], np.eye(recipe["sizes"][int(v)])[int(s)]] for v, s in done.items()
        ]
        worlds = Worlds.of(recipe := recipe | {"parts": parts})
    if case["question"] == "solve" and recipe["kind"] == "cnf":
        hard = [part for part in recipe["parts"] if part[0] == "hard"]
        worlds = Worlds.of(recipe | {"parts": hard}, case["arguments"].get("maxsat"))
    worlds = worlds.under(case["given"])
    judge = judge_of(recipe, model, case, worlds)

    def check_rows(answer):
        json.dumps(answer.to_dict(), allow_nan=False)
        each = case["arguments"].get("n", 1)
        assert len(answer.columns["status"]) == each * len(case["rows"]), "lines are missing"
        arguments = case["arguments"] | {"top": 1}  # a line has room for the best alone
        for k, row in enumerate(case["rows"]):
            seen = [["states", v, [state]] for v, state in enumerate(row) if state is not None]
            own = case | {"given": case["given"] + seen, "arguments": arguments}
            lines = {key: cells[k * each : (k + 1) * each] for key, cells in answer.columns.items()}
            judge_of(recipe, model, own, worlds.under(seen)).row(lines)

    check = check_rows if case.get("rows") else judge.check
    return _ending(model, case, judge.possible.any(), check)


def _run_and_resume(recipe, model, worlds, case):
    with tempfile.TemporaryDirectory() as folder:
        options = case["options"] | {"checkpoint": Path(folder, "checkpoint")}
        _run_case(recipe, model, worlds, case | {"options": options})
        options.pop("time", None)
        return _run_case(recipe, model, worlds, case | {"options": options, "stop": None})


def run(trial):
    """Yields how each case ended, and raises at the first that breaks a promise."""
    if not trial["cases"]:
        return
    recipe = trial["model"]
    if recipe["kind"] == "linkage":
        judge = studies.Judge(studies.build(recipe))
        for case in trial["cases"]:
            check = functools.partial(judge.check, case)
            yield _ending(judge.study, case, judge.is_possible(case), check)
        return
    if recipe["kind"] == "series":
        model = series.build(recipe)
        for case in trial["cases"]:
            judge = series.Judge(recipe, case)
            yield _ending(model, case, judge.is_possible, judge.check, judge.ask)
        return
    try:
        model, worlds = build(recipe), Worlds.of(recipe)
    except orand.InputError as error:
        assert "far" in recipe and "diagram cannot hold" in str(error), error
        yield "refused"
        return
    for case in trial["cases"]:
        resumed = case.get("divided") == "checkpoint"
        yield (_run_and_resume if resumed else _run_case)(recipe, model, worlds, case)


def signature(error):
    """What tells one fault from another: where it was raised, and its words without numbers."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    words = re.split(r"[-\d\[]|inf|None", str(error))[0]
    return f"{type(error).__name__} in {Path(place.filename).stem}.{place.name}: {words}".strip()


def _fails(trial, wanted):
    try:
        list(run(trial))
    except Exception as error:
        return signature(error) == wanted
    return False


def _holders(trial):
    """The lists and dicts from which any item may be taken."""
    yield trial["cases"]
    for case in trial["cases"]:
        yield from (case.get("thresholds", {}), case["given"], case.get("rows", []))
    yield trial["model"]["parts"]


def shrunk(trial, wanted, seconds=5):
    """The trial, less every case, part and option that its fault can do without."""
    trial, deadline = copy.deepcopy(trial), time.process_time() + seconds

    def try_without(holder, keys):
        before = holder.copy()
        for key in keys[::-1]:
            del holder[key]
        if time.process_time() < deadline and _fails(trial, wanted):
            return True
        holder.clear()
        holder.update(before) if isinstance(holder, dict) else holder.extend(before)
        return False

    for holder in _holders(trial):
        for size in (64, 16, 4, 1):
            for first in reversed(range(0, len(holder), size)):
                keys = list(holder if isinstance(holder, dict) else range(len(holder)))
                try_without(holder, keys[first : first + size])
    for case in trial["cases"]:
        for key in case.keys() & {
            "stop",
            "all at once",
            "all by BLAS",
            "divided",
            "do",
            "listener",
        }:
            try_without(case, [key])
        for key in case["options"].keys() - {"threads", "time", "samples"}:
            try_without(case["options"], [key])
    return trial
