"""The request to spawn workers. Yes gives a permit, which that same spawn can use once.

Its key stands for all that its card covers, and the card itself is kept with it as a draft.
"""

import time

from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.records import Card

from ..consent.projection import Viewer
from ..consent.requests import Kind, Request
from ..sessions.directory import Directory
from ..store.database import Store

PERMIT_SECONDS = 3600


class SpawnKind(Kind):
    prefix = "spawn:"

    def __init__(self, store: Store, directory: Directory) -> None:
        self._store, self._sessions = store, directory.sessions

    def use_permit(self, session_id: str, key: str) -> bool:
        self._store.write("DELETE FROM permits WHERE at < :old", old=time.time() - PERMIT_SECONDS)
        use = "DELETE FROM permits WHERE session = :session AND spawn = :key"
        return self._store.write(use, session=session_id, key=key).rowcount > 0

    def what(self, request: Request, viewer: Viewer) -> str:
        return "starting a worker"

    def refusal_key(self, request: Request) -> str:
        return self.prefix  # any spawn, so that rewording one gets no new card

    def required(self, request: Request, viewer: Viewer) -> CommsError:
        cause = "A person has to approve this spawn. Nothing was started."
        fix = Hint(
            "A person runs {} in any terminal; then repeat exactly this spawn.",
            Do("approve"),
            person="Run {}; then repeat exactly this spawn.",
        )
        return CommsError("APPROVAL_REQUIRED", cause, fix, request=request.id)

    def card(self, request: Request, viewer: Viewer) -> Card:
        parent, draft = self._sessions[request.session], request.draft
        assert draft
        if viewer.human:
            card = Card(**vars(draft))
            card.facts = [*draft.facts, ("For", f"{parent.name} ({parent.kind}, {parent.id})")]
        else:
            card = Card(id="", title="", yes=draft.yes, no=draft.no)
        card.requester = viewer.peer(parent)
        card.title = f"Let {viewer.label(parent)} {draft.title}?"
        if not request.waiters:
            card.yes = f"The same spawn is allowed once, if repeated within an hour. {card.yes}"
        return card

    def approve(self, request: Request) -> None:
        self._store.write(
            "REPLACE INTO permits VALUES (:session, :key, :at)",
            session=request.session,
            key=request.key,
            at=time.time(),
        )

    def decline(self, request: Request) -> CommsError:
        fix = Hint(
            "Nothing was started. Do not retry unless the person asks for it.",
            person="If you change your mind, start it again.",
        )
        told = "You said No, so nothing was started."
        return CommsError("DECLINED", "The person said No.", fix, told)
