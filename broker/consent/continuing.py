"""The request to continue a session. Its key is `continue:` and the ID of the one taken over.

A person asks for this card by name, or it is owed after /clear. Then it comes with the first
mail, or with the newcomer's first call that could need approval: that call would otherwise make
a contact for a session that is about to be given up.
"""

import os
import time
from collections.abc import Callable
from typing import Any

from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.inert import tail
from comms.protocol.operations.sessions import Continuable, Continue, FindContinuable
from comms.protocol.records import Card, Who
from comms.system import folders, project

from ..server.changes import Changes
from ..server.connection import Call
from ..server.router import handles
from ..server.session import Session
from ..sessions.directory import ID_PREFIX, Directory, ambiguous
from ..sessions.succession import Succession, can_be_continued, why_never
from .contacts import Contacts
from .projection import Projection, Viewer
from .requests import Kind, Request, Requests

PREFIX = "continue:"
_CONTACTS_NAMED = 8


class Continuing(Kind):
    prefix = PREFIX
    remembers_no = False  # only a person or a /clear can bring the card up again

    def __init__(
        self,
        directory: Directory,
        succession: Succession,
        contacts: Contacts,
        requests: Requests,
        projection: Projection,
        changes: Changes,
    ) -> None:
        self._directory, self._succession, self._contacts = directory, succession, contacts
        self._requests, self._projection, self._changes = requests, projection, changes
        succession.offered.in_transaction(self._ask_if_mail_waits)
        succession.settled.after_commit(self._close)
        directory.changed.in_transaction(self._newcomer_changed)

    # Asking for the card

    @handles(FindContinuable)
    def find(self, call: Call, request: FindContinuable) -> Continuable:
        found = self._offline(request.name, call.connection.scope)
        if request.folder is not None:
            root = project.of(request.folder).root if request.folder else None
            found = [s for s in found if not s.forgotten and _project_of(s) == root]
        is_id = request.name in self._directory.sessions
        return Continuable(is_id=is_id, ids=[session.id for session in found])

    @handles(Continue)
    def continue_(self, call: Call, request: Continue) -> Who | None:
        if request.peer is None:
            session = self._succession.predecessor_of(call.session) or call.session
        else:
            call.require_human("continue another session")
            session = self._named(call, request.peer, request.pinned)
        if session is call.session:  # as when this call is repeated after its Yes
            return session.who
        if not (call.session.terminal or call.session.native) or why_never(call.session):
            cause = (
                f"This acts as {call.session.id} by its ID, so it cannot become another session."
            )
            fix = f"Unset COMMS_SESSION and leave out --session, or set either to {session.id}."
            raise CommsError("USAGE", cause, fix)

        def refused(refusal: CommsError | None) -> None:
            call.fail(refusal or _void())  # a Yes ends the connection instead

        wanted = Request(call.session.id, PREFIX + session.id)
        self._requests.seek(call, wanted, request.approval, refused)
        return None

    def gate(self, call: Call, request: Any, handler: Callable[[Call, Any], object]) -> object:
        """Handle a request, but first settle whom it is from if it could need approval."""
        newcomer = call.connection.session
        if not (newcomer and newcomer.follows) or isinstance(request, Continue):
            return handler(call, request)
        if (approval := getattr(request, "approval", None)) is None:
            return handler(call, request)

        def resume(refusal: CommsError | None) -> object:
            if refusal and newcomer.follows:
                call.fail(refusal)
                return None
            return handler(call, request)

        wanted = Request(newcomer.id, PREFIX + newcomer.follows)
        self._requests.seek(call, wanted, approval, resume, pin=getattr(request, "pinned", None))
        return None

    def mail_came(self, session_id: str) -> None:
        for newcomer in self._succession.newcomers_of(self._directory.sessions[session_id]):
            self._changes.touch(newcomer.id)
            self._ask_if_mail_waits(newcomer)

    # The card

    def what(self, request: Request, viewer: Viewer) -> str:
        return f"continuing {viewer.label(self._taken(request))}"

    def required(self, request: Request, viewer: Viewer) -> CommsError:
        name = viewer.label(self._directory.sessions[request.session])
        cause = f"A person has to say whether this conversation continues {name}. Nothing was done."
        fix = Hint(
            "A person runs {} in any terminal; then try again.",
            Do("approve"),
            person="Run {}; then try again.",
        )
        return CommsError("APPROVAL_REQUIRED", cause, fix, request=request.id)

    def card(self, request: Request, viewer: Viewer) -> Card:
        newcomer, session = self._directory.sessions[request.session], self._taken(request)
        name = viewer.label(session)
        who = "This terminal" if newcomer.terminal else "The new conversation"
        card = Card(
            id=request.id,
            title=f"Continue as {name}?",
            yes=f"{who} takes over its name, contacts, tasks and waiting mail.",
            no="It stays a session of its own, with none of them.",
            peer=viewer.peer(session),
        )
        if newcomer.follows == session.id:
            card.title = f"Continue as {name} in the new conversation?"
            card.no = "It keeps only the name. The mail stays with the old session."
        if viewer.human:
            card.facts = self._facts(session, newcomer)
            card.gist = [
                f"Mail: {session.waiting:,} waiting. Knows: {self._contacts_of(session)}",
                f"Seen {_ago(session.seen_at)}, in {tail(session.cwd, 50)}",
                "Yes: it takes over that name, with its contacts, tasks and mail.",
            ]
        return card

    def essence(self, request: Request) -> object:
        taken = self._taken(request)
        peers = sorted(self._contacts.peers_of(taken.id))
        return taken.paused, [(peer, self._contacts.stance(taken.id, peer)) for peer in peers]

    def approve(self, request: Request) -> None:
        newcomer, session = self._directory.sessions[request.session], self._taken(request)
        # It may have come back, or been taken by another, while the card was up.
        if newcomer.follows != session.id and not can_be_continued(session):
            cause = f"{session.name} is no longer offline."
            raise CommsError("SESSION_IN_USE", cause, "Close it there first.")
        self._succession.take_over(newcomer, session)

    def decline(self, request: Request) -> CommsError:
        newcomer = self._directory.sessions[request.session]
        if newcomer.follows == self._taken(request).id:
            self._succession.decline(newcomer)
        return CommsError(
            "DECLINED", "The person said No to continuing.", "Nothing has changed.", "You said No."
        )

    def is_dead(self, request: Request) -> bool:
        return self._directory.sessions[request.session].presence == "offline"

    def _facts(self, session: Session, newcomer: Session) -> list[list[str]]:
        where = session.cwd
        if where and folders.below(where, home := os.path.expanduser("~")):
            where = os.path.normpath(os.path.join("~", os.path.relpath(where, home)))
        facts = [["Seen", f"{_ago(session.seen_at)}, as {session.kind} in {where}"]]
        if session.topic:
            facts.append(["Topic", session.topic])
        facts.append(["Knows", self._contacts_of(session)])
        mail = f"{session.waiting:,} waiting" if session.waiting else "none waiting"
        facts.append(["Mail", f"{mail}; paused" if session.paused else mail])
        if newcomer.waiting:
            facts.append(["Left", f"{newcomer.waiting:,} waiting for {newcomer.id} stay with it"])
        return facts

    def _contacts_of(self, session: Session) -> str:
        names = []
        for peer_id in self._contacts.peers_of(session.id):
            name = self._directory.sessions[peer_id].name
            is_open = self._contacts.stance(session.id, peer_id) == "open"
            names.append(name if is_open else f"{name} (held)")
        if len(names) > _CONTACTS_NAMED:
            names[_CONTACTS_NAMED:] = [f"and {len(names) - _CONTACTS_NAMED:,} more"]
        return ", ".join(names) or "no contacts"

    # Whom it is about

    def _taken(self, request: Request) -> Session:
        return self._directory.sessions[request.key.removeprefix(PREFIX)]

    def _offline(self, name: str, scope: str) -> list[Session]:
        named = [s for s in self._directory.named(name) if s.scope == scope]
        found = [session for session in named if can_be_continued(session)]
        return [session for session in found if not session.forgotten] or found

    def _named(self, call: Call, name: str, pinned: str | None) -> Session:
        me = call.session
        if pinned:
            name = ID_PREFIX + pinned.removeprefix(PREFIX)
        exact = self._directory.sessions.get(name.removeprefix(ID_PREFIX))
        if exact is me:
            return me
        found = self._offline(name, me.scope)
        if exact and exact.scope == me.scope and can_be_continued(exact) and exact not in found:
            found.append(exact)
        if len(found) > 1:
            raise ambiguous(name, found)
        if found:
            return found[0]
        for other in filter(None, [exact, *self._directory.named(name)]):
            if other is not me and other.scope == me.scope:
                return self._unless_unfit(other, me)
        cause = f"There is no session {name} to continue."
        raise CommsError(
            "UNKNOWN_PEER", cause, Hint("Run {} to see them.", Do("peers", known=True))
        )

    def _unless_unfit(self, session: Session, me: Session) -> Session:
        if me.follows == session.id:
            return session
        if never := why_never(session):
            cause = f"{session.name} is {never}, and cannot be continued."
            raise CommsError("NOT_ALLOWED", cause, "Choose another name.")
        cause = f"{session.name} is {session.presence}. Only an offline session can be continued."
        raise CommsError("SESSION_IN_USE", cause, "Close it there first.")

    # Keeping the request in step

    def _newcomer_changed(self, session: Session) -> None:
        if session.follows:
            self._ask_if_mail_waits(session)

    def _ask_if_mail_waits(self, newcomer: Session) -> None:
        before = self._succession.predecessor_of(newcomer)
        if before and before.waiting and newcomer.listener:
            self._requests.add(Request(newcomer.id, PREFIX + before.id))

    def _close(self, newcomer: Session, before: str) -> None:
        if request := self._requests.open.get((newcomer.id, PREFIX + before)):
            self._requests.close(request, _void())


def _ago(moment: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if (count := int(time.time() - moment) // size) > 0:
            return f"{count}{unit} ago"
    return "just now"


def _void() -> CommsError:
    return CommsError("CARD_VOID", "That session can no longer be continued.", "Try again.")


def _project_of(session: Session) -> str:
    return project.of(session.cwd).root if session.cwd else ""
