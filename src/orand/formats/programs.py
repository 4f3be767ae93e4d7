"""0-1 programs in MPS and LP files, which HiGHS parses.

HiGHS passes over some faults with a warning that it "ignored" something. Each of those would
change the program, so here it is an error.
"""

import math
import os
import pickle
import re
import subprocess
import sys
import tempfile
from decimal import Decimal
from pathlib import Path
from typing import Any

import highspy
import numpy as np

from orand.formats.mps_sections import MpsSections
from orand.formats.room import claim
from orand.formats.source import FilePath, Source, blanked, quoted, suffix_of
from orand.model.errors import InputError
from orand.model.program import LinearSystem, ProgramParts, ZeroOneProgram
from orand.model.written import as_written, leeway
from orand.runtime.arrays import Floats

_OPTIONS = {
    "log_to_console": False,
    "small_matrix_value": 1e-12,  # HiGHS allows no less, and warns of what it drops.
    **dict.fromkeys(["large_matrix_value", "infinite_cost", "infinite_bound"], math.inf),
}
_COMMENT = {".lp": re.compile(rb"\\[^\n]*"), ".mps": re.compile(rb"\n\*[^\n]*")}
_LAZY = re.compile(rb"(?im)^[ \t]*(?:lazy[ \t]+constraints|user[ \t]+cuts)\b(?:[ \t]+\d[ \t\r]*$)?")
_BINARIES = re.compile(
    r"(?ims)^[ \t]*(?:binary|binaries|bin)\s(.*?)"
    r"(?=^[ \t]*(?:generals?|gen|integers?|semi-continuous|semis?|sos|bounds?|end)\b)"
)
_LONG_DIGITS = bytes.maketrans(b"123456789.E", b"0000000000e")
_LONG_NUMBER = re.compile(
    rb"(?<![^\s:<>=+-])(?=[\d.]{16}|[\d.]+[eE][-+]?\d{3})(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,9})?"
)
_LARGE = 4 << 20  # bytes, which HiGHS parses in up to 0.4 s
_BYTES_A_BYTE = {".lp": 16, ".mps": 5}  # that HiGHS takes to parse a file
_PLACE = re.compile(r"-->.*:(\d+):\d+")
_NAME = re.compile(r'"([^"]+)"')


def read(path: FilePath) -> ZeroOneProgram:
    """Read an MPS or LP file."""
    source, suffix, maximise = Source(path), suffix_of(path), False
    claim(0, passing=_BYTES_A_BYTE[suffix] * len(source.data))
    if suffix == ".mps":
        sections = MpsSections(source)
        maximise, source.data = sections.maximises(), sections.plain()
        del sections
    else:
        source.rewrite(_COMMENT[suffix], blanked)
        source.rewrite(_LAZY, lambda _: b"")
    _check_digits(source, suffix)
    handle, copy = tempfile.mkstemp(suffix)
    try:
        with open(handle, "wb") as file:
            size = file.write(source.data if source.data.isascii() else source.text.encode())
        del source
        found = _parsed_apart(copy) if size > _LARGE else _parsed(copy)
    finally:
        Path(copy).unlink()
    return ZeroOneProgram.from_parts(found._replace(maximise=maximise or found.maximise))


def _check_digits(source: Source, suffix: str) -> None:
    """Refuse a number that would be taken for another, since HiGHS reads floats."""
    shapes = source.data.translate(_LONG_DIGITS, b"+-")
    if b"0" * 16 not in shapes and not re.search(rb"e000(?<=0e000)", shapes):
        return
    text = _COMMENT[suffix].sub(blanked, b"\n" + source.data)
    for found in _LONG_NUMBER.finditer(text):
        written, nearest = Decimal(found[0].decode()), float(found[0])
        digits = len(written.as_tuple().digits)
        # A float that was printed in full, such as 0.10000000000000001, means that float.
        is_printed = not nearest.is_integer() and Decimal(f"{nearest:.{digits - 1}e}") == written
        if not (
            math.isinf(nearest) or is_printed or leeway(nearest) or as_written(nearest) == written
        ):
            raise InputError(
                f"{quoted(found[0])} would be read as {nearest!r}; an MPS or LP file holds numbers"
                " of 15 digits, and an OPB file any",
                source.path,
                text.count(b"\n", 0, found.start()),
            )


def _parsed_apart(path: str) -> ProgramParts:
    """Parse in another process, which can be stopped: HiGHS holds Python's lock as it parses."""
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-P", "-c", f"import {__name__} as m; m._serve()", path]
    done = subprocess.run(command, capture_output=True, env=environment, check=False)
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(f"the process that parses it failed: {reason or done.returncode}")
    found: ProgramParts | InputError = pickle.loads(done.stdout)
    if isinstance(found, InputError):
        raise found
    return found


