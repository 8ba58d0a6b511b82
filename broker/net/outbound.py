"""Mail from here to one machine: what goes into its envelopes, and what its receipts do.

A message's state here is only ever what somebody has observed: `queued` by this broker, `relayed`
by the relay, and the rest by the other broker, after its own commit.
"""

import time
from collections.abc import Iterable

import msgpack

from comms.net.contents import BATCH_BYTES, BATCH_ITEMS, Item, Mail, Member, Report
from comms.net.sequence import ORIGIN, Seq
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint

from ..mail import observed, rows
from ..mail.rows import BARE, WAITING, Row
from ..server.connection import Call
from ..store.database import unpack_words
from ..store.undo import Undoable, UndoableDict
from .machines import Machine, Machines, unqualified
from .outbox import Outbox, Owed
from .parts import Parts
from .rosters import OwnRoster

_WITHDRAW_SECONDS = 5.0
_UNSTORED = ("queued", "relayed")
_UNWANTED = ("cancelled", "refused", "unconfirmed")  # so it is not sent, or not again
_REMARKS = ("too_late", "unanswered")
_ITEM_BYTES = 400  # about what a message weighs, apart from its text and refs


class Outbound(Undoable):
    def __init__(
        self,
        parts: Parts,
        machines: Machines,
        roster: OwnRoster,
        machine: Machine,
        outbox: Outbox,
    ) -> None:
        self._store, self._cycle, self._mailbox = parts.store, parts.cycle, parts.mailbox
        self._asks, self._sessions = parts.asks, parts.directory.sessions
        self._machines, self._roster = machines, roster
        self._machine, self._outbox = machine, outbox
        self._withdrawing: UndoableDict[Call, Row] = UndoableDict()
        self._counted_lost = ORIGIN

    def next_items(self) -> tuple[list[Item], int]:
        """An envelope's worth of what has not been sent in this round, and about its size."""
        items, size = [], 0
        senders: dict[str, Member] = {}
        for entry in self._outbox.after(self._outbox.sender.sent, BATCH_ITEMS):
            item = self._item(entry, senders)
            items.append(item)
            size += len(entry.note or b"")
            if mail := item.mail:
                size += _ITEM_BYTES + len("".join([mail.subject, mail.text, *mail.refs]).encode())
            if size >= BATCH_BYTES:
                break
        return items, size

    def _item(self, entry: Owed, senders: dict[str, Member]) -> Item:
        if entry.note is not None:
            note = msgpack.unpackb(entry.note)
            if isinstance(note, str):
                return Item(entry.seq, withdraw=note)
            return Item(entry.seq, receipts=note)
        row = entry.row or rows.find(self._store, "seq", entry.message)
        known = row or rows.find_stub(self._store, "seq", entry.message)
        if not known or known.state in _UNWANTED:
            return Item(entry.seq)
        if row:
            if row.sender not in senders:
                senders[row.sender] = self._roster.sender(row.sender)
            return Item(entry.seq, self._mail(row, senders[row.sender]))
        if entry.seq > self._counted_lost:  # a resend of the same gap is no new loss
            self._counted_lost = entry.seq
            self._count_lost(1)
        return Item(entry.seq, pruned=True)

    def _count_lost(self, count: int) -> None:
        """Such mail keeps its state, since a copy of that home may still have it."""
        if count:
            self._machines.save(self._machine, lost_there=self._machine.lost_there + count)

    def _mail(self, row: Row, sender: Member) -> Mail:
        waits = 0.0
        query = "SELECT timeout FROM asks WHERE seq = :seq"
        if row.ask and (wait := self._store.one(query, seq=row.seq)):
            waits = min(wait[0], max(0.0, row.stored_at + wait[0] - time.time()))
        return Mail(
            id=row.id,
            sender=sender,
            recipient=unqualified(row.recipient),
            subject=row.subject,
            text=row.text,
            refs=unpack_words(row.refs),
            reply_to=row.reply_to and unqualified(row.reply_to),
            corrects=row.corrects,
            automatic=bool(row.automatic),
            failed=bool(row.failed),
            quiet=bool(row.quiet),
            ask=bool(row.ask),
            waits=waits,
            blocking=bool(self._sessions[row.sender].agent),
            again=row.state not in _UNSTORED,
        )

    # What others have observed

    def relayed(self, after: Seq, through: Seq) -> None:
        if through <= self._outbox.sender.base:
            return  # the other broker has it already
        queued = rows.read(
            self._store,
            f"{BARE} WHERE +state = 'queued' AND seq IN (SELECT message FROM outbox"
            " WHERE machine = :id AND outbox.seq > :after AND outbox.seq <= :through)",
            id=self._machine.id,
            after=after,
            through=through,
        )
        self._observe(queued, "relayed", by="relay")

    def take_receipts(self, receipts: list[Report]) -> None:
        """Of several states for one message, only the last is recorded."""
        states = {id: (state, reason) for id, state, reason in receipts if state not in _REMARKS}
        groups: dict[tuple[str, str], list[Row]] = {}
        for row in self._sent_there(states):
            groups.setdefault(states[row.id], []).append(row)
        for (state, reason), group in groups.items():
            self._observe(group, state, self._machine.label, reason)
            if state == "refused":
                self._count_lost(sum(row.state in ("stored", "held") for row in group))
        self._unanswered(self._sent_there(id for id, state, _ in receipts if state == "unanswered"))
        for call, row in list(self._withdrawing.items()):
            state, _ = states.get(row.id, ("", ""))
            if state in rows.ENDED or (row.id, "too_late", "") in receipts:
                self._answer_withdrawal(call, row, state)

    def _sent_there(self, ids: Iterable[str]) -> list[Row]:
        """A machine speaks only of the mail that was sent to it."""
        found = filter(None, (rows.find(self._store, "id", each, BARE) for each in ids))
        return [row for row in found if self._sessions[row.recipient].machine == self._machine.id]

    def _unanswered(self, requests: list[Row]) -> None:
        for request in requests:
            update = "UPDATE messages SET stops = :stops WHERE seq = :seq"
            self._store.write(update, stops=rows.UNANSWERED, seq=request.seq)
            self._asks.unanswered(request)

    def give_up(self, session_ids: list[str]) -> None:
        """The machine is removed: end the mail that it has not confirmed."""
        query = f"{BARE} WHERE recipient = :id AND state IN {_UNSTORED} AND {WAITING}"
        unstored = [row for each in session_ids for row in rows.read(self._store, query, id=each)]
        here = self._never_left(unstored)
        self._observe(here, "refused", "broker", "removed")
        refused = set(here)
        gone = [row for row in unstored if row not in refused]
        self._observe(gone, "unconfirmed", "broker", "removed")

    def _never_left(self, found: list[Row]) -> list[Row]:
        """Those that no link has had."""
        unsent = self._outbox.mail_after(self._machine.handed)
        return [row for row in found if row.state == "queued" and row.seq in unsent]

    def _observe(self, found: list[Row], state: str, by: str, reason: str = "") -> None:
        event = f"{state}_elsewhere"
        if moving := [row for row in found if row.can(event)]:
            now = time.time()
            if state in _UNWANTED:
                self._outbox.drop_at_hand()
            observed.record(self._store, moving, self._machine.id, state, now, by, reason)
            self._mailbox.move(
                event, moving, "ended_at = :now" if state in rows.ENDED else "", now=now
            )

    # Cancelling

    def withdraw(self, call: Call, row: Row, reachable: bool) -> None:
        """Once a link has had a message, only the other broker can say that it is cancelled."""
        if row.state in rows.ENDED:
            return self._answer_withdrawal(call, row, row.state)
        if self._never_left([row]):
            self._observe([row], "cancelled", by="sender")
            return self._answer_withdrawal(call, row, "cancelled")
        self._outbox.add_withdrawal(row.id)
        self._withdrawing[call] = row
        call.park(lambda: self._withdrawing.pop(call))
        self._cycle.later(_WITHDRAW_SECONDS if reachable else 0, self._unconfirmed, call)

    def _unconfirmed(self, call: Call) -> None:
        if row := self._withdrawing.pop(call, None):
            cause = f"The withdrawal is on its way, and {self._machine.label} has yet to answer."
            fix = Hint("{} will show whether it came in time.", Do("inspect", row.id))
            call.fail(CommsError("OUTCOME_UNKNOWN", cause, fix, id=row.id))

    def _answer_withdrawal(self, call: Call, row: Row, state: str) -> None:
        self._withdrawing.pop(call, None)
        if state in ("cancelled", "refused"):
            return call.reply(self._mailbox.receipt(row, state))
        if state == "unconfirmed":
            return call.fail(observed.doubt(row))
        said = "admitted" if state == "admitted" else "offered to its recipient"
        call.fail(CommsError("TOO_LATE", f"It is too late to cancel {row.id}: it was {said}."))
