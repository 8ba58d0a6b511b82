"""Styled lines: measuring, clipping, wrapping and painting. All text is made inert here."""

from __future__ import annotations

import os
import time

from comms.protocol.inert import inert, one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence

Span = tuple[str, str]  # a style, and text
Line = list[Span]

UNLIMITED = 1 << 30  # the width of a pipe
_STYLES = {
    "dim": "2",
    "bold": "1",
    "name": "1;36",
    "key": "36",
    "ok": "32",
    "warn": "33",
    "bad": "31",
}


def _cells(char: str) -> int:
    import unicodedata

    if unicodedata.category(char) in ("Mn", "Me", "Cf"):
        return int(char == "\ufe0f")  # this one widens the symbol before it to an emoji
    return 2 if unicodedata.east_asian_width(char) in "WF" else 1


def cells(text: str) -> int:
    """How many terminal cells the text takes."""
    return len(text) if text.isascii() else sum(map(_cells, text))


def measure(line: Iterable[Span]) -> int:
    return sum(cells(one_line(text)) for _, text in line)


def _reach(text: str, start: int, width: int) -> int:
    """Where the text from `start` has to end to fit."""
    if text[start : start + width + 1].isascii():
        return min(len(text), start + width)
    for index in range(start, len(text)):
        width -= _cells(text[index])
        if width < 0:
            return index
    return len(text)


def _cut(line: Line, start: int, end: int) -> Line:
    part = []
    for style, text in line:
        if piece := text[max(0, start) : max(0, end)]:
            part.append((style, piece))
        start, end = start - len(text), end - len(text)
    return part


def clip(line: Iterable[Span], width: int) -> Line:
    spans = [(style, one_line(text)) for style, text in line]
    plain = "".join(text for _, text in spans)
    if _reach(plain, 0, max(0, width)) == len(plain):
        return spans
    return [*_cut(spans, 0, _reach(plain, 0, width - 1)), ("dim", "…")] if width > 0 else []


def pad(line: Iterable[Span], width: int) -> Line:
    clipped = clip(line, width)
    return [*clipped, ("", " " * (width - measure(clipped)))]


def spread(left: Line, right: Line, width: int) -> Line:
    """`right` at the right edge, if there is room for it."""
    room = width - measure(right) - 2
    if width == UNLIMITED:
        return clip([*left, ("", "  "), *right], width)
    if room < min(measure(left), 30):
        return clip(left, width)
    return [*pad(left, room), ("", "  "), *clip(right, width)]


def flow(
    line: Iterable[Span], width: int, first: Line | None = None, rest: Line | None = None
) -> list[Line]:
    """Wrap one paragraph, with `first` before its first line and `rest` before the others."""
    spans = [(style, one_line(text)) for style, text in line]
    plain = "".join(text for _, text in spans)
    lead, lines, start = first or [], [], 0
    while True:
        end = max(start + 1, _reach(plain, start, max(1, width - measure(lead))))
        skip = 0
        if end < len(plain) and (space := plain.rfind(" ", start + 1, end + 1)) > 0:
            end, skip = space, 1
        lines.append([*lead, *_cut(spans, start, end)])
        if (start := end + skip) >= len(plain):
            return lines
        lead = rest if rest is not None else [("", " " * measure(lead))]


def quote(text: str, width: int, gutter: Line, style: str = "") -> Iterator[Line]:
    """Someone's text. Every line of it stands behind the gutter, so none can pass for our own."""
    for paragraph in inert(text).rstrip("\n").split("\n"):
        yield from flow([(style, paragraph)], width, gutter, gutter)


def table(rows: Sequence[Sequence[Line]], width: int, indent: int = 0) -> list[Line]:
    """Aligned columns, the most important first: those on the right give way when it is narrow."""
    wanted = [max(map(measure, column)) for column in zip(*rows, strict=True)]
    widths, room = [], width - indent
    for index, cell in enumerate(wanted):
        share = min(cell, room, max(14, width * 3 // 8) if index == 0 else room)
        fits = share == cell or index == 0 or (share >= 12 and index == len(wanted) - 1)
        widths.append(share if fits else 0)
        room -= share + 2 if fits and share else 0
    lines = []
    for row in rows:
        line: Line = [("", " " * indent)]
        for cell_spans, cell in zip(row, widths, strict=True):
            line += [*pad(cell_spans, cell), ("", "  ")] if cell else []
        while line and not line[-1][1].strip():
            line.pop()
        lines.append(line)
    return lines


def paint(lines: Iterable[Line], colour: bool) -> str:
    """The lines as terminal text. The only escape sequences in it are our own colours."""

    def span(style: str, text: str) -> str:
        text = one_line(text)
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if colour and style and text else text

    return "\n".join("".join(span(*each) for each in line) for line in lines)


def wants_colour() -> bool:
    return not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def span_of(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= size * 0.99:
            return f"{round(seconds / size)}{unit}"
    return f"{max(0, round(seconds))}s"


def ago(moment: float | None) -> str:
    if moment is None:
        return ""
    seconds = time.time() - moment
    return "just now" if seconds < 60 else f"{span_of(seconds)} ago"


def clock(moment: float) -> str:
    return time.strftime("%d %b %H:%M:%S", time.localtime(moment))


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def folder(path: str) -> str:
    home = os.path.expanduser("~")
    return "~" + path[len(home) :] if f"{path}/".startswith(f"{home}/") else path
