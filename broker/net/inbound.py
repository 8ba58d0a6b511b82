"""Mail from one machine to sessions here: consent, its limits, and the receipts that it is owed.

The other broker vouches that its own person approved the contact. That opens only the sender's
side. The recipient's side starts as `asking`, which holds the mail and shows a card here, unless a
person has trusted the machine. Mail is all that a machine can send: no item starts, steers or
approves anything.
"""

import contextlib
import time
from dataclasses import dataclass

from comms.net.contents import Mail, State
from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.records import Draft

from ..mail import remote_asks, rows
from ..mail.post import Letter
from ..mail.rows import WAITING, Row, Stub
from ..server.cycle import Action
from ..server.session import Session
from ..store.undo import Undoable, UndoableDict
from .machines import Machine, unqualified
from .outbox import Outbox
from .parts import Parts
from .rosters import RemoteSessions, is_shared

FIRST_CONTACTS = 100  # that one machine can have waiting for a person here
_REASONS = {"UNKNOWN_PEER": "unknown", "MAILBOX_FULL": "full", "BROKER_BUSY": "crowded"}
_TOLD: dict[str, State] = {
    "stored": "stored",
    "offered": "stored",  # a claim can still be undone
    "held": "held",
    "admitted": "admitted",
    "cancelled": "cancelled",
}


@dataclass(slots=True)
class _Attempt:
    """Hears how a piece of work went, in place of a call."""

    error: CommsError | None = None
    if_unsaved: Action | None = None

    def reply(self, result: object) -> None:
        """Storing has no result."""

    def fail(self, error: CommsError) -> None:
        self.error = error


