"""Waiting mail and the claims on it. Mail waits in SQLite; memory holds only counts and claims."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from comms.protocol import intake, limits
from comms.protocol.errors import CommsError
from comms.protocol.records import Message
from comms.system.config import ConfigFile

from ..consent.contacts import Contacts
from ..server.changes import Changes
from ..server.connection import Call, Connection
from ..sessions.directory import Directory, Session
from ..store.database import Store
from .messages import BARE, MOVES, WHOLE, Row, Stub, by_handle, find

WAITING = "ended_at IS NULL"  # the `waiting` index serves only queries that say this
_BATCH_BYTES = 4 << 20
# What a new row has. Python's sqlite3 binds None slowly, so absent values go as "" and 0.
_INSERT = """
    INSERT INTO messages (
        seq, id, exchange, sender, recipient, addressed, handle, reply_to, corrects, context_lost,
        automatic, ask, size, stored_at, held_at, subject, refs, text,
        state, offers, taken_by, offered_at
    ) VALUES (
        ?, ?, ?, ?, ?, ?, ?, nullif(?, ''), nullif(?, ''), ?, ?, ?, ?, ?, nullif(?, 0), ?, ?, ?,
        iif(?19 = '', ?20, 'offered'), ?19 != '', nullif(?19, ''), iif(?19 = '', NULL, ?14)
    )
