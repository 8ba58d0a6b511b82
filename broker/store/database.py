"""SQLite, with one transaction for everything that happens in a loop turn.

WAL with `synchronous=NORMAL` survives the kill of any process. Power loss may drop the last
commits, but leaves the store whole.
"""

import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from comms.protocol.errors import CommsError

from .schema import MIGRATIONS

Values = Sequence[Any] | Mapping[str, Any]


class Store:
    def __init__(self, path: str) -> None:
        self.path = path
        try:
            self._db = sqlite3.connect(path, isolation_level=None, timeout=2, cached_statements=256)
            self._migrate()
        except sqlite3.Error as error:
            raise self.explain(error) from None

    def _migrate(self) -> None:
        version = self.one("PRAGMA user_version")[0]
        if version > len(MIGRATIONS):
            cause = f"{self.path} has format {version}; this comms knows up to {len(MIGRATIONS)}."
            raise CommsError("STORE_TOO_NEW", cause)
        if version == 0 and self.one("SELECT 1 FROM sqlite_master"):
            raise CommsError("STORE_DAMAGED", f"{self.path} is not a comms store.")
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = NORMAL")
        self._db.execute("PRAGMA journal_size_limit = 16777216")
        for number, script in enumerate(MIGRATIONS[version:], version + 1):
            self._db.executescript(f"BEGIN; {script} PRAGMA user_version = {number}; COMMIT;")

    def read(self, sql: str, values: Values = ()) -> sqlite3.Cursor:
        return self._db.execute(sql, values)

    def one(self, sql: str, values: Values = ()) -> Any:
        return self._db.execute(sql, values).fetchone()

    def write(self, sql: str, values: Values = ()) -> sqlite3.Cursor:
        if not self._db.in_transaction:
            self._db.execute("BEGIN")
        return self._db.execute(sql, values)

    def write_many(self, sql: str, rows: Iterable[Values]) -> None:
        if not self._db.in_transaction:
            self._db.execute("BEGIN")
        self._db.executemany(sql, rows)

    def commit(self) -> None:
        if self._db.in_transaction:
            self._db.execute("COMMIT")

    def close(self) -> None:
        """Whatever is not committed is rolled back."""
        self._db.close()

    def explain(self, error: sqlite3.Error) -> CommsError:
        name = getattr(error, "sqlite_errorname", None)
        if name is None and isinstance(error, sqlite3.OperationalError):
            # Python's own words would quote the text, which may be withheld.
            return CommsError("STORE_DAMAGED", f"{self.path} is damaged: a text is not UTF-8.")
        if str(name).startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")) or "no such " in str(error):
            return CommsError("STORE_DAMAGED", f"{self.path} is damaged: {error}.")
        return CommsError("STORE_FAILED", f"Nothing was saved to {self.path}: {error}.")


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
