"""Sessions: who exists, who is present, and whom a name means.

All sessions are in memory, and each change is written through to the store. A session is present
while a process that stands for it lives: its receiver, or else the shell that last acted as it.
"""

import os
import time
from collections.abc import Callable
from typing import Any

from comms.protocol.errors import CommsError
from comms.protocol.records import Who
from comms.system import folders

from ..server.changes import Changes
from ..server.connection import Connection
from ..server.cycle import Cycle, Trigger
from ..server.events import Event
from ..server.session import Session
from ..server.watches import Watches
from ..store.database import Store, pack_words, unpack_words
from ..store.undo import UndoableDict

ID_PREFIX = "id:"  # `id:X` means the session with that ID, whatever other sessions are named
RETURN_SECONDS = 5.0  # how long a new broker expects the last one's living receivers back
HIDDEN_SECONDS = 3600  # how long a shell that the broker cannot see counts as living
_HIDDEN = "0:"  # starts the name of such a shell; the time of its last command follows
_INDEXED = {"name", "plain_name", "terminal", "native", "follows"}
_COLUMNS = (
    *("id", "name", "kind", "cwd", "scope", "agent", "terminal", "shell", "listener"),
    *("paused", "batches", "seen_at", "command", "machine"),
    *("named_by", "plain_name", "topic", "native", "follows", "continued_at", "forgotten"),
)
_SAVE = f"REPLACE INTO sessions ({', '.join(_COLUMNS)}) VALUES (:{', :'.join(_COLUMNS)})"


