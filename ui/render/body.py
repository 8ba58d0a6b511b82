"""A message's text on a card: as Markdown, a diff or plain text, and folded if it is long.

The libraries that read Markdown and code are slow to load, so a cheap look at the text decides
whether they are needed. A pipe always gets the whole text, plain.
"""

from __future__ import annotations

import re

from .text import UNLIMITED, Line, count, flow, quote

FOLD = 40  # the lines of a long text that a card shows
_SLACK = 1.25  # folding away just a few lines would only annoy
_MOST_STYLED = 100_000  # characters; more would take seconds to parse
_DIFF = r"(?m)^(diff --git |--- .*\n\+\+\+ .*\n@@ |@@ -\d+(,\d+)? \+\d+(,\d+)? @@)"
_MARKDOWN = r"(?m)^ {0,3}(```|~~~|#{2,6} |\|? *:?-{3,}:? *\||[-*] \S)|`[^`\n]+`|\*\*\w"
# A title counts only at the start and above a free line: elsewhere `# ` is a comment in code.
_TITLE = r"# \S.*\n\n"


def whole(text: str, width: int, gutter: Line) -> list[Line]:
    """All of the text, with every line behind `gutter`."""
    may_have_markup = any(sign in text for sign in "`*#-|~@")
    if width < UNLIMITED and may_have_markup and len(text) <= _MOST_STYLED:
        if re.search(_DIFF, text) and not re.search(r"(?m)^(```|~~~)", text):
            from . import code

            return list(code.diff(text, width, gutter))
        if re.search(_MARKDOWN, text) or re.match(_TITLE, text):
            from . import markdown

            return markdown.lines(text, width, gutter)
    return list(quote(text, width, gutter))


def folded(text: str, width: int, gutter: Line, most: int | None, unfold: str) -> list[Line]:
    """About `most` lines of the text, then how much is left and the words `unfold`."""
    if most is None or width == UNLIMITED:
        return whole(text, width, gutter)
    start = text[: 2 * most * width]  # enough to fill the lines, however long the text is
    lines = whole(start, width, gutter)
    if start == text and len(lines) <= most * _SLACK:
        return lines
    left = max(1, len(lines) - most + text.count("\n", len(start)))
    more = count(left, "more line") if start == text else f"{left:,}+ more lines"
    tee = [("dim", "├ ")]
    return lines[:most] + flow([("dim", f"… {more}: "), ("key", unfold)], width, tee, tee)
