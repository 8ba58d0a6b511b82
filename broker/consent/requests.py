"""Requests for a person's approval, and the calls that wait for the answer.

Every kind of request goes the same way: it is made, shown as a card, and answered once. What a
card says and what its answer does belongs to its `Kind`.

A request that a caller is showing as a card lives only as long as that call. Any other is stored,
and belongs to the home: `comms approve` and the hub show it.

A request can change while its card is on a screen, as when a second message joins the first. It
then gets a new ID: its first, with the number of the edition. A Yes that names an earlier edition
does nothing, and the calls that wait are given the card as it is now.
"""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import msgpack

from comms.protocol import limits, wire
from comms.protocol.errors import CommsError
from comms.protocol.records import Card

from ..server.changes import Changes
from ..server.connection import Call
from ..server.session import Session
from ..store.database import Store
from ..store.undo import Undoable, UndoableDict
from .projection import Projection, Viewer

PREVIEW_CHARS = 400
LISTED = limits.ASKS  # the messages that one card shows
Resume = Callable[[CommsError | None], object]  # goes on with a call, or ends it for that reason


class Waiter(NamedTuple):
    """A call that goes on after a Yes."""

    resume: Resume
    subject: str  # of the message that it then sends
    preview: str
    pin: str | None
    human: bool  # its card is for a person's eyes


@dataclass(eq=False, slots=True)
class Request(Undoable):
    session: str  # for whom a person is asked
    key: str  # what about: its kind's `prefix`, and then whatever tells one from another
    subject: str = ""
    preview: str = ""
    draft: Card | None = None  # what its kind needs to keep until the card is shown
    id: str = field(default_factory=lambda: f"r-{os.urandom(4).hex()}")
    created_at: float = field(default_factory=time.time)
    stored: bool = False
    waiters: UndoableDict[Call, Waiter] = field(default_factory=UndoableDict)
    joined: int = 0  # how often a call has begun to wait beside another
    essence: bytes | None = None  # of the edition that `id` names; None until that is asked for

    @property
    def first_id(self) -> str:
        return self.id.partition(".")[0]


class Kind(ABC):
    """One kind of request. Add it with `Requests.register`."""

    prefix: str  # starts its keys: a word and a colon. A contact has none, and no ID has a colon.
    remembers_no = True  # whether an agent gets no new card until its person gives new input

    @abstractmethod
    def what(self, request: Request, viewer: Viewer) -> str:
        """Completes "The person said No to"."""

    @abstractmethod
    def card(self, request: Request, viewer: Viewer) -> Card:
        """Only a `viewer.human` may get a peer's words."""

    @abstractmethod
    def required(self, request: Request, viewer: Viewer) -> CommsError:
        """What a caller hears who has no person to ask."""

    @abstractmethod
    def approve(self, request: Request) -> None:
        """Do what Yes does. The calls that waited then run again."""

    @abstractmethod
    def decline(self, request: Request) -> CommsError:
        """Do what No does, and give the error for the calls that waited."""

    def essence(self, request: Request) -> object:
        """What a person who says Yes agrees to. When this changes, the cards that are up are void.

        It leaves out what only makes a Yes do less, such as that a caller has given up.
        """
        return request.draft

    def refusal_key(self, request: Request) -> str:
        """After a No, an agent gets no new card for a request with the same one of these."""
        return request.key

    def is_covered(self, request: Request) -> bool:
        """Whether some other approval has made this one needless."""
        return False

    def is_dead(self, request: Request) -> bool:
        """Whether no Yes could help any more. That the asker is gone is checked for all kinds."""
        return False


