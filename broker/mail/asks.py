"""Asks that wait: each ends with one reply or one reason.

A wait is stored until its reply is admitted, so that a new broker keeps the reply from the
session's receiver while the asker reconnects.
"""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from comms.protocol import durations, intake
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.operations.mail import Answer

from ..consent.projection import Projection
from ..server.connection import Call
from ..server.cycle import Cycle, Trigger
from ..server.session import Session
from ..server.watches import Watches
from ..store import undo
from ..store.database import Store
from ..store.undo import Undoable, UndoableDict
from . import observed, remote_asks, rows
from .mailbox import Mailbox
from .rows import BARE, UNANSWERED, WHOLE, Row

RESUME_SECONDS = 5.0  # the least that a new broker keeps a reply for an asker to come back
_RING = "The request was delivered, but waiting would close a ring of asks"


@dataclass(eq=False, slots=True)
class Wait:
    """Change it through `undo`."""

    request: Row
    state: str
    call: Call | None = None  # None after a restart, and once the reply is on its way
    progress: bool = False
    timeout: float = 0.0
    deadline: float = math.inf  # on the monotonic clock
    reply: int | None = None
    triggers: tuple[Trigger, ...] = ()  # after a restart: what ends it if the asker stays away


class Asks(Undoable):
    def __init__(
        self, store: Store, cycle: Cycle, watches: Watches, projection: Projection, mailbox: Mailbox
    ) -> None:
        self._store, self._cycle, self._watches = store, cycle, watches
        self._projection, self._mailbox = projection, mailbox
        self._sessions, self._holds = projection.directory.sessions, projection.holds
        # Each gives the sessions that one is blocked on in some other way than by an ask.
        self.other_waits: list[Callable[[Session], list[Session]]] = []
        self._waits: UndoableDict[str, Wait] = UndoableDict()  # by the request's ID
        # One timer serves all waits: most end long before it rings, and so never touch it.
        self._alarm: Trigger | None = None
        self._alarm_at = math.inf
        for seq, asker, timeout in store.read("SELECT seq, asker, timeout FROM asks").fetchall():
            request = rows.find(store, "seq", seq, BARE)
            assert request
            self._restore(request, asker, timeout)

    def wait(self, call: Call, request: Row, timeout: float, progress: bool, again: bool) -> None:
        """Park the call until its ask ends. `again`: the request was stored by an earlier call."""
        if earlier := self._waits.get(request.id):
            self._end(earlier, CommsError("INTERRUPTED", "Another call took over this ask."))
        deadline = time.monotonic() + _remaining(request, timeout)
        wait = Wait(request, request.state, call, progress, timeout, deadline)
        call.park(lambda: self._end(wait))
        self._waits[request.id] = wait
        self._store.write(
            "REPLACE INTO asks VALUES (:seq, :asker, :timeout)",
            seq=request.seq,
            asker=call.connection.process,
            timeout=timeout,
        )
        reply = self._first_reply(request, "stored") if again else None
        if reason := self._futile(wait, replied=reply is not None):
            return self._end(wait, reason)
        if reply:
            return self._replied(reply)
        if again and rows.stops(self._store, request) == UNANSWERED:
            return self.unanswered(request)
        if deadline < self._alarm_at:
            self._set_alarm(deadline)
        self._report(wait)

    def wait_on(self, call: Call, request: Row, timeout: float) -> None:
        """Wait for `timeout` more seconds, whatever became of an earlier wait."""
        if taken := self._first_reply(request, "offered", "admitted"):
            fix = Hint("Read it again with {}.", Do("inspect", taken.id))
            raise CommsError("TOO_LATE", f"The reply to {request.id} has come already.", fix)
        spent = max(0, int(time.time() - request.stored_at))
        self.wait(call, request, spent + timeout, progress=False, again=True)

    def put_reply(self, reply: Row) -> None:
        """Store a new reply for the ask that `awaits` it."""
        wait = self._waits[reply.reply_to or ""]
        if wait.call and not self._intake_held(wait):
            call = self._settle(wait, reply)
            return call.reply(Answer(reply=self._mailbox.put_claimed(reply, call)))
        self._mailbox.put_queued(reply)
        self._replied(reply)

    def awaits(self, request_id: str | None) -> bool:
        """Whether an ask still waits for its first reply to that request."""
        wait = self._waits.get(request_id or "")
        return wait is not None and not wait.reply

    def settled_by(self, reply: Row) -> Wait | None:
        wait = self._waits.get(reply.reply_to or "")
        return wait if wait and wait.reply == reply.seq else None

    def read_by(self, session: Session) -> list[Row]:
        """The requests that it has read, and whose askers still wait, here or elsewhere."""
        local = [
            wait.request
            for wait in self._waits.values()
            if wait.request.recipient == session.id and wait.state == "admitted" and not wait.reply
        ]
        return local + remote_asks.read_by(self._store, session.id)

    def handles_owed(self, session: Session, peer_id: str) -> list[str]:
        """Of the asks that it has read, those on which that peer waits."""
        return [request.handle for request in self.read_by(session) if request.sender == peer_id]

    # What other parts report

    def unanswered(self, request: Row) -> None:
        if (wait := self._waits.get(request.id)) and not wait.reply:
            name = self._sessions[request.recipient].name
            cause = f"{name} read it, and ended its turn without a reply."
            fix = "Go on without it, or ask in other words. A late reply still arrives."
            self._give_up(wait, CommsError("TIMEOUT", cause, fix, reason="unanswered"))

    def moved(self, row: Row, state: str) -> None:
        """A message has changed state, which matters if it is a request or a reply."""
        if row.reply_to and (wait := self.settled_by(row)):
            self._mailbox.reserved.pop(row.seq, None)
            if state != "offered":
                self._end(wait)
        if row.ask and (wait := self._waits.get(row.id)) and not wait.reply:
            undo.assign(wait, "state", state)
            if state in ("held", "cancelled", "refused", "unconfirmed"):
                self._end(wait, self._futile(wait, replied=False))
            else:
                self._report(wait)

    def went_offline(self, peer: Session) -> None:
        for wait in self._open():
            asker = self._sessions[wait.request.sender]
            if wait.request.recipient == peer.id and peer.is_out_of_reach_of(asker):
                self._end(wait, _gone(peer))

    def paused(self, session: Session) -> None:
        for wait in self._open():
            if wait.request.sender == session.id:
                self._end(wait, CommsError("INTERRUPTED", "This session was paused."))

    def revoked(self, session_id: str, peer_id: str) -> None:
        for wait in self._open():
            if {wait.request.sender, wait.request.recipient} == {session_id, peer_id}:
                self._end(wait, CommsError("INTERRUPTED", "The contact was revoked."))

    def check_rings(self, asker: Session) -> None:
        """An ask from another machine may have crossed one of this session's on the way."""
        for wait in self._open():
            if wait.request.sender == asker.id and (reason := self._futile(wait, replied=False)):
                self._end(wait, reason)

    def now_blocked(self, session: Session) -> None:
        """It has begun another kind of wait, which may have closed a ring around an open ask."""
        for wait in self._open():
            request = wait.request
            ring = self.ring(self._sessions[request.sender], self._sessions[request.recipient])
            if ring and session in ring:
                self._end(wait, self.deadlock(ring, _RING))

    def _open(self) -> list[Wait]:
        return [wait for wait in self._waits.values() if wait.call]

    # Replies

    def _restore(self, request: Row, asker: str | None, timeout: float) -> None:
        wait = self._waits[request.id] = Wait(request, request.state)
        if not (watch := self._watches.on_exit(asker, self._end, wait)):
            return self._end(wait)
        seconds = max(RESUME_SECONDS, _remaining(request, timeout))
        wait.triggers = watch, self._cycle.later(seconds, self._end, wait)
        if reply := self._first_reply(request, "stored"):
            self._replied(reply)

    def _first_reply(self, request: Row, *states: str) -> Row | None:
        replies = rows.read(
            self._store,
            f"{WHOLE} WHERE exchange = :exchange AND seq > :seq AND reply_to = :id"
            " AND instr(:states, state) ORDER BY seq LIMIT 1",
            states=" ".join(states),
            exchange=request.exchange,
            seq=request.seq,
            id=request.id,
        )
        return replies[0] if replies else None

    def _replied(self, reply: Row) -> None:
        """A stored reply settles its wait: at once, or when its asker has reconnected."""
        wait = self._waits[reply.reply_to or ""]
        if reason := self._intake_held(wait):
            self._end(wait, reason)
        elif wait.call:
            call = self._settle(wait, reply)
            call.reply(Answer(reply=self._mailbox.offer(call, [reply])[0]))
        else:
            undo.assign(wait, "reply", reply.seq)
            self._mailbox.reserved[reply.seq] = reply.recipient

    def _settle(self, wait: Wait, reply: Row) -> Call:
        call = wait.call
        assert call
        undo.assign(wait, "reply", reply.seq)
        undo.assign(wait, "call", None)
        return call

    # Reasons to stop waiting

    def _futile(self, wait: Wait, replied: bool) -> CommsError | None:
        """Why there is no point in waiting."""
        asker, peer = self._sessions[wait.request.sender], self._sessions[wait.request.recipient]
        if wait.state == "held" and peer.machine:
            cause = "The person on that machine has to accept this contact, with comms approve."
            return CommsError("HELD", cause)
        if wait.state == "held":
            return CommsError("HELD", f"{peer.name} has not approved this contact; it is held.")
        if wait.state == "refused":
            return observed.refusal(self._store, wait.request)
        if wait.state == "unconfirmed":
            return observed.doubt(wait.request)
        if wait.state == "cancelled":
            return CommsError("INTERRUPTED", "The request was cancelled.", "Ask again if need be.")
        if (held := self._intake_held(wait)) or replied:
            return held
        if peer.is_out_of_reach_of(asker):
            return _gone(peer)
        if ring := self.ring(asker, peer):
            return self.deadlock(ring, _RING)
        return None

    def _intake_held(self, wait: Wait) -> CommsError | None:
        if hold := self._holds.of(self._sessions[wait.request.sender]):
            cause = f"The request was delivered, but here {intake.REASONS[hold]}."
            fix = Hint(
                "Any reply waits until the person resumes.",
                person="Any reply waits until you resume.",
            )
            return CommsError("INTERRUPTED", cause, fix)
        return None

    def deadlock(self, ring: list[Session], cause: str) -> CommsError:
        names = " → ".join(map(self._projection.for_session(ring[0]).label, ring))
        ids = [member.id for member in ring]
        fix = Hint("Take the mail that waits for you with {}, and answer it first.", Do("inbox"))
        if handles := self.handles_owed(ring[0], ring[-2].id):
            fix = Hint(
                "Answer the ask that waits for you first: {}", Do("reply", handles[0], "TEXT")
            )
        return CommsError("WOULD_DEADLOCK", f"{cause}: {names}.", fix, ring=ids)

    def ring(self, asker: Session, peer: Session) -> list[Session] | None:
        """The ring of blocked sessions that `asker` would close by waiting for `peer`."""
        if not asker.agent:
            return None
        paths, seen = [[asker, peer]], {peer}
        for path in paths:
            for awaited in self._awaited_by(path[-1]):
                if awaited is asker:
                    return [*path, asker]
                if awaited not in seen:
                    seen.add(awaited)
                    paths.append([*path, awaited])
        return None

    def _awaited_by(self, session: Session) -> Iterator[Session]:
        # Only an agent is blocked by its ask. A person or a program can answer meanwhile.
        if session.agent:
            for wait in self._open():
                if wait.request.sender == session.id:
                    yield self._sessions[wait.request.recipient]
        for others in self.other_waits:
            yield from others(session)

    def _set_alarm(self, at: float) -> None:
        if self._alarm:
            self._alarm.cancel()
        self._alarm_at = at
        self._alarm = self._cycle.later(at - time.monotonic() + 0.001, self._time_out)

    def _time_out(self) -> None:
        now, self._alarm_at = time.monotonic(), math.inf
        for wait in self._open():
            if wait.deadline <= now:
                cause = f"No reply came within {durations.in_prose(wait.timeout)}."
                self._give_up(wait, CommsError("TIMEOUT", cause))
        if deadlines := [wait.deadline for wait in self._open()]:
            self._set_alarm(min(deadlines))

    def _give_up(self, wait: Wait, reason: CommsError) -> None:
        """The peer may have answered in a message of its own, or under an older handle."""
        other = self._store.one(
            f"SELECT id FROM messages INDEXED BY waiting WHERE {rows.WAITING}"
            " AND recipient = :asker AND state = 'stored' AND seq > :seq AND sender = :peer",
            asker=wait.request.sender,
            peer=wait.request.recipient,
            seq=wait.request.seq,
        )
        if other:
            reason.message += f" The peer has sent other mail since, {other[0]}."
            reason.hint = Hint("That may be the answer: take it with {}.", Do("inbox"))
            reason.details["mail"] = other[0]
        self._end(wait, reason)

    def _report(self, wait: Wait) -> None:
        if wait.call and wait.progress:
            receipt = self._mailbox.receipt(wait.request, wait.state)
            wait.call.progress(peer=wait.request.recipient, receipt=receipt)

    def _end(self, wait: Wait, reason: CommsError | None = None) -> None:
        """Forget the wait. A reply that it had reserved goes to ordinary intake."""
        del self._waits[wait.request.id]
        self._store.write("DELETE FROM asks WHERE seq = :seq", seq=wait.request.seq)
        for trigger in wait.triggers:
            trigger.cancel()
        if wait.reply and self._mailbox.reserved.pop(wait.reply, None):
            self._mailbox.recheck(wait.request.sender)
        if wait.call and reason:
            reason.details |= {"id": wait.request.id, "state": wait.state}
            wait.call.fail(reason)


def _remaining(request: Row, timeout: float) -> float:
    """Whatever the clock did since the request was stored, between nothing and the whole."""
    return min(timeout, max(0.0, request.stored_at + timeout - time.time()))


def _gone(peer: Session) -> CommsError:
    cause = f"{peer.name} went offline. The request stays stored."
    fix = Hint(
        "Do not resend: a reply can come when it is back.",
        person="A reply can come when it is back.",
    )
    return CommsError("PEER_OFFLINE", cause, fix)
