"""The calls that wait for mail.

They are served at the end of a cycle, so one answer carries all that came during it. When nothing
is queued ahead, a new message is claimed for its taker in the very statement that stores it.
"""

from dataclasses import dataclass, field

from comms.protocol.operations.mail import Taken
from comms.protocol.records import Message

from ..consent.holds import Holds
from ..server.connection import Call
from ..server.cycle import Cycle, Trigger
from ..server.session import Session
from ..store import undo
from ..store.undo import UndoableDict
from .mailbox import BATCH_BYTES, Mailbox
from .rows import Row


@dataclass(eq=False, slots=True)
class Taker:
    """A call that waits for mail. Change it through `undo`."""

    call: Call
    limit: int
    drained: bool  # nothing is queued, so new mail can be claimed as it is stored
    timer: Trigger | None = None
    messages: list[Message] = field(default_factory=list)
    size: int = 0


class Takers:
    def __init__(self, cycle: Cycle, holds: Holds, mailbox: Mailbox) -> None:
        self._cycle, self._holds, self._mailbox = cycle, holds, mailbox
        self._takers: UndoableDict[str, tuple[Taker, ...]] = UndoableDict()  # by session
        self._due: UndoableDict[str, None] = UndoableDict()  # sessions whose takers to look at

    def put(self, row: Row) -> None:
        """Store a new message for its recipient's receiver."""
        taker = self._ready_taker(row)
        if not taker:
            return self._mailbox.put_queued(row)
        taker.messages.append(self._mailbox.put_claimed(row, taker.call))
        undo.on_rollback(taker.messages.pop)
        undo.assign(taker, "size", taker.size + row.size)
        if row.recipient not in self._due:
            self._due[row.recipient] = None

    def recheck(self, session_id: str) -> None:
        for taker in self._takers.get(session_id, ()):
            undo.assign(taker, "drained", False)
            self._due[session_id] = None

    def is_listening(self, session: Session) -> bool:
        """Whether one of its connections waits for mail, or has some in hand."""
        return bool(self._takers.get(session.id)) or self._mailbox.has_claims(session)

    def await_mail(self, call: Call, limit: int, seconds: float | None) -> None:
        """Park the call until there is mail, or for that long."""
        session = call.session
        taker = Taker(call, limit, drained=not session.waiting)
        call.park(lambda: self._dismiss(taker))
        if seconds is not None:
            taker.timer = self._cycle.later(seconds, self._answer, taker)
        self._takers[session.id] = (*self._takers.get(session.id, ()), taker)
        if not taker.drained:
            self._due[session.id] = None

    def serve(self) -> None:
        """Runs at the end of a cycle, so that mail is claimed in the transaction that stores it."""
        while self._due:
            session_id = next(iter(self._due))
            del self._due[session_id]
            for taker in self._takers.get(session_id, ()):
                if not (
                    taker.messages or taker.drained or self._mailbox.sleeps_on(taker.call.session)
                ):
                    # A hold can end unannounced, by an edit of the config, with mail still queued.
                    undo.assign(taker, "drained", not self._holds.of(taker.call.session))
                    undo.assign(taker, "messages", self._mailbox.take(taker.call, taker.limit))
                if not taker.messages:
                    break
                self._answer(taker)

    def _answer(self, taker: Taker) -> None:
        self._dismiss(taker)
        taker.call.reply(Taken(messages=taker.messages))

    def _dismiss(self, taker: Taker) -> None:
        session_id = taker.call.session.id
        self._takers[session_id] = tuple(t for t in self._takers[session_id] if t is not taker)
        if taker.timer:
            taker.timer.cancel()

    def _ready_taker(self, row: Row) -> Taker | None:
        """The taker that can have this new message at once, with none left behind it."""
        takers = self._takers.get(row.recipient)
        if not takers or row.state != "stored":
            return None
        taker = takers[0]
        if row.quiet and taker.call.session.agent:
            return None
        has_room = len(taker.messages) < taker.limit and taker.size < BATCH_BYTES
        if taker.drained and has_room and not self._holds.of(taker.call.session):
            return taker
        return None
