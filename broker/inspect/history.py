"""Pruning. Waiting mail stays, and so does enough of each message for its handle to work.

A worker's files quote its mail, so that mail stays for as long as the worker does.

Finding what can go may read the whole history, so that runs beside the mail, in a thread. What it
found is checked again in the cycle that drops it. A deletion only frees a row's space, so the last
step rewrites the search index and the store's files.
"""

import contextlib
import os
import sqlite3
from collections.abc import Callable, Iterable

from comms.protocol.errors import CommsError
from comms.protocol.operations.inspection import Pruned
from comms.system import uncertain
from comms.system.home import Home

from ..mail.rows import STUB, WAITING
from ..server.changes import Changes
from ..server.connection import Call
from ..server.cycle import Cycle
from ..server.events import Event
from ..server.watches import Watches
from ..sessions.directory import Directory
from ..store import undo
from ..store.database import Store, pack_words
from .indexer import EXCHANGES, Indexer

_STEP = 250
_WORKERS = "SELECT id FROM workers"
# A contact that a grant made leaves no row behind, but its messages still name the session.
_NAMED_IN_HISTORY = (
    "SELECT a FROM exchanges UNION SELECT b FROM exchanges"
    " UNION SELECT sender FROM pruned UNION SELECT recipient FROM pruned"
)


def _prunable(workers: str = _WORKERS) -> str:
    """The end of a query for the messages that ended by `:before` and that nothing needs."""
    return (
        "FROM messages WHERE ended_at <= :before AND seq NOT IN (SELECT seq FROM asks)"
        f" AND sender NOT IN ({workers}) AND recipient NOT IN ({workers})"
    )


class History:
    def __init__(
        self,
        home: Home,
        store: Store,
        cycle: Cycle,
        watches: Watches,
        changes: Changes,
        directory: Directory,
        indexer: Indexer,
    ) -> None:
        self._home, self._store, self._changes = home, store, changes
        self._cycle = cycle
        self._watches, self._directory, self._indexer = watches, directory, indexer
        # Other parts add to this: the sessions that they still name.
        self.needed_sessions: list[Callable[[], Iterable[str]]] = []
        self.prunable_workers: Callable[[float], list[str]] = lambda before: []
        self.swept: Event[float] = Event(cycle)  # all messages before that time are pruned

    def count(self, call: Call, before: float) -> None:
        """Answer the call with how many messages would go."""
        values = {"before": before, "going": pack_words(self.prunable_workers(before)) or None}
        staying = f"{_WORKERS} EXCEPT SELECT value FROM json_each(:going)"
        query = f"SELECT count(*) {_prunable(staying)}"
        self._watches.slow_read(
            call, query, values, lambda found: Pruned(pruned=found[0][0], more=False)
        )

    def prune(self, call: Call, before: float) -> None:
        """Drop one step's worth of history, and answer the call with how much that was."""
        indexed = self._indexer.done

        def drop(candidates: list[tuple[int]]) -> Pruned | None:
            seqs = ", ".join(str(seq) for (seq,) in candidates)
            query = f"SELECT seq, exchange {_prunable()} AND seq IN ({seqs})"
            found = self._store.read(query, before=before).fetchall()
            self._drop([seq for seq, _ in found], {exchange for _, exchange in found})
            self._changes.touch()
            if len(candidates) == _STEP:
                return Pruned(pruned=len(found), more=True)

            def sweep(named: list[tuple[str]]) -> Pruned | None:
                result = Pruned(pruned=len(found), more=bool(self.prunable_workers(before)))
                self._sweep(before, {session_id for (session_id,) in named}, indexed)
                if result.more:  # the mail of those workers can go now
                    return result
                self._store.write("UPDATE pruned SET subject = '' WHERE subject != ''")
                self._store.write("INSERT INTO search (search) VALUES ('optimize')")
                self._cycle.between(lambda: self._erase(call, result))
                return None

            self._watches.slow_read(call, _NAMED_IN_HISTORY, {}, sweep)
            return None

        oldest = f"SELECT seq {_prunable()} AND seq <= :indexed ORDER BY seq LIMIT {_STEP}"
        self._watches.slow_read(call, oldest, {"before": before, "indexed": indexed}, drop)

    def _erase(self, call: Call, result: Pruned) -> None:
        try:
            obstacle = "" if self._store.erase() else "a backup or a search is reading it"
        except sqlite3.Error as error:
            obstacle = str(error)

        def answer() -> Pruned:
            if obstacle:
                cause = f"It is pruned, but not yet erased from {self._store.path}: {obstacle}."
                raise CommsError("STORE_FAILED", cause, "Prune again once that is over.")
            return result

        self._cycle.loop.call_soon(call.run, answer)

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
        store.write_many(f"{EXCHANGES} AND exchange = :exchange GROUP BY exchange", each_exchange)
        store.write(
            f"UPDATE messages INDEXED BY waiting SET context_lost = 1 WHERE {WAITING}"
            " AND reply_to IN (SELECT id FROM pruned)"
        )

    def _sweep(self, before: float, named: set[str], indexed: int) -> None:
        """Drop old notes of failed sends, and offline sessions that nothing names any more.

        `named` has the parties of the messages up to the seq `indexed`.
        """
        self._store.write("DELETE FROM rejections WHERE at <= :before", before=before)
        undo.on_commit(self._drop_notes, before)
        self.swept.emit(before)
        needed = named | self._named_since(indexed)
        for session in list(self._directory.sessions.values()):
            if session.is_prunable and session.seen_at <= before and session.id not in needed:
                self._directory.forget(session)
        self._changes.touch()

    def _drop_notes(self, before: float) -> None:
        for _, _, path in uncertain.noted(self._home):
            with contextlib.suppress(OSError):
                if os.stat(path).st_mtime <= before:
                    os.unlink(path)

    def _named_since(self, indexed: int) -> set[str]:
        named = self._store.read(
            "SELECT sender FROM messages WHERE seq > :indexed"
            " UNION SELECT recipient FROM messages WHERE seq > :indexed"
            " UNION SELECT sender FROM pruned WHERE seq > :indexed"
            " UNION SELECT recipient FROM pruned WHERE seq > :indexed"
            " UNION SELECT session FROM contacts UNION SELECT peer FROM contacts",
            indexed=indexed,
        )
        needed = {session_id for (session_id,) in named}
        for sessions in self.needed_sessions:
            needed.update(sessions())
        return needed
