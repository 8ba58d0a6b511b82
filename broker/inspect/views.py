"""Inspection: paged, read-only views of the store, as one viewer may see them."""

import itertools
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from comms.protocol.errors import CommsError
from comms.protocol.records import Entry, Exchange, Progress, View
from comms.system import uncertain

from ..core import Core
from ..mail.mailbox import WAITING
from ..mail.messages import Row, by_handle, exchange_id, find, find_stub, select
from .projection import Viewer

PAGE = 20
LINE_CHARS, BODY_CHARS = 200, 2_000
MESSAGE_ID = r"m-[0-9a-z]{1,40}"
_LINE, _BODY = select(LINE_CHARS + 1), select(BODY_CHARS + 1)
_END = 2**62


class Views:
    def __init__(self, core: Core, viewer: Viewer, page: int | None) -> None:
        self._core, self._store, self._viewer, self._page = core, core.store, viewer, page
        self._me = viewer.me.id if viewer.me else None

    def overview(self) -> View:
        view = self._exchanges("overview", None if self._viewer.human else self._me or "")
        if self._page is None:
            waiting = self.waiting()
            view.messages, view.more_waiting = waiting.messages, waiting.next_page is not None
            view.progress = [
                self._progress(message_id)
                for message_id, session_id, _ in uncertain.noted(self._core.home)
                if self._viewer.human or session_id == self._me
            ][:PAGE]
        return view

    def waiting(self, held: bool = False) -> View:
        """Mail not yet admitted, oldest first. A person sees everyone's."""
        whose = "" if self._viewer.human else "recipient = :me AND"
        whose += " state = 'held' AND" if held else ""
        rows = self._rows(
            f"{_LINE} WHERE seq IN (SELECT seq FROM messages INDEXED BY waiting"
            f" WHERE {whose} {WAITING} AND seq > :after ORDER BY seq LIMIT {PAGE + 1})"
            " ORDER BY seq",
            after=self._page or 0,
        )
        return self._listing("waiting", rows, LINE_CHARS)

    def peer(self, name: str) -> View:
        everyone = self._viewer.human
        resolver = Viewer(self._core, None, True) if everyone else self._viewer
        peer = resolver.resolve(name)
        view = self._exchanges("peer", peer.id, None if everyone else self._me or "")
        view.peer = self._viewer.peer(peer)
        return view

    def by_id(self, wanted: str) -> View:
        if re.fullmatch(r"x-[0-9]{1,15}", wanted):
            rows = self._rows(
                f"{_BODY} WHERE exchange = :exchange AND seq > :after ORDER BY seq",
                exchange=int(wanted[2:]),
                after=self._page or 0,
            )
            view = self._listing("exchange", rows, BODY_CHARS)
            if view.messages or self._page:
                return view
            raise CommsError("NOT_FOUND", f"There is no exchange {wanted}, or it was pruned.")
        if re.fullmatch(MESSAGE_ID, wanted):
            stub = find_stub(self._store, "id", wanted)
        elif re.fullmatch(r"h-[0-9a-z]{4,14}", wanted):
            stub = by_handle(self._store, wanted)
        elif wanted in self._core.directory.sessions and wanted != self._me:
            return self.peer(f"id:{wanted}")
        else:
            cause = f"{wanted!r} is not an ID: a message's starts with m-, an exchange's with x-."
            raise CommsError("MALFORMED_ID", cause)
        if not stub or not (row := find(self._store, "seq", stub.seq)):
            raise CommsError(
                "NOT_FOUND", f"{wanted} was pruned." if stub else f"There is no {wanted}."
            )
        view = self._listing("message", [row], None)
        view.progress = [self._progress(row.id)] if row.ask else []
        return view

    def progress(self, ids: list[str]) -> View:
        for message_id in ids:
            if not re.fullmatch(MESSAGE_ID, message_id):
                cause = f"{message_id!r} is not a request's ID, which starts with m-."
                raise CommsError("MALFORMED_ID", cause)
        return View(kind="progress", progress=[self._progress(message_id) for message_id in ids])

    def search(self, typed: str) -> View:
        """Messages that hold every word, newest first. Nothing typed is syntax."""
        words = typed.replace("\0", " ").split()[:32]
        indexed = [word for word in words if _is_token(word)]
        values: dict[str, Any] = {f"w{i}": word for i, word in enumerate(words)}
        conditions = [
            f"(instr(text, :{key}) OR instr(subject, :{key}))"
            for key, word in values.items()
            if word not in indexed
        ]
        if not self._viewer.human:
            conditions.append(":me IN (sender, recipient)")
        source, order = _LINE, "seq"
        if indexed:
            values["match"] = " ".join('"' + word.replace('"', '""') + '"*' for word in indexed)
            found = "(SELECT rowid AS hit FROM search WHERE search MATCH :match)"
            source = _LINE.replace(
                "FROM messages", f"FROM {found} CROSS JOIN messages ON seq = hit"
            )
            order = "hit"
        where = " AND ".join([f"{order} < :before", *conditions])
        query = f"{source} WHERE {where} ORDER BY {order} DESC"
        rows = self._rows(query, before=self._page or _END, **values) if words else ()
        readable = (row for row in rows if not self._viewer.withheld(row))
        return self._listing("search", readable, LINE_CHARS)

    def _rows(self, query: str, **values: Any) -> Iterable[Row]:
        return map(Row._make, self._store.read(query, {"me": self._me, **values}))

    def _listing(self, kind: str, rows: Iterable[Row], chars: int | None) -> View:
        page = list(itertools.islice(rows, PAGE + 1))
        return View(
            kind=kind,
            session=self._core.state_of(self._viewer.me),
            messages=[self._viewer.entry(row, chars) for row in page[:PAGE]],
            next_page=page[PAGE - 1].seq if len(page) > PAGE else None,
        )

    def _exchanges(self, kind: str, party: str | None, other: str | None = None) -> View:
        """The latest exchanges: of everyone, of one party, or between two."""
        start = "SELECT latest, id, count FROM exchanges WHERE latest < :before"
        if party is None:
            query = start
        else:
            query = " UNION ALL ".join(
                f"{start} AND {one} = :party AND {two} = coalesce(:other, {two})"
                for one, two in ("ab", "ba")
            )
        values = {"before": self._page or _END, "party": party, "other": other}
        found = self._store.read(
            f"{query} ORDER BY latest DESC LIMIT {PAGE + 1}", values
        ).fetchall()
        return View(
            kind=kind,
            session=self._core.state_of(self._viewer.me),
            exchanges=[
                Exchange(id=exchange_id(exchange), count=count, latest=self._line(latest))
                for latest, exchange, count in found[:PAGE]
            ],
            next_page=found[PAGE - 1][0] if len(found) > PAGE else None,
        )

    def _line(self, seq: int) -> Entry:
        row = find(self._store, "seq", seq, _LINE)
        assert row
        return self._viewer.entry(row, LINE_CHARS)

    def _progress(self, message_id: str) -> Progress:
        if not (request := find_stub(self._store, "id", message_id)):
            if code := self._store.one("SELECT code FROM rejections WHERE id = ?", (message_id,)):
                return Progress(id=message_id, status="rejected", detail=f"not sent: {code[0]}")
            return Progress(id=message_id, status="unknown", detail="the broker never stored it")
        count, latest = self._store.one(
            "SELECT count(*), max(seq) FROM messages"
            " WHERE exchange = ? AND seq > ? AND reply_to = ? AND state != 'cancelled'",
            (request.exchange, request.seq, request.id),
        )
        status = {"held": "held", "cancelled": "rejected"}.get(request.state, "no_reply")
        return Progress(
            id=message_id,
            status="context_lost" if request.pruned else "replied" if count else status,
            detail=f"the request was {'pruned' if request.pruned else request.state}",
            replies=count,
            latest=self._line(latest) if count else None,
        )


def _is_token(word: str) -> bool:
    """Whether the index can find it. It holds no punctuation, and cannot split unspaced scripts."""
    wide = any(unicodedata.east_asian_width(char) == "W" for char in word)
    return not wide and any(char.isalnum() for char in word)