class Directory:
    def __init__(self, store: Store, cycle: Cycle, changes: Changes, watches: Watches) -> None:
        self._store, self._cycle, self._changes, self._watches = store, cycle, changes, watches
        self.sessions: UndoableDict[str, Session] = UndoableDict()
        self.receivers: UndoableDict[str, Connection] = UndoableDict()  # by session
        self.changed: Event[Session] = Event(cycle)  # also when it is made or deleted
        self.went_offline: Event[Session] = Event(cycle)
        self._named: UndoableDict[str, UndoableDict[Session, None]] = UndoableDict()
        self._terminals: UndoableDict[tuple[str, str], Session] = UndoableDict()
        self._natives: UndoableDict[str, Session] = UndoableDict()
        self._following: UndoableDict[Session, None] = UndoableDict()
        self._shell_watches: UndoableDict[Session, Trigger] = UndoableDict()
        for columns in store.read(f"SELECT {', '.join(_COLUMNS)} FROM sessions").fetchall():
            self._restore(dict(zip(_COLUMNS, columns, strict=True)))

    def create(self, session_id: str | None, cwd: str, scope: str, terminal: str | None) -> Session:
        """Its name is its ID, until `Names` gives it a better one."""
        new_id = session_id or f"s-{os.urandom(4).hex()}"
        session = Session(new_id, new_id, "shell", cwd, scope, terminal=terminal)
        session.seen_at = time.time()
        self.add(session)
        return session

    def add(self, session: Session) -> None:
        self._index(session)
        self._save(session)

    def of_terminal(self, terminal: str, scope: str) -> Session | None:
        return self._terminals.get((terminal, scope))

    def of_native(self, native: str) -> Session | None:
        """The session of a host's conversation. It has the same ID, unless one was continued."""
        if session := self._natives.get(native):
            return session
        session = self.sessions.get(native)
        return session if session and session.native is None else None

    def named(self, name: str) -> list[Session]:
        """In any scope, and forgotten ones too."""
        return list(self._named.get(name, ()))

    def following(self, session: Session) -> list[Session]:
        return [newcomer for newcomer in self._following if newcomer.follows == session.id]

    def is_listed(self, session: Session) -> bool:
        """After /clear two sessions have one name, and it means the old one for now."""
        if session.follows:
            return session.name != self.sessions[session.follows].name
        return not session.forgotten

    def update(self, session: Session, **values: Any) -> None:
        """Change stored fields. Writes nothing, and wakes nobody, if they are the same."""
        changed = {name: value for name, value in values.items() if getattr(session, name) != value}
        if not changed:
            return
        reindex = not _INDEXED.isdisjoint(changed)
        if reindex:
            self._unindex(session)
        for name, value in changed.items():
            setattr(session, name, value)
        if reindex:
            self._index(session)
            session.who = Who(id=session.id, name=session.name)
        if "shell" in changed:
            self._watch_shell(session)
        came_or_went = "shell" in changed or "listener" in changed
        if came_or_went:
            session.seen_at = time.time()
            session.forgotten = session.forgotten and session.presence == "offline"
        self._save(session)
        if came_or_went and session.presence == "offline":
            self.went_offline.emit(session)

    def set_receiver(self, session: Session, connection: Connection) -> None:
        self.receivers[session.id] = connection
        # A sandbox may hide the receiver's pid; then nobody waits for its return after a restart.
        self.update(session, listener=connection.process or "1:hidden")

    def expect_receiver(self, session: Session, process: str) -> None:
        """Count it as online for the moment that it takes that process to reconnect."""
        self.update(session, listener=process)
        self._expect_back(session)

    def set_awaited(self, session: Session, awaited: bool) -> None:
        if session.awaited != awaited:
            session.awaited = awaited
            self._changes.touch(session.id)
            if session.presence == "offline":
                self.went_offline.emit(session)

    def connection_ended(self, connection: Connection) -> None:
        session = connection.session
        if session and self.receivers.get(session.id) is connection:
            del self.receivers[session.id]
            self._lose_receiver(session)

    def show_activity(self, session_id: str, busy: bool, tool: str | None) -> None:
        session = self.sessions.get(session_id)
        shown = ("busy" if busy else "idle", tool)
        if session and session.presence != "offline" and shown != (session.activity, session.tool):
            session.activity, session.tool = shown
            self._changes.touch()
            self.changed.emit(session)

    def report(self, session: Session, presence: str) -> None:
        """Record what another machine says of one of its sessions."""
        if session.reported != presence:
            session.reported = presence
            self._changes.touch(session.id)
            if presence == "offline":
                self.went_offline.emit(session)

    def forget(self, session: Session) -> None:
        """Delete a session that nothing refers to. `comms forget` only sets `forgotten`."""
        for newcomer in self.following(session):
            self.update(newcomer, follows=None)
        self._unindex(session)
        del self.sessions[session.id]
        self._store.write("DELETE FROM sessions WHERE id = :id", id=session.id)
        self.changed.emit(session)

    def resolve(self, me: Session | None, to: str, label: Callable[[Session], str]) -> Session:
        """The one session that `to` means to `me`. With no `me`, every scope counts."""
        exact = self.sessions.get(to.removeprefix(ID_PREFIX))
        named = []
        for session in self._named.get(to, ()):
            if session is not exact and _reaches(me, session) and self.is_listed(session):
                named.append(session)
        matches = [exact] if exact and _reaches(me, exact) else []
        if named:
            matches += [session for session in named if session.presence != "offline"]
            matches = matches or [session for session in named if session.can_return]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise ambiguous(to, matches)
        if me and (exact is me or to == me.name):
            raise CommsError("UNKNOWN_PEER", f"{to!r} is this session itself.")
        if named:
            latest = max(named, key=lambda session: session.seen_at)
            fix = f"To leave mail in case a person continues it, send to its ID, {latest.id}."
            raise CommsError("UNKNOWN_PEER", f"{to!r} was a terminal that has since closed.", fix)
        words = []
        for session in self.sessions.values():
            if _reaches(me, session) and session.presence != "offline":
                words += [label(session), session.id]
        raise CommsError("UNKNOWN_PEER", f"No session is called {to!r}.{_suggestion(to, words)}")

    def _restore(self, columns: dict[str, Any]) -> None:
        session = Session(**columns)
        session.agent, session.paused = bool(session.agent), bool(session.paused)
        session.forgotten = bool(session.forgotten)
        session.command = unpack_words(columns["command"])
        self._index(session)
        self._watch_shell(session)
        self._expect_back(session)

    def _index(self, session: Session) -> None:
        self.sessions[session.id] = session
        for name in _names_of(session):
            self._named.setdefault(name, UndoableDict())[session] = None
        if session.terminal:
            self._terminals[session.terminal, session.scope] = session
        if session.native:
            self._natives[session.native] = session
        if session.follows:
            self._following[session] = None

    def _unindex(self, session: Session) -> None:
        for name in _names_of(session):
            del self._named[name][session]
            if not self._named[name]:
                del self._named[name]
        self._terminals.pop((session.terminal or "", session.scope), None)
        self._natives.pop(session.native or "", None)
        self._following.pop(session, None)

    def _save(self, session: Session) -> None:
        columns = {name: getattr(session, name) for name in _COLUMNS}
        self._store.write(_SAVE, **columns | {"command": pack_words(session.command)})
        self._changes.touch(session.id)
        self.changed.emit(session)

    def _lose_receiver(self, session: Session) -> None:
        session.activity = session.tool = None
        self.update(session, listener=None)

    def _watch_shell(self, session: Session) -> None:
        if earlier := self._shell_watches.pop(session, None):
            earlier.cancel()

        def gone() -> None:
            self.update(session, shell=None)

        watch = None
        if session.shell and session.shell.startswith(_HIDDEN):
            left = int(session.shell.removeprefix(_HIDDEN)) + HIDDEN_SECONDS - time.time()
            if left > 0:
                watch = self._cycle.later(left, gone)
        else:
            watch = self._watches.on_exit(session.shell, gone)
        if watch:
            self._shell_watches[session] = watch
        else:
            session.shell = None

    def _expect_back(self, session: Session) -> None:
        """A receiver that outlived the last broker stays online while it reconnects."""

        def give_up() -> None:
            if watch:
                watch.cancel()
            if session.id not in self.receivers:
                self._lose_receiver(session)

        if watch := self._watches.on_exit(session.listener, give_up):
            self._cycle.later(RETURN_SECONDS, give_up)
        else:
            session.listener = None


def real_folder(path: str) -> str:
    """With symlinks resolved, and fit to store even if one leads to a name that is not UTF-8."""
    return folders.storable(folders.real(path))


def hidden_shell() -> str:
    """Stands for a shell in a PID namespace that the broker cannot see into."""
    return f"{_HIDDEN}{int(time.time()) // 60 * 60}"  # by the minute, to spare a write a command


def _names_of(session: Session) -> set[str]:
    return {session.name, session.plain_name or session.name}


def _reaches(me: Session | None, other: Session) -> bool:
    return other is not me and (me is None or other.scope == me.scope)


def ambiguous(to: str, matches: list[Session]) -> CommsError:
    # An ID that is also a name would be ambiguous again without its prefix.
    ids = [ID_PREFIX + to if session.id == to else session.id for session in matches]
    listed = [f"{id} ({session.presence})" for id, session in zip(ids[:20], matches, strict=False)]
    cause = f"{len(matches)} sessions match {to!r}: {', '.join(listed)}."
    return CommsError("AMBIGUOUS_PEER", cause, candidates=ids)


def _suggestion(typed: str, words: list[str]) -> str:
    import difflib

    near = difflib.get_close_matches(typed, words)
    if len(typed) > 2:
        near = [word for word in words if word.lower().startswith(typed.lower())] + near
    if not near:
        return ""
    return f" Did you mean {' or '.join(map(repr, list(dict.fromkeys(near))[:3]))}?"
