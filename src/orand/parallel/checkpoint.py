"""The file that keeps a question's finished work: two lines of JSON, replaced whole.

The first line names the format and the question, and holds a digest of the second, so that neither
another question's work nor a damaged file is ever believed.
"""

import hashlib
import json
import math
import os
import time
from collections.abc import Callable, Iterable
from typing import Any

from orand.formats.source import FilePath, read_bytes, replacing
from orand.model.errors import InputError
from orand.parallel.settings import settings

_FORMAT, _VERSION = "orand-checkpoint", 2


class Checkpoint:
    """`stored` is what the file held, in the format's `version`, or None if there was no work."""

    def __init__(
        self, path: FilePath, question: str, identity: str, earlier: Iterable[tuple[str, str]]
    ) -> None:
        """`earlier` yields each name and identity that version 1 may have given this question."""
        self._path, self._name, self.version = path, (question, identity), _VERSION
        self._head = {"format": _FORMAT, "version": _VERSION, "question": question}
        self._head["identity"] = identity
        self._due = -math.inf
        self._written: str | None = None
        # An empty file is what mktemp leaves, and holds nothing that could be lost.
        is_there = os.path.exists(path) and os.path.getsize(path)
        self.stored = self._read(earlier) if is_there else None
        if self.stored is None:
            self.save(None)

    def refusal(self, reason: str) -> InputError:
        advice = "name another file, or delete this one to start anew"
        return InputError(f"{reason}; {advice}", self._path)

    def _read(self, earlier: Iterable[tuple[str, str]]) -> Any:
        first, _, body = read_bytes(self._path).partition(b"\n")
        try:
            head = json.loads(first)
        except (ValueError, RecursionError):
            head = None
        if not isinstance(head, dict) or head.get("format") != _FORMAT:
            raise InputError("is not a checkpoint, so it is left as it is", self._path)
        if head.get("version") not in (1, _VERSION):
            raise self.refusal("is a checkpoint of a later version of Orand")
        self.version, question = head["version"], head.get("question")
        known = list(earlier) if self.version == 1 else [self._name]
        if all(question != name for name, _ in known):
            raise self.refusal(f"is a checkpoint of another question, {question!r}")
        if (question, head.get("identity")) not in known:
            raise self.refusal("is a checkpoint of another model, other evidence or another query")
        if head.get("sha256") != hashlib.sha256(body.strip()).hexdigest():
            raise self.refusal("is damaged")
        return json.loads(body)

    def save(self, state: Any) -> None:
        body = json.dumps(state).encode()
        if (checksum := hashlib.sha256(body).hexdigest()) != self._written:
            with replacing(self._path) as file:
                file.write(json.dumps(self._head | {"sha256": checksum}).encode())
                file.writelines([b"\n", body, b"\n"])
                file.flush()
                os.fsync(file.fileno())
            self._written = checksum

    def save_if_due(self, state: Callable[[], Any]) -> None:
        if (started := time.monotonic()) >= self._due:
            self.save(state())
            taken = time.monotonic() - started
            self._due = started + max(settings.seconds_between_saves, settings.sparing * taken)
