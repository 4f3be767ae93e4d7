"""An assignment in a file: as Orand prints one, or as toulbar2 saves one."""

from typing import Any

from orand.formats.rows import read_rows
from orand.formats.source import FilePath, Source, suffix_of
from orand.formats.uai import read_evidence
from orand.model.errors import InputError
from orand.model.variables import Variables


def read_assignment(path: FilePath, variables: Variables) -> dict[str, Any]:
    """The states that a file gives to some variables, by name. Its suffix says its format."""
    readers = {".json": _of_json, ".csv": _of_csv, ".sol": _of_indices}
    if (suffix := suffix_of(path)) == ".evid":
        return read_evidence(path, variables)
    if suffix not in readers:
        raise InputError("an assignment is read from a .json, .csv, .sol or .evid file", path)
    assignment = readers[suffix](path, variables)
    for name, state in assignment.items():
        if state is not None:
            variables.state_index(variables.index(name), state)
    return assignment


def _of_json(path: FilePath, variables: Variables) -> dict[str, Any]:
    found = Source(path).json()
    if isinstance(found, dict) and "assignment" in found and "assignment" not in variables:
        found = found["assignment"]
    if not isinstance(found, dict):
        raise InputError("it holds no assignment: an object with a state for each variable")
    return found


def _of_csv(path: FilePath, variables: Variables) -> dict[str, Any]:
    columns = {column.heading.strip().casefold(): column for column in read_rows(path).columns}
    if not columns.keys() >= {"variable", "state"}:
        raise InputError("it needs columns with the headings variable and state")
    names, states = (
        [columns[key].cells[code] for code in columns[key].codes] for key in ("variable", "state")
    )
    pairs = [(name, state or None) for name, state in zip(names, states) if name or state]
    variables.indices([name for name, _ in pairs])
    return dict(pairs)


def _of_indices(path: FilePath, variables: Variables) -> dict[str, Any]:
    words, sizes = Source(path).text.split(), variables.sizes.tolist()
    if len(words) != len(sizes) or not all(
        word.isdecimal() and len(word) < 10 and int(word) < size for word, size in zip(words, sizes)
    ):
        raise InputError(f"it needs the index of a state for each of the {len(sizes)} variables")
    return {variables.name(v): variables.states(v)[int(word)] for v, word in enumerate(words)}
