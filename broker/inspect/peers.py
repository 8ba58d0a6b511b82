"""The list of peers: approved present ones, other present ones, then recent offline contacts."""

import time

from comms.protocol.operations.sessions import ListPeers, PeerList
from comms.protocol.records import Peer

from ..consent.projection import Projection, Viewer
from ..server.connection import Call
from ..server.router import handles
from ..server.session import Session

RECENT_SECONDS = 7 * 24 * 3600
_STEP = 500  # peers to describe in one cycle


class PeerHandlers:
    def __init__(self, projection: Projection) -> None:
        self._projection, self._contacts = projection, projection.contacts

    @handles(ListPeers)
    def peers(self, call: Call, request: ListPeers) -> PeerList | None:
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
        return self._describe(call, viewer, listed, [])

    def _describe(
        self, call: Call, viewer: Viewer, listed: list[Session], done: list[Peer]
    ) -> PeerList | None:
        """A long list takes several cycles, so that mail passes in between."""
        step = listed[len(done) : len(done) + _STEP]
        found = done + [viewer.peer(other) for other in step]
        if len(found) < len(listed):
            call.park()
            call.connection.cycle.later(0, self._go_on, call, viewer, listed, found)
            return None
        found.sort(key=lambda p: (p.presence == "offline", not p.approved, p.name.casefold(), p.id))
        return PeerList(self=viewer.me.who if viewer.me else None, peers=found)

    def _go_on(self, call: Call, viewer: Viewer, listed: list[Session], done: list[Peer]) -> None:
        if call.is_parked:
            call.run(self._describe, call, viewer, listed, done)

    def _matters(self, me: Session | None, other: Session) -> bool:
        if other.presence != "offline":
            return True
        if not me or other.kind == "worker":  # parked ones would bury the real peers
            return False
        recent = other.seen_at > time.time() - RECENT_SECONDS
        return recent and self._contacts.stance(me.id, other.id) is not None
