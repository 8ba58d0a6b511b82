"""Requests for a person's approval, and the sends that wait for the answer.

A request asks to open one session's side of a contact. One that a caller is showing as a card
lives only as long as that call; any other is stored, and belongs to the home.

A request to spawn workers goes the same way. In place of a peer it has a key that stands for the
spawn, and it brings its own card. Yes gives a permit, which that same spawn can use once.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import msgpack

from comms.protocol import wire
from comms.protocol.errors import CommsError
from comms.protocol.records import Card

from ..server.connection import Call
from ..sessions.directory import Session

if TYPE_CHECKING:
    from ..core import Core
    from ..inspect.projection import Viewer

PREVIEW_CHARS = 400
SPAWN = "spawn:"  # starts the key of a spawn; no session ID has a colon
PERMIT_SECONDS = 3600
Resume = Callable[[CommsError | None], object]  # goes on with a send, or ends it for that reason


@dataclass(eq=False, slots=True)
class Request:
    id: str
    session: str
    peer: str
    subject: str
    preview: str
    created_at: float
    card: Card | None = None  # of a spawn
    stored: bool = False
    waiters: dict[Call, Resume] = field(default_factory=dict)


class Consent:
    def __init__(self, core: Core) -> None:
        self._core, self._store, self._contacts = core, core.store, core.contacts
        self.requests: dict[tuple[str, str], Request] = {}
        for *row, card in self._store.read("SELECT * FROM requests ORDER BY created_at"):
            request = Request(*row)
            request.card = card and Card.load(msgpack.unpackb(card))
            request.stored = True
            self.requests[request.session, request.peer] = request

    def seek(
        self,
        call: Call,
        peer: Session,
        about: tuple[str, str],
        approval: str,
        resume: Resume,
    ) -> None:
        """A send needs approval: park it until the answer, or fail it and leave a request."""
        what = f"contact with {self._core.viewer(call).label(peer)}"
        self._core.config.strict()  # say so now, not after a Yes
        approval = self._way_to_ask(call, peer.id, what, approval)
        request = self.request(call.session, peer, *about, stored=approval != "card")
        self._show(call, request, approval, resume)

    def seek_permit(self, call: Call, key: str, card: Card, approval: str, resume: Resume) -> None:
        """As `seek`, for a spawn."""
        approval = self._way_to_ask(call, SPAWN, "starting a worker", approval)
        request = self._request(call.session.id, key, card.subject, "", approval != "card", card)
        self._show(call, request, approval, resume)

    def use_permit(self, session: Session, key: str) -> bool:
        self._store.write("DELETE FROM permits WHERE at < ?", (time.time() - PERMIT_SECONDS,))
        use = "DELETE FROM permits WHERE session = ? AND spawn = ?"
        return self._store.write(use, (session.id, key)).rowcount > 0

    def _way_to_ask(self, call: Call, refusable: str, what: str, approval: str) -> str:
        me, marked = call.session, call.connection.marked
        refused = "SELECT 1 FROM refusals WHERE session = ? AND peer = ?"
        if (me.agent or marked) and self._store.one(refused, (me.id, refusable)):
            raise CommsError("DECLINED", f"The person said No to {what}.")
        return "none" if marked and approval == "card" else approval

    def _show(self, call: Call, request: Request, approval: str, resume: Resume) -> None:
        if approval == "none":
            raise self._needs_approval(request, self._core.viewer(call))
        request.waiters[call] = resume
        call.park(lambda: self._leave(request, call))
        viewer = self._core.view_of(call.session, human=approval == "card" or call.human)
        call.progress(peer=request.peer, card=viewer.card(request))

    def _needs_approval(self, request: Request, viewer: Viewer) -> CommsError:
        if request.card:
            cause = "A person has to approve this spawn. Nothing was started."
            fix = "A person runs comms approve in any terminal; then repeat exactly this spawn."
            return CommsError("APPROVAL_REQUIRED", cause, fix, request=request.id)
        label = viewer.label(self._core.directory.sessions[request.peer])
        cause = f"A person has to approve contact with {label}. Nothing was sent."
        return CommsError("APPROVAL_REQUIRED", cause, request=request.id, peer=request.peer)

    def request(
        self,
        session: Session,
        peer: Session,
        subject: str = "",
        text: str = "",
        stored: bool = True,
    ) -> Request:
        """The one request for this side of this contact, made if need be."""
        return self._request(session.id, peer.id, subject, text, stored, None)

    def _request(
        self, session_id: str, peer: str, subject: str, text: str, stored: bool, card: Card | None
    ) -> Request:
        key = session_id, peer
        if not (request := self.requests.get(key)):
            request_id = f"r-{os.urandom(4).hex()}"
            preview = text[:PREVIEW_CHARS] + "…" * (len(text) > PREVIEW_CHARS)
            request = Request(request_id, *key, subject, preview, time.time(), card)
            self.requests[key] = request
            self._core.changes.touch(session_id)
        if stored and not request.stored:
            request.stored = True
            packed = card and wire.pack(card.dump())
            self._store.write(
                "INSERT INTO requests VALUES (?, ?, ?, ?, ?, ?, ?)",
                (request.id, *key, request.subject, request.preview, request.created_at, packed),
            )
        return request

    def find(self, request_id: str) -> Request:
        for request in self.requests.values():
            if request.id == request_id:
                return request
        raise CommsError("CARD_VOID", "That request was answered or withdrawn meanwhile.")

    def approve(self, request: Request) -> None:
        inbound = self._core.config.strict().inbound
        self._store.write(
            "DELETE FROM refusals WHERE session = ? AND peer = ?",
            (request.session, SPAWN if request.card else request.peer),
        )
        if request.card:
            permit = request.session, request.peer, time.time()
            self._store.write("REPLACE INTO permits VALUES (?, ?, ?)", permit)
            return self._resume(request, None)
        self._contacts.approve(request.session, request.peer, inbound)
        self.resume_covered()

    def decline(self, request: Request) -> None:
        if request.card:
            self.refuse(request.session, SPAWN)  # any spawn, so that rewording gets no new card
            fix = "Nothing was started. Do not retry unless the person asks for it."
            refusal = CommsError("DECLINED", "The person said No.", fix, spawn=True)
            return self.void(request, refusal)
        if self._contacts.stance(request.session, request.peer) == "asking":
            self._contacts.revoke(request.session, request.peer)
        self.refuse(request.session, request.peer)
        self.void(request, CommsError("DECLINED", "The person said No to this contact."))

    def defer(self, request: Request) -> None:
        """Nobody was there to see the card: fail its calls, and leave it for `comms approve`."""
        self._request(request.session, request.peer, "", "", True, request.card)
        self._core.changes.touch(request.session)
        waiters, request.waiters = request.waiters, {}
        for call, resume in waiters.items():
            call.run(resume, self._needs_approval(request, self._core.viewer(call)))

    def refuse(self, session_id: str, peer_id: str) -> None:
        """Keep an agent from asking for this contact again until its human gives new input."""
        self._store.write("REPLACE INTO refusals VALUES (?, ?)", (session_id, peer_id))

    def human_input(self, session: Session) -> None:
        if self._store.one("SELECT 1 FROM refusals WHERE session = ?", (session.id,)):
            self._store.write("DELETE FROM refusals WHERE session = ?", (session.id,))

    def void(self, request: Request, reason: CommsError) -> None:
        self._resume(request, reason)

    def _resume(self, request: Request, reason: CommsError | None) -> None:
        for call, resume in self._remove(request).items():
            call.run(resume, reason)

    def withdraw(self, request: Request) -> None:
        """Its card has gone. Unless it is stored or another call waits, so does the request."""
        current = self.requests.get((request.session, request.peer)) is request
        if current and not request.waiters and not request.stored:
            self._remove(request)

    def resume_covered(self) -> None:
        """Let the sends go on, in order, whose requests an approval or a grant has answered."""
        sessions = self._core.directory.sessions
        for request in [request for request in self.requests.values() if not request.card]:
            if self._contacts.use(sessions[request.session], sessions[request.peer]):
                self._resume(request, None)

    def _leave(self, request: Request, call: Call) -> None:
        del request.waiters[call]
        self.withdraw(request)

    def _remove(self, request: Request) -> dict[Call, Resume]:
        del self.requests[request.session, request.peer]
        if request.stored:
            self._store.write("DELETE FROM requests WHERE id = ?", (request.id,))
        self._core.changes.touch(request.session)
        return request.waiters
