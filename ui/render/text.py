"""Styled lines: measuring, clipping, wrapping and painting.

A line is a list of spans, and a span is the name of a style and some text. Every function here
that takes a line makes its text inert first, so a caller may put a peer's raw words in a span.
Widths are in terminal cells, and no line is ever cut inside what a terminal draws as one glyph.
"""

from __future__ import annotations

import os
import time

from comms.protocol.inert import inert, one_line

from . import abilities

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence
    from typing import TextIO

Span = tuple[str, str]  # a style, and text
Line = list[Span]

UNLIMITED = 1 << 30  # the width of a pipe
_STYLES = {
    "dim": "2",
    "bold": "1",
    "italic": "3",
    "name": "1;36",
    "key": "36",
    "ok": "32",
    "warn": "33",
    "bad": "31",
    "keyword": "35",
}
# What comms itself draws with, quotation marks and Latin letters. Each takes one cell, so most
# screens need no Unicode tables.
_NARROW = dict.fromkeys([*map(ord, abilities.DRAWN), *range(0xC0, 0x250)], ".")


def _one_cell_each(text: str) -> bool:
    return text.isascii() or text.translate(_NARROW).isascii()


def _glyphs(text: str) -> Iterator[tuple[int, int]]:
    """The characters and the cells of each glyph. A joined emoji or a flag is one glyph."""
    import wcwidth  # its tables take longer to load than a whole command may

    for glyph in wcwidth.iter_graphemes(text):
        yield len(glyph), max(0, wcwidth.wcswidth(glyph))


def cells(text: str) -> int:
    """How many terminal cells the text takes."""
    if _one_cell_each(text):
        return len(text)
    return sum(width for _, width in _glyphs(text))


def measure(line: Iterable[Span]) -> int:
    return sum(cells(one_line(text)) for _, text in line)


def _reach(text: str, start: int, width: int) -> int:
    """Where the text from `start` has to end to fit."""
    if width > UNLIMITED // 2:
        return len(text)
    if _one_cell_each(text[start : start + width + 1]):
        return min(len(text), start + width)
    end = start
    # Only a heap of combining marks has more characters to a cell than this window allows.
    for length, glyph_width in _glyphs(text[start : start + 16 * (width + 1)]):
        width -= glyph_width
        if width < 0:
            break
        end += length
    return end


def _cut(line: Line, start: int, end: int) -> Line:
    part = []
    for style, text in line:
        if end <= 0:
            break
        if piece := text[max(0, start) : max(0, end)]:
            part.append((style, piece))
        start, end = start - len(text), end - len(text)
    return part


def clip(line: Iterable[Span], width: int) -> Line:
    spans = [(style, one_line(text)) for style, text in line]
    plain = "".join(text for _, text in spans)
    if _reach(plain, 0, max(0, width)) == len(plain):
        return spans
    if width <= 0:
        return []
    return [*_cut(spans, 0, _reach(plain, 0, width - 1)), ("dim", "…")]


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
    line: Iterable[Span],
    width: int,
    first: Line | None = None,
    rest: Line | None = None,
    *,
    at_spaces: bool = True,
    commands: bool = False,
) -> list[Line]:
    """Wrap one paragraph, with `first` before its first line and `rest` before the others.

    With `commands`, a command that it suggests is kept on one line if it fits, so it can be copied.
    """
    spans = [(style, one_line(text)) for style, text in line]
    plain = "".join(text for _, text in spans)
    lead = first or []
    if rest is None:
        rest = [("", " " * measure(lead))]
    lines, start = [], 0
    passed = 0  # the characters of the spans that have been dropped from `spans`
    while True:
        end = max(start + 1, _reach(plain, start, max(1, width - measure(lead))))
        resume = end
        if at_spaces and end < len(plain) and (space := plain.rfind(" ", start + 1, end + 1)) > 0:
            end = _before_command(plain, start, space) if commands else space
            resume = end + 1
        lines.append([*lead, *_cut(spans, start - passed, end - passed)])
        if resume >= len(plain):
            return lines
        lead, start = rest, resume
        while passed + len(spans[0][1]) <= start:
            passed += len(spans.pop(0)[1])


def _before_command(plain: str, start: int, space: int) -> int:
    """Where to break in place of `space`, if that lies in a command which began on this line."""
    colon = plain.rfind(": comms ", start, space + len(": comms "))
    if colon < 0 or colon >= space or ". " in plain[colon : space + 1]:
        return space
    return colon + 1


def quote(text: str, width: int, gutter: Line, style: str = "") -> Iterator[Line]:
    """Someone's text. Every line of it stands behind the gutter, so none can pass for our own."""
    for paragraph in inert(text).rstrip("\n").split("\n"):
        yield from flow([(style, paragraph)], width, gutter, gutter)


def table(rows: Sequence[Sequence[Line]], width: int, indent: int = 0) -> list[Line]:
    """Aligned columns, the most important first: those on the right give way when it is narrow."""
    wanted = [max(map(measure, column)) for column in zip(*rows, strict=True)]
    widths = _share_out(wanted, width, width - indent)
    lines = []
    for row in rows:
        line: Line = [("", " " * indent)]
        for cell, cell_width in zip(row, widths, strict=True):
            if cell_width:
                line += [*pad(cell, cell_width), ("", "  ")]
        while line and not line[-1][1].strip():
            line.pop()
        lines.append(line)
    return lines


def columns(rows: Sequence[Sequence[Line]], width: int, numbers: Sequence[int] = ()) -> list[Line]:
    """A title, and as many whole columns as leave it room. `numbers` align right."""
    if not rows:
        return []
    title, *wanted = [max(map(measure, column)) for column in zip(*rows, strict=True)]
    room = width - min(title, max(16, width // 2))
    shown = {}
    for index, cells_wide in enumerate(wanted, 1):
        if 0 < cells_wide <= room - 2:
            shown[index] = cells_wide
            room -= cells_wide + 2
    first = min(title + 2, width - sum(shown.values()) - 2 * len(shown))
    lines = []
    for row in rows:
        line = pad(row[0], first)
        for index, cells_wide in shown.items():
            gap = ("", " " * (cells_wide - measure(row[index])))
            line += [("", "  "), *([gap, *row[index]] if index in numbers else [*row[index], gap])]
        lines.append(line)
    return lines


def _share_out(wanted: list[int], width: int, room: int) -> list[int]:
    """A column is shown whole or not at all. Only the first and the last may be cut short."""
    widths = []
    for index, cell in enumerate(wanted):
        if index == 0:
            share = min(cell, room, max(14, width * 3 // 8))
        elif cell <= room:
            share = cell
        elif index == len(wanted) - 1 and room >= 12:
            share = room
        else:
            share = 0
        widths.append(share)
        if share:
            room -= share + 2
    return widths


def paint(lines: Iterable[Line], colour: bool) -> str:
    """The lines as terminal text. The only escape sequences in it are our own colours."""

    def span(style: str, text: str) -> str:
        text = one_line(text)
        if colour and style and text:
            return f"\x1b[{_STYLES[style]}m{text}\x1b[0m"
        return text

    return "\n".join("".join(span(*each) for each in line) for line in lines)


def show(lines: Iterable[Line], stream: TextIO, end: str = "\n") -> None:
    """Write the lines, in colour if the stream is a terminal that has it."""
    abilities.write(paint(lines, stream.isatty() and abilities.has_colour()) + end, stream)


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
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {plural or noun + 's'}"


def folder(path: str) -> str:
    home = os.path.expanduser("~")
    if f"{path}/".startswith(f"{home}/"):
        return "~" + path[len(home) :]
    return path
