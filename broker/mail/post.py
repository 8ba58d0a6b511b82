"""The one way in for a message: `Post.send` applies the limits and consent, and stores it.

Sends, replies, assignments, results and mail from other machines all come through here, so none
of them can get a rule wrong.
"""

import time
from dataclasses import dataclass
from typing import Protocol

from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.operations.mail import Ask, Send
from comms.protocol.records import Draft

from ..consent.contacts import Contacts
from ..consent.requests import Request, Requests
from ..server.connection import Call
from ..server.cycle import Action, Cycle
from ..server.events import Event
from ..server.session import Session
from ..store.database import Store, pack_words
from . import rows
from .asks import Asks
from .mailbox import Mailbox
from .rows import Row, Stub
from .takers import Takers


@dataclass(slots=True)
class Letter:
    """A message that is ready to be stored: its draft, and whom it is between."""

    id: str
    sender: Session
    recipient: Session
    draft: Draft
    request: Stub | None = None  # what it replies to
    exchange: int | None = None  # one to join, if it is no reply
    ask: bool = False
    context_lost: bool = False
    redelivered: bool = False
    # It ends something that was approved, as a worker's result does, so it is never refused.
    owed: bool = False
    # It is in comms' own words and holds only IDs, so it needs no contact. It is always quiet and
    # automatic. A revoke still holds it, and a reply to it is an ordinary first contact.
    notice: bool = False
    size: int | None = None  # what `limits.check_draft` gave, if its maker had to ask already

    @property
    def subject(self) -> str:
        if self.draft.subject is not None:
            return self.draft.subject
        if self.request and self.request.subject:  # a pruned one has none
            return self.request.subject
        return first_line(self.draft.text)


class Unapproved(CommsError):
    """The sender's own side of the contact is not open."""


class Forwarder(Protocol):
    """Takes on the mail for sessions on other machines."""

    def defer(self, call: Call, said: Send | Ask, again: Action) -> bool:
        """Park the call if it is for a machine whose link is just coming up."""

    def check(self, letter: Letter) -> None: ...
    def forward(self, row: Row) -> None: ...
    def withdraw(self, call: Call, row: Row) -> None: ...


class Post:
    def __init__(
        self,
        store: Store,
        cycle: Cycle,
        contacts: Contacts,
        requests: Requests,
        mailbox: Mailbox,
        takers: Takers,
        asks: Asks,
    ) -> None:
        self._store, self._contacts, self._requests = store, contacts, requests
        self._mailbox, self._asks, self.cycle = mailbox, asks, cycle
        self._takers = takers
        self.stored: Event[Row] = Event(cycle)
        self.remote: Forwarder | None = None
        # It stays put on a rollback, which only costs a look that was not needed.
        self._last_id: str = store.one(
            "SELECT max((SELECT coalesce(max(id), '') FROM messages),"
            " (SELECT coalesce(max(id), '') FROM pruned))"
        )[0]

    def earlier(self, message_id: str) -> Stub | None:
        """The message that has this ID already. IDs sort by time, so most need no look."""
        if message_id > self._last_id:
            return None
        return rows.find_stub(self._store, "id", message_id)

    def send(self, letter: Letter) -> Row:
        """Raises, with nothing stored, if a limit or the sender's lack of approval forbids it."""
        sender, recipient = letter.sender, letter.recipient
        row = self._row(letter, self._checked_size(letter))
        stance = self._contacts.stance(recipient.id, sender.id)
        if letter.notice and stance != "revoked":
            stance = "open"
        if recipient.machine and self.remote:
            row.state = "queued"
            self._mailbox.put_queued(row)
            self.remote.forward(row)
        elif stance != "open":
            row.state, row.held_at = "held", row.stored_at
            self._mailbox.put_queued(row)
            if stance != "revoked":
                self._requests.add(Request(recipient.id, sender.id, "", ""))
        elif self._asks.awaits(row.reply_to):
            self._asks.put_reply(row)
        elif letter.owed:
            self._mailbox.put_queued(row)  # so that its sender can still reserve it for a call
        else:
            self._takers.put(row)
        self._last_id = max(self._last_id, row.id)
        self.stored.emit(row)
        return row

    def _checked_size(self, letter: Letter) -> int:
        if letter.owed:
            return len("".join([letter.draft.text, *letter.draft.refs]).encode())
        size = letter.size or limits.check_draft(letter.draft)
        if letter.recipient.machine and self.remote:
            self.remote.check(letter)
        self._mailbox.check_room(letter.sender, letter.recipient, size)
        # Last, so that nobody is shown a card for a message that would then be refused.
        if not letter.notice and not self._contacts.use(letter.sender, letter.recipient):
            cause = f"A person has to approve contact with {letter.recipient.id}."
            raise Unapproved("APPROVAL_REQUIRED", cause)
        return size

    def _row(self, letter: Letter, size: int) -> Row:
        draft, seq = letter.draft, self._mailbox.last_seq + 1
        # Few keywords, since Python builds a dict for a call with more than 15, which is slow.
        row = Row(
            seq=seq,
            id=letter.id,
            exchange=letter.exchange or seq,
            sender=letter.sender.id,
            recipient=letter.recipient.id,
            addressed=draft.to or draft.respond_to or "",
            handle=rows.new_handle(seq),
            size=size,
            state="stored",
            stored_at=time.time(),
            subject=letter.subject,
        )
        row.text = draft.text
        row.refs = pack_words(draft.refs)
        row.corrects = draft.corrects
        row.context_lost = int(letter.context_lost)
        row.automatic = int(draft.automatic or letter.notice)
        row.failed = int(draft.failed)
        row.quiet = int(draft.quiet or letter.notice)
        row.ask = int(letter.ask)
        row.offers = int(letter.redelivered)
        if request := letter.request:
            row.reply_to, row.exchange = request.id, request.exchange
            row.context_lost |= request.pruned
        return row


def first_line(text: str) -> str:
    """A message's subject, unless its sender gave one."""
    line = text.lstrip()[: limits.LABEL_CHARS + 1].partition("\n")[0].rstrip()
    return line if len(line) <= limits.LABEL_CHARS else line[: limits.LABEL_CHARS - 1] + "…"
