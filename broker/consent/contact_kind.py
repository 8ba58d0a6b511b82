"""The request to open one session's side of a contact. Its key is the peer's ID."""

from comms.protocol.errors import CommsError
from comms.protocol.records import Card
from comms.system.config import ConfigFile

from ..sessions.directory import Directory
from .contacts import Contacts
from .projection import Viewer
from .requests import Kind, Request


class ContactKind(Kind):
    prefix = ""

    def __init__(self, directory: Directory, contacts: Contacts, config: ConfigFile) -> None:
        self._sessions, self._contacts, self._config = directory.sessions, contacts, config

    def what(self, request: Request, viewer: Viewer) -> str:
        return f"contact with {viewer.label(self._sessions[request.key])}"

    def required(self, request: Request, viewer: Viewer) -> CommsError:
        cause = f"A person has to approve {self.what(request, viewer)}. Nothing was sent."
        return CommsError("APPROVAL_REQUIRED", cause, request=request.id, peer=request.key)

    def card(self, request: Request, viewer: Viewer) -> Card:
        session, peer = self._sessions[request.session], self._sessions[request.key]
        a, b = viewer.label(session), viewer.label(peer)
        stance = self._contacts.stance(session.id, peer.id)
        if stance == "asking":
            title, no = f"Accept mail from {b} to {a}?", f"Mail from {b} stays held."
        elif stance == "revoked":
            title, no = f"Let {a} and {b} talk again?", "The contact stays revoked."
        else:
            title, no = f"Let {a} contact {b}?", "Nothing is sent."
        yes = "They can message and wake each other until you revoke it."
        if stance:
            yes += " Held mail is released."
        elif peer.machine:
            yes += " The person over there has to accept it too, unless they trust this machine."
        if request.waiters:
            yes = f"This message is sent. {yes}"
        elif request.preview and not stance:
            yes += " This message is not sent: its sender has to try again."
        card = Card(id=request.id, title=title, yes=yes, no=no)
        card.requester, card.peer = viewer.peer(session), viewer.peer(peer)
        if viewer.human:
            card.subject, card.preview = request.subject, request.preview
            card.command = peer.command or session.command
        return card

    def approve(self, request: Request) -> None:
        self._contacts.approve(request.session, request.key, self._config.strict().inbound)

    def decline(self, request: Request) -> CommsError:
        if self._contacts.stance(request.session, request.key) == "asking":
            self._contacts.revoke(request.session, request.key)
        told = "You said No, so nothing was sent."
        return CommsError("DECLINED", "The person said No to this contact.", to_person=told)

    def is_covered(self, request: Request) -> bool:
        return self._contacts.use(self._sessions[request.session], self._sessions[request.key])

    def is_dead(self, request: Request) -> bool:
        holds_mail = self._contacts.stance(request.session, request.key) is not None
        return self._sessions[request.key].is_gone and not holds_mail
