"""An approval card as the plain text of an MCP client's own dialog."""

from comms.protocol.inert import one_line
from comms.protocol.records import Card

from . import cards
from .text import UNLIMITED, cells, clip, paint

_BRIEF_CELLS = 74  # what is left of 80 columns inside the host's frame


def whole(card: Card) -> str:
    """The client wraps the text and draws the frame."""
    return paint((line[1:] for line in cards.approval(card, UNLIMITED)), colour=False)


def brief(card: Card) -> str | None:
    """For a host that shows four lines, each cut at the edge. None if they cannot say enough."""
    if not card.gist:
        return None
    work, *terms = map(one_line, card.gist)
    if any(cells(line) > _BRIEF_CELLS for line in terms):
        return None
    title = f"{card.title} ID {card.peer.id}" if card.peer else card.title
    return paint(
        [[("", title)], clip([("", work)], _BRIEF_CELLS), *([("", t)] for t in terms)], False
    )
