"""Waiting mail and the claims on it. Mail waits in SQLite; memory holds only counts and claims."""

import itertools
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from comms import intake, limits
from comms.config import ConfigFile
from comms.errors import CommsError
from comms.records import Message

from .changes import Changes
from .connection import Call, Connection
from .contacts import Contacts
from .directory import Directory, Session
from .messages import BARE, MOVES, WHOLE, Row, find
from .store import Store

WAITING = "ended_at IS NULL"  # the `waiting` index serves only queries that say this
_BATCH_BYTES = 4 << 20
_INSERT = (
    f"INSERT INTO messages ({', '.join(Row._fields)}) VALUES ({', '.join('?' * len(Row._fields))})"
)


class Claim(NamedTuple):
    row: Row  # without its text
    call: int


class Mailbox:
    def __init__(
        self,
        store: Store,
        directory: Directory,
        contacts: Contacts,
        changes: Changes,
        config: ConfigFile,
    ) -> None:
        self._store, self._sessions, self._directory = store, directory.sessions, directory
        self._contacts, self._changes, self._config = contacts, changes, config
        self.reserved: dict[int, str] = {}  # replies kept for the asks that they settle, by seq
        self.on_move: Callable[[Row, str], None] = lambda row, state: None
        self._claims: dict[Connection, dict[str, Claim]] = {}
        self._takers: dict[str, list[tuple[Call, int]]] = {}
        self._stirred: set[str] = set()
        self.last_seq: int = store.one(
            "SELECT max((SELECT coalesce(max(seq), 0) FROM messages),"
            " (SELECT coalesce(max(seq), 0) FROM pruned))"
        )[0]
        for recipient, count, size in store.read(
            f"SELECT recipient, count(*), sum(size) FROM messages WHERE {WAITING} GROUP BY 1"
        ):
            self._sessions[recipient].waiting = count
            self._sessions[recipient].waiting_bytes = size
        self._requeue(self._rows("state = 'offered'"), unseen=False)

    def hold(self, session: Session) -> str | None:
        """Why the session's intake is held, if it is."""
        if not (session.paused or session.batches):
            return None
        limit = self._config.lenient().loop_limit
        return intake.hold(paused=session.paused, batches=session.batches, loop_limit=limit)

    def counts(self, session: Session) -> tuple[int, int]:
        """How many messages are held, and how many a take would get."""
        if not session.waiting:
            return 0, 0
        query = f"SELECT state, count(*) FROM messages WHERE recipient = ? AND {WAITING} GROUP BY 1"
        states = dict(self._store.read(query, (session.id,)))
        ready = states.get("stored", 0) - list(self.reserved.values()).count(session.id)
        return states.get("held", 0), 0 if self.hold(session) else ready

    def check_room(self, peer: Session, size: int) -> None:
        if peer.waiting >= limits.WAITING_MESSAGES:
            limit = f"{limits.WAITING_MESSAGES:,} messages"
        elif peer.waiting_bytes + size > limits.WAITING_BYTES:
            limit = f"{limits.WAITING_BYTES >> 20} MiB"
        else:
            return
        raise CommsError("MAILBOX_FULL", f"{peer.id} has reached the limit of {limit} waiting.")

    def put(self, row: Row) -> None:
        self._store.write(_INSERT, row)
        self.last_seq = row.seq
        recipient = self._sessions[row.recipient]
        recipient.waiting += 1
        recipient.waiting_bytes += row.size
        self.stir(row.recipient)

    def stir(self, session_id: str) -> None:
        """There may be something new for this session to take."""
        self._stirred.add(session_id)
        self._changes.touch(session_id)

    # Taking

    def take(self, call: Call, limit: int) -> list[Message]:
        session = call.session
        if not session.waiting or self.hold(session):
            return []
        rows, size = [], 0
        cursor = self._store.read(
            f"{WHOLE} WHERE recipient = ? AND state = 'stored' AND {WAITING} ORDER BY seq",
            (session.id,),
        )
        for row in map(Row._make, cursor):
            if row.seq not in self.reserved:
                rows.append(row)
                size += row.size
                if len(rows) == limit or size >= _BATCH_BYTES:
                    break
        cursor.close()
        return self.offer(call, rows)

    def await_mail(self, call: Call, limit: int) -> Callable[[], None]:
        """Answer the call once there is mail. Returns the function that gives up."""
        takers = self._takers.setdefault(call.session.id, [])
        takers.append((call, limit))
        self._stirred.add(call.session.id)
        return lambda: takers.remove((call, limit))

    def serve_takers(self) -> None:
        """Runs at the end of a turn, so that mail is claimed in the transaction that stores it."""
        while self._stirred:
            takers = self._takers.get(self._stirred.pop())
            while takers and (messages := self.take(*takers[0])):
                call = takers[0][0]
                call.drop()
                call.reply({"messages": messages})

    def offer(self, call: Call, rows: list[Row]) -> list[Message]:
        if not rows:
            return []
        self._claim(call.connection, call.n, rows, 1)
        me, sessions = call.session.who, self._sessions
        return [row.message(sessions[row.sender].who, me, row.offers > 0) for row in rows]

    def reclaim(self, connection: Connection, session: Session, ids: list[str]) -> None:
        """Restore the claims of a client that has reconnected with these messages in hand."""
        rows = [row for row in self._own(session, ids) if row.can("offer") and row.offers]
        self._claim(connection, 0, rows, 0)

    def admit(self, connection: Connection, session: Session, ids: list[str]) -> None:
        """Count these as read: one batch. Those that this connection never had are ignored."""
        claims = self._claims.get(connection, {})
        unclaimed = [message_id for message_id in ids if message_id not in claims]
        rows = [claims.pop(message_id).row for message_id in set(ids) if message_id in claims]
        rows += [
            row for row in self._own(session, unclaimed) if row.state == "stored" and row.offers
        ]
        self._admit(connection, session, rows)

    def admit_answered(self, connection: Connection, session: Session, message_id: str) -> None:
        """A reply admits its request, whichever of the session's connections holds it."""
        holders = itertools.chain((connection,), self._claims)
        if holder := next((c for c in holders if message_id in self._claims.get(c, ())), None):
            self.admit(holder, session, [message_id])
        elif not self.hold(session):
            rows = [row for row in self._own(session, [message_id]) if row.can("admit")]
            self._admit(connection, session, rows)

    def release(self, connection: Connection, which: Callable[[Claim], bool], unseen: bool) -> None:
        claims = self._claims.get(connection, {})
        rows = [claim.row for claim in claims.values() if which(claim)]
        for row in rows:
            del claims[row.id]
        if not claims:
            self._claims.pop(connection, None)
        self._requeue(rows, unseen)

    # Withdrawing and holding

    def cancel(self, row: Row) -> None:
        if row.state == "cancelled":
            return
        if row.offers or not row.can("cancel"):
            said = "admitted" if row.state == "admitted" else "offered to its recipient"
            raise CommsError("TOO_LATE", f"It is too late to cancel {row.id}: it was {said}.")
        self._move("cancel", [row], "ended_at = ?", time.time())

    def apply_stance(self, session_id: str, peer_id: str) -> None:
        """Hold or release the mail that waits for a session from one peer."""
        mail = "recipient = ? AND state = ? AND sender = ?"
        if self._contacts.stance(session_id, peer_id) == "open":
            self._move("unhold", self._rows(mail, session_id, "held", peer_id))
        else:
            self._move(
                "hold", self._rows(mail, session_id, "stored", peer_id), "held_at = ?", time.time()
            )

    def _rows(self, condition: str, *values: object) -> list[Row]:
        query = f"{BARE} INDEXED BY waiting WHERE {condition} AND {WAITING}"
        return list(map(Row._make, self._store.read(query, values)))

    def _own(self, session: Session, ids: Iterable[str]) -> list[Row]:
        rows = (find(self._store, "id", message_id, BARE) for message_id in set(ids))
        return [row for row in rows if row and row.recipient == session.id]

    def _claim(self, connection: Connection, n: int, rows: list[Row], offers: int) -> None:
        claims = self._claims.setdefault(connection, {})
        for row in rows:
            claims[row.id] = Claim(row.bare(), n)
        changes = "offers = offers + ?, offered_at = ?, taken_by = ?"
        self._move("offer", rows, changes, offers, time.time(), connection.via)

    def _admit(self, connection: Connection, session: Session, rows: list[Row]) -> None:
        self._move("admit", rows, "ended_at = ?, taken_by = ?", time.time(), connection.via)
        if rows and session.agent:
            self._directory.update(session, batches=session.batches + 1)

    def _requeue(self, rows: list[Row], unseen: bool) -> None:
        changes = "offers = offers - ?1, offered_at = iif(offers > ?1, offered_at, NULL)"
        self._move("requeue", rows, changes, int(unseen))
        for recipient, sender in {(row.recipient, row.sender) for row in rows}:
            if self._contacts.stance(recipient, sender) == "revoked":
                self.apply_stance(recipient, sender)

    def _move(self, event: str, rows: list[Row], changes: str = "", *values: object) -> None:
        if not rows:
            return
        state = MOVES[event][1]
        self._store.write_many(
            f"UPDATE messages SET {changes}{changes and ','} state = '{state}' WHERE seq = ?",
            [(*values, row.seq) for row in rows],
        )
        for row in rows:
            if state in ("admitted", "cancelled"):
                recipient = self._sessions[row.recipient]
                recipient.waiting -= 1
                recipient.waiting_bytes -= row.size
            if row.ask or row.reply_to:
                self.on_move(row, state)
        for recipient_id in {row.recipient for row in rows}:
            (self.stir if state == "stored" else self._changes.touch)(recipient_id)
