"""How a task stood when each reader was last shown it. All persons count as one reader."""

from ..server.connection import Call
from ..store.database import Store
from .rows import Row


def last(store: Store, call: Call, row: Row) -> str | None:
    """Its commit then, if it had one."""
    return _find(store, row, _reader(call))[0]


def by_a_person_since(store: Store, row: Row) -> bool:
    """Whether a person has seen it since it last changed."""
    return _find(store, row, "")[1] == row.revision


def mark(store: Store, call: Call, row: Row, commit: str | None, revision: int) -> bool:
    """Returns whether that is news."""
    earlier = _find(store, row, _reader(call))
    commit = commit or earlier[0]
    if earlier == (commit, revision):
        return False
    store.write(
        "REPLACE INTO shown VALUES (:task, :reader, :commit, :revision)",
        task=row.number,
        reader=_reader(call),
        commit=commit,
        revision=revision,
    )
    return True


def _find(store: Store, row: Row, reader: str) -> tuple[str | None, int | None]:
    query = "SELECT commit_id, revision FROM shown WHERE task = :task AND reader = :reader"
    return store.one(query, task=row.number, reader=reader) or (None, None)


def _reader(call: Call) -> str:
    return "" if call.human else call.session.id
