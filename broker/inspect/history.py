"""Pruning. Waiting mail stays, and so does enough of each message for its handle to work."""

import os

from comms.system import uncertain

from ..core import Core
from ..mail.mailbox import WAITING
from ..mail.messages import STUB
from ..workers import history as worker_history

_STEP = 1_000


def prune(core: Core, before: float) -> tuple[int, bool]:
    """Drop one step's worth of history. Returns how many messages went, and whether more can."""
    store = core.store
    rows = store.read(
        "SELECT seq, exchange FROM messages WHERE ended_at <= ? AND seq <= ?"
        " AND seq NOT IN (SELECT seq FROM asks) ORDER BY seq LIMIT ?",
        (before, core.indexer.done, _STEP),
    ).fetchall()
    seqs, exchanges = [(seq,) for seq, _ in rows], {(exchange,) for _, exchange in rows}
    one = "FROM messages WHERE seq = ?"
    store.write_many(f"INSERT INTO pruned SELECT {STUB} {one}", seqs)
    store.write_many(
        "INSERT INTO search (search, rowid, subject, refs, text)"
        f" SELECT 'delete', seq, subject, refs, text {one}",
        seqs,
    )
    store.write_many(f"DELETE {one}", seqs)
    store.write_many("DELETE FROM exchanges WHERE id = ?", exchanges)
    store.write_many(
        "INSERT INTO exchanges SELECT exchange, sender, recipient, max(seq), count(*) FROM messages"
        " WHERE exchange = ? AND seq <= (SELECT seq FROM indexed) GROUP BY exchange",
        exchanges,
    )
    store.write(
        f"UPDATE messages INDEXED BY waiting SET context_lost = 1 WHERE {WAITING}"
        " AND reply_to IN (SELECT id FROM pruned)"
    )
    if len(rows) < _STEP:
        _sweep(core, before)
    core.changes.touch()
    return len(rows), len(rows) == _STEP


def _sweep(core: Core, before: float) -> None:
    """Drop old notes of failed sends, old workers, and closed terminals that had no contact."""
    core.store.write("DELETE FROM rejections WHERE at <= ?", (before,))
    for _, _, path in uncertain.noted(core.home):
        if os.stat(path).st_mtime <= before:
            os.unlink(path)
    # A contact that a grant made leaves no row behind, but its messages still name the session.
    needed = {
        session_id
        for (session_id,) in core.store.read(
            "SELECT a FROM exchanges UNION SELECT b FROM exchanges"
            " UNION SELECT sender FROM pruned UNION SELECT recipient FROM pruned"
            " UNION SELECT sender FROM messages WHERE seq > ?1"
            " UNION SELECT recipient FROM messages WHERE seq > ?1"
            " UNION SELECT session FROM contacts UNION SELECT peer FROM contacts",
            (core.indexer.done,),
        )
    }
    needed.update(*core.consent.requests)
    needed.update(on_the_board := core.tasks.sessions())
    worker_history.prune(core, before, on_the_board)
    needed.update(connection.session.id for connection in core.connections if connection.session)
    for session in list(core.directory.sessions.values()):
        closed = session.terminal and session.presence == "offline"
        if closed and session.seen_at <= before and session.id not in needed:
            core.directory.forget(session)
