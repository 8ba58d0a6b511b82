"""Agents' turns, as their hosts report them, and the calls that wait for one to end.

A pulse may be dropped, so nothing here rests on one. Each start and end is a committed call, and
the ends are counted. A waiting client is told the count, and gives it back when it repeats its
call, so it cannot miss an end that came while it was reconnecting.

When a model stops, `Reminders` may have something to tell it. Then its turn goes on.

A worker's turn is one generation, from when it is queued until its result is stored. The broker
knows of both, so neither rests on its supervisor, which comes later and may be killed.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields

from comms.protocol import durations, limits
from comms.protocol.errors import CommsError
from comms.protocol.operations import Done
from comms.protocol.operations.turns import (
    Awaited,
    EndTurn,
    Idle,
    ListAwaited,
    StartTurn,
    TurnEnd,
    WaitIdle,
)

from ..consent.projection import Projection
from ..server.connection import Call
from ..server.cycle import Cycle, Trigger
from ..server.events import Event
from ..server.router import handles
from ..server.session import Session
from ..sessions.directory import ID_PREFIX
from ..store.database import Store, Table
from ..store.undo import Undoable, UndoableDict
from .asks import Asks
from .mailbox import Mailbox
from .reminders import Reminders

_PLAIN_MCP = "mcp"  # the kind of an agent whose host has no hooks


@dataclass(eq=False, slots=True)
class Turn(Undoable):
    """A session's latest turn: the columns of `turns`."""

    session: str
    running: bool = False
    ended: int = 0  # how many have ended
    began_after: int = 0  # the home's last message when it began
    stop_key: str = ""  # of the model's latest stop
    reminded: str = ""  # the handles that this stop was answered with, between spaces


_TURNS = Table("turns", [field.name for field in fields(Turn)])


@dataclass(eq=False, slots=True)
class _Waiter:
    peer: Session
    timer: Trigger


