"""The small number of each worktree, which its set-up can use to pick ports."""

from ..store.database import Store

_LOWEST_FREE = """
    SELECT min(free) FROM (SELECT 1 AS free UNION SELECT number + 1 FROM numbers)
    WHERE free NOT IN (SELECT number FROM numbers)"""


def of(store: Store, holder: str) -> int:
    query = "SELECT number FROM numbers WHERE holder = :holder"
    if not store.one(query, holder=holder):
        store.write(f"INSERT INTO numbers VALUES (({_LOWEST_FREE}), :holder)", holder=holder)
    return int(store.one(query, holder=holder)[0])


def release(store: Store, holder: str) -> None:
    store.write("DELETE FROM numbers WHERE holder = :holder", holder=holder)
