"""The items that come of sessions talking: cards, the loop guard, and mail that reaches nobody."""

from collections.abc import Iterator

from comms.protocol.hints import Do, Hint
from comms.protocol.todo_records import Item

from ..consent.projection import Projection, Viewer
from ..consent.requests import Requests
from ..mail.rows import WAITING
from ..store.database import Store

_UNREAD = f"FROM messages INDEXED BY waiting WHERE {WAITING}"
# A worker's question and a task have items of their own, so mail that only tells of those is none.
_LEFT = f"""SELECT recipient, count(*), max(stored_at) {_UNREAD} AND state = 'stored' AND NOT quiet
    AND recipient IN (SELECT id FROM sessions WHERE terminal IS NOT NULL)
    AND CASE (SELECT kind FROM sessions WHERE id = sender)
        WHEN 'worker' THEN NOT ask AND NOT (automatic AND EXISTS (
            SELECT 1 FROM workers JOIN attempts ON run = workers.seq WHERE workers.id = sender
        ))
        WHEN 'serve' THEN 1
        ELSE NOT automatic
    END GROUP BY recipient"""


class Talk:
    def __init__(self, store: Store, projection: Projection, requests: Requests) -> None:
        self._store = store
        self._requests = requests
        self._sessions = projection.directory.sessions
        self._holds = projection.holds

    def cards(self, viewer: Viewer) -> Iterator[Item]:
        for request in self._requests.open.values():
            session = self._sessions.get(request.session)
            if session and not viewer.sees(session.id):
                continue
            card = self._requests.card(request, viewer)
            yield Item(
                kind="card",
                id=request.first_id,
                summary=card.title,
                hint=Hint("A person runs {}.", Do("approve"), person="{}"),
                since=request.created_at,
                # It is on the screen of the person whose own command has just caused it.
                seen=not (request.stored or (session and session.agent)),
                title=card.subject,
                session=viewer.who(session.id) if session else None,
                card=card,
            )

    def guards(self, viewer: Viewer) -> Iterator[Item]:
        for session in self._holds.guarded():
            if not viewer.sees(session.id):
                continue
            who = viewer.who(session.id)
            resume = Do("resume", session=session.id)
            yield Item(
                kind="guard",
                id=session.id,
                summary=f"The loop guard stopped {who.name}: much mail, and no word from a person.",
                hint=Hint("A person runs {}.", resume, person="{}"),
                since=0.0,
                session=who,
            )

    def held(self, viewer: Viewer) -> Iterator[Item]:
        """One item for each sender and recipient, so that a revoked peer cannot go on nagging."""
        query = (
            f"SELECT recipient, sender, count(*), min(stored_at), id {_UNREAD}"
            " AND state = 'held' GROUP BY recipient, sender"
        )
        for recipient_id, sender_id, count, since, oldest in self._store.read(query).fetchall():
            recipient = self._sessions[recipient_id]
            # What another machine holds needs the person there.
            if recipient.machine or recipient.forgotten or not viewer.sees(recipient_id):
                continue
            if (recipient_id, sender_id) in self._requests.open:
                continue  # its card is listed
            session = viewer.who(recipient_id)
            peer = viewer.who(sender_id)
            approve = Do("approve", f"id:{sender_id}", session=recipient_id)
            yield Item(
                kind="held",
                id=oldest,
                summary=f"{_messages(count)} from {peer.name} held for {session.name}.",
                hint=Hint("A person runs {}.", approve, person="{}"),
                since=since,
                session=session,
                peer=peer,
            )

    def left_behind(self, viewer: Viewer) -> Iterator[Item]:
        """Mail for a terminal that was closed."""
        for session_id, count, since in self._store.read(_LEFT).fetchall():
            session = self._sessions[session_id]
            if session.presence != "offline" or session.forgotten or not viewer.sees(session_id):
                continue
            who = viewer.who(session_id)
            take_over = Do("continue", session_id)
            yield Item(
                kind="mail",
                id=session_id,
                summary=f"{_messages(count)} left for {who.name}, a terminal that was closed.",
                hint=Hint("A person runs {}.", take_over, person="{}"),
                since=since,
                session=who,
            )


def _messages(count: int) -> str:
    return "1 message" if count == 1 else f"{count:,} messages"
