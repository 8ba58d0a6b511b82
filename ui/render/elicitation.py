"""An approval card as the plain text of an MCP client's own dialog."""

from comms.protocol.inert import one_line
from comms.protocol.records import Card

from . import cards
from .text import UNLIMITED, cells, clip, paint

_FRAME_CELLS = 6  # what the host's own frame takes of a line


def whole(card: Card) -> str:
    """The client wraps the text and draws the frame."""
    return paint((line[1:] for line in cards.approval(card, UNLIMITED)), colour=False)


def brief(card: Card, columns: int = 80) -> str | None:
    """For a host that shows four lines, each cut at the edge. None if they cannot say enough."""
    if not card.gist:
        return None
    room = min(columns, 80) - _FRAME_CELLS
    work, *terms = map(one_line, card.gist)
    if any(cells(line) > room for line in terms):
        return None
    title = f"{card.title} ID {card.peer.id}" if card.peer else card.title
    return paint([[("", title)], clip([("", work)], room), *([("", t)] for t in terms)], False)
