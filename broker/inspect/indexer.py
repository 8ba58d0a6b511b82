"""Keeps the search index and the list of exchanges, in small steps and off the send path.

While mail flows, it takes one step now and then. When the broker is quiet, or a view waits for the
index, it takes one in every cycle.
"""

from collections.abc import Callable

from ..mail.mailbox import Mailbox
from ..server.connection import Call
from ..server.cycle import Cycle, Trigger
from ..store.database import Store
from ..store.undo import Undoable, UndoableDict

_STEP_MESSAGES, _STEP_BYTES = 500, 256 << 10
_PAUSE_SECONDS = 0.5
# The starts of two statements: to add messages to the search, and to count exchanges afresh.
INDEXED = (
    "INSERT INTO search (rowid, subject, refs, text)"
    " SELECT seq, subject, refs, text FROM messages WHERE"
)
EXCHANGES = (
    "INSERT INTO exchanges SELECT exchange, sender, recipient, max(seq), count(*)"
    " FROM messages WHERE seq <= (SELECT seq FROM indexed)"
)


class Indexer(Undoable):
    def __init__(self, store: Store, cycle: Cycle, mailbox: Mailbox) -> None:
        self._store, self._cycle, self._mailbox = store, cycle, mailbox
        self.done: int = store.one("SELECT seq FROM indexed")[0]
        self._waiters: UndoableDict[Call, tuple[int, Callable[[], object]]] = UndoableDict()
        self._timer: Trigger | None = None
        self._seen = mailbox.last_seq

    def when_current(self, call: Call, handler: Callable[[], object]) -> None:
        """Run the call's handler once every message stored so far is indexed."""
        if self.done >= self._mailbox.last_seq:
            return call.run(handler)
        call.if_unsaved = handler  # a view that lacks the latest is better than none
        call.park(lambda: self._waiters.pop(call))
        self._waiters[call] = self._mailbox.last_seq, handler
        self._tick()

    def schedule(self) -> None:
        """Runs at the end of each cycle."""
        if not self._timer and self.done < self._mailbox.last_seq:
            self._again(_PAUSE_SECONDS)

    def _again(self, seconds: float) -> None:
        self._seen = self._mailbox.last_seq
        self._timer = self._cycle.later(seconds, self._tick)

    def _tick(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        self._step()
        for call, (needed, handler) in list(self._waiters.items()):
            if needed <= self.done:
                del self._waiters[call]
                call.run(handler)
        quiet = self._seen == self._mailbox.last_seq
        if self.done < self._mailbox.last_seq and (quiet or self._waiters):
            self._again(0)

    def _step(self) -> None:
        last, total = self._mailbox.last_seq, 0
        query = "SELECT seq, size FROM messages WHERE seq > :done ORDER BY seq LIMIT :most"
        for seq, size in self._store.read(query, done=self.done, most=_STEP_MESSAGES).fetchall():
            last, total = seq, total + size
            if total >= _STEP_BYTES:
                break
        if last <= self.done:
            return
        new = "seq > :done AND seq <= :last"
        span = {"done": self.done, "last": last}
        self._store.write(f"{INDEXED} {new}", **span)
        self._store.write(
            "INSERT INTO exchanges SELECT exchange, sender, recipient, seq, 1"
            f" FROM messages WHERE {new}"
            " ON CONFLICT DO UPDATE SET latest = excluded.latest, count = count + 1",
            **span,
        )
        self._store.write("UPDATE indexed SET seq = :last", last=last)
        self.done = last