class Requests:
    def __init__(self, store: Store, changes: Changes, projection: Projection) -> None:
        self._store, self._changes, self._projection = store, changes, projection
        self._kinds: dict[str, Kind] = {}
        self.open: UndoableDict[tuple[str, str], Request] = UndoableDict()  # by session and key
        for *columns, card, id, created_at in store.read(
            "SELECT session, peer, subject, preview, card, id, created_at FROM requests"
            " ORDER BY created_at"
        ):
            session, key, subject, text = columns
            draft = Card.load(msgpack.unpackb(card)) if card else None
            self.open[session, key] = Request(
                session, key, subject, text, draft, id, created_at, True
            )

    def register(self, kind: Kind) -> None:
        self._kinds[kind.prefix] = kind

    def kind_of(self, request: Request) -> Kind:
        word, colon, _ = request.key.partition(":")
        return self._kinds[word + colon if colon else ""]

    def card(self, request: Request, viewer: Viewer) -> Card:
        self.update(request)
        card = self.kind_of(request).card(request, viewer)
        card.id = request.id
        card.created_at = request.created_at
        return card

    def update(self, request: Request) -> bool:
        """Begin a new edition if what a Yes would do has changed. Returns whether it has."""
        earlier = request.essence
        request.essence = wire.pack({"essence": self.kind_of(request).essence(request)})
        if earlier in (None, request.essence):
            return False
        self._unsave(request)
        edition = int(request.id.partition(".")[2] or 1)
        request.id = f"{request.first_id}.{edition + 1}"
        if request.stored:
            self._save(request)
        self._changes.touch(request.session)
        self._show(request, list(request.waiters))
        return True

    def find(self, card_id: str) -> Request:
        """The request of that card, even if it has changed since."""
        for request in self.open.values():
            if request.first_id == card_id.partition(".")[0]:
                return request
        raise CommsError("CARD_VOID", "That request was answered or withdrawn meanwhile.")

    # Asking

    def seek(
        self, call: Call, wanted: Request, approval: str, resume: Resume, pin: str | None = ""
    ) -> None:
        """A call needs approval: park it until the answer, or end it now and leave a request.

        If the client has to repeat the call, it gives the request's key as `pinned`, or else `pin`.
        """
        kind, viewer = self.kind_of(wanted), self._projection.of(call)
        from_an_agent = call.session.agent or call.connection.marked
        if from_an_agent and self._is_refused(wanted.session, kind.refusal_key(wanted)):
            cause = f"The person said No to {kind.what(wanted, viewer)}."
            return call.run(resume, CommsError("DECLINED", cause))
        if call.connection.marked and approval == "card":
            approval = "none"
        request = self.add(wanted, stored=approval != "card")
        if approval == "none":
            return call.run(resume, kind.required(request, viewer))
        call.park(lambda: self._leave(request, call))
        if 0 < len(request.waiters) <= LISTED:  # any further one is among the card's "and more"
            request.joined += 1
        request.waiters[call] = Waiter(
            resume=resume,
            subject=wanted.subject,
            preview=wanted.preview,
            pin=request.key if pin == "" else pin,
            human=approval == "card" or call.human,
        )
        if not self.update(request):
            self._show(request, [call])

    def add(self, wanted: Request, stored: bool = True) -> Request:
        """The one request with this session and key. It says what `wanted` says, if anything."""
        wanted.preview = preview(wanted.preview)
        request = self.open.setdefault((wanted.session, wanted.key), wanted)
        if request is not wanted:
            self.update(request)
        is_news = any(_content(wanted)) and _content(wanted) != _content(request)
        if is_news:
            request.subject = wanted.subject
            request.preview = wanted.preview
            request.draft = wanted.draft
        if is_news or request is wanted:
            self._changes.touch(request.session)
        if (stored and not request.stored) or (is_news and request.stored):
            self._save(request)
        if is_news:
            self.update(request)
        return request

    def _show(self, request: Request, calls: list[Call]) -> None:
        cards: dict[bool, Card] = {}
        for call in calls:
            waiter = request.waiters[call]
            if waiter.human not in cards:
                viewer = self._projection.for_session(call.session, waiter.human)
                cards[waiter.human] = self.card(request, viewer)
            call.progress(peer=waiter.pin, card=cards[waiter.human])

    def withdraw(self, request: Request) -> None:
        """Its card has gone. Unless it is stored or another call waits, so does the request."""
        current = self.open.get((request.session, request.key)) is request
        if current and not request.waiters and not request.stored:
            self.close(request, None)

    # Answering

    def approve(self, request: Request) -> None:
        kind = self.kind_of(request)
        self._store.write(
            "DELETE FROM refusals WHERE session = :session AND peer = :key",
            session=request.session,
            key=kind.refusal_key(request),
        )
        kind.approve(request)
        self.close_covered(approved=request)

    def decline(self, request: Request) -> None:
        kind = self.kind_of(request)
        if kind.remembers_no:
            self.refuse(request.session, kind.refusal_key(request))
        self.close(request, kind.decline(request))

    def defer(self, request: Request) -> None:
        """Nobody was there to see the card: fail its calls, and leave it for `comms approve`."""
        self._save(request)
        self._changes.touch(request.session)
        waiters, request.waiters = request.waiters, UndoableDict()
        kind = self.kind_of(request)
        for call, waiter in waiters.items():
            call.run(waiter.resume, kind.required(request, self._projection.of(call)))

    def close(self, request: Request, refusal: CommsError | None) -> None:
        """End the request. The calls that waited go on, or fail with the refusal."""
        del self.open[request.session, request.key]
        self._unsave(request)
        self._changes.touch(request.session)
        for call, waiter in request.waiters.items():
            call.run(waiter.resume, refusal)

    def close_covered(self, approved: Request | None = None) -> None:
        """Let the calls go on, oldest request first, that an approval or a grant has answered."""
        for request in list(self.open.values()):
            still_open = self.open.get((request.session, request.key)) is request
            if still_open and (request is approved or self.kind_of(request).is_covered(request)):
                self.close(request, None)

    def refuse(self, session_id: str, key: str) -> None:
        """Keep an agent from asking for this again until its human gives new input."""
        self._store.write(
            "REPLACE INTO refusals VALUES (:session, :key)", session=session_id, key=key
        )

    def human_input(self, session: Session) -> None:
        # Looking first spares a write at every prompt.
        if self._store.one("SELECT 1 FROM refusals WHERE session = :id", id=session.id):
            self._store.write("DELETE FROM refusals WHERE session = :id", id=session.id)

    def _is_refused(self, session_id: str, key: str) -> bool:
        query = "SELECT 1 FROM refusals WHERE session = :session AND peer = :key"
        return self._store.one(query, session=session_id, key=key) is not None

    def _unsave(self, request: Request) -> None:
        if request.stored:
            self._store.write("DELETE FROM requests WHERE id = :id", id=request.id)

    def _save(self, request: Request) -> None:
        request.stored = True
        self._store.write(
            "REPLACE INTO requests (id, session, peer, subject, preview, created_at, card)"
            " VALUES (:id, :session, :key, :subject, :preview, :created_at, :card)",
            id=request.id,
            session=request.session,
            key=request.key,
            subject=request.subject,
            preview=request.preview,
            created_at=request.created_at,
            card=wire.pack(request.draft.dump()) if request.draft else None,
        )

    def _leave(self, request: Request, call: Call) -> None:
        del request.waiters[call]
        self.withdraw(request)


def _content(request: Request) -> tuple[str, str, Card | None]:
    return request.subject, request.preview, request.draft


def preview(text: str) -> str:
    """As much of a text as a card shows."""
    return text if len(text) <= PREVIEW_CHARS else text[:PREVIEW_CHARS] + "…"
