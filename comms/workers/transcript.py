"""A worker's transcript: a file of JSON lines that only grows, across all its generations."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterable

from comms.protocol.records import Record

GENERATION_BYTES = 32 << 20
NOTE_CHARS = 16_000  # a longer text becomes several notes, so that a reader can start anywhere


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
    pieces = (text[start : start + NOTE_CHARS] for start in range(0, len(text), NOTE_CHARS))
    notes = (Note(at=time.time(), kind=kind, text=piece) for piece in pieces)
    try:
        with open(path, "a", opener=private) as file:
            return sum(file.write(json.dumps(note.dump()) + "\n") for note in notes)
    except OSError:
        return 0


def joined(notes: Iterable[Note]) -> list[Note]:
    """With the pieces of one text, or of one line of output, put together again."""
    runs: list[list[Note]] = []
    for note in notes:
        last = runs[-1][-1] if runs else None
        stream = note.kind in ("stdout", "stderr")
        if last and last.kind == note.kind and (stream or len(last.text) == NOTE_CHARS):
            runs[-1].append(note)
        else:
            runs.append([note])
    return [Note(at=r[0].at, kind=r[0].kind, text="".join(n.text for n in r)) for r in runs]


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
