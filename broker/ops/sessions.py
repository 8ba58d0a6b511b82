"""Joining, naming and listing sessions, and the state of the broker itself."""

import re
import time
from typing import Annotated

from pydantic import ConfigDict, Field

from comms.client import starter as spawn
from comms.protocol import limits, wire
from comms.protocol.errors import CommsError
from comms.protocol.records import Status, Welcome, Who

from ..core import Core
from ..mail.messages import find_overtaken
from ..server.changes import HOME
from ..server.connection import Call
from ..server.processes import ancestors, identify, pid_of
from ..sessions.directory import ID_PREFIX, Session, real_folder
from .door import OPS, Arguments, Count, Word, op

RECENT_SECONDS = 7 * 24 * 3600
_SESSION_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,127}")
Pid = Annotated[int, Field(ge=0, lt=2**31)]
Kind = Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]{0,15}$")]


class Hello(Arguments):
    model_config = ConfigDict(extra="ignore")  # a newer client must get as far as its revision

    protocol: int
    revision: int = 1
    client: Annotated[str, Field(min_length=1, max_length=64)]
    pid: Pid | None = None
    cwd: Annotated[str, Field(max_length=4096, pattern=r"^[^\x00]*$")] = ""
    scope: Word = ""
    marked: bool = False
    session: str | None = None
    resume: bool = False
    terminal: bool = False
    shell: Pid | None = None
    name: str | None = None
    receiver: bool = False
    kind: Kind | None = None
    agent: bool = False
    host: Pid | None = None
    command: list[str] = Field(default_factory=list)
    via: Kind = "client"
    claims: list[Word] = Field(default_factory=list)
    unsettled: list[Word] = Field(default_factory=list)


@op("hello", Hello)
def hello(core: Core, call: Call, said: Hello) -> Welcome:
    if said.protocol != wire.PROTOCOL:
        cause = f"The broker speaks protocol {wire.PROTOCOL}, not {said.protocol}."
        raise CommsError("PROTOCOL", cause, "Run comms broker stop with the broker's own version.")
    if said.revision > wire.REVISION:
        spawn.make_way(core.home, said.revision)
        core.turn.stop()
        raise CommsError("BROKER_OUTDATED", "The broker is making way for a newer one.")
    if said.name is not None:
        check_name(said.name)
    connection = call.connection
    connection.marked = said.marked or _under_a_host(core, said)
    connection.process, connection.via, connection.scope = identify(said.pid), said.via, said.scope
    if session := _session_of(core, said):
        _enter(core, call, session, said)
    if host := core.exits.watch(identify(said.host), connection.end):
        connection.cleanups.append(host)
        core.hosts[connection] = said.host or 0
    connection.client = said.client
    return Welcome(
        protocol=wire.PROTOCOL,
        capabilities=list(OPS),
        marked=connection.marked,
        status=core.status(call),
    )


def _under_a_host(core: Core, said: Hello) -> bool:
    """Whether an agent host started this process, which counts even with the mark unset."""
    if not core.hosts or not said.pid or said.host:
        return False
    return not ancestors(said.pid).isdisjoint(core.hosts.values())


def _session_of(core: Core, said: Hello) -> Session | None:
    directory, cwd = core.directory, said.cwd and real_folder(said.cwd)
    if said.session is None:
        if not (terminal := identify(said.shell) if said.terminal else None):
            return None
        known = directory.of_terminal(terminal, said.scope)
        return known or directory.create(None, cwd, said.scope, terminal)
    if not _SESSION_ID.fullmatch(said.session):
        cause = f"{said.session[:140]!r} cannot be a session ID."
        raise CommsError("BAD_INPUT", cause, "Use up to 128 letters, digits and _ . @ -")
    if not (session := directory.sessions.get(said.session)):
        if said.resume:
            cause = f"There is no session {said.session} to resume."
            raise CommsError("UNKNOWN_PEER", cause, "Run comms peers --known to see the IDs.")
        return directory.create(said.session, cwd, said.scope, None)
    if session.scope != said.scope:
        scope = f"the scope {session.scope!r}" if session.scope else "the default scope"
        raise CommsError("SCOPE_MISMATCH", f"The session {session.id} belongs to {scope}.")
    return session


