"""Who is on each machine: what this one says of its sessions, and what the others say of theirs.

Of a session that has no contact on it, a machine learns what an unapproved local peer would: ID,
kind, presence, and its name and folder as slugs. It also learns the scope, since it has to keep to
it. A contact adds the whole folder, the topic and the activity. Workers are never listed.

A session on another machine is in the directory under the ID `THEIRS@MACHINE` and the name
`NAME@LABEL`. So a bare name cannot reach it, and a local name that looks like it is ambiguous.
"""

import os
import time
from typing import Any

from comms.net import contents
from comms.net.contents import Member
from comms.protocol.errors import CommsError
from comms.protocol.inert import one_line, slug

from ..consent.contacts import Contacts
from ..consent.requests import Requests
from ..server.cycle import Cycle
from ..server.events import Event
from ..server.session import Session
from ..sessions.directory import Directory
from ..store.database import pack_words, unpack_words
from ..store.undo import UndoableDict
from .machines import Machine, Machines

_RECENT_SECONDS = 7 * 24 * 3600
_ROSTER_BYTES = 512 << 10
# In `Session.terminal`: its machine no longer lists it. As for a closed terminal, no name finds it.
_UNLISTED = "unlisted"


def is_shared(session: Session) -> bool:
    """Whether other machines may learn of this session, and write to it."""
    return not session.machine and session.kind != "worker"


class OwnRoster:
    def __init__(self, cycle: Cycle, directory: Directory, contacts: Contacts) -> None:
        self._sessions, self._contacts = directory.sessions, contacts
        self.changed: Event[str | None] = Event(cycle)  # as one machine sees it, or as all do
        self._listed: UndoableDict[str, Member] = UndoableDict()  # as a stranger sees them

    def list_all(self) -> None:
        for session in self._sessions.values():
            self.session_changed(session)

    def session_changed(self, session: Session) -> None:
        if session.machine:
            return
        closed = (session.terminal or session.forgotten) and session.presence == "offline"
        listed = is_shared(session) and session.id in self._sessions and not closed
        member = _describe(session, known=False) if listed else None
        if member == self._listed.get(session.id):
            for machine_id in self._in_contact(session.id):
                self.changed.emit(machine_id)
            return
        if member:
            self._listed[session.id] = member
        else:
            del self._listed[session.id]
        self.changed.emit(None)

    def contact_changed(self, session_id: str, peer_id: str) -> None:
        if (peer := self._sessions.get(peer_id)) and peer.machine:
            self.changed.emit(peer.machine)

    def sender(self, session_id: str) -> Member:
        return _describe(self._sessions[session_id], known=True)

    def shown_to(self, machine_id: str) -> list[Member]:
        """Present sessions, then those that could resume, latest first, for as many as fit."""
        recent = time.time() - _RECENT_SECONDS
        sessions = [self._sessions[session_id] for session_id in self._listed]
        sessions.sort(key=lambda session: (session.presence == "offline", -session.seen_at))
        members, size = [], 0
        for session in sessions[: contents.ROSTER]:
            if machine_id in self._in_contact(session.id):
                member = _describe(session, known=True)
            elif session.presence != "offline" or session.seen_at > recent:
                member = self._listed[session.id]
            else:
                continue
            size += len(contents.pack(member))
            if size > _ROSTER_BYTES:
                break
            members.append(member)
        return members

    def _in_contact(self, session_id: str) -> set[str]:
        machines = set()
        for peer_id in self._contacts.peers_of(session_id):
            peer = self._sessions.get(peer_id)
            if peer and peer.machine and self._contacts.stance(session_id, peer_id) == "open":
                machines.add(peer.machine)
        return machines


def _describe(session: Session, known: bool) -> Member:
    cwd = session.cwd[-256:] if known else slug(os.path.basename(session.cwd))
    # The name is the same before and after approval, since people there type it.
    name = slug(session.plain_name or session.name)
    member = Member(session.id, name, session.kind, cwd, session.scope, "offline")
    if session.presence in ("online", "away"):
        member.presence = "online" if session.presence == "online" else "away"
    if known:
        member.topic, member.continued_at = session.topic[:200], session.continued_at
    if known and session.activity:
        member.activity = "busy" if session.activity == "busy" else "idle"
        member.tool = session.tool and session.tool[:64]
    return member


