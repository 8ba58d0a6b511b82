"""What a person decides: approvals, grants, revoke, Pause and pruning."""

import os
import time
from typing import Annotated, Literal

from pydantic import Field

from comms.protocol.errors import CommsError
from comms.protocol.records import Card, Grant

from ..core import Core
from ..inspect import history
from ..mail.mailbox import WAITING
from ..server.connection import Call
from ..sessions.directory import Session, real_folder
from .door import Arguments, Word, op

Done = dict[str, object]
_YEAR = 366 * 24 * 3600


class ForSession(Arguments):
    session: Word | None = None  # a person may act for any session, as in the hub


def _actor(core: Core, call: Call, said: ForSession) -> Session:
    if said.session is None:
        return call.session
    call.require_human("act for another session")
    return core.directory.resolve(None, f"id:{said.session}", lambda session: session.name)


@op("requests", Arguments)
def requests(core: Core, call: Call, said: Arguments) -> Done:
    viewer = core.viewer(call)
    cards = [viewer.card(request) for request in core.consent.requests.values()]
    return {"requests": cards, "grants": list(core.contacts.grants.values())}


class Decide(Arguments):
    request: Word
    answer: Literal["yes", "no", "void", "later"]


@op("decide", Decide)
def decide(core: Core, call: Call, said: Decide) -> Done:
    request = core.consent.find(said.request)
    if said.answer == "void" and request.session == call.session.id:
        core.consent.void(
            request, CommsError("INTERRUPTED", "The card was withdrawn.", "Try again.")
        )
        return {}
    if said.answer == "later" and request.session == call.session.id:
        core.consent.defer(request)
        return {}
    call.require_human("answer a request")
    waiting = len(request.waiters)
    if said.answer == "yes":
        core.consent.approve(request)
    elif said.answer == "no":
        core.consent.decline(request)
    return {"waiting": waiting}


class Pair(ForSession):
    peer: Word


@op("pair", Pair)
def pair(core: Core, call: Call, said: Pair) -> Done:
    """The card for one side of a contact, or none if that side is already open."""
    call.require_human("approve a contact")
    me = _actor(core, call, said)
    viewer = core.view_of(me, human=True)
    peer = viewer.resolve(said.peer)
    if core.contacts.stance(me.id, peer.id) == "open":
        return {"card": None, "peer": viewer.peer(peer)}
    held = core.store.one(
        "SELECT subject, substr(text, 1, 1000) FROM messages"
        f" WHERE recipient = ? AND state = 'held' AND sender = ? AND {WAITING} ORDER BY seq",
        (me.id, peer.id),
    )
    subject, text = held or ("", "")
    request = core.consent.request(me, peer, subject, text, stored=False)
    call.connection.cleanups.append(lambda: core.consent.withdraw(request))
    return {"card": viewer.card(request), "peer": viewer.peer(peer)}


class Terms(Arguments):
    seconds: Annotated[float, Field(gt=0, le=_YEAR)]
    folder: Annotated[str, Field(max_length=4096, pattern=r"^/[^\x00]*$")] | None = None
    scope: Annotated[Word, Field(min_length=1)] | None = None


def _check_terms(call: Call, terms: Terms) -> str | None:
    call.require_human("approve a grant")
    if (terms.folder is None) == (terms.scope is None):
        raise CommsError(
            "BAD_INPUT", "A grant covers one folder or one scope.", "Give one of them."
        )
    if terms.folder and not os.path.isdir(terms.folder):
        raise CommsError("BAD_INPUT", f"{terms.folder} is not a folder.")
    return terms.folder and real_folder(terms.folder)


@op("grant_card", Terms)
def grant_card(core: Core, call: Call, said: Terms) -> Card:
    folder = _check_terms(call, said)
    place = folder or f"the scope {said.scope}"
    until = time.strftime("%a %d %b %H:%M UTC", time.gmtime(time.time() + said.seconds))
    return Card(
        id="",
        title=f"Let all sessions inside {place} contact each other?",
        yes=f"Until {until}, any two sessions there, new ones too, can message and wake each other"
        " with no card. That includes running a serve peer's command. A revoke still holds.",
        no="Each first contact shows its own card.",
    )


@op("grant", Terms)
def grant(core: Core, call: Call, said: Terms) -> Grant:
    made = core.contacts.grant(_check_terms(call, said), said.scope, said.seconds)
    core.mind_grants()
    core.consent.resume_covered()
    return made


class EndGrant(Arguments):
    grant: Word


@op("end_grant", EndGrant)
def end_grant(core: Core, call: Call, said: EndGrant) -> Done:
    core.contacts.end_grant(said.grant)
    return {}


class Revoke(ForSession):
    peer: Word | None = None


@op("revoke", Revoke)
def revoke(core: Core, call: Call, said: Revoke) -> Done:
    me = _actor(core, call, said)
    viewer = core.view_of(me, call.human)
    if said.peer is None:
        own = [request for request in core.consent.requests.values() if request.session == me.id]
        for spawn in (request for request in own if request.card):
            core.consent.void(spawn, CommsError("INTERRUPTED", "Revoked.", "Nothing was started."))
        pending = [request.peer for request in own if not request.card]
        peer_ids = list(dict.fromkeys(core.contacts.peers_of(me.id) + pending))
    else:
        peer_ids = [viewer.resolve(said.peer).id]
    for peer_id in peer_ids:
        why = "The contact was revoked."
        core.contacts.revoke(me.id, peer_id)
        core.consent.refuse(me.id, peer_id)
        core.asks.interrupt(me.id, peer_id, why)
        core.asks.interrupt(peer_id, me.id, why)
        if request := core.consent.requests.get((me.id, peer_id)):
            core.consent.void(request, CommsError("INTERRUPTED", why, "Nothing was sent."))
    return {"peers": [viewer.peer(core.directory.sessions[peer_id]) for peer_id in peer_ids]}


@op("pause", ForSession)
def pause(core: Core, call: Call, said: ForSession) -> object:
    me = _actor(core, call, said)
    core.directory.update(me, paused=True)
    core.asks.interrupt(me.id, None, "This session was paused.")
    return core.state_of(me)


@op("resume", ForSession)
def resume(core: Core, call: Call, said: ForSession) -> object:
    call.require_human("resume intake")
    me = _actor(core, call, said)
    core.directory.update(me, paused=False, batches=0)
    core.mailbox.stir(me.id)
    return core.state_of(me)


@op("human_input", Arguments)
def human_input(core: Core, call: Call, said: Arguments) -> Done:
    if call.connection.marked:
        raise CommsError("HUMAN_REQUIRED", "Only a host's adapter can report a person's input.")
    if call.session.batches:
        core.directory.update(call.session, batches=0)
        core.mailbox.stir(call.session.id)
    core.consent.human_input(call.session)
    return {}


class Prune(Arguments):
    older_than: Annotated[float, Field(ge=0, le=100 * _YEAR)]


@op("prune", Prune)
def prune(core: Core, call: Call, said: Prune) -> object:
    if call.connection.marked:
        call.require_human("prune the history")

    def step() -> Done:
        # Everything means everything, even what the clock now puts in the future.
        before = time.time() - said.older_than if said.older_than else float("inf")
        count, more = history.prune(core, before)
        return {"pruned": count, "more": more}

    return core.indexer.when_current(call, step)
