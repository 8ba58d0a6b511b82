"""What a person decides: approvals, grants, revoke and Pause."""

from __future__ import annotations

from comms.protocol.operations import Done, Operation
from comms.protocol.records import Card, Grant, Peer, Record, SessionState

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Annotated, Literal

    from comms.protocol.fields import YEAR, Word


class ForSession(Record):
    session: Word | None = None  # a person may act for any session, as in the hub


class RequestList(Record):
    requests: list[Card]
    grants: list[Grant]


class ListRequests(Operation[RequestList], name="requests"):
    """What waits for a person, and the grants."""


class Decided(Record):
    waiting: int = 0  # the calls that were waiting for the answer


class Decide(Operation[Decided], name="decide"):
    """Answers a card. `void` withdraws it, and `later` says that nobody saw it."""

    request: Word
    answer: Literal["yes", "no", "void", "later"]


class Pairing(Record):
    card: Card | None
    peer: Peer


class Pair(Operation[Pairing], ForSession, name="pair"):
    """The card for one side of a contact, or none if that side is already open."""

    peer: Word


class GrantTerms(Record):
    seconds: Annotated[float, {"gt": 0, "le": YEAR}]
    folder: Annotated[str, {"max_length": 4096, "pattern": r"^/[^\x00]*$"}] | None = None
    scope: Annotated[Word, {"min_length": 1}] | None = None


class GetGrantCard(Operation[Card], GrantTerms, name="grant_card"):
    """The card to show before a `grant` with these terms."""


class MakeGrant(Operation[Grant], GrantTerms, name="grant"):
    """Covers first contacts within one folder or one scope for a while."""


class EndGrant(Operation[Done], name="end_grant"):
    """Ends a grant, and the contacts that it made."""

    grant: Word


class Revoked(Record):
    peers: list[Peer]


class Revoke(Operation[Revoked], ForSession, name="revoke"):
    """Ends one contact, or with no `peer` all of them."""

    peer: Word | None = None


class Pause(Operation[SessionState], ForSession, name="pause"):
    """Holds all intake."""


class Resume(Operation[SessionState], ForSession, name="resume"):
    """Ends Pause and resets the loop guard. It needs a person."""


class HumanInput(Operation[Done], name="human_input"):
    """From a host's adapter: the person spoke, which resets the loop guard and any No."""
