"""Inspection: paged, read-only views of the store, as one viewer may see them."""

import re
import time

from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.fields import MESSAGE_ID
from comms.protocol.records import Entry, Exchange, OpenAsk, Progress, View
from comms.system import uncertain
from comms.system.home import Home

from ..consent.projection import Viewer
from ..mail import projection, rows
from ..mail.mailbox import Mailbox
from ..mail.rows import WAITING, Row, Stub
from ..sessions.directory import ID_PREFIX, Directory
from ..store.database import Store
from .search import Hit

PAGE = 20
LINE_CHARS, BODY_CHARS = 200, 2_000
LINE, _BODY = rows.select(LINE_CHARS + 1), rows.select(BODY_CHARS + 1)
END = 2**62  # a page that starts at the newest
_STORED_ID = rf"{MESSAGE_ID}(@[a-z2-7]{{16}})?"  # one from another machine names that too

# An ask to a session that has yet to read it is listed with the waiting mail.
_OPEN = """
    state NOT IN ('cancelled', 'refused', 'unconfirmed')
    AND (sender = :me OR (recipient = :me AND state IN ('offered', 'admitted')))
    AND NOT EXISTS (
        SELECT 1 FROM messages AS reply
        WHERE reply.exchange = asked.exchange AND reply.seq > asked.seq
            AND reply.reply_to = asked.id AND reply.state != 'cancelled'
    )
"""
_WAITING_ASKS = f"""
    SELECT seq FROM asks CROSS JOIN messages AS asked USING (seq) WHERE {_OPEN} LIMIT {PAGE}
"""
# Only the ends of the latest exchanges are read, so that a long history costs nothing.
_RECENT_ASKS = f"""
    SELECT asked.seq FROM (
        SELECT id, latest FROM exchanges WHERE a = :me
        UNION ALL SELECT id, latest FROM exchanges WHERE b = :me
        ORDER BY latest DESC LIMIT 100
    ) AS recent CROSS JOIN messages AS asked ON asked.seq IN (
        SELECT seq FROM messages WHERE exchange = recent.id ORDER BY seq DESC LIMIT {PAGE}
    )
    WHERE ask AND stored_at > :since AND {_OPEN} ORDER BY asked.seq DESC LIMIT {PAGE}
"""


