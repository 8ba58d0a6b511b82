"""A worker's transcript: a file of JSON lines that only grows, across all its generations."""

from __future__ import annotations

import json
import os
import time

from comms.records import Record

GENERATION_BYTES = 32 << 20
ENTRY_CHARS = 16_000


class Note(Record):
    """`kind` is `comms` for comms' own words, or: mail, say, tool, return, stdout, stderr."""

    at: float
    kind: str
    text: str


def private(path: str, flags: int) -> int:
    """An opener. The supervisor leaves its umask alone, because the worker inherits it."""
    return os.open(path, flags, 0o600)


def append(path: str, kind: str, text: str) -> int:
    """Returns the bytes written. A transcript is for looking at, so a full disk only stops it."""
    if len(text) > ENTRY_CHARS:
        text = f"{text[:ENTRY_CHARS]}\n[{len(text) - ENTRY_CHARS:,} more characters]"
    line = json.dumps(Note(at=time.time(), kind=kind, text=text).dump()) + "\n"
    try:
        with open(path, "a", opener=private) as file:
            return file.write(line)
    except OSError:
        return 0


class Reader:
    """Each `read` gives the notes written since the last. `tail` skips all but so many bytes."""

    def __init__(self, path: str, tail: int | None = None) -> None:
        self._path, self._tail, self._offset = path, tail, 0
        self.skipped = False

    def read(self) -> list[Note]:
        try:
            with open(self._path, "rb") as file:
                size = file.seek(0, os.SEEK_END)
                if self._tail and size - self._offset > self._tail:
                    self._offset, self.skipped = size - self._tail, True
                file.seek(self._offset)
                whole = file.read().rpartition(b"\n")[0]
        except FileNotFoundError:
            return []
        self._offset += len(whole) + bool(whole)
        notes = []
        for line in whole.splitlines():
            try:
                notes.append(Note.load(json.loads(line)))
            except (ValueError, TypeError):
                continue  # begun before the tail, or cut short by a kill
        return notes
