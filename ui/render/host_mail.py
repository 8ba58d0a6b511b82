"""An agent's messages, in and out, as plain text for its host to show the person."""

import re
from collections.abc import Sequence

from comms.protocol.records import AskResult, Message

from . import cards
from .text import Line, count, paint

# The host would wrap a longer line with no gutter, and a peer's text could pass for a heading.
_WIDTH = 72
_FOLD = 12
_MOST_CHARACTERS = 8_000  # hosts move a longer text to a file
_AGE = re.compile(r"just now|\d+[smhd] ago")


def draw(items: Sequence[Message | AskResult]) -> str:
    """Its first line follows the host's own label."""
    drawn = ["comms"]
    room = _MOST_CHARACTERS
    for done, item in enumerate(items):
        text = paint(map(ageless, _lines(item)), colour=False)
        room -= len(text)
        if room < 0:
            drawn.append(f"… and {count(len(items) - done, 'more message')}: comms log")
            break
        drawn.append(text)
    return "\n".join(drawn)


def ageless(line: Line) -> Line:
    """A heading without its "just now", which would stay in the transcript for ever."""
    if len(line) < 3 or line[-2] != ("", "  ") or not _AGE.fullmatch(line[-1][1]):
        return line
    return line[:-2] if line[-3][1].strip() else line[:-3]


def _lines(item: Message | AskResult) -> list[Line]:
    if isinstance(item, AskResult):
        return cards.ask([item], _WIDTH, collapsed=True)
    return cards.message(item, _WIDTH, fold=_FOLD)
