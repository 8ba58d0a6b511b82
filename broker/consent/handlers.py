"""What a person decides: approvals, grants, revoke and Pause."""

import os
import time
from typing import Protocol

from comms.protocol.errors import CommsError
from comms.protocol.operations import Done
from comms.protocol.operations import consent as ops
from comms.protocol.records import Card, Grant, Peer, SessionState

from ..server.connection import Call
from ..server.cycle import Cycle
from ..server.events import Event
from ..server.router import handles
from ..server.session import Session
from ..server.steps import answer_in_steps
from ..sessions.directory import ID_PREFIX, Directory, real_folder
from .contacts import Contacts
from .holds import Holds
from .projection import Projection
from .requests import Request, Requests


class Mail(Protocol):
    """What consent needs to know of waiting mail."""

    def session_state(self, session: Session) -> SessionState: ...


class ConsentHandlers:
    def __init__(
        self,
        cycle: Cycle,
        directory: Directory,
        contacts: Contacts,
        holds: Holds,
        requests: Requests,
        projection: Projection,
        mail: Mail,
    ) -> None:
        self._directory, self._contacts, self._holds = directory, contacts, holds
        self._requests, self._projection, self._mail = requests, projection, mail
        self.revoked: Event[str, str] = Event(cycle)  # by a session, of a peer

    @handles(ops.ListRequests)
    def requests(self, call: Call, _: ops.ListRequests) -> None:
        viewer = self._projection.of(call)

        def card(key: tuple[str, str]) -> Card | None:
            request = self._requests.open.get(key)
            if request and (not request.session or viewer.sees(request.session)):
                return self._requests.card(request, viewer)
            return None

        def answer(cards: list[Card]) -> ops.RequestList:
            return ops.RequestList(requests=cards, grants=list(self._contacts.grants.values()))

        answer_in_steps(call, list(self._requests.open), card, answer)

    @handles(ops.Decide)
    def decide(self, call: Call, decision: ops.Decide) -> ops.Decided | None:
        request = self._requests.find(decision.request)
        decided = ops.Decided(waiting=len(request.waiters))
        if decision.answer == "void" and request.session == call.session.id:
            withdrawn = CommsError("INTERRUPTED", "The card was withdrawn.", "Try again.")
            self._requests.close(request, withdrawn)
        elif decision.answer == "later" and request.session == call.session.id:
            self._requests.defer(request)
        else:
            call.require_human("answer a request")
            self._requests.update(request)
            if decision.answer == "yes" and decision.request != request.id:
                cause = "That card changed while it was shown, so the Yes did nothing."
                call.fail(CommsError("CARD_VOID", cause))  # to raise would undo the new edition
                return None
            if decision.answer == "yes":
                self._requests.approve(request)
            elif decision.answer == "no":
                self._requests.decline(request)
        return decided

    @handles(ops.Pair)
    def pair(self, call: Call, pair: ops.Pair) -> ops.Pairing:
        call.require_human("approve a contact")
        me = self._actor(call, pair)
        viewer = self._projection.for_session(me, human=True)
        peer = viewer.resolve(pair.peer)
        if self._contacts.stance(me.id, peer.id) == "open":
            return ops.Pairing(card=None, peer=viewer.peer(peer))
        request = self._requests.add(Request(me.id, peer.id), stored=False)
        call.connection.at_end(lambda: self._requests.withdraw(request))
        return ops.Pairing(card=self._requests.card(request, viewer), peer=viewer.peer(peer))

    @handles(ops.GetGrantCard)
    def grant_card(self, call: Call, terms: ops.GetGrantCard) -> Card:
        place = _granted_folder(call, terms) or f"the scope {terms.scope}"
        until = time.strftime("%a %d %b %H:%M UTC", time.gmtime(time.time() + terms.seconds))
        worktrees = " So can those in worktrees of a repository there." if terms.folder else ""
        return Card(
            id="",
            title=f"Let all sessions inside {place} contact each other?",
            yes=f"Until {until}, any two sessions there, new ones too, can message and wake each"
            f" other with no card.{worktrees} That includes running a serve peer's command. A"
            " revoke still holds.",
            no="Each first contact shows its own card.",
        )

    @handles(ops.MakeGrant)
    def grant(self, call: Call, terms: ops.MakeGrant) -> Grant:
        made = self._contacts.grant(_granted_folder(call, terms), terms.scope, terms.seconds)
        self._requests.close_covered()
        return made

    @handles(ops.EndGrant)
    def end_grant(self, call: Call, request: ops.EndGrant) -> Done:
        self._contacts.end_grant(request.grant)
        return Done()

    @handles(ops.Revoke)
    def revoke(self, call: Call, revoke: ops.Revoke) -> ops.Revoked:
        me = self._actor(call, revoke)
        peers = self._revoke(call, me, revoke)
        # Until the card after /clear is answered, the contacts are still the old session's.
        if me.follows:
            more = self._revoke(call, self._directory.sessions[me.follows], revoke)
            peers += [peer for peer in more if peer.id not in {known.id for known in peers}]
        return ops.Revoked(peers=peers)

    def _revoke(self, call: Call, me: Session, revoke: ops.Revoke) -> list[Peer]:
        viewer = self._projection.for_session(me, call.human)
        if revoke.peer is None:
            peer_ids = self._withdraw_all(me)
        else:
            peer_ids = [viewer.resolve(revoke.peer).id]
        for peer_id in peer_ids:
            self._contacts.revoke(me.id, peer_id)
            self._requests.refuse(me.id, peer_id)
            self.revoked.emit(me.id, peer_id)
            if request := self._requests.open.get((me.id, peer_id)):
                refusal = CommsError("INTERRUPTED", "The contact was revoked.", "Nothing was sent.")
                self._requests.close(request, refusal)
        return [viewer.peer(self._directory.sessions[id]) for id in peer_ids]

    @handles(ops.Pause)
    def pause(self, call: Call, request: ops.Pause) -> SessionState:
        me = self._actor(call, request)
        self._holds.pause(me)
        return self._mail.session_state(me)

    @handles(ops.Resume)
    def resume(self, call: Call, request: ops.Resume) -> SessionState:
        call.require_human("resume intake")
        me = self._actor(call, request)
        self._holds.resume(me)
        return self._mail.session_state(me)

    @handles(ops.HumanInput)
    def human_input(self, call: Call, _: ops.HumanInput) -> Done:
        if call.connection.marked:
            raise CommsError("HUMAN_REQUIRED", "Only a host's adapter can report a person's input.")
        self._holds.human_input(call.session)
        self._requests.human_input(call.session)
        return Done()

    def _actor(self, call: Call, request: ops.ForSession) -> Session:
        if request.session is None:
            return call.session
        call.require_human("act for another session")
        actor = self._directory.resolve(None, ID_PREFIX + request.session, lambda other: other.name)
        if actor.machine:
            cause = f"{actor.name} is on another machine."
            raise CommsError("NOT_ALLOWED", cause, "The person there decides for it.")
        return actor

    def _withdraw_all(self, me: Session) -> list[str]:
        """End its requests that are not for a contact. Gives its contacts, those asked for too."""
        peer_ids = self._contacts.peers_of(me.id)
        for request in [each for each in self._requests.open.values() if each.session == me.id]:
            if self._requests.kind_of(request).prefix:
                refusal = CommsError("INTERRUPTED", "Revoked.", "Nothing was started.")
                self._requests.close(request, refusal)
            elif request.key not in peer_ids:
                peer_ids.append(request.key)
        return peer_ids


def _granted_folder(call: Call, terms: ops.GrantTerms) -> str | None:
    call.require_human("approve a grant")
    if (terms.folder is None) == (terms.scope is None):
        cause = "A grant covers one folder or one scope."
        raise CommsError("BAD_INPUT", cause, "Give one of them.")
    if terms.folder and not os.path.isdir(terms.folder):
        raise CommsError("BAD_INPUT", f"{terms.folder} is not a folder.")
    return terms.folder and real_folder(terms.folder)