def _serve() -> None:
    try:
        pickle.dump(_parsed(sys.argv[1]), sys.stdout.buffer)
    except InputError as error:
        pickle.dump(error, sys.stdout.buffer)


def _parsed(path: str) -> ProgramParts:
    highs = highspy.Highs()
    log: list[str] = []
    for name, setting in _OPTIONS.items():
        highs.setOptionValue(name, setting)
    highs.cbLogging.subscribe(lambda event: log.append(event.message))
    try:
        failed = highs.readModel(path) == highspy.HighsStatus.kError
    except UnicodeDecodeError:  # a message that was cut in the middle of a character
        failed = True
    faults = [text for text in log if text.startswith("ERROR")] or [
        text for text in log if text.startswith("WARNING") and "ignored" in text
    ]
    if failed or faults:
        raise _fault(path, faults[0].replace(path, "the file") if faults else "")
    if highs.getHessianNumNz():
        raise InputError("the objective is quadratic; only linear programs are solved")
    lp = highs.getLp()
    names, lower, upper = lp.col_names_, np.array(lp.col_lower_), np.array(lp.col_upper_)
    if not lp.num_col_:
        raise InputError("the program has no columns")
    if len(names) < lp.num_col_:
        raise InputError("two columns have the same name, or one is listed in two places")
    if path.endswith(".lp") and ((lower < 0) | (upper > 1)).any():
        # HiGHS lets the wider bounds of a binary column stand.
        listed = set(" ".join(_BINARIES.findall(Path(path).read_text("utf-8"))).split())
        binary = np.array([name in listed for name in names])
        lower[binary], upper[binary] = np.maximum(lower[binary], 0), np.minimum(upper[binary], 1)
    _require_binary(lp, lower, upper)
    inequalities = _system(highs, lp, lower, upper)
    maximise = lp.sense_ == highspy.ObjSense.kMaximize
    return ProgramParts(names, np.array(lp.col_cost_), inequalities, maximise, lp.offset_)


def _fault(path: str, logged: str) -> InputError:
    message = " ".join(logged.partition("\n")[0].split()[1:]).removesuffix(": ignored")
    message = message.replace("is ignored", "cannot be read; move it to the right")
    message = message.replace("HighsSparseMatrix User matrix", "the")
    if not message or message.startswith("Parser error"):
        message = "it is not a linear program, or it has SOS or indicator constraints"
    if place := _PLACE.search(logged):
        return InputError(message, line=int(place[1]))
    # Of an MPS file HiGHS gives no line, but it quotes words that one line has.
    if words := {word for name in _NAME.findall(message) for word in name.split()}:
        with open(path, encoding="utf-8", newline="\n") as lines:
            holding = (number for number, line in enumerate(lines, 1) if words <= {*line.split()})
            return InputError(message, line=next(holding, None))
    return InputError(message)


def _require_binary(lp: Any, lower: Floats, upper: Floats) -> None:
    """Refuse the first column that could be anything but 0 or 1."""
    kinds = np.array(list(map(int, lp.integrality_)) or [0] * lp.num_col_)
    whole = kinds == highspy.HighsVarType.kInteger.value
    fixed = (lower == upper) & ((lower == 0) | (lower == 1)) & (kinds == 0)
    wrongs = {"continuous": ~whole & ~fixed, "a general integer": (lower <= -1) | (upper >= 2)}
    for kind, wrong in wrongs.items():
        if wrong.any():
            first, others = int(wrong.argmax()), int(wrong.sum()) - 1
            more = f", as are {others} more" if others else ""
            raise InputError(
                f"column {lp.col_names_[first]!r} is {kind}, from {lower[first]:g} to"
                f" {upper[first]:g}{more}; only programs whose columns are all 0 or 1 are solved"
            )


def _system(highs: Any, lp: Any, lower: Floats, upper: Floats) -> LinearSystem:
    """The constraints, and one more for each column whose bounds rule out 0 or 1."""
    bounded, count = np.flatnonzero((lower > 0) | (upper < 1)), highs.getNumNz()
    every = np.arange(lp.num_row_, dtype=np.int32)
    _, start, column, coefficient = highs.getRowsEntries(len(every), every)
    return LinearSystem(
        np.concatenate([start[: len(every)], count + np.arange(len(bounded) + 1)]),
        np.concatenate([column[:count], bounded]),
        np.concatenate([coefficient[:count], np.ones(len(bounded))]),
        np.concatenate([lp.row_lower_, lower[bounded]]),
        np.concatenate([lp.row_upper_, upper[bounded]]),
    )
