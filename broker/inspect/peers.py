"""The list of peers: approved present ones, other present ones, then recent offline contacts."""

import time

from comms.protocol.operations.sessions import ListPeers, PeerList
from comms.protocol.records import Peer

from ..consent.projection import Projection
from ..server.connection import Call
from ..server.router import handles
from ..server.session import Session
from ..server.steps import answer_in_steps

RECENT_SECONDS = 7 * 24 * 3600


class PeerHandlers:
    def __init__(self, projection: Projection) -> None:
        self._projection, self._contacts = projection, projection.contacts

    @handles(ListPeers)
    def peers(self, call: Call, request: ListPeers) -> None:
        self._contacts.expire_grants()
        viewer = self._projection.of(call)
        me, everywhere = viewer.me, request.everywhere and call.human
        directory, listed = self._projection.directory, []
        for other in directory.sessions.values():
            if other is me or not (everywhere or other.scope == viewer.scope):
                continue
            if not directory.is_listed(other) or (me and me.follows == other.id):
                continue
            if request.known or (everywhere and other.waiting) or self._matters(me, other):
                listed.append(other)

        def answer(found: list[Peer]) -> PeerList:
            return PeerList(self=me.who if me else None, peers=sorted(found, key=_place))

        answer_in_steps(call, listed, viewer.peer, answer)

    def _matters(self, me: Session | None, other: Session) -> bool:
        if other.presence != "offline":
            return True
        if not me or other.kind == "worker":  # parked ones would bury the real peers
            return False
        recent = other.seen_at > time.time() - RECENT_SECONDS
        return recent and self._contacts.stance(me.id, other.id) is not None


def _place(peer: Peer) -> tuple[bool, bool, str, str]:
    return peer.presence == "offline", not peer.approved, peer.name.casefold(), peer.id
