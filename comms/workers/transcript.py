"""A worker's transcript: a file of JSON lines that only grows, across all its generations."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterable, Iterator
from typing import Literal

from comms.protocol.records import Record

GENERATION_BYTES = 32 << 20
NOTE_CHARS = 16_000  # a longer text becomes several notes, so that a reader can start anywhere
_BATCH_BYTES = 256 << 10

Kind = Literal[
    "comms",  # comms' own words
    "trouble",  # the same, on a usage limit, a lapsed login, a retry or a refused permission
    "mail",  # an assignment, or a later message to the worker
    "say",  # what its model said, in Markdown
    "command",  # a line for its shell
    "tool",  # any other call: the tool's name, a space, and its arguments as JSON
    "return",  # the output of a command or a call
    "error",  # the same, where the host says that it failed
    "stdout",  # of a command profile's program
    "stderr",  # of that program, or of a host
]


class Note(Record):
    at: float
    kind: str  # a Kind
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
        if runs and _goes_on(runs[-1][-1]) and runs[-1][-1].kind == note.kind:
            runs[-1].append(note)
        else:
            runs.append([note])
    return [_with_text(run[0], "".join(note.text for note in run)) for run in runs]


def _goes_on(note: Note) -> bool:
    return note.kind in ("stdout", "stderr") or len(note.text) == NOTE_CHARS


def _with_text(note: Note, text: str) -> Note:
    return Note(at=note.at, kind=note.kind, text=text)


class Reader:
    """Each `read` gives the notes written since the last. `tail` skips all but so many bytes."""

    def __init__(self, path: str, tail: int | None = None) -> None:
        self._path, self._tail, self._offset = path, tail, 0
        self.skipped = False

    def read(self) -> list[Note]:
        return [note for batch in self.batches() for note in batch]

    def batches(self) -> Iterator[list[Note]]:
        """As `read`, a bounded piece at a time."""
        try:
            with open(self._path, "rb") as file:
                size = file.seek(0, os.SEEK_END)
                if self._tail and size - self._offset > self._tail:
                    self._offset, self.skipped = size - self._tail, True
                file.seek(self._offset)
                while lines := file.readlines(_BATCH_BYTES):
                    unfinished = not lines[-1].endswith(b"\n")
                    if unfinished:
                        lines.pop()
                    self._offset += sum(map(len, lines))
                    yield list(_parsed(lines))
                    if unfinished:
                        return
        except FileNotFoundError:
            return

    def whole_lines(self) -> Iterator[list[Note]]:
        """As `batches`, joined, and with no line split between two unless it is very long."""
        rest: list[Note] = []
        for batch in self.batches():
            notes, rest = joined([*rest, *batch]), []
            if batch and _goes_on(batch[-1]):
                lines, newline, start = notes[-1].text.rpartition("\n")
                if start and len(start) < _BATCH_BYTES:
                    last = notes.pop()
                    rest = [_with_text(last, start)]
                    if newline:
                        notes.append(_with_text(last, lines + newline))
            yield notes
        yield rest


def _parsed(lines: list[bytes]) -> Iterator[Note]:
    for line in lines:
        try:
            yield Note.load(json.loads(line))
        except (ValueError, TypeError):
            continue  # begun before the tail, or cut short by a kill
