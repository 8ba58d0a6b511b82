"""The two projections. Whatever the broker shows of a peer or a message passes through here.

A person sees everything. An agent sees the text of its own session's messages only, and not of
those that consent or Pause keeps from it; of an unapproved peer it sees short slugs.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from comms.protocol.inert import slug
from comms.protocol.records import Card, Entry, Peer, Who

from ..mail.messages import Row, exchange_id
from ..sessions.directory import Session

if TYPE_CHECKING:
    from ..consent.requests import Request
    from ..core import Core


class Viewer:
    def __init__(self, core: Core, me: Session | None, human: bool) -> None:
        self._core, self._sessions = core, core.directory.sessions
        self.me, self.human = me, human

    def knows(self, other: Session) -> bool:
        me = self.me
        return self.human or bool(me and (other is me or self._core.contacts.approved(me, other)))

    def label(self, other: Session) -> str:
        return other.name if self.knows(other) else slug(other.name)

    def who(self, session_id: str) -> Who:
        return Who(id=session_id, name=self.label(self._sessions[session_id]))

    def resolve(self, to: str) -> Session:
        return self._core.directory.resolve(self.me, to, self.label)

    def peer(self, other: Session) -> Peer:
        me, contacts = self.me, self._core.contacts
        peer = Peer(
            id=other.id,
            name=slug(other.name),
            presence=other.presence,
            approved=bool(me and contacts.approved(me, other)),
            revoked=bool(me and contacts.stance(me.id, other.id) == "revoked"),
            kind=other.kind,
            cwd=slug(os.path.basename(other.cwd)),
        )
        if self.knows(other):
            peer.name, peer.cwd, peer.scope = other.name, other.cwd, other.scope
            peer.activity, peer.tool, peer.seen_at = other.activity, other.tool, other.seen_at
            peer.waiting, peer.hold = other.waiting, self._core.mailbox.hold(other)
        return peer

    def withheld(self, row: Row) -> str | None:
        """The code that stands in for a message that this viewer may not read."""
        me = self.me
        if self.human or (me and row.sender == me.id):
            return None
        if not me or row.recipient != me.id:
            return "private"
        if row.state in ("held", "cancelled"):
            return row.state
        if self._core.contacts.stance(me.id, row.sender) == "revoked":
            return "revoked"
        return self._core.mailbox.hold(me) if row.state == "stored" else None

    def entry(self, row: Row, chars: int | None = None) -> Entry:
        """`row` may hold more than `chars` of its text; if so the entry is marked as cut."""
        entry = Entry(
            id=row.id,
            exchange=exchange_id(row.exchange),
            sender=self.who(row.sender),
            recipient=self.who(row.recipient),
            state=row.state,
            states=row.steps(),
            withheld=self.withheld(row),
        )
        if not entry.withheld:
            message = entry.message = row.message(entry.sender, entry.recipient, row.offers > 1)
            if chars is not None and len(message.text) > chars:
                message.text, entry.cut = message.text[:chars], True
            if not self.me or row.recipient != self.me.id:
                message.respond_to = ""
        return entry

    def card(self, request: Request) -> Card:
        return self._spawn_card(request, request.card) if request.card else self._contact(request)

    def _spawn_card(self, request: Request, made: Card) -> Card:
        parent = self._sessions[request.session]
        card = Card(**vars(made)) if self.human else Card(id="", title="", yes=made.yes, no=made.no)
        card.id, card.created_at, card.requester = request.id, request.created_at, self.peer(parent)
        card.title = f"Let {self.label(parent)} {made.title}?"
        if not request.waiters:
            card.yes = f"The same spawn is allowed once, if repeated within an hour. {card.yes}"
        if self.human:
            card.facts = [*made.facts, ("For", f"{parent.name} ({parent.kind}, {parent.id})")]
        return card

    def _contact(self, request: Request) -> Card:
        session, peer = self._sessions[request.session], self._sessions[request.peer]
        a, b = self.label(session), self.label(peer)
        stance = self._core.contacts.stance(session.id, peer.id)
        if stance == "asking":
            title, no = f"Accept mail from {b} to {a}?", f"Mail from {b} stays held."
        elif stance == "revoked":
            title, no = f"Let {a} and {b} talk again?", "The contact stays revoked."
        else:
            title, no = f"Let {a} contact {b}?", "Nothing is sent."
        yes = "They can message and wake each other until you revoke it."
        if stance:
            yes += " Held mail is released."
        if request.waiters:
            yes = f"This message is sent. {yes}"
        elif request.preview and not stance:
            yes += " This message is not sent: its sender has to try again."
        card = Card(
            id=request.id,
            title=title,
            yes=yes,
            no=no,
            requester=self.peer(session),
            peer=self.peer(peer),
            created_at=request.created_at,
        )
        if self.human:
            card.subject, card.preview = request.subject, request.preview
            card.command = peer.command or session.command
        return card
