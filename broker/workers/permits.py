"""Cards whose Yes is a permit, which the very same request can use once.

A permit's key stands for all that its card covers, and the card is kept with the request as a
draft. So a caller with no person can leave the request, and repeat its call after the Yes.
"""

import hashlib
import time
from collections.abc import Callable
from typing import NamedTuple

from comms.protocol import wire
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.records import Card

from ..consent.projection import Viewer
from ..consent.requests import Kind, Request, Requests
from ..server.connection import Call
from ..sessions.directory import Directory
from ..store.database import Store

PERMIT_SECONDS = 3600


class Deed(NamedTuple):
    """Something that needs a permit, and the words for it."""

    noun: str
    doing: str  # completes "The person said No to"
    done: str  # completes "Nothing was"

    def key(self, *covered: object) -> str:
        return f"{self.noun}:{hashlib.sha256(wire.pack({'covered': covered})).hexdigest()}"


SPAWN = Deed("spawn", "starting a worker", "started")
MERGE = Deed("merge", "landing a task", "merged")
REMOVAL = Deed("removal", "discarding a worktree", "removed")


class Permits:
    def __init__(self, store: Store, directory: Directory, requests: Requests) -> None:
        self._store = store
        self._requests = requests
        for deed in (SPAWN, MERGE, REMOVAL):
            requests.register(_PermitKind(store, directory, deed))

    def use(self, call: Call, key: str) -> bool:
        self._store.write("DELETE FROM permits WHERE at < :old", old=time.time() - PERMIT_SECONDS)
        use = "DELETE FROM permits WHERE session = :session AND spawn = :key"
        return self._store.write(use, session=call.session.id, key=key).rowcount > 0

    def seek(
        self, call: Call, key: str, card: Card, approval: str, again: Callable[[], object]
    ) -> None:
        """Ask a person. After a Yes, `again` goes on as the call's handler.

        The card's title is completed with the caller's name when it is shown.
        """

        def resume(refusal: CommsError | None) -> object:
            if refusal:
                raise refusal
            return again()

        wanted = Request(call.session.id, key, card.subject, draft=card)
        self._requests.seek(call, wanted, approval, resume)


class _PermitKind(Kind):
    def __init__(self, store: Store, directory: Directory, deed: Deed) -> None:
        self.prefix = f"{deed.noun}:"
        self._store = store
        self._sessions = directory.sessions
        self._deed = deed

    def what(self, request: Request, viewer: Viewer) -> str:
        return self._deed.doing

    def refusal_key(self, request: Request) -> str:
        return self.prefix  # any of its kind, so that rewording one gets no new card

    def required(self, request: Request, viewer: Viewer) -> CommsError:
        noun = self._deed.noun
        cause = f"A person has to approve this {noun}. Nothing was {self._deed.done}."
        fix = Hint(
            "A person runs {} in any terminal; then repeat exactly this {}.",
            Do("approve"),
            noun,
            person="Run {}; then repeat exactly this {}.",
        )
        return CommsError("APPROVAL_REQUIRED", cause, fix, request=request.id)

    def card(self, request: Request, viewer: Viewer) -> Card:
        asker = self._sessions[request.session]
        draft = request.draft
        assert draft
        if viewer.human:
            card = Card(**vars(draft))
            card.facts = [*draft.facts, ("For", f"{asker.name} ({asker.kind}, {asker.id})")]
        else:
            card = Card(id="", title="", yes=draft.yes, no=draft.no)
        card.requester = viewer.peer(asker)
        card.title = f"Let {viewer.label(asker)} {draft.title}?"
        if not request.waiters:
            once = f"The same {self._deed.noun} is allowed once, if repeated within an hour."
            card.yes = f"{once} {card.yes}"
        return card

    def approve(self, request: Request) -> None:
        self._store.write(
            "REPLACE INTO permits VALUES (:session, :key, :at)",
            session=request.session,
            key=request.key,
            at=time.time(),
        )

    def decline(self, request: Request) -> CommsError:
        done = self._deed.done
        fix = Hint(
            f"Nothing was {done}. Do not retry unless the person asks for it.",
            person="If you change your mind, ask for it again.",
        )
        told = f"You said No, so nothing was {done}."
        return CommsError("DECLINED", "The person said No.", fix, told)