class Turns:
    def __init__(
        self,
        store: Store,
        cycle: Cycle,
        projection: Projection,
        mailbox: Mailbox,
        asks: Asks,
        reminders: Reminders,
        is_at_work: Callable[[str], bool],
    ) -> None:
        self._store, self._cycle, self._projection = store, cycle, projection
        self._mailbox, self._asks, self._reminders = mailbox, asks, reminders
        self._directory = projection.directory
        self.ended: Event[Session] = Event(cycle)
        self._is_at_work = is_at_work  # of a worker: whether it is queued or running
        self._turns: UndoableDict[str, Turn] = UndoableDict()
        self._waiters: UndoableDict[Call, _Waiter] = UndoableDict()
        for columns in store.read(f"SELECT {_TURNS.columns} FROM turns").fetchall():
            self._restore(Turn(*columns))

    # What a host reports

    @handles(StartTurn)
    def start(self, call: Call, _: StartTurn) -> Done:
        turn = self._turn_of(call.session)
        if not turn.running:
            turn.running, turn.began_after = True, self._mailbox.last_seq
            self._store.replace(_TURNS, turn)
            self._directory.show_activity(turn.session, True, None)
        return Done()

    @handles(EndTurn)
    def end(self, call: Call, end: EndTurn) -> TurnEnd:
        session, turn = call.session, self._turn_of(call.session)
        repeated = end.key == turn.stop_key
        if (repeated or end.interrupted) and not turn.running:
            self._directory.show_activity(session.id, False, None)
            return TurnEnd(remind=[])
        if not repeated:
            owed = [] if end.interrupted else self._reminders.stopped(session, end.can_remind)
            turn.stop_key, turn.reminded = end.key, " ".join(owed)
        turn.running = bool(turn.reminded)
        if not turn.running and session.kind != "worker":
            self._finish(session, turn)
        self._store.replace(_TURNS, turn)
        return TurnEnd(remind=turn.reminded.split())

    def worker_ended(self, worker_id: str) -> None:
        worker = self._directory.sessions[worker_id]
        turn = self._turn_of(worker)
        turn.running = False
        self._finish(worker, turn)
        self._store.replace(_TURNS, turn)

    def _finish(self, session: Session, turn: Turn) -> None:
        turn.ended += 1
        self._directory.show_activity(session.id, False, None)
        for call in self._waiting_for(session):
            if self._about_to_wake(session, turn, call):
                call.progress(peer=session.id, since=turn.ended)
            else:
                self._leave(call)
                call.reply(self._idle(call, session, already=False))
        self.ended.emit(session)

    def _turn_of(self, session: Session) -> Turn:
        return self._turns.setdefault(session.id, Turn(session.id))

    def _restore(self, turn: Turn) -> None:
        if not (session := self._directory.sessions.get(turn.session)):
            self._store.write("DELETE FROM turns WHERE session = :id", id=turn.session)
            return
        self._turns[turn.session] = turn
        if session.presence == "offline":
            self.went_offline(session)
        else:
            self._directory.show_activity(session.id, bool(turn.running), None)

    # Waiting

    @handles(WaitIdle)
    def wait(self, call: Call, wait: WaitIdle) -> Idle | None:
        limits.check_timeout(wait.timeout)
        peer = self._peer(call, wait)
        turn = self._turns.get(peer.id) or Turn(peer.id)
        running = self._is_at_work(peer.id) if peer.kind == "worker" else turn.running
        busy = running or self._about_to_wake(peer, turn, call)
        missed = wait.since is not None and turn.ended > wait.since
        if missed and (running or not busy):
            return self._idle(call, peer, already=False)
        if peer.presence == "offline" and peer.kind != "worker":
            raise CommsError("PEER_OFFLINE", f"{peer.name} is offline.", "Wait once it is back.")
        if not busy:
            return self._idle(call, peer, already=True)
        me = call.connection.session
        if me and (ring := self._asks.ring(me, peer)):
            raise self._asks.deadlock(ring, "Waiting would close a ring")
        call.park(lambda: self._leave(call))
        timer = self._cycle.later(wait.timeout, self._time_out, call, wait.timeout)
        self._waiters[call] = _Waiter(peer, timer)
        call.progress(peer=peer.id, since=turn.ended)
        return None

    @handles(ListAwaited)
    def awaited(self, call: Call, _: ListAwaited) -> Awaited:
        return Awaited(handles=[request.handle for request in self._asks.read_by(call.session)])

    def awaited_by(self, session: Session) -> list[Session]:
        """The peers that an agent is blocked on here, for finding rings."""
        if not session.agent:
            return []
        waiters = self._waiters.items()
        return [waiter.peer for call, waiter in waiters if call.connection.session is session]

    def went_offline(self, peer: Session) -> None:
        if (turn := self._turns.get(peer.id)) and turn.running:
            turn.running, turn.reminded = False, ""
            self._store.replace(_TURNS, turn)
        if peer.kind == "worker":
            return  # its generation gets an end, whatever became of its supervisor
        for call in self._waiting_for(peer):
            cause = f"{peer.name} went offline before its turn ended."
            self._fail(call, CommsError("PEER_OFFLINE", cause, "Look at what it left undone."))

    def contact_changed(self, session_id: str, peer_id: str) -> None:
        for call, waiter in list(self._waiters.items()):
            concerned = waiter.peer.id in (session_id, peer_id)
            if concerned and not self._may_wait(call, waiter.peer):
                cause = "The contact was revoked."
                self._fail(call, CommsError("INTERRUPTED", cause, "Do not wait for it again."))

    def _peer(self, call: Call, wait: WaitIdle) -> Session:
        viewer = self._projection.of(call)
        to = ID_PREFIX + wait.pinned if wait.pinned else wait.peer
        peer = viewer.resolve(to) if viewer.me else viewer.resolve_to_look(to)
        label = viewer.label(peer)
        if not self._may_wait(call, peer):
            cause = f"Only a person or a contact can wait for {label}."
            raise CommsError("APPROVAL_REQUIRED", cause, "Send it a message, to make it a contact.")
        if peer.machine:
            cause = f"{label} is on another machine, which does not report its turns."
            raise CommsError("BAD_INPUT", cause, "Ask it to reply when it is done.")
        if peer.id in self._turns or peer.kind == "worker":
            return peer
        # With no report, "idle" is true only of an agent whose host has yet to start a turn.
        if not peer.agent or peer.kind == _PLAIN_MCP:
            cause = f"{label} does not report turns, as only agents in a known host do."
            raise CommsError("BAD_INPUT", cause, "Ask it, and wait for its reply.")
        return peer

    def _may_wait(self, call: Call, peer: Session) -> bool:
        """When a session works is its own affair, as in `peers`."""
        viewer = self._projection.of(call)
        if viewer.human or not viewer.me:
            return viewer.human
        stance = self._projection.contacts.stance(peer.id, viewer.me.id)
        return viewer.knows(peer) and stance != "revoked"

    def _about_to_wake(self, peer: Session, turn: Turn, call: Call) -> bool:
        """Whether the waiter's own mail has yet to start a turn, as after `send && wait`.

        Mail that was there when the latest turn began has had its chance.
        """
        me = call.connection.session
        if peer.kind == "worker":
            return False  # mail that revives one has queued its generation already
        if not me or not peer.wakes or self._projection.holds.of(peer):
            return False
        return self._mailbox.has_waking(peer, me, after=turn.began_after)

    def _waiting_for(self, peer: Session) -> list[Call]:
        return [call for call, waiter in self._waiters.items() if waiter.peer is peer]

    def _idle(self, call: Call, peer: Session, already: bool) -> Idle:
        return Idle(peer=self._projection.of(call, piped=True).who(peer.id), already=already)

    def _time_out(self, call: Call, timeout: float) -> None:
        name = self._waiters[call].peer.name
        cause = f"{name} did not end a turn within {durations.in_prose(timeout)}."
        self._fail(call, CommsError("TIMEOUT", cause, "Wait again, or see what it is doing."))

    def _fail(self, call: Call, error: CommsError) -> None:
        self._leave(call)
        call.fail(error)

    def _leave(self, call: Call) -> None:
        self._waiters.pop(call).timer.cancel()
