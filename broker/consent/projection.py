"""The two projections. Whatever the broker shows of a peer passes through a `Viewer`.

A person sees everything. An agent sees only its own scope, and of an unapproved peer only short
slugs. `mail/projection.py` has the same for messages.
"""

import os

from comms.protocol.inert import slug
from comms.protocol.records import Peer, Who
from comms.system import project

from ..server.connection import Call
from ..server.session import Session
from ..sessions.directory import Directory
from .contacts import Contacts
from .holds import Holds


class Projection:
    """Makes viewers."""

    def __init__(self, directory: Directory, contacts: Contacts, holds: Holds) -> None:
        self.directory, self.contacts, self.holds = directory, contacts, holds

    def of(self, call: Call, piped: bool = False) -> "Viewer":
        """`piped`: a person may have made the call, but the answer is not for their eyes alone."""
        connection = call.connection
        return Viewer(self, connection.session, connection.scope, call.human and not piped)

    def for_session(self, session: Session, human: bool = False) -> "Viewer":
        return Viewer(self, session, session.scope, human)


class Viewer:
    def __init__(self, projection: Projection, me: Session | None, scope: str, human: bool) -> None:
        self.me, self.scope, self.human = me, scope, human
        self._directory, self._contacts = projection.directory, projection.contacts
        self._holds = projection.holds
        self._branches: dict[str, str | None] = {}  # by folder

    def sees(self, session_id: str) -> bool:
        """Whether this viewer may learn that the session exists."""
        return self.human or self._directory.sessions[session_id].scope == self.scope

    def knows(self, other: Session) -> bool:
        """Whether this viewer may read the session's own words about itself."""
        if self.human or other is self.me:
            return True
        return self.me is not None and self._contacts.approved(self.me, other)

    def has_revoked(self, peer_id: str) -> bool:
        return self.me is not None and self._contacts.stance(self.me.id, peer_id) == "revoked"

    def hold(self) -> str | None:
        """Why this viewer's own intake is held, if it is."""
        return self._holds.of(self.me) if self.me else None

    def label(self, other: Session) -> str:
        # The name of a session on another machine is a slug already, with that machine's label.
        if other.machine or self.knows(other):
            return other.name
        return slug(other.plain_name or other.name)

    def who(self, session_id: str) -> Who:
        return Who(id=session_id, name=self.label(self._directory.sessions[session_id]))

    def resolve(self, to: str) -> Session:
        return self._directory.resolve(self.me, to, self.label)

    def resolve_to_look(self, name: str) -> Session:
        """As `resolve`, but a person may name any session at all."""
        if self.human:
            return self._directory.resolve(None, name, self.label)
        # A viewer with no session still has a scope.
        return self._directory.resolve(
            self.me or Session("", "", "", "", self.scope), name, self.label
        )

    def peer(self, other: Session) -> Peer:
        peer = Peer(
            id=other.id,
            name=self.label(other),
            presence=other.presence,
            approved=self.me is not None and self._contacts.approved(self.me, other),
            revoked=self.has_revoked(other.id),
            kind=other.kind,
            cwd=other.cwd,
        )
        if other.machine:
            peer.machine = other.name.partition("@")[2]
        if self.knows(other):
            peer.scope, peer.seen_at = other.scope, other.seen_at
            peer.activity, peer.tool = other.activity, other.tool
            peer.waiting, peer.hold = other.waiting, self._holds.of(other)
            peer.branch, peer.topic = self._branch_of(other), other.topic or None
            peer.continued_at, peer.wakes = other.continued_at, other.wakes
        else:
            peer.cwd = slug(os.path.basename(other.cwd))
        return peer

    def _branch_of(self, other: Session) -> str | None:
        """As it is now, since a branch changes with no word to comms."""
        if other.machine or not other.cwd or other.presence == "offline":
            return None
        if other.cwd not in self._branches:
            self._branches[other.cwd] = project.of(other.cwd).branch
        return self._branches[other.cwd]
