"""Keeps the search index and the list of exchanges, in small steps and off the send path."""

from collections.abc import Callable

from ..mail.mailbox import Mailbox
from ..server.connection import Call
from ..server.turn import Turn
from ..store.database import Store

_STEP_MESSAGES, _STEP_BYTES = 500, 1 << 20
_PAUSE_SECONDS = 0.5


class Indexer:
    def __init__(self, store: Store, turn: Turn, mailbox: Mailbox) -> None:
        self._store, self._turn, self._mailbox = store, turn, mailbox
        self.done: int = store.one("SELECT seq FROM indexed")[0]
        self._waiters: dict[Call, tuple[int, Callable[[], object]]] = {}
        self._cancel: Callable[[], None] | None = None
        self._seen = mailbox.last_seq
        turn.before_commit.append(self._schedule)

    def when_current(self, call: Call, handler: Callable[[], object]) -> object:
        """Run the call's handler once every message stored so far is indexed."""
        if self.done < self._mailbox.last_seq:
            self._step()
        if self.done >= self._mailbox.last_seq:
            return handler()
        self._waiters[call] = self._mailbox.last_seq, handler
        call.park(lambda: self._waiters.__delitem__(call))
        self._again(0)
        return None

    def _schedule(self) -> None:
        if not self._cancel and self.done < self._mailbox.last_seq:
            self._again(_PAUSE_SECONDS)

    def _again(self, seconds: float) -> None:
        if self._cancel:
            self._cancel()
        self._seen = self._mailbox.last_seq
        self._cancel = self._turn.later(seconds, self._tick).cancel

    def _tick(self) -> None:
        self._cancel = None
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
        query = "SELECT seq, size FROM messages WHERE seq > ? ORDER BY seq LIMIT ?"
        for seq, size in self._store.read(query, (self.done, _STEP_MESSAGES)).fetchall():
            last, total = seq, total + size
            if total >= _STEP_BYTES:
                break
        if last <= self.done:
            return
        new, span = "FROM messages WHERE seq > ? AND seq <= ?", (self.done, last)
        self._store.write(
            "INSERT INTO search (rowid, subject, refs, text)"
            f" SELECT seq, subject, refs, text {new}",
            span,
        )
        self._store.write(
            f"INSERT INTO exchanges SELECT exchange, sender, recipient, seq, 1 {new}"
            " ON CONFLICT DO UPDATE SET latest = excluded.latest, count = count + 1",
            span,
        )
        self._store.write("UPDATE indexed SET seq = ?", (last,))
        self.done = last
