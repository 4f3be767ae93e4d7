"""A text file a line at a time."""

import io
from typing import Any

from orand.formats.source import Stream


class _Pieces(io.RawIOBase):
    def __init__(self, stream: Stream) -> None:
        self._pieces, self._rest = filter(None, stream.pieces()), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._pieces, b""))
        count = min(len(rest), len(buffer))
        buffer[:count], self._rest = rest[:count], rest[count:]
        return count


def lines_of(stream: Stream, newline: str) -> io.TextIOWrapper:
    """Return the stream as an open text file; `newline` is as for `open`."""
    return io.TextIOWrapper(io.BufferedReader(_Pieces(stream)), stream.encoding, "replace", newline)
