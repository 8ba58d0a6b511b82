"""What happens when a model stops with an ask that it has read and not answered.

At its first stop it is reminded. At its second, the asker is told, and need not wait out its
timeout. `messages.stops` counts these, so that a restart neither reminds again nor forgets.
"""

from ..consent.holds import Holds
from ..server.cycle import Cycle
from ..server.events import Event
from ..server.session import Session
from ..store.database import Store
from . import rows
from .asks import Asks
from .rows import REMINDED, UNANSWERED, Row


class Reminders:
    def __init__(self, store: Store, cycle: Cycle, holds: Holds, asks: Asks) -> None:
        self._store = store
        self._holds = holds
        self._asks = asks
        self.unanswered: Event[Row] = Event(cycle)  # a request that its agent has left

    def stopped(self, session: Session, can_remind: bool) -> list[str]:
        """The handles of the asks to remind its model of."""
        # Pause and the loop guard hold every wake, and a reminder is one.
        can_remind = can_remind and not self._holds.of(session)
        handles = []
        for request in self._asks.read_by(session):
            if can_remind and rows.stops(self._store, request) < REMINDED:
                self._count(request, REMINDED)
                handles.append(request.handle)
            else:
                self._count(request, UNANSWERED)
                self.unanswered.emit(request)
        return handles

    def _count(self, request: Row, stops: int) -> None:
        query = "UPDATE messages SET stops = :stops WHERE seq = :seq"
        self._store.write(query, stops=stops, seq=request.seq)
