"""Search: the messages that hold every word, newest first. Nothing typed is syntax.

A search may have to read the whole history, so its query runs beside the mail, in a thread. That
finds candidates; whether this viewer may read one is then decided here, as for any other view.
"""

import unicodedata
from collections.abc import Callable
from typing import Any

from ..consent.projection import Viewer
from ..mail import projection, rows
from ..mail.rows import Row
from ..server.connection import Call
from ..server.watches import Watches
from ..store.database import Store

_WORDS = 32
_CANDIDATES = 200  # to judge in one cycle


class Search:
    """One search, which goes on until it has `wanted` messages or there are no more."""

    def __init__(
        self, store: Store, watches: Watches, viewer: Viewer, typed: str, select: str, wanted: int
    ) -> None:
        self._store, self._watches, self._viewer = store, watches, viewer
        self._words = typed.replace("\0", " ").split()[:_WORDS]
        self._select, self._wanted = select, wanted

    def start(self, call: Call, before: int, then: Callable[[list[Row]], object]) -> object:
        if not self._words:
            return then([])
        self._go_on(call, before, [], then)
        return None

    def _go_on(
        self, call: Call, before: int, found: list[Row], then: Callable[[list[Row]], object]
    ) -> None:
        def judge(candidates: list[Any]) -> object:
            readable = list(found)
            for (seq,) in candidates:
                row = rows.find(self._store, "seq", seq, self._select)
                if row and self._may_show(row):
                    readable.append(row)
                    if len(readable) == self._wanted:
                        return then(readable)
            if len(candidates) < _CANDIDATES:
                return then(readable)
            self._go_on(call, candidates[-1][0], readable, then)
            return None

        query, values = self._query()
        self._watches.slow_read(call, query, values | {"before": before}, judge)

    def _query(self) -> tuple[str, dict[str, Any]]:
        values: dict[str, Any] = {}
        source, seq, conditions, phrases = "messages", "seq", [], []
        for number, word in enumerate(self._words):
            if _is_token(word):
                phrases.append('"' + word.replace('"', '""') + '"*')
            else:
                values[f"word{number}"] = word
                conditions.append(f"(instr(text, :word{number}) OR instr(subject, :word{number}))")
        if phrases:
            values["match"] = " ".join(phrases)
            hits = "(SELECT rowid AS hit FROM search WHERE search MATCH :match)"
            source, seq = f"{hits} CROSS JOIN messages ON seq = hit", "hit"
        if not self._viewer.human:
            values["me"] = self._viewer.me.id if self._viewer.me else None
            conditions.append(":me IN (sender, recipient)")
        where = " AND ".join([f"{seq} < :before", *conditions])
        return (
            f"SELECT seq FROM {source} WHERE {where} ORDER BY {seq} DESC LIMIT {_CANDIDATES}",
            values,
        )

    def _may_show(self, row: Row) -> bool:
        if projection.withheld(self._viewer, row):
            return False
        if not projection.hides_subject(self._store, self._viewer, row):
            return True
        # That it was found would tell of a word in the subject.
        whole = rows.find(self._store, "seq", row.seq)
        shown = f"{whole.text} {whole.refs}".casefold() if whole else ""
        return all(word.casefold() in shown for word in self._words)


def _is_token(word: str) -> bool:
    """Whether the index can find it. It holds no punctuation, and cannot split unspaced scripts."""
    wide = any(unicodedata.east_asian_width(char) == "W" for char in word)
    return not wide and any(char.isalnum() for char in word)
