"""Waiting mail and the claims on it. Mail waits in SQLite; memory holds only counts and claims.

A message leaves the queue by being offered to a call, which claims it for that call's connection.
It is admitted when the client says so, and goes back to the queue if the connection ends first.

Quiet mail wakes no model. So it does not end an agent's wait, and is not counted as `waking`; it
is taken with whatever that agent takes next.
"""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.records import Message, Receipt, SessionState, Who

from ..consent.contacts import Contacts
from ..consent.holds import Holds
from ..server.changes import Changes
from ..server.connection import Call, Connection
from ..server.cycle import Cycle
from ..server.events import Event
from ..server.session import Session
from ..sessions.directory import Directory
from ..store.database import Store
from ..store.undo import Undoable, UndoableDict
from . import rows
from .rows import BARE, ENDED, MESSAGES, MOVES, WAITING, WHOLE, Row, Stub

BATCH_BYTES = 4 << 20


class Claim(NamedTuple):
    row: Row  # without its text
    call: int


class Mailbox(Undoable):
    def __init__(
        self,
        store: Store,
        cycle: Cycle,
        changes: Changes,
        directory: Directory,
        contacts: Contacts,
        holds: Holds,
    ) -> None:
        self._store, self._changes = store, changes
        self._directory, self._sessions = directory, directory.sessions
        self._contacts, self._holds = contacts, holds
        self.moved: Event[Row, str] = Event(cycle)  # a message, as it was, and its new state
        self.may_have_mail: Event[str] = Event(cycle)  # for that session to take
        # Replies that are kept for the calls that wait for them: the recipient of each, by seq.
        self.reserved: UndoableDict[int, str] = UndoableDict()
        self._claims: UndoableDict[Connection, UndoableDict[str, Claim]] = UndoableDict()
        self.last_seq: int = store.one(
            "SELECT max((SELECT coalesce(max(seq), 0) FROM messages),"
            " (SELECT coalesce(max(seq), 0) FROM pruned))"
        )[0]
        for recipient, count, size in store.read(
            f"SELECT recipient, count(*), sum(size) FROM messages WHERE {WAITING} GROUP BY 1"
        ):
            self._sessions[recipient].waiting = count
            self._sessions[recipient].waiting_bytes = size
        self._requeue(self._waiting("state = 'offered'"), unseen=False)

    # Looking

    def session_state(self, session: Session) -> SessionState:
        hold, held, ready, waking = self._holds.of(session), 0, 0, 0
        if session.waiting:
            held, ready = self._held_and_ready(session)
            waking = ready - self._quiet(session)
        before = self._sessions.get(session.follows or "")
        return SessionState(
            id=session.id,
            name=session.name,
            paused=session.paused,
            waiting=session.waiting,
            held=held,
            ready=0 if hold else ready,
            waking=0 if hold else waking,
            task_results=self._task_results(session),
            hold=hold,
            batches=session.batches,
            topic=session.topic or None,
            continuing=before.who if before else None,
            continuing_mail=before.waiting if before else 0,
        )

    def has_claims(self, session: Session) -> bool:
        return any(claims and holder.session is session for holder, claims in self._claims.items())

    def has_waking(self, session: Session, sender: Session, after: int) -> bool:
        """Whether unread mail from that sender, later than the seq `after`, may wake it."""
        found = self._store.one(
            "SELECT 1 FROM messages INDEXED BY waiting WHERE recipient = :id AND seq > :after"
            f" AND state IN ('stored', 'offered') AND sender = :sender AND NOT quiet AND {WAITING}",
            id=session.id,
            sender=sender.id,
            after=after,
        )
        return found is not None

    def _held_and_ready(self, session: Session) -> tuple[int, int]:
        query = f"SELECT state, count(*) FROM messages WHERE recipient = :id AND {WAITING}"
        states = dict(self._store.read(f"{query} GROUP BY 1", id=session.id))
        reserved = list(self.reserved.values()).count(session.id)
        return states.get("held", 0), states.get("stored", 0) - reserved

    def _quiet(self, session: Session) -> int:
        """How many of the messages that are ready are quiet."""
        seqs = self._store.read(
            "SELECT seq FROM messages INDEXED BY waiting_quietly"
            f" WHERE recipient = :id AND state = 'stored' AND quiet AND {WAITING}",
            id=session.id,
        )
        return sum(seq not in self.reserved for (seq,) in seqs)

    def _task_results(self, session: Session) -> int:
        """How many of a person's unread messages are the results of attempts at tasks."""
        if not (session.waiting and session.is_persons):
            return 0
        found = self._store.one(
            "SELECT count(*) FROM messages INDEXED BY waiting"
            f" WHERE recipient = :id AND state = 'stored' AND automatic AND {WAITING} AND EXISTS ("
            "SELECT 1 FROM workers JOIN attempts ON run = workers.seq"
            " WHERE workers.id = sender AND result = messages.id)",
            id=session.id,
        )
        return int(found[0])

    def sleeps_on(self, session: Session) -> bool:
        """Whether it is an agent with mail ready, all of which is quiet."""
        quiet = self._quiet(session) if session.agent else 0
        return quiet > 0 and quiet == self._held_and_ready(session)[1]

    def receipt(self, row: Row | Stub, state: str) -> Receipt:
        peer = self._sessions[row.recipient]
        # A worker is away only while this very mail starts it, so nobody need go and fetch it.
        starting = peer.kind == "worker" and peer.presence == "away"
        return Receipt(
            id=row.id,
            exchange=rows.exchange_id(row.exchange),
            state=state,
            to=peer.who,
            presence="online" if starting else peer.presence,
            hold=self._holds.of(peer),
            quiet=isinstance(row, Row) and bool(row.quiet),
            wakes=peer.wakes,
        )

    def first_held(self, session: Session, sender: Session) -> tuple[str, str]:
        """The subject and the start of the oldest held message from that peer, or nothing."""
        held: tuple[str, str] | None = self._store.one(
            "SELECT subject, substr(text, 1, 1000) FROM messages"
            f" WHERE recipient = :me AND state = 'held' AND sender = :peer AND {WAITING}"
            " ORDER BY seq",
            me=session.id,
            peer=sender.id,
        )
        return held or ("", "")

    def check_room(self, sender: Session, recipient: Session, size: int) -> None:
        count, total = recipient.waiting + 1, recipient.waiting_bytes + size
        if count <= limits.WAITING_MESSAGES and total <= limits.WAITING_BYTES:
            return
        if self._contacts.stance(recipient.id, sender.id) in ("open", None):
            # Held mail takes no room from the others, or a revoked peer could shut them out.
            held, held_bytes = self._store.one(
                "SELECT count(*), coalesce(sum(size), 0) FROM messages"
                f" WHERE recipient = :id AND state = 'held' AND {WAITING}",
                id=recipient.id,
            )
            count, total = count - held, total - held_bytes
        if count > limits.WAITING_MESSAGES:
            limit = f"{limits.WAITING_MESSAGES:,} messages"
        elif total > limits.WAITING_BYTES:
            limit = f"{limits.WAITING_BYTES >> 20} MiB"
        else:
            return
        cause = f"{recipient.id} has reached the limit of {limit} waiting."
        raise CommsError("MAILBOX_FULL", cause)

    # Storing. Only `Post` calls these.

    def put_queued(self, row: Row) -> None:
        """Store a new message, and offer it to nobody before the end of this cycle."""
        self._insert(row)
        self.recheck(row.recipient)

    def put_claimed(self, row: Row, call: Call) -> Message:
        """Store a new message and offer it to this call, in one statement."""
        row.state, row.offers = "offered", row.offers + 1
        row.offered_at, row.taken_by = row.stored_at, call.connection.via
        self._insert(row)
        self._claims_of(call.connection)[row.id] = Claim(row.bare(), call.n)
        self._changes.touch(row.recipient)
        return row.message(self._sender(row), self._sessions[row.recipient].who, row.offers > 1)

    def _sender(self, row: Row) -> Who:
        """A notice may come from a session that is no contact, whose name is its own words."""
        sender = self._sessions[row.sender]
        if row.automatic and not self._contacts.approved(self._sessions[row.recipient], sender):
            return Who(id=sender.id, name=sender.id)
        return sender.who

    def _insert(self, row: Row) -> None:
        recipient = self._sessions[row.recipient]
        self._store.insert(MESSAGES, row)
        self.last_seq = row.seq
        recipient.waiting += 1
        recipient.waiting_bytes += row.size

    # Taking

    def recheck(self, session_id: str) -> None:
        """There may be something new for this session to take."""
        self.may_have_mail.emit(session_id)
        self._changes.touch(session_id)

    def take(self, call: Call, limit: int) -> list[Message]:
        session = call.session
        if not session.waiting or self._holds.of(session):
            return []
        taken, size = [], 0
        cursor = self._store.read(
            f"{WHOLE} WHERE recipient = :id AND state = 'stored' AND {WAITING} ORDER BY seq",
            id=session.id,
        )
        for row in itertools.starmap(Row, cursor):
            if row.seq not in self.reserved:
                taken.append(row)
                size += row.size
                if len(taken) == limit or size >= BATCH_BYTES:
                    break
        cursor.close()
        return self.offer(call, taken)

    # Claims

    def offer(self, call: Call, offered: list[Row]) -> list[Message]:
        self._claim(call.connection, call.n, offered, offers=1)
        me = call.session.who
        return [row.message(self._sender(row), me, row.offers > 0) for row in offered]

    def reclaim(self, connection: Connection, session: Session, ids: Iterable[str]) -> None:
        """Restore the claims of a client that has reconnected with these messages in hand."""
        held = [row for row in self._own(session, ids) if row.can("offer") and row.offers]
        self._claim(connection, 0, held, offers=0)

    def admit(self, connection: Connection, session: Session, ids: Iterable[str]) -> None:
        """Count these as read: one batch. Those that this session never had are ignored."""
        claims, admitted, unclaimed = self._claims_of(connection), [], []
        for message_id in set(ids):
            if message_id in claims:
                admitted.append(claims.pop(message_id).row)
            else:
                unclaimed.append(message_id)
        # A claim that ended with its connection, a moment before the client could admit it.
        for row in self._own(session, unclaimed):
            if row.state == "stored" and row.offers:
                admitted.append(row)
        self._admit(connection, session, admitted)

    def answerable(self, connection: Connection, handle: str) -> Stub | None:
        """The message with that handle. Most replies are to the oldest claim, which is at hand."""
        oldest = next(iter(self._claims_of(connection).values()), None)
        if oldest and oldest.row.handle == handle:
            return oldest.row.stub()
        return rows.by_handle(self._store, handle)

    def admit_answered(self, connection: Connection, session: Session, message_id: str) -> None:
        """A reply admits its request, whichever of the session's connections holds it."""
        for holder in itertools.chain((connection,), self._claims):
            if message_id in self._claims.get(holder, ()):
                return self._admit(holder, session, [self._claims[holder].pop(message_id).row])
        if not self._holds.of(session):
            unread = [row for row in self._own(session, [message_id]) if row.can("admit")]
            self._admit(connection, session, unread)

    def release(self, connection: Connection, which: Callable[[Claim], bool], unseen: bool) -> None:
        claims = self._claims_of(connection)
        released = [claim.row for claim in claims.values() if which(claim)]
        for row in released:
            del claims[row.id]
        if not claims:
            del self._claims[connection]
        self._requeue(released, unseen)

    def connection_ended(self, connection: Connection) -> None:
        self.release(connection, lambda claim: True, unseen=False)

    def _claims_of(self, connection: Connection) -> UndoableDict[str, Claim]:
        if connection not in self._claims:
            self._claims[connection] = UndoableDict()
        return self._claims[connection]

    def _claim(self, connection: Connection, n: int, claimed: list[Row], offers: int) -> None:
        claims = self._claims_of(connection)
        for row in claimed:
            claims[row.id] = Claim(row.bare(), n)
        changes = "offers = offers + :offers, offered_at = :now, taken_by = :via"
        self.move("offer", claimed, changes, offers=offers, now=time.time(), via=connection.via)

    def _admit(self, connection: Connection, session: Session, admitted: list[Row]) -> None:
        changes = "ended_at = :now, taken_by = :via"
        self.move("admit", admitted, changes, now=time.time(), via=connection.via)
        if admitted and session.agent:
            self._directory.update(session, batches=session.batches + 1)

    def _requeue(self, released: list[Row], unseen: bool) -> None:
        changes = "offers = offers - :unseen, offered_at = iif(offers > :unseen, offered_at, NULL)"
        self.move("requeue", released, changes, unseen=int(unseen))
        for recipient, sender in {(row.recipient, row.sender) for row in released}:
            if self._contacts.stance(recipient, sender) == "revoked":
                self.apply_stance(recipient, sender)

    # Withdrawing and holding

    def cancel(self, row: Row) -> None:
        if row.state == "cancelled":
            return
        if row.offers or not row.can("cancel"):
            said = "admitted" if row.state == "admitted" else "offered to its recipient"
            raise CommsError("TOO_LATE", f"It is too late to cancel {row.id}: it was {said}.")
        self.move("cancel", [row], "ended_at = :now", now=time.time())

    def apply_stance(self, session_id: str, peer_id: str) -> None:
        """Hold or release the mail that waits for a session from one peer."""
        if self._sessions[session_id].machine:
            return  # its own broker decides that
        mail = "recipient = :session AND state = :state AND sender = :peer"
        if self._contacts.stance(session_id, peer_id) == "open":
            self.move("unhold", self._waiting(mail, session=session_id, peer=peer_id, state="held"))
        else:
            stored = self._waiting(mail, session=session_id, peer=peer_id, state="stored")
            self.move("hold", stored, "held_at = :now", now=time.time())

    def move(self, event: str, moving: list[Row], changes: str = "", **values: object) -> None:
        """Every change of a stored message's state. `changes` sets further columns."""
        if not moving:
            return
        state = MOVES[event][1]
        update = f"UPDATE messages SET state = '{state}'{changes and ','} {changes}"
        for first, last in _runs([row.seq for row in moving]):
            sql = f"{update} WHERE seq BETWEEN :first AND :last"
            self._store.write(sql, first=first, last=last, **values)
        for recipient_id in {row.recipient for row in moving}:
            if state in ENDED:
                sizes = [row.size for row in moving if row.recipient == recipient_id]
                self._sessions[recipient_id].waiting -= len(sizes)
                self._sessions[recipient_id].waiting_bytes -= sum(sizes)
            if state == "stored":
                self.recheck(recipient_id)
            else:
                self._changes.touch(recipient_id)
        for row in moving:
            self.moved.emit(row, state)

    def _waiting(self, condition: str, **values: object) -> list[Row]:
        query = f"{BARE} INDEXED BY waiting WHERE {condition} AND {WAITING}"
        return rows.read(self._store, query, **values)

    def _own(self, session: Session, ids: Iterable[str]) -> list[Row]:
        found = (rows.find(self._store, "id", message_id, BARE) for message_id in set(ids))
        return [row for row in found if row and row.recipient == session.id]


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
