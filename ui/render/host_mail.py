"""An agent's messages, in and out, as plain text for its host to show the person."""

from collections.abc import Sequence

from comms.protocol.records import AskResult, Message

from . import cards
from .text import Line, count, paint

# The host would wrap a longer line with no gutter, and a peer's text could pass for a heading.
_WIDTH = 72
_FOLD = 12
_MOST_CHARACTERS = 8_000  # hosts move a longer text to a file


def draw(items: Sequence[Message | AskResult]) -> str:
    """Its first line follows the host's own label."""
    drawn = ["comms"]
    room = _MOST_CHARACTERS
    for done, item in enumerate(items):
        text = paint(_lines(item), colour=False)
        room -= len(text)
        if room < 0:
            drawn.append(f"… and {count(len(items) - done, 'more message')}: comms log")
            break
        drawn.append(text)
    return "\n".join(drawn)


def _lines(item: Message | AskResult) -> list[Line]:
    if isinstance(item, AskResult):
        return cards.ask([item], _WIDTH, collapsed=True)
    return cards.message(item, _WIDTH, fold=_FOLD, unfold=f"comms inspect {item.id}")
