"""Which commit of a task each reader was last shown. All persons count as one reader."""

from ..server.connection import Call
from ..store.database import Store
from .rows import Row


def last(store: Store, call: Call, row: Row) -> str | None:
    query = "SELECT commit_id FROM shown WHERE task = :task AND reader = :reader"
    found = store.one(query, task=row.number, reader=_reader(call))
    return str(found[0]) if found else None


def mark(store: Store, call: Call, row: Row, commit: str) -> None:
    if last(store, call, row) != commit:
        statement = "REPLACE INTO shown VALUES (:task, :reader, :commit)"
        store.write(statement, task=row.number, reader=_reader(call), commit=commit)


def _reader(call: Call) -> str:
    return "" if call.human else call.session.id
