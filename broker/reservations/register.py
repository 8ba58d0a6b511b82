"""The reservations that are in force. All are in memory, and each is written through to the store.

One ends when its time is up, when it is released, and when its session goes offline.
"""

import os
import time
from dataclasses import dataclass

from ..server.changes import Changes
from ..server.cycle import Cycle, Trigger
from ..server.session import Session
from ..sessions.directory import Directory
from ..store.database import Store, pack_words, unpack_words
from ..store.undo import UndoableDict
from .patterns import Pattern


@dataclass(frozen=True, slots=True)
class Held:
    id: str
    session: Session
    pattern: Pattern
    why: str
    created_at: float
    expires_at: float


class Register:
    def __init__(self, store: Store, cycle: Cycle, changes: Changes, directory: Directory) -> None:
        self._store, self._cycle, self._changes = store, cycle, changes
        self._held: UndoableDict[str, Held] = UndoableDict()
        self._timers: UndoableDict[str, Trigger] = UndoableDict()
        for id, session_id, base, glob, *rest in store.read(
            "SELECT id, session, base, glob, why, created_at, expires_at FROM reservations"
            " ORDER BY created_at"
        ).fetchall():
            session = directory.sessions.get(session_id)
            if session and session.presence != "offline":
                self._keep(Held(id, session, Pattern(base, tuple(unpack_words(glob))), *rest))
            else:  # it went while there was no broker
                cycle.later(0, self.release, id)

    def in_force(self, scope: str | None) -> list[Held]:
        """In that scope, or with None in all. The clock decides, as a timer stops in a suspend."""
        now = time.time()
        return [
            held
            for held in self._held.values()
            if held.expires_at > now and scope in (None, held.session.scope)
        ]

    def of(self, session: Session) -> dict[Pattern, Held]:
        held = self.in_force(session.scope)
        return {each.pattern: each for each in held if each.session is session}

    def reserve(
        self, session: Session, pattern: Pattern, why: str, seconds: float, renews: Held | None
    ) -> Held:
        """A renewal keeps its ID, so that nobody is warned of it again."""
        now = time.time()
        held = Held(f"v-{os.urandom(4).hex()}", session, pattern, why, now, now + seconds)
        if renews:
            why = why or renews.why
            held = Held(renews.id, session, pattern, why, renews.created_at, now + seconds)
        self._store.write(
            "REPLACE INTO reservations (id, session, base, glob, why, created_at, expires_at)"
            " VALUES (:id, :session, :base, :glob, :why, :created_at, :expires_at)",
            id=held.id,
            session=session.id,
            base=pattern.base,
            glob=pack_words(pattern.glob),
            why=held.why,
            created_at=held.created_at,
            expires_at=held.expires_at,
        )
        self._keep(held)
        self._changes.touch()
        return held

    def release(self, reservation_id: str) -> None:
        self._held.pop(reservation_id, None)
        if timer := self._timers.pop(reservation_id, None):
            timer.cancel()
        self._store.write("DELETE FROM reservations WHERE id = :id", id=reservation_id)
        self._changes.touch()

    def went_offline(self, session: Session) -> None:
        for held in [each for each in self._held.values() if each.session is session]:
            self.release(held.id)

    def _keep(self, held: Held) -> None:
        if earlier := self._timers.get(held.id):
            earlier.cancel()
        self._held[held.id] = held
        self._timers[held.id] = self._cycle.later(
            held.expires_at - time.time(), self.release, held.id
        )
