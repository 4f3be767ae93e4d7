"""Reading and writing models, in the format that a file's suffix names."""

import contextlib
import gc
import importlib
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from orand.formats import uai
from orand.formats.source import FilePath, stored_size, suffix_of
from orand.model.errors import InputError
from orand.model.networks import Model
from orand.model.variables import Variables
from orand.runtime.clock import off_the_clock

# For each suffix, the module that has `read(path)` or `write(model, path)`.
READERS = {
    ".uai": "uai",
    ".lg": "uai",
    ".erg": "ergo",
    ".wcsp": "wcsp",
    ".cfn": "cfn",
    ".bif": "bif",
    ".xml": "xmlbif",
    ".bifxml": "xmlbif",
    ".xmlbif": "xmlbif",
    ".net": "hugin",
    ".xdsl": "genie",
    ".dne": "netica",
    ".dnet": "netica",
    ".cnf": "dimacs",
    ".wcnf": "dimacs",
    ".pcnf": "dimacs",
    ".mps": "programs",
    ".lp": "programs",
    ".opb": "opb",
    ".qpbo": "qpbo",
    ".aomdd": "diagram",
}
_ONLY_READ = {".erg", ".dne", ".dnet", ".pcnf", ".mps", ".lp", ".opb", ".qpbo"}
WRITERS = {key: f"writers.{module}" for key, module in READERS.items() if key not in _ONLY_READ}
WRITERS[".aomdd"] = "diagram"  # Its layout is known to one module alone.
PEDIGREES = (".ped", ".pre")

_LARGE = 16 << 20  # bytes
_RARE = 100_000  # objects between two passes of the collector


def load(path: FilePath) -> Model:
    """Read a model, in the format that the file's suffix names.

    Parameters
    ----------
    path
        The file, which may be compressed: `x.uai.gz`, `.xz` or `.bz2`.

    Returns
    -------
    Model
        Of the kind that the file holds. A fault raises `InputError`, with the file and the line.

    Examples
    --------
    >>> orand.load("examples/clinic.bif").parents("fever")
    ('flu',)
    """
    if suffix_of(path) in PEDIGREES:
        raise InputError("a pedigree is for `orand linkage`, or for `orand convert` first", path)
    with _naming(path), _without_collection(path):
        model: Model = _module(path, READERS, "read").read(path)
    return model


def save(model: Model, path: FilePath) -> None:
    """Write a model, whole or not at all. What the format cannot hold is an error.

    Parameters
    ----------
    model
        The model.
    path
        The file, whose suffix names the format and any compression.

    Examples
    --------
    >>> orand.save(orand.load("examples/clinic.bif"), "clinic.xdsl")
    """
    if isinstance(path, Model):
        raise TypeError("the model comes first: save(model, path)")
    with _naming(path):
        writer(path).write(model, path)


def writer(path: FilePath) -> ModuleType:
    """Return the module that writes this file's format, or refuse the suffix."""
    return _module(path, WRITERS, "written")


def load_evidence(path: FilePath, model: Model) -> dict[str, str]:
    """Read a UAI or Ergo evidence file.

    Parameters
    ----------
    path
        The file, which gives variables and states by their indices.
    model
        The model whose order those follow.

    Returns
    -------
    dict
        The name of each observed variable's state, to pass as `given=`.
    """
    with _naming(path):
        return uai.read_evidence(path, _variables(model))


def load_assignment(path: FilePath, model: Model) -> dict[str, Any]:
    """Read the states of some variables, as a dict to pass as `start=`."""
    from orand.formats.assignments import read_assignment

    with _naming(path):
        return read_assignment(path, _variables(model))


def load_query(path: FilePath, model: Model) -> list[str]:
    """Read a UAI query file.

    Parameters
    ----------
    path
        The file, which gives variables by their indices.
    model
        The model whose order those follow.

    Returns
    -------
    list of str
        The names of the variables, to pass to `mmap`.
    """
    with _naming(path):
        return uai.read_query(path, _variables(model))


def _variables(model: Model) -> Variables:
    if not isinstance(model, Model):
        raise TypeError(f"the path comes first and then a model, not a {type(model).__name__}")
    return model.variables


def _module(path: FilePath, suffixes: dict[str, str], verb: str) -> ModuleType:
    if (suffix := suffix_of(path)) not in suffixes:
        kind = f"a {suffix} file" if suffix else "a file without a suffix"
        raise InputError(f"{kind} cannot be {verb}; the suffixes are {' '.join(suffixes)}", path)
    with off_the_clock():
        return importlib.import_module(f"orand.formats.{suffixes[suffix]}")


@contextlib.contextmanager
def _without_collection(path: FilePath) -> Iterator[None]:
    """Pause the garbage collector: readers make millions of objects and no garbage.

    Where it runs rarely anyway, as in the command, a small file goes without, since the pass that
    follows would also visit a newly loaded Numba.
    """
    if paused := gc.isenabled() and (gc.get_threshold()[0] < _RARE or stored_size(path) > _LARGE):
        gc.disable()
    try:
        yield
    finally:
        if paused:
            gc.enable()


@contextlib.contextmanager
def _naming(path: FilePath) -> Iterator[None]:
    """Add the file's name to the errors that know no file, such as those of models."""
    try:
        yield
    except InputError as error:
        if error.file is None:
            raise InputError(str(error), path, error.line) from None
        raise