class InspectViews:
    def __init__(
        self,
        home: Home,
        store: Store,
        directory: Directory,
        mailbox: Mailbox,
        viewer: Viewer,
        page: int | None,
    ) -> None:
        self._home, self._store, self._directory, self._mailbox = home, store, directory, mailbox
        self._viewer, self._page = viewer, page
        self._me = viewer.me.id if viewer.me else ""

    def overview(self) -> View:
        view = self._exchanges("overview", None if self._viewer.human else self._me)
        if self._page is None:
            waiting = self.waiting()
            view.messages, view.more_waiting = waiting.messages, waiting.next_page is not None
            unsure = uncertain.noted(self._home)
            own = [id for id, session, _ in unsure if self._viewer.human or session == self._me]
            view.progress = [self._progress(message_id) for message_id in own[:PAGE]]
            if not self._viewer.human:
                view.open_asks = self._open_asks()
        return view

    def _open_asks(self) -> list[OpenAsk]:
        """What a model that has lost its context must know. Asks that wait now come first."""
        waiting = self._store.read(_WAITING_ASKS, me=self._me).fetchall()
        since = time.time() - limits.TIMEOUT_MAX
        recent = self._store.read(_RECENT_ASKS, me=self._me, since=since).fetchall()
        return [
            OpenAsk(entry=self._line(seq), blocked=(seq,) in waiting)
            for (seq,) in list(dict.fromkeys([*waiting, *recent]))[:PAGE]
        ]

    def waiting(self, held: bool = False) -> View:
        """Mail not yet admitted, oldest first. A person sees everyone's."""
        conditions = [WAITING, "seq > :after"]
        if not self._viewer.human:
            conditions.append("recipient = :me")
        if held:
            conditions.append("state = 'held'")
        found = rows.read(
            self._store,
            f"{LINE} WHERE seq IN (SELECT seq FROM messages INDEXED BY waiting"
            f" WHERE {' AND '.join(conditions)} ORDER BY seq LIMIT {PAGE + 1}) ORDER BY seq",
            me=self._me,
            after=self._page or 0,
        )
        return self.listing("waiting", found, LINE_CHARS)

    def peer(self, name: str) -> View:
        peer = self._viewer.resolve_to_look(name)
        view = self._exchanges("peer", peer.id, None if self._viewer.human else self._me)
        view.peer = self._viewer.peer(peer)
        return view

    def by_id(self, wanted: str) -> View:
        if re.fullmatch(r"x-[0-9]{1,15}", wanted):
            return self._exchange(wanted)
        if re.fullmatch(_STORED_ID, wanted):
            return self._message(wanted, rows.find_stub(self._store, "id", wanted))
        if re.fullmatch(r"h-[0-9a-z]{4,14}", wanted):
            return self._message(wanted, rows.by_handle(self._store, wanted))
        if wanted in self._directory.sessions and wanted != self._me and self._viewer.sees(wanted):
            return self.peer(ID_PREFIX + wanted)
        cause = f"{wanted!r} is not an ID: a message's starts with m-, an exchange's with x-."
        raise CommsError("MALFORMED_ID", cause)

    def progress(self, ids: list[str]) -> View:
        for message_id in ids:
            if not re.fullmatch(_STORED_ID, message_id):
                cause = f"{message_id!r} is not a request's ID, which starts with m-."
                raise CommsError("MALFORMED_ID", cause)
        return View(kind="progress", progress=[self._progress(message_id) for message_id in ids])

    def hits(self, found: list[Hit]) -> View:
        view = self.listing("search", [hit.row for hit in found], LINE_CHARS)
        for entry, hit in zip(view.messages, found, strict=False):
            entry.offset = hit.offset
            entry.cut |= hit.offset > 0
        return view

    def listing(self, kind: str, found: list[Row], chars: int | None) -> View:
        """`found` holds one message more than a page, if there is a next page."""
        view = self._view(kind)
        view.messages = [self._entry(row, chars) for row in found[:PAGE]]
        if len(found) > PAGE:
            view.next_page = found[PAGE - 1].seq
        return view

    def _view(self, kind: str) -> View:
        me = self._viewer.me
        return View(kind=kind, session=self._mailbox.session_state(me) if me else None)

    def _entry(self, row: Row, chars: int | None) -> Entry:
        return projection.entry(self._store, self._viewer, row, chars)

    def _line(self, seq: int) -> Entry:
        row = rows.find(self._store, "seq", seq, LINE)
        assert row
        return self._entry(row, LINE_CHARS)

    def _exchange(self, wanted: str) -> View:
        found = rows.read(
            self._store,
            f"{_BODY} WHERE exchange = :exchange AND seq > :after ORDER BY seq LIMIT {PAGE + 1}",
            exchange=int(wanted[2:]),
            after=self._page or 0,
        )
        found = [row for row in found if projection.exists_for(self._viewer, row)]
        if not found and not self._page:
            raise CommsError("NOT_FOUND", f"There is no exchange {wanted}, or it was pruned.")
        return self.listing("exchange", found, BODY_CHARS)

    def _message(self, wanted: str, stub: Stub | None) -> View:
        if not stub or not projection.exists_for(self._viewer, stub):
            raise CommsError("NOT_FOUND", f"There is no {wanted}.")
        if not (row := rows.find(self._store, "seq", stub.seq)):
            raise CommsError("NOT_FOUND", f"{wanted} was pruned.")
        view = self.listing("message", [row], None)
        view.progress = [self._progress(row.id)] if row.ask else []
        return view

    def _exchanges(self, kind: str, party: str | None, other: str | None = None) -> View:
        """The latest exchanges: of everyone, of one party, or between two."""
        query = "SELECT latest, id, count FROM exchanges WHERE latest < :before"
        if party is not None:
            query = (
                f"{query} AND a = :party AND b = coalesce(:other, b) UNION ALL"
                f" {query} AND b = :party AND a = coalesce(:other, a)"
            )
        found = self._store.read(
            f"{query} ORDER BY latest DESC LIMIT {PAGE + 1}",
            before=self._page or END,
            party=party,
            other=other,
        ).fetchall()
        view = self._view(kind)
        view.exchanges = [
            Exchange(id=rows.exchange_id(exchange), count=count, latest=self._line(latest))
            for latest, exchange, count in found[:PAGE]
        ]
        if len(found) > PAGE:
            view.next_page = found[PAGE - 1][0]
        return view

    def _progress(self, message_id: str) -> Progress:
        request = rows.find_stub(self._store, "id", message_id)
        if not request or not projection.exists_for(self._viewer, request):
            return self._never_stored(message_id)
        count, latest = self._store.one(
            "SELECT count(*), max(seq) FROM messages"
            " WHERE exchange = :exchange AND seq > :seq AND reply_to = :id"
            " AND state != 'cancelled'",
            exchange=request.exchange,
            seq=request.seq,
            id=request.id,
        )
        if request.pruned:
            status = "context_lost"
        elif count:
            status = "replied"
        else:
            statuses = {"held": "held", "cancelled": "rejected", "refused": "rejected"}
            status = statuses.get(request.state, "no_reply")
        return Progress(
            id=message_id,
            status=status,
            detail=f"the request was {'pruned' if request.pruned else request.state}",
            replies=count,
            latest=self._line(latest) if count else None,
        )

    def _never_stored(self, message_id: str) -> Progress:
        query = "SELECT session, code FROM rejections WHERE id = :id"
        sender, code = self._store.one(query, id=message_id) or ("", "")
        if code and (sender not in self._directory.sessions or self._viewer.sees(sender)):
            return Progress(id=message_id, status="rejected", detail=f"not sent: {code}")
        return Progress(id=message_id, status="unknown", detail="the broker never stored it")
