"""The log of what is owed to one machine: mail, receipts for its mail, and withdrawals.

An entry is written in the transaction of its cause. Those above the machine's `base` await its
receipt. Those below are history, from which a machine that was restored is sent what it has lost.
An entry for mail only names its message, whose text is read when an envelope is made.
"""

from collections.abc import Callable
from typing import NamedTuple

import msgpack

from comms.net.contents import RECEIPTS, Report, State
from comms.net.sequence import Sender, Seq

from ..mail.rows import Row
from ..store.database import Store
from ..store.undo import Undoable, UndoableDict
from .machines import Machine

_KEPT_NOTES = 20_000  # entries of the history that are not mail


class Owed(NamedTuple):
    seq: Seq
    message: int | None
    note: bytes | None  # msgpack: a list of receipts, or the ID of a message to withdraw
    row: Row | None = None  # the message, if it was stored in this very cycle


class _Sender(Sender, Undoable):
    pass


class Outbox(Undoable):
    def __init__(self, store: Store, machine: Machine, on_entry: Callable[[bool], None]) -> None:
        """`on_entry` is told whether somebody waits for what was added."""
        self._store, self._id, self._on_entry = store, machine.id, on_entry
        (last,) = store.one("SELECT max(seq) FROM outbox WHERE machine = :id", id=machine.id)
        self.sender = _Sender(self, machine.base, last or machine.base)
        self._receipts: UndoableDict[str, Report] = UndoableDict()
        self._notes_since_trim = _KEPT_NOTES
        # The end of the log, which the next envelope then need not read back.
        self._at_hand: tuple[Owed, ...] = ()
        self._at_hand_after = machine.base

    def add_mail(self, row: Row) -> None:
        self._append(None, row)
        self._on_entry(True)

    def add_withdrawal(self, message_id: str) -> None:
        self._append(msgpack.packb(message_id))
        self._on_entry(True)

    def add_receipt(self, message_id: str, state: State, reason: str = "") -> None:
        """The receipts of one cycle share an entry, which `close_receipts` writes."""
        urgent = state not in ("stored", "admitted")  # the others end a wait over there
        if urgent or not self._receipts:
            self._on_entry(urgent)
        self._receipts[message_id] = message_id, state, reason

    def add_remark(self, message_id: str, remark: State) -> None:
        """In an entry of its own, or it would replace the message's receipt."""
        self.close_receipts()
        self.add_receipt(message_id, remark)
        self.close_receipts()

    def close_receipts(self) -> None:
        if receipts := list(self._receipts.values()):
            self._receipts = UndoableDict()
            for start in range(0, len(receipts), RECEIPTS):
                self._append(msgpack.packb(receipts[start : start + RECEIPTS]))

    def after(self, seq: Seq, limit: int) -> list[Owed]:
        if self._at_hand and seq == self._at_hand_after:
            return list(self._at_hand[:limit])
        return self._read(seq, limit)

    def _read(self, seq: Seq, limit: int) -> list[Owed]:
        query = "SELECT seq, message, note FROM outbox WHERE machine = :id AND seq > :seq"
        found = self._store.read(f"{query} ORDER BY seq LIMIT :n", id=self._id, seq=seq, n=limit)
        return [Owed(*columns) for columns in found]

    def drop_at_hand(self) -> None:
        """The latest entries have been sent, or cannot be now, or may be out of date."""
        if self._at_hand:
            self._at_hand = ()

    def mail_after(self, seq: Seq) -> set[int]:
        query = "SELECT message FROM outbox WHERE machine = :id AND seq > :seq AND message NOT NULL"
        return {message for (message,) in self._store.read(query, id=self._id, seq=seq)}

    def notes_after(self, seq: Seq, most: int) -> int:
        notes = "SELECT 1 FROM outbox WHERE machine = :id AND seq > :seq AND message IS NULL"
        query = f"SELECT count(*) FROM ({notes} LIMIT :most)"
        count: int = self._store.one(query, id=self._id, seq=seq, most=most)[0]
        return count

    def holds(self, seq: Seq) -> bool:
        query = "SELECT 1 FROM outbox WHERE machine = :id AND seq = :seq"
        return self._store.one(query, id=self._id, seq=seq) is not None

    def renumber(self, after: Seq, number: Callable[[], Seq]) -> None:
        moves = [{"id": self._id, "old": e.seq, "new": number()} for e in self._read(after, -1)]
        self.drop_at_hand()
        update = "UPDATE outbox SET seq = :new WHERE machine = :id AND seq = :old"
        self._store.write_many(update, moves)

    def drop_history(self) -> None:
        query = "DELETE FROM outbox WHERE machine = :id AND seq <= :seq"
        self._store.write(query, id=self._id, seq=self.sender.base)

    def trim(self) -> None:
        """Drop old receipts from the history, or a machine's refused mail could fill the disk."""
        if self._notes_since_trim < _KEPT_NOTES:
            return
        self._notes_since_trim = 0
        notes = "FROM outbox WHERE machine = :id AND message IS NULL AND seq < :seq"
        oldest_kept = self._store.one(
            f"SELECT seq {notes} ORDER BY seq DESC LIMIT 1 OFFSET {_KEPT_NOTES}",
            id=self._id,
            seq=self.sender.base,
        )
        if oldest_kept:
            self._store.write(f"DELETE {notes}", id=self._id, seq=oldest_kept[0])

    def _append(self, note: bytes | None, row: Row | None = None) -> None:
        if note:
            self._notes_since_trim += 1
        if not self._at_hand:
            self._at_hand_after = self.sender.last
        entry = Owed(self.sender.number(), row.seq if row else None, note, row)
        self._at_hand += (entry,)
        self._store.write(
            "INSERT INTO outbox VALUES (:id, :seq, :message, :note)",
            id=self._id,
            seq=entry.seq,
            message=entry.message,
            note=note,
        )
