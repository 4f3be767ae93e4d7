"""From a path to bytes and back: compression, encodings, places for errors, whole writes."""

import bz2
import codecs
import collections
import contextlib
import errno
import gzip
import io
import itertools
import json
import lzma
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any, TypeAlias

from orand.formats.room import claim, reached
from orand.model.batches import chunks
from orand.model.errors import InputError
from orand.runtime.lazy import cached_property
from orand.runtime.stopping import heed

FilePath: TypeAlias = str | os.PathLike[str]

MAX_BYTES = 1 << 30  # of a file, once decompressed
MAX_ENTRIES = 1 << 27  # of tables that a file describes without listing every entry
MAX_NESTING = 64  # of brackets
_XZ_WINDOW = 8 << 20  # bytes, at the usual level of compression
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_WRITE = 1 << 16  # bytes at a time; xz takes 50 ms for them
_BLANK = re.compile(rb"\s*+")
_COMPRESSORS: dict[str, Any] = {".gz": gzip, ".xz": lzma, ".bz2": bz2}


def uncompressed(path: FilePath) -> Path:
    """Return the path without its .gz, .xz or .bz2."""
    path = Path(path)
    return path.with_suffix("") if path.suffix.lower() in _COMPRESSORS else path


def suffix_of(path: FilePath) -> str:
    """Return the suffix that names the format, in lower case: '.uai' for 'x.UAI.gz'."""
    return uncompressed(path).suffix.lower()


def companion(path: FilePath, suffix: str) -> Path:
    """Return the file beside this one with another suffix, in either case, compressed or not."""
    stem = uncompressed(path).with_suffix("")
    endings = itertools.product(("", *_COMPRESSORS), (suffix, suffix.upper()))
    candidates = [Path(f"{stem}{case}{packing}") for packing, case in endings]
    return next(filter(Path.exists, candidates), candidates[0])


def _opened(file: IO[bytes], path: FilePath, mode: str) -> Any:
    compressor = _COMPRESSORS.get(Path(path).suffix.lower())
    if compressor is gzip:  # which would store the draft's name, and work hard for little
        return gzip.GzipFile(Path(path).name, mode, 6, file, mtime=0)
    return compressor.open(file, mode) if compressor else file


def _decompressed(path: FilePath) -> Iterator[bytes]:
    window = _XZ_WINDOW * (Path(path).suffix.lower() == ".xz")
    claim(window)
    try:
        with open(path, "rb") as file:
            stream, stored, size = _opened(file, path, "rb"), os.fstat(file.fileno()).st_size, 0
            while piece := stream.read(chunks.text):
                if max(stored, size := size + len(piece)) > MAX_BYTES:
                    break
                heed()
                reached(file.tell() / stored if stored and file.seekable() else 1)
                yield piece
    except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot be read: {reason}", path) from None
    finally:
        claim(-window)
    if piece:
        raise InputError(f"holds more than {MAX_BYTES:,} bytes, which is the limit", path)


def _joined(pieces: Iterable[bytes | memoryview], expected: int = 0) -> bytes:
    """Return the pieces end to end. Unlike `bytes.join`, this never holds the text twice."""
    whole = io.BytesIO()
    for piece in pieces:
        claim(len(piece), passing=max(expected - whole.tell() - len(piece), 0))
        whole.write(piece)
    return whole.getvalue()


def stored_size(path: FilePath) -> int:
    return os.path.getsize(path) if os.path.isfile(path) else 0


def read_bytes(path: FilePath) -> bytes:
    """Return all of a file, decompressed as its suffix says."""
    return _joined(_decompressed(path), stored_size(path))


def _text(path: FilePath) -> Iterator[bytes]:
    """Yield a file's text without a byte-order mark, with UTF-16 as UTF-8, and with LF for CR."""
    pieces = _decompressed(path)
    first = next(pieces, b"").removeprefix(codecs.BOM_UTF8)
    if first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        texts = codecs.iterdecode(itertools.chain([first], pieces), "utf-16", "replace")
        pieces = map(str.encode, texts)
        first = next(pieces, b"")
    returns_only = b"\n" not in first and b"\r" in first
    for piece in itertools.chain([first], pieces):
        yield piece.replace(b"\r", b"\n") if returns_only else piece


