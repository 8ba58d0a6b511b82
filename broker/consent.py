"""Requests for a person's approval, and the sends that wait for the answer.

A request asks to open one session's side of a contact. One that a caller is showing as a card
lives only as long as that call; any other is stored, and belongs to the home.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from comms.errors import CommsError

from .connection import Call
from .directory import Session

if TYPE_CHECKING:
    from .core import Core

PREVIEW_CHARS = 400
Resume = Callable[[CommsError | None], object]  # goes on with a send, or ends it for that reason


@dataclass(eq=False, slots=True)
class Request:
    id: str
    session: str
    peer: str
    subject: str
    preview: str
    created_at: float
    stored: bool = False
    waiters: dict[Call, Resume] = field(default_factory=dict)


class Consent:
    def __init__(self, core: Core) -> None:
        self._core, self._store, self._contacts = core, core.store, core.contacts
        self.requests: dict[tuple[str, str], Request] = {}
        for row in self._store.read("SELECT * FROM requests ORDER BY created_at"):
            request = Request(*row)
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
        me, viewer = call.session, self._core.viewer(call)
        self._core.config.strict()  # say so now, not after a Yes
        refused = "SELECT 1 FROM refusals WHERE session = ? AND peer = ?"
        if (me.agent or call.connection.marked) and self._store.one(refused, (me.id, peer.id)):
            raise CommsError(
                "DECLINED", f"The person said No to contact with {viewer.label(peer)}."
            )
        if call.connection.marked and approval == "card":
            approval = "none"
        request = self.request(me, peer, *about, stored=approval != "card")
        if approval == "none":
            cause = f"A person has to approve contact with {viewer.label(peer)}. Nothing was sent."
            raise CommsError("APPROVAL_REQUIRED", cause, request=request.id, peer=peer.id)
        request.waiters[call] = resume
        call.park(lambda: self._leave(request, call))
        card = self._core.view_of(me, human=approval == "card" or call.human).card(request)
        call.progress(peer=peer.id, card=card)

    def request(
        self,
        session: Session,
        peer: Session,
        subject: str = "",
        text: str = "",
        stored: bool = True,
    ) -> Request:
        """The one request for this side of this contact, made if need be."""
        key = session.id, peer.id
        if not (request := self.requests.get(key)):
            request_id = f"r-{os.urandom(4).hex()}"
            preview = text[:PREVIEW_CHARS] + "…" * (len(text) > PREVIEW_CHARS)
            request = self.requests[key] = Request(request_id, *key, subject, preview, time.time())
            self._core.changes.touch(session.id)
        if stored and not request.stored:
            request.stored = True
            self._store.write(
                "INSERT INTO requests VALUES (?, ?, ?, ?, ?, ?)",
                (request.id, *key, request.subject, request.preview, request.created_at),
            )
        return request

    def find(self, request_id: str) -> Request:
        for request in self.requests.values():
            if request.id == request_id:
                return request
        raise CommsError("CARD_VOID", "That request was answered or withdrawn meanwhile.")

    def approve(self, request: Request) -> None:
        self._contacts.approve(request.session, request.peer, self._core.config.strict().inbound)
        self._store.write(
            "DELETE FROM refusals WHERE session = ? AND peer = ?", (request.session, request.peer)
        )
        self.resume_covered()

    def decline(self, request: Request) -> None:
        if self._contacts.stance(request.session, request.peer) == "asking":
            self._contacts.revoke(request.session, request.peer)
        self.refuse(request.session, request.peer)
        self.void(request, CommsError("DECLINED", "The person said No to this contact."))

    def refuse(self, session_id: str, peer_id: str) -> None:
        """Keep an agent from asking for this contact again until its human gives new input."""
        self._store.write("REPLACE INTO refusals VALUES (?, ?)", (session_id, peer_id))

    def human_input(self, session: Session) -> None:
        if self._store.one("SELECT 1 FROM refusals WHERE session = ?", (session.id,)):
            self._store.write("DELETE FROM refusals WHERE session = ?", (session.id,))

    def void(self, request: Request, reason: CommsError) -> None:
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
        for request in list(self.requests.values()):
            if self._contacts.use(sessions[request.session], sessions[request.peer]):
                for call, resume in self._remove(request).items():
                    call.run(resume, None)

    def _leave(self, request: Request, call: Call) -> None:
        del request.waiters[call]
        self.withdraw(request)

    def _remove(self, request: Request) -> dict[Call, Resume]:
        del self.requests[request.session, request.peer]
        if request.stored:
            self._store.write("DELETE FROM requests WHERE id = ?", (request.id,))
        self._core.changes.touch(request.session)
        return request.waiters
