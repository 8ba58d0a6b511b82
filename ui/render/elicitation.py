"""An approval card as the plain text of an MCP client's own dialog."""

import shlex

from comms.protocol.inert import one_line
from comms.protocol.records import Card

from . import cards
from .text import UNLIMITED, folder, paint


def whole(card: Card) -> str:
    """The client wraps the text and draws the frame."""
    return paint((line[1:] for line in cards.approval(card, UNLIMITED)), colour=False)


def brief(card: Card) -> str:
    """For a host that shows four lines, each cut at the edge. What would run comes early."""
    peer = card.peer
    middle = [
        card.command and f"Runs: {shlex.join(card.command)}",
        "; ".join(f"{label}: {value}" for label, value in card.facts),
        peer and not card.command and f"Peer: {peer.kind}, in {folder(peer.cwd)}",
        card.subject and f"About: {card.subject}",
    ]
    title = f"{card.title} ID {peer.id}" if peer else card.title
    lines = [title, *[line for line in middle if line][:2], f"Yes: {card.yes}"]
    return "\n".join(one_line(str(line)) for line in lines)
