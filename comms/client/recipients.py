"""Whom a send to several peers goes to. Each gets a message of its own, and learns of no other."""

from __future__ import annotations

from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.records import Draft, Peer, Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


class Recipient(Record):
    to: str
    label: str  # what its outcome is listed under

    def address(self, draft: Draft) -> Draft:
        return Draft(**{**vars(draft), "to": self.to})


def named(peers: Sequence[str]) -> list[Recipient]:
    """A peer that is given twice gets one message."""
    if isinstance(peers, str):
        raise CommsError("BAD_INPUT", "The recipients must be a list, not one string.")
    distinct = list(dict.fromkeys(peers))
    limits.check_recipients(len(distinct))
    return [Recipient(to=peer, label=peer) for peer in distinct]


def present_contacts(peers: Sequence[Peer]) -> list[Recipient]:
    """By ID, as names may clash or change. Having none is an error, since nobody would hear."""
    found = [
        Recipient(to=f"id:{peer.id}", label=peer.name)
        for peer in peers
        if peer.approved and not peer.revoked and peer.presence in ("online", "away")
    ]
    if not found:
        cause = "No approved contact is present, so nothing was sent."
        raise CommsError("UNKNOWN_PEER", cause, "Send to a peer by name to make it a contact.")
    return found
