"""Asks from other machines whose askers still wait. The waits themselves are with their brokers."""

import time

from ..store.database import Store
from . import rows
from .rows import BARE, UNANSWERED, Row


def add(store: Store, request: Row, seconds: float) -> None:
    now = time.time()
    store.write("DELETE FROM remote_asks WHERE until < :now", now=now)
    query = "REPLACE INTO remote_asks VALUES (:seq, :until)"
    store.write(query, seq=request.seq, until=now + seconds)


def answered(store: Store, request_id: str) -> None:
    query = "DELETE FROM remote_asks WHERE seq = (SELECT seq FROM messages WHERE id = :id)"
    store.write(query, id=request_id)


def read_by(store: Store, session_id: str) -> list[Row]:
    return rows.read(
        store,
        f"{BARE} WHERE seq IN (SELECT seq FROM remote_asks WHERE until > :now)"
        f" AND +recipient = :id AND +state = 'admitted' AND stops < {UNANSWERED}",
        now=time.time(),
        id=session_id,
    )
