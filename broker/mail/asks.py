"""Asks that wait: each ends with one reply or one reason.

A wait is stored until its reply is admitted, so that a new broker keeps the reply from the
session's receiver while the asker reconnects.
"""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from comms.protocol import intake
from comms.protocol.errors import CommsError

from ..server.connection import Call
from ..sessions.directory import Session
from .messages import BARE, WHOLE, Row, find

if TYPE_CHECKING:
    from ..core import Core

RESUME_SECONDS = 5.0  # the least that a new broker keeps a reply for an asker to come back


@dataclass(eq=False, slots=True)
class Wait:
    request: Row
    state: str
    call: Call | None = None  # None after a restart, and once the reply is on its way
    progress: bool = False
    reply: int | None = None
    timeout: float = 0.0
    deadline: float = math.inf  # on the monotonic clock
    cleanups: list[Callable[[], None]] = field(default_factory=list)


class Asks:
    def __init__(self, core: Core) -> None:
        self._core, self._store, self._mailbox = core, core.store, core.mailbox
        self._sessions = core.directory.sessions
        self._waits: dict[str, Wait] = {}
        # One timer serves all waits: most end long before it rings, and so never touch it.
        self._alarm: asyncio.Handle | None = None
        self._alarm_at = math.inf
        for seq, asker, timeout in self._store.read("SELECT * FROM asks").fetchall():
            request = find(self._store, "seq", seq, BARE)
            assert request
            self._restore(request, asker, timeout)

    def wait(self, call: Call, request: Row, timeout: float, progress: bool, again: bool) -> None:
        """Park the call until its ask ends. `again`: the request was stored by an earlier call."""
        if earlier := self._waits.get(request.id):
            self._end(earlier, CommsError("INTERRUPTED", "Another call took over this ask."))
        state = self._mailbox.state_of(request)
        wait = self._waits[request.id] = Wait(request, state, call, progress)
        self._store.write(
            "REPLACE INTO asks VALUES (?, ?, ?)", (request.seq, call.connection.process, timeout)
        )
        call.park(lambda: self._end(wait))
        reply = self._first_reply(request) if again else None
        if reason := self._futile(wait, replied=reply is not None):
            return self._end(wait, reason)
        if reply:
            return self.replied(reply)
        wait.timeout, wait.deadline = timeout, time.monotonic() + _remaining(request, timeout)
        if wait.deadline < self._alarm_at:
            self._set_alarm(wait.deadline)
        self._report(wait)

    def put_reply(self, reply: Row) -> None:
        """Store a new reply, for the ask that it settles if there is one."""
        wait = self._waits.get(reply.reply_to or "")
        if wait and (call := wait.call) and reply.state == "stored" and not self._intake_held(wait):
            wait.reply, wait.call = reply.seq, None
            call.reply({"reply": self._mailbox.put_claimed(reply, call)})
        else:
            self._mailbox.put(reply, awaited=bool(wait and not wait.reply))
            self.replied(reply)

    def replied(self, reply: Row) -> None:
        wait = self._waits.get(reply.reply_to or "")
        if not wait or wait.reply or reply.state != "stored":
            return
        if reason := self._intake_held(wait):
            return self._end(wait, reason)
        wait.reply = reply.seq
        if call := wait.call:
            wait.call = None
            self._clean(wait)
            call.reply({"reply": self._mailbox.offer(call, [reply])[0]})
        else:
            self._mailbox.reserved[reply.seq] = reply.recipient

    def settled_by(self, reply: Row) -> Wait | None:
        wait = self._waits.get(reply.reply_to or "")
        return wait if wait and wait.reply == reply.seq else None

    def moved(self, row: Row, state: str) -> None:
        """A request or a reply has changed state."""
        if wait := self.settled_by(row):
            self._mailbox.reserved.pop(row.seq, None)
            if state != "offered":
                self._end(wait)
        if (wait := self._waits.get(row.id)) and not wait.reply:
            wait.state = state
            if state in ("held", "cancelled"):
                self._end(wait, self._futile(wait, replied=False))
            else:
                self._report(wait)

    def went_offline(self, peer: Session) -> None:
        for wait in self._open(lambda request: request.recipient == peer.id):
            self._end(wait, _gone(peer))

    def interrupt(self, session_id: str, peer_id: str | None, why: str) -> None:
        """End the session's waits: all of them, or those for one peer."""
        for wait in self._open(lambda r: r.sender == session_id and peer_id in (None, r.recipient)):
            self._end(wait, CommsError("INTERRUPTED", why))

    def _open(self, which: Callable[[Row], bool]) -> list[Wait]:
        return [wait for wait in self._waits.values() if wait.call and which(wait.request)]

    def _restore(self, request: Row, asker: str | None, timeout: float) -> None:
        wait = self._waits[request.id] = Wait(request, request.state)
        if not (unwatch := self._core.exits.watch(asker, lambda: self._end(wait))):
            return self._end(wait)
        seconds = max(RESUME_SECONDS, _remaining(request, timeout))
        wait.cleanups += [unwatch, self._core.turn.later(seconds, self._end, wait).cancel]
        if reply := self._first_reply(request):
            self.replied(reply)

    def _first_reply(self, request: Row) -> Row | None:
        row = self._store.one(
            f"{WHOLE} WHERE exchange = ? AND seq > ? AND reply_to = ? AND +state = 'stored'"
            " ORDER BY seq",
            (request.exchange, request.seq, request.id),
        )
        return Row._make(row) if row else None

    def _futile(self, wait: Wait, replied: bool) -> CommsError | None:
        """Why there is no point in waiting."""
        peer = self._sessions[wait.request.recipient]
        if wait.state == "held":
            return CommsError("HELD", f"{peer.name} has not approved this contact; it is held.")
        if wait.state == "cancelled":
            return CommsError("INTERRUPTED", "The request was cancelled.", "Ask again if need be.")
        if (held := self._intake_held(wait)) or replied:
            return held
        if peer.presence == "offline":
            return _gone(peer)
        if ring := self._ring(self._sessions[wait.request.sender], peer):
            names = " → ".join(self._core.view_of(ring[0]).label(member) for member in ring)
            cause = f"The request was delivered, but waiting would close a ring of asks: {names}."
            return CommsError("WOULD_DEADLOCK", cause, ring=[member.id for member in ring])
        return None

    def _intake_held(self, wait: Wait) -> CommsError | None:
        if hold := self._mailbox.hold(self._sessions[wait.request.sender]):
            cause = f"The request was delivered, but here {intake.REASONS[hold]}."
            return CommsError("INTERRUPTED", cause, "Any reply waits until the person resumes.")
        return None

    def _ring(self, asker: Session, peer: Session) -> list[Session] | None:
        """The ring of blocked agents that `asker` would close by waiting for `peer`."""
        if not (asker.agent and peer.agent):
            return None
        paths, seen = [[asker, peer]], {peer}
        for path in paths:
            for wait in self._waits.values():
                if wait.call and wait.request.sender == path[-1].id:
                    awaited = self._sessions[wait.request.recipient]
                    if awaited is asker:
                        return [*path, asker]
                    if awaited.agent and awaited not in seen:
                        seen.add(awaited)
                        paths.append([*path, awaited])
        return None

    def _report(self, wait: Wait) -> None:
        if wait.call and wait.progress:
            receipt = self._core.receipt(wait.request, wait.state)
            wait.call.progress(peer=wait.request.recipient, receipt=receipt)

    def _set_alarm(self, at: float) -> None:
        if self._alarm:
            self._alarm.cancel()
        self._alarm_at = at
        self._alarm = self._core.turn.later(at - time.monotonic() + 0.001, self._time_out)

    def _time_out(self) -> None:
        now, self._alarm_at = time.monotonic(), math.inf
        for wait in [w for w in self._waits.values() if w.call and w.deadline <= now]:
            self._end(wait, CommsError("TIMEOUT", f"No reply came within {wait.timeout:g} s."))
        if deadlines := [wait.deadline for wait in self._waits.values() if wait.call]:
            self._set_alarm(min(deadlines))

    def _clean(self, wait: Wait) -> None:
        while wait.cleanups:
            wait.cleanups.pop()()

    def _end(self, wait: Wait, reason: CommsError | None = None) -> None:
        """Forget the wait. A reply that it had reserved goes to ordinary intake."""
        del self._waits[wait.request.id]
        self._store.write("DELETE FROM asks WHERE seq = ?", (wait.request.seq,))
        self._clean(wait)
        if wait.reply and self._mailbox.reserved.pop(wait.reply, None):
            self._mailbox.stir(wait.request.sender)
        if wait.call and reason:
            reason.details |= {"id": wait.request.id, "state": wait.state}
            wait.call.fail(reason)


def _remaining(request: Row, timeout: float) -> float:
    """Whatever the clock did since the request was stored, between nothing and the whole."""
    return min(timeout, max(0.0, request.stored_at + timeout - time.time()))


def _gone(peer: Session) -> CommsError:
    cause = f"{peer.name} went offline. The request stays stored."
    return CommsError("PEER_OFFLINE", cause, "Do not resend: a reply can come when it is back.")