def _enter(core: Core, call: Call, session: Session, said: Hello) -> None:
    connection, directory = call.connection, core.directory
    if said.receiver and (seated := session.receiver):
        if seated.client != said.client and not (seated.has_hung_up() or _is_dead(seated.process)):
            cause = f"The session {session.id} already has a receiver ({seated.via})."
            raise CommsError("SESSION_IN_USE", cause)
        session.receiver = None  # so that it does not go offline in between
        seated.end()
    connection.session = session
    if said.kind:
        directory.update(session, kind=said.kind, agent=said.agent, command=said.command)
    # An agent's own commands must not move it into a granted folder, or keep it present.
    if said.cwd and (said.kind or not (session.agent or session.receiver)):
        directory.update(session, cwd=real_folder(said.cwd))
    if said.shell and not session.agent:
        directory.update(session, shell=identify(said.shell) or session.shell)
    if said.name is not None:
        directory.update(session, name=said.name.strip())
    if said.receiver:
        directory.seat(session, connection)
    if said.claims:
        core.mailbox.reclaim(connection, session, said.claims)
    connection.overtaken = find_overtaken(core.store, session.id, said.unsettled)


def _is_dead(process: str | None) -> bool:
    """A dead receiver's socket may live on in a child that it forked."""
    return process is not None and identify(pid_of(process)) != process


def check_name(name: str) -> None:
    limits.check_label("name", name)
    if name.strip().startswith(ID_PREFIX):
        raise CommsError("BAD_INPUT", f"A name cannot start with {ID_PREFIX!r}.", "Choose another.")


class Name(Arguments):
    name: str


@op("name", Name)
def name(core: Core, call: Call, said: Name) -> Who:
    check_name(said.name)
    core.directory.update(call.session, name=said.name.strip())
    return call.session.who


class Peers(Arguments):
    known: bool = False
    everywhere: bool = False  # every scope, for a person


@op("peers", Peers)
def peers(core: Core, call: Call, said: Peers) -> dict[str, object]:
    core.contacts.expire_grants()
    me, viewer = call.connection.session, core.viewer(call)
    scope = None if said.everywhere and call.human else me.scope if me else call.connection.scope
    recent = time.time() - RECENT_SECONDS

    def listed(other: Session) -> bool:
        if other is me or scope not in (None, other.scope):
            return False
        if said.known or other.presence != "offline" or (scope is None and other.waiting):
            return True
        if other.kind == "worker":  # parked ones would bury the real peers
            return False
        return bool(me and core.contacts.stance(me.id, other.id)) and other.seen_at > recent

    found = [viewer.peer(other) for other in core.directory.sessions.values() if listed(other)]
    found.sort(key=lambda p: (p.presence == "offline", not p.approved, p.name.casefold(), p.id))
    return {"self": me and me.who, "peers": found}


@op("status", Arguments)
def status(core: Core, call: Call, said: Arguments) -> Status:
    core.contacts.expire_grants()
    return core.status(call)


class Watch(Arguments):
    after: Count | None = None
    all: bool = False


@op("watch", Watch)
def watch(core: Core, call: Call, said: Watch) -> None:
    core.changes.watch(call, HOME if said.all else call.session.id, said.after)


class Abandon(Arguments):
    call: Count
    unseen: bool = True


@op("abandon", Abandon)
def abandon(core: Core, call: Call, said: Abandon) -> dict[str, object]:
    if parked := call.connection.parked.get(said.call):
        parked.drop()
    core.mailbox.release(call.connection, lambda claim: claim.call == said.call, said.unseen)
    return {}


@op("ping", Arguments)
def ping(core: Core, call: Call, said: Arguments) -> dict[str, object]:
    return {}


@op("stop", Arguments)
def stop(core: Core, call: Call, said: Arguments) -> Status:
    core.turn.stop()
    return core.status(call)
