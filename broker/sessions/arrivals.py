"""What a hello makes of a connection: whether it is marked, and the session that it acts as."""

import re

from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.operations.sessions import Hello

from ..server.connection import Connection
from ..server.cycle import Cycle
from ..server.events import Event
from ..server.processes import ancestors, identify, pid_of
from ..server.session import Session
from ..server.watches import Watches
from ..store import undo
from ..store.undo import UndoableDict
from .directory import ID_PREFIX, Directory, real_folder

_SESSION_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,127}")


class Arrivals:
    def __init__(self, cycle: Cycle, watches: Watches, directory: Directory) -> None:
        self._watches, self._directory = watches, directory
        self.entered: Event[Connection, Session, Hello] = Event(cycle)
        self._hosts: UndoableDict[Connection, int] = UndoableDict()  # each adapter's host's pid

    def admit(self, connection: Connection, hello: Hello) -> None:
        if hello.name is not None:
            check_name(hello.name)
        self._describe(connection, hello)
        if session := self._known(hello) or self._create(hello):
            self._enter(connection, session, hello)
        if watch := self._watches.on_exit(identify(hello.host), connection.end):
            self._hosts[connection] = hello.host or 0
            connection.at_end(watch.cancel)
            connection.at_end(lambda: self._hosts.pop(connection))

    def admit_unsaved(self, connection: Connection, hello: Hello) -> None:
        """With a store that cannot be written, a command can still look as the session it was."""
        self._describe(connection, hello)
        connection.session = self._known(hello)
        connection.unsaved = hello.session is not None or hello.terminal

    def _describe(self, connection: Connection, hello: Hello) -> None:
        connection.marked = hello.marked or self._under_a_host(hello)
        connection.process = identify(hello.pid)
        connection.via, connection.scope = hello.via, hello.scope
        undo.assign(connection, "client", hello.client)

    def _under_a_host(self, hello: Hello) -> bool:
        """Whether an agent host started this process, which counts even with the mark unset."""
        if not self._hosts or not hello.pid or hello.host:
            return False
        return not ancestors(hello.pid).isdisjoint(self._hosts.values())

    def _known(self, hello: Hello) -> Session | None:
        if hello.session is None:
            terminal = _terminal(hello)
            return self._directory.of_terminal(terminal, hello.scope) if terminal else None
        session = self._directory.sessions.get(hello.session)
        if not _SESSION_ID.fullmatch(hello.session) or (session and session.machine):
            cause = f"{hello.session[:140]!r} cannot be a session ID."
            raise CommsError("BAD_INPUT", cause, "Use up to 128 letters, digits and _ . @ -")
        if not session and hello.resume:
            cause = f"There is no session {hello.session} to resume."
            raise CommsError("UNKNOWN_PEER", cause, "Run comms peers --known to see the IDs.")
        if session and session.scope != hello.scope:
            scope = f"the scope {session.scope!r}" if session.scope else "the default scope"
            raise CommsError("SCOPE_MISMATCH", f"The session {session.id} belongs to {scope}.")
        return session

    def _create(self, hello: Hello) -> Session | None:
        terminal = _terminal(hello)
        if hello.session is None and not terminal:
            return None
        cwd = hello.cwd and real_folder(hello.cwd)
        return self._directory.create(hello.session, cwd, hello.scope, terminal)

    def _enter(self, connection: Connection, session: Session, hello: Hello) -> None:
        directory = self._directory
        if hello.receiver:
            self._displace_receiver(session, hello)
        undo.assign(connection, "session", session)
        if hello.kind:
            command = list(hello.command)
            directory.update(session, kind=hello.kind, agent=hello.agent, command=command)
        # An agent's own commands must not move it into a granted folder, or keep it present.
        follows_commands = not (session.agent or session.id in directory.receivers)
        if hello.cwd and (hello.kind or follows_commands):
            directory.update(session, cwd=real_folder(hello.cwd))
        if hello.shell and not session.agent:
            directory.update(session, shell=identify(hello.shell) or session.shell)
        if hello.name is not None:
            directory.update(session, name=hello.name.strip())
        if hello.receiver:
            directory.set_receiver(session, connection)
        self.entered.emit(connection, session, hello)

    def _displace_receiver(self, session: Session, hello: Hello) -> None:
        """A receiver makes way only if it is dead, or is this same client's last connection."""
        receiver = self._directory.receivers.get(session.id)
        if not receiver:
            return
        gone = receiver.has_hung_up() or _is_dead(receiver.process)
        if receiver.client != hello.client and not gone:
            cause = f"The session {session.id} already has a receiver ({receiver.via})."
            raise CommsError("SESSION_IN_USE", cause)
        del self._directory.receivers[session.id]  # first, so that it does not go offline between
        receiver.end()


def _terminal(hello: Hello) -> str | None:
    return identify(hello.shell) if hello.terminal and hello.session is None else None


def _is_dead(process: str | None) -> bool:
    """A dead receiver's socket may live on in a child that it forked."""
    return process is not None and identify(pid_of(process)) != process


def check_name(name: str) -> None:
    limits.check_label("name", name)
    if name.strip().startswith(ID_PREFIX):
        raise CommsError("BAD_INPUT", f"A name cannot start with {ID_PREFIX!r}.", "Choose another.")
