"""Continuing: a new terminal or conversation takes over an offline session.

Contacts, mail, handles and tasks all hang on a session's ID, so none of them moves. What moves is
the binding that a hello is looked up by: the newcomer's terminal, or its host's native ID. The
newcomer's connections are then ended, and as clients reconnect and repeat their open calls anyway,
they carry on as the continued session.

After /clear the new conversation first gets a session of its own, which `follows` the old one
until a person has answered. `consent/continuing.py` has that card.
"""

import time
from collections.abc import Callable

from comms.protocol.operations.sessions import Hello
from comms.system.config import ConfigFile

from ..server.cycle import Cycle
from ..server.events import Event
from ..server.listener import Listener
from ..server.session import Session
from .directory import Directory


class Succession:
    def __init__(
        self, cycle: Cycle, directory: Directory, listener: Listener, config: ConfigFile
    ) -> None:
        self._directory, self._listener, self._config = directory, listener, config
        # Each says whether some part of the broker holds anything for a session.
        self.ties: list[Callable[[Session], bool]] = [lambda s: bool(s.waiting or s.paused)]
        self.offered: Event[Session] = Event(cycle)  # that newcomer now follows a session
        self.settled: Event[Session, str] = Event(cycle)  # it no longer follows that one
        directory.changed.in_transaction(self._keep_in_step)
        for session in list(directory.sessions.values()):
            if session.follows:
                self._keep_in_step(session)

    def predecessor_of(self, newcomer: Session) -> Session | None:
        return self._directory.sessions.get(newcomer.follows or "")

    def newcomers_of(self, session: Session) -> list[Session]:
        return self._directory.following(session)

    def after_clear(self, newcomer: Session, hello: Hello) -> Session:
        """The session that a conversation which `follows` another is to act as."""
        before = self._cleared(newcomer, hello)
        if not before:
            return newcomer
        directory = self._directory
        directory.update(
            newcomer, name=before.name, named_by=before.named_by, plain_name=before.plain_name
        )
        if earlier := self.predecessor_of(before):  # cleared again, with the card still open
            self.start_afresh(before)
            self._retire(before)
            before = earlier
        setting = self._config.lenient().after_clear
        if self._config.error or (setting == "continue" and not hello.proved):
            setting = "ask"
        if setting == "continue":
            self.take_over(newcomer, before)
            return before
        if setting == "ask" and self._has_ties(before):
            directory.update(newcomer, follows=before.id)
            self.offered.emit(newcomer)
        else:
            self._give_up_name(before, newcomer)
        return newcomer

    def take_over(self, newcomer: Session, session: Session) -> None:
        directory = self._directory
        terminal, native = newcomer.terminal, newcomer.native or ""
        directory.update(newcomer, terminal=None, native="")
        # It is present from here on, so that asks which wait for it are not ended in between.
        directory.update(
            session,
            terminal=terminal,
            native=native,
            shell=newcomer.shell,
            kind=newcomer.kind,
            agent=newcomer.agent,
            cwd=newcomer.cwd,
            paused=session.paused or newcomer.paused,
            topic="",
            continued_at=time.time(),
            forgotten=False,
        )
        if session.name == f"{newcomer.name}-{session.id[-4:]}":  # it had lent its default name
            directory.update(session, name=newcomer.name, plain_name=newcomer.plain_name)
        if newcomer.listener:
            directory.expect_receiver(session, newcomer.listener)
        for each in [newcomer, *self.newcomers_of(session)]:
            self.start_afresh(each)
        for connection in list(self._listener.connections):
            if connection.session is newcomer:
                connection.end()
        directory.update(newcomer, shell=None)
        self._retire(newcomer)

    def decline(self, newcomer: Session) -> None:
        """The newcomer keeps the name, and nothing else."""
        if before := self.predecessor_of(newcomer):
            self.start_afresh(newcomer)
            self._give_up_name(before, newcomer)

    def start_afresh(self, newcomer: Session) -> None:
        """End what `after_clear` left open, if anything."""
        if before := self.predecessor_of(newcomer):
            self._directory.update(newcomer, follows=None)
            self._keep_in_step(before)
            self.settled.emit(newcomer, before.id)

    def _cleared(self, newcomer: Session, hello: Hello) -> Session | None:
        """The session of the conversation before, if it can be continued."""
        before = self._directory.of_native(hello.follows or "")
        if not before or before is newcomer or before.scope != newcomer.scope:
            return None
        receiver = self._directory.receivers.get(before.id)
        if receiver and receiver.has_hung_up():
            receiver.end()  # the adapter closed it first, but this hello was read first
        elif not receiver:
            self._directory.update(before, listener=None)  # a new broker was expecting it back
        return before if can_be_continued(before) and before.kind == hello.kind else None

    def _keep_in_step(self, session: Session) -> None:
        """While a newcomer listens, its predecessor is away and not gone. Its return ends that."""
        if before := self.predecessor_of(session):
            self._keep_in_step(before)
        newcomers = self.newcomers_of(session)
        if session.listener:
            for newcomer in newcomers:
                self.start_afresh(newcomer)
        awaited = not session.listener and any(newcomer.listener for newcomer in newcomers)
        self._directory.set_awaited(session, awaited)

    def _has_ties(self, session: Session) -> bool:
        return any(tied(session) for tied in self.ties)

    def _retire(self, session: Session) -> None:
        if not self._has_ties(session):
            self._directory.update(session, forgotten=True)

    def _give_up_name(self, session: Session, newcomer: Session) -> None:
        """Or else each /clear would leave one more namesake behind."""
        self._retire(session)
        if session.name == newcomer.name:
            name = session.plain_name or f"{session.name[:195]}-{session.id[-4:]}"
            self._directory.update(session, name=name, plain_name="")


def can_be_continued(session: Session) -> bool:
    return session.presence == "offline" and not why_never(session)


def why_never(session: Session) -> str | None:
    """What it is, if no person can continue it."""
    if session.machine:
        return "on another machine"
    if session.kind == "worker":
        return "a worker"
    if session.command:
        return "a serve session"
    return None
