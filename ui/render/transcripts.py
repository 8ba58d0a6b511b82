"""A worker's transcript: its words as Markdown, and its commands with their output."""

import functools
import itertools
import json
import time
from collections.abc import Iterable, Iterator

from comms.protocol.inert import inert
from comms.workers.transcript import Note, joined

from . import body
from .text import Line, clip, count, flow, quote

_GUTTERS = {
    "mail": "› ",
    "say": "│ ",
    "stdout": "│ ",
    "stderr": "! ",
    "trouble": "! ",
    "command": "$ ",
    "tool": "$ ",
    "return": "  ",
    "error": "  ",
}
_STYLES = {"stderr": "warn", "trouble": "warn", "error": "warn", "return": "dim"}
_FOLDED_LINES = {"mail": 8, "command": 3, "return": 4, "error": 8}
_GIST_VALUES = 8
_SET_APART = ("mail", "say", "command", "tool")


def plain(notes: Iterable[Note]) -> str:
    """For a pipe. With nothing to wrap or colour, it needs no loop for each line."""
    parts = []
    for note in notes:
        gutter = _GUTTERS.get(note.kind) or _time(note)
        parts.append(gutter + inert(note.text).removesuffix("\n").replace("\n", f"\n{gutter}"))
    return "".join(f"{part}\n" for part in parts)


def _time(note: Note) -> str:
    return f"─ {time.strftime('%H:%M:%S', time.localtime(note.at))} "


def lines(notes: Iterable[Note], width: int, expanded: bool) -> list[Line]:
    drawn: list[Line] = []
    for note in joined(notes):
        if drawn and note.kind in _SET_APART:
            drawn.append([])
        if note.kind in _GUTTERS:
            drawn += _note(note.kind, note.text, width, expanded)
        else:
            drawn += flow([("dim", note.text)], width, [("dim", _time(note))])
    return drawn


@functools.lru_cache(1024)  # a live transcript is drawn again for each note that is added
def _note(kind: str, text: str, width: int, expanded: bool) -> list[Line]:
    if kind == "say":
        return body.whole(text, width, [("dim", "│ ")])
    if kind == "tool":
        return _call(text, width, expanded)
    if kind == "mail":
        drawn = body.whole(text, width, [("name", "› ")])
    elif kind == "command":
        from . import code

        drawn = list(code.source(text, "bash", width, [("key", "> ")]))
        drawn[0][0] = ("key", "$ ")
    else:
        drawn = list(quote(text, width, [("dim", _GUTTERS[kind])], _STYLES.get(kind, "")))
    most = _FOLDED_LINES.get(kind)
    if expanded or not most or len(drawn) <= most + 1:
        return drawn
    more = [("dim", f"  … {count(len(drawn) - most, 'more line')}")]
    if kind in ("return", "error"):  # a program's last words say how it went
        return [more, *drawn[-most:]]
    return [*drawn[:most], more]


def _call(text: str, width: int, expanded: bool) -> list[Line]:
    name, _, given = text.partition(" ")
    try:
        arguments = dict(json.loads(given))
    except (ValueError, TypeError, RecursionError):
        arguments = {"": given}
    head = [("key", "▸ "), ("bold", name)]
    if not expanded:
        gist = " · ".join(itertools.islice(_values(arguments), _GIST_VALUES))
        return [clip([*head, ("", " "), ("dim", gist)], width)]
    drawn = [clip(head, width)]
    for label, value in arguments.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        drawn += quote(f"{label}: {text}", width, [("", "  ")])
    return drawn


def _values(given: object) -> Iterator[str]:
    if isinstance(given, dict | list):
        for value in given.values() if isinstance(given, dict) else given:
            yield from _values(value)
    else:
        yield str(given)[:200]
