"""Sessions: who exists, who is present, and whom a name means."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from comms.protocol.errors import CommsError
from comms.protocol.inert import slug
from comms.protocol.records import Who

from ..server.changes import Changes
from ..server.connection import Connection
from ..server.processes import Exits
from ..server.turn import Turn
from ..store.database import Store, pack_words, unpack_words

ID_PREFIX = "id:"  # `id:X` means the session with that ID, whatever other sessions are named
RETURN_SECONDS = 5.0  # how long a new broker expects the last one's living receivers back
_COLUMNS = "id, name, kind, cwd, scope, agent, terminal, shell, listener, paused, batches, seen_at"
_ASSIGNED = _COLUMNS.split(", ")


@dataclass(eq=False, slots=True)
class Session:
    id: str
    name: str
    kind: str
    cwd: str
    scope: str
    agent: bool = False
    terminal: str | None = None  # the leader of the terminal that it belongs to
    shell: str | None = None  # the living shell that last ran a command as it
    listener: str | None = None  # the process of its receiver
    paused: bool = False
    batches: int = 0
    seen_at: float = 0.0
    command: list[str] = field(default_factory=list)
    # Not stored:
    receiver: Connection | None = None
    activity: str | None = None
    tool: str | None = None
    waiting: int = 0
    waiting_bytes: int = 0
    unwatch_shell: Callable[[], None] | None = None
    who: Who = field(init=False)

    def __post_init__(self) -> None:
        self.who = Who(id=self.id, name=self.name)

    @property
    def presence(self) -> str:
        if self.receiver or self.listener:
            return "online"
        return "away" if self.shell else "offline"


class Directory:
    def __init__(self, store: Store, turn: Turn, changes: Changes, exits: Exits) -> None:
        self._store, self._changes, self._exits = store, changes, exits
        self.sessions: dict[str, Session] = {}
        self.on_offline: Callable[[Session], None] = lambda session: None
        self._named: dict[str, list[Session]] = {}
        self._terminals: dict[tuple[str, str], Session] = {}
        for *columns, command in store.read(f"SELECT {_COLUMNS}, command FROM sessions").fetchall():
            session = Session(*columns)
            session.agent, session.paused = bool(session.agent), bool(session.paused)
            session.command = unpack_words(command)
            self._index(session)
            self._watch_shell(session, session.shell)
            self._expect_back(session, turn)

    def create(self, session_id: str | None, cwd: str, scope: str, terminal: str | None) -> Session:
        new_id = session_id or f"s-{os.urandom(4).hex()}"
        chosen = len(new_id) <= 24 and not new_id.startswith("s-")
        name = new_id if chosen else f"{slug(os.path.basename(cwd))[:16]}-{new_id[-4:]}"
        session = Session(new_id, name, "shell", cwd, scope, terminal=terminal, seen_at=time.time())
        self._index(session)
        self._save(session)
        return session

    def of_terminal(self, terminal: str, scope: str) -> Session | None:
        return self._terminals.get((terminal, scope))

    def update(self, session: Session, **values: Any) -> None:
        """Change stored fields. Writes nothing, and wakes nobody, if they are the same."""
        changed = {name: value for name, value in values.items() if getattr(session, name) != value}
        if not changed:
            return
        if "name" in changed:
            self._named[session.name].remove(session)
            self._named.setdefault(changed["name"], []).append(session)
            session.who = Who(id=session.id, name=changed["name"])
        for name, value in changed.items():
            setattr(session, name, value)
        if "shell" in changed:
            self._watch_shell(session, session.shell)
        if not changed.keys().isdisjoint(("shell", "listener")):
            session.seen_at = time.time()
        self._save(session)
        if session.presence == "offline" and not changed.keys().isdisjoint(("shell", "listener")):
            self.on_offline(session)

    def seat(self, session: Session, connection: Connection) -> None:
        """Make the connection the session's receiver."""
        session.receiver = connection
        # A sandbox may hide the receiver's pid; then nobody waits for its return after a restart.
        self.update(session, listener=connection.process or "1:hidden")

    def unseat(self, session: Session) -> None:
        session.receiver = session.activity = session.tool = None
        self.update(session, listener=None)

    def show_activity(self, session_id: str, busy: bool, tool: str | None) -> None:
        session = self.sessions.get(session_id)
        shown = ("busy" if busy else "idle", tool)
        if session and session.presence != "offline" and shown != (session.activity, session.tool):
            session.activity, session.tool = shown
            self._changes.touch()

    def forget(self, session: Session) -> None:
        del self.sessions[session.id]
        self._named[session.name].remove(session)
        self._terminals.pop((session.terminal or "", session.scope), None)
        self._store.write("DELETE FROM sessions WHERE id = ?", (session.id,))

    def resolve(self, me: Session | None, to: str, label: Callable[[Session], str]) -> Session:
        """The one session that `to` means to `me`. With no `me`, every scope counts."""
        exact = self.sessions.get(to.removeprefix(ID_PREFIX))
        named = [s for s in self._named.get(to, ()) if s is not exact and _reaches(me, s)]
        matches = [exact] if exact and _reaches(me, exact) else []
        if named:
            matches += [s for s in named if s.presence != "offline"]
            matches = matches or [s for s in named if not s.terminal]
        if len(matches) == 1:
            return matches[0]
        if matches:
            ids = [ID_PREFIX * (s.id == to) + s.id for s in matches]
            listed = ", ".join(
                f"{i} ({s.presence})" for i, s in zip(ids[:20], matches, strict=False)
            )
            cause = f"{len(matches)} sessions match {to!r}: {listed}."
            raise CommsError("AMBIGUOUS_PEER", cause, candidates=ids)
        if me and (exact is me or to == me.name):
            raise CommsError("UNKNOWN_PEER", f"{to!r} is this session itself.")
        if named:
            raise CommsError("UNKNOWN_PEER", f"{to!r} was a terminal that has since closed.")
        present = [s for s in self.sessions.values() if _reaches(me, s) and s.presence != "offline"]
        near = _near_misses(to, [word for s in present for word in (label(s), s.id)])
        hint = f" Did you mean {' or '.join(map(repr, near))}?" if near else ""
        raise CommsError("UNKNOWN_PEER", f"No session is called {to!r}.{hint}")

    def _index(self, session: Session) -> None:
        self.sessions[session.id] = session
        self._named.setdefault(session.name, []).append(session)
        if session.terminal:
            self._terminals[session.terminal, session.scope] = session

    def _save(self, session: Session) -> None:
        self._store.write(
            f"REPLACE INTO sessions ({_COLUMNS}, command) VALUES ({'?, ' * len(_ASSIGNED)}?)",
            (*(getattr(session, name) for name in _ASSIGNED), pack_words(session.command)),
        )
        self._changes.touch(session.id)

    def _watch_shell(self, session: Session, shell: str | None) -> None:
        if session.unwatch_shell:
            session.unwatch_shell()
        session.unwatch_shell = self._exits.watch(shell, lambda: self.update(session, shell=None))
        if not session.unwatch_shell:
            session.shell = None

    def _expect_back(self, session: Session, turn: Turn) -> None:
        """A receiver that outlived the last broker stays online while it reconnects."""

        def give_up() -> None:
            if unwatch:
                unwatch()
            if not session.receiver:
                self.unseat(session)

        if unwatch := self._exits.watch(session.listener, give_up):
            turn.later(RETURN_SECONDS, give_up)
        else:
            session.listener = None


def real_folder(path: str) -> str:
    """With symlinks resolved, and fit to store even if one leads to a name that is not UTF-8."""
    return os.fsencode(os.path.realpath(path)).decode(errors="replace")


def _reaches(me: Session | None, other: Session) -> bool:
    return other is not me and (me is None or other.scope == me.scope)


def _near_misses(word: str, words: list[str]) -> list[str]:
    import difflib

    starting = [
        other for other in words if len(word) > 2 and other.lower().startswith(word.lower())
    ]
    return list(dict.fromkeys(starting + difflib.get_close_matches(word, words)))[:3]
