"""What a hello makes of a connection: whether it is marked, and the session that it acts as.

A hello finds its session by a host's native ID, by its terminal, or by the exact ID, in that
order. A client repeats the ID when it reconnects, but the first two win over it: a person may have
bound that conversation or terminal to another session meanwhile.
"""

import re
from collections.abc import Callable

from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.operations.sessions import Hello
from comms.system import identity

from ..server import processes
from ..server.connection import Connection
from ..server.cycle import Cycle
from ..server.events import Event
from ..server.session import Session
from ..server.watches import Watches
from ..store import undo
from ..store.undo import UndoableDict
from .directory import Directory, hidden_shell, real_folder
from .names import Names
from .names import check_name as check_name

_SESSION_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,127}")


class Arrivals:
    def __init__(
        self,
        cycle: Cycle,
        watches: Watches,
        directory: Directory,
        after_clear: Callable[[Session, Hello], Session],
    ) -> None:
        self._watches, self._directory, self._names = watches, directory, Names(directory)
        self.entered: Event[Connection, Session, Hello] = Event(cycle)
        # Gives the session that a conversation acts as, if it says that it follows another.
        self._after_clear = after_clear
        self._hosts: UndoableDict[Connection, int] = UndoableDict()  # each adapter's host's pid

    def admit(self, connection: Connection, hello: Hello) -> None:
        if hello.name is not None:
            check_name(hello.name)
        self._describe(connection, hello)
        known = self._known(connection, hello)
        if known and self._is_workers_command(connection, known, hello):
            hello = Hello.load(hello.dump() | {"receiver": False, "kind": None, "name": None})
        if session := known or self._create(hello):
            # An agent's command can come before its adapter, which alone knows the host.
            is_new = not known or bool(hello.native and hello.agent and not session.agent)
            self._enter(connection, session, hello, is_new)
        host = processes.identify(hello.host, hello.namespace)
        if host and (watch := self._watches.on_exit(host, connection.end)):
            self._hosts[connection] = processes.pid_of(host)
            connection.at_end(watch.cancel)
            connection.at_end(lambda: self._hosts.pop(connection))

    def admit_unsaved(self, connection: Connection, hello: Hello) -> None:
        """With a store that cannot be written, a command can still look as the session it was."""
        self._describe(connection, hello)
        connection.session = self._known(connection, hello)
        connection.unsaved = bool(hello.session or hello.native or hello.terminal)

    def _describe(self, connection: Connection, hello: Hello) -> None:
        connection.process = processes.identify(hello.pid, hello.namespace)
        # Being started by an agent's host counts even with the mark unset.
        connection.marked = hello.marked or (not hello.host and bool(self._hosts_above(connection)))
        connection.via, connection.scope = hello.via, hello.scope
        undo.assign(connection, "client", hello.client)

    def _hosts_above(self, connection: Connection) -> list[Connection]:
        """The adapters of the hosts that its process descends from, nearest first."""
        if not self._hosts or not connection.process:
            return []
        above = processes.ancestors(processes.pid_of(connection.process))
        adapters = [adapter for adapter, pid in self._hosts.items() if pid in above]
        return sorted(adapters, key=lambda adapter: above.index(self._hosts[adapter]))

    def _is_workers_command(self, connection: Connection, session: Session, hello: Hello) -> bool:
        """It may take the worker's mail beside the supervisor, which stays the receiver."""
        receiver = self._directory.receivers.get(session.id)
        if not (hello.receiver and receiver and receiver.via == "supervisor"):
            return False
        return connection.marked and hello.via != "supervisor"

    # Which session

    def _known(self, connection: Connection, hello: Hello) -> Session | None:
        for given in (hello.native, hello.session):
            if given is not None and not _SESSION_ID.fullmatch(given):
                raise _not_an_id(given)
        if hello.native or hello.inside:
            session = self._directory.of_native(hello.native or "")
            session = session or self._of_host(connection, hello.inside)
        else:
            session = self._of_terminal(hello) or self._directory.sessions.get(hello.session or "")
        if not session and hello.resume and hello.session:
            cause = f"There is no session {hello.session} to resume."
            raise CommsError(
                "UNKNOWN_PEER", cause, Hint("Run {} to see the IDs.", Do("peers", known=True))
            )
        if session and session.machine:
            raise _not_an_id(session.id)
        if session and (hello.native or hello.inside) and not hello.receiver:
            # A host that serves several windows gives their shells its own scope, not theirs.
            connection.scope = session.scope
        if session and session.scope != connection.scope:
            scope = f"the scope {session.scope!r}" if session.scope else "the default scope"
            raise CommsError("SCOPE_MISMATCH", f"The session {session.id} belongs to {scope}.")
        return session

    def _of_terminal(self, hello: Hello) -> Session | None:
        if not (terminal := _terminal(hello)):
            return None
        session = self._directory.of_terminal(terminal, hello.scope)
        if not session and not processes.is_foreign(hello.namespace):
            # Store formats 1 and 2 have no namespace in the key.
            session = self._directory.of_terminal(terminal.partition("@")[0], hello.scope)
        return session

    def _of_host(self, connection: Connection, kind: str | None) -> Session | None:
        """The one session of the nearest host of that kind above the process."""
        if kind is None:
            return None
        above = [a for a in self._hosts_above(connection) if a.session and a.session.kind == kind]
        nearest = {a.session for a in above if self._hosts[a] == self._hosts[above[0]]}
        return nearest.pop() if len(nearest) == 1 else None

    def _create(self, hello: Hello) -> Session | None:
        session_id, terminal = hello.native or hello.session, None
        if session_id is None and (hello.looks or not (terminal := _terminal(hello))):
            return None
        if session_id in self._directory.sessions:
            session_id = (
                None  # another has continued this conversation's session, so it starts anew
            )
        cwd = hello.cwd and real_folder(hello.cwd)
        session = self._directory.create(session_id, cwd, hello.scope, terminal)
        self._directory.update(session, native=hello.native)
        return session

    # Entering it

    def _enter(self, connection: Connection, session: Session, hello: Hello, is_new: bool) -> None:
        directory = self._directory
        if hello.receiver:
            self._displace_receiver(session, hello)
        if hello.kind:
            command = list(hello.command)
            directory.update(session, kind=hello.kind, agent=hello.agent, command=command)
        if hello.native == session.id and session.native is None:
            directory.update(session, native=hello.native)
        # An agent's own commands must not move it into a granted folder, or keep it present.
        follows_commands = not (session.agent or session.id in directory.receivers)
        if hello.cwd and (hello.kind or follows_commands):
            directory.update(session, cwd=real_folder(hello.cwd))
        if hello.shell and not session.agent:
            directory.update(session, shell=_shell(hello) or session.shell)
        if is_new:
            session = self._begin(session, hello)
        if hello.name is not None:
            self._names.give(session, hello.name)
        undo.assign(connection, "session", session)
        if hello.receiver:
            session.wakes = hello.wakes
            directory.set_receiver(session, connection)
        self.entered.emit(connection, session, hello)

    def _begin(self, session: Session, hello: Hello) -> Session:
        """Give a new session its name. After /clear, it may turn out to be the old one."""
        name = session.name
        if hello.follows and hello.native:
            session = self._after_clear(session, hello)
        is_named = hello.name or session.name != name or session.named_by != "default"
        if not (is_named or session.continued_at):
            self._names.default(session)
        return session

    def _displace_receiver(self, session: Session, hello: Hello) -> None:
        """A receiver makes way only if it is dead, or is this same client's last connection."""
        receiver = self._directory.receivers.get(session.id)
        if not receiver:
            return
        # A dead receiver's socket may live on in a child that it forked.
        is_dead = receiver.process is not None and not processes.lives(receiver.process)
        if receiver.client != hello.client and not (is_dead or receiver.has_hung_up()):
            cause = f"The session {session.id} already has a receiver ({receiver.via})."
            raise CommsError("SESSION_IN_USE", cause)
        del self._directory.receivers[session.id]  # first, so that it does not go offline between
        receiver.end()


def _terminal(hello: Hello) -> str | None:
    """The key of the hello's terminal. It is the same whichever namespace the broker runs in."""
    if not hello.terminal:
        return None
    if processes.is_foreign(hello.namespace):
        return f"{hello.shell}:{hello.shell_start}@{hello.namespace}"
    leader = processes.identify(hello.shell)
    if leader and processes.NAMESPACE not in ("", identity.FIRST_NAMESPACE):
        return f"{leader}@{processes.NAMESPACE}"
    return leader


def _shell(hello: Hello) -> str | None:
    shell = processes.identify(hello.shell, hello.namespace)
    if shell is None and processes.is_foreign(hello.namespace):
        return hidden_shell()
    return shell


def _not_an_id(text: str) -> CommsError:
    cause = f"{text[:140]!r} cannot be a session ID."
    return CommsError("BAD_INPUT", cause, "Use up to 128 letters, digits and _ . @ -")