class Inbound(Undoable):
    def __init__(
        self, parts: Parts, remote: RemoteSessions, machine: Machine, outbox: Outbox
    ) -> None:
        self._parts, self._remote, self._machine, self._outbox = parts, remote, machine, outbox
        self._store, self._contacts = parts.store, parts.contacts
        self._sessions = parts.directory.sessions
        self._waiting, self._waiting_bytes = self._count_waiting("1")
        # Asks that block an agent there, by their ID: who waits for whom, and until when.
        self._blocking: UndoableDict[str, tuple[Session, Session, float]] = UndoableDict()

    def take(self, mail: Mail) -> None:
        """Store it or refuse it. Either way it gets a receipt, and the next item can follow."""
        if earlier := self._parts.post.earlier(self._machine.qualify(mail.id)):
            return self._outbox.add_receipt(mail.id, _TOLD[earlier.state])
        attempt = _Attempt()
        self._parts.cycle.perform(attempt, self._store_it, (mail,))
        if attempt.error:
            reason = _REASONS.get(attempt.error.code, "invalid")
            self._outbox.add_receipt(mail.id, "refused", reason)

    def _store_it(self, mail: Mail) -> None:
        recipient = self._sessions.get(mail.recipient)
        if not (recipient and is_shared(recipient) and recipient.scope == mail.sender.scope):
            raise CommsError("UNKNOWN_PEER", "There is no such session.")
        sender = self._remote.sender(self._machine, mail.sender)
        self._open_contact(sender, recipient)
        self._check_room(sender, recipient, len(mail.text))
        row = self._parts.post.send(self._letter(mail, sender, recipient))
        self._waiting += 1
        self._waiting_bytes += row.size
        self._outbox.add_receipt(mail.id, _TOLD[row.state])
        if not mail.waits or row.state == "held":
            return
        remote_asks.add(self._store, row, mail.waits)
        if mail.blocking:
            self._blocking[row.id] = sender, recipient, time.monotonic() + mail.waits
            self._parts.asks.check_rings(recipient)

    def _open_contact(self, sender: Session, recipient: Session) -> None:
        if self._contacts.stance(sender.id, recipient.id) != "open":
            self._contacts.set(sender.id, recipient.id, "open", None)
        if self._contacts.stance(recipient.id, sender.id) is not None:
            return
        config = self._parts.config
        if self._machine.trusted and config.lenient().inbound == "accept" and not config.error:
            return self._contacts.set(recipient.id, sender.id, "open", self._machine.id)
        suffix = self._machine.qualify("")
        if sum(key.endswith(suffix) for _, key in self._parts.requests.open) >= FIRST_CONTACTS:
            raise CommsError("BROKER_BUSY", "Too many first contacts wait for a person.")
        self._contacts.set(recipient.id, sender.id, "asking", None)

    def _check_room(self, sender: Session, recipient: Session, size: int) -> None:
        """All of a machine's waiting mail together has the limits of one mailbox."""

        def fits(count: int, total: int) -> bool:
            return count < limits.WAITING_MESSAGES and total + size <= limits.WAITING_BYTES

        if fits(self._waiting, self._waiting_bytes):
            return
        # Held mail takes no room from that of approved contacts.
        approved = self._contacts.stance(recipient.id, sender.id) == "open"
        if not (approved and fits(*self._count_waiting("state != 'held'"))):
            raise CommsError("MAILBOX_FULL", "That machine has reached its limit.")

    def _count_waiting(self, condition: str) -> tuple[int, int]:
        counts: tuple[int, int] = self._store.one(
            "SELECT count(*), coalesce(sum(size), 0) FROM messages INDEXED BY waiting"
            f" WHERE {WAITING} AND {condition} AND id GLOB :made_there",
            made_there=self._machine.qualify("*"),
        )
        return counts

    def _letter(self, mail: Mail, sender: Session, recipient: Session) -> Letter:
        request = self._between(mail.reply_to, recipient, sender)
        corrects = mail.corrects and self._machine.qualify(mail.corrects)
        corrected = self._between(corrects, sender, recipient)
        draft = Draft(
            text=mail.text,
            to=recipient.id,
            subject=None if request else mail.subject,
            refs=mail.refs,
            corrects=corrects,
            automatic=mail.automatic,
            failed=mail.failed,
            quiet=mail.quiet,
        )
        return Letter(
            self._machine.qualify(mail.id),
            sender,
            recipient,
            draft,
            request,
            exchange=corrected.exchange if corrected else None,
            ask=mail.ask,
            context_lost=bool(mail.reply_to and not request),
            redelivered=mail.again,
        )

    def _between(self, message_id: str | None, sender: Session, recipient: Session) -> Stub | None:
        """That message, only if it went between these two: no one answers another's ask."""
        stub = rows.find_stub(self._store, "id", message_id) if message_id else None
        if stub and (stub.sender, stub.recipient) == (sender.id, recipient.id):
            return stub
        return None

    def withdraw(self, message_id: str) -> None:
        row = rows.find(self._store, "id", self._machine.qualify(message_id), rows.BARE)
        with contextlib.suppress(CommsError):
            if row:
                return self._parts.mailbox.cancel(row)
        self._outbox.add_remark(message_id, "too_late")

    def unanswered(self, request: Row) -> None:
        self._blocking.pop(request.id, None)
        self._outbox.add_remark(unqualified(request.id), "unanswered")

    def moved(self, row: Row, state: str) -> None:
        """One of its messages has changed state here."""
        if state in rows.ENDED:
            self._waiting -= 1
            self._waiting_bytes -= row.size
        if _TOLD[state] != _TOLD[row.state] or state == "held":
            self._outbox.add_receipt(unqualified(row.id), _TOLD[state])

    def answered(self, request_id: str) -> None:
        self._blocking.pop(request_id, None)
        remote_asks.answered(self._store, request_id)

    def awaited_by(self, session: Session) -> list[Session]:
        """The sessions here that an agent over there is blocked on, as far as is known."""
        self.expire()
        return [peer for asker, peer, _ in self._blocking.values() if asker is session]

    def expire(self) -> None:
        for request_id, (_, _, until) in list(self._blocking.items()):
            if until < time.monotonic():
                del self._blocking[request_id]
