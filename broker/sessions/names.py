"""What sessions are called: who may name one, and the name that it has until then.

A name is a label and need not be unique, but one that several sessions share is of little use. So
default names avoid those in use, an agent can take only an unused one, and a session that has
plainly been left behind gives its name up to a newcomer.
"""

import time

from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do
from comms.protocol.inert import SLUG_CHARS, slug
from comms.system import project

from ..server.session import Session
from .directory import ID_PREFIX, Directory

STALE_SECONDS = 7 * 24 * 3600
_ID_AS_NAME_CHARS = 24  # an ID this short was chosen by a person, and serves as the name
_SUFFIX_CHARS = len("-6fe0")


class Names:
    def __init__(self, directory: Directory) -> None:
        self._directory = directory

    def give(self, session: Session, name: str) -> None:
        """As a person does, or a program that a person wrote."""
        check_name(name)
        self._set(session, name.strip(), "person")

    def take(self, session: Session, name: str) -> None:
        """As the session's agent does. It must not draw mail that was meant for another."""
        check_name(name)
        name = name.strip()
        if name == session.name:
            return
        if session.named_by in ("person", "shell"):
            cause = f"A person named this session {session.name!r}, or its shell did."
            raise CommsError("NOT_ALLOWED", cause, "Keep it, or ask them to rename it.")
        if self._answering_to(name, session):
            raise _taken(name)
        self._set(session, name, "agent")

    def take_in_shell(self, session: Session, name: str) -> None:
        """In some hosts this is a person's only way, so yesterday's namesake must not stop it."""
        check_name(name)
        name = name.strip()
        if name != session.name:
            if session.named_by == "person":
                cause = f"A person named this session {session.name!r}."
                fix = f"They rename it in a terminal: {Do('name', 'NAME', session=session.id)}"
                raise CommsError("NOT_ALLOWED", cause, fix)
            for other in self._answering_to(name, session):
                if other.presence != "offline" or other.id.casefold() == name.casefold():
                    raise _taken(name)
        if session.named_by != "person":
            self._set(session, name, "shell")

    def _answering_to(self, name: str, newcomer: Session) -> list[Session]:
        wanted = name.casefold()
        return [
            other
            for other in self._directory.sessions.values()
            if wanted in (other.name.casefold(), other.plain_name, other.id.casefold())
            and _competes(other, newcomer)
        ]

    def default(self, session: Session) -> None:
        """Host and project, then the branch if that tells it from the namesake, then a number."""
        if len(session.id) <= _ID_AS_NAME_CHARS and not session.has_made_up_id:
            return
        stem, branch = session.kind, None
        if session.cwd:
            found = project.of(session.cwd)
            stem, branch = slug(f"{stem}-{found.name}"), found.branch
        stem = stem[: SLUG_CHARS - _SUFFIX_CHARS]  # so that an unapproved agent sees it whole
        with_id = f"{stem}-{session.id[-4:]}"

        if not (holders := self._holders(stem, session)):
            return self._set(session, stem, "default")
        if branch and all(_branch_of(holder) != branch for holder in holders):
            name = f"{stem}-{slug(branch.replace('/', '-'))}"
            if not self._holders(name, session):
                return self._set(session, name, "default", plain_name=with_id)
        for number in range(2, 10):
            if not self._holders(name := f"{stem}-{number}", session):
                return self._set(session, name, "default")
        self._set(session, with_id, "default")

    def _holders(self, name: str, newcomer: Session) -> list[Session]:
        """Those that have the name, and would not give it up to the newcomer."""
        holders = self._directory.named(name)
        if exact := self._directory.sessions.get(name):
            return [exact]
        return [s for s in holders if _competes(s, newcomer) and not _lends_its_name(s)]

    def _set(self, session: Session, name: str, by: str, plain_name: str = "") -> None:
        if name != session.name:
            for other in self._directory.named(name):
                if _competes(other, session):
                    self._make_way(other)
        self._directory.update(session, name=name, named_by=by, plain_name=plain_name)

    def _make_way(self, session: Session) -> None:
        if _lends_its_name(session):
            name = session.plain_name or f"{session.name}-{session.id[-4:]}"
            self._directory.update(session, name=name, plain_name="")
        elif _is_left_behind(session):
            self._directory.update(session, forgotten=True)


def check_name(name: str) -> None:
    limits.check_label("name", name)
    if name.strip().startswith(ID_PREFIX):
        raise CommsError("BAD_INPUT", f"A name cannot start with {ID_PREFIX!r}.", "Choose another.")


def _taken(name: str) -> CommsError:
    return CommsError("NOT_ALLOWED", f"The name {name!r} is taken.", "Choose another.")


def _competes(other: Session, session: Session) -> bool:
    if other is session or other.forgotten or other.machine:
        return False
    return other.scope == session.scope


def _is_idle(session: Session) -> bool:
    return session.presence == "offline" and not session.waiting and session.kind != "worker"


def _lends_its_name(session: Session) -> bool:
    """Today's `claude-shop` gets the name, and yesterday's becomes `claude-shop-6fe0`."""
    return _is_idle(session) and session.named_by == "default" and not _has_own_id_in_name(session)


def _has_own_id_in_name(session: Session) -> bool:
    return session.name.endswith(session.id[-4:])


def _is_left_behind(session: Session) -> bool:
    """An earlier run of a script, or a session that nobody has resumed for a long time."""
    if not _is_idle(session):
        return False
    return session.is_one_off or session.seen_at < time.time() - STALE_SECONDS


def _branch_of(session: Session) -> str | None:
    return project.of(session.cwd).branch if session.cwd else None