@contextlib.contextmanager
def replacing(path: FilePath) -> Iterator[IO[bytes]]:
    """Open a file to write, compressed as its suffix says, that takes its name only when whole."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f".orand-{os.urandom(6).hex()}.part"
    try:
        if target.exists() and not target.is_file():
            raise InputError("cannot be written: it is not a regular file", path)
        with open(draft, "xb") as file:
            with contextlib.suppress(FileNotFoundError):
                draft.chmod(target.stat().st_mode)
            with _opened(file, path, "wb") as stream:
                yield stream
        draft.replace(target)
    except OSError as error:
        if error.errno in _NO_ROOM:  # no fault of the user's
            name = path if error.filename in (None, str(draft)) else error.filename
            raise OSError(error.errno, error.strerror, os.fspath(name)) from None
        raise InputError(f"cannot be written: {error.strerror or error}", path) from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def write_text(path: FilePath, pieces: Iterable[str]) -> None:
    """Write the pieces end to end as UTF-8: all of them, or nothing."""
    write_texts({path: pieces})


def write_texts(texts: Mapping[FilePath, Iterable[str]]) -> None:
    """Write files that belong together. None takes its name before all are written."""
    with contextlib.ExitStack() as drafts:
        for path, pieces in texts.items():
            file = drafts.enter_context(replacing(path))
            try:
                for data in map(str.encode, gathered(pieces)):
                    for begin in range(0, len(data), _WRITE):
                        file.write(data[begin : begin + _WRITE])
            except UnicodeEncodeError:
                raise InputError("a name holds half of a surrogate pair", path) from None
            file.flush()


def gathered(pieces: Iterable[str]) -> Iterator[str]:
    """Yield the same text in fewer and larger pieces."""
    held, size = [], 0
    for piece in pieces:
        held.append(piece)
        if (size := size + len(piece)) > _WRITE:
            yield "".join(held)
            held, size = [], 0
    yield "".join(held)


def quoted(word: bytes | str) -> str:
    """Return a word of a file in quotation marks, cut short enough for a message."""
    text = word if isinstance(word, str) else word[:200].decode(errors="replace")
    return repr(text if len(text) <= 40 else text[:40] + "...")


def pieces_of(data: bytes) -> Iterator[bytes]:
    return (data[begin : begin + chunks.text] for begin in range(0, len(data), chunks.text))


class Stream:
    """A text file that is read a piece at a time, as often as need be, and never held whole."""

    def __init__(self, path: FilePath) -> None:
        self.path = path
        self._kept = None if os.path.isfile(path) else _joined(_text(path))  # a pipe runs but once

    def pieces(self) -> Iterator[bytes]:
        return _text(self.path) if self._kept is None else pieces_of(self._kept)

    @cached_property
    def head(self) -> bytes:
        """The first piece."""
        return next(self.pieces(), b"")

    @cached_property
    def encoding(self) -> str:
        """UTF-8 or, where the bytes cannot be that, Latin-1 as Windows extends it."""
        try:
            collections.deque(codecs.iterdecode(self.pieces(), "utf-8"), maxlen=0)
        except UnicodeDecodeError:
            return "cp1252"
        return "utf-8"


class Source(Stream):
    """A text file's bytes, and the lines that offsets in them lie on."""

    def __init__(self, path: FilePath) -> None:
        self.path, self.data = path, _joined(_text(path), stored_size(path))
        if not self.data or self.data.isspace():
            raise InputError("the file is empty", path)

    def pieces(self) -> Iterator[bytes]:
        return pieces_of(self.data)

    @property
    def text(self) -> str:
        return self.decode(self.data)

    def decode(self, part: bytes) -> str:
        return part.decode() if part.isascii() else part.decode(self.encoding, "replace")

    def json(self) -> Any:
        try:
            return json.loads(self.text)
        except json.JSONDecodeError as fault:
            raise InputError(f"this is not JSON: {fault.msg}", self.path, fault.lineno) from None
        except (RecursionError, ValueError) as fault:  # too deep, or a number of too many digits
            raise self.error(str(fault)) from None

    def rewrite(
        self, pattern: re.Pattern[bytes], replace: Callable[[re.Match[bytes]], bytes]
    ) -> None:
        """Replace every match in the data, as `re.sub` does but without a list of the parts."""

        def parts(old: memoryview, found: re.Match[bytes]) -> Iterator[bytes | memoryview]:
            at = 0
            for each in pattern.finditer(self.data, found.start()):
                yield from (old[at : each.start()], replace(each))
                at = each.end()
            yield old[at:]

        if found := pattern.search(self.data):
            claim(0, passing=len(self.data))
            new = io.BytesIO()
            new.writelines(parts(memoryview(self.data), found))
            self.data = new.getvalue()

    def line_at(self, offset: int) -> int:
        """Return the line of an offset. One past the last word has that word's line."""
        if _BLANK.fullmatch(self.data, offset):
            offset = len(self.data.rstrip())
        return self.data.count(b"\n", 0, offset) + 1

    def error(self, message: str, offset: int | None = None) -> InputError:
        return InputError(message, self.path, None if offset is None else self.line_at(offset))


def blanked(comment: re.Match[bytes]) -> bytes:
    """Return the white space that takes a comment's place, so that every line keeps its number."""
    return b" " + b"\n" * comment[0].count(b"\n")
