"""What happens when a model stops with an ask that it has read and not answered.

At its first stop it is reminded. At its second, the asker is told, and need not wait out its
timeout. `messages.stops` counts these, so that a restart neither reminds again nor forgets.
"""

from ..consent.holds import Holds
from ..server.cycle import Cycle
from ..server.events import Event
from ..server.session import Session
from ..sessions.directory import Directory
from ..store.database import Store
from ..store.undo import UndoableDict
from . import rows
from .asks import Asks
from .rows import REMINDED, UNANSWERED, Row


class Reminders:
    def __init__(
        self, store: Store, cycle: Cycle, directory: Directory, holds: Holds, asks: Asks
    ) -> None:
        self._store, self._sessions, self._holds = store, directory.sessions, holds
        self._asks = asks
        self.unanswered: Event[Row] = Event(cycle)  # a request that its agent has left
        # Read asks from other machines, whose waits are with their own brokers: by ID.
        self._remote: UndoableDict[str, Row] = UndoableDict()

    def moved(self, row: Row, state: str) -> None:
        if not row.ask or state != "admitted":
            return
        if self._sessions[row.sender].machine and self._sessions[row.recipient].agent:
            self._remote[row.id] = row.bare()

    def stopped(self, session: Session, can_remind: bool) -> list[str]:
        """The handles of the asks to remind its model of."""
        # Pause and the loop guard hold every wake, and a reminder is one.
        can_remind = can_remind and not self._holds.of(session)
        handles = []
        for request in self._asks.read_by(session) + self._remote_asks(session):
            if can_remind and rows.stops(self._store, request) < REMINDED:
                self._count(request, REMINDED)
                handles.append(request.handle)
            else:
                self._count(request, UNANSWERED)
                self._remote.pop(request.id, None)
                self.unanswered.emit(request)
        return handles

    def _remote_asks(self, session: Session) -> list[Row]:
        open_asks = []
        for request in list(self._remote.values()):
            if request.recipient != session.id:
                continue
            if self._is_settled(request):
                del self._remote[request.id]
            else:
                open_asks.append(request)
        return open_asks

    def _is_settled(self, request: Row) -> bool:
        """Whether it has a reply, or was pruned."""
        found = self._store.one(
            "SELECT EXISTS (SELECT 1 FROM messages WHERE exchange = :exchange AND reply_to = :id)"
            " OR NOT EXISTS (SELECT 1 FROM messages WHERE id = :id)",
            exchange=request.exchange,
            id=request.id,
        )
        return bool(found[0])

    def _count(self, request: Row, stops: int) -> None:
        query = "UPDATE messages SET stops = :stops WHERE seq = :seq"
        self._store.write(query, stops=stops, seq=request.seq)
