"""SQLite, with one transaction for everything that happens in a cycle.

A commit is synced to the disk before it returns, so it outlasts a kill and a power cut alike. A
cycle that writes costs one sync, however many requests it held, and one that only reads costs none.

One request's writes can be taken back alone. A savepoint for each would slow every message down,
so the store lists the transaction's writes, and on a failure rolls back and repeats the others.
"""

import contextlib
import operator
import os
import sqlite3
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from comms.protocol.errors import CommsError
from comms.system import durable

from .schema import MIGRATIONS

OLDEST_SQLITE = (3, 35)  # for an upsert with no conflict target
_PASSING = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_BUSY")
_FATAL = ("SQLITE_READONLY", "SQLITE_CANTOPEN")  # this connection would never get over them

# Python looks in three places for a way to bind None, unless it finds this at the first.
sqlite3.register_adapter(type(None), dict[None, None]().get)


class Displaced(Exception):
    """A commit went to a file that has been deleted or moved, so it may or may not last."""


class Table:
    """Saves objects whose attributes have the names of a table's columns."""

    def __init__(self, name: str, columns: Sequence[str]) -> None:
        self.columns = ", ".join(columns)
        into = f"INTO {name} ({self.columns}) VALUES ({', '.join('?' * len(columns))})"
        self.insert, self.replace = f"INSERT {into}", f"REPLACE {into}"
        self.values = operator.attrgetter(*columns)


class Store:
    def __init__(self, path: str) -> None:
        self.path = path
        self.writes: list[tuple[Callable[..., object], str, Any]] = []  # since the last commit
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            needed = ".".join(map(str, OLDEST_SQLITE))
            cause = f"This Python has SQLite {sqlite3.sqlite_version}; comms needs {needed}."
            raise CommsError("START_FAILED", cause, "Install comms with a newer build of Python.")
        try:
            self._db = sqlite3.connect(path, isolation_level=None, timeout=2, cached_statements=256)
            self._migrate()
        except sqlite3.Error as error:
            raise self.explain(error) from None
        self._files = {name: os.stat(name) for name in (path, f"{path}-wal")}
        # A broker that was killed in a commit leaves it readable, but perhaps not on the disk.
        durable.sync(f"{path}-wal")

    def _migrate(self) -> None:
        version = self.one("PRAGMA user_version")[0]
        if version > len(MIGRATIONS):
            cause = f"{self.path} has format {version}; this comms knows up to {len(MIGRATIONS)}."
            raise CommsError("STORE_TOO_NEW", cause)
        if version == 0 and self.one("SELECT 1 FROM sqlite_master"):
            raise CommsError("STORE_DAMAGED", f"{self.path} is not a comms store.")
        if version == 0:  # SQLite syncs the names in the home, but the home may be new too
            with contextlib.suppress(OSError):
                durable.sync(os.path.dirname(os.path.dirname(self.path)))
        self._db.execute("PRAGMA synchronous = FULL")
        self._db.execute("PRAGMA fullfsync = ON")  # on macOS, fsync stops at the drive's cache
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA journal_size_limit = 16777216")
        if steps := "".join(MIGRATIONS[version:]):
            self._db.executescript(
                f"BEGIN; {steps} PRAGMA user_version = {len(MIGRATIONS)}; COMMIT;"
            )
        # Or else an update of many rows copies their pages to a file outside the home.
        self._db.execute("PRAGMA temp_store = MEMORY")
        self.one("PRAGMA user_version")  # the first read makes the WAL's file

    def read(self, sql: str, /, **values: object) -> sqlite3.Cursor:
        return self._db.execute(sql, values)

    def one(self, sql: str, /, **values: object) -> Any:
        return self._db.execute(sql, values).fetchone()

    def write(self, sql: str, /, **values: object) -> sqlite3.Cursor:
        cursor: sqlite3.Cursor = self._write(self._db.execute, sql, values)
        return cursor

    def write_many(self, sql: str, rows: Iterable[Mapping[str, object]]) -> None:
        self._write(self._db.executemany, sql, list(rows))

    def insert(self, table: Table, row: object) -> None:
        self._write(self._db.execute, table.insert, table.values(row))

    def replace(self, table: Table, row: object) -> None:
        self._write(self._db.execute, table.replace, table.values(row))

    def _write(self, run: Callable[..., Any], sql: str, values: Any) -> Any:
        if not self._db.in_transaction:
            self._db.execute("BEGIN")
        # Listed first, since `executemany` can fail with some of its rows written.
        self.writes.append((run, sql, values))
        return run(sql, values)

    def commit(self) -> None:
        self.writes.clear()
        if self._db.in_transaction:
            self._db.execute("COMMIT")
            if not self.is_in_place():
                raise Displaced

    def is_in_place(self) -> bool:
        """Whether the next broker would find what this one writes."""
        try:
            return all(os.path.samestat(was, os.stat(name)) for name, was in self._files.items())
        except OSError:
            return False

    def roll_back(self, to: int = 0) -> None:
        """Take back all but the first `to` writes of the transaction."""
        if to and to == len(self.writes):
            return
        kept, self.writes = self.writes[:to], []
        if self._db.in_transaction:
            self._db.execute("ROLLBACK")
        for write in kept:
            self._write(*write)

    def erase(self) -> bool:
        """Rewrite the files, so that nothing that was deleted stays in them, nor its space.

        It needs there to be no transaction. False if a reader keeps the WAL from being emptied.
        """
        self._db.execute("PRAGMA temp_store = FILE")  # its copy may not fit in memory
        try:
            self._db.execute("VACUUM")
        finally:
            self._db.execute("PRAGMA temp_store = MEMORY")
        return not self.one("PRAGMA wal_checkpoint(TRUNCATE)")[0]

    def close(self) -> None:
        """Whatever is not committed is rolled back."""
        if not self.is_in_place():
            # If only the WAL was deleted, this is the last chance to save what it holds.
            with contextlib.suppress(sqlite3.Error):
                self.roll_back()
                self._db.execute("PRAGMA wal_checkpoint(FULL)")
        self._db.close()

    def is_unwell(self, error: Exception) -> bool:
        """Whether the store itself failed, and not just one statement."""
        if not isinstance(error, sqlite3.Error):
            return False
        return _is_damage(error) or _name(error).startswith(_PASSING + _FATAL)

    def may_recover(self, error: sqlite3.Error) -> bool:
        """Whether the same connection can write again later, as once a full disk has room."""
        return _name(error).startswith(_PASSING)

    def explain(self, error: sqlite3.Error) -> CommsError:
        if not _is_damage(error):
            return CommsError("STORE_FAILED", f"Nothing was saved to {self.path}: {error}.")
        # Python's own words for a bad text would quote it, and it may be withheld.
        what = error if _name(error) else "a text is not UTF-8"
        return CommsError("STORE_DAMAGED", f"{self.path} is damaged: {what}.")


def _name(error: sqlite3.Error) -> str:
    """SQLite's name for the error, or nothing if it is Python's own."""
    return getattr(error, "sqlite_errorname", None) or ""


def _is_damage(error: sqlite3.Error) -> bool:
    if not _name(error):
        return isinstance(error, sqlite3.OperationalError)
    broken = _name(error).startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
    return broken or str(error).startswith("no such ")


def pack_words(words: Sequence[str]) -> str:
    """A list of strings as one column. Most are empty, and spare the broker importing json."""
    if not words:
        return ""
    import json

    return json.dumps(words, ensure_ascii=False)


def unpack_words(column: str) -> list[str]:
    if not column:
        return []
    import json

    words: list[str] = json.loads(column)
    return words
