"""Pruning. Waiting mail stays, and so does enough of each message for its handle to work."""

import contextlib
import os
from collections.abc import Callable, Iterable

from comms.system import uncertain
from comms.system.home import Home

from ..mail.rows import STUB, WAITING
from ..server.changes import Changes
from ..server.cycle import Cycle
from ..server.events import Event
from ..sessions.directory import Directory
from ..store import undo
from ..store.database import Store
from .indexer import Indexer

_STEP = 1_000


class History:
    def __init__(
        self,
        home: Home,
        store: Store,
        cycle: Cycle,
        changes: Changes,
        directory: Directory,
        indexer: Indexer,
    ) -> None:
        self._home, self._store, self._changes = home, store, changes
        self._directory, self._indexer = directory, indexer
        # Other parts add to these: the sessions that they still name, and queries for the seqs of
        # the messages that they still need.
        self.needed_sessions: list[Callable[[], Iterable[str]]] = []
        self.needed_messages = ["SELECT seq FROM asks"]
        self.swept: Event[float] = Event(cycle)  # all messages before that time are pruned

    def prunable(self) -> str:
        """The end of a query for the messages that ended by `:before` and that nothing needs."""
        needed = " UNION ".join(self.needed_messages)
        return f"FROM messages WHERE ended_at <= :before AND seq NOT IN ({needed})"

    def prune(self, before: float) -> tuple[int, bool]:
        """Drop one step's worth of history. Returns how many messages went, and if more can."""
        found = self._store.read(
            f"SELECT seq, exchange {self.prunable()} AND seq <= :indexed"
            f" ORDER BY seq LIMIT {_STEP}",
            before=before,
            indexed=self._indexer.done,
        ).fetchall()
        self._drop([seq for seq, _ in found], {exchange for _, exchange in found})
        if len(found) < _STEP:
            self._sweep(before)
        self._changes.touch()
        return len(found), len(found) == _STEP

    def _drop(self, seqs: list[int], exchanges: set[int]) -> None:
        store, one = self._store, "FROM messages WHERE seq = :seq"
        each_message = [{"seq": seq} for seq in seqs]
        store.write_many(f"INSERT INTO pruned SELECT {STUB} {one}", each_message)
        store.write_many(
            "INSERT INTO search (search, rowid, subject, refs, text)"
            f" SELECT 'delete', seq, subject, refs, text {one}",
            each_message,
        )
        store.write_many(f"DELETE {one}", each_message)
        each_exchange = [{"exchange": exchange} for exchange in exchanges]
        store.write_many("DELETE FROM exchanges WHERE id = :exchange", each_exchange)
        store.write_many(
            "INSERT INTO exchanges SELECT exchange, sender, recipient, max(seq), count(*)"
            " FROM messages WHERE exchange = :exchange AND seq <= (SELECT seq FROM indexed)"
            " GROUP BY exchange",
            each_exchange,
        )
        store.write(
            f"UPDATE messages INDEXED BY waiting SET context_lost = 1 WHERE {WAITING}"
            " AND reply_to IN (SELECT id FROM pruned)"
        )

    def _sweep(self, before: float) -> None:
        """Drop old notes of failed sends, and offline sessions that nothing names any more."""
        self._store.write("DELETE FROM rejections WHERE at <= :before", before=before)
        undo.on_commit(self._drop_notes, before)
        self.swept.emit(before)
        needed = self._named_sessions()
        for session in list(self._directory.sessions.values()):
            if session.is_prunable and session.seen_at <= before and session.id not in needed:
                self._directory.forget(session)

    def _drop_notes(self, before: float) -> None:
        for _, _, path in uncertain.noted(self._home):
            with contextlib.suppress(OSError):
                if os.stat(path).st_mtime <= before:
                    os.unlink(path)

    def _named_sessions(self) -> set[str]:
        # A contact that a grant made leaves no row behind, but its messages still name the session.
        named = self._store.read(
            "SELECT a FROM exchanges UNION SELECT b FROM exchanges"
            " UNION SELECT sender FROM pruned UNION SELECT recipient FROM pruned"
            " UNION SELECT sender FROM messages WHERE seq > :indexed"
            " UNION SELECT recipient FROM messages WHERE seq > :indexed"
            " UNION SELECT session FROM contacts UNION SELECT peer FROM contacts",
            indexed=self._indexer.done,
        )
        needed = {session_id for (session_id,) in named}
        for sessions in self.needed_sessions:
            needed.update(sessions())
        return needed