"""


class Claim(NamedTuple):
    row: Row  # without its text
    call: int


@dataclass(eq=False, slots=True)
class Taker:
    """A call that waits for mail."""

    call: Call
    limit: int
    drained: bool = False  # nothing is queued, so new mail can be claimed as it is stored
    messages: list[Message] = field(default_factory=list)
    size: int = 0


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
        self._takers: dict[str, list[Taker]] = {}
        self._stirred: set[str] = set()
        self.last_seq: int = store.one(
            "SELECT max((SELECT coalesce(max(seq), 0) FROM messages),"
            " (SELECT coalesce(max(seq), 0) FROM pruned))"
        )[0]
        # IDs sort by time, so most new ones are past this and need no look for an earlier use.
        self.last_id: str = store.one(
            "SELECT max((SELECT coalesce(max(id), '') FROM messages),"
            " (SELECT coalesce(max(id), '') FROM pruned))"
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

    def check_room(self, peer: Session, size: int, sender: Session | None = None) -> None:
        count, total = peer.waiting + 1, peer.waiting_bytes + size
        full = count > limits.WAITING_MESSAGES or total > limits.WAITING_BYTES
        if full and sender and self._contacts.stance(peer.id, sender.id) in ("open", None):
            # Held mail takes no room from the others, or a revoked peer could shut them out.
            held, held_bytes = self._store.one(
                "SELECT count(*), coalesce(sum(size), 0) FROM messages"
                f" WHERE recipient = ? AND state = 'held' AND {WAITING}",
                (peer.id,),
            )
            count, total = count - held, total - held_bytes
        if count > limits.WAITING_MESSAGES:
            limit = f"{limits.WAITING_MESSAGES:,} messages"
        elif total > limits.WAITING_BYTES:
            limit = f"{limits.WAITING_BYTES >> 20} MiB"
        else:
            return
        raise CommsError("MAILBOX_FULL", f"{peer.id} has reached the limit of {limit} waiting.")

    def put(self, row: Row, awaited: bool) -> None:
        """Store a new message. One that is `awaited` is for an ask, and not for the receiver."""
        recipient = self._sessions[row.recipient]
        if not awaited and row.state != "held" and (taker := self._eager(recipient)):
            taker.messages.append(self.put_claimed(row, taker.call))
            taker.size += row.size
            self._stirred.add(row.recipient)
        else:
            self._insert(row, "")
            self.stir(row.recipient)

    def put_claimed(self, row: Row, call: Call) -> Message:
        """Store a new message and offer it to this call, in one statement."""
        self._insert(row, call.connection.via)
        self._claims.setdefault(call.connection, {})[row.id] = Claim(row.bare(), call.n)
        self._changes.touch(row.recipient)
        return row.message(self._sessions[row.sender].who, self._sessions[row.recipient].who, False)

    def _insert(self, row: Row, via: str) -> None:
        recipient = self._sessions[row.recipient]
        links = row.reply_to or "", row.corrects or ""
        rest = row.stored_at, row.held_at or 0, row.subject, row.refs, row.text
        self._store.write(_INSERT, (*row[:7], *links, *row[9:13], *rest, via, row.state))
        self.last_seq, self.last_id = row.seq, max(self.last_id, row.id)
        recipient.waiting += 1
        recipient.waiting_bytes += row.size

    def stir(self, session_id: str) -> None:
        """There may be something new for this session to take."""
        for taker in self._takers.get(session_id, ()):
            taker.drained = False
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

    def await_mail(self, call: Call, limit: int) -> Taker:
        """Answer the call once there is mail, unless it is dismissed first."""
        taker = Taker(call, limit, drained=not call.session.waiting)
        self._takers.setdefault(call.session.id, []).append(taker)
        self._stirred.add(call.session.id)
        return taker

    def dismiss(self, taker: Taker) -> None:
        self._takers[taker.call.session.id].remove(taker)

    def serve_takers(self) -> None:
        """Runs at the end of a turn, so that mail is claimed in the transaction that stores it."""
        while self._stirred:
            for taker in list(self._takers.get(self._stirred.pop(), ())):
                if not (taker.messages or taker.drained):
                    # A hold can end unannounced, by an edit of the config, with mail still queued.
                    taker.drained = not self.hold(taker.call.session)
                    taker.messages = self.take(taker.call, taker.limit)
                if not taker.messages:
                    break
                taker.call.drop()
                taker.call.reply({"messages": taker.messages})

    def _eager(self, session: Session) -> Taker | None:
        """The taker that can have a new message at once, with none left behind it."""
        if (takers := self._takers.get(session.id)) and (taker := takers[0]).drained:
            room = len(taker.messages) < taker.limit and taker.size < _BATCH_BYTES
            return taker if room and not self.hold(session) else None
        return None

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

    def answerable(self, connection: Connection, handle: str) -> Stub | None:
        """The message with that handle. Most replies are to the oldest claim, which is at hand."""
        for row, _ in itertools.islice(self._claims.get(connection, {}).values(), 1):
            if row.handle == handle:
                return Stub(*row[:5], handle, row.subject, "offered", 0)
        return by_handle(self._store, handle)

    def admit_answered(self, connection: Connection, session: Session, message_id: str) -> None:
        """A reply admits its request, whichever of the session's connections holds it."""
        holders = itertools.chain((connection,), self._claims)
        if holder := next((c for c in holders if message_id in self._claims.get(c, ())), None):
            self.admit(holder, session, [message_id])
        elif not self.hold(session):
            rows = [row for row in self._own(session, [message_id]) if row.can("admit")]
            self._admit(connection, session, rows)

    def state_of(self, row: Row) -> str:
        """The state of a message that was just put, which may be claimed already."""
        receiver = self._sessions[row.recipient].receiver
        return "offered" if receiver and row.id in self._claims.get(receiver, ()) else row.state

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
        update = f"UPDATE messages SET {changes}{changes and ','} state = '{state}'"
        for run in _runs([row.seq for row in rows]):
            self._store.write(f"{update} WHERE seq BETWEEN ? AND ?", (*values, *run))
        for row in rows:
            if state in ("admitted", "cancelled"):
                recipient = self._sessions[row.recipient]
                recipient.waiting -= 1
                recipient.waiting_bytes -= row.size
            if row.ask or row.reply_to:
                self.on_move(row, state)
        for recipient_id in {row.recipient for row in rows}:
            (self.stir if state == "stored" else self._changes.touch)(recipient_id)


def _runs(seqs: list[int]) -> Iterator[tuple[int, int]]:
    """The first and last of each unbroken run, which one statement can change."""
    first, *others = sorted(seqs)
    last = first
    for seq in others:
        if seq != last + 1:
            yield first, last
            first = seq
        last = seq
    yield first, last
