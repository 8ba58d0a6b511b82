"""Search: the messages that hold every word, newest first. Nothing typed is syntax.

A search may have to read the whole history, so its query runs beside the mail, in a thread. That
finds candidates; whether this viewer may read one is then decided here, as for any other view.
"""

import unicodedata
from collections.abc import Callable
from typing import Any, NamedTuple

from ..consent.projection import Viewer
from ..mail import projection, rows
from ..mail.rows import Row
from ..server.connection import Call
from ..server.watches import Watches
from ..store.database import Store

_WORDS = 32
_CANDIDATES = 200  # to judge in one cycle
_LEAD = 40  # characters shown before a match


class Hit(NamedTuple):
    row: Row  # with a part of its text
    offset: int  # where that part begins


class Search:
    """One search, which goes on until it has `wanted` messages or there are no more."""

    def __init__(
        self, store: Store, watches: Watches, viewer: Viewer, typed: str, chars: int, wanted: int
    ) -> None:
        self._store, self._watches, self._viewer = store, watches, viewer
        self._words = typed.replace("\0", " ").split()[:_WORDS]
        self._chars = chars
        self._wanted = wanted

    def start(self, call: Call, before: int, then: Callable[[list[Hit]], object]) -> object:
        if not self._words:
            return then([])
        self._go_on(call, before, [], then)
        return None

    def _go_on(
        self, call: Call, before: int, found: list[Hit], then: Callable[[list[Hit]], object]
    ) -> None:
        def judge(candidates: list[Any]) -> object:
            readable = list(found)
            for seq, position in candidates:
                offset = 0
                if position > self._chars // 2:
                    offset = position - 1 - _LEAD
                row = rows.find(self._store, "seq", seq, rows.select(self._chars + 1, offset))
                if row and self._may_show(row):
                    readable.append(Hit(row, offset))
                    if len(readable) == self._wanted:
                        return then(readable)
            if len(candidates) < _CANDIDATES:
                return then(readable)
            self._go_on(call, candidates[-1][0], readable, then)
            return None

        query, values = self._query()
        self._watches.slow_read(call, query, values | {"before": before}, judge)

    def _query(self) -> tuple[str, dict[str, Any]]:
        values: dict[str, Any] = {"longest": max(self._words, key=len)}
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
            f"SELECT seq, instr(lower(text), lower(:longest)) FROM {source}"
            f" WHERE {where} ORDER BY {seq} DESC LIMIT {_CANDIDATES}",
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
