"""What stands around a page: the tabs above it, the keys below it, and a pane beside it. Pure."""

import itertools
from collections.abc import Sequence

from ..render.text import UNLIMITED, Line, Span, clip, count, measure, pad

WIDE = 120  # from this many columns on, there is room for two panes
BAR: Span = ("dim", " │ ")
_KEYS = 9  # more would be a wall of text
_NAME: Span = ("dim", "comms")


def _tab_labels(titles: Sequence[str], current: int) -> list[Span]:
    labels = [("dim", f"  {title}") for title in titles]
    title = titles[current]
    labels[current] = ("bold", f"  [{title}]" if len(titles) > 1 else f"  {title}")
    return labels


def header(
    titles: Sequence[str], current: int, trail: Sequence[str], end: Line, width: int
) -> Line:
    """`trail` names the pages that were opened from the tab. `end` is never cut."""
    line = [_NAME, *_tab_labels(titles, current)]
    opened = [("bold", f" › {title}") for title in trail]
    room = width - measure(end) - 1
    if opened and measure([*line, *opened]) > room:
        line = [("dim", "…")]
        opened = opened[-1:]
    return [*pad([*line, *opened], room), ("", " "), *end]


def tab_at(titles: Sequence[str], current: int, column: int) -> int | None:
    start = measure([_NAME])
    for index, label in enumerate(_tab_labels(titles, current)):
        end = start + measure([label])
        if start <= column < end:
            return index
        start = end
    return None


def keys(hints: Sequence[tuple[str, str]], leave: tuple[str, str], width: int) -> Line:
    """As many keys as fit. `?` shows them all."""
    last = [leave]
    while True:
        line: Line = []
        for key, label in [*hints, *last]:
            line += [("key", key), ("dim", f" {label}"), ("", "  ")]
        line.pop()
        if not hints or width == UNLIMITED or (measure(line) <= width and len(hints) <= _KEYS):
            return line
        hints = hints[:-1]
        last = [("?", "keys"), leave]


def beside(left: list[Line], right: list[Line], left_width: int, height: int) -> list[Line]:
    pairs = itertools.zip_longest(left[:height], right[:height], range(height))
    return [[*pad(one or [], left_width), BAR, *(other or [])] for one, other, _ in pairs]


def excerpt(lines: list[Line], width: int, height: int, from_end: bool) -> list[Line]:
    """As much of a page as a pane holds."""
    if len(lines) <= height:
        return lines
    if from_end:
        return lines[-height:]
    more = count(len(lines) - height + 1, "more line")
    return [*lines[: height - 1], clip([("dim", f"↓ {more}")], width)]
