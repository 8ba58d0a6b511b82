"""The request to open one session's side of a contact. Its key is the peer's ID."""

import itertools
import shlex
from collections.abc import Callable

from comms.protocol.errors import CommsError
from comms.protocol.inert import tail
from comms.protocol.records import Card
from comms.system.config import ConfigFile

from ..server.session import Session
from ..sessions.directory import Directory
from .contacts import Contacts
from .projection import Viewer
from .requests import LISTED, Kind, Request, preview

Text = tuple[str, str]  # a message's subject, and its start


class ContactKind(Kind):
    prefix = ""

    def __init__(
        self,
        directory: Directory,
        contacts: Contacts,
        config: ConfigFile,
        first_held: Callable[[Session, Session], Text],
    ) -> None:
        self._sessions = directory.sessions
        self._contacts = contacts
        self._config = config
        self._first_held = first_held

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
        waiters = itertools.islice(request.waiters.values(), LISTED + 1)
        sent = [(waiter.subject, waiter.preview) for waiter in waiters]
        held = self._held(request)
        if len(sent) > 1:
            yes = f"All the messages below are sent. {yes}"
        elif sent:
            yes = f"This message is sent. {yes}"
        elif request.preview and not held:
            yes += " This message is not sent: its sender has to try again."
        card = Card(id="", title=title, yes=yes, no=no)
        card.requester = viewer.peer(session)
        card.peer = viewer.peer(peer)
        if not viewer.human:
            return card
        card.command = peer.command or session.command
        _show(card, sent or [held or (request.subject, request.preview)])
        if sent and held:
            card.facts = [("Held", f"from {b}: {held[0]}")]
        if len(sent) <= 1 and not card.facts:
            card.gist = _gist(card, peer)
        return card

    def essence(self, request: Request) -> object:
        """Mail that is held behind the first changes nothing, or a busy peer could get no Yes."""
        session = self._sessions[request.session]
        peer = self._sessions[request.key]
        held = self._held(request)
        sent = None if held and not request.waiters else (request.subject, request.preview)
        stance = self._contacts.stance(session.id, peer.id)
        return stance, peer.command or session.command, held, sent, request.joined

    def _held(self, request: Request) -> Text | None:
        subject, text = self._first_held(
            self._sessions[request.session], self._sessions[request.key]
        )
        return (subject, preview(text)) if subject or text else None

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


def _show(card: Card, texts: list[Text]) -> None:
    if len(texts) == 1:
        card.subject, card.preview = texts[0]
        return
    numbered = []
    for number, (subject, text) in enumerate(texts[:LISTED], 1):
        about = "" if text.lstrip().startswith(subject.rstrip("…")) else f"{subject}: "
        numbered.append(f"{number}. {about}{text.strip()}".replace("\n", "\n   "))
    if len(texts) > LISTED:
        numbered.append("… and any number more")
    card.preview = "\n".join(numbered)
    card.whole = True


def _gist(card: Card, peer: Session) -> list[str]:
    work = f"About: {card.subject}" if card.subject else "No message is sent"
    place = f"Peer: {peer.kind}, in {tail(peer.cwd, 44)}"
    if card.command:
        return [work, place, f"Runs: {shlex.join(card.command)}"]
    return [work, place, "Yes: they can message and wake each other until you revoke it."]
