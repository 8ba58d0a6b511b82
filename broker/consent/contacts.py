"""Contacts and grants: who may reach whom.

A contact has two sides, and each has a stance towards the other:

    stance    set by                                  it can send    mail to it is
    (none)                                            after a card   held
    open      its Yes, the other's Yes, or a grant    yes            stored
    asking    the other's Yes under inbound = "ask"   after a card   held
    revoked   its revoke, or its No while asking      after a card   held

Only a side's own Yes changes `asking` or `revoked`, so a revoke beats the other side and any grant.
"""

import functools
import os
import time
from typing import Literal

from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.records import Grant
from comms.system import folders, project

from ..server.changes import Changes
from ..server.cycle import Cycle, Trigger
from ..server.events import Event
from ..server.session import Session
from ..store.database import Store, Table
from ..store.undo import Undoable, UndoableDict

Stance = Literal["open", "asking", "revoked"]
_GRANTS = Table("grants", list(Grant._types))


class Contacts(Undoable):
    def __init__(self, store: Store, cycle: Cycle, changes: Changes) -> None:
        self._store, self._cycle, self._changes = store, cycle, changes
        self.changed: Event[str, str] = Event(cycle)  # a session's stance towards a peer
        self._sides: UndoableDict[str, UndoableDict[str, Stance]] = UndoableDict()
        for session, peer, stance in store.read("SELECT session, peer, stance FROM contacts"):
            self._sides.setdefault(session, UndoableDict())[peer] = stance
        self.grants: UndoableDict[str, Grant] = UndoableDict()
        for columns in store.read(f"SELECT {_GRANTS.columns} FROM grants"):
            grant = Grant.load(dict(zip(Grant._types, columns, strict=True)))
            self.grants[grant.id] = grant
        self._timer: Trigger | None = None
        self._mind_grants()

    def stance(self, session_id: str, peer_id: str) -> Stance | None:
        sides = self._sides.get(session_id)
        return sides.get(peer_id) if sides else None

    def peers_of(self, session_id: str) -> list[str]:
        return list(self._sides.get(session_id, ()))

    def approved(self, session: Session, peer: Session) -> bool:
        """Whether `session` can send to `peer` with no card."""
        stance = self.stance(session.id, peer.id)
        return stance == "open" or (stance is None and self._grant_for(session, peer) is not None)

    def use(self, session: Session, peer: Session) -> bool:
        """As `approved`, for a send: this is when a grant makes the contact."""
        self.expire_grants()
        stance = self.stance(session.id, peer.id)
        if stance is None and (grant := self._grant_for(session, peer)):
            self._open(session.id, peer.id, "open", grant.id)
            return True
        return stance == "open"

    def approve(self, session_id: str, peer_id: str, inbound: str) -> None:
        self._open(session_id, peer_id, "asking" if inbound == "ask" else "open", None)

    def revoke(self, session_id: str, peer_id: str) -> None:
        self.set(session_id, peer_id, "revoked", None)

    def grant(self, folder: str | None, scope: str | None, seconds: float) -> Grant:
        """Granting the same folder or scope again only moves its end."""
        same = (g.id for g in self.grants.values() if (g.folder, g.scope) == (folder, scope))
        grant_id = next(same, f"g-{os.urandom(3).hex()}")
        grant = Grant(id=grant_id, folder=folder, scope=scope, expires_at=time.time() + seconds)
        self.grants[grant.id] = grant
        self._store.replace(_GRANTS, grant)
        self._changes.touch()
        self._mind_grants()
        return grant

    def end_grant(self, grant_id: str) -> None:
        """The contacts that it made end too. Mail that was stored under it still arrives."""
        if not self.grants.pop(grant_id, None):
            cause = f"There is no grant {grant_id!r}."
            raise CommsError("NOT_FOUND", cause, Hint("Run {} to see the grants.", Do("requests")))
        self._store.write("DELETE FROM grants WHERE id = :id", id=grant_id)
        made = "FROM contacts WHERE grant_id = :id"
        for session_id, peer_id in self._store.read(f"SELECT session, peer {made}", id=grant_id):
            del self._sides[session_id][peer_id]
        self._store.write(f"DELETE {made}", id=grant_id)
        self._changes.touch()

    def expire_grants(self) -> None:
        for grant in tuple(self.grants.values()):
            if grant.expires_at <= time.time():
                self.end_grant(grant.id)

    def _mind_grants(self) -> None:
        """End grants on time, so that screens follow. Sends check the clock for themselves."""
        _in_main_checkout.cache_clear()  # folders become worktrees, and cease to be
        if self._timer:
            self._timer.cancel()
        self.expire_grants()
        if ends := [grant.expires_at for grant in self.grants.values()]:
            # The loop's timers stand still while the machine sleeps, so look every minute.
            self._timer = self._cycle.later(min(60, min(ends) - time.time()), self._mind_grants)

    def _grant_for(self, session: Session, peer: Session) -> Grant | None:
        if not self.grants or self.stance(peer.id, session.id) == "revoked":
            return None
        covering = [g for g in self.grants.values() if _inside(session, g) and _inside(peer, g)]
        return max(covering, key=lambda grant: grant.expires_at, default=None)

    def _open(self, session_id: str, peer_id: str, theirs: Stance, grant_id: str | None) -> None:
        self.set(session_id, peer_id, "open", grant_id)
        if self.stance(peer_id, session_id) is None:
            self.set(peer_id, session_id, theirs, grant_id)
        elif grant_id is None:  # a person's own Yes outlasts the grant that came before it
            self._store.write(
                "UPDATE contacts SET grant_id = NULL WHERE session = :session AND peer = :peer",
                session=peer_id,
                peer=session_id,
            )

    def set(self, session_id: str, peer_id: str, stance: Stance, grant_id: str | None) -> None:
        self._sides.setdefault(session_id, UndoableDict())[peer_id] = stance
        self._store.write(
            "REPLACE INTO contacts VALUES (:session, :peer, :stance, :grant)",
            session=session_id,
            peer=peer_id,
            stance=stance,
            grant=grant_id,
        )
        self._changes.touch(session_id, peer_id)
        self.changed.emit(session_id, peer_id)


def _inside(session: Session, grant: Grant) -> bool:
    if session.machine:
        return False
    if grant.folder is None:
        return session.scope == grant.scope
    if not session.cwd:
        return False
    if folders.below(session.cwd, grant.folder):
        return True
    return folders.below(_in_main_checkout(session.cwd), _in_main_checkout(grant.folder))


# A worktree counts as its repository's folder. This is asked for each pair in a list of peers.
_in_main_checkout = functools.lru_cache(4096)(project.in_main_checkout)
