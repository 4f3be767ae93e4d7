"""Pictures as values: shown inline by notebooks, or saved in the format that a suffix names."""

import contextlib
import importlib
import io
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

from orand.formats.source import FilePath, replacing, suffix_of
from orand.model.errors import InputError

_DOTS_PER_INCH = 130


class Picture(ABC):
    formats: tuple[str, ...] = ("svg", "png", "pdf")

    def render(self, form: str = "svg") -> bytes:
        """Return the contents of a file in one of the `formats`."""
        if form not in self.formats:
            raise InputError(f"this picture can be {', '.join(self.formats)}, not {form!r}")
        return self._render(form)

    def save(self, path: FilePath) -> None:
        """Write the picture whole, or not at all."""
        contents = self.render(suffix_of(path).removeprefix("."))
        with replacing(path) as file:
            file.write(contents)

    def _repr_svg_(self) -> str:
        return self.render().decode()

    @abstractmethod
    def _render(self, form: str) -> bytes: ...


class Drawing(Picture):
    """A graph. Its text in the DOT language needs no library."""

    formats = (*Picture.formats, "dot")

    def __init__(self, dot: str, layout: str) -> None:
        self.dot = dot
        self._layout = layout

    def _render(self, form: str) -> bytes:
        if form == "dot":
            return self.dot.encode()
        graph = _library("pygraphviz").AGraph(string=self.dot)
        with _without_stderr():
            return bytes(graph.draw(format=form, prog=self._layout))


class Chart(Picture):
    """A Matplotlib figure that belongs to no window."""

    def __init__(
        self, inches: tuple[float, float] = (7, 4), columns: int = 1, heights: Sequence[int] = (1,)
    ) -> None:
        """`axes` are the first of a grid with rows of these heights; `figure.axes` lists all."""
        self.figure = _library("matplotlib.figure").Figure(inches, layout="constrained")
        self.figure.subplots(len(heights), columns, height_ratios=heights)
        self.axes = self.figure.axes[0]
        for axes in self.figure.axes:
            axes.spines[["top", "right"]].set_visible(False)

    def _render(self, form: str) -> bytes:
        file = io.BytesIO()
        self.figure.savefig(file, format=form, dpi=_DOTS_PER_INCH)
        return file.getvalue()


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        package = name.partition(".")[0]
        raise InputError(f"this picture needs {package}: install the extra orand[draw]") from None


@contextlib.contextmanager
def _without_stderr() -> Iterator[None]:
    """Silence stderr, where the Fontconfig in Graphviz's wheel warns of each newer setting."""
    with open(os.devnull, "wb") as nowhere, open(os.dup(2), "wb") as kept:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(kept.fileno(), 2)