class RemoteSessions:
    def __init__(
        self, directory: Directory, contacts: Contacts, requests: Requests, machines: Machines
    ) -> None:
        self._directory, self._contacts = directory, contacts
        self._requests, self._machines = requests, machines
        self._ids: UndoableDict[str, UndoableDict[str, None]] = UndoableDict()  # by machine
        for session in directory.sessions.values():
            if session.machine:
                self._ids.setdefault(session.machine, UndoableDict())[session.id] = None
        for machine in machines.by_id.values():
            self.fall_silent(machine)

    def on(self, machine: Machine) -> list[Session]:
        found = map(self._directory.sessions.get, self._ids.get(machine.id, ()))
        return [session for session in found if session]  # pruning forgets some

    def sender(self, machine: Machine, member: Member) -> Session:
        """The session that wrote a message. Mail may be old, so only a roster gives presence."""
        session = self._directory.sessions.get(machine.qualify(member.id))
        if session is None:
            return self._add(machine, member, _UNLISTED)
        if session.machine != machine.id or session.scope != member.scope:
            raise CommsError("UNKNOWN_PEER", "The sender is not the session that had that ID.")
        return session

    def apply(self, machine: Machine, roster: list[Member], caught_up: bool) -> None:
        """Until the mail sent before the roster is in, nobody goes offline: it may hold a reply."""
        listed = set()
        for member in roster:
            session = self._directory.sessions.get(machine.qualify(member.id))
            session = session or self._add(machine, member, None)
            if session.machine != machine.id:
                continue  # a local session has taken that ID
            listed.add(session.id)
            self._directory.update(session, terminal=None, **_details(machine, member))
            if member.presence != "offline":
                self._directory.update(session, forgotten=False)
            if caught_up or member.presence != "offline":
                self._report(session, member.presence)
            if member.activity and member.presence != "offline":
                tool = member.tool and one_line(member.tool)
                self._directory.show_activity(session.id, member.activity == "busy", tool)
        if not caught_up:
            return
        for session in self.on(machine):
            if session.id not in listed:
                self._unlist(session)
        present = sorted(
            session.id for session in self.on(machine) if session.presence != "offline"
        )
        if pack_words(present) != machine.present:
            self._machines.save(machine, present=pack_words(present))

    def fall_silent(self, machine: Machine) -> None:
        """Those that were present are unreachable, as are contacts that could have come back."""
        sessions, present = self.on(machine), set(unpack_words(machine.present))
        present |= {session.id for session in sessions if session.presence in ("online", "away")}
        names = {session.name for session in sessions if session.id in present}
        for session in sessions:
            could_be_back = not session.terminal and session.name not in names
            if session.id in present or (could_be_back and self._contacts.peers_of(session.id)):
                self._report(session, "unreachable")
            else:
                self._report(session, "offline")

    def end(self, machine: Machine) -> None:
        """The machine is removed. The sessions that history needs stay, under no usable name."""
        for session in self.on(machine):
            for peer_id in self._contacts.peers_of(session.id):
                self._contacts.revoke(peer_id, session.id)
            for request in list(self._requests.open.values()):
                if request.key == session.id:
                    gone = CommsError("UNKNOWN_PEER", f"The machine {machine.label} was removed.")
                    self._requests.close(request, gone)
            self._directory.update(session, name=f"{session.name} (removed)")
            self._unlist(session)

    def _add(self, machine: Machine, member: Member, terminal: str | None) -> Session:
        session = Session(
            id=machine.qualify(member.id),
            scope=member.scope,
            terminal=terminal,
            seen_at=time.time(),
            machine=machine.id,
            reported="offline",
            **_details(machine, member),
        )
        self._directory.add(session)
        self._ids.setdefault(machine.id, UndoableDict())[session.id] = None
        return session

    def _report(self, session: Session, presence: str) -> None:
        if presence in ("offline", "unreachable"):
            if session.presence in ("online", "away"):
                self._directory.update(session, seen_at=time.time())
            session.activity = session.tool = None
        self._directory.report(session, presence)

    def _unlist(self, session: Session) -> None:
        self._report(session, "offline")
        asked_about = (request.key == session.id for request in self._requests.open.values())
        if self._contacts.peers_of(session.id) or any(asked_about):
            self._directory.update(session, terminal=_UNLISTED)
        else:
            del self._ids[session.machine][session.id]
            self._directory.forget(session)


def _details(machine: Machine, member: Member) -> dict[str, Any]:
    return {
        "name": f"{slug(member.name)}@{machine.label}",
        "kind": "shell" if member.kind == "worker" else member.kind,  # only ours are workers here
        "cwd": one_line(member.cwd),
        "topic": one_line(member.topic),
        "continued_at": member.continued_at,
    }
